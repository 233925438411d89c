"""Turn sums of compact folds into squares.

Write F_0 = |u| and F_(j+1) = b_j for the neurons of `compact.algebra.arithmetic`. None is negative, and for every u

    Square(u, m) = 2^-m F_0 + 2 sum_(j<m) (2^-j - 2^-m) F_(j+1).

A network has these weights times a factor, rounded. What the rounding leaves over is kept, as noise. Folds that have
other weights are written out as the ReLUs that they are.

The sum grows in an *accumulator*, a neuron relu(z) whose z has only the first few terms. That ReLU is meant to change
nothing. It is replaced by z + relu(-z), and the *deficit* relu(-z) is bounded by the sum's negative parts.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from gmpy2 import mpq

from .circuit import Circuit, Range
from .forms import ONE, ZERO, Form, combined
from .nodes import Deficit, Fold, Noise
from .steps import MOST_FOLDS

_ROUNDED = mpq(1, 2**20)  # A weight may be off by this share of the factor, which covers float32's rounding.
# A deficit below this share of the factors is noise, and is not bounded cell by cell.
_NEGLIGIBLE = mpq(1, 2**44)


class _Sum(NamedTuple):
    """``factor`` times the first terms of Square(unit, folds), or all of them, plus the left-over folds."""

    unit: int
    folds: int
    factor: mpq
    is_whole: bool
    left_over: Form


class Sawteeth:
    """Forms that may have folds among their terms, over one circuit."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._written: dict[Form, list[tuple[Form, Form]]] = {}

    def fold(self, unit: Form, index: int) -> Form:
        """Give F_index of a unit."""
        circuit = self._circuit
        unit = circuit.gathered(self.settled(unit))
        if not unit.terms:
            return self._written_out(unit, index)
        # Every fold is even in its unit, so a unit and its negative share theirs.
        node = circuit.node_of(unit if unit.leading_weight() > 0 else unit.scaled(-ONE))
        # The first fold takes any |u| to at most 1/2, and each later one halves that.
        largest = circuit.ranges[node].magnitude if index <= 1 else mpq(1, 2**index)
        return Form.of(circuit.add(Fold(node, index), Range(ZERO, largest)))

    def settled(self, form: Form) -> Form:
        """Rewrite a form without folds."""
        rest, by_unit = self._split(form)
        parts = [(ONE, rest)]
        left_over = []
        for unit, weights in by_unit.items():
            found = self._as_sum(unit, weights)
            if found and found.is_whole:
                parts.append((found.factor, self._circuit.square(unit, found.folds)))
                left_over.append((ONE, found.left_over))
            else:
                unit_form = self._circuit.form_of(unit)
                parts += [
                    (weight, self._written_out(unit_form, index)) for index, (_, weight) in weights.items()
                ]
        return combined([*parts, (ONE, self._noise(combined(left_over)))]) if by_unit else form

    def relu(self, form: Form) -> Form:
        """Apply the ReLU."""
        rest, by_unit = self._split(form)
        sums = [found for unit, weights in by_unit.items() if (found := self._as_sum(unit, weights))]
        if len(sums) == len(by_unit) and not all(found.is_whole for found in sums):
            return self._accumulator(form, rest, sums)
        return self._circuit.relu(self.settled(form))

    def _split(self, form: Form) -> tuple[Form, dict[int, dict[int, tuple[int, mpq]]]]:
        """Take out the folds. List each one's node and weight, by its unit and then its index."""
        others = []
        by_unit: dict[int, dict[int, tuple[int, mpq]]] = defaultdict(dict)
        for node, weight in form.terms:
            if isinstance(fold := self._circuit.nodes[node], Fold):
                by_unit[fold.unit][fold.index] = (node, weight)
            else:
                others.append((node, weight))
        return Form(form.constant, tuple(others)), by_unit

    def _as_sum(self, unit: int, weights: dict[int, tuple[int, mpq]]) -> _Sum | None:
        """Read one unit's folds as the start of a square, if they are. The first two weights decide which square."""
        last = len(weights) - 1
        if last < 1 or max(weights) != last:
            return None
        first_weight = weights[0][1]
        factor = first_weight + weights[1][1] / 2
        folds = math.floor(factor / first_weight * 3 / 2).bit_length() - 1
        if factor / first_weight < 1 or not last <= folds <= MOST_FOLDS:
            return None

        cell = mpq(1, 2**folds)
        left_over = []
        for index, (node, weight) in weights.items():
            ideal = 2 * (mpq(2, 2**index) - cell) if index else cell
            if abs(weight / factor - ideal) > _ROUNDED:
                return None
            left_over.append((weight - factor * ideal, Form.of(node)))
        return _Sum(unit, folds, factor, is_whole=last == folds, left_over=combined(left_over))

    def _noise(self, folds: Form) -> Form:
        if not folds.terms:
            return folds
        scale = folds.leading_weight()
        definition = folds.scaled(1 / scale)
        node = self._circuit.add(Noise(definition), self._circuit.range_of(definition))
        return Form.of(node).scaled(scale)

    def _accumulator(self, z: Form, rest: Form, sums: list[_Sum]) -> Form:
        """Write relu(z) as z plus a deficit, where z is the rest plus the sums."""
        circuit = self._circuit
        # The first terms of a square add up to at least 0, and at most the square.
        negative = [(-own.factor, circuit.square(own.unit, own.folds)) for own in sums if own.factor < 0]
        least_left_over = sum((circuit.range_of(own.left_over).lo for own in sums), ZERO)
        # An earlier deficit in z only raises it.
        earlier = [(node, w) for node, w in rest.terms if w > 0 and self._is_deficit(node)]
        rest = Form(rest.constant, tuple(term for term in rest.terms if term not in earlier))
        limit = circuit.gathered(combined([(-ONE, rest), *negative], -least_left_over))

        # For an earlier deficit s, s + relu(-(z' + s)) = max(s, -z'). So one deficit can take the place of both.
        definition = z
        for node, weight in earlier:
            before = circuit.nodes[node]
            if weight == 1 and isinstance(before, Deficit):
                limit_before = circuit.form_of(before.limit)
                if limit_before.terms == limit.terms:
                    limit = max(limit, limit_before)
                    z = combined([(ONE, z), (-ONE, Form.of(node))])
                    break

        largest = circuit.range_of(limit).hi
        if largest <= 0:
            return z
        bounds = Range(ZERO, largest)
        if largest <= _NEGLIGIBLE * max(abs(own.factor) for own in sums):
            deficit = circuit.add(Noise((Deficit, definition)), bounds)
        else:
            deficit = circuit.add(Deficit(circuit.node_of(limit), definition), bounds)
        return combined([(ONE, z), (ONE, Form.of(deficit))])

    def _is_deficit(self, node: int) -> bool:
        return isinstance(self._circuit.nodes[node], Deficit | Noise) and self._circuit.ranges[node].lo >= 0

    def _written_out(self, unit: Form, index: int) -> Form:
        """Build F_index from ReLUs. Entry j of a unit's list has a_j and F_j."""
        relu = self._circuit.relu
        if unit not in self._written:
            magnitude = combined([(ONE, relu(unit)), (ONE, relu(unit.scaled(-ONE)))])
            self._written[unit] = [(magnitude, magnitude)]
        folds = self._written[unit]
        while len(folds) <= index:
            a, _ = folds[-1]
            b = relu(a.scaled(ONE, plus=-mpq(1, 2 ** len(folds))))
            folds.append((relu(combined([(ONE, a), (-2 * ONE, b)])), b))
        return folds[index][1]
