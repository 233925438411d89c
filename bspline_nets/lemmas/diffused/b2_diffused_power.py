"""Lemma B.2: one truncated power under the diffusion."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import reference
from ...support.arguments import integer, real
from ..claims import LARGEST_ERROR, Check
from ..lemma import Domain, claim, parameter
from ..parameters import MOST_LEVEL
from ..proofs import NoProof
from ..schedules import beta_function, require_beta
from ..times import time_axis
from .shared import DiffusedTerm


@dataclass
class DiffusedPower(DiffusedTerm):
    """Integral (36) of (2^k y - j)^l over lo <= 2^k y <= hi is approximated to eps, from the inputs (x, sigma, m).

    A second output has the further factor (x - m y) / sigma. Once checked, k and j are single integers.
    """

    number = "B.2"
    name = "diffused_power"

    lo: float = parameter("Lower limit of 2^k y; by default j.", None)
    hi: float = parameter("Upper limit of 2^k y; by default j + l + 1.", None)

    def __post_init__(self) -> None:
        super().__post_init__()
        # Both networks take m and sigma as inputs, and rely on how they are tied.
        require_beta(self.schedule)
        self.k = integer("k", _single("k", self.k), 0, MOST_LEVEL)
        self.j = integer("j", _single("j", self.j))
        support_end = self.j + self.l + 1
        self.lo = real("lo", self.j if self.lo is None else self.lo)
        self.hi = real("hi", support_end if self.hi is None else self.hi)
        if not self.j <= self.lo <= self.hi <= support_end:
            raise ValueError(
                "j <= lo <= hi <= j + l + 1 must hold, "
                f"but j, lo, hi, l = {self.j}, {self.lo}, {self.hi}, {self.l}"
            )

    def domain(self) -> Domain:
        """Give the ranges of x, sigma and m."""
        first = self.schedule.scales(self.t_min)
        last = self.schedule.scales(self.t_max)
        return (-self.C, self.C), (float(first.sigma), float(last.sigma)), (float(last.m), float(first.m))

    @claim(
        "a truncated power under the noise, and sigma times its slope, are right to eps",
        quantity=LARGEST_ERROR,
    )
    def error(self) -> Check:
        """Claim the quadrature's integrals. The search runs over (x, t), so that sigma and m belong together."""
        beta = beta_function(self.schedule)
        axes = [self.x_axis("x", self.k, [self.lo, self.hi]), time_axis(self.t_min, self.t_max)]

        def integrals(points: np.ndarray) -> reference.Estimate:
            x, t = points.T
            return reference.diffused_power(self.k, self.j, self.lo, self.hi, self.l, x, t, beta)

        def inputs(points: np.ndarray) -> np.ndarray:
            x, t = points.T
            sigma = reference.noise_scale(beta, t).value
            m = reference.mean_scale(beta, t).value
            return np.column_stack([x, sigma, m])

        proof = NoProof(
            "sigma and m are tied to each other, so the inputs fill no box that a proof could cover"
        )
        return Check(axes, integrals, self.eps, inputs, proof=proof)


def _single(name: str, value: Any) -> Any:
    """Unwrap a list of one entry, as the options for k and j are lists for Lemma B.3's sake."""
    if np.size(value) != 1:
        raise ValueError(f"Lemma B.2 is one-dimensional, so {name} must be one integer, but it is {value}")
    return np.ravel(value).tolist()[0]
