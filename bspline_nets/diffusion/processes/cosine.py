"""The cosine schedule of Nichol and Dhariwal, "Improved denoising diffusion probabilistic models" (2021).

An angle turns at a steady speed from a small first value to a right angle, which it reaches at t = 1:

    angle = (t + s) / (1 + s) pi / 2,    m = cos(angle) / cos(first angle).
"""

import math

import numpy as np

from ..scales import Rates, Scales
from .preserving import Preserving, scales_at_level

_OFFSET = 0.008  # their s, which keeps beta positive at t = 0
_SPEED = math.pi / 2 / (1 + _OFFSET)
_FIRST_ANGLE = _SPEED * _OFFSET
_FIRST_SINE = math.sin(_FIRST_ANGLE)
_FIRST_COSINE = math.sin(_SPEED)  # written as `_cosine` computes it, so that m starts at exactly 1


class Cosine(Preserving):
    """The cosine schedule."""

    def __init__(self) -> None:
        self.end = 1.0
        self.key = "cosine"
        self.arguments = {}

    def scales(self, t: np.ndarray) -> Scales:
        """Compute m from the angle that is left to turn, and an early 1 - m from the angle that has been turned."""
        m = _cosine(t) / _FIRST_COSINE
        half_turn = _SPEED * t / 2
        # cos(a) - cos(a + 2h) = 2 sin(a + h) sin(h)
        early_fall = 2 * np.sin(_FIRST_ANGLE + half_turn) * np.sin(half_turn) / _FIRST_COSINE
        fall = np.where(m > 1 / 2, early_fall, 1 - m)
        return Scales(m, np.sqrt(fall * (1 + m)), fall)

    def rates(self, t: np.ndarray) -> Rates:
        """Differentiate the cosine itself, since beta is infinite at the end."""
        m_rate = -_SPEED * _sine(t) / _FIRST_COSINE
        return Rates(m_rate, -2 * m_rate * _cosine(t) / _FIRST_COSINE)

    def beta(self, t: np.ndarray) -> np.ndarray:
        """Evaluate -m' / m."""
        with np.errstate(divide="ignore"):
            return _SPEED * _sine(t) / _cosine(t)

    def level(self, t: np.ndarray, ceiling: float = math.inf) -> np.ndarray:
        """Compute -log m."""
        m, _, fall = self.scales(t)
        with np.errstate(divide="ignore"):
            return np.where(m > 1 / 2, -np.log1p(-fall), -np.log(m))

    def time_at(self, level: float) -> float:
        """Solve for the angle that is left to turn, or at early times for the one that has been turned."""
        m, sigma, _ = scales_at_level(np.asarray(level))
        if m < 1 / 2:
            return 1 - math.asin(m * _FIRST_COSINE) / _SPEED
        # The turn's sine is cos(first) (sin(angle) - m sin(first)). Those two terms' squares differ by sigma^2.
        sine = math.hypot(_FIRST_SINE, _FIRST_COSINE * sigma)
        return math.asin(_FIRST_COSINE * sigma**2 / (sine + m * _FIRST_SINE)) / _SPEED


def _sine(t: np.ndarray) -> np.ndarray:
    return np.sin(_FIRST_ANGLE + _SPEED * t)


def _cosine(t: np.ndarray) -> np.ndarray:
    """Compute the angle's cosine as a sine, which keeps its relative accuracy near t = 1 and is 0 there."""
    return np.sin(_SPEED * (1 - t))
