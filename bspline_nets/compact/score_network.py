"""Theorem 3.1's statement with O(N) + polylog weights; docs/compact.md derives the error budget."""

import math

import numpy as np

from ..diffusion.density import Density, SubspaceDensity
from ..diffusion.times import ScheduleLike, level_at
from ..score_networks import ScoreNetwork
from ..statements import ScoreBound
from .arithmetic import multiply
from .bands import Layout
from .builder import ANYWHERE, Builder, Expression, TooFine
from .clock import MARGIN, Clock, log_tau_range
from .division import divide
from .long_times import LAST_UNSHRUNK, band_sums
from .piecewise_linear import between, clamp, limited, table
from .refusal import FLOAT64_RADIUS
from .short_times import patch_sums

_FINEST_UNIT = 1e-14  # the least error of a basis function that float64 arithmetic keeps to
_FINEST_PLACE = 2e-13  # and of a place in the cube


def score(
    density: Density, eps: float, t_min: float, t_max: float, schedule: ScheduleLike = None
) -> ScoreNetwork:
    """(x, t) -> the score, with sigma_t times the L2(p_t) error at most eps at every t in [t_min, t_max].

    The bound holds in a plain float64 forward pass of ``layers()``, for any spline density, even one that touches
    zero or lies on a subspace. For all x, each output is at most ``output_bound(eps, d) / sigma_t``.
    An eps that float64 cannot honour is refused, with the smallest that it can.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> net = score(uniform, eps=1e-3, t_min=1e-4, t_max=10)
    >>> net.score([[0.9]], 0.1).round(2), uniform.score([[0.9]], 0.1).round(2)
    (array([[-1.86]]), array([[-1.86]]))
    """
    given = ScoreBound(density, eps, t_min, t_max, schedule)
    builder = Builder(*[ANYWHERE] * (density.d + 1), strict=False)
    output, switches = score_expression(density, given, builder.inputs[:-1], builder.inputs[-1])
    return given.score_network(
        "compact.score", builder.network(output).graph, FLOAT64_RADIUS, switches=switches
    )


def score_expression(
    density: Density, given: ScoreBound, x: Expression, t: Expression
) -> tuple[Expression, list[list[float]]]:
    """The score, and the intervals of time in which it changes from one circuit to the other."""
    layout = plan(given)
    each = given.eps / math.sqrt(density.d)
    relative = _relative(each)
    floor = _floor(given.eps, given.spline.d)
    K, clock = _clip_level(each), Clock.from_time(t, given.schedule, given.t_min, given.t_max, relative)
    if isinstance(density, SubspaceDensity):
        A = density.A
        inward = multiply(clamp(x @ (A @ A.T - np.eye(density.d)), -K, K), clock.inverse_sigma, relative)
        scaled = clamp(_scaled_score(layout, x @ A, clock, K, floor) @ A.T + inward, -2 * K, 2 * K)
    else:
        scaled = _scaled_score(layout, x, clock, K, floor)

    edges = np.array([band.lo for band in layout.bands[1:]])
    levels = level_at(edges[:, None] + [-MARGIN, MARGIN])
    switches = [[given.schedule.time_at(level) for level in pair] for pair in levels]
    return multiply(scaled.hold(), clock.inverse_sigma, relative), switches


def plan(given: ScoreBound) -> Layout:
    """The cheapest layout. A network that float64 or the memory limit rules out is refused here, at once."""
    spline = given.spline
    each = given.eps / math.sqrt(given.d)
    tallest = max(patch.coefficients.max() for patch in spline.patches)
    unit = _floor(given.eps, spline.d) / tallest
    _, lo, hi = log_tau_range(given.schedule, given.t_min, given.t_max, _relative(each))
    _refuse_too_fine(given.eps, unit, each * math.exp(lo))
    return Layout.cheapest(spline, lo, hi, min(each, 0.1) / 12, unit)


def output_bound(eps: float, d: int, subspace: bool = False) -> float:
    """Of sigma_t times each output: under 2.5 sqrt(log 1/eps) if eps <= 0.1 and d <= 3; twice that on a subspace."""
    return 1.02 * (1 + subspace) * _clip_level(eps / math.sqrt(d))


def _clip_level(eps: float) -> float:
    """Sigma times a score is a conditional mean of a standard normal, so this cut costs under eps / 4."""
    return math.sqrt(2 * math.log(2 / min(eps, 0.1) ** 2))


def _relative(eps: float) -> float:
    """The relative accuracy of each factor, for outputs that are within eps."""
    return min(eps, 0.1) / 16


def _floor(eps: float, d: int) -> float:
    """The absolute accuracy of p_t. An error e in it costs the root of e times the volume where p_t is that small."""
    return min(eps, 0.1) ** 2 / 10 ** (d + 1)


def _refuse_too_fine(eps: float, unit: float, place: float) -> None:
    shortfall = max(math.sqrt(_FINEST_UNIT / unit), _FINEST_PLACE / place)
    if shortfall > 1:
        smallest = min(eps, 0.1) * shortfall * 1.06  # so that its two printed digits are enough
        remedy = f"the smallest is {smallest:.2g}" if smallest <= 0.1 else "it can honour none"
        raise TooFine(f"float64 cannot honour eps = {eps:g} for this density's peak and t_min; {remedy}")


def _scaled_score(layout: Layout, x: Expression, clock: Clock, K: float, floor: float) -> Expression:
    """Sigma times the score: each circuit's quotient, and a switch between them at the bands' edges."""
    bands, l = layout.bands, layout.density.degree
    half_width = min(math.hypot(1, K + 2), 1 + (K + 2) * math.exp(clock.hi))
    x = clamp(x, -half_width, half_width)
    direct = [patch for patch in layout.patches if layout.direct_until(patch) > layout.lo]
    v = clock.unshrunk(x, LAST_UNSHRUNK + layout.step) if bands[0].start < LAST_UNSHRUNK else None
    parts = (
        []
        if v is None
        else [
            patch_sums(patch, l, v, clock, layout.width, floor / math.sqrt(len(direct))) for patch in direct
        ]
    )
    # Where p_t is lost in the floor, this makes the score point back to the cube.
    homeward = (clamp(x, -1, 1) - x) * math.exp(-min(clock.lo, 0))
    homeward = clamp(homeward, -1, 1) * (K * floor)

    quotients = []
    for own in (bands[::2], bands[1::2])[: len(bands)]:
        gridded, sums = [band for band in own if band.gridded], []
        if gridded:
            total = band_sums(layout, gridded, x, v, clock, floor)
            if not own[0].gridded:
                total = limited(total, clock.ramp(own[0].hi + MARGIN, own[1].lo - MARGIN) * total.bound)
            sums.append(total)
        for patch, part in zip(direct, parts, strict=True):
            needed = [band for band in own if not any(patch is other for other in band.gridded)]
            if needed:
                after = needed[-1].hi + MARGIN
                sums.append(limited(part, (1 - clock.ramp(after, after + layout.step / 2)) * part.bound))
        total = sum(sums[1:], sums[0]).hold()
        density = total[0].relu() + floor
        quotients.append(divide(total[1:] + homeward, density, 2 * clock.eps, K))
    if len(bands) == 1:
        return quotients[0]
    edges = np.array([band.lo for band in bands[1:]])
    parity = (np.arange(len(edges))[:, None] + [0, 1]) % 2
    weight = table(clock.log_tau, (edges[:, None] + [-MARGIN, MARGIN]).ravel(), parity.ravel())
    return between(quotients[0], quotients[1], clamp(2 * weight - 0.5, 0, 1))
