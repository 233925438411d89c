"""Affine maps, polynomials and products. Their references are computed in exact rationals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy
from gmpy2 import mpq
from numpy.polynomial.polynomial import polyval

from ...support.arguments import integer, interval_ends, real
from ..claims import Axis, Check, coordinate_names
from ..expressions import coordinates, weighted_sum
from ..gadgets.shared import EXACT_BITS
from ..lemma import Domain, Lemma, claim, parameter
from ..parameters import MOST_DEGREE, checked_eps, error_bound, on_interval
from ..proofs import ImpliedBy
from .rationals import LARGEST_VALUE, as_rationals, as_text, rational_row, rational_rows

_REACH = 100  # An affine map is exact everywhere, and is checked for inputs up to this magnitude.


@dataclass
class Affine(Lemma):
    """The map A x + b is a network of one layer, with no error."""

    number = "toolkit"
    name = "affine"
    has_constants = False

    matrix: Any = parameter("The rows of A, as in 1/3,-2;0,1.", "1/3,-2;0,5/7")
    bias: Any = parameter("The entries of b, or one for all rows.", "1/10")

    def __post_init__(self) -> None:
        self.matrix = rational_rows("matrix", self.matrix)
        bias = rational_row("bias", self.bias)
        n_rows = len(self.matrix)
        if len(bias) not in (1, n_rows):
            raise ValueError(
                f"bias must have one entry, or one for each of the {n_rows} rows, but it has {len(bias)}; "
                "the matrix is (outputs, inputs)"
            )
        self.bias = np.resize(bias, n_rows)

    def domain(self) -> Domain:
        """Give no interval, since the map is exact everywhere. A saved copy then keeps its exact weights."""
        return ()

    def saved_parameters(self) -> dict[str, Any]:
        """Record the weights as fractions."""
        return {"matrix": as_text(self.matrix), "bias": as_text(self.bias)}

    @claim("the network computes A x + b exactly", quantity="largest error past the last bit")
    def is_exact(self) -> Check:
        """Claim that the outputs, rounded to float64, equal the exact map's."""
        axes = [Axis(name, -_REACH, _REACH, [0]) for name in coordinate_names(self.matrix.shape[1])]

        def reference(x: np.ndarray) -> np.ndarray:
            return (as_rationals(x) @ self.matrix.T + self.bias).astype(float)

        def last_bit(x: np.ndarray) -> np.ndarray:  # A weight such as 1/3 can break a tie the other way.
            return np.spacing(abs(reference(x))).max(axis=1)

        # A proof rounds nothing, so it needs no allowance.
        proof = ImpliedBy(partial(self._formulas), [(axis.lo, axis.hi) for axis in axes])
        return Check(axes, reference, bound=0, allowance=last_bit, precision=EXACT_BITS, proof=proof)

    def _formulas(self) -> list[sympy.Expr]:
        x = coordinates(self.matrix.shape[1])
        return [weighted_sum(row, x, bias) for row, bias in zip(self.matrix, self.bias, strict=True)]


@dataclass
class Polynomial(Lemma):
    """A polynomial is approximated to eps on an interval."""

    number = "toolkit"
    name = "polynomial"

    coefficients: Any = parameter("Of 1, x, x^2 and so on, as in 1,0,-1/2.", "1,-1,1/2,-1/6")
    interval: tuple[float, float] = on_interval([-1.0, 2.0])
    eps: float = error_bound(1e-4)

    def __post_init__(self) -> None:
        self.coefficients = rational_row("coefficients", self.coefficients)
        integer("the degree", len(self.coefficients) - 1, 0, MOST_DEGREE)
        self.interval = interval_ends(self.interval)
        self.eps = checked_eps(self.eps, below=math.inf)
        farthest = mpq(max(map(abs, self.interval)))
        if polyval(farthest, abs(self.coefficients)) > LARGEST_VALUE:
            raise ValueError(f"the polynomial's terms pass {LARGEST_VALUE:g} on this interval; scale it down")

    @property
    def formula(self) -> sympy.Expr:
        """The polynomial as a formula in x."""
        (x,) = coordinates(1)
        return weighted_sum(self.coefficients, [x**n for n in range(len(self.coefficients))])

    def domain(self) -> Domain:
        """Give the interval."""
        return (self.interval,)

    def saved_parameters(self) -> dict[str, Any]:
        """Record the coefficients as fractions."""
        return super().saved_parameters() | {"coefficients": as_text(self.coefficients)}

    @claim("a polynomial is within eps on the interval")
    def error(self) -> Check:
        """Claim the polynomial's value."""

        def reference(x: np.ndarray) -> np.ndarray:
            return polyval(as_rationals(x), self.coefficients).astype(float)

        return Check([Axis("x", *self.interval)], reference, self.eps, formula=self.formula)


@dataclass
class BoundedProduct(Lemma):
    """A product is approximated to eps where each factor keeps to a bound of its own."""

    number = "toolkit"
    name = "bounded_product"

    bounds: Sequence[float] = parameter("The bound on each factor, as in 100,0.5.", [100.0, 0.5, 0.01])
    eps: float = error_bound(1e-4)

    def __post_init__(self) -> None:
        self.bounds = [real("each bound", bound, above=0) for bound in np.ravel(self.bounds).tolist()]
        integer("the number of bounds", len(self.bounds), 2, MOST_DEGREE)
        self.eps = checked_eps(self.eps, below=math.inf)
        if not all(1 / LARGEST_VALUE <= value <= LARGEST_VALUE for value in [*self.bounds, self.largest]):
            raise ValueError(
                f"the bounds and their product must lie within a factor {LARGEST_VALUE:g} of 1; scale a factor"
            )

    @property
    def largest(self) -> mpq:
        """The product of the bounds."""
        return math.prod(map(mpq, self.bounds))

    def domain(self) -> Domain:
        """Give [-bound, bound] for each factor."""
        return tuple((-bound, bound) for bound in self.bounds)

    @claim("the product is within eps where each factor keeps to its bound")
    def error(self) -> Check:
        """Claim the product's value."""
        names = coordinate_names(len(self.bounds))
        axes = [Axis(name, lo, hi, [0]) for name, (lo, hi) in zip(names, self.domain(), strict=True)]

        def reference(x: np.ndarray) -> np.ndarray:
            return as_rationals(x).prod(axis=1, keepdims=True).astype(float)

        return Check(axes, reference, self.eps, formula="*".join(names))
