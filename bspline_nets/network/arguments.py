"""Checks of users' arguments, with messages that name them."""

import math
import numbers
from typing import Any

import numpy as np


def integer(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> int:
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole:
        raise ValueError(f"{name} must be an integer, but it is {value!r}")
    if not least <= value <= most:
        wanted = f"at least {least}" if value < least else f"at most {most}"
        raise ValueError(f"{name} must be {wanted}, but it is {value}")
    return int(value)


def real(name: str, value: Any, above: float = -math.inf, below: float = math.inf) -> float:
    """A finite number strictly between the limits."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number, but it is {value!r}")
    if not above < float(value) < below:
        wanted = "be finite" if (above, below) == (-math.inf, math.inf) else f"lie in ({above:g}, {below:g})"
        raise ValueError(f"{name} must {wanted}, but it is {value}")
    return float(value)


def real_array(name: str, values: Any) -> np.ndarray:
    """A C-contiguous float64 array, without a silent loss of imaginary parts."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it has dtype {array.dtype}")
        return np.asarray(array, float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
