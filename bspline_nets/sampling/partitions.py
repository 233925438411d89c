"""Ways to sort points into cells, so that two sets of points can be compared by their masses in those.

A fixed grid would suit only data of one place, scale and dimension. These cells follow the points instead.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..support.compilation import kernel


class Distance(NamedTuple):
    """The total variation and the Wasserstein distance W1 between two laws."""

    tv: float
    w1: float


class Tree(NamedTuple):
    """A binary tree that cuts each cell in two at its points' mean, across the axis along which they vary most.

    The root is node 1, and the children of node i are 2i and 2i + 1. A point past the cut goes to the second.

    Attributes
    ----------
    centre, rotation
        The tree works in the coordinates ``(x - centre) @ rotation``, whose axes are the points' principal ones.
    axes, cuts
        For each node that is not a leaf, the axis that it cuts and the place. Entry 0 is not used.
    """

    centre: np.ndarray
    rotation: np.ndarray
    axes: np.ndarray
    cuts: np.ndarray

    @classmethod
    def grown_on(cls, x: np.ndarray, depth: int) -> Tree:
        """Grow a tree with ``2**depth`` leaves on points (n, d), one level at a time."""
        centre = np.median(x, axis=0)  # a mean that one wild point has dragged away would round the others
        rotation = principal_axes(x - centre)
        turned = (x - centre) @ rotation

        axes = np.zeros(2**depth, np.int64)
        cuts = np.zeros(2**depth)
        nodes = np.ones(len(x), np.int64)  # the node that each point has reached
        for level in range(depth):
            node_count = 2 ** (level + 1)
            means = cell_means(turned, nodes, node_count)
            variances = cell_means((turned - means[nodes]) ** 2, nodes, node_count)
            on_level = np.arange(2**level, node_count)
            axes[on_level] = variances[on_level].argmax(axis=1)
            cuts[on_level] = means[on_level, axes[on_level]]
            is_past_cut = turned[np.arange(len(x)), axes[nodes]] > cuts[nodes]
            nodes = np.where(is_past_cut, 2 * nodes + 1, 2 * nodes)
        return cls(centre, rotation, axes, cuts)

    def cells(self, x: np.ndarray) -> np.ndarray:
        """Find each point's leaf, counted from 0. Halving that number gives its cell one level up."""
        return _leaves((x - self.centre) @ self.rotation, self.axes, self.cuts)


@kernel(nogil=True)
def _leaves(x: np.ndarray, axes: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Walk each point from the root to a leaf. The first leaf is node ``len(axes)``."""
    leaves = np.empty(len(x), np.int64)
    for i in range(len(x)):
        node = 1
        while node < len(axes):
            side = 1 if x[i, axes[node]] > cuts[node] else 0
            node = 2 * node + side
        leaves[i] = node - len(axes)
    return leaves


def principal_axes(x: np.ndarray) -> np.ndarray:
    """Return the axes of points (n, d) as columns, from that of the least second moment to that of the greatest."""
    return np.linalg.eigh(x.T @ x).eigenvectors


def cell_masses(cells: np.ndarray, count: int) -> np.ndarray:
    """Compute the share of the points in each of ``count`` cells, from each point's cell."""
    return np.bincount(cells, minlength=count) / len(cells)


def cell_means(x: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    """Compute the mean (count, d) of each cell's points. An empty cell gets 0."""
    membership = sparse.csc_array((np.ones(len(x)), cells, np.arange(len(x) + 1)), shape=(count, len(x)))
    sizes = np.bincount(cells, minlength=count)
    return membership @ x / np.maximum(sizes, 1)[:, None]


def band_distance(values: np.ndarray, true_values: np.ndarray, count: int) -> float:
    """Compute the total variation between two sets of numbers, after sorting them into bands.

    ``count`` bands share the true values equally. One more lies beyond each of their ends.
    """
    true_in_order = np.sort(true_values)
    edges = true_in_order[np.linspace(0, len(true_values) - 1, count + 1).astype(int)]
    # A band holds its upper edge, and the least value belongs inside.
    edges[0] = np.nextafter(edges[0], -np.inf)

    found_below = np.searchsorted(np.sort(values), edges, "right") / len(values)
    true_below = np.searchsorted(true_in_order, edges, "right") / len(true_values)
    excess = np.diff(found_below - true_below, prepend=0, append=0)
    return total_variation(excess)


def total_variation(excess: np.ndarray) -> float:
    """Compute the total variation between two laws, from the difference of their masses in each cell."""
    return float(np.abs(excess).sum() / 2)
