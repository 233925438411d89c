"""Diffuse the factors of one patch along one axis, as far as they reach into a *window* around the point.

Deep in a gap of the support, every factor that matters would underflow. So they can also be diffused *one by one*, each
divided by the Gaussian's largest value on its support, whose logarithm is kept beside it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine.lanes import MEDIUM
from ...support.compilation import inlined
from ..basis import Ruler
from ..placement import Placement
from .at_knots import diffuse_at_knots
from .by_quadrature import diffuse_by_quadrature
from .segments import LONGEST_SEGMENT, Segment, Sight, Work
from .tables import Tables
from .views import ROWS

LOG_UNIT = ROWS  # the extra row of a result, for factors that were diffused one by one
_MOST_CELLS = 2.0**50  # stands for an infinite distance, and still converts to an integer


class Factors(NamedTuple):
    """All of a spline's rulers, in flat arrays that compiled kernels can read.

    Attributes
    ----------
    tables, placement
        The B-splines' constants, and where the spline lies.
    scale, lo, hi
        Those of each ruler.
    start
        The number of each ruler's first factor. A last entry holds their count.
    shift
        Each factor's shift.
    segment_end
        For each factor, the number of the first that does not follow it with consecutive shifts.
    longest
        The most factors that a ruler has.
    """

    tables: Tables
    placement: Placement
    scale: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    start: np.ndarray
    shift: np.ndarray
    segment_end: np.ndarray
    longest: int

    @classmethod
    def pack(cls, rulers: Sequence[Ruler], tables: Tables, placement: Placement) -> Factors:
        """Give the rulers' factors their numbers."""
        start = np.cumsum([0, *(len(ruler.shifts) for ruler in rulers)])
        shift = np.concatenate([ruler.shifts for ruler in rulers], dtype=np.int64)
        breaks = np.union1d(start, np.flatnonzero(np.diff(shift) != 1) + 1)
        return cls(
            tables,
            placement,
            scale=np.array([ruler.scale for ruler in rulers], float),
            lo=np.array([ruler.lo for ruler in rulers], np.int64),
            hi=np.array([ruler.hi for ruler in rulers], np.int64),
            start=start,
            shift=shift,
            segment_end=np.repeat(breaks[1:], np.diff(breaks)),
            longest=int(np.diff(start).max()),
        )

    def result_space(self, count: int) -> np.ndarray:
        """Allocate ``count`` results of `diffuse_factors`, each with room for the vector that runs past its end."""
        return np.zeros((count, ROWS + 1, self.longest + len(MEDIUM)))


@inlined
def diffuse_factors(
    factors: Factors,
    ruler: int,
    axis: int,
    view: Any,
    radius: float,
    one_by_one: bool,
    last_row: int,
    work: Work,
    rows: np.ndarray,
) -> tuple[int, int]:
    """Diffuse the ruler's factors within the radius, and return their range, counted from the ruler's first factor.

    Their rows up to ``last_row`` go into the first columns of ``rows``. All else there may be overwritten.
    """
    tables = factors.tables
    nearest_knot, sight = _sight_of(factors, ruler, axis, view, radius)
    first_cell = max(sight.first_knot - 1, sight.lo)
    last_cell = min(sight.last_knot, sight.hi - 1)
    if first_cell > last_cell:
        return 0, 0
    start = factors.start[ruler]
    stop = factors.start[ruler + 1]
    begin = _first_at_least(factors.shift, nearest_knot + first_cell - tables.degree, start, stop)
    end = _first_at_least(factors.shift, nearest_knot + last_cell + 1, start, stop)

    first_gentle, gentle_end = _gentle_shifts(tables, view, sight)
    factor = begin
    while factor < end:
        shift = factors.shift[factor] - nearest_knot
        count = min(end - factor, factors.segment_end[factor] - factor, 1 if one_by_one else LONGEST_SEGMENT)
        is_gentle = first_gentle <= shift < gentle_end
        if shift < gentle_end:  # a segment ends where the method changes
            count = min(count, (gentle_end if is_gentle else first_gentle) - shift)

        distance = 0.0
        if one_by_one:
            distance = _distance_of(shift, tables.degree, sight)
            deviations = distance * sight.width if distance else 0.0
            rows[LOG_UNIT, factor - begin] = -deviations * (deviations / 2 + view.z_gap)
        segment = Segment(shift, count, factor - begin, distance)
        if is_gentle:
            diffuse_by_quadrature(tables, view, sight, segment, last_row, work, rows)
        else:
            diffuse_at_knots(tables, view, sight, segment, last_row, work, rows)
        factor += count
    return begin - start, end - start


@inlined
def _sight_of(factors: Factors, ruler: int, axis: int, view: Any, radius: float) -> tuple[int, Sight]:
    """Find the ruler's knot that is nearest to the centre, and count everything from there."""
    scale = factors.scale[ruler]
    knot = np.rint((view.own_centre + view.own_centre_rest) * scale)
    offset = (view.own_centre * scale - knot) + view.own_centre_rest * scale
    cell = -1 if offset < 0 else 0
    # The faces of the spline's box belong to it, and rounding must not take a point across one.
    if knot == factors.placement.own_lo[axis] * scale:
        offset = max(offset, 0.0)
        cell = -1 if view.side < 0 else 0
    if knot == factors.placement.own_hi[axis] * scale:
        offset = min(offset, 0.0)
        cell = 0 if view.side > 0 else -1

    cells = min(radius * scale, _MOST_CELLS)
    nearest_knot = int(knot)
    return nearest_knot, Sight(
        scale,
        offset,
        cell,
        lo=factors.lo[ruler] - nearest_knot,
        hi=factors.hi[ruler] - nearest_knot,
        first_knot=math.ceil(offset - cells),
        last_knot=math.floor(offset + cells),
        width=view.sharpness / scale,
    )


@inlined
def _gentle_shifts(tables: Tables, view: Any, sight: Sight) -> tuple[int, int]:
    """Return the range of the shifts whose factors see a Gaussian that changes little across a cell."""
    none = -int(_MOST_CELLS) * 2
    if not view.tau * sight.scale > tables.widest:
        return none, none
    # The exponent falls by z times the width in each cell, where z is z_gap plus the distance in deviations.
    cells = min((tables.steep / sight.width - view.z_gap) / sight.width, _MOST_CELLS)
    if cells <= 0:
        return none, none
    return math.ceil(sight.offset - cells) - tables.degree - 1, math.floor(sight.offset + cells) + 1


@inlined
def _distance_of(shift: int, degree: int, sight: Sight) -> float:
    """Measure in cells how far a factor's support, within the patch's box, is from the centre."""
    first_knot = max(shift, sight.lo)
    last_knot = min(shift + degree + 1, sight.hi)
    return max(first_knot - sight.offset, sight.offset - last_knot, 0.0)


@inlined
def _first_at_least(values: np.ndarray, target: int, begin: int, end: int) -> int:
    """Find the first index from ``begin`` on whose value is at least the target, or else ``end``.

    The values are strictly increasing integers, so their distance from the target bounds the index on both sides.
    If they are consecutive, the two bounds meet and no search is left.
    """
    earliest = end - 1 - (values[end - 1] - target)
    latest = begin + target - values[begin]
    return search(values, target, max(begin, min(end, earliest)), min(end, max(begin, latest)))


@inlined
def search(values: np.ndarray, target: int, begin: int, end: int) -> int:
    """Find by bisection the first index from ``begin`` on whose value is at least the target, or else ``end``."""
    while begin < end:
        middle = (begin + end) // 2
        if values[middle] < target:
            begin = middle + 1
        else:
            end = middle
    return begin
