"""Plan and write the products that turn the features into the outputs.

With two inputs, the outputs are sums over the second input's features v_j:

    output = sum over j of  v_j (sum over i of core[i, j] u_i).

The inner sums cost one weight a term, and only the outer one needs products. Each further input adds such a *stage*,
as in Horner's rule. But with three inputs or more, the first two are multiplied in *pairs* u_i v_j, since the pairs are
fewer than the inner sums would be.

A product of weight w needs its error to be about 1 / w, so each has a number of folds of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from ...network.parts import part
from ..algebra.arithmetic import MOST_FOLDS, folded_products, product_deviation
from ..algebra.expression import Expression, concatenate
from .grid import Grid
from .hinges import held
from .tucker import Tucker, along_each

# A sum's range is found from at most about so many of its values. Between them it may leave that range a little.
# Its neuron has a margin for that, and a product then errs only by the square of the excess.
_MOST_VALUES = 1e7
_SUM_MARGIN = 0.25


class Stage(NamedTuple):
    """Products of a value with a feature of one axis. Each array has an entry for each product.

    Attributes
    ----------
    value, feature, sum
        The indices of the two factors, and of the result to which the product is added. Feature 0 needs no product.
    lo, hi
        The range of the first factor.
    harm
        The share of the bound that the product would spend with no fold.
    """

    value: np.ndarray
    feature: np.ndarray
    sum: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    harm: np.ndarray


class Products:
    """The products of a form with at least two inputs.

    ``built`` has each axis's features as the network computes them, at points that include their extremes. Those give
    the ranges that the products must cover.
    """

    def __init__(self, grid: Grid, form: Tucker, built: list[np.ndarray]) -> None:
        self._built = built
        self._grid = grid
        self._form = form
        k = len(form.features)
        self._first_stage = 1 if k == 2 else 2
        # The core as a matrix, from the first values (features or pairs) to the innermost sums.
        self._matrix = form.core.reshape(math.prod(form.core.shape[: self._first_stage]), -1)
        self._pairs = self._planned_pairs() if k > 2 else None
        self._stages = [self._planned_stage(a) for a in range(self._first_stage, k)]
        self.stages = [self._pairs, *self._stages] if self._pairs else self._stages

    def folds(self, share: float) -> list[np.ndarray]:
        """Choose the fewest folds with which the products' errors, added in squares, keep to this share."""
        harms = np.concatenate([stage.harm for stage in self.stages])
        folds = fewest_folds(harms, share)
        return np.split(folds, np.cumsum([len(stage.harm) for stage in self.stages])[:-1])

    @part("sum of products")
    def wired(self, features: list[Expression], folds: list[np.ndarray]) -> Expression:
        """Build the outputs (q,) from each axis's features, the constant one included."""
        values = features[0]  # Without pairs these are only summed, so they need no neurons of their own.
        features = [own.hold() for own in features]
        if self._pairs:
            values = _wired_pairs(self._pairs, features[0], features[1], folds[0], len(self._matrix))
        row, column = np.nonzero(self._matrix)
        values = (values[row] * self._matrix[row, column]).collect(column, self._matrix.shape[1])
        later = zip(self._stages, features[self._first_stage :], folds[-len(self._stages) :], strict=True)
        for stage, own_features, own_folds in later:
            factors = held(values[stage.value], stage.lo, stage.hi, _SUM_MARGIN)
            values = _summed(stage, factors, own_features, own_folds, len(values) // len(own_features))
        return values

    def _planned_pairs(self) -> Stage:
        features, core = self._form
        pairs = np.flatnonzero(self._matrix.any(axis=1))
        first, second = np.unravel_index(pairs, core.shape[:2])
        lo = self._built[0].min(axis=0)[first]
        hi = self._built[0].max(axis=0)[first]
        # The pairs take the place of two axes, so each later axis moves up by one.
        slopes = along_each(core[first, second], features[1:], range(1, len(features) - 1))
        radii = (hi - lo) / 2 * np.ptp(self._built[1], axis=0)[second] / 2
        harm = product_deviation(radii, 0) * self._sensitivities((slopes**2).sum(axis=-1))
        return Stage(first, second, pairs, lo, hi, harm)

    def _planned_stage(self, a: int) -> Stage:
        features, core = self._form
        n_values = math.prod(core.shape[a:])
        used = np.flatnonzero(core.reshape(-1, n_values).any(axis=0))
        feature, result = np.divmod(used, n_values // core.shape[a])
        used_core = core.reshape(*core.shape[:a], n_values)[..., used]
        most_points = round((_MOST_VALUES / max(len(used), 1)) ** (1 / a))
        thinned = [_thinned(own, most_points) for own in self._built]
        on_grid = along_each(used_core, thinned, reversed(range(a)))
        lo = on_grid.min(axis=tuple(range(a)))
        hi = on_grid.max(axis=tuple(range(a)))

        # A product's error is multiplied by one feature of each later axis.
        *later_features, _ = np.unravel_index(result, core.shape[a + 1 :])
        squared_slopes = np.ones(len(used))
        for columns, chosen in zip(features[a + 1 :], later_features, strict=True):
            squared_slopes = np.einsum("p...,np->p...n", squared_slopes, columns[:, chosen] ** 2)
        radii = (hi - lo) / 2 * np.ptp(self._built[a], axis=0)[feature] / 2
        harm = product_deviation(radii, 0) * self._sensitivities(squared_slopes)
        return Stage(used, feature, result, lo, hi, harm)

    def _sensitivities(self, squared_slopes: np.ndarray) -> np.ndarray:
        """Find the share of the bound that an error of 1 spends, for slopes (products, nodes of each later axis)."""
        weights = self._grid.weights
        integrated = self._grid.integrated
        n_earlier = weights.ndim - (squared_slopes.ndim - 1)
        for a in range(n_earlier):
            weights = weights.sum(axis=0) if a < integrated else weights.max(axis=0)
        spent = (squared_slopes * weights).sum(axis=tuple(range(1, 1 + integrated - n_earlier)))
        return np.sqrt(spent.max(axis=tuple(range(1, spent.ndim))))


def _thinned(features: np.ndarray, count: int) -> np.ndarray:
    """Keep about this many of the points, and those at which a feature has an extreme."""
    if len(features) <= count:
        return features
    even = np.linspace(0, len(features) - 1, count).astype(int)
    return features[np.unique([*even, *features.argmin(axis=0), *features.argmax(axis=0)])]


def fewest_folds(harms: np.ndarray, share: float) -> np.ndarray:
    """Give each next fold to the product that errs most, until the errors, added in squares, are within the share."""
    squares = harms[:, None] ** 2 * 16.0 ** -np.arange(MOST_FOLDS)
    # A fold removes 15/16 of its product's squared error. So leaving out the least folds leaves these totals.
    order = np.argsort(squares, axis=None)
    left = np.cumsum(15 / 16 * squares.ravel()[order])
    return np.bincount(order[left > share**2] // MOST_FOLDS, minlength=len(harms))


def _summed(
    stage: Stage, factors: Expression, features: Expression, folds: np.ndarray, count: int
) -> Expression:
    """Add up a stage's products, given their first factors."""
    is_linear = (stage.feature == 0) | (stage.lo == stage.hi)
    constant_first = (stage.lo == stage.hi) & (stage.feature > 0)
    linear = factors * (stage.feature == 0) + features[stage.feature] * (stage.lo * constant_first)
    plus = linear.collect(stage.sum, count)
    if is_linear.all():
        return plus
    rest = ~is_linear
    return folded_products(factors[rest], features[stage.feature[rest]], folds[rest], stage.sum[rest], plus)


def _wired_pairs(
    pairs: Stage, first: Expression, second: Expression, folds: np.ndarray, count: int
) -> Expression:
    """Build each pair in a neuron of its own. Pairs with few folds can then start late, and need no carries."""
    parts = []
    places = []
    for m in np.unique(folds):
        some = Stage(*(field[folds == m] for field in pairs))
        places.append(some.sum)
        own = some._replace(sum=np.arange(len(some.sum)))
        product = _summed(own, first[some.value], second, folds[folds == m], len(some.sum))
        parts.append(product.hold())
    if not parts:
        return first[np.zeros(count, int)] * 0
    return concatenate(parts).collect(np.concatenate(places), count)
