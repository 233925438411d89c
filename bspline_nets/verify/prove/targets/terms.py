"""The tables with which polynomials in the notation of `monomials` are multiplied and bounded."""

from functools import cache
from math import comb

import numpy as np

from ....costs import TooCostly
from ..monomials import exponents

# One float64 operation errs by at most this share of its exact result, unless it underflows.
ROUNDOFF = 2.0**-53

# A product then has tables of 100 MB. It also keeps every sum far shorter than the 2^22 terms that `models` allows for.
_MOST_PAIRS = 4_000_000


class Terms:
    """The monomials in d variables up to an order. `terms_of` shares one such object among all its users.

    Attributes
    ----------
    count
        The number of monomials.
    degree_starts
        The position of the first monomial of each degree, (order + 1,).
    even
        The positions of the monomials that are squares, apart from the constant. On the cube they lie in [0, 1].
    left, right, product
        Monomial ``left[p]`` times monomial ``right[p]`` is monomial ``product[p]``. All such pairs are listed whose
        product is within the order, by rising ``right``.
    pairs_to_degree
        For each degree, the number of pairs whose right monomial has at most that degree.
    losses
        Entry (i, j) is the share of a product of coefficients of degrees i and j that may be lost: all of it past the
        order, and otherwise its rounding.
    """

    def __init__(self, d: int, order: int) -> None:
        if d < 1 or order < 1:
            raise ValueError(f"a model needs a variable and an order of at least 1, but got {d} and {order}")
        if comb(2 * d + order, order) > _MOST_PAIRS:
            raise TooCostly(
                f"polynomials of order {order} in {d} variables have too many terms; lower the order"
            )
        powers = exponents(d, order)
        degrees = powers.sum(axis=1)
        self.d = d
        self.order = order
        self.count = len(powers)
        self.degree_starts = np.searchsorted(degrees, np.arange(order + 1))
        self.even = np.flatnonzero((powers % 2 == 0).all(axis=1))[1:]

        # The partners of a monomial are those of a low enough degree, and they come first.
        partners = np.searchsorted(degrees, order - degrees, side="right")
        self.right = np.repeat(np.arange(self.count), partners)
        self.left = np.concatenate([np.arange(number) for number in partners])
        self.pairs_to_degree = np.searchsorted(degrees[self.right], np.arange(order + 1), side="right")
        self.product = _positions_of_products(powers, self.left, self.right)

        # A sum of m products errs by at most m ROUNDOFF / (1 - m ROUNDOFF) times the sum of their sizes, in any order
        # (Higham, Accuracy and Stability of Numerical Algorithms, section 3.1). `models` allows for the denominator.
        longest_sums = np.maximum.reduceat(np.bincount(self.product), self.degree_starts)
        by_degree = np.concatenate([longest_sums * ROUNDOFF, np.ones(order)])
        self.losses = by_degree[np.add.outer(np.arange(order + 1), np.arange(order + 1))]


@cache
def terms_of(d: int, order: int) -> Terms:
    """Give the tables for d variables and this order."""
    return Terms(d, order)


def _positions_of_products(powers: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Find the row of ``powers`` that is the sum of each pair of rows."""
    # Read as the digits of a number, the powers add without a carry. Python's integers take over where int64 ends.
    base = int(powers.max()) + 1
    d = powers.shape[1]
    dtype = np.int64 if base**d < 2**63 else object
    codes = powers.astype(dtype) @ np.array([base**axis for axis in range(d)], dtype)
    ranking = np.argsort(codes)
    return ranking[np.searchsorted(codes[ranking], codes[left] + codes[right])]
