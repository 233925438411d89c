"""ONNX models of a network's layers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from scipy import sparse

from .. import __version__

BYTES_PER_WEIGHT = 100
_BYTES_PER_LAYER = 150  # names and shapes
_SHORT_ROW = 4


def model(layers: Iterable[tuple[sparse.csr_array, np.ndarray]], dtype: type, description: str) -> Any:
    """Gemm and Relu if the dense matrices fit the budget. Otherwise the sparser layers use Gather, Mul and Add."""
    layers, graph = list(layers), _Graph(dtype)
    spare = [
        BYTES_PER_WEIGHT * (A.nnz + np.count_nonzero(b)) - 8 * (A.shape[1] + 1) * len(b) for A, b in layers
    ]
    all_dense = sum(spare) >= _BYTES_PER_LAYER * len(layers)
    h = "input"
    for i, (A, b) in enumerate(layers):
        h = graph.add("Relu", h) if i else h
        dense = all_dense or spare[i] >= -10 * _BYTES_PER_LAYER  # what the sparse form's own nodes would take
        h = (
            graph.add("Gemm", h, A.T.toarray(), b)
            if dense
            else graph.add("Add", graph.sparse_product(A, h), b)
        )
    graph.nodes[-1].output[0] = "output"
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [("input", layers[0][0].shape[1]), ("output", len(layers[-1][1]))]
    inputs, outputs = ([helper.make_tensor_value_info(name, kind, ["batch", width])] for name, width in ends)
    return helper.make_model(
        helper.make_graph(graph.nodes, "network", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 14)],
        ir_version=7,
        producer_name="bspline_nets",
        producer_version=__version__,
        doc_string=description,
    )


class _Graph:
    def __init__(self, dtype: type) -> None:
        self.nodes, self.constants, self._dtype = list[Any](), list[Any](), dtype

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: int) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(
            helper.make_node(operator, names, [f"v{len(self.nodes)}"], None, None, None, None, **attributes)
        )
        return self.nodes[-1].output[0]

    def sparse_product(self, A: sparse.csr_array, h: str) -> str:
        """Long rows are summed apart, so that the many short ones do not pass through their rounds."""
        long = np.diff(A.indptr) > _SHORT_ROW
        sums = [self._row_sums(A, h, np.flatnonzero(chosen)) for chosen in (~long, long) if chosen.any()]
        return sums[0] if len(sums) == 1 else self.add("Add", *sums)

    def _row_sums(self, A: sparse.csr_array, h: str, rows: np.ndarray) -> str:
        """Add neighbouring terms of a row, round by round. A last entry of zero partners the odd ones."""
        part = A[rows]
        terms = self.add("Mul", self._gather(h, np.append(part.indices, 0)), np.append(part.data, 0))
        lengths = np.diff(part.indptr)
        while lengths.max() > 1:
            halves, zero = (lengths + 1) // 2, lengths.sum()
            row = np.repeat(np.arange(len(rows)), halves)
            within = 2 * (np.arange(len(row)) - (np.cumsum(halves) - halves)[row])
            left = (np.cumsum(lengths) - lengths)[row] + within
            right = np.where(within + 1 < lengths[row], left + 1, zero)
            terms, lengths = (
                self.add("Add", *(self._gather(terms, np.append(at, zero)) for at in (left, right))),
                halves,
            )
        places = np.full(A.shape[0], lengths.sum())
        places[rows[lengths > 0]] = np.arange(lengths.sum())
        return self._gather(terms, places)

    def _gather(self, values: str, columns: np.ndarray) -> str:
        return self.add("Gather", values, columns, axis=1)

    def _constant(self, array: np.ndarray) -> str:
        stored: np.ndarray = array.astype(np.int32 if array.dtype.kind == "i" else self._dtype)
        self.constants.append(numpy_helper.from_array(stored, f"c{len(self.constants)}"))
        return self.constants[-1].name
