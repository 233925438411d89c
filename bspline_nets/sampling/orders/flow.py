"""Solve the probability-flow equation accurately, as the reference for a deterministic sampler in any dimension.

Let c be the data's spread. Under any schedule, ``w = x / (m c + sigma)`` is ``(1 - s) x_0 / c + s z`` for
``s = tau / (c + tau)``. It has a size near 1 at every noise and in any units, and its paths obey::

    dw / d log tau = s (1 - s) (mean of z - mean of x_0 / c)

They start from standard normal points at tau = infinity, so they hold exact draws of p_t at every noise.
"""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import scipy  # It loads scipy.integrate, which is slow to import, only when that is first used.

from ...diffusion.density import Density, checked_denoise
from ...diffusion.scales import Scales

_SIZING_DRAWS = 256
# The paths begin where tau is this many times the data's size. One Euler step from infinity then errs by its inverse
# square.
_FAR_NOISE = 1e6
# They end where tau is this share of the data's spread and of its finest detail, with a step to the mean of x_0.
# That errs by about the square.
_LAST_NOISE = 1e-5
_LAST_NOISE_IN_DETAIL = 1e-2
_LONGEST_STEP = 3.0  # in log tau, so that no step passes over a scale at which the data has detail
_LEAST_RELATIVE_ERROR = 1e-13  # near the least that SciPy accepts


class Flow:
    """The paths from standard normal points z (n, d), at the given scales and at the data.

    Attributes
    ----------
    data
        Where the paths end, of shape (n, d).
    """

    def __init__(self, density: Density, z: np.ndarray, wanted: Iterable[Scales], tolerance: float) -> None:
        self._density = density
        draws = density.sample(_SIZING_DRAWS, rng=0)
        spread = float(draws.std(axis=0).max())
        self._first = math.log(_FAR_NOISE * np.abs(draws).max())
        log_taus = {min(_log_tau(scales), self._first) for scales in wanted}
        last_noise = min(_LAST_NOISE * spread, _LAST_NOISE_IN_DETAIL * density.finest_scale)
        last = min(math.log(last_noise), *log_taus)

        self._spread = spread
        self._z = z
        self._mean = checked_denoise(density, z, Scales.of(m=0, sigma=1)).x0
        tau = math.exp(self._first)
        w = (self._mean + tau * z) / (spread + tau)
        self._points = {self._first: w}
        for begin, end in pairwise(sorted({self._first, last, *log_taus}, reverse=True)):
            solution = scipy.integrate.solve_ivp(
                self._slope,
                (begin, end),
                w.ravel(),
                "DOP853",
                t_eval=[end],
                max_step=_LONGEST_STEP,
                rtol=max(tolerance * spread / np.abs(draws).max(), _LEAST_RELATIVE_ERROR),
                atol=tolerance,
            )
            if not solution.success:
                raise ValueError(f"the exact flow of this density cannot be followed: {solution.message}")
            w = self._points[end] = solution.y.reshape(z.shape)
        self.data = self._denoised(last, w)[1]

    def at(self, scales: Scales) -> np.ndarray:
        """Return the points (n, d) at one of the scales that were asked for."""
        log_tau = _log_tau(scales)
        if log_tau > self._first:
            return scales.m * self._mean + scales.sigma * self._z
        return self._points[log_tau] * (scales.m * self._spread + scales.sigma)

    def _denoised(self, log_tau: float, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means of z and of x_0."""
        tau = math.exp(log_tau)
        score, x0 = checked_denoise(self._density, w * (self._spread + tau), Scales.of(m=1, sigma=tau))
        return -tau * score, x0

    def _slope(self, log_tau: float, w: np.ndarray) -> np.ndarray:
        noise, x0 = self._denoised(log_tau, w.reshape(self._z.shape))
        ratio = math.exp(log_tau) / self._spread  # s (1 - s) is ratio / (1 + ratio)^2
        return (ratio / (1 + ratio) ** 2 * (noise - x0 / self._spread)).ravel()


def _log_tau(scales: Scales) -> float:
    return math.log(scales.tau.item())
