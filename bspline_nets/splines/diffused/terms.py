"""Pack a spline into flat arrays, which compiled kernels can read.

A patch's coefficients form an array with an index for each axis's factors, and most of its entries may be 0. A *sheet*
is the matrix that the last two axes give, when the other indices are fixed. In one dimension it has a single row. A
*tile* is a rectangle of a sheet whose coefficients are stored row by row, so that they can be read as vectors.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.lanes import MEDIUM
from ..basis import Patch, Ruler, grid_points, upper_bound
from ..placement import Placement
from .factors import Factors
from .tables import Tables, tables_of

# Zeros are stored where that costs less than more tiles would. Both limits are rough choices.
_LONGEST_HOLE = 32  # within a row
_LEAST_FILL = 1 / 4  # a patch that has this share of all products of its factors is stored whole


class Block(NamedTuple):
    """One patch, with its terms in lexicographic order.

    Attributes
    ----------
    rulers
        One for each axis.
    indices
        Of shape (terms, d): each term's factor in each ruler.
    coefficients
        Of shape (terms,).
    """

    rulers: list[Ruler]
    indices: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def of(cls, patch: Patch) -> Block:
        """Find the distinct factors of a patch, each of which then needs diffusing only once."""
        rulers = []
        indices = np.empty_like(patch.shifts, np.int64)
        for axis, (lo, hi) in enumerate(zip(patch.box.lo, patch.box.hi, strict=True)):
            shifts, indices[:, axis] = np.unique(patch.shifts[:, axis], return_inverse=True)
            rulers.append(Ruler(2.0**patch.box.level, lo, hi, shifts))

        shape = [len(ruler.shifts) for ruler in rulers]
        if len(indices) < _LEAST_FILL * math.prod(shape):
            return cls(rulers, indices, patch.coefficients)
        whole = np.zeros(shape)
        whole[tuple(indices.T)] = patch.coefficients
        return cls.whole(rulers, whole.ravel())

    @classmethod
    def whole(cls, rulers: list[Ruler], coefficients: np.ndarray) -> Block:
        """Make the block that has a term for every product of the rulers' factors."""
        return cls(rulers, grid_points([np.arange(len(ruler.shifts)) for ruler in rulers]), coefficients)


class Terms(NamedTuple):
    """The sheets and the tiles of all patches.

    Attributes
    ----------
    factors
        The B-splines. Each patch has d rulers in a row, one for each axis.
    sheet_start
        The number of each patch's first sheet. A last entry holds their count.
    sheet_factors
        Of shape (d - 2, sheets): the indices that each sheet fixes.
    tile_start
        The number of each sheet's first tile. A last entry holds their count.
    first_row, row_end, first_column, column_end
        Each tile's rows and columns. Two tiles of a sheet have the same rows, or none in common.
    first_term
        Each tile's place in ``coefficients``.
    coefficients
        Those of all tiles, and a last vector of zeros.
    peak
        An upper bound of the spline, in its own units.
    """

    factors: Factors
    sheet_start: np.ndarray
    sheet_factors: np.ndarray
    tile_start: np.ndarray
    first_row: np.ndarray
    row_end: np.ndarray
    first_column: np.ndarray
    column_end: np.ndarray
    first_term: np.ndarray
    coefficients: np.ndarray
    peak: float

    @classmethod
    def of(cls, patches: Sequence[Patch], degree: int, placement: Placement) -> Terms:
        """Pack patches whose terms are positive and in lexicographic order, as `Patch.positive` leaves them."""
        return cls.pack(
            [Block.of(patch) for patch in patches], tables_of(degree), placement, upper_bound(patches)
        )

    @classmethod
    def pack(cls, blocks: Sequence[Block], tables: Tables, placement: Placement, peak: float) -> Terms:
        """Find the blocks' sheets and tiles."""
        indices = np.vstack([block.indices for block in blocks])
        columns = indices[:, -1]
        rows = indices[:, -2] if indices.shape[1] > 1 else np.zeros_like(columns)
        leading = indices[:, :-2]

        # A run is a stretch of one row. These tell for every term whether it is the first of its sheet, and of its run.
        block_starts = np.cumsum([0, *(len(block.indices) for block in blocks)])
        starts_sheet = (np.diff(leading, axis=0, prepend=-1) != 0).any(axis=1)
        starts_sheet[block_starts[:-1]] = True
        starts_row = starts_sheet | (np.diff(rows, prepend=-1) != 0)
        starts_run = starts_row | (np.diff(columns, prepend=0) > _LONGEST_HOLE)

        run_starts = np.append(np.flatnonzero(starts_run), len(indices))
        firsts = run_starts[:-1]
        begins = columns[firsts]
        ends = columns[run_starts[1:] - 1] + 1
        run_places = np.append(0, np.cumsum(ends - begins))
        coefficients = np.zeros(run_places[-1] + len(MEDIUM))
        places = np.repeat(run_places[:-1] - begins, np.diff(run_starts)) + columns
        coefficients[places] = np.concatenate([block.coefficients for block in blocks])

        # A run joins the tile of the one before if it lies right below that. Then each is the only run of its row.
        is_below = (np.diff(rows[firsts]) == 1) & (np.diff(begins) == 0) & (np.diff(ends) == 0)
        is_alone = starts_row[firsts] & np.append(starts_row[firsts][1:], True)
        joins = is_below & is_alone[:-1] & is_alone[1:] & ~starts_sheet[firsts][1:]
        tiles = np.flatnonzero(np.append(True, ~joins))  # by their first runs

        sheet_starts = np.append(np.flatnonzero(starts_sheet), len(indices))
        return cls(
            Factors.pack([ruler for block in blocks for ruler in block.rulers], tables, placement),
            sheet_start=np.searchsorted(sheet_starts, block_starts),
            sheet_factors=np.ascontiguousarray(leading[sheet_starts[:-1]].T),
            tile_start=np.searchsorted(firsts[tiles], sheet_starts),
            first_row=rows[firsts[tiles]],
            row_end=rows[firsts[tiles]] + np.diff(tiles, append=len(firsts)),
            first_column=begins[tiles],
            column_end=ends[tiles],
            first_term=run_places[tiles],
            coefficients=coefficients,
            peak=peak,
        )
