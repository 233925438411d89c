"""Which tape runs on which wires, and when."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .tape import HEADER, Tape, instruction_starts


class Step(NamedTuple):
    """Calls of one tape that do not depend on each other; ``reads`` and ``writes`` have a row per call."""

    tape: int
    reads: np.ndarray
    writes: np.ndarray


class Program(NamedTuple):
    """Steps in order. The inputs are on the first wires."""

    tapes: Sequence[Tape]
    steps: Sequence[Step]
    n_inputs: int
    n_wires: int
    outputs: np.ndarray

    @classmethod
    def link(
        cls, tapes: Sequence[Tape], steps: Sequence[Step], n_inputs: int, outputs: np.ndarray
    ) -> "Program":
        """Renumber wires that are each written once, so that a dead wire's place is used again."""
        n_values = n_inputs + sum(step.writes.size for step in steps)
        last_use = np.full(n_values, -1)
        for i, step in enumerate(steps):
            last_use[step.writes] = last_use[step.reads] = i
        last_use[outputs] = len(steps)
        by_death = np.argsort(last_use, kind="stable")
        deaths = np.searchsorted(last_use[by_death], np.arange(len(steps) + 1))

        wire = np.arange(n_values, dtype=np.int32)
        free: list[int] = []
        n_wires, linked = n_inputs, []
        for i, step in enumerate(steps):
            shortfall = max(0, step.writes.size - len(free))
            free.extend(range(n_wires, n_wires + shortfall))
            n_wires += shortfall
            wire[step.writes.ravel()] = free[-step.writes.size :]
            del free[-step.writes.size :]
            linked.append(Step(step.tape, wire[step.reads], wire[step.writes]))
            free.extend(wire[by_death[deaths[i] : deaths[i + 1]]].tolist())
        return cls(tapes, linked, n_inputs, n_wires, wire[outputs])

    def multiply_adds(self) -> int:
        """The terms and biases that one point costs."""
        cost = [len(tape.code) - (HEADER - 1) * len(instruction_starts(tape.code)) for tape in self.tapes]
        return sum(cost[step.tape] * len(step.reads) for step in self.steps)
