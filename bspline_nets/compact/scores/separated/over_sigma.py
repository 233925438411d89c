"""The last step of a separated score network, which multiplies the pull by a table of 1 / sigma.

A product rounds in proportion to its largest value, which it has at the first time. At the last time the bound is
tighter by the whole ratio of the two sigmas. Where the precision cannot afford that, 1 / sigma is split into *slices*:

    1 / sigma = min(1 / sigma, W_1) + (the part between W_1 and W_2) + ...

Each slice has a product of its own. An upper one is 0 at late times, where a *dead zone* around 0 removes its rounding.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....network.float32 import DType
from ....network.parts import part
from ...algebra.arithmetic import folded_products, product_deviation
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import table
from ...algebra.polyline import polyline
from ...separation.products import fewest_folds
from .coordinates import Process

# These are shares of eps. The two are cheap beside the sum of products, so they get little.
TABLE_SHARE = 0.15
PRODUCT_SHARE = 0.2
_ROUNDING_SHARE = 0.05
_ROUNDINGS = 4  # A dead zone allows for this many spacings of its product's largest value.

# The output may pass K / sigma by 2%. The table and the product each keep to this relative error, whatever eps is.
_LARGEST_RELATIVE_ERROR = 0.004

_SAMPLES = 20_000  # The table is fitted at up to twice so many times.


class OverSigma(NamedTuple):
    """A table of 1 / sigma, the levels W_0 < W_1 < ... that slice it, and the folds of each product."""

    knots: np.ndarray
    values: np.ndarray
    levels: np.ndarray
    folds: int

    @classmethod
    def of(
        cls,
        process: Process,
        eps: float,
        dtype: DType,
        d: int,
        K: float,
        size: Callable[[np.ndarray], np.ndarray],
    ) -> OverSigma:
        """Plan the step for d pulls in [-K, K]. ``size(t)`` is their root mean square, which a table's error scales."""
        times = process.sampled_times(_SAMPLES)
        inverse = 1 / process.scales(times).sigma
        relative = np.minimum(TABLE_SHARE * eps / np.maximum(size(times), eps), _LARGEST_RELATIVE_ERROR)
        line = polyline(times, inverse[:, None], (relative * inverse)[:, None])
        assert line is not None  # Its knots have no limit.
        knots, values = line.knots, line.values[:, 0]

        widest_ratio = max(_ROUNDING_SHARE * eps / (K * float(np.finfo(dtype).eps)), 2)
        count = max(1, math.ceil(math.log(values.max() / values.min(), widest_ratio)))
        levels = np.geomspace(values.min(), values.max(), count + 1)

        # A slice's error counts most at its lower level. One more fold makes up for a dead zone's own error.
        harm = product_deviation(K * (levels[1:2] / levels[0] - 1) / 2, 0)
        allowed = min(PRODUCT_SHARE * eps, _LARGEST_RELATIVE_ERROR) / math.sqrt(d)
        return cls(knots, values, levels, int(fewest_folds(harm, allowed)[0]) + (count > 1))

    @part("over sigma")
    def wired(self, pull: Expression, t: Expression, dtype: DType) -> Expression:
        """Multiply the pull (d,) by 1 / sigma."""
        inverse = table(t, self.knots, self.values).hold()
        lowest = self.levels[0]
        widths = np.diff(self.levels)
        if len(widths) == 1:
            return self._times(pull, inverse)

        # A slice rises from 0, so that each is exact where it is not full. Only the first also holds the lowest level.
        above = (inverse - self.levels[:-1]).relu()
        slices = (widths - (widths - above).relu()).relu()
        total = self._times(pull, slices[0] + lowest)

        # A dead zone covers all that a product with 0 can come to. Its folds err by 4^-(m+1) times the product of its
        # factors' half-ranges, which is half of its largest value.
        of_folds = 4.0 ** -(self.folds + 1) / 2
        relative_error = of_folds + _ROUNDINGS * float(np.finfo(dtype).eps)
        for own, width in zip(slices[1:], widths[1:], strict=True):
            product = self._times(pull, own)
            zone = pull.bound * width * relative_error
            total = total + (product - zone).relu() - (-product - zone).relu()
        return total

    def _times(self, pull: Expression, factor: Expression) -> Expression:
        d = len(pull)
        product = folded_products(
            pull, factor.broadcast_to((d,)), np.full(d, self.folds), np.arange(d), 0 * pull
        )
        bound = pull.bound * factor.bound * (1 + _LARGEST_RELATIVE_ERROR)
        return product.within(-bound, bound, replace=True)
