"""A density that has only `d`, `diffuse` and `draw` works with every tool that samples or measures.

Each test has a normal law, so its answer has a closed form. It runs for a user's class and for `GaussianMixture`.
"""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import integrate, stats

import bspline_nets as bn
from bspline_nets.verify import plots


class Normal(bn.Density):
    def __init__(self, mean, variance):
        self.mean = np.array(mean, float)
        self.variance = variance
        self.d = len(self.mean)

    def diffuse(self, x, scales):
        variance = scales.m**2 * self.variance + scales.sigma**2
        offset = x - scales.m[:, None] * self.mean
        log_p = -((offset**2).sum(axis=1) / variance + self.d * np.log(2 * np.pi * variance)) / 2
        return log_p, -offset / variance[:, None]

    def draw(self, n, rng):
        return self.mean + np.sqrt(self.variance) * rng.standard_normal((n, self.d))


def one_component(mean, variance):
    return bn.GaussianMixture([1], [mean], variance)


@pytest.fixture(params=[Normal, one_component])
def normal(request):
    return request.param


def noise_variance(t):
    return -np.expm1(-2 * t)


def diffused_variance(variance, t):
    return variance * np.exp(-2 * t) + noise_variance(t)


def zero_score(x, t):
    return np.zeros_like(x)


@pytest.mark.parametrize("method", ["ancestral", "paper"])
def test_samples(normal, method):
    x = bn.sample(normal([3, -1], 0.25), 4000, rng=0, method=method)
    assert stats.kstest(((x - [3, -1]) / 0.5).ravel(), "norm").pvalue > 0.01


@pytest.mark.thorough
def test_samples_in_many_dimensions_and_far_from_the_origin(normal):
    x = bn.sample(normal(np.full(200, 1e6), 1e-4), 100, rng=0)
    assert stats.kstest(((x - 1e6) / 1e-2).ravel(), "norm").pvalue > 0.01


@pytest.mark.thorough
@pytest.mark.parametrize("mean", [[0.5], [1e6, -3], [0, 1, 2, 3, 4, 5]])
def test_likelihoods(normal, mean):
    x = np.add(mean, [[0.1], [-1.2]])
    true = stats.norm.logpdf(x, mean, 0.5).sum(axis=1)
    np.testing.assert_allclose(bn.log_likelihood(normal(mean, 0.25), x), true, atol=1e-6, rtol=0)


@pytest.mark.parametrize("method", ["quadrature", "log-uniform"])
def test_the_loss(normal, method):
    def loss(t):  # at a point that is 0.3 from the mean
        variance = diffused_variance(0.25, t)
        sigma = np.sqrt(noise_variance(t))
        return (0.3 * np.exp(-t) / variance) ** 2 + (1 / sigma - sigma / variance) ** 2

    true = integrate.quad(loss, 0.01, 2)[0] / 1.99
    value, error = bn.score_matching_loss(normal([2], 0.25), [2.3], 0.01, 2, method=method, rng=0)
    assert abs(value - true) <= 4 * error + 1e-9 < 0.1 * true


@pytest.mark.parametrize(
    ("d", "centre", "variance"),
    [
        (1, 0, 0.25),
        (2, 1e9, 1e-4),
        (1000, 0, 1),  # p_t underflows
        (1000, 1e6, 1e-6),  # p_t overflows at the first time
    ],
)
def test_the_zero_score_is_off_by_the_fisher_information(normal, d, centre, variance):
    density = normal(np.full(d, centre), variance)
    t = np.array([1e-6, 0.1, 5])
    true = np.sqrt(noise_variance(t) * d / diffused_variance(variance, t))
    found = bn.score_error(zero_score, density, t, points=4096 // d + 64)
    np.testing.assert_allclose(found.value, true, rtol=0.04)
    assert (found.error < 0.04 * true).all()
    assert bn.score_error(density, density, t, points=16).value.max() < 1e-13


def test_a_score_s_error_on_a_subspace(normal):
    line = bn.SubspaceDensity(normal([5], 0.25), [[0.6], [0.8]])
    true = np.sqrt(noise_variance(0.1) / diffused_variance(0.25, 0.1) + 1)
    assert bn.score_error(zero_score, line, 0.1).value == pytest.approx(true, rel=0.03)


def test_the_integrated_error(normal):
    true = integrate.quad(lambda t: 3 / diffused_variance(0.25, t), 0.01, 2)[0]
    found = bn.integrated_score_error(zero_score, normal([1, 2, 3], 0.25), 0.01, 2)
    assert found.value == pytest.approx(true, rel=0.03)


def test_only_a_spline_has_a_target(normal):
    with pytest.raises(ValueError, match="this needs a spline"):
        bn.score_error(zero_score, normal([0], 1), 1, target=True)


@pytest.mark.thorough
def test_a_shift_of_the_samples_is_measured(normal):
    density = normal([1e3], 0.25)
    x = density.sample(20_000, rng=1)
    right = bn.sample_errors(x, density)
    assert right.tv < 1.5 * right.tv_floor

    shifted = bn.sample_errors(x + 0.5, density)
    assert shifted.tv == pytest.approx(2 * stats.norm.cdf(0.5) - 1, abs=0.02)
    assert shifted.w1 == pytest.approx(0.5, abs=0.02)


def test_a_sampler_of_a_shifted_law_is_measured(normal):
    errors = bn.sampler_errors(normal([3.5], 0.25), normal([3], 0.25), steps=64)
    assert errors.total == pytest.approx((2 * stats.norm.cdf(0.5) - 1, 0.5), abs=2e-3)
    assert errors.discretisation.tv < 1e-4  # the ancestral steps are exact for normal data
    assert errors.score.tv <= errors.bounds["score_tv"]


def drawn_mesh(draw):
    """The horizontal and the vertical coordinates of a picture's cells, and their values."""
    ax = Figure().subplots()
    draw(ax)
    mesh = ax.collections[0]
    corners = np.asarray(mesh.get_coordinates())
    centres = (corners[:-1, :-1] + corners[1:, 1:]) / 2
    return centres[..., 0], centres[..., 1], np.asarray(mesh.get_array())


def test_the_picture_of_a_score(normal):
    density = normal([0.5, 0], 0.25)
    x1, x2, lengths = drawn_mesh(lambda ax: plots.score(ax, density, d=2, t=0.1))
    distances = np.hypot(x1 - 0.5 * np.exp(-0.1), x2)
    true = np.sqrt(noise_variance(0.1)) * distances / diffused_variance(0.25, 0.1)
    np.testing.assert_allclose(lengths, true, atol=1e-9)


def test_the_picture_of_a_score_s_error(normal):
    density = normal([0, 0], 1)
    x1, x2, errors = drawn_mesh(lambda ax: plots.score_error(ax, lambda x, t: [3, 4] - x, density, t=0.1))
    true = 5 * np.sqrt(noise_variance(0.1) * stats.norm.pdf(x1) * stats.norm.pdf(x2))
    np.testing.assert_allclose(errors, true, atol=1e-9)


def test_the_pictures_on_a_line(normal):
    density = normal([0], 1)
    times = {"t_min": 5, "t_max": 10}  # sigma is 1 to four digits
    x, _, values = drawn_mesh(lambda ax: plots.score(ax, density, **times))
    np.testing.assert_allclose(values, -x, rtol=1e-4, atol=1e-12)
    x, _, errors = drawn_mesh(lambda ax: plots.score_error(ax, lambda x, t: 2 - x, density, **times))
    np.testing.assert_allclose(errors, 2 * np.sqrt(stats.norm.pdf(x)), atol=1e-4)


class FlatNormal(bn.Density):
    """A standard normal on a line, whose author forgot the column."""

    d = 1

    def diffuse(self, x, scales):
        variance = scales.m**2 + scales.sigma**2
        return -(x[:, 0] ** 2 / variance + np.log(2 * np.pi * variance)) / 2, -x[:, 0] / variance

    def draw(self, n, rng):
        return rng.standard_normal(n)


@pytest.mark.parametrize(
    "use",
    [
        lambda density: density.score([[0.1], [0.2]], 0.1),
        lambda density: density.sample(5, t=0.1),
        lambda density: bn.sample(density, 5),
        lambda density: bn.score_error(lambda x, t: -x, density, 0.1),
    ],
)
def test_wrong_shapes_are_refused_and_never_broadcast(use):
    with pytest.raises(ValueError, match=r"FlatNormal.\w+ must return .* a column for each dimension"):
        use(FlatNormal())
