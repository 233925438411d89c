"""Tighten a bound on a box by covering the box with *cells*, on which more neurons are known to be on or off.

The cells with the largest bounds are halved until that no longer pays. The result holds wherever the halving stops.
"""

from collections.abc import Callable

import numpy as np

# It maps cells (cells, inputs, 2) to a bound for each output, (cells, outputs).
type Bounds = Callable[[np.ndarray], np.ndarray]
# It maps cells (cells, inputs, 2) to the axis (cells,) across which to halve each, and to the place (cells,).
type Cuts = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

# These trade time against tightness.
_LEAST_AT_ONCE = 4  # Each round halves up to this many cells, or up to half of them.
_CLOSE_ENOUGH = 2  # No halving brings a cell's bound below a point's, so it stops within this factor of one.


def tightened(bounds_on: Bounds, cuts: Cuts, box: np.ndarray, most_cells: int, enough: float) -> np.ndarray:
    """Bound each output on a box (inputs, 2), after trying at most so many cells. A bound of ``enough`` will do."""
    cells = box[None]
    bounds = bounds_on(cells)
    on_the_box = bounds[0]
    at_points = np.zeros_like(on_the_box)
    cells_left = most_cells if (box[:, 0] < box[:, 1]).any() else 0
    while cells_left > 2 and bounds.max() > enough:
        # The far corner of the worst cell is likely to have the most rounding.
        worst_cell = cells[bounds.max(axis=1).argmax()]
        corner = worst_cell[np.arange(len(box)), np.abs(worst_cell).argmax(axis=1)]
        at_points = np.maximum(at_points, bounds_on(np.column_stack([corner, corner])[None])[0])
        cells_left -= 1

        is_loose = (bounds / _CLOSE_ENOUGH > at_points) & (bounds > enough)
        excess = np.where(is_loose, bounds, 0).max(axis=1)
        count = min(max(_LEAST_AT_ONCE, len(cells) // 2), cells_left // 2, int(np.count_nonzero(excess)))
        if not count:
            break
        chosen = np.argsort(-excess)[:count]
        halves = _halves(cells[chosen], *cuts(cells[chosen]))
        cells = np.concatenate([np.delete(cells, chosen, axis=0), halves])
        bounds = np.concatenate([np.delete(bounds, chosen, axis=0), bounds_on(halves)])
        cells_left -= len(halves)
    return np.minimum(on_the_box, bounds.max(axis=0))


def input_cuts(box: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose for each cell of a box of inputs the axis of which it has the largest share, and its middle.

    Rounding grows with the inputs' magnitudes, so an axis is measured by its logarithm, or by arcsinh if it reaches 0.
    """
    is_positive = box[:, :1] > 0

    def stretched(ends: np.ndarray) -> np.ndarray:
        return np.where(is_positive, np.log(np.where(is_positive, ends, 1)), np.arcsinh(ends))

    whole = np.ptp(stretched(box), axis=-1)
    shares = np.ptp(stretched(cells), axis=-1) / np.where(whole > 0, whole, 1)
    axes = shares.argmax(axis=1)
    middles = stretched(cells)[np.arange(len(cells)), axes].mean(axis=1)
    with np.errstate(over="ignore"):
        return axes, np.where(is_positive[axes, 0], np.exp(middles), np.sinh(middles))


def _halves(cells: np.ndarray, axes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Cut each cell in two. The halves cover it, even if the place was rounded to outside it."""
    each = np.arange(len(cells))
    lower = cells.copy()
    upper = cells.copy()
    lower[each, axes, 1] = upper[each, axes, 0] = np.clip(places, *cells[each, axes].T)
    return np.concatenate([lower, upper])
