"""Follow a one-input network's linear pieces through its neurons, in exact rational arithmetic.

On an interval [lo, hi] each neuron is a piecewise linear function of x. A weighted sum of such functions has the kinks
of its terms, and a ReLU adds a kink wherever the sum crosses 0 and removes those where it is negative.
"""

from itertools import pairwise
from typing import NamedTuple

from gmpy2 import mpq

from ...costs import TooCostly
from ...engine.neurons import Neurons
from ...engine.program import Program

# Each piece is a few rationals in a dictionary, so these limits bound both the time and the memory.
MOST_PIECES = 400_000  # of one neuron
MOST_PIECES_IN_ALL = 5_000_000

_ZERO = mpq(0)


class TooManyPieces(TooCostly):
    """The pieces pass a limit."""


class Polyline(NamedTuple):
    """The function ``value + slope (x - lo)``, plus ``change * relu(x - kink)`` for each kink inside the interval."""

    value: mpq
    slope: mpq
    kinks: dict[mpq, mpq]  # from a kink's place to its change of slope

    def vertices(self, lo: mpq, hi: mpq) -> tuple[list[mpq], list[mpq]]:
        """List the ends and the kinks in order, and the function's values there."""
        xs = [lo, *sorted(self.kinks), hi]
        ys = [self.value]
        slope = self.slope
        for left, right in pairwise(xs):
            ys.append(ys[-1] + slope * (right - left))
            slope += self.kinks.get(right, _ZERO)
        return xs, ys

    def relu(self, lo: mpq, hi: mpq) -> Polyline:
        """Apply the ReLU, in one sweep from lo to hi. A piece is *active* where the function is positive."""
        x, y = lo, self.value
        slope = self.slope
        starts_active = y > 0 or (y == 0 and slope > 0)
        active = starts_active
        kinks = {}
        for kink, change in [*sorted(self.kinks.items()), (hi, _ZERO)]:
            y_at_kink = y + slope * (kink - x)
            crosses_zero = y_at_kink < 0 if active else y_at_kink > 0
            if crosses_zero:
                kinks[x - y / slope] = abs(slope)
                active = not active

            next_slope = slope + change
            if y_at_kink == 0:  # the kink itself may switch the neuron
                kept_change = max(next_slope, _ZERO) - (slope if active else _ZERO)
                active = next_slope > 0
            else:
                kept_change = change if active else _ZERO
            if kept_change and kink != hi:
                kinks[kink] = kept_change
            x, y = kink, y_at_kink
            slope = next_slope
        if starts_active:
            return Polyline(self.value, self.slope, kinks)
        return Polyline(_ZERO, _ZERO, kinks)


def follow(program: Program, lo: mpq, hi: mpq, most: int = MOST_PIECES_IN_ALL) -> list[Polyline]:
    """Give each of the program's outputs on [lo, hi], unless the neurons have more than ``most`` pieces in all."""
    follower = _Follower(lo, hi, most)
    weights = [tape.neurons.weights.rationals() for tape in program.tapes]
    wires = {0: Polyline(value=lo, slope=mpq(1), kinks={})}
    for step in program.steps:
        neurons = program.tapes[step.tape].neurons
        for reads, writes in zip(step.reads.tolist(), step.writes.tolist(), strict=True):
            outputs = follower.through(neurons, weights[step.tape], [wires[wire] for wire in reads])
            wires.update(zip(writes, outputs, strict=True))
    return [wires[wire] for wire in program.outputs]


class _Follower:
    """Runs groups of neurons on polylines, and counts the pieces of all of them against the limits."""

    def __init__(self, lo: mpq, hi: mpq, most: int) -> None:
        self._lo, self._hi = lo, hi
        self._most = most
        self._pieces = 0

    def through(self, neurons: Neurons, weights: list[mpq], inputs: list[Polyline]) -> list[Polyline]:
        """Give the neurons' outputs. A neuron's polyline is dropped after its last use, to save memory."""
        start, source, weight, bias, has_relu = (array.tolist() for array in neurons.rows)
        outputs = neurons.outputs.tolist()
        last_term = {neuron: term for term, neuron in enumerate(source)}
        last_term |= dict.fromkeys(outputs, -1)  # outputs are never dropped
        lines = dict(enumerate(inputs))
        for row in range(len(inputs), len(bias)):
            terms = []
            for term in range(start[row], start[row + 1]):
                terms.append((weights[weight[term]], lines[source[term]]))
                if last_term[source[term]] == term:
                    del lines[source[term]]
            total = weighted_sum(terms, weights[bias[row]])
            self._count(len(total.kinks) + 1)
            lines[row] = total.relu(self._lo, self._hi) if has_relu[row] else total
        return [lines[neuron] for neuron in outputs]

    def _count(self, pieces: int) -> None:
        self._pieces += pieces
        if pieces > MOST_PIECES or self._pieces > self._most:
            raise TooManyPieces(
                f"the network has too many linear pieces to follow: the limits are {MOST_PIECES:,} for one neuron and "
                f"{self._most:,} for all; certify a shorter interval, or a network with a larger eps"
            )


def weighted_sum(terms: list[tuple[mpq, Polyline]], bias: mpq) -> Polyline:
    """Add up polylines on one interval, each with its weight."""
    value = bias
    slope = _ZERO
    kinks: dict[mpq, mpq] = {}
    for weight, line in terms:
        value += weight * line.value
        slope += weight * line.slope
        if kinks:
            for kink, change in line.kinks.items():
                if total := kinks.pop(kink, _ZERO) + weight * change:  # kinks that cancel are dropped
                    kinks[kink] = total
        elif weight == 1:  # a copy hashes no rational again
            kinks = dict(line.kinks)
        else:
            kinks = {kink: weight * change for kink, change in line.kinks.items()}
    return Polyline(value, slope, kinks)
