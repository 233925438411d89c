"""A spline's closed-form distribution function, against the quadrature that any density can use."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from spline_oracle import rough

import bspline_nets as bn


def assert_matches_quadrature(density, scales, rng):
    x = density.draw_diffused(40, scales, rng)
    x[::2] += 10 * scales.sigma * rng.normal(size=(20, 1))
    found = density.tail_masses(x, scales)
    np.testing.assert_allclose(found, bn.Density.tail_masses(density, x, scales), rtol=1e-10, atol=1e-290)


@given(st.integers(0, 2**32))
def test_both_tails_keep_their_relative_accuracy(seed):
    rng = np.random.default_rng(seed)
    degree = int(rng.integers(0, 8))
    coefficients = rough(degree + rng.integers(1, 60), rng.choice([0, 0.7]), rng)
    coefficients[len(coefficients) // 2] = 1
    lo = rng.normal()
    density = bn.SplineDensity(coefficients, degree, box=(lo, lo + rng.uniform(1, 5)))
    assert_matches_quadrature(density, bn.Scales.of(rng.uniform(0.2, 1), 10 ** rng.uniform(-3, 2)), rng)


@pytest.mark.parametrize("sigma", [0, 1e-4, 0.3])
def test_on_many_levels_with_holes_and_in_a_chain(sigma):
    spline = bn.SplineDensity.from_function("1 + (x > 0.3) + (x < -0.7)", N=200, boundary=0.1)
    for density in spline, bn.ChainDensity.mixture([1, 2], [[spline], ["2 + x"]]):
        assert_matches_quadrature(density, bn.Scales.of(1, sigma), np.random.default_rng(0))


def test_a_histogram_of_many_bins_without_noise():
    counts = np.random.default_rng(0).poisson(2, 50_000)
    density = bn.SplineDensity(counts, 0, box=(0.1, 0.7))
    edges = np.linspace(0.1, 0.7, 50_001)
    np.testing.assert_allclose(density.cdf(edges), np.append(0, counts.cumsum()) / counts.sum(), atol=1e-12)
    np.testing.assert_array_equal(density.cdf([-np.inf, 0.1, 0.7, np.inf, np.nan]), [0, 0, 1, 1, np.nan])


def test_a_time_for_each_point_up_to_pure_noise():
    density = bn.SplineDensity([1, 0, 3], 0, box=(10, 13))
    t = np.array([0, 1e-9, 0.1, 0.9, 1])
    q = np.array([0.1, 0.9, 1e-200, 0.3, 1e-5])
    x = density.ppf(q, t, "flow")
    np.testing.assert_allclose(density.cdf(x, t, "flow"), q, rtol=1e-10)
    assert x[0] == pytest.approx(10.4) and x[-1] == pytest.approx(stats.norm.ppf(1e-5))
