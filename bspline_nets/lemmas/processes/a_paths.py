"""Lemma A.1: the forward process's paths stay near the cube, and move little in a short time.

The paths are simulated with the schedule's own steps. Each row's bound is a union bound over those steps and the axes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from ...diffusion.times import ScheduleLike, time_range
from ..claims import Measurement
from ..examples import OnDensity, density_formula
from ..lemma import claim
from ..parameters import first_time, last_time, noise_rate
from ..premises import require_scales
from ..schedules import require_papers_process

_PATHS = 2000
_STEPS = 500
_FAILURE_CHANCE = 0.01  # the lemma's eps

# The bounds are proved for this chance. Then 5 paths are expected to break them, and 20 do so in under 1e-6 of runs.
_PROVED_CHANCE = _FAILURE_CHANCE / 4

_QUANTITY = "least constant C for 99% of paths"

# From the points before and after a step, and its later time, to each path's ratio of the inequality's sides.
StepRatio = Callable[[np.ndarray, np.ndarray, float], np.ndarray]


@dataclass
class Paths(OnDensity):
    """Each row is the least C_a,1 with which all but 1% of simulated paths keep to the inequality at every step."""

    number = "A.1"
    name = "paths"

    density: str = density_formula("bimodal")
    beta: ScheduleLike = noise_rate()
    t_min: float = first_time(1e-3)
    t_max: float = last_time(2.0)

    def __post_init__(self) -> None:
        self.t_min, self.t_max, self.schedule = time_range(self.t_min, self.t_max, self.beta)
        require_papers_process(self.schedule)

    @claim(
        "paths stay within C sigma sqrt(log(t_max / (eps t_min))) of the cube",
        name="paths envelope",
        quantity=_QUANTITY,
    )
    def envelope(self) -> Measurement:
        """Claim ``|x_t| <= m_t + C sigma_t sqrt(log(t_max / (eps t_min)))`` in each coordinate."""
        root_of_log = self._root_of_log(self.t_min)

        def ratio(before: np.ndarray, x: np.ndarray, t: float) -> np.ndarray:
            scales = self.schedule.scales(t)
            return (np.abs(x).max(axis=1) - scales.m) / (scales.sigma * root_of_log)

        times = np.geomspace(self.t_min, self.t_max, _STEPS + 1)
        return self._least_constant(times, ratio, self._most_deviations() / root_of_log)

    @claim(
        "in a time tau, paths move at most C sqrt(tau log(t_max / (eps tau)))",
        name="paths increments",
        quantity=_QUANTITY,
    )
    def increments(self) -> Measurement:
        """Claim ``|x_(t + tau) - x_t| <= C sqrt(tau log(t_max / (eps tau)))`` in each coordinate."""
        times, tau = np.linspace(self.t_min, self.t_max, _STEPS + 1, retstep=True)
        unit = math.sqrt(tau) * self._root_of_log(float(tau))

        def most_move(earlier: float, t: float) -> float:
            # Given x_0, a move is normal. Its mean is -fall m x_0, and its noise is the old noise's fall and the new.
            start = self.schedule.scales(earlier)
            step = self.schedule.scales(t, since=earlier)
            deviation = np.hypot(step.fall * start.sigma, step.sigma)
            return (step.fall * start.m + self._most_deviations() * deviation).item()

        bound = max(most_move(earlier, t) for earlier, t in pairwise(times)) / unit
        return self._least_constant(times, lambda before, x, t: np.abs(x - before).max(axis=1) / unit, bound)

    def _root_of_log(self, shortest: float) -> float:
        return math.sqrt(math.log(self.t_max / (_FAILURE_CHANCE * shortest)))

    def _most_deviations(self) -> float:
        """Find what a normal number for each step and axis all keep within, but for the proved chance."""
        return float(-special.ndtri(_PROVED_CHANCE / (2 * _STEPS * self.spline.d)))

    def _least_constant(self, times: np.ndarray, ratio: StepRatio, bound: float) -> Measurement:
        spline = self.spline

        def simulate(rng: np.random.Generator) -> float:
            x = spline.sample(_PATHS, self.t_min, self.schedule, rng=rng)
            worst = np.zeros(_PATHS)
            m, sigma, _ = self.schedule.scales(self.t_min)
            require_scales(self.schedule, self.t_min, m.item(), sigma.item())
            for earlier, t in pairwise(times):
                step = self.schedule.scales(t, since=earlier)
                before = x
                x = step.m * before + step.sigma * rng.standard_normal(x.shape)
                worst = np.maximum(worst, ratio(before, x, t))
                m = step.m * m
                sigma = np.hypot(step.m * sigma, step.sigma)
            # The steps together must be the forward process. Paths with too little noise would keep to any bound.
            require_scales(self.schedule, self.t_max, m.item(), sigma.item())
            return float(np.quantile(worst, 1 - _FAILURE_CHANCE))

        return Measurement.of_number(simulate, bound)
