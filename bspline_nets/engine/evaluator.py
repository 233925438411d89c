"""Choose an arithmetic for each point, and run the program in it.

In floating point the rounding error grows with the inputs, so a far point can need more bits than a near one.
Points are classed by a *radius* that bounds their coordinates, and each class gets the first of float64,
double-double and fixed point whose bound from `rounding` is within the tolerance.
"""

import math
from functools import cached_property

import numpy as np

from ..costs import limits
from ..support.compilation import kernel
from ..support.threads import for_chunks, thread_count
from .floats import FloatFormat, FloatMachine
from .limbs import DIGIT_BITS
from .multiprecision import FixedPointMachine
from .program import Program
from .rounding import DOUBLE_DOUBLE_BITS, FLOAT64_BITS, RoundingBound

Precision = FloatFormat | int
"""A floating-point format, or the number of bits after the point in fixed point."""

_Machine = FloatMachine | FixedPointMachine

MOST_BITS = 2**17  # A user may ask for this many. It is a cap on the cost, not a limit of the arithmetic.
_LEAST_BITS = 64  # Fixed point is never chosen with fewer, however loose the tolerance.

# A point is classed by the least of these that bounds its coordinates. Each class that occurs costs a pass over
# the program, and a wide class gives its nearer points more bits than they need. So they thin out away from 1.
_LOG_RADII = (0, 1, 2, 4, 7, 10, 14, 20, 28, 40, 64, 128, 256, 512)
_RADII = np.append(2.0 ** np.array(_LOG_RADII), np.finfo(float).max)

# These are tuning values, which change no result. Work is in multiply-adds.
_CLASSED_AT_ONCE = 2**18  # Classing takes memory for each point, so a larger batch goes block by block.
_SERIAL_WORK = 10**7  # Less than this is over before a thread has started.
_CHUNK_WORK = 10**9  # This much may pass between two chances to stop.
_CHUNKS_PER_THREAD = 4  # With several, a thread that finishes early can take over some of the others' work.


class Evaluator:
    """A program that is called on points, and is within ``tolerance`` of its exact value.

    Points whose coordinates are within ``float64_radius`` run in float64 without any analysis, because the
    network's maker has allowed for that rounding. With a radius of 0, no point does.
    """

    def __init__(self, program: Program, tolerance: float, float64_radius: float = 0) -> None:
        self.program = program
        self._n_outputs = len(program.outputs)
        self._tolerance_bits = -math.log2(tolerance)
        self._machines: dict[Precision, _Machine] = {}
        self._precisions: dict[float, Precision] = {}
        self._radii = np.union1d(_RADII, [float64_radius]) if float64_radius else _RADII
        # This grows as the bound clears further radii. While it is negative, not even the origin is within it.
        self._float64_radius = float64_radius or -1.0

    def __call__(self, x: np.ndarray, precision: Precision | None = None) -> np.ndarray:
        """Evaluate at the rows of a C-contiguous float64 array. A row that is not finite gives NaN."""
        # The common cases need no sorting of the points.
        if precision is None and _within(x, self._float64_radius):
            return self._run("float64", x)
        if precision is not None and _within(x, _RADII[-1]):
            _check_cost(self._machine(precision), len(x))
            return self._run(precision, x)
        y = np.full((len(x), self._n_outputs), np.nan)
        for start in range(0, len(x), _CLASSED_AT_ONCE):
            block = x[start : start + _CLASSED_AT_ONCE]
            for chosen, rows in self._classify(block, precision).items():
                # Taking this block as typical lets a batch that is too costly be refused at once.
                expected_points = len(rows) * len(x) // len(block)
                _check_cost(self._machine(chosen), expected_points)
                y[start + rows] = self._run(chosen, block[rows])
        return y

    def highest_precision(self, x: np.ndarray) -> Precision:
        """Return the costliest arithmetic that evaluating at ``x`` uses."""
        farthest = np.abs(x[np.isfinite(x)]).max(initial=0.0)
        radius = self._radii[np.searchsorted(self._radii, farthest)]
        return self._precision(radius)

    def cost(self, precision: Precision) -> int:
        """Return the float64 multiply-adds, or their equivalent, that one point takes."""
        return self._machine(precision).cost

    def _classify(self, x: np.ndarray, precision: Precision | None) -> dict[Precision, np.ndarray]:
        """Map each arithmetic to the rows that run in it. Rows that are not finite are left out."""
        classes = np.searchsorted(self._radii, np.abs(x).max(axis=1))
        counts = np.bincount(classes)[: len(self._radii)]  # NaN and infinity land past the last radius.
        members: dict[Precision, list[int]] = {}
        # The farthest class goes first: if float64 serves it, the nearer ones need no analysis.
        for index in np.flatnonzero(counts)[::-1]:
            chosen = precision or self._precision(self._radii[index])
            members.setdefault(chosen, []).append(index)
        return {chosen: np.flatnonzero(np.isin(classes, indices)) for chosen, indices in members.items()}

    def _precision(self, radius: float) -> Precision:
        """Return the arithmetic for points within the radius, analysing each radius only once."""
        if radius <= self._float64_radius:
            return "float64"
        if radius not in self._precisions:
            chosen = self._cheapest_precision(radius)
            if chosen == "float64":
                self._float64_radius = radius
            self._precisions[radius] = chosen
        return self._precisions[radius]

    def _cheapest_precision(self, radius: float) -> Precision:
        if not self._floats_ruled_out(radius):
            needed = self._bound.floating(radius) + self._tolerance_bits
            if needed <= FLOAT64_BITS:
                return "float64"
            if needed <= DOUBLE_DOUBLE_BITS:
                return "double-double"
        needed = max(self._bound.fixed + self._tolerance_bits, _LEAST_BITS)
        return math.ceil(needed / DIGIT_BITS) * DIGIT_BITS

    def _floats_ruled_out(self, radius: float) -> bool:
        """Return whether a smaller radius shows that this one needs fixed point, since the bound grows with it.

        The least radius would show that for all others, so it is tried once any radius has needed fixed point.
        """
        least = self._radii[0]
        chosen_so_far = self._precisions.copy().values()  # Another thread may be adding to the original.
        any_fixed = any(isinstance(chosen, int) for chosen in chosen_so_far)
        return radius > least and any_fixed and isinstance(self._precision(least), int)

    @cached_property
    def _bound(self) -> RoundingBound:
        return RoundingBound(self.program)

    def _machine(self, precision: Precision) -> _Machine:
        if precision not in self._machines:
            if isinstance(precision, int):
                self._machines[precision] = FixedPointMachine(self.program, precision)
            else:
                self._machines[precision] = FloatMachine(self.program, precision)
        return self._machines[precision]

    def _run(self, precision: Precision, x: np.ndarray) -> np.ndarray:
        """Evaluate finite points in one arithmetic, on several threads if there is enough work."""
        machine = self._machine(precision)
        n = len(x)
        little_work = machine.cost * n < _SERIAL_WORK
        if not little_work:
            _check_cost(machine, n)
            if isinstance(machine, FloatMachine):
                machine.expect(n)
        y = np.empty((n, self._n_outputs))
        # Only the float machine cuts its points into batches by itself.
        if little_work and (n <= machine.batch or isinstance(machine, FloatMachine)):
            machine.run(x, y)
        else:
            for_chunks(lambda part: machine.run(x[part], y[part]), n, _chunk_length(machine, n))
        return y


@kernel(nogil=True)
def _within(x: np.ndarray, radius: float) -> bool:
    """Return whether every entry is in [-radius, radius], which NaN is not, without allocating an array."""
    inside = True
    for value in x.reshape(-1):
        inside &= abs(value) <= radius
    return inside


def _check_cost(machine: _Machine, points: int) -> None:
    remedy = "ask for fewer points at a time, or for a network with a larger eps"
    limits.check_work(machine.cost * points, f"evaluating {points} points", remedy)
    limits.check_memory(machine.memory, "evaluating this network", "ask for a network with a larger eps")


def _chunk_length(machine: _Machine, n: int) -> int:
    """Choose how many of n points a thread takes at a time."""
    share = math.ceil(n / thread_count())
    if isinstance(machine, FixedPointMachine):
        # Each thread's share is cut into equal batches, none too large.
        n_batches = math.ceil(share / machine.batch)
        return math.ceil(share / n_batches)
    if share <= machine.batch:
        return share
    # A whole number of batches leaves no lane empty.
    wanted = min(share // _CHUNKS_PER_THREAD, _CHUNK_WORK // machine.cost + 1)
    return math.ceil(wanted / machine.batch) * machine.batch
