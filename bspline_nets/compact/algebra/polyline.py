"""Find the knots of a table that follows sampled values to within their tolerances."""

import math
from typing import NamedTuple

import numpy as np

_FIRST_WINDOW = 128  # The search for the end of a piece first looks this many points ahead.


class Polyline(NamedTuple):
    """The knots (n,) of k piecewise-linear functions, and their values (n, k) there."""

    knots: np.ndarray
    values: np.ndarray


def polyline(
    grid: np.ndarray, values: np.ndarray, tolerances: np.ndarray, most_knots: float = math.inf
) -> Polyline | None:
    """Follow values (n, k) on a grid (n,) to within their tolerances (n, k), or give None if the knots are too many.

    It starts at the first values, and makes each piece as long as a straight line can stay within the tolerances.

    Examples
    --------
    >>> x = np.linspace(0, 1, 1001)
    >>> len(polyline(x, x[:, None] ** 2, np.full((1001, 1), 1e-3)).knots)  # interpolation needs 17
    13
    """
    ends = [0]
    heights = [values[0]]
    while ends[-1] < len(grid) - 1:
        if len(ends) == most_knots:
            return None
        onwards = slice(ends[-1] + 1, None)
        runs = grid[onwards, None] - grid[ends[-1]]
        steps, rise = _longest_piece(runs, values[onwards], heights[-1], tolerances[onwards])
        ends.append(ends[-1] + steps)
        heights.append(heights[-1] + rise)
    return Polyline(grid[ends], np.array(heights))


def _longest_piece(
    runs: np.ndarray, values: np.ndarray, start: np.ndarray, tolerances: np.ndarray
) -> tuple[int, np.ndarray]:
    """Count the points that one line from ``start`` can serve, and give its rise over them."""
    window = _FIRST_WINDOW
    while True:
        rises = values[:window] - start
        least_slopes = np.maximum.accumulate((rises - tolerances[:window]) / runs[:window])
        most_slopes = np.minimum.accumulate((rises + tolerances[:window]) / runs[:window])
        steps = int((least_slopes <= most_slopes).all(axis=1).sum())
        if steps < window:
            break
        window *= 2
    last = steps - 1
    return steps, np.clip(rises[last], least_slopes[last] * runs[last], most_slopes[last] * runs[last])
