"""Turn a table in its own units into `Rows`, or refuse it with a message that gives the remedy.

The table is checked, turned onto its subspace if it has one, and freed of ties. Each column is then scaled so that its
stated ends, or ends a little past its values, go to -1 and 1.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..diffusion.frame import Frame
from ..support.arguments import integer, real_array
from ..support.messages import brief
from .rounding import Ties, places_in_cells, require_density, spread_ties
from .rows import FEWEST_ROWS, Rows, open_ends
from .weights import weighted_rows

# A spline's bins and coefficients grow exponentially with the number of axes.
_MOST_AXES = 3
# A column's middle half must be this share of its range, which is some thousand times a fit's RESOLUTION.
_NARROWEST_MIDDLE = 1e-9
# Columns whose correlation matrix has a smaller eigenvalue than this are taken as dependent up to rounding.
_DEPENDENT = 1e-10
# The variance off a subspace may be this share of the least along it, so the deviation may be a thousandth.
_OFF_SUBSPACE = 1e-6
# Float64 ends near 1e308, so it holds the squares of values up to this size, and of widths down to its inverse.
_LARGEST = 1e150
# The usual gap between values at an end of a column is the mean of this many.
_GAPS_AT_AN_END = 4
# The sum of the weights is rounded to this many decimals, so that float64's error does not cost a row.
_DECIMALS_OF_A_COUNT = 6


def rows_on_cube(
    x: np.ndarray,
    names: Sequence[str],
    support: Sequence | None,
    subspace: int | None,
    weights: ArrayLike | None,
) -> Rows:
    """Check the table x (n, columns), spread its ties, and map it to the cube. The arguments are those of `fit`."""
    columns = x.shape[1]
    d = columns if subspace is None else integer("subspace", subspace, 1, max(1, columns - 1))
    _require_numbers(x, d, names)
    limits = _limits(support, d, columns)
    if d == columns:
        _require_inside(x, limits, names)
    x, row_weights = weighted_rows(x, weights)
    _require_worth(len(x) if row_weights is None else row_weights.sum())

    # From here on the first d columns are fitted. Any others lie across the subspace, and are constant.
    rotation = np.eye(columns)
    centre = np.zeros(columns)
    if d < columns:
        rotation = _principal_axes(x, d)
        names = [f"coordinate {axis + 1} of the subspace" for axis in range(d)]
        x = x @ rotation
        centre = x.mean(axis=0)

    ties = [Ties.of(x[:, axis]) for axis in range(d)]
    for axis in range(d):
        require_density(x[:, axis], ties[axis], row_weights, names[axis])
    unrounded = _without_ties(x[:, :d], ties, limits)

    points = np.empty((len(x), d), order="F")  # since most steps read one column at a time
    half_width = np.empty(d)
    rounding: list[np.ndarray | None] = []
    notes = []
    for axis, (values, widths) in enumerate(unrounded):
        lo, hi = _box(values, ties[axis], limits[axis], names[axis])
        centre[axis] = (lo + hi) / 2
        half_width[axis] = (hi - lo) / 2
        np.clip((values - centre[axis]) / half_width[axis], -1, 1, out=points[:, axis])
        if widths is None:
            rounding.append(None)
        else:
            rounding.append(widths / half_width[axis])
            notes.append(_note_on_ties(names[axis], widths))

    # An axis across the subspace has no width of its own, so it gets the mean of the others.
    frame = Frame(rotation, centre, np.pad(half_width, (0, columns - d), "mean"))
    sign_ranges = np.array([column.sign_range for column in ties])
    signs = (sign_ranges - centre[:d, None]) / half_width[:, None]
    return Rows(points, row_weights, rounding, limits, signs, frame, names, notes)


def _require_numbers(x: np.ndarray, d: int, names: Sequence[str]) -> None:
    """Refuse a table of the wrong shape, or with a value that is missing or has no finite square."""
    if d > _MOST_AXES or len(x) < FEWEST_ROWS:
        raise ValueError(
            f"a fit needs at least {FEWEST_ROWS} rows and at most {_MOST_AXES} columns, but the data has "
            f"{len(x)} and {d}; choose columns, or give the dimension of a subspace"
        )
    # These comparisons are negated so that NaN fails them too.
    if not -_LARGEST < x.min() <= x.max() < _LARGEST:
        row, column = np.argwhere(~(np.abs(x) < _LARGEST))[0]
        remedy = "change its units" if np.isfinite(x[row, column]) else "remove or fill such rows first"
        raise ValueError(f"{names[column]} is {x[row, column]} at row {row + 1}; {remedy}")


def _limits(support: Sequence | None, d: int, columns: int) -> np.ndarray:
    """Check the user's support, and return it as ends (d, 2)."""
    if support is None:
        return open_ends(d)
    if d < columns:
        raise ValueError("a subspace's coordinates are found from the data, so leave out support")
    limits = real_array("support", support)
    if d == 1 and limits.shape == (2,):
        limits = limits[None]
    if limits.shape != (d, 2) or not (limits[:, 0] < limits[:, 1]).all():
        raise ValueError(
            f"support must be one (lo, hi) with lo < hi for each of the {d} columns, but it is {brief(support)}; "
            "give -inf or inf for an open end"
        )
    return limits.copy()


def _require_inside(x: np.ndarray, limits: np.ndarray, names: Sequence[str]) -> None:
    for values, (lo, hi), name in zip(x.T, limits.tolist(), names, strict=True):
        outside = np.flatnonzero((values < lo) | (values > hi))
        if len(outside):
            raise ValueError(
                f"{name} has {len(outside)} values outside the support {lo, hi}, the first "
                f"{values[outside[0]]:g} at row {outside[0] + 1}; widen the support, or remove them"
            )


def _require_worth(worth: float) -> None:
    """Refuse weights so uneven that the table is worth too few rows of equal weight."""
    if round(worth, _DECIMALS_OF_A_COUNT) < FEWEST_ROWS:
        raise ValueError(
            f"the weights leave the worth of {worth:.3g} rows, but a fit needs {FEWEST_ROWS}; "
            "give more rows, or repeat the rows if the weights count observations"
        )


def _principal_axes(x: np.ndarray, d: int) -> np.ndarray:
    """Return an orthogonal matrix whose first d columns span the subspace that holds the rows."""
    variances, axes = np.linalg.eigh(np.cov(x.T))  # in increasing order
    variance_across = variances[:-d].sum()
    least_along = variances[-d]
    if variance_across > _OFF_SUBSPACE * least_along:
        share = variance_across / variances.sum()
        raise ValueError(
            f"{share:.2g} of the variance lies off the best subspace of dimension {d}; raise it, or project first"
        )
    return axes[:, ::-1]


def _without_ties(
    x: np.ndarray, ties: list[Ties], limits: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Return each column with its ties spread, and the widths of the spreading, or None if it needed none."""
    correlations = _checked_correlations(x)
    columns: list[tuple[np.ndarray, np.ndarray | None]] = [(values, None) for values in x.T]
    rounded_axes = [axis for axis, column in enumerate(ties) if not column.are_chance]
    if rounded_axes:
        places = places_in_cells(correlations, len(x))
        for axis in rounded_axes:
            columns[axis] = spread_ties(x[:, axis], ties[axis], limits[axis], places[axis])
    return columns


def _checked_correlations(x: np.ndarray) -> np.ndarray:
    """Return the columns' correlation matrix, and refuse columns that are linearly dependent."""
    if x.shape[1] == 1:
        return np.ones((1, 1))
    correlations = np.corrcoef(np.ascontiguousarray(x.T))
    if np.linalg.eigvalsh(correlations)[0] < _DEPENDENT:
        raise ValueError(
            "the columns are linearly dependent, so they have no joint density; give subspace, or drop one"
        )
    return correlations


def _note_on_ties(name: str, widths: np.ndarray) -> str:
    step = np.median(widths[widths > 0])
    return f"{name} has ties, so it is taken as rounded to {step:.3g} and spread over that"


def _box(values: np.ndarray, ties: Ties, limits: np.ndarray, name: str) -> tuple[float, float]:
    """Choose the interval that is mapped to [-1, 1].

    A stated end is kept. An open end lies a margin past the last value, but never across zero.
    """
    lo, hi = limits
    lowest_allowed, highest_allowed = ties.sign_range
    if np.isinf(lo):
        least = min(values.min(), ties.values[0])
        lo = max(least - _margin(ties.values, ties.counts), lowest_allowed)
    if np.isinf(hi):
        greatest = max(values.max(), ties.values[-1])
        hi = min(greatest + _margin(ties.values[::-1], ties.counts[::-1]), highest_allowed)

    width = hi - lo
    if not 1 / _LARGEST < width < _LARGEST:
        raise ValueError(f"{name} spans {width:.1g}, whose square float64 cannot hold; change its units")
    if ties.middle_half < _NARROWEST_MIDDLE * width:
        raise ValueError(
            f"the middle half of {name} fills only {ties.middle_half / width:.1g} of its range, too little "
            "to resolve; remove outliers, narrow the support, or take logarithms"
        )
    return float(lo), float(hi)


def _margin(values: np.ndarray, counts: np.ndarray) -> float:
    """Return twice the usual gap between the first distinct values, or 0 if several rows share the very first."""
    if counts[0] > 1:
        return 0
    usual_gap = abs(values[_GAPS_AT_AN_END] - values[0]) / _GAPS_AT_AN_END
    return 2 * usual_gap
