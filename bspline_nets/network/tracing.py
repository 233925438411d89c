"""Turn a graph into a program in which each distinct (leaf, inputs) pair runs once."""

from collections import defaultdict
from collections.abc import Generator

import numpy as np

from ..costs import limits
from ..engine.limbs import DIGIT_BITS
from ..engine.neurons import Neurons
from ..engine.program import Program, Step
from ..engine.tape import Tape
from .graph import Leaf, Node, Parallel, log2, topological_order
from .matrices import deferred_bytes
from .sharing import building, walk

PLANNING_BYTES_PER_WEIGHT = 100
_BYTES_PER_CALL = 1000  # what tracing remembers of one call and the nodes around it
_REMEDY = "it can still be counted and saved; to run one, ask for a larger eps or the least constants"

_Wires = tuple[int, ...]


@building()
def trace(root: Node) -> Program:
    passing = _check_cost(root)
    level = [0] * root.n_inputs  # of each wire: one more than the deepest wire that its call reads
    calls: defaultdict[tuple[int, Leaf], list[_Wires]] = defaultdict(list)
    most_wires = root.n_inputs + root.n_outputs + limits.memory / _BYTES_PER_CALL

    def call(request: tuple[Node, _Wires]) -> Generator[tuple[Node, _Wires], _Wires, _Wires]:
        node, wires = request
        if isinstance(node, Parallel):
            outputs: list[int] = []
            for part, reads in zip(node.parts, node.wiring, strict=True):
                outputs += yield part, tuple([wires[i] for i in reads])
            return tuple(outputs)
        if not isinstance(node, Leaf):
            for part in node.parts:
                if part not in passing:
                    wires = yield part, wires
            return wires
        if node in passing:
            return wires
        depth = 1 + max([level[wire] for wire in wires], default=0)
        written = tuple(range(len(level), len(level) + node.n_outputs))
        level.extend([depth] * node.n_outputs)
        calls[depth, node].append(wires + written)
        if len(level) > most_wires:
            limits.check_memory(len(level) * _BYTES_PER_CALL, "planning even part of this network", _REMEDY)
        return written

    outputs = walk(call, (root, tuple(range(root.n_inputs))))
    numbers = {leaf: i for i, leaf in enumerate(dict.fromkeys(leaf for _, leaf in calls))}
    tapes = [
        Tape.plan(Neurons.from_layers(leaf.n_inputs, [layer.affine for layer in leaf.layers()]))
        for leaf in numbers
    ]
    steps = [
        Step(numbers[leaf], *np.hsplit(np.array(rows), [leaf.n_inputs]))
        for (_, leaf), rows in sorted(calls.items(), key=lambda item: item[0][0])
    ]
    return Program.link(tapes, steps, root.n_inputs, np.array(outputs))


def _check_cost(root: Node) -> set[Node]:
    """Refuse at once a graph that is plainly too large to trace; return its identities, which cost nothing."""
    passing: set[Node] = set()
    costs: dict[Node, tuple[int, int, int]] = {}  # calls, their weights, and the weights of the largest
    planning = 50 * root.n_inputs
    for node in topological_order(root):
        if isinstance(node, Leaf):
            if node.is_identity():
                passing.add(node)
            else:
                planning += PLANNING_BYTES_PER_WEIGHT * node.S + 1000 * node.L + deferred_bytes([node])
            costs[node] = (0, 0, 0) if node in passing else (1, node.S, node.S)
        elif isinstance(node, Parallel) and sum(map(len, node.wiring)) > node.n_inputs:
            # Parts on common inputs may share nearly everything, but each has some calls of its own.
            distinct = set(zip(node.parts, node.wiring, strict=True))
            calls, work, largest = zip(*(costs[part] for part, _ in distinct), strict=True)
            own = max(node.n_outputs // 8, 2 * len(distinct))
            costs[node] = max(own, *calls), max(sum(largest), *work), max(largest)
        else:
            calls, work, largest = zip(*(costs[part] for part in node.parts), strict=True)
            costs[node] = sum(calls), sum(work), max(largest)
    n_calls, n_weights, _ = costs[root]
    limits.check_memory(planning + n_calls * _BYTES_PER_CALL, "evaluating this network", _REMEDY)
    digits = 1 + int(log2(max(root.B, 1))) // DIGIT_BITS  # a guess at the precision
    limits.check_work(n_weights * digits, "one point", _REMEDY, per_point=True)
    return passing
