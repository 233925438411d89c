"""A computed value, with an estimate of its error."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

EPSILON = 2.0**-52


class Estimate(NamedTuple):
    """Values and estimates of their absolute errors, in arrays of one shape. The errors are not proved."""

    value: Array
    error: Array


def product(factors: Iterable[Estimate]) -> Estimate:
    """Multiply estimates, carrying their errors along."""
    (value, error), *others = factors
    for other in others:
        error = error * (np.abs(other.value) + other.error) + np.abs(value) * other.error
        value = value * other.value
        error += EPSILON * np.abs(value)
    return Estimate(value, error)
