"""Each method is right by default, under every kind of schedule and for every kind of density."""

import numpy as np
import pytest
from scipy import stats

import bspline_nets as bn

MODES = bn.GaussianMixture([1, 2], [-0.6, 0.4], [0.01, 0.04])
FAR = bn.GaussianMixture([1, 3], [1e6, 1e6 + 50], 4)
SCHEDULES = {
    "ddpm": "ddpm",
    "cosine": "cosine",
    "edm": "edm",
    "flow": "flow",
    "noisy at 0": bn.Schedule.from_scales(m=1, sigma="0.01*5000^t", t_max=1),
    "betas": bn.Schedule.from_betas(np.linspace(1e-4, 0.02, 1000)),
}


@pytest.mark.thorough
@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_schedules(schedule):
    options = {"schedule": schedule, "method": "dpmsolver++", "rng": 1}
    x = bn.sample(lambda x, t: MODES.score(x, t, schedule), 2000, 1, **options)
    assert stats.kstest(x[:, 0], MODES.cdf).pvalue > 0.01
    assert stats.kstest(bn.sample(FAR, 2000, schedule=schedule, rng=1)[:, 0], FAR.cdf).pvalue > 0.01


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["ddim", "dpmsolver++"])
def test_the_default_steps_are_enough_and_their_law_is_that_of_the_samples(method):
    assert bn.sampler_errors(FAR, FAR, schedule="ddpm", method=method).total.tv < 0.003

    def score(x, t):
        return MODES.score(x, t) + 0.5

    options = {"steps": 12, "t_min": 1e-4, "t_max": 6, "method": method}
    errors = bn.sampler_errors(score, MODES, **options)
    x = bn.sample(score, 100_000, 1, rng=0, tolerance=1, **options)
    drawn = stats.wasserstein_distance(x[:, 0], MODES.sample(400_000, rng=1)[:, 0])
    assert errors.total.w1 == pytest.approx(drawn, rel=0.03)
    assert errors.total.tv <= sum(part.tv for part in errors[1:5]) + 1e-12


def test_ripples_that_are_finer_than_the_quantiles_count_in_tv():
    """One step adds a sine to the exact one's result, so the density is off by a cosine."""
    normal = bn.GaussianMixture([1], [0.0])
    options = {"steps": 1, "t_min": 0.9, "t_max": 1, "schedule": "edm", "method": "ddim"}
    errors = bn.sampler_errors(lambda x, t: -x / 2 + 1e-4 * np.sin(4000 * x), normal, **options)
    slope = 1 - 0.1 / 2
    assert errors.score.tv == pytest.approx(0.1 * 0.4 / slope / np.pi, rel=0.1)


def test_steps_without_noise_refuse_a_start_that_random_ones_forget():
    shifted = bn.GaussianMixture([1], [30], 0.01)
    assert bn.sample(shifted, 500, schedule="ddpm", t_max=1, rng=0).mean() == pytest.approx(30, abs=0.02)
    with pytest.raises(ValueError, match="not yet noise"):
        bn.sample(shifted, 500, schedule="ddpm", t_max=1, method="ddim")


@pytest.mark.thorough
def test_a_model_is_measured_in_its_data_s_units():
    data = np.random.default_rng(0).normal(size=200)
    small, large = (
        bn.sampler_errors(model, model, 16).total for model in (bn.fit(data), bn.fit(1000 * data))
    )
    assert large == pytest.approx((small.tv, 1000 * small.w1), rel=0.01)


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["ancestral", "ddim", "dpmsolver++"])
def test_a_hundred_dimensions(method):
    means = np.outer([-1, 1], np.full(100, 0.3))
    x = bn.sample(bn.GaussianMixture([1, 3], means, 0.04), 400, schedule="flow", method=method, rng=0)
    is_upper = x.mean(axis=1) > 0
    assert is_upper.mean() == pytest.approx(0.75, abs=0.07)
    assert (x - means[is_upper.astype(int)]).std() == pytest.approx(0.2, rel=0.012)


@pytest.mark.thorough
def test_few_points_leave_a_cube_of_many_dimensions():
    uniform = bn.ChainDensity([np.ones((1, 2, 1))] * 30, degree=0)
    x = bn.sample(uniform, 1000, method="dpmsolver++", rng=0)
    assert (np.abs(x) > 1).any(axis=1).mean() <= 0.006
