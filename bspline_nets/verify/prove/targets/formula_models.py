"""An arithmetic that encloses any formula on a box, by a Taylor model and an interval together.

The model is tight where the formula is analytic. The interval serves where it is not: it keeps the sign of x on [0, 1],
which a model's rounding loses, and it can pass through infinity, as exp(-1/x) does. At a kink the model is replaced by
a chord, and at a cusp or a jump by the middle of the interval. Either way the remainder shrinks with the box, unless
the box holds a jump.

An enclosure holds the formula's values wherever it has any. Use this inside `balls.working_precision`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from flint import arb

from ....formulas.evaluation import Arithmetic
from ....formulas.intervals import EVERYTHING, INTERVALS, Interval
from .models import BoxModel
from .terms import ROUNDOFF


@dataclass(frozen=True)
class Enclosure:
    """A function on a box.

    ``defined`` is false if it is known to have a value nowhere in the box. It ``is_off`` if a step, or a maximum with
    0, has set it to 0. It then makes a product 0 even where another factor has no value, as in (x > 0) sqrt(x).
    """

    model: BoxModel
    values: Interval
    defined: bool = True
    is_off: bool = False

    def __add__(self, other: Enclosure) -> Enclosure:
        if not (self.defined and other.defined):
            return self._undefined()
        return _tighter(self.model + other.model, self.values + other.values)

    def __neg__(self) -> Enclosure:
        return replace(self, model=-self.model, values=Interval(-self.values.high, -self.values.low))

    def __mul__(self, other: Enclosure) -> Enclosure:
        for factor in (self, other):
            if factor.is_off:
                return factor
        if not (self.defined and other.defined):
            return self._undefined()
        for zero, factor in ((self, other), (other, self)):
            if _is_zero(zero.values) and not factor.values.ball().is_finite():  # This may be 0 / 0.
                return self._anywhere_in(EVERYTHING)
        return _tighter(self.model * other.model, self.values * other.values)

    def range(self) -> Interval:
        """Enclose the values by both means. The model knows when terms cancel, and the interval does not."""
        return self.values & self.model.range()

    def power(self, exponent: int) -> Enclosure:
        """Raise it to an integer other than 0."""
        if not self.defined or (self.is_off and exponent > 0):
            return self
        within = self.range() if exponent < 0 else self.values
        return self._image(INTERVALS.power(within, exponent), lambda: self.model.power(exponent, within))

    def function(self, name: str, *others: Enclosure) -> Enclosure:
        """Apply the function that SymPy gives this name. Min and Max take a second argument."""
        if not all(argument.defined for argument in (self, *others)):
            return self._undefined()
        if name == "Max":
            return self._maximum(*others)
        if name == "Min":
            (other,) = others
            return -(-self)._maximum(-other)

        within = self.range()
        if name in ("log", "sqrt") and within.high < 0:
            return self._undefined()
        values = INTERVALS.function(name, within)
        if name == "Abs":
            return _tighter(self._maximum(-self).model, values)
        if name == "sign":
            return self._anywhere_in(values)
        return self._image(values, lambda: self.model.function(name, within))

    def step(self, at_tie: arb) -> Enclosure:
        """Apply the function that is 0 below 0, ``at_tie`` at 0, and 1 above."""
        if not self.defined:
            return self
        within = self.range()
        cases = [
            (within.low < 0, arb(0)),
            (within.low <= 0 <= within.high, at_tie),
            (within.high > 0, arb(1)),
        ]
        values = Interval.around(*(value for possible, value in cases if possible))
        return replace(self._anywhere_in(values), is_off=_is_zero(values))

    def _maximum(self, other: Enclosure) -> Enclosure:
        lead = self + -other
        within = lead.range()
        if within.low >= 0:
            return self
        if within.high <= 0:
            return other
        values = INTERVALS.function("Max", self.range(), other.range())
        if not lead.model.is_bounded:
            return self._anywhere_in(values)

        # The maximum is other + relu(lead). For a slope in [0, 1], relu(y) - slope * y is least at 0, where it
        # vanishes, and largest at an end. The chord's slope makes the two ends equal.
        slope = min(float(within.high / (within.high - within.low)), 1.0)
        gap = (within.high * (1 - arb(slope))).max(-within.low * slope)
        return _tighter(other.model + lead.model * slope + gap.union(0), values)

    def _image(self, values: Interval, expand: Callable[[], BoxModel]) -> Enclosure:
        """Enclose a function of this one, but skip the expansion if it is constant to float64's precision."""
        ball = values.ball()
        if ball.is_finite() and ball.rad() <= ROUNDOFF * abs(ball.mid()):
            return self._anywhere_in(values)
        return _tighter(expand(), values)

    def _anywhere_in(self, values: Interval) -> Enclosure:
        return Enclosure(self.model.constant(values.ball()), values)

    def _undefined(self) -> Enclosure:
        return Enclosure(self.model.unbounded(), EVERYTHING, defined=False)


def arithmetic_on(variable: BoxModel) -> Arithmetic:
    """Give the arithmetic for the box and the order of this model."""
    return Arithmetic(
        constant=lambda ball: Enclosure(
            variable.constant(ball), Interval.around(ball), is_off=ball.is_zero()
        ),
        power=Enclosure.power,
        function=lambda name, x, *others: x.function(name, *others),
        step=Enclosure.step,
    )


def _is_zero(values: Interval) -> bool:
    return values.low.is_zero() and values.high.is_zero()


def _tighter(model: BoxModel, values: Interval) -> Enclosure:
    """Pair a model with an interval. The interval's middle takes the model's place if that leaves less remainder."""
    ball = values.ball()
    if ball.is_finite() and float(ball.rad()) < model.remainder:
        model = model.constant(ball)
    return Enclosure(model, values)
