"""What ReLUs compute exactly: minima, clamps, switches and tables.

A *hinge* is a neuron relu(x - k) or relu(k - x), and k is its *kink*. Every continuous piecewise-linear function of x
is a constant plus a weighted sum of hinges.
"""

import numpy as np
from numpy.typing import ArrayLike

from ...network.parts import part
from ...support.arguments import real_array
from .expression import Expression, Operand, as_expression, concatenate
from .too_fine import TooFine


def magnitude(x: Expression) -> Expression:
    """Compute |x| as ``relu(x) + relu(-x)``."""
    return (x.relu() + (-x).relu()).within(0, x.bound)


def minimum(a: Expression, b: Operand) -> Expression:
    """Take the lesser of a and b, entry by entry and exactly, as ``a - relu(a - b)``.

    Parameters
    ----------
    a
        An expression of any shape.
    b
        An expression or a constant whose shape broadcasts with a's.

    Returns
    -------
    Expression
        Of the broadcast shape.

    Raises
    ------
    ValueError
        If the shapes or the builders do not agree, or a constant is not finite.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder((-5, 5), (-5, 5))
    >>> builder.network(minimum(*builder.inputs))([[2, -3]])
    array([[-3.]])
    """
    b = as_expression(b, like=a)
    a = a.hold()
    return (a - (a - b).relu()).within(np.minimum(a.lo, b.lo), np.minimum(a.hi, b.hi))


def maximum(a: Expression, b: Operand) -> Expression:
    """Take the greater of a and b, entry by entry and exactly, as ``-minimum(-a, -b)``.

    Parameters
    ----------
    a
        An expression of any shape.
    b
        An expression or a constant whose shape broadcasts with a's.

    Returns
    -------
    Expression
        Of the broadcast shape.

    Raises
    ------
    ValueError
        If the shapes or the builders do not agree, or a constant is not finite.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder((-5, 5), (-5, 5))
    >>> builder.network(maximum(builder.inputs, 1))([[2, -3]])
    array([[2., 1.]])
    """
    return -minimum(-a, -as_expression(b, like=a))


def largest(values: Expression) -> Expression:
    """Find the largest of the values (k,), with one layer for each halving of their number."""
    while len(values) > 1:
        half = len(values) // 2
        first = values[:half]
        second = values[half : 2 * half]
        winners = first.hold() + (second - first).relu()
        winners = winners.within(np.maximum(first.lo, second.lo), np.maximum(first.hi, second.hi))
        values = concatenate([winners, values[2 * half :]])
    return values[0].hold()


def clamp(x: Expression, lo: ArrayLike, hi: ArrayLike) -> Expression:
    """Cut each entry to [lo, hi], as ``relu(hi - lo - relu(hi - x)) + lo``.

    The result is one neuron, which saturates exactly however large x is. Lemma F.4's difference of two hinges would
    lose its digits there.

    Parameters
    ----------
    x
        An expression of any shape. Its range may be infinite.
    lo, hi
        Finite constants with lo <= hi, whose shapes broadcast with x's.

    Returns
    -------
    Expression
        Of the broadcast shape.

    Raises
    ------
    ValueError
        If an end is not finite, or the shapes do not broadcast.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder((-np.inf, np.inf))
    >>> builder.network(clamp(builder.inputs, -1, 2))([[-1e30], [0.5], [1e30]]).ravel()
    array([-1. ,  0.5,  2. ])
    """
    below_top = (hi - x).relu()
    return (np.subtract(hi, lo) - below_top).relu() + lo


def limited(x: Expression, limit: Expression) -> Expression:
    """Cut x to [-limit, limit], as ``x - relu(x - limit) + relu(-x - limit)``.

    The limit must not be negative. A limit of 0 switches x off.
    """
    x = x.hold()
    limit = limit.hold()
    cut = x - (x - limit).relu() + (-x - limit).relu()
    lo = np.minimum(np.maximum(x.lo, -limit.hi), 0)
    hi = np.maximum(np.minimum(x.hi, limit.hi), 0)
    return cut.within(lo, hi)


def between(first: Expression, second: Expression, weight: Expression) -> Expression:
    """Switch without a product: give ``first`` at weight 0, ``second`` at 1, and a value between them otherwise.

    The gap from first to second is shrunk towards 0 by a slack, which is 0 at weight 1 and exceeds any gap at 0.
    """
    first = first.hold()
    gap = second - first
    slack = (1 - weight).relu() * (2 * gap.bound)
    mixed = first + (gap - slack).relu() - (-gap - slack).relu()
    return mixed.within(np.minimum(first.lo, second.lo), np.maximum(first.hi, second.hi))


@part("tables")
def table(x: Expression, knots: ArrayLike, values: ArrayLike) -> Expression:
    """Interpolate linearly at each entry of x, as `numpy.interp` does. The result is constant past the end knots.

    Each knot has a hinge, weighted by the change of slope there. A knot costs 3 weights, and 1 more for each further
    function.

    Parameters
    ----------
    x
        An expression of any shape. Its range may be infinite.
    knots
        Strictly increasing numbers, of shape (n,).
    values
        The values at the knots, of shape (n,), or (n, k) for k functions.

    Returns
    -------
    Expression
        Of x's shape, with a new last axis if there are k functions.

    Raises
    ------
    ValueError
        If the knots do not increase, the values do not match them, or a slope is outside float64's range.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder((-5, 5))
    >>> builder.network(table(builder.inputs, [0, 1, 3], [0, 2, 1]))([[-4], [0.5], [2]]).ravel()
    array([0. , 1. , 1.5])
    """
    knots = real_array("knots", knots)
    values = real_array("values", values)
    shapes_match = knots.ndim == 1 and values.ndim in (1, 2) and len(values) == len(knots)
    if not (shapes_match and (np.diff(knots) > 0).all()):
        raise ValueError("knots must increase strictly, and values must have one entry or one row for each")
    columns = values.reshape(len(knots), -1)
    lo, hi = x.lo.min(), x.hi.max()

    # Hinges face away from the anchor, a knot near the middle of x's range, so that steep ones near an end meet only
    # small values. All of them are 0 at the anchor, which has a hinge to each side.
    middle = (lo + hi) / 2 if lo > -np.inf else hi
    anchor = _nearest(knots, middle)
    kinks = np.insert(knots, anchor, knots[anchor])
    facing = np.where(np.arange(len(kinks)) <= anchor, -1, 1)

    # The slope is 0 before the first kink, between the anchor's two, and after the last.
    slopes = _slopes(knots, columns)
    slopes = np.insert(slopes, [0, anchor, len(slopes)], 0, axis=0)
    slope_changes = np.diff(slopes, axis=0)

    reached = np.where(facing < 0, kinks > lo, kinks < hi)  # The other hinges are 0 on all of x's range.
    hinges = ((x.hold()[..., None] - kinks[reached]) * facing[reached]).relu()
    result = hinges @ slope_changes[reached] + columns[anchor]
    result = result.within(columns.min(axis=0), columns.max(axis=0), replace=True)
    return result if values.ndim == 2 else result[..., 0]


def _slopes(knots: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Give each piece's slopes. Refuse one that overflows, or that underflows by more than the values' rounding."""
    lengths = np.diff(knots)[:, None]
    with np.errstate(over="ignore"):
        slopes = np.diff(columns, axis=0) / lengths
    lost = np.minimum(abs(np.diff(columns, axis=0)), lengths * np.finfo(float).smallest_subnormal)
    if np.isinf(slopes).any() or (lost > np.spacing(abs(columns).max(axis=0))).any():
        raise TooFine("a slope of this function is outside float64's range; scale its input or its values")
    return slopes


def _nearest(knots: np.ndarray, point: float) -> int:
    """Find the knot nearest to a point. Only its two neighbours are compared, as far knots' distances round alike."""
    above = min(int(np.searchsorted(knots, point)), len(knots) - 1)
    below = max(above - 1, 0)
    return below if point - knots[below] <= knots[above] - point else above
