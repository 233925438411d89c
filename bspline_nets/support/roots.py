"""A search for the point at which a condition starts to hold, to the last bit."""

import struct
from collections.abc import Callable

_FLOAT = struct.Struct("d")
_INTEGER = struct.Struct("q")


def first_float_where(holds: Callable[[float], bool], lo: float, hi: float) -> float:
    """Find the first float64 in [lo, hi] from which on a condition holds, or else ``hi``. It needs lo >= 0.

    Such floats are ordered like their bits. So a bisection of those takes at most 63 steps, at every scale.

    >>> first_float_where(lambda x: x * x >= 1e-200, 0, 1)
    1e-100
    """
    below = _bits_of(lo) - 1
    above = _bits_of(hi)
    while above - below > 1:
        middle = (below + above) // 2
        if holds(_float_of(middle)):
            above = middle
        else:
            below = middle
    return _float_of(above)


def _bits_of(number: float) -> int:
    return _INTEGER.unpack(_FLOAT.pack(number))[0]


def _float_of(bits: int) -> float:
    return _FLOAT.unpack(_INTEGER.pack(bits))[0]
