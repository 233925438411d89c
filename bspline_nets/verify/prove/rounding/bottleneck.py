"""Bound the rounding of a network's last layers on cells of their own inputs, if they have only a few.

A score network ends by multiplying a sum by 1 / sigma. At a late time that product's slope is about 1, but it is the
difference of two sawtooths' slopes, which are as large as 1 / sigma is at the first time. They are seen to cancel only
where the sum's range is narrow. Halving that range takes far fewer cells than halving x and t until it is.
"""

from functools import partial

import numpy as np

from ....network.graph import Leaf, Node, leaf
from ....network.naming import Naming
from .halving import input_cuts, tightened
from .leaf_bound import ERROR, GREATEST, LEAST, through_leaf
from .plan import Plan
from .sums import sums_of

# These trade time against tightness.
_WIDEST = 4
_MOST_WEIGHTS = 2000  # after the bottleneck
_MOST_WORK = 3 * 10**6  # on the tail, counted as in `Sums.work`
_WORTH_MORE_WORK = 1000  # A bound this many times what is enough is tried again, on cells of the inputs.
_MOST_CELLS = 30
_WORK_PER_CELL = 4 * 10**5


class Bottleneck:
    """A leaf that is cut after a narrow layer, into a *head* and a *tail*."""

    def __init__(self, head: Leaf, tail: Leaf) -> None:
        self._head = Plan(head)
        self._tail = sums_of(tail)

    @classmethod
    def find(cls, graph: Node) -> Bottleneck | None:
        """Cut a graph that is one leaf, after the narrowest of its late layers that a wider one follows."""
        whole = graph.core if isinstance(graph, Naming) else graph
        if not isinstance(whole, Leaf):
            return None
        layers = list(whole.layers())
        best = None
        width = _WIDEST
        tail_weights = 0
        for i in reversed(range(1, len(layers))):
            tail_weights += layers[i].n_weights
            if tail_weights > _MOST_WEIGHTS:
                break
            if layers[i].n_inputs <= width and layers[i].n_inputs < layers[i].n_outputs:
                best = i
                width = layers[i].n_inputs - 1
        return None if best is None else cls(leaf(*layers[:best]), leaf(*layers[best:]))

    def errors(self, box: np.ndarray, enough: float) -> np.ndarray:
        """Bound the outputs' errors (outputs,) on a box (inputs, 2). A bound of ``enough`` is not tightened."""
        narrow = self._head.through(box)
        narrow[:, ERROR] = self._head.errors(box, enough=0)
        at_once = self._tail_errors(narrow, _MOST_WORK, enough)
        if at_once.max() <= _WORTH_MORE_WORK * enough or self._head.most_cells < _MOST_CELLS:
            return at_once

        # The head's worst error and the tail's steepest slope may be far apart, which cells of the box can show.
        def bounds_on(cells: np.ndarray) -> np.ndarray:
            narrows = map(self._head.through, cells)
            return np.array([self._tail_errors(each, _WORK_PER_CELL, enough) for each in narrows])

        cell_by_cell = tightened(bounds_on, partial(input_cuts, box), box, _MOST_CELLS, enough)
        return np.minimum(at_once, cell_by_cell)

    def _tail_errors(self, narrow: np.ndarray, work: int, enough: float) -> np.ndarray:
        """Map the bounds (width, 3) on the head's outputs to the errors (outputs,) of the tail's."""
        if not np.isfinite(narrow).all():
            return np.full(len(self._tail.outputs), np.inf)
        # The ReLU between the head and the tail does not increase an error.
        box = np.maximum(narrow[:, [LEAST, GREATEST]], 0)
        errors = narrow[:, ERROR]

        def bounds_on(cells: np.ndarray) -> np.ndarray:
            # If the exact value is in a cell, the rounded one is in the cell that is wider by the error.
            lo = np.maximum(np.nextafter(cells[..., 0] - errors, -np.inf), box[:, 0])
            hi = np.minimum(np.nextafter(cells[..., 1] + errors, np.inf), box[:, 1])
            return self._through_tail(lo, hi, errors)

        # A cell is cut across the axis along which the outputs may change most.
        slopes = self._through_tail(box[:, 0], box[:, 1], np.eye(len(box))).max(axis=1)

        def cuts(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            with np.errstate(over="ignore", invalid="ignore"):
                axes = (slopes * np.ptp(cells, axis=2)).argmax(axis=1)
            return axes, cells[np.arange(len(cells)), axes].mean(axis=1)

        return tightened(bounds_on, cuts, box, work // self._tail.work(1), enough)

    def _through_tail(self, lo: np.ndarray, hi: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Bound the errors (calls, outputs), from arrays that broadcast to (calls, inputs)."""
        inputs = np.stack(np.broadcast_arrays(lo, hi, errors), axis=-1)
        return through_leaf(self._tail, np.ascontiguousarray(inputs), 1)[..., ERROR]
