"""Mixtures of normal laws, which stay such mixtures under the diffusion."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import real_array
from .density import Density


class GaussianMixture(Density):
    """Components N(means[i], variances[i] I) with the given weights, which are scaled to sum to 1.

    Examples
    --------
    >>> GaussianMixture([1], [[2.0]]).score([[0.0]], t=0)
    array([[2.]])
    """

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike = 1) -> None:
        weights, means = real_array("weights", weights), real_array("means", means)
        if (
            weights.ndim != 1
            or means.ndim not in (1, 2)
            or len(means) != len(weights)
            or not np.isfinite(means).all()
        ):
            raise ValueError(
                f"give one finite mean for each weight, but the shapes are {means.shape} and {weights.shape}"
            )
        self.variances = np.broadcast_to(real_array("variances", variances), weights.shape)
        if not (
            np.all(weights >= 0)
            and 0 < weights.sum() < np.inf
            and np.all((self.variances > 0) & (self.variances < np.inf))
        ):
            raise ValueError(
                f"weights must not be negative nor variances 0, but they are {weights} and {self.variances}; "
                "give bounds"
            )
        self.weights: np.ndarray = weights / weights.sum()
        self.means: np.ndarray = means.reshape(len(weights), -1)
        self.d = self.means.shape[1]

    @property
    def finest_scale(self) -> float:
        return float(np.sqrt(self.variances[self.weights > 0].min()))

    def diffuse(self, x: np.ndarray, integral: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        m = np.exp(-integral)
        variances = self.variances[:, None] * m**2 - np.expm1(-2 * integral)  # (components, points)
        pulls = m[:, None] * self.means[:, None] - x
        logs = -((pulls**2).sum(axis=2) / variances + self.d * np.log(2 * np.pi * variances)) / 2
        logs += special.xlogy(1, self.weights)[:, None]
        top = logs.max(axis=0)
        shares = np.exp(logs - top)
        total = shares.sum(axis=0)
        return top + np.log(total), np.einsum("kn,knd->nd", shares / (total * variances), pulls)

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        return self.means[chosen] + np.sqrt(self.variances[chosen, None]) * rng.standard_normal((n, self.d))
