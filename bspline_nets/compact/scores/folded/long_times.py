"""The grids' share of the sums p and tau grad p, as sums of Gaussians.

`bands` splits the noise as ``tau^2 = tau_0^2 + tau_1^2``, and `grids` samples the density at the noise tau_0, with the
spacing h. Call the samples c_j. The density at the noise tau is their convolution with a Gaussian of deviation tau_1.
With the place ``u = v / h`` on the grid, the *sharpness* ``s = h / tau_1``, and the normal density phi,

    p = sum_j c_j prod_a s phi(s (u_a - j_a)).

For tau times the slope along the axis a, each term has the further factor ``-(tau / tau_1) s (u_a - j_a)``.

This is a sum of shifted bumps, so it is folded. One set of Gaussians serves all the bands of a circuit, because s and
tau / tau_1 depend only on how far log tau is past its band's start. The bands' grids lie end to end in one table, and
the time chooses the stretch of it into which u points.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import multiply, square
from ...algebra.expression import Expression, stack
from ...algebra.piecewise_linear import clamp, minimum, table
from ..clock import INVERSE_SCALE_BOUND, MARGIN, Clock
from ..recurrence import deviations
from .bands import Band, Layout
from .folding import Copies, Fold, coefficients, contract
from .grids import Grid, band_grid

# Bands that start before this log tau read v = x / m. Later v grows without bound, and one product could not cover
# that range to the accuracy that the least tau needs. So later bands start from x / sigma.
LAST_UNSHRUNK = 0.0

# These shares are choices. Each is below 1 because its error comes on top of others of the same size.
_DROPPED_SHARE = 1 / 2  # A grid leaves out the samples below this share of the sums' absolute error.
_LATE_FACTOR_SHARE = 1 / 4  # Each step to a late band's factor of x has this share of the relative error.
_BELL_TAIL_SHARE = 1 / 8  # A bell's fit ends where phi is this share of its absolute error.
_INNER_SQUARE_SHARE = 1 / 2  # A bell's inner square may use this share of the bell's error.

# These bound ranges, which keeps the products small.
_MOST_Z_BELL = 0.7  # This rounds up the peak of z exp(-z^2 / 2), which is 0.61.
_DENSITY_MARGIN = 1.01  # p is an average of the samples, but for the aliasing, which is under 1%.
_MOST_SLOPE = 2  # A slope is at most E|Z| tau / tau_1 times the largest sample, and tau / tau_1 is under 2.

# Outside its band, a grid's place falls to 0 within this share of a band's length. The next grid of the circuit is a
# whole band away, so any share below 1/2 keeps the two apart.
_FADING_SHARE = 1 / 4


class _Gaussians:
    """The Gaussians' factors, as functions of how far log tau is past a band's start.

    The copies use the band's least sharpness as their height, in place of s. Then they add up to at most 1, as
    `contract` needs, and the rest of s is applied once, to the finished sums.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.interval = (-MARGIN, layout.step + MARGIN)
        self.least_sharpness = float(self.sharpness(np.array(self.interval[1])))
        self.largest_factor = float(self.factors(np.array([self.interval[0]])).max())

    def sharpness(self, since_start: np.ndarray) -> np.ndarray:
        """Compute s, which is the grid's spacing in deviations of the remaining noise."""
        return self._layout.spacing / self._layout.remaining(since_start)

    def factors(self, since_start: np.ndarray) -> np.ndarray:
        """Compute the factors (n, 2) that the copies leave out: that of the density, and that of each slope."""
        s = self.sharpness(since_start)
        tau = np.exp(since_start)
        tau_1 = self._layout.remaining(since_start)
        of_density = (s / self.least_sharpness) ** self._layout.density.d
        of_slopes = of_density * s / self.least_sharpness * tau / tau_1
        return np.column_stack([of_density, of_slopes])

    def copies(self, fold: Fold, sharpness: Expression, relative: float, absolute: float) -> Copies:
        """Build the Gaussians of one axis and their slopes, each to the larger of the two errors."""
        least = self.least_sharpness
        z = multiply(fold.distance.hold(), sharpness, relative)
        bell = _bell(z, relative, absolute).hold()
        moment = multiply(fold.offset, bell, absolute / least)
        moment = moment.within(-_MOST_Z_BELL / least, _MOST_Z_BELL / least).hold()
        height = least / math.sqrt(2 * math.pi)
        return Copies(values=bell * height, slopes=moment * (-least * height))


class _JoinedGrids(NamedTuple):
    """Several bands' grids, laid end to end along the first axis, and the place u (d,) of x among them."""

    u: Expression
    grid: Grid


@part("long times")
def band_sums(
    layout: Layout, bands: Sequence[Band], x: Expression, v: Expression | None, clock: Clock, eps: float
) -> Expression:
    """Compute the grids' share of p and of tau grad p, of shape (1 + d,), times the band's gain.

    The *gain* is a constant that scales both alike, and so cancels in the score; see `Layout.gain`.
    The result is that of whichever of the bands holds the time, with an absolute error of about eps. Between the bands
    it is meaningless. ``v`` may be None if no band starts before `LAST_UNSHRUNK`.
    """
    d = len(x)
    since_start = _since_start(bands, clock)
    grids = [band_grid(layout, band, _DROPPED_SHARE * eps) for band in bands]
    if not any(
        len(grid.values) for grid in grids
    ):  # These bands hold only fine patches with next to no mass.
        return stack([x[0] * 0] * (1 + d))
    u, grid = _joined_grids(layout, bands, grids, x, v, since_start, clock)

    gaussians = _Gaussians(layout)
    sum_error = eps / gaussians.largest_factor
    basis_error = sum_error / grid.values.max() / d
    sharpness_error = clock.eps * gaussians.least_sharpness
    sharpness = smooth_known(gaussians.sharpness, since_start, sharpness_error, gaussians.interval).hold()

    centred_bottom = (1 - layout.period) / 2
    folds = [Fold(u[a], layout.period, centred_bottom) for a in range(d)]
    axes = [gaussians.copies(fold, sharpness, clock.eps, basis_error) for fold in folds]
    sums = contract(coefficients(folds, grid.indices, grid.values), axes, sum_error)

    factors = smooth_known(gaussians.factors, since_start, clock.eps, gaussians.interval).hold()
    factor_of_sum = np.array([0] + [1] * d)
    sums = multiply(sums, factors[factor_of_sum], eps)
    most_density = grid.values.max() * _DENSITY_MARGIN
    most_slope = _MOST_SLOPE * most_density
    return sums.within([-eps] + [-most_slope] * d, [most_density] + [most_slope] * d)


def _since_start(bands: Sequence[Band], clock: Clock) -> Expression:
    """Build log tau less the start of the band that holds it. This is a sawtooth, which runs back between bands."""
    ends = np.array([band.valid_range for band in bands])
    starts = np.array([band.start for band in bands])
    return table(clock.log_tau, ends.ravel(), (ends - starts[:, None]).ravel()).hold()


def _joined_grids(
    layout: Layout,
    bands: Sequence[Band],
    grids: Sequence[Grid],
    x: Expression,
    v: Expression | None,
    since_start: Expression,
    clock: Clock,
) -> _JoinedGrids:
    """Give each grid its own stretch of indices, and make u point into that of the band which holds the time."""
    # With this many empty points around a grid, no Gaussian reaches another grid.
    padding = layout.period // 2 + 1
    corner = np.zeros(len(x), dtype=np.int64)  # This is where the next grid's stretch begins.
    late_steps = None
    places = []
    indices = []
    for band, grid in zip(bands, grids, strict=True):
        if not len(grid.values):
            continue
        if band.start < LAST_UNSHRUNK and v is not None:
            steps = v / (layout.spacing * math.exp(band.start))
        else:
            if late_steps is None:
                late_steps = _late_steps(layout, x, since_start, clock)
            steps = late_steps

        origin = grid.indices.min(axis=0) - padding
        extent = np.ptp(grid.indices, axis=0) + 2 * padding
        time_outside = (band.lo - MARGIN - clock.log_tau).relu() + (clock.log_tau - band.hi - MARGIN).relu()
        place = clamp(steps - origin, 0, extent) + corner
        fading_rate = place.bound / (_FADING_SHARE * layout.step)
        places.append((place - time_outside * fading_rate).relu())
        indices.append(grid.indices - origin + corner)
        corner = np.append(corner[0] + extent[0], corner[1:])

    # At most one of the places is not 0, so their sum chooses it.
    by_band = stack(places)
    u = by_band.sum().within(0, by_band.hi.max(axis=1)).hold()
    values = np.concatenate([grid.values for grid in grids])
    return _JoinedGrids(u, Grid(np.vstack(indices), values))


def _late_steps(layout: Layout, x: Expression, since_start: Expression, clock: Clock) -> Expression:
    """Build v / h as ``x (1 / sigma) (tau / h)``, whose factors stay near 1 however late it is."""
    error = _LATE_FACTOR_SHARE * clock.eps
    interval = (-MARGIN, layout.step + MARGIN)
    tau_in_steps = smooth_known(lambda since: np.exp(since) / layout.spacing, since_start, error, interval)
    # The cap changes nothing in a late band, where tau >= 1, but it keeps the products' ranges short.
    inverse_sigma = minimum(clock.inverse_sigma, INVERSE_SCALE_BOUND).hold()
    factor = multiply(inverse_sigma, tau_in_steps.hold(), error).hold()
    return multiply(x, factor, clock.eps).hold()


@part("Gaussians")
def _bell(z: Expression, relative: float, absolute: float) -> Expression:
    """Build exp(-z^2 / 2) for z >= 0, to the larger of the two errors.

    It is the square of the square of exp(-z^2 / 8). That fourth root spans a quarter of the decades, so it can be
    fitted far more roughly, and two squares cost less than the finer fit would.
    """

    def root_tolerance(z: np.ndarray) -> np.ndarray:
        bell = np.exp(-(z**2) / 2)
        allowed = np.maximum(relative * bell, absolute)
        return (bell + allowed) ** 0.25 - bell**0.25

    most_z = deviations(_BELL_TAIL_SHARE * absolute)
    root = smooth_known(lambda z: np.exp(-(z**2) / 8), z, root_tolerance, (0, most_z)).within(0, 1)

    # An error e in the inner square y costs 2 y e, and max(relative y^2, absolute) is allowed. So e is most restricted
    # where those two are equal, to sqrt(relative absolute) / 2.
    tightest = math.sqrt(min(relative, 1) * min(absolute, relative)) / 2
    inner = square(root.hold(), _INNER_SQUARE_SHARE * tightest).hold()
    return square(inner, absolute)
