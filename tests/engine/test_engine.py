"""Each arithmetic against exact rationals, and the choice between them, through calls of whole networks."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import exact_forward, expressions, forward, in_domain

import bspline_nets as bn
from bspline_nets.engine.rounding import DOUBLE_DOUBLE_BITS, FLOAT64_BITS, RoundingBound
from bspline_nets.network.tracing import trace

# Sums of these weights cancel more digits than float64 has, and some more than double-double has.
WILD = (0, 0, 1, -1, 1e17, -1e17, 1 / 3, 1e-9, -1e40, 1e40)


@pytest.mark.thorough
@settings(max_examples=120)
@given(expressions(depth=2, weights=WILD), st.sampled_from([1e-30, 1, 1e6, 1e25]))
def test_the_default_precision_survives_cancellation(expression, scale):
    net, _ = expression
    x = scale * np.random.default_rng(1).normal(size=(3, 2))
    try:
        exact = exact_forward(net, x)
    except OverflowError:
        return
    np.testing.assert_allclose(net(x), exact, rtol=1e-15, atol=1e-9)


@pytest.mark.thorough
@settings(max_examples=80)
@given(expressions(depth=2, weights=(0, 1, -1, 0.5, 1e5, -1e5, 1 / 3, -0.7)))
def test_each_arithmetic_is_within_its_rounding_bound(expression):
    net, _ = expression
    x = np.random.default_rng(2).uniform(-4, 4, (5, 2))
    exact = exact_forward(net, x)
    bound = RoundingBound(trace(net.graph))
    floating = bound.floating(4)
    for precision, log_error in [
        ("float64", floating - FLOAT64_BITS),
        ("double-double", floating - DOUBLE_DOUBLE_BITS),
        (24, bound.fixed - 24),
        (72, bound.fixed - 72),
    ]:
        assert (abs(net(x, precision) - exact) <= 2**log_error + 2 * np.spacing(abs(exact))).all()


def test_a_composition_gets_more_precision_than_its_parts():
    # Each part is fine in float64, but the square's rounding is then multiplied by 1e14.
    square = bn.paper.monomial([2], 1, 1e-3)
    magnify = bn.Network([([[1e14]], [0])])
    net = bn.compose(magnify, square)
    x = np.array([[3e-13], [7e-14]])
    assert square.precision(x) == "float64"
    assert abs(net(x, "float64") - exact_forward(net, x)).max() > 1e-4
    np.testing.assert_allclose(net(x), exact_forward(net, x), rtol=1e-12)


def test_far_inputs_get_more_precision_than_near_ones():
    net = bn.paper.product(2, 1, 1e-3)
    x = np.array([[0.5, 0.25], [1e20, 0.25], [-1e300, -1e300]])
    assert net(x).ravel().tolist() == [0.125, 0.25, 1]
    assert net(x, "float64")[1, 0] != 0.25
    assert net.precision(x[:1]) == "float64"


def test_exact_weights_are_used_beyond_float64():
    net = bn.compose(bn.Network([([[2.0**120]], [-(2.0**120)])]), bn.paper.product(2, 3, 1e-3))
    x = np.array([[3.0, 1 / 3], [0.7, 1 / 0.7]])
    np.testing.assert_allclose(net(x), exact_forward(net, x), rtol=1e-15)


def test_long_rows_of_many_digits_stay_exact():
    rng = np.random.default_rng(3)
    clips = [bn.paper.switch(0, width) for width in rng.uniform(1, 2, 20)]
    net = bn.add(*clips, *(bn.Network([(rng.normal(size=(2, 1)), [0, 0])]) for _ in range(200)))
    x = rng.uniform(0, 2, (3, 1))
    np.testing.assert_allclose(net(x, 5000), exact_forward(net, x), rtol=3e-16)


@pytest.mark.parametrize("precision", ["float64", "double-double", 96])
def test_results_do_not_depend_on_the_batch(precision):
    net = bn.paper.reciprocal(0.2)
    x = in_domain(net, 203)
    whole = net(x, precision)
    np.testing.assert_allclose(whole, forward(net.layers(), x), atol=1e-12)
    for n in (1, 2, 9, 25, 33, 64, 65):
        np.testing.assert_array_equal(net(x[:n], precision), whole[:n])


def test_a_flat_copy_of_a_construction_sheds_its_carries():
    net = bn.paper.mean_scale(0.05)
    flat = bn.Network(net.layers())
    x = in_domain(net, 50)
    assert trace(flat.graph).multiply_adds() < flat.size.S
    np.testing.assert_allclose(flat(x), net(x), atol=1e-12)


@pytest.mark.parametrize("precision", [None, "float64", "double-double", 64])
def test_points_that_are_not_finite_give_nan(precision):
    y = bn.paper.product(2, 1, 1e-3)([[np.nan, 0], [0.5, 0.5], [1, np.inf]], precision)
    np.testing.assert_array_equal(y, [[np.nan], [0.25], [np.nan]])


def test_any_layout_dtype_or_empty_batch_works():
    net = bn.paper.product(2, 4, 1e-3)
    x = np.arange(-4, 4).reshape(4, 2)
    frozen = x.astype(float)
    frozen.flags.writeable = False
    for variant in (
        x,
        np.asfortranarray(x, "f4"),
        x.astype(">f8"),
        frozen,
        np.repeat(x, 2, axis=1)[:, ::2],
        x.tolist(),
    ):
        np.testing.assert_allclose(net(variant)[:, 0], x.prod(axis=1), atol=1e-3)
    assert net(np.empty((0, 2))).shape == net(np.empty((0, 2)), 64).shape == (0, 1)


def test_threads_change_nothing(monkeypatch):
    net = bn.paper.product(5, 1, 1e-4)
    x = in_domain(net, 30_000)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(net, [x] * 3))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    for result in results:
        np.testing.assert_array_equal(result, net(x))


def test_memory_does_not_grow_with_the_batch():
    net = bn.paper.reciprocal(0.1)
    x = in_domain(net, 200_000)
    net(x[:1000])
    tracemalloc.start()
    net(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * x.nbytes  # One hidden layer for this batch is 5,000 times x.


def test_work_past_the_limit_is_refused(monkeypatch):
    net = bn.paper.reciprocal(0.1)
    monkeypatch.setattr(bn.limits, "work", 1e8)
    with pytest.raises(bn.TooCostly, match=r"100000 points would take about \d.\de\+9 .*fewer points"):
        net(in_domain(net, 100_000))
