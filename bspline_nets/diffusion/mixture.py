"""Mixtures of isotropic normal laws, the simplest densities whose diffusion is known exactly."""

import numpy as np
from numpy.typing import ArrayLike

from ..support.arguments import real_array
from . import mixture_kernels
from .density import Density, require_line
from .mixture_kernels import Normals
from .predictions import Denoised
from .scales import Scales


class GaussianMixture(Density):
    """The mixture of K normal laws N(means[k], variances[k] I).

    Parameters
    ----------
    weights
        Of shape (K,). None is negative, and they are scaled to sum to 1.
    means
        Of shape (K, d), or (K,) in one dimension.
    variances
        One positive number for all components, or of shape (K,).

    Raises
    ------
    ValueError
        If the shapes do not match, a number is not finite, a weight is negative, all weights are 0, or a variance is
        not positive.

    Examples
    --------
    >>> GaussianMixture([1], [[2.0]]).score([[0.0]], t=0)
    array([[2.]])
    """

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike = 1) -> None:
        weights = real_array("weights", weights)
        means = real_array("means", means)
        variances = real_array("variances", variances)
        _require_shapes(weights, means, variances)
        _require_each("mean", "finite", means, np.isfinite(means))
        _require_each("weight", "finite and not negative", weights, (weights >= 0) & (weights < np.inf))
        _require_each("variance", "finite and positive", variances, (variances > 0) & (variances < np.inf))
        if not 0 < weights.sum() < np.inf:
            raise ValueError(f"the weights must have a finite, positive sum, but it is {weights.sum()}")
        self.variances = np.broadcast_to(variances, weights.shape)
        self.weights: np.ndarray = weights / weights.sum()
        self.means: np.ndarray = means.reshape(len(weights), -1)
        self.d = self.means.shape[1]

    @property
    def finest_scale(self) -> float:
        """The least deviation of a component that has any weight."""
        return float(np.sqrt(self.variances[self.weights > 0].min()))

    def __repr__(self) -> str:
        count = len(self.weights)
        return f"<GaussianMixture: d={self.d}, {count} component{'s' * (count != 1)}>"

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the log-density and the score of ``m x_0 + sigma z``. A point costs K d operations.

        Parameters
        ----------
        x
            Float64 points of shape (n, d).
        scales
            m and sigma, of shape (1,) for all points or (n,) for each.

        Returns
        -------
        log_p, score : numpy.ndarray
            Of shapes (n,) and (n, d).

        Examples
        --------
        >>> log_p, score = GaussianMixture([1], [2]).diffuse(np.array([[0.0]]), Scales.of(m=1, sigma=1))
        >>> score
        array([[1.]])
        """
        log_p = np.empty(len(x))
        score = np.empty(x.shape)
        mixture_kernels.diffuse(self._normals(), x, scales, log_p, score)
        return log_p, score

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw independent points from the mixture.

        Parameters
        ----------
        n
            The number of points.
        rng
            A NumPy generator.

        Returns
        -------
        numpy.ndarray
            Of shape (n, d).

        Examples
        --------
        >>> GaussianMixture([1, 1], [[0, 0], [3, 1]]).draw(5, np.random.default_rng(0)).shape
        (5, 2)
        """
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        return self.means[chosen] + np.sqrt(self.variances[chosen, None]) * rng.standard_normal((n, self.d))

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score and the mean of x_0, in closed form.

        Parameters
        ----------
        x, scales
            As for `diffuse`.

        Returns
        -------
        Denoised
            ``score`` and ``x0``, each of shape (n, d).
        """
        values, _, _ = self._denoise(x, scales, v=np.empty((0, self.d)))
        return values

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate the score and the mean of x_0, in closed form.

        Parameters
        ----------
        x, scales
            As for `diffuse`.
        v
            A float64 direction for each point, of shape (n, d).

        Returns
        -------
        Denoised
            The derivatives along v, each of shape (n, d).
        """
        _, slopes, _ = self._denoise(x, scales, v)
        return slopes

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian of the log-density, in closed form.

        Parameters
        ----------
        x, scales
            As for `diffuse`.

        Returns
        -------
        numpy.ndarray
            Of shape (n,).
        """
        _, _, laplacian = self._denoise(x, scales, v=np.zeros(x.shape))
        return laplacian

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the masses below and above each point, in closed form.

        Parameters
        ----------
        x, scales
            As for `diffuse`, with d = 1.

        Returns
        -------
        below, above : numpy.ndarray
            Of shape (n,).
        """
        require_line(self.d, "tail_masses")
        below = np.zeros(len(x))
        above = np.zeros(len(x))
        mixture_kernels.tail_masses(self._normals(), x, scales, below, above)
        return below, above

    def _denoise(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> tuple[Denoised, Denoised, np.ndarray]:
        """Return the score and x0, their slopes along v, and the Laplacian. A v without rows skips the last two."""
        values = Denoised(np.zeros(x.shape), np.zeros(x.shape))
        slopes = Denoised(np.zeros(v.shape), np.zeros(v.shape))
        laplacian = np.zeros(len(v))
        mixture_kernels.denoise(self._normals(), x, scales, v, values, slopes, laplacian)
        return values, slopes, laplacian

    def _normals(self) -> Normals:
        """Return the components that have any weight."""
        used = self.weights > 0
        return Normals(self.weights[used], self.means[used], self.variances[used])


def _require_shapes(weights: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
    if not (weights.ndim == 1 and means.ndim in (1, 2) and means.size and len(means) == len(weights)):
        raise ValueError(
            "give one mean for each weight, in shapes (K, d) or (K,), and (K,), "
            f"but the shapes are {means.shape} and {weights.shape}"
        )
    if variances.shape not in ((), (1,), weights.shape):
        raise ValueError(
            f"give one variance, or one for each of the {len(weights)} components, but their shape is "
            f"{variances.shape}; a component has the same variance in every direction"
        )


def _require_each(name: str, rule: str, values: np.ndarray, is_valid: np.ndarray) -> None:
    """Name the first component whose weight, mean or variance breaks its rule."""
    if not is_valid.all():
        place = tuple(np.argwhere(~np.atleast_1d(is_valid))[0])
        value = np.atleast_1d(values)[place]
        raise ValueError(f"each {name} must be {rule}, but that of component {place[0]} has {value}")
