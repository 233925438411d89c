"""The immutable graph behind a network: leaves of explicit layers, joined by Lemmas F.1 and F.3.

Every node knows its L, S and B from its parts' own, so they are exact at any size. Equal leaves are one
object, which is what lets an evaluation recognise repeated work; builders reuse larger parts themselves.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from .layer import Deferred, Layer, Number
from .sharing import shared

_ONE = mpq(1)
Wiring = tuple[tuple[int, ...], ...]


class Run(NamedTuple):
    """``count`` layers in a row, each with ``4**-decay`` times the bias of the one before."""

    layer: Layer
    count: int = 1  # type: ignore[assignment]  # shadows tuple.count
    decay: int = 0

    def at(self, index: int) -> Layer:
        if not (self.decay and index):
            return self.layer
        return _with_smaller_bias(self.layer, self.decay * index)

    def fits_float64(self) -> bool:
        shrinks = self.decay * (self.count - 1)
        return self.layer.fits_float64 and shrinks < 1100 and self.at(self.count - 1).fits_float64


@shared
def _with_smaller_bias(layer: Layer, quarters: int) -> Layer:
    bias = np.array([mpq(value) / 4**quarters for value in layer.bias], object)
    return Layer.from_csr(layer.n_inputs, (layer.indptr, layer.indices, layer.data, bias))


class Node:
    """``first_weights``, ``last_weights`` and ``last_biases`` count the non-zeros that Lemma F.1 doubles."""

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
        "name",
    )
    name: str  # only on the parts that `parts.part` names
    n_inputs: int
    n_outputs: int
    L: int
    S: int
    B: mpq
    first_weights: int
    last_weights: int
    last_biases: int
    parts: Sequence["Node"] = ()


class Leaf(Node):
    __slots__ = ("runs",)

    def __init__(self, runs: tuple[Run, ...]) -> None:
        self.runs = runs
        first, last = runs[0].layer, runs[-1].layer
        self.n_inputs, self.n_outputs = first.n_inputs, last.n_outputs
        self.L = sum(run.count for run in runs)
        self.S = sum(run.count * (run.layer.n_weights + run.layer.n_biases) for run in runs)
        self.B = max(run.layer.largest for run in runs)
        self.first_weights, self.last_weights, self.last_biases = (
            first.n_weights,
            last.n_weights,
            last.n_biases,
        )

    def layers(self) -> Iterator[Layer]:
        return (run.at(index) for run in self.runs for index in range(run.count))

    def layer(self, index: int) -> Layer:
        if len(self.runs) == self.L:
            return self.runs[index].layer
        for run in self.runs:
            if index < run.count:
                break
            index -= run.count
        return run.at(index)

    def is_identity(self) -> bool:
        return (
            len(self.runs) <= 3
            and self.n_inputs == self.n_outputs
            and self is identity(self.n_inputs, self.L)
        )


class Serial(Node):
    """Lemma F.1: the inner part returns (y, -y), and the outer part reads relu(y) - relu(-y)."""

    __slots__ = ("parts",)

    def __init__(self, inner: Node, outer: Node) -> None:
        self.parts = (inner, outer)
        self.n_inputs, self.n_outputs = inner.n_inputs, outer.n_outputs
        self.L = inner.L + outer.L
        self.S = inner.S + outer.S + inner.last_weights + inner.last_biases + outer.first_weights
        self.B = max(inner.B, outer.B)
        self.first_weights = inner.first_weights * (2 if inner.L == 1 else 1)
        self.last_weights = outer.last_weights * (2 if outer.L == 1 else 1)
        self.last_biases = outer.last_biases


class Parallel(Node):
    """Lemma F.3. Part i reads the distinct inputs ``wiring[i]``, and an identity follows it if it is shallower."""

    __slots__ = ("parts", "wiring")

    def __init__(self, parts: tuple[Node, ...], wiring: Wiring, n_inputs: int) -> None:
        L = max([part.L for part in parts])
        n_outputs = S = first_weights = last_weights = last_biases = 0
        B = parts[0].B
        for part in parts:
            n_outputs += part.n_outputs
            if part.B > B:
                B = part.B
            if part.L == L:
                S, first_weights = S + part.S, first_weights + part.first_weights
                last_weights, last_biases = last_weights + part.last_weights, last_biases + part.last_biases
            else:  # the counts of `padded(part)`, without its nodes, which would double a large graph
                carried, layers = 2 * part.n_outputs, L - part.L
                S += part.S + part.last_weights + part.last_biases + carried * (layers + (layers > 1))
                first_weights += part.first_weights * (2 if part.L == 1 else 1)
                last_weights, B = last_weights + carried, max(B, _ONE)
        self.parts, self.wiring, self.n_inputs, self.n_outputs = parts, wiring, n_inputs, n_outputs
        self.L, self.S, self.B = L, S, B
        self.first_weights, self.last_weights, self.last_biases = first_weights, last_weights, last_biases

    def padded(self, part: Node) -> Node:
        return part if part.L == self.L else chain(part, identity(part.n_outputs, self.L - part.L))


_leaf = shared(Leaf)


@lru_cache(maxsize=256)
def _one_copy(wiring: Wiring) -> Wiring:
    return wiring


def leaf(*layers: Layer | Run) -> Leaf:
    """Layers with a ReLU between each two."""
    runs = (Run(layer) if isinstance(layer, Layer) else layer for layer in layers)
    return _leaf(tuple(run for run in runs if run.count))


def affine(n_inputs: int, rows: Iterable[Mapping[int, Number]], bias: Sequence[Number] = ()) -> Leaf:
    return leaf(Layer.from_rows(n_inputs, rows, bias))


def linear(weights: tuple[Number, ...], bias: Number = 0) -> Leaf:
    """One output: a weighted sum of the inputs."""
    sizes = tuple(mpq(weight).numerator.bit_length() for weight in weights[:1])
    return _linear(weights, bias, sizes)


@shared
def _linear(weights: tuple[Number, ...], bias: Number, _: tuple[int, ...]) -> Leaf:
    """The last argument spreads the hashes: Python's repeat every 61 powers of two."""
    return affine(len(weights), [dict(enumerate(weights))], [bias])


@shared
def _identity_layers(d: int) -> Leaf:
    split = Layer.from_rows(d, [{i: sign} for sign in (1, -1) for i in range(d)])
    carry = Layer.from_rows(2 * d, [{i: 1} for i in range(2 * d)])
    return leaf(split, carry, Layer.from_rows(2 * d, [{i: 1, d + i: -1} for i in range(d)]))


@shared
def identity(d: int, L: int) -> Leaf:
    """Lemma F.2."""
    if L == 1:
        return affine(d, [{i: 1} for i in range(d)])
    split, carry, join = _identity_layers(d).layers()
    return leaf(split, Run(carry, L - 2), join)


def chain(*parts: Node) -> Node:
    """Lemma F.1, in the order in which the parts run."""
    return reduce(Serial, parts)


def parallel(parts: Iterable[Node], wiring: Iterable[Iterable[int]] | None = None, n_inputs: int = 0) -> Node:
    """Lemma F.3: identities pad the shallower parts. Without ``wiring`` every part reads all the inputs."""
    parts = tuple(parts)
    if wiring is None:
        n_inputs = parts[0].n_inputs
        reads: Wiring = (tuple(range(n_inputs)),) * len(parts)
    else:
        reads = tuple(map(tuple, wiring))
    return Parallel(parts, _one_copy(reads) if len(reads) < 9 else reads, n_inputs)


def side_by_side(parts: Sequence[Node]) -> Node:
    """Lemma F.3 with separate inputs."""
    wiring, start = [], 0
    for part in parts:
        wiring.append(range(start, start + part.n_inputs))
        start += part.n_inputs
    return parallel(parts, wiring, start)


def weighted_sum(parts: Iterable[Node], weights: Iterable[Number], bias: Number = 0) -> Node:
    """Lemma F.3's sum of one-output parts that share their inputs."""
    return chain(parallel(parts), linear(tuple(weights), bias))


def deferred_sum(parts: Iterable[Node], weights: Sequence[Deferred], bias: Number = 0) -> Node:
    return chain(parallel(parts), leaf(Layer.from_deferred(weights, fan_out=False, bias=bias)))


def summed(parts: Sequence[Node]) -> Node:
    """Lemma F.3's sum, output by output."""
    d, total = parts[0].n_outputs, parts[0].n_outputs * len(parts)
    return chain(parallel(parts), affine(total, [dict.fromkeys(range(i, total, d), 1) for i in range(d)]))


def topological_order(root: Node) -> list[Node]:
    """The distinct nodes, each after its parts."""
    order, seen = [], {root}
    stack = [(root, iter(root.parts))]
    while stack:
        for part in stack[-1][1]:
            if part not in seen:
                seen.add(part)
                stack.append((part, iter(part.parts)))
                break
        else:
            order.append(stack.pop()[0])
    return order


def log2(value: Number) -> float:
    """The logarithm of a positive number of any magnitude."""
    value = mpq(value)
    return math.log2(int(value.numerator)) - math.log2(int(value.denominator))
