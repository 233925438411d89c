"""The last step of a separated score network, which multiplies the pull by a table of 1 / sigma.

A product rounds in proportion to its largest value, which it has at the first time. At the last time the bound is
tighter by the whole ratio of the two sigmas. Where the precision cannot afford that, the pull is multiplied several
times by a root of 1 / sigma.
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
from ...separation.products import fewest_folds
from .coordinates import Process

# These are shares of eps. The two are cheap beside the sum of products, so they get little.
TABLE_SHARE = 0.2
PRODUCT_SHARE = 0.2
_ROUNDING_SHARE = 0.1

# The output may pass K / sigma by 2%. The table and the product each keep to this relative error, whatever eps is.
_LARGEST_RELATIVE_ERROR = 0.004

_SAMPLES = 20_000  # The table is fitted and checked at about twice so many times.
_MORE_KNOTS = 1.1  # A table that misses is made again with this many times the knots.


class OverSigma(NamedTuple):
    """A table of sigma^(-1 / n), and the folds of each of the n products with it."""

    knots: np.ndarray
    values: np.ndarray
    folds: list[int]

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
        sigma = process.scales(times).sigma
        widest_ratio = max(_ROUNDING_SHARE * eps / (K * float(np.finfo(dtype).eps)), 2)
        count = max(1, math.ceil(math.log(sigma.max() / sigma.min(), widest_ratio)))

        root = sigma ** (-1 / count)
        relative = (
            np.minimum(TABLE_SHARE * eps / np.maximum(size(times), eps), _LARGEST_RELATIVE_ERROR) / count
        )
        knots, values = _broken_line(times, root, relative * root)

        # Each product's range is the last one's times the table's, and its error counts most where the table is least.
        allowed = min(PRODUCT_SHARE * eps, _LARGEST_RELATIVE_ERROR) / math.sqrt(d * count)
        spread = values.max() / values.min()
        radii = K * spread ** np.arange(count) * (spread - 1) / 2
        folds = [int(fewest_folds(np.array([harm]), allowed)[0]) for harm in product_deviation(radii, 0)]
        return cls(knots, values, folds)

    @part("over sigma")
    def wired(self, pull: Expression, t: Expression) -> Expression:
        """Multiply the pull (d,) by 1 / sigma."""
        d = len(pull)
        root = table(t, self.knots, self.values).hold().broadcast_to((d,))
        result = pull
        for folds in self.folds:
            bound = result.bound * root.bound * (1 + _LARGEST_RELATIVE_ERROR)
            result = folded_products(result.hold(), root, np.full(d, folds), np.arange(d), 0 * result)
            result = result.within(-bound, bound, replace=True)
        return result


def _broken_line(x: np.ndarray, y: np.ndarray, tolerance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find few knots among the points x, and values at them, that give y to within the tolerance at all the points."""
    # A line that is lowered by half its bulge errs by h^2 |y''| / 16. That says how many pieces each stretch needs.
    bends = abs(np.diff(np.diff(y) / np.diff(x)))
    needed = np.cumsum(np.sqrt(bends * (x[2:] - x[:-2]) / 2 / (16 * tolerance[1:-1])))
    count = needed[-1] + 1 if len(needed) else 1
    while count < len(x):
        inner = 1 + np.searchsorted(needed, np.linspace(0, needed.max(initial=0), math.ceil(count) + 1)[1:-1])
        chosen = np.union1d([0, len(x) - 1], inner)
        misses = np.interp(x, x[chosen], y[chosen]) - y
        bulges = np.maximum.reduceat(misses, chosen[:-1]) + np.minimum.reduceat(misses, chosen[:-1])
        values = y[chosen] - (np.append(bulges[0], bulges) + np.append(bulges, bulges[-1])) / 4
        if (abs(np.interp(x, x[chosen], values) - y) <= tolerance).all():
            return x[chosen], values
        count *= _MORE_KNOTS
    return x, y
