"""The samplers that ``method=`` names.

A method is a function ``(score, pilot, steps, spacing) -> Plan``. ``steps`` and ``spacing`` are the user's, or None
for the method's own defaults. The pilot supplies any end of the time range that the score lacks.

To add a method, write such a function and enter it in `METHODS`. Both `sample` and `sampler_errors` then take it.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy import special

from ..diffusion.schedule import Schedule
from ..scores.adapter import Score
from ..support.arguments import integer
from ..support.messages import brief
from .pilot import LEAST_USUAL_LOG_TAU, OWN_ERROR_MARGIN, Pilot
from .spacings import SPACINGS, USUAL_STEPS, adaptive_steps, step_times
from .steps import Factors, Plan, ancestral_factors, ddim_factors, multistep_factors

MOST_STEPS = 10**6  # a limit on the work, as each step is a call of the score

# The ancestral steps start where the departure is this over their number. Their own error falls as one over that too.
_START_ERROR = 0.1
_RESPONSE_RANGE = 1e-300, 1 - 1e-12  # keeps the logit finite
_VARIANCE_MARGIN = 2  # on the data's variance, which the pilot knows only from its small cloud

# Steps without noise keep all of the start's error, so they start where the departure is this, however many they are.
_FLOW_START_ERROR = 1e-3
# Their default number of steps, as a multiple of the adaptive spacing's. Both are tuned, as that spacing is.
_DDIM_EFFORT = 1.0
_MULTISTEP_EFFORT = 0.25

# The paper's steps are measured by h, the integral of beta over one. With the score -y of N(0, I), a step multiplies y
# by 2 - e^h, so it amplifies y once h passes log 3. By default h stays under half of that.
_LONGEST_DEFAULT_SPAN = 0.5
_LONGEST_SPAN = 100  # for a user's own number of steps; it only keeps the factors from overflowing
_MOST_DEFAULT_TIMES = 10**5  # the default number of steps stops doubling here


def ancestral_plan(score: Score, pilot: Pilot, steps: int | None, spacing: str | None) -> Plan:
    """Plan DDPM's ancestral steps with their optimal variance. `ancestral_factors` gives the formula."""
    ranged = _ranged(score, pilot, _START_ERROR / (steps or USUAL_STEPS))
    times = step_times(ranged, pilot, steps, spacing or "adaptive")
    log_taus = score.schedule.log_tau(times)
    factors = ancestral_factors(score.schedule, log_taus, _responses(pilot, log_taus[:-1]))
    return _unshrunk_plan(score, times, factors)


def ddim_plan(score: Score, pilot: Pilot, steps: int | None, spacing: str | None) -> Plan:
    """Plan DDIM's steps, which add no noise and have order 1."""
    times = _flow_times(score, pilot, steps, spacing, _DDIM_EFFORT)
    return _unshrunk_plan(score, times, ddim_factors(score.schedule, score.schedule.log_tau(times)))


def multistep_plan(score: Score, pilot: Pilot, steps: int | None, spacing: str | None) -> Plan:
    """Plan the steps of DPM-Solver++(2M), which add no noise and have order 2."""
    times = _flow_times(score, pilot, steps, spacing, _MULTISTEP_EFFORT)
    return _unshrunk_plan(score, times, multistep_factors(score.schedule, score.schedule.log_tau(times)))


def _flow_times(
    score: Score, pilot: Pilot, steps: int | None, spacing: str | None, effort: float
) -> np.ndarray:
    """Choose the times of steps without noise.

    Unlike the ancestral steps, these are not exact for normal data. The estimate of x_0 drifts along their paths at a
    rate that is largest where the response g is 1/2, so ``g (1 - g)`` on each axis is added to the unevenness.
    """
    drift = 2 * math.sqrt(len(pilot.mean)) * pilot.response * (1 - pilot.response)
    pilot = pilot._replace(unevenness=np.hypot(pilot.unevenness, drift))
    ranged = _ranged(score, pilot, _FLOW_START_ERROR)
    spacing = spacing or "adaptive"
    if steps is None and spacing == "adaptive":
        steps = math.ceil(effort * adaptive_steps(ranged, pilot))
    return step_times(ranged, pilot, steps, spacing)


def _unshrunk_plan(score: Score, times: np.ndarray, factors: Factors) -> Plan:
    """Join the steps, and divide by m at the end. Far from 0, even an m near 1 moves data by more than its width."""
    return Plan.through(times, factors, shrinkage=score.schedule.scales(times[-1:]).m.item())


def _ranged(score: Score, pilot: Pilot, start_error: float) -> Score:
    """Give the score the times between which the steps run."""
    t_min = score.t_min or score.time_of(pilot.least_log_tau)
    t_max = score.time_of(_start_log_tau(pilot, start_error))
    if score.schedule.log_tau(t_max) == math.inf:  # the time has been rounded to the end, where m is 0
        t_max = math.nextafter(t_max, 0)
    return score._replace(t_min=t_min, t_max=t_max)


def _start_log_tau(pilot: Pilot, start_error: float) -> float:
    """Find the least noise at which p_t departs from the normal law by no more than ``start_error``.

    A start with more noise would only magnify a score's error.
    """
    allowed = max(start_error, OWN_ERROR_MARGIN * pilot.departure[0])
    is_normal = np.maximum.accumulate(pilot.departure) <= allowed
    # Standard normal data departs at no noise, so the start must also have tau >= 1, if the pilot had that much.
    is_noisy = pilot.log_tau >= min(0, pilot.most_log_tau)
    usable = is_normal & is_noisy
    usable[-1] = False  # the steps end there
    return float(pilot.log_tau[usable].min())


def _responses(pilot: Pilot, log_taus: np.ndarray) -> np.ndarray:
    """Interpolate the pilot's responses.

    Normal data of variance v has the response ``v / (v + tau^2)``, whose logit is linear in log tau. So it is the logit
    that is interpolated.
    """
    logits = special.logit(np.clip(pilot.response, *_RESPONSE_RANGE))
    responses = special.expit(np.interp(-log_taus, -pilot.log_tau, logits))
    # x_0 given x_t varies no more than x_0 does. At large tau, a score's small error could claim that it did.
    most_variance = _VARIANCE_MARGIN * pilot.variance / len(pilot.mean)
    return np.minimum(responses, most_variance * np.exp(-2 * log_taus))


def paper_plan(score: Score, pilot: Pilot, steps: int | None, spacing: str | None) -> Plan:
    """Plan the steps of Section 5.3, over each of which the score is frozen.

    The reverse equation is then linear. With h the integral of beta over the step, its exact solution is::

        y -> e^h y + 2 (e^h - 1) score(y, t) + sqrt(e^(2h) - 1) Z

    Since beta defines this step, it alone uses `Schedule.integral`, and it serves no other process.
    """
    schedule = score.schedule
    if not schedule.follows_beta:
        raise ValueError(
            "the paper's steps are defined by beta, but this schedule has scales of its own; use the ancestral method"
        )
    t_min = score.t_min or _paper_t_min(score, pilot)
    t_max = score.t_max or score.time_of(pilot.most_log_tau)
    ranged = score._replace(t_min=t_min, t_max=t_max)
    spacing = spacing or "geometric"

    times = step_times(ranged, pilot, steps, spacing)
    if steps is None:
        while _spans(schedule, times).max() > _LONGEST_DEFAULT_SPAN and len(times) < _MOST_DEFAULT_TIMES:
            times = step_times(ranged, pilot, 2 * (len(times) - 1), spacing)

    h = _spans(schedule, times)
    longest = _LONGEST_DEFAULT_SPAN if steps is None else _LONGEST_SPAN
    if h.max() > longest:
        raise ValueError(f"one step spans {h.max():.3g} of beta's integral; lower t_max, or use more steps")
    return Plan.through(times, Factors(gain=np.exp(h), push=2 * np.expm1(h), noise=np.sqrt(np.expm1(2 * h))))


def _paper_t_min(score: Score, pilot: Pilot) -> float:
    """Choose a time at which the data is resolved, and at which m has not yet moved it.

    The paper does not divide by m at the end. That moves the data by 1 - m times its size, where 1 - m is about the
    integral of beta. This is kept below the pilot's last noise.
    """
    resolved = score.time_of(min(pilot.least_log_tau, LEAST_USUAL_LOG_TAU))
    size = np.linalg.norm(pilot.mean) + pilot.spread
    unmoved = score.schedule.time_at(float(math.exp(pilot.least_log_tau) / size))
    return min(resolved, unmoved)


def _spans(schedule: Schedule, times: np.ndarray) -> np.ndarray:
    """Integrate beta over each step between falling times."""
    return -np.diff(schedule.integral(times))


METHODS: dict[str, Callable[[Score, Pilot, int | None, str | None], Plan]] = {
    "ancestral": ancestral_plan,
    "ddim": ddim_plan,
    "dpmsolver++": multistep_plan,
    "paper": paper_plan,
}


def check_options(method: str, steps: int | None, spacing: str | None) -> None:
    """Refuse a user's bad options, before the pilot has spent any time."""
    _require_one_of("method", method, METHODS)
    check_spacing(spacing)
    if steps is not None:
        integer("steps", steps, 1, MOST_STEPS)


def check_spacing(spacing: str | None) -> None:
    """Refuse an unknown spacing."""
    if spacing is not None:
        _require_one_of("spacing", spacing, SPACINGS)


def _require_one_of(name: str, value: str, table: Iterable[str]) -> None:
    allowed = list(table)
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}, but it is {brief(value)}")
