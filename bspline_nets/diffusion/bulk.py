"""Where most of a law lies, as a few of its draws show. Numerical methods take their first steps from this."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .scales import Scales

# A density's `diffuse`, and a function that gives n of its points (n, d), the same ones at every call.
Diffuse = Callable[[np.ndarray, Scales], tuple[np.ndarray, np.ndarray]]
Draws = Callable[[int], np.ndarray]

FEW_DRAWS = 512  # enough to place a law to a few percent, and cheap beside any use of them


class Bulk(NamedTuple):
    """A law's mean (d,), and its largest deviation along an axis. Both are rough, and may miss a rare mode."""

    centre: np.ndarray
    spread: float

    @classmethod
    def of(cls, draws: Draws) -> Bulk:
        """Measure a law. One that is a single point counts as having the spread 1."""
        points = draws(FEW_DRAWS)
        # Exactly 0 for a single point, as the offsets from a rounded mean are not.
        offsets = points - points[0]
        return cls(points.mean(axis=0), float(offsets.std(axis=0).max()) or 1.0)

    def width(self, scales: Scales) -> np.ndarray:
        """Return the spread of ``m x_0 + sigma z``."""
        return np.hypot(scales.m * self.spread, scales.sigma)
