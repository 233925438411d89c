"""The two-factor product inside Lemma F.6.

It rests on Mult_m of Schmidt-Hieber, "Nonparametric regression using deep neural networks with ReLU
activation function" (2020), Lemma A.2. With g(u) = u(1 - u),

    xy = g((x - y + 1) / 2) + (x + y) / 2 - g((x + y) / 2) - 1/4,

and g is R_1 + R_2 + ..., where R_k = T_k(R_(k-1)) and T_k(u) = relu(u / 2) - relu(u - 2**(1 - 2k)).
"""

from collections.abc import Iterable
from functools import cache

from gmpy2 import mpq

from ..network import graph
from ..network.graph import Node, Run
from ..network.layer import Layer
from ..network.sharing import shared
from .constants import ceil_log2

_Rows = list[tuple[dict[int, float], float]]  # each neuron's weights and bias

# A triple (a, b, h) holds R_k = a - b, and in h everything summed so far.
_FIRST: _Rows = [
    ({0: 1 / 4, 1: -1 / 4}, 1 / 4),
    ({0: 1 / 2, 1: -1 / 2}, 0),
    ({0: 1 / 2, 1: 1 / 2}, 0),
    ({0: 1 / 4, 1: 1 / 4}, 0),
    ({0: 1 / 2, 1: 1 / 2}, -1 / 2),
    ({}, 1 / 4),
]
_LEVEL: _Rows = [({0: 1 / 2, 1: -1 / 2}, 0), ({0: 1, 1: -1}, -1 / 8), ({0: 1, 1: -1, 2: 1}, 0)]
_TOTAL: _Rows = [({0: 1, 1: -1, 2: 1}, 0)]
_CAP: tuple[_Rows, _Rows] = [({0: -1, 1: 1}, 1)], [({0: -1}, 1)]  # min(relu(u - v), 1)


def levels_for(eps: mpq, gain: mpq, printed: bool) -> int:
    """The least m whose error times ``gain`` is at most eps. It is 2**-m as printed, and in truth 4**-(m + 2)."""
    bits = ceil_log2(gain, eps)
    return max(1, bits if printed else (bits + 1) // 2 - 2)


@shared
def signed_product(levels: int) -> Node:
    """xy on [-1, 1]^2 from four copies of Mult_m: L = m + 7, W = 24, S = 64 m + 110, B = 1."""
    head, level, tail = _fixed_layers()
    return graph.leaf(*head, Run(level, levels, decay=1), *tail)


@cache
def _fixed_layers() -> tuple[list[Layer], Layer, list[Layer]]:
    signs = Layer.from_rows(2, [{0: 1}, {0: -1}, {1: 1}, {1: -1}])
    first = _copies(_FIRST, [(0, 2), (1, 3), (1, 2), (0, 3)], 4)  # the signs ++, --, -+, +-
    combine = Layer.from_rows(4, [{0: s, 1: s, 2: -s, 3: -s} for s in (1, -1)])
    tail = [_repeated(_TOTAL, 3, 8), _repeated(_CAP[0], 2, 4), _repeated(_CAP[1], 1, 4)]
    return [signs, first], _repeated(_LEVEL, 3, 8), [*tail, combine, Layer.from_rows(2, [{0: 1, 1: -1}])]


def _repeated(rows: _Rows, width: int, times: int) -> Layer:
    return _copies(rows, [range(i * width, (i + 1) * width) for i in range(times)], times * width)


def _copies(rows: _Rows, inputs: Iterable[Iterable[int]], n_inputs: int) -> Layer:
    placed = [
        ({columns[i]: weight for i, weight in terms.items()}, bias)
        for columns in map(list, inputs)
        for terms, bias in rows
    ]
    return Layer.from_rows(n_inputs, [terms for terms, _ in placed], [bias for _, bias in placed])
