"""Processes that preserve the variance: m^2 + sigma^2 = 1.

Each solves ``dX = -beta_t X dt + sqrt(2 beta_t) dB`` for some rate beta. Its *level* is the integral of beta over
[0, t], which is the time that beta = 1 would have needed. Then m = exp(-level).
"""

import math
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from ..scales import Rates, Scales
from .base import Process

# The levels from which float64 has m = 0, since exp(-746) < 2^-1075, and sigma = 1, since exp(-2 * 20) < 2^-54.
_MEAN_UNDERFLOWS = 746.0
_NOISE_SATURATES = 20.0


class Preserving(Process):
    """A process that is given by its rate and its level."""

    @abstractmethod
    def beta(self, t: np.ndarray) -> np.ndarray:
        """Evaluate the rate."""

    @abstractmethod
    def level(self, t: np.ndarray, ceiling: float = math.inf) -> np.ndarray:
        """Integrate the rate. A level past the ceiling may come back as infinity, which can save work."""

    @abstractmethod
    def time_at(self, level: float) -> float:
        """Invert `level`. For a level that is never reached, the result is ``end`` or later."""

    def scales(self, t: np.ndarray) -> Scales:
        """Compute the scales from the level."""
        return scales_at_level(self.level(t, _MEAN_UNDERFLOWS))

    def scales_since(self, t: np.ndarray, since: np.ndarray) -> Scales:
        """Compute a step's scales from the level that it gains."""
        return scales_at_level(np.maximum(self.level(t) - self.level(since), 0))

    def noise_scale(self, t: np.ndarray) -> np.ndarray:
        """Compute sigma. It settles long before m does, so beta need not be integrated as far."""
        return scales_at_level(self.level(t, _NOISE_SATURATES)).sigma

    def rates(self, t: np.ndarray) -> Rates:
        """Differentiate m = exp(-level) and sigma^2 = 1 - m^2."""
        m = self.scales(t).m
        m_rate = np.where(m == 0, 0.0, -self.beta(t) * m)  # beta may have no limit at t = infinity
        return Rates(m_rate, -2 * m * m_rate)

    def log_tau(self, t: np.ndarray) -> np.ndarray:
        """Compute log(sigma / m) from the level, which stays finite where m underflows."""
        level = self.level(t)
        with np.errstate(divide="ignore"):
            return level + np.log(scales_at_level(level).sigma)

    def scales_at(self, log_tau: np.ndarray) -> Scales:
        """Find the scales of a given ratio."""
        return unit_scales(log_tau)

    def time_of(self, log_tau: float) -> float:
        """Invert `log_tau`."""
        return self.time_at(float(_level_at(log_tau)))


def scales_at_level(level: np.ndarray) -> Scales:
    """Compute m = exp(-level) and sigma^2 = 1 - m^2, in forms that do not cancel at a small level."""
    variance = -np.expm1(-2 * np.minimum(level, _NOISE_SATURATES))
    return Scales(m=np.exp(-level), sigma=np.sqrt(variance), fall=-np.expm1(-level))


def unit_scales(log_tau: ArrayLike) -> Scales:
    """Find the scales that have a given ratio and m^2 + sigma^2 = 1."""
    return scales_at_level(_level_at(log_tau))


def _level_at(log_tau: ArrayLike) -> np.ndarray:
    """Solve tau^2 = exp(2 level) - 1 for the level."""
    with np.errstate(invalid="ignore"):  # for NaN
        return np.logaddexp(0, 2 * np.asarray(log_tau, dtype=float)) / 2
