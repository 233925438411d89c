"""Proofs by interval subdivision that a formula in t is analytic, positive and bounded."""

from dataclasses import dataclass
from functools import partial

import sympy
from flint import arb
from gmpy2 import mpq

from .intervals import ANALYTIC_INTERVALS, Interval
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
class _Tail:
    """A function that lies in ``t**order * factor`` for all t >= start. The order settles t / (1 + t)."""

    start: arb
    order: int
    factor: Interval

    def factor_at(self, order: int) -> Interval:
        times = Interval(self.start, arb.pos_inf())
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
            return _Tail(self.start, -n, Interval.around(arb(0), self.start**n * values.high.exp()))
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
        seen = Interval.around(_value(expr, lo), _value(expr, hi))
        ends, pieces = [], [(lo, hi)]
        for _ in range(_MAX_PIECES):
            a, b = pieces.pop()
            middle = (a + b) / 2
            value = _value(expr, middle)
            seen = Interval.around(seen.low, seen.high, value)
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


def _enclose(expr: sympy.Expr, a: mpq, b: mpq, at_middle: arb) -> Interval | None:
    """The values on ``[a, b]``, or None if a singularity is not ruled out."""
    enclosure = None
    try:
        enclosure = evaluate(expr, Interval.around(to_ball(a), to_ball(b)), ANALYTIC_INTERVALS)
        # The mean value form converges quadratically where terms of the formula cancel.
        slope = taylor_balls(expr, to_ball(a).union(to_ball(b)), 2)[1]
        return enclosure & Interval.around(at_middle + slope * to_ball((b - a) / 2) * arb(0, 1))
    except Singular:
        return enclosure


def _safe_tail(expr: sympy.Expr) -> mpq | None:
    """A time from which ``expr`` is proved analytic and between positive constants, if one is found."""
    with working_precision(LEAST_BITS):
        for doublings in range(64):
            start = arb(2**doublings)
            tails = Arithmetic(partial(_constant_tail, start), _Tail.power, lambda name, x: x.function(name))
            try:
                values = evaluate(expr, _Tail(start, 1, Interval.around(arb(1))), tails).factor_at(0)
            except Singular:
                continue
            if values.low > _SMALLEST and values.high < _LARGEST:
                return to_mpq(start)
    return None


def _constant_tail(start: arb, ball: arb) -> _Tail:
    return _Tail(start, 0, Interval.around(ball))
