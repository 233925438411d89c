"""Proved enclosures of a formula in one variable that may have kinks, cusps and jumps.

They bound how far a network is from the formula that it approximates. `taylor_series` is tight where the formula is
analytic, and `values` is looser but works everywhere. Call both inside `balls.working_precision`, which also sets the
number of Taylor terms.
"""

import sympy
from flint import arb, arb_series

from .analytic import SERIES
from .evaluation import Singular, evaluate
from .intervals import INTERVALS, Interval


def values(expr: sympy.Expr, lo: arb, hi: arb) -> arb:
    """Return a ball that holds the formula's values on [lo, hi]. It is not finite if they may be unbounded."""
    return evaluate(expr, Interval.around(lo, hi), INTERVALS).ball()


def taylor_series(expr: sympy.Expr, centre: arb, radius: arb | int = 1) -> arb_series | None:
    """Enclose the series in u of the formula at ``centre + radius * u``, for every point of the ball ``centre``.

    The result is None unless the formula is shown to be analytic on that ball.
    """
    try:
        series = evaluate(expr, arb_series([centre, radius]), SERIES_WITH_KINKS)
    except Singular:
        return None
    if not all(coefficient.is_finite() for coefficient in series.coeffs()):
        return None
    return series


def _on_one_branch(name: str, x: arb_series, *others: arb_series) -> arb_series:
    """Apply a function to a series. One with a kink is analytic while its argument keeps to one side of that."""
    if name in ("Min", "Max"):
        (y,) = others
        smaller, larger = (y, x) if _sign(x - y) > 0 else (x, y)
        return larger if name == "Max" else smaller
    if x.length() <= 1:  # A constant, as max(x, 0) is for x < 0, may sit on a kink or a cusp.
        image = INTERVALS.function(name, Interval.around(x[0]))
        return arb_series([image.ball()])
    match name:
        case "Abs":
            return x * _sign(x)
        case "sign":
            return arb_series([_sign(x)])
        case "Heaviside":
            return arb_series([1 if _sign(x) > 0 else 0])
    return SERIES.function(name, x)


def _sign(x: arb_series) -> int:
    """Return the sign that a series keeps throughout, or raise `Singular` if it may change."""
    if x[0] > 0:
        return 1
    if x[0] < 0:
        return -1
    if x.length() == 0:  # It has no terms, so it is zero throughout.
        return 0
    raise Singular


SERIES_WITH_KINKS = SERIES._replace(function=_on_one_branch)
