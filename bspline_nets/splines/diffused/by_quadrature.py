"""Diffuse a segment of factors by a Gauss rule in each cell.

It serves where the Gaussian changes little across a cell. The rule is then exact to rounding, and no summand of a value
is negative.
"""

import math
from typing import Any

import numpy as np

from ...engine.lane_functions import LANES
from ...engine.lanes import NARROW, counting, if_greater, load, multiply_add, splat, store
from .segments import Segment, Sight, Work, clear, gaussian
from .tables import Tables
from .views import CURVATURE, SLOPE, VALUE, hot


@hot
def diffuse_by_quadrature(
    tables: Tables, view: Any, sight: Sight, segment: Segment, last_row: int, work: Work, rows: np.ndarray
) -> None:
    """Write the segment's rows, up to ``last_row``, into its columns of ``rows``."""
    _sample_cells(tables, view, sight, segment, last_row, work)

    # Each lane holds a factor. Its piece number p lies on the cell that is p places further on.
    for row in range(last_row + 1):
        for factor in range(0, segment.length, LANES):
            total = splat(0.0, NARROW)
            for piece in range(tables.degree + 1):
                of_piece = splat(0.0, NARROW)
                for node in range(len(tables.nodes)):
                    samples = load(work.samples[row, node], factor + piece, NARROW)
                    of_piece = multiply_add(samples, tables.weights[piece, node], of_piece)
                total = total + of_piece
            store(rows[row], segment.at + factor, total)


@hot
def _sample_cells(
    tables: Tables, view: Any, sight: Sight, segment: Segment, last_row: int, work: Work
) -> None:
    """Evaluate the rows' integrands, but for the factors, at every node of the segment's cells."""
    cell_count = segment.length + tables.degree
    # These places hold the cells that the patch's box keeps.
    begin = max(0, sight.lo - segment.shift)
    end = min(cell_count, sight.hi - segment.shift)
    normaliser = math.sqrt(view.precision / (2 * math.pi)) / sight.scale
    to_slope = view.precision / sight.scale

    for node in range(len(tables.nodes)):
        for row in range(last_row + 1):
            clear(work.samples[row, node], 0, begin)
        for place in range(begin, end, LANES):
            from_centre = counting(segment.shift + place, NARROW) + (tables.nodes[node] - sight.offset)
            distance = if_greater(from_centre, 0.0, from_centre, 0.0 - from_centre)
            value = gaussian(distance, sight, segment, view.z_gap) * normaliser
            slope = from_centre * to_slope
            store(work.samples[VALUE, node], place, value)
            store(work.samples[SLOPE, node], place, value * slope)
            if last_row == CURVATURE:
                store(work.samples[CURVATURE, node], place, value * (slope * slope - view.precision))
        for row in range(last_row + 1):
            clear(work.samples[row, node], end, cell_count)
