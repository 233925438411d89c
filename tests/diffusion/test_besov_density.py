"""A Besov target's closed forms and draws agree with plain quadrature of the target."""

import numpy as np
import pytest
from scipy import stats

import bspline_nets as bn
from bspline_nets.diffusion.besov_density import BesovDensity


def midpoints(count, d):
    axis = (np.arange(count) + 0.5) * 2 / count - 1
    return np.stack(np.meshgrid(*[axis] * d), axis=-1).reshape(-1, d)


@pytest.mark.thorough
@pytest.mark.parametrize(("s", "d", "count", "tolerance"), [(1, 1, 200_003, 1e-5), (2.5, 2, 601, 3e-4)])
def test_the_diffusion_is_the_target_s_convolution(s, d, count, tolerance):
    target = bn.besov_target(s, d, seed=1)
    y = midpoints(count, d)
    weights = target(y) / target(y).sum()
    # With m = 1/2, the points lie inside, on both faces, and outside.
    x = np.array([[0.1, -0.3], [0.5, 0.2], [-0.5, -0.5], [-0.7, 0.6]])[:, :d]
    for sigma in (0.1, 3.0):
        log_p, score = BesovDensity(target).diffuse(x, bn.Scales.of(0.5, sigma))
        offsets = (0.5 * y - x[:, None]) / sigma
        kernel = stats.norm.pdf(offsets).prod(axis=2) / sigma**d
        p = kernel @ weights
        pull = np.einsum("ij,ija,j->ia", kernel, offsets, weights) / p[:, None]
        np.testing.assert_allclose(np.exp(log_p), p, rtol=tolerance)
        np.testing.assert_allclose(sigma * score, pull, atol=tolerance)


def test_every_time_and_far_points_agree_with_a_fine_spline_of_a_smooth_target():
    target = bn.besov_target(3.5)
    spline = bn.SplineDensity.from_function(target, N=1027)
    x = np.tile([-30, -1.01, -0.3, 0.99, 2], 7)[:, None]
    t = np.repeat([0, 1e-6, 1e-2, 1, 10, 18, 50], 5)
    density = BesovDensity(target)
    np.testing.assert_allclose(density.logpdf(x, t), spline.logpdf(x, t), rtol=1e-9, atol=1e-6)
    np.testing.assert_allclose(density.score(x, t), spline.score(x, t), rtol=1e-9, atol=1e-5)


@pytest.mark.thorough
@pytest.mark.parametrize(("s", "d"), [(0.5, 1), (1.5, 2)])
def test_the_draws_hold_each_wave(s, d):
    target = bn.besov_target(s, d, seed=2)
    n = 400_000
    x = BesovDensity(target).sample(n, rng=0)
    y = np.random.default_rng(1).uniform(-1, 1, (n, d))
    weights = target(y)
    _, vectors, phases = target.waves
    drawn = np.cos(x @ vectors[:16].T + phases[:16]).mean(axis=0)
    expected = np.average(np.cos(y @ vectors[:16].T + phases[:16]), axis=0, weights=weights)
    assert x.shape == (n, d)
    np.testing.assert_allclose(drawn, expected, atol=4 / np.sqrt(n))
