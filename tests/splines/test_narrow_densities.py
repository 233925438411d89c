"""`from_function` and the `score` command on functions whose mass lies between any fixed samples."""

import json
import math

import numpy as np
import pytest
from commands import command
from hypothesis import given, strategies as st
from scipy import stats

import bspline_nets as bn
from bspline_nets.diffusion.schedule import as_schedule
from bspline_nets.scores.true_scores import SplineQuadrature
from bspline_nets.splines.targets import Target

from_function = bn.SplineDensity.from_function
SPIKE = "0.5 + 39894*exp(-(x - 0.3)^2/2e-10)"  # half of its mass is within 5e-5 of 0.3


def ring(deviation):
    centres = 0.8 * np.exp(2j * np.pi * np.arange(8) / 8)
    return "+".join(
        f"exp(-((x1 - {c.real:.6f})^2 + (x2 - {c.imag:.6f})^2)/{2 * deviation**2:g})" for c in centres
    )


def total_variation_on_a_grid(density, cells):
    axis = (2 * np.arange(cells) + 1) / cells - 1
    x = np.stack(np.meshgrid(*[axis] * density.d), axis=-1).reshape(-1, density.d)
    true, found = density.target(x), density.pdf(x)
    return np.abs(true / true.sum() - found / found.sum()).sum() / 2


@pytest.mark.thorough
@given(st.floats(-0.9, 0.9), st.floats(2, 9), st.sampled_from([0.01, 0.5, 1]))
def test_a_peak_of_any_width_keeps_its_mass_and_its_shape(centre, decades, share):
    deviation = 10**-decades
    height = share / (deviation * math.sqrt(2 * math.pi))
    density = from_function(f"{(1 - share) / 2} + {height!r}*exp(-((x - {centre!r})/{deviation!r})^2/2)")
    x = centre + deviation * np.linspace(-8, 8, 2001)
    true = (1 - share) / 2 + share * stats.norm.pdf(x, centre, deviation)
    assert np.trapezoid(np.abs(density.pdf(x[:, None]) - true), x) <= 2e-3
    assert density.error <= 1e-3 and density.mass == pytest.approx(1, abs=2e-3)


def test_a_narrow_normal_keeps_its_deviation():
    assert from_function("exp(-x^2/2e-4)").sample(10**5, rng=0).std() == pytest.approx(0.01, rel=0.01)


def test_a_callable_s_peak_is_found_between_its_first_samples():
    density = from_function(lambda x: 0.5 + 39894 * np.exp(-((x[:, 0] - 0.3) ** 2) / 2e-10), d=1)
    assert np.mean(np.abs(density.sample(10**4, rng=0) - 0.3) < 1e-4) == pytest.approx(0.5, abs=0.02)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("f", "N", "most"),
    [(ring(0.04), None, 1e-3), (ring(0.01), 2000, 1e-3), ("(x1^2 + x2^2 < 0.5)", 300, 0.1), (SPIKE, 19, 0.6)],
    ids=["ring", "narrow ring", "disc", "spike"],
)
def test_the_budget_is_spent_and_the_error_is_the_true_one(f, N, most):
    density = from_function(f, N=N)
    assert density.error <= most and density.budget < 2 * density.N
    cells = 999_999 if density.d == 1 else 601
    assert density.error == pytest.approx(total_variation_on_a_grid(density, cells), rel=0.1)


def test_a_tolerance_is_met():
    density = from_function("jump", tolerance=1e-7)
    assert density.error <= 1e-7 and density.N < 400


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("f", "message"),
    [
        ("1/abs(x - 0.3)", "pole"),
        ("1 + 1e20*exp(-(x - 0.3)^2/1e-40)", "too narrow"),
        ("0.1 + 1000*(0.5 < x1^2 + x2^2 < 0.5001)", "give N"),
        ("1 - 2*exp(-(x - 0.3)^2/1e-14)", "non-negative"),
    ],
)
def test_what_cannot_be_resolved_is_refused(f, message):
    with pytest.raises(ValueError, match=message):
        from_function(f)


@given(
    st.sampled_from(
        [
            "exp(-9(x1 - x2^2)^2) + sqrt(|x1 x2|)",
            "2 + sin(7x1)cos(x2) + tanh(9x1 x2)^3",
            "max(x1, x2, 0)^1.5 + (x1 > x2)/(3 + x1)",
            "2 + erf(x1) + atan(5x2)^2 + log(2 + x1) + min(x1, 0)",
            "cosh(3x1) + (sin(5x2)/x2)^2 + (e^x1 - 1)/x1 + sinh(x2)^2 + sign(x1)^2",
        ]
    ),
    st.integers(0, 10**6),
)
def test_a_cell_s_bounds_hold_its_values(formula, seed):
    rng = np.random.default_rng(seed)
    target = Target.of(formula)
    low = rng.uniform(-1, 0.5, (200, 2))
    high = low + 0.5 * rng.random((200, 2)) ** 4
    bounds = target.bounds(low, high)
    values = target(rng.uniform(low, high))
    assert (bounds.low <= values + 1e-12).all() and (values <= bounds.high + 1e-12).all()


@pytest.mark.parametrize("t", [1e-8, 1e-4])
def test_the_reference_holds_the_mass_that_the_spline_lacks(t):
    truth = SplineQuadrature(from_function(SPIKE, N=19), as_schedule(None), target=True)
    m, sigma = truth.scales(t)
    peak = stats.norm.pdf(0, 0, math.hypot(sigma, m * 1e-5))
    assert truth.at(np.array([[0.3 * m]]), t).p == pytest.approx(0.25 / m + peak / 2, rel=1e-4)
    x, volumes = truth.nodes(t, 256, seed=0)
    assert volumes @ truth.at(x, t).p == pytest.approx(1, abs=0.05)


@pytest.mark.thorough
@pytest.mark.parametrize("f", ["exp(-x^2/2e-4)", SPIKE])
def test_the_command_refines_until_the_total_error_is_within_eps(f):
    result = command("score", f, "--points", 256, "--t-max", 0.01, "--json")
    rows = json.loads(result.stdout)
    assert result.exit_code == 0 and max(row["total"] for row in rows) <= 1e-3


def test_with_N_the_command_prints_what_that_leaves():
    result = command("score", SPIKE, "--points", 256, "--t-max", 0.01, "--N", 19)
    assert result.exit_code == 0 and "the total error is 0.6" in result.stdout
    assert "off by 0.5" in result.stdout


def test_without_N_a_total_error_above_eps_fails():
    coarse = from_function("jump", tolerance=0.1)
    report = bn.verify.ScoreReport.measure(bn.compact.score(coarse, 1e-3, 1e-4, 1e-3), coarse, 256)
    assert max(row.network for row in report.errors) <= 1e-3 and report.exit_status == 1
