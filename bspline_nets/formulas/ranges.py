"""Proofs that a formula in t is analytic and lies between positive constants, as the paper assumes of beta.

A finite interval is halved until interval arithmetic bounds the formula on each piece. An infinite one is first cut at
a time from which the formula's *tail* can be bounded as a whole.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import sympy
from flint import arb
from gmpy2 import mpq

from .analytic import taylor_balls
from .balls import LEAST_BITS, to_ball, to_mpq, working_precision
from .evaluation import Arithmetic, Singular, evaluate
from .intervals import ANALYTIC_INTERVALS, Interval

# The values must lie between these, which leaves them some room inside float64's range.
_SMALLEST = 1e-300
_LARGEST = 1e300

# No proof depends on these limits on the work. They are choices, and decide only when a formula is given up.
_MAX_PIECES = 20_000
_NARROWEST = mpq(1, 2**80)  # This is a piece's least width, relative to its place.
_TAIL_TRIES = 64  # The tail is tried from t = 1, 2, 4 and so on.
_MAX_DECAY_ORDER = 1000.0  # A falling exponential is bounded by a power of 1/t no higher than this.
_MAX_ZERO_ORDER = 12  # A formula may start from 0 as flatly as this power of t.
_EARLY_TIMES = mpq(16)  # If the tail fails, a fault before this time makes the more useful message.

_RESULT_BITS = 32  # Short bounds keep the callers' exact arithmetic cheap.

_REMEDY = "change the formula, or end t_max before that time"


def end_of_rise_from_zero(expr: sympy.Expr, t_max: float) -> mpq:
    """If ``expr`` is 0 at t = 0 and then rises, find a time up to which it is proved positive. Otherwise return 0.

    Let k be the order of its zero. By Taylor's theorem, it is t^k times its coefficient k at some earlier time.
    """
    with working_precision(LEAST_BITS):
        try:
            at_zero = taylor_balls(expr, arb(0), _MAX_ZERO_ORDER + 1)
        except Singular:
            return mpq(0)
        order = next((k for k, coefficient in enumerate(at_zero) if not coefficient.contains(0)), 0)
        if expr.is_number or not at_zero[0].contains(0):
            return mpq(0)
        if order == 0:
            raise ValueError(
                f"it must be positive after t = 0, and rise at least as fast as t^{_MAX_ZERO_ORDER}"
            )
        if at_zero[order] < 0:
            raise ValueError("it is negative just after t = 0, but must be positive; change the formula")
        end = mpq(min(t_max, 1))
        while end > _NARROWEST * min(t_max, 1):
            with suppress(Singular):
                if taylor_balls(expr, to_ball(end).union(0), order + 1)[order] > 0:
                    return end
            end /= 2
    return mpq(0)


def check_positive(expr: sympy.Expr, start: mpq, t_max: float) -> None:
    """Prove ``expr`` analytic and between positive constants on ``[start, t_max]``, or raise ``ValueError``."""
    end = mpq(t_max) if t_max < math.inf else _start_of_safe_tail(expr)
    any_slack = _LARGEST  # Only the existence of the bounds matters here.
    if end is None:
        positive_bounds(expr, start, _EARLY_TIMES, any_slack)
        raise ValueError(
            "it cannot be shown to stay between positive constants as t grows; give a finite t_max"
        )
    positive_bounds(expr, start, end, any_slack)


def positive_bounds(expr: sympy.Expr, lo: mpq, hi: mpq, slack: float) -> tuple[mpq, mpq]:
    """Prove positive bounds of ``expr`` on ``[lo, hi]``, each within a factor ``slack`` of a value that it takes.

    If there are none, or they cannot be proved, the ``ValueError`` says at which time.
    """
    with working_precision(LEAST_BITS):
        enclosures = _enclose_pieces(expr, lo, hi, slack)
    with working_precision(_RESULT_BITS):
        low = min(enclosure.low for enclosure in enclosures)
        high = max(enclosure.high for enclosure in enclosures)
        return to_mpq(low.lower()), to_mpq(high.upper())


def _enclose_pieces(expr: sympy.Expr, lo: mpq, hi: mpq, slack: float) -> list[Interval]:
    """Halve ``[lo, hi]`` from the left, until each piece's enclosure is within ``slack`` of the values seen."""
    seen = Interval.around(_positive_value(expr, lo), _positive_value(expr, hi))
    enclosures = []
    pending = [(lo, hi)]
    for _ in range(_MAX_PIECES):
        a, b = pending.pop()
        middle = (a + b) / 2
        at_middle = _positive_value(expr, middle)
        seen = Interval.around(seen.low, seen.high, at_middle)
        enclosure = _enclose(expr, a, b, at_middle)
        if enclosure and enclosure.low * slack >= seen.low and enclosure.high <= seen.high * slack:
            enclosures.append(enclosure)
        elif b - a > _NARROWEST * max(a, _NARROWEST):
            pending += [(middle, b), (a, middle)]
        else:
            cause = "it falls to zero" if enclosure else "it is not analytic"
            raise ValueError(f"{cause} near t = {float(a):.9g}; {_REMEDY}")
        if not pending:
            return enclosures
    raise ValueError(f"it varies too fast to be proved positive past t = {float(a):.9g}; {_REMEDY}")


def _positive_value(expr: sympy.Expr, t: mpq) -> arb:
    """Enclose the value at one time, or raise ``ValueError`` if it is singular or out of range."""
    try:
        (value,) = taylor_balls(expr, to_ball(t), 1)
    except Singular:
        raise ValueError(f"it is not analytic at t = {float(t):.9g}; {_REMEDY}") from None
    if not _SMALLEST < value < _LARGEST:
        rule = f"between {_SMALLEST} and {_LARGEST}" if value > 0 else "positive"
        raise ValueError(f"it is {float(value):.6g} at t = {float(t):.9g} but must be {rule}; {_REMEDY}")
    return value


def _enclose(expr: sympy.Expr, a: mpq, b: mpq, at_middle: arb) -> Interval | None:
    """Enclose the values on ``[a, b]``, or return None if a singularity is not ruled out."""
    try:
        direct = evaluate(expr, Interval.around(to_ball(a), to_ball(b)), ANALYTIC_INTERVALS)
    except Singular:
        return None
    try:
        _, slope = taylor_balls(expr, to_ball(a).union(to_ball(b)), 2)
    except Singular:
        return direct
    # Where terms of the formula cancel, the mean value theorem is tighter: its excess is quadratic in the width.
    plus_or_minus_one = arb(0, 1)
    by_mean_value = Interval.around(at_middle + slope * to_ball((b - a) / 2) * plus_or_minus_one)
    return direct & by_mean_value


@dataclass(frozen=True)
class _Tail:
    """A function that lies in ``t**order * factor`` for all t >= start.

    A plain interval would take t / (1 + t) for infinity over infinity. Here the orders cancel.
    """

    start: arb
    order: int
    factor: Interval

    def factor_at(self, order: int) -> Interval:
        """Enclose the function divided by ``t**order``. Order 0 gives the function's own values."""
        if order == self.order:
            return self.factor
        times = Interval(self.start, arb.pos_inf())
        return self.factor * times.power(self.order - order)

    def __add__(self, other: _Tail) -> _Tail:
        order = max(self.order, other.order)
        return _Tail(self.start, order, self.factor_at(order) + other.factor_at(order))

    def __mul__(self, other: _Tail) -> _Tail:
        return _Tail(self.start, self.order + other.order, self.factor * other.factor)

    def power(self, exponent: int) -> _Tail:
        return _Tail(self.start, self.order * exponent, self.factor.power(exponent))

    def function(self, name: str) -> _Tail:
        if name == "sqrt" and self.order % 2 == 0:
            return _Tail(self.start, self.order // 2, self.factor.function(name))
        values = self.factor_at(0)
        if name == "exp" and self.order > 0 and values.high < -1:
            # Record that the exponential beats a power, as t exp(-t) needs. With b = factor.high, the product
            # t^n exp(b t^order) falls from the start on, for any n <= -values.high. Half of that is a margin.
            n = int(min(_MAX_DECAY_ORDER, -float(values.high) / 2))
            at_start = self.start**n * values.high.exp()
            return _Tail(self.start, -n, Interval.around(arb(0), at_start))
        return _Tail(self.start, 0, values.function(name))


def _start_of_safe_tail(expr: sympy.Expr) -> mpq | None:
    """Find a time from which ``expr`` is proved analytic and between positive constants, or return None."""
    with working_precision(LEAST_BITS):
        for doublings in range(_TAIL_TRIES):
            start = arb(2**doublings)
            try:
                values = _values_from(expr, start)
            except Singular:
                continue
            if values.low > _SMALLEST and values.high < _LARGEST:
                return to_mpq(start)
    return None


def _values_from(expr: sympy.Expr, start: arb) -> Interval:
    """Enclose the values at all t >= start, or raise `Singular`."""
    tails = Arithmetic(
        constant=lambda ball: _Tail(start, order=0, factor=Interval.around(ball)),
        power=_Tail.power,
        function=lambda name, x: x.function(name),
    )
    t = _Tail(start, order=1, factor=Interval.around(arb(1)))
    return evaluate(expr, t, tails).factor_at(0)
