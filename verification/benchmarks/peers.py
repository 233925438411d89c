"""Other libraries' forward passes over a network's layers, each on one thread and in the layers' own dtype."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import onnxruntime
import torch
from onnx import helper, numpy_helper
from scipy import sparse

Layers = Sequence[tuple[sparse.csr_array, np.ndarray]]
Forward = Callable[[np.ndarray], np.ndarray]
"""Maps (inputs, points) to (outputs, points)."""


def scipy_csr(layers: Layers) -> Forward:
    prepared = [(A, b[:, None] if b.any() else None) for A, b in layers]

    def forward(h: np.ndarray) -> np.ndarray:
        for i, (A, b) in enumerate(prepared):
            h = A @ (np.maximum(h, 0, out=h) if i else h)
            if b is not None:
                h += b
        return h

    return forward


def torch_csr(layers: Layers) -> Forward:
    torch.set_num_threads(1)
    prepared = [
        (
            torch.sparse_csr_tensor(A.indptr, A.indices, A.data, A.shape, check_invariants=True),
            torch.tensor(b[:, None]),
        )
        for A, b in layers
    ]
    return _torch_pass(prepared)


def torch_dense(layers: Layers) -> Forward:
    torch.set_num_threads(1)
    prepared = [(torch.from_numpy(A.toarray()), torch.tensor(b[:, None])) for A, b in layers]
    return _torch_pass(prepared)


def _torch_pass(prepared: Sequence[tuple[torch.Tensor, torch.Tensor]]) -> Forward:
    @torch.inference_mode()
    def forward(x: np.ndarray) -> np.ndarray:
        h = torch.from_numpy(x)
        for i, (A, b) in enumerate(prepared):
            h = torch.addmm(b, A, h.relu_() if i else h)
        return h.numpy()

    return forward


def onnx_runtime(layers: Layers, dense: bool = False) -> Forward:
    """A dense product if asked or if that is the smaller job; else a Gather and a Mul for each term of a row."""
    nodes, constants = [], []

    def node(operator: str, *inputs: str | np.ndarray) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        nodes.append(helper.make_node(operator, names, [f"v{len(nodes)}"]))
        return nodes[-1].output[0]

    h = "x"
    for i, (A, b) in enumerate(layers):
        h = node("Relu", h) if i else h
        if dense or A.shape[1] <= 40 * np.diff(A.indptr).max():
            h = node("Gemm", A.toarray(), h, b[:, None])
            continue
        total = b[:, None]
        for columns, weights in _nth_terms(A):
            total = node("Add", total, node("Mul", node("Gather", h, columns), weights[:, None]))
        h = total
    element = helper.np_dtype_to_tensor_dtype(layers[0][0].dtype)
    ends = [[helper.make_tensor_value_info(name, element, [None, None])] for name in ("x", h)]
    graph = helper.make_graph(nodes, "network", *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda x: session.run(None, {"x": x})[0]


def _nth_terms(A: sparse.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    lengths = np.diff(A.indptr)
    for n in range(lengths.max()):
        at = np.where(n < lengths, A.indptr[:-1] + n, 0)
        yield A.indices[at].astype(np.int64), np.where(n < lengths, A.data[at], 0)


def tiled(forward: Forward, tile: int) -> Callable[[np.ndarray], np.ndarray]:
    """Run (points, inputs) a tile of points at a time, so that activations stay in cache."""
    return lambda x: np.hstack([forward(x[i : i + tile].T.copy()) for i in range(0, len(x), tile)]).T


SPARSE_PEERS = {"SciPy CSR": scipy_csr, "torch CSR": torch_csr, "onnxruntime": onnx_runtime}
DENSE_PEERS = {"dense torch": torch_dense, "dense onnxruntime": partial(onnx_runtime, dense=True)}
MOST_DENSE_ENTRIES = 2e7  # Larger networks are over 99% zeros, and their dense copies are far slower.


def peers_for(layers: Layers) -> dict[str, Forward]:
    """Prepare every peer that can hold these layers."""
    dense_entries = sum(A.shape[0] * A.shape[1] for A, _ in layers)
    peers = SPARSE_PEERS | (DENSE_PEERS if dense_entries <= MOST_DENSE_ENTRIES else {})
    return {name: prepare(layers) for name, prepare in peers.items()}
