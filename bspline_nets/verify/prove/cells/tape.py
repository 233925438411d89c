"""A circuit as flat arrays for the kernels, with its exact numbers rounded to float64."""

import math
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from ....costs import TooCostly
from ..reading import Circuit, Form, nodes
from ..reading.ordering import sources_first
from ..reading.pairing import paired
from .allowances import HUGE, MOST_SUMMANDS

INPUT, KNOWN, SUM, TABLE, SQUARE, PRODUCT, NOISE, DEFICIT = range(8)

_LEAST_WEIGHT = 2.0**-1000  # Rounding a smaller number could lose more than its last bit.


class Tape(NamedTuple):
    """The nodes that the outputs depend on, each after its sources.

    Node i reads ``sources[starts[i]:starts[i + 1]]``, and a sum has its ``weights`` beside those.

    Attributes
    ----------
    kinds
        Each node's kind.
    numbers
        A sum's constant, or the length of a square's or a product's teeth. An exact product has the length 0.
    indices
        An input's axis, a known function's index, or a table's first piece.
    least, greatest
        Each node's range, rounded outwards.
    piece_ends
        One past each node's last piece.
    pieces
        A row for each piece of a table: its two ends rounded outwards, its slope, and its line's value at 0.
    feeds_table
        Whether each node is a table's argument.
    outputs
        The outputs' nodes.
    """

    kinds: np.ndarray
    starts: np.ndarray
    sources: np.ndarray
    weights: np.ndarray
    numbers: np.ndarray
    indices: np.ndarray
    least: np.ndarray
    greatest: np.ndarray
    piece_ends: np.ndarray
    pieces: np.ndarray
    feeds_table: np.ndarray
    outputs: np.ndarray


LEFT, RIGHT, SLOPE, INTERCEPT = range(4)  # These are the columns of a piece.


def tape_of(circuit: Circuit, outputs: list[Form], in_pairs: bool = False) -> Tape:
    """Pack what these outputs need of a circuit, or raise `TooCostly` if float64 cannot hold its weights.

    With ``in_pairs``, differences of squares are packed as products; see `pairing`.
    """
    output_nodes = [circuit.node_of(form) for form in outputs]

    @cache
    def node_at(number: int) -> nodes.Node:
        return paired(circuit, circuit.nodes[number]) if in_pairs else circuit.nodes[number]

    # The circuit assumed that each known function is bounded, so a cell must check even one that nothing reads.
    known = [number for number, node in enumerate(circuit.nodes) if isinstance(node, nodes.Known)]
    order = sources_first(output_nodes + known, lambda number: nodes.sources(node_at(number)))
    place = {number: i for i, number in enumerate(order)}

    n = len(place)
    kinds, indices, piece_ends = np.zeros((3, n), np.int64)
    numbers = np.zeros(n)
    starts = [0]
    sources: list[int] = []
    weights: list[float] = []
    pieces: list[tuple[float, float, float, float]] = []
    for number, i in place.items():
        node = node_at(number)
        sources += [place[source] for source in nodes.sources(node)]
        match node:
            case nodes.Input(index) | nodes.Known(index):
                kinds[i] = INPUT if isinstance(node, nodes.Input) else KNOWN
                indices[i] = index
            case nodes.Sum(form):
                kinds[i] = SUM
                numbers[i] = _nearest(form.constant)
                weights += [_nearest(weight) for _, weight in form.terms]
            case nodes.Table(argument):
                kinds[i] = TABLE
                indices[i] = len(pieces)
                pieces += _pieces(node, circuit.ranges[argument].lo)
            case nodes.Square(_, folds):
                kinds[i] = SQUARE
                numbers[i] = 2.0**-folds
            case nodes.Product(_, _, folds):
                kinds[i] = PRODUCT
                numbers[i] = 0 if folds is None else rounded_up(mpq(1, 2**folds))
            case nodes.Noise():
                kinds[i] = NOISE
            case nodes.Deficit():
                kinds[i] = DEFICIT
            case _:
                raise AssertionError(f"{node} should have been settled")
        weights += [1.0] * (len(sources) - len(weights))
        starts.append(len(sources))
        piece_ends[i] = len(pieces)

    source_array = np.array(sources, np.uint32)
    if max(n, int(np.diff(starts).max())) > MOST_SUMMANDS:
        raise TooCostly(
            f"the network's circuit has {n:,} nodes, and a proof can follow {MOST_SUMMANDS:,}; "
            "certify one of its blocks, or a network with a larger eps"
        )
    return Tape(
        kinds,
        np.array(starts, np.uint32),
        source_array,
        np.array(weights, float),
        numbers,
        indices,
        np.array([-rounded_up(-circuit.ranges[number].lo) for number in place]),
        np.array([rounded_up(circuit.ranges[number].hi) for number in place]),
        piece_ends,
        np.array(pieces, float).reshape(-1, 4),
        np.isin(np.arange(n), source_array[np.array(starts[:-1])[kinds == TABLE]]),
        np.array([place[number] for number in output_nodes]),
    )


def rounded_up(value: mpq) -> float:
    """Give the least float that is not below a rational."""
    largest = float(np.finfo(float).max)
    if abs(value) > largest:
        return math.inf if value > 0 else -largest
    nearest = float(value)
    return nearest if mpq(nearest) >= value else math.nextafter(nearest, math.inf)


def _nearest(weight: mpq) -> float:
    if weight and not _LEAST_WEIGHT <= abs(weight) <= HUGE:
        raise TooCostly(
            f"a proof in cells needs weights from {_LEAST_WEIGHT:.0e} to {HUGE:.0e}, and this network has others; "
            "certify one with the least constants, or with a larger eps"
        )
    return float(weight)


def _pieces(table: nodes.Table, lo: mpq) -> list[tuple[float, float, float, float]]:
    """List a table's rows. The first and the last piece have no outer end."""
    slope = table.slope
    intercept = table.value - slope * lo
    lines = [(_nearest(slope), _nearest(intercept))]
    ends = [(-math.inf, -math.inf)]
    for kink, change in table.kinks:
        slope += change
        intercept -= change * kink
        lines.append((_nearest(slope), _nearest(intercept)))
        ends.append((-rounded_up(-kink), rounded_up(kink)))
    ends.append((math.inf, math.inf))
    return [(left[0], right[1], *line) for (left, right), line in zip(pairwise(ends), lines, strict=True)]
