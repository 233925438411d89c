"""Formulas as the target of a proof."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import sympy
from flint import arb

from ....formulas.balls import LEAST_BITS, working_precision
from ....formulas.evaluation import evaluate
from ....formulas.intervals import Interval
from ....formulas.vectorise import check_parts, to_numpy
from .formula_models import Enclosure, arithmetic_on
from .models import BoxModel, to_patch
from .target import Patch


class FormulaTarget:
    """The `Target` with one function for each of the ``expressions``, whose variables have these ``names`` in order.

    It takes every formula that `parse_formula` reads, with kinks, cusps and jumps. A patch holds a formula wherever the
    formula has a value. Its remainder is infinite if the formula may be unbounded in the box, or is found to have no
    value in part of it.

    Examples
    --------
    >>> from bspline_nets.formulas.parsing import parse_formula
    >>> target = FormulaTarget([parse_formula("abs(x)", ["x"])], ["x"])
    >>> patch = target.patch(np.array([-1.0]), np.array([3.0]), order=1)
    >>> patch.coefficients.round(6), patch.remainders.round(6)
    (array([[1.25, 1.  ]]), array([0.75]))
    """

    def __init__(self, expressions: Sequence[sympy.Expr], names: Sequence[str]) -> None:
        self.expressions = list(expressions)
        self.names = list(names)
        self.count = len(self.expressions)
        for expression in self.expressions:
            check_parts(expression)
        self._estimates = [to_numpy(expression, self.names) for expression in self.expressions]
        self._partial = [row for row, expression in enumerate(self.expressions) if _has_domain(expression)]

    def patch(self, lo: np.ndarray, hi: np.ndarray, order: int) -> Patch:
        """Enclose the functions on the box with the corners lo and hi, each (d,), by polynomials of this order."""
        patch = to_patch([enclosure.model for enclosure in self._enclose(self.expressions, lo, hi, order)])
        for row in self._partial:
            if np.isfinite(patch.remainders[row]) and self._lacks_a_corner(row, lo, hi):
                patch.remainders[row] = np.inf
        return patch

    def balls(self, point: np.ndarray) -> list[arb]:
        """Enclose the values at one point (d,). A ball is not finite where its function is undefined."""
        return [self._ball(row, point) for row in range(self.count)]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Estimate the values (n, count) at the points (n, d)."""
        values = np.column_stack([estimate(*points.T) for estimate in self._estimates])
        # NumPy fails on some values that exist, as (x > 0) sqrt(x) has at -1. One that does not exist ends the repair.
        for index, row in np.argwhere(~np.isfinite(values)):
            ball = self._ball(row, points[index])
            if not ball.is_finite():
                break
            values[index, row] = float(ball)
        return values

    def _enclose(
        self, expressions: Sequence[sympy.Expr], lo: np.ndarray, hi: np.ndarray, order: int
    ) -> list[Enclosure]:
        models = BoxModel.variables(lo, hi, order)
        variables = {
            name: Enclosure(model, Interval(arb(float(low)), arb(float(high))))
            for name, model, low, high in zip(self.names, models, lo, hi, strict=True)
        }
        arithmetic = arithmetic_on(models[0])
        with working_precision(LEAST_BITS):
            return [evaluate(expression, variables, arithmetic) for expression in expressions]

    def _ball(self, row: int, point: np.ndarray) -> arb:
        with working_precision(LEAST_BITS):
            (enclosure,) = self._enclose([self.expressions[row]], point, point, order=1)
            return enclosure.values.ball()

    def _lacks_a_corner(self, row: int, lo: np.ndarray, hi: np.ndarray) -> bool:
        """Tell whether a function has no value at some corner of a box.

        An interval that dips below 0 does not show that a root is undefined: that of x - x^2 does so next to x = 0.
        """
        corners = np.array(list(product(*zip(lo, hi, strict=True))))
        suspects = corners[np.isnan(self._estimates[row](*corners.T))]
        return any(not self._ball(row, corner).is_finite() for corner in suspects)


def _has_domain(expression: sympy.Expr) -> bool:
    """Tell whether a formula has a root or a logarithm, which negative numbers lack."""
    return expression.has(sympy.log) or any(not power.exp.is_Integer for power in expression.atoms(sympy.Pow))
