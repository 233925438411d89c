"""Proved enclosures of a formula in one variable that may have kinks, cusps and jumps.

Call these inside `series.working_precision`, which also sets the number of Taylor terms.
"""

import sympy
from flint import arb, arb_series

from .intervals import INTERVALS, Interval
from .series import SERIES, Singular, evaluate

_PIECEWISE = ("Abs", "sign", "Heaviside")


def values(expr: sympy.Expr, lo: arb, hi: arb) -> arb:
    """A ball that holds the formula's values on [lo, hi]. It is not finite if they may be unbounded."""
    return evaluate(expr, Interval.around(lo, hi), INTERVALS).ball()


def taylor_series(expr: sympy.Expr, centre: arb, radius: arb | int = 1) -> arb_series | None:
    """The series in u of the formula at ``centre + radius * u``, for every point of the ball ``centre``.

    The result is None unless the formula is shown to be analytic on that ball.
    """
    try:
        result = evaluate(expr, arb_series([centre, radius]), _BRANCHES)
    except Singular:
        return None
    return result if all(coefficient.is_finite() for coefficient in result.coeffs()) else None


def _on_one_branch(name: str, x: arb_series, *other: arb_series) -> arb_series:
    """A function with a kink is analytic while its argument keeps to one side of that."""
    if name in ("Min", "Max"):
        first_is_larger = _sign(x - other[0]) > 0
        return x if first_is_larger == (name == "Max") else other[0]
    if x.length() <= 1:  # a constant, as max(x, 0) is for x < 0, may sit on a kink or a cusp
        return arb_series([INTERVALS.function(name, Interval.around(x[0])).ball()])
    if name not in _PIECEWISE:
        return SERIES.function(name, x)
    sign = _sign(x)
    return x * sign if name == "Abs" else arb_series([sign if name == "sign" else int(sign > 0)])


def _sign(x: arb_series) -> int:
    if x[0] > 0 or x[0] < 0:
        return 1 if x[0] > 0 else -1
    if x.length() == 0:  # zero throughout
        return 0
    raise Singular


_BRANCHES = SERIES._replace(function=_on_one_branch)
