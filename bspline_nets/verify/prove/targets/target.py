"""What a proof needs to know of the true functions."""

from typing import NamedTuple, Protocol

import numpy as np
from flint import arb


class Patch(NamedTuple):
    """Polynomials that stand for k functions on one box, in the notation of `monomials`.

    At every point of the box, function i differs from its polynomial by at most ``remainders[i]``. That holds for the
    exact values of the floats here, and of those that `centre_and_radius` gives for the box.

    Attributes
    ----------
    coefficients
        Of shape (k, terms), and finite.
    remainders
        Of shape (k,). A remainder is infinite where no bound was found, as next to a pole.
    """

    coefficients: np.ndarray
    remainders: np.ndarray


class Target(Protocol):
    """``count`` functions of d variables."""

    count: int

    def patch(self, lo: np.ndarray, hi: np.ndarray, order: int) -> Patch:
        """Enclose the functions on the box with the corners lo and hi, each (d,), by polynomials of this order."""
        ...

    def balls(self, point: np.ndarray) -> list[arb]:
        """Enclose the values at one point (d,). A ball is not finite where its function is undefined."""
        ...

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Estimate the values (n, count) at the points (n, d). This only guides a search, so it needs no proof."""
        ...
