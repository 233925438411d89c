"""Functions of one variable as plain tables, with as few knots as their tolerance allows.

`smooth` needs fewer weights for a fine tolerance, but its products take dozens of layers. A network in many dimensions
carries many values through every layer, so it prefers a table, which takes one. Only a table that would be very long is
replaced by `smooth`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import MOST_FOLDS, folded_products, multiply, product_deviation
from ...algebra.expression import Expression
from ...algebra.fitting import Function
from ...algebra.piecewise_linear import table

type Smoother = Callable[[Function, Expression, Function, tuple[float, float]], Expression]

# `smooth` takes about this many weights for each function, at the tolerances for which a table takes as many.
_WEIGHTS_OF_SMOOTH = 900
_WEIGHTS_PER_HINGE = 2  # A knot costs these, and one more for each function.
_GRID_POINTS = 4096  # This leaves over ten points on each piece of one function's longest table.
_FIRST_WINDOW = 128  # The search for the end of a piece first looks this many points ahead.
_BOUND_OVER_TYPICAL = 2.4  # A product's largest error is this many times its root mean square.


class Polyline(NamedTuple):
    """The knots (n,) of k piecewise-linear functions, and their values (n, k) there."""

    knots: np.ndarray
    values: np.ndarray


def polyline(grid: np.ndarray, values: np.ndarray, tolerances: np.ndarray) -> Polyline | None:
    """Follow values (n, k) on a grid (n,) to within their tolerances (n, k), or give None if the knots are too many.

    It starts at the first values, and makes each piece as long as a straight line can stay within the tolerances.

    Examples
    --------
    >>> x = np.linspace(0, 1, 1001)
    >>> len(polyline(x, x[:, None] ** 2, np.full((1001, 1), 1e-3)).knots)  # interpolation needs 17
    13
    """
    k = values.shape[1]
    most_knots = _WEIGHTS_OF_SMOOTH * k // (_WEIGHTS_PER_HINGE + k)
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


def tabulated(
    f: Function, x: Expression, grid: np.ndarray, tolerance: Function, smoother: Smoother = smooth_known
) -> Expression:
    """Apply f to each entry of x, to within the tolerance between the grid's ends. Past them the result is constant.

    f maps (n,) to (n,), or to (n, k), which gives the result a new last axis. The tolerance has the shape of f's
    values. A function that is constant to within its tolerance costs nothing.
    """
    values = f(grid)
    columns = values.reshape(len(grid), -1)
    tolerances = tolerance(grid).reshape(columns.shape)
    floor = (columns - tolerances).max(axis=0)
    ceiling = (columns + tolerances).min(axis=0)
    if (floor <= ceiling).all():
        constant = np.clip(columns[0], floor, ceiling)
        return x[..., None] * 0 + constant if values.ndim == 2 else x * 0 + constant[0]

    line = polyline(grid, columns, tolerances)
    if line is not None:
        return table(x, line.knots, line.values.reshape(-1, *values.shape[1:])).hold()

    # The functions share one tolerance there, so each is measured in a unit of its own.
    units = tolerance(grid).min(axis=0)

    def shared_tolerance(points: np.ndarray) -> np.ndarray:
        return (tolerance(points) / units).reshape(len(points), -1).min(axis=1)

    return smoother(lambda points: f(points) / units, x, shared_tolerance, (grid[0], grid[-1])).hold() * units


def of_positive(f: Function, x: Expression, lo: float, hi: float, tolerance: Function) -> Expression:
    """Do as `tabulated` does, for a function such as 1 / x that may span many decades of [lo, hi]."""
    return tabulated(f, x, np.geomspace(lo, hi, _GRID_POINTS), tolerance)


@part("tables")
def fading(f: Function, y: Expression, hi: float, tolerance: Function) -> Expression:
    """Apply a rising function that nears exp(y) from below as y falls, such as exp itself, to entries up to ``hi``.

    The result is 0 where f is below its tolerance. So many negligible terms add up to nothing, however large the values
    that they weigh.
    """
    least = float(tolerance(np.array([-np.inf]))[0])
    lo = math.log(least)
    grid = np.linspace(lo, hi, _GRID_POINTS)
    values = f(grid)
    tolerances = tolerance(grid)
    highest = values[-1] + tolerances[-1]
    values[0] = 0
    line = polyline(grid, values[:, None], tolerances[:, None])
    if line is None:
        # Half of the tolerance pays for lowering f until it reaches 0.
        start = math.log(least / 2)
        lowered = smooth_known(
            lambda y: f(y) - f(np.array([start])), y, lambda y: tolerance(y) / 2, (start, hi)
        )
        return lowered.within(0, highest, replace=True)

    # All hinges face upwards, so none of them is active where the result is 0.
    slopes = np.diff(line.values[:, 0]) / np.diff(line.knots)
    hinges = (y[..., None] - line.knots[:-1]).relu()
    return (hinges * np.diff(slopes, prepend=0)).sum().within(0, highest, replace=True)


def product(a: Expression, b: Expression, error: float) -> Expression:
    """Multiply entry by entry, with at most this root mean square error. A constant factor is exact, and free."""
    if not len(a.terms.row):
        return b * a.constant
    if not len(b.terms.row):
        return a * b.constant
    return multiply(a.hold(), b.hold(), _BOUND_OVER_TYPICAL * error)


def summed_products(a: Expression, b: Expression, sums: np.ndarray, count: int, error: float) -> Expression:
    """Add each a_i b_i to entry ``sums[i]`` of a result (count,), whose entries have this root mean square error."""
    radii = (a.hi - a.lo) * (b.hi - b.lo) / 4
    allowed = error / np.sqrt(np.bincount(sums)[sums])
    # Each fold divides the error by 4.
    folds = np.ceil(np.log2(np.maximum(product_deviation(radii, 0) / allowed, 1)) / 2).astype(int)
    nothing = (0 * a[0]).broadcast_to((count,))
    return folded_products(a.hold(), b.hold(), np.minimum(folds, MOST_FOLDS), sums, nothing)
