"""`sample_errors` tells wrong draws from right ones."""

import numpy as np
import pytest

import bspline_nets as bn


def is_at_the_floor(errors):
    return errors.tv < 1.5 * errors.tv_floor and not errors.faults


@pytest.mark.thorough
def test_opposite_checkerboards_on_a_plane_in_32_dimensions():
    plane = np.linalg.qr(np.random.default_rng(0).normal(size=(32, 2)))[0]
    black = np.indices((4, 4)).sum(axis=0) % 2
    board, opposite = (bn.SplineDensity(squares, 0).on_subspace(plane) for squares in (black, 1 - black))
    wrong = bn.sample_errors(opposite.sample(2000, rng=1), board)
    assert wrong.tv == 1 and wrong.w1 == pytest.approx(0.25, abs=0.03)
    assert is_at_the_floor(bn.sample_errors(board.sample(2000, 1e-6, rng=1), board))
    assert bn.sample_errors(board.sample(2000, 1e-2, rng=1), board).tv > 0.9  # far off the plane


@pytest.mark.thorough
def test_a_ring_of_radius_four():
    centres = 4 * np.exp(2j * np.pi * np.arange(8) / 8).view(float).reshape(8, 2)
    ring = bn.GaussianMixture(np.ones(8), centres, 0.04)
    assert is_at_the_floor(bn.sample_errors(ring.sample(5000, rng=1), ring))
    lacking_a_mode = bn.GaussianMixture(np.arange(8) > 0, centres, 0.04).sample(5000, rng=1)
    assert bn.sample_errors(lacking_a_mode, ring).tv == pytest.approx(1 / 8, abs=0.03)


@pytest.mark.thorough
@pytest.mark.parametrize("d", [1, 5, 60])
def test_faults_of_a_normal_law(d):
    normal, diagonal = bn.GaussianMixture([1], np.zeros((1, d))), np.ones(d) / d**0.5
    x = np.random.default_rng(1).normal(size=(1500, d))
    faults = {
        "shifted": x + diagonal,
        "too wide": 1.7 * x,
        "one axis too narrow": x * np.append(np.ones(d - 1), 0.4),
        "correlated": x + np.outer(x @ diagonal, diagonal),
        "on a sphere": x / np.linalg.norm(x, axis=1, keepdims=True) * d**0.5,
    }
    assert is_at_the_floor(bn.sample_errors(x, normal))
    for name, wrong in faults.items():
        errors = bn.sample_errors(wrong, normal)
        assert errors.tv > 2 * errors.tv_floor and errors.faults, name


def test_a_narrow_peak_and_a_fitted_model():
    peak = bn.SplineDensity.from_function("exp(-(x - 0.3)^2/2e-10)")
    x = peak.sample(2000, rng=1)
    assert is_at_the_floor(bn.sample_errors(x, peak)) and bn.sample_errors(x + 2e-5, peak).tv > 0.6
    model = bn.fit(1e7 * x)
    assert is_at_the_floor(bn.sample_errors(model.sample(2000, rng=1), model))


def test_a_sampler_s_last_noise_across_a_line_is_no_fault():
    direction = np.array([[1], [1e-3], [0]]) / np.hypot(
        1, 1e-3
    )  # along the second axis, that noise is all there is
    line = bn.SplineDensity([1, 3], 0).on_subspace(direction)
    assert is_at_the_floor(bn.sample_errors(line.sample(2000, 1e-5, rng=1), line))
