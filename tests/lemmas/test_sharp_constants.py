"""The lemmas without a network pass for other valid parameters, and their constants are sharp."""

import math

import numpy as np
import pytest
from commands import command
from hypothesis import given, settings, strategies as st
from scipy import integrate, stats

import bspline_nets as bn
from bspline_nets.lemmas.densities.envelopes import Envelope
from bspline_nets.lemmas.densities.snapshot import Snapshot
from bspline_nets.lemmas.processes.f_tails import HittingTime

SPIKE = "0.01 + exp(-(x - 0.3)^2/2e-4)"


def failures(*lemmas, **parameters):
    return [row.claim for row in bn.verify.run(*lemmas, **parameters) if row.status != "pass"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"density": "banana"},
        {"density": SPIKE},
        {"density": "jump", "beta": "0.05 + 9.95*t", "t_max": 1.0},
        {"t_min": 1e-14, "t_max": 60.0, "eps": 2e-6},
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_inequalities_hold_for_other_parameters(parameters):
    assert not failures("A.1", "A.2", "A.3", "A.4", **parameters)


@pytest.mark.slow
def test_a_narrow_density_keeps_to_the_processes_lemmas():
    assert not failures("C.3", "D.1", "D.2", "D.3", "D.5", "D.6", "slides", density="exp(-(x - 0.95)^2/2e-6)")


@pytest.mark.thorough
def test_a_rare_mode_keeps_to_the_samplers_bounds():
    assert not failures("D.1", "D.6", density="exp(-(x - 0.97)^2/2e-5) + exp(-(x + 0.97)^2/2e-5)/1000", N=200)


def test_the_uniform_density_attains_the_constants():
    loose = {"derivatives (19)", "tails (29)"}
    for row in bn.verify.run("A.2", "A.3", "A.4", density="uniform"):
        assert 1 <= row.bound / row.error <= (3 if row.claim in loose else 1.1), row.claim


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.floats(-8, 0), min_size=4, max_size=4), st.floats(-12, 2))
def test_any_steps_keep_to_the_envelope(log_heights, log_t):
    density = bn.SplineDensity(np.exp(log_heights), degree=0)
    envelope = Envelope.around(density)
    at = Snapshot(density, bn.Schedule(), math.exp(log_t), 256, seed=0)
    at.require_true()
    ratios = [
        at.p * np.exp(at.r**2 / 2) / envelope.density_upper(at.m, at.sigma),
        np.exp(-(at.r**2)) / at.p / envelope.density_lower(at.m, at.sigma),
        at.sigma * at.p * at.score_norm / envelope.density_slope(at.m, at.sigma),
        at.sigma * at.score_norm / at.R / envelope.score(),
        (at.sigma * at.score_norm) ** 2 / envelope.squared_score_at(at.distances),
        at.sigma**2 * at.score_slope() / envelope.score_slope(),
        at.sigma**2 * at.score_rate() / at.R**3 / envelope.score_rate(),
    ]
    assert np.max(ratios) <= 1 + 1e-5


def test_the_scores_constant_is_an_expectile_of_a_cut_normal():
    z = np.linspace(1, 9, 80_001)
    expected = stats.expectile(z, alpha=10 / 11, weights=stats.norm.pdf(z))
    assert Envelope(1, bottom=0.1, top=1).score() == pytest.approx(expected, rel=1e-4)


def test_the_extremes_of_a_spike_between_grid_points_are_found():
    density = bn.SplineDensity.from_function("1 + 50*exp(-(x - 0.30012)^2/2e-9)", N=200)
    near = np.linspace(0.2999, 0.3003, 20_001)[:, None]
    assert Envelope.around(density).top == pytest.approx(density.pdf(near).max(), rel=1e-4)


def test_a_moments_tail_has_its_constant():
    (row,) = bn.verify.run("F.12", powers=[8])
    radius = math.sqrt(4 * math.log(8 / 1e-3))
    tail = 2 * integrate.quad(lambda z: z**8 * stats.norm.pdf(z), radius, 30)[0]
    assert row.error == pytest.approx(tail / 1e-3) and 1 < row.error < row.bound < 1.1 * row.error
    assert (row.status, row.evidence) == ("pass", "closed form")


@given(st.lists(st.integers(0, 50), min_size=1, max_size=5), st.floats(-90, -0.4))
@settings(max_examples=30, deadline=None, derandomize=True)
def test_any_moments_tail_passes(powers, log10_eps):
    assert not failures("F.12", powers=powers, eps=10**log10_eps)


@pytest.mark.parametrize("beta", ["3", "10"])
def test_the_hitting_time_holds_only_as_repaired(monkeypatch, beta):
    (row,) = bn.verify.run("F.13", beta=beta)
    threshold = stats.norm.isf(1e-3 / 4)  # The later reflections add under 1e-20.
    assert row.error == pytest.approx(threshold / math.sqrt(math.log(2e3)))
    assert (row.status, row.evidence) == ("pass", "closed form")

    # As printed, X integrates beta dB, so its variance is beta^2 t. Even the paper's constant 2 is then too small.
    monkeypatch.setattr(HittingTime, "variance", lambda self: float(beta) ** 2)
    monkeypatch.setattr("bspline_nets.lemmas.processes.f_tails.require_scales", lambda *_: None)
    (row,) = bn.verify.run("F.13", beta=beta)
    assert row.status == "fail" and 2 < row.error < math.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["A.3", "--t-min", 1e-30], "raise t_min"),
        (["A.2", "--density", "x > 0"], "bounded below"),
        (["F.12", "--powers", "100,100,100"], "the sum of the powers"),
        (["F.13", "--beta", "1 - t", "--t-max", 2], "beta"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = command("verify", *arguments)
    assert result.exit_code == 2 and message in result.stderr
