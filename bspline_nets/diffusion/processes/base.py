"""What every forward process computes."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..scales import Rates, Scales


class Process(ABC):
    """A process ``x_t = m x_0 + sigma z`` in which tau = sigma / m grows with t.

    `Schedule` checks the times first. So they are float64 arrays of any shape, within ``[0, end]`` or NaN.

    Attributes
    ----------
    end
        The last time at which the process is defined.
    key
        Two processes with equal keys have the same scales at the times that both allow.
    arguments
        What it was made from, by name and in the types of JSON. A name alone makes some processes.
    """

    end: float
    key: Hashable
    arguments: dict[str, Any]

    @abstractmethod
    def scales(self, t: np.ndarray) -> Scales:
        """Compute m, sigma and 1 - m."""

    @abstractmethod
    def rates(self, t: np.ndarray) -> Rates:
        """Differentiate m and sigma^2."""

    @abstractmethod
    def scales_at(self, log_tau: np.ndarray) -> Scales:
        """Find the scales of a given ratio, even if no time has that ratio."""

    @abstractmethod
    def time_of(self, log_tau: float) -> float:
        """Invert `log_tau`. For a value that is never reached, the result is ``end`` or later."""

    def log_tau(self, t: np.ndarray) -> np.ndarray:
        """Compute log(sigma / m). A process whose m can underflow needs a better way."""
        m, sigma, _ = self.scales(t)
        with np.errstate(divide="ignore"):
            return np.log(sigma) - np.log(m)

    def noise_scale(self, t: np.ndarray) -> np.ndarray:
        """Compute sigma alone."""
        return self.scales(t).sigma

    def scales_since(self, t: np.ndarray, since: np.ndarray) -> Scales:
        """Compute the scales of the step from one earlier time, at which m is not 0, to each t."""
        start = self.scales(since)
        now = self.scales(t)
        # The step adds the variance sigma_t^2 - (m_t / m_s)^2 sigma_s^2, which is sigma_t^2 (1 - tau_s^2 / tau_t^2).
        new_share = -np.expm1(2 * (self.log_tau(since) - self.log_tau(t)))
        lost = now.fall - start.fall if start.m > 1 / 2 else start.m - now.m
        return Scales(now.m / start.m, now.sigma * np.sqrt(np.maximum(new_share, 0)), lost / start.m)
