"""Turn a graph into a program for the engine, in which no work is done twice.

A *wire* is a numbered value: one of the network's inputs, or an output of a leaf. A *call* is a leaf applied to
particular wires. Tracing follows wires through the graph in place of numbers, so a leaf that meets the same wires again
is recognised, and runs once. Identities, and the interfaces of Lemma F.1, only pass their wires on.
"""

from collections import defaultdict
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ..costs import limits
from ..engine.limbs import DIGIT_BITS
from ..engine.neurons import Neurons
from ..engine.program import Program, Step
from ..engine.tape import Tape
from ..support.collector import collector_paused
from .graph import Leaf, Node, Parallel, log2, topological_order
from .matrices import deferred_bytes
from .naming import Naming
from .sharing import walk

# These are rough allowances for the memory that planning takes. They decide only when a network is refused.
PLANNING_BYTES_PER_WEIGHT = 100
_BYTES_PER_LAYER = 1000
_BYTES_PER_INPUT = 50
_BYTES_PER_CALL = 1000  # This covers what tracing remembers of one call and of the nodes around it.

# Parts that share their inputs are guessed to need at least this many calls, however much they have in common.
_OUTPUTS_PER_CALL = 8
_CALLS_PER_PART = 2

_REMEDY = "it can still be counted and saved; to run one, ask for a larger eps or the least constants"

_Wires = tuple[int, ...]

# The calls are filed under their level and their leaf. Each lists the wires that it reads, then those that it writes.
_Calls = dict[tuple[int, Leaf], list[_Wires]]


class _Estimate(NamedTuple):
    """A guess at what running a node takes."""

    calls: int
    weights: int  # All of its calls together have this many.
    largest_call: int  # Its largest leaf has this many weights.


@collector_paused()
def trace(root: Node) -> Program:
    """Plan a graph's evaluation, or raise `TooCostly` if that would pass one of the limits."""
    leaves, steps, outputs = find_steps(root)
    return Program.link([_tape(leaf) for leaf in leaves], steps, root.n_inputs, outputs)


@collector_paused()
def find_steps(root: Node) -> tuple[list[Leaf], list[Step], np.ndarray]:
    """List the leaves that run, the steps in their order, and the outputs' wires. Each value has a wire of its own.

    A step's ``tape`` is an index into the leaves. This raises `TooCostly` as `trace` does.
    """
    calls, outputs = _find_calls(root)

    leaves = list(dict.fromkeys(leaf for _, leaf in calls))
    number_of = {leaf: number for number, leaf in enumerate(leaves)}

    # The calls of one leaf at one level do not depend on each other, so they make one step.
    steps = []
    for level, leaf in sorted(calls, key=lambda level_and_leaf: level_and_leaf[0]):
        read, written = np.hsplit(np.array(calls[level, leaf]), [leaf.n_inputs])
        steps.append(Step(number_of[leaf], read, written))
    return leaves, steps, np.array(outputs)


def _tape(leaf: Leaf) -> Tape:
    layers = [layer.affine for layer in leaf.layers()]
    return Tape.plan(Neurons.from_layers(leaf.n_inputs, layers))


def _find_calls(root: Node) -> tuple[_Calls, _Wires]:
    """Follow the input wires through the graph. Return the distinct calls, and the wires of the outputs.

    The inputs have level 0. A call, and each wire that it writes, has one more than the highest level that it reads.
    """
    identities = _check_cost(root)
    level_of_wire = [0] * root.n_inputs
    calls: _Calls = defaultdict(list)
    most_wires = root.n_inputs + root.n_outputs + limits.memory / _BYTES_PER_CALL

    def outputs_of(request: tuple[Node, _Wires]) -> Generator[tuple[Node, _Wires], _Wires, _Wires]:
        """Find the wires that a node returns for these wires. Each yield is a recursive call; see `walk`."""
        node, wires = request
        if isinstance(node, Naming):
            node = node.core
        if isinstance(node, Parallel):
            outputs: list[int] = []
            for part, reads in zip(node.parts, node.wiring, strict=True):
                outputs += yield part, tuple([wires[i] for i in reads])
            return tuple(outputs)
        if not isinstance(node, Leaf):  # It is a Serial.
            for part in node.parts:
                if part not in identities:
                    wires = yield part, wires
            return wires
        if node in identities:
            return wires

        level = 1 + max([level_of_wire[wire] for wire in wires], default=0)
        first_new = len(level_of_wire)
        n_wires = first_new + node.n_outputs
        written = tuple(range(first_new, n_wires))
        level_of_wire.extend([level] * node.n_outputs)
        calls[level, node].append(wires + written)
        if n_wires > most_wires:
            limits.check_memory(n_wires * _BYTES_PER_CALL, "planning even part of this network", _REMEDY)
        return written

    inputs = tuple(range(root.n_inputs))
    outputs = walk(outputs_of, (root, inputs))
    return calls, outputs


def _check_cost(root: Node) -> set[Node]:
    """Refuse at once a graph that is plainly too large to trace. Return its identities, which cost nothing."""
    identities: set[Node] = set()
    estimates: dict[Node, _Estimate] = {}
    memory = _BYTES_PER_INPUT * root.n_inputs
    for node in topological_order(root):
        if not isinstance(node, Leaf):
            estimates[node] = _estimate_from_parts(node, estimates)
        elif node.is_identity():
            identities.add(node)
            estimates[node] = _Estimate(calls=0, weights=0, largest_call=0)
        else:
            memory += PLANNING_BYTES_PER_WEIGHT * node.S + _BYTES_PER_LAYER * node.L + deferred_bytes([node])
            estimates[node] = _Estimate(calls=1, weights=node.S, largest_call=node.S)

    whole = estimates[root]
    limits.check_memory(memory + whole.calls * _BYTES_PER_CALL, "evaluating this network", _REMEDY)
    # The precision is guessed to hold the largest weight.
    digits = 1 + int(log2(max(root.B, 1))) // DIGIT_BITS
    limits.check_work(whole.weights * digits, "one point", _REMEDY, per_point=True)
    return identities


def _estimate_from_parts(node: Node, estimates: dict[Node, _Estimate]) -> _Estimate:
    """Add up the parts' estimates, unless they read common inputs and so may share their work."""
    if isinstance(node, Parallel) and sum(map(len, node.wiring)) > node.n_inputs:
        # They may share nearly everything, but each distinct one is taken to have its largest call to itself.
        distinct = set(zip(node.parts, node.wiring, strict=True))
        calls, weights, largest = zip(*[estimates[part] for part, _ in distinct], strict=True)
        own_calls = max(node.n_outputs // _OUTPUTS_PER_CALL, _CALLS_PER_PART * len(distinct))
        return _Estimate(max(own_calls, *calls), max(sum(largest), *weights), max(largest))
    calls, weights, largest = zip(*[estimates[part] for part in node.parts], strict=True)
    return _Estimate(sum(calls), sum(weights), max(largest))
