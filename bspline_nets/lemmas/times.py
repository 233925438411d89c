"""What the claims that involve a time share."""

import math

from .claims import Axis

# Lemma B.1's networks change pieces at whole times. After this time m is far below any eps at beta = 1.
_LAST_LANDMARK = 100


def time_axis(t_min: float, t_max: float) -> Axis:
    """Make the axis of a search over t, on which each decade gets as many points."""
    whole_times = range(1, math.ceil(min(t_max, _LAST_LANDMARK)))
    return Axis("t", t_min, t_max, whole_times, linear_below=t_min)
