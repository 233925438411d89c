"""What cutting a normal law to an interval changes in its diffusion, along one axis.

Let x_0 be normal with the centre c and the deviation s, and let x = m x_0 + sigma z, whose variance is
v = m^2 s^2 + sigma^2. By Bayes' rule, cutting x_0 to an interval multiplies the density of x by the probability that
the uncut x_0 lies in the interval, given x. Given x, it is normal with the mean (m s^2 x + sigma^2 c) / v and the
deviation s sigma / sqrt(v). So everything follows from the mass, the mean and the variance of a standard normal law
in an interval.

Kernels inline these functions, and cannot call SciPy's ``log_ndtr``.
"""

import math
from typing import NamedTuple

import numpy as np

from ..support.compilation import subroutine

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
# A cut this many deviations away changes a curvature by 1e-36 / sigma^2, which is nothing for a sigma above 1e-10.
_CERTAIN_FROM = 13.0
# One end of an interval is negligible beside the other if it is this much further away: exp(-9^2 / 2) = 3e-18.
_NEGLIGIBLE_GAP = 9.0
# From this many deviations on, a tail's variance would cancel, and comes from a continued fraction.
_FRACTION_FROM = 5.0
# The log-density changes by at most this across a narrow interval, whose two tails would cancel.
_NARROW = 2.0
_NEGLIGIBLE_LOG = 42.0  # exp(-42) = 6e-19
_LOG_UNDERFLOW = -746.0


def _gauss_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


# On [0, 1]. The first is exact to rounding across a narrow interval, and the second across a fall by exp(-42).
_FEW_NODES, _FEW_WEIGHTS = _gauss_rule(12)
_MANY_NODES, _MANY_WEIGHTS = _gauss_rule(26)


class Instant(NamedTuple):
    """The `Scales` of one point."""

    m: float
    sigma: float
    fall: float


class CutNormal(NamedTuple):
    """N(centre, deviation^2), cut to [lower, upper]. Either end may be infinite."""

    centre: float
    deviation: float
    lower: float
    upper: float


class Inside(NamedTuple):
    """A standard normal law within an interval. Each of two pairs says one thing, in forms that cancel differently."""

    log_mass: float
    mean: float  # measured from 0, in the direction from the nearer end to the farther
    depth: float  # the same, measured from the nearer end
    variance: float
    lost_variance: float  # 1 - variance


class AxisTerm(NamedTuple):
    """One axis of a diffused component, at a point: what the cut adds to log p, and the results with their slopes."""

    log_inside: float
    score: float
    x0: float
    score_slope: float
    x0_slope: float


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def offset_from(place: float, x: float, now: Instant) -> float:
    """Return ``x - m place``. While m is near 1, its rounding would be large beside a small sigma."""
    if abs(now.fall) < 1 / 2:
        return (x - place) + now.fall * place
    return x - now.m * place


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def normal_tail(z: float) -> float:
    """Return the standard normal law's mass above z."""
    return math.erfc(z / math.sqrt(2)) / 2


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def axis_term(law: CutNormal, x: float, now: Instant, sharpness: float) -> AxisTerm:
    """Diffuse a cut normal law. ``sharpness`` is 1 / sqrt(v)."""
    data_share = now.m * law.deviation * sharpness  # the squares of these two sum to 1
    noise_share = now.sigma * sharpness
    score = -offset_from(law.centre, x, now) * sharpness * sharpness
    x0 = data_share * law.deviation * sharpness * x + noise_share * noise_share * law.centre
    score_slope = -sharpness * sharpness
    x0_slope = data_share * law.deviation * sharpness
    if now.sigma == 0:
        is_inside = now.m * law.lower <= x <= now.m * law.upper
        return AxisTerm(0.0 if is_inside else -math.inf, score, x0, score_slope, x0_slope)

    above_lower, below_upper = _margins(law, x, now, sharpness)
    near = min(above_lower, below_upper)
    if near > _CERTAIN_FROM:
        return AxisTerm(0.0, score, x0, score_slope, x0_slope)

    deviation = law.deviation * noise_share  # of the uncut x_0, given x
    inside = _inside(near, (law.upper - law.lower) / deviation)
    inwards = 1.0 if above_lower < below_upper else -1.0
    if near > 0:
        x0 += inwards * deviation * inside.mean
    else:
        x0 = (law.lower if inwards > 0 else law.upper) + inwards * deviation * inside.depth
    rate = data_share / now.sigma  # at which the margins change with x
    score += inwards * rate * inside.mean
    score_slope -= rate * rate * inside.lost_variance
    return AxisTerm(inside.log_mass, score, x0, score_slope, x0_slope * inside.variance)


@subroutine(_nrt=False, error_model="numpy")
def cut_tail_masses(law: CutNormal, x: float, now: Instant) -> tuple[float, float]:
    """Return the probabilities that ``m x_0 + sigma z`` is below and above x.

    Each is that of ``m x_0`` alone, less what the noise carries out of it across x, plus what it carries in. The noise
    carries out at most half, so the subtraction loses at most one bit.
    """
    sharpness = 1 / math.hypot(now.m * law.deviation, now.sigma)
    offset = offset_from(law.centre, x, now)
    z = offset * sharpness
    is_cut = law.lower > -math.inf or law.upper < math.inf
    if not (is_cut and now.m > 0 and math.isfinite(z)):
        return normal_tail(-z), normal_tail(z)

    below, above = _noiseless_tail_masses(law, x, now)
    if now.sigma == 0:
        return below, above
    log_kept = _log_mass_between(
        (law.lower - law.centre) / law.deviation,
        (law.upper - law.centre) / law.deviation,
        (law.upper - law.lower) / law.deviation,
    )
    log_least = max(math.log(min(below, above)) - _NEGLIGIBLE_LOG, _LOG_UNDERFLOW) + log_kept

    # Measure x_0 by y, which is standard normal given x before the cut. At y = crossing, m x_0 is x.
    data_share = now.m * law.deviation * sharpness
    noise_share = now.sigma * sharpness
    crossing = noise_share * z / data_share
    above_lower, below_upper = _margins(law, x, now, sharpness)
    upwards = _carried(-above_lower, min(crossing, below_upper), z, data_share, noise_share, log_least)
    downwards = _carried(max(crossing, -above_lower), below_upper, z, data_share, noise_share, log_least)
    gain = (downwards - upwards) * math.exp(-log_kept)
    return below + gain, above - gain


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _margins(law: CutNormal, x: float, now: Instant, sharpness: float) -> tuple[float, float]:
    """Return how far inside the lower and the upper end x_0 is expected to be, in its own deviations given x."""
    x_weight = now.m * law.deviation * sharpness / now.sigma
    centre_weight = now.sigma * sharpness / law.deviation
    above_lower = below_upper = math.inf
    if law.lower > -math.inf:
        above_lower = x_weight * offset_from(law.lower, x, now) + centre_weight * (law.centre - law.lower)
    if law.upper < math.inf:
        below_upper = centre_weight * (law.upper - law.centre) - x_weight * offset_from(law.upper, x, now)
    return above_lower, below_upper


@subroutine(_nrt=False, error_model="numpy")
def _inside(near: float, width: float) -> Inside:
    """Describe the standard normal law in [-near, width - near], where the first end is the nearer to 0."""
    far = width - near
    if width * far < _NARROW:
        return _inside_narrow(near, width)
    whole = _inside_half_line(near)
    if not far - abs(near) < _NEGLIGIBLE_GAP:
        return whole

    # Take the part beyond the far end out of the half-line. It counts as a component of negative weight.
    beyond = _inside_half_line(-far)
    if near > 0:
        share = math.exp(beyond.log_mass - whole.log_mass)
    else:  # a tail's mass is the density at its end over its mean, and this form keeps a small width far out
        share = math.exp(-width * (far - near) / 2) * whole.mean / beyond.mean
    rest = 1 - share
    gap = width + beyond.depth - whole.depth
    between = share * (gap / rest) ** 2
    return Inside(
        whole.log_mass + math.log1p(-share),
        (whole.mean - share * beyond.mean) / rest,
        whole.depth - share * gap / rest,
        (whole.variance - share * beyond.variance) / rest - between,
        (whole.lost_variance - share * beyond.lost_variance) / rest + between,
    )


@subroutine(_nrt=False, error_model="numpy")
def _inside_half_line(near: float) -> Inside:
    """Describe the standard normal law above -near.

    For a = -near > 0, Laplace's continued fraction gives the depth as ``1 / (a + 2 / (a + 3 / (a + ...)))``.
    """
    log_density = -near * near / 2 - LOG_ROOT_TWO_PI
    if not near < -_FRACTION_FROM:
        mass = normal_tail(-near)
        mean = math.exp(log_density) / mass
        depth = near + mean
        return Inside(math.log(mass), mean, depth, 1 - mean * depth, mean * depth)

    rest = 0.0
    for term in range(8 + int(130 / -near), 1, -1):  # this many were found to be exact to rounding
        rest = term / (rest - near)
    depth = 1 / (rest - near)
    mean = depth - near
    return Inside(log_density - math.log(mean), mean, depth, depth * (rest - depth), mean * depth)


@subroutine(_nrt=False, error_model="numpy")
def _inside_narrow(near: float, width: float) -> Inside:
    """Describe the standard normal law in a narrow interval, by quadrature in the share of its width."""
    mass = first_moment = second_moment = 0.0
    for i in range(len(_FEW_NODES)):
        node = _FEW_NODES[i]
        term = _FEW_WEIGHTS[i] * math.exp(width * node * (near - width * node / 2))
        mass += term
        first_moment += term * node
        second_moment += term * node * node
    depth = width * first_moment / mass
    variance = width * width * second_moment / mass - depth * depth
    log_mass = math.log(width * mass) - near * near / 2 - LOG_ROOT_TWO_PI
    return Inside(log_mass, depth - near, depth, variance, 1 - variance)


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _log_mass_between(first: float, last: float, width: float) -> float:
    """Return the log of the standard normal law's mass in [first, last]. Their difference would round the width."""
    return _inside(min(-first, last), width).log_mass


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _noiseless_tail_masses(law: CutNormal, x: float, now: Instant) -> tuple[float, float]:
    """Return the probabilities that ``m x_0`` is below and above x, for m > 0."""
    deviation = now.m * law.deviation
    z = offset_from(law.centre, x, now) / deviation
    width_below = offset_from(law.lower, x, now) / deviation if law.lower > -math.inf else math.inf
    width_above = -offset_from(law.upper, x, now) / deviation if law.upper < math.inf else math.inf
    if width_below <= 0 or z == -math.inf:
        return 0.0, 1.0
    if width_above <= 0 or z == math.inf:
        return 1.0, 0.0
    log_below = _log_mass_between((law.lower - law.centre) / law.deviation, z, width_below)
    log_above = _log_mass_between(z, (law.upper - law.centre) / law.deviation, width_above)
    return 1 / (1 + math.exp(log_above - log_below)), 1 / (1 + math.exp(log_below - log_above))


@subroutine(_nrt=False, error_model="numpy")
def _carried(
    first: float, last: float, z: float, data_share: float, noise_share: float, log_least: float
) -> float:
    """Integrate over y in [first, last] the uncut density of x_0, times the chance that the noise carries it across x.

    The integrand is the standard normal density of y times a slowly changing factor. So each side of y = 0 takes one
    Gauss rule, as far as that density matters. A side that is sure to be below ``exp(log_least)`` is left out.
    """
    total = 0.0
    for side in (-1.0, 1.0):
        start = max(0.0, min(side * first, side * last))
        end = min(max(side * first, side * last), math.sqrt(start * start + 2 * _NEGLIGIBLE_LOG))
        if not (first < last and start < end and -(z * z + start * start) / 2 > log_least):
            continue
        for i in range(len(_MANY_NODES)):
            y = side * (start + (end - start) * _MANY_NODES[i])
            standard_data = data_share * z + noise_share * y
            needed_noise = noise_share * z - data_share * y
            density = math.exp(-standard_data * standard_data / 2 - LOG_ROOT_TWO_PI)
            total += (end - start) * _MANY_WEIGHTS[i] * density * normal_tail(abs(needed_noise))
    return noise_share * total
