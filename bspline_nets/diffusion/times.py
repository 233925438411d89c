"""Read the schedule and the range of times that a user gave, and integrate over such a range."""

import math

import numpy as np

from ..splines.basis import gauss_panels
from ..support.arguments import real
from .processes.names import name_in
from .schedule import Schedule, as_schedule

# What a ``schedule=`` argument takes: a schedule, its name, its beta as a formula or a number, or None for beta = 1.
ScheduleLike = Schedule | str | float | None

_WIDEST_PANEL = 2.5  # in log t, which is a little over a decade

_USUAL_LAST_TIME = 10.0  # At beta = 1, m is then 5e-5.
_USUAL_LAST_TAU = 1e3  # The data then moves x_t by a thousandth of the noise.
_HARDLY_MORE = 1e-6  # in log tau; it is a choice, far above rounding and far below what any result shows


def schedule_until(schedule: ScheduleLike, t_max: float) -> Schedule:
    """Read a ``schedule=`` argument. A formula need only be valid up to ``t_max``, the last time that is used."""
    if schedule is None or isinstance(schedule, Schedule) or name_in(schedule):
        return as_schedule(schedule)
    return Schedule(schedule, t_max)


def usual_last_time(schedule: ScheduleLike) -> float:
    """Choose a score network's t_max for a user who gives none.

    >>> usual_last_time(None), usual_last_time("flow"), usual_last_time("edm")
    (10.0, 1.0, 1000.0)
    """
    schedule = schedule_until(schedule, _USUAL_LAST_TIME)
    if schedule.follows_beta:
        return min(schedule.t_max, _USUAL_LAST_TIME)
    if schedule.t_max < math.inf:
        return schedule.t_max
    t = schedule.time_of(math.log(_USUAL_LAST_TAU))
    return float(f"{t:.3g}")  # Users see this time, and type it.


def usual_first_time(schedule: Schedule, log_tau: float) -> float:
    """Find a positive time with at most this noise. If even t = 0 has more, find one that has hardly more than that."""
    return schedule.time_of(max(log_tau, float(schedule.log_tau(0.0)) + _HARDLY_MORE))


def time_range(t_min: float, t_max: float, schedule: ScheduleLike) -> tuple[float, float, Schedule]:
    """Check that 0 < t_min < t_max and that the schedule lasts that long. Return all three, converted."""
    t_min = real("t_min", t_min, 0)
    t_max = real("t_max", t_max, 0)
    if t_min >= t_max:
        raise ValueError(f"t_min must be below t_max, but they are {t_min} and {t_max}")
    schedule = schedule_until(schedule, t_max)
    if t_max > schedule.t_max:
        raise ValueError(f"t_max = {t_max} is past the schedule's last time, {schedule.t_max}; lower it")
    return t_min, t_max, schedule


def log_time_rule(t_min: float, t_max: float, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return times and weights for an integral over t: Gauss rules of this many nodes, on equal panels in log t."""
    return log_time_panels(log_time_edges(t_min, t_max), nodes)


def log_time_edges(t_min: float, t_max: float) -> np.ndarray:
    """Cut the range of log t into equal panels."""
    lo, hi = math.log(t_min), math.log(t_max)
    return np.linspace(lo, hi, 1 + math.ceil((hi - lo) / _WIDEST_PANEL))


def log_time_panels(edges: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return times and weights for an integral over t, from a Gauss rule on each panel between these edges in log t."""
    log_times, weights = gauss_panels(edges, nodes)
    times = np.exp(log_times)
    return times, weights * times  # since dt = t d(log t)
