"""Run a program in float32, float64 or double-double, with one kernel call for all of its steps.

The points go through the program in *batches* that fill a vector, so memory does not grow with their number.
A step has to run its tape for every pair of a call and a point, and a *tile* is as many pairs as run at once.
With a full batch, a tile is one call at all the points. With few points it spans several calls, so that even a
single point fills the lanes.

A number takes one *plane*, but two in double-double: its high and its low part. Plane k of wire w
at point q of the batch is ``wires[(w * planes + k) * points + q]``.

The kernel reads the program from one array of integers, the *plan*::

    plan:  number of steps, of wires, of slots; the output wires; each step in turn
    step:  its tape; where that tape's code begins and ends; number of calls, of inputs, of outputs;
           the tape's output slots; the wires read (inputs, calls); the wires written (outputs, calls)
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numba import njit

from ..support.compilation import inlined, kernel
from .float_tape import run_double_double, run_plain
from .lanes import MEDIUM, NARROW, WIDE, WIDE_BYTES, WIDE_FLOAT32, aligned_empty, load, splat, store
from .machine_code import CompiledTape, run_compiled
from .neurons import ONE
from .program import Program
from .tape import Tape, instruction_starts

FloatFormat = Literal["float32", "float64", "double-double"]

# These are the positions in the plan's header and in a step's header. The last of each is the header's length.
_N_STEPS, _N_WIRES, _N_SLOTS, _PLAN_HEADER = range(4)
_TAPE, _CODE_BEGIN, _CODE_END, _N_CALLS, _N_INPUTS, _N_OUTPUTS, _STEP_HEADER = range(7)

_DOUBLE_DOUBLE_COST = 8  # A term is taken to cost this many in float64. It is a rough figure, for the limits.
# So few pairs run in narrow tiles, and more in a wide one with empty lanes. This is a tuning value.
_MOST_NARROW_PAIRS = 3 * len(NARROW)

# A float64 tape is compiled after so many runs, which take about as long as that does. A shorter tape has little to
# gain. A longer one's machine code would not stay in the cache, nor the values of more slots near the registers, and
# either would make it slower. These are tuning values.
_RUNS_BEFORE_COMPILING = 10**7
_COMPILED_LENGTHS = range(100, 4000)
_MOST_COMPILED_SLOTS = 32


class _Packed(NamedTuple):
    """The plan, all tapes' ``code`` and ``high`` end to end, and the address of each tape that is compiled, or 0."""

    plan: np.ndarray
    code: np.ndarray
    high: np.ndarray
    addresses: np.ndarray


class FloatMachine:
    """A program packed into flat arrays for the kernel.

    Attributes
    ----------
    cost
        Float64 multiply-adds, or their equivalent, for one point.
    batch
        How many points run at once.
    memory
        Bytes for the wires and the slots of one thread.
    """

    def __init__(self, program: Program, arithmetic: FloatFormat) -> None:
        tapes = program.tapes
        # The empty arrays serve a program without tapes, such as the identity.
        code = np.concatenate([np.empty(0, np.int32), *(tape.code for tape in tapes)]).view(np.uint32)
        high = np.concatenate([np.empty(0), *map(_high_parts, tapes)])
        self._low = None
        self._kernel = _run_float64
        self.cost = program.multiply_adds()
        self.batch = len(WIDE)
        self.memory = WIDE_BYTES * (program.n_wires + program.most_slots())
        if arithmetic == "float32":
            high = high.astype(np.float32)
            self._kernel = _run_float32
            self.batch = len(WIDE_FLOAT32)
        if arithmetic == "double-double":
            low_parts = [tape.neurons.weights.low()[tape.weight] for tape in tapes]
            self._low = np.concatenate([np.empty(0), *low_parts])
            self._kernel = _run_double_double
            self.cost *= _DOUBLE_DOUBLE_COST
            self.batch = len(MEDIUM)
        self._packed = _Packed(_pack_plan(program), code, high, addresses=np.zeros(len(tapes), np.int64))

        self._tapes = tapes
        self._points_so_far = 0
        self._to_compile = _points_before_compiling(program) if arithmetic == "float64" else {}
        self._compiled: list[CompiledTape] = []

    def expect(self, points: int) -> None:
        """Count points that are about to run, and compile the tapes for which that now pays."""
        self._points_so_far += points
        # Another thread may be doing the same, so each tape goes to the one that takes it off the list.
        for number, needed in self._to_compile.copy().items():
            if self._points_so_far >= needed and self._to_compile.pop(number, 0):
                tape = self._tapes[number]
                compiled = CompiledTape(tape, _high_parts(tape))
                self._compiled.append(compiled)
                self._packed.addresses[number] = compiled.address

    def run(self, x: np.ndarray, y: np.ndarray) -> None:
        """Fill ``y`` (n, outputs) with the results at the points ``x`` (n, inputs)."""
        self._kernel(self._packed, self._low, x, y)


def _points_before_compiling(program: Program) -> dict[int, float]:
    """Map each tape that is worth compiling to the number of points after which it is."""
    return {
        number: _RUNS_BEFORE_COMPILING / calls
        for number, (tape, calls) in enumerate(zip(program.tapes, program.calls_by_tape(), strict=True))
        if len(tape.code) in _COMPILED_LENGTHS and tape.n_slots <= _MOST_COMPILED_SLOTS
    }


def _high_parts(tape: Tape) -> np.ndarray:
    """Return the tape's weights in float64, with each instruction's floor in place of its mark for a ReLU."""
    high = tape.neurons.weights.high()[tape.weight]
    marks = instruction_starts(tape.code) + 1
    high[marks] = np.where(tape.weight[marks] == ONE, 0.0, -np.inf)
    return high


def _pack_plan(program: Program) -> np.ndarray:
    """Lay the program out as the top of this module shows."""
    code_start = np.cumsum([0, *(len(tape.code) for tape in program.tapes)])
    pieces = [np.array([len(program.steps), program.n_wires, program.most_slots()]), program.outputs]
    for step in program.steps:
        n_calls, n_inputs = step.reads.shape
        n_outputs = step.writes.shape[1]
        begin, end = code_start[step.tape : step.tape + 2]
        header = np.array([step.tape, begin, end, n_calls, n_inputs, n_outputs])
        pieces += [header, program.tapes[step.tape].outputs, step.reads.T.ravel(), step.writes.T.ravel()]
    return np.concatenate(pieces, dtype=np.int32)


# Each arithmetic is a kernel of its own, so that it is compiled only when it is used.


@kernel(nogil=True)
def _run_float32(packed: _Packed, low: None, x: np.ndarray, y: np.ndarray) -> None:
    _run_batches(packed, low, x, y, 1, WIDE_FLOAT32)


@kernel(nogil=True)
def _run_float64(packed: _Packed, low: None, x: np.ndarray, y: np.ndarray) -> None:
    _run_batches(packed, low, x, y, 1, WIDE)


@kernel(nogil=True)
def _run_double_double(packed: _Packed, low: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    _run_batches(packed, low, x, y, 2, MEDIUM)


@njit(inline="always")
def _run_batches(
    packed: _Packed, low: np.ndarray | None, x: np.ndarray, y: np.ndarray, planes: int, width: Any
) -> None:
    """Put each batch on the input wires, run every step tile by tile, and read the output wires."""
    plan = packed.plan
    lanes = len(width)
    wires = aligned_empty(plan[_N_WIRES] * planes * min(lanes, len(x)), packed.high.dtype)
    slots = aligned_empty(plan[_N_SLOTS] * planes * lanes, packed.high.dtype)
    for first in range(0, len(x), lanes):
        points = min(lanes, len(x) - first)
        for i in range(x.shape[1]):
            for q in range(points):
                # An input's low part is 0. With one plane, the second line overwrites the first.
                wires[(i * planes + planes - 1) * points + q] = 0.0
                wires[i * planes * points + q] = x[first + q, i]

        step = _PLAN_HEADER + y.shape[1]
        for _ in range(plan[_N_STEPS]):
            pairs_left = plan[step + _N_CALLS] * points
            call, point = 0, 0
            while pairs_left:
                if pairs_left > _MOST_NARROW_PAIRS:
                    count = min(pairs_left, lanes)
                    _run_tile(packed, low, step, wires, slots, points, call, point, count, width)
                else:
                    count = min(pairs_left, len(NARROW))
                    _run_tile(packed, low, step, wires, slots, points, call, point, count, NARROW)
                pairs_left -= count
                point += count
                while point >= points:
                    call += 1
                    point -= points
            n_outputs = plan[step + _N_OUTPUTS]
            step += _STEP_HEADER + n_outputs + plan[step + _N_CALLS] * (plan[step + _N_INPUTS] + n_outputs)

        for i in range(y.shape[1]):
            for q in range(points):
                y[first + q, i] = wires[plan[_PLAN_HEADER + i] * planes * points + q]


@inlined
def _run_tile(
    packed: _Packed,
    low: np.ndarray | None,
    step: int,
    wires: np.ndarray,
    slots: np.ndarray,
    points: int,
    call: int,
    point: int,
    count: int,
    width: Any,
) -> None:
    """Run the step at ``plan[step]`` on ``count`` pairs of a call and a point, from the given pair on."""
    plan, code, high, addresses = packed
    lanes = len(width)
    planes = 1 if low is None else 2
    n_calls = plan[step + _N_CALLS]
    n_inputs = plan[step + _N_INPUTS]
    n_outputs = plan[step + _N_OUTPUTS]
    output_slots = step + _STEP_HEADER
    reads = output_slots + n_outputs
    writes = reads + n_calls * n_inputs
    # If the tile is one call at a whole vector of points, a wire is copied in one move. Otherwise each lane is
    # copied alone: its wire is ``plan[entry]``, and its point is q.
    whole = points == lanes and point == 0

    for i in range(n_inputs):
        for plane in range(planes):
            slot = (i * planes + plane) * lanes
            entry, q = reads + i * n_calls + call, point
            if whole:
                store(slots, slot, load(wires, (plan[entry] * planes + plane) * points, width))
                continue
            # Stale lanes could hold subnormals, which are slow.
            store(slots, slot, splat(slots.dtype.type(0), width))
            for lane in range(count):
                slots[slot + lane] = wires[(plan[entry] * planes + plane) * points + q]
                entry, q = _next_pair(entry, q, points)

    address = addresses[plan[step + _TAPE]]
    if address:
        run_compiled(address, slots, lanes)
    elif low is None:
        run_plain(code, high, slots, np.int64(plan[step + _CODE_BEGIN]), plan[step + _CODE_END], width)
    else:
        run_double_double(
            code, high, low, slots, int(plan[step + _CODE_BEGIN]), plan[step + _CODE_END], width
        )

    for i in range(n_outputs):
        for plane in range(planes):
            slot = (plan[output_slots + i] * planes + plane) * lanes
            entry, q = writes + i * n_calls + call, point
            if whole:
                store(wires, (plan[entry] * planes + plane) * points, load(slots, slot, width))
                continue
            for lane in range(count):
                wires[(plan[entry] * planes + plane) * points + q] = slots[slot + lane]
                entry, q = _next_pair(entry, q, points)


@njit(inline="always")
def _next_pair(call: int, point: int, points: int) -> tuple[int, int]:
    """Go on to the next point, and after the last to the first point of the next call."""
    return (call + 1, 0) if point + 1 == points else (call, point + 1)
