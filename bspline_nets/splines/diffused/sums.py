"""Add up a patch's terms, once its factors are diffused.

A *sum* takes one of the three rows along each axis. The first takes the values along all of them, and gives p. The next
d take one slope each, and give the score. Any others take two slopes or one curvature, and give the Hessian.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...engine.lane_functions import LANES
from ...engine.lanes import MEDIUM, NARROW, counting, if_greater, lane_sum, load, multiply_add, splat
from ...support.compilation import inlined
from .factors import LOG_UNIT, search
from .segments import Work, work_space
from .terms import Terms
from .views import ROWS, VALUE, VIEW

# The columns of `Scratch.window`.
BEGIN = 0
END = 1

_LOG_UNDERFLOW = -746.0  # the exponential of less is 0 in float64


class Scratch(NamedTuple):
    """The arrays that one thread reuses for every point.

    The first three have an entry for each axis, and a spare one. That stands for the rows of a sheet in one dimension.

    Attributes
    ----------
    rows
        What `diffuse_factors` wrote for each axis.
    window
        The range of the factors that it diffused.
    choices
        Of shape (d + 1, sums): the row that each sum takes along each axis.
    views, work
        How the point sees each axis, and the work space of `diffuse_factors`.
    sheet
        One sheet's sums, by the row that they take along each of its two axes.
    sums
        The sums so far.
    """

    rows: np.ndarray
    window: np.ndarray
    choices: np.ndarray
    views: np.ndarray
    work: Work
    sheet: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, terms: Terms, d: int, wants_hessian: bool) -> Scratch:
        """Allocate the arrays, and give the spare axis its single factor 1."""
        rows = terms.factors.result_space(d + 1)
        rows[d, VALUE, 0] = 1
        window = np.zeros((d + 1, 2), np.int64)
        window[d, END] = 1
        choices = _choices(d, wants_hessian)
        views = np.zeros(d, VIEW)
        work = work_space(terms.factors.tables)
        return cls(rows, window, choices, views, work, np.zeros((ROWS, ROWS)), np.zeros(choices.shape[1]))


@cache
def _choices(d: int, wants_hessian: bool) -> np.ndarray:
    """List the sums. Number ``1 + a`` has the slope along axis a, and ``1 + d + a d + b`` those along a and b."""
    slopes = np.eye(d, d + 1, dtype=np.int64)
    sums = [np.zeros((1, d + 1), np.int64), slopes]
    if wants_hessian:
        sums.append((slopes[:, None] + slopes).reshape(d * d, d + 1))
    return np.ascontiguousarray(np.vstack(sums).T)


@inlined
def add_patch(
    terms: Terms, patch: int, one_by_one: bool, last_row: int, log_unit: float, scratch: Scratch
) -> float:
    """Add the patch's terms that lie in the window to the sums.

    The sums are in units of ``exp(log_unit)``. Factors that were diffused one by one can raise that, so it is returned.
    """
    d = len(scratch.views)
    window = scratch.window
    row_axis = d - 2 if d > 1 else d
    first_sheet = terms.sheet_start[patch]
    sheet_end = terms.sheet_start[patch + 1]
    if d > 2:
        first_sheet = search(terms.sheet_factors[0], window[0, BEGIN], first_sheet, sheet_end)
        sheet_end = search(terms.sheet_factors[0], window[0, END], first_sheet, sheet_end)

    for sheet in range(first_sheet, sheet_end):
        if not _is_in_window(terms, sheet, window):
            continue
        first_tile = terms.tile_start[sheet]
        tile_end = terms.tile_start[sheet + 1]
        if tile_end > first_tile + 1:
            first_tile = search(terms.row_end, window[row_axis, BEGIN] + 1, first_tile, tile_end)
            tile_end = search(terms.first_row, window[row_axis, END], first_tile, tile_end)

        weight = 1.0
        if one_by_one:
            sheet_unit = _sum_sheet_in_logs(terms, first_tile, tile_end, row_axis, last_row, scratch)
            for a in range(d - 2):
                sheet_unit += scratch.rows[a, LOG_UNIT, terms.sheet_factors[a, sheet] - window[a, BEGIN]]
            if sheet_unit == -np.inf:
                continue
            log_unit, weight = common_unit(scratch.sums, log_unit, sheet_unit)
        else:
            for row in range(VALUE + 1, last_row + 1):
                _sum_sheet(terms, first_tile, tile_end, row_axis, row, scratch)

        for k in range(len(scratch.sums)):
            value = weight * scratch.sheet[scratch.choices[row_axis, k], scratch.choices[d - 1, k]]
            for a in range(d - 2):
                value *= scratch.rows[
                    a, scratch.choices[a, k], terms.sheet_factors[a, sheet] - window[a, BEGIN]
                ]
            scratch.sums[k] += value
    return log_unit


@inlined
def _is_in_window(terms: Terms, sheet: int, window: np.ndarray) -> bool:
    """Tell whether all the factors that a sheet fixes have been diffused."""
    for a in range(len(terms.sheet_factors)):
        if not window[a, BEGIN] <= terms.sheet_factors[a, sheet] < window[a, END]:
            return False
    return True


class _Piece(NamedTuple):
    """What the window holds of a tile. Its rows and columns count from the window's first.

    The coefficient in a row and a column has the place ``origin + row * stride + column``.
    """

    first_row: int
    row_end: int
    first_column: int
    column_end: int
    origin: int
    stride: int


@inlined
def _piece_of(terms: Terms, tile: int, row_axis: int, scratch: Scratch) -> _Piece:
    rows = scratch.window[row_axis]
    columns = scratch.window[len(scratch.views) - 1]
    top = terms.first_row[tile] - rows[BEGIN]
    left = terms.first_column[tile] - columns[BEGIN]
    stride = terms.column_end[tile] - terms.first_column[tile]
    return _Piece(
        first_row=max(top, 0),
        row_end=min(terms.row_end[tile], rows[END]) - rows[BEGIN],
        first_column=max(left, 0),
        column_end=min(terms.column_end[tile], columns[END]) - columns[BEGIN],
        origin=terms.first_term[tile] - top * stride - left,
        stride=stride,
    )


@inlined
def _sum_sheet(
    terms: Terms, first_tile: int, tile_end: int, row_axis: int, other: int, scratch: Scratch
) -> None:
    """Fill the four sums of a sheet that take the values or the ``other`` row along each of its axes."""
    sheet = scratch.sheet
    sheet[VALUE, VALUE] = sheet[VALUE, other] = sheet[other, VALUE] = sheet[other, other] = 0.0
    of_rows = scratch.rows[row_axis]
    of_columns = scratch.rows[len(scratch.views) - 1]
    for tile in range(first_tile, tile_end):
        piece = _piece_of(terms, tile, row_axis, scratch)
        column = piece.first_column
        while column < piece.column_end:
            if piece.column_end - column > LANES:
                _add_columns(terms.coefficients, piece, column, MEDIUM, of_rows, of_columns, other, sheet)
            else:
                _add_columns(terms.coefficients, piece, column, NARROW, of_rows, of_columns, other, sheet)
            column += len(MEDIUM)


@inlined
def _add_columns(
    coefficients: np.ndarray,
    piece: _Piece,
    column: int,
    width: Any,
    of_rows: np.ndarray,
    of_columns: np.ndarray,
    other: int,
    sheet: np.ndarray,
) -> None:
    """Add one vector of a piece's columns to the four sums."""
    with_values = with_others = splat(0.0, width)
    for row in range(
        np.uint64(piece.first_row), np.uint64(max(piece.row_end, 0))
    ):  # unsigned indices need no check
        entries = load(coefficients, piece.origin + np.int64(row) * piece.stride + column, width)
        with_values = multiply_add(entries, of_rows[VALUE, row], with_values)
        with_others = multiply_add(entries, of_rows[other, row], with_others)

    columns = counting(column, width)
    end = float(piece.column_end)
    values = if_greater(end, columns, load(of_columns[VALUE], column, width), 0.0)
    others = if_greater(end, columns, load(of_columns[other], column, width), 0.0)
    sheet[VALUE, VALUE] += lane_sum(with_values * values)
    sheet[VALUE, other] += lane_sum(with_values * others)
    sheet[other, VALUE] += lane_sum(with_others * values)
    sheet[other, other] += lane_sum(with_others * others)


@inlined
def _sum_sheet_in_logs(
    terms: Terms, first_tile: int, tile_end: int, row_axis: int, last_row: int, scratch: Scratch
) -> float:
    """Fill a sheet's sums from factors that each have a unit of their own. Return the log of the sums' unit."""
    of_rows = scratch.rows[row_axis]
    of_columns = scratch.rows[len(scratch.views) - 1]
    scratch.sheet[:] = 0.0
    log_unit = -np.inf
    for tile in range(first_tile, tile_end):
        piece = _piece_of(terms, tile, row_axis, scratch)
        for row in range(piece.first_row, piece.row_end):
            if of_rows[LOG_UNIT, row] - log_unit < _LOG_UNDERFLOW:
                continue
            for column in range(piece.first_column, piece.column_end):
                coefficient = terms.coefficients[piece.origin + row * piece.stride + column]
                term_unit = of_rows[LOG_UNIT, row] + of_columns[LOG_UNIT, column]
                if coefficient and term_unit - log_unit > _LOG_UNDERFLOW:
                    log_unit, weight = common_unit(scratch.sheet, log_unit, term_unit)
                    for i in range(last_row + 1):
                        for j in range(last_row + 1):
                            scratch.sheet[i, j] += (
                                weight * coefficient * of_rows[i, row] * of_columns[j, column]
                            )
    return log_unit


@inlined
def common_unit(sums: np.ndarray, log_unit: float, other_unit: float) -> tuple[float, float]:
    """Rewrite the sums for the larger of two units. Return its log, and the weight of a term in the other unit."""
    if other_unit <= log_unit:
        return log_unit, math.exp(other_unit - log_unit)
    shrinkage = math.exp(log_unit - other_unit)
    for k in range(sums.size):
        sums.flat[k] *= shrinkage
    return other_unit, 1.0
