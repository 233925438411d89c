"""The clock, from which a network reads every function of time.

The network computes one value from t, which is log tau = log(sigma_t / m_t). Everything else that depends on time, such
as 1 / sigma or the choice of a band, is a function of that value. This has two benefits. The scales are gentle
functions of log tau over any number of decades, so their fits are small. And an error in log tau is only a slightly
different time, at which all the parts of the network still agree with each other.

**What the networks assume of m and sigma.** Past the clock, they are the scales with m^2 + sigma^2 = 1 that have this
tau; `normalising` brings any other process to that form. Some ranges and tolerances, in this package and in
`compact.diffused`, rest on two consequences:

- Both are at most 1. So the data stays in the cube, and a length that is out of reach in units of 1 is also out of
  reach in units of sigma. Several clamps cut x on that ground, before it is divided by sigma.
- As tau grows, m falls and sigma rises. Once tau is past 1 / eps, sigma is within about eps of 1, and the clock may
  stop.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...diffusion.processes.preserving import unit_scales
from ...diffusion.scales import Scales
from ...diffusion.schedule import Schedule
from ...network.parts import part
from ..algebra.approximation import smooth, smooth_known
from ..algebra.arithmetic import dot
from ..algebra.expression import Expression
from ..algebra.fitting import Function
from ..algebra.piecewise_linear import clamp, maximum

# Each part of a network stays valid this far past its own times, in log tau. That covers the clock's error, and gives
# switches room. It is a choice: a wider margin lengthens every band, and a narrower one needs a finer clock.
MARGIN = 0.01

# This bounds both 1 / m while tau <= 1, and 1 / sigma while tau >= 1. Each is largest at tau = 1, where m = sigma. The
# first factor covers `MARGIN`, and the errors of what is read from the clock.
INVERSE_SCALE_BOUND = 1.06 * math.sqrt(2)

_UNSHRUNK_SHARE = 1 / 2  # The error of v = x / m is split evenly between the fit of 1 / m and the product.
_LAST_INVERSE_TAU = 2  # 1 / tau is needed only up to log tau = 0. Its fit runs to here, as a margin.
_RANGE_MARGIN = 1.001  # This keeps a fit's interval from being empty when its argument hardly varies.
_SAMPLES = 1000  # `Clock.sampled_scales` then steps by under 0.05 in log tau, even over 20 decades.


class ClockRange(NamedTuple):
    """The time at which a clock stops, and log tau at its first time and at that one."""

    last_time: float
    lo: float
    hi: float


class NoiseInCells(NamedTuple):
    """The noise tau in units of one level's cells, and its inverse."""

    tau: Expression
    inverse: Expression


def clock_range(schedule: Schedule, t_min: float, t_max: float, eps: float) -> ClockRange:
    """Find the range of a clock. It stops at tau = 1 / eps, where m is below eps and the data is all but lost."""
    settled = schedule.time_of(math.log(1 / eps))
    last_time = min(
        t_max, max(settled, 2 * t_min)
    )  # The range is not empty even if t_min is later than that.
    lo, hi = _log_tau(schedule, np.array([t_min, last_time]), eps).tolist()
    return ClockRange(last_time, lo, hi)


def _log_tau(schedule: Schedule, t: np.ndarray, eps: float) -> np.ndarray:
    """Compute log tau, but cap it at 1 past the clock's stop, so that a very late t_min overflows nothing."""
    return np.minimum(schedule.log_tau(t), 1 + math.log(1 / eps))


def schedule_fit(
    schedule: Schedule, f: Function, t: Expression, eps: float | Function, interval: tuple[float, float]
) -> Expression:
    """Fit a function of the time that comes from a schedule.

    A table of betas or a pair of formulas may have kinks and sudden changes, so its fit is searched for misses.
    """
    if schedule.follows_beta:
        return smooth_known(f, t, eps, interval)
    return smooth(lambda t: f(np.clip(t, *interval)), t, eps, interval)


class Clock:
    """The value log tau inside a network, and the functions of time that are read from it.

    Parameters
    ----------
    log_tau
        One value. The clock cuts it to [lo, hi], widened by `MARGIN`.
    lo, hi
        The range of log tau.
    eps
        The relative accuracy of what is read from the clock.
    """

    def __init__(self, log_tau: Expression, lo: float, hi: float, eps: float) -> None:
        self.log_tau = clamp(log_tau, lo - MARGIN, hi + MARGIN)
        self.lo, self.hi = lo, hi
        self.eps = eps

    @classmethod
    @part("clock")
    def from_time(cls, t: Expression, schedule: Schedule, t_min: float, t_max: float, eps: float) -> Clock:
        """Make the clock of a network that has t as an input. An error of eps in log tau is a relative one in tau."""
        times = clock_range(schedule, t_min, t_max, eps)
        error = min(eps, MARGIN)
        interval = t_min, times.last_time
        log_tau = schedule_fit(schedule, lambda t: _log_tau(schedule, t, eps), t, error, interval)
        return cls(log_tau, times.lo, times.hi, eps)

    def sampled_scales(self) -> Scales:
        """Give m and sigma at many times that span the clock's range, from which to find the range of a formula."""
        return unit_scales(np.linspace(self.lo, self.hi, _SAMPLES))

    @part("clock")
    def read(
        self, f: Callable[[Scales], np.ndarray], lo: float = -math.inf, hi: float = math.inf
    ) -> Expression:
        """Build a positive function of m and sigma, to the relative error eps while log tau is in [lo, hi].

        The result is constant outside that interval, so a shorter one saves weights.
        """

        def value(log_tau: np.ndarray) -> np.ndarray:
            return f(unit_scales(log_tau))

        def tolerance(log_tau: np.ndarray) -> np.ndarray:
            return self.eps * value(log_tau)

        interval = max(lo, self.lo) - 2 * MARGIN, min(hi, self.hi) + 2 * MARGIN
        return smooth_known(value, self.log_tau, tolerance, interval).hold()

    @cached_property
    def inverse_sigma(self) -> Expression:
        """1 / sigma at all times. It is built once, however many parts read it."""
        return self.read(lambda scales: 1 / scales.sigma)

    @part("clock")
    def unshrunk(self, x: Expression, last: float) -> Expression:
        """Build v = x / m, to within eps times the least tau, while log tau <= last.

        It is computed as ``x + x (1 / m - 1)``, whose product is small at the early times that need the accuracy.
        """

        def excess(log_tau: np.ndarray) -> np.ndarray:
            scales = unit_scales(log_tau)
            return scales.fall / scales.m

        error = _UNSHRUNK_SHARE * self.eps * math.exp(self.lo)
        interval = self.lo - MARGIN, min(last, self.hi) + 2 * MARGIN
        growth = smooth_known(excess, self.log_tau, error / max(x.bound, 1), interval).hold()
        return dot(x[..., None], growth[None], error, plus=x).hold()

    def in_cells(self, cell: float, last: float, error: float) -> NoiseInCells:
        """Build tau / cell and its inverse, while log tau <= last.

        The recurrence amplifies any disagreement between the two. So the first is computed from the second, to within
        ``error``, and not read from the clock.
        """
        least_inverse = cell * math.exp(-last - 2 * MARGIN)
        inverse = maximum(self._inverse_tau * cell, least_inverse).hold()
        interval = float(inverse.lo), float(inverse.hi) * _RANGE_MARGIN
        tau = smooth_known(np.reciprocal, inverse, error, interval).hold()
        return NoiseInCells(tau, inverse)

    def ramp(self, start: float, end: float) -> Expression:
        """Build a ramp that is exactly 0 until log tau reaches ``start``, and exactly 1 from ``end`` on."""
        return clamp((self.log_tau - start) / (end - start), 0, 1)

    @cached_property
    def _inverse_tau(self) -> Expression:
        """1 / tau at short times, which all levels share."""
        return self.read(lambda scales: 1 / scales.tau, hi=_LAST_INVERSE_TAU)
