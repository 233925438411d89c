"""Ball arithmetic on an analytic formula in one variable: Taylor series, their remainders, and integrals."""

import math
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import sympy
from flint import acb, arb, arb_series, ctx, fmpq, fmpq_poly
from gmpy2 import mpq

ANALYTIC_FUNCTIONS = (
    *("sin", "cos", "tan", "cot", "exp", "log", "sinh", "cosh", "tanh", "atan", "erf"),
    *("sinc", "exprel"),
)

LEAST_BITS = 192  # a formula is proved analytic at this precision, and might look singular below it

_MAX_DEGREE = 1000  # a polynomial of higher degree is treated like any other function
_MAX_SQUARES = 400
_MAX_EXTRA_BITS = 1 << 17
_CONTEXT_LOCK = threading.RLock()


class Singular(ArithmeticError):
    """The enclosure of an argument touches a pole or a branch cut."""


class Arithmetic(NamedTuple):
    """How to compute with one kind of enclosure, which brings its own + and *."""

    constant: Callable[[arb], Any]
    power: Callable[[Any, int], Any]
    function: Callable[..., Any]  # of a function's name and its one argument, or the two of Min and Max


@contextmanager
def working_precision(bits: int, terms: int = 2) -> Iterator[None]:
    """Set python-flint's global precision and series length, and put them back afterwards."""
    with _CONTEXT_LOCK:
        saved = ctx.prec, ctx.cap
        ctx.prec, ctx.cap = bits, terms
        try:
            yield
        finally:
            ctx.prec, ctx.cap = saved


def to_fmpq(number: mpq) -> fmpq:
    return fmpq(int(number.numerator), int(number.denominator))


def to_ball(number: mpq) -> arb:
    return arb(to_fmpq(number))


def to_mpq(number: arb | fmpq) -> mpq:
    """The exact value of a rational, or of a ball's midpoint."""
    rational = number.mid().fmpq() if isinstance(number, arb) else number
    return mpq(int(rational.p), int(rational.q))


def evaluate(expr: sympy.Expr, variable: Any, arithmetic: Arithmetic) -> Any:
    """Enclose ``expr``, given an enclosure of its variable. The arithmetic raises `Singular` where it cannot.

    With several variables, ``variable`` is a dict of their enclosures by name.
    """
    constant, power, function = arithmetic

    def visit(node: sympy.Expr) -> Any:
        if node.is_Symbol:
            return variable[node.name] if isinstance(variable, dict) else variable
        if node.is_Rational:
            return constant(to_ball(node))
        if node.is_NumberSymbol:
            return constant(arb.pi() if node is sympy.pi else arb.const_e())
        if node.is_Add or node.is_Mul:
            return reduce(operator.add if node.is_Add else operator.mul, map(visit, node.args))
        if isinstance(node, sympy.Min | sympy.Max):
            return reduce(partial(function, node.func.__name__), map(visit, node.args))
        argument = visit(node.args[0])
        if node.is_Pow and node.exp.is_Integer:
            return power(argument, int(node.exp))
        if node.is_Pow and node.exp.is_Rational and node.exp.q == 2:
            return power(function("sqrt", argument), int(node.exp.p))
        if node.is_Pow:
            return function("exp", visit(node.exp) * function("log", argument))
        name = node.func.__name__
        if name in ("tan", "cot"):
            above, below = ("sin", "cos") if name == "tan" else ("cos", "sin")
            return function(above, argument) * power(function(below, argument), -1)
        return function(name, argument)

    return visit(expr)


def taylor_balls(expr: sympy.Expr, center: arb, count: int) -> list[arb]:
    """Enclose the first ``count`` Taylor coefficients about every point of ``center``."""
    with working_precision(ctx.prec, max(count, 2)):
        coefficients = evaluate(expr, arb_series([center, 1]), SERIES).coeffs()
    return [_finite(c) for c in coefficients[:count]] + [arb(0)] * (count - len(coefficients))


def taylor(expr: sympy.Expr, center: mpq, count: int, bits: int) -> list[mpq]:
    """The first ``count`` Taylor coefficients, to ``2**-bits``; exact for a rational polynomial."""
    polynomial = _rational_polynomial(expr)
    if polynomial is not None:
        shifted = polynomial(fmpq_poly([to_fmpq(center), 1]))
        return [to_mpq(shifted[i]) for i in range(count)]
    return _rounded(lambda: taylor_balls(expr, to_ball(center), count), bits, 64 + count)


def integral(expr: sympy.Expr, t: mpq, bits: int) -> mpq:
    """The integral over ``[0, t]``, to ``2**-bits``; exact for a rational polynomial."""
    polynomial = _rational_polynomial(expr)
    if polynomial is not None:
        return to_mpq(polynomial.integral()(to_fmpq(t)))
    # Cutting at the binary prefixes of t lets nearby calls share all but their last short pieces.
    whole = int(t)
    cuts = sorted({t, *(mpq(whole >> i << i) for i in range(whole.bit_length() + 1))})

    def enclose() -> list[arb]:
        return [sum((_piece(expr, cuts[i - 1], cuts[i], ctx.prec) for i in range(1, len(cuts))), arb(0))]

    return _rounded(enclose, bits, 64)[0]


def integral_remainders(expr: sympy.Expr, lo: mpq, hi: mpq, count: int) -> list[float]:
    """For k = 0..count, log2 of a bound on the integral of ``expr`` less k Taylor terms about ``lo``.

    With h = hi - lo, the bound is the sum over i >= k of ``|c_i| h^(i+1) / (i+1)``. Cauchy's estimate is
    loose, so it only covers terms well past ``count``; the earlier ones are computed at the point ``lo``.
    """
    if lo == hi:
        return [-math.inf] * (count + 1)
    degree = _degree(expr)
    terms = int(degree) + 1 if degree <= _MAX_DEGREE else count + count // 2 + 24
    with working_precision(LEAST_BITS + 2 * terms):
        h = to_ball(hi - lo)
        if _rational_polynomial(expr) is None:
            coefficients = taylor_balls(expr, to_ball(lo), terms)
        else:
            coefficients = [to_ball(c) for c in taylor(expr, lo, terms, 0)]
    with working_precision(LEAST_BITS):
        sizes = [c.abs_upper() * h ** (i + 1) / (i + 1) for i, c in enumerate(coefficients)]
        total = arb(0)
        if degree > _MAX_DEGREE:
            total = _cauchy_tail(expr, to_ball(lo), h, terms, enough=sum(sizes[count:], arb(0)) / 4)
        sums = []
        for size in reversed(sizes):
            total += size
            sums.append(_log2_upper(total))
    return (sums[::-1] + [-math.inf] * (count + 1))[: count + 1]


def _cauchy_tail(expr: sympy.Expr, center: arb, h: arb, start: int, enough: arb) -> arb:
    """Bound the integrated Taylor terms from ``start`` on, trying wider discs while that helps."""
    best, doublings = arb.pos_inf(), 0.25
    while not best <= enough and doublings < 1 << 14:
        ratio = arb(2) ** doublings
        tail = _disc_maximum(expr, center, h * ratio) * h / ((start + 1) * ratio**start * (1 - 1 / ratio))
        if not tail.upper() < best:
            break
        best, doublings = tail.upper(), doublings + max(0.25, doublings / 3)
    return best


def _disc_maximum(expr: sympy.Expr, center: arb, radius: arb) -> arb:
    """Bound ``|expr|`` on a disc by covering it with squares; infinite unless proved analytic there."""
    maximum, squares = arb(0), [(0.0, 0.0, 1.0)]
    for _ in range(_MAX_SQUARES):
        x, y, half = squares.pop()
        try:
            value = evaluate(expr, center + radius * acb(arb(x, half), arb(y, half)), _COMPLEX)
            maximum = maximum.max(_finite(value).abs_upper())
        except Singular:
            if half < 2**-10:
                break
            half /= 2
            quarters = [(u, v, half) for u in (x - half, x + half) for v in (y - half, y + half)]
            # The formula is real, so the lower half-plane mirrors the upper.
            squares += [(u, v, r) for u, v, r in quarters if v > 0 and math.hypot(abs(u) - r, v - r) <= 1]
        if not squares:
            return maximum
    return arb.pos_inf()


@lru_cache(maxsize=4096)
def _piece(expr: sympy.Expr, lo: mpq, hi: mpq, bits: int) -> arb:
    def integrand(z: acb, _analytic: bool) -> acb:
        try:
            return evaluate(expr, z, _COMPLEX)
        except Singular:
            return acb(arb.nan())

    with working_precision(bits):
        return acb.integral(integrand, to_ball(lo), to_ball(hi)).real


def _rounded(enclose: Callable[[], list[arb]], bits: int, extra: int) -> list[mpq]:
    """Raise the precision until the balls are narrow, then round them to a grid, which keeps zeros zero."""
    while extra <= _MAX_EXTRA_BITS:
        with working_precision(max(bits + extra, LEAST_BITS)):
            scaled = [ball * arb(2) ** (bits + 1) for ball in enclose()]
            if all(ball.is_finite() and ball.rad() < 0.25 for ball in scaled):
                return [to_mpq((ball.mid() + 0.5).mid().floor()) / mpq(2) ** (bits + 1) for ball in scaled]
        extra *= 4
    raise ValueError(f"cannot reach {bits} bits, as the formula varies too fast; use a smoother one")


def _log2_upper(ball: arb) -> float:
    if ball.is_zero():
        return -math.inf
    if not ball.is_finite():
        return math.inf
    return math.nextafter(float(ball.upper().log_base(2).upper()), math.inf)


def _degree(expr: sympy.Expr) -> float:
    """A bound on the degree, found without expanding; infinite unless ``expr`` is a polynomial."""
    if expr.is_number or expr.is_Symbol:
        return int(expr.is_Symbol)
    if expr.is_Add or expr.is_Mul:
        degrees = [_degree(argument) for argument in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return _degree(expr.base) * int(expr.exp)
    return math.inf


@lru_cache(maxsize=64)
def _rational_polynomial(expr: sympy.Expr) -> fmpq_poly | None:
    if _degree(expr) > _MAX_DEGREE:
        return None
    coefficients = sympy.Poly(expr, *expr.free_symbols or [sympy.Dummy()]).all_coeffs()
    if not all(c.is_Rational for c in coefficients):
        return None
    return fmpq_poly([to_fmpq(c) for c in reversed(coefficients)])


def _finite(ball: Any) -> Any:
    if not ball.is_finite():
        raise Singular
    return ball


def _series_power(base: arb_series, exponent: int) -> arb_series:
    if exponent < 0:
        if not (base[0] > 0 or base[0] < 0):
            raise Singular
        base = base.inv()
    if abs(exponent) == 1:
        return base
    half = _series_power(base, abs(exponent) // 2)
    return half * half * base if exponent % 2 else half * half


def _series_function(name: str, x: arb_series) -> arb_series:
    if name in ("log", "sqrt") and not x[0] > 0:
        raise Singular
    if name == "tanh":
        sign = 1 if x[0].mid() > 0 else -1  # keeps the exponential small, and so its radius
        return sign * (2 * _series_power(1 + (-2 * sign * x).exp(), -1) - 1)
    if name in ("sinh", "cosh"):
        return (x.exp() + (-x).exp() * (1 if name == "cosh" else -1)) / 2
    if name in ("sinc", "exprel"):
        return _divided_by_argument(arb_series.sin if name == "sinc" else lambda u: u.exp() - 1, x)
    return getattr(x, name)()


def _divided_by_argument(g: Callable[[arb_series], arb_series], x: arb_series) -> arb_series:
    """g(x) / x, for a g with g(0) = 0."""
    if abs(x[0]) > 1:
        return g(x) * x.inv()
    # g(u) / u is the mean of g' over [0, u]. So its Taylor coefficient k is a mean of g's coefficient k + 1 there.
    # Those means are loose unless u is near 0, where a plain quotient is loose, so both are tried.
    terms = ctx.cap
    with working_precision(ctx.prec, terms + 1):
        shifted = g(arb_series([x[0].union(0), 1])).coeffs()[1:]
    by_means = arb_series(shifted)(arb_series([0, *x.coeffs()[1:]]))
    if x[0].contains(0):
        return by_means
    by_quotient = g(x) * x.inv()
    return arb_series([min(by_means[k], by_quotient[k], key=arb.rad) for k in range(terms)])


def _complex_function(name: str, z: acb) -> acb:
    if name in ("log", "sqrt"):
        return _finite(getattr(z, name)(analytic=True))
    if name == "exprel":
        return _finite(z.hypgeom_1f1(1, 2))
    if name == "atan" and z.real.contains(0) and not abs(z.imag) < 1:
        raise Singular
    return _finite(getattr(z, name)())


SERIES = Arithmetic(lambda ball: arb_series([ball]), _series_power, _series_function)
_COMPLEX = Arithmetic(acb, lambda z, exponent: _finite(z**exponent), _complex_function)
