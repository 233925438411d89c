"""Write tables as hinges, in a way that keeps their digits in float32.

A table is a sum of hinges relu(x - k), each weighted by the change of slope at its knot. Past a steep stretch those
terms are large and cancel. So the axis is cut into *segments*, and a hinge stops growing at the end of its own:

    rest = relu(end - x),    hinge = relu(end - k - rest).

A table is then exactly constant past its ends, however far away x is.
"""

import numpy as np

from ...network.parts import part
from ..algebra.expression import Expression
from .tables import Tables

# Rounding in one segment may use about this share of the bound. A further segment costs an entry in each table.
_ROUNDING_SHARE = 0.02
_HELD_MARGIN = 0.01  # Rounding may take a value past its range by far less than this share of that range.


@part("tables")
def tabulated(x: Expression, tables: Tables, dtype: str) -> Expression:
    """Evaluate the features that the tables give, at one value x. The result has the shape (features,)."""
    knots, values, is_knot, _, mixing = tables
    slopes = np.diff(values, axis=0) / np.diff(knots)[:, None]
    # Between its own knots, a table's slope changes only by rounding.
    changes = np.diff(slopes, axis=0, prepend=0) * is_knot[:-1]

    ends = np.array(_segment_ends(tables, slopes, 0, len(slopes), float(np.finfo(dtype).eps)))
    starts = np.append(0, ends[:-1])
    changes[starts] = slopes[starts]
    segment = np.repeat(np.arange(len(ends)), ends - starts)

    rests = (knots[ends] - x).relu()
    hinges = (knots[ends][segment] - knots[:-1] - rests[segment]).relu()
    hinge, column = np.nonzero(changes)
    sums = (hinges[hinge] * changes[hinge, column]).collect(column, values.shape[1]) + values[0]
    functions = held(sums, values.min(axis=0), values.max(axis=0))
    if mixing is None:
        return functions
    features = tables.features()
    return (functions @ mixing).within(features.min(axis=0), features.max(axis=0), replace=True)


def held(values: Expression, lo: np.ndarray, hi: np.ndarray, margin: float = _HELD_MARGIN) -> Expression:
    """Put each value in one neuron, and declare its range. The neuron leaves a margin below that range."""
    wide = values.within(lo - margin * (hi - lo), np.inf, replace=True)
    return wide.hold().within(lo, hi, replace=True)


def _segment_ends(tables: Tables, slopes: np.ndarray, first: int, last: int, spacing: float) -> list[int]:
    """Halve the run of knots from ``first`` to ``last`` until rounding keeps to its share. List the runs' ends."""
    length = tables.knots[last] - tables.knots[first]
    largest_terms = length * np.abs(slopes[first:last]).max(axis=0)
    if last - first == 1 or spacing * np.linalg.norm(largest_terms * tables.sensitivities) <= _ROUNDING_SHARE:
        return [last]
    middle = (first + last) // 2
    return _segment_ends(tables, slopes, first, middle, spacing) + _segment_ends(
        tables, slopes, middle, last, spacing
    )
