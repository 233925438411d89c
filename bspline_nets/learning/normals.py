"""Weighted normal laws with full covariances."""

from typing import NamedTuple

import numpy as np


class Normals(NamedTuple):
    """``weights`` (..., K), ``means`` (..., K, d) and ``covariances`` (..., K, d, d)."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def joined(cls, *groups: "Normals", axis: int = 0) -> "Normals":
        return cls(*(np.concatenate(parts, axis) for parts in zip(*groups, strict=True)))

    @classmethod
    def of_rows(cls, points: np.ndarray, weights: np.ndarray) -> "Normals":
        """One normal law with the mean and the covariance of the rows."""
        d = points.shape[1]
        covariance = np.cov(points.T, aweights=weights, ddof=0).reshape(1, d, d)
        return cls(np.ones(1), np.average(points, 0, weights)[None], covariance)

    @property
    def deviations(self) -> np.ndarray:
        """Along each coordinate, (..., K, d)."""
        return np.sqrt(np.diagonal(self.covariances, axis1=-2, axis2=-1))

    def take(self, index: np.ndarray | tuple | slice) -> "Normals":
        return Normals(*(part[index] for part in self))

    def times(self, factor: float | np.ndarray) -> "Normals":
        """The same laws, with their weights scaled."""
        return self._replace(weights=factor * self.weights)

    def widened(self, factor: float) -> "Normals":
        """The same laws, with their deviations scaled."""
        return self._replace(covariances=factor**2 * self.covariances)


def outer(vectors: np.ndarray) -> np.ndarray:
    """v v^T for each vector along the last axis."""
    return vectors[..., :, None] * vectors[..., None, :]


def log_determinants(covariances: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(covariances).logabsdet
