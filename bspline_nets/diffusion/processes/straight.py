"""The two processes with sigma = t, in which each point moves on a straight line.

They copy t by taking its magnitude, so that t = -0.0 gives no negative sigma.
"""

import math

import numpy as np

from ..scales import Rates, Scales
from .base import Process


class Exploding(Process):
    """m = 1 and sigma = t.

    It is the choice of Karras et al., "Elucidating the design space of diffusion-based generative models" (2022).
    """

    def __init__(self) -> None:
        self.end = math.inf
        self.key = "edm"
        self.arguments = {}

    def scales(self, t: np.ndarray) -> Scales:
        """Give 1, t and 0."""
        zero = _constant(0, t)
        return Scales(m=zero + 1, sigma=np.abs(t), fall=zero)

    def rates(self, t: np.ndarray) -> Rates:
        """Differentiate 1 and t^2."""
        return Rates(_constant(0, t), 2 * t)

    def scales_at(self, log_tau: np.ndarray) -> Scales:
        """Use that tau = t."""
        with np.errstate(over="ignore"):
            return self.scales(np.exp(log_tau))

    def time_of(self, log_tau: float) -> float:
        """Use that tau = t."""
        return float(self.scales_at(np.asarray(log_tau)).sigma)


class Flow(Process):
    """m = 1 - t and sigma = t: flow matching, with the data at t = 0 and the noise at t = 1."""

    def __init__(self) -> None:
        self.end = 1.0
        self.key = "flow"
        self.arguments = {}

    def scales(self, t: np.ndarray) -> Scales:
        """Give 1 - t, t and t."""
        return Scales(m=1 - t, sigma=np.abs(t), fall=np.abs(t))

    def rates(self, t: np.ndarray) -> Rates:
        """Differentiate 1 - t and t^2."""
        return Rates(_constant(-1, t), 2 * t)

    def scales_at(self, log_tau: np.ndarray) -> Scales:
        """Compute m = 1 / (1 + tau) and sigma = tau / (1 + tau), each without a subtraction."""
        with np.errstate(over="ignore"):
            m = 1 / (1 + np.exp(log_tau))
            sigma = 1 / (1 + np.exp(-log_tau))
        return Scales(m, sigma, fall=sigma.copy())

    def time_of(self, log_tau: float) -> float:
        """Use that sigma = t."""
        return float(self.scales_at(np.asarray(log_tau)).sigma)


def _constant(value: float, t: np.ndarray) -> np.ndarray:
    """Give a value at each time, and NaN at a NaN."""
    return np.where(np.isnan(t), np.nan, value)
