"""Polynomials and the exponential, for the vectors of `lanes`. Numba's own would take one number at a time."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ..support.compilation import inlined
from .lanes import NARROW, if_greater, low_bits_as_exponent, multiply_add, splat

LANES = len(NARROW)

_MOST_REMAINDER = math.log(2) / 2
# Taylor's series of exp(r) needs 14 terms for so large an r. Written in Chebyshev's polynomials, 12 leave under 5e-18.
_TAYLOR = Polynomial([1 / math.factorial(k) for k in range(20)])
_ECONOMISED = _TAYLOR.convert(kind=Chebyshev, domain=[-_MOST_REMAINDER, _MOST_REMAINDER]).truncate(12)
_EXP_SERIES = _ECONOMISED.convert(kind=Polynomial).coef
_LEAST_EXPONENT = -700.0  # just above where float64 starts to lose digits
# A sum with 1.5 * 2^52 is rounded to a whole number, which lands in its last bits. 1023 is the bias of an exponent.
_ROUNDER = 1.5 * 2**52 + 1023
# log(2) in two parts. The first has 32 bits, so that its product with a whole number below 2^21 is exact.
_LOG_2_HIGH = 2977044471 / 2**32
_LOG_2_LOW = 1.9082149292705877e-10


@inlined
def polynomial(coefficients: np.ndarray, count: int, t: Any) -> Any:
    """Evaluate the sum of ``coefficients[k] t^k`` for k < count. That is a multiple of 4.

    A constant count unrolls the loop. Horner's rule runs in t^4 on four interleaved parts, so that the processor can
    work on them side by side.
    """
    square = t * t
    fourth_power = square * square
    last = count - 4
    part_0 = splat(coefficients[last], NARROW)
    part_1 = splat(coefficients[last + 1], NARROW)
    part_2 = splat(coefficients[last + 2], NARROW)
    part_3 = splat(coefficients[last + 3], NARROW)
    for k in range(last - 4, -1, -4):
        part_0 = multiply_add(part_0, fourth_power, coefficients[k])
        part_1 = multiply_add(part_1, fourth_power, coefficients[k + 1])
        part_2 = multiply_add(part_2, fourth_power, coefficients[k + 2])
        part_3 = multiply_add(part_3, fourth_power, coefficients[k + 3])
    return multiply_add(multiply_add(part_3, t, part_2), square, multiply_add(part_1, t, part_0))


@inlined
def exponential(x: Any) -> Any:
    """Return exp(x) to within a few roundings, for x below 700. Below -700 it returns 0.

    With k for the whole number nearest to x / log(2), it is ``2^k exp(r)`` for a small remainder r.
    """
    rounded = multiply_add(x, 1 / math.log(2), _ROUNDER)
    k = rounded - _ROUNDER
    remainder = multiply_add(k, -_LOG_2_LOW, multiply_add(k, -_LOG_2_HIGH, x))
    value = polynomial(_EXP_SERIES, len(_EXP_SERIES), remainder) * low_bits_as_exponent(rounded)
    return if_greater(x, _LEAST_EXPONENT, value, 0.0)
