import numpy as np
import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from oracles import exact_forward, expressions

import bspline_nets as bn
from bspline_nets.network.tracing import trace
from bspline_nets.verify.prove import pieces


@pytest.mark.thorough
@settings(max_examples=200)
@given(expressions(1, 1, weights=(0, 1, -1, 1, -1, 0.5, -2, 0.3)))
def test_the_pieces_are_the_network(expression):
    net, (lo, hi) = expression[0], (mpq(-2), mpq(3))
    (line,) = pieces.follow(trace(net.graph), lo, hi)
    x = np.linspace(-2, 3, 41)
    np.testing.assert_allclose(
        np.interp(x, *np.array(line.vertices(lo, hi), float)),
        exact_forward(net, x[:, None])[:, 0],
        atol=1e-12,
    )


@pytest.mark.parametrize(
    ("target", "interval", "true"),
    [
        ("x + sin(7*x)/1000", (0, 1), 1e-3),
        ("sqrt(x)", (0, 1), 0.25),  # its curvature is unbounded at 0
        ("x^(1/3)", (0, 8), 1),
        ("x + sin(x)/x", (0, 1), 1),
        ("x*(x > 0.3)", (0, 1), 0.3),
        ("abs(x)", (-0.25, 2), 1),
        ("min(1, max(x, 0))", (-1, 2), 0),
    ],
)
def test_known_errors_are_enclosed_tightly(target, interval, true):
    found = bn.certify(bn.paper.clip(0, 1), target, interval)
    assert found.lower <= true <= found.upper <= max(1.01 * found.lower, 1e-30)


def test_a_spike_that_the_search_misses_is_exposed():
    spike = bn.Network(
        [(np.ones((3, 1)), -0.3 - np.array([0, 2.0**-31, 2.0**-30])), ([[2**21, -(2**22), 2**21]], [0])]
    )
    square = bn.compact.monomial([2], 1, 1e-6)
    net = bn.Network.from_graph(bn.add(square, spike).graph, square.about)
    (measured,), (proved,) = (bn.verify.check_network(net, prove=prove) for prove in (False, True))
    assert (measured.status, measured.evidence, proved.status, proved.evidence) == (
        "pass",
        "measured",
        "fail",
        "proved",
    )
    assert proved.error == pytest.approx(2.0**-10, rel=0.01) and proved.worst_at["x"] == pytest.approx(0.3)


def test_a_spike_in_the_target_is_exposed_too():
    found = bn.certify(bn.identity(1, 2), "x + exp(-(1e9*(x - 0.3))^2)", (0, 1))
    assert 0.99 <= found.lower <= 1 <= found.upper


def test_cancellation_past_float64_is_exact():
    net = bn.Network([([[1e30], [1e30], [1]], [0, 0, 0]), ([[1, -1, 1]], [0])])
    assert bn.certify(net, "x", (0, 1)).upper <= 1e-30


def test_too_many_pieces_are_left_to_the_cells(monkeypatch):
    net = bn.compact.monomial([2], 1, 1e-6)
    by_pieces = bn.certify(net, "x^2", (-1, 1))
    monkeypatch.setattr(pieces, "MOST_PIECES", 100)
    by_cells = bn.certify(net, "x^2", (-1, 1))
    assert by_cells.pieces != by_pieces.pieces and by_cells.upper == pytest.approx(by_pieces.upper, rel=0.003)


@pytest.mark.parametrize(
    ("net", "target", "interval", "message"),
    [
        (bn.identity(2, 1), "x", (0, 1), "2 inputs"),
        (bn.identity(1, 1), "x", (1, 0), "lo < hi"),
        (bn.identity(1, 1), "t", (0, 1), "formula"),
        (bn.identity(1, 1), "log(x)", (-1, 1), "undefined at x = -1"),
        (bn.identity(1, 1), "1/(x - 0.3)", (0, 1), "near x = 0.3"),
    ],
)
def test_bad_input_names_its_cause(net, target, interval, message):
    with pytest.raises(ValueError, match=message):
        bn.certify(net, target, interval)


@pytest.mark.parametrize("target", ["x + (x >= 1)", "x - 1 + (x > 0)", "x + (0.5 <= x <= 0.5)"])
def test_a_jump_at_a_single_point_is_bounded(target):
    assert 1 <= bn.certify(bn.identity(1, 2), target, (0, 1)).upper < 1.01


def test_a_kink_in_a_very_wide_interval_is_reached():
    magnitude = bn.Network([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    assert bn.certify(magnitude, "abs(x)", (-1e70, 1e70)).upper <= 1e-30


def test_a_negative_goal_is_refused():
    with pytest.raises(ValueError, match="at least 0"):
        bn.certify(bn.identity(1, 2), "x", (0, 1), goal=-1)
