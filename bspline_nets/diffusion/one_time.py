"""Speed up a spline's diffusion at many points that share one time, in one dimension.

p is smooth on the scale of sigma. So the line is cut into intervals of about that length, and in each that holds many
points, p and its derivative are interpolated between exact values at a few Chebyshev nodes. An interval is *settled* if
the last coefficients of its two series show them to be right to rounding. All other points get the closed forms.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ..support.compilation import kernel
from ..support.threads import for_chunks
from .scales import Scales

# Maps points (n, 1) to log p (n,) and the score (n, 1).
Exact = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

# The nodes are rounded to 12 bits, and an interval's width is a power of two. So x is exact at each node.
_NODE_COUNT = 20
_NODES = np.round(np.cos(np.pi * (np.arange(_NODE_COUNT) + 0.5) / _NODE_COUNT) * 2**12) / 2**12
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _NODE_COUNT - 1))
_TOLERANCE = 1e-12  # for a series' last two coefficients, relative to the least p in its interval
_MOST_LOG_RANGE = 100  # keeps exp from overflowing in an interval that is far too steep to settle

# The rest are rough choices of where interpolating repays its overhead. They affect the speed, and not the accuracy.
_BUSY = 2 * _NODE_COUNT  # points in an interval
_FEWEST_POINTS = 4000
_SMALLEST_SIGMA = 1e-7  # as a share of the largest |x|; narrower intervals are seldom busy
_MOST_INTERVALS_A_POINT = 4  # on each side of the support's middle
# All but 1e-15 of the mass lies within 8 sigma of the shrunken support. The intervals end there.
_DEVIATIONS_COVERED = 8
# In the tails p is steep. If many points there are left unsettled, they get a second try with shorter intervals.
_WORTH_A_SECOND_TRY = 8 * _BUSY
_SECOND_TRY_PARTS = 4
_CHUNK = 2**16  # points for a thread


class _Interpolants(NamedTuple):
    """The Chebyshev series on k intervals.

    Attributes
    ----------
    series
        Of shape (k, nodes, 2): the coefficients of p, and of its derivative, in units of ``exp(log_unit)``.
    log_unit
        The least log p at each interval's nodes.
    settled
        Whether each interval's series can be trusted.
    """

    series: np.ndarray
    log_unit: np.ndarray
    settled: np.ndarray


def is_worth_trying(x: np.ndarray, scales: Scales, box: np.ndarray) -> bool:
    """Tell whether the points (n, d) are many, lie on a line, and share a sigma that is not tiny beside the box."""
    n, d = x.shape
    if d > 1 or n <= _FEWEST_POINTS or len(scales.sigma) > 1:
        return False
    return bool(scales.sigma[0] > _SMALLEST_SIGMA * scales.m[0] * np.abs(box).max())


def interpolated(
    exact: Exact, x: np.ndarray, sigma: float, support: np.ndarray, parts: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return what ``exact(x)`` would, for x of shape (n, 1), from intervals of about the width sigma / parts.

    ``support`` holds the two ends of that of m x_0.
    """
    width = 2.0 ** round(math.log2(sigma)) / parts
    covered = np.ptp(support) / 2 + _DEVIATIONS_COVERED * sigma
    half_count = min(math.ceil(covered / width), _MOST_INTERVALS_A_POINT * len(x))
    first = round(support.mean() / width) - half_count
    interval, counts = _locate(x, width, first, 2 * half_count)
    busy = np.flatnonzero(counts[:-1] >= _BUSY)
    fits = _interpolants(exact, busy + first, width, sigma)

    # Each point's row of the series, or -1 if it has none.
    row_of_interval = np.full(len(counts), -1)
    row_of_interval[busy[fits.settled]] = np.flatnonzero(fits.settled)
    rows = row_of_interval[interval]

    log_p = np.empty(len(x))
    score = np.empty_like(x)

    def work(part: slice) -> None:
        _sum_series(fits.series, fits.log_unit, width, rows[part], x[part], log_p[part], score[part])

    for_chunks(work, len(x), _CHUNK)

    rest = np.flatnonzero(rows < 0)
    unsettled_points = counts[busy[~fits.settled]].sum()
    if parts == 1 and unsettled_points > _WORTH_A_SECOND_TRY:
        log_p[rest], score[rest] = interpolated(exact, x[rest], sigma, support, _SECOND_TRY_PARTS)
    else:
        log_p[rest], score[rest] = exact(x[rest])
    return log_p, score


def _interpolants(exact: Exact, starts: np.ndarray, width: float, sigma: float) -> _Interpolants:
    """Interpolate on the intervals that begin at ``starts * width``."""
    nodes = (starts[:, None] + (1 + _NODES) / 2) * width
    log_p, score = (values.reshape(nodes.shape) for values in exact(nodes.reshape(-1, 1)))
    log_unit = log_p.min(axis=1, initial=np.inf)
    p = np.exp(np.minimum(log_p - log_unit[:, None], _MOST_LOG_RANGE))
    series = np.stack([p @ _TO_SERIES.T, (p * score) @ _TO_SERIES.T], axis=2)
    # The derivative is of the order of p / sigma, so it is judged after multiplying by sigma.
    last_coefficients = np.abs(series[:, -2:]) * [1, sigma]
    settled = last_coefficients.max(axis=(1, 2), initial=0) <= _TOLERANCE
    return _Interpolants(series, log_unit, settled)


@kernel(nogil=True)
def _locate(x: np.ndarray, width: float, first: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's interval, and how many points each interval holds.

    Interval k begins at ``(first + k) * width``. An extra, last one stands for all points outside the others.
    """
    interval = np.empty(len(x), np.int64)
    counts = np.zeros(count + 1, np.int64)
    for i in range(len(x)):
        place = np.floor(x[i, 0] / width) - first
        interval[i] = int(place) if 0 <= place < count else count
        counts[interval[i]] += 1
    return interval, counts


@kernel(nogil=True, error_model="numpy")
def _sum_series(
    series: np.ndarray,
    log_unit: np.ndarray,
    width: float,
    rows: np.ndarray,
    x: np.ndarray,
    log_p: np.ndarray,
    score: np.ndarray,
) -> None:
    """Fill ``log_p`` and ``score`` at each point that has a row of the series."""
    for i, row in enumerate(rows):
        if row < 0:
            continue
        place = x[i, 0] / width
        s = 2 * (place - math.floor(place)) - 1  # runs from -1 to 1 across the interval
        p = series[row, 0, 0]
        derivative = series[row, 0, 1]
        previous, current = 1.0, s  # the Chebyshev polynomials T_(n-1)(s) and T_n(s)
        for n in range(1, series.shape[1]):
            p += series[row, n, 0] * current
            derivative += series[row, n, 1] * current
            previous, current = current, 2 * s * current - previous
        log_p[i] = log_unit[row] + math.log(p)
        score[i, 0] = derivative / p
