"""How a point x sees one axis of a spline, and how sums over the spline become its score.

All that follows is in the spline's own units, where the noise in x / m has the deviation tau. The *centre* c is the
point of the spline's box that is nearest to x / m, and the *gap* is x - m c. A factor N gets three *rows*, which are
the integrals over y of ``N(y) g(y)`` times

    1,     (y - c) / b,     ((y - c)^2 - b) / b^2.

Here g is the Gaussian ``exp(-(m y - x)^2 / (2 sigma^2))``, divided by its value at c and by ``sqrt(2 pi b)``. The
*spread* b is tau^2, but no more than a constant.

With little noise and no gap, the rows are the diffused factor and its first two derivatives, which stay finite as sigma
falls to 0. With much noise they are moments of y, which stay finite as m falls to 0. So the same rows give the score
and the mean of y given x, and neither needs a difference that cancels.
"""

import math
from typing import Any

import numpy as np

from ...support.compilation import inlined
from ..placement import Placement
from .requests import Answer, Request

VALUE = 0
SLOPE = 1
CURVATURE = 2
ROWS = 3

# The spread stops growing at this tau. No cell is wider than 1, and `at_knots` needs b = tau^2 up to three cells.
WIDEST_TAU = 4.0
# From this many deviations on, more distance changes no digit of what the factors contribute.
_FARTHEST = 1e20

VIEW = np.dtype(
    [
        # These depend on the time alone.
        ("m", float),
        ("sigma", float),
        ("unit", float),  # the spline's own, in the user's
        ("tau", float),
        ("sharpness", float),  # 1 / tau
        ("spread", float),
        ("precision", float),  # 1 / spread
        ("normaliser", float),  # 1 / sqrt(2 pi spread)
        ("gain", float),  # m b / sigma^2, which turns the mean of (y - c) / b into its share of the score
        ("stiffness", float),  # the score's derivative that is left once the rows' share is taken away
        ("log_length", float),  # of sigma / sqrt(b), by which the values are divided to give a density of x
        # These depend on the point too.
        ("side", float),  # -1 or 1 if x / m is below or above the box, and 0 within it
        ("centre", float),  # in the user's units
        ("own_centre", float),  # in the spline's, as the sum of this and the next
        ("own_centre_rest", float),
        ("gap", float),
        ("z_gap", float),  # the gap's size in deviations
    ]
)


@inlined
def look(views: np.ndarray, placement: Placement, request: Request, i: int, is_new_time: bool) -> bool:
    """Fill in how point i of a request sees each axis. Tell whether the point and its time are free of NaN."""
    time = i if len(request.m) > 1 else 0
    is_nan = False
    for axis in range(len(views)):
        view = views[axis]
        if is_new_time:
            _set_noise(view, placement.unit[axis], request.m[time], request.sigma[time])
        _set_point(view, placement, axis, request.x[i, axis], request.fall[time])
        is_nan |= math.isnan(request.x[i, axis])
    return not (is_nan or math.isnan(views[0].tau))


@inlined
def _set_noise(view: Any, unit: float, m: float, sigma: float) -> None:
    """Fill in the fields that depend on the time alone."""
    view.m = m
    view.sigma = sigma
    view.unit = unit
    own_m = m * unit
    view.tau = sigma / own_m
    view.sharpness = own_m / sigma
    view.spread = min(view.tau, WIDEST_TAU) ** 2
    view.precision = 1 / view.spread
    view.normaliser = math.sqrt(view.precision / (2 * math.pi))
    if view.tau <= WIDEST_TAU:
        view.gain = 1 / own_m
        view.stiffness = 0.0
        view.log_length = np.log(own_m)
    else:
        view.gain = view.sharpness * view.spread / sigma
        view.stiffness = (view.gain * own_m - 1) / sigma**2
        view.log_length = np.log(sigma / WIDEST_TAU)


@inlined
def _set_point(view: Any, placement: Placement, axis: int, x: float, fall: float) -> None:
    """Fill in the fields that depend on the point's coordinate x."""
    m = view.m
    # With m near 1, x - m y would lose the digits that a small sigma magnifies. So it is (x - y) + fall y then.
    is_near_one = abs(fall) < 0.5
    lo = placement.lo[axis]
    hi = placement.hi[axis]
    past_lo = (x - lo) + fall * lo if is_near_one else x - m * lo
    past_hi = (x - hi) + fall * hi if is_near_one else x - m * hi

    if past_lo < 0 or past_hi > 0:
        is_below = past_lo < 0
        view.side = -1.0 if is_below else 1.0
        view.centre = lo if is_below else hi
        view.own_centre = placement.own_lo[axis] if is_below else placement.own_hi[axis]
        view.own_centre_rest = 0.0
        view.gap = past_lo if is_below else past_hi
        view.z_gap = min(abs(view.gap) / view.sigma, _FARTHEST)
    else:
        unshrunk = x / m if m else lo  # without any data left, every point of the box is as near
        main_part = x if is_near_one else unshrunk
        rest = unshrunk * fall if is_near_one else 0.0
        view.side = 0.0
        view.centre = unshrunk
        view.own_centre = (main_part - placement.origin[axis]) / view.unit
        view.own_centre_rest = rest / view.unit
        view.gap = 0.0
        view.z_gap = 0.0


@inlined
def log_factor(views: np.ndarray) -> float:
    """Return the log of what the rows of all axes leave out of the density of x."""
    total = 0.0
    for view in views:
        squared_gap = (view.gap / view.sigma) ** 2 if view.gap else 0.0
        total -= squared_gap / 2 + view.log_length
    return total


@inlined
def radius_of(view: Any, reach: float) -> float:
    """Find the distance from the centre at which the Gaussian g has fallen by ``exp(-reach / 2)``."""
    # This is the root D of D (D + 2 z_gap) = reach, in a form that does not cancel.
    deviations = reach / (view.z_gap + math.sqrt(view.z_gap**2 + reach))
    return view.tau * deviations


@inlined
def answer_means(view: Any, mean: float, answer: Answer, i: int, axis: int) -> None:
    """Write one coordinate of the score and of x0. ``mean`` is the sum with this axis's slopes, over that of values."""
    answer.score[i, axis] = view.gain * mean
    answer.x0[i, axis] = view.centre + view.unit * view.spread * mean
    if view.gap and view.sigma:
        answer.score[i, axis] -= view.gap / view.sigma / view.sigma
    elif view.gap:  # without noise, x0 is x / m even outside the box
        answer.x0[i, axis] += view.gap / view.m


@inlined
def answer_slopes(
    view: Any, v: float, product: float, diagonal: float, answer: Answer, i: int, axis: int
) -> None:
    """Write one coordinate of the derivatives along v, and add this axis's share of the Laplacian.

    Let C be the matrix of the sums with two slopes, or with one curvature, less the products of the means. Then y given
    x has the covariance ``b C b + b``. ``product`` is this axis's entry of C (gain v), and ``diagonal`` is that of C.
    """
    answer.score_slope[i, axis] = view.gain * product + view.stiffness * v
    answer.x0_slope[i, axis] = view.unit * (view.spread * product + view.gain * v)
    answer.laplacian[i] += view.gain**2 * diagonal + view.stiffness


@inlined
def answer_nan(answer: Answer, i: int) -> None:
    """Answer a point or a time that is NaN."""
    answer.log_p[i] = np.nan
    answer.score[i] = np.nan
    answer.x0[i] = np.nan
    if len(answer.laplacian):
        answer.score_slope[i] = np.nan
        answer.x0_slope[i] = np.nan
        answer.laplacian[i] = np.nan
