"""Interval arithmetic on the ends of balls. Unlike a ball, an interval stays tight when wide, and may be unbounded."""

from dataclasses import dataclass

from flint import arb

from .series import Arithmetic, Singular


@dataclass(frozen=True)
class Interval:
    """The numbers from ``low`` to ``high``, which are exact and may be infinite."""

    low: arb
    high: arb

    @staticmethod
    def around(*balls: arb) -> "Interval":
        if not all(ball.is_finite() or (ball.is_exact() and not ball.is_nan()) for ball in balls):
            return EVERYTHING
        return Interval(min(ball.lower() for ball in balls), max(ball.upper() for ball in balls))

    def __add__(self, other: "Interval") -> "Interval":
        return Interval.around(self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Interval") -> "Interval":
        ends = [(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return Interval.around(*(arb(0) if a.is_zero() or b.is_zero() else a * b for a, b in ends))

    def __and__(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def ball(self) -> arb:
        return self.low.union(self.high)

    def magnitude(self) -> "Interval":
        return Interval(max(arb(0), self.low, -self.high), max(-self.low, self.high))

    def power(self, exponent: int) -> "Interval":
        if exponent < 0 and self.low <= 0 <= self.high:
            raise Singular
        x = self if exponent % 2 else self.magnitude()
        infinite = (lambda end: end) if exponent > 0 else (lambda end: arb(0))
        return Interval.around(
            *(end**exponent if end.is_finite() else infinite(end) for end in (x.low, x.high))
        )

    def function(self, name: str) -> "Interval":
        if name in ("sin", "cos", "sinc"):
            return Interval.around(getattr(self.ball(), name)()) & Interval(arb(-1), arb(1))
        if name in ("log", "sqrt") and not self.low > 0:
            raise Singular
        x = self.magnitude() if name == "cosh" else self
        image = Interval.around(_increasing(name, x.low), _increasing(name, x.high))
        return image & NON_NEGATIVE if name in ("exp", "exprel", "cosh") else image


EVERYTHING = Interval(arb.neg_inf(), arb.pos_inf())
NON_NEGATIVE = Interval(arb(0), arb.pos_inf())


def _increasing(name: str, end: arb) -> arb:
    if name == "exprel" and end.is_finite():
        return arb(1) if end.is_zero() else end.expm1() / end
    if end.is_finite() or name in ("tanh", "atan"):
        return getattr(end, name)()
    if name == "erf":
        return end.sgn()
    return arb(0) if name in ("exp", "exprel") and end < 0 else end


def _any_power(x: Interval, exponent: int) -> Interval:
    """Also of an interval that holds a pole."""
    if exponent >= 0 or not x.low <= 0 <= x.high:
        return x.power(exponent)
    positive = x.power(-exponent)
    if positive.low == 0:
        return Interval(arb.pos_inf() if positive.high == 0 else (1 / positive.high).lower(), arb.pos_inf())
    return Interval(arb.neg_inf(), (1 / positive.low).upper()) if positive.high == 0 else EVERYTHING


def _any_function(name: str, x: Interval, other: Interval = EVERYTHING) -> Interval:
    """Also of kinks and jumps. A root or a logarithm is enclosed on the part of x where it has a value."""
    if name in ("Min", "Max"):
        choose = min if name == "Min" else max
        return Interval(choose(x.low, other.low), choose(x.high, other.high))
    if name == "Abs":
        return x.magnitude()
    if name == "sign":
        return Interval(x.low.sgn(), x.high.sgn())
    if name == "Heaviside":  # at a tie it may be 0 or 1
        return Interval(arb(int(x.low > 0)), arb(int(x.high >= 0)))
    if name in ("log", "sqrt") and not x.low > 0:
        if x.high < 0:
            return EVERYTHING
        at_zero = arb(0) if name == "sqrt" else arb.neg_inf()
        return Interval.around(at_zero, at_zero if x.high == 0 else _increasing(name, x.high))
    return x.function(name)


# The first raises `Singular` unless a formula is analytic on the interval. The second encloses any formula.
ANALYTIC_INTERVALS = Arithmetic(Interval.around, Interval.power, lambda name, x: x.function(name))
INTERVALS = Arithmetic(Interval.around, _any_power, _any_function)
