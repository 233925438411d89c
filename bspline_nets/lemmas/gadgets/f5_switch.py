"""Lemma F.5: switching from one approximation to another."""

from dataclasses import dataclass

import numpy as np

from ...network.size import Size
from ...reference import Estimate
from ...support.arguments import real
from ..claims import Check
from ..expressions import clipped, coordinates, exactly
from ..lemma import Domain, Lemma, claim, parameter
from .shared import EXACT_BITS, axis_around

_FLOAT64_ROUNDING = 1e-14  # some tens of roundings, relative to the largest term


@dataclass
class Switch(Lemma):
    """Two weights sum to 1. Between lo and hi, the first falls linearly from 1 to 0 and the second rises."""

    number = "F.5"
    name = "switch"
    has_constants = False

    lo: float = parameter("Start of the switch.", 1.0)
    hi: float = parameter("End of the switch.", 2.0)

    def __post_init__(self) -> None:
        self.lo, self.hi = real("lo", self.lo), real("hi", self.hi)
        if self.lo >= self.hi:
            raise ValueError(f"lo must be below hi, but lo = {self.lo} and hi = {self.hi}")

    def domain(self) -> Domain:
        """Give the interval in which the weights change."""
        return ((self.lo, self.hi),)

    @claim("between lo and hi, one weight falls from 1 to 0 as the other rises")
    def is_exact(self) -> Check:
        """Claim both weights, and for the paper's network the lemma's size."""
        lo, hi = self.lo, self.hi
        width = hi - lo
        axes = [axis_around("t", lo, hi)]

        def weights(t: np.ndarray) -> Estimate:
            value = np.clip(np.hstack([hi - t, t - lo]) / width, 0, 1)
            return Estimate(value, 2 * np.spacing(value))  # the subtraction and the division each round

        (x,) = coordinates(1)
        share = (x - exactly(lo)) / (exactly(hi) - exactly(lo))
        formulas = [clipped(1 - share, 0, 1), clipped(share, 0, 1)]

        if self.compact:  # its slope is rounded to float64
            largest_term = 1 + max(-lo, hi) / width
            return Check(
                axes, weights, _FLOAT64_ROUNDING * largest_term, precision="float64", formula=formulas
            )
        size = Size(L=3, W=4, S=16, B=max(1, abs(lo), abs(hi), width, 1 / width))
        return Check(axes, weights, bound=0, precision=EXACT_BITS, size=size, formula=formulas)
