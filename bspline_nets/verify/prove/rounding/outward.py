"""Interval arithmetic in float64 for kernels. Each result is widened by more than its own rounding.

An interval is a pair (lo, hi). The operands must be finite. A result that overflows has an end that is infinite or NaN.
"""

import math
import sys

from ....support.compilation import inlined

type Interval = tuple[float, float]

EMPTY = (math.inf, -math.inf)

# Rounding moves a result by at most 2^-53 of its size, or by 2^-1075 if it underflows. These two are larger by enough
# to cover the rounding of the widening too.
_RELATIVE = 2.0**-51
_ABSOLUTE = sys.float_info.min


@inlined
def above(x: float) -> float:
    """Return a number that is at least every real number that rounds to x."""
    return x + (abs(x) * _RELATIVE + _ABSOLUTE)


@inlined
def below(x: float) -> float:
    """Return a number that is at most every real number that rounds to x."""
    return -above(-x)


@inlined
def point(x: float) -> Interval:
    """Return the interval that holds x alone."""
    return x, x


@inlined
def magnitude(a: Interval) -> float:
    """Return the largest absolute value in an interval."""
    return max(-a[0], a[1])


@inlined
def hull(a: Interval, b: Interval) -> Interval:
    """Return the least interval that holds both."""
    return min(a[0], b[0]), max(a[1], b[1])


@inlined
def intersection(a: Interval, b: Interval) -> Interval:
    """Return what two intervals have in common."""
    return max(a[0], b[0]), min(a[1], b[1])


@inlined
def add(a: Interval, b: Interval) -> Interval:
    """Enclose a + b."""
    return below(a[0] + b[0]), above(a[1] + b[1])


@inlined
def multiply(a: Interval, b: Interval) -> Interval:
    """Enclose a b."""
    least = min(min(a[0] * b[0], a[0] * b[1]), min(a[1] * b[0], a[1] * b[1]))
    greatest = max(max(a[0] * b[0], a[0] * b[1]), max(a[1] * b[0], a[1] * b[1]))
    return below(least), above(greatest)
