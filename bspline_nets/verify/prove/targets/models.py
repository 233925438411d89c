"""Taylor models in several variables: polynomials on a box, with proved remainders.

A *model* stands for a function on a box. It holds a polynomial in the notation of `monomials`, and a remainder that the
two never differ by more than. Each operation on models gives a model of the exact result.

The coefficients are float64, and their rounding goes into the remainder. Every monomial is at most 1 on the cube, so
an error in a coefficient costs no more than its own size, and a polynomial is at most its *norm*: the sum of its
coefficients' absolute values.

Nothing here raises at a pole or on overflow. The result is then *unbounded*, with an infinite remainder, and so is
whatever is computed from it.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from flint import arb, fmpq

from ....formulas.analytic import SERIES, positive_power
from ....formulas.evaluation import Singular
from ....formulas.intervals import EVERYTHING, Interval
from ..monomials import centre_and_radius
from .expansions import SeriesFunction, expand
from .target import Patch
from .terms import ROUNDOFF, Terms, terms_of

type Number = float | int | fmpq | arb

# A bound is computed from numbers that are not negative, by sums and products. This factor covers 2^22 roundings in a
# row, and this term covers 2^70 results that underflow.
_OUTWARDS = 1 + 2.0**-30
_UNDERFLOW = 2.0**-1000

_LARGEST = 2.0**1000  # A model that could pass this counts as unbounded, so no coefficient overflows.


class BoxModel:
    """A function on a box, which is within ``remainder`` of the polynomial that has these ``coefficients``.

    Begin with `variables`. Models of one box and one order combine by + - * /, with each other and with numbers, and
    have integer powers. A float stands for its exact value, and a ball for any of its points. No model ever changes.

    Examples
    --------
    >>> x, y = BoxModel.variables(np.array([0.9, 1.9]), np.array([1.1, 2.1]), order=6)
    >>> model = (-x * x / y).function("exp")
    >>> round(float(model.coefficients[0]), 6), model.remainder < 1e-6
    (0.606531, True)
    """

    __slots__ = ("_norm", "_norms", "coefficients", "remainder", "terms")
    __array_ufunc__ = None  # A NumPy scalar on the left then leaves the operation to this class.

    def __init__(self, terms: Terms, coefficients: np.ndarray, remainder: float) -> None:
        self.terms = terms
        self.coefficients = coefficients
        self.remainder = remainder
        self._norms = np.add.reduceat(np.abs(coefficients), terms.degree_starts)  # one for each degree
        self._norm: float = sum(self._norms.tolist())
        if not self._norm + remainder <= _LARGEST:  # NaN comes here too.
            self.coefficients = np.zeros(terms.count)
            self.remainder = math.inf
            self._norms = np.zeros(terms.order + 1)
            self._norm = 0.0

    @staticmethod
    def variables(lo: np.ndarray, hi: np.ndarray, order: int) -> list[BoxModel]:
        """Give the model of each coordinate on the box with the corners lo and hi, each (d,)."""
        terms = terms_of(len(lo), order)
        coefficients = np.zeros((terms.d, terms.count))
        coefficients[:, 0], radius = centre_and_radius(lo, hi)
        coefficients[:, 1 : 1 + terms.d] = np.diag(radius)
        return [BoxModel(terms, row, 0.0) for row in coefficients]

    def constant(self, value: Number) -> BoxModel:
        """Give the model, on the same box, of a number or of any function whose values lie in a ball."""
        coefficients = np.zeros(self.terms.count)
        coefficients[0], error = _float_and_error(value)
        return BoxModel(self.terms, coefficients, error)

    def unbounded(self) -> BoxModel:
        """Give the model, on the same box, that says nothing."""
        return BoxModel(self.terms, self.coefficients, math.inf)

    def widened(self, error: Number) -> BoxModel:
        """Give a model of every function that is within ``|error|`` of this one."""
        return BoxModel(self.terms, self.coefficients, _rounded_up(self.remainder + _size(arb(error))))

    @property
    def is_bounded(self) -> bool:
        """Whether the remainder is finite."""
        return self.remainder < math.inf

    def magnitude(self) -> float:
        """Bound the function's absolute value on the box."""
        return _rounded_up(self._norm + self.remainder)

    def range(self) -> Interval:
        """Enclose the function's values on the box."""
        if not self.is_bounded:
            return EVERYTHING
        # A term of even powers keeps its sign, so it moves the value one way only.
        rises = np.abs(self.coefficients)
        falls = rises.copy()
        even = self.terms.even
        rises[even] = np.maximum(self.coefficients[even], 0)
        falls[even] = np.maximum(-self.coefficients[even], 0)
        middle = arb(float(self.coefficients[0]))
        low = middle - _rounded_up(float(falls[1:].sum()) + self.remainder)
        high = middle + _rounded_up(float(rises[1:].sum()) + self.remainder)
        return Interval(low.lower(), high.upper())

    def __neg__(self) -> BoxModel:
        return BoxModel(self.terms, -self.coefficients, self.remainder)

    def __add__(self, other: BoxModel | Number) -> BoxModel:
        if isinstance(other, BoxModel):
            self._check_alike(other)
            total = BoxModel(
                self.terms, self.coefficients + other.coefficients, self.remainder + other.remainder
            )
            total.remainder = _rounded_up(total.remainder + ROUNDOFF * total._norm)
            return total
        value, error = _float_and_error(other)
        coefficients = self.coefficients.copy()
        coefficients[0] += value
        rounding = ROUNDOFF * abs(float(coefficients[0]))
        return BoxModel(self.terms, coefficients, _rounded_up(self.remainder + error + rounding))

    __radd__ = __add__

    def __sub__(self, other: BoxModel | Number) -> BoxModel:
        return self + -other

    def __rsub__(self, other: Number) -> BoxModel:
        return -self + other

    def __mul__(self, other: BoxModel | Number) -> BoxModel:
        if not isinstance(other, BoxModel):
            return self._scaled(*_float_and_error(other))
        self._check_alike(other)
        if not self.magnitude() * other.magnitude() <= _LARGEST:
            return self.unbounded()

        # The pairs past the last degree that the right factor has would only add zeros.
        terms = self.terms
        degree = other._degree()
        pairs = terms.pairs_to_degree[degree]
        products = self.coefficients[terms.left[:pairs]] * other.coefficients[terms.right[:pairs]]
        coefficients = np.bincount(terms.product[:pairs], products, terms.count)

        # (p + e)(q + f) = pq + (p + e) f + e q, and the polynomial pq is cut at the order and rounded.
        lost = float(np.vdot(terms.losses, self._norms[:, None] * other._norms))
        inherited = (self._norm + self.remainder) * other.remainder + self.remainder * other._norm
        return BoxModel(terms, coefficients, _rounded_up(lost + inherited))

    __rmul__ = __mul__

    def __truediv__(self, other: BoxModel | Number) -> BoxModel:
        return self * (other.reciprocal() if isinstance(other, BoxModel) else 1 / arb(other))

    def __rtruediv__(self, other: Number) -> BoxModel:
        return self.reciprocal() * other

    def __pow__(self, exponent: int) -> BoxModel:
        return self.power(exponent)

    def power(self, exponent: int, within: Interval = EVERYTHING) -> BoxModel:
        """Raise the function to an integer. ``within`` is as for `compose`."""
        if exponent < 0:
            return self.compose(lambda series: SERIES.power(series, exponent), within)
        return positive_power(self, exponent) if exponent else self.constant(1.0)

    def reciprocal(self) -> BoxModel:
        """Give the model of 1 over the function, which is unbounded if the function may vanish."""
        return self.power(-1)

    def function(self, name: str, within: Interval = EVERYTHING) -> BoxModel:
        """Apply the analytic function that SymPy gives this name, such as exp, log, sqrt or erf."""
        return self.compose(partial(SERIES.function, name), within)

    def compose(self, outer: SeriesFunction, within: Interval = EVERYTHING) -> BoxModel:
        """Give the model of ``outer`` of this function.

        ``outer`` maps an ``arb_series`` to one of as many terms, for every point of the balls in it. Where it may not
        be analytic it raises `Singular`, or returns balls that are not finite. It runs at 192 bits or more.
        ``within`` is an interval that this function's values are known to lie in, which can tighten the result.
        """
        if not self.is_bounded:
            return self
        values = self.range() & within

        # The series is taken about the polynomial's constant, or about the nearest value if that lies outside.
        centre = min(max(float(self.coefficients[0]), float(values.low)), float(values.high))
        offset = self - centre
        # Dividing by a power of 2 near its size keeps the series' coefficients within float64's range.
        scale = math.ldexp(1.0, math.frexp(offset.magnitude())[1])
        try:
            over = Interval.around(values.low, values.high, arb(centre))
            expansion = expand(outer, centre, scale, over, self.terms.order)
        except Singular:
            return self.unbounded()
        return (offset * (1 / scale)).polynomial(expansion.coefficients).widened(expansion.remainder)

    def polynomial(self, coefficients: Sequence[Number]) -> BoxModel:
        """Give the model of the sum of ``coefficients[k]`` times the k-th power of this function, by Horner's rule."""
        total = self.constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total * self + coefficient
        return total

    def _scaled(self, factor: float, error: float) -> BoxModel:
        """Multiply by a number that is within ``error`` of ``factor``."""
        size = self.magnitude()
        if not size * (abs(factor) + error) <= _LARGEST:
            return self.unbounded()
        rounding = ROUNDOFF * (self._norm * abs(factor))
        remainder = self.remainder * abs(factor) + size * error + rounding
        return BoxModel(self.terms, self.coefficients * factor, _rounded_up(remainder))

    def _degree(self) -> int:
        present = self._norms.nonzero()[0]
        return int(present[-1]) if len(present) else 0

    def _check_alike(self, other: BoxModel) -> None:
        if other.terms is not self.terms:
            raise ValueError(
                "the two models differ in their order or their variables; make both from one box"
            )


def to_patch(models: Sequence[BoxModel]) -> Patch:
    """Gather models of one box and one order."""
    coefficients = np.array([model.coefficients for model in models])
    return Patch(coefficients, np.array([model.remainder for model in models]))


def _rounded_up(bound: float) -> float:
    """Cover the rounding of the float64 operations that computed a bound."""
    return bound * _OUTWARDS + _UNDERFLOW


def _size(ball: arb) -> float:
    """Bound the absolute value of a ball's points."""
    return _rounded_up(float(ball.abs_upper())) if ball.is_finite() else math.inf


def _float_and_error(number: Number) -> tuple[float, float]:
    """Give a float near a number, and a bound on their distance. The bound is infinite if the number is too large."""
    ball = None if isinstance(number, float) else arb(number)
    value = float(number if ball is None else ball)
    if not abs(value) <= _LARGEST:
        return 0.0, math.inf
    return value, 0.0 if ball is None else _size(ball - value)
