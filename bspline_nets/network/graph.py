"""The structure behind a network, which lets it be counted and run even if its matrices would not fit in memory.

A network is an immutable graph with three kinds of *node*. A `Leaf` lists explicit layers. A `Serial` joins two nodes
by Lemma F.1, and a `Parallel` joins several by Lemma F.3. The nodes that a node joins are its *parts*, and a part that
is used many times is stored once.

Every node knows its L, S and B from its parts' own, so they are exact at any size. Equal leaves are one object, which
is what lets an evaluation recognise repeated work; constructions reuse larger parts themselves. Nothing here checks
its arguments: `calculus` does that for users.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from .layer import Deferred, Layer, Number
from .sharing import shared

Wiring = tuple[tuple[int, ...], ...]  # For each part of a `Parallel`, this lists the inputs that it reads.

_ONE = mpq(1)
_IDENTITY_RUNS = 3  # An identity splits, carries and joins.
# Float64 spans 2^-1022 to 2^1024, so nothing stays in range when divided by 4^1100.
_QUARTERINGS_PAST_FLOAT64 = 1100

# A large graph repeats a few short wirings very often, so one copy of each is kept. Both numbers are choices.
_MOST_PARTS_OF_KEPT_WIRING = 8
_KEPT_WIRINGS = 256


class Run(NamedTuple):
    """``count`` layers in a row, each with ``4**-decay`` times the bias of the one before.

    An identity repeats one layer, and the levels of Lemma F.6's multiplier differ only in such a shrinking bias.
    """

    layer: Layer
    count: int = 1  # type: ignore[assignment]  # It shadows tuple.count.
    decay: int = 0

    def at(self, index: int) -> Layer:
        """Make the layer at this place in the run, counting from 0."""
        if not (self.decay and index):
            return self.layer
        return _with_smaller_bias(self.layer, self.decay * index)

    def fits_float64(self) -> bool:
        """Check that every weight is in float64's range. The first and the last layer have the extremes."""
        last = self.count - 1
        if self.decay * last >= _QUARTERINGS_PAST_FLOAT64:
            return False
        return self.layer.fits_float64 and self.at(last).fits_float64


@shared
def _with_smaller_bias(layer: Layer, quarterings: int) -> Layer:
    bias = np.array([mpq(value) / 4**quarterings for value in layer.bias], object)
    return Layer.from_csr(layer.n_inputs, (layer.indptr, layer.indices, layer.data, bias))


class Node:
    """A network or a part of one, with its sizes L, S and B. W is not known from the parts' own; see `size`.

    Attributes
    ----------
    first_weights, last_weights, last_biases
        The non-zeros in its first matrix, its last matrix and its last bias. Lemma F.1 doubles these.
    parts
        The nodes that it joins.
    """

    __slots__ = (
        "B",
        "L",
        "S",
        "__weakref__",
        "first_weights",
        "last_biases",
        "last_weights",
        "n_inputs",
        "n_outputs",
    )
    n_inputs: int
    n_outputs: int
    L: int
    S: int
    B: mpq
    first_weights: int
    last_weights: int
    last_biases: int
    parts: Sequence[Node] = ()


class Leaf(Node):
    """Explicit layers with a ReLU between each two. Make one with `leaf`, which reuses an equal one."""

    __slots__ = ("runs",)

    def __init__(self, runs: tuple[Run, ...]) -> None:
        first, last = runs[0].layer, runs[-1].layer
        self.runs = runs
        self.n_inputs = first.n_inputs
        self.n_outputs = last.n_outputs
        self.L = sum(run.count for run in runs)
        self.S = sum(run.count * (run.layer.n_weights + run.layer.n_biases) for run in runs)
        self.B = max(run.layer.largest for run in runs)
        self.first_weights = first.n_weights
        self.last_weights = last.n_weights
        self.last_biases = last.n_biases

    def layers(self) -> Iterator[Layer]:
        """Go through all L layers, with the runs written out."""
        return (run.at(index) for run in self.runs for index in range(run.count))

    def layer(self, index: int) -> Layer:
        """Find one of the L layers, counting from 0."""
        if len(self.runs) == self.L:  # Every run is one layer, so there is no need to search.
            return self.runs[index].layer
        for run in self.runs:
            if index < run.count:
                break
            index -= run.count
        return run.at(index)

    def is_identity(self) -> bool:
        """Check whether this is Lemma F.2's identity, which an evaluation can skip."""
        if len(self.runs) > _IDENTITY_RUNS or self.n_inputs != self.n_outputs:
            return False
        return self is identity(self.n_inputs, self.L)


class Serial(Node):
    """Lemma F.1: the inner part returns (y, -y), and the outer part reads relu(y) - relu(-y).

    So the inner part's last layer has its rows twice, and the outer part's first matrix has its columns twice.
    """

    __slots__ = ("parts",)

    def __init__(self, inner: Node, outer: Node) -> None:
        self.parts = (inner, outer)
        self.n_inputs = inner.n_inputs
        self.n_outputs = outer.n_outputs
        self.L = inner.L + outer.L
        self.S = inner.S + outer.S + inner.last_weights + inner.last_biases + outer.first_weights
        self.B = max(inner.B, outer.B)
        # In a part of one layer, the matrix that is doubled is both the first and the last.
        self.first_weights = inner.first_weights * (2 if inner.L == 1 else 1)
        self.last_weights = outer.last_weights * (2 if outer.L == 1 else 1)
        self.last_biases = outer.last_biases


class Parallel(Node):
    """Lemma F.3. Part i reads the distinct inputs ``wiring[i]``, and an identity follows it if it is shallower."""

    __slots__ = ("parts", "wiring")

    def __init__(self, parts: tuple[Node, ...], wiring: Wiring, n_inputs: int) -> None:
        L = max([part.L for part in parts])
        B = parts[0].B
        n_outputs = S = first_weights = last_weights = last_biases = 0
        for part in parts:
            n_outputs += part.n_outputs
            S += part.S
            first_weights += part.first_weights
            if part.B > B:
                B = part.B
            if part.L == L:
                last_weights += part.last_weights
                last_biases += part.last_biases
                continue

            # Count what `padded` would add, without making its nodes, which would double a large graph.
            S += part.last_weights + part.last_biases  # The part's last layer is doubled.
            if part.L == 1:
                first_weights += part.first_weights
            padding = L - part.L
            per_layer = 2 * part.n_outputs
            S += padding * per_layer
            if padding > 1:  # The identity's first matrix then both reads and writes (y, -y).
                S += per_layer
            last_weights += per_layer
            B = max(B, _ONE)

        self.parts = parts
        self.wiring = wiring
        self.n_inputs = n_inputs
        self.n_outputs = n_outputs
        self.L = L
        self.S = S
        self.B = B
        self.first_weights = first_weights
        self.last_weights = last_weights
        self.last_biases = last_biases

    def padded(self, part: Node) -> Node:
        """Follow a part with the identity that brings it to this node's depth."""
        if part.L == self.L:
            return part
        return chain(part, identity(part.n_outputs, self.L - part.L))


_shared_leaf = shared(Leaf)


def leaf(*layers: Layer | Run) -> Leaf:
    """Join layers, or runs of them, with a ReLU between each two."""
    runs = (Run(layer) if isinstance(layer, Layer) else layer for layer in layers)
    return _shared_leaf(tuple(run for run in runs if run.count))


def affine(n_inputs: int, rows: Iterable[Mapping[int, Number]], bias: Sequence[Number] = ()) -> Leaf:
    """Make a leaf of one layer, whose rows each map inputs to weights."""
    return leaf(Layer.from_rows(n_inputs, rows, bias))


def linear(weights: tuple[Number, ...], bias: Number = 0) -> Leaf:
    """Make a leaf with one output: a weighted sum of the inputs."""
    # Python's hashes repeat every 61 powers of two, so the first weight's length is made part of the key.
    length = mpq(weights[0]).numerator.bit_length() if weights else 0
    return _linear(weights, bias, length)


@shared
def _linear(weights: tuple[Number, ...], bias: Number, _length: int) -> Leaf:
    return affine(len(weights), [dict(enumerate(weights))], [bias])


@shared
def identity(d: int, L: int) -> Leaf:
    """Make Lemma F.2's identity: split x into (x, -x), carry both through the ReLUs, and subtract."""
    if L == 1:
        return affine(d, [{i: 1} for i in range(d)])
    split, carry, join = _identity_layers(d).layers()
    return leaf(split, Run(carry, L - 2), join)


@shared
def _identity_layers(d: int) -> Leaf:
    split = Layer.from_rows(d, [{i: sign} for sign in (1, -1) for i in range(d)])
    carry = Layer.from_rows(2 * d, [{i: 1} for i in range(2 * d)])
    join = Layer.from_rows(2 * d, [{i: 1, d + i: -1} for i in range(d)])
    return leaf(split, carry, join)


def chain(*parts: Node) -> Node:
    """Join parts by Lemma F.1, given in the order in which they run."""
    return reduce(Serial, parts)


def parallel(parts: Iterable[Node], wiring: Iterable[Iterable[int]] | None = None, n_inputs: int = 0) -> Node:
    """Join parts by Lemma F.3. Part i reads ``wiring[i]`` of the ``n_inputs`` inputs, or by default all of them."""
    parts = tuple(parts)
    if wiring is None:
        n_inputs = parts[0].n_inputs
        reads: Wiring = (tuple(range(n_inputs)),) * len(parts)
    else:
        reads = tuple(map(tuple, wiring))
    if len(reads) <= _MOST_PARTS_OF_KEPT_WIRING:
        reads = _one_copy(reads)
    return Parallel(parts, reads, n_inputs)


@lru_cache(maxsize=_KEPT_WIRINGS)
def whole_wiring(n_inputs: int) -> Wiring:
    """Give the wiring of a single part that reads all the inputs."""
    return (tuple(range(n_inputs)),)


@lru_cache(maxsize=_KEPT_WIRINGS)
def _one_copy(wiring: Wiring) -> Wiring:
    return wiring


def side_by_side(parts: Sequence[Node]) -> Node:
    """Join parts by Lemma F.3, each with inputs of its own."""
    wiring = []
    n_inputs = 0
    for part in parts:
        wiring.append(range(n_inputs, n_inputs + part.n_inputs))
        n_inputs += part.n_inputs
    return parallel(parts, wiring, n_inputs)


def weighted_sum(parts: Iterable[Node], weights: Iterable[Number], bias: Number = 0) -> Node:
    """Sum parts that have one output each and share their inputs (Lemma F.3)."""
    return chain(parallel(parts), linear(tuple(weights), bias))


def deferred_sum(parts: Iterable[Node], weights: Sequence[Deferred], bias: Number = 0) -> Node:
    """Do as `weighted_sum` does, with weights that may never be computed."""
    return chain(parallel(parts), leaf(Layer.from_deferred(weights, fan_out=False, bias=bias)))


def summed(parts: Sequence[Node]) -> Node:
    """Sum parts that share their inputs, output by output (Lemma F.3)."""
    d = parts[0].n_outputs
    n_values = d * len(parts)
    rows = [dict.fromkeys(range(output, n_values, d), 1) for output in range(d)]
    return chain(parallel(parts), affine(n_values, rows))


def topological_order(*roots: Node, stop_at: type[Node] = Leaf) -> list[Node]:
    """List the distinct nodes, each after its parts. The parts of a node of the kind ``stop_at`` are left out."""
    order = []
    seen = set()
    stack: list[tuple[Any, Iterator[Node]]] = [(None, iter(roots))]  # A graph can be too deep for recursion.
    while stack:
        node, remaining_parts = stack[-1]
        for part in remaining_parts:
            if part in seen:
                continue
            seen.add(part)
            if isinstance(part, stop_at):
                order.append(part)
            else:
                stack.append((part, iter(part.parts)))
                break
        else:
            stack.pop()
            order.append(node)
    return order[:-1]  # The last entry stands for no node; it only held the roots.


def leaves_of(root: Node) -> Iterator[Leaf]:
    """Go through the distinct leaves."""
    return (node for node in topological_order(root) if isinstance(node, Leaf))


def log2(value: Number) -> float:
    """Take the logarithm of a positive number, which may be far outside float64's range."""
    value = mpq(value)
    return math.log2(int(value.numerator)) - math.log2(int(value.denominator))
