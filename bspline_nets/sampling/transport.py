"""The Wasserstein distance W1 between two weighted sets of points.

It is the least mean distance over which mass must move to turn one set into the other. The library POT finds it.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..support.arguments import finite_points, shares

MOST_TRANSPORTED = 10_000  # points on each side; the matrix of their distances then takes 800 MB
_MOST_ITERATIONS = 10**9  # in effect no limit; at its default, POT would stop early with only a warning
_SLICES = 64  # directions of the sliced W1


def wasserstein(x: ArrayLike, y: ArrayLike, x_weights: Any = None, y_weights: Any = None) -> float:
    """Compute W1 between two sets of points, by exact optimal transport.

    Two samples of one law are about n^(-1/d) apart, so compare a result with that floor.

    Parameters
    ----------
    x, y
        Of shapes (n, d) and (k, d), or (n,) and (k,) on a line. Each has at most 10,000 points.
    x_weights, y_weights
        Of shapes (n,) and (k,). Each is scaled to sum to 1. By default the points weigh the same.

    Returns
    -------
    float
        The distance, in the points' units. Points are compared by their Euclidean distance.

    Raises
    ------
    ValueError
        If a set is empty or too large, if a point is not finite, if the dimensions differ, or if the weights are
        negative, all 0 or of the wrong length.

    Examples
    --------
    >>> wasserstein([[0, 0], [1, 0]], [[1, 2], [0, 2]])
    2.0
    """
    sources = finite_points(x)
    targets = finite_points(y, sources.shape[1])
    if max(len(sources), len(targets)) > MOST_TRANSPORTED:
        raise ValueError(
            f"optimal transport takes {MOST_TRANSPORTED:,} points a side, not {len(sources):,} and {len(targets):,}; "
            "take fewer, or compare them with a density by sample_errors"
        )
    source_masses = shares(x_weights, len(sources))
    target_masses = shares(y_weights, len(targets))

    import ot  # slow to import
    from scipy.spatial.distance import cdist

    distances = cdist(sources, targets)
    unit = distances.max() or 1.0  # the solver's own tolerances are absolute
    return float(unit * ot.emd2(source_masses, target_masses, distances / unit, numItermax=_MOST_ITERATIONS))


class Slices:
    """Measures the sliced W1 of sets of n points: the mean over random directions of W1 between the projections."""

    def __init__(self, true: np.ndarray, n: int, rng: np.random.Generator) -> None:
        d = true.shape[1]
        directions = rng.standard_normal((_SLICES if d > 1 else 1, d))
        self._directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        self._centre = true.mean(axis=0)
        # On a line, W1 matches points in their order. So each point gets an equal run of the true ones.
        self._n = min(n, len(true))
        whole_runs = true[: len(true) // self._n * self._n]
        self._runs = self._in_order(whole_runs).reshape(len(directions), self._n, -1)

    def w1(self, x: np.ndarray) -> float:
        """Measure points (n, d), in their own units."""
        return float(np.abs(self._runs - self._in_order(x[: self._n])[..., None]).mean())

    def _in_order(self, x: np.ndarray) -> np.ndarray:
        return np.sort(self._directions @ (x - self._centre).T, axis=1)
