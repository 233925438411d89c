"""Data that lie on a linear subspace, as in Section 6 of the paper.

Let x_0 = A z, where A has orthonormal columns. The noise along the subspace is independent of the noise across it, so

    p_t(x) = q_t(A^T x) * (the density of N(0, sigma^2 I) across the subspace, at x - A A^T x),

where q_t is the diffusion of z.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..support.arguments import real_array
from .density import Density
from .embedded import EmbeddedDensity, require_density
from .predictions import Denoised
from .scales import Scales

_OFF_SUBSPACE = 0.05  # of the cube's half-width; a sampler that stops early leaves less


class SubspaceDensity(EmbeddedDensity):
    """Data on a subspace (Assumption 6.1): the law of A z, for z from ``base``. It has a density only for t > 0.

    Parameters
    ----------
    base
        The law of z.
    A
        A matrix of shape (d, base.d) with orthonormal columns, where d > base.d.

    Raises
    ------
    ValueError
        If A has the wrong shape, or its columns are not orthonormal to 1e-12.

    Examples
    --------
    >>> from bspline_nets import GaussianMixture
    >>> line = SubspaceDensity(GaussianMixture([1], [0]), [[0.6], [0.8]])
    >>> line.d, line.support_dimension
    (2, 1)
    """

    def __init__(self, base: Density, A: ArrayLike) -> None:
        require_density(base)
        A = real_array("A", A)
        if A.ndim != 2 or A.shape[1] != base.d or len(A) <= base.d:
            raise ValueError(
                f"A must have {base.d} columns and more rows than that, but its shape is {A.shape}"
            )
        super().__init__(base, A, "A")

    def __repr__(self) -> str:
        return f"<SubspaceDensity in R^{self.d} of {self.base!r}>"

    def logpdf_along_support(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the base's log-density at the points' projections onto the subspace.

        Parameters
        ----------
        x
            Points of shape (n, d).

        Returns
        -------
        numpy.ndarray
            Of shape (n,). It is minus infinity at a point that is over 0.05 off the subspace in some coordinate.

        Raises
        ------
        ValueError
            If x has the wrong shape.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> line = SplineDensity([1, 1], degree=0).on_subspace([[0.6], [0.8]])
        >>> np.exp(line.logpdf_along_support(np.array([[0.3, 0.4], [0.3, -0.4]])))
        array([0.5, 0. ])
        """
        is_off = np.abs(self._across(x)).max(axis=1) > _OFF_SUBSPACE
        return np.where(is_off, -np.inf, super().logpdf_along_support(x))

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the log-density and the score of ``m x_0 + sigma z``, from the base's and a normal law's.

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

        Raises
        ------
        ValueError
            If a sigma is 0.

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> line = SubspaceDensity(GaussianMixture([1], [0]), [[1], [0]])
        >>> log_p, score = line.diffuse(np.array([[1.0, 1.0]]), Scales.of(m=1, sigma=1))
        >>> score
        array([[-0.5, -1. ]])
        """
        variance = _noise_variance(scales)
        log_p_along, score_along = super().diffuse(x, scales)
        across = self._across(x)
        exponent = (across**2).sum(axis=1) / (2 * variance)
        log_normaliser = (self.d - self.base.d) * np.log(2 * np.pi * variance) / 2
        log_p = log_p_along - (exponent + log_normaliser)
        score = score_along - across / variance[:, None]
        return log_p, score

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score and the mean of x_0. That mean is the base's, and so lies on the subspace.

        Parameters
        ----------
        x, scales
            As for `diffuse`.

        Returns
        -------
        Denoised
            ``score`` and ``x0``, each of shape (n, d).
        """
        variance = _noise_variance(scales)
        score, x0 = super().denoise(x, scales)
        return Denoised(score - self._across(x) / variance[:, None], x0)

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate the score and the mean of x_0, from the base's derivatives.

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
        variance = _noise_variance(scales)
        score, x0 = super().denoise_slopes(x, scales, v)
        return Denoised(score - self._across(v) / variance[:, None], x0)

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian of the log-density, as the base's plus the noise's across the subspace.

        Parameters
        ----------
        x, scales
            As for `diffuse`.

        Returns
        -------
        numpy.ndarray
            Of shape (n,).
        """
        across = -(self.d - self.base.d) / _noise_variance(scales)
        return super().laplacian(x, scales) + across

    def _across(self, x: np.ndarray) -> np.ndarray:
        """Return the points' parts (n, d) across the subspace."""
        return x - (x @ self.A) @ self.A.T


def _noise_variance(scales: Scales) -> np.ndarray:
    """Return sigma^2, which is the variance across the subspace, or raise a ValueError if it is 0."""
    if (scales.sigma == 0).any():
        raise ValueError("data on a subspace has no density at t = 0; give t > 0, or use its base")
    return scales.sigma**2
