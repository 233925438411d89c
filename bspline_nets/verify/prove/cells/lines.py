"""Enclose a table or a square, on an interval, between two parallel lines."""

import math
from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined
from .allowances import UNIT, grown
from .tape import INTERCEPT, LEFT, RIGHT, SLOPE, Tape


class Band(NamedTuple):
    """A function is within ``gap + rounding`` of ``slope z + intercept``, and within ``rounding`` of [lo, hi]."""

    slope: float
    intercept: float
    gap: float
    rounding: float
    lo: float
    hi: float


@inlined
def pieces_between(tape: Tape, table: int, lo: float, hi: float) -> tuple[int, int]:
    """Find the first and the last of the pieces that cover [lo, hi]."""
    first = tape.indices[table]
    last = tape.piece_ends[table] - 1
    while first < last:
        middle = (first + last) // 2
        if tape.pieces[middle, RIGHT] > lo:
            last = middle
        else:
            first = middle + 1
    while last + 1 < tape.piece_ends[table] and tape.pieces[last + 1, LEFT] < hi:
        last += 1
    return first, last


@inlined
def table_band(tape: Tape, table: int, lo: float, hi: float) -> Band:
    """Enclose a table. The band has its mean slope, and holds both ends of each piece."""
    pieces = tape.pieces
    first, last = pieces_between(tape, table, lo, hi)
    slope = pieces[first, SLOPE]
    if first < last and lo < hi:
        rise = 0.0
        for k in range(first, last + 1):
            rise += pieces[k, SLOPE] * (min(hi, pieces[k, RIGHT]) - max(lo, pieces[k, LEFT]))
        slope = rise / (hi - lo)

    least = least_rest = np.inf
    greatest = greatest_rest = -np.inf
    size = 0.0
    for k in range(first, last + 1):
        for z in (max(lo, pieces[k, LEFT]), min(hi, pieces[k, RIGHT])):
            value = pieces[k, SLOPE] * z + pieces[k, INTERCEPT]
            least = min(least, value)
            greatest = max(greatest, value)
            least_rest = min(least_rest, value - slope * z)
            greatest_rest = max(greatest_rest, value - slope * z)
            size = max(size, abs(pieces[k, SLOPE] * z) + abs(pieces[k, INTERCEPT]) + abs(slope * z))
    # The two rounded weights, the four operations on them and the two on the band each cost at most half a unit.
    rounding = grown(4 * UNIT * size)
    return Band(
        slope, (least_rest + greatest_rest) / 2, (greatest_rest - least_rest) / 2, rounding, least, greatest
    )


@inlined
def square_band(cell: float, lo: float, hi: float) -> Band:
    """Enclose the chords of u^2 on cells of this length. They form a convex function, so its secant lies above it."""
    lo_slope, at_lo = _chord(cell, lo)
    hi_slope, at_hi = _chord(cell, hi)
    slope = lo_slope
    if lo_slope < hi_slope:
        slope = min(max((at_hi - at_lo) / (hi - lo), lo_slope), hi_slope)

    # The chords less this slope are least at the end of a cell, where they are u^2 - slope u.
    lowest = cell * math.floor(slope / cell / 2 + 0.5)
    least_rest = lowest * lowest - slope * lowest
    greatest_rest = max(at_lo - slope * lo, at_hi - slope * hi)
    # Each number here is at most 2 max(1, |u|), and is a few operations from exact ones.
    rounding = 16 * UNIT * max(1.0, -lo, hi)
    least = 0.0 if lo < 0 < hi else min(at_lo, at_hi)
    gap = max(greatest_rest - least_rest, 0.0) / 2
    return Band(slope, (least_rest + greatest_rest) / 2, gap, rounding, least, max(at_lo, at_hi))


@inlined
def _chord(cell: float, u: float) -> tuple[float, float]:
    """Give the exact slope of the chord over u, and its value there."""
    left = cell * math.floor(min(max(u, -1.0), 1.0 - cell) / cell)
    slope = 2 * left + cell
    return slope, left * left + slope * (u - left)
