"""The components of a normal mixture as its network sees them, and the error that each step of that network may have.

A step's tolerance is its share of the allowed error, divided by how strongly the output depends on that step. These
are estimates. `checking` measures the result, and corrects them all by one factor.
"""

import math
from typing import NamedTuple

import numpy as np

from ....diffusion.mixture import GaussianMixture
from ....lemmas.scores.request import ScoreRequest
from .times import Moments

# Both shares of the allowed error are tuned. About five tables and five products add their errors in squares.
_TABLE_SHARE = 0.25
_PRODUCT_SHARE = 0.25
# The exponentials are most of a large mixture's weights, so they get this many tables' shares.
_WEIGHT_IN_TABLES = 3

_COARSEST = 0.03  # No relative error is larger, so that the estimates, which are linear, still hold.
_ROUNDING = 1e-13  # A length below this share of the means' size is taken for rounding, and so for 0.


class Components(NamedTuple):
    """The k components that have weight. Their means are ``centre + places @ basis.T``.

    The basis (d, rank) has orthonormal columns. A few means span few dimensions, and the softmax needs only those.
    """

    weights: np.ndarray
    variances: np.ndarray
    centre: np.ndarray
    basis: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, density: GaussianMixture) -> Components:
        """Find the centre and the basis."""
        used = density.weights > 0
        means = density.means[used]
        negligible = _ROUNDING * np.abs(means).max()
        centre = _without_rounding(means.mean(axis=0), negligible)
        _, extents, directions = np.linalg.svd(means - centre, full_matrices=False)
        rank = max(np.count_nonzero(extents > negligible * math.sqrt(means.size)), 1)
        basis = np.eye(rank) if rank == density.d else _without_rounding(directions[:rank].T, _ROUNDING)
        places = _without_rounding((means - centre) @ basis, negligible)
        return cls(density.weights[used], density.variances[used], centre, basis, places)

    @property
    def rank(self) -> int:
        """The number of the basis's columns."""
        return self.basis.shape[1]

    @property
    def are_alike(self) -> bool:
        """Whether all the variances are equal."""
        return bool(np.ptp(self.variances) <= _ROUNDING * self.variances.min())

    @property
    def offsets(self) -> np.ndarray:
        """The means (k, d), less their centre."""
        return self.places @ self.basis.T

    @property
    def radius(self) -> float:
        """The largest distance of a mean from the centre."""
        return float(np.linalg.norm(self.places, axis=1).max())

    def squared_lengths(self) -> np.ndarray:
        """Give the means' squared distances (k,) from the centre. With equal variances only differences matter."""
        squares = (self.places**2).sum(axis=1)
        if not self.are_alike:
            return squares
        return _without_rounding(squares - squares.min(), _ROUNDING * squares.max())

    def narrowest(self, now: Moments) -> np.ndarray:
        """Give the least deviation s (n,) of a diffused component."""
        return np.hypot(now.m * math.sqrt(self.variances.min()), now.sigma)

    def widest(self, now: Moments) -> np.ndarray:
        """Give the greatest one."""
        return np.hypot(now.m * math.sqrt(self.variances.max()), now.sigma)

    def gains(self, now: Moments) -> np.ndarray:
        """Give the gains (n, 2) of the narrowest and of the widest component. All others lie between them."""
        variances = np.array([[self.variances.min()], [self.variances.max()]])
        return ((now.of_x0 * now.m * variances - now.of_score) / (now.m**2 * variances + now.sigma**2)).T


def _without_rounding(values: np.ndarray, negligible: float) -> np.ndarray:
    """Replace by 0 what is 0 but for rounding, since every other number costs a weight."""
    return np.where(np.abs(values) > negligible, values, 0)


class Tolerances:
    """The errors that the steps may have. A method gives one for each time, and an attribute holds at all times.

    Attributes
    ----------
    always
        The moments of all times.
    output, shrunk_mean, mean, variance, exponent
        The errors of the products that give these. ``output`` and ``mean`` are for the length of the whole vector.
    weight, average, relative
        The relative errors of the softmax's weights, of its division, and of 1 / s^2.
    """

    def __init__(self, given: ScoreRequest, laws: Components, slack: float) -> None:
        self._laws = laws
        self._root_d = math.sqrt(given.d)
        self._share = slack * _TABLE_SHARE
        self._coarsest = min(slack, 1) * _COARSEST
        self._extent = laws.radius + float(np.linalg.norm(laws.centre))
        self.always = always = Moments.throughout(given)
        in_products = _PRODUCT_SHARE / _TABLE_SHARE

        narrowest = laws.narrowest(always)
        gain = self._largest_gain(always)
        self.output = in_products * self._share * float(always.allowed.min())
        self.shrunk_mean = in_products * self._length(always, gain).min() / math.sqrt(laws.rank)
        mean_error = self._length(always, self._mean_gains(always).max(axis=1)).min()
        self.mean = in_products * mean_error
        self.exponent = in_products * self.logit(always).min()
        self.weight = min(_WEIGHT_IN_TABLES * self.logit(always).min(), self._coarsest)

        self.relative = self._relative(always, gain * laws.widest(always) * self._root_d).min()
        self.variance = self.relative * narrowest.min() ** 2 / always.m.max() ** 2 if always.m.any() else 1.0
        self.average = mean_error / max(laws.radius, mean_error / self._coarsest)
        if not laws.are_alike:
            self.average = min(self.average, self.relative)

    def logit(self, now: Moments) -> np.ndarray:
        """Give the error of a logit. It moves the output by a share of the gap between components that compete."""
        laws = self._laws
        deviations = np.column_stack([laws.narrowest(now), laws.widest(now)])
        # Means compete if they are within about s / m of each other, or at most as far as they all lie apart.
        distances = laws.radius * deviations / np.hypot(deviations, now.m[:, None] * laws.radius)
        by_means = (self._mean_gains(now) * distances).max(axis=1)
        by_variances = np.ptp(laws.gains(now), axis=1) * laws.narrowest(now)
        return self._relative(now, by_means + by_variances)

    def fall(self, now: Moments) -> np.ndarray:
        """Give the error of 1 - m, which shifts every component: in its logit, and in the output."""
        shift = np.minimum(
            self.logit(now) * self._laws.narrowest(now), self._length(now, self._largest_gain(now))
        )
        return shift / np.maximum(self._extent, shift / self._coarsest)

    def sharpness(self, now: Moments, value: np.ndarray) -> np.ndarray:
        """Give the error of m / s^2. It is relative, until the factor is too small to tell the components apart."""
        radius = self._laws.radius
        deviation = self._laws.narrowest(now)
        largest_affinity = max(radius, _ROUNDING * deviation.min()) * (deviation + now.m * radius)
        return self.logit(now) * np.maximum(value, 1 / largest_affinity)

    def gain(self, now: Moments) -> np.ndarray:
        """Give the error of the gain, which multiplies a vector of the length s sqrt(d)."""
        return self._share * now.allowed / (self._laws.widest(now) * self._root_d)

    def numerator(self, now: Moments) -> np.ndarray:
        """Give the error of the gain's numerator, which is then divided by s^2."""
        return self._share * now.allowed * self._laws.narrowest(now) / self._root_d

    def denominator(self, now: Moments) -> np.ndarray:
        """Give the error of s^2."""
        return self.relative * self._laws.narrowest(now) ** 2

    def of_x0(self, now: Moments) -> np.ndarray:
        """Give the error of the factor that multiplies the mean."""
        return self._relative(now, self._extent)

    def _largest_gain(self, now: Moments) -> np.ndarray:
        return np.abs(self._laws.gains(now)).max(axis=1)

    def _mean_gains(self, now: Moments) -> np.ndarray:
        """Give the size (n, 2) of the output's derivative in the mean, for the narrowest and the widest component."""
        return np.abs(now.of_x0[:, None] - now.m[:, None] * self._laws.gains(now))

    def _relative(self, now: Moments, effect: np.ndarray | float) -> np.ndarray:
        """Give the error of a pure number that moves the output by ``effect`` times as much."""
        return 1 / np.maximum(effect / (self._share * now.allowed), 1 / self._coarsest)

    def _length(self, now: Moments, effect: np.ndarray) -> np.ndarray:
        """Give the error of a length that does so."""
        size = self._laws.widest(now) + self._laws.radius
        return size * self._relative(now, effect * size)
