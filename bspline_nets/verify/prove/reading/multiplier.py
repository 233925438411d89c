"""Find the literal multiplier in a network's matrices, and say what it computes.

With m levels, let Q be the chords of u^2 on the cells of length 2^-(m+1). For x and y in [0, 1], the sawteeth of
Schmidt-Hieber's Mult_m add up to

    Q((x + y) / 2) - Q((x - y) / 2).

That lies in [0, 1], so its clip changes nothing, and it is 0 if a factor is. So of Lemma F.6's four copies, one for
each pair of signs, at most one is not 0. Q is even, so the same formula gives their signed sum on all of [-1, 1]^2.

The matrices are written out here a second time, so that a change to the construction cannot change what is proved.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from ....network.layer import Layer, Number

_Rows = list[tuple[dict[int, Number], Number]]  # This lists each neuron's weights and bias.

_COPIES = 4
_TRIPLES = 2 * _COPIES  # A copy has two sawteeth, each of three neurons in a layer.
_CLOSING_LAYERS = 4  # These follow the last level.


class Copy(NamedTuple):
    """One multiplier. It begins with relu(x), relu(-x), relu(y), relu(-y), and ends with relu(p), relu(-p).

    Those neurons stand side by side, from the given rows of the given layers on.
    """

    first_layer: int
    first_row: int
    last_layer: int
    last_row: int
    levels: int


def copies_in(layers: Sequence[Layer]) -> Iterator[Copy]:
    """List the multipliers among hidden layers, by comparing every weight and bias from their last layer backwards."""
    for last in range(_CLOSING_LAYERS, len(layers)):
        candidates = np.flatnonzero(np.diff(layers[last].indptr) == _COPIES)
        ends, rows = _followed_back(layers, last, _closing_layers(), candidates)

        # The last level's bias suggests how many levels there are. It is -2^-(2 m + 1).
        last_level = last - _CLOSING_LAYERS
        biases = layers[last_level].bias[rows + 1]
        for bias in set(biases.tolist()):
            levels = mpq(bias).denominator.bit_length() // 2 - 1
            first = last_level - levels - 1
            if levels < 1 or first < 0:
                continue
            chosen = np.flatnonzero(biases == bias)
            kept, starts = _followed_back(layers, last_level, _opening_layers(levels), rows[chosen])
            for end, start in zip(candidates[ends[chosen[kept]]].tolist(), starts.tolist(), strict=True):
                if _are_opposite(layers[first], start) and _are_opposite(layers[first], start + 2):
                    yield Copy(first, start, last, end, levels)


def _followed_back(
    layers: Sequence[Layer], last: int, patterns: Sequence[Layer], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find which of these rows begin the last pattern, with each earlier pattern in the rows that the next reads.

    Return their indices among ``rows``, and for each the first column that the first pattern reads.
    """
    kept = np.arange(len(rows))
    for back, pattern in enumerate(reversed(patterns)):
        if not len(kept):
            break
        matching, rows = _matches(layers[last - back], pattern, rows)
        kept = kept[matching]
    return kept, rows


def _matches(layer: Layer, pattern: Layer, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find which of these rows begin a shifted copy of the pattern. Return their indices, and the columns' shifts."""
    kept = np.flatnonzero(rows + pattern.n_outputs <= layer.n_outputs)
    starts = layer.indptr[rows[kept, None] + np.arange(pattern.n_outputs + 1)]
    kept = kept[(starts - starts[:, :1] == pattern.indptr).all(axis=1)]

    entries = layer.indptr[rows[kept, None]] + np.arange(pattern.n_weights)
    shifts = layer.indices[entries] - pattern.indices
    biases = layer.bias[rows[kept, None] + np.arange(pattern.n_outputs)]
    is_equal = (shifts == shifts[:, :1]).all(axis=1)
    is_equal &= (layer.data[entries] == pattern.data).all(axis=1)
    is_equal &= (biases == pattern.bias).all(axis=1)
    return kept[is_equal], shifts[is_equal, 0]


def _are_opposite(layer: Layer, row: int) -> bool:
    """Check that a row and the next differ only in sign."""
    negated = [(column, -weight) for column, weight in layer.row(row + 1)]
    return layer.row(row) == negated and layer.bias[row] == -layer.bias[row + 1]


@cache
def _closing_layers() -> list[Layer]:
    """Write the layers that sum each sawtooth, clip each copy's difference, and join the copies."""
    totals = _side_by_side([({0: 1, 1: -1, 2: 1}, 0)], width=3, times=_TRIPLES)
    shortfalls = _side_by_side([({0: -1, 1: 1}, 1)], width=2, times=_COPIES)
    clipped = _side_by_side([({0: -1}, 1)], width=1, times=_COPIES)
    both_signs = Layer.from_rows(_COPIES, [{0: 1, 1: 1, 2: -1, 3: -1}, {0: -1, 1: -1, 2: 1, 3: 1}])
    return [totals, shortfalls, clipped, both_signs]


def _opening_layers(levels: int) -> list[Layer]:
    """Write the layer that reads x+, x-, y+ and y-, and the levels after it."""
    rows: _Rows = []
    for x, y in [(0, 2), (1, 3), (1, 2), (0, 3)]:
        rows += [({x: 1 / 4, y: -1 / 4}, 1 / 4), ({x: 1 / 2, y: -1 / 2}, 0), ({x: 1 / 2, y: 1 / 2}, 0)]
        rows += [({x: 1 / 4, y: 1 / 4}, 0), ({x: 1 / 2, y: 1 / 2}, -1 / 2), ({}, 1 / 4)]
    weights, biases = zip(*rows, strict=True)
    return [Layer.from_rows(4, weights, biases), *map(_level, range(1, levels + 1))]


@cache
def _level(k: int) -> Layer:
    kink = mpq(1, 2 ** (2 * k + 1))
    rows: _Rows = [({0: 1 / 2, 1: -1 / 2}, 0), ({0: 1, 1: -1}, -kink), ({0: 1, 1: -1, 2: 1}, 0)]
    return _side_by_side(rows, width=3, times=_TRIPLES)


def _side_by_side(rows: _Rows, width: int, times: int) -> Layer:
    weights = [{i * width + j: w for j, w in row.items()} for i in range(times) for row, _ in rows]
    return Layer.from_rows(times * width, weights, [bias for _, bias in rows] * times)
