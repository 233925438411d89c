"""The tools that take a score, under a process in which m^2 + sigma^2 is not 1."""

import math
import re

import numpy as np
import pytest
from scipy import integrate, stats

import bspline_nets as bn

EXPLODING = bn.Schedule("edm")
STEP = bn.SplineDensity([1, 3], degree=0)


def step_cdf(x):
    return np.interp(x, [-1, 0, 1], [0, 0.25, 1])


def normal_score(x, t):
    """The score of N(3, 0.25) in the exploding process, written without the schedule."""
    return (3 - x) / (0.25 + np.reshape(t, (-1, 1)) ** 2)


@pytest.mark.thorough
@pytest.mark.parametrize("spacing", ["adaptive", "geometric", "graded"])
def test_samples(spacing):
    x = bn.sample(STEP, 4000, spacing=spacing, schedule=EXPLODING, rng=0)
    assert stats.kstest(x[:, 0], step_cdf).pvalue > 0.001
    assert bn.sampler_errors(STEP, STEP, spacing=spacing, schedule=EXPLODING).total.tv < 0.004


def test_samples_of_a_callable_and_of_a_model():
    x = bn.sample(normal_score, 4000, 1, steps=8, schedule=EXPLODING, rng=0)
    assert stats.kstest(x[:, 0], stats.norm(3, 0.5).cdf).pvalue > 0.01

    model = bn.fit(x)
    drawn = bn.sample(model, 2000, schedule=EXPLODING, rng=0)
    assert stats.ks_2samp(drawn[:, 0], model.sample(20_000, rng=1)[:, 0]).pvalue > 0.01


def test_a_sampler_s_errors_are_those_of_the_paper_s_process():
    """The ancestral steps depend on tau alone, so both processes give one law."""
    found = bn.sampler_errors(STEP, STEP, 32, schedule=EXPLODING)
    usual = bn.sampler_errors(STEP, STEP, 32)
    np.testing.assert_allclose(found[:5], usual[:5], rtol=1e-3, atol=1e-8)
    assert found.bounds == pytest.approx(usual.bounds, rel=1e-3)


def test_a_sampler_s_errors_in_closed_form():
    errors = bn.sampler_errors(
        normal_score, bn.GaussianMixture([1], [3], 0.25), t_min=0.5, schedule=EXPLODING
    )
    w1 = (math.sqrt(0.5) - 0.5) * math.sqrt(2 / math.pi)  # between two normal laws of one mean
    assert errors.early_stopping.w1 == pytest.approx(w1, rel=1e-3)
    assert errors.total.w1 == pytest.approx(w1, rel=1e-3)
    assert errors.early_stopping.w1 <= errors.bounds["early_stopping_w1"] == pytest.approx(0.5)
    assert errors.initialisation.tv <= errors.bounds["initialisation_tv"] < 1e-3


def test_likelihoods():
    x = np.array([2.0, 3.1])
    found = bn.log_likelihood(normal_score, x, schedule=EXPLODING)
    np.testing.assert_allclose(found, stats.norm.logpdf(x, 3, 0.5), atol=1e-7, rtol=0)
    found = bn.log_likelihood(STEP, [-0.5, 0.5, 2], schedule=EXPLODING)
    np.testing.assert_allclose(np.exp(found), [0.25, 0.75, 0], atol=1e-7, rtol=0)


@pytest.mark.parametrize("method", ["quadrature", "uniform", "log-uniform"])
def test_the_loss(method):
    def loss(t):  # at a point that is 0.3 from the mean
        variance = 0.25 + t**2
        return (0.3 / variance) ** 2 + (1 / t - t / variance) ** 2

    true = integrate.quad(loss, 0.1, 4)[0] / 3.9
    value, error = bn.score_matching_loss(normal_score, [3.3], 0.1, 4, EXPLODING, method, rng=0)
    assert abs(value - true) <= 4 * error + 1e-9 < 0.2 * true


@pytest.mark.parametrize("t", [1e-4, 0.3, 50])
def test_a_score_s_error_against_the_quadrature_of_a_spline(t):
    def information(x):  # of the uniform law on [-1, 1], with noise
        slope = (stats.norm.pdf(-1, x, t) - stats.norm.pdf(1, x, t)) / 2
        p = (stats.norm.cdf(1, x, t) - stats.norm.cdf(-1, x, t)) / 2
        return slope**2 / p

    true = t * math.sqrt(2 * integrate.quad(information, max(0, 1 - 9 * t), 1 + 9 * t, epsabs=0)[0])
    uniform = bn.SplineDensity([1, 1], degree=0)
    assert bn.score_error(lambda x, t: 0 * x, uniform, t, EXPLODING).value == pytest.approx(true, rel=2e-3)
    assert bn.score_error(uniform, uniform, t, EXPLODING).value < 1e-9


def test_a_score_s_error_against_other_densities():
    normal = bn.GaussianMixture([1], [3], 0.25)
    assert bn.score_error(normal_score, normal, [0.01, 20], EXPLODING).value.max() < 1e-12
    fitted = bn.fit(normal.sample(300, rng=0)).density
    assert bn.score_error(fitted, fitted, [0.01, 20], EXPLODING, points=256).value.max() < 1e-9

    found = bn.integrated_score_error(lambda x, t: normal_score(x, t) + 2, normal, 0.1, 4, EXPLODING)
    assert found.value == pytest.approx(4 * 3.9, rel=1e-5)


@pytest.mark.parametrize("times", [{"t_min": 1e-3, "t_max": 1}, {"t_min": 0.5, "t_max": 100}])
def test_a_short_range_is_refused_and_the_one_that_is_named_works(times):
    with pytest.raises(ValueError, match="raise the tolerance") as refusal:
        bn.sample(normal_score, 10, 1, schedule=EXPLODING, **times)
    name, value = re.search(r"use (t_m\w+) = (\S+) or", str(refusal.value)).groups()
    x = bn.sample(normal_score, 2000, 1, schedule=EXPLODING, rng=0, **times | {name: float(value)})
    assert stats.kstest(x[:, 0], stats.norm(3, 0.5).cdf).pvalue > 0.01


def test_what_beta_defines_is_refused_for_another_process():
    with pytest.raises(ValueError, match="use the ancestral method"):
        bn.sample(STEP, 10, schedule=EXPLODING, method="paper")
    with pytest.raises(ValueError, match=r"log\(sigma / m\) reaches"):
        bn.sample(normal_score, 10, 1, schedule=bn.Schedule("edm", t_max=1))

    net = bn.compact.score(STEP, 0.1, 0.5, 2)
    with pytest.raises(ValueError, match="leave the schedule out"):
        bn.sample(net, 10, schedule=EXPLODING)


@pytest.mark.parametrize("schedule", ["ddpm", "cosine", "flow"])
def test_an_exact_likelihood_is_the_same_under_every_schedule(schedule):
    x = np.array([2.0, 3.1])
    found = bn.log_likelihood(bn.GaussianMixture([1], [3], 0.25), x, schedule=schedule)
    np.testing.assert_allclose(found, stats.norm.logpdf(x, 3, 0.5), atol=1e-7, rtol=0)


def test_a_callable_s_likelihood_starts_at_the_noise_that_its_schedule_starts_with():
    def score(x, t):
        return normal_score(x, 0.01 * 1e5 ** np.asarray(t))

    schedule = bn.Schedule.from_scales(1, "0.01 * 1e5^t", t_max=1)
    found = bn.log_likelihood(score, [3.1], schedule=schedule)
    assert found == pytest.approx(stats.norm.logpdf(3.1, 3, 0.5), abs=1e-3)
    with pytest.raises(ValueError, match="a schedule that starts with less noise"):
        bn.log_likelihood(score, [3.1], schedule=schedule, tolerance=1e-5)


@pytest.mark.parametrize(
    ("schedule", "t_min", "variance"),
    [(bn.Schedule("flow"), 0.5, 1e4), (bn.Schedule.from_betas(np.linspace(0.01, 0.5, 6)), 0.5, 0.25)],
)
def test_the_loss_follows_a_late_change_and_the_kinks_of_discrete_betas(schedule, t_min, variance):
    def loss(t):  # at a point that is 3 deviations from the mean
        m, sigma, _ = schedule.scales(t)
        total = m**2 * variance + sigma**2
        return 9 * variance * (m / total) ** 2 + (1 / sigma - sigma / total) ** 2

    breaks = [0.99, 1, 2, 3, 4, 5]
    true = integrate.quad(loss, t_min, schedule.t_max, points=breaks)[0] / (schedule.t_max - t_min)
    normal = bn.GaussianMixture([1], [0], variance)
    value, error = bn.score_matching_loss(normal, [3 * variance**0.5], t_min, schedule.t_max, schedule)
    assert abs(value - true) <= error < 2e-6 * true


@pytest.mark.parametrize(
    "density",
    [STEP, bn.SplineDensity(np.arange(1.0, 122).reshape(11, 11)), bn.GaussianMixture([1], [3], 0.25)],
)
def test_an_m_above_1_only_stretches_the_law(density):
    stretched = bn.Schedule.from_scales("1 + t", "t*(1 + t)", t_max=10)
    for t in (1e-3, 0.2, 9):
        x = density.sample(20, t, EXPLODING, rng=0)
        found = density.score((1 + t) * x, t, stretched) * (1 + t)
        np.testing.assert_allclose(found, density.score(x, t, EXPLODING), rtol=1e-8, atol=1e-9)
        found = density.pdf((1 + t) * x, t, stretched) * (1 + t) ** density.d
        np.testing.assert_allclose(found, density.pdf(x, t, EXPLODING), rtol=1e-10)
    assert bn.score_error(density, density, [0.2, 9], stretched, points=64).value.max() < 1e-9


def test_a_reexpansion():
    x = np.linspace(-1, 1, 5)[:, None]
    again = bn.reexpand(STEP, 0.3, level=4, degree=5, radius=3, schedule="flow")
    true = (
        stats.norm.cdf(x + 0.7, 0, 0.3) + 2 * stats.norm.cdf(x, 0, 0.3) - 3 * stats.norm.cdf(x, 0.7, 0.3)
    ) / 2.8
    np.testing.assert_allclose(again(x), true[:, 0], atol=1e-7)


def test_a_saved_sweep_tells_schedules_apart(tmp_path):
    alike = [bn.Schedule.from_betas([0.1, middle, 0.5]) for middle in (0.2, 0.3)]  # They have one repr.
    calls = []

    def run(schedule, later=alike[0]):
        calls.append(schedule)
        return {"m": schedule.mean_scale(2) * later.mean_scale(2)}

    path = tmp_path / "sweep.jsonl"
    bn.sweep(run, {"schedule": alike[0]}, path)
    rows = bn.sweep(run, {"schedule": alike}, path)
    assert calls == alike
    assert [row["m"] ** 2 for row in rows] == pytest.approx([0.72 * 0.72, 0.63 * 0.72])

    run.__defaults__ = (alike[1],)
    assert bn.sweep(run, {"schedule": alike[0]}, path)[0]["m"] ** 2 == pytest.approx(0.72 * 0.63)
