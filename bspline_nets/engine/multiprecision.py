"""Run a program in fixed point, for networks that cancel more digits than double-double has.

Long numbers are slow, so each step runs only once for each distinct input. Wires hold indices into a *pool* of
numbers, which makes equal inputs cheap to recognise. That shares the pieces of a piecewise construction whose
inputs are clipped, and whatever depends only on a time common to the batch.

How many digits the numbers need before the point is not known in advance. A run starts with a guess at the
*capacity* of a number, and starts again with twice as much if one overflows.
"""

import math
from functools import cached_property

import numpy as np

from ..support.threads import raise_if_cancelled
from .digit_tape import DigitTape, run_tape
from .hashing import distinct_rows
from .lanes import WIDE_BYTES
from .lazy_tape import LazyTape, run_lazily
from .limbs import DIGIT_BITS, to_float64, to_rows
from .program import Program, Step
from .weights import Weights

# These are tuning values. A larger batch shares more of its calls, and takes more memory.
_WIRE_BUDGET = 2**21  # This bounds the wires times the points of one batch.
_LARGEST_BATCH = 256
_CALLS_AT_ONCE = 2**14  # So many calls may pass between two chances to stop.
# Cleaning the pool visits every wire, so a pool is kept large enough to make that rare.
_WIRES_PER_POOL_ROW = 4

# A tape is tried with lazy carries if one point spends so many entries of code in it. Less is not worth compiling for.
_LAZY_WORK = 10**6

# A number under 2**e has at most e // DIGIT_BITS + 2 balanced digits before the point. One more is to spare.
_EXTRA_DIGITS = 3

# These give rough estimates for the limits. A number is taken to have two digits before the point.
_USUAL_WHOLE_DIGITS = 2
_COST_PER_DIGIT = 2  # This is in float64 multiply-adds, for each term.
_POOL_BYTES_PER_DIGIT = 8  # A digit is an int32, and the pool grows to twice its content.


class _Pool:
    """The numbers that the wires (wires, points) refer to, as rows of digits. At first there is only 0."""

    def __init__(self, wires: np.ndarray, capacity: int) -> None:
        self.wires = wires
        self.capacity = capacity
        self.rows = np.zeros((1, capacity), np.int32)
        self._count = 1

    def new_rows(self, count: int) -> np.ndarray:
        """Return so many rows of zeros, to be filled and then kept. This may renumber the wires' numbers."""
        if self._count + count > len(self.rows):
            self._make_room(count)
        rows = self.rows[self._count : self._count + count]
        rows[:] = 0
        return rows

    def keep(self, count: int) -> np.ndarray:
        """Keep the new rows, and return an index for each. Equal rows get the same one."""
        start = self._count
        self._count += count
        first, inverse = distinct_rows(self.rows[start : self._count])
        return first[inverse] + start

    def _make_room(self, extra: int) -> None:
        """Drop the numbers that no wire refers to, and see that there is room for ``extra`` more."""
        alive = np.zeros(self._count, bool)
        alive[self.wires] = True
        new_index = np.cumsum(alive, dtype=np.int32) - 1
        self.wires[:] = new_index[self.wires]
        kept = self.rows[: self._count][alive]
        self._count = len(kept)
        room = max(2 * (self._count + extra), self.wires.size // _WIRES_PER_POOL_ROW)
        if room > len(self.rows):  # Memory that is used again is much faster than new memory.
            self.rows = np.empty((room, self.capacity), np.int32)
        self.rows[: self._count] = kept


class FixedPointMachine:
    """A program that runs with at least ``bits`` bits after the point.

    Attributes
    ----------
    cost
        The equivalent in float64 multiply-adds of one point, if no call is shared.
    batch
        The most points that `run` should be given at once.
    memory
        Bytes for the slots of one thread, and for the numbers of one point.
    """

    def __init__(self, program: Program, bits: int) -> None:
        self._program = program
        self._fraction = math.ceil(bits / DIGIT_BITS)
        exponents = [int(tape.neurons.weights.exponent.max()) for tape in program.tapes]
        self._capacity = self._capacity_for(max(exponents, default=0))
        self._tapes_by_capacity: dict[int, list[DigitTape]] = {}
        self.cost = program.multiply_adds() * _COST_PER_DIGIT * (self._fraction + _USUAL_WHOLE_DIGITS)
        self.batch = int(np.clip(_WIRE_BUDGET // program.n_wires, 1, _LARGEST_BATCH))
        bytes_per_digit = WIDE_BYTES * program.most_slots() + _POOL_BYTES_PER_DIGIT * program.n_wires
        self.memory = self._capacity * bytes_per_digit

    def run(self, x: np.ndarray, y: np.ndarray) -> None:
        """Fill ``y`` (n, outputs) with the results at the finite points ``x`` (n, inputs)."""
        # `for_chunks` makes one call without points before it starts its threads. That is the time to expand the
        # tapes, which each thread would otherwise do for itself.
        if not len(x):
            self._digit_tapes(self._capacity)
            return
        inputs = Weights.gather([x.ravel()])
        capacity = self._capacity
        while capacity < self._capacity_for(inputs.exponent.max()):
            capacity *= 2
        while not self._attempt(inputs, y, capacity):
            capacity *= 2
            self._capacity = capacity

    def _capacity_for(self, exponent: int) -> int:
        """Return a number of digits that holds any value under ``2**exponent``."""
        return self._fraction + exponent // DIGIT_BITS + _EXTRA_DIGITS

    def _digit_tapes(self, capacity: int) -> list[DigitTape]:
        if capacity not in self._tapes_by_capacity:
            expanded = [DigitTape.expand(tape, self._fraction, capacity) for tape in self._program.tapes]
            self._tapes_by_capacity[capacity] = expanded
        return self._tapes_by_capacity[capacity]

    @cached_property
    def _lazy_tapes(self) -> list[LazyTape | None]:
        """The lazy form of each tape that has one and does much of the work."""
        program = self._program
        return [
            LazyTape.expand(tape, self._fraction) if calls * len(tape.code) >= _LAZY_WORK else None
            for tape, calls in zip(program.tapes, program.calls_by_tape(), strict=True)
        ]

    def _attempt(self, inputs: Weights, y: np.ndarray, capacity: int) -> bool:
        """Fill ``y``, or return False if some number needs more than ``capacity`` digits."""
        program = self._program
        tapes = self._digit_tapes(capacity)
        points = len(y)
        wires = np.zeros((program.n_wires, points), np.int32)
        pool = _Pool(wires, capacity)
        n_values = len(inputs.tag)
        pool.new_rows(n_values)[:] = to_rows(inputs, np.arange(n_values), self._fraction, capacity)
        wires[: program.n_inputs] = pool.keep(n_values).reshape(points, -1).T
        for step in program.steps:
            if not _run_step(step, tapes[step.tape], self._lazy_tapes[step.tape], pool):
                return False
        output_rows = pool.rows[wires[program.outputs].T.ravel()]
        y[:] = to_float64(output_rows, self._fraction).reshape(y.shape)
        return True


def _run_step(step: Step, tape: DigitTape, lazy: LazyTape | None, pool: _Pool) -> bool:
    """Run the tape on each distinct input among the step's calls and points, or return False on an overflow."""
    wires = pool.wires
    points = wires.shape[1]
    n_calls, n_outputs = step.writes.shape

    def inputs() -> np.ndarray:
        by_call_and_point = np.ascontiguousarray(wires[step.reads].transpose(0, 2, 1))
        return by_call_and_point.reshape(n_calls * points, -1)

    first, inverse = distinct_rows(inputs())
    n_results = len(first) * n_outputs
    results = pool.new_rows(n_results).reshape(len(first), n_outputs, pool.capacity)
    reads = inputs()  # Making room for the results may have renumbered them.
    for start in range(0, len(first), _CALLS_AT_ONCE):
        raise_if_cancelled()
        part = slice(start, start + _CALLS_AT_ONCE)
        if not _run_calls(tape, lazy, pool.rows, reads[first[part]], results[part]):
            return False

    written = pool.keep(n_results).reshape(-1, n_outputs)
    wires[step.writes] = written[inverse].reshape(n_calls, points, n_outputs).transpose(0, 2, 1)
    return True


def _run_calls(
    tape: DigitTape, lazy: LazyTape | None, numbers: np.ndarray, reads: np.ndarray, results: np.ndarray
) -> bool:
    """Do as `run_tape` does, but with lazy carries in each call whose values allow that."""
    if lazy is None:
        return run_tape(tape, numbers, reads, results)
    left_out = run_lazily(lazy, numbers, reads, results)
    if not left_out.any():
        return True
    others = np.zeros_like(results[left_out])
    fits = run_tape(tape, numbers, reads[left_out], others)
    results[left_out] = others
    return fits
