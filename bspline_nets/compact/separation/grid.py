"""Sample a function on a grid that is just fine enough to interpolate it.

The axes are refined in turn. A *fibre* is a line of the grid along the axis in hand. On some fibres, the function is
evaluated in the middle of each cell and compared with its interpolant, and the cells where they differ are halved.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from .axes import Axis
from .target import Samples, Target

# Interpolation may use this share of the error bound along each axis. Errors add in squares, so that is little.
_INTERPOLATION_SHARE = 0.12
# Along an integrated axis, the cells' squared errors add up. About this many are taken to be near their limit.
_CELLS_THAT_ADD_UP = 16
_MOST_FIBRES = 1500  # They are drawn at random. It is a choice, which trades time against the chance of a miss.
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

    def spent(self, squared_errors: np.ndarray) -> np.ndarray:
        """Find the share of its squared bound that each group spends. The integrated axes keep the length 1."""
        return (self.weights * squared_errors).sum(axis=tuple(range(self.integrated)), keepdims=True)


class GridLimits(NamedTuple):
    """The most nodes along one axis, and in the whole grid. A function that needs more is refused."""

    along_axis: int
    in_all: int


def resolved(target: Target, axes: Sequence[Axis], most: GridLimits) -> Grid:
    """Refine the axes until they resolve the function, and sample it. Raise `TooCostly` if they pass the limits."""
    rng = np.random.default_rng(0)
    axes = [axis.graded() for axis in axes]
    growth = math.inf
    while growth > _SETTLED_GROWTH:
        before = _shape(axes)
        for a in range(len(axes)):
            axes[a] = _refined(_Fibres(target, axes, a, rng), axes[a], most)
        growth = max(np.divide(_shape(axes), before))

    shape = _shape(axes)
    points = np.stack(np.meshgrid(*(axis.nodes for axis in axes), indexing="ij", copy=False), axis=-1)
    values, importance = target.sample(points.reshape(-1, len(axes)))
    volumes = math.prod(np.ix_(*(_lengths(target, axes, a) for a in range(len(axes)))))
    return Grid(axes, target.integrated, values.reshape(*shape, -1), importance.reshape(shape) * volumes)


def _shape(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(len(axis.nodes) for axis in axes)


def _lengths(target: Target, axes: Sequence[Axis], a: int) -> np.ndarray:
    """Give the nodes' weights in the integral, which are 1 along an axis that is not integrated."""
    return axes[a].lengths if a < target.integrated else np.ones(len(axes[a].nodes))


class _Fibres:
    """Some fibres along axis a, which remember the places at which they have been evaluated."""

    def __init__(self, target: Target, axes: Sequence[Axis], a: int, rng: np.random.Generator) -> None:
        self._target = target
        self._a = a
        self._known: dict[float, Samples] = {}
        across = [1 if b == a else length for b, length in enumerate(_shape(axes))]
        self.total = math.prod(across)
        chosen = np.sort(rng.choice(self.total, min(self.total, _MOST_FIBRES), replace=False))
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
            rows = map(Samples, np.split(values, len(new)), np.split(importance, len(new)))
            self._known.update(zip(new, rows, strict=True))
        values, importance = zip(*(self._known[place] for place in places.tolist()), strict=True)
        return Samples(np.array(values), np.array(importance))

    def spent(self, axis: Axis) -> np.ndarray:
        """Find the share of the squared bound that interpolation in each cell spends, in the worst group."""
        middles = axis.middles()
        at_nodes = self.sample(axis.nodes)
        at_middles = self.sample(middles)
        guesses = axis.interpolation(middles) @ at_nodes.values.reshape(len(axis.nodes), -1)
        squared_errors = ((guesses.reshape(at_middles.values.shape) - at_middles.values) ** 2).sum(axis=2)

        # A cell that holds an edge of the support may have its importance at one end only.
        importance = np.max([at_nodes.importance[:-1], at_middles.importance, at_nodes.importance[1:]], axis=0)
        costs = importance * squared_errors * self._volumes
        if self._a < self._target.integrated:
            costs *= _CELLS_THAT_ADD_UP * np.diff(axis.nodes)[:, None]
        return np.array([np.bincount(self._group, row).max() for row in costs])


def _refined(fibres: _Fibres, axis: Axis, most: GridLimits) -> Axis:
    """Halve an axis's cells until interpolation along the fibres keeps to its share."""
    while True:
        count = len(axis.nodes)
        if count > most.along_axis or count * fibres.total > most.in_all:
            raise TooCostly("this function has too much detail to be separated; ask for a larger eps")
        axis = axis.halved(fibres.spent(axis) > _INTERPOLATION_SHARE**2)
        if len(axis.nodes) == count:
            return axis
