"""Enclose the largest magnitude of a tape's outputs, by dividing the cells that have the largest bounds.

The cells always cover the box, so the largest of their bounds is a proved upper end at every moment. A cell is
*retired* once dividing it could not lower that end by much.

A square's *teeth* are the arcs by which its chords miss the parabola. Cells that are wider than a tooth can only add up
the teeth's heights. So a first search takes those as given, and a second one goes on until it sees their shapes.
"""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from ...costs import TooCostly, limits
from ...support.progress import progress
from .cells.bounding import Cells, Verdicts, judged
from .cells.tape import Tape
from .effort import basis_for, cell_cost, cells_for_teeth
from .enclosure import Enclosure
from .frontier import PatchStore, divided, joined, taken, whole_box
from .targets.target import Target
from .witness import Witness, undefined

_GAP = 1.002  # A cell is retired when its bound is within this factor of what it cannot get below.
_CLOSE = 1.02  # Where no eps is known, an upper end within this factor is good enough.

# Work is counted in multiply-adds. Once the upper end is good enough, the search may go on to tighten it.
_SPARE_WORK = 4e9  # This takes about two seconds.
_PATCH_WORK = 3e6
_CHUNK_WORK = 5e7  # Ctrl-C takes effect between chunks.
_SHARE_OF_LIMIT = (
    0.02  # A proof may take this share of `limits.work`, which is by default about a quarter of an hour.
)
_BYTES_PER_CELL = 1500  # This allows for the copies that one round makes.

# A round divides this share of the cells, and at least so many.
_ROUND_SHARE = 0.25
_FEWEST_DIVIDED = 16
_SUGGESTED = 8  # So many centres of cells are offered to the witness.
_NARROWEST = 2.0**-200  # A cell that is this share of the box along every axis is not divided.


class Search:
    """The search for one tape on one box (d, 2).

    ``eps`` is the bound that the network should meet, if one is known. The search works harder until that is decided,
    and stops at once then if ``only_decide``.
    """

    def __init__(
        self,
        tape: Tape,
        known: Target | None,
        box: np.ndarray,
        witness: Witness,
        eps: float | None,
        only_decide: bool,
    ) -> None:
        self._tape = tape
        self._box = box
        self._witness = witness
        self._eps = eps
        self._only_decide = only_decide
        self._basis = basis_for(tape, len(box))
        self._cell_cost = cell_cost(tape, self._basis)
        self._store = PatchStore(known, self._basis)
        self._upper = float(np.maximum(-tape.least, tape.greatest)[tape.outputs].max())
        self._level = 0.0  # This estimates what the upper end cannot get below.
        self._has_teeth = False
        self._cells_bounded = 0

    def run(self) -> Enclosure:
        """Search, or raise `TooCostly` if even the first search passes a limit before it has a useful bound."""
        if not self._searched(teeth_are_given=True) and not self._is_good():
            raise TooCostly(
                f"the enclosure is still [{self._witness.lower:.3g}, {self._upper:.3g}] after "
                f"{self._cells_bounded:,} cells, which is the most that bspline_nets.limits allows; "
                "certify a smaller box, or a network with a larger eps"
            )
        affordable = _SHARE_OF_LIMIT * limits.work if self._is_undecided() else _SPARE_WORK
        if self._has_teeth and cells_for_teeth(self._tape, len(self._box)) * self._cell_cost < affordable:
            self._searched(teeth_are_given=False)
        return Enclosure(self._witness.lower, self._upper, self._witness.at, max(self._cells_bounded, 1))

    def _searched(self, teeth_are_given: bool) -> bool:
        """Run one search until it ends or has done enough. Return False if a limit stopped it."""
        spare_until = math.inf
        for n_cells in progress(self._rounds(teeth_are_given)):
            work = self._work()
            if self._is_good() or not (teeth_are_given or self._is_undecided()):
                spare_until = min(spare_until, work + _SPARE_WORK)
            if work > spare_until or (self._only_decide and not self._is_undecided()):
                break
            if work > _SHARE_OF_LIMIT * limits.work or n_cells * _BYTES_PER_CELL > limits.memory:
                return False
        return True

    def _work(self) -> float:
        return self._cells_bounded * self._cell_cost + len(self._store.patches.lo) * _PATCH_WORK

    def _is_undecided(self) -> bool:
        return self._eps is not None and self._witness.lower <= self._eps < self._upper

    def _is_good(self) -> bool:
        if self._eps is not None and self._witness.lower <= self._eps:
            return self._upper <= self._eps
        return self._upper <= _CLOSE * self._level

    def _rounds(self, teeth_are_given: bool) -> Iterator[int]:
        """Divide the worst cells again and again, and yield how many are left."""
        retired = 0.0
        self._level = self._witness.lower
        yield 1
        cells = whole_box(self._box)
        self._store.renew(cells, np.arange(1))
        verdicts = self._judged(cells, self._enough(retired))
        for _ in count():
            floors = verdicts.floor + teeth_are_given * verdicts.teeth
            is_stuck = (verdicts.axis < 0) & (verdicts.node < 0)
            is_done = is_stuck | (verdicts.bound <= self._retiring(floors) + verdicts.blur)
            is_done |= verdicts.bound <= self._enough(retired)
            retired = max(retired, verdicts.bound[is_done].max(initial=0))
            self._has_teeth |= bool((verdicts.teeth[is_done] > (_GAP - 1) * retired).any())
            self._level = max(self._witness.lower, retired)
            self._upper = min(self._upper, max(retired, verdicts.bound.max()))
            if is_done.all():
                return
            yield len(is_done)

            is_chosen = _worst(np.where(is_done, -1, verdicts.bound))
            parts, new_verdicts = self._divide(taken(cells, is_chosen), taken(verdicts, is_chosen), retired)
            waiting = ~(is_done | is_chosen)
            cells = joined(taken(cells, waiting), parts)
            verdicts = joined(taken(verdicts, waiting), new_verdicts)

    def _retiring(self, floor: np.ndarray) -> np.ndarray:
        """Give the bound at which a cell with this floor is retired. It stays within eps if the floor does."""
        loose = _GAP * floor
        if self._eps is None:
            return loose
        return np.where(floor < self._eps, np.minimum(loose, self._eps), loose)

    def _enough(self, retired: float) -> float:
        """Give the bound below which no cell matters."""
        enough = max(retired, float(self._retiring(np.array(self._witness.lower))))
        return max(enough, self._eps) if self._only_decide and self._eps is not None else enough

    def _divide(self, cells: Cells, verdicts: Verdicts, retired: float) -> tuple[Cells, Verdicts]:
        parts = divided(cells, verdicts)
        self._store.renew(parts, np.flatnonzero(np.tile(verdicts.is_stale & (verdicts.axis >= 0), 2)))
        found = self._judged(parts, self._enough(retired))
        likely = np.argsort(found.floor)[-_SUGGESTED:]
        self._witness.consider(np.clip(parts.lo[likely] / 2 + parts.hi[likely] / 2, *self._box.T))
        return parts, found

    def _judged(self, cells: Cells, enough: float) -> Verdicts:
        """Bound the cells. Where the kernel names no division, take the axis along which a cell is widest."""
        chunk = math.ceil(_CHUNK_WORK / self._cell_cost)
        verdicts = judged(self._tape, self._basis, self._store.patches, cells, enough, chunk)
        self._cells_bounded += len(cells.lo)

        rows = np.flatnonzero((verdicts.axis < 0) & (verdicts.node < 0) & (verdicts.bound > enough))
        lo = cells.lo[rows]
        hi = cells.hi[rows]
        middles = lo / 2 + hi / 2
        lengths = np.maximum(np.ptp(self._box / 2, axis=1), np.finfo(float).tiny)
        widths = np.where((lo < middles) & (middles < hi), (hi / 2 - lo / 2) / lengths, 0)
        axes = widths.argmax(axis=1)
        is_divisible = widths.max(axis=1, initial=0) > _NARROWEST
        verdicts.axis[rows] = np.where(is_divisible, axes, -1)
        verdicts.place[rows] = middles[np.arange(len(rows)), axes, None]
        if (is_unbounded := ~is_divisible & np.isinf(verdicts.bound[rows])).any():
            raise undefined(middles[is_unbounded][0], "near")
        return verdicts


def _worst(bounds: np.ndarray) -> np.ndarray:
    """Mark the cells to divide next, among those whose bound is not negative."""
    is_chosen = np.zeros(len(bounds), bool)
    unbounded = np.flatnonzero(np.isinf(bounds))
    if len(unbounded):  # The newest come first, so that a pole is soon reached.
        is_chosen[unbounded[-_FEWEST_DIVIDED:]] = True
        return is_chosen
    n_chosen = min(len(bounds), max(_FEWEST_DIVIDED, int(_ROUND_SHARE * (bounds >= 0).sum())))
    is_chosen[np.argpartition(bounds, -n_chosen)[-n_chosen:]] = True
    return is_chosen & (bounds >= 0)
