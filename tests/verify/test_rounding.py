"""The proved bound on float64 rounding, against forward passes in several orders and exact rationals."""

import math
from functools import reduce
from operator import add

import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings, strategies as st
from oracles import expressions, forward, in_domain, layer_lists

import bspline_nets as bn
from bspline_nets.compact import Builder, divide, smooth
from bspline_nets.network import graph
from bspline_nets.network.matrices import flatten
from bspline_nets.verify.prove.rounding import float64_rounding, plan
from bspline_nets.verify.prove.rounding.bottleneck import Bottleneck
from bspline_nets.verify.prove.rounding.leaf_bound import ERROR, GREATEST, LEAST, through_leaf
from bspline_nets.verify.prove.rounding.sums import sums_of

FRIENDLY = (0, 0, 1, 1, -1, 0.5, -2, 0.3, -0.6, 1 / 3)
CANCELLING = (0, 0, 1, -1, 1e17, -1e17, 1 / 3, 1e-9, -1e40, 1e40)
UNDERFLOWING = (0, 1, -1, 3e-170, -7e-160, 5e-324, 1e-308, 1e100)


def run(layers, point, total):
    """Run (indptr, indices, weights, bias) layers, with ``total`` for each neuron's pairs of weight and value."""
    values = list(point)
    for i, (indptr, indices, weights, bias) in enumerate(layers):
        values = [max(value, 0) for value in values] if i else values
        pairs = [(weight, values[column]) for weight, column in zip(weights, indices, strict=True)]
        values = [total([*pairs[indptr[row] : indptr[row + 1]], (b, 1)]) for row, b in enumerate(bias)]
    return values


def exact_values(net, x):
    layers = [layer.affine for layer in flatten(net.graph)]
    return [run(layers, point, lambda pairs: sum(mpq(w) * mpq(v) for w, v in pairs)) for point in x.tolist()]


def float_passes(net, x):
    """The engine's pass, SciPy's, and two that give each neuron a random order, with and without fused operations."""
    rng = np.random.default_rng(0)

    def shuffled(pairs):
        return [pairs[i] for i in rng.permutation(len(pairs))]

    def unfused(pairs):
        return reduce(add, [weight * value for weight, value in shuffled(pairs)])

    def fused(pairs):
        return reduce(lambda total, pair: math.fma(*pair, total), shuffled(pairs), 0.0)

    layers = [(A.indptr, A.indices, A.data.tolist(), b.tolist()) for A, b in net.layers()]
    by_hand = [[run(layers, point, total) for point in x.tolist()] for total in (unfused, fused)]
    return [net(x, "float64").tolist(), forward(net.layers(), x).tolist(), *by_hand]


def largest_rounding(net, x):
    exact = np.array(exact_values(net, x), object)
    found = np.vectorize(mpq, otypes=[object])(float_passes(net, x))
    return abs(found - exact).max(axis=(0, 1))


@settings(max_examples=80)
@given(
    st.sampled_from([FRIENDLY, CANCELLING, UNDERFLOWING]).flatmap(
        lambda weights: expressions(depth=2, weights=weights)
    ),
    st.sampled_from([1e-310, 1e-30, 1, 1e6]),
    st.sampled_from([0, 1e-9, 1]),
    st.integers(0, 1000),
)
def test_random_networks_are_within_the_bound(expression, scale, width, seed):
    net, _ = expression
    rng = np.random.default_rng(seed)
    lo = scale * rng.normal(size=2)
    hi = lo + scale * width * rng.random(2)
    bound = float64_rounding(net, lo, hi)
    if np.isfinite(bound).all():
        x = np.array([lo, hi, np.clip(rng.uniform(lo, hi), lo, hi)])
        assert (largest_rounding(net, x) <= bound).all()
    else:
        assert net.size.B >= 1e40


@settings(max_examples=150)
@given(layer_lists(2, 3, FRIENDLY), st.sampled_from([1, 3]), st.integers(0, 1000))
def test_an_error_in_the_inputs_is_carried_to_the_outputs(layers, together, seed):
    # An error this large leaves no slack in which a wrong slope or gain could hide.
    error = 0.01
    rng = np.random.default_rng(seed)
    centre = rng.choice([0, 0.5, -1, 0.3], 2)
    radius = rng.choice([error, 0.3, 2], 2)
    inputs = np.column_stack([centre - radius, centre + radius, [error, error]])
    (found,) = through_leaf(sums_of(bn.Network(layers).graph), inputs[None], together)

    x = centre + (radius - error / 2) * rng.uniform(-1, 1, (200, 2))
    shift = error / 2 * rng.choice([-1, 1], x.shape)
    one, other = forward(layers, x + shift), forward(layers, x - shift)
    assert (abs(one - other) <= found[:, ERROR] + 1e-14).all()
    assert (found[:, LEAST] <= one).all() and (one <= found[:, GREATEST]).all()


def quotient():
    builder = Builder((-1, 1), (1e-3, 1))
    return builder.network(divide(*builder.inputs, 1e-4, bound=2)), [(-1, 1), (1e-3, 1)]


def smooth_table():
    builder = Builder((0, 3))
    return builder.network(smooth("exp(-x)*sin(5*x)", builder.inputs, 1e-8)), [(0, 3)]


def perceptron():
    rng = np.random.default_rng(0)
    shapes = [(64, 2), (64, 64), (64, 64), (1, 64)]
    layers = [(rng.normal(0, (2 / n) ** 0.5, (m, n)), rng.normal(0, 0.1, m)) for m, n in shapes]
    return bn.Network(layers), [(-1, 1)] * 2


def with_domain(net):
    return net, net.about.domain


@pytest.mark.parametrize(
    ("build", "useful"),
    [
        (lambda: with_domain(bn.compact.product(8, 1, 1e-6)), 1e-11),
        (lambda: with_domain(bn.paper.product(3, 3, 1e-6)), 1e-10),
        (lambda: with_domain(bn.paper.switch(1, 4)), 1e-13),
        (lambda: with_domain(bn.compact.reciprocal(1e-3)), 1e-8),
        (quotient, 1e-7),
        (smooth_table, 1e-11),
        (perceptron, 1e-9),
    ],
)
def test_gadgets_have_a_small_bound_that_holds(build, useful):
    net, box = build()
    lo, hi = np.transpose(box)
    bound = float64_rounding(net, lo, hi)
    largest = largest_rounding(net, np.random.default_rng(0).uniform(lo, hi, (3, len(box))))
    assert largest.max() > 0 and (largest <= bound).all()
    assert bound.max() < useful


@pytest.mark.slow
@pytest.mark.parametrize("lemma", ["F.7", "F.8", "F.10", "mean_scale", "noise_scale"])
def test_literal_gadgets_have_a_small_bound_as_graphs_and_as_layers(lemma):
    literal = bn.verify.build(lemma)
    x = in_domain(literal, 20)
    for net in (literal, bn.Network(literal.layers())):
        bound = float64_rounding(net, *np.transpose(literal.about.domain))
        assert abs(forward(net.layers(), x) - net(x, 200)).max() < bound[0]
        assert bound[0] < literal.about.parameters["eps"] / 8


@pytest.mark.thorough
def test_a_late_time_does_not_pay_for_the_slope_at_the_first():
    net = bn.compact.score(bn.SplineDensity([1], 0), 1e-2, 1e-6, 10)
    box = np.array([(-10.0, 10), (1, 10)])
    bound = float64_rounding(net, *box.T)
    x = np.random.default_rng(0).uniform(*box.T, (3, 2)) * [0.2, 1]
    assert 0 < largest_rounding(net, x)[0] <= bound[0] < plan.Plan(net.graph).errors(box, 0)[0] / 30


@settings(max_examples=40)
@given(st.integers(0, 1000))
def test_an_error_at_a_bottleneck_is_carried_to_the_outputs(seed):
    # Adding and subtracting 2e14 rounds each input by up to 1/64.
    rng = np.random.default_rng(seed)
    head = [([[1, 0], [0, 1]], [2e14, 2e14]), ([[1, 0], [0, 1]], [-2e14, -2e14])]
    tail = [(rng.choice(FRIENDLY, (m, n)), rng.choice(FRIENDLY, m)) for m, n in [(5, 2), (4, 5), (1, 4)]]
    net = bn.Network(head + tail)
    bound = Bottleneck.find(net.graph).errors(np.array([(0.0, 1), (0, 1)]), enough=0.01)
    x = rng.random((200, 2))
    assert abs(net(x, "float64") - net(x, 100)).max() <= bound[0] < 10


def test_a_sum_comes_close_to_its_bound():
    # Each small term is just under half of the spacing at 1, so adding it to 1 loses all of it.
    n = 50
    net = bn.Network([([[1] * n], [1])])
    x = np.full((1, n), 0.999 * 2.0**-53)
    bound = float64_rounding(net, x[0], x[0])
    assert largest_rounding(net, x)[0] <= bound[0] < 1.01 * largest_rounding(net, x)[0]


def test_a_weight_that_rounds_to_one_is_not_a_copy():
    nearly_one = 1 + mpq(99, 100) / 2**53
    layers = [graph.affine(1, [{0: weight}]).layer(0) for weight in [1, *[nearly_one] * 40, 1]]
    net = bn.Network.from_graph(graph.leaf(*layers))
    assert 39 * 2.0**-53 < largest_rounding(net, np.ones((1, 1)))[0] <= float64_rounding(net, 1, 1)[0]


def test_equal_neurons_may_be_rounded_differently():
    # The two hidden neurons cancel exactly, but not if their sums are taken in different orders.
    net = bn.Network([([[1, 1, 1]] * 2, [0, 0]), ([[1, -1]], [0])])
    x = [1e16, 1, -1e16 + 2]
    difference = ((x[0] + x[2]) + x[1]) - ((x[0] + x[1]) + x[2])
    assert 0 < difference <= float64_rounding(net, x, x)[0]


def test_outputs_that_share_a_backward_pass_keep_their_bounds(monkeypatch):
    layers = [([[0.3], [-0.7]], [0.1, 0.2]), ([[0.3, 1], [1e6, 0], [-0.3, -1]], [0, 0, 0])]
    root = bn.Network(layers).graph
    box = np.array([[0.1, 0.2]])
    separately = plan.Plan(root).errors(box, enough=0)
    monkeypatch.setattr(plan, "_MOST_WORK", 10)
    together = plan.Plan(root).errors(box, enough=0)
    assert (separately <= together).all() and 100 * separately[0] < together[0]


@pytest.mark.parametrize(
    ("net", "end"),
    [
        (bn.Network([([[1e200]], [0]), ([[1e200]], [0])]), 1),
        (bn.Network([([[-1e300]], [0]), ([[1]], [0])]), 1e10),  # The neuron is off, but its sum overflows.
        (bn.Network([([[1]], [0])]), math.inf),
        (bn.Network.from_graph(graph.linear((mpq(1, 10**400),))), 1),
    ],
)
def test_the_bound_is_infinite_where_floats_fail(net, end):
    assert float64_rounding(net, [1], [end]).tolist() == [math.inf]


@pytest.mark.parametrize(("lo", "hi"), [([0], [1]), ([0, 2], [1, 1]), ([0, math.nan], [1, 1])])
def test_a_bad_box_is_refused(lo, hi):
    with pytest.raises(ValueError, match=r"lo (and hi )?must"):
        float64_rounding(bn.identity(2, 2), lo, hi)
