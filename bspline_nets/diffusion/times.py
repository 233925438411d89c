"""Users' schedules and time ranges."""

import math

import numpy as np

from ..network.arguments import real
from .schedule import Schedule, as_schedule

ScheduleLike = Schedule | str | float | None


def schedule_until(schedule: ScheduleLike, t_max: float) -> Schedule:
    """A formula need only be a valid schedule up to the last time that is used."""
    return (
        as_schedule(schedule)
        if schedule is None or isinstance(schedule, Schedule)
        else Schedule(schedule, t_max)
    )


def time_range(t_min: float, t_max: float, schedule: ScheduleLike) -> tuple[float, float, Schedule]:
    t_min, t_max = real("t_min", t_min, 0), real("t_max", t_max, 0)
    if t_min >= t_max:
        raise ValueError(f"t_min must be below t_max, but they are {t_min} and {t_max}")
    schedule = schedule_until(schedule, t_max)
    if t_max > schedule.t_max:
        raise ValueError(f"t_max = {t_max} is past the schedule's last time, {schedule.t_max}; lower it")
    return t_min, t_max, schedule


def log_time_rule(t_min: float, t_max: float, nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Times and weights for an integral over t: Gauss rules of this many nodes, on panels of about a decade."""
    span = math.log(t_max / t_min)
    panels, (unit, weights) = math.ceil(span / 2.5), np.polynomial.legendre.leggauss(nodes)
    times = t_min * np.exp(span * (np.arange(panels)[:, None] + (1 + unit) / 2) / panels)
    return times.ravel(), (weights * span / (2 * panels) * times).ravel()
