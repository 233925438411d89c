"""Diffuse a segment of factors in closed form. Lengths are in cells here, and the Gaussian's deviation is s.

Continue over the whole line the polynomial piece that a factor has at x. The factor differs from it by one term for
each knot, which starts there and runs away from x:

    N(u) = piece(u) + sum over the knots of  +-jump * (u - knot)^n / n!,  beyond that knot.

The piece diffuses into another polynomial. Each other term diffuses into ``s^n I_n(z)`` times the normal density at z,
where z is the knot's distance from x in deviations, and the *tail* is

    I_k(z) = the integral over v > 0 of  v^k / k!  exp(-z v - v^2 / 2).

The tails fall quickly with z, so only the knots near x count. Where a patch is cut, the derivatives of every order k
jump, and each adds such a term.
"""

import math
from typing import Any

import numpy as np

from ...engine.lane_functions import LANES, polynomial
from ...engine.lanes import NARROW, counting, if_greater, load, multiply_add, splat, store
from .segments import Segment, Sight, Work, clear, gaussian
from .tables import RATIO_SHIFT, RATIO_TERMS, Tables
from .views import CURVATURE, SLOPE, VALUE, hot

_LARGEST_Z = (
    1e25  # keeps z^9 finite in the tails' recurrence; so far out, only the Gaussian's exponent matters
)
_LEFT_END = 0
_RIGHT_END = 1


@hot
def diffuse_at_knots(
    tables: Tables, view: Any, sight: Sight, segment: Segment, last_row: int, work: Work, rows: np.ndarray
) -> None:
    """Write the segment's rows, up to ``last_row``, into its columns of ``rows``."""
    first_knot = max(sight.first_knot, sight.lo, segment.shift)
    last_knot = min(sight.last_knot, sight.hi, segment.shift + segment.length + tables.degree)
    has_tails = first_knot <= last_knot and view.tau > 0
    if has_tails:
        _tails_at_knots(tables, view, sight, segment, first_knot, last_knot, last_row, work)
        _sum_jumps(tables, segment, last_row, work, rows)
    else:
        for row in range(last_row + 1):
            clear(rows[row], segment.at, segment.at + segment.length)

    if has_tails and first_knot == sight.lo:
        _series_at_cut(tables.degree, view, sight, segment, sight.lo, 1.0, work)
        _add_series(tables, segment, sight.lo, _LEFT_END, last_row, work, rows)
    if has_tails and last_knot == sight.hi:
        _series_at_cut(tables.degree, view, sight, segment, sight.hi, -1.0, work)
        _add_series(tables, segment, sight.hi - 1, _RIGHT_END, last_row, work, rows)
    if sight.lo <= sight.cell < sight.hi:
        _series_of_piece(tables.degree, view, sight, work)
        _add_series(
            tables, segment, sight.cell, _LEFT_END if sight.cell == 0 else _RIGHT_END, last_row, work, rows
        )


@hot
def _tails_at_knots(
    tables: Tables,
    view: Any,
    sight: Sight,
    segment: Segment,
    first: int,
    last: int,
    last_row: int,
    work: Work,
) -> None:
    """Compute the tails at the knots from first to last, and the rows of a jump of 1 in the n-th derivative at each."""
    n = tables.degree
    begin = first - segment.shift
    for row in range(last_row + 1):
        clear(work.samples[row, 0], 0, begin)
    normaliser = view.tau * math.sqrt(view.precision / (2 * math.pi))
    s_to_the_n = _power(view.tau * sight.scale, n)
    left_sign = 1.0 if n % 2 else -1.0

    for knot in range(first, last + 1, LANES):
        place = knot - segment.shift
        knots = counting(knot, NARROW)
        direction = if_greater(knots, float(sight.cell), 1.0, -1.0)
        distance = (knots - sight.offset) * direction
        from_centre = distance * sight.width
        z = from_centre + view.z_gap
        z = if_greater(z, _LARGEST_Z, _LARGEST_Z, z)

        # Run I_(k-1) = (k + 1) I_(k+1) + z I_k downwards, where nothing cancels. The true I_(-1) is 1.
        inverse = 1.0 / (z + RATIO_SHIFT)
        upper = polynomial(tables.ratio[:RATIO_TERMS], (z - RATIO_SHIFT) * inverse) * inverse
        lower = splat(1.0, NARROW)
        store(work.tails[n + 2], place, upper)
        for k in range(n + 1, -1, -1):
            store(work.tails[k], place, lower)
            upper, lower = lower, multiply_add(z, lower, upper * (k + 1.0))
        factor = gaussian(distance, sight, segment, view.z_gap) * normaliser / lower
        store(work.tail_factors, place, factor)

        weight = factor * if_greater(direction, 0.0, s_to_the_n, left_sign * s_to_the_n)
        value = weight * load(work.tails[n], place, NARROW)
        next_tail = weight * load(work.tails[n + 1], place, NARROW)
        store(work.samples[VALUE, 0], place, value)
        store(work.samples[SLOPE, 0], place, direction * _slope(n, value, next_tail, from_centre, view))
        if last_row == CURVATURE:
            last_tail = weight * load(work.tails[n + 2], place, NARROW)
            curvature = _curvature(n, value, next_tail, last_tail, from_centre, view)
            store(work.samples[CURVATURE, 0], place, curvature)

    # The knots of a cut have jumps of their own, so they count as empty here.
    end = last - segment.shift + (0 if last == sight.hi else 1)
    for row in range(last_row + 1):
        clear(work.samples[row, 0], end, segment.length + n + 1)
        if first == sight.lo:
            work.samples[row, 0, begin] = 0.0


@hot
def _slope(k: int, tail: Any, next_tail: Any, from_centre: Any, view: Any) -> Any:
    """Turn I_k and I_(k+1) into the slope row. In deviations, y - c is ``from_centre`` plus the tails' variable v."""
    return (next_tail * (k + 1.0) + tail * from_centre) * (view.tau * view.precision)


@hot
def _curvature(k: int, tail: Any, next_tail: Any, last_tail: Any, from_centre: Any, view: Any) -> Any:
    """Turn I_k, I_(k+1) and I_(k+2) into the curvature row, likewise."""
    square = (
        last_tail * ((k + 1.0) * (k + 2.0)) + (next_tail * (2.0 * k + 2.0) + tail * from_centre) * from_centre
    )
    return square * (view.tau * view.precision) ** 2 - tail * view.precision


@hot
def _sum_jumps(tables: Tables, segment: Segment, last_row: int, work: Work, rows: np.ndarray) -> None:
    """Give each factor the terms of its n + 2 knots."""
    for row in range(last_row + 1):
        for factor in range(0, segment.length, LANES):
            total = splat(0.0, NARROW)
            for knot in range(tables.degree + 2):
                total = multiply_add(
                    load(work.samples[row, 0], factor + knot, NARROW), tables.jumps[knot], total
                )
            store(rows[row], segment.at + factor, total)


@hot
def _series_at_cut(
    n: int, view: Any, sight: Sight, segment: Segment, knot: int, jump: float, work: Work
) -> None:
    """Compute the rows of a jump in each derivative, at a knot whose tails are known."""
    place = knot - segment.shift
    direction = 1.0 if knot > sight.cell else -1.0
    from_centre = (knot - sight.offset) * direction * sight.width
    weight = jump * direction * work.tail_factors[place]
    for k in range(n + 1):
        value = weight * work.tails[k, place]
        next_tail = weight * work.tails[k + 1, place]
        last_tail = weight * work.tails[k + 2, place]
        work.series[VALUE, k] = value
        work.series[SLOPE, k] = direction * _slope(k, value, next_tail, from_centre, view)
        work.series[CURVATURE, k] = _curvature(k, value, next_tail, last_tail, from_centre, view)
        weight *= direction * view.tau * sight.scale


@hot
def _series_of_piece(n: int, view: Any, sight: Sight, work: Work) -> None:
    """Compute the rows of ``u^k / k!``, about the nearest knot. Even diffused, each is the next one's derivative."""
    variance = (view.tau * sight.scale) ** 2
    current = 1.0
    previous = 0.0
    before_previous = 0.0
    for k in range(n + 1):
        work.series[VALUE, k] = current
        work.series[SLOPE, k] = previous * sight.scale
        work.series[CURVATURE, k] = before_previous * sight.scale**2
        following = (sight.offset * current + variance * previous) * (1 / (k + 1))
        before_previous, previous, current = previous, current, following


@hot
def _add_series(
    tables: Tables, segment: Segment, cell: int, end: int, last_row: int, work: Work, rows: np.ndarray
) -> None:
    """Give each factor on a cell the series, weighted by the derivatives that its piece has at one end of that cell."""
    n = tables.degree
    last_factor = cell - segment.shift  # it starts with this cell
    for factor in range(max(0, last_factor - n), min(segment.length, last_factor + 1)):
        derivatives = tables.derivatives[end, last_factor - factor]
        for row in range(last_row + 1):
            total = 0.0
            for k in range(n + 1):
                total += derivatives[k] * work.series[row, k]
            rows[row, segment.at + factor] += total


@hot
def _power(base: float, exponent: int) -> float:
    """Raise to a small whole power, without the call that ``**`` would make."""
    result = 1.0
    for _ in range(exponent):
        result *= base
    return result
