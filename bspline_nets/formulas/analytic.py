"""The two arithmetics for analytic formulas: Taylor series on the real line, and balls in the complex plane.

Both raise `Singular` where a pole or a branch cut is not ruled out. Use them inside `working_precision`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import sympy
from flint import acb, arb, arb_series, ctx

from .balls import working_precision
from .evaluation import Arithmetic, Singular, evaluate

# These limit the work of covering a disc. Past either, the formula counts as singular there, which is safe.
_MAX_SQUARES = 400
_SMALLEST_SQUARE = 2**-10  # This is half a side, as a fraction of the disc's radius.


def taylor_balls(expr: sympy.Expr, center: arb, count: int) -> list[arb]:
    """Enclose the first ``count`` Taylor coefficients about every point of ``center``."""
    with working_precision(ctx.prec, terms=max(count, 2)):
        coefficients = evaluate(expr, arb_series([center, 1]), SERIES).coeffs()
    trailing_zeros = [arb(0)] * (count - len(coefficients))  # python-flint leaves these out.
    return [_finite(coefficient) for coefficient in coefficients[:count]] + trailing_zeros


class _Square(NamedTuple):
    """A square about x + iy, in coordinates that make the disc the unit disc."""

    x: float
    y: float
    half_side: float

    def needed_quarters(self) -> list[_Square]:
        """List the quarters that meet the upper half of the disc. A real formula mirrors that in the lower half."""
        half = self.half_side / 2
        quarters = []
        for x in (self.x - half, self.x + half):
            for y in (self.y - half, self.y + half):
                nearest_corner = math.hypot(abs(x) - half, y - half)
                if y > 0 and nearest_corner <= 1:
                    quarters.append(_Square(x, y, half))
        return quarters


def disc_maximum(expr: sympy.Expr, center: arb, radius: arb) -> arb:
    """Bound ``|expr|`` on a disc by covering it with squares. The bound is infinite unless it is analytic there."""
    maximum = arb(0)
    pending = [_Square(x=0.0, y=0.0, half_side=1.0)]
    for _ in range(_MAX_SQUARES):
        square = pending.pop()
        offsets = acb(arb(square.x, square.half_side), arb(square.y, square.half_side))
        try:
            value = evaluate(expr, center + radius * offsets, COMPLEX)
            maximum = maximum.max(_finite(value).abs_upper())
        except Singular:
            if square.half_side < _SMALLEST_SQUARE:
                break
            pending += square.needed_quarters()
        if not pending:
            return maximum
    return arb.pos_inf()


def _finite(ball: Any) -> Any:
    """Pass a real or a complex ball on, or raise `Singular` if it is not finite."""
    if not ball.is_finite():
        raise Singular
    return ball


def positive_power(base: Any, exponent: int) -> Any:
    """Raise anything that has a product to a positive integer, by repeated squaring."""
    if exponent == 1:
        return base
    root = positive_power(base, exponent // 2)
    square = root * root
    return square * base if exponent % 2 else square


def _series_power(base: arb_series, exponent: int) -> arb_series:
    """Raise a series to an integer other than 0."""
    if exponent > 0:
        return positive_power(base, exponent)
    if not (base[0] > 0 or base[0] < 0):
        raise Singular
    return positive_power(base.inv(), -exponent)


def _series_function(name: str, x: arb_series) -> arb_series:
    if name in ("log", "sqrt") and not x[0] > 0:
        raise Singular
    match name:
        case "tanh":
            # Since tanh is odd, the exponent can be made negative. That keeps the exponential's radius small.
            sign = 1 if x[0].mid() > 0 else -1
            decay = (-2 * sign * x).exp()
            return sign * (2 * _series_power(1 + decay, -1) - 1)
        case "sinh" | "cosh":
            sign = 1 if name == "cosh" else -1
            return (x.exp() + (-x).exp() * sign) / 2
        case "sinc":
            return _divided_by_argument(arb_series.sin, x)
        case "exprel":
            return _divided_by_argument(lambda u: u.exp() - 1, x)
    return getattr(x, name)()


def _divided_by_argument(g: Callable[[arb_series], arb_series], x: arb_series) -> arb_series:
    """Enclose g(x) / x, for a g with g(0) = 0, even where x may be 0.

    The quotient g(u) / u is the mean of g' over [0, u]. So its Taylor coefficient k is a weighted mean of g's
    coefficient k + 1 over that interval. Those means are loose unless u is near 0, where a plain quotient is loose.
    """
    if abs(x[0]) > 1:
        return g(x) * x.inv()
    terms = ctx.cap
    with working_precision(ctx.prec, terms + 1):
        means = g(arb_series([x[0].union(0), 1])).coeffs()[1:]
    increment = arb_series([0, *x.coeffs()[1:]])
    by_means = arb_series(means)(increment)
    if x[0].contains(0):
        return by_means
    by_quotient = g(x) * x.inv()
    return arb_series([min(by_means[k], by_quotient[k], key=arb.rad) for k in range(terms)])


def _complex_function(name: str, z: acb) -> acb:
    if name in ("log", "sqrt"):
        # The result is not finite if z touches the branch cut.
        return _finite(getattr(z, name)(analytic=True))
    if name == "exprel":
        return _finite(z.hypgeom_1f1(1, 2))  # Kummer's function 1F1(1; 2; z) is (exp(z) - 1) / z.
    if name == "atan" and z.real.contains(0) and not abs(z.imag) < 1:
        raise Singular  # Its branch cuts run outwards from i and -i.
    return _finite(getattr(z, name)())


SERIES = Arithmetic(constant=lambda ball: arb_series([ball]), power=_series_power, function=_series_function)
COMPLEX = Arithmetic(constant=acb, power=lambda z, exponent: _finite(z**exponent), function=_complex_function)
