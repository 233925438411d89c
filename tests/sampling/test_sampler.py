import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import bspline_nets as bn

STEP = bn.SplineDensity([1, 3], degree=0)


def step_cdf(x):
    return np.interp(x, [-1, 0, 1], [0, 0.25, 1])


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"spacing": "graded"},
        {"spacing": "uniform", "steps": 3000, "t_min": 1e-3, "t_max": 4},
        {"schedule": bn.Schedule("0.1 + 19.9*t", t_max=1)},
        {"method": "paper", "reset": True},
    ],
)
def test_samples_follow_the_density(options):
    assert stats.kstest(bn.sample(STEP, 5000, rng=0, **options)[:, 0], step_cdf).pvalue > 0.01


def test_the_paper_s_step_is_the_exact_gaussian_step():
    options = {"t_min": 0.5, "t_max": 1, "method": "paper", "tolerance": 1}
    y = bn.sample(lambda x, t: np.full_like(x, 0.25), 10**5, 1, 1, rng=0, **options)
    growth = np.exp(0.5)
    assert y.mean() == pytest.approx(2 * (growth - 1) * 0.25, abs=0.02)
    assert y.var() == pytest.approx(2 * growth**2 - 1, rel=0.02)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ({"t_min": 1e-6}, r"^t_min = 1e-06 is outside this network's range \[0.01, 0.6\].*a smaller t_min"),
        ({"t_max": 2}, "^t_max = 2.0 is outside.*a larger t_max"),
    ],
)
def test_a_time_that_a_network_lacks_is_named_as_it_was_given(times, message):
    net = bn.compact.score(STEP, 0.1, 0.01, 0.6, method="folded")
    with pytest.raises(ValueError, match=message):
        bn.sample(net, 3, **times)


@pytest.mark.extras
def test_a_network_brings_its_schedule_and_times_and_torch_agrees():
    net = bn.compact.score(STEP, 1e-2, 1e-3, 0.6, "0.1 + 19.9*t")
    own = bn.sample(net, 100, steps=128, rng=0, method="paper")
    known = {"t_min": 1e-3, "t_max": 0.6, "schedule": "0.1 + 19.9*t", "method": "paper"}
    np.testing.assert_allclose(own, bn.sample(STEP, 100, steps=128, rng=0, **known), atol=0.05)
    pytest.importorskip("torch")
    np.testing.assert_allclose(bn.sample(bn.to_torch(net), 100, 1, 128, rng=0, **known), own, atol=1e-6)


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


def test_the_reset_moves_points_only_if_it_is_asked_for():
    wide = bn.GaussianMixture([1, 1], [-3, 3])
    kept, reset = bn.sample(wide, 100, rng=0), bn.sample(wide, 100, reset=True, rng=0)
    assert kept.all()
    np.testing.assert_array_equal(reset, np.where(abs(kept) >= 2, 0, kept))

    errors = bn.sampler_errors(wide, wide, 64, t_min=1e-3, method="paper", reset=True)
    assert 0.8 < errors.total.tv <= sum(part.tv for part in errors[1:5])


@pytest.mark.thorough
@pytest.mark.parametrize("method", ["ancestral", "paper"])
def test_the_pushed_law_is_that_of_the_samples(method):
    def score(x, t):
        return STEP.score(x, t) + 0.5

    options = {"steps": 24, "t_min": 1e-3, "method": method, "reset": method == "paper"}
    errors = bn.sampler_errors(score, STEP, **options)
    x = bn.sample(score, 200_000, 1, rng=0, tolerance=1, **options)
    assert errors.total.w1 == pytest.approx(
        stats.wasserstein_distance(x[:, 0], STEP.sample(10**6, rng=1)[:, 0]), rel=0.03
    )
    assert errors.total.tv == pytest.approx(bn.sample_errors(x, STEP, cell=1 / 64).tv, rel=0.05)
    assert (
        errors.total.tv <= sum(part.tv for part in errors[1:5])
        and 0 < errors.score.tv <= errors.bounds["score_tv"]
    )


def ddpm_ancestral(density, n, steps, rng):
    """Algorithm 2 of Ho, Jain and Abbeel (2020), on evenly spaced steps of their 1,000."""
    alphas = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))[:: 1000 // steps][::-1]
    x = rng.standard_normal((n, 1))
    for alpha, before in zip(alphas, [*alphas[1:], 1], strict=True):
        beta = 1 - alpha / before
        x = (x + beta * density.score(x, -np.log(alpha) / 2)) / np.sqrt(1 - beta)
        x += np.sqrt(beta * (1 - before) / (1 - alpha)) * rng.standard_normal(x.shape)
    return x


@pytest.mark.thorough
@pytest.mark.parametrize("steps", [10, 20])
@pytest.mark.parametrize(
    "density", [STEP, bn.SplineDensity.from_function("bimodal"), bn.GaussianMixture([3, 7], [-2, 2], 0.3)]
)
def test_few_steps_are_as_good_as_ddpm_s(density, steps):
    rng = np.random.default_rng(0)
    true = density.sample(10**5, rng=rng)[:, 0]
    ours, theirs = (
        stats.ks_2samp(x[:, 0], true).statistic
        for x in (
            bn.sample(density, 40_000, steps=steps, rng=rng),
            ddpm_ancestral(density, 40_000, steps, rng),
        )
    )
    assert ours <= theirs


@pytest.mark.thorough
@pytest.mark.parametrize("spacing", [None, "geometric", "uniform", "graded"])
def test_a_network_is_stable_at_any_number_of_steps(spacing):
    net = bn.compact.score(STEP, 1e-2, 1e-4, 10)
    for steps in (1, 2, 5, 16):
        x = bn.sample(net, 300, steps=steps, spacing=spacing, rng=0)
        assert np.abs(x).max() < 3 and x.mean() == pytest.approx(0.25, abs=0.15)


def test_the_cosine_schedule_takes_a_few_hundred_steps():
    cosine, calls = bn.Schedule("pi/2/1.008*tan((t + 0.008)/1.008*pi/2)", 0.999), []

    def score(x, t):
        calls.append(t)
        return STEP.score(x, t, cosine)

    x = bn.sample(score, 5000, 1, schedule=cosine, rng=0)
    assert len(calls) < 500 and stats.kstest(x[:, 0], step_cdf).pvalue > 0.01


def test_a_callable_is_used_only_where_it_works():
    def two_atoms(x, t):  # sigma is 0 in float64 once t is below 1e-16
        if t > 8:
            raise ValueError("too late")
        m = np.exp(-t)
        return (m * np.tanh(m * x / (1 - m**2)) - x) / (1 - m**2)

    np.testing.assert_allclose(np.abs(bn.sample(two_atoms, 100, 1, rng=0)), 1, atol=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("times", [{"t_min": 1e-4, "t_max": 0.1}, {"t_min": 0.1, "t_max": 10}])
def test_a_short_range_is_refused_and_the_one_that_is_named_works(times):
    skewed = bn.SplineDensity([1, 9], 0)
    for job, true, tolerance in [
        (lambda net: (bn.sample(net, 2000, steps=50, rng=0) > 0).mean(), 0.9, 0.03),
        (lambda net: np.exp(bn.log_likelihood(net, [-0.5, 0.5])), [0.1, 0.9], 0.01),
    ]:
        with pytest.raises(ValueError, match="build the network with") as refusal:
            job(bn.compact.score(skewed, 1e-2, **times))
        name, value = re.search(r"with (t_m\w+) = (\S+) or", str(refusal.value)).groups()
        longer = bn.compact.score(skewed, 1e-2, **times | {name: float(value)})
        assert job(longer) == pytest.approx(true, abs=tolerance)


@pytest.mark.parametrize(
    ("density", "options"),
    [
        (bn.GaussianMixture([1, 1], [0, 1000]), {"t_max": 3}),
        (bn.GaussianMixture([1, 1], [0, 1000]), {"schedule": "ddpm", "t_max": 1}),
        (bn.GaussianMixture([1, 1], [0, 1], [1, 1e-10]), {"t_min": 1e-4}),
    ],
)
def test_a_usual_range_is_refused_for_unusual_data(density, options):
    for job in (partial(bn.sample, density, 10), partial(bn.log_likelihood, density, density.means)):
        with pytest.raises(ValueError, match="raise the tolerance"):
            job(**options)


def test_detail_far_below_the_spread_is_kept():
    x = (np.arange(2**13) + 0.5) / 2**12 - 1
    comb = bn.SplineDensity(np.arange(2**13) % 2 * np.exp(-30 * x**2), degree=0)
    assert np.mean(comb.pdf(bn.sample(comb, 300, steps=64, rng=0)) == 0) < 0.1
    rare = bn.GaussianMixture([0.999, 0.001], [0, 20], [1, 1e-14])
    drawn = bn.sample(rare, 10_000, rng=0)
    assert 0 < np.abs(drawn[drawn > 10] - 20).max() < 1e-6


@pytest.mark.thorough
def test_data_on_a_subspace_is_not_mistaken_for_blurred_data():
    line = STEP.on_subspace([[0.6], [0.8]])
    for score in (line, bn.compact.score(line, 1e-2, 1e-5, 6)):
        x = bn.sample(score, 1000, steps=64, rng=0)
        assert np.abs(x @ [0.8, -0.6]).max() < 0.03 and stats.kstest(x @ [0.6, 0.8], step_cdf).pvalue > 0.01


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
        (lambda: bn.sample(STEP, 3, method="euler"), "method must be"),
        (lambda: bn.sample(STEP, 3, t_min=2, t_max=1), "below t_max"),
        (lambda: bn.sample_errors(STEP.sample(10), STEP), "at least 30"),
        (lambda: bn.sample_errors(STEP.sample(100), STEP, cell=1e-4), "too many"),
        (lambda: bn.sample_errors(STEP.sample(100), STEP, cell=10), "one holds all"),
        (lambda: bn.log_likelihood(STEP, [0.5, 0]), "jumps or is infinite at point 1"),
        (lambda: bn.log_likelihood(STEP.on_subspace([[0.6], [0.8]]), [[0.3, 0.4]]), "on a subspace"),
        (lambda: bn.sample(STEP, 10**10), "in parts"),
        (lambda: bn.sample(bn.identity(2, 2), 3), "a score is"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ValueError, match=message):
        call()
