"""Refuse a time range that is too short for samples to be right, and name one that would do.

A range can fail at either end. At t_max the data may not yet be noise, so that the sampler starts from the wrong law.
At t_min the noise may still blur the data. Both costs are estimated from the pilot, in total variation. They are rough
figures and not bounds.
"""

import math

import numpy as np

from ..diffusion.schedule import as_schedule
from ..scores.adapter import Score
from .pilot import Pilot, run_pilot

SUGGESTED_SHARE = 0.1  # a suggested range aims at this share of the tolerance, as the estimates are rough

_ENDLESS_LOG_TAU = 100  # stands for the end of a schedule that has none; tau^2 is still far from overflow
_LATER_LOG_TAUS = np.arange(0, 50, 0.1)  # how far past the last time a better one is sought
# A margin in log tau, as a pilot that started too early has seen too little of the data's spread.
_UNSEEN_SPREAD = 1

# Moving a normal law's mean by e deviations costs 0.40 e in total variation. Changing its variance by the share e costs
# 0.24 e. Those are the normal density at 0 and at 1. Each is doubled here, as a margin.
_MEAN_COST = 0.8
_VARIANCE_COST = 0.5

# These three are tuned. Raising a cost, or lowering the slack, refuses more ranges.
_DIMENSION_SLACK = 0.1  # responses that sum to this much over a whole number still count as that dimension
_SHORTFALL_COST = 1 / 2  # the total variation for each share of the response that is missing
_GROWTH_COST = 1 / 6  # and for each share that it gained while the noise was last halved


def require_long_range(score: Score, pilot: Pilot, tolerance: float, is_random: bool) -> None:
    """Raise a `ValueError` if either end of the range is estimated to cost over ``tolerance`` in total variation."""
    _require_late_start(score, pilot, tolerance, is_random)
    if score.t_min is not None:
        _require_early_stop(score, pilot, tolerance)


def later_end(score: Score, log_tau: float) -> str:
    """Word the remedy for a range that must reach this much noise."""
    t = score.schedule.time_of(log_tau)
    if t < score.schedule.t_max:
        return f"{_how(score)} t_max = {t:.2g} or more"
    if not score.schedule.follows_beta:
        return f"use a schedule and a t_max with which log(sigma / m) reaches {log_tau:.2g}"
    integral = as_schedule(None).time_of(log_tau)  # with beta = 1, that is the time
    return f"use a schedule and a t_max with which the integral of beta reaches {integral:.2g}"


def earlier_end(score: Score, log_tau: float) -> str:
    """Word the remedy for a range that must come down to this little noise."""
    t = score.schedule.time_of(log_tau)
    if score.quantity == "x0" and score.exact is None:
        # Less noise would only magnify the error of x0, which looks just like blur.
        return f"use a network of the noise, or one of x0 with a smaller eps and t_min = {t:.1g} or less"
    if t > 0:
        return f"{_how(score)} t_min = {t:.1g} or less"
    return f"use a schedule that begins with sigma / m = {math.exp(log_tau):.1g} or less"


def _how(score: Score) -> str:
    return "build the network with" if score.network else "use"


def _require_late_start(score: Score, pilot: Pilot, tolerance: float, is_random: bool) -> None:
    _, most = score.log_tau_range()
    log_taus = min(most, _ENDLESS_LOG_TAU) + _LATER_LOG_TAUS
    errors = start_errors(pilot, log_taus, is_random)
    if errors[0] > tolerance:
        needed = log_taus[np.argmax(errors <= SUGGESTED_SHARE * tolerance)]
        if score.exact is None:  # an exact score's pilot starts late enough, whatever the times
            needed += _UNSEEN_SPREAD
        raise ValueError(
            f"the data is not yet noise at the last time, so samples would be off by about {errors[0]:.1g} in total "
            f"variation; {later_end(score, needed)}, or raise the tolerance to allow that error"
        )


def start_errors(pilot: Pilot, log_taus: np.ndarray, is_random: bool) -> np.ndarray:
    """Estimate the total variation that a start at each noise would leave, if the data were normal.

    In units of x_t / m the start is N(0, 1 + tau^2), and the truth is N(mean, spread^2 + tau^2). The reverse process
    forgets the wrong mean in proportion to the correlation between x_t and x_0, and the wrong variance to its square.
    Steps without noise forget nothing.
    """
    deviation = np.hypot(np.exp(log_taus), pilot.spread)
    correlation = pilot.spread / deviation if is_random else 1
    wrong_mean = np.linalg.norm(pilot.mean) / deviation
    wrong_variance = (1 + pilot.spread**2) / deviation**2  # the sum bounds the difference
    errors = _MEAN_COST * wrong_mean * correlation + _VARIANCE_COST * wrong_variance * correlation**2
    return np.minimum(1, errors)


def _require_early_stop(score: Score, pilot: Pilot, tolerance: float) -> None:
    error = _stopping_error(pilot)
    if error > tolerance:
        if score.exact:
            needed = run_pilot(score._replace(t_min=None), len(pilot.mean)).least_log_tau
        else:
            # An edge's error falls as tau. Data that has not begun to show may need any smaller time.
            needed = pilot.least_log_tau + math.log(SUGGESTED_SHARE * tolerance / error)
        raise ValueError(
            f"the noise at t_min = {score.t_min:g} still blurs the data, so samples would be off by about "
            f"{error:.1g} in total variation; {earlier_end(score, needed)}, or raise the tolerance to allow that error"
        )


def _stopping_error(pilot: Pilot) -> float:
    """Estimate the total variation that stopping where the pilot did would leave, at the rate of a density's edge.

    Once data is resolved, the eigenvalues of the response add up to the dimension of its support, and their sum has
    stopped growing. So the error is read from how far either of these fails.
    """
    traces = len(pilot.mean) * pilot.response
    trace = traces[-1]
    dimension = np.maximum(1, np.ceil(trace - _DIMENSION_SLACK))
    shortfall = 1 - trace / dimension

    at_twice_the_noise = np.interp(-pilot.least_log_tau - math.log(2), -pilot.log_tau, traces)
    growth = (trace - at_twice_the_noise) / dimension
    return float(np.maximum(_SHORTFALL_COST * shortfall, _GROWTH_COST * growth))
