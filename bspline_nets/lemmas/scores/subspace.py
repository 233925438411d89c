"""Lemmas E.1-E.3: the score of data on a subspace.

With an orthonormal basis A of the subspace, the score is ``A score_base(A^T x) - (I - A A^T) x / sigma^2``. The first
term runs along the subspace, and the second across it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ...diffusion.subspace import SubspaceDensity
from ...diffusion.times import time_range
from ...support.arguments import integer, real
from ..claims import Measurement
from ..lemma import Lemma, claim, parameter
from ..parameters import error_bound, first_time, last_time
from .cube import CubeScore
from .example import SCORE_ERROR, ScoreExample

_MOST_AMBIENT = 1000  # the term across the subspace has a dense matrix of this side


def _ambient_dimension() -> Any:
    return parameter("The dimension around the subspace.", 3)


def _on_random_subspace(example: ScoreExample, ambient: int) -> SubspaceDensity:
    base = example.spline
    ambient = integer("ambient", ambient, base.d + 1, _MOST_AMBIENT)
    A, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(ambient, base.d)))
    return base.on_subspace(A)


@dataclass
class SubspaceScore(CubeScore):
    """Lemma E.1: the two terms together meet the bound of Theorem 3.1."""

    number = "E.1"
    name = "subspace"

    t_min: float = first_time(0.2, compact=1e-6)
    t_max: float = last_time(1.0, compact=10.0)
    ambient: int = _ambient_dimension()

    @property
    def data(self) -> SubspaceDensity:
        """The example, on a seeded random subspace."""
        return _on_random_subspace(self, self.ambient)

    @claim(
        "on a subspace, the whole score is right to eps; if printed, to the rate of the subspace's dimension",
        quantity=SCORE_ERROR,
    )
    def error(self) -> Measurement:
        """Claim the bound at every time."""
        return self.worst_error(self.bound)


@dataclass
class NormalTail(Lemma):
    """Lemma E.2, as the manual repairs it: points far off the subspace carry little of the squared score."""

    number = "E.2"
    name = "normal_tail"
    has_constants = False

    ambient: int = _ambient_dimension()
    eps: float = error_bound(0.01)

    @claim(
        "past C_e sigma sqrt(log 1/eps) from the subspace, the squared score sums to at most eps / sigma^2",
        quantity="least C_e that will do",
    )
    def tail(self) -> Measurement:
        """Evaluate the closed form for a line, which leaves n normal directions.

        For a standard normal z, the integral of |z|^2 over ``|z| > r`` is n times the tail of a gamma law of the shape
        n / 2 + 1 at r^2 / 2. So the least r is a quantile of that law.
        """
        n = integer("ambient", self.ambient, 2, _MOST_AMBIENT) - 1
        eps = real("eps", self.eps, 0, 0.5)
        radius = math.sqrt(2 * special.gammainccinv(n / 2 + 1, eps / n))
        least_constant = radius / math.sqrt(math.log(1 / eps))
        return Measurement.of_number(lambda _: least_constant, tail_constant(n))._replace(
            evidence="closed form"
        )


def tail_constant(n: int) -> float:
    """State Lemma E.2's C_e for n normal directions, which the paper leaves open. It holds for every eps below 1/2."""
    return 2 * math.sqrt(n)


@dataclass
class ScoreAcross(ScoreExample):
    """Lemma E.3: a network gives the term across the subspace."""

    number = "E.3"
    name = "across"

    eps: float = error_bound(0.01)
    t_min: float = first_time(1e-3)
    t_max: float = last_time(1.0)
    ambient: int = _ambient_dimension()

    @property
    def data(self) -> SubspaceDensity:
        """The example, on a seeded random subspace."""
        return _on_random_subspace(self, self.ambient)

    @claim("the part of the score across the subspace is right to eps", quantity=SCORE_ERROR)
    def error(self) -> Measurement:
        """Claim the bound for this network plus the exact term along the subspace."""
        data = self.data
        _, _, schedule = time_range(self.t_min, self.t_max, self.beta)

        def along(x: np.ndarray, t: float) -> np.ndarray:
            return data.base.score(x @ data.A, t, schedule) @ data.A.T

        return self.worst_error(self.eps, rest=along)
