"""A compiled tape gives what the same tape gives when it is read."""

import numpy as np
import pytest
from hypothesis import given, settings
from oracles import expressions

import bspline_nets as bn
from bspline_nets.engine import floats
from bspline_nets.network.tracing import trace


def before_and_after_compiling(net, x):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(floats, "_COMPILED_LENGTHS", range(10**6))
        patch.setattr(floats, "_MOST_COMPILED_SLOTS", 10**6)
        machine = floats.FloatMachine(trace(net.graph), "float64")
    before, after = np.empty((2, len(x), net.n_outputs))
    machine.run(x, before)
    machine.expect(floats._RUNS_BEFORE_COMPILING)
    assert machine._packed.addresses.all()
    machine.run(x, after)
    return before, after


@settings(max_examples=40)
@given(expressions(depth=2, weights=(0, 1, -1, 0.5, 1e5, 1 / 3, -0.7)))
def test_any_network_keeps_its_results(expression):
    net, _ = expression
    x = np.random.default_rng(0).normal(size=(67, 2))
    np.testing.assert_array_equal(*before_and_after_compiling(net, x))


@pytest.mark.parametrize("points", [1, 200])
def test_a_product_keeps_its_results(points):
    x = np.random.default_rng(0).uniform(-3, 3, (points, 5))
    np.testing.assert_array_equal(*before_and_after_compiling(bn.paper.product(5, 2, 1e-6), x))


def test_a_tape_is_compiled_only_after_many_runs():
    net = bn.paper.product(2, 1, 1e-6)
    machine = net._evaluator._machine("float64")
    net(np.zeros((10**5, 2)))
    assert not machine._packed.addresses.any()
    machine.expect(floats._RUNS_BEFORE_COMPILING - 10**5)
    assert machine._packed.addresses.any()
