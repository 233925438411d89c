"""Turn a piecewise polynomial into the tables of L_0 + X (L_1 + X (...)), and estimate what wiring them would cost.

`approximation` explains that formula. Here ``tables[k]`` holds L_k's values at the knots, so ``tables`` has the shape
(degree, knots, functions).
"""

from typing import NamedTuple

import numpy as np

from .arithmetic import ROUNDING, folds_for
from .pieces import Pieces

# The tolerance is divided into these shares, which sum to 1. The division is a choice. The fit has most, because its
# knots grow as a power of its accuracy, while the products grow only as the logarithm of theirs.
FIT_SHARE = 0.8  # This is for the fit, at its samples.
BETWEEN_SAMPLES_SHARE = 0.01  # The fit may be this much worse elsewhere.
_PRODUCTS_SHARE = 0.15  # The products' errors are multiplied only by X, so at worst they add up.
_ROUNDING_SHARE = 0.04  # This is for rounding in the table.

_SPACING = np.finfo(float).eps
_RESULT_ROUNDINGS = 4  # This is a margin for the last few roundings of the result itself.

# `dot` refuses an error below 2 ROUNDING times the size of its sum, and that sum is at most about 3 times the largest
# partial result. This number is those 6, with a margin.
_PRODUCT_ROUNDINGS = 9

_WEIGHTS_PER_HINGE = 2  # It has a weight for x, and a bias.
_WEIGHTS_PER_FOLD = 13  # A product has two squares of 6 weights a fold, and an accumulator.
_LAYERS_BESIDE_FOLDS = 2  # One holds a product's factors, and one takes absolute values.

_RANGE_GRID = 33  # A range is found from this many points on each piece. Fewer would make it wider.


class Plan(NamedTuple):
    """A fit, with the tables that compute it."""

    cost: float  # This estimates its weights, and serves only to choose between plans.
    pieces: Pieces
    tables: np.ndarray
    product_error: float  # Each product may be off by this much.


class Range(NamedTuple):
    """Bounds on each function, as arrays of shape (functions,)."""

    lo: np.ndarray
    hi: np.ndarray


def zigzag(n_knots: int) -> np.ndarray:
    """List X's values at the knots: -1, 1, -1 and so on."""
    return (-1.0) ** np.arange(1, n_knots + 1)


def _directions(n_knots: int) -> np.ndarray:
    """Give 1 for each piece on which X rises, and -1 for the others, as a column."""
    return zigzag(n_knots)[1:, None]


def make_plan(
    pieces: Pieces, at_knots: np.ndarray, tolerance: float, strict: bool, layer_price: float
) -> Plan | None:
    """Plan the wiring of a fit, given f's values (knots, functions) and the least tolerance on the interval.

    If rounding would take more than its share, the result is None when ``strict``. Otherwise the plan's cost is
    raised, so that plans which round less are preferred.
    """
    tables = nested_tables(pieces, at_knots)
    sizes = [np.abs(ends).max() for ends in partial_ranges(tables)]
    n_products = pieces.degree - 1
    product_error = _PRODUCTS_SHARE * tolerance / max(n_products, 1)
    rounding = _table_rounding(pieces.knots, tables, sizes)

    table_too_fine = rounding > _ROUNDING_SHARE * tolerance
    products_too_fine = n_products > 0 and _PRODUCT_ROUNDINGS * ROUNDING * max(sizes) > product_error
    if strict and (table_too_fine or products_too_fine):
        return None
    penalty = 1 + max(0, rounding / tolerance - _ROUNDING_SHARE)
    return Plan(_weights(tables, sizes, product_error, layer_price) * penalty, pieces, tables, product_error)


def nested_tables(pieces: Pieces, at_knots: np.ndarray) -> np.ndarray:
    """Find the L_k for which L_0 + X L_1 + ... + X^(D-1) L_(D-1) is the fit.

    On one piece, write the fit as a_0 + a_1 X + ... + a_D X^D, and L_k as mean_k + slope_k X. The powers of X match if

        slope_(D-1) = a_D    and    slope_(k-1) = a_k - mean_k.

    So go down from the top. L_k's slopes on all the pieces fix it up to a constant, which is chosen to centre it on 0.
    That gives its means, and so the slopes of L_(k-1). Last, L_0 is whatever makes the sum equal f at the knots.

    Examples
    --------
    This is x^2 on [0, 2], as in `approximation`.

    >>> coefficients = np.array([[1, 2, 1], [9, 6, 1]])[:, :, None] / 4
    >>> pieces = Pieces(np.array([0.0, 1.0, 2.0]), coefficients)
    >>> nested_tables(pieces, pieces.knots[:, None] ** 2)[:, :, 0]
    array([[-0.25,  0.75,  3.75],
           [-0.25,  0.25, -0.25]])
    """
    degree = pieces.degree
    direction = _directions(len(pieces.knots))  # The local variable is direction * X.
    a = [pieces.coefficients[:, k] * direction**k for k in range(degree + 1)]
    X = zigzag(len(pieces.knots))[:, None]

    tables = np.empty((degree, *at_knots.shape))
    higher_terms = np.zeros_like(at_knots)
    slopes = a[degree]
    for k in range(degree - 1, 0, -1):
        rises = 2 * direction * slopes  # X changes by 2 * direction across a piece.
        values = np.pad(np.cumsum(rises, axis=0), ((1, 0), (0, 0)))
        tables[k] = values - (values.max(axis=0) + values.min(axis=0)) / 2
        higher_terms += X**k * tables[k]
        means = (tables[k, :-1] + tables[k, 1:]) / 2
        slopes = a[k] - means
    tables[0] = at_knots - higher_terms
    return tables


def partial_ranges(tables: np.ndarray) -> list[Range]:
    """Bound the *partial result* L_k + X (L_(k+1) + ...) for each k, from a grid on each piece."""
    # The axes are the grid, the pieces and the functions.
    along = np.linspace(0, 1, _RANGE_GRID)[:, None, None]
    X = (2 * along - 1) * _directions(tables.shape[1])
    ranges = []
    partial = np.zeros(1)
    for values in tables[::-1]:
        L = values[:-1] + along * np.diff(values, axis=0)
        partial = L + X * partial
        # Between grid points a parabola leaves its chord by 1/8 of its second difference. A half leaves a margin.
        bend = np.abs(np.diff(partial, 2, axis=0)).max(axis=0) / 2
        lo = (partial - bend).min(axis=(0, 1))
        hi = (partial + bend).max(axis=(0, 1))
        ranges.append(Range(lo, hi))
    return ranges[::-1]


def _table_rounding(knots: np.ndarray, tables: np.ndarray, sizes: list[float]) -> float:
    """Estimate what rounding in the table does to the result. ``sizes`` are those of the partial results.

    A piece's slope is switched on by one hinge and off by the next. Far past the piece both are large, and they cancel
    only to within rounding. The pieces' errors are taken to be independent.
    """
    # A hinge faces the nearer end, and is read this far.
    reach = np.minimum(knots - knots[0], knots[-1] - knots)
    leverage = np.maximum(reach[:-1], reach[1:]) / np.diff(knots)
    # X rises by 2 on each piece, and its error is multiplied by each partial result but the outermost.
    rises = np.abs(np.diff(tables, axis=1)).sum(axis=0) + 2 * sum(sizes[1:])
    cancelled = np.hypot.reduce(rises * leverage[:, None], axis=0).max()  # Squares could overflow.
    return _SPACING * (cancelled + _RESULT_ROUNDINGS * sizes[0])


def _weights(tables: np.ndarray, sizes: list[float], product_error: float, layer_price: float) -> float:
    """Estimate the weights of the table and of the products, and add the price of the products' layers."""
    degree, n_knots, n_functions = tables.shape
    n_columns = degree * n_functions
    if degree > 1:
        n_columns += 1  # X is a column too.
    weights: float = n_knots * (_WEIGHTS_PER_HINGE + n_columns)
    for k in range(degree - 1):
        # While X multiplies partial result k + 1, each layer also carries X and the k tables that still wait.
        layers = folds_for(sizes[k + 1], product_error) + _LAYERS_BESIDE_FOLDS
        weights += layers * (layer_price + 1 + n_functions * (_WEIGHTS_PER_FOLD + k))
    return weights


def most_knots(cost: float, degree: int) -> float:
    """Bound the knots of a plan of this degree that costs no more than ``cost``."""
    return cost / (_WEIGHTS_PER_HINGE + degree)
