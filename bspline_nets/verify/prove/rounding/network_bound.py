"""Bound the rounding of a whole network, leaf by leaf, on *cells* that cover a box.

On a smaller cell more neurons are known to be on or off, so the bound is tighter. The cells with the largest bounds are
halved until that no longer pays. The result holds wherever the halving stops.
"""

import math
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ....network.core import Network
from ....network.graph import Node
from ....network.matrices import fits_float64
from ....network.tracing import find_steps
from ....support.arguments import real_array
from .leaf_bound import ERROR, GREATEST, LEAST, through_leaf
from .sums import sums_of

# These trade time against tightness. Work counts the terms that all passes visit.
_MOST_WORK = 2 * 10**7
_MOST_CELLS = 200
_HALVED_AT_ONCE = 8
_CLOSE_ENOUGH = (
    2  # No halving can bring a cell's bound below a point's, so it stops within this factor of one.
)
_WIDE_RATIO = (
    4  # If one end of an axis is this many times the other, the axis is halved at their geometric mean.
)


class _Plan:
    """A graph's leaves, rewritten as sums, and the steps in which they run."""

    def __init__(self, graph: Node) -> None:
        leaves, self._steps, self._outputs = find_steps(graph)
        self._leaves = [sums_of(leaf) for leaf in leaves]
        self._n_wires = graph.n_inputs + sum(step.writes.size for step in self._steps)

        # A large leaf with many outputs cannot afford a backward pass for each.
        self._together = []
        work_per_call = []
        for sums in self._leaves:
            one_pass = len(sums.source) + len(sums.ratio)
            together = math.ceil(len(sums.outputs) * one_pass / _MOST_WORK)
            self._together.append(together)
            work_per_call.append(one_pass * (1 + math.ceil(len(sums.outputs) / together)))
        self.work = self._n_wires + sum(work_per_call[step.tape] * len(step.reads) for step in self._steps)

    def bounds(self, cells: np.ndarray) -> np.ndarray:
        """Bound the outputs' errors (cells, outputs) on cells (cells, inputs, 2)."""
        return np.array([self._bound(cell) for cell in cells])

    def _bound(self, cell: np.ndarray) -> np.ndarray:
        wires = np.zeros((self._n_wires, 3))
        wires[: len(cell), [LEAST, GREATEST]] = cell
        for step in self._steps:
            results = through_leaf(self._leaves[step.tape], wires[step.reads], self._together[step.tape])
            if not np.isfinite(results).all():
                return np.full(len(self._outputs), np.inf)
            wires[step.writes] = results
        return wires[self._outputs, ERROR]


_plans: WeakKeyDictionary[Node, _Plan] = WeakKeyDictionary()  # A proof may ask about many boxes.


def float64_rounding(network: Network, lo: ArrayLike, hi: ArrayLike) -> np.ndarray:
    """Prove how far a float64 forward pass can be from the exact value of a network's weights.

    The bound holds at every float64 point of a box. It covers ``network(x, "float64")``, and any plain pass over
    ``network.layers()``, whatever the order of its sums and with or without fused multiply-adds.

    Parameters
    ----------
    network
        Any network.
    lo, hi
        The box's corners, each of shape (inputs,), with ``lo <= hi``.

    Returns
    -------
    numpy.ndarray
        A bound for each output, of shape (outputs,). It is infinite if a weight is outside float64's range, or if a
        value comes near to overflow.

    Raises
    ------
    ValueError
        If the corners are not as described.
    TooCostly
        If planning a call of the network would pass one of `limits`.

    Examples
    --------
    >>> from bspline_nets import compact
    >>> rounding = float64_rounding(compact.product(2, 1, 1e-6), [-1, -1], [1, 1])
    >>> bool(rounding[0] < 1e-12)
    True
    """
    box = _checked_box(network.n_inputs, lo, hi)
    if not (fits_float64(network.graph) and np.isfinite(box).all()):
        return np.full(network.n_outputs, np.inf)
    if network.graph not in _plans:
        _plans[network.graph] = _Plan(network.graph)
    return _refined(_plans[network.graph], box)


def _checked_box(n_inputs: int, lo: ArrayLike, hi: ArrayLike) -> np.ndarray:
    """Return the box as an array (inputs, 2)."""
    corners = [np.atleast_1d(real_array(name, corner)) for name, corner in (("lo", lo), ("hi", hi))]
    if any(corner.shape != (n_inputs,) for corner in corners):
        raise ValueError(
            f"lo and hi must each have a number for each of the network's {n_inputs} inputs, "
            f"but their shapes are {corners[0].shape} and {corners[1].shape}"
        )
    if not (corners[0] <= corners[1]).all():
        raise ValueError("lo must be at most hi for every input, and neither may be NaN")
    return np.column_stack(corners)


def _refined(plan: _Plan, box: np.ndarray) -> np.ndarray:
    """Halve the worst cells as the module describes, and return each output's largest bound."""
    cells = box[None]
    halvings = np.zeros(1, int)
    bounds = plan.bounds(cells)
    whole = bounds[0]
    axes = np.flatnonzero(box[:, 0] < box[:, 1])
    at_points = np.zeros_like(whole)
    passes_left = min(_MOST_CELLS, _MOST_WORK // plan.work) if len(axes) else 0
    while passes_left > 2:
        # The far corner of the worst cell is likely to have the most rounding.
        worst_cell = cells[bounds.max(axis=1).argmax()]
        corner = worst_cell[np.arange(len(box)), np.abs(worst_cell).argmax(axis=1)]
        at_points = np.maximum(at_points, plan.bounds(np.column_stack([corner, corner])[None])[0])
        passes_left -= 1

        is_loose = bounds / _CLOSE_ENOUGH > at_points
        excess = np.where(is_loose, bounds, 0).max(axis=1)
        chosen = np.argsort(-excess)[: min(_HALVED_AT_ONCE, passes_left // 2, np.count_nonzero(excess))]
        if not len(chosen):
            break
        halves = np.concatenate([_halves(cells[i], axes[halvings[i] % len(axes)]) for i in chosen])
        cells = np.concatenate([np.delete(cells, chosen, axis=0), halves])
        halvings = np.concatenate([np.delete(halvings, chosen), np.repeat(halvings[chosen] + 1, 2)])
        bounds = np.concatenate([np.delete(bounds, chosen, axis=0), plan.bounds(halves)])
        passes_left -= len(halves)
    return np.minimum(whole, bounds.max(axis=0))


def _halves(cell: np.ndarray, axis: int) -> np.ndarray:
    """Cut a cell (inputs, 2) across an axis. The two halves cover it, wherever the cut is rounded to."""
    lo, hi = cell[axis].tolist()
    is_wide = 0 < _WIDE_RATIO * lo < hi or lo < _WIDE_RATIO * hi < 0
    cut = math.copysign(math.sqrt(abs(lo)) * math.sqrt(abs(hi)), lo) if is_wide else lo / 2 + hi / 2
    halves = np.array([cell, cell])
    halves[0, axis, 1] = halves[1, axis, 0] = min(max(cut, lo), hi)
    return halves
