"""Undo rounding: spread each tied value over the interval that it was rounded from.

A column may be rounded in several ways at once. Ages heap on multiples of five, and some rows keep a decimal that the
others lost. So the rows that share a value are cut into layers, like the storeys of a building. Each layer is spread
half way to the nearest value that is as high. The low layers of 50 then reach towards 49 and 51, and its high ones
towards 45 and 55.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .seeds import generator

_FEWEST_VALUES = 8
# A value with this share of the rows is heavy. It is an atom if it also towers over every value that is not.
_HEAVY_SHARE = 0.1
_ATOM_RATIO = 8
_FEWEST_IN_AN_ATOM = 11
# A value that is this many times as common as both its neighbours is a heap, not the top of a peak.
_HEAP_RATIO = 5
# A layer reaches at most half way across this many times its own rows, on either side.
_DILUTION = 4
# Nor does it reach past this share of the column's spread, which would change the column's shape.
_WIDEST_REACH = 0.5
_NEARBY_GAPS = 4  # on either side of a value
_LAYER_RATIO = math.sqrt(2)
_CHANCE_TIES = 0.005  # as a share of the rows
# An odd power keeps a correlation matrix valid. This one leaves little of any correlation below 0.9.
_CELL_CORRELATION_POWER = 9


class Ties(NamedTuple):
    """The distinct values of a column in order, and how many rows have each."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray) -> "Ties":
        return cls(*np.unique(column, return_counts=True))

    @property
    def middle_half(self) -> float:
        """The distance between the quartiles."""
        ends = np.cumsum(self.counts)
        first, third = np.searchsorted(ends, [ends[-1] // 4, 3 * ends[-1] // 4], "right")
        return float(self.values[third] - self.values[first])

    @property
    def deviation(self) -> float:
        return math.sqrt(np.cov(self.values, fweights=self.counts))

    @property
    def are_chance(self) -> bool:
        """Whether there are too few ties to leave a mark on a fit."""
        return bool(len(self.values) >= (1 - _CHANCE_TIES) * self.counts.sum())

    @property
    def sign_range(self) -> tuple[float, float]:
        """A column that keeps to one side of zero most likely has to."""
        return 0.0 if self.values[0] >= 0 else -math.inf, 0.0 if self.values[-1] <= 0 else math.inf


def require_density(column: np.ndarray, ties: Ties, weights: np.ndarray | None, name: str) -> None:
    """Refuse a column that is constant or discrete, or that has an atom."""
    if len(ties.values) == 1:
        raise ValueError(f"{name} is constant ({ties.values[0]:g}), so it has no density; leave it out")
    if len(ties.values) < _FEWEST_VALUES:
        raise ValueError(
            f"{name} is discrete, with {len(ties.values)} values, so it has no density; leave it out"
        )
    if ties.counts.max() < _FEWEST_IN_AN_ATOM:
        return
    masses = ties.counts if weights is None else np.bincount(np.searchsorted(ties.values, column), weights)
    shares = masses / masses.sum()
    top = shares.argmax()
    ordinary = shares[shares <= _HEAVY_SHARE].max(initial=0)
    towers = shares[top] > max(_HEAVY_SHARE, _ATOM_RATIO * ordinary) and ordinary > 0
    if ties.counts[top] >= _FEWEST_IN_AN_ATOM and (towers or shares[top] > 1 / 2):
        raise ValueError(
            f"{name} has heavy ties: {ties.counts[top]} rows equal {ties.values[top]:g}. That is an atom of "
            f"{shares[top]:.0%}, which no density allows; fit the other rows"
        )


def places_in_cells(correlations: np.ndarray, n: int) -> np.ndarray:
    """Random numbers (d, n) that are uniform on [0, 1], for where in its rounding interval each value lies.

    Nearly proportional columns get nearly equal ones. Independent ones would widen the thin band that such rows form.
    """
    root = np.linalg.cholesky(correlations**_CELL_CORRELATION_POWER)
    return special.ndtr(root @ generator("places in cells").standard_normal((len(root), n)))


def spread_ties(
    column: np.ndarray, ties: Ties, limits: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The column with its tied values spread, and the width (n,) over which each was."""
    tops, down, up = _layers(ties)
    value_of_row = np.searchsorted(ties.values, column)
    rows = np.flatnonzero(ties.counts[value_of_row] > 1)
    tied_value = (np.cumsum(ties.counts > 1) - 1)[value_of_row[rows]]
    storey = generator(f"storeys of {len(ties.values)} values").integers(ties.counts[value_of_row[rows]])
    layer = np.searchsorted(tops, storey, "right")
    below = down[layer, tied_value]
    widths = np.zeros(len(column))
    widths[rows] = below + up[layer, tied_value]
    values = column.copy()
    values[rows] += widths[rows] * places[rows] - below

    # What passes the column's ends by over half a step is reflected back.
    lowest = ties.values[0] - min(down[0, 0], (ties.values[1] - ties.values[0]) / 2)
    highest = ties.values[-1] + min(up[0, -1], (ties.values[-1] - ties.values[-2]) / 2)
    lo = max(limits[0], ties.sign_range[0], lowest)
    hi = min(limits[1], ties.sign_range[1], highest)
    values = np.where(values < lo, 2 * lo - values, values)
    values = np.where(values > hi, 2 * hi - values, values)
    return np.clip(values, lo, hi), widths


def _layers(ties: Ties) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count at which each layer ends, and how far it reaches down and up: (layers, tied values)."""
    tied = np.flatnonzero(ties.counts > 1)
    values, counts = ties.values[tied], ties.counts[tied]
    tops = np.unique(np.ceil(2 * _LAYER_RATIO ** np.arange(1 + math.log(counts.max(), _LAYER_RATIO))))
    padded = np.pad(ties.counts, 1)
    is_heap = counts > _HEAP_RATIO * np.maximum(padded[tied], padded[tied + 2])
    ends = np.cumsum(ties.counts)

    # A value's own cell is lopsided on a scale such as the logarithms of counts.
    half_gaps = np.diff(ties.values) / 2
    below, above = (side[tied] for side in _half_gaps(ties.values))
    nearer = np.minimum(below, above)
    widest = _WIDEST_REACH * min(ties.deviation, ties.middle_half)
    own_cell = [
        np.minimum(side, np.minimum(2 * nearer, np.maximum(widest, np.median(half_gaps))))
        for side in (below, above)
    ]

    downs, ups = [own_cell[0]], [own_cell[1]]
    for floor in [1, *tops[:-1]]:
        high = np.flatnonzero(counts > floor)
        to_peer = np.minimum(*_half_gaps(values[high]))
        most = np.minimum(_diluted_reach(ties, ends, tied[high], counts[high] - int(floor)), widest)
        reach = np.zeros(len(tied))
        reach[high] = np.where(to_peer <= most, to_peer, most * is_heap[high] / 2)
        downs.append(np.maximum(downs[-1], reach))
        ups.append(np.maximum(ups[-1], reach))

    # Two equal values may be chance. They show only the finest step nearby, however far their neighbours are.
    nearby = np.clip(tied[:, None] + np.arange(-_NEARBY_GAPS, _NEARBY_GAPS), 0, len(half_gaps) - 1)
    finest = half_gaps[nearby].min(axis=1)
    down, up = (np.where(counts == 2, finest, reaches[1:]) for reaches in (downs, ups))
    return tops, down, up


def _half_gaps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half the distance from each sorted value to the one before, and to the next."""
    halves = np.diff(values) / 2
    if len(values) < 2:
        return np.full(len(values), np.inf), np.full(len(values), np.inf)
    return np.append(halves[0], halves), np.append(halves, halves[-1])


def _diluted_reach(ties: Ties, ends: np.ndarray, chosen: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """How far the chosen values may spread so many rows: no further than it takes to lose them among the others."""
    others = _DILUTION * excess
    before = np.searchsorted(ends, ends[chosen] - ties.counts[chosen] - others, "right")
    after = np.searchsorted(ends, ends[chosen] + others).clip(max=len(ends) - 1)
    down = ties.values[chosen] - ties.values[before]
    up = ties.values[after] - ties.values[chosen]
    # A side that has too few rows says nothing, unless both do.
    short_below = ends[chosen] - ties.counts[chosen] < others
    short_above = ends[chosen] + others > ends[-1]
    nearer = np.minimum(np.where(short_below, np.inf, down), np.where(short_above, np.inf, up))
    return np.where(short_below & short_above, np.maximum(down, up), nearer) / 2
