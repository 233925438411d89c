"""Long, sparse tables that are read at integers. They hold the weights that grow with the number of B-splines."""

import numpy as np
from scipy import sparse

from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp

# The index is copied once for this many integers. It is a choice: longer chunks need fewer copies, but their hinges
# reach larger values, and so round more.
_CHUNK = 16


def lookup(index: Expression, owner: np.ndarray, at: np.ndarray, rows: np.ndarray) -> Expression:
    """Read a sparse table of rows for each entry of ``index``. The result has its shape, and a last axis for the row.

    Entry ``owner[i]`` of the result is ``rows[i] >= 0`` where its index equals ``at[i] >= 0``, and it is 0 at all other
    integers. So each row has a hat, which rises over the unit cell before its integer and falls over the next. A row of
    k numbers costs about k + 2 weights, as they share a hinge.

    The hinges do not read the index itself, but a copy that is clamped to one chunk of cells. So their values stay
    small, and rounding does not grow with the table.
    """
    n_tables = index.constant.size
    n_columns = rows.shape[1]

    # The tables lie end to end on one line. Each has a span of whole chunks, with room to spare after its last hat,
    # and its index is shifted by 1, so that the hat at 0 starts at the start of the span.
    span = ((int(at.max()) + 3) // _CHUNK + 2) * _CHUNK
    peaks = owner * span + at + 1
    cells, slopes = _totals(np.concatenate([peaks - 1, peaks]), np.concatenate([rows, -rows]))

    # A cell's slope starts with one hinge and ends with another. At the end of a chunk the clamp ends it instead.
    inner = (cells + 1) % _CHUNK > 0
    kinks, weights = _totals(
        np.concatenate([cells, cells[inner] + 1]), np.concatenate([slopes, -slopes[inner]])
    )

    chunk_starts, chunk_of_kink = np.unique(kinks // _CHUNK * _CHUNK, return_inverse=True)
    table_of_chunk, start_in_table = np.divmod(chunk_starts, span)
    indices = index.hold().reshape(-1)
    within_chunk = clamp(indices[table_of_chunk] + (1 - start_in_table), 0, _CHUNK)
    hinges = (within_chunk[chunk_of_kink] - kinks % _CHUNK).relu()

    hinge, column = np.nonzero(weights)
    entry = kinks[hinge] // span * n_columns + column
    sums = (hinges[hinge] * weights[hinge, column]).collect(entry, n_tables * n_columns)

    largest = np.zeros((n_tables, n_columns))
    np.maximum.at(largest, owner, rows)
    return sums.within(0, largest.ravel(), replace=True).reshape(*index.shape, n_columns)


def _totals(keys: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the distinct keys, and sum the rows that each of them has."""
    distinct, inverse = np.unique(keys, return_inverse=True)
    has_key = sparse.csr_array((np.ones(len(keys)), (inverse, np.arange(len(keys)))))
    return distinct, has_key @ rows
