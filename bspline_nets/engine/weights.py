"""Exact weights of any magnitude, as arrays that a kernel can compare."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq


def split_exponent(value: mpq) -> tuple[mpq, int]:
    """The exact ``frexp`` of a non-zero rational."""
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    mantissa = value / mpq(2) ** exponent
    return (mantissa / 2, exponent + 1) if abs(mantissa) >= 1 else (mantissa, exponent)


class Weights(NamedTuple):
    """Weight i is ``mantissa[i] * 2**exponent[i]``.

    Where ``tag[i]`` is not 0 that mantissa is rounded, and its exact magnitude is ``exact[tag[i]]``.
    Two weights are equal when all three arrays agree.
    """

    mantissa: np.ndarray
    exponent: np.ndarray
    tag: np.ndarray
    exact: list[mpq]

    @classmethod
    def gather(cls, parts: Sequence[np.ndarray]) -> "Weights":
        """Concatenate arrays of float64 or of rationals."""
        mantissa, exponent = np.frexp(
            np.concatenate([np.zeros(len(part)) if part.dtype == object else part for part in parts])
        )
        tag = np.zeros(len(mantissa), np.int32)
        tags = {mpq(0): 0}
        start = 0
        for part in parts:
            for i in start + np.flatnonzero(part) if part.dtype == object else ():
                fraction, exponent[i] = split_exponent(part[i - start])
                mantissa[i] = rounded = float(fraction)
                if rounded != fraction:
                    tag[i] = tags.setdefault(abs(fraction), len(tags))
            start += len(part)
        return cls(mantissa, exponent, tag, list(tags))

    def high(self) -> np.ndarray:
        """The nearest float64, infinite past its range."""
        return self._scaled(self.mantissa)

    def low(self) -> np.ndarray:
        """What `high` leaves out, rounded to float64."""
        residuals = np.array([float(value - mpq(float(value))) for value in self.exact])
        return self._scaled(np.sign(self.mantissa) * residuals[self.tag])

    def rationals(self) -> list[mpq]:
        return [
            (mpq(fraction) if not tag else self.exact[tag] if fraction > 0 else -self.exact[tag])
            * mpq(2) ** power
            for fraction, power, tag in zip(*(array.tolist() for array in self[:3]), strict=True)
        ]

    def _scaled(self, fractions: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(fractions, self.exponent)
