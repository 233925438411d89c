"""Lemmas F.4-F.10: error bounds, side promises and stated sizes."""

import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import forward, in_domain, recount

import bspline_nets as bn
from bspline_nets import paper
from bspline_nets.paper.f6_multiplier import signed_product

constants = st.sampled_from(["least", "printed"])


def accuracies(most_digits):
    return st.floats(0.05, most_digits).map(lambda digits: 10**-digits)


def assert_claims_hold(net, points=600):
    rows = bn.verify.check_network(net, points)
    assert {row.status for row in rows} == {"pass"}, rows


@given(st.lists(st.tuples(st.floats(-1e3, 1e3), st.floats(0, 10)), min_size=1, max_size=3))
def test_clip(intervals):
    net = paper.clip([a for a, _ in intervals], [a + width for a, width in intervals])
    assert net.size == recount(net)
    assert_claims_hold(net, 60)


@given(st.floats(-100, 100), st.floats(1e-6, 100))
def test_switch(lo, width):
    net = paper.switch(lo, lo + width)
    assert_claims_hold(net, 60)
    np.testing.assert_allclose(net([[lo - 1], [lo + width / 3], [1e30]]).sum(axis=1), 1, atol=1e-9)


@pytest.mark.parametrize("levels", [1, 4, 10])
def test_the_multiplier_attains_its_bound(levels):
    net = bn.Network.from_graph(signed_product(levels))
    x = (2 * np.arange(2 ** (levels + 1)) + 1) / 2 ** (levels + 2)  # where the error of x * x peaks
    assert abs(net(np.column_stack([x, -x]))[:, 0] + x**2).max() == 4.0 ** -(levels + 2)
    assert net.size == recount(net) == (levels + 7, 24, 64 * levels + 110, 1)


@pytest.mark.thorough
@given(st.integers(2, 9), st.floats(1, 4), accuracies(8), constants)
def test_product(d, C, eps, constants):
    net = paper.product(d, C, eps, constants)
    assert net.size == recount(net) and 24 * d >= net.size.W
    assert net.size.log10_B == pytest.approx(d * math.log10(C))
    assert_claims_hold(net)


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=3).filter(any), st.floats(1, 2), accuracies(6), constants
)
def test_monomial_layers_meet_the_bound_in_scipy(powers, C, eps, constants):
    net = paper.monomial(powers, C, eps, constants)
    x = in_domain(net, 200)
    assert net.size == recount(net)
    assert abs(forward(net.layers(), x)[:, 0] - (x**powers).prod(axis=1)).max() <= eps


@pytest.mark.parametrize(
    ("d", "C", "eps", "size"),
    [(2, 1, 1e-3, (20, 24, 778, 1)), (2, 1, 1e-6, (30, 24, 1418, 1)), (8, 2, 1e-3, (87, 96, 10302, 256))],
)
def test_printed_products_have_the_sizes_of_an_independent_count(d, C, eps, size):
    assert paper.product(d, C, eps, "printed").size == size


@pytest.mark.thorough
@settings(max_examples=12)
@given(accuracies(2), st.integers(1, 3), constants)
def test_reciprocal(eps, power, constants):
    assert_claims_hold(paper.reciprocal(eps ** (1 / power), power, constants), 300)


def test_reciprocal_layers_meet_the_bound_in_scipy():
    net = paper.reciprocal(0.1, constants="printed")
    x = np.geomspace(0.1, 10, 200)[:, None]
    assert net.size == recount(net)
    assert abs(forward(net.layers(), x) - 1 / x).max() <= 0.1


@settings(max_examples=10)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=3), accuracies(9).filter(lambda eps: eps < 0.5))
def test_gaussian_cutoff(powers, eps):
    (row,) = bn.verify.run("F.9", powers=powers, eps=eps, points=500)
    assert row.status == "pass"


@settings(max_examples=12)
@given(st.floats(0.1, 5), accuracies(8))
def test_gaussian(A, eps):
    assert_claims_hold(paper.gaussian(A, eps))


def test_gaussian_with_printed_constants():
    assert_claims_hold(paper.gaussian(1.5, 1e-3, "printed"))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: paper.clip(2, 1), "a = 2.0 and b = 1.0"),
        (lambda: paper.clip([0, 0], [1, 1, 1]), "one length"),
        (lambda: paper.clip(0, math.inf), "b must be finite"),
        (lambda: paper.switch(1, 1), "lo must be below hi"),
        (lambda: paper.product(1, 1, 0.1), "d must be at least 2"),
        (lambda: paper.product(10**9, 1, 0.1), "d must be at most"),
        (lambda: paper.product(2, 0.5, 0.1), "C must be at least 1"),
        (lambda: paper.product(2, 1, math.nan), r"eps must lie in \(0, 1\), but it is nan"),
        (lambda: paper.product(2, 1, 0.1, "best"), "constants must be"),
        (lambda: paper.monomial([0, 0], 1, 0.1), "sum of the powers"),
        (lambda: paper.monomial([1.5], 1, 0.1), "integer"),
        (lambda: paper.reciprocal(0), "eps must lie"),
        (lambda: paper.reciprocal(0.1, 0), "power must be at least 1"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
