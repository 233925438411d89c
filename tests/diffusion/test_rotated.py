"""A rotated density is the law of Q z, in every hook and for every tool."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import bspline_nets as bn


@given(st.integers(1, 5), st.integers(0, 100), st.sampled_from([0, 0.01, 0.5, 1]))
def test_a_rotated_mixture_is_the_mixture_of_the_rotated_means(d, seed, t):
    rng = np.random.default_rng(seed)
    Q = stats.ortho_group.rvs(d, random_state=rng).reshape(d, d)
    means = rng.normal(size=(3, d))
    rotated = bn.GaussianMixture([1, 2, 3], means, 0.3).rotated(Q)
    direct = bn.GaussianMixture([1, 2, 3], means @ Q.T, 0.3)
    x, v = rng.normal(size=(2, 5, d))
    scales = bn.Schedule("flow").scales([t])

    def results(density):
        return [
            *density.diffuse(x, scales),
            *density.denoise(x, scales),
            *density.denoise_slopes(x, scales, v),
            density.laplacian(x, scales),
        ]

    for found, true in zip(results(rotated), results(direct), strict=True):
        np.testing.assert_allclose(found, true, atol=1e-11)


def test_draws_are_turned_by_Q_and_not_by_its_transpose():
    peak = bn.GaussianMixture([1], [[5, 0]], 1e-12).rotated([[0, -1], [1, 0]])
    np.testing.assert_allclose(peak.sample(1, rng=0), [[0, 5]], atol=1e-4)


def test_a_mirror_swaps_the_tails():
    mirrored = bn.GaussianMixture([1], [2]).rotated([[-1]])
    x = np.array([-22.0, -2, 1])
    np.testing.assert_allclose(mirrored.cdf(x), stats.norm.cdf(x, -2), rtol=1e-10)


def test_a_rotated_spline_keeps_its_quadrature_and_its_network():
    Q = np.array([[0.6, -0.8], [0.8, 0.6]])
    rotated = bn.SplineDensity([[1, 0], [2, 3]], 0).rotated(Q)
    assert 0 < bn.score_error(rotated, rotated, 1e-3, points=64).value < 1e-12  # two codes, so not exactly 0
    net = bn.compact.score(rotated, 0.1, 0.1, 1)
    assert bn.score_error(net, rotated, [0.1, 1], points=64).value.max() < 0.1
    assert bn.score_error(net, rotated.base, 0.1, points=64).value > 0.15


def test_a_float32_rotation_is_made_exact():
    Q = stats.ortho_group.rvs(50, random_state=0)
    rotated = bn.GaussianMixture([1], np.zeros((1, 50))).rotated(Q.astype(np.float32))
    assert abs(rotated.Q - Q).max() < 1e-7 and abs(rotated.Q.T @ rotated.Q - np.eye(50)).max() < 1e-13


@pytest.mark.parametrize(
    ("base", "Q", "message"),
    [
        (bn.toy("ring"), np.eye(3, 2), "use SubspaceDensity"),
        (bn.toy("ring"), [[1, 0.01], [0, 1]], "off the identity by 0.01"),
        (bn.toy("ring"), np.full((2, 2), np.nan), "off the identity"),
        ("ring", np.eye(2), "base must be a Density"),
    ],
)
def test_bad_input_names_its_cause(base, Q, message):
    with pytest.raises(ValueError, match=message):
        bn.RotatedDensity(base, Q)
