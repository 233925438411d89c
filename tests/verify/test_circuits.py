"""A circuit has exactly the network's values, and a cell's polynomials enclose them."""

import itertools

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings, strategies as st
from mutations import rational_pass
from oracles import layer_lists

import bspline_nets as bn
from bspline_nets.compact import Builder, divide, smooth
from bspline_nets.verify.prove.cells.tape import PRODUCT, SQUARE, tape_of
from bspline_nets.verify.prove.frontier import Divider
from bspline_nets.verify.prove.reading import Form, combined, nodes, read
from bspline_nets.verify.prove.reading.multiplier import copies_in


def rational_forward(net, point):
    return rational_pass(net.layers(), point)


def node_values(circuit, point):
    """Evaluate the nodes of a circuit that has only sums and tables."""
    values = []
    for node in circuit.nodes:
        match node:
            case nodes.Input(axis):
                values.append(mpq(point[axis]))
            case nodes.Sum(form):
                values.append(value_of(form, values))
            case nodes.Table(argument, start, slope, kinks):
                z = values[argument]
                hinges = sum(change * max(z - kink, 0) for kink, change in kinks)
                values.append(start + slope * (z - circuit.ranges[argument].lo) + hinges)
    return values


def value_of(form, values):
    return form.constant + sum(weight * values[node] for node, weight in form.terms)


def plain(net):
    return bn.Network(net.layers())


def built(wire, *box):
    builder = Builder(*box)
    return plain(builder.network(wire(*builder.inputs)))


@settings(max_examples=60)
@given(layer_lists(2, 2), st.tuples(st.floats(-1, 2), st.floats(-3, 0.5)))
def test_tables_and_sums_are_the_network(layers, point):
    net = bn.Network(layers)
    circuit, outputs = read(net, [-1, -3], [2, 0.5])
    values = node_values(circuit, point)
    assert [value_of(form, values) for form in outputs] == rational_forward(net, point)
    assert all(lo <= value <= hi for value, (lo, hi) in zip(values, circuit.ranges, strict=True))


@pytest.mark.parametrize("eps", [0.1, 0.01, 1e-3])
def test_the_literal_multiplier_is_a_difference_of_two_squares(eps):
    # The grid has every point where two of the squares' kinks meet, and all its arithmetic is exact.
    net = plain(bn.paper.product(2, 1, eps))
    (copy,) = copies_in(list(net.graph.layers())[:-1])
    knots = np.linspace(-1, 1, 2 ** (copy.levels + 2) + 1)
    points = np.array(list(itertools.product(knots, knots)))
    x, y = points.T
    squares = np.interp((x + y) / 2, knots, knots**2) - np.interp((x - y) / 2, knots, knots**2)
    assert (net(points)[:, 0] == squares).all()
    for point in np.random.default_rng(0).uniform(-1, 1, (10, 2)):
        assert [form.constant for form in read(net, point, point)[1]] == rational_forward(net, point)


def test_a_change_to_any_weight_inside_a_multiplier_is_seen():
    layers = list(bn.paper.product(2, 1, 0.01).blocks["Mult"].layers())

    def found():
        return len(list(copies_in(list(bn.Network(layers).graph.layers())[:-1])))

    assert found() == 1
    for A, b in layers[:-1]:
        for numbers in (A.data, b):
            for i, number in enumerate(numbers.copy()):
                numbers[i] += 2.0**-30
                assert found() == 0
                numbers[i] = number


def test_a_multiplier_is_not_trusted_outside_its_range():
    multiplier = bn.paper.product(2, 1, 0.1).blocks["Mult"]
    assert any(isinstance(node, nodes.Product) for node in read(multiplier, [-1, -1], [1, 1])[0].nodes)
    assert not any(isinstance(node, nodes.Product) for node in read(multiplier, [-1, -1], [3, 1])[0].nodes)
    assert [form.constant for form in read(multiplier, [3, 0.3], [3, 0.3])[1]] == rational_forward(
        multiplier, [3, 0.3]
    )


def test_compact_squares_are_found_whatever_the_order_of_the_neurons():
    rng = np.random.default_rng(0)
    layers = [(A.toarray(), b) for A, b in bn.compact.product(3, 1.7, 1e-6).layers()]
    for i in range(len(layers) - 1):
        A, b = layers[i]
        order = rng.permutation(len(b))
        following, bias = layers[i + 1]
        layers[i] = (A[order], b[order])
        layers[i + 1] = (following[:, order], bias)
    circuit, outputs = read(bn.Network(layers), [-1.7] * 3, [1.7] * 3)
    assert (tape_of(circuit, outputs).kinds == SQUARE).sum() == 4
    assert (tape_of(circuit, outputs, in_pairs=True).kinds == PRODUCT).sum() == 2


GADGETS = {
    "compact monomial": lambda: plain(bn.compact.monomial([3, 2], 1.1, 1e-3)),
    "literal monomial": lambda: plain(bn.paper.monomial([2, 1], 1, 1e-2)),
    "quotient": lambda: built(lambda a, b: divide(a, b + 1.001, 1e-2, bound=3), (-1, 1), (-1, 1)),
    "composition": lambda: built(
        lambda a, b: smooth("sin(3x)", smooth("exp(x)", a, 1e-4) - b, 1e-3), (-1, 1), (-1, 1)
    ),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", GADGETS)
def test_every_cell_bounds_the_exact_value(name):
    # The form is the network less its value at a point, so that a small cell has a small bound with little room.
    net = GADGETS[name]()
    rng = np.random.default_rng(0)
    tight = 0
    for width in 10 ** rng.uniform(-6, 0, 12):
        lo = rng.uniform(-1.2, 1.2 - width, 2)
        hi = lo + width * rng.uniform(0.01, 1, 2)
        circuit, (output,) = read(net, [-1.2, -1.2], [1.2, 1.2])
        (first,) = rational_forward(net, lo)
        change = combined([(mpq(1), output), (mpq(-1), Form(first))])
        _, verdicts = Divider(
            tape_of(circuit, [change], in_pairs=True), None, np.column_stack([lo, hi])
        ).whole_box(0.0)
        points = [hi, [lo[0], hi[1]], [hi[0], lo[1]], rng.uniform(lo, hi)]
        largest = max(abs(rational_forward(net, point)[0] - first) for point in points)
        assert largest <= verdicts.bound[0]
        tight += verdicts.bound[0] <= 1.1 * largest + 1e-12
    assert tight >= 3
