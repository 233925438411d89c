"""Separate a function, measure the network, and refine it until it is within eps at every point of the box.

The error has three sources: the sum of products that stands for the function, the features as they are built, and the
products. A search finds the largest error of the first two together. The products get what that leaves of eps, for
their worst case. A second search then measures the finished matrices, with their rounding.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from ...network.core import Network
from ..algebra.builder import Builder
from ..algebra.too_fine import TooFine
from ..separation.products import Products
from ..separation.pruning import sparse_form
from .features import RANGE_MARGIN, FeatureFitter, Features, all_features
from .folds import sure_folds
from .function import BoxFunction, too_detailed
from .sampling import Sampler
from .search import Peaks, highest_peaks, starting_points

# These are shares of eps. What is not accepted is a margin for the searches, and for what a formula's survey leaves.
_ACCEPTED = 0.92
# The others are tuned, by the number of inputs. With three the products are many, so they and the sum get more.
_SHARE_OF_SUM = {2: 0.2, 3: 0.3}
_SHARE_OF_PRODUCTS = {2: 0.15, 3: 0.3}
# The sum's error seldom peaks where the features' do, so they get back all but this part of it.
_OVERLAP = 0.5
_LEAST_OF_PRODUCTS = 0.5  # The products must be left this part of their share.

# These steer the rounds, and are choices.
_MOST_ROUNDS = 12
_GAINS = (1.1, 3)  # After a miss, the effort rises by a factor between these.
_MOST_EFFORT = 30
_STALE = 1.5  # The sum is found anew once the effort has risen by this factor.

_ENTRIES_AT_ONCE = 2**21  # This many partial sums are held while a sum is evaluated.


class Measured(NamedTuple):
    """A network, and the largest error that was found in it."""

    network: Network
    error: float


def separated(function: BoxFunction, eps: float) -> Measured:
    """Find a network that is measured to be within eps of the function, in each output and at each point.

    Raise `TooCostly` if the function has too much detail, and `TooFine` if it jumps or rounding is too coarse for eps.
    """
    rng = np.random.default_rng(0)
    sampler = Sampler(function, eps, rng)
    effort = 1.0  # All the shares are divided by this.
    total = _Sum(function, sampler, effort, rng)
    for _ in range(_MOST_ROUNDS):
        network, peaks = total.attempt(effort)
        if network and peaks.error <= _ACCEPTED:
            return Measured(network, peaks.error * eps)
        is_mended = sampler.mend(peaks.points)
        if not is_mended:
            effort *= np.clip(peaks.error / total.goal, *_GAINS)
        if effort > _MOST_EFFORT:
            break
        if is_mended or effort > _STALE * total.effort:
            total = _Sum(function, sampler, effort, rng)
    raise TooFine(
        f"the network's error stays at {peaks.error:.2g} times eps near x = {function.place(peaks.points[0])}; "
        "f jumps there, or is too steep for float64; ask for a larger eps"
    )


class _Sum:
    """A function's sum of products on the sampler's present grid. All its errors are shares of eps."""

    def __init__(
        self, function: BoxFunction, sampler: Sampler, effort: float, rng: np.random.Generator
    ) -> None:
        self.effort = effort
        self._function = function
        self._sampler = sampler
        self._grid = sampler.grid
        self._rng = rng
        k = len(function.box)
        self.goal = _ACCEPTED - _SHARE_OF_PRODUCTS[k]  # This is for the sum and the features together.
        self._least_of_products = _LEAST_OF_PRODUCTS * _SHARE_OF_PRODUCTS[k]
        try:
            self._form, spent = sparse_form(self._grid, _SHARE_OF_SUM[k] / effort)
        except TooCostly:
            raise too_detailed() from None
        self._of_features = self.goal - _OVERLAP * min(np.sqrt(spent.max()), _SHARE_OF_SUM[k])
        varying = [a for a in range(k) if self._form.core.shape[a] > 1]
        self._fitters = {
            a: FeatureFitter(self._grid, self._form, a, self._of_features / effort / len(varying))
            for a in varying
        }

    def attempt(self, effort: float) -> tuple[Network | None, Peaks]:
        """Build the features and, if they leave enough for the products, the network. Give the last search too."""
        features = all_features(self._grid, self._fitters, self._of_features / effort)
        peaks = self._search(features)
        left = _ACCEPTED - peaks.error
        if left < self._least_of_products:
            return None, peaks
        network = self._network(features, left / effort)
        return network, self._measure(network, features, peaks)

    def _search(self, features: Sequence[Features]) -> Peaks:
        """Find the largest errors that the network would have if its products were exact."""

        def with_exact_products(points: np.ndarray) -> np.ndarray:
            return _summed(self._form.core, [own(x) for own, x in zip(features, points.T, strict=True)])

        return self._peaks(with_exact_products, features, self._sampler.points[:0])

    def _measure(self, network: Network, features: Sequence[Features], suspects: Peaks) -> Peaks:
        """Find the largest errors of the finished matrices, in a plain float64 pass."""

        def outputs(points: np.ndarray) -> np.ndarray:
            found = network(points * self._function.units, "float64")
            return (found - self._sampler.centre) / self._sampler.size

        return self._peaks(outputs, features, suspects.points)

    def _network(self, features: Sequence[Features], share: float) -> Network:
        """Write the network, with products that spend at most this share."""
        sampler = self._sampler
        products = Products(self._grid, self._form, [own.samples for own in features])
        # Both factors of a product may have a wider range than those samples show.
        folds = sure_folds(products, len(sampler.centre), share / (1 + RANGE_MARGIN) ** 2)

        builder = Builder(*self._function.box, strict=False)
        inputs = builder.inputs / self._function.units
        outputs = products.wired([own.wired(x) for own, x in zip(features, inputs, strict=True)], folds)
        return builder.network(outputs * sampler.size + sampler.centre)

    def _peaks(
        self, outputs: Callable[[np.ndarray], np.ndarray], features: Sequence[Features], suspects: np.ndarray
    ) -> Peaks:
        sampler = self._sampler

        def shares(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            return np.nan_to_num(abs(found - wanted).max(axis=1) / sampler.tolerance, nan=np.inf)

        def errors(points: np.ndarray) -> np.ndarray:
            return shares(outputs(points), sampler.values(points))

        landmarks = [own.landmarks for own in features]
        new = np.vstack([suspects, starting_points(landmarks, self._rng)])
        at_starts = np.append(errors(new), shares(outputs(sampler.points), sampler.known))
        return highest_peaks(errors, landmarks, np.vstack([new, sampler.points]), at_starts, self._rng)


def _summed(core: np.ndarray, features: Sequence[np.ndarray]) -> np.ndarray:
    """Evaluate a sum of products at n scattered points, from each input's features (n, r) there."""
    step = max(1, _ENTRIES_AT_ONCE // core[0].size)
    results = []
    for start in range(0, len(features[0]), step):
        first, *others = (columns[start : start + step] for columns in features)
        partial = np.tensordot(first, core, 1)
        for columns in others:
            partial = np.einsum("nr,nr...->n...", columns, partial)
        results.append(partial)
    return np.vstack(results)
