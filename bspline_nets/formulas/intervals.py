"""Interval arithmetic, for proved bounds on a formula over a wide range.

Unlike a ball, an interval stays tight when it is wide, and may be unbounded on one side. Its ends are computed as balls
and then rounded outwards. There are two arithmetics: `ANALYTIC_INTERVALS` raises `Singular` unless the formula is
analytic on the interval, and `INTERVALS` encloses any formula.
"""

from dataclasses import dataclass

from flint import arb

from .evaluation import Arithmetic, Singular


@dataclass(frozen=True)
class Interval:
    """The numbers from ``low`` to ``high``, which are exact and may be infinite. ``a & b`` is the intersection."""

    low: arb
    high: arb

    @staticmethod
    def around(*balls: arb) -> Interval:
        """Return the smallest interval that holds the balls, or the whole line if one of them is unknown."""
        if not all(map(_is_known, balls)):
            return EVERYTHING
        low = min(ball.lower() for ball in balls)
        high = max(ball.upper() for ball in balls)
        return Interval(low, high)

    def __add__(self, other: Interval) -> Interval:
        return Interval.around(self.low + other.low, self.high + other.high)

    def __mul__(self, other: Interval) -> Interval:
        corners = [_times(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return Interval.around(*corners)

    def __and__(self, other: Interval) -> Interval:
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def ball(self) -> arb:
        """Return a ball that holds the interval. It is not finite if an end is infinite."""
        return self.low.union(self.high)

    def magnitude(self) -> Interval:
        """Return the range of ``|x|`` on the interval."""
        return Interval(max(arb(0), self.low, -self.high), max(-self.low, self.high))

    def power(self, exponent: int) -> Interval:
        """Raise the interval to an integer other than 0. It raises `Singular` at a pole."""
        if exponent < 0 and self.low <= 0 <= self.high:
            raise Singular
        x = self if exponent % 2 else self.magnitude()  # The power is monotone on x.
        return Interval.around(_power_at(x.low, exponent), _power_at(x.high, exponent))

    def function(self, name: str) -> Interval:
        """Apply the analytic function of that name. It raises `Singular` at or past a branch point."""
        if name in ("sin", "cos", "sinc"):
            image = Interval.around(getattr(self.ball(), name)())
            amplitude = arb(1)
            if name == "sinc" and (nearest := self.magnitude().low) > 1:
                amplitude = _power_at(nearest, -1).upper()
            return image & Interval(-amplitude, amplitude)
        if name in ("log", "sqrt") and not self.low > 0:
            raise Singular
        x = self.magnitude() if name == "cosh" else self  # All the other functions increase.
        image = Interval.around(_function_at(name, x.low), _function_at(name, x.high))
        if name in ("exp", "exprel", "cosh"):
            return image & NON_NEGATIVE
        return image


EVERYTHING = Interval(arb.neg_inf(), arb.pos_inf())
NON_NEGATIVE = Interval(arb(0), arb.pos_inf())


def _is_known(ball: arb) -> bool:
    """Tell whether a ball is finite, or is exactly one of the two infinities."""
    return ball.is_finite() or (ball.is_exact() and not ball.is_nan())


def _times(a: arb, b: arb) -> arb:
    """Multiply two ends, with 0 times infinity as 0."""
    return arb(0) if a.is_zero() or b.is_zero() else a * b


def _power_at(end: arb, exponent: int) -> arb:
    """Raise an end to a power, or take the limit at an infinite one. An even power never gets minus infinity."""
    if end.is_finite():
        return end**exponent
    return end if exponent > 0 else arb(0)


def _function_at(name: str, end: arb) -> arb:
    """Apply an increasing function to an end, or take its limit at an infinite one."""
    if end.is_finite():
        if name == "exprel":
            return arb(1) if end.is_zero() else end.expm1() / end
        return getattr(end, name)()
    if name in ("tanh", "atan"):  # python-flint knows their limits.
        return getattr(end, name)()
    if name == "erf":
        return end.sgn()
    if name in ("exp", "exprel") and end < 0:
        return arb(0)
    return end


def _any_power(x: Interval, exponent: int) -> Interval:
    """Raise an interval to an integer, even if it holds the pole."""
    if exponent >= 0 or not x.low <= 0 <= x.high:
        return x.power(exponent)
    denominator = x.power(-exponent)
    if denominator.low == 0 and denominator.high == 0:
        return Interval(arb.pos_inf(), arb.pos_inf())
    if denominator.low == 0:
        return Interval((1 / denominator.high).lower(), arb.pos_inf())
    if denominator.high == 0:
        return Interval(arb.neg_inf(), (1 / denominator.low).upper())
    return EVERYTHING


def _any_function(name: str, x: Interval, other: Interval = EVERYTHING) -> Interval:
    """Apply a function, even at a kink or a jump. A root or a logarithm is enclosed where it has a value."""
    if name in ("Min", "Max"):
        choose = min if name == "Min" else max
        return Interval(choose(x.low, other.low), choose(x.high, other.high))
    if name == "Abs":
        return x.magnitude()
    if name == "sign":
        return Interval(x.low.sgn(), x.high.sgn())
    if name == "Heaviside":  # At a tie it may be 0 or 1.
        low = 1 if x.low > 0 else 0
        high = 1 if x.high >= 0 else 0
        return Interval(arb(low), arb(high))
    if name in ("log", "sqrt") and not x.low > 0:
        if x.high < 0:
            return EVERYTHING
        at_zero = arb(0) if name == "sqrt" else arb.neg_inf()
        at_high = at_zero if x.high == 0 else _function_at(name, x.high)
        return Interval.around(at_zero, at_high)
    return x.function(name)


ANALYTIC_INTERVALS = Arithmetic(
    constant=Interval.around, power=Interval.power, function=lambda name, x: x.function(name)
)
INTERVALS = Arithmetic(constant=Interval.around, power=_any_power, function=_any_function)
