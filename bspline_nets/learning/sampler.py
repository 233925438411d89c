"""The reverse process of Section 5.3, with the score frozen over each step."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ..arguments import integer
from ..costs import limits
from ..diffusion.times import ScheduleLike
from ..scores import Score, ScoreLike

Spacing = Literal["geometric", "uniform", "graded"]

RESET_OUTSIDE = 2.0
FIRST_LEVEL, LAST_LEVEL = 1e-6, 8.0  # the integral of beta at the default times
_MOST_RESET = 0.05
_USUAL_STEPS = 512
_LONGEST_STEP = 0.5  # in the integral of beta; past log 3, a step amplifies y even with the exact score


class Step(NamedTuple):
    """From forward time t back to the next: ``y -> gain y + push score(y, t) + noise Z``, which is exact."""

    t: float
    gain: float
    push: float
    noise: float


def reverse_steps(score: Score, steps: int | None, spacing: Spacing) -> list[Step]:
    count = _USUAL_STEPS if steps is None else steps
    while True:
        times = _times(score, integer("steps", count, 1, 10**6), spacing)
        spans = -np.diff(score.schedule.integral(times))
        if steps is not None or spans.max() <= _LONGEST_STEP or count > 10**5:
            break
        count *= 2
    if spans.max() > (_LONGEST_STEP if steps is None else 100):
        raise ValueError(
            f"one step spans {spans.max():.3g} of beta's integral; lower t_max, or use more steps"
        )
    return [*map(Step, times.tolist(), np.exp(spans), 2 * np.expm1(spans), np.sqrt(np.expm1(2 * spans)))]


def _times(score: Score, steps: int, spacing: Spacing) -> np.ndarray:
    t_min, t_max = score.time_range()
    times = np.geomspace(t_max, t_min, steps + 1)
    if spacing == "uniform":
        times = np.linspace(t_max, t_min, steps + 1)
    elif spacing == "graded":
        levels = score.schedule.integral(fine := np.geomspace(t_min, t_max, 4096))
        grade = (levels / (1 + levels)) ** 0.25
        times = np.interp(np.linspace(grade[-1], grade[0], steps + 1), grade, fine)
    elif spacing != "geometric":
        raise ValueError(f'spacing must be "geometric", "uniform" or "graded", but it is {spacing!r}')
    return np.clip(times, t_min, t_max)


def sample(
    score: ScoreLike,
    n: int,
    d: int | None = None,
    steps: int | None = None,
    spacing: Spacing = "geometric",
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
    reset: bool | None = None,
    rng: Any = None,
) -> np.ndarray:
    """n points (n, d) from the reverse process, started from N(0, I) at t_max and stopped early at t_min.

    The times default to the score's own, and otherwise to where the integral of beta is 1e-6 and 8.
    By default there are 512 steps, doubled until none spans more than 1/2 of that integral.
    "graded" steps are even in (I / (1 + I))^(1/4), for I that integral; they suit densities without fine detail.
    A point that ends outside [-2, 2]^d is reset to 0, as in Section 5. If that is over 5% of them the data is not
    on the cube, and ``reset`` must be given as True or False.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> round(float(sample(SplineDensity([1, 9], degree=0), 4000, rng=0).mean()), 1)
    0.4
    """
    given = Score.of(score, schedule, t_min, t_max, any_units=True).with_times(FIRST_LEVEL, LAST_LEVEL)
    n, d, rng = integer("n", n, 0), given.dimension(d), np.random.default_rng(rng)
    limits.check_memory(60 * n * d, f"sampling {n} points", "draw them in parts")
    y, plan = rng.standard_normal((n, d)), reverse_steps(given, steps, spacing)
    for step in plan if n else ():
        y = step.gain * y + step.push * given.finite(y, step.t) + step.noise * rng.standard_normal((n, d))
    outside = np.abs(y).max(axis=1, initial=0) >= RESET_OUTSIDE
    stable = max(step.gain for step in plan) < 3
    if reset is None and outside.sum() > stable * (_MOST_RESET * n + 3):
        raise ValueError(
            f"{outside.mean():.0%} of the points ended outside [-2, 2]^d; give more steps if the data is on the "
            "cube, reset=False if it is not, or reset=True to move them to 0"
        )
    y = y if reset is False else np.where(outside[:, None], 0.0, y)
    return given.frame.from_cube(y) if given.frame else y
