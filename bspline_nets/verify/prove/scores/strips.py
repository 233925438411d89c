"""Refine the cells of one slab until the bound is good enough at all of its times."""

import math
from typing import NamedTuple

import numpy as np
from flint import arb

from ....costs import TooCostly
from ....formulas.balls import LEAST_BITS, working_precision
from ....network.core import Network
from ..cells.models import Patches
from ..cells.tape import rounded_up, tape_of
from ..reading import combined, read
from ..reading.forms import ONE
from ..targets.diffused import PredictionTarget
from ..targets.diffused.rounded import above, below
from .slabs import PATCH_ORDER, Slab, cover
from .sweep import Swept, sweep
from .tails import Bulk, Horizon

# The constants here only trade time against tightness, and are tuned.

# These shares of the aim go to the tails, which add in squares, and to the patches' remainders.
_TAIL_SHARE = 0.03
_PATCH_SHARE = 0.02
_PATCH_SHARE_AT_ONE_TIME = 0.002

# A strip's first threshold is this share of the squared aim. The slack goes as the threshold's root.
_FIRST_THRESHOLD = 1e-3
_LEAST_STEP = 1 / 40
_LARGEST_STEP = 1 / 2
_CAUTION = 0.7
_PARTS = 8  # A strip is judged in so many parts, so that only those that fail are swept again.
_FEW_SLOTS = 4  # If no more slots fail than these, each is a part.

_GAP = 1.1  # of the upper bound over the lower, unless there is a goal
_CLOSE = 0.94  # An error that seems to be over this share of the aim is examined at its own time.
_OUT_OF_REACH = 0.99  # A goal is given up if the error is over this share of it.

# Refining ends if a threshold that falls by this factor leaves this share of the slack. No cell can then remove it.
_STALL_FALL = 1000
_STALL_SLACK = 0.8

# An attempt at a patch takes a few milliseconds. These limits are for one slab, and for all of them.
_MOST_ATTEMPTS = 6000
_MOST_ATTEMPTS_IN_ALL = 1_000_000

_ONE_TIME_GAP = 1.02  # of the squared bounds at one time
_ONE_TIME_CELLS = 3_000_000


class Wish(NamedTuple):
    """The upper bound that is wanted: at most ``most`` if the error allows, and no need to go below ``least``."""

    least: float
    most: float

    def aim(self, error: float) -> float:
        """Choose the bound to prove, for a network whose error is known to reach this."""
        aim = max(_GAP * error, self.least)
        return min(aim, self.most) if error < _OUT_OF_REACH * self.most else aim


class Found(NamedTuple):
    """Proved bounds on the largest error over some times. It is at least ``lower`` at the time ``at``.

    ``suspect`` is the largest estimate of the error, which proves nothing, and its time.
    """

    lower: float
    at: float
    upper: float
    suspect: tuple[float, float]
    cells: int

    def joined(self, other: Found) -> Found:
        """Describe the times of both."""
        lower, at = max((self.lower, self.at), (other.lower, other.at))
        upper = max(self.upper, other.upper)
        return Found(lower, at, upper, max(self.suspect, other.suspect), self.cells + other.cells)


class _Strip(NamedTuple):
    """Times that are still to be proved, and how.

    ``slack`` is that of an earlier sweep, and ``fall`` is the factor by which the threshold has fallen since.
    """

    start: float
    end: float
    aim: float
    share: float
    patches: Patches
    threshold: float
    slack: float = math.inf
    fall: float = 1.0


class Prover:
    """A network's circuit beside its true function, from the first of the slabs to the last. Threads may share it."""

    def __init__(self, network: Network, target: PredictionTarget, slabs: list[Slab]) -> None:
        self.target = target
        self._attempts = min(_MOST_ATTEMPTS, _MOST_ATTEMPTS_IN_ALL // len(slabs))
        t_min = slabs[0].start
        t_max = slabs[-1].end
        with working_precision(LEAST_BITS):
            spans = [target.clock.span(start, end, PATCH_ORDER) for start, end in slabs]
            self.horizon = Horizon.of(network, target, spans, t_max)
        if not self.horizon.distance < math.inf:
            raise TooCostly("the density is too wide for a proof; rescale it")

        circuit, (output,) = read(network, [-self.horizon.distance, t_min], [self.horizon.distance, t_max])
        self._largest_output = rounded_up(circuit.range_of(output).magnitude)
        weight, value, log_p = map(circuit.known, range(target.count))
        error = combined([(ONE, circuit.product(weight, output)), (-ONE, value)])
        self.tape = tape_of(circuit, [error, log_p])

    def at_one_time(self, t: float, aim: float) -> Found:
        """Enclose the error at one time, to about 1% of itself or of the aim."""
        bulk = self.bulk(Slab(t, t), aim)
        patches = cover(self.target, bulk.intervals, t, t, aim, _PATCH_SHARE_AT_ONE_TIME, _MOST_ATTEMPTS)
        threshold = math.inf
        found = Found(0.0, t, math.inf, (0.0, t), 0)
        while swept := sweep(self.tape, patches, t, t, threshold, _ONE_TIME_CELLS):
            cells = found.cells + swept.cells
            found = _found(swept, slice(None), bulk.outside)._replace(cells=cells)
            slack = swept.upper[0] - swept.lower[0]
            if not (_ONE_TIME_GAP - 1) * max(swept.lower[0], aim * found.upper) < slack < math.inf:
                break
            threshold = min(threshold * _LEAST_STEP, slack / swept.cells)
        return found

    def on_slab(self, slab: Slab, wish: Wish, error: float, most_cells: int) -> Found | None:
        """Bound the error on a slab, given that it reaches ``error`` at some time. Return None past so many cells."""
        start, end = slab
        aim = wish.aim(error)
        bulk = self.bulk(slab, aim)
        patches = cover(self.target, bulk.intervals, start, end, aim, _PATCH_SHARE, self._attempts)
        waiting = [_Strip(start, end, aim, _PATCH_SHARE, patches, _FIRST_THRESHOLD * aim**2)]
        found = Found(0.0, start, 0.0, (0.0, start), 0)
        while waiting:
            strip = waiting.pop()
            strip = strip._replace(aim=max(strip.aim, wish.aim(found.lower)))
            swept = sweep(
                self.tape, strip.patches, strip.start, strip.end, strip.threshold, most_cells - found.cells
            )
            if swept is None:
                return None
            found = found._replace(cells=found.cells + swept.cells)

            passes = swept.upper <= strip.aim**2 - bulk.outside**2
            for slots in _parts(passes, most=len(passes) if (~passes).sum() <= _FEW_SLOTS else _PARTS):
                here = _found(swept, slots, bulk.outside)
                if here.upper <= strip.aim or (finer := _finer(strip, swept, slots)) is None:
                    found = found.joined(here)
                    continue
                estimate, t = here.suspect
                if estimate > _CLOSE * strip.aim and here.upper < _GAP * estimate:
                    examined = self.at_one_time(t, strip.aim)
                    found = found.joined(examined._replace(upper=0.0))
                    finer = self._with_room(finer, wish, examined.lower, bulk)
                waiting.append(finer)
        return found

    def _with_room(self, strip: _Strip, wish: Wish, error: float, bulk: Bulk) -> _Strip:
        """Raise the aim as far as this error calls for, and make finer patches if it leaves little room."""
        strip = strip._replace(aim=max(strip.aim, wish.aim(error)))
        share = (1 - error / strip.aim) / 4
        if share > strip.share / 2:
            return strip
        patches = cover(self.target, bulk.intervals, strip.start, strip.end, strip.aim, share, self._attempts)
        return strip._replace(share=share, patches=patches)

    def bulk(self, slab: Slab, aim: float) -> Bulk:
        """Find the x outside which a slab has next to none of this error."""
        with working_precision(LEAST_BITS):
            span = self.target.clock.span(*slab, PATCH_ORDER)
            return Bulk.of(self.target, span, self.horizon, self._largest_output, _TAIL_SHARE * aim)


def _found(swept: Swept, slots: slice, outside: float) -> Found:
    """Turn the integrals on some slots into bounds on the error's norm. The bulk and the rest add in squares."""
    times = swept.times[:-1][slots]
    lower = swept.lower[slots]
    estimate = swept.estimate[slots]
    with working_precision(LEAST_BITS):
        return Found(
            lower=max(below(arb(lower.max()).sqrt()), 0.0),
            at=float(times[lower.argmax()]),
            upper=above((arb(swept.upper[slots].max()) + arb(outside) ** 2).sqrt()),
            suspect=(math.sqrt(estimate.max()), float(times[estimate.argmax()])),
            cells=0,
        )


def _parts(passes: np.ndarray, most: int, first: int = 0) -> list[slice]:
    """Group the slots into nodes of the tree. A node is halved if only some of its ``most`` parts pass."""
    count = len(passes)
    whole_parts = passes.reshape(min(most, count), -1).all(axis=1)
    if whole_parts.all() or not whole_parts.any():
        return [slice(first, first + count)]
    half = count // 2
    return _parts(passes[:half], most // 2, first) + _parts(passes[half:], most // 2, first + half)


def _finer(strip: _Strip, swept: Swept, slots: slice) -> _Strip | None:
    """Plan the next sweep of some slots, or return None if finer cells have stopped helping."""
    upper = swept.upper[slots]
    estimate = swept.estimate[slots]
    worst = upper.argmax()
    slack = upper[worst] - estimate[worst]
    if not 0 < slack < math.inf:
        return None
    narrowing = len(swept.upper) / len(upper)
    if slack < _STALL_SLACK * strip.slack or narrowing > 1:
        strip = strip._replace(slack=slack, fall=1.0)
    if strip.fall > _STALL_FALL:
        return None

    room = max(strip.aim**2 - estimate[worst], (1 - _CLOSE**2) * strip.aim**2 / 2)
    step = min(max(_CAUTION * (room / slack) ** 2, _LEAST_STEP), _LARGEST_STEP)
    return strip._replace(
        start=float(swept.times[slots.start]),
        end=float(swept.times[slots.stop]),
        threshold=min(strip.threshold * step * narrowing, _FIRST_THRESHOLD * strip.aim**2),
        fall=strip.fall / step,
    )
