import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bspline_nets as bn

STEP = bn.SplineDensity([1, 3], degree=0)


def step_cdf(x):
    return np.interp(x, [-1, 0, 1], [0, 0.25, 1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"spacing": "graded"},
        {"spacing": "uniform", "steps": 3000, "t_min": 1e-3, "t_max": 4},
        {"schedule": bn.Schedule("0.1 + 19.9*t", t_max=1)},
    ],
)
def test_samples_follow_the_density(options):
    assert stats.kstest(bn.sample(STEP, 5000, rng=0, **options)[:, 0], step_cdf).pvalue > 0.01


def test_one_step_is_the_exact_gaussian_step():
    y = bn.sample(lambda x, t: np.full_like(x, 0.25), 10**5, 1, 1, t_min=0.5, t_max=1, reset=False, rng=0)
    growth = np.exp(0.5)
    assert y.mean() == pytest.approx(2 * (growth - 1) * 0.25, abs=0.02)
    assert y.var() == pytest.approx(2 * growth**2 - 1, rel=0.02)


@pytest.mark.extras
def test_a_network_brings_its_schedule_and_times_and_torch_agrees():
    net = bn.compact.score(STEP, 1e-2, 1e-2, 0.5, "0.1 + 19.9*t")
    own = bn.sample(net, 100, steps=40, rng=0)
    known = {"t_min": 1e-2, "t_max": 0.5, "schedule": "0.1 + 19.9*t"}
    np.testing.assert_allclose(own, bn.sample(STEP, 100, steps=40, rng=0, **known), atol=0.05)
    with pytest.raises(ValueError, match="outside this network's range"):
        bn.sample(net, 3, t_min=1e-6)
    pytest.importorskip("torch")
    np.testing.assert_allclose(bn.sample(bn.to_torch(net), 100, 1, 40, rng=0, **known), own, atol=1e-6)


@pytest.mark.extras
def test_a_float32_torch_module_of_x_and_t():
    torch = pytest.importorskip("torch")

    class Normal(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.variance = torch.nn.Parameter(torch.tensor(0.09))

        def forward(self, x, t):
            return -x / (1 + (self.variance - 1) * torch.exp(-2 * t))[:, None]

    assert bn.sample(Normal(), 5000, 2, rng=0).std() == pytest.approx(0.3, rel=0.03)
    assert bn.log_likelihood(Normal(), [[0.1]], t_min=1e-6) == pytest.approx(
        stats.norm.logpdf(0.1, 0, 0.3), abs=1e-3
    )


def test_the_reset_never_silently_changes_wide_data():
    wide = bn.GaussianMixture([1, 1], [-3, 3])
    with pytest.raises(ValueError, match="reset=False"):
        bn.sample(wide, 100, rng=0)
    kept, reset = (bn.sample(wide, 100, reset=choice, rng=0) for choice in (False, True))
    np.testing.assert_array_equal(reset, np.where(abs(kept) >= 2, 0, kept))


def test_the_pushed_law_is_that_of_the_samples():
    def score(x, t):
        return STEP.score(x, t) + 0.5

    errors, x = (
        bn.sampler_errors(score, STEP, 24, t_min=1e-3),
        bn.sample(score, 200_000, 1, 24, t_min=1e-3, rng=0),
    )
    assert errors.total.w1 == pytest.approx(
        stats.wasserstein_distance(x[:, 0], STEP.sample(10**6, rng=1)[:, 0]), rel=0.03
    )
    assert errors.total.tv == pytest.approx(bn.sample_errors(x, STEP, cell=1 / 64).tv, rel=0.05)
    assert (
        errors.total.tv <= sum(part.tv for part in errors[1:5])
        and 0 < errors.score.tv <= errors.bounds["score_tv"]
    )


def test_two_dimensions_reach_the_floor():
    density = bn.SplineDensity.from_function("banana", N=100)
    found = bn.sample_errors(bn.sample(density, 3000, steps=128, spacing="graded", rng=0), density, cell=0.25)
    assert found.w1 < 2 * found.w1_floor and found.tv < 1.5 * found.tv_floor


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_wasserstein_on_a_line(seed, n):
    x, y = np.random.default_rng(seed).normal(size=(2, n))
    assert bn.wasserstein(x, y[1:] if n > 1 else y) == pytest.approx(
        stats.wasserstein_distance(x, y[1:] if n > 1 else y)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bn.sample(lambda x, t: -x, 3), "give d"),
        (lambda: bn.sample(STEP, 3, 2), "has d = 1"),
        (lambda: bn.sample(lambda x, t: x[:, 0], 3, 1), "x's shape"),
        (lambda: bn.sample(lambda x, t: x * np.nan, 3, 1), "not finite"),
        (lambda: bn.sample(STEP, 3, spacing="log"), "spacing must be"),
        (lambda: bn.sample(STEP, 10**10), "in parts"),
        (lambda: bn.sample(bn.identity(2, 2), 3), "a score is"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call()
