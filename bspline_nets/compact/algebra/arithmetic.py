"""Squares and sums of products. Each result is within ``eps`` while its arguments keep to their ranges.

A square is replaced by its linear interpolant on 2^m equal cells. The interpolant needs only m *folds*, each of which
is one layer that reflects the upper half of a range onto its lower half. A product is a difference of two squares.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...network.parts import part
from ...support.arguments import real
from .expression import Expression, as_expression, stack
from .too_fine import TooFine

# This is the allowance for rounding in a sum of squares, relative to its largest value. It is 16 times float64's
# spacing at 1, which is a margin and not a proved bound.
ROUNDING = 2.0**-48
MOST_FOLDS = 25  # Their error, 4^-26 = 2^-52, is float64's spacing at 1.
_PRINTING_MARGIN = 1.05  # Printing two digits can lower a number by 5%, and the eps that is named must work.


class _Centred(NamedTuple):
    """An expression as ``centre + radius * unit``, with ``unit`` in [-1, 1]."""

    centre: np.ndarray
    radius: np.ndarray
    unit: Expression


@part("squares")
def square(x: Expression, eps: float) -> Expression:
    """Square each entry, never below the true value. Each factor of 4 in accuracy costs 7 weights.

    With x = c + r u and u in [-1, 1], this computes ``r^2 u^2 + 2 c x - c^2``.

    Parameters
    ----------
    x
        An expression of any shape, with a finite range.
    eps
        The bound on each entry's error.

    Returns
    -------
    Expression
        Of x's shape.

    Raises
    ------
    ValueError
        If x's range is not finite, or eps is not positive.
    TooFine
        If float64 cannot honour eps, and the builder is strict.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder((-1, 1))
    >>> builder.network(square(builder.inputs, 1e-6)).size.S
    63
    """
    centre, radius, unit = _centred(x)
    linear = 2 * centre * x - centre**2
    result = _sum_of_squares(unit[..., None], radius[..., None] ** 2, linear, eps)
    nearest_to_zero = np.clip(0, x.lo, x.hi)
    return result.within(nearest_to_zero**2, np.maximum(x.lo**2, x.hi**2), replace=True)


def multiply(a: Expression, b: Expression, eps: float) -> Expression:
    """Multiply entry by entry. Each factor of 4 in accuracy costs 13 weights.

    Parameters
    ----------
    a, b
        Expressions with finite ranges, whose shapes broadcast together.
    eps
        The bound on each entry's error.

    Returns
    -------
    Expression
        Of the broadcast shape.

    Raises
    ------
    ValueError
        If a range is not finite, the shapes or the builders do not agree, or eps is not positive.
    TooFine
        If float64 cannot honour eps, and the builder is strict.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder((-2, 2), (0, 5))
    >>> a, b = builder.inputs
    >>> builder.network(multiply(a, b, 1e-6))([[-1.5, 3]]).round(4)
    array([[-4.5]])
    """
    return dot(a[..., None], b[..., None], eps)


@part("products")
def dot(a: Expression, b: Expression, eps: float, plus: Expression | float = 0) -> Expression:
    """Sum a b over the last axis. All the squares share one accumulator, so this is cheaper than separate products.

    With a = c + r u and b = d + s v, for u and v in [-1, 1],

        a b = r s (((u + v) / 2)^2 - ((u - v) / 2)^2) + c b + d a - c d.

    In exact arithmetic a product is 0 where a factor whose range is symmetric is 0.

    Parameters
    ----------
    a, b
        Expressions with finite ranges, whose shapes broadcast to (..., n).
    eps
        The bound on each sum's error.
    plus
        A number, or an expression of shape (...), to add. It rides in the accumulator, and so needs no carries.

    Returns
    -------
    Expression
        Of shape (...).

    Raises
    ------
    ValueError
        If a range is not finite, the shapes or the builders do not agree, or eps is not positive.
    TooFine
        If float64 cannot honour eps, and the builder is strict.

    Examples
    --------
    >>> from bspline_nets.compact import Builder
    >>> builder = Builder(*[(0, 5)] * 4)
    >>> a, b = builder.inputs.reshape(2, 2)
    >>> builder.network(dot(a, b, 1e-6, plus=0.5))([[1, 2, 3, 4]]).round(4)
    array([[11.5]])
    """
    halves, weights, linear = _as_squares(a, b)
    side_by_side = (*halves.shape[:-2], -1)  # The shape is (..., 2 n).
    linear = linear.sum() + plus
    result = _sum_of_squares(halves.reshape(*side_by_side), weights.reshape(side_by_side), linear, eps)

    # A product is least and greatest at corners of its factors' box.
    corners = np.array(np.broadcast_arrays(a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi))
    added = as_expression(plus, like=linear)
    lo = corners.min(axis=0).sum(axis=-1) + added.lo - eps
    hi = corners.max(axis=0).sum(axis=-1) + added.hi + eps
    return result.within(lo, hi, replace=True)


@part("products")
def folded_products(
    a: Expression, b: Expression, folds: np.ndarray, sums: np.ndarray, plus: Expression
) -> Expression:
    """Add each product a_i b_i to entry ``sums[i]`` of ``plus``, with a number of folds of its own.

    The factors have the shape (n,). The caller chooses the folds, for example by `product_deviation`.
    """
    halves, weights, linear = _as_squares(a, b)
    linear = linear.collect(sums, len(plus)) + plus
    return _folded(halves.reshape(-1), weights.ravel(), folds.repeat(2), sums.repeat(2), linear)


def product_deviation(radii: np.ndarray, folds: ArrayLike) -> np.ndarray:
    """Give the root mean square of a product's error, where ``radii`` is the product of its factors' half-ranges.

    A chord over a cell of length h = 2^-m is off by h^2 / sqrt(180) from its mean, and the two squares' means cancel.
    """
    return radii * 4.0 ** -np.asarray(folds) * math.sqrt(2 / 180)


def folds_for(scale: ArrayLike, eps: float) -> int:
    """Find the least m >= 1 at which the largest scale times a square's error, 4^-(m+1), is at most eps."""
    ratio = max(float(np.asarray(scale).max()), eps) / eps
    return max(1, math.ceil(math.log2(ratio) / 2) - 1)


def _centred(x: Expression) -> _Centred:
    if not math.isfinite(x.bound):
        raise ValueError("a factor has no finite range; clamp it, or declare one with within(lo, hi)")
    centre = (x.lo + x.hi) / 2
    radius = (x.hi - x.lo) / 2
    return _Centred(centre, radius, (x - centre) / np.where(radius > 0, radius, 1))


def _as_squares(a: Expression, b: Expression) -> tuple[Expression, np.ndarray, Expression]:
    """Write a b as `dot` does. Return the two arguments (..., 2) of the squares, their weights, and the linear rest."""
    c, r, u = _centred(a)
    d, s, v = _centred(b)
    return stack([u + v, u - v]) / 2, np.multiply.outer(r * s, [1, -1]), c * b + d * a - c * d


def _sum_of_squares(units: Expression, weights: np.ndarray, linear: Expression, eps: float) -> Expression:
    """Add ``linear`` to the sum of ``weights * units**2`` over the last axis, to within eps."""
    eps = real("eps", eps, 0)

    # Every square errs upwards, so the errors of the positive and of the negative terms never add up.
    positive = np.maximum(weights, 0).sum(axis=-1)
    negative = np.maximum(-weights, 0).sum(axis=-1)

    # Rounding may take up to half of eps, and the folds have the rest.
    rounding = ROUNDING * max(np.max(positive + negative), linear.bound)
    smallest = 2 * rounding
    if units.builder.strict and not eps > smallest:
        raise TooFine(
            f"float64 cannot give this product to {eps:.3g}; the smallest eps is {_PRINTING_MARGIN * smallest:.2g}"
        )
    folding_error = max(eps - rounding, eps / 2)
    m = min(folds_for(np.maximum(positive, negative), folding_error), MOST_FOLDS)

    sums = np.arange(linear.constant.size).repeat(units.shape[-1])
    flat = _folded(units.reshape(-1), weights.ravel(), np.full(len(sums), m), sums, linear.reshape(-1))
    return flat.reshape(*linear.shape)


def _folded(
    units: Expression, weights: np.ndarray, folds: np.ndarray, sums: np.ndarray, linear: Expression
) -> Expression:
    """Add each ``weights[i] * units[i]**2`` to entry ``sums[i]`` of ``linear``, for units in [-1, 1].

    Start from a_0 = |unit|. Fold j takes a_j in [0, 2^-j] to a_(j+1) in [0, 2^-(j+1)]:

        b_j = relu(a_j - 2^-(j+1)),    a_(j+1) = a_j - 2 b_j,    so that    a_j^2 = a_(j+1)^2 + 2 * 2^-j b_j.

    After m folds, a_m^2 is replaced by its chord 2^-m a_m, which is at most 4^-(m+1) above it. That gives

        unit^2 ~ 2^-m a_0 + 2 sum_(j<m) (2^-j - 2^-m) b_j.

    A square that has had its folds is given no more weight, so its later neurons are dropped as unused.
    """
    count = len(linear)
    last_cell = 2.0**-folds
    # No partial sum is lower than this, so one neuron can hold the excess over it.
    floor = linear.lo - np.bincount(sums, np.maximum(-weights, 0), count)
    total = linear - floor
    folded = units.relu() + (-units).relu()
    for j in range(max(folds.max(), 1)):
        a = folded.relu()
        b = (folded - 2.0 ** -(j + 1)).relu()
        gained = 2 * np.maximum(2.0**-j - last_cell, 0) * b
        if j == 0:
            gained = gained + last_cell * a
        total = total.relu() + (gained * weights).collect(sums, count)
        folded = a - 2 * b
    return total + floor
