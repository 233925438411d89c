"""How a polynomial on a box is written down.

A box is mapped to the cube [-1, 1]^d by ``x = centre + radius * u``. A polynomial in u of total degree up to an *order*
is then an array of coefficients, one for each row of `exponents`.
"""

from functools import cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ...support.compilation import inlined


@cache
def exponents(d: int, order: int) -> np.ndarray:
    """List the monomials' powers, (terms, d), by rising degree. Row 0 is the constant, and row 1 + a is u_a.

    >>> exponents(2, 2).tolist()
    [[0, 0], [1, 0], [0, 1], [2, 0], [1, 1], [0, 2]]
    """
    factors = (
        axes for degree in range(order + 1) for axes in combinations_with_replacement(range(d), degree)
    )
    return np.array([[axes.count(a) for a in range(d)] for axes in factors])


@inlined
def centre_and_radius(lo: Any, hi: Any) -> tuple[Any, Any]:
    """Give floats such that ``centre - radius <= lo`` and ``hi <= centre + radius`` hold exactly, with radius > 0."""
    centre = lo / 2 + hi / 2
    radius = np.maximum(hi - centre, centre - lo)
    return centre, np.nextafter(radius, np.inf)
