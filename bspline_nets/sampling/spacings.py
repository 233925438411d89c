"""Where a sampler's steps fall between its first time and its last.

A spacing is a function of the score, the pilot and the number of steps, which may be None for the spacing's default.
It returns one time more than there are steps, falling from the score's t_max to its t_min.
"""

import math
from collections.abc import Callable

import numpy as np

from ..scores.adapter import Score
from .pilot import Pilot

USUAL_STEPS = 512  # with which graded steps leave a total variation of 0.003 in docs/performance.md

# The default number of adaptive steps for each unit of log tau: everywhere, and in addition where the unevenness is 1.
# They are tuned to leave a total variation of about 0.003.
_EVEN_RATE = 8
_UNEVEN_RATE = 200

_GRADING = 1 / 4  # a choice; a smaller power crowds more of the steps near t_min
# Points of a table that is inverted by interpolation; its error only moves the steps a little.
_TABLE_SIZE = 4096


def step_times(score: Score, pilot: Pilot, steps: int | None, spacing: str) -> np.ndarray:
    """Return the times that the steps join. The score must have both t_min and t_max."""
    t_min, t_max = score.time_range()
    times = SPACINGS[spacing](score, pilot, steps)
    return np.clip(times, t_min, t_max)  # rounding may have carried an end outside


def _adaptive(score: Score, pilot: Pilot, steps: int | None) -> np.ndarray:
    """Give each step a like error. That is about its length in log tau times the pilot's unevenness."""
    log_taus, steps_so_far = _adaptive_table(score, pilot)
    marks = np.linspace(0, steps_so_far[-1], int(steps or adaptive_steps(score, pilot)) + 1)
    return np.array([score.time_of(log_tau) for log_tau in np.interp(marks, steps_so_far, log_taus)])


def adaptive_steps(score: Score, pilot: Pilot) -> int:
    """Return the adaptive spacing's default number of steps. The score must have both t_min and t_max."""
    _, steps_so_far = _adaptive_table(score, pilot)
    return math.ceil(steps_so_far[-1])


def _adaptive_table(score: Score, pilot: Pilot) -> tuple[np.ndarray, np.ndarray]:
    """Return falling values of log tau, and how many of the default steps come before each."""
    least, most = score.log_tau_range()
    log_taus = np.linspace(most, least, _TABLE_SIZE)
    unevenness = np.interp(-log_taus, -pilot.log_tau, np.minimum(pilot.unevenness, 1))
    rates = _EVEN_RATE + _UNEVEN_RATE * unevenness
    # This is the trapezoidal rule, written out because scipy.integrate is slow to import.
    steps_in_cells = (rates[:-1] + rates[1:]) / 2 * -np.diff(log_taus)
    return log_taus, np.append(0, np.cumsum(steps_in_cells))


def _exponential(score: Score, pilot: Pilot, steps: int | None) -> np.ndarray:
    """Space the steps evenly in log tau."""
    least, most = score.log_tau_range()
    return np.array([score.time_of(log_tau) for log_tau in np.linspace(most, least, _time_count(steps))])


def _geometric(score: Score, pilot: Pilot, steps: int | None) -> np.ndarray:
    t_min, t_max = score.time_range()
    return np.geomspace(t_max, t_min, _time_count(steps))


def _uniform(score: Score, pilot: Pilot, steps: int | None) -> np.ndarray:
    t_min, t_max = score.time_range()
    return np.linspace(t_max, t_min, _time_count(steps))


def _graded(score: Score, pilot: Pilot, steps: int | None) -> np.ndarray:
    """Space the steps evenly in ``(u / (1 + u))^(1/4)``, for ``u = log(1 + tau^2) / 2``.

    In the paper's process, u is the integral of beta.
    """
    times = np.geomspace(*score.time_range(), _TABLE_SIZE)
    u = np.logaddexp(0, 2 * score.schedule.log_tau(times)) / 2
    grades = (u / (1 + u)) ** _GRADING
    marks = np.linspace(grades[-1], grades[0], _time_count(steps))
    return np.interp(marks, grades, times)


def _time_count(steps: int | None) -> int:
    return int(steps or USUAL_STEPS) + 1


SPACINGS: dict[str, Callable[[Score, Pilot, int | None], np.ndarray]] = {
    "adaptive": _adaptive,
    "exponential": _exponential,
    "geometric": _geometric,
    "uniform": _uniform,
    "graded": _graded,
}
