"""Bound the rounding of a graph on a box, by passing ranges and errors from leaf to leaf."""

import math
from functools import partial

import numpy as np

from ....network.graph import Node
from ....network.tracing import find_steps
from .halving import input_cuts, tightened
from .leaf_bound import ERROR, GREATEST, LEAST, through_leaf
from .sums import sums_of

# These trade time against tightness. Work counts the terms and neurons that all passes visit.
_MOST_WORK = 2 * 10**7
_MOST_CELLS = 200


class Plan:
    """A graph's leaves, rewritten as sums, and the steps in which they run. It can afford ``most_cells`` passes."""

    def __init__(self, graph: Node) -> None:
        leaves, self._steps, self._outputs = find_steps(graph)
        self._n_wires = graph.n_inputs + sum(step.writes.size for step in self._steps)
        self._sums = [sums_of(leaf) for leaf in leaves]
        # A large leaf with many outputs cannot afford a backward pass for each.
        self._together = [math.ceil(sums.work(1) / _MOST_WORK) for sums in self._sums]
        work = self._n_wires + sum(
            self._sums[step.tape].work(self._together[step.tape]) * len(step.reads) for step in self._steps
        )
        self.most_cells = min(_MOST_CELLS, _MOST_WORK // work)

    def errors(self, box: np.ndarray, enough: float) -> np.ndarray:
        """Bound the outputs' errors (outputs,) on a box (inputs, 2). A bound of ``enough`` is not tightened."""

        def bounds_on(cells: np.ndarray) -> np.ndarray:
            return np.array([self.through(cell)[:, ERROR] for cell in cells])

        return tightened(bounds_on, partial(input_cuts, box), box, self.most_cells, enough)

    def through(self, cell: np.ndarray) -> np.ndarray:
        """Bound the outputs' ranges and errors (outputs, 3) on a cell (inputs, 2), in one pass."""
        wires = np.zeros((self._n_wires, 3))
        wires[: len(cell), [LEAST, GREATEST]] = cell
        for step in self._steps:
            inputs = np.ascontiguousarray(wires[step.reads])
            results = through_leaf(self._sums[step.tape], inputs, self._together[step.tape])
            if not np.isfinite(results).all():
                return np.full((len(self._outputs), 3), np.inf)
            wires[step.writes] = results
        return wires[self._outputs]
