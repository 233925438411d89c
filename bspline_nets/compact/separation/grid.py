"""Sample a function on a grid that is just fine enough to interpolate it.

The axes are refined in turn. A *fibre* is a line of the grid along the axis in hand. On some fibres, the function is
evaluated in the middle of each cell and compared with its interpolant, and the cells where they differ are halved.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly, limits
from ...support.arguments import kernel_array
from ...support.compilation import kernel
from .axes import STENCIL, Axis
from .target import Samples, Target

# Interpolation may use this share of the error bound along each axis. Errors add in squares, so that is little.
_INTERPOLATION_SHARE = 0.2
# Along an integrated axis, the cells' squared errors add up. About this many are taken to be near their limit.
_CELLS_THAT_ADD_UP = 16
# An error vanishes at the nodes. So where the importance falls steeply from one, only about this share of it counts.
_SHARE_OF_ENDS = 0.03
# So many fibres are drawn at random. It is a choice, which trades time against the chance of a miss.
_MOST_FIBRES = 1500
# The trapezoidal rule may miss this share of a group's importance in one cell. The weights need be no better.
_WEIGHT_ERROR = 0.05
# A probe is missed if its error spends this share of the bound. All axes add to that error.
MISS_SHARE = 0.4
_MISSES_AT_ONCE = 4  # So many of the worst probes become nodes, since each brings many more with it.
_POINTS_AT_ONCE = 2**18
_BYTES_A_VALUE = 80  # The fit holds about ten arrays of the grid's size at once.
_SETTLED_GROWTH = 1.1  # Refinement ends after a turn of all axes in which none grew by more than this.


class Grid(NamedTuple):
    """A function on all combinations of its axes' nodes.

    Attributes
    ----------
    axes, integrated
        The k axes, and the number of those over which the error is integrated.
    values
        Of shape (n_1, ..., n_k, q).
    weights
        Of shape (n_1, ..., n_k). The importance of each node, times its volume along the integrated axes.
    """

    axes: list[Axis]
    integrated: int
    values: np.ndarray
    weights: np.ndarray

    def spent(self, squared_errors: np.ndarray | float) -> np.ndarray:
        """Find the share of its squared bound that each group spends. The integrated axes keep the length 1."""
        axes = list(range(self.weights.ndim))
        sums = np.einsum(
            self.weights,
            axes,
            np.broadcast_to(squared_errors, self.weights.shape),
            axes,
            axes[self.integrated :],
        )
        return np.expand_dims(sums, tuple(axes[: self.integrated]))

    def interpolated(self, points: np.ndarray) -> np.ndarray:
        """Interpolate the values at points (n, k), which gives (n, q)."""
        stencils = [axis.interpolation(x) for axis, x in zip(self.axes, points.T, strict=True)]
        weights = np.stack([matrix.data.reshape(-1, STENCIL) for matrix in stencils], axis=1)
        shape = self.weights.shape
        firsts = np.ravel_multi_index([matrix.indices[::STENCIL] for matrix in stencils], shape)
        corners = np.indices([STENCIL] * len(shape)).reshape(len(shape), -1)
        values = kernel_array(self.values.reshape(self.weights.size, -1))
        return _weighted_sums(values, firsts, np.ravel_multi_index(corners, shape), weights)


@kernel()
def _weighted_sums(
    values: np.ndarray, firsts: np.ndarray, offsets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Combine each point's rows ``first + offsets`` of the values, by products of its weights (k, STENCIL)."""
    result = np.empty((len(firsts), values.shape[1]))
    partial = np.empty(len(offsets))
    for point, first in enumerate(firsts):
        for output in range(values.shape[1]):
            for i, offset in enumerate(offsets):
                partial[i] = values[first + offset, output]
            # Each axis in turn, from the last, sums runs of STENCIL entries into one.
            for a in range(weights.shape[1] - 1, -1, -1):
                for run in range(STENCIL**a):
                    total = 0.0
                    for i in range(STENCIL):
                        total += weights[point, a, i] * partial[run * STENCIL + i]
                    partial[run] = total
            result[point, output] = partial[0]
    return result


class Probes(NamedTuple):
    """Points (n, k) at which a grid may have missed something, and the weight (n,) of a squared error at each."""

    points: np.ndarray
    weights: np.ndarray


class GridLimits(NamedTuple):
    """The most nodes along one axis, and in the whole grid. A function that needs more is refused."""

    along_axis: int
    in_all: int


def resolved(target: Target, axes: Sequence[Axis], probes: Probes, most: GridLimits) -> Grid:
    """Refine the axes until they resolve the function, and sample it. Raise `TooCostly` if they pass the limits.

    A narrow feature can hide between the nodes. So the grid is checked at the probes, and those that it misses
    become nodes, from which refinement goes on.
    """
    rng = np.random.default_rng(0)
    at_probes = target.sample(probes.points).values
    misses = probes.points[:0]
    while True:
        axes = _settled(target, axes, misses, most, rng)
        grid = _sampled(target, axes, n_outputs=at_probes.shape[1])
        spent = probes.weights * ((grid.interpolated(probes.points) - at_probes) ** 2).sum(axis=1)
        worst = np.argsort(-spent)[:_MISSES_AT_ONCE]
        new = probes.points[worst[spent[worst] > MISS_SHARE**2]]
        if not len(new):
            return grid
        misses = np.vstack([misses, new])
        axes = [axis._replace(nodes=np.union1d(axis.nodes, x)) for axis, x in zip(axes, new.T, strict=True)]


def _settled(
    target: Target, axes: Sequence[Axis], misses: np.ndarray, most: GridLimits, rng: np.random.Generator
) -> list[Axis]:
    """Refine the axes in turn until they stop growing. Some fibres always pass through the misses."""
    axes = [axis.graded() for axis in axes]
    growth = math.inf
    while growth > _SETTLED_GROWTH:
        before = _shape(axes)
        for a in range(len(axes)):
            axes[a] = _refined(_Fibres(target, axes, a, misses, rng), axes[a], most)
        growth = max(np.divide(_shape(axes), before))
    return axes


def _sampled(target: Target, axes: list[Axis], n_outputs: int) -> Grid:
    """Evaluate the function at every node, a part of the grid at a time."""
    shape = _shape(axes)
    count = math.prod(shape)
    limits.check_memory(
        _BYTES_A_VALUE * count * n_outputs, "separating this function", "ask for a larger eps"
    )
    values = np.empty((count, n_outputs))
    weights = np.empty(count)
    for start in range(0, count, _POINTS_AT_ONCE):
        chosen = np.arange(start, min(start + _POINTS_AT_ONCE, count))
        index = np.unravel_index(chosen, shape)
        points = np.column_stack([axis.nodes[i] for axis, i in zip(axes, index, strict=True)])
        values[chosen], weights[chosen] = target.sample(points)
    volumes = math.prod(np.ix_(*(_lengths(target, axes, a) for a in range(len(axes)))))
    return Grid(axes, target.integrated, values.reshape(*shape, -1), weights.reshape(shape) * volumes)


def _shape(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(len(axis.nodes) for axis in axes)


def _lengths(target: Target, axes: Sequence[Axis], a: int) -> np.ndarray:
    """Give the nodes' weights in the integral, which are 1 along an axis that is not integrated."""
    return axes[a].lengths if a < target.integrated else np.ones(len(axes[a].nodes))


class _Fibres:
    """Some fibres along axis a, which remember the places at which they have been evaluated."""

    def __init__(
        self, target: Target, axes: Sequence[Axis], a: int, through: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._target = target
        self._a = a
        self._known: dict[float, Samples] = {}
        across = [1 if b == a else length for b, length in enumerate(_shape(axes))]
        self.total = math.prod(across)
        given = tuple(np.searchsorted(axis.nodes, x) for axis, x in zip(axes, through.T, strict=True))
        drawn = rng.choice(self.total, min(self.total, _MOST_FIBRES), replace=False)
        chosen = np.union1d(drawn, np.ravel_multi_index(given, across, mode="clip"))
        index = np.unravel_index(chosen, across)
        self._points = np.column_stack([axis.nodes[i] for axis, i in zip(axes, index, strict=True)])

        # The chosen fibres of a group also stand for those of that group that were left out.
        n_groups = math.prod(across[target.integrated :])
        _, self._group, group_sizes = np.unique(chosen % n_groups, return_inverse=True, return_counts=True)
        self._volumes = self.total / n_groups / group_sizes[self._group]
        for b in set(range(target.integrated)) - {a}:
            self._volumes *= axes[b].lengths[index[b]]

    def sample(self, places: np.ndarray) -> Samples:
        """Evaluate every fibre at these places on the axis. The shapes start with (places, fibres)."""
        new = [place for place in places.tolist() if place not in self._known]
        if new:
            points = np.tile(self._points, (len(new), 1, 1))
            points[..., self._a] = np.array(new)[:, None]
            values, importance = self._target.sample(points.reshape(-1, points.shape[-1]))
            rows = map(Samples, np.split(values, len(new)), np.split(importance, len(new)), strict=True)
            self._known.update(zip(new, rows, strict=True))
        values, importance = zip(*(self._known[place] for place in places.tolist()), strict=True)
        return Samples(np.array(values), np.array(importance))

    def unresolved(self, axis: Axis) -> np.ndarray:
        """Mark the cells in which interpolation passes its share of the bound, in some group."""
        middles = axis.middles()
        at_nodes = self.sample(axis.nodes)
        at_middles = self.sample(middles)
        guesses = axis.interpolation(middles) @ at_nodes.values.reshape(len(axis.nodes), -1)
        squared_errors = ((guesses.reshape(at_middles.values.shape) - at_middles.values) ** 2).sum(axis=2)

        # A cell that holds an edge of the support may have its importance at one end only.
        at_ends = np.maximum(at_nodes.importance[:-1], at_nodes.importance[1:])
        importance = np.maximum(at_middles.importance, _SHARE_OF_ENDS * at_ends)
        costs = importance * squared_errors
        if self._a >= self._target.integrated:
            return self._by_group(costs).max(axis=1) > _INTERPOLATION_SHARE**2

        lengths = np.diff(axis.nodes)[:, None]
        is_inexact = _CELLS_THAT_ADD_UP * self._by_group(costs * lengths) > _INTERPOLATION_SHARE**2
        # The trapezoidal and the midpoint rule disagree where a peak of the importance is narrower than its cell.
        trapezoids = self._by_group((at_nodes.importance[:-1] + at_nodes.importance[1:]) / 2 * lengths)
        rectangles = self._by_group(at_middles.importance * lengths)
        totals = np.maximum(trapezoids.sum(axis=0), rectangles.sum(axis=0))
        is_misweighted = abs(trapezoids - rectangles) > _WEIGHT_ERROR * totals.max()
        return (is_inexact | is_misweighted).any(axis=1)

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        """Integrate values (cells, fibres) over each group's fibres, which gives (cells, groups)."""
        return np.array([np.bincount(self._group, row) for row in values * self._volumes])


def _refined(fibres: _Fibres, axis: Axis, most: GridLimits) -> Axis:
    """Halve an axis's cells until interpolation along the fibres keeps to its share."""
    while True:
        count = len(axis.nodes)
        if count > most.along_axis or count * fibres.total > most.in_all:
            raise TooCostly("this function has too much detail to be separated; ask for a larger eps")
        axis = axis.halved(fibres.unresolved(axis))
        if len(axis.nodes) == count:
            return axis
