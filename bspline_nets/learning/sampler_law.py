"""A one-dimensional sampler's exact law: how far it is from the truth, and why."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..compilation import kernel
from ..costs import TooCostly
from ..diffusion.density import Density
from ..diffusion.times import ScheduleLike
from ..scores import Score, ScoreLike
from .sampler import FIRST_LEVEL, LAST_LEVEL, RESET_OUTSIDE, Spacing, Step, reverse_steps

_CELL = 2.0**-14  # of the grid on which laws are compared
_GRID = (np.arange(-10 / _CELL, 10 / _CELL) + 0.5) * _CELL
_MOST_NODES = 2**22


class Distance(NamedTuple):
    tv: float
    w1: float


class SamplerErrors(NamedTuple):
    """The total and its four sources, which sum to at least the total.

    Attributes
    ----------
    early_stopping
        p at t_min from p_0.
    discretisation
        The steps with the exact score, started from the exact p at t_max, from p at t_min.
    initialisation
        The change when those start from N(0, 1) instead.
    score
        The change when the given score then replaces the exact one.
    bounds
        What the theory allows: Girsanov's (Proposition D.1) for the score's TV, Lemma D.3 for the initialisation's
        TV, and Lemma D.5 for early stopping's W1.
    """

    total: Distance
    early_stopping: Distance
    discretisation: Distance
    initialisation: Distance
    score: Distance
    bounds: dict[str, float]


def sampler_errors(
    score: ScoreLike,
    density: Density,
    steps: int | None = None,
    spacing: Spacing = "geometric",
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
) -> SamplerErrors:
    """TV and W1 between `sample`'s law and a one-dimensional density, with no sampling noise.

    The law is pushed through each Gaussian step by the trapezoidal rule, on a grid finer than the step's noise.
    """
    if density.d != 1:
        raise ValueError(f"the law can be followed only in d = 1, not {density.d}; use sample_errors")
    given = Score.of(score, schedule, t_min, t_max).with_times(FIRST_LEVEL, LAST_LEVEL)
    (t_min, t_max), schedule = given.time_range(), given.schedule
    exact, plan = Score.of(density, schedule), reverse_steps(given, steps, spacing)

    def at(t: float) -> Callable[[np.ndarray], np.ndarray]:
        return lambda x: density.pdf(x[:, None], t, schedule)

    def on_grid(t: float) -> np.ndarray:
        return at(t)(_GRID) * _CELL

    start, stopped = on_grid(0), on_grid(t_min)
    (reverse, from_normal, found), divergence = _pushed(exact, given, plan, at(t_max))
    kept = np.where(np.abs(_GRID) < RESET_OUTSIDE, found, 0)
    kept[len(kept) // 2] += max(0.0, 1 - kept.sum())
    held = start > 0
    entropy = start[held] @ np.log(start[held] / _CELL / _normal(_GRID[held]))
    m, sigma = schedule.mean_scale([t_min, t_max]), float(schedule.noise_scale(t_min))
    bounds = {
        "score_tv": math.sqrt(divergence / 2),
        "initialisation_tv": float(m[1]) * math.sqrt(max(entropy, 0) / 2),
        "early_stopping_w1": float((1 - m[0]) * (start @ np.abs(_GRID))) + sigma,
    }
    pairs = (kept, start), (stopped, start), (reverse, stopped), (from_normal, reverse), (found, from_normal)
    return SamplerErrors._make([*(_distance(*pair) for pair in pairs), bounds])


def _normal(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)


def _distance(a: np.ndarray, b: np.ndarray) -> Distance:
    return Distance(float(np.abs(a - b).sum() / 2), float(np.abs(np.cumsum(a - b)).sum() * _CELL))


def _pushed(
    exact: Score, given: Score, plan: Sequence[Step], start: Callable[[np.ndarray], np.ndarray]
) -> tuple[list[np.ndarray], float]:
    """The masses on `_GRID` after three chains: exact from ``start``, exact from N(0, 1), and given from N(0, 1).

    With them comes the KL divergence of the third from the second.
    """
    noises = np.array([step.noise for step in plan])
    spacings = np.minimum(np.minimum(noises, np.append(noises[0], noises[:-1])) / 1.5, 0.05)
    _nodes(-1, 1, spacings.min())  # refuses now what the last steps would
    x, divergence = _nodes(-9, 9, spacings[0]), 0.0
    masses = [density(x) * spacings[0] for density in (start, _normal, _normal)]
    for i, step in enumerate(plan):
        held = np.max(masses, axis=0) > 1e-12
        x, masses = x[held], [mass[held] for mass in masses]
        true, own = (score.finite(x[:, None], step.t)[:, 0] for score in (exact, given))
        divergence += masses[2] @ (step.push * (own - true) / step.noise) ** 2 / 2
        means = step.gain * x + step.push * np.array([true, true, own])
        if i + 1 < len(plan):
            noise, spacing = step.noise, spacings[i + 1]
            x = _nodes(means.min() - 9 * noise, means.max() + 9 * noise, spacing)
        else:
            x, noise, spacing = _GRID, max(step.noise, _CELL), _CELL
        masses = [_spread(*chain, noise, x[0], spacing, len(x)) for chain in zip(means, masses, strict=True)]
    return masses, float(divergence)


def _nodes(lo: float, hi: float, spacing: float) -> np.ndarray:
    if hi - lo > _MOST_NODES * spacing:
        raise TooCostly(
            f"the law spans {hi - lo:.3g} where a step's noise is {spacing:.1g}, too much to follow; raise t_min"
        )
    return np.arange(lo, hi, spacing)


@kernel(nogil=True)
def _spread(
    means: np.ndarray, masses: np.ndarray, noise: float, first: float, spacing: float, count: int
) -> np.ndarray:
    result = np.zeros(count)
    for mean, mass in zip(means, masses):  # noqa: B905  # numba's zip has no strict
        lo, hi = (mean - 8.5 * noise - first) / spacing, (mean + 8.5 * noise - first) / spacing
        for i in range(int(min(max(lo, 0), count)), int(max(min(hi + 1, count), 0))):
            result[i] += mass * math.exp(-(((first + i * spacing - mean) / noise) ** 2) / 2)
    return result * (spacing / (noise * math.sqrt(2 * math.pi)))
