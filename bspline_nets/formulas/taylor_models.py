"""Taylor polynomials of a formula on an interval, with proved remainders.

A *model* holds two series in u, where ``t = centre + radius * u``. One is taken about the centre, and is almost exact.
The other encloses the series about every point of the interval, so by Lagrange's form its last term bounds what the
first leaves out. That enclosure is loose where terms cancel, as in ``exp(t) - 1 - t``, so each sum tightens it.

Use them inside `balls.working_precision`, which also sets the number of terms.
"""

from dataclasses import dataclass

import sympy
from flint import arb, arb_poly, arb_series, ctx

from .enclosures import SERIES_WITH_KINKS
from .evaluation import Arithmetic, evaluate


@dataclass(frozen=True)
class TaylorModel:
    """A function on an interval. Its operations raise `Singular` unless the result is shown to be analytic there."""

    at_centre: arb_series
    anywhere: arb_series

    @classmethod
    def of(cls, expr: sympy.Expr, centre: arb, radius: arb) -> TaylorModel:
        """Expand a formula in one variable, which may have kinks outside the interval."""
        variable = cls(arb_series([centre, radius]), arb_series([centre + radius * arb(0, 1), radius]))
        return evaluate(expr, variable, _MODELS)

    @classmethod
    def constant(cls, value: arb | int) -> TaylorModel:
        """Make the model of a number."""
        return cls(arb_series([value]), arb_series([value]))

    def __add__(self, other: TaylorModel) -> TaylorModel:
        return TaylorModel(self.at_centre + other.at_centre, self.anywhere + other.anywhere).tightened()

    def __sub__(self, other: TaylorModel) -> TaylorModel:
        return self + TaylorModel(-other.at_centre, -other.anywhere)

    def __mul__(self, other: TaylorModel) -> TaylorModel:
        return TaylorModel(self.at_centre * other.at_centre, self.anywhere * other.anywhere)

    def power(self, exponent: int) -> TaylorModel:
        """Raise it to an integer other than 0."""
        raised = SERIES_WITH_KINKS.power
        return TaylorModel(raised(self.at_centre, exponent), raised(self.anywhere, exponent))

    def function(self, name: str, *others: TaylorModel) -> TaylorModel:
        """Apply the function that SymPy gives this name. Min and Max take a second argument."""
        apply = SERIES_WITH_KINKS.function
        anywhere = apply(name, self.anywhere, *(other.anywhere for other in others))
        return TaylorModel(apply(name, self.at_centre, *(other.at_centre for other in others)), anywhere)

    def tightened(self) -> TaylorModel:
        """Enclose each coefficient again, by expanding the polynomial and its remainder about every u in [-1, 1]."""
        last = ctx.cap - 1
        if self.anywhere.length() <= 1:
            return self
        polynomial = arb_poly([*(self.at_centre[k] for k in range(last)), self.anywhere[last]])
        shifted = polynomial(arb_poly([arb(0, 1), 1]))
        tighter = [min(self.anywhere[k], shifted[k], key=arb.rad) for k in range(last + 1)]
        return TaylorModel(self.at_centre, arb_series(tighter))


_MODELS = Arithmetic(
    constant=TaylorModel.constant,
    power=TaylorModel.power,
    function=lambda name, x, *others: x.function(name, *others),
)
