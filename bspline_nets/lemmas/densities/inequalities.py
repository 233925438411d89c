"""Lemmas A.2-A.4: bounds on p_t, on its score, and on their tails.

Each inequality has the form "left <= C right", and the paper does not say what C is. So a row measures the least C
that works at the nodes, and compares it with a constant that `envelopes` proves. `Snapshot` defines r and R. Every row
has the premise that the density and the score which it measures are the true ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...diffusion.times import ScheduleLike, time_range
from ...network.core import Network
from ...scores.spline_nodes import TAIL
from ...support.arguments import real
from ..claims import Measurement, Worst
from ..examples import OnDensity
from ..lemma import claim
from ..parameters import error_bound, first_time, last_time, noise_rate
from ..schedules import require_papers_process
from .envelopes import Envelope
from .snapshot import Snapshot

_LEAST_CONSTANT = "least constant C"
_RATIO = "largest ratio to the proved bound"

# The uniform density attains most constants. This allows for the finite differences and the search for the extremes.
_MARGIN = 1.01

_TIMES = 8  # spread geometrically over the range
_USUAL_NODES = 1024
_FEWEST_NODES = 64
_LEAST_SIGMA = 1e-10  # A finite difference then still spans hundreds of float64 numbers.

_EPS_RANGE = (1e-6, 0.01)  # the nodes resolve no smaller tail; the lemma is about small eps
# A tail's integral rests on the few nodes next to its edge. With this many nodes for each dimension, it is right to
# within the factor. Both are tuned.
_TAIL_NODES = 2048
_TAIL_ERROR_FACTOR = 2
_PAST_THE_RADIUS = 2  # deviations that the nodes cover; the tail falls by a factor of over 1,000 along them


@dataclass
class DensityInequality(OnDensity):
    """What the three lemmas share: a density that is bounded below, and a range of times."""

    beta: ScheduleLike = noise_rate()
    t_min: float = first_time(1e-4)
    t_max: float = last_time(5.0)

    def __post_init__(self) -> None:
        self.d = self.spline.d
        self.t_min, self.t_max, self.schedule = time_range(self.t_min, self.t_max, self.beta)
        require_papers_process(self.schedule)
        self.times = np.geomspace(self.t_min, self.t_max, _TIMES)
        self.scales = self.schedule.scales(self.times)
        if self.scales.sigma[0] < _LEAST_SIGMA:
            raise ValueError(
                f"sigma is {self.scales.sigma[0]:.2g} at t_min, but float64 needs {_LEAST_SIGMA} here; raise t_min"
            )

    @cached_property
    def envelope(self) -> Envelope:
        """The densities that have the example's extremes."""
        return Envelope.around(self.spline)

    def _at_worst_time(self, constant: Callable[[float, float], float]) -> float:
        """Take the largest value of a function of m and sigma."""
        return max(map(constant, self.scales.m.tolist(), self.scales.sigma.tolist(), strict=True))

    def _largest(
        self,
        ratio: Callable[[Snapshot], np.ndarray | float],
        proved: float,
        fewest_nodes: int = _FEWEST_NODES,
        reach: float = TAIL,
    ) -> Measurement:
        """Claim that a ratio, at its largest over the nodes and the times, is at most what is proved."""

        def find(network: Network | None, points: int | None, seed: int) -> Worst:
            nodes = max(points or _USUAL_NODES, fewest_nodes)
            largest = []
            for t in self.times:
                snapshot = Snapshot(self.spline, self.schedule, t, nodes, seed, reach)
                snapshot.require_true()
                largest.append(np.max(ratio(snapshot)))
            return Worst(float(np.max(largest)), self.times[[np.argmax(largest)]], _TIMES * nodes)

        return Measurement(find, _MARGIN * proved, names=("t",))


@dataclass
class DensityBounds(DensityInequality):
    """Lemma A.2: p_t lies between two Gaussian tails around the shrunken cube."""

    number = "A.2"
    name = "density"

    @claim(
        "r deviations outside the cube, p_t is at most C exp(-r^2/2)",
        name="density upper",
        quantity=_LEAST_CONSTANT,
    )
    def upper(self) -> Measurement:
        """Claim the upper bound."""
        proved = self._at_worst_time(self.envelope.density_upper)
        return self._largest(lambda at: at.p * np.exp(at.r**2 / 2), proved)

    @claim(
        "r deviations outside the cube, p_t is at least exp(-d r^2) / C",
        name="density lower",
        quantity=_LEAST_CONSTANT,
    )
    def lower(self) -> Measurement:
        """Claim the lower bound."""
        proved = self._at_worst_time(self.envelope.density_lower)
        return self._largest(lambda at: np.exp(-self.d * at.r**2) / at.p, proved)


@dataclass
class DerivativeBounds(DensityInequality):
    """Lemma A.3: each derivative of p_t or of its score costs a factor of R / sigma."""

    number = "A.3"
    name = "derivatives"

    @claim("the slopes of p_t are at most C / sigma", name="derivatives (16)", quantity=_LEAST_CONSTANT)
    def density_slope(self) -> Measurement:
        """Claim (16) for the first derivatives."""
        proved = self._at_worst_time(self.envelope.density_slope)
        return self._largest(lambda at: at.sigma * at.p * abs(at.score).max(axis=1), proved)

    @claim(
        "r deviations outside the cube, the score is at most C max(r, 1) / sigma",
        name="derivatives (17)",
        quantity=_LEAST_CONSTANT,
    )
    def score(self) -> Measurement:
        """Claim (17)."""
        return self._largest(lambda at: at.sigma * at.score_norm / at.R, self.envelope.score())

    @claim("the score's slopes are at most C / sigma^2", name="derivatives (18)", quantity=_LEAST_CONSTANT)
    def score_slope(self) -> Measurement:
        """Claim (18) without its factor R^2, which is not needed."""
        return self._largest(lambda at: at.sigma**2 * at.score_slope(), self.envelope.score_slope())

    @claim(
        "the score's rate in t is at most C (|m'| + |sigma'|) max(r, 1)^3 / sigma^2",
        name="derivatives (19)",
        quantity=_LEAST_CONSTANT,
    )
    def score_rate(self) -> Measurement:
        """Claim (19) with sigma^2, which is the true order. The paper's sigma^3 follows, as sigma <= 1."""
        return self._largest(lambda at: at.sigma**2 * at.score_rate() / at.R**3, self.envelope.score_rate())


@dataclass
class TailBounds(DensityInequality):
    """Lemma A.4: little mass and little squared score lie far from the cube, or where p_t is below eps.

    Its logarithm is L = log(1 / (eps t_min)).
    """

    number = "A.4"
    name = "tails"

    eps: float = error_bound(1e-3)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.eps = real("eps", self.eps, *_EPS_RANGE)

    @claim(
        "mass and squared score past C sqrt(log 1/(eps t_min)) deviations are <= eps",
        name="tails (27, 28)",
        quantity=_LEAST_CONSTANT,
    )
    def far_tail(self) -> Measurement:
        """Find the radius outside which the mass and the squared score each sum to at most eps."""
        root_of_L = math.sqrt(-math.log(self.eps * min(self.t_min, 1)))

        def least_radius(at: Snapshot) -> float:
            inwards = np.argsort(-at.r)
            masses = (at.volumes * at.p)[inwards]
            tails = np.maximum(np.cumsum(masses), np.cumsum(masses * at.score_norm[inwards] ** 2))
            return at.r[inwards][tails > self.eps].max(initial=0) / root_of_L

        radius = self._at_worst_time(partial(self.envelope.tail_radius, eps=self.eps / _TAIL_ERROR_FACTOR))
        return self._largest(
            least_radius, radius / root_of_L, _TAIL_NODES * self.d, radius + _PAST_THE_RADIUS
        )

    @claim(
        "where p_t <= eps, the squared score sums to O(eps / sigma^2), up to logs",
        name="tails (29)",
        quantity=_RATIO,
    )
    def score_where_low(self) -> Measurement:
        """Claim (29), with the bound of (30) times that of the score at each node."""

        def ratio(at: Snapshot) -> float:
            masses, most_masses = self._low_masses(at)
            most = most_masses @ self.envelope.squared_score_at(at.distances)
            return masses @ (at.sigma * at.score_norm) ** 2 / most

        return self._largest(ratio, proved=1)

    @claim("where p_t <= eps, the mass is O(eps), up to logs", name="tails (30)", quantity=_RATIO)
    def mass_where_low(self) -> Measurement:
        """Claim (30)."""

        def ratio(at: Snapshot) -> float:
            masses, most_masses = self._low_masses(at)
            return masses.sum() / most_masses.sum()

        return self._largest(ratio, proved=1)

    def _low_masses(self, at: Snapshot) -> tuple[np.ndarray, np.ndarray]:
        """Give each node's mass if p_t <= eps there, and the most that this can be for a density of the envelope.

        The second is at most eps times the node's volume, which is the bound that the paper's proof uses.
        """
        u = self.envelope.diffused_cube(at.x, at.m, at.sigma)
        can_be_low = self.envelope.bottom * u <= _MARGIN * self.eps
        most = np.minimum(self.envelope.top * u, self.eps) * can_be_low
        return at.volumes * at.p * (at.p <= self.eps), at.volumes * most
