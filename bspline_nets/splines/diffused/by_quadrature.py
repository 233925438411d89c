"""Diffuse a segment of factors by a Gauss rule in each cell.

It serves where the Gaussian changes little across a cell. The rule is then exact to rounding, and no summand of a value
is negative.
"""

from typing import Any

import numpy as np

from ...engine.lane_functions import LANES, exponential
from ...engine.lanes import MEDIUM, NARROW, counting, load, multiply_add, splat, store
from ...support.compilation import inlined
from .segments import FIRST_PLACE, Segment, Sight, Work, clear_around, gaussian
from .tables import Tables
from .views import CURVATURE, SLOPE, VALUE


@inlined
def diffuse_by_quadrature(
    tables: Tables, view: Any, sight: Sight, segment: Segment, last_row: int, work: Work, rows: np.ndarray
) -> None:
    """Write the segment's rows, up to ``last_row``, into its columns of ``rows``."""
    _sample_cells(tables, view, sight, segment, work)
    wide_end = segment.length - segment.length % len(MEDIUM)
    for factor in range(0, wide_end, len(MEDIUM)):
        _write_rows(tables, view, sight, segment, factor, MEDIUM, last_row, work, rows)
    for factor in range(wide_end, segment.length, LANES):
        _write_rows(tables, view, sight, segment, factor, NARROW, last_row, work, rows)


@inlined
def _write_rows(
    tables: Tables,
    view: Any,
    sight: Sight,
    segment: Segment,
    factor: int,
    width: Any,
    last_row: int,
    work: Work,
    rows: np.ndarray,
) -> None:
    """Write the rows of one vector of factors, from their moments about their first knots."""
    normaliser = view.normaliser / sight.scale
    to_slope = view.precision / sight.scale
    mass, first_moment = _moments(tables, work, factor, width, 1)
    first_knot = counting(segment.shift + factor, width) - sight.offset  # from the centre
    about_centre = multiply_add(first_knot, mass, first_moment)
    store(rows[VALUE], segment.at + factor, mass * normaliser)
    store(rows[SLOPE], segment.at + factor, about_centre * (to_slope * normaliser))
    if last_row == CURVATURE:
        _, second_moment = _moments(tables, work, factor, width, 2)
        square = multiply_add(first_knot, about_centre + first_moment, second_moment)
        curvature = square * to_slope**2 - mass * view.precision
        store(rows[CURVATURE], segment.at + factor, curvature * normaliser)


@inlined
def _sample_cells(tables: Tables, view: Any, sight: Sight, segment: Segment, work: Work) -> None:
    """Evaluate the Gaussian at every node of the segment's cells, as far as the patch's box keeps them.

    Its exponent is quadratic. So the ratio between one vector of cells and the next changes by a constant factor, and
    only the first vector needs exponentials.
    """
    first_cell = max(segment.shift, sight.lo)
    begin = FIRST_PLACE + first_cell - segment.shift
    end = FIRST_PLACE + min(segment.length + tables.degree, sight.hi - segment.shift)
    step = LANES * sight.width  # in deviations
    change = exponential(splat(-(step**2), NARROW))
    # The cells lie on one side of the centre wherever there is a gap, and so their distance can have a sign.
    side = -view.side if view.side else (-1.0 if segment.distance and first_cell < 0 else 1.0)

    for node in range(len(tables.nodes)):
        distance = (counting(first_cell, NARROW) + (tables.nodes[node] - sight.offset)) * side
        value = gaussian(distance, sight, segment, view.z_gap)
        ratio = exponential(
            multiply_add(distance, sight.width, view.z_gap + side * step / 2) * (-side * step)
        )
        for place in range(begin, end, LANES):
            store(work.samples[node], place, value)
            value = value * ratio
            ratio = ratio * change
        clear_around(work.samples[node], begin, end)


@inlined
def _moments(tables: Tables, work: Work, factor: int, width: Any, power: int) -> tuple[Any, Any]:
    """Integrate some factors times the Gaussian: alone, and with a power of the distance from their first knots.

    Each lane holds a factor. Its piece number p lies on the cell that is p places further on.
    """
    mass = moment = splat(0.0, width)
    for piece in range(tables.degree + 1):
        # Short sums let the processor work on several pieces side by side.
        piece_mass = piece_moment = splat(0.0, width)
        for node in range(len(tables.nodes)):
            samples = load(work.samples[node], FIRST_PLACE + factor + piece, width)
            piece_mass = multiply_add(samples, tables.weights[piece, node, 0], piece_mass)
            piece_moment = multiply_add(samples, tables.weights[piece, node, power], piece_moment)
        mass = mass + piece_mass
        moment = moment + piece_moment
    return mass, moment
