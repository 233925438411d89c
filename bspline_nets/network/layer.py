"""One sparse affine map with exact weights."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from ..engine.neurons import Affine

Number: TypeAlias = int | float | mpq
SMALLEST_FLOAT, LARGEST_FLOAT = mpq(sys.float_info.min), mpq(sys.float_info.max)


_MOST_EAGER_BITS = 10**8


class Deferred(NamedTuple):
    """A non-zero exact weight that may never be computed.

    The printed score network has a million weights of 1e5 bits each, and counting needs only the largest.
    """

    log2: float  # of its magnitude
    bits: float  # that it takes to store
    value: Callable[[], mpq]


def exact(weight: "Number | Deferred") -> mpq:
    return weight.value() if isinstance(weight, Deferred) else mpq(weight)


class Layer:
    """``x -> A x + b`` in CSR form without stored zeros. Equal layers are one object.

    ``data`` and ``bias`` are float64 arrays where that is exact, and otherwise arrays of rationals.
    """

    _known: ClassVar[WeakValueDictionary[tuple, "Layer"]] = WeakValueDictionary()

    def __init__(self, n_inputs: int, affine: Affine) -> None:
        self.indptr, self.indices, self._data, self.bias = affine
        self.n_inputs, self.n_outputs = n_inputs, len(self.bias)
        self.n_weights, self.n_biases = len(self.indices), int(np.count_nonzero(self.bias))
        self.largest = mpq(max(np.abs(values).max(initial=0) for values in affine[2:]))
        self.deferred: Sequence[Deferred] = ()

    @classmethod
    def from_deferred(cls, weights: Sequence[Deferred], fan_out: bool, bias: Number = 0) -> "Layer":
        """One input and a row for each weight if ``fan_out``; otherwise one row, a weighted sum."""
        n = len(weights)
        indptr, indices = (
            (np.arange(n + 1), np.zeros(n, int)) if fan_out else (np.array([0, n]), np.arange(n))
        )
        biases = np.array([bias] * (len(indptr) - 1), object)
        if sum(weight.bits for weight in weights) <= _MOST_EAGER_BITS:
            return cls.from_csr(
                1 if fan_out else n, (indptr, indices, np.array([*map(exact, weights)], object), biases)
            )
        top = max(weight.log2 for weight in weights)
        largest = np.array([weight.value() for weight in weights if weight.log2 > top - 1e-3], object)
        layer = cls(1 if fan_out else n, (indptr, indices, largest, _narrowed(biases)))
        layer.deferred = weights
        return layer

    @cached_property
    def data(self) -> np.ndarray:
        return np.array([*map(exact, self.deferred)], object) if self.deferred else self._data

    @property
    def affine(self) -> Affine:
        return self.indptr, self.indices, self.data, self.bias

    @classmethod
    def from_csr(cls, n_inputs: int, affine: Affine) -> "Layer":
        """The layer of valid CSR arrays, which it takes over."""
        indptr, indices = (np.ascontiguousarray(array, np.int32) for array in affine[:2])
        affine = (indptr, indices, _narrowed(affine[2]), _narrowed(affine[3]))
        key = (n_inputs, *map(_fingerprint, affine))
        layer = cls._known.get(key)
        if layer is None:
            layer = cls._known[key] = cls(n_inputs, affine)
        return layer

    @classmethod
    def from_rows(
        cls, n_inputs: int, rows: Iterable[Mapping[int, Number]], bias: Sequence[Number] = ()
    ) -> "Layer":
        """Each row maps columns to weights; the bias defaults to zero."""
        terms = [sorted(term for term in row.items() if term[1]) for row in rows]
        indptr = np.cumsum([0, *map(len, terms)])
        indices = np.array([column for row in terms for column, _ in row])
        data = np.array([weight for row in terms for _, weight in row], object)
        return cls.from_csr(n_inputs, (indptr, indices, data, np.array(bias or [0] * len(terms), object)))

    @classmethod
    def from_matrix(cls, matrix: sparse.csr_array, bias: np.ndarray) -> "Layer":
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        if not (np.isfinite(matrix.data).all() and np.isfinite(bias).all()):
            raise ValueError("a weight or bias is NaN or infinite; all must be finite")
        return cls.from_csr(matrix.shape[1], (matrix.indptr, matrix.indices, matrix.data, bias))

    @cached_property
    def is_float64(self) -> bool:
        return self._data.dtype == self.bias.dtype == np.float64

    @cached_property
    def fits_float64(self) -> bool:
        """Whether rounding to float64 neither overflows nor underflows."""
        if any(abs(weight.log2) > 1025 for weight in self.deferred):
            return False
        rationals = (
            abs(value) for values in self.affine[2:] if values.dtype == object for value in values if value
        )
        return all(SMALLEST_FLOAT <= value <= LARGEST_FLOAT for value in rationals)

    @cached_property
    def rounded(self) -> Affine:
        return self.indptr, self.indices, np.asarray(self.data, float), np.asarray(self.bias, float)

    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array((self.rounded[2], self.indices, self.indptr), (self.n_outputs, self.n_inputs))

    def after(self, inner: "Layer") -> "Layer":
        """The product map: in float64 if both factors are, and otherwise exact."""
        if self.is_float64 and inner.is_float64:
            return Layer.from_matrix(self.matrix() @ inner.matrix(), self.matrix() @ inner.bias + self.bias)
        rows: list[dict[int, mpq]] = [{} for _ in self.bias]
        bias = [mpq(value) for value in self.bias]
        for i, row in enumerate(rows):
            for e in range(self.indptr[i], self.indptr[i + 1]):
                k, weight = self.indices[e], mpq(self.data[e])
                bias[i] += weight * mpq(inner.bias[k])
                for f in range(inner.indptr[k], inner.indptr[k + 1]):
                    row[inner.indices[f]] = row.get(inner.indices[f], 0) + weight * mpq(inner.data[f])
        return Layer.from_rows(inner.n_inputs, rows, bias)


def _narrowed(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return np.ascontiguousarray(values, float)
    rationals = [mpq(value) for value in values]
    if all(abs(value) <= LARGEST_FLOAT and float(value) == value for value in rationals):
        return np.array(rationals, float)
    return np.array(rationals, object)


def _fingerprint(values: np.ndarray) -> tuple | bytes:
    if values.dtype == object:  # with their lengths, as Python's hashes repeat every 61 powers of two
        return tuple(
            (value, value.numerator.bit_length() - value.denominator.bit_length()) for value in values
        )
    return hashlib.sha256(values.data).digest()
