"""The paper's process, whose rate beta is a formula in t."""

import math
from functools import cached_property
from numbers import Real

import numpy as np
import sympy
from gmpy2 import mpq

from ...formulas import ranges, series
from ...formulas.antiderivative import Antiderivative
from ...formulas.parsing import parse_formula
from ...formulas.vectorise import to_numpy
from .preserving import Preserving

_ALL_BITS = 1100  # after the point, which is past the least float64, 2^-1074


class BetaFormula(Preserving):
    """A rate that is proved analytic and positive on ``[0, end]``, though it may start from 0.

    Attributes
    ----------
    formula, expression
        Beta as it was typed, and as it was read.
    starts_at_zero
        Whether beta is 0 at t = 0, which the paper's Assumption 2.5 rules out.
    """

    def __init__(self, beta: str | float, end: float) -> None:
        if isinstance(beta, bool) or not isinstance(beta, str | Real):
            raise TypeError(
                "a schedule is a name such as 'ddpm', or beta as a number or a formula such as '1 + sin(t)/2', "
                f"but got {type(beta).__name__}; for an array of betas, use Schedule.from_betas"
            )
        if isinstance(beta, float | np.floating) and not math.isfinite(beta):
            raise ValueError(f"beta must be positive and finite, but got {beta}")
        self.formula = " ".join(str(beta).split())
        self.expression = _parsed(self.formula)
        self.end = end
        self.key = self.expression
        self.arguments = {"beta": self.formula}
        try:
            _require_analytic(self.expression)
            first_positive = ranges.end_of_rise_from_zero(self.expression, end)
            ranges.check_positive(self.expression, first_positive, end)
        except ValueError as error:
            raise ValueError(
                f"beta = {self.formula} is no schedule on [0, {end:g}]: {error}. "
                "Schedule.from_scales takes more processes, by their m and sigma"
            ) from None
        self.starts_at_zero = first_positive > 0
        self._beta = to_numpy(self.expression, ["t"])
        self._constant = float(self._beta(0.0)) if self.expression.is_number else None

    def beta(self, t: np.ndarray) -> np.ndarray:
        """Evaluate the formula."""
        values = np.where(np.isnan(t), np.nan, self._beta(t))
        # A part of the formula can leave float64's range, though beta itself cannot.
        lost = np.isfinite(t) & ~((values > 0) & (values < math.inf))
        if self.starts_at_zero:  # A formula such as 1 - cos(t) cancels there, and its series does not.
            early, slopes = self._antiderivative.early_slopes(t)
            values[early] = slopes
            lost &= ~early
        values[lost] = [
            series.taylor(self.expression, mpq(time), 1, _ALL_BITS)[0] for time in t[lost].tolist()
        ]
        return values

    def level(self, t: np.ndarray, ceiling: float = math.inf) -> np.ndarray:
        """Integrate the formula, to float64's precision."""
        with np.errstate(over="ignore"):
            if self._constant is not None:
                return self._constant * t
            return self._antiderivative(t, ceiling)

    def time_at(self, level: float) -> float:
        """Invert `level`."""
        if self._constant is not None:
            return level / self._constant
        return math.inf if level == math.inf else self._antiderivative.inverse(level)

    @cached_property
    def _antiderivative(self) -> Antiderivative:
        return Antiderivative(self.expression, self.end)


def _parsed(formula: str) -> sympy.Expr:
    """Parse beta. A quotient is rewritten only if it is 0/0 at the start, as its tail is easier to bound as typed."""
    as_typed = parse_formula(formula, ["t"], take_limits=False)
    value_at_start = to_numpy(as_typed, ["t"])(0.0)
    return as_typed if np.isfinite(value_at_start) else parse_formula(formula, ["t"])


def _require_analytic(expression: sympy.Expr) -> None:
    """Raise a ValueError if the formula uses a function with a kink or a jump."""
    for node in sympy.preorder_traversal(expression):
        name = node.func.__name__
        if node.args and name not in ("Add", "Mul", "Pow", *series.ANALYTIC_FUNCTIONS):
            shown = "a step or comparison" if name == "Heaviside" else name.lower()
            raise ValueError(f"{shown} is not analytic; use smooth functions, such as tanh for a step")
