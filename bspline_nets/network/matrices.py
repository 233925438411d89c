"""Write out a graph's real matrices, one layer at a time."""

from collections.abc import Generator, Iterable, Iterator
from functools import cache

import numpy as np

from ..costs import limits
from ..engine.neurons import Affine
from .graph import Leaf, Node, Parallel, topological_order
from .layer import Layer
from .sharing import walk

BYTES_PER_WEIGHT = 12  # a float64 and an int32 column

_Block = tuple[int, Affine]  # columns, and the map with row lengths in place of row starts


def fits_float64(root: Node) -> bool:
    leaves = (node for node in topological_order(root) if isinstance(node, Leaf))
    return all(run.fits_float64() for node in leaves for run in node.runs)


def deferred_bytes(leaves: Iterable[Leaf]) -> int:
    """The memory that the weights not yet computed would take."""
    return int(sum(weight.bits for leaf in leaves for run in leaf.runs for weight in run.layer.deferred) / 8)


def check_memory(root: Node, bytes_per_weight: int = BYTES_PER_WEIGHT) -> None:
    limits.check_memory(
        bytes_per_weight * root.S + 200 * root.L,
        "the matrices of this network",
        "use its size, call it or save its graph instead, none of which builds them",
    )


def stream(root: Node, exact: bool) -> Iterator[tuple[int, Affine]]:
    """Each layer's number of columns and its CSR arrays, which the caller may change."""

    @cache
    def padded_parts(node: Parallel) -> list[Node]:
        return [*map(node.padded, node.parts)]

    def block(request: tuple[Node, int]) -> Generator[tuple[Node, int], _Block, _Block]:
        node, index = request
        if isinstance(node, Leaf):
            layer = node.layer(index)
            indptr, *rest = layer.affine if exact else layer.rounded
            return layer.n_inputs, (np.diff(indptr), rest[0], rest[1], rest[2])
        if isinstance(node, Parallel):
            blocks = []
            for part in padded_parts(node):
                blocks.append((yield part, index))
            return _stack(node, blocks, index)
        inner, outer = node.parts
        if index < inner.L:
            result = yield inner, index
            return _double_rows(result) if index == inner.L - 1 else result
        result = yield outer, index - inner.L
        return _double_columns(result) if index == inner.L else result

    for index in range(root.L):
        columns, (lengths, indices, data, bias) = walk(block, (root, index))
        indptr = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int32)
        order = np.argsort(np.repeat(np.arange(len(bias)) * columns, lengths) + indices, kind="stable")
        yield (
            columns,
            (indptr, indices[order].astype(np.int32), data[order], bias + 0),
        )  # + 0 copies and clears -0


def flatten(root: Node) -> list[Layer]:
    """The exact layers."""
    check_memory(root, 100)  # a rational weight is a Python object
    return [Layer.from_csr(*layer) for layer in stream(root, exact=True)]


def _stack(node: Parallel, blocks: list[_Block], index: int) -> _Block:
    lengths, indices, data, bias = zip(*(affine for _, affine in blocks), strict=True)
    if index == 0:
        columns = node.n_inputs
        moved = [np.array(reads, int)[local] for reads, local in zip(node.wiring, indices, strict=True)]
        joined = np.concatenate(moved)
    else:
        offsets = np.cumsum([0, *(width for width, _ in blocks)])
        columns, joined = (
            int(offsets[-1]),
            np.concatenate(indices) + np.repeat(offsets[:-1], [*map(len, indices)]),
        )
    return columns, (np.concatenate(lengths), joined, np.concatenate(data), np.concatenate(bias))


def _double_rows(block: _Block) -> _Block:
    columns, (lengths, indices, data, bias) = block
    return columns, (np.tile(lengths, 2), np.tile(indices, 2), np.append(data, -data), np.append(bias, -bias))


def _double_columns(block: _Block) -> _Block:
    columns, (lengths, indices, data, bias) = block
    doubled = np.column_stack([indices, indices + columns]).ravel()
    return 2 * columns, (2 * lengths, doubled, np.column_stack([data, -data]).ravel(), bias)
