"""Floats that are proved to lie above or below an exact value."""

import math
from typing import Any

import numpy as np
from flint import arb

from .....support.compilation import subroutine

# The exponential is bounded by a power 2^20. Its base has two roundings, and the squarings add as much as one more. So
# the power errs by under 2^22 roundings, which is 2^-31.
_SQUARINGS = 20
_POWER = 2.0**_SQUARINGS
_OUTWARDS = 1 + 2.0**-28
_OVERFLOWS = 1000.0  # From this exponent on the bound is infinite.

UNDERFLOW = 2.0**-1000
"""This covers the errors of 2^70 results that underflow."""


def above(ball: arb) -> float:
    """Give a float that no point of the ball exceeds."""
    return math.nextafter(float(ball.upper()), math.inf) if ball.is_finite() else math.inf


def below(ball: arb) -> float:
    """Give a float that exceeds no point of the ball."""
    return -above(-ball)


@subroutine(error_model="numpy")
def exp_above(x: Any) -> Any:
    """Bound exp(x) from above, for a float or an array, by ``exp(x) <= (1 - x/n)^-n``. A NaN stays one.

    >>> bool(math.e < exp_above(1.0) < math.e * 1.000001)
    True
    """
    power = 1 / (1 - np.minimum(x, _OVERFLOWS) / _POWER)
    for _ in range(_SQUARINGS):
        power = power * power
    return power * _OUTWARDS + UNDERFLOW
