"""The cells that a search has not yet finished with, and how they are divided."""

import math
from typing import Any

import numpy as np

from .cells.bounding import MOST_CASES, NO_NODE, Cells, Verdicts
from .cells.forward import Patches
from .cells.polynomials import Basis
from .targets.target import Target


def whole_box(box: np.ndarray) -> Cells:
    """Make the one cell that is the box (d, 2), in the first patch."""
    case_nodes = np.full((1, MOST_CASES), NO_NODE, np.int32)
    lo, hi = box.T[:, None].copy()
    return Cells(lo, hi, np.zeros(1, np.int32), case_nodes, np.zeros((1, MOST_CASES, 2)))


def taken[Arrays: tuple](arrays: Arrays, rows: Any) -> Arrays:
    """Take the same rows of each array in a named tuple."""
    return type(arrays)(*(array[rows] for array in arrays))


def joined[Arrays: tuple](first: Arrays, second: Arrays) -> Arrays:
    """Append the rows of one named tuple of arrays to those of another."""
    return type(first)(*map(np.concatenate, zip(first, second, strict=True)))


def divided(cells: Cells, verdicts: Verdicts) -> Cells:
    """Divide each cell in two, as its verdict says. All the lower parts come first."""
    n = len(cells.lo)
    parts = joined(cells, cells)
    left, right = verdicts.place.T

    rows = np.flatnonzero(verdicts.axis >= 0)
    parts.hi[rows, verdicts.axis[rows]] = right[rows]
    parts.lo[n + rows, verdicts.axis[rows]] = left[rows]

    rows = np.flatnonzero(verdicts.axis < 0)
    free = (cells.case_nodes[rows] == NO_NODE).argmax(axis=1)
    parts.case_nodes[rows, free] = parts.case_nodes[n + rows, free] = verdicts.node[rows]
    unlimited = np.full(len(rows), np.inf)
    parts.case_ranges[rows, free] = np.column_stack([-unlimited, right[rows]])
    parts.case_ranges[n + rows, free] = np.column_stack([left[rows], unlimited])
    return parts


class PatchStore:
    """The patches that have been made of a target. With no target there is one, which is empty."""

    def __init__(self, target: Target | None, basis: Basis) -> None:
        terms, d = basis.powers.shape
        count = target.count if target else 0
        self._target = target
        self._order = basis.patch_order
        self.patches = Patches(
            np.empty((0, d)), np.empty((0, d)), np.empty((0, count, terms)), np.empty((0, count))
        )

    def renew(self, cells: Cells, rows: np.ndarray) -> None:
        """Give these cells patches of their own. Cells that differ only in their cases share one."""
        if self._target is None or not len(rows):
            return
        boxes, which = np.unique(
            np.stack([cells.lo[rows], cells.hi[rows]], axis=1), axis=0, return_inverse=True
        )
        made = [self._target.patch(lo, hi, self._order) for lo, hi in boxes]
        coefficients, remainders = map(np.array, zip(*made, strict=True))
        remainders = np.where(remainders >= 0, remainders, math.inf)
        cells.patch[rows] = len(self.patches.lo) + which.ravel()
        self.patches = joined(self.patches, Patches(boxes[:, 0], boxes[:, 1], coefficients, remainders))
