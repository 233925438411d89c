"""Checks of users' arguments, with messages that name them.

Each check returns its argument in the one form that the rest of the package expects, or raises `ValueError`.
Where there is a parameter ``name``, it is what the message calls the argument.
"""

import inspect
import math
import numbers
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .messages import brief

_FLOAT64 = np.dtype(float)
# A longer integer can overflow when it is converted to a float.
_MOST_INTEGER_BITS = sys.float_info.max_exp - 1
# NumPy's codes for booleans, signed and unsigned integers, floats, and objects such as fractions.
_REAL_KINDS = "biufO"


def integer(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> int:
    """Return a whole number from ``least`` to ``most``. A float such as 1e6 counts as one, but a bool does not."""
    whole = isinstance(value, numbers.Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole:
        raise ValueError(f"{name} must be an integer, but it is {brief(value)}")
    if not least <= value <= most:
        wanted = f"at least {least}" if value < least else f"at most {most}"
        raise ValueError(f"{name} must be {wanted}, but it is {_number_text(value)}")
    return int(value)


def real(name: str, value: Any, above: float = -math.inf, below: float = math.inf) -> float:
    """Return a finite float that lies strictly between the limits."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number, but it is {brief(value)}")
    overflows = isinstance(value, int) and value.bit_length() > _MOST_INTEGER_BITS
    if overflows or not above < float(value) < below:
        unlimited = above == -math.inf and below == math.inf
        wanted = "be finite" if unlimited else f"lie in ({above:g}, {below:g})"
        raise ValueError(f"{name} must {wanted}, but it is {_number_text(value)}")
    return float(value)


def _number_text(value: Any) -> str:
    """Write a number as it would be typed, unless it is an integer too long for a message."""
    return brief(value) if type(value) is int else str(value)


def interval_ends(interval: Any) -> tuple[float, float]:
    """Return the finite ends (lo, hi) of an interval, with lo < hi."""
    ends = [real("an end of the interval", end) for end in np.ravel(interval).tolist()]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError(f"the interval must be (lo, hi) with lo < hi, but it is {brief(ends)}")
    return ends[0], ends[1]


def real_array(name: str, values: Any) -> np.ndarray:
    """Return a C-contiguous float64 array. Unlike NumPy, refuse to drop imaginary parts or a mask."""
    try:
        if np.ma.is_masked(values):
            raise ValueError("it has masked entries; fill or remove them")
        array = np.asarray(values)
        if array.dtype.kind not in _REAL_KINDS:
            raise TypeError(f"it has dtype {array.dtype}")
        return np.asarray(array, float, order="C")
    except (TypeError, ValueError, RuntimeError) as error:  # the last is PyTorch's, for a tensor in a graph
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None


def kernel_array(values: Any, name: str = "an array") -> np.ndarray:
    """Return an array as the kernels take it: float64, C-contiguous, aligned and writeable.

    For an array with other flags, numba would compile each kernel again.
    """
    # This test is cheaper than the conversion, which matters when a small network is called at one point.
    if type(values) is np.ndarray and values.dtype is _FLOAT64 and values.flags.carray:
        return values
    return np.require(real_array(name, values), requirements=["ALIGNED", "WRITEABLE"])


def point_array(x: Any, d: int) -> np.ndarray:
    """Return points (n, d) as the kernels take them."""
    x = kernel_array(x, "x")
    if x.ndim != 2 or x.shape[1] != d:
        raise ValueError(f"x must have shape (n, {d}), one point a row, but it has shape {x.shape}")
    return x


def points_or_line(x: Any, d: int | None = None) -> np.ndarray:
    """Return points (n, d), reading an array (n,) as n points on a line. Without ``d``, any dimension will do."""
    x = real_array("the points", x)
    if x.ndim == 1 and d in (None, 1):
        x = x[:, None]
    # A lone number and an array without columns are refused for not having the shape (n, 1).
    columns = x.shape[-1] if x.ndim else 0
    return point_array(x, d or max(1, columns))


def finite_points(points: Any, d: int | None = None) -> np.ndarray:
    """Return points (n, d) as `points_or_line` does, but refuse an empty array, NaN and infinity."""
    x = points_or_line(points, d)
    if not (len(x) and np.isfinite(x).all()):
        raise ValueError("give at least one point, and only finite ones")
    return x


def line_values(name: str, values: Any) -> np.ndarray:
    """Return n numbers (n,), which may be given as one number, as (n,) or as a column (n, 1)."""
    array = np.atleast_1d(real_array(name, values))
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have shape (n,) or (n, 1), but it has shape {array.shape}")
    return point_array(array.reshape(-1, 1), 1).ravel()


def probabilities(q: Any) -> np.ndarray:
    """Return n numbers (n,) in [0, 1], as `line_values` reads them. NaN passes."""
    values = line_values("q", q)
    outside = values[(values < 0) | (values > 1)]
    if len(outside):
        raise ValueError(f"q must hold probabilities in [0, 1], but it has {outside[0]}")
    return values


def shares(weights: Any, n: int) -> np.ndarray:
    """Return n weights, scaled to sum to 1. None stands for equal ones."""
    values = np.ones(n) if weights is None else real_array("weights", weights)
    if values.shape != (n,) or not (values.min() >= 0 and 0 < values.sum() < np.inf):
        raise ValueError(f"give {n} finite weights, none negative and not all 0")
    return values / values.sum()


def time_array(t: Any, n: int) -> np.ndarray:
    """Return one time for all n points, of shape (1,), or one for each, of shape (n,)."""
    times = np.atleast_1d(real_array("t", t))
    if times.shape not in ((1,), (n,)):
        raise ValueError(
            f"t must be a number or have shape ({n},), one time a point, but it has shape {times.shape}"
        )
    return times


def require_times(times: np.ndarray, t_min: float, t_max: float, name: str = "t") -> None:
    """Refuse times outside a score network's range. An end that was rounded to float32 still counts as that end."""
    rounding = float(np.finfo(np.float32).eps)
    too_early = times < t_min * (1 - rounding)
    too_late = times > t_max * (1 + rounding)
    outside = times[too_early | too_late]
    if len(outside):
        wider = "a smaller t_min" if outside[0] < t_min else "a larger t_max"
        raise ValueError(
            f"{name} = {outside[0]} is outside this network's range [{t_min}, {t_max}]; "
            f"choose a time in that range, or build the network with {wider}"
        )


def require_one_argument(f: Callable[..., Any]) -> None:
    """Raise a `TypeError` for a function of points that asks for an argument for each coordinate."""
    try:
        signature = inspect.signature(f, follow_wrapped=False)
    except ValueError:  # Some built-in functions do not tell their parameters.
        return
    try:
        signature.bind("the points")
    except TypeError as error:
        raise TypeError(
            f"f is given one NumPy array, with a point in each row, but it cannot be called so ({error}); "
            "for a function g(x1, x2), pass lambda x: g(x[:, 0], x[:, 1])"
        ) from None
