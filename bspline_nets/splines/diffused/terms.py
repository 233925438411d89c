"""Pack a spline into flat arrays, which compiled kernels can read.

A patch's coefficients form an array with an index for each axis's factors, and most of its entries may be 0. A *sheet*
is the matrix that the last two axes give, when the other indices are fixed. In one dimension it has a single row. A
*run* is a stretch of one row whose coefficients are stored side by side, so that they can be read as vectors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.lane_functions import LANES
from ..basis import Patch, Ruler, upper_bound
from ..placement import Placement
from .factors import Factors
from .tables import Tables, tables_of

_LONGEST_HOLE = 16  # zeros inside a run; about so many cost as much as starting another
_PADDING = LANES - 1  # zeros after each run, which its last vector may read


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
        return cls(rulers, indices, patch.coefficients)

    @classmethod
    def on_line(cls, ruler: Ruler, coefficients: np.ndarray) -> Block:
        """Make the block in one dimension that has a term for each of the ruler's factors."""
        return cls([ruler], np.arange(len(coefficients))[:, None], coefficients)


class Terms(NamedTuple):
    """The sheets and the runs of all patches.

    Attributes
    ----------
    factors
        The B-splines. Each patch has d rulers in a row, one for each axis.
    sheet_start
        The number of each patch's first sheet. A last entry holds their count.
    sheet_factors
        Of shape (d - 2, sheets): the indices that each sheet fixes.
    run_start
        The number of each sheet's first run. A last entry holds their count.
    run_row, run_begin, run_end
        Each run's row, and its range of columns.
    run_origin
        The place in ``coefficients`` that the run's column 0 would have.
    coefficients
        Those of the runs, with zeros in their holes and between them.
    peak
        An upper bound of the spline, in its own units.
    """

    factors: Factors
    sheet_start: np.ndarray
    sheet_factors: np.ndarray
    run_start: np.ndarray
    run_row: np.ndarray
    run_begin: np.ndarray
    run_end: np.ndarray
    run_origin: np.ndarray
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
        """Find the blocks' sheets and runs."""
        indices = np.vstack([block.indices for block in blocks])
        columns = indices[:, -1]
        rows = indices[:, -2] if indices.shape[1] > 1 else np.zeros_like(columns)
        leading = indices[:, :-2]

        # Each of these three tells for every term whether it is the first of its kind.
        block_starts = np.cumsum([0, *(len(block.indices) for block in blocks)])
        starts_sheet = (np.diff(leading, axis=0, prepend=-1) != 0).any(axis=1)
        starts_sheet[block_starts[:-1]] = True
        starts_run = (
            starts_sheet | (np.diff(rows, prepend=-1) != 0) | (np.diff(columns, prepend=0) > _LONGEST_HOLE)
        )

        sheet_starts = np.append(np.flatnonzero(starts_sheet), len(indices))
        run_starts = np.append(np.flatnonzero(starts_run), len(indices))
        run_begin = columns[run_starts[:-1]]
        run_end = columns[run_starts[1:] - 1] + 1
        stored = run_end - run_begin + _PADDING
        run_origin = np.cumsum(stored) - stored - run_begin

        coefficients = np.zeros(stored.sum())
        places = np.repeat(run_origin, np.diff(run_starts)) + columns
        coefficients[places] = np.concatenate([block.coefficients for block in blocks])
        return cls(
            Factors.pack([ruler for block in blocks for ruler in block.rulers], tables, placement),
            sheet_start=np.searchsorted(sheet_starts, block_starts),
            sheet_factors=np.ascontiguousarray(leading[sheet_starts[:-1]].T),
            run_start=np.searchsorted(run_starts, sheet_starts),
            run_row=rows[run_starts[:-1]],
            run_begin=run_begin,
            run_end=run_end,
            run_origin=run_origin,
            coefficients=coefficients,
            peak=peak,
        )
