"""Write out the matrices that a graph stands for, one layer at a time.

A node's share of one layer is its *tile*. A leaf's tile is one of its layers, a `Parallel` stacks its parts' tiles,
and a `Serial` takes one part's tile and doubles it at the interface. Weights may be rationals, which SciPy's sparse
matrices cannot hold, so tiles are joined here by hand.
"""

from collections.abc import Generator, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from ..costs import limits
from ..engine.neurons import Affine
from .graph import Leaf, Node, Parallel, leaves_of
from .layer import Layer
from .naming import Naming
from .sharing import walk
from .size import width_at

BYTES_PER_WEIGHT = 12  # A weight is a float64, and its column is an int32.
_BYTES_PER_EXACT_WEIGHT = 100  # This is an allowance for a rational, which is a Python object.
_BYTES_PER_LAYER = 200  # This is an allowance for a layer's own objects.
# This is an allowance for the few weights that a literal neuron has, in SymPy.
_BYTES_PER_EXACT_NEURON = 2000
_BITS_PER_BYTE = 8

_SMALLER_BLOCK = "take one of its blocks instead"


class _Tile(NamedTuple):
    """An affine map as in CSR form, but with each row's length in place of its start, and its columns in any order."""

    n_columns: int
    lengths: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    bias: np.ndarray


def fits_float64(root: Node) -> bool:
    """Check that no weight would overflow or underflow if it were rounded to float64."""
    return all(run.fits_float64() for leaf in leaves_of(root) for run in leaf.runs)


def deferred_bytes(leaves: Iterable[Leaf]) -> int:
    """Estimate the memory that the leaves' deferred weights would take."""
    bits = sum(weight.bits for leaf in leaves for run in leaf.runs for weight in run.layer.deferred)
    return int(bits / _BITS_PER_BYTE)


def check_memory(root: Node, bytes_per_weight: int = BYTES_PER_WEIGHT) -> None:
    """Refuse a graph whose matrices would together pass ``limits.memory``."""
    limits.check_memory(
        bytes_per_weight * root.S + _BYTES_PER_LAYER * root.L,
        "the matrices of this network",
        "use its size, call it or save its graph instead, none of which builds them",
    )


def flatten(root: Node) -> list[Layer]:
    """Build all the layers, with their exact weights."""
    check_memory(root, _BYTES_PER_EXACT_WEIGHT)
    return [Layer.from_csr(n_columns, affine) for n_columns, affine in stream(root, exact=True)]


def scipy_layers(root: Node) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
    """Build each layer's matrix and bias in float64."""
    for n_columns, (indptr, indices, data, bias) in stream(root, exact=False):
        yield sparse.csr_array((data, indices, indptr), (len(bias), n_columns)), bias


def exact_layer(root: Node, index: int) -> Layer:
    """Build one layer with its exact weights, if that one fits in memory."""
    neurons = width_at(root, index) + width_at(root, index + 1)
    limits.check_memory(_BYTES_PER_EXACT_NEURON * neurons, "this layer", _SMALLER_BLOCK)
    ((n_columns, affine),) = stream(root, exact=True, indices=[index])
    return Layer.from_csr(n_columns, affine)


def as_sympy(layer: Layer) -> tuple[Any, Any]:
    """Give a layer's matrix and bias as SymPy's sparse matrices of fractions."""
    import sympy  # It is slow to import.

    def fraction(weight: Any) -> Any:
        return sympy.Rational(*map(int, mpq(weight).as_integer_ratio()))

    weights = {(i, int(j)): fraction(weight) for i in range(layer.n_outputs) for j, weight in layer.row(i)}
    biases = {(i, 0): fraction(bias) for i, bias in enumerate(layer.bias) if bias}
    return sympy.SparseMatrix(layer.n_outputs, layer.n_inputs, weights), sympy.SparseMatrix(
        layer.n_outputs, 1, biases
    )


def stream(root: Node, exact: bool, indices: Iterable[int] | None = None) -> Iterator[tuple[int, Affine]]:
    """Build the number of columns and the CSR arrays of some layers, or of all. The caller may change them."""

    @cache
    def padded_parts(node: Parallel) -> list[Node]:
        return [node.padded(part) for part in node.parts]

    def tile_of(request: tuple[Node, int]) -> Generator[tuple[Node, int], _Tile, _Tile]:
        """Make a node's tile in its layer of this index. Each yield is a recursive call; see `walk`."""
        node, index = request
        if isinstance(node, Naming):
            node = node.core
        if isinstance(node, Leaf):
            layer = node.layer(index)
            if layer.deferred:
                limits.check_memory(deferred_bytes([node]), "this layer's exact weights", _SMALLER_BLOCK)
            indptr, indices, data, bias = layer.affine if exact else layer.rounded
            return _Tile(layer.n_inputs, np.diff(indptr), indices, data, bias)
        if isinstance(node, Parallel):
            tiles = []
            for part in padded_parts(node):
                tiles.append((yield part, index))
            return _stacked(node, tiles, is_first_layer=index == 0)
        inner, outer = node.parts
        if index < inner.L:
            tile = yield inner, index
            return _double_rows(tile) if index == inner.L - 1 else tile
        tile = yield outer, index - inner.L
        return _double_columns(tile) if index == inner.L else tile

    for index in range(root.L) if indices is None else indices:
        tile = walk(tile_of, (root, index))
        yield tile.n_columns, _to_csr(tile)


def _to_csr(tile: _Tile) -> Affine:
    """Copy a tile into CSR arrays in which each row's columns increase."""
    indptr = np.concatenate([[0], np.cumsum(tile.lengths)], dtype=np.int32)
    rows = np.repeat(np.arange(len(tile.bias)), tile.lengths)
    order = np.argsort(rows * tile.n_columns + tile.indices, kind="stable")
    bias = tile.bias + 0  # Adding 0 copies the array, and turns -0 into 0.
    return indptr, tile.indices[order].astype(np.int32), tile.data[order], bias


def _stacked(node: Parallel, tiles: list[_Tile], is_first_layer: bool) -> _Tile:
    """Stack the parts' tiles (Lemma F.3). The first layer follows the wiring, and later ones are block diagonal."""
    widths, lengths, indices, data, bias = zip(*tiles, strict=True)
    if is_first_layer:
        n_columns = node.n_inputs
        rewired = [np.array(reads, int)[own] for reads, own in zip(node.wiring, indices, strict=True)]
        columns = np.concatenate(rewired)
    else:
        n_columns = sum(widths)
        first_columns = np.cumsum([0, *widths[:-1]])
        columns = np.concatenate(indices) + np.repeat(first_columns, [len(own) for own in indices])
    return _Tile(n_columns, np.concatenate(lengths), columns, np.concatenate(data), np.concatenate(bias))


def _double_rows(tile: _Tile) -> _Tile:
    """Turn A x + b into (A x + b, -A x - b), for the inner side of Lemma F.1."""
    return _Tile(
        tile.n_columns,
        np.tile(tile.lengths, 2),
        np.tile(tile.indices, 2),
        np.append(tile.data, -tile.data),
        np.append(tile.bias, -tile.bias),
    )


def _double_columns(tile: _Tile) -> _Tile:
    """Turn A y + b into A u - A v + b, for the outer side of Lemma F.1."""
    indices = np.column_stack([tile.indices, tile.indices + tile.n_columns]).ravel()
    data = np.column_stack([tile.data, -tile.data]).ravel()
    return _Tile(2 * tile.n_columns, 2 * tile.lengths, indices, data, tile.bias)
