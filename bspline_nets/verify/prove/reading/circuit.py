"""A circuit: numbered nodes, each with a range that holds its values on the whole box.

All the arithmetic here is exact, and ranges are rounded outwards. Equal nodes are one node. Whatever is piecewise
linear in one value becomes a single table of that value, so that hinges which cancel are gone before any is bounded.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gmpy2 import mpq

from ....costs import TooCostly
from ..pieces import Polyline, weighted_sum
from .forms import ONE, ZERO, Form, combined
from .nodes import Input, Known, Node, Product, Square, Sum, Table

LARGEST_KNOWN = 2.0**500  # A target's function is taken to be at most this, which each cell then checks.

_MOST_SIZE = 2_000_000  # This limits the terms and kinks of all nodes, and so the time that reading takes.
_MOST_KINKS = 256  # A table with more is not folded again, since each ReLU could double them.
_RANGE_BITS = 128  # An end of a range keeps so many, or else each product would double its length.


class Range(NamedTuple):
    """The least and the greatest value, or bounds on them."""

    lo: mpq
    hi: mpq

    @property
    def magnitude(self) -> mpq:
        """The largest absolute value."""
        return max(-self.lo, self.hi)


class Circuit:
    """Nodes over the box with the corners lo and hi. Its methods take forms and return forms.

    Attributes
    ----------
    inputs
        The form of each coordinate. One that cannot vary is a constant.
    nodes, ranges
        Each node, and its range.
    """

    def __init__(self, lo: Iterable[float], hi: Iterable[float]) -> None:
        self.nodes: list[Node] = []
        self.ranges: list[Range] = []
        self._numbers: dict[Node, int] = {}
        self._size = 0
        self.inputs = []
        for axis, ends in enumerate(zip(map(mpq, lo), map(mpq, hi), strict=True)):
            is_fixed = ends[0] == ends[1]
            self.inputs.append(Form(ends[0]) if is_fixed else Form.of(self.add(Input(axis), Range(*ends))))

    def add(self, node: Node, bounds: Range, size: int = 1) -> int:
        """Give a node its number. The caller vouches for its range."""
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
            self.ranges.append(Range(-_rounded_up(-bounds.lo), _rounded_up(bounds.hi)))
            self._size += size
        if self._size > _MOST_SIZE:
            raise TooCostly(
                f"the network has more than {_MOST_SIZE:,} distinct terms and kinks, which a proof cannot follow; "
                "certify one of its blocks, or a network with a larger eps"
            )
        return number

    def known(self, index: int) -> Form:
        """Stand for one function of the target."""
        largest = mpq(LARGEST_KNOWN)
        return Form.of(self.add(Known(index), Range(-largest, largest)))

    def range_of(self, form: Form) -> Range:
        """Bound a form by its terms' ranges."""
        lo = hi = form.constant
        for node, weight in form.terms:
            ends = self.ranges[node]
            lo += weight * (ends.lo if weight > 0 else ends.hi)
            hi += weight * (ends.hi if weight > 0 else ends.lo)
        return Range(lo, hi)

    def node_of(self, form: Form) -> int:
        """Give the node that has a form's value."""
        form = self.gathered(form)
        if len(form.terms) == 1 and form == Form.of(form.terms[0][0]):
            return form.terms[0][0]
        return self.add(Sum(form), self.range_of(form), size=1 + len(form.terms))

    def form_of(self, node: int) -> Form:
        """Undo `node_of`."""
        found = self.nodes[node]
        return found.form if isinstance(found, Sum) else Form.of(node)

    def gathered(self, form: Form) -> Form:
        """Join the tables that have the same argument, and with them any multiple of that argument."""
        while True:
            rest = dict(form.terms)
            groups = defaultdict(list)
            for node, _ in form.terms:
                if isinstance(table := self.nodes[node], Table):
                    groups[table.argument].append((node, table))

            joined = []
            for argument, group in sorted(groups.items(), reverse=True):
                # A table may have left already, as a term of a later argument.
                group = [(node, table) for node, table in group if node in rest]
                multiple = self._taken_out(rest, argument) if group else ZERO
                if len(group) > 1 or multiple:
                    itself = Polyline(self.ranges[argument].lo - self.form_of(argument).constant, ONE, {})
                    lines = [(rest.pop(node), table.line()) for node, table in group]
                    joined.append(
                        (ONE, self._table(argument, weighted_sum([*lines, (multiple, itself)], ZERO)))
                    )
            if not joined:
                return form
            # A sum without kinks brings its argument's terms, among which may be further tables.
            form = combined([(ONE, Form(form.constant, tuple(rest.items()))), *joined])

    def _taken_out(self, weights: dict[int, mpq], node: int) -> mpq:
        """Remove a multiple of all of a node's terms from some weights, if they hold one. Return that factor, or 0."""
        terms = self.form_of(node).terms
        factor = weights.get(terms[0][0], ZERO) / terms[0][1]
        if not factor or any(weights.get(source) != factor * weight for source, weight in terms):
            return ZERO
        for source, _ in terms:
            del weights[source]
        return factor

    def relu(self, form: Form) -> Form:
        """Apply the ReLU."""
        form = self.gathered(form)
        if not form.terms:
            return Form(max(form.constant, ZERO))
        scale = form.leading_weight()
        only = self.nodes[form.terms[0][0]] if len(form.terms) == 1 else None
        if isinstance(only, Table) and len(only.kinks) <= _MOST_KINKS:
            argument = only.argument
            line = weighted_sum([(scale, only.line())], form.constant)
        else:
            argument = self.node_of(Form(ZERO, form.terms).scaled(1 / scale))
            line = Polyline(form.constant + scale * self.ranges[argument].lo, scale, {})
        return self._table(argument, line.relu(*self.ranges[argument]))

    def square(self, unit: int, folds: int) -> Form:
        """Take the chords of a node's square."""
        lo, hi = self.ranges[unit]
        nearest_to_zero = max(lo, -hi, ZERO)
        bounds = Range(_chord(nearest_to_zero, folds), _chord(max(-lo, hi), folds))
        return Form.of(self.add(Square(unit, folds), bounds))

    def product(self, x: Form, y: Form, folds: int | None = None) -> Form:
        """Multiply by the chords of two squares, or exactly if no folds are given."""
        x = self.gathered(x)
        y = self.gathered(y)
        if not (x.terms or y.terms):
            return Form(_product(x.constant, y.constant, folds))
        for factor, other in [(x, y), (y, x)]:
            # The two squares' errors are equal if a factor is 0, or if it is 1 or -1 and the other is no larger.
            is_unit = abs(factor.constant) == 1 and self.range_of(other).magnitude <= 1
            if not factor.terms and (folds is None or factor.constant == 0 or is_unit):
                return other.scaled(factor.constant)

        first, second = sorted([self.node_of(x), self.node_of(y)])
        # A square is convex, so the product is monotone in each factor.
        corners = [_product(a, b, folds) for a in self.ranges[first] for b in self.ranges[second]]
        return Form.of(self.add(Product(first, second, folds), Range(min(corners), max(corners))))

    def _table(self, argument: int, line: Polyline) -> Form:
        lo, hi = self.ranges[argument]
        if not line.kinks:
            return self.form_of(argument).scaled(line.slope, plus=line.value - line.slope * lo)
        _, values = line.vertices(lo, hi)
        table = Table(argument, line.value, line.slope, tuple(sorted(line.kinks.items())))
        return Form.of(self.add(table, Range(min(values), max(values)), size=len(values)))


def _product(x: mpq, y: mpq, folds: int | None) -> mpq:
    return x * y if folds is None else _chord(abs(x + y) / 2, folds) - _chord(abs(x - y) / 2, folds)


def _chord(u: mpq, folds: int) -> mpq:
    """Evaluate a `Square` at u >= 0."""
    cell = mpq(1, 2**folds)
    left = min(u - u % cell, 1 - cell)
    return left**2 + (2 * left + cell) * (u - left)


def _rounded_up(value: mpq) -> mpq:
    top = value.numerator.bit_length()
    bottom = value.denominator.bit_length()
    if min(top, bottom) <= _RANGE_BITS:
        return value
    unit = mpq(2) ** (top - bottom - _RANGE_BITS)
    return math.ceil(value / unit) * unit
