"""Write a network's layers as an ONNX model of bounded size.

A *dense* layer is one Gemm, which verifiers can read, but it stores every zero. ONNX's sparse tensors do not help,
since onnxruntime makes them dense. So a *sparse* layer is spelled out: Gather picks each term's input, Mul weights it,
and rounds of Add sum each row's terms.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from scipy import sparse

from .. import __version__
from ..costs import TooCostly, limits
from .ragged import row_starts, rows_and_offsets

BYTES_PER_WEIGHT = 100  # This is the budget that docs/reference/export.md promises for each non-zero.
_BYTES_PER_LAYER = 150  # This is an allowance for a dense layer's names and shapes.
# This is a rough allowance for the many nodes of a sparse layer.
_BYTES_PER_SPARSE_LAYER = 10 * _BYTES_PER_LAYER
_SHORT_ROW = 4  # A row of at most this many terms is summed in two rounds.

_MOST_BYTES = 2e9  # A model is one protocol buffer.
_COPIES = 4  # The matrices are copied into tensors, a graph, a model and its bytes.

# The model declares old versions, which go together, so that older runtimes can read it too.
_OPSET = 14
_IR_VERSION = 7


def model(
    layers: Iterable[tuple[sparse.csr_array, np.ndarray]], dtype: type, description: str, all_dense: bool
) -> Any:
    """Make the ``onnx.ModelProto`` of these layers, with constants of the NumPy type ``dtype``."""
    layers = list(layers)
    dense_bytes = [np.dtype(dtype).itemsize * A.shape[0] * (A.shape[1] + 1) for A, _ in layers]
    if all_dense:
        _require_room(sum(dense_bytes))
    choices = [True] * len(layers) if all_dense else _choose_dense(layers, dense_bytes)
    graph = _Graph(dtype)
    h = "input"
    for i, ((A, b), dense) in enumerate(zip(layers, choices, strict=True)):
        if i > 0:
            h = graph.node("Relu", h)
        if dense:
            h = graph.node("Gemm", h, A.T.astype(dtype).toarray(), b)
        else:
            product = graph.sparse_product(A, h)
            h = graph.node("Add", product, b)
    graph.nodes[-1].output[0] = "output"

    first_matrix, _ = layers[0]
    last_matrix, _ = layers[-1]
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    inputs = [helper.make_tensor_value_info("input", element, ["batch", first_matrix.shape[1]])]
    outputs = [helper.make_tensor_value_info("output", element, ["batch", last_matrix.shape[0]])]
    return helper.make_model(
        helper.make_graph(graph.nodes, "network", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="bspline_nets",
        producer_version=__version__,
        doc_string=description,
    )


def _require_room(dense_bytes: int) -> None:
    """Refuse dense matrices that ONNX or the memory cannot hold."""
    remedy = "leave out dense, so that its sparse layers stay sparse"
    if dense_bytes > _MOST_BYTES:
        raise TooCostly(
            f"the dense matrices take {dense_bytes:.2g} bytes, past ONNX's {_MOST_BYTES:.0g}; {remedy}"
        )
    limits.check_memory(_COPIES * dense_bytes, "a dense ONNX model", remedy)


def _choose_dense(layers: list[tuple[sparse.csr_array, np.ndarray]], dense_bytes: list[int]) -> list[bool]:
    """Make every layer dense if the whole model then fits its budget, and otherwise those that nearly fit theirs."""
    budgets = [BYTES_PER_WEIGHT * (A.nnz + np.count_nonzero(b)) for A, b in layers]
    spare_bytes = np.subtract(budgets, dense_bytes).tolist()
    if sum(spare_bytes) >= _BYTES_PER_LAYER * len(layers):
        return [True] * len(layers)
    return [spare >= -_BYTES_PER_SPARSE_LAYER for spare in spare_bytes]


class _Graph:
    """The nodes and constants of a model. A value, of shape (batch, width), is known by its name."""

    def __init__(self, dtype: type) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._dtype = dtype

    def node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Apply an operator to named values and constant arrays, and return the name of its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def sparse_product(self, A: sparse.csr_array, h: str) -> str:
        """Multiply by A. Long rows are summed apart, so that the many short ones do not pass through their rounds."""
        is_long = np.diff(A.indptr) > _SHORT_ROW
        sums = [
            self._row_sums(A, h, np.flatnonzero(chosen)) for chosen in (~is_long, is_long) if chosen.any()
        ]
        return sums[0] if len(sums) == 1 else self.node("Add", *sums)

    def _row_sums(self, A: sparse.csr_array, h: str, rows: np.ndarray) -> str:
        """Compute these rows of A h, and 0 in the other rows.

        All the rows' terms lie end to end in one value. One more entry follows them, which is always 0.
        """
        chosen = A[rows]
        factors = self._gather(h, np.append(chosen.indices, 0))
        terms = self.node("Mul", factors, np.append(chosen.data, 0))
        lengths = np.diff(chosen.indptr)
        while lengths.max() > 1:
            terms, lengths = self._add_neighbours(terms, lengths)

        # Each row has one term left, unless it had none. Every other row of the result reads the 0.
        n_terms = lengths.sum()
        sources = np.full(A.shape[0], n_terms)
        sources[rows[lengths > 0]] = np.arange(n_terms)
        return self._gather(terms, sources)

    def _add_neighbours(self, terms: str, lengths: np.ndarray) -> tuple[str, np.ndarray]:
        """Add each row's terms in pairs, and return the sums and their number in each row. An odd term gets the 0."""
        zero = lengths.sum()
        n_pairs = (lengths + 1) // 2
        row, pair = rows_and_offsets(n_pairs)
        left = row_starts(lengths)[row] + 2 * pair
        right = np.where(2 * pair + 1 < lengths[row], left + 1, zero)
        left_terms = self._gather(terms, np.append(left, zero))
        right_terms = self._gather(terms, np.append(right, zero))
        return self.node("Add", left_terms, right_terms), n_pairs

    def _gather(self, values: str, columns: np.ndarray) -> str:
        return self.node("Gather", values, columns, axis=1)

    def _constant(self, array: np.ndarray) -> str:
        """Store indices as int32 or weights in the model's precision, and return the constant's name."""
        stored: np.ndarray = array.astype(np.int32 if array.dtype.kind == "i" else self._dtype)
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(stored, name))
        return name
