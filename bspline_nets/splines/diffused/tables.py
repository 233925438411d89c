"""The constants with which the B-splines of one degree are diffused."""

import itertools
import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import gmpy2
import numpy as np
from numpy.polynomial import chebyshev

from ...engine.lane_functions import LANES
from ..basis import cardinal, gauss_panels
from .views import ROWS

# The ratio of two tails is a polynomial in (z - RATIO_SHIFT) / (z + RATIO_SHIFT), over z + RATIO_SHIFT. This shift
# needs the fewest terms for degree 3, and so many terms reach 1e-14 for every degree.
RATIO_SHIFT = 6.0
RATIO_TERMS = 32
_RATIO_BITS = 600  # the recurrence below loses z^20 at the last node, which is 270 bits

# The closed form cancels by about s^(degree + 1), if the Gaussian's deviation is s cells. Up to these s it keeps twelve
# digits. From there on, so many Gauss nodes in a cell keep as many.
_LOW_DEGREE = 3
_WIDEST_CLOSED_FORM = 3.0, 1.3  # for a degree up to the low one, and for any other
_NODE_COUNTS = 8, 12
# Far from x the Gaussian is steep across a cell, even if it is wide. Once its exponent falls by this much in one cell,
# the closed form no longer cancels, and the Gauss rule would soon fail.
_STEEP = 3.0


class Tables(NamedTuple):
    """What the kernels know of the cardinal B-spline N of one degree n.

    Attributes
    ----------
    degree
        It is n.
    derivatives
        Entry [end, k, i] is the k-th derivative on a cell of the i-th B-spline that covers it, at the cell's left end
        if ``end`` is 0 and at its right end if it is 1. A vector of zeros follows the last B-spline.
    jumps
        Those of the n-th derivative at the n + 2 knots.
    ratio
        The polynomial that gives ``I_(n+2) / I_(n+1)``, for the tails that `at_knots` defines.
    nodes, weights
        A Gauss rule on a cell. ``weights[piece, node, power]`` includes that piece's value, and that power of the
        distance from the B-spline's first knot.
    widest, steep
        The closed form serves a Gaussian of up to ``widest`` cells, or one whose exponent falls by ``steep`` in a cell.
    """

    degree: int
    derivatives: np.ndarray
    jumps: np.ndarray
    ratio: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    widest: float
    steep: float


@cache
def tables_of(degree: int) -> Tables:
    """Compute the tables for B-splines of one degree."""
    kind = 0 if degree <= _LOW_DEGREE else 1
    nodes, weights = gauss_panels(np.array([0.0, 1.0]), _NODE_COUNTS[kind])
    pieces = range(degree + 1)
    derivatives = np.zeros((2, degree + 1, degree + 1 + LANES))
    for end, k, piece in itertools.product((0, 1), pieces, pieces):
        derivatives[end, k, degree - piece] = _derivative(degree, piece, end, k)
    from_first_knot = np.add.outer(pieces, nodes)
    weights = weights * cardinal(from_first_knot, degree)
    return Tables(
        degree=degree,
        derivatives=derivatives,
        jumps=np.array([_jump(degree, knot) for knot in range(degree + 2)], float),
        ratio=_ratio_polynomial(degree),
        nodes=nodes,
        weights=np.stack([weights * from_first_knot**power for power in range(ROWS)], axis=-1),
        widest=_WIDEST_CLOSED_FORM[kind],
        steep=_STEEP,
    )


def tables_of_points() -> Tables:
    """Describe factors that are point masses, each at the start of its cell. A rule of one node is exact for them."""
    return tables_of(0)._replace(
        nodes=np.zeros(1), weights=np.eye(1, ROWS)[None], widest=-1.0, steep=math.inf
    )


def _jump(degree: int, knot: int) -> int:
    """Give the coefficient in ``N(u) = sum over the knots of jump * (u - knot)_+^n / n!``."""
    return (-1) ** knot * math.comb(degree + 1, knot)


def _derivative(degree: int, piece: int, end: int, k: int) -> Fraction:
    """Differentiate that sum k times, exactly, with the knots up to the piece's own."""
    power = degree - k
    total = sum(_jump(degree, knot) * (piece + end - knot) ** power for knot in range(piece + 1))
    return Fraction(total, math.factorial(power))


def _ratio_polynomial(degree: int) -> np.ndarray:
    """Interpolate the ratio at Chebyshev nodes, and return its coefficients in the powers of t."""
    t = chebyshev.chebpts1(RATIO_TERMS)
    z = RATIO_SHIFT * (1 + t) / (1 - t)
    values = (z + RATIO_SHIFT) * [_ratio(degree, point) for point in z.tolist()]
    return chebyshev.cheb2poly(chebyshev.chebfit(t, values, RATIO_TERMS - 1))


def _ratio(degree: int, point: float) -> float:
    """Run the tails' recurrence upwards from ``I_(-1) = 1`` and Mills' ratio I_0, in enough bits."""
    with gmpy2.context(precision=_RATIO_BITS):
        z = gmpy2.mpfr(point)
        lower = gmpy2.mpfr(1)
        upper = _mills_ratio(point)
        for k in range(degree + 2):
            lower, upper = upper, (lower - z * upper) / (k + 1)
        return float(upper / lower)


@cache  # Every degree has the same nodes, and this takes most of the tables' time.
def _mills_ratio(point: float) -> gmpy2.mpfr:
    with gmpy2.context(precision=_RATIO_BITS):
        z = gmpy2.mpfr(point)
        return gmpy2.sqrt(gmpy2.const_pi() / 2) * gmpy2.exp(z * z / 2) * gmpy2.erfc(z / gmpy2.sqrt(2))
