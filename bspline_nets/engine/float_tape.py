"""Run one tape in plain floats or in double-double, on a vector of lanes. Nearly all of a call's time is spent here.

A *double-double* number is the unevaluated sum of two float64, a high part and a far smaller low part.

Both loops run the instructions ``code[p:end]``, which are laid out as in `tape.Tape`. ``high`` and ``low`` run
beside ``code`` and hold the weights' values. In place of the mark for a ReLU, ``high`` has the *floor* of the
result: 0 for a ReLU and -inf for none, so that no instruction has to branch on it.
"""

from typing import Any

import numpy as np
from numba import njit

from ..support.compilation import inlined
from .lanes import if_greater, load, multiply_add, product_error, splat, store
from .tape import HEADER


@njit(inline="always")
def run_plain(code: np.ndarray, high: np.ndarray, slots: np.ndarray, p: int, end: int, width: Any) -> None:
    """Run instructions in the type of ``high``, which is float64 or float32. Slot i is vector i of ``slots``."""
    # The indices are unsigned, so that numba does not check them for wraparound.
    while p < end:
        total = splat(high[np.uint64(p)], width)
        n_terms = np.int64(code[np.uint64(p + 1)])
        e = p + HEADER
        # Nearly all rows have two or three terms, too few to pay for setting up a loop.
        if n_terms >= 2:
            total = _add_term(total, code, high, slots, e, width)
            total = _add_term(total, code, high, slots, e + 1, width)
            if n_terms >= 3:
                total = _add_term(total, code, high, slots, e + 2, width)
                for later in range(e + 3, e + n_terms):
                    total = _add_term(total, code, high, slots, later, width)
        elif n_terms:
            total = _add_term(total, code, high, slots, e, width)
        floor = splat(high[np.uint64(p + 1)], width)
        target = code[np.uint64(p)]
        store(slots, target * len(width), if_greater(floor, total, floor, total))
        p = int(e + n_terms)


@inlined
def _add_term(total: Any, code: np.ndarray, high: np.ndarray, slots: np.ndarray, e: int, width: Any) -> Any:
    at = np.uint64(e)
    weight = splat(high[at], width)
    value = load(slots, code[at] * len(width), width)
    return multiply_add(weight, value, total)


@njit(inline="always")
def run_double_double(
    code: np.ndarray, high: np.ndarray, low: np.ndarray, slots: np.ndarray, p: int, end: int, width: Any
) -> None:
    """Run instructions in double-double. Slot i has its high part in vector 2i, and its low part in 2i + 1.

    The products of high parts are summed in ``total``. What that loses to rounding is summed in ``tail``, with
    the products of a high and a low part. A product of two low parts is too small to matter.
    """
    lanes = len(width)
    zero = splat(0.0, width)
    while p < end:
        total = splat(high[p], width)
        tail = splat(low[p], width)
        stop = p + HEADER + code[p + 1]
        for e in range(p + HEADER, stop):
            weight = splat(high[e], width)
            value = load(slots, 2 * code[e] * lanes, width)
            product = weight * value
            lost = product_error(weight, value, product)
            low_value = load(slots, (2 * code[e] + 1) * lanes, width)
            lost = multiply_add(weight, low_value, lost)
            total, rounded_off = _two_sum(total, product)
            lost = multiply_add(splat(low[e], width), value, lost)
            tail = tail + (lost + rounded_off)
        total, tail = _two_sum(total, tail)
        floor = splat(high[p + 1], width)
        store(slots, 2 * code[p] * lanes, if_greater(floor, total, zero, total))
        store(slots, (2 * code[p] + 1) * lanes, if_greater(floor, total, zero, tail))
        p = stop


@njit(inline="always")
def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """Return the rounded a + b, and exactly what the rounding lost (Knuth's TwoSum)."""
    total = a + b
    b_part = total - a
    a_part = total - b_part
    return total, (a - a_part) + (b - b_part)
