"""The unit of work along an axis: a few consecutive factors, and the work space in which they are diffused."""

from typing import Any, NamedTuple

import numpy as np

from ...engine.lane_functions import exponential
from ...engine.lanes import MEDIUM, splat, store
from ...support.compilation import inlined
from ..basis import MOST_DEGREE
from .tables import Tables
from .views import ROWS

LONGEST_SEGMENT = 96  # factors; the work space then stays within the processor's first cache
# A row of the work space has a place for each knot of a segment, from this one on. Vectors may run past both ends.
FIRST_PLACE = len(MEDIUM)
_PLACES = FIRST_PLACE + LONGEST_SEGMENT + MOST_DEGREE + 2 + 2 * len(MEDIUM)


class Sight(NamedTuple):
    """One patch along one axis, as the point sees it.

    Knots and cells are counted from the knot nearest to the centre. Cell k lies between the knots k and k + 1.

    Attributes
    ----------
    scale
        The number of cells in one of the spline's own units.
    offset
        The centre's place, so at most 1/2 in size.
    cell
        The cell that holds x / m. If that is outside the spline's box, it is the first cell outside.
    lo, hi
        The knots to which the patch is cut.
    first_knot, last_knot
        The knots that are near enough to matter. If there is none, the first is 1 past the last.
    width
        A cell's side in deviations.
    """

    scale: float
    offset: float
    cell: int
    lo: int
    hi: int
    first_knot: int
    last_knot: int
    width: float


class Segment(NamedTuple):
    """Factors with consecutive shifts.

    Attributes
    ----------
    shift
        The first one's first knot, counted as in `Sight`.
    length
        Their number.
    at
        The column of the result that the first one gets.
    distance
        Their rows are divided by the Gaussian's value at so many cells from the centre, lest they underflow.
    """

    shift: int
    length: int
    at: int
    distance: float


class Work(NamedTuple):
    """The arrays that one thread reuses for every segment.

    Attributes
    ----------
    samples
        A row for each node of the Gauss rule, with the Gaussian there in each cell. Or a row for each of `views`'
        three, with what each knot adds to it.
    tails
        Of shape (degree + 3, places): the tails of every order at each knot, up to a factor.
    tail_factors
        That factor, for each knot.
    """

    samples: np.ndarray
    tails: np.ndarray
    tail_factors: np.ndarray


def work_space(tables: Tables) -> Work:
    """Allocate the work space of one thread."""
    return Work(
        samples=np.zeros((max(ROWS, len(tables.nodes)), _PLACES)),
        tails=np.zeros((tables.degree + 3, _PLACES)),
        tail_factors=np.zeros(_PLACES),
    )


@inlined
def gaussian(distance: Any, sight: Sight, segment: Segment, z_gap: float) -> Any:
    """Evaluate the Gaussian so many cells from the centre, relative to its value at the segment's own distance."""
    # The exponent is a difference of two squares, which is factored so that it does not cancel.
    difference = (segment.distance - distance) * sight.width
    half_sum = (distance + segment.distance) * (sight.width / 2) + z_gap
    return exponential(difference * half_sum)


@inlined
def clear_around(values: np.ndarray, begin: int, end: int) -> None:
    """Put zeros before ``begin`` and from ``end`` on, as far as the support of a B-spline can reach."""
    zeros = splat(0.0, MEDIUM)
    store(values, begin - len(MEDIUM), zeros)
    store(values, end, zeros)
