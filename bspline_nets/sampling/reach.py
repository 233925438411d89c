"""Let an exact score reach the noise that its data needs, even if its schedule does not.

DDPM's schedule ends at tau = 152, where data of size 100 is not yet noise. Another may begin with noise that already
blurs the data. A trained model can go no further, but a density's score is known at any noise. Most steps depend on
tau alone, so for such a score they carry on past the schedule's ends, unless the user has set a time.
"""

import math
from functools import partial

import numpy as np

from ..diffusion.schedule import Schedule, as_schedule
from ..diffusion.times import usual_first_time
from ..scores.adapter import ExactScore, Score
from .pilot import Pilot, run_pilot
from .short_ranges import start_errors

_NEGLIGIBLE_START = 1e-3  # in total variation; it is a third of what the default steps leave
_LAST_SHARE = 1e-9  # of a schedule's times; within it float64 tells too few of them apart to place steps
_SPACINGS_IN_TIME = ("geometric", "uniform")


def piloted(score: Score, d: int, method: str, spacing: str | None) -> tuple[Score, Pilot]:
    """Run the pilot, and return it with the score that the steps should use."""
    depends_on_times = method == "paper" or spacing in _SPACINGS_IN_TIME
    has_own_times = score.t_min is not None or score.t_max is not None
    if score.exact is None or depends_on_times or has_own_times:
        score = _above_own_error(from_first_noise(score))
        return score, run_pilot(score, d)

    pilot = run_pilot(score, d)
    begins_too_late = score.schedule.log_tau(0.0) > pilot.least_log_tau
    if begins_too_late or _ends_too_early(score.schedule, pilot):
        endless = as_schedule("edm")  # its time is tau itself
        score = score._replace(function=partial(_exact_values, score.exact, endless), schedule=endless)
    return score, pilot


def from_first_noise(score: Score) -> Score:
    """Give a t_min to a score whose schedule has noise at t = 0, since no step can end with less."""
    if score.t_min is None and score.schedule.log_tau(0.0) > -math.inf:
        return score._replace(t_min=usual_first_time(score.schedule, -math.inf))
    return score


def _above_own_error(score: Score) -> Score:
    """Stop a network of x0 once the noise is as small as its error. Later steps would only add that error up."""
    if score.quantity != "x0" or not score.eps:
        return score
    t_min, t_max = score.time_range()
    t = score.schedule.time_of(math.log(score.eps))
    return score._replace(t_min=t) if t_min < t < t_max else score


def _ends_too_early(schedule: Schedule, pilot: Pilot) -> bool:
    if schedule.t_max == math.inf:
        return False
    most = schedule.log_tau(np.array([schedule.t_max * (1 - _LAST_SHARE)]))
    is_short = most.item() < pilot.most_log_tau
    return is_short and bool(start_errors(pilot, most, is_random=False).item() > _NEGLIGIBLE_START)


def _exact_values(exact: ExactScore, schedule: Schedule, x: np.ndarray, t: float) -> np.ndarray:
    _, values = exact.diffuse(x, schedule.scales(np.atleast_1d(t)))
    return values
