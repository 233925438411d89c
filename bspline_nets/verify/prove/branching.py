"""Enclose the largest magnitude of a tape's outputs on a box, by dividing the cells that have the largest bounds.

The cells always cover the box, so the largest of their bounds is a proved upper end at every moment. All else here only
decides when to stop. A cell is *retired* once dividing it could not lower that end by much.

A square's *teeth* are the arcs by which its chords miss the parabola. A cell that is wider than a tooth can only add up
the teeth's heights. So the upper end often comes to rest at that sum, and falls further only if the search can afford
cells narrower than a tooth.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly, limits, scientific
from ...support.progress import progress
from .cells.batch import Cells, Verdicts
from .enclosure import Enclosure
from .frontier import Divider, joined, taken
from .witness import Witness

_GAP = 1.002  # A cell is retired when its bound is within this factor of what it cannot get below.
_CLOSE = 1.02  # An upper end within this factor of that has come to rest.

# Work is counted in multiply-adds. Once the upper end is good enough, the search may spend this much on tightening it.
_SPARE_WORK = 4e9  # This takes about two seconds.
# With no eps to meet, an upper end of twice its level is good enough after this much.
_WORK_PER_DOUBLING = 1e11
# A search may take this share of `limits.work`, which is by default about a quarter of an hour.
_SHARE_OF_LIMIT = 0.02
_BYTES_PER_CELL = 1000  # This allows for the copies that one round makes.
_CELLS_PER_OPEN_CELL = 4  # A search bounds about so many cells for each that it must hold at once.

# A round divides the urgent cells, within these shares of all. Fewer would not repay the round's copying.
_ROUND_SHARES = (1 / 64, 1 / 4)
_FEWEST_DIVIDED = 16
_SUGGESTED = 8  # So many centres of cells are offered to the witness in each round.

# So many paths are followed to forecast the work. A forecast can be too high by chance, so it has a margin.
_PATHS = 16
_FORECAST_MARGIN = 4


class Aim(NamedTuple):
    """The bound that the network should meet, if one is known, and whether to stop as soon as that is decided."""

    eps: float | None
    only_decide: bool


class Search:
    """The search for one enclosure."""

    def __init__(self, divider: Divider, witness: Witness, aim: Aim) -> None:
        self._divider = divider
        self._witness = witness
        self._eps, self._only_decide = aim
        self._upper = divider.bound_by_ranges
        self._retired = 0.0  # This is the largest bound of a retired cell,
        self._resting = 0.0  # and this is the largest of one that would be retired but for its teeth.

    def run(self) -> Enclosure:
        """Search until enough has been done, or raise `TooCostly` if the upper end cannot be brought to rest."""
        divider = self._divider
        spare_until = math.inf
        forecast_after = _SPARE_WORK
        was_at_rest = False
        for cells, verdicts in progress(self._rounds()):
            if self._only_decide and not self._is_undecided():
                break
            if self._is_good():
                spare_until = min(spare_until, divider.work + _SPARE_WORK)
                can_see_teeth = divider.cells_for_teeth * divider.cell_cost < _SPARE_WORK
                if divider.work > spare_until or (self._is_at_rest() and not can_see_teeth):
                    break
                continue

            # Coming to rest above eps begins a harder task, which has a forecast of its own.
            if self._is_at_rest() and not was_at_rest:
                was_at_rest = True
                forecast_after = divider.work
            needed: float = max(divider.cells_bounded, _CELLS_PER_OPEN_CELL * len(cells.lo))
            if divider.work >= forecast_after and self._upper < math.inf:
                forecast_after = math.inf
                needed = max(needed, self._forecast(cells, verdicts) / _FORECAST_MARGIN)
            if needed > self._most_cells():
                if self._is_at_rest():
                    break
                raise self._refusal(needed)
        witness = self._witness
        return Enclosure(witness.lower, float(self._upper), witness.at, max(divider.cells_bounded, 1))

    def _most_cells(self) -> float:
        by_work = (_SHARE_OF_LIMIT * limits.work - self._divider.patch_work) / self._divider.cell_cost
        return min(by_work, _CELLS_PER_OPEN_CELL * limits.memory / _BYTES_PER_CELL)

    def _refusal(self, needed: float) -> TooCostly:
        return TooCostly(
            f"the proof has only the enclosure [{self._witness.lower:.3g}, {self._upper:.3g}], and would need over "
            f"{scientific(int(needed))} cells, which is past what bspline_nets.limits allows; "
            "certify a smaller box, or a network with a larger eps"
        )

    def _is_undecided(self) -> bool:
        return self._eps is not None and self._witness.lower <= self._eps < self._upper

    def _is_good(self) -> bool:
        """Decide whether the upper end meets eps, or else, where that cannot be asked, whether it is near its level."""
        if self._eps is not None and self._witness.lower <= self._eps:
            return self._upper <= self._eps
        patience = 1 + self._divider.work / _WORK_PER_DOUBLING
        return self._upper <= patience * _CLOSE * self._level()

    def _is_at_rest(self) -> bool:
        return self._upper <= _CLOSE * self._level()

    def _level(self) -> float:
        """Estimate what the upper end cannot get below, while the teeth are not seen."""
        return max(self._witness.lower, self._retired, self._resting)

    def _rounds(self) -> Iterator[tuple[Cells, Verdicts]]:
        """Divide the worst cells again and again, and yield those that are not yet retired."""
        if self._upper <= self._enough():
            return
        cells, verdicts = self._divider.whole_box(self._enough())
        while True:
            is_done = self._is_done(verdicts, self._enough())
            self._retired = max(self._retired, verdicts.bound[is_done].max(initial=0))
            self._resting = verdicts.bound[self._rests(verdicts)].max(initial=0)
            self._upper = min(self._upper, max(self._retired, verdicts.bound.max()))
            if is_done.all():
                return
            cells = taken(cells, ~is_done)
            verdicts = taken(verdicts, ~is_done)
            yield cells, verdicts

            is_chosen = _worst(verdicts.bound, self._urgent())
            parts, found = self._divider.divide(
                taken(cells, is_chosen), taken(verdicts, is_chosen), self._enough()
            )
            likely = np.argsort(found.floor)[-_SUGGESTED:]
            self._witness.consider(parts.lo[likely] / 2 + parts.hi[likely] / 2)
            cells = joined(taken(cells, ~is_chosen), parts)
            verdicts = joined(taken(verdicts, ~is_chosen), found)

    def _urgent(self) -> float:
        """Give the bound above which cells come first: eps while that is undecided, or else half the way down."""
        if self._eps is not None and self._is_undecided():
            return self._eps
        return math.sqrt(self._upper) * math.sqrt(self._level())

    def _forecast(self, cells: Cells, verdicts: Verdicts) -> float:
        """Estimate the cells that are still needed, by following random paths of divisions to their ends.

        This is the method of Knuth, "Estimating the efficiency of backtrack programs" (1975). Until the upper end has
        come to rest, a path ends where it does.
        """
        rng = np.random.default_rng(0)
        enough = self._eps if self._eps is not None and self._is_undecided() else _CLOSE * self._level()
        rows = rng.integers(len(cells.lo), size=_PATHS)
        weights = np.full(_PATHS, len(cells.lo) / _PATHS)  # A path's cell stands for so many.
        total = 0.0
        while len(rows) and total <= _FORECAST_MARGIN * self._most_cells():
            total += 2 * weights.sum()
            cells, verdicts = self._divider.divide(taken(cells, rows), taken(verdicts, rows), enough)
            has_ended = self._is_done(verdicts, enough) | (self._rests(verdicts) & (not self._is_at_rest()))
            is_open = ~has_ended.reshape(2, -1)
            side = (is_open * rng.uniform(1, 2, is_open.shape)).argmax(axis=0)
            going_on = np.flatnonzero(is_open.any(axis=0))
            rows = (side * len(rows) + np.arange(len(rows)))[going_on]
            weights = (weights * is_open.sum(axis=0))[going_on]
        return total

    def _is_done(self, verdicts: Verdicts, enough: float) -> np.ndarray:
        is_stuck = (verdicts.axis < 0) & (verdicts.node < 0)
        low_enough = np.maximum(self._retiring(verdicts.floor) + verdicts.blur, enough)
        return is_stuck | (verdicts.bound <= low_enough)

    def _rests(self, verdicts: Verdicts) -> np.ndarray:
        """Mark the cells whose bound is nearly all floor and teeth."""
        return verdicts.bound <= math.sqrt(_CLOSE) * (verdicts.floor + verdicts.teeth)

    def _retiring(self, floor: np.ndarray) -> np.ndarray:
        """Give the bound at which a cell with this floor is retired. It stays within eps if the floor does."""
        loose = _GAP * floor
        if self._eps is None:
            return loose
        return np.where(floor < self._eps, np.minimum(loose, self._eps), loose)

    def _enough(self) -> float:
        """Give the bound below which no cell matters."""
        enough = max(self._retired, float(self._retiring(np.array(self._witness.lower))))
        return max(enough, self._eps) if self._only_decide and self._eps is not None else enough


def _worst(bounds: np.ndarray, urgent: float) -> np.ndarray:
    """Mark the cells to divide next."""
    is_chosen = np.zeros(len(bounds), bool)
    unbounded = np.flatnonzero(np.isinf(bounds))
    if len(unbounded):  # The newest come first, so that a pole is soon reached.
        is_chosen[unbounded[-_FEWEST_DIVIDED:]] = True
        return is_chosen
    share = np.clip((bounds > urgent).mean(), *_ROUND_SHARES)
    n_chosen = min(len(bounds), max(_FEWEST_DIVIDED, int(share * len(bounds))))
    is_chosen[np.argpartition(bounds, -n_chosen)[-n_chosen:]] = True
    return is_chosen
