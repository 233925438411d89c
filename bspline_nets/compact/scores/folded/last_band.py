"""The last band, which lasts from the time when the noise is as wide as the spline's box.

Its grid has so few points that nothing is folded, and so the remaining noise tau_1 may grow without end. Let y_j be the
points, measured from the box's centre, and c_j their masses. Let ``xi = (v - centre) / tau``, which stays of order 1,
and ``g = tau^2 / tau_1^2``, which falls to 1. Apart from the factor exp(-g |xi|^2 / 2), point j has the weight

    w_j = exp(log c_j + y_j . (g xi / tau) - |y_j|^2 g / (2 tau^2)).

If Y is the average of the y_j with those weights, then

    pull = g Y / tau - g xi    and    x0 = centre + g Y - tau_0^2 (g xi / tau).

Neither divides by m or subtracts large numbers, so both hold up to m = 0.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ....diffusion.processes.preserving import unit_scales
from ....diffusion.scales import Scales
from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import dot, multiply
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp
from ..clock import MARGIN, Clock
from .bands import Band, Layout
from .cuts import LOG_ROOT_TWO_PI
from .extents import SPARE_DEVIATIONS
from .grids import band_grid
from .softmax import softmax_of_grid

_STEP_SHARE = 1 / 2  # Each fit and product here has this share of the relative error. It is a choice.


class LastPart:
    """The whole spline in the last band. It is a `Part`.

    Its lengths are in units of tau at the band's start, so that its sizes do not depend on the box.
    """

    @part("last band")
    def __init__(self, layout: Layout, band: Band, x: Expression, clock: Clock) -> None:
        self._layout = layout
        self._band = band
        self._clock = clock
        self._eps = _STEP_SHARE * clock.eps
        self._unit = math.exp(band.start)
        self._centre = layout.density.box.mean(axis=1)
        self._grid = band_grid(layout, band)
        y = layout.spacing * self._grid.indices

        self._xi = self._standardised(x)
        self._g = self._of_tau(self._gain)
        self._g_over_tau = self._of_tau(lambda tau: self._gain(tau) / tau)
        curvature = self._of_tau(lambda tau: self._gain(tau) / tau**2)
        self._tilt = multiply(self._xi, self._g_over_tau, self._eps).hold()

        logs = self._grid.logs + (self._tilt * y).sum() - curvature * (y**2).sum(axis=1) / 2
        self._softmax = softmax_of_grid(logs, clock.eps)
        farthest = np.abs(y).max()
        self._Y = clamp(self._softmax.normalised(self._softmax.weights @ y, 1), -farthest, farthest)

    @part("last band")
    def pulls(self) -> Expression:
        """Build the pull, of shape (1, d)."""
        K = self._layout.budget.K
        pull = dot(self._Y[:, None], self._g_over_tau[None], self._eps, plus=-self._g_xi)
        return clamp(pull, -K, K)[None]

    @part("last band")
    def means(self) -> Expression:
        """Build the mean of x_0, of shape (1, d)."""
        shrinking = self._layout.tau_0**2 * self._tilt
        from_centre = dot(self._Y[:, None], self._g[None], self._eps, plus=-shrinking)
        return clamp(self._centre + self._unit * from_centre, *self._layout.density.box.T)[None]

    @part("last band")
    def logs(self) -> Expression:
        """Build the log of tau^d p(v), of shape (1,)."""
        d = len(self._xi)
        log_height = self._of_tau(lambda tau: d * (np.log(self._gain(tau)) / 2 - LOG_ROOT_TWO_PI))
        left_out = dot(self._xi, self._g_xi, self._eps) / 2
        return (self._softmax.log_total() + self._grid.log_least + log_height - left_out).hold()[None]

    @cached_property
    def _g_xi(self) -> Expression:
        return multiply(self._xi, self._g, self._eps).hold()

    def _gain(self, tau: np.ndarray) -> np.ndarray:
        """Compute g."""
        return 1 / (1 - (self._layout.tau_0 / tau) ** 2)

    def _standardised(self, x: Expression) -> Expression:
        """Build xi as ``(x - m centre) / sigma``. Far from the box, it stops."""
        # tau is at least the box's radius, so the box itself takes up at most one unit of xi.
        reach = self._layout.budget.K + SPARE_DEVIATIONS + 1
        least_sigma = float(unit_scales(self._band.lo - MARGIN).sigma)
        if self._centre.any():
            error = self._eps * least_sigma / np.abs(self._centre).max()
            x = x - self._centre * self._of_tau(lambda tau: self._scales(tau).m, error)
        most_sigma = float(unit_scales(self._band.hi + MARGIN).sigma)
        near_x = clamp(x, -reach * most_sigma, reach * most_sigma)
        inverse_sigma = self._clock.read(lambda scales: 1 / scales.sigma, lo=self._band.lo)
        return clamp(multiply(near_x, inverse_sigma, self._eps), -reach, reach)

    def _scales(self, tau: np.ndarray) -> Scales:
        return unit_scales(np.log(tau * self._unit))

    def _of_tau(self, f: Callable[[np.ndarray], np.ndarray], error: float | None = None) -> Expression:
        """Build a function of tau, in this band's unit."""

        def value(log_tau: np.ndarray) -> np.ndarray:
            return f(np.exp(log_tau - self._band.start))

        return smooth_known(value, self._clock.log_tau, error or self._eps, self._band.valid_range).hold()
