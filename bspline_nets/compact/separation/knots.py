"""Fit one table: choose its knots by weighing their cost against the error that they save, and then its values."""

import numpy as np
from scipy.linalg import solveh_banded

from ...support.compilation import kernel

# On a parabola, the best line's mean squared error is this share of the chord's. The tables are fitted as such lines.
LINE_OVER_CHORD = 1 / 6


@kernel(error_model="numpy")
def cheapest_knots(x: np.ndarray, values: np.ndarray, weights: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Mark the points at which knots minimise the weighted squared error plus the knots' prices.

    All four arrays have an entry for each point, and both ends are always knots. This is a shortest path, in which a
    step from one knot to the next costs the error of that chord and the price of the second knot.
    """
    count = len(x)
    best = np.full(count, np.inf)  # This is the cost of the best path to each point.
    previous = np.zeros(count, np.int64)
    best[0] = 0
    # A chord whose error is worth more than this would be cheaper with a knot in its middle.
    too_costly = 2 * prices.max()
    for start in range(count - 1):
        # These sums over the points since the start give any chord's error.
        rise_rise = 0.0
        rise_run = 0.0
        run_run = 0.0
        for end in range(start + 1, count):
            run = x[end] - x[start]
            rise = values[end] - values[start]
            slope = rise / run
            error = LINE_OVER_CHORD * (rise_rise - 2 * slope * rise_run + slope**2 * run_run)
            if error > too_costly:
                break
            if best[start] + error + prices[end] < best[end]:
                best[end] = best[start] + error + prices[end]
                previous[end] = start
            rise_rise += weights[end] * rise**2
            rise_run += weights[end] * rise * run
            run_run += weights[end] * run**2

    is_knot = np.zeros(count, np.bool_)
    point = count - 1
    while point:
        is_knot[point] = True
        point = previous[point]
    is_knot[0] = True
    return is_knot


def best_shifts(x: np.ndarray, misses: np.ndarray, weights: np.ndarray, is_knot: np.ndarray) -> np.ndarray:
    """Find how far to move a table's value at each knot, so that it misses the points least in weighted squares."""
    knots = x[is_knot]
    piece = np.minimum(np.cumsum(is_knot) - 1, len(knots) - 2)
    right = (x - knots[piece]) / np.diff(knots)[piece]  # This is the hat function of each point's right knot.
    left = 1 - right

    def onto_knots(of_left: np.ndarray, of_right: np.ndarray) -> np.ndarray:
        at_left = np.bincount(piece, weights * of_left, len(knots))
        return at_left + np.bincount(piece + 1, weights * of_right)

    # The hat functions' normal equations are tridiagonal.
    bands = [onto_knots(0 * left, left * right), onto_knots(left**2, right**2)]
    return solveh_banded(bands, onto_knots(left * misses, right * misses))
