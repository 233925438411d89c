"""`approximate` and `smooth` on functions whose features lie between any fixed samples."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import bspline_nets as bn
from bspline_nets.compact import Builder, TooFine, approximate, smooth


def worst_error(net, f, interval, near):
    """On an even grid, and at every distance from the point ``near``."""
    offsets = np.outer([-1, 1], np.geomspace(1e-17, 1e3, 4000)).ravel()
    x = np.clip(np.concatenate([np.linspace(*interval, 20_001), near + offsets]), *interval)
    return np.abs(net(x[:, None])[:, 0] - f(x)).max()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("formula", "f", "interval", "eps", "near"),
    [
        ("x*exp(-x)", lambda x: x * np.exp(-x), (0, 2e4), 1e-3, 1),
        (
            "sin(3*x) + exp(-(10000*(x - 0.6137))^2)",
            lambda x: np.sin(3 * x) + np.exp(-((10000 * (x - 0.6137)) ** 2)),
            (0, 1),
            1e-4,
            0.6137,
        ),
        ("sqrt(abs(x - 0.3))", lambda x: np.abs(x - 0.3) ** 0.5, (-1, 1), 1e-2, 0.3),
        ("abs(x - 0.3)^0.25", lambda x: np.abs(x - 0.3) ** 0.25, (-1, 1), 1e-2, 0.3),
        ("sin(x)/x", lambda x: np.sinc(x / np.pi), (-10, 10), 1e-8, 0),
        ("sin(x) + sqrt(max(x, 0))", lambda x: np.sin(x) + np.maximum(x, 0) ** 0.5, (-3, 3), 1e-5, 0),
        ("-x log(x)", lambda x: -x * np.log(np.maximum(x, 1e-300)), (0, 1), 1e-6, 0),
    ],
)
def test_spikes_and_cusps_are_met_from_a_formula_and_from_a_callable(formula, f, interval, eps, near):
    for given_as, evidence in ((formula, "enclosed"), (f, "sampled")):
        net = approximate(given_as, interval, eps)
        assert worst_error(net, f, interval, near) <= eps
        assert net.about.parameters["evidence"] == evidence


@pytest.mark.thorough
@given(st.floats(0.01, 0.99), st.integers(3, 8), st.sampled_from([1, -0.003]))
def test_no_spike_in_a_formula_is_too_narrow(centre, decades, height):
    def f(x):
        return np.cos(x) * (1 + height * np.exp(-((10.0**decades * (x - centre)) ** 2)))

    net = approximate(f"cos(x)*(1 + {height}*exp(-(1e{decades}*(x - {centre!r}))^2))", (0, 1), 1e-3)
    assert worst_error(net, f, (0, 1), centre) <= 1e-3


def test_certify_confirms_the_enclosure():
    formula = "max(0, 1 - 1e6|x - 0.123|) + x^(1/3)"
    assert bn.certify(approximate(formula, (0, 1), 1e-3), formula, (0, 1)).upper <= 1e-3


def test_a_formula_that_intervals_cannot_enclose_is_called_sampled():
    assert approximate("x^x", (0, 1), 1e-4).about.parameters["evidence"] == "sampled"


@pytest.mark.thorough
@pytest.mark.parametrize("formula", ["x + (0.3 < x < 0.3000000001)", "x + exp(-(1e15*(x - 0.3))^2)"])
def test_a_hidden_feature_that_no_network_can_follow_is_refused(formula):
    with pytest.raises(TooFine):
        approximate(formula, (0, 1), 1e-2)


def test_a_builder_reports_its_weakest_check():
    builder = Builder((0, 1))
    first = smooth("exp(x)", builder.inputs, 1e-4)
    assert builder.network(first).about.parameters == {"evidence": "enclosed"}
    second = smooth(np.sin, builder.inputs, 1e-4)
    assert builder.network(first + second).about.parameters == {"evidence": "sampled"}
