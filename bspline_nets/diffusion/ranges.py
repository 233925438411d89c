"""Proofs by interval subdivision that a formula in t is analytic, positive and bounded."""

from dataclasses import dataclass
from functools import partial

import sympy
from flint import arb
from gmpy2 import mpq

from .series import (
    LEAST_BITS,
    Arithmetic,
    Singular,
    evaluate,
    taylor_balls,
    to_ball,
    to_mpq,
    working_precision,
)

_MAX_PIECES = 20_000
_NARROWEST = mpq(1, 2**80)
_SMALLEST, _LARGEST = 1e-300, 1e300


@dataclass(frozen=True)
class _Range:
    """An interval held by its ends. Unlike a ball, it stays tight when wide, and may be unbounded."""

    low: arb
    high: arb

    @staticmethod
    def around(*balls: arb) -> "_Range":
        if not all(ball.is_finite() or (ball.is_exact() and not ball.is_nan()) for ball in balls):
            return _Range(arb.neg_inf(), arb.pos_inf())
        return _Range(min(ball.lower() for ball in balls), max(ball.upper() for ball in balls))

    def __add__(self, other: "_Range") -> "_Range":
        return _Range.around(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "_Range") -> "_Range":
        ends = [(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return _Range.around(*(arb(0) if a.is_zero() or b.is_zero() else a * b for a, b in ends))

    def __and__(self, other: "_Range") -> "_Range":
        return _Range(max(self.low, other.low), min(self.high, other.high))

    def magnitude(self) -> "_Range":
        return _Range(max(arb(0), self.low, -self.high), max(-self.low, self.high))

    def power(self, exponent: int) -> "_Range":
        if exponent < 0 and self.low <= 0 <= self.high:
            raise Singular
        x = self if exponent % 2 else self.magnitude()
        infinite = (lambda end: end) if exponent > 0 else (lambda end: arb(0))
        return _Range.around(
            *(end**exponent if end.is_finite() else infinite(end) for end in (x.low, x.high))
        )

    def function(self, name: str) -> "_Range":
        if name in ("sin", "cos"):
            return _Range.around(getattr(self.low.union(self.high), name)()) & _Range(arb(-1), arb(1))
        if name in ("log", "sqrt") and not self.low > 0:
            raise Singular
        x = self.magnitude() if name == "cosh" else self
        image = _Range.around(_increasing(name, x.low), _increasing(name, x.high))
        return image & _Range(arb(0), arb.pos_inf()) if name in ("exp", "cosh") else image


def _increasing(name: str, end: arb) -> arb:
    if end.is_finite() or name in ("tanh", "atan"):
        return getattr(end, name)()
    if name == "erf":
        return end.sgn()
    return arb(0) if name == "exp" and end < 0 else end


_INTERVALS = Arithmetic(_Range.around, _Range.power, lambda name, x: x.function(name))


@dataclass(frozen=True)
class _Tail:
    """A function that lies in ``t**order * factor`` for all t >= start. The order settles t / (1 + t)."""

    start: arb
    order: int
    factor: _Range

    def factor_at(self, order: int) -> _Range:
        times = _Range(self.start, arb.pos_inf())
        return self.factor if order == self.order else self.factor * times.power(self.order - order)

    def __add__(self, other: "_Tail") -> "_Tail":
        order = max(self.order, other.order)
        return _Tail(self.start, order, self.factor_at(order) + other.factor_at(order))

    def __mul__(self, other: "_Tail") -> "_Tail":
        return _Tail(self.start, self.order + other.order, self.factor * other.factor)

    def power(self, exponent: int) -> "_Tail":
        return _Tail(self.start, self.order * exponent, self.factor.power(exponent))

    def function(self, name: str) -> "_Tail":
        if name == "sqrt" and self.order % 2 == 0:
            return _Tail(self.start, self.order // 2, self.factor.function(name))
        values = self.factor_at(0)
        if name == "exp" and self.order > 0 and values.high < -1:
            # With b = factor.high, t^n exp(b t^order) falls from the start on, for any n <= -values.high.
            n = int(min(1000.0, -float(values.high) / 2))
            return _Tail(self.start, -n, _Range.around(arb(0), self.start**n * values.high.exp()))
        return _Tail(self.start, 0, values.function(name))


def check_positive(expr: sympy.Expr, t_max: float) -> None:
    """Prove ``expr`` analytic and between positive constants on ``[0, t_max]``, or raise ``ValueError``."""
    end = mpq(t_max) if t_max < float("inf") else _safe_tail(expr)
    # Without a safe tail, an early fault makes the more useful message.
    positive_bounds(expr, mpq(0), mpq(16) if end is None else end, slack=_LARGEST)
    if end is None:
        raise ValueError(
            "it cannot be shown to stay between positive constants as t grows; give a finite t_max"
        )


def positive_bounds(expr: sympy.Expr, lo: mpq, hi: mpq, slack: float) -> tuple[mpq, mpq]:
    """Positive bounds of ``expr`` on ``[lo, hi]``, each within a factor ``slack`` of a value it takes."""
    with working_precision(LEAST_BITS):
        seen = _Range.around(_value(expr, lo), _value(expr, hi))
        ends, pieces = [], [(lo, hi)]
        for _ in range(_MAX_PIECES):
            a, b = pieces.pop()
            middle = (a + b) / 2
            value = _value(expr, middle)
            seen = _Range.around(seen.low, seen.high, value)
            enclosure = _enclose(expr, a, b, value)
            if enclosure and enclosure.low * slack >= seen.low and enclosure.high <= seen.high * slack:
                ends += [enclosure.low, enclosure.high]
            elif b - a > _NARROWEST * max(a, _NARROWEST):
                pieces += [(middle, b), (a, middle)]
            else:
                cause = "it falls to zero" if enclosure else "it is not analytic"
                raise ValueError(f"{cause} near t = {float(a):.9g}; {_REMEDY}")
            if not pieces:
                break
        else:
            raise ValueError(f"it varies too fast to be proved positive past t = {float(a):.9g}; {_REMEDY}")
    with working_precision(32):  # short numbers keep the callers' exact arithmetic cheap
        return to_mpq(min(ends).lower()), to_mpq(max(ends).upper())


_REMEDY = "change the formula, or end t_max before that time"


def _value(expr: sympy.Expr, t: mpq) -> arb:
    try:
        (value,) = taylor_balls(expr, to_ball(t), 1)
    except Singular:
        raise ValueError(f"it is not analytic at t = {float(t):.9g}; {_REMEDY}") from None
    if not _SMALLEST < value < _LARGEST:
        rule = f"between {_SMALLEST} and {_LARGEST}" if value > 0 else "positive"
        raise ValueError(f"it is {float(value):.6g} at t = {float(t):.9g} but must be {rule}; {_REMEDY}")
    return value


def _enclose(expr: sympy.Expr, a: mpq, b: mpq, at_middle: arb) -> _Range | None:
    """The values on ``[a, b]``, or None if a singularity is not ruled out."""
    enclosure = None
    try:
        enclosure = evaluate(expr, _Range.around(to_ball(a), to_ball(b)), _INTERVALS)
        # The mean value form converges quadratically where terms of the formula cancel.
        slope = taylor_balls(expr, to_ball(a).union(to_ball(b)), 2)[1]
        return enclosure & _Range.around(at_middle + slope * to_ball((b - a) / 2) * arb(0, 1))
    except Singular:
        return enclosure


def _safe_tail(expr: sympy.Expr) -> mpq | None:
    """A time from which ``expr`` is proved analytic and between positive constants, if one is found."""
    with working_precision(LEAST_BITS):
        for doublings in range(64):
            start = arb(2**doublings)
            tails = Arithmetic(partial(_constant_tail, start), _Tail.power, lambda name, x: x.function(name))
            try:
                values = evaluate(expr, _Tail(start, 1, _Range.around(arb(1))), tails).factor_at(0)
            except Singular:
                continue
            if values.low > _SMALLEST and values.high < _LARGEST:
                return to_mpq(start)
    return None


def _constant_tail(start: arb, ball: arb) -> _Tail:
    return _Tail(start, 0, _Range.around(ball))
