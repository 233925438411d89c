"""One affine map of a network, sparse and with exact weights.

The paper's weights are rationals that float64 often cannot hold, such as 1/3 or 10^400. A layer keeps them exactly, and
rounds only on request. Its matrix is in SciPy's CSR form: row i has the weights ``data[indptr[i]:indptr[i + 1]]``, in
the columns that ``indices`` gives for them. An `Affine` is the tuple ``(indptr, indices, data, bias)``.
"""

import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from ..engine.neurons import Affine

type Number = int | float | mpq

SMALLEST_FLOAT = mpq(sys.float_info.min)
LARGEST_FLOAT = mpq(sys.float_info.max)
_LOG2_PAST_FLOAT64 = sys.float_info.max_exp + 1  # A weight whose |log2| is past this is surely out of range.

# A layer whose deferred weights fit in this many bits, or 12.5 MB, computes them at once.
_MOST_EAGER_BITS = 10**8
_LOG2_MARGIN = 1e-3  # This is a margin for the rounding of a deferred weight's log2.


class Deferred(NamedTuple):
    """A non-zero exact weight that may never be computed.

    The printed score network has a million weights of 1e5 bits each, and counting needs only the largest.
    """

    log2: float  # This is the logarithm of its magnitude.
    bits: float  # It would take this many bits to store.
    value: Callable[[], mpq]


def exact(weight: Number | Deferred) -> mpq:
    """Convert a weight to a rational, computing it if it was deferred."""
    return weight.value() if isinstance(weight, Deferred) else mpq(weight)


class Layer:
    """``x -> A x + b`` in CSR form without stored zeros. Make one with a ``from_`` method, which reuses an equal one.

    Attributes
    ----------
    data, bias
        Each is a float64 array where that is exact, and otherwise an array of rationals.
    n_weights, n_biases
        The non-zeros of A and of b.
    largest
        The largest magnitude among them.
    deferred
        A's weights, if they are computed only when ``data`` is first read.
    """

    _known: ClassVar[WeakValueDictionary[tuple, Layer]] = WeakValueDictionary()

    def __init__(self, n_inputs: int, affine: Affine) -> None:
        self.indptr, self.indices, self._data, self.bias = affine
        self.n_inputs = n_inputs
        self.n_outputs = len(self.bias)
        self.n_weights = len(self.indices)
        self.n_biases = int(np.count_nonzero(self.bias))
        self.largest = mpq(max(np.abs(values).max(initial=0) for values in (self._data, self.bias)))
        self.deferred: Sequence[Deferred] = ()

    @classmethod
    def from_csr(cls, n_inputs: int, affine: Affine) -> Layer:
        """Make the layer of valid CSR arrays, which it takes over."""
        indptr, indices, data, bias = affine
        affine = (
            np.ascontiguousarray(indptr, np.int32),
            np.ascontiguousarray(indices, np.int32),
            _narrowed(data),
            _narrowed(bias),
        )
        key = (n_inputs, *map(_fingerprint, affine))
        layer = cls._known.get(key)
        if layer is None:
            layer = cls._known[key] = cls(n_inputs, affine)
        return layer

    @classmethod
    def from_rows(
        cls, n_inputs: int, rows: Iterable[Mapping[int, Number]], bias: Sequence[Number] = ()
    ) -> Layer:
        """Make the layer whose rows each map columns to weights. The bias defaults to zero."""
        indptr = [0]
        indices = []
        data = []
        for row in rows:
            for column, weight in sorted(row.items()):
                if weight:
                    indices.append(column)
                    data.append(weight)
            indptr.append(len(indices))
        bias = bias or [0] * (len(indptr) - 1)
        affine = (np.array(indptr), np.array(indices), np.array(data, object), np.array(bias, object))
        return cls.from_csr(n_inputs, affine)

    @classmethod
    def from_matrix(cls, matrix: sparse.csr_array, bias: np.ndarray) -> Layer:
        """Make the layer of a float64 matrix and bias, which it tidies in place and takes over."""
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if not (np.isfinite(matrix.data).all() and np.isfinite(bias).all()):
            raise ValueError("a weight or bias is NaN or infinite; all must be finite")
        return cls.from_csr(matrix.shape[1], (matrix.indptr, matrix.indices, matrix.data, bias))

    @classmethod
    def from_deferred(cls, weights: Sequence[Deferred], fan_out: bool, bias: Number = 0) -> Layer:
        """Make a layer with one input and a row for each weight if ``fan_out``, or else one row: a weighted sum."""
        n = len(weights)
        if fan_out:
            n_inputs = 1
            indptr = np.arange(n + 1)
            indices = np.zeros(n, int)
        else:
            n_inputs = n
            indptr = np.array([0, n])
            indices = np.arange(n)
        biases = np.array([bias] * (len(indptr) - 1), object)
        if sum(weight.bits for weight in weights) <= _MOST_EAGER_BITS:
            return cls.from_csr(n_inputs, (indptr, indices, _computed(weights), biases))

        # Only the weights that may be the largest are computed. They stand in for the data, so that B is exact.
        top = max(weight.log2 for weight in weights)
        contenders = _computed(weight for weight in weights if weight.log2 > top - _LOG2_MARGIN)
        layer = cls(n_inputs, (indptr, indices, contenders, _narrowed(biases)))
        layer.deferred = weights
        return layer

    @cached_property
    def data(self) -> np.ndarray:
        """A's exact non-zeros, row by row."""
        return _computed(self.deferred) if self.deferred else self._data

    @property
    def affine(self) -> Affine:
        """The exact arrays."""
        return self.indptr, self.indices, self.data, self.bias

    @cached_property
    def rounded(self) -> Affine:
        """The arrays with each weight rounded to float64."""
        return self.indptr, self.indices, np.asarray(self.data, float), np.asarray(self.bias, float)

    @cached_property
    def is_float64(self) -> bool:
        """Whether float64 holds every weight exactly."""
        return self._data.dtype == self.bias.dtype == np.float64

    @cached_property
    def fits_float64(self) -> bool:
        """Whether rounding to float64 neither overflows nor underflows."""
        if any(abs(weight.log2) > _LOG2_PAST_FLOAT64 for weight in self.deferred):
            return False  # This answer did not need the weights to be computed.
        return _in_float64_range(self.data) and _in_float64_range(self.bias)

    def matrix(self) -> sparse.csr_array:
        """Round A to a float64 matrix."""
        indptr, indices, data, _ = self.rounded
        return sparse.csr_array((data, indices, indptr), (self.n_outputs, self.n_inputs))

    def after(self, inner: Layer) -> Layer:
        """Multiply out ``self(inner(x))``: in float64 if both layers are float64, and otherwise exactly."""
        if self.is_float64 and inner.is_float64:
            A = self.matrix()
            return Layer.from_matrix(A @ inner.matrix(), A @ inner.bias + self.bias)
        rows = []
        biases = []
        for i in range(self.n_outputs):  # SciPy's sparse products do not take rationals.
            row: dict[int, mpq] = {}
            bias = mpq(self.bias[i])
            for middle, weight in self.row(i):
                bias += weight * mpq(inner.bias[middle])
                for column, inner_weight in inner.row(middle):
                    row[column] = row.get(column, 0) + weight * inner_weight
            rows.append(row)
            biases.append(bias)
        return Layer.from_rows(inner.n_inputs, rows, biases)

    def row(self, i: int) -> list[tuple[int, mpq]]:
        """List the columns and exact weights of one row."""
        entries = range(self.indptr[i], self.indptr[i + 1])
        return [(self.indices[entry], mpq(self.data[entry])) for entry in entries]


def _computed(weights: Iterable[Deferred]) -> np.ndarray:
    return np.array([exact(weight) for weight in weights], object)


def _in_float64_range(values: np.ndarray) -> bool:
    if values.dtype != object:
        return True
    return all(SMALLEST_FLOAT <= abs(value) <= LARGEST_FLOAT for value in values if value)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Store the values as float64 if that loses nothing, and otherwise as rationals."""
    if values.dtype != object:
        return np.ascontiguousarray(values, float)
    rationals = [mpq(value) for value in values]
    if all(abs(value) <= LARGEST_FLOAT and float(value) == value for value in rationals):
        return np.array(rationals, float)
    return np.array(rationals, object)


def _fingerprint(values: np.ndarray) -> tuple | bytes:
    """Make a dictionary key that is equal for equal arrays."""
    if values.dtype != object:
        return hashlib.sha256(values.data).digest()
    # Python's hashes repeat every 61 powers of two, so each rational goes with its rough logarithm.
    return tuple((value, value.numerator.bit_length() - value.denominator.bit_length()) for value in values)
