"""L, W, S and B of the plain layered network, without building it."""

import math
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

from ..costs import limits, scientific
from .graph import Leaf, Node, Serial, topological_order
from .layer import LARGEST_FLOAT
from .sharing import building

_BYTES_PER_DEPTH = 400


class Size(NamedTuple):
    """The size of a network in the sense of Definition 2.1.

    Attributes
    ----------
    L
        The number of affine maps.
    W
        The widest layer, input and output included.
    S
        The non-zero weights and biases.
    B
        The largest absolute weight or bias: a float, or a Python integer past float64's range.
    """

    L: int
    W: int
    S: int
    B: float

    @property
    def log10_B(self) -> float:
        return math.log10(self.B) if self.B else -math.inf

    def __repr__(self) -> str:
        B = scientific(self.B) if isinstance(self.B, int) else self.B
        return f"Size(L={self.L}, W={self.W}, S={self.S}, B={B})"


@building()
def measure(root: Node) -> Size:
    B = float(root.B) if root.B <= LARGEST_FLOAT else round(root.B)
    W = max(root.n_inputs, root.n_outputs, *hidden_widths(root).values())
    return Size(root.L, W, root.S, B if isinstance(B, float) else int(B))


def hidden_widths(root: Node) -> dict[int, int]:
    """The width after each number of affine maps at which it changes.

    Copies of a node start at few distinct depths, so their counts are pushed down the graph by depth.
    """
    order = topological_order(root)
    if limits.memory < _BYTES_PER_DEPTH * root.L:
        limits.check_memory(_BYTES_PER_DEPTH * _longest_chain(order), "counting W", "compose fewer copies")
    uses: defaultdict[Node, list[tuple[dict[int, int], int]]] = defaultdict(
        list
    )  # a user's starts, and the delay
    uses[root].append(({0: 1}, 0))
    change: defaultdict[int, int] = defaultdict(int)
    for node in reversed(order):
        starts = _merged(uses.pop(node))
        if isinstance(node, Leaf):  # hidden layers as (first depth, how many, width)
            firsts = zip(node.runs, accumulate((run.count for run in node.runs), initial=1), strict=False)
            hidden = [(first, min(run.count, node.L - first), run.layer.n_outputs) for run, first in firsts]
        elif isinstance(node, Serial):
            inner, outer = node.parts
            hidden = [(inner.L, 1, 2 * inner.n_outputs)]
            uses[inner].append((starts, 0))
            uses[outer].append((starts, inner.L))
        else:
            hidden = [(part.L, node.L - part.L, 2 * part.n_outputs) for part in node.parts if part.L < node.L]
            use = (starts, 0)
            for part in node.parts:
                uses[part].append(use)
        for first, length, width in hidden:
            for depth, count in starts.items():
                change[depth + first] += count * width
                change[depth + first + length] -= count * width
    depths = sorted(change)
    return dict(zip(depths, accumulate(change[depth] for depth in depths), strict=True))


def _longest_chain(order: list[Node]) -> int:
    """The most leaves in a row; each starts at a depth of its own."""
    lengths: dict[Node, int] = {}
    for node in order:
        parts = [lengths[part] for part in node.parts]
        lengths[node] = sum(parts) if isinstance(node, Serial) else max(parts, default=1)
    return lengths[order[-1]]


def _merged(uses: list[tuple[dict[int, int], int]]) -> dict[int, int]:
    if len(uses) == 1 and not uses[0][1]:
        return uses[0][0]
    total: dict[int, int] = {}
    for starts, delay in uses:
        for depth, count in starts.items():
            total[depth + delay] = total.get(depth + delay, 0) + count
    return total
