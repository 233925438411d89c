"""Weighted averages whose weights are given by their logarithms.

The weights may span any number of decades. But an average does not change if one number is taken from all the logs, so
the largest is. The weights then lie in [0, 1] and their total is at least 1. An absolute error in a weight is now a
relative error in the average, and no product or quotient meets the range that the weights had.
"""

import math

import numpy as np

from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import dot, multiply
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp, largest
from .exponential import exponential

_LEAST_TOTAL = 0.9  # The largest weight is 1, but for its error.
_FINAL_SHARE = 1 / 2  # The total's reciprocal has this share of the error, and so has the product with it.

# A grid's weights may be rougher than a mixture's. Their total is several times the largest, and the errors on the two
# sides of their centre largely cancel. Both factors are tuned.
_GRID_WEIGHT_ERROR = 4.0
_GRID_ROUGHNESS = 3.0


class Softmax:
    """The weights exp(logs), scaled so that the largest is 1.

    Parameters
    ----------
    logs
        An expression of any shape, with a finite range.
    relative, absolute
        Each weight may be off by the larger of these errors. The later steps have the relative one.
    roughness
        As for `exponential`.

    Attributes
    ----------
    largest : Expression
        The largest of the logs, which is one value.
    weights : Expression
        Of the logs' shape.
    """

    @part("softmax")
    def __init__(self, logs: Expression, relative: float, absolute: float, roughness: float = 1) -> None:
        self._eps = relative
        logs = logs.hold()
        self.largest = largest(logs.reshape(-1))
        below_largest = (logs - self.largest).within(-math.inf, 0)
        self.weights = exponential(below_largest, relative, absolute, roughness=roughness).hold()
        most = logs.constant.size + 1
        self._total = self.weights.reshape(-1).sum().within(_LEAST_TOTAL, most, replace=True).hold()

    @part("softmax")
    def average(self, values: Expression, scale: float = 1) -> Expression:
        """Average the rows of values (n, k), for n logs. The error is relative to ``scale``, their typical size."""
        count, k = values.shape
        by_column = values.hold()[np.arange(count), np.arange(k)[:, None]]
        sums = dot(self.weights, by_column, self._eps * scale)
        return clamp(self.normalised(sums, scale), values.lo.min(axis=0), values.hi.max(axis=0))

    @part("softmax")
    def normalised(self, sums: Expression, scale: float, layer_price: float = 0) -> Expression:
        """Divide weighted sums by the weights' total. The error is relative to ``scale``, a quotient's typical size."""
        error = _FINAL_SHARE * self._eps
        inverse = smooth_known(
            np.reciprocal, self._total, lambda total: error / total, layer_price=layer_price
        )
        return multiply(sums.hold(), inverse.hold(), error * scale)

    @part("softmax")
    def log_total(self) -> Expression:
        """Give the log of the sum of exp(logs)."""
        return self.largest + smooth_known(np.log, self._total, self._eps)


def softmax_of_few(logs: Expression, eps: float, K: float) -> Softmax:
    """Weigh the parts of a mixture, whose logs have the shape (n,) and whose values lie up to K apart."""
    # The weights' errors have either sign, so they add in squares.
    return Softmax(logs, eps, eps / math.sqrt(len(logs)) / K)


def softmax_of_grid(logs: Expression, eps: float) -> Softmax:
    """Weigh the points of a grid, whose weights trace out a Gaussian."""
    return Softmax(logs, eps, _GRID_WEIGHT_ERROR * eps, _GRID_ROUGHNESS)
