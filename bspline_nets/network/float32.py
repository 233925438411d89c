"""Run a network in float32, as a deep learning library would: the weights, inputs, products and sums are all rounded.

The engine has a float32 arithmetic too, and is much faster. But it shares and reorders work, so it rounds differently,
and cannot say what an exported network will do.
"""

from collections.abc import Iterator
from typing import Any, Literal, Protocol, cast, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..support.arguments import point_array
from ..support.compilation import kernel
from ..support.messages import brief
from ..support.threads import for_chunks

DType = Literal["float64", "float32"]

# So many points pass through the layers together. Two layers of 1,000 neurons then take 512 kB, and stay in the cache.
_BLOCK = 64
# A thread takes about so many multiply-adds at a time, which is a few hundredths of a second.
_CHUNK_WORK = 10**8


class Layered(Protocol):
    """What a forward pass uses of a `Network`."""

    @property
    def n_inputs(self) -> int:
        """The number of inputs."""

    def layers(self) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
        """Build the matrices and biases."""


def checked_dtype(dtype: Any) -> DType:
    """Return the name of a precision, which may be given as NumPy's or torch's type, or raise a ValueError."""
    name = getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    if name not in get_args(DType):
        raise ValueError(f'dtype must be "float64" or "float32", but it is {brief(dtype)}')
    return cast(DType, name)


def float32_pass(network: Layered, x: ArrayLike) -> np.ndarray:
    """Evaluate a network's plain layers in float32, at points (n, inputs), and return float32 values (n, outputs).

    Each neuron adds its products from left to right, and then its bias. What overflows becomes infinite or NaN.

    >>> from bspline_nets import Network
    >>> float32_pass(Network([([[1, 1]], [-1])]), [[1, 1e-8], [1, 0.5]])
    array([[0. ],
           [0.5]], dtype=float32)
    """
    matrices, biases = zip(*network.layers(), strict=True)
    widths = np.array([len(bias) for bias in biases])
    # The rows of all layers lie end to end, as those of one sparse matrix.
    row_starts = np.cumsum(np.concatenate([[0], *(np.diff(A.indptr) for A in matrices)]))
    columns = np.concatenate([A.indices for A in matrices], dtype=np.int64)
    with np.errstate(over="ignore"):
        weights = np.concatenate([A.data for A in matrices], dtype=np.float32)
        bias = np.concatenate(biases, dtype=np.float32)
        points = np.ascontiguousarray(point_array(x, network.n_inputs), dtype=np.float32)
    outputs = np.empty((len(points), widths[-1]), np.float32)

    def run(rows: slice) -> None:
        _forward(widths, row_starts, columns, weights, bias, points[rows], outputs[rows])

    blocks_per_chunk = max(_CHUNK_WORK // (_BLOCK * (len(weights) + len(bias))), 1)
    for_chunks(run, len(points), _BLOCK * blocks_per_chunk)
    return outputs


@kernel(nogil=True)
def _forward(
    widths: np.ndarray,
    row_starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    points: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Fill ``outputs``. A layer's values have a row for each neuron and a column for each point of a block."""
    widest = max(widths.max(), points.shape[1])
    before = np.zeros((widest, _BLOCK), np.float32)
    after = np.zeros((widest, _BLOCK), np.float32)
    total = np.zeros(_BLOCK, np.float32)
    for first in range(0, len(points), _BLOCK):
        n_points = min(_BLOCK, len(points) - first)
        for point in range(n_points):
            for axis in range(points.shape[1]):
                before[axis, point] = points[first + point, axis]

        row = 0
        for layer, width in enumerate(widths):
            floor = np.float32(0 if layer < len(widths) - 1 else -np.inf)  # the last layer has no ReLU
            for neuron in range(width):
                for point in range(_BLOCK):
                    total[point] = 0
                for entry in range(row_starts[row], row_starts[row + 1]):
                    weight = weights[entry]
                    column = columns[entry]
                    for point in range(_BLOCK):
                        total[point] += weight * before[column, point]
                offset = bias[row]
                for point in range(_BLOCK):
                    value = total[point] + offset
                    after[neuron, point] = floor if value < floor else value  # NaN passes through
                row += 1
            before, after = after, before

        for point in range(n_points):
            for axis in range(outputs.shape[1]):
                outputs[first + point, axis] = before[axis, point]
