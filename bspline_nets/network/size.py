"""L, W, S and B of the plain layered network, without building it."""

import math
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

from ..engine.limits import scientific
from .graph import Leaf, Node, Serial, topological_order
from .layer import LARGEST_FLOAT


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


def measure(root: Node) -> Size:
    B = float(root.B) if root.B <= LARGEST_FLOAT else round(root.B)
    W = max(root.n_inputs, root.n_outputs, *hidden_widths(root).values())
    return Size(root.L, W, root.S, B if isinstance(B, float) else int(B))


def hidden_widths(root: Node) -> dict[int, int]:
    """The width after each number of affine maps at which it changes.

    Copies of a node start at few distinct depths, so their counts are pushed down the graph by depth.
    """
    starts: defaultdict[Node, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
    starts[root][0] = 1
    change: defaultdict[int, int] = defaultdict(int)
    for node in reversed(topological_order(root)):
        copies = starts.pop(node).items()
        hidden = []  # (first depth, how many layers, width)
        if isinstance(node, Leaf):
            first = 1
            for run in node.runs:
                hidden.append((first, min(run.count, node.L - first), run.layer.n_outputs))
                first += run.count
        elif isinstance(node, Serial):
            hidden.append((node.parts[0].L, 1, 2 * node.parts[0].n_outputs))
        for first, length, width in hidden:
            for depth, count in copies:
                change[depth + first] += count * width
                change[depth + first + length] -= count * width
        delay = 0
        for part in node.parts:
            target = starts[part]
            for depth, count in copies:
                target[depth + delay] += count
            delay = part.L if isinstance(node, Serial) else 0
    depths = sorted(change)
    return dict(zip(depths, accumulate(change[depth] for depth in depths), strict=True))
