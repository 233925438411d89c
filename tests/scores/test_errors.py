"""The quadrature of whole densities, and the measurement of any score against it."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import integrate, stats

import bspline_nets as bn
from bspline_nets.diffusion.schedule import as_schedule
from bspline_nets.scores.true_scores import SplineQuadrature

UNIT = as_schedule(None)
UNIFORM = bn.SplineDensity([1, 1], 0)


def sigma(t):
    return np.sqrt(-np.expm1(-2 * np.asarray(t)))


@pytest.mark.thorough
@given(
    st.sampled_from(
        [("jump", 90, None), ("cusp", 900, 0.1), ("banana", 300, None), ("2 + x1*x2*x3", 400, None)]
    ),
    st.integers(0, 5),
    st.floats(-10, 1.5),
)
def test_quadrature_and_closed_forms_agree_and_the_nodes_integrate_to_one(case, degree, log_t):
    density, t = bn.SplineDensity.from_function(case[0], None, case[1], degree, case[2]), 10**log_t
    truth = SplineQuadrature(density, UNIT)
    x, volumes = truth.nodes(t, 512, seed=0)
    values = truth.at(x, t)
    np.testing.assert_allclose(values.p, density.pdf(x, t), atol=1e-10)
    assert (values.p[:, None] * sigma(t) * abs(values.score - density.score(x, t))).max() < 1e-10
    assert volumes @ values.p == pytest.approx(1, abs=0.06 * density.d) and values.error < 1e-10


@pytest.mark.parametrize("t", [1e-8, 1e-3, 1])
def test_the_quadrature_of_a_function_resolves_a_jump_off_the_grid(t):
    truth, m = SplineQuadrature(bn.SplineDensity.from_function("jump"), UNIT, target=True), math.exp(-t)
    x = m / math.pi + sigma(t) * np.linspace(-3, 3, 7)
    below, at, above = (stats.norm.cdf(m * y, x, sigma(t)) for y in (-1, 1 / math.pi, 1))
    np.testing.assert_allclose(
        truth.at(x[:, None], t).p, (at - below + 3 * (above - at)) / (m * (4 - 2 / math.pi)), rtol=1e-8
    )


@pytest.mark.parametrize("t", [1e-10, 1e-4, 0.1, 5])
def test_the_zero_score_is_off_by_the_fisher_information(t):
    m, s = math.exp(-t), sigma(t)

    def information(x):
        upper, lower = (m - x) / s, (-m - x) / s
        return (stats.norm.pdf(upper) - stats.norm.pdf(lower)) ** 2 / (
            2 * m * (stats.norm.cdf(upper) - stats.norm.cdf(lower))
        )

    true = math.sqrt(2 * integrate.quad(information, max(0, m - 9 * s), m + 9 * s, epsabs=0)[0])
    found = bn.score_error(lambda x, t: np.zeros_like(x), UNIFORM, t)
    assert found.value == pytest.approx(true, rel=2e-3) and found.error < 0.01 * true


def test_an_offset_costs_sigma_times_its_length_in_any_dimension():
    t = np.array([1e-6, 0.3])
    for density in (bn.SplineDensity.from_function("banana"), UNIFORM.on_subspace([[0.6], [0.8]])):
        found = bn.score_error(
            lambda x, t, p=density: p.score(x, t) + np.array([3, 4]), density, t, points=256
        )
        np.testing.assert_allclose(found.value, 5 * sigma(t), rtol=1e-6)


def test_the_integral_over_time_follows_the_schedule():
    def offset(x, t):
        return UNIFORM.score(x, t, ddpm) + 2

    ddpm = bn.Schedule("0.05 + 9.95*t", 1)
    assert bn.integrated_score_error(
        offset, UNIFORM, 1e-3, 1, "0.05 + 9.95*t", points=64
    ).value == pytest.approx(4 * 0.999)
    assert bn.integrated_score_error(UNIFORM.score, UNIFORM, 1e-3, 1, ddpm, points=64).value < 1e-18


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: bn.score_error(lambda x, t: x[:, 0], UNIFORM, 1), "must return x's shape"),
        (lambda: bn.score_error(UNIFORM, UNIFORM, 0), "t must lie"),
        (lambda: bn.score_error(UNIFORM, "uniform", 1), "from_function"),
        (lambda: bn.score_error(bn.identity(2, 1), UNIFORM, 1), "a score is"),
        (lambda: bn.score_error(UNIFORM, UNIFORM, 1, target=True), "records no function"),
        (lambda: bn.integrated_score_error(UNIFORM, UNIFORM), "give t_min and t_max"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
