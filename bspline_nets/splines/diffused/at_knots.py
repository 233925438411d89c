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
from ...engine.lanes import MEDIUM, NARROW, counting, if_greater, load, multiply_add, splat, store
from .segments import FIRST_PLACE, Segment, Sight, Work, clear_around, gaussian
from .tables import RATIO_SHIFT, RATIO_TERMS, Tables
from .views import CURVATURE, ROWS, SLOPE, VALUE, hot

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
    else:  # the window lies within one cell, which has at most n + 1 factors
        for row in range(ROWS):
            store(rows[row], segment.at, splat(0.0, MEDIUM))

    if has_tails and first_knot == sight.lo:
        _add_cut(tables, view, sight, segment, _LEFT_END, work, rows)
    if has_tails and last_knot == sight.hi:
        _add_cut(tables, view, sight, segment, _RIGHT_END, work, rows)
    if sight.lo <= sight.cell < sight.hi:
        _add_piece(tables, view, sight, segment, rows)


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
    first_place = FIRST_PLACE - segment.shift
    normaliser = view.tau * math.sqrt(view.precision / (2 * math.pi))
    s_to_the_n = _power(view.tau * sight.scale, n)
    left_sign = 1.0 if n % 2 else -1.0

    for knot in range(first, last + 1, LANES):
        place = first_place + knot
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
        store(work.samples[VALUE], place, value)
        store(work.samples[SLOPE], place, direction * _slope(n, value, next_tail, from_centre, view))
        if last_row == CURVATURE:
            last_tail = weight * load(work.tails[n + 2], place, NARROW)
            curvature = _curvature(n, value, next_tail, last_tail, from_centre, view)
            store(work.samples[CURVATURE], place, curvature)

    # The knots of a cut have jumps of their own, so they count as empty here.
    begin = first_place + max(first, sight.lo + 1)
    end = first_place + min(last + 1, sight.hi)
    for row in range(last_row + 1):
        clear_around(work.samples[row], begin, end)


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
                    load(work.samples[row], FIRST_PLACE + factor + knot, NARROW), tables.jumps[knot], total
                )
            store(rows[row], segment.at + factor, total)


@hot
def _add_cut(
    tables: Tables, view: Any, sight: Sight, segment: Segment, end: int, work: Work, rows: np.ndarray
) -> None:
    """Add the jumps of all derivatives at one end of the patch's box, whose tails are known."""
    knot = sight.lo if end == _LEFT_END else sight.hi
    place = FIRST_PLACE + knot - segment.shift
    direction = 1.0 if knot > sight.cell else -1.0
    from_centre = (knot - sight.offset) * direction * sight.width
    s = direction * view.tau * sight.scale

    first_factor = knot - end - tables.degree - segment.shift  # of those on the cell within the box
    for factor in range(max(0, first_factor), min(segment.length, first_factor + tables.degree + 1), LANES):
        value = slope = curvature = splat(0.0, NARROW)
        weight = direction * work.tail_factors[place] * (1.0 if end == _LEFT_END else -1.0)
        for k in range(tables.degree + 1):
            tail = weight * work.tails[k, place]
            next_tail = weight * work.tails[k + 1, place]
            last_tail = weight * work.tails[k + 2, place]
            jumps = load(tables.derivatives[end, k], factor - first_factor, NARROW)
            value = multiply_add(jumps, tail, value)
            slope = multiply_add(jumps, _slope(k, tail, next_tail, from_centre, view), slope)
            curvature = multiply_add(
                jumps, _curvature(k, tail, next_tail, last_tail, from_centre, view), curvature
            )
            weight *= s
        _add_to(rows, segment.at + factor, value, slope * direction, curvature)


@hot
def _add_piece(tables: Tables, view: Any, sight: Sight, segment: Segment, rows: np.ndarray) -> None:
    """Add the polynomial that each factor is at x, diffused, as a Taylor series about the nearest knot.

    The diffusions of ``u^k / k!`` obey Hermite's recurrence, and each is the derivative of the next.
    """
    end = _LEFT_END if sight.cell == 0 else _RIGHT_END
    variance = (view.tau * sight.scale) ** 2
    first_factor = sight.cell - tables.degree - segment.shift
    for factor in range(max(0, first_factor), min(segment.length, first_factor + tables.degree + 1), LANES):
        value = slope = curvature = splat(0.0, NARROW)
        power = 1.0
        lower_power = lowest_power = 0.0
        for k in range(tables.degree + 1):
            derivatives = load(tables.derivatives[end, k], factor - first_factor, NARROW)
            value = multiply_add(derivatives, power, value)
            slope = multiply_add(derivatives, lower_power, slope)
            curvature = multiply_add(derivatives, lowest_power, curvature)
            next_power = (sight.offset * power + variance * lower_power) * (1 / (k + 1))
            lowest_power, lower_power, power = lower_power, power, next_power
        _add_to(rows, segment.at + factor, value, slope * sight.scale, curvature * sight.scale**2)


@hot
def _add_to(rows: np.ndarray, column: int, value: Any, slope: Any, curvature: Any) -> None:
    store(rows[VALUE], column, load(rows[VALUE], column, NARROW) + value)
    store(rows[SLOPE], column, load(rows[SLOPE], column, NARROW) + slope)
    store(rows[CURVATURE], column, load(rows[CURVATURE], column, NARROW) + curvature)


@hot
def _power(base: float, exponent: int) -> float:
    """Raise to a small whole power, without the call that ``**`` would make."""
    result = 1.0
    for _ in range(exponent):
        result *= base
    return result
