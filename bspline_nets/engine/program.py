"""A whole network as a program: which tape runs on which wires, and when.

Wires carry values from one leaf to the next, as slots do within a leaf.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .tape import Tape


class Step(NamedTuple):
    """Calls of one tape that do not depend on each other.

    ``tape`` is an index into the program's tapes. ``reads`` (calls, inputs) and ``writes`` (calls, outputs)
    are numbers of wires.
    """

    tape: int
    reads: np.ndarray
    writes: np.ndarray


class Program(NamedTuple):
    """Steps in the order in which they run. The inputs are on the first wires, and the results on ``outputs``."""

    tapes: Sequence[Tape]
    steps: Sequence[Step]
    n_inputs: int
    n_wires: int
    outputs: np.ndarray

    @classmethod
    def link(
        cls, tapes: Sequence[Tape], steps: Sequence[Step], n_inputs: int, outputs: np.ndarray
    ) -> Program:
        """Make a program that needs few wires, from steps that give each value a wire of its own.

        A wire is used again once its value has been read for the last time.
        """
        n_values = n_inputs + sum(step.writes.size for step in steps)
        last_used = _last_used_by_step(steps, n_values, outputs)
        wire_of = np.arange(n_values, dtype=np.int32)
        n_wires = n_inputs
        free: list[int] = []
        linked = []
        for step, finished in zip(steps, last_used, strict=True):
            needed = step.writes.size
            shortfall = max(0, needed - len(free))
            free.extend(range(n_wires, n_wires + shortfall))
            n_wires += shortfall
            wire_of[step.writes.ravel()] = free[-needed:]
            del free[-needed:]
            linked.append(Step(step.tape, wire_of[step.reads], wire_of[step.writes]))
            free.extend(wire_of[finished].tolist())
        return cls(tapes, linked, n_inputs, n_wires, wire_of[outputs])

    def calls_by_tape(self) -> list[int]:
        """Count how often one point runs each tape."""
        calls = [0] * len(self.tapes)
        for step in self.steps:
            calls[step.tape] += len(step.reads)
        return calls

    def multiply_adds(self) -> int:
        """Count the terms and biases that one point costs."""
        return sum(
            tape.multiply_adds() * calls for tape, calls in zip(self.tapes, self.calls_by_tape(), strict=True)
        )

    def most_slots(self) -> int:
        """Return a number of slots that is enough for each of the tapes."""
        return max((tape.n_slots for tape in self.tapes), default=0)


def _last_used_by_step(steps: Sequence[Step], n_values: int, outputs: np.ndarray) -> list[np.ndarray]:
    """List for each step the values that it is the last to use. The outputs outlive every step."""
    last_use = np.full(n_values, -1)
    for i, step in enumerate(steps):
        last_use[step.writes] = i
        last_use[step.reads] = i
    last_use[outputs] = len(steps)
    by_last_use = np.argsort(last_use, kind="stable")
    start = np.searchsorted(last_use[by_last_use], np.arange(len(steps) + 1))
    return [by_last_use[start[i] : start[i + 1]] for i in range(len(steps))]
