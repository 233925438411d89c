"""A leaf as a list of instructions, which a kernel can run from start to end.

An instruction computes one neuron and puts its value in a *slot*. A slot is used again once its value has been
read for the last time, so even a wide leaf needs few slots, and they stay in the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from ..support.compilation import kernel
from .neurons import ONE, ZERO, Neurons, Rows
from .ordering import count_uses, depth_first, interleaved

HEADER = 2  # An instruction has this many entries before its terms.
# A longer sum is cut into pieces, each of which continues from the last, so that its sources need not all be
# alive at once. A smaller value needs fewer slots and more instructions. `rounding.DOUBLE_DOUBLE_BITS` relies on it.
LONGEST_SUM = 8

# These are tuning values, which change the speed and no result. Wider windows hide more of the wait for each
# neuron, but need more slots. The first window holds any whole leaf.
_WINDOWS = (2**31, 1024, 256, 64)
# With `lanes.WIDE` vectors these take 18 or 36 KiB, about the size of a first-level cache.
_CACHED_SLOTS = 72
_SLOT_GROWTH = 9 / 8  # A leaf that needs more than those even depth first may take this many times as many.
_MOST_INTERLEAVED = 2**22  # Each window costs a sort and a pass, which is not spent on this many neurons.


class Tape(NamedTuple):
    """Instructions over numbered slots. The inputs are in the first slots, and the results in ``outputs``.

    ``code`` and ``weight`` run side by side, and ``weight`` holds indices into ``neurons.weights``. The
    instruction at position p is laid out like this::

        position   p                p + 1                       p + HEADER, ...
        code       slot to write    number of terms             each term's slot
        weight     bias             ONE for a ReLU, else ZERO   each term's weight
    """

    code: np.ndarray
    weight: np.ndarray
    n_slots: int
    outputs: np.ndarray
    neurons: Neurons

    @classmethod
    def plan(cls, neurons: Neurons) -> Tape:
        """Write the neurons down in the most interleaved order whose slots stay in the cache."""
        rows, renumbered = _split_long_rows(neurons.rows)
        outputs = renumbered[neurons.outputs]
        uses = count_uses(rows, outputs)

        def in_order(order: np.ndarray) -> Tape:
            code, weight, slot, n_slots = _emit(neurons.n_inputs, rows, order, uses.copy())
            return cls(code, weight, n_slots, slot[outputs], neurons)

        order = depth_first(neurons.n_inputs, rows, outputs, uses)
        narrowest = in_order(order)
        if len(order) >= _MOST_INTERLEAVED:
            return narrowest
        most_slots = max(_CACHED_SLOTS, _SLOT_GROWTH * narrowest.n_slots)
        for window in _WINDOWS:
            tape = in_order(interleaved(order, window))
            if tape.n_slots <= most_slots:
                return tape
        return narrowest

    def multiply_adds(self) -> int:
        """Count the terms and the biases."""
        n_instructions = len(instruction_starts(self.code))
        n_terms = len(self.code) - HEADER * n_instructions
        return n_terms + n_instructions


@kernel()
def instruction_starts(code: np.ndarray) -> np.ndarray:
    """Return the position of each instruction in a tape's ``code``."""
    starts = np.empty(len(code) // HEADER, np.int64)
    count = 0
    p = 0
    while p < len(code):
        starts[count] = p
        count += 1
        p += HEADER + code[p + 1]
    return starts[:count]


@kernel()
def _split_long_rows(old: Rows) -> tuple[Rows, np.ndarray]:
    """Cut each sum after every `LONGEST_SUM` terms, and return the new rows and each old neuron's new index.

    The first piece has the bias, and the last has the ReLU.
    """
    n = len(old.bias)
    most_cuts = len(old.source) // LONGEST_SUM
    start = np.zeros(n + most_cuts + 1, np.int32)
    source = np.empty(len(old.source) + most_cuts, np.int32)
    weight = np.empty(len(old.source) + most_cuts, np.int32)
    bias = np.zeros(n + most_cuts, np.int32)
    relu = np.zeros(n + most_cuts, np.bool_)
    renumbered = np.empty(n, np.int32)
    count = 0
    end = 0
    for row in range(n):
        bias[count] = old.bias[row]
        for e in range(old.start[row], old.start[row + 1]):
            written = e - old.start[row]
            if written > 0 and written % LONGEST_SUM == 0:
                # This piece ends here, and becomes the first term of the next.
                start[count + 1] = end
                source[end] = count
                weight[end] = ONE
                count += 1
                end += 1
            source[end] = renumbered[old.source[e]]
            weight[end] = old.weight[e]
            end += 1
        start[count + 1] = end
        relu[count] = old.relu[row]
        renumbered[row] = count
        count += 1
    return Rows(start[: count + 1], source[:end], weight[:end], bias[:count], relu[:count]), renumbered


@kernel()
def _emit(
    n_inputs: int, rows: Rows, order: np.ndarray, uses_left: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return a tape's ``code`` and ``weight`` for this order, each neuron's slot, and the number of slots."""
    code = np.empty(HEADER * len(order) + len(rows.source), np.int32)
    weight = np.empty_like(code)
    slot = np.arange(len(uses_left)).astype(np.int32)
    n_slots = n_inputs
    free = np.empty_like(slot)
    n_free = 0
    p = 0
    for row in order:
        # The slot is taken before the sources' are freed, as fixed point writes digits while it still reads.
        if n_free:
            n_free -= 1
            slot[row] = free[n_free]
        else:
            slot[row] = n_slots
            n_slots += 1
        code[p] = slot[row]
        code[p + 1] = rows.start[row + 1] - rows.start[row]
        weight[p] = rows.bias[row]
        weight[p + 1] = ONE if rows.relu[row] else ZERO
        p += HEADER
        for e in range(rows.start[row], rows.start[row + 1]):
            neuron = rows.source[e]
            code[p] = slot[neuron]
            weight[p] = rows.weight[e]
            p += 1
            uses_left[neuron] -= 1
            if uses_left[neuron] == 0:
                free[n_free] = slot[neuron]
                n_free += 1
    return code[:p].copy(), weight[:p].copy(), slot, n_slots
