"""Enclose the largest magnitude of some forms on a box, by dividing the cells that have the largest bounds.

The cells always cover the box, so the largest of their bounds is a proved upper end at every moment. A cell is
*retired* once dividing it could not lower that end by much.

A square's *teeth* are the arcs by which its chords miss the parabola. A cell that is wider than a tooth can only add up
the teeth's heights. So a first search takes those as given, and a second one goes on until it sees their shapes.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly, limits, scientific
from ...support.progress import progress
from .cells.bounding import Cells, Verdicts
from .cells.tape import tape_of
from .effort import cells_for_teeth
from .enclosure import Enclosure
from .frontier import Divider, joined, taken
from .reading import Circuit, Form
from .targets.target import Target
from .witness import Witness

_GAP = 1.002  # A cell is retired when its bound is within this factor of what it cannot get below.
_CLOSE = 1.02  # Where no eps is known, an upper end within this factor is good enough.

# Work is counted in multiply-adds. Once the upper end is good enough, a search may spend this much on tightening it.
_SPARE_WORK = 4e9  # This takes about two seconds.
_SHARE_OF_LIMIT = (
    0.02  # A search may take this share of `limits.work`, which is by default about ten minutes.
)
_BYTES_PER_CELL = 1000  # This allows for the copies that one round makes.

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


def enclosed(
    circuit: Circuit, errors: list[Form], known: Target | None, witness: Witness, aim: Aim
) -> Enclosure:
    """Enclose the errors on the witness's box, or raise `TooCostly` if the first search would pass a limit."""
    tape = tape_of(circuit, errors, in_pairs=True)
    divider = Divider(tape, known, witness.box)
    witness.search()
    first = _Search(divider, witness, aim)
    first.run(teeth_are_given=True)

    second = _Search(divider, witness, aim, first.upper)
    if cells_for_teeth(tape, len(witness.box)) < second.most_cells():
        with suppress(TooCostly):  # What has been proved so far stands.
            second.run(teeth_are_given=False)
    return Enclosure(witness.lower, float(second.upper), witness.at, max(divider.cells_bounded, 1))


class _Search:
    """One search. ``upper`` is the best upper end so far."""

    def __init__(self, divider: Divider, witness: Witness, aim: Aim, upper: float = math.inf) -> None:
        self.divider = divider
        self.upper = min(upper, divider.bound_by_ranges)
        self._witness = witness
        self._eps, self._only_decide = aim
        self._has_fallback = upper < math.inf
        self._teeth_are_given = True
        self._retired = 0.0  # This is the largest bound of a retired cell.

    def is_undecided(self) -> bool:
        return self._eps is not None and self._witness.lower <= self._eps < self.upper

    def most_cells(self) -> float:
        """Say how many cells this search may bound."""
        if self._is_good():
            return _SPARE_WORK / self.divider.cell_cost
        return min(
            _SHARE_OF_LIMIT * limits.work / self.divider.cell_cost, limits.memory / _BYTES_PER_CELL * 4
        )

    def run(self, teeth_are_given: bool) -> None:
        """Divide cells until all are retired, or enough has been done."""
        self._teeth_are_given = teeth_are_given
        spare_until = math.inf
        next_forecast = self.divider.work + _SPARE_WORK
        for cells, verdicts in progress(self._rounds()):
            work = self.divider.work
            if self._is_good():
                spare_until = min(spare_until, work + _SPARE_WORK)
                if work > spare_until or (self._only_decide and not self.is_undecided()):
                    return
            elif work > _SHARE_OF_LIMIT * limits.work or len(cells.lo) * _BYTES_PER_CELL > limits.memory:
                raise self._refusal("it has reached")
            elif work > next_forecast:
                next_forecast = math.inf
                if (needed := self._forecast(cells, verdicts)) > _FORECAST_MARGIN * self.most_cells():
                    raise self._refusal(
                        f"it would need about {scientific(int(needed))} or more, which is past"
                    )

    def _refusal(self, reason: str) -> TooCostly:
        return TooCostly(
            f"after {self.divider.cells_bounded:,} cells the proof has only the enclosure "
            f"[{self._witness.lower:.3g}, {self.upper:.3g}], and {reason} what bspline_nets.limits allows; "
            "certify a smaller box, or a network with a larger eps"
        )

    def _is_good(self) -> bool:
        """Decide whether the upper end could be returned as it is."""
        if self._eps is not None and self._witness.lower <= self._eps:
            return self.upper <= self._eps
        return self._only_decide or self._has_fallback or self.upper <= _CLOSE * self._level()

    def _level(self) -> float:
        """Estimate what the upper end cannot get below."""
        return max(self._witness.lower, self._retired)

    def _rounds(self) -> Iterator[tuple[Cells, Verdicts]]:
        """Divide the worst cells again and again, and yield those that are not yet retired."""
        if self.upper <= self._enough():
            return
        cells, verdicts = self.divider.whole_box(self._enough())
        while True:
            is_done = self._is_done(verdicts, self._enough())
            self._retired = max(self._retired, verdicts.bound[is_done].max(initial=0))
            self.upper = min(self.upper, max(self._retired, verdicts.bound.max()))
            if is_done.all():
                return
            cells = taken(cells, ~is_done)
            verdicts = taken(verdicts, ~is_done)
            yield cells, verdicts

            is_chosen = _worst(verdicts.bound, self._urgent())
            parts, found = self.divider.divide(
                taken(cells, is_chosen), taken(verdicts, is_chosen), self._enough()
            )
            likely = np.argsort(found.floor)[-_SUGGESTED:]
            self._witness.consider(parts.lo[likely] / 2 + parts.hi[likely] / 2)
            cells = joined(taken(cells, ~is_chosen), parts)
            verdicts = joined(taken(verdicts, ~is_chosen), found)

    def _urgent(self) -> float:
        """Give the bound above which cells come first: eps while that is undecided, or else half the way down."""
        if self._eps is not None and self.is_undecided():
            return self._eps
        return math.sqrt(self.upper) * math.sqrt(self._level())

    def _forecast(self, cells: Cells, verdicts: Verdicts) -> float:
        """Estimate the cells that a good upper end still needs, by following random paths of divisions to their ends.

        This is the method of Knuth, "Estimating the efficiency of backtrack programs" (1975).
        """
        rng = np.random.default_rng(0)
        enough = self._eps if self._eps is not None and self.is_undecided() else _CLOSE * self._level()
        rows = rng.integers(len(cells.lo), size=_PATHS)
        weights = np.full(_PATHS, len(cells.lo) / _PATHS)  # A path's cell stands for so many.
        total = 0.0
        while len(rows) and total <= _FORECAST_MARGIN * self.most_cells():
            total += 2 * weights.sum()
            cells, verdicts = self.divider.divide(taken(cells, rows), taken(verdicts, rows), enough)
            is_open = ~self._is_done(verdicts, enough).reshape(2, -1)
            side = (is_open * rng.uniform(1, 2, is_open.shape)).argmax(axis=0)
            going_on = np.flatnonzero(is_open.any(axis=0))
            rows = (side * len(rows) + np.arange(len(rows)))[going_on]
            weights = (weights * is_open.sum(axis=0))[going_on]
        return total

    def _is_done(self, verdicts: Verdicts, enough: float) -> np.ndarray:
        floors = verdicts.floor + self._teeth_are_given * verdicts.teeth
        is_stuck = (verdicts.axis < 0) & (verdicts.node < 0)
        return is_stuck | (verdicts.bound <= np.maximum(self._retiring(floors) + verdicts.blur, enough))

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
