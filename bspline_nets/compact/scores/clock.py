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
_LAST_INVERSE_TAU = 2  # The fit of 1 / tau runs at least to this log tau, so that most levels can share it.
_HIDING = 4  # Noise of this many times the data's extent hides it. It is a margin.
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
    # The range is not empty even if t_min is later than that.
    last_time = min(t_max, max(settled, 2 * t_min))
    lo, hi = _log_tau(schedule, np.array([t_min, last_time]), eps).tolist()
    return ClockRange(last_time, lo, hi)


def _log_tau(schedule: Schedule, t: np.ndarray, eps: float) -> np.ndarray:
    """Compute log tau, but cap it at 1 past the clock's stop, so that a very late t_min overflows nothing."""
    return np.minimum(schedule.log_tau(t), 1 + math.log(1 / eps))


def schedule_fit(
    schedule: Schedule,
    f: Function,
    t: Expression,
    eps: float | Function,
    interval: tuple[float, float],
    layer_price: float = 0,
) -> Expression:
    """Fit a function of the time that comes from a schedule.

    A table of betas or a pair of formulas may have kinks and sudden changes, so its fit is searched for misses.
    """
    if schedule.follows_beta:
        return smooth_known(f, t, eps, interval, layer_price)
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
    layer_price
        The number of weights that a fit on the network's longest path may spend to save one layer.
    """

    def __init__(self, log_tau: Expression, lo: float, hi: float, eps: float, layer_price: float = 0) -> None:
        self.log_tau = clamp(log_tau, lo - MARGIN, hi + MARGIN)
        self.lo, self.hi = lo, hi
        self.eps = eps
        self.layer_price = layer_price
        self._inverse_taus: dict[float, Expression] = {}

    @classmethod
    @part("clock")
    def from_time(
        cls,
        t: Expression,
        schedule: Schedule,
        t_min: float,
        t_max: float,
        eps: float,
        extent: float = 1,
        layer_price: float = 0,
    ) -> Clock:
        """Make the clock of a network that has t as an input. An error of eps in log tau is a relative one in tau.

        Data that reaches to ``extent`` moves that many times as fast as data in the cube, and is lost that much later.
        """
        finer = eps / extent
        times = clock_range(schedule, t_min, t_max, finer)

        def error(t: np.ndarray) -> np.ndarray:
            # Once the noise hides the data, everything changes only as 1 / tau.
            tau = np.exp(_log_tau(schedule, np.clip(t, t_min, times.last_time), finer))
            return np.minimum(finer * np.maximum(tau / (_HIDING * extent), 1), MARGIN / 2)

        interval = t_min, times.last_time
        log_tau = schedule_fit(
            schedule, lambda t: _log_tau(schedule, t, finer), t, error, interval, layer_price
        )
        return cls(log_tau, times.lo, times.hi, eps, layer_price)

    def sampled_scales(self) -> Scales:
        """Give m and sigma at many times that span the clock's range, from which to find the range of a formula."""
        return unit_scales(np.linspace(self.lo, self.hi, _SAMPLES))

    @part("clock")
    def read(
        self,
        f: Callable[[Scales], np.ndarray],
        lo: float = -math.inf,
        hi: float = math.inf,
        layer_price: float = 0,
    ) -> Expression:
        """Build a positive function of m and sigma, to the relative error eps while log tau is in [lo, hi].

        The result is constant outside that interval, so a shorter one saves weights.
        """

        def value(log_tau: np.ndarray) -> np.ndarray:
            return f(unit_scales(log_tau))

        def tolerance(log_tau: np.ndarray) -> np.ndarray:
            return self.eps * value(log_tau)

        interval = max(lo, self.lo) - 2 * MARGIN, min(hi, self.hi) + 2 * MARGIN
        return smooth_known(value, self.log_tau, tolerance, interval, layer_price).hold()

    @cached_property
    def inverse_sigma(self) -> Expression:
        """1 / sigma at all times. It is built once, however many parts read it."""
        return self.read(lambda scales: 1 / scales.sigma)

    @part("clock")
    def unshrunk(self, x: Expression, last: float, first: float = -math.inf) -> Expression:
        """Build v = x / m while log tau is in [first, last], to within eps times the least such tau.

        It is computed as ``x + x (1 / m - 1)``, whose product is small at the early times that need the accuracy.
        """

        def excess(log_tau: np.ndarray) -> np.ndarray:
            scales = unit_scales(log_tau)
            return scales.fall / scales.m

        first = max(first, self.lo)
        error = _UNSHRUNK_SHARE * self.eps * math.exp(first)
        interval = first - MARGIN, min(last, self.hi) + 2 * MARGIN
        growth = smooth_known(
            excess, self.log_tau, error / max(x.bound, 1), interval, self.layer_price
        ).hold()
        return dot(x[..., None], growth[None], error, plus=x).hold()

    def in_cells(self, cell: float, last: float, error: float) -> NoiseInCells:
        """Build tau / cell and its inverse, while log tau <= last.

        The recurrence amplifies any disagreement between the two. So the first is computed from the second, to within
        ``error``, and not read from the clock.
        """
        least_inverse = cell * math.exp(-last - 2 * MARGIN)
        inverse = maximum(self._inverse_tau(last) * cell, least_inverse).hold()
        interval = float(inverse.lo), float(inverse.hi) * _RANGE_MARGIN
        tau = smooth_known(np.reciprocal, inverse, error, interval).hold()
        return NoiseInCells(tau, inverse)

    def ramp(self, start: float, end: float) -> Expression:
        """Build a ramp that is exactly 0 until log tau reaches ``start``, and exactly 1 from ``end`` on."""
        return clamp((self.log_tau - start) / (end - start), 0, 1)

    def _inverse_tau(self, last: float) -> Expression:
        """Give 1 / tau while log tau <= last."""
        hi = max(last, _LAST_INVERSE_TAU)
        if hi not in self._inverse_taus:
            self._inverse_taus[hi] = self.read(
                lambda scales: 1 / scales.tau, hi=hi, layer_price=self.layer_price
            )
        return self._inverse_taus[hi]
