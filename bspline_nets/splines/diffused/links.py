"""Pack a tensor train into flat arrays, and diffuse the splines of its links. `trains` defines the words."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine.lane_functions import LANES
from ...engine.lanes import MEDIUM, NARROW, load, multiply_add, store
from ...support.compilation import inlined, pasted
from ..placement import Placement
from ..trains import Core
from .factors import LOG_UNIT, Factors, diffuse_factors
from .segments import Work, work_space
from .sums import common_unit
from .tables import tables_of
from .views import ROWS, SLOPE, VALUE, VIEW, radius_of


class Links(NamedTuple):
    """The links of all cores. Each ``start`` has an entry for each axis, and a last one for the count of all.

    States are numbered through the whole train, so the columns of one core are the rows of the next.

    Attributes
    ----------
    factors, ruler_start
        The B-splines, and the number of each axis's first ruler.
    state_start
        The number of each core's first row. It also has an entry for the last core's column.
    link_start, link_end
        The range of each core's links. The numbers between cores are left out, so that each starts a new vector.
    source, target
        Each link's states. They are unsigned, so that numba does not check whether they count from the end.
    coefficient_start, coefficients
        For each core, a matrix with a row for each B-spline and a column for each of its numbers.
    peak
        For each core, an upper bound of its links' splines.
    """

    factors: Factors
    ruler_start: np.ndarray
    state_start: np.ndarray
    link_start: np.ndarray
    link_end: np.ndarray
    source: np.ndarray
    target: np.ndarray
    coefficient_start: np.ndarray
    coefficients: np.ndarray
    peak: np.ndarray

    @classmethod
    def pack(cls, cores: Sequence[Core], degree: int, placement: Placement) -> Links:
        """Give the states and the links their numbers."""
        state_start = np.cumsum([0, *(core.shape[0] for core in cores), 1])
        matrices = [_padded(core.coefficients) for core in cores]
        link_start = np.cumsum([0, *(matrix.shape[1] for matrix in matrices)])
        sources = [_padded(core.sources + state_start[a]) for a, core in enumerate(cores)]
        targets = [_padded(core.targets + state_start[a + 1]) for a, core in enumerate(cores)]
        return cls(
            Factors.pack([ruler for core in cores for ruler in core.rulers], tables_of(degree), placement),
            ruler_start=np.cumsum([0, *(len(core.rulers) for core in cores)]),
            state_start=state_start,
            link_start=link_start,
            link_end=link_start[:-1] + [len(core.sources) for core in cores],
            source=np.concatenate(sources).astype(np.uint64),
            target=np.concatenate(targets).astype(np.uint64),
            coefficient_start=np.cumsum([0, *(matrix.size for matrix in matrices)]),
            coefficients=np.concatenate([matrix.ravel() for matrix in matrices]),
            peak=np.array([len(core.rulers) * core.coefficients.max() for core in cores]),
        )


def _padded(values: np.ndarray) -> np.ndarray:
    """Add zeros along the last axis, up to a whole number of vectors."""
    zeros = np.zeros((*values.shape[:-1], -values.shape[-1] % LANES), values.dtype)
    return np.concatenate([values, zeros], axis=-1)


class Scratch(NamedTuple):
    """The arrays that one thread reuses for every point.

    Attributes
    ----------
    views, work, factor_rows
        How the point sees each axis, and the work space and the result of `diffuse_factors`.
    rows, log_units
        The three rows of each link's spline, and the logs of their units if its factors were diffused one by one.
    before, after
        For each state, the sums over all paths up to it and onwards from it. Row `SLOPE` holds their derivatives.
    """

    views: np.ndarray
    work: Work
    factor_rows: np.ndarray
    rows: np.ndarray
    log_units: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @classmethod
    def of(cls, links: Links) -> Scratch:
        """Allocate the arrays."""
        link_count = links.link_start[-1]
        state_count = links.state_start[-1]
        return cls(
            views=np.zeros(len(links.peak), VIEW),
            work=work_space(links.factors.tables),
            factor_rows=links.factors.result_space(1)[0],
            rows=np.zeros((ROWS, link_count)),
            log_units=np.zeros(link_count),
            before=np.zeros((2, state_count)),
            after=np.zeros((2, state_count)),
        )


@inlined
def links_of(links: Links, axis: int) -> range:
    """Give the numbers of a core's links."""
    return range(np.uint64(links.link_start[axis]), np.uint64(links.link_end[axis]))


@pasted
def diffuse_links(
    links: Links, axis: int, reach: float, one_by_one: bool, last_row: int, scratch: Scratch
) -> None:
    """Add to the rows of one core's links the factors that are within reach."""
    first_link = links.link_start[axis]
    width = links.link_start[axis + 1] - first_link
    if one_by_one:
        scratch.log_units[first_link : first_link + width] = -np.inf

    view = scratch.views[axis]
    radius = radius_of(view, reach)
    factor_start = links.factors.start
    for ruler in range(links.ruler_start[axis], links.ruler_start[axis + 1]):
        begin, end = diffuse_factors(
            links.factors, ruler, axis, view, radius, one_by_one, last_row, scratch.work, scratch.factor_rows
        )
        first_factor = factor_start[ruler] - factor_start[links.ruler_start[axis]] + begin
        matrix = links.coefficients[links.coefficient_start[axis] + first_factor * width :]
        if one_by_one:
            _add_in_logs(matrix, end - begin, first_link, width, last_row, scratch)
        else:
            for row in range(SLOPE, last_row + 1):
                wide_end = width - width % len(MEDIUM)
                for column in range(0, wide_end, len(MEDIUM)):
                    _add(matrix[column:], end - begin, width, first_link + column, MEDIUM, row, scratch)
                for column in range(wide_end, width, LANES):
                    _add(matrix[column:], end - begin, width, first_link + column, NARROW, row, scratch)


@inlined
def _add(
    matrix: np.ndarray, count: int, stride: int, link: int, lanes: Any, row: int, scratch: Scratch
) -> None:
    """Add one of the factors' rows to a vector of links, and with the slopes the values too."""
    values = load(scratch.rows[VALUE], link, lanes)
    others = load(scratch.rows[row], link, lanes)
    for factor in range(count):
        coefficients = load(matrix, factor * stride, lanes)
        values = multiply_add(coefficients, scratch.factor_rows[VALUE, factor], values)
        others = multiply_add(coefficients, scratch.factor_rows[row, factor], others)
    store(scratch.rows[row], link, others)
    if row == SLOPE:
        store(scratch.rows[VALUE], link, values)


@inlined
def _add_in_logs(
    matrix: np.ndarray, count: int, first_link: int, width: int, last_row: int, scratch: Scratch
) -> None:
    """Add the rows of factors that each have a unit of their own."""
    for factor in range(count):
        log_unit = scratch.factor_rows[LOG_UNIT, factor]
        for column in range(width):
            coefficient = matrix[factor * width + column]
            if coefficient and log_unit > -math.inf:
                link = first_link + column
                scratch.log_units[link], weight = common_unit(
                    scratch.rows[:, link], scratch.log_units[link], log_unit
                )
                for row in range(last_row + 1):
                    scratch.rows[row, link] += weight * coefficient * scratch.factor_rows[row, factor]
