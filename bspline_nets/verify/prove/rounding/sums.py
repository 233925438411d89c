"""Rewrite a leaf so that the neurons whose weights are proportional read one *sum* z.

Each neuron becomes ``ratio * (z - kink)``, with a ReLU unless it is an output. The ratio is the neuron's largest
weight, so z's weights lie in [-1, 1]. The division rounds each weight and the bias once; `leaf_bound` counts that.

A neuron that only copies a hidden neuron is left out, since any forward pass computes it exactly. The engine also
merges equal neurons. That would be wrong here: a plain pass may add their terms in different orders.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....engine.hashing import empty_table, first_place, mix, next_place
from ....network.graph import Leaf
from ....network.layer import Layer
from ....support.compilation import inlined, kernel

_TO_INTEGER = 2.0**60  # This times a weight in [-1, 1] fits an integer for the hash.
# A neuron whose weights are all smaller than this has the ratio 1, so that its kink is finite.
_LEAST_RATIO = 2.0**-500


class Sums(NamedTuple):
    """A leaf in which sum k adds ``weight[e]`` times neuron ``source[e]``, for ``start[k] <= e < start[k + 1]``.

    The neurons from ``first_neuron[k]`` up to ``first_neuron[k + 1]`` read sum k, and their kinks ascend. A sum's
    terms are in the order of their sources, which all read earlier sums. Input i is both sum i and neuron i.
    """

    # These have an entry for each sum, and one more.
    start: np.ndarray
    first_neuron: np.ndarray
    # These have an entry for each term.
    source: np.ndarray
    weight: np.ndarray
    # These have an entry for each neuron.
    reads: np.ndarray
    ratio: np.ndarray
    kink: np.ndarray
    relu: np.ndarray
    only_adds: np.ndarray  # Its weights are powers of two, and its bias a float64, so only additions round.
    # These are the neurons that the leaf returns.
    outputs: np.ndarray

    def work(self, together: int) -> int:
        """Count the terms and neurons that one call visits, if each backward pass serves so many outputs."""
        n_passes = 1 + math.ceil(len(self.outputs) / together)
        return n_passes * (len(self.source) + len(self.ratio))


class _Rows(NamedTuple):
    """All of a leaf's layers in one CSR matrix, whose first rows are empty and stand for the inputs."""

    start: np.ndarray
    source: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    is_copy: np.ndarray


def sums_of(leaf: Leaf) -> Sums:
    """Rewrite a leaf whose weights are within float64's range."""
    layers = list(leaf.layers())
    rows = _stacked(leaf.n_inputs, layers)
    only_adds = np.concatenate([np.ones(leaf.n_inputs, bool), *map(_only_adds, layers)])
    reads, ratio, first_reader = _share_sums(leaf.n_inputs, rows)
    with np.errstate(over="ignore", under="ignore"):
        kink = -rows.bias / ratio

    # The neurons that are kept get new numbers, in the order of their sums and then of their kinks.
    n_rows = len(reads)
    kept = np.flatnonzero(~rows.is_copy)
    order = kept[np.lexsort((kink[kept], reads[kept]))]
    renumbered = np.zeros(n_rows, np.int32)
    renumbered[order] = np.arange(len(order))
    terms = sparse.csr_array((rows.weight, renumbered[rows.source], rows.start), (n_rows, len(order)))
    terms = terms[first_reader].sorted_indices()

    first_output = n_rows - leaf.n_outputs
    return Sums(
        start=terms.indptr.astype(np.int64),
        first_neuron=np.searchsorted(reads[order], np.arange(len(first_reader) + 1)),
        source=terms.indices.astype(np.int32),
        weight=terms.data,
        reads=reads[order],
        ratio=ratio[order],
        kink=kink[order],
        relu=(leaf.n_inputs <= order) & (order < first_output),
        only_adds=only_adds[order],
        outputs=renumbered[first_output:].copy(),
    )


def _stacked(n_inputs: int, layers: list[Layer]) -> _Rows:
    """Give the inputs and all layers' neurons one numbering, and round the weights to float64."""
    starts, columns, weights, biases = zip(*(layer.rounded for layer in layers), strict=True)
    first_neuron = np.cumsum([0, n_inputs, *map(len, biases)])
    sources = [column + first for column, first in zip(columns, first_neuron, strict=False)]

    # The first layer reads values that may be negative, and the last has the outputs, so neither has copies.
    is_copy = np.zeros(first_neuron[-1], bool)
    for i in range(1, len(layers) - 1):
        is_copy[first_neuron[i + 1] : first_neuron[i + 2]] = _copies(layers[i])
    return _Rows(
        start=np.cumsum(np.concatenate([np.zeros(n_inputs + 1, int), *map(np.diff, starts)])),
        source=np.concatenate(sources, dtype=np.int32),
        weight=np.concatenate(weights),
        bias=np.concatenate([np.zeros(n_inputs), *biases]),
        is_copy=is_copy,
    )


def _copies(layer: Layer) -> np.ndarray:
    """Mark the rows that have no bias, and a single weight that is exactly 1."""
    marked = (np.diff(layer.indptr) == 1) & (layer.bias == 0)
    marked[marked] = layer.data[layer.indptr[:-1][marked]] == 1
    return marked


def _only_adds(layer: Layer) -> np.ndarray:
    """Mark the rows whose weights are all powers of two, up to sign, and whose bias is a float64."""
    _, _, weights, biases = layer.rounded
    mantissas, _ = np.frexp(weights)
    is_other = (np.abs(mantissas) != 0.5) | (layer.data != weights)
    others_so_far = np.concatenate([[0], np.cumsum(is_other)])
    return (np.diff(others_so_far[layer.indptr]) == 0) & (layer.bias == biases)


@kernel(error_model="numpy")
def _share_sums(n_inputs: int, rows: _Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's sum and ratio, and the first row that reads each sum.

    In place, each row's weights are divided by its ratio, and a source that is a copy is replaced by its original.
    """
    n_rows = len(rows.bias)
    reads = np.arange(n_rows)
    first_reader = np.arange(n_rows)
    ratio = np.ones(n_rows)
    table = empty_table(n_rows)
    n_sums = n_inputs
    for row in range(n_inputs, n_rows):
        largest = 0.0
        for e in range(rows.start[row], rows.start[row + 1]):
            if rows.is_copy[rows.source[e]]:
                rows.source[e] = rows.source[rows.start[rows.source[e]]]
            if abs(rows.weight[e]) > abs(largest):
                largest = rows.weight[e]
        if rows.is_copy[row]:
            continue
        if abs(largest) > _LEAST_RATIO:
            ratio[row] = largest

        state = 0
        for e in range(rows.start[row], rows.start[row + 1]):
            rows.weight[e] /= ratio[row]
            state = mix(mix(state, np.int64(rows.source[e])), int(rows.weight[e] * _TO_INTEGER))
        place = first_place(mix(state, 1), len(table))
        while table[place] >= 0 and not _same_terms(rows, row, first_reader[table[place]]):
            place = next_place(place, len(table))
        if table[place] < 0:
            table[place] = n_sums
            first_reader[n_sums] = row
            n_sums += 1
        reads[row] = table[place]
    return reads, ratio, first_reader[:n_sums]


@inlined
def _same_terms(rows: _Rows, row: int, other: int) -> bool:
    """Return whether two rows have the same sources and weights."""
    offset = rows.start[other] - rows.start[row]
    if rows.start[other + 1] - rows.start[row + 1] != offset:
        return False
    for e in range(rows.start[row], rows.start[row + 1]):
        if rows.source[e] != rows.source[e + offset] or rows.weight[e] != rows.weight[e + offset]:
            return False
    return True
