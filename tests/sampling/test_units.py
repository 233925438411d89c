"""Shift and scale a problem, and its answer shifts and scales."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import bspline_nets as bn

WEIGHTS, MEANS, DEVIATIONS = np.array([0.3, 0.66, 0.04]), np.array([-2.0, 1.0, 40.0]), np.array([1, 0.3, 0.5])

scales = st.floats(-6, 6).map(lambda power: 10**power)
offsets = st.sampled_from([0, 3, -2e3, 1e6])  # in units of the scale
sparingly = settings(max_examples=settings().max_examples // 3)


def mixture(scale, offset):
    return bn.GaussianMixture(WEIGHTS, scale * (offset + MEANS), (scale * DEVIATIONS) ** 2)


def unit_cdf(z):
    return stats.norm.cdf(z[:, None], MEANS, DEVIATIONS) @ WEIGHTS


@pytest.mark.thorough
@given(scales, offsets, st.booleans())
def test_samples(scale, offset, as_callable):
    density = mixture(scale, offset)
    score = (lambda x, t: density.score(x, t)) if as_callable else density
    z = bn.sample(score, 4000, 1, rng=0)[:, 0] / scale - offset
    assert stats.kstest(z, unit_cdf).statistic < 0.03 and np.mean(z > 30) == pytest.approx(0.04, abs=0.012)


@pytest.mark.thorough
@sparingly
@given(scales, offsets)
def test_a_sampler_s_errors(scale, offset):
    density = mixture(scale, offset)
    errors = bn.sampler_errors(density, density, steps=64)
    assert 0.002 < errors.total.tv < 0.03 and 0.002 < errors.total.w1 / scale < 0.5
    assert all(errors.total[k] <= sum(part[k] for part in errors[1:5]) for k in (0, 1))


@pytest.mark.thorough
@given(scales, offsets)
def test_likelihoods(scale, offset):
    z = np.array([-3, 1.1, 40, 6])
    true = np.log(stats.norm.pdf(z[:, None], MEANS, DEVIATIONS) @ WEIGHTS / scale)
    np.testing.assert_allclose(
        bn.log_likelihood(mixture(scale, offset), scale * (offset + z)), true, atol=1e-6, rtol=0
    )


@pytest.mark.thorough
@given(scales, offsets)
def test_distances(scale, offset):
    z = mixture(1, 0).sample(1000, rng=1) + 0.3
    unit = bn.sample_errors(z, mixture(1, 0))
    found = bn.sample_errors(scale * (offset + z), mixture(scale, offset))
    np.testing.assert_allclose(np.divide(found, [1, scale, 1, scale]), unit, rtol=1e-3)
    assert unit.tv > 3 * unit.tv_floor
    assert bn.wasserstein(scale * z[:50], scale * (z[:50] + 2)) == pytest.approx(2 * scale)


@pytest.mark.parametrize("method", ["ddpm", "mle", "ism"])
@sparingly
@given(scales, offsets)
@pytest.mark.slow
def test_parameters_and_their_covariance(method, scale, offset):
    def family(theta):
        return bn.GaussianMixture([1], [theta[0]], theta[1])

    z, units = np.random.default_rng(0).normal(size=20), np.array([scale, scale**2])
    start = [scale * (offset - 4), 3 * scale**2]
    theta = bn.estimate_parameters(family, scale * (offset + z), start, method)
    np.testing.assert_allclose(theta / units - [offset, 0], [z.mean(), z.var()], atol=1e-3)

    nodes, weights = np.polynomial.hermite_e.hermegauss(8)
    true = [scale * offset, scale**2]
    covariance = bn.asymptotic_covariance(family, true, scale * (offset + nodes), method, weights=weights)
    np.testing.assert_allclose(covariance / np.outer(units, units), np.diag([1, 2]), atol=5e-3)


def test_a_point_outside_the_support_has_no_likelihood():
    gapped = bn.SplineDensity([1, 0, 0, 1], 0)
    np.testing.assert_allclose(bn.log_likelihood(gapped, [0, 1 - 1e-9, 3]), [-np.inf, 0, -np.inf], atol=1e-6)


def location(theta):
    return bn.GaussianMixture([1], [theta[0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bn.asymptotic_covariance(location, [0], [0, 1], weights=[2, -1]), "none negative"),
        (lambda: bn.asymptotic_covariance(location, [0], [0, 1], weights=[1, np.nan]), "finite weights"),
        (lambda: bn.asymptotic_covariance(lambda t: location([t.sum()]), [0, 1], [0, 2], "mle"), "redundant"),
        (lambda: bn.estimate_parameters(location, [0, 1], [0, 5], "mle"), "does not depend on parameter 1"),
        (lambda: bn.estimate_parameters(location, [0, 1], [0], bounds=[(1, 0)]), "lo < hi"),
    ],
)
def test_an_estimate_that_the_data_does_not_determine_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
