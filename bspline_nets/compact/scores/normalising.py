"""Any process, reduced to one with m^2 + sigma^2 = 1.

Let r = sqrt(m^2 + sigma^2). Then y = x / r has the scales m / r and sigma / r, whose squares sum to 1, and it has the
same tau. The constructions work on y, and scale back at the end:

    the score at x = (the score at y) / r,    the density at x = (the density at y) / r^d.

Under a schedule that is given by beta, r is 1, and this adds no weights.
"""

import numpy as np

from ...diffusion.processes.preserving import unit_scales
from ...diffusion.schedule import Schedule
from ...network.parts import part
from ...scores.process import deviation_range, normal_deviation
from ..algebra.arithmetic import multiply
from ..algebra.expression import Expression
from ..algebra.piecewise_linear import clamp
from ..algebra.too_fine import TooFine
from .clock import schedule_fit

_FIT_SHARE = 1 / 2  # The error of y is split evenly between the fit of 1 / r and the product.
_PRODUCT_ROUNDING = np.finfo(float).eps  # This is about a product's rounding, relative to its largest value.


class Normaliser:
    """The way from x to y = x / r and back, inside a network.

    Parameters
    ----------
    t
        The network's input for the time.
    schedule, t_min, t_max
        The process, and the times to serve.
    reach
        Past this magnitude, an entry of y need not be accurate.
    eps
        The error of y, in deviations of its noise.
    """

    def __init__(
        self, t: Expression, schedule: Schedule, t_min: float, t_max: float, reach: float, eps: float
    ) -> None:
        self._t = t
        self._schedule = schedule
        self._times = t_min, t_max
        self._reach = reach
        self._eps = eps
        self._deviations = deviation_range(schedule, t_min, t_max)
        self._least_noise = float(self._noise(np.array(t_min)))
        self._inverse = None if schedule.preserves_variance else self._fitted_inverse()

    def require_float64(self) -> None:
        """Raise `TooFine` if the product that gives y would round by more than eps allows."""
        rounding = _PRODUCT_ROUNDING * self._reach * self._deviations.most / self._deviations.least
        if self._inverse is not None and rounding > self._eps * self._least_noise:
            raise TooFine(
                "float64 cannot honour any eps over so wide a range of sigma; bring the times closer"
            )

    @part("normalising")
    def to_unit(self, x: Expression) -> Expression:
        """Build y."""
        if self._inverse is None:
            return x
        farthest = self._reach * self._deviations.most
        error = (1 - _FIT_SHARE) * self._eps * self._least_noise
        return multiply(clamp(x, -farthest, farthest), self._inverse, error).hold()

    @part("normalising")
    def from_unit(self, values: Expression, error: float) -> Expression:
        """Divide by r, to within error / r. Its fit adds a relative error of under eps."""
        if self._inverse is None:
            return values
        return multiply(values.hold(), self._inverse, error / self._deviations.most)

    @part("normalising")
    def _fitted_inverse(self) -> Expression:
        """Build 1 / r. It is read from t, since r may go on changing after the clock has stopped."""

        def inverse(t: np.ndarray) -> np.ndarray:
            return 1 / normal_deviation(self._schedule.scales(np.clip(t, *self._times)))

        def tolerance(t: np.ndarray) -> np.ndarray:
            return _FIT_SHARE * self._eps * self._noise(t) / self._reach * inverse(t)

        return schedule_fit(self._schedule, inverse, self._t, tolerance, self._times).hold()

    def _noise(self, t: np.ndarray) -> np.ndarray:
        """Give sigma / r."""
        return unit_scales(self._schedule.log_tau(np.clip(t, *self._times))).sigma
