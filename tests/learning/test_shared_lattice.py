"""The shared lattice against a closed form, and against a rule for each point."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import bspline_nets as bn
from bspline_nets.diffusion.scales import Scales
from bspline_nets.learning.shared_lattice import SharedLattice
from bspline_nets.sampling.score_matching import matching_terms


@settings(max_examples=25)
@given(st.integers(1, 3), st.floats(0.5, 50), st.sampled_from([0, 1e4]), st.integers(0, 99))
def test_a_linear_score_has_a_closed_form(d, sigma, centre, seed):
    rng = np.random.default_rng(seed)
    x = centre + rng.normal(size=(40, d)) * [1, 0.2, 0.5][:d]
    A = rng.normal(size=(d, d))
    lattice = SharedLattice.around(x, Scales.of(m=0.5, sigma=sigma))

    found = lattice.terms(lambda y: (y - centre / 2) @ A.T)

    mean_square = (((x - centre) / 2 @ A.T) ** 2).sum(axis=1) + sigma**2 * (A**2).sum()
    np.testing.assert_allclose(found, mean_square + 2 * np.trace(A), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("t", [1e-3, 0.1, 3])
def test_a_mixture_agrees_with_a_rule_for_each_point(t):
    mixture = bn.GaussianMixture([1, 3], [-2, 2], [0.1, 1])
    x = mixture.sample(200, rng=0)
    scales = bn.Schedule("1").scales(t)

    def score(y):
        return mixture.score(y, t)

    expected = matching_terms(score, x, scales, tolerance=1e-9).value
    np.testing.assert_allclose(SharedLattice.around(x, scales).terms(score), expected, atol=1e-3)


def test_far_apart_points_get_no_lattice():
    assert SharedLattice.around(np.array([[0.0], [1e9]]), Scales.of(m=1, sigma=1)) is None
