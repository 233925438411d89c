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

from typing import Any

import numpy as np

from ...engine.lane_functions import LANES, polynomial
from ...engine.lanes import MEDIUM, NARROW, counting, if_greater, load, multiply_add, splat, store
from ...support.compilation import inlined
from .segments import FIRST_PLACE, Segment, Sight, Work, clear_around, gaussian
from .tables import RATIO_SHIFT, RATIO_TERMS, Tables
from .views import CURVATURE, ROWS, SLOPE, VALUE

# Keeps z^9 finite in the tails' recurrence; so far out, only the Gaussian's exponent matters.
_LARGEST_Z = 1e25
_LEFT_END = 0
_RIGHT_END = 1


@inlined
def diffuse_at_knots(
    tables: Tables, view: Any, sight: Sight, segment: Segment, last_row: int, work: Work, rows: np.ndarray
) -> None:
    """Write the segment's rows, up to ``last_row``, into its columns of ``rows``."""
    first_knot = max(sight.first_knot, sight.lo, segment.shift)
    last_knot = min(sight.last_knot, sight.hi, segment.shift + segment.length + tables.degree)
    has_tails = first_knot <= last_knot and view.tau > 0
    if has_tails:
        knots = range(first_knot, last_knot + 1, LANES)
        _compute_tails(tables, view, sight, segment, knots, work)
        _rows_of_knots(tables.degree, view, sight, segment, knots, last_row, work)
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


@inlined
def _compute_tails(
    tables: Tables, view: Any, sight: Sight, segment: Segment, knots: range, work: Work
) -> None:
    """Fill in the tails of every order at some knots, and their factors.

    Each of the three loops is short, so that the processor can work on several of its vectors at once.
    """
    n = tables.degree
    first_place = FIRST_PLACE - segment.shift
    for knot in knots:
        z = _deviations(knot, view, sight)
        inverse = 1.0 / (z + RATIO_SHIFT)
        ratio = polynomial(tables.ratio, RATIO_TERMS, (z - RATIO_SHIFT) * inverse) * inverse
        store(work.tails[n + 2], first_place + knot, ratio)

    normaliser = view.tau * view.normaliser
    for knot in knots:
        _, distance = _seen_from_centre(knot, sight)
        store(
            work.tail_factors, first_place + knot, gaussian(distance, sight, segment, view.z_gap) * normaliser
        )

    # Run I_(k-1) = (k + 1) I_(k+1) + z I_k downwards, where nothing cancels. The true I_(-1) is 1.
    for knot in knots:
        place = first_place + knot
        z = _deviations(knot, view, sight)
        upper = load(work.tails[n + 2], place, NARROW)
        lower = splat(1.0, NARROW)
        for k in range(n + 1, -1, -1):
            store(work.tails[np.uint64(k)], place, lower)
            upper, lower = lower, multiply_add(z, lower, upper * (k + 1.0))
        store(work.tail_factors, place, load(work.tail_factors, place, NARROW) / lower)


@inlined
def _seen_from_centre(first_knot: int, sight: Sight) -> tuple[Any, Any]:
    """Give the directions, -1 or 1, and the distances of a vector of knots."""
    knots = counting(first_knot, NARROW)
    direction = if_greater(knots, float(sight.cell), 1.0, -1.0)
    return direction, (knots - sight.offset) * direction


@inlined
def _deviations(first_knot: int, view: Any, sight: Sight) -> Any:
    """Give z for a vector of knots."""
    _, distance = _seen_from_centre(first_knot, sight)
    z = multiply_add(distance, sight.width, view.z_gap)
    return if_greater(z, _LARGEST_Z, _LARGEST_Z, z)


@inlined
def _rows_of_knots(
    n: int, view: Any, sight: Sight, segment: Segment, knots: range, last_row: int, work: Work
) -> None:
    """Compute from the tails the rows of a jump of 1 in the n-th derivative, at each of the knots."""
    first_place = FIRST_PLACE - segment.shift
    s_to_the_n = _power(view.tau * sight.scale, n)
    left_sign = 1.0 if n % 2 else -1.0
    for knot in knots:
        place = first_place + knot
        direction, distance = _seen_from_centre(knot, sight)
        from_centre = distance * sight.width
        weight = load(work.tail_factors, place, NARROW) * if_greater(
            direction, 0.0, s_to_the_n, left_sign * s_to_the_n
        )
        tail = weight * load(work.tails[n], place, NARROW)
        next_tail = weight * load(work.tails[n + 1], place, NARROW)
        store(work.samples[VALUE], place, tail)
        store(work.samples[SLOPE], place, direction * _slope(n, tail, next_tail, from_centre, view))
        if last_row == CURVATURE:
            last_tail = weight * load(work.tails[n + 2], place, NARROW)
            store(
                work.samples[CURVATURE], place, _curvature(n, tail, next_tail, last_tail, from_centre, view)
            )

    # The knots of a cut have jumps of their own, so they count as empty here.
    begin = first_place + max(knots.start, sight.lo + 1)
    end = first_place + min(knots.stop, sight.hi)
    for row in range(last_row + 1):
        clear_around(work.samples[row], begin, end)


@inlined
def _slope(k: int, tail: Any, next_tail: Any, from_centre: Any, view: Any) -> Any:
    """Turn I_k and I_(k+1) into the slope row. In deviations, y - c is ``from_centre`` plus the tails' variable v."""
    return (next_tail * (k + 1.0) + tail * from_centre) * (view.tau * view.precision)


@inlined
def _curvature(k: int, tail: Any, next_tail: Any, last_tail: Any, from_centre: Any, view: Any) -> Any:
    """Turn I_k, I_(k+1) and I_(k+2) into the curvature row, likewise."""
    square_of_v = last_tail * ((k + 1.0) * (k + 2.0))
    square = square_of_v + (next_tail * (2.0 * k + 2.0) + tail * from_centre) * from_centre
    return square * (view.tau * view.precision) ** 2 - tail * view.precision


@inlined
def _sum_jumps(tables: Tables, segment: Segment, last_row: int, work: Work, rows: np.ndarray) -> None:
    """Give each factor the terms of its n + 2 knots."""
    for row in range(SLOPE, last_row + 1):
        for factor in range(0, segment.length, LANES):
            values = others = splat(0.0, NARROW)
            for knot in range(tables.degree + 2):
                place = FIRST_PLACE + factor + knot
                values = multiply_add(load(work.samples[VALUE], place, NARROW), tables.jumps[knot], values)
                others = multiply_add(load(work.samples[row], place, NARROW), tables.jumps[knot], others)
            store(rows[VALUE], segment.at + factor, values)
            store(rows[row], segment.at + factor, others)


@inlined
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


@inlined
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


@inlined
def _add_to(rows: np.ndarray, column: int, value: Any, slope: Any, curvature: Any) -> None:
    store(rows[VALUE], column, load(rows[VALUE], column, NARROW) + value)
    store(rows[SLOPE], column, load(rows[SLOPE], column, NARROW) + slope)
    store(rows[CURVATURE], column, load(rows[CURVATURE], column, NARROW) + curvature)


@inlined
def _power(base: float, exponent: int) -> float:
    """Raise to a small whole power, without the call that ``**`` would make."""
    result = 1.0
    for _ in range(exponent):
        result *= base
    return result
