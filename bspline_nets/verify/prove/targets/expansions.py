"""The Taylor polynomial of a function of one variable on an interval, with a proved remainder.

The function is given by what it does to python-flint's series, as ``arb_series.exp`` is. Everything here is ball
arithmetic.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from flint import arb, arb_series, ctx

from ....formulas.balls import LEAST_BITS, working_precision
from ....formulas.evaluation import Singular
from ....formulas.intervals import Interval

type SeriesFunction = Callable[[arb_series], arb_series]

# One ball bounds a derivative on the whole interval if its radius is at most this share of its midpoint. Then cutting
# the interval could gain a factor of 3 at most.
_TIGHT = 0.5

# Otherwise each side of the centre is cut at these shares of its length. The values are tuned: the remainder depends
# mostly on the derivative near the centre, while a pole beyond the end spoils the balls near the end.
_CUTS = (0, 0.125, 0.3125, 0.5, 0.75, 0.875, 1)


class Expansion(NamedTuple):
    """A function at ``centre + scale * v`` is within ``remainder`` of the sum of ``coefficients[k] * v^k``."""

    coefficients: list[arb]
    remainder: arb


def expand(function: SeriesFunction, centre: float, scale: float, over: Interval, order: int) -> Expansion:
    """Expand a function about a centre that lies in the interval ``over``, on which the remainder then holds.

    It raises `Singular` unless the function is shown to be analytic on the interval.
    """
    bits = max(ctx.prec, LEAST_BITS)
    with working_precision(bits, terms=order + 2):
        coefficients = _coefficients(function, arb(centre), scale)[:-1]
        sides = [(end - centre) / scale for end in (over.low, over.high)]

        # Lagrange's form: the next coefficient, taken anywhere in the interval, times the next power of v.
        try:
            following = _coefficients(function, over.ball(), scale)[-1]
            if following.rad() <= _TIGHT * abs(following.mid()):
                reach = max(side.abs_upper() for side in sides)
                return Expansion(coefficients, following.abs_upper() * reach ** (order + 1))
        except Singular:
            pass  # Narrower balls may still keep clear of the singularity.

        below, above = (_remainder_on_one_side(function, centre, scale, side, order) for side in sides)
        return Expansion(coefficients, below.max(above))


def _remainder_on_one_side(
    function: SeriesFunction, centre: float, scale: float, end: arb, order: int
) -> arb:
    """Bound the remainder for v between 0 and ``end``, by its integral form.

    With n = order + 1, and c(s) for coefficient n about the point v = s * end, the remainder is at most
    ``|end|^n`` times the integral of ``n (1 - s)^(n - 1) |c(s)|`` over [0, 1].
    """
    n = order + 1
    integral = arb(0)
    for near, far in pairwise(map(arb, _CUTS)):
        stretch = (centre + near * end * scale).union(centre + far * end * scale)
        weight = (1 - near) ** n - (1 - far) ** n
        integral += weight * _coefficients(function, stretch, scale)[-1].abs_upper()
    return integral * end.abs_upper() ** n


def _coefficients(function: SeriesFunction, about: arb, scale: float) -> list[arb]:
    """Enclose the coefficients in v of the function at ``y + scale * v``, for every y in the ball ``about``."""
    try:
        series = function(arb_series([about, scale]))
    except (
        ValueError,
        ZeroDivisionError,
    ) as error:  # This is how python-flint refuses to divide by a ball about 0.
        raise Singular from error
    if series.prec < ctx.cap:
        raise ValueError(
            f"the function returned {series.prec} terms of {ctx.cap}; give it more terms to work with"
        )
    coefficients = [series[k] for k in range(ctx.cap)]
    if not all(coefficient.is_finite() for coefficient in coefficients):
        raise Singular
    return coefficients
