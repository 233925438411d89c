"""A network that is applied to an expression gives its own values, within the bounds that it states."""

import numpy as np
import pytest
from hypothesis import given
from oracles import expressions, forward

import bspline_nets as bn
from bspline_nets import compact, paper
from bspline_nets.compact import Builder, TooFine, stack


def points_in(ranges, n=400):
    lo, hi = np.transpose(ranges)
    return np.vstack([lo, hi, np.random.default_rng(1).uniform(lo, hi, (n, len(ranges)))])


@pytest.mark.parametrize(
    ("build", "ranges", "true_range"),
    [
        (lambda: paper.exp((-2, 2), 1e-3), [(0, 1)], (1, np.e)),
        (lambda: paper.reciprocal(0.1), [(0.5, 4)], (0.25, 2)),
        (lambda: paper.polynomial([0, -3, 0, 1], (-2, 2), 1e-3), [(-1.5, 1.5)], (-2, 2)),
        (lambda: paper.product(2, 2, 1e-4), [(0.5, 1), (-2, 1)], (-2, 1)),
        (lambda: paper.clip(0, 1), [(-3, 3)], (0, 1)),
        (lambda: paper.affine(["1/3", 2], 1), [(0, 3), (1, 2)], (3, 6)),
        (lambda: compact.mean_scale(1e-3), [(0, 1000)], (0, 1)),
        (lambda: compact.approximate(np.sin, (0, 9), 1e-6), [(0, 9)], (-1, 1)),
        (lambda: bn.Network([([[1], [-1]], [0, 0]), ([[1, 1]], [0])]), [(-2, 1)], (0, 2)),
    ],
)
def test_the_copy_has_the_networks_values_and_tight_bounds(build, ranges, true_range):
    net = build()
    builder = Builder(*ranges)
    y = net(builder.inputs)
    copy = builder.network(y)
    x = points_in(ranges)
    values = forward(copy.layers(), x)
    assert abs(values - net(x)).max() <= 1e-9 and copy.size.S <= net.size.S
    assert y.lo <= values.min() and values.max() <= y.hi
    slack = 0.02 * np.ptp(true_range) + 1.1 * net.about.parameters.get("eps", 0)
    assert abs(np.append(y.lo, y.hi) - true_range).max() <= slack


@given(expressions())
def test_any_hand_made_network(case):
    net, function = case
    ranges = [(-1, 2), (0, 1)]
    builder = Builder(*ranges)
    a, b = builder.inputs
    y = net(stack([a.relu() - b, 2 * b + 1]))
    x = points_in(ranges, 50)
    true = function(np.column_stack([np.maximum(x[:, 0], 0) - x[:, 1], 2 * x[:, 1] + 1]))
    np.testing.assert_allclose(forward(builder.network(y).layers(), x), true, atol=1e-9)
    assert (y.lo <= true + 1e-12).all() and (true <= y.hi + 1e-12).all()


def test_literal_parts_chain_without_declared_ranges():
    builder = Builder((-2, 2))
    (x,) = builder.inputs
    logistic = paper.reciprocal_on((1, 9), 1e-2)(1 + paper.exp((-2, 2), 1e-2)(-x))
    points = points_in([(-2, 2)], 100)
    assert logistic.shape == ()
    assert abs(forward(builder.network(logistic).layers(), points) - 1 / (1 + np.exp(-points))).max() <= 2e-2


def test_shapes_and_a_range_for_each_entry():
    builder = Builder((0, 1), (1, 2), (2, 3))
    x = builder.inputs
    squares = compact.monomial([2], 3, 1e-6)(x[:, None])
    np.testing.assert_allclose(squares.hi, [[1], [4], [9]], atol=1e-4)
    np.testing.assert_allclose(builder.network(squares)([[0.5, 1.5, 3]]), [[0.25, 2.25, 9]], atol=1e-6)
    assert paper.switch(0, 1)(x[0]).shape == (2,)
    assert bn.identity(2, 3)(stack([x, x]).broadcast_to((4, 3, 2))).shape == (4, 3, 2)
    assert builder.network(paper.clip(0, 1)(x[0] * 0 + 5))([[0, 1, 2]]) == 1


def test_an_input_far_from_zero_keeps_the_error_bound():
    builder = Builder((1e12, 1e12 + 9))
    (x,) = builder.inputs
    copy = builder.network(compact.reciprocal(1e-3)(x - (1e12 - 0.125)))
    points = points_in([(1e12, 1e12 + 9)])
    assert abs(forward(copy.layers(), points) - 1 / (points - (1e12 - 0.125))).max() <= 1e-3


def test_an_unbounded_input():
    builder = Builder((-np.inf, np.inf))
    y = bn.Network([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])(builder.inputs - 3)
    assert (y.lo, y.hi) == (0, np.inf) and builder.network(y)([[-1e9]]) == 1e9 + 3


def test_a_record_that_the_weights_contradict_does_not_set_the_bounds():
    net = compact.exp((0, 1), 1e-3)
    tripled = bn.Network.from_graph(bn.compose(paper.affine(3), net).graph, net.about)
    assert tripled(Builder((0, 1)).inputs).hi >= 3 * (np.e - 1e-3)


def test_a_sampled_fit_stays_sampled():
    builder = Builder((0, 1))
    copy = builder.network(compact.approximate(np.sin, (0, 1), 1e-2)(builder.inputs))
    assert copy.about.parameters == {"evidence": "sampled"}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: paper.exp((0, 1), 0.1)(x[0]), ValueError, r"range \[-8, 8\].*domain \[0, 1\]"),
        (lambda x: compact.noise_scale(0.01)(x[0].relu()), ValueError, "leaves the network's domain"),
        (lambda x: paper.with_domain(bn.identity(1, 1), (0, 1), 0.1)(x[0]), ValueError, "leaves"),
        (lambda x: paper.clip(0, 1)(x), ValueError, r"x\[..., None\]"),
        (lambda x: bn.identity(3, 1)(x), ValueError, r"shape \(..., 3\)"),
        (lambda x: bn.identity(2, 1)([x[0], x[1]]), ValueError, "compact.stack"),
        (lambda x: bn.identity(2, 1)(x[0], x[1]), ValueError, r"net\(stack\(\[x, y\]\)\)"),
        (lambda x: bn.identity(2, 1)(x, "float64"), ValueError, "no precision"),
        (lambda x: paper.exp((-8, 8), 1e-3)(x[0]), TooFine, "off by"),
        (lambda x: paper.affine("1e-400")(x[0]), TooFine, "weights are float64"),
        (lambda x: paper.reciprocal(1e-30)(x[0].relu() + 1), bn.TooCostly, "limits.memory"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(Builder((-8, 8), (0, 1)).inputs)
