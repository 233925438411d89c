"""Compute every data point's SM_t from one lattice of score values.

SM_t at a point x is a mean over the noise, which the trapezoidal rule takes on a grid around m x. That rule is just as
accurate wherever its grid lies. So all points can use the nodes of one lattice, and the score is evaluated once for
each node, however many points are near. The estimator stays consistent on any lattice: for data from the family, each
node's own share of the loss is least at the true score.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..diffusion.scales import Scales
from ..splines.basis import grid_points
from ..support.compilation import kernel, subroutine

_SPACING = 0.5  # in deviations of the noise
_REACH = 14  # nodes to each side of a point; the mass beyond is 1e-11
_WINDOW = 2 * _REACH + 1
_MOST_DIMENSIONS = 3
_MOST_NODES = 2**20  # a limit on the memory


class SharedLattice(NamedTuple):
    """The lattice for some data at one time.

    Attributes
    ----------
    axes
        The coordinates of its nodes along each axis.
    x
        The data, of shape (n, d).
    m, sigma
        The scales of that time.
    """

    axes: list[np.ndarray]
    x: np.ndarray
    m: float
    sigma: float

    @classmethod
    def around(cls, x: np.ndarray, scales: Scales) -> SharedLattice | None:
        """Cover the points (n, d) and their noise, or return None if a grid for each point has fewer nodes."""
        n, d = x.shape
        m = scales.m.item()
        sigma = scales.sigma.item()
        step = _SPACING * sigma
        least = m * x.min(axis=0)
        counts = np.rint((m * x.max(axis=0) - least) / step) + _WINDOW
        if d > _MOST_DIMENSIONS or counts.prod() > min(n * _WINDOW**d, _MOST_NODES):
            return None
        axes = [
            first + step * (np.arange(count) - _REACH) for first, count in zip(least, counts, strict=True)
        ]
        return cls(axes, x, m, sigma)

    def terms(self, score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return ``E[|s|^2 + 2 <s, z> / sigma]`` for each point, of shape (n,)."""
        s = score(grid_points(self.axes))
        fields = np.vstack([(s**2).sum(axis=1), 2 / self.sigma * s.T])
        shape = np.array([len(axis) for axis in self.axes])
        least = [axis[_REACH] for axis in self.axes]
        positions = (self.m * self.x - least) / (
            _SPACING * self.sigma
        ) + _REACH  # counted in nodes from the first
        return _means(np.ascontiguousarray(fields), shape, np.ascontiguousarray(positions))


@kernel(nogil=True, fastmath={"reassoc"})
def _means(fields: np.ndarray, shape: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Average ``fields[0] + sum over a of z_a fields[1 + a]`` around each position. A field is a flattened lattice."""
    n, d = positions.shape
    last = d - 1
    weights = np.empty((d, _WINDOW))
    z = np.empty((d, _WINDOW))
    first_node = np.empty(d, np.int64)
    means = np.zeros(n)
    for i in range(n):
        for a in range(d):
            first_node[a] = min(round(positions[i, a]) - _REACH, shape[a] - _WINDOW)
            _fill_rule(_SPACING * (first_node[a] - positions[i, a]), z, weights, a)

        # The window is taken line by line. A line runs along the last axis, on which the nodes are consecutive.
        for line in range(_WINDOW**last):
            start = 0
            line_weight = 1.0
            for a in range(last):
                j = line // _WINDOW**a % _WINDOW
                start = (start + first_node[a] + j) * shape[a + 1]
                line_weight *= weights[a, j]
            begin = np.uint64(start + first_node[last])

            total = 0.0
            for j in range(_WINDOW):
                node = begin + np.uint64(j)
                total += weights[last, j] * (fields[0, node] + z[last, j] * fields[d, node])
            for a in range(last):
                z_of_line = z[a, line // _WINDOW**a % _WINDOW]
                for j in range(_WINDOW):
                    total += weights[last, j] * z_of_line * fields[1 + a, begin + np.uint64(j)]
            means[i] += line_weight * total
    return means


@subroutine(_nrt=False, forceinline=True)
def _fill_rule(first_z: float, z: np.ndarray, weights: np.ndarray, a: int) -> None:
    """Write the nodes and the weights of axis a. Each weight follows from the last, which saves its exponential."""
    weight = _SPACING * math.exp(-(first_z**2) / 2) / math.sqrt(2 * math.pi)
    ratio = math.exp(-_SPACING * first_z - _SPACING**2 / 2)
    for j in range(_WINDOW):
        z[a, j] = first_z + _SPACING * j
        weights[a, j] = weight
        weight *= ratio
        ratio *= math.exp(-(_SPACING**2))
