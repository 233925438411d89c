"""Distances between sets of points, and from points to a density."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import finite_points, real, real_array
from ..diffusion.density import Density
from ..diffusion.spline import distinct

_MOST_TRANSPORTED = 10_000
_TRUE_DRAWS = 10**6


class SampleErrors(NamedTuple):
    """TV and W1 after binning, and their floors: the same for as many exact draws."""

    tv: float
    w1: float
    tv_floor: float
    w1_floor: float


def sample_errors(
    points: ArrayLike, density: Density, cell: float | None = None, rng: Any = 0
) -> SampleErrors:
    """How far points (n, d) are from a density, in cubic cells of this side; by default about 1,000 fill the cube.

    The density's own cells are weighed by a million exact draws.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> square = SplineDensity(np.ones((2, 2)), degree=0)
    >>> round(sample_errors(square.sample(50_000, rng=1) + [0.25, 0], square).w1, 2)
    0.25
    """
    x, rng = finite_points(points, density.d), np.random.default_rng(rng).spawn(1)[0]
    side = 2 / round(1024 ** (1 / density.d)) if cell is None else real("cell", cell, 0)
    sets = x, density.sample(len(x), rng=rng), density.sample(_TRUE_DRAWS, rng=rng)
    cells, at = distinct(np.floor(np.clip((np.vstack(sets) + 1) / side, -1e18, 1e18)))
    *found, true = (
        np.bincount(part, minlength=len(cells)) / len(part) for part in np.split(at, [len(x), 2 * len(x)])
    )
    tvs, w1s = [], []
    for excess in found - true:  # only the difference has to move
        tvs.append(float(np.abs(excess).sum() / 2))
        more, less = excess >= 0, excess <= 0
        w1s.append(
            tvs[-1] and tvs[-1] * side * wasserstein(cells[more], cells[less], excess[more], -excess[less])
        )
    return SampleErrors(tvs[0], w1s[0], tvs[1], w1s[1])


def wasserstein(x: ArrayLike, y: ArrayLike, x_weights: Any = None, y_weights: Any = None) -> float:
    """W1 between two sets of at most 10,000 points (n, d), by exact optimal transport (POT).

    Two samples of one law are about n^(-1/d) apart, so compare a result with that floor.

    Examples
    --------
    >>> wasserstein([[0, 0], [1, 0]], [[1, 2], [0, 2]])
    2.0
    """
    a = finite_points(x)
    b = finite_points(y, a.shape[1])
    if max(len(a), len(b)) > _MOST_TRANSPORTED:
        raise ValueError(
            f"optimal transport takes {_MOST_TRANSPORTED:,} points a side, not {len(a):,} and {len(b):,}; "
            "use sample_errors, with wider cells if need be"
        )
    import ot  # slow to import
    from scipy.spatial.distance import cdist

    return float(
        ot.emd2(_shares(x_weights, len(a)), _shares(y_weights, len(b)), cdist(a, b), numItermax=10**9)
    )


def _shares(weights: Any, n: int) -> np.ndarray:
    w = np.ones(n) if weights is None else real_array("weights", weights)
    if w.shape != (n,) or not (w.min() >= 0 and 0 < w.sum() < np.inf):
        raise ValueError(f"give {n} finite weights, none negative and not all 0")
    return w / w.sum()
