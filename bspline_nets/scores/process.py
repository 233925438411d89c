"""What the tools that take a score need to know of a forward process, beyond its scales.

They assume only that ``x_t = m x_0 + sigma z`` for a standard normal z, and that the noise ``tau = sigma / m`` grows
with the time.
"""

from typing import NamedTuple

import numpy as np

from ..diffusion.scales import Scales
from ..diffusion.schedule import Schedule

_SAMPLES = 1000  # The ranges only size clamps and products, which have margins, so sampled extremes will do.


class DeviationRange(NamedTuple):
    """The least and the most of `normal_deviation` between two times."""

    least: float
    most: float


def normal_deviation(scales: Scales) -> np.ndarray:
    """Return ``sqrt(m^2 + sigma^2)``, the deviation that x_t has if the data is standard normal.

    Any p_t nears the normal law of this deviation as tau grows, so the reverse process starts from that law.
    """
    return np.hypot(scales.m, scales.sigma)


def deviation_range(schedule: Schedule, t_min: float, t_max: float) -> DeviationRange:
    """Find the extremes of `normal_deviation` at times that are evenly spaced in t and in log t."""
    if schedule.preserves_variance:
        return DeviationRange(1.0, 1.0)
    times = np.concatenate([np.linspace(t_min, t_max, _SAMPLES), np.geomspace(t_min, t_max, _SAMPLES)])
    deviations = normal_deviation(schedule.scales(np.clip(times, t_min, t_max)))
    return DeviationRange(float(deviations.min()), float(deviations.max()))
