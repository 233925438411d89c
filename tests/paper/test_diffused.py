"""Lemmas B.1-B.3: error bounds and side promises."""

import math

import numpy as np
import pytest
from oracles import forward, recount

import bspline_nets as bn
from bspline_nets import paper, reference

SCHEDULES = [
    ("1", math.inf),
    ("0.05", math.inf),
    ("30", math.inf),
    ("1 + sin(t)/2", math.inf),
    ("1 + sin(15*t)/2", math.inf),
    ("1 + 1/(1 + 25*t^2)", math.inf),
    ("0.1 + 19.9*t", 1.0),
    ("exp(-t)", 2.5),
]


@pytest.mark.thorough
@pytest.mark.parametrize(("beta", "t_max"), SCHEDULES)
def test_scales_for_any_schedule(beta, t_max):
    rows = bn.verify.run("B.1", eps=2e-3, beta=beta, t_max=t_max, points=400)
    assert [row.status for row in rows] == ["pass"] * len(rows)


@pytest.mark.parametrize(
    ("eps", "constants", "beta"),
    [(0.49, "least", "1"), (1e-9, "least", "1"), (0.03, "printed", "0.6 + 0.4*cos(t)")],
)
@pytest.mark.slow
def test_scales_at_other_accuracies(eps, constants, beta):
    rows = bn.verify.run("B.1", eps=eps, beta=beta, constants=constants, points=200)
    assert [row.status for row in rows] == ["pass"] * len(rows)


def test_scale_layers_meet_the_bound_in_scipy_at_any_late_time():
    t = np.geomspace(0.01, 1e9, 150)[:, None]
    for build, true in ((paper.mean_scale, np.exp(-t)), (paper.noise_scale, np.sqrt(-np.expm1(-2 * t)))):
        net = build(0.01)
        assert net.size == recount(net)
        assert abs(forward(net.layers(), t) - true).max() <= 0.01


@pytest.mark.thorough
@pytest.mark.parametrize(
    "parameters",
    [
        {"l": 0, "k": 0, "j": -1},
        {"l": 1, "k": 3, "j": 5, "lo": 5.5, "hi": 6.25, "t_min": 1e-6},
        {"l": 3, "k": 1, "j": -4, "C": 2.0, "t_max": 4.0},
    ],
)
def test_diffused_power(parameters):
    rows = bn.verify.run("B.2", eps=0.01, points=96, **parameters)
    assert [row.status for row in rows] == ["pass", "pass"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"l": 0, "k": 0, "j": [0], "t_min": 1e-10},
        {"l": 1, "k": 6, "j": [63], "t_min": 1e-6},  # half of it is outside the cube
        {"l": 2, "k": 2, "j": [-6], "beta": "0.1 + 19.9*t"},
        {"l": 3, "k": 1, "j": [-2], "C": 3.0, "t_max": 10.0},
        {"l": 4, "k": 0, "j": [-3], "beta": "1 + sin(t)/2"},
        {"l": 5, "k": 2, "j": [0], "eps": 1e-4},
        {"l": 1, "k": [0, 2], "j": [-1, 1], "C": 0.5},
        {"l": 0, "k": 0, "j": [0, -1, 0], "eps": 0.4},
    ],
)
@pytest.mark.slow
def test_diffused_bspline(parameters):
    rows = bn.verify.run("B.3", **{"eps": 0.01, "points": 72} | parameters)
    assert [row.status for row in rows] == ["pass", "pass"]


def test_a_bspline_outside_the_cube_is_zero():
    net = paper.diffused_bspline(k=1, j=(2,), l=2, C=2, eps=0.1, t_min=0.01, t_max=1)
    assert not net([[1.5, 0.01]]).any()


@pytest.mark.thorough
def test_the_networks_are_bounded_for_all_inputs():
    x = np.random.default_rng(0).normal(size=(12, 3)) * np.geomspace(1e-3, 1e12, 12)[:, None]
    bspline = paper.diffused_bspline(k=0, j=(-1, 0), l=1, C=1, eps=0.1, t_min=0.01, t_max=1)
    power = paper.diffused_power(k=0, j=0, lo=0, hi=2, l=1, C=1, eps=0.1, t_min=0.01, t_max=1)
    assert abs(bspline(x)).max() <= 1.5**2
    assert abs(power(x)).max() <= 6


def test_diffused_power_follows_perturbed_scales():
    net = paper.diffused_power(k=2, j=0, lo=0, hi=3, l=2, C=1, eps=1e-3, t_min=0.01, t_max=1)
    x = np.array([0.3])
    t = np.array([0.1])
    true = reference.diffused_power(2, 0, 0, 3, 2, x, t, np.ones_like).value
    for error in (1e-2, 1e-4):
        found = net([[0.3, math.sqrt(-math.expm1(-0.2)) + error, math.exp(-0.1) - error]])
        assert abs(found - true).max() <= 1e-3 + 10 * error


@pytest.mark.thorough
def test_the_printed_network_is_counted_but_refused_as_matrices_or_a_function():
    net = paper.diffused_bspline(k=0, j=(0,), l=1, C=1, eps=0.1, t_min=0.1, t_max=1, constants="printed")
    assert net.size.S > 1e17 and net.size.log10_B > 308
    with pytest.raises(bn.TooCostly, match="least constants"):
        net([[0.0, 0.5]])
    with pytest.raises(bn.TooCostly, match="bytes"):
        net.layers()


def bspline_with(**changes):
    valid = {"k": 0, "j": (0,), "l": 2, "C": 1, "eps": 0.1, "t_min": 0.1, "t_max": 1}
    return paper.diffused_bspline(**valid | changes)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: paper.mean_scale(0.5), r"eps must lie in \(0, 0.5\)"),
        (lambda: paper.mean_scale(0.1, "sin(t)"), "beta = sin"),
        (lambda: paper.mean_scale(0.1, 1e-9, "printed"), "pieces of time"),
        (lambda: paper.noise_scale(0.1, bn.Schedule(1, t_max=0.05)), "lower eps"),
        (
            lambda: paper.diffused_power(k=0, j=0, lo=2, hi=1, l=2, C=1, eps=0.1, t_min=0.1, t_max=1),
            "j <= lo <= hi",
        ),
        (lambda: bspline_with(j=()), "empty"),
        (lambda: bspline_with(k=-1), "k must be at least 0"),
        (lambda: bspline_with(k=(1, 1), j=(0, 0, 0)), "one for each"),
        (lambda: bspline_with(t_min=1, t_max=1), "t_min must be below t_max"),
        (lambda: bspline_with(t_min=0), "t_min must lie"),
        (lambda: bspline_with(t_max=2, schedule=bn.Schedule(1, 1)), "last time"),
        (lambda: bspline_with(t_max=1e6), "shorter time range"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
