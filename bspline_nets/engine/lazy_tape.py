"""Run a sawtooth's tape in fixed point, and put off the carries.

Nearly all the work of a literal network is in one multiplier, whose weights are 1, 1/2 and 1/4 and whose values are
small. `digit_tape` spends most of its time on carries, which such a tape seldom needs. So here a number is a sum of a
few long *parts*, each a float64. Part k starts as a whole multiple of its *grid*, ``2**(PART_BITS * k)`` units of the
last digit, and is below the next grid. An instruction treats each part on its own, with no carry. That is exact for as
long as the parts fit their 53 bits. `_untidy_instructions` finds from the weights when they soon might not, and there
the number is *tidied*: each part passes its high bits up and its low bits down.

Only tidying rounds, by at most half a unit. With the rounding of its bias, an instruction is therefore wrong by under
two units, as in `digit_tape`.

A ReLU needs the sign of an untidy number. Adding the parts in float64, from the top down, gives it: a partial sum is
either exact, or so large that all the lower parts cannot change its sign.

Part k of slot i is vector ``i * n_parts + k`` of ``slots``.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.tuple import tuple_setitem

from ..support.compilation import inlined, kernel, subroutine
from .lanes import PAIRED, aligned_empty, copies, if_greater, load, multiply_add, splat, store
from .limbs import DIGIT_BITS, to_rows
from .neurons import ONE
from .tape import HEADER, Tape, instruction_starts

# `_regroup` shifts a part by less than a digit, and the result must fit an int64.
PART_BITS = 63 - DIGIT_BITS
_PART_BASE = 2.0**PART_BITS
# A part may grow by so many bits, at both ends together. One of float64's 53 is kept back, because a tidy part can
# pass its base by a little.
_SPARE_BITS = 53 - PART_BITS - 1
# A number is tidied once it leaves fewer of those for the next instruction. The first margin that suffices is taken.
_MARGINS = 2, 4, 6
_WHOLE_BITS = (
    3  # The parts hold numbers up to 4, and a sign. A call with a larger value is left to `digit_tape`.
)
_MOST_PARTS = 12  # Each count is compiled separately, and more would be far past the processor's registers.

# Near this many grids, the floats are exactly the multiples of the grid. So adding it and taking it off again rounds.
_ROUNDER = 1.5 * 2.0**52


class LazyTape(NamedTuple):
    """A tape whose numbers have ``len(parts)`` parts. That is a tuple, so that the count is compiled in.

    ``code`` is laid out as in `Tape`, and ``weight`` runs beside it with the terms' weights. An instruction's header
    there has 1 if its result is to be tidied, and then its *floor*, which is 0 for a ReLU and -inf for none.
    Instruction i has the bias ``bias[i]``, in parts.
    """

    code: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    outputs: np.ndarray
    n_slots: int
    parts: tuple[int, ...]

    @classmethod
    def expand(cls, tape: Tape, fraction: int) -> LazyTape | None:
        """Prepare a tape for numbers with ``fraction`` digits after the point, or return None if it is unsuited."""
        n_parts = math.ceil((fraction * DIGIT_BITS + _WHOLE_BITS) / PART_BITS)
        weights = tape.neurons.weights
        heads = instruction_starts(tape.code)
        is_term = np.ones(len(tape.code), bool)
        is_term[heads[:, None] + np.arange(HEADER)] = False
        weight = weights.high()[tape.weight]
        inexact = weights.tag[tape.weight[is_term]].any() or not weight[is_term].all()
        too_large = abs(weight[heads]).max(initial=0) > 2 or np.isinf(weight).any()
        if n_parts > _MOST_PARTS or inexact or too_large:
            return None
        attempts = (_untidy_instructions(tape, weight, margin) for margin in _MARGINS)
        untidy = next((attempt for attempt in attempts if attempt is not None), None)
        if untidy is None:
            return None

        weight[heads] = untidy
        weight[heads + 1] = np.where(tape.weight[heads + 1] == ONE, 0.0, -np.inf)
        bias_digits = to_rows(weights, tape.weight[heads], fraction, fraction + 2)
        bias = _in_parts(bias_digits, n_parts) * _PART_BASE ** np.arange(n_parts)
        return cls(tape.code.view(np.uint32), weight, bias, tape.outputs, tape.n_slots, (0,) * n_parts)


class _Growth(NamedTuple):
    """How far a number's parts may be from tidy: by a factor in size, and by so many bits below their grids."""

    factor: float
    low_bits: int

    def bits(self) -> float:
        return math.log2(max(self.factor, 1)) + self.low_bits


_TIDY = _Growth(1.0, 0)


def _untidy_instructions(tape: Tape, weight: np.ndarray, margin: int) -> list[bool] | None:
    """Say for each instruction whether to tidy its result, or return None if one might not be exact even so."""
    code = tape.code.tolist()
    growth = [_TIDY] * tape.n_slots
    untidy = []
    for p in instruction_starts(tape.code).tolist():
        factor = 1.0 if tape.neurons.weights.mantissa[tape.weight[p]] else 0.0  # This is the bias's.
        low_bits = 0
        for e in range(p + HEADER, p + HEADER + code[p + 1]):
            source = growth[code[e]]
            _, denominator = weight[e].as_integer_ratio()
            factor += abs(weight[e]) * source.factor
            low_bits = max(low_bits, source.low_bits + denominator.bit_length() - 1)
        result = _Growth(factor, low_bits)
        if result.bits() > _SPARE_BITS:
            return None
        untidy.append(result.bits() > _SPARE_BITS - margin)
        growth[code[p]] = _TIDY if untidy[-1] else result
    return untidy


@kernel()
def _in_parts(rows: np.ndarray, n_parts: int) -> np.ndarray:
    """Write each row of digits in parts, as whole multiples of their grids."""
    parts = np.zeros((len(rows), n_parts), np.int64)
    for i in range(len(rows)):
        _regroup(rows[i], DIGIT_BITS, parts[i], PART_BITS)
    return parts


@subroutine(_nrt=False)
def _regroup(source: np.ndarray, source_bits: int, target: np.ndarray, target_bits: int) -> bool:
    """Write a number in balanced digits of another length, and return whether they hold all of it."""
    half = 1 << (target_bits - 1)
    pending = 0  # This is what has been read and not yet written, in units of the next digit to write.
    pending_bits = 0
    read = 0
    for k in range(len(target)):
        while pending_bits < target_bits and read < len(source):
            pending += int(source[read]) << pending_bits
            pending_bits += source_bits
            read += 1
        digit = ((pending + half) & (2 * half - 1)) - half
        target[k] = digit
        pending = (pending - digit) >> target_bits
        pending_bits -= target_bits
    unread = source[read:]
    for k in range(len(unread)):
        pending |= unread[k]
    return pending == 0


@kernel(nogil=True)
def run_lazily(tape: LazyTape, pool: np.ndarray, reads: np.ndarray, results: np.ndarray) -> np.ndarray:
    """Run the tape as `digit_tape.run_tape` does. Return which calls had a value too large, and so have no result."""
    lanes = len(PAIRED)
    n_parts = len(tape.parts)
    n_digits = n_parts * PART_BITS // DIGIT_BITS + 2  # These hold any result, and the higher ones stay 0.
    slots = aligned_empty(tape.n_slots * n_parts * lanes)
    overflow = aligned_empty(lanes)
    parts = np.zeros(n_parts, np.int64)
    left_out = np.zeros(len(reads), np.bool_)

    for first in range(0, len(reads), lanes):
        count = min(lanes, len(reads) - first)
        for i in range(reads.shape[1]):
            for lane in range(lanes):
                call = first + min(lane, count - 1)  # Spare lanes repeat the last call.
                if not _regroup(pool[reads[call, i]], DIGIT_BITS, parts, PART_BITS):
                    left_out[call] = True
                grid = 1.0
                for k in range(n_parts):
                    slots[_position(i, k, n_parts) + lane] = parts[k] * grid
                    grid *= _PART_BASE

        store(overflow, 0, _run_instructions(tape, slots))

        for lane in range(count):
            if overflow[lane]:
                left_out[first + lane] = True
            for i, slot in enumerate(tape.outputs):
                per_grid = 1.0
                for k in range(n_parts):
                    parts[k] = slots[_position(slot, k, n_parts) + lane] * per_grid
                    per_grid /= _PART_BASE
                _regroup(parts, PART_BITS, results[first + lane, i, :n_digits], DIGIT_BITS)
    return left_out


@inlined
def _run_instructions(tape: LazyTape, slots: np.ndarray) -> Any:
    """Run the whole tape and tidy its outputs. Return a vector that is not 0 in the lanes that overflowed."""
    code = tape.code
    n_parts = len(tape.parts)
    zero = splat(0.0, PAIRED)
    overflow = zero
    total = copies(zero, tape.parts)
    p = 0
    # The indices are unsigned, so that numba does not check them for wraparound.
    for row in range(len(tape.bias)):
        for k in range(n_parts):
            total = tuple_setitem(total, k, splat(tape.bias[row, k], PAIRED))
        end = int(p + HEADER + np.int64(code[np.uint64(p + 1)]))
        for e in range(p + HEADER, end):
            weight = splat(tape.weight[np.uint64(e)], PAIRED)
            source = code[np.uint64(e)]
            for k in range(n_parts):
                part = load(slots, _position(source, k, n_parts), PAIRED)
                total = tuple_setitem(total, k, multiply_add(weight, part, total[k]))

        value = total[n_parts - 1]
        for k in range(n_parts - 2, -1, -1):
            value = value + total[k]
        floor = tape.weight[np.uint64(p + 1)]
        target = code[np.uint64(p)]
        for k in range(n_parts):
            store(slots, _position(target, k, n_parts), if_greater(value, floor, total[k], zero))
        if tape.weight[np.uint64(p)]:
            overflow = _tidy(slots, np.int64(target), n_parts, overflow)
        p = end

    for slot in tape.outputs:
        overflow = _tidy(slots, np.int64(slot), n_parts, overflow)
    return overflow


@inlined
def _tidy(slots: np.ndarray, slot: int, n_parts: int, overflow: Any) -> Any:
    """Bring each part of a slot back between its grid and the next. Add to ``overflow`` what passes the top."""
    kept = splat(0.0, PAIRED)  # This is the part below, which waits for the low bits of this one.
    carry = kept
    grid = 1.0
    for k in range(n_parts):
        part = load(slots, _position(slot, k, n_parts), PAIRED)
        high = _rounded(part, grid * _PART_BASE)
        rest = part - high
        middle = _rounded(rest, grid)
        if k:
            store(slots, _position(slot, k - 1, n_parts), kept + (rest - middle))
        kept = middle + carry
        carry = high
        grid *= _PART_BASE
    store(slots, _position(slot, n_parts - 1, n_parts), kept)
    return if_greater(carry * carry, 0.0, 1.0, overflow)


@njit(inline="always")
def _position(slot: int, k: int, n_parts: int) -> int:
    """Return where part k of a slot begins."""
    return (slot * n_parts + k) * len(PAIRED)


@njit(inline="always")
def _rounded(value: Any, grid: float) -> Any:
    """Round to the nearest multiple of a power of two."""
    return (value + _ROUNDER * grid) - _ROUNDER * grid
