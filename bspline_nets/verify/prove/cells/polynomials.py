"""Polynomials on the cube [-1, 1]^d, as arrays of coefficients in the order of `monomials.exponents`.

The *norm* of a polynomial is the sum of its coefficients' magnitudes, which bounds its values. Only the coefficients up
to a polynomial's degree are ever read, so the rest of its array may hold anything.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined, subroutine
from ..monomials import exponents
from .allowances import UNIT


class Basis(NamedTuple):
    """Tables for polynomials of one order, and for patches of that order or a higher one.

    Attributes
    ----------
    powers, degrees, is_even
        For each monomial of a patch, its exponents (terms, d), their sum, and whether all are even.
    sizes
        ``sizes[k]`` monomials have a degree of at most k.
    pairs, pair_starts
        Monomial i times monomial j is monomial ``pairs[pair_starts[i] + j]``, if that is within the order.
    lowered
        Monomial k divided by u_a is monomial ``lowered[a, k]``.
    """

    order: int
    patch_order: int
    powers: np.ndarray
    degrees: np.ndarray
    is_even: np.ndarray
    sizes: np.ndarray
    pairs: np.ndarray
    pair_starts: np.ndarray
    lowered: np.ndarray


@cache
def basis_of(d: int, order: int, patch_order: int) -> Basis:
    """Make the tables for d variables."""
    powers = exponents(d, patch_order)
    degrees = powers.sum(axis=1)
    sizes = np.cumsum(np.bincount(degrees))
    number_of = {row.tobytes(): k for k, row in enumerate(powers)}
    lowered = np.zeros((d, len(powers)), np.int64)
    raised = np.zeros_like(lowered)
    for k, a in np.argwhere(powers):
        quotient = powers[k] - (np.arange(d) == a)
        lowered[a, k] = number_of[quotient.tobytes()]
        raised[a, lowered[a, k]] = k

    # A monomial's products are those of a lower one, each times one more variable.
    rows = [np.arange(sizes[order])]
    for k in range(1, sizes[order]):
        a = powers[k].argmax()
        rows.append(raised[a, rows[lowered[a, k]][: sizes[order - degrees[k]]]])
    pair_starts = np.cumsum([0, *map(len, rows)]).astype(np.uint32)
    pairs = np.concatenate(rows).astype(np.uint32)
    is_even = (powers % 2 == 0).all(axis=1)
    return Basis(order, patch_order, powers, degrees, is_even, sizes, pairs, pair_starts, lowered)


@inlined
def norm(basis: Basis, p: np.ndarray, degree: int) -> float:
    """Sum the magnitudes of the coefficients."""
    total = 0.0
    for k in range(basis.sizes[degree]):
        total += abs(p[k])
    return total


@inlined
def swings(basis: Basis, p: np.ndarray, degree: int) -> tuple[float, float]:
    """Bound how far p falls below its constant term, and how far it rises above it. These are not yet `grown`."""
    fall = 0.0
    rise = 0.0
    for k in range(1, basis.sizes[degree]):
        # An even monomial is never negative.
        fall += abs(p[k]) * (not (basis.is_even[k] and p[k] > 0))
        rise += abs(p[k]) * (not (basis.is_even[k] and p[k] < 0))
    return fall, rise


@inlined
def widened(basis: Basis, p: np.ndarray, degree: int, new_degree: int) -> int:
    """Make room in p for a higher degree, and return the degree that it then has. The degree -1 means p = 0."""
    if new_degree <= degree:
        return degree
    for k in range(basis.sizes[degree] if degree >= 0 else 0, basis.sizes[new_degree]):
        p[k] = 0.0
    return new_degree


@inlined
def add_multiple(basis: Basis, total: np.ndarray, factor: float, p: np.ndarray, degree: int) -> None:
    """Add a multiple of p to a total that has room for it."""
    for k in range(basis.sizes[degree]):
        total[k] += factor * p[k]


@subroutine(_nrt=False)
def add_product(
    basis: Basis, total: np.ndarray, factor: float, p: np.ndarray, p_degree: int, q: np.ndarray, q_degree: int
) -> float:
    """Add ``factor p q``, cut off at the order, to a total that has room for it. Bound the norm of what was cut off."""
    dropped = 0.0
    q_dropped = 0.0  # This is the norm of q's terms from q_size on.
    q_size = basis.sizes[q_degree]
    first = 0
    for degree in range(p_degree + 1):
        while q_size > basis.sizes[basis.order - degree]:
            q_size -= 1
            q_dropped += abs(q[q_size])
        for i in range(first, basis.sizes[degree]):
            coefficient = factor * p[i]
            if coefficient != 0:
                dropped += abs(coefficient) * q_dropped
                start = basis.pair_starts[i]
                for j in range(np.uint32(q_size)):
                    total[basis.pairs[start + j]] += coefficient * q[j]
        first = basis.sizes[degree]
    return dropped


@subroutine(_nrt=False)
def restrict(basis: Basis, p: np.ndarray, shifts: np.ndarray, ratios: np.ndarray) -> float:
    """Put ``shift + ratio u`` for each variable u of a patch's polynomial, in place. Bound the rounding.

    The bound also allows for two roundings in each shift and ratio.
    """
    order = basis.patch_order
    size = norm(basis, p, order)
    reach = 1.0
    for a in range(len(shifts)):
        reach = max(reach, abs(shifts[a]) + ratios[a])
        # This is Horner's rule, once for each coefficient of the result.
        for done in range(order):
            for k in range(basis.sizes[order] - 1, basis.sizes[done] - 1, -1):
                if basis.powers[k, a] > done:
                    p[basis.lowered[a, k]] += shifts[a] * p[k]
        for k in range(basis.sizes[order]):
            for _ in range(basis.powers[k, a]):
                p[k] *= ratios[a]
    for _ in range(order):
        size *= reach
    # Along one axis a term is rounded under 3 (order + 1) times, and its argument's rounding counts 2 order times.
    return 5 * len(shifts) * (order + 1) * UNIT * size
