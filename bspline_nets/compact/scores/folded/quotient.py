"""The pull of the direct patches, from their sums p and tau grad p.

    pull = tau grad p / (p + floor).

The *floor* is the sums' absolute error, so the denominator spans many decades. The quotient is therefore taken by
logarithms. A slope may be negative, but with the pull cut to [-K, K], ``p + slope / (K + 1)`` is not:

    pull = (K + 1) (exp(log(p + slope / (K + 1)) - log p) - 1).
"""

import math

import numpy as np

from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.expression import Expression, concatenate
from ...algebra.piecewise_linear import clamp
from ..clock import Clock
from .bands import Layout
from .point import Point

# The places where p is under a level hold at most that level times their volume in mass. So below the inverse of that
# volume, an error in log p may grow as 1 / sqrt(p). The noise widens the box by at most about this factor on each axis.
_WIDENING = 4
_COARSEST_LOG_ERROR = 0.01  # However little mass there is, the pull keeps its sign and roughly its size.


class DirectPart:
    """Some direct patches, given the total (1 + d,) of their sums. It is a `Part`."""

    @part("division")
    def __init__(self, sums: Expression, layout: Layout, point: Point, clock: Clock) -> None:
        self._point = point
        self._clock = clock
        K = layout.budget.K
        usual_p = 1 / np.prod(_WIDENING * np.ptp(layout.density.box, axis=1))

        def tolerance(p: np.ndarray) -> np.ndarray:
            growth = np.sqrt(np.maximum(usual_p / p, 1))
            return np.minimum(clock.eps / (K + 1) * growth, _COARSEST_LOG_ERROR)

        def pull(log_ratio: np.ndarray) -> np.ndarray:
            return (K + 1) * np.expm1(log_ratio)

        p = sums[:1].relu() + layout.floor
        # Where p is lost in the floor, this tiny slope makes the pull K towards the box.
        slopes = sums[1:] + point.homeward * (K * layout.floor)
        terms = concatenate([p, p + slopes / (K + 1)])
        interval = layout.floor / (K + 1), 2 * p.bound
        logs = smooth_known(np.log, terms, tolerance, interval, clock.layer_price)
        self._log_p = logs[:1]

        ends = -math.log(K + 1), math.log1p(K / (K + 1))
        quotient = smooth_known(pull, logs[1:] - logs[0], clock.eps, ends, clock.layer_price)
        self._pull = clamp(quotient, -K, K)

    def pulls(self) -> Expression:
        """Give the pull, of shape (1, d)."""
        return self._pull[None]

    def means(self) -> Expression:
        """Build the mean of x_0, of shape (1, d)."""
        return self._point.mean(self._pull)[None]

    def logs(self) -> Expression:
        """Give the log of tau^d p(v), of shape (1,)."""
        return (self._log_p + len(self._pull) * self._clock.log_tau).hold()
