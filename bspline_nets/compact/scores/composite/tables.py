"""Functions of one variable as plain tables, with as few knots as their tolerance allows.

`smooth` needs fewer weights for a fine tolerance, but its products take dozens of layers. A network in many dimensions
carries many values through every layer, so it prefers a table, which takes one. Only a table that would be very long is
replaced by `smooth`.
"""

import math
from collections.abc import Callable

import numpy as np

from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import MOST_FOLDS, folded_products, multiply, product_deviation
from ...algebra.expression import Expression
from ...algebra.fitting import Function
from ...algebra.piecewise_linear import table
from ...algebra.polyline import Polyline, polyline

type Smoother = Callable[[Function, Expression, Function, tuple[float, float]], Expression]

# `smooth` takes about this many weights for each function, at the tolerances for which a table takes as many.
_WEIGHTS_OF_SMOOTH = 900
_WEIGHTS_PER_HINGE = 2  # A knot costs these, and one more for each function.
_GRID_POINTS = 4096  # This leaves over ten points on each piece of one function's longest table.
_BOUND_OVER_TYPICAL = 2.4  # A product's largest error is this many times its root mean square.


def _short_polyline(grid: np.ndarray, values: np.ndarray, tolerances: np.ndarray) -> Polyline | None:
    """Find a table of the values (n, k), or give None if `smooth` would take fewer weights."""
    k = values.shape[1]
    return polyline(grid, values, tolerances, most_knots=_WEIGHTS_OF_SMOOTH * k // (_WEIGHTS_PER_HINGE + k))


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

    line = _short_polyline(grid, columns, tolerances)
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
    line = _short_polyline(grid, values[:, None], tolerances[:, None])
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
