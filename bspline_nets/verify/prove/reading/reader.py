"""Run a network's steps on forms in place of numbers."""

from collections.abc import Iterable
from functools import cache

from gmpy2 import mpq

from ....network.core import Network
from ....network.graph import Leaf
from ....network.tracing import find_steps
from ....support.collector import collector_paused
from .circuit import Circuit
from .forms import Form, combined
from .sawteeth import Sawteeth
from .steps import Folding, Multiplication, Neuron, Recipe, recipe_of


class _OutOfRange(Exception):
    """A multiplier's factor may leave [-1, 1], where nothing is known of the result."""


class Reader:
    """A network's steps, which are listed once and can then be run on any box."""

    def __init__(self, network: Network) -> None:
        self._leaves, self._steps, self._outputs = find_steps(network.graph)
        self._recipe = cache(_recipe)

    @collector_paused()
    def read(self, lo: Iterable[float], hi: Iterable[float]) -> tuple[Circuit, list[Form]]:
        """Give the circuit on a box, and the form of each output. At a single point those are exact constants."""
        circuit = Circuit(lo, hi)
        run = _Run(circuit)
        wires = dict(enumerate(circuit.inputs))
        for step in self._steps:
            leaf = self._leaves[step.tape]
            for reads, writes in zip(step.reads.tolist(), step.writes.tolist(), strict=True):
                inputs = [wires[wire] for wire in reads]
                try:
                    outputs = run.through(self._recipe(leaf, with_multipliers=True), inputs)
                except _OutOfRange:
                    outputs = run.through(self._recipe(leaf, with_multipliers=False), inputs)
                wires.update(zip(writes, outputs, strict=True))
        return circuit, [circuit.gathered(wires[wire]) for wire in self._outputs.tolist()]


def read(network: Network, lo: Iterable[float], hi: Iterable[float]) -> tuple[Circuit, list[Form]]:
    """Rewrite a network as a circuit on the finite box with these corners. Return it, and each output's form."""
    return Reader(network).read(lo, hi)


def _recipe(leaf: Leaf, with_multipliers: bool) -> Recipe:
    return recipe_of(list(leaf.layers()), with_multipliers)


class _Run:
    """Adds steps to one circuit."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._sawteeth = Sawteeth(circuit)

    def through(self, recipe: Recipe, inputs: list[Form]) -> list[Form]:
        sawteeth = self._sawteeth
        values = dict(enumerate(inputs))
        for value, step in recipe.steps.items():
            match step:
                case Neuron(terms, bias, has_relu):
                    total = combined([(mpq(weight), values[source]) for source, weight in terms], mpq(bias))
                    values[value] = sawteeth.relu(total) if has_relu else total
                case Folding(unit, index):
                    values[value] = sawteeth.fold(values[unit], index)
                case Multiplication(x, y, levels):
                    values[value] = self._multiplied(values[x], values[y], levels)
        return [self._circuit.gathered(sawteeth.settled(values[value])) for value in recipe.outputs]

    def _multiplied(self, x: Form, y: Form, levels: int) -> Form:
        """Apply a literal multiplier, by the facts in `multiplier`."""
        circuit = self._circuit
        x, y = (circuit.gathered(self._sawteeth.settled(factor)) for factor in (x, y))
        if max(circuit.range_of(x).magnitude, circuit.range_of(y).magnitude) > 1:
            raise _OutOfRange
        return circuit.product(x, y, folds=levels + 1)
