"""The base of the records that build a score network for an example density."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...costs import USUAL_WORK
from ...diffusion.density import Density
from ...diffusion.times import ScheduleLike
from ...scores.adapter import Score
from ...scores.errors import measure, times_to_check
from ...scores.true_scores import SplineQuadrature
from ..claims import Measurement, Worst
from ..examples import OnDensity, most_terms
from ..parameters import degree, error_bound, noise_rate
from ..proofs import NoProof
from .stand_in import formula_score

# Turns a score network into the score that is measured: its own outputs, or those of the formula that it encodes.
AsScore = Callable[[Any], Score]

SCORE_ERROR = "largest L2(p_t) error, times sigma"

_NO_PROOF = NoProof("a score's error can be proved only for the compact network of a density on a line")


@dataclass
class ScoreExample(OnDensity):
    """A score network's claim on an example. The paper's default is tiny, because only then can its network be run."""

    has_constants = True

    # The paper's statements are about the score, and leave these choices of `compact.score` at their defaults.
    quantity = "score"
    dtype = "float64"
    method = None

    N: int = most_terms(6, compact=64)
    l: int = degree(1, compact=3)
    eps: float = error_bound(0.1, compact=1e-3)
    beta: ScheduleLike = noise_rate()

    @property
    def data(self) -> Density:
        """The density whose score is built."""
        return self.spline

    def argument(self, name: str) -> Any:
        """Give a construction the density itself, and beta as its schedule."""
        return super().argument({"density": "data", "schedule": "beta"}.get(name, name))

    def worst_error(
        self, bound: float, rest: Callable[[np.ndarray, float], np.ndarray] | None = None
    ) -> Measurement:
        """Claim a bound on sigma_t times the L2(p_t) error, at times spread over the network's range.

        ``rest(x, t)`` is the part of the score that the network is not meant to cover.
        """

        def find(as_score: AsScore, network: Any, points: int | None, seed: int) -> Worst:
            own = as_score(network)
            whole = own if rest is None else own._replace(function=lambda x, t: own(x, t) + rest(x, t))
            quadrature = SplineQuadrature(self.data, own.schedule)
            times = times_to_check(own, per_decade=1)
            rows = measure(whole, [quadrature], times, points, seed, work=USUAL_WORK)
            # NaN is the worst of all.
            worst = max(rows, key=lambda row: (math.isnan(row.network), row.network))
            return Worst(worst.network, np.array([worst.t]), sum(row.points for row in rows))

        return score_measurement(find, bound, names=("t",))._replace(proof=_NO_PROOF)


def score_measurement(
    find: Callable[[AsScore, Any, int | None, int], Worst], bound: float, names: Sequence[str] = ()
) -> Measurement:
    """State a claim whose number ``find`` takes from a score network, or from its formula if it is too large to run."""
    return Measurement(partial(find, Score.of), bound, names, find_in_formula=partial(find, formula_score))
