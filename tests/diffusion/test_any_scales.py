"""Every density's diffusion holds for any m and sigma, and not only where m^2 + sigma^2 = 1."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import bspline_nets as bn
from bspline_nets.diffusion.cut_mixture import Components, CutMixture
from bspline_nets.diffusion.tailed_spline import TailedSpline

LINE = bn.SplineDensity(np.random.default_rng(0).uniform(0.1, 2, 11))
SQUARE = bn.SplineDensity(np.random.default_rng(1).uniform(0.1, 2, (6, 6)), degree=2)
COMPONENTS = Components(
    weights=np.array([0.1, 0.2]),
    axes=np.array([np.eye(2), [[0.6, -0.8], [0.8, 0.6]]]),
    centres=np.array([[0.2, -0.1], [-0.5, 0.4]]),
    deviations=np.array([[0.3, 1.0], [0.5, 0.2]]),
    lower=np.array([[0.1, -np.inf], [-0.9, -np.inf]]),
    upper=np.array([[0.7, 0.5], [np.inf, np.inf]]),
)
DENSITIES = {
    "spline on a line": LINE,
    "spline on a square": SQUARE,
    "Gaussian mixture": bn.GaussianMixture([1, 2], [[0, 1], [2, -1]], [0.1, 2]),
    "cut mixture": CutMixture(COMPONENTS),
    "tailed spline": TailedSpline(SQUARE, COMPONENTS),
    "subspace": LINE.on_subspace([[0.6], [0.8]]),
}
each_density = pytest.mark.parametrize("name", DENSITIES)


def powers_of_ten(least, most):
    return st.floats(least, most).map(lambda exponent: 10**exponent)


def assert_scales_by(c, density, x, m, sigma):
    """c (m x_0 + sigma z) has the density p(x) / c^d at c x, and so the score divided by c."""
    log_p, score = density.diffuse(x, bn.Scales.of(m, sigma))
    scaled_log_p, scaled_score = density.diffuse(c * x, bn.Scales.of(c * m, c * sigma))
    length = sigma or m
    np.testing.assert_allclose(scaled_log_p + density.d * np.log(c), log_p, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(length * c * scaled_score, length * score, rtol=1e-9, atol=1e-9)


# 5,000 points on a line are enough for the interpolation at one time.
@each_density
@given(
    m=powers_of_ten(-3, 0), sigma=powers_of_ten(-4, 3), c=powers_of_ten(-4, 0), n=st.sampled_from([20, 5000])
)
def test_scaling_x_m_and_sigma_divides_the_score(name, m, sigma, c, n):
    density = DENSITIES[name]
    x = 1.5 * density.draw_diffused(n, bn.Scales.of(m, sigma), np.random.default_rng(0))
    assert_scales_by(c, density, x, m, sigma)


@pytest.mark.parametrize("name", [name for name in DENSITIES if name != "subspace"])
@given(m=powers_of_ten(-6, 0))
def test_without_noise_the_density_only_shrinks(name, m):
    density = DENSITIES[name]
    x = np.random.default_rng(0).uniform(-1.3, 1.3, (50, density.d))
    assert_scales_by(m, density, x, m=1, sigma=0)


@each_density
@pytest.mark.parametrize("sigma", [1e-9, 1, 1e9])
@pytest.mark.parametrize("n", [20, 5000])
def test_without_data_the_law_is_the_noise(name, sigma, n):
    density = DENSITIES[name]
    x = sigma * np.random.default_rng(0).normal(size=(n, density.d))
    log_p, score = density.diffuse(x, bn.Scales.of(0, sigma))
    np.testing.assert_allclose(log_p, stats.norm.logpdf(x, scale=sigma).sum(axis=1), rtol=1e-10)
    np.testing.assert_allclose(sigma * score, -x / sigma, atol=1e-10)


@pytest.mark.parametrize(("m", "sigma"), [(1, 3), (1, 0.05), (0.3, 0.01), (0.7, 40)])
def test_a_uniform_law_against_its_formula(m, sigma):
    x = np.linspace(-m - 12 * sigma, 0, 5000)
    p = (stats.norm.cdf(x + m, scale=sigma) - stats.norm.cdf(x - m, scale=sigma)) / (2 * m)
    slope = (stats.norm.pdf(x + m, scale=sigma) - stats.norm.pdf(x - m, scale=sigma)) / (2 * m)
    log_p, score = bn.SplineDensity(np.ones(11)).diffuse(x[:, None], bn.Scales.of(m, sigma))
    np.testing.assert_allclose(log_p, np.log(p), atol=1e-10)
    np.testing.assert_allclose(sigma * score[:, 0], sigma * slope / p, atol=1e-10)
