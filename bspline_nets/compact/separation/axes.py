"""The nodes along one input, and interpolation between them."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from ...support.arguments import kernel_array
from ...support.compilation import kernel

# A value between two nodes comes from the polynomial through this many of the nearest. It is a choice: a higher degree
# needs fewer nodes for a smooth function, but swings more where the spacing changes.
STENCIL = 6

# A cell is halved if it is longer than this many times a neighbour, which keeps those polynomials tame. It is a little
# over 2, so that a cell may stand beside its neighbour's half.
_STEEPEST_GRADING = 2.5
_GRADING_REACH = 2  # So many cells to each side count as its neighbours.


class Axis(NamedTuple):
    """Increasing nodes, of which the first and the last are the input's ends. A *cell* lies between two neighbours.

    On a ``logarithmic`` axis, such as that of the time, cells are measured, halved and interpolated in the logarithm.
    """

    nodes: np.ndarray
    logarithmic: bool = False

    @property
    def lengths(self) -> np.ndarray:
        """The length that each node stands for, as in the trapezoidal rule."""
        halves = np.diff(self.nodes) / 2
        return np.append(halves, 0) + np.append(0, halves)

    def at(self, index: np.ndarray) -> np.ndarray:
        """Find the points at fractional indices. The index 2.5 is the middle of the cell after node 2."""
        cell = np.minimum(index.astype(int), len(self.nodes) - 2)
        left, right = self.nodes[cell], self.nodes[cell + 1]
        share = index - cell
        points = left * (right / left) ** share if self.logarithmic else left + (right - left) * share
        return np.where(share == 1, right, np.minimum(points, right))

    def middles(self) -> np.ndarray:
        """List the middle of each cell."""
        return self.at(np.arange(len(self.nodes) - 1) + 0.5)

    def cell_of(self, x: np.ndarray) -> np.ndarray:
        """Find the cell that holds each point, or the nearest one."""
        return np.searchsorted(self.nodes[1:-1], x, side="right")

    def halved(self, cells: np.ndarray) -> Axis:
        """Halve these cells, given by a mask or by indices, and then as many more as the grading needs."""
        axis = self._replace(nodes=np.union1d(self.nodes, self.middles()[cells]))
        if len(axis.nodes) == len(self.nodes):  # The rest is as fine as float64 allows.
            return axis
        return axis.graded()

    def at_least(self, count: int) -> Axis:
        """Halve all cells until there are this many nodes."""
        axis = self
        while len(axis.nodes) < count:
            axis = axis.halved(np.arange(len(axis.nodes) - 1))
        return axis

    def graded(self) -> Axis:
        """Halve cells until none is much longer than its neighbours."""
        sizes = np.diff(self._coordinate(self.nodes))
        least_nearby = ndimage.minimum_filter1d(sizes, 2 * _GRADING_REACH + 1, mode="nearest")
        return self.halved(sizes > _STEEPEST_GRADING * least_nearby)

    def interpolation(self, x: np.ndarray) -> sparse.csr_array:
        """Make the matrix (points, nodes) that takes values at the nodes to values at the points x."""
        count = len(self.nodes)
        first = np.clip(self.cell_of(x) + 1 - STENCIL // 2, 0, count - STENCIL)
        used = first[:, None] + np.arange(STENCIL)
        weights = _lagrange(*(kernel_array(self._coordinate(own)) for own in (self.nodes, x)), first)
        return sparse.csr_array(
            (weights.ravel(), used.ravel(), STENCIL * np.arange(len(x) + 1)), (len(x), count)
        )

    def _coordinate(self, x: np.ndarray) -> np.ndarray:
        return np.log(x) if self.logarithmic else x


@kernel(error_model="numpy")
def _lagrange(nodes: np.ndarray, x: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Evaluate Lagrange's polynomials (points, STENCIL) through the nodes from each point's ``first`` one on."""
    weights = np.ones((len(x), STENCIL))
    for point in range(len(x)):
        own = nodes[first[point] : first[point] + STENCIL]
        for i in range(STENCIL):
            for j in range(STENCIL):
                if j != i:  # This factor is 1 at node i and 0 at node j.
                    weights[point, i] *= (x[point] - own[j]) / (own[i] - own[j])
    return weights
