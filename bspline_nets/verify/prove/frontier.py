"""Divide cells, give the parts the patches that they need, and bound them."""

import math
from typing import Any

import numpy as np

from ...costs import TooCostly
from .cells.allowances import HUGE
from .cells.batch import MOST_CASES, NO_NODE, Cells, Verdicts
from .cells.bounding import judged
from .cells.models import Patches
from .cells.tape import Tape
from .effort import PATCH_COST, basis_for, cell_cost, cells_for_teeth
from .enclosure import undefined
from .targets.target import Target

_CHUNK_WORK = 5e7  # Ctrl-C takes effect between chunks of so many multiply-adds.
_NARROWEST = 2.0**-200  # A cell that is this share of the box along every axis is not divided.


def taken[Arrays: tuple](arrays: Arrays, rows: Any) -> Arrays:
    """Take the same rows of each array in a named tuple."""
    return type(arrays)(*(array[rows] for array in arrays))


def joined[Arrays: tuple](first: Arrays, second: Arrays) -> Arrays:
    """Append the rows of one named tuple of arrays to those of another."""
    return type(first)(*map(np.concatenate, zip(first, second, strict=True)))


class Divider:
    """Bounds one tape on parts of one box (d, 2). ``known`` has the tape's known functions, if it needs any.

    Attributes
    ----------
    bound_by_ranges
        What the nodes' ranges alone say of the outputs' magnitudes. That is nothing if a function must be checked.
    cell_cost, cells_bounded, cells_for_teeth
        The multiply-adds for one cell, the cells so far, and a low estimate of those that would show any teeth.
    """

    def __init__(self, tape: Tape, known: Target | None, box: np.ndarray) -> None:
        self._tape = tape
        self._known = known
        self._box = box
        self._basis = basis_for(tape, len(box))
        terms, d = self._basis.powers.shape
        count = known.count if known else 0
        self._patches = Patches(
            np.empty((0, d)), np.empty((0, d)), np.empty((0, count, terms)), np.empty((0, count))
        )
        self._patch_of_box: dict[bytes, int] = {}
        magnitudes = np.maximum(-tape.least, tape.greatest)[tape.outputs]
        self.bound_by_ranges = math.inf if known else float(magnitudes.max()) + 0
        self.cell_cost = cell_cost(tape, self._basis)
        self.cells_bounded = 0
        self.cells_for_teeth = cells_for_teeth(tape, d)

    @property
    def patch_work(self) -> float:
        """What the patches so far have cost, in the equivalent of multiply-adds."""
        return len(self._patches.lo) * PATCH_COST

    @property
    def work(self) -> float:
        """The multiply-adds so far, or their equivalent."""
        return self.cells_bounded * self.cell_cost + self.patch_work

    def whole_box(self, enough: float) -> tuple[Cells, Verdicts]:
        """Bound the box as one cell. A bound of at most ``enough`` is not improved."""
        if abs(self._box).max() > HUGE:
            raise _too_large()
        lo, hi = self._box.T[:, None].copy()
        case_nodes = np.full((1, MOST_CASES), NO_NODE, np.int32)
        cells = Cells(lo, hi, np.zeros(1, np.int32), case_nodes, np.zeros((1, MOST_CASES, 2)))
        self._renew_patches(cells, np.arange(1))
        return cells, self._judged(cells, enough)

    def divide(self, cells: Cells, verdicts: Verdicts, enough: float) -> tuple[Cells, Verdicts]:
        """Divide each cell in two as its verdict says, and bound the parts. All the lower parts come first."""
        n = len(cells.lo)
        parts = joined(cells, cells)
        left, right = verdicts.place.T

        rows = np.flatnonzero(verdicts.axis >= 0)
        parts.hi[rows, verdicts.axis[rows]] = right[rows]
        parts.lo[n + rows, verdicts.axis[rows]] = left[rows]
        stale = rows[verdicts.is_stale[rows]]
        self._renew_patches(parts, np.concatenate([stale, n + stale]))

        rows = np.flatnonzero(verdicts.axis < 0)
        free = (cells.case_nodes[rows] == NO_NODE).argmax(axis=1)
        parts.case_nodes[rows, free] = parts.case_nodes[n + rows, free] = verdicts.node[rows]
        unlimited = np.full(len(rows), np.inf)
        parts.case_ranges[rows, free] = np.column_stack([-unlimited, right[rows]])
        parts.case_ranges[n + rows, free] = np.column_stack([left[rows], unlimited])
        return parts, self._judged(parts, enough)

    def _renew_patches(self, cells: Cells, rows: np.ndarray) -> None:
        """Give these cells patches of their own. Cells with the same box share one."""
        if self._known is None or not len(rows):
            return
        corners = np.stack([cells.lo[rows], cells.hi[rows]], axis=1)
        new_boxes = []
        for row, box in zip(rows, corners, strict=True):
            if box.tobytes() not in self._patch_of_box:
                self._patch_of_box[box.tobytes()] = len(self._patch_of_box)
                new_boxes.append(box)
            cells.patch[row] = self._patch_of_box[box.tobytes()]
        if new_boxes:
            made = [(lo, hi, *self._known.patch(lo, hi, self._basis.patch_order)) for lo, hi in new_boxes]
            self._patches = joined(self._patches, Patches(*map(np.array, zip(*made, strict=True))))

    def _judged(self, cells: Cells, enough: float) -> Verdicts:
        """Bound the cells. Where the kernel names no division, take the axis along which a cell is widest."""
        chunk = math.ceil(_CHUNK_WORK / self.cell_cost)
        verdicts = judged(self._tape, self._basis, self._patches, cells, enough, chunk)
        self.cells_bounded += len(cells.lo)

        rows = np.flatnonzero((verdicts.axis < 0) & (verdicts.node < 0) & (verdicts.bound > enough))
        lo = cells.lo[rows]
        hi = cells.hi[rows]
        middles = lo / 2 + hi / 2
        # An axis that does not reach 0, such as a time, is often graded towards it.
        lengths = np.maximum(np.ptp(self._box / 2, axis=1), np.finfo(float).tiny)
        lengths = np.where(self._box[:, 0] > 0, np.minimum(lengths, hi / 2), lengths)
        widths = np.where((lo < middles) & (middles < hi), (hi / 2 - lo / 2) / lengths, 0)
        axes = widths.argmax(axis=1)
        is_divisible = widths.max(axis=1) > _NARROWEST
        verdicts.axis[rows] = np.where(is_divisible, axes, -1)
        verdicts.place[rows] = middles[np.arange(len(rows)), axes, None]
        if (is_unbounded := ~is_divisible & np.isinf(verdicts.bound[rows])).any():
            raise undefined(middles[is_unbounded][0], "near") if self._known else _too_large()
        return verdicts


def _too_large() -> TooCostly:
    return TooCostly(f"a proof in cells needs every value to stay below {HUGE:.0e}; certify a smaller box")
