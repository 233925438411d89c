"""Lemmas B.5 and B.7, and Theorems 3.1 and B.8: the score of a density on the cube."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...costs import MOST_WORK, TooCostly, scientific
from ...diffusion.spline_density import SplineDensity
from ...diffusion.times import log_time_rule, time_range
from ...scores.adapter import Score
from ...scores.errors import integrated_score_error
from ...support.arguments import real
from ..claims import Axis, Check, Measurement, Orders, Worst
from ..examples import decomposed_with_shell, papers_delta, smoothness
from ..lemma import claim
from ..parameters import first_time, last_time
from ..proofs import AgainstScore, NoProof
from .bounds import (
    compact_output_bound,
    least_output_bound,
    long_times_rate,
    printed_output_bound,
    score_rate,
)
from .example import SCORE_ERROR, AsScore, ScoreExample, score_measurement
from .request import t_star

_FAR = 1e6  # stands for "all of R"

# The integral over t measures at many times, so a costly score gets few points at each.
_TIME_NODES = 12  # in each panel of the rule for the bound, which this makes exact to rounding
_FEWEST_POINTS = 4
_USUAL_POINTS = 8
_CHEAP_POINTS = 256
_CHEAP_COST = 1e8  # multiply-adds for one point

# Theorem B.8's integral is compared with that of a network for a larger eps. The compact network gets no smaller past
# an eps of 0.1, and the paper's takes any eps below 1.
_COARSENING = 8
_COARSEST_COMPACT = 0.1
_COARSEST_LEAST = 0.9

# A network's error falls in steps, as one more level of Lemma F.6's sawtooth divides it by 4.
_ERROR_STEP = 4


@dataclass
class CubeScore(ScoreExample):
    """What the three records share: the smoothness and the delta that set the paper's constants."""

    s: float = smoothness(1.0)
    delta: float = papers_delta()

    @property
    def spline(self) -> SplineDensity:
        """The example density. The paper's network starts from Lemma B.4's decomposition of it."""
        if self.compact:
            return super().spline
        return decomposed_with_shell(self.density, self.N, self.l, self.delta)

    @property
    def bound(self) -> float:
        """The bound on sigma_t times the L2(p_t) error: eps, or with printed constants the paper's rate in N."""
        return score_rate(self.N, self.spline.d, self.s) if self.printed else self.eps

    @property
    def t_star(self) -> float:
        """The paper's t* for the example."""
        return t_star(self.N, self.spline.d, real("delta", self.delta, 0, 1))


@dataclass
class ShortTimes(CubeScore):
    """Lemma B.5: up to 3 t*, the score is a quotient of two sums of the density's own diffused B-splines."""

    number = "B.5"
    name = "short_times"

    t_min: float = first_time(0.01)

    @property
    def t_max(self) -> float:
        """The last time that the lemma covers."""
        return 3 * self.t_star

    @claim("up to 3 t*, the score is right to eps; if printed, to N^(-s/d) sqrt(log N)", quantity=SCORE_ERROR)
    def error(self) -> Measurement:
        """Claim the bound of Theorem 3.1 on these times."""
        return self.worst_error(self.bound)


@dataclass
class LongTimes(CubeScore):
    """Lemma B.7: from 2 t* on, the same quotient is taken of Lemma B.6's re-expansion."""

    number = "B.7"
    name = "long_times"

    t_max: float = last_time(1.0)

    @property
    def t_min(self) -> float:
        """The first time that the lemma covers."""
        return 2 * self.t_star

    @property
    def bound(self) -> float:
        """The bound on sigma_t times the L2(p_t) error. The printed rate is faster than that at short times."""
        return long_times_rate(self.N, self.spline.d, self.s) if self.printed else self.eps

    @claim("from 2 t* on, the score is right to eps; if printed, to N^(-(s+1)/d)", quantity=SCORE_ERROR)
    def error(self) -> Measurement:
        """Claim the bound at each of these times."""
        return self.worst_error(self.bound)


@dataclass
class WholeScore(CubeScore):
    """Theorem 3.1: one network approximates the score at all times. Theorem B.8 integrates its error over them."""

    number = "3.1"
    name = "score"
    orders = Orders(L="log(N)^4", W="N*log(N)^6", S="N*log(N)^8", B="exp(log(N)*log(1 + log(N)))")

    t_min: float = first_time(0.01, compact=1e-6)
    t_max: float = last_time(1.0, compact=10.0)

    @claim(
        "at every time, the score is right to eps; if printed, to N^(-s/d) sqrt(log N)", quantity=SCORE_ERROR
    )
    def error(self) -> Measurement:
        """Claim the bound at every time."""
        stated = self.worst_error(self.bound)
        if self.compact and self.spline.d == 1:
            return stated._replace(proof=AgainstScore(self.spline))
        return stated

    @claim(
        "for all x, the output is O(sqrt(log 1/eps)) / sigma; if printed, O(sqrt(log N)) / sigma",
        name="score bounded",
        quantity="largest output, times sigma",
    )
    def is_bounded(self) -> Check:
        """Claim the bound on the outputs for all x."""
        d = self.spline.d
        t_min, t_max, schedule = time_range(self.t_min, self.t_max, self.beta)
        if self.compact:
            bound = compact_output_bound(self.eps, d)
        elif self.printed:
            bound = printed_output_bound(self.N, d, self.s)
        else:
            bound = least_output_bound(self.eps, d)
        axes = [Axis(f"x{a + 1}", -_FAR, _FAR, [-1, 1], linear_below=1) for a in range(d)]
        return Check(
            [*axes, Axis("t", t_min, t_max, linear_below=t_min)],
            lambda points: np.zeros((len(points), d)),
            bound,
            weight=lambda points: schedule.noise_scale(points[:, -1]),
            proof=NoProof("a proof takes one bound for a whole box, but this one changes with t"),
        )

    @claim(
        "the squared error, integrated over t, falls as eps^2; if printed, as N^(-2s/d) log N",
        name="integral",
        number="B.8",
        quantity="root of the integral's ratio to its bound",
    )
    def integrated_error(self) -> Measurement:
        """Claim what the bound at each time implies for the integral over the times, and that it has this order.

        The integral is at most the squared bound times the integral of 1 / sigma^2. But a network in eps is far
        better than its budget, which allows for the worst density. So its integral must also have fallen as eps^2, up
        to one step of its error, from that of the network for a larger eps.
        """
        t_min, t_max, schedule = time_range(self.t_min, self.t_max, self.beta)
        times, weights = log_time_rule(t_min, t_max, _TIME_NODES)
        implied = self.bound**2 * float(weights @ schedule.noise_scale(times) ** -2)
        coarse_eps = min(_COARSENING * self.eps, _COARSEST_COMPACT if self.compact else _COARSEST_LEAST)
        fall = _ERROR_STEP * self.eps / coarse_eps

        def find(as_score: AsScore, network: Any, points: int | None, seed: int) -> Worst:
            own = as_score(network)
            points = max(points or _affordable_points(own, len(times)), _FEWEST_POINTS)

            def integral(score: Score) -> float:
                return float(integrated_score_error(score, self.spline, points=points, seed=seed).value)

            found = integral(own)
            bound = implied
            if not self.printed and fall < 1:
                coarse = as_score(replace(self, eps=coarse_eps).construct())
                bound = min(implied, fall**2 * integral(coarse))
            return Worst(math.sqrt(found / bound), np.empty(0), points)

        return score_measurement(find, bound=1)


def _affordable_points(score: Score, time_count: int) -> int:
    cost = score.cost()
    if cost * _USUAL_POINTS * time_count > MOST_WORK:
        raise TooCostly(f"one point costs about {scientific(cost)} multiply-adds; give a number of points")
    return _CHEAP_POINTS if cost < _CHEAP_COST else _USUAL_POINTS
