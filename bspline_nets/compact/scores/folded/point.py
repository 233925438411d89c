"""The point x as a spline's circuits see it: as v = x / m, beside the spline's box."""

import math
from functools import cached_property

import numpy as np

from ....diffusion.processes.preserving import unit_scales
from ...algebra.arithmetic import dot
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp
from ..clock import MARGIN, Clock
from .budget import Budget
from .extents import SPARE_DEVIATIONS

_SAMPLES = 1000  # The range of x is found from this many times.


class Point:
    """The point in the times with log tau in [lo, hi].

    Each stretch of time has a `Point` of its own. Early on 1 / m is so near 1 that v takes only a few layers, and
    later v need not be as accurate.

    Attributes
    ----------
    v : Expression
        It is x / m, of shape (d,). Far from the box, it stops.
    """

    def __init__(
        self, x: Expression, box: np.ndarray, clock: Clock, budget: Budget, lo: float, hi: float
    ) -> None:
        self._lower, self._upper = box.T
        self._clock = clock
        self._budget = budget
        self._times = lo, hi

        m, sigma, _ = unit_scales(np.linspace(lo - MARGIN, hi + MARGIN, _SAMPLES)[:, None])
        reach = (budget.K + SPARE_DEVIATIONS) * sigma
        near_x = clamp(x, (m * self._lower - reach).min(axis=0), (m * self._upper + reach).max(axis=0))
        self.v = clock.unshrunk(near_x, hi, first=lo)

    @cached_property
    def homeward(self) -> Expression:
        """The direction to the box along each axis. It is 0 inside, and -1 or 1 from the least tau outside on."""
        to_box = (self._lower - self.v).relu() - (self.v - self._upper).relu()
        return clamp(to_box * math.exp(-self._times[0]), -1, 1)

    def mean(self, pull: Expression) -> Expression:
        """Build the mean of x_0 from the pull (d,), by Tweedie's formula ``v + tau pull``."""
        error = self._clock.eps * self._budget.x0_scale
        mean = dot(pull.hold()[:, None], self._tau[None], error, plus=self.v)
        return clamp(mean, self._lower, self._upper)

    @cached_property
    def _tau(self) -> Expression:
        return self._clock.read(lambda scales: scales.tau, *self._times)
