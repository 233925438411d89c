"""The exponential, by which logarithms are turned back into values."""

import math

import numpy as np

from ...algebra.approximation import smooth_known
from ...algebra.expression import Expression
from ..clock import MARGIN

# The absolute error has two sources. Both shares are choices, and leave some of it unused.
_FADING_SHARE = 1 / 2  # Values below this share are replaced by 0.
_FIT_SHARE = 1 / 8


def exponential(
    y: Expression,
    relative: float,
    absolute: float,
    least: float = -math.inf,
    most: float = math.inf,
    roughness: float = 1,
) -> Expression:
    """Build exp(y) to the larger of the two errors, for y between ``least`` and ``most``.

    If ``absolute`` is positive, the result fades to 0 for very negative y. So many negligible terms add up to nothing,
    where a small constant for each would not. ``roughness`` multiplies the absolute error of the fit, whose sign
    varies, but not that of the fading.
    """
    negligible = math.log(_FADING_SHARE * absolute) if absolute else -math.inf
    lo = max(float(y.lo.min()), least - MARGIN, negligible)
    hi = min(float(y.hi.max()), most)
    hi = max(hi, lo + 1)  # A fit needs an interval, even if y hardly varies.

    def faded(y: np.ndarray) -> np.ndarray:
        if not absolute:
            return np.exp(y)
        # The second term cancels the first at y = negligible, and dies away above it.
        return np.exp(y) - math.exp(negligible) * np.exp(negligible - y)

    def tolerance(y: np.ndarray) -> np.ndarray:
        return np.maximum(relative * np.exp(y), roughness * _FIT_SHARE * absolute)

    return smooth_known(faded, y, tolerance, (lo, hi)).within(0, math.inf)
