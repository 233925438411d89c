"""List what a stack of layers computes, one step for each distinct value.

The values are numbered: first the inputs, and then the steps' results. Equal neurons are one step, a neuron that only
carries a value is none, and the insides of a block that was recognised are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from ....costs import TooCostly
from ....network.layer import Layer, Number
from .multiplier import Copy, copies_in
from .ordering import sources_first

MOST_TERMS = 2_000_000  # Each is a Python object, so more would take minutes.
MOST_FOLDS = 50  # Float64 holds the slopes of a square with so many folds exactly.

_Terms = tuple[tuple[int, Number], ...]


@dataclass(frozen=True, slots=True)
class Neuron:
    """The bias plus each term's weight times its value, through a ReLU unless it is linear."""

    terms: _Terms
    bias: Number
    has_relu: bool = True

    def sources(self) -> list[int]:
        """List the values that it reads."""
        return [source for source, _ in self.terms]


@dataclass(frozen=True, slots=True)
class Multiplication:
    """The result of a literal multiplier."""

    x: int
    y: int
    levels: int

    def sources(self) -> list[int]:
        """List the values that it reads."""
        return [self.x, self.y]


@dataclass(frozen=True, slots=True)
class Folding:
    """One neuron of a compact square of the value ``unit``: |unit| for the index 0, and b_(index-1) after that."""

    unit: int
    index: int

    def sources(self) -> list[int]:
        """List the values that it reads."""
        return [self.unit]


type Step = Neuron | Multiplication | Folding


class Recipe(NamedTuple):
    """Steps in an order in which they can run, each under its value's number, and the values that are returned."""

    steps: dict[int, Step]
    outputs: list[int]


def recipe_of(layers: Sequence[Layer], with_multipliers: bool) -> Recipe:
    """List the steps of layers, each but the last of which is followed by a ReLU."""
    copies = list(copies_in(layers[:-1])) if with_multipliers else []
    listing = _Listing(layers, copies)
    steps = {value: step for step, value in listing.values.items()}
    steps |= _foldings(listing, steps)
    # An input has no step.
    used = sources_first(listing.outputs, lambda value: steps[value].sources() if value in steps else [])
    return Recipe({value: steps[value] for value in used if value in steps}, listing.outputs)


class _Listing:
    """Goes through the layers, and numbers each distinct step in ``values``."""

    def __init__(self, layers: Sequence[Layer], copies: list[Copy]) -> None:
        self.values: dict[Step, int] = {}
        self.n_inputs = layers[0].n_inputs
        starting: list[list[Copy]] = [[] for _ in layers]
        ending: list[list[Copy]] = [[] for _ in layers]
        for copy in copies:
            starting[copy.first_layer].append(copy)
            ending[copy.last_layer].append(copy)

        products = {}
        previous = np.arange(self.n_inputs)  # This has the value of each neuron in the layer before.
        for i, (layer, needed) in enumerate(zip(layers, _needed_rows(layers, starting, ending), strict=True)):
            has_relu = i < len(layers) - 1
            current = np.full(layer.n_outputs, -1)
            carries = needed & _is_carry(layer) & (i > 0)  # Only an input can be negative.
            current[carries] = previous[layer.indices[layer.indptr[:-1][carries]]]
            rows = np.flatnonzero(needed & ~carries)
            current[rows] = self._neurons(layer, rows, previous, has_relu)
            for copy in starting[i]:
                x, y = self._neurons(layer, copy.first_row + np.array([0, 2]), previous, has_relu=False)
                products[copy] = self.value_of(Multiplication(x, y, copy.levels))
            for copy in ending[i]:
                current[copy.last_row] = self.value_of(Neuron(((products[copy], 1),), 0))
                current[copy.last_row + 1] = self.value_of(Neuron(((products[copy], -1),), 0))
            previous = current
        self.outputs: list[int] = previous.tolist()

    def value_of(self, step: Step) -> int:
        return self.values.setdefault(step, self.n_inputs + len(self.values))

    def _neurons(self, layer: Layer, rows: np.ndarray, previous: np.ndarray, has_relu: bool) -> list[int]:
        values = []
        starts = layer.indptr[rows].tolist()
        ends = layer.indptr[rows + 1].tolist()
        for start, end, bias in zip(starts, ends, layer.bias[rows].tolist(), strict=True):
            sources = previous[layer.indices[start:end]].tolist()
            terms = sorted(zip(sources, layer.data[start:end].tolist(), strict=True))
            values.append(self.value_of(Neuron(tuple(terms), bias, has_relu)))
        return values


def _is_carry(layer: Layer) -> np.ndarray:
    """Mark the rows that have one weight, which is 1, and no bias."""
    is_carry = (np.diff(layer.indptr) == 1) & (layer.bias == 0)
    is_carry[is_carry] = layer.data[layer.indptr[:-1][is_carry]] == 1
    return is_carry


def _needed_rows(
    layers: Sequence[Layer], starting: list[list[Copy]], ending: list[list[Copy]]
) -> list[np.ndarray]:
    """Mark in each layer the neurons that the outputs depend on, other than through a multiplier."""
    needed = np.ones(layers[-1].n_outputs, bool)
    all_needed = []
    n_terms = 0
    for layer, starts, ends in zip(layers[::-1], starting[::-1], ending[::-1], strict=True):
        needed[[copy.last_row + offset for copy in ends for offset in (0, 1)]] = False
        all_needed.append(needed)
        lengths = np.diff(layer.indptr)
        n_terms += lengths[needed & ~_is_carry(layer)].sum()

        reading = needed.copy()
        reading[[copy.first_row + offset for copy in starts for offset in (0, 2)]] = True
        needed = np.zeros(layer.n_inputs, bool)
        needed[layer.indices[np.repeat(reading, lengths)]] = True
    if n_terms > MOST_TERMS:
        raise TooCostly(
            f"the network has {n_terms:,} weights outside its multipliers, and a proof can follow {MOST_TERMS:,}; "
            "certify one of its blocks, or a network with a larger eps"
        )
    return all_needed[::-1]


def _foldings(listing: _Listing, steps: dict[int, Step]) -> dict[int, Step]:
    """Find the neurons a_0 and b_j of each compact square, by the formulas in `compact.algebra.arithmetic`.

    With f_0 = relu(u) + relu(-u), they are a_j = relu(f_j), b_j = relu(f_j - 2^-(j+1)) and f_(j+1) = a_j - 2 b_j.
    """
    found: dict[int, Step] = {}
    for a, step in list(steps.items()):
        if not (isinstance(step, Neuron) and step.has_relu and step.bias == 0):
            continue
        if [weight for _, weight in step.terms] != [1, 1]:
            continue
        positive, negative = (steps.get(source) for source in step.sources())
        if not (isinstance(positive, Neuron) and negative == _opposite(positive)):
            continue
        unit = listing.value_of(Neuron(positive.terms, positive.bias, has_relu=False))
        found[unit] = Neuron(positive.terms, positive.bias, has_relu=False)
        found[a] = Folding(unit, 0)

        f = step.terms
        for j in range(MOST_FOLDS):
            a_j = listing.values.get(Neuron(f, 0))
            b_j = listing.values.get(Neuron(f, -mpq(1, 2 ** (j + 1))))
            if b_j is not None:
                found[b_j] = Folding(unit, j + 1)
            if a_j is None or b_j is None:
                break
            f = tuple(sorted([(a_j, 1), (b_j, -2)]))
    return found


def _opposite(neuron: Neuron) -> Neuron | None:
    """Give relu(-u) for the neuron relu(u)."""
    if not neuron.has_relu:
        return None
    return Neuron(tuple(sorted((source, -weight) for source, weight in neuron.terms)), -neuron.bias)
