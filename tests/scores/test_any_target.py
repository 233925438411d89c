"""A score's error is right for every kind of density, under every schedule, with a true standard error."""

from functools import cache

import numpy as np
import pytest
from scipy import integrate, stats
from target_examples import KINDS, TwoBumps, every_kind

import bspline_nets as bn
from bspline_nets.diffusion.frame import Frame
from bspline_nets.diffusion.units import converted
from bspline_nets.scores.adapter import Score


@cache
def lengths_model():
    return bn.fit(1000 + 30 * np.random.default_rng(0).normal(size=500))


def zero_score(x, t):
    return np.zeros_like(x)


@pytest.mark.parametrize("kind", KINDS)
def test_every_density_has_its_own_score_and_ends_as_noise(kind):
    density = every_kind()[kind]
    for schedule, times in [("ddpm", [1e-3, 1]), ("cosine", [1]), ("edm", [0.01, 80]), ("flow", [0.01, 1])]:
        own = bn.score_error(
            lambda x, t, s=schedule: density.score(x, t, s), density, times, schedule, points=16
        )
        assert own.value.max() < 1e-9, schedule
    # At m = 0 the score is that of the noise alone.
    at_the_end = bn.score_error(zero_score, density, 1, "flow", points=1024)
    assert at_the_end.value == pytest.approx(density.d**0.5, rel=0.06)
    integral = bn.integrated_score_error(density, density, 0.5, schedule="flow", points=16)
    assert integral.value < 1e-18


def test_the_quadrature_takes_an_m_above_one():
    growing = bn.Schedule.from_scales(m="1 + t", sigma="t^2", t_max=5)
    square = bn.SplineDensity([[1, 0], [2, 3]], 0)
    assert bn.score_error(square, square, [0.1, 5], growing, points=32).value.max() < 1e-11


@pytest.mark.parametrize("sigma", [1e-7, 1e-2])
def test_the_edges_of_a_box_are_found_at_any_small_noise(sigma):
    # Only the strips along the faces have a score, and each face of a side of length 1 adds sigma times this.
    of_a_face = integrate.quad(lambda z: stats.norm.pdf(z) ** 2 / stats.norm.cdf(z), -12, 12)[0]
    uniform = bn.SplineDensity(np.ones((3, 5)), 0, box=[(10, 40), (-1, 1)])
    true = np.sqrt(2 * of_a_face * sigma * (1 / 30 + 1 / 2))
    assert bn.score_error(zero_score, uniform, sigma, "edm").value == pytest.approx(true, rel=0.02)


def test_a_function_on_a_box_is_a_target():
    spline = bn.SplineDensity.from_function(
        "20 + x1*x2", N=25, box=[(0, 3), (0, 1)]
    )  # cubics hold it exactly
    assert bn.score_error(spline, spline, 0.1, target=True, points=32).value < 1e-9


def test_a_model_s_network_is_measured_on_the_cube():
    model = lengths_model()
    net = model.network(eps=0.05, t_min=0.01)
    assert 0 < bn.score_error(net, model, [0.01, 1], points=64).value.max() < 0.05
    offset = bn.score_error(lambda x, t: model.score(x, t) + 0.01, model, 50, points=16)
    assert offset.value == pytest.approx(0.01 * model.frame.half_width.item())
    for score in (net, model):
        with pytest.raises(ValueError, match=r"in place of model\.density"):
            bn.score_error(score, model.density, 0.1)


def test_a_model_is_compared_with_the_law_of_its_data():
    model = lengths_model()
    centre, half_width = model.frame.centre.item(), model.frame.half_width.item()
    m = np.exp(-0.1)
    sigma = np.sqrt(1 - m**2)
    # The model adds its noise on the cube, so the data shrinks towards the cube's centre.
    law = stats.norm(centre + m * (1010 - centre), np.hypot(m * 30, sigma * half_width))
    x = law.mean() + law.std() * np.linspace(-8, 8, 400)
    misses = model.score(x, 0.1)[:, 0] + (x - law.mean()) / law.var()
    true = sigma * half_width * np.sqrt(np.trapezoid(law.pdf(x) * misses**2, x))
    assert bn.score_error(model, bn.GaussianMixture([1], [1010], 900), 0.1).value == pytest.approx(
        true, rel=0.02
    )


@pytest.mark.parametrize("half_width", [[3, 3], [3, 0.5]])
def test_a_law_moved_to_a_frame_is_the_same_law(half_width):
    frame = Frame(np.array([[0.6, -0.8], [0.8, 0.6]]), np.array([1.0, -2]), np.array(half_width, float))
    ring = bn.toy("ring", modes=3, noise=0.5)
    moved = converted(ring, None, frame)
    z = moved.sample(20, rng=0)
    np.testing.assert_allclose(moved.logpdf(z), ring.logpdf(frame.from_cube(z)) + frame.log_volume)
    deviations = np.hypot(0.5 / frame.half_width, 0.2)
    true = stats.norm.pdf(z[:, None], frame.to_cube(ring.means), deviations).prod(axis=2).mean(axis=1)
    np.testing.assert_allclose(moved.pdf(z, 0.2, "edm"), true)


def test_a_spline_moved_to_a_frame_is_the_same_law():
    frame = Frame(np.eye(2), np.array([1.0, -2]), np.array([3, 0.5]))
    spline = bn.SplineDensity([[1, 2, 3], [4, 1, 2]], 1, box=[(0, 5), (-3, 0)])
    moved = converted(spline, None, frame)
    z = moved.sample(20, rng=0)
    np.testing.assert_allclose(moved.logpdf(z), spline.logpdf(frame.from_cube(z)) + frame.log_volume)


def test_a_law_without_a_score_under_a_model_s_noise_is_refused():
    model = bn.fit(np.random.default_rng(0).normal(size=(100, 2)) * [1, 10])
    with pytest.raises(ValueError, match="sample_errors"):
        bn.score_error(model, TwoBumps(2), 0.1)


def test_a_small_mixture_is_not_its_own_judge():
    class Wrong(bn.GaussianMixture):
        def diffuse(self, x, scales):
            log_p, score = super().diffuse(x, scales)
            return log_p, score + 1

    wrong = Wrong([1, 2], [-1, 1], 0.1)
    assert bn.score_error(wrong, wrong, 0.5, "edm", points=16).value == pytest.approx(0.5)


def two_bumps_information(sigma):
    """The mean square of one coordinate's score under EDM's noise."""
    variance = 0.25 + sigma**2
    bumps = stats.norm([-1, 1], variance**0.5)
    return integrate.quad(
        lambda x: (bumps.pdf(x) @ ([-1, 1] - np.array(x))) ** 2 / bumps.pdf(x).sum(), -9, 9
    )[0] / (2 * variance**2)


def test_the_standard_error_is_calibrated_in_100_dimensions():
    true = 0.3 * np.sqrt(100 * two_bumps_information(0.3))
    results = [
        bn.score_error(zero_score, TwoBumps(100), 0.3, "edm", points=64, seed=seed) for seed in range(300)
    ]
    deviations = np.array([(value - true) / error for value, error in results])
    assert abs(deviations.mean()) < 0.2 and deviations.std() == pytest.approx(1, abs=0.12)


def test_the_integral_s_standard_error_is_calibrated():
    results = [
        bn.integrated_score_error(zero_score, TwoBumps(100), 0.2, 0.4, "edm", points=32, seed=seed)
        for seed in range(100)
    ]
    true = 100 * integrate.fixed_quad(np.vectorize(two_bumps_information), 0.2, 0.4, n=4)[0]
    deviations = np.array([(value - true) / error for value, error in results])
    assert abs(deviations.mean()) < 0.35 and deviations.std() == pytest.approx(1, abs=0.2)


@pytest.mark.thorough
def test_the_standard_error_of_a_spline_on_a_subspace_is_calibrated():
    line = bn.SplineDensity([1, 1], 0).on_subspace(np.eye(20, 1))
    results = [bn.score_error(zero_score, line, 1, "flow", points=64, seed=seed) for seed in range(40)]
    deviations = np.array([(value - 20**0.5) / error for value, error in results])
    assert deviations.std() == pytest.approx(1, abs=0.35)


def test_draws_are_added_until_a_rare_error_is_resolved():
    bumps = TwoBumps(1)
    found = bn.score_error(lambda x, t: bumps.score(x, t, "edm") + (x > 2.2), bumps, 0.01, "edm")
    true = 0.01 * np.sqrt(stats.norm.sf(2.2, 1, 0.5) / 2)
    assert abs(found.value - true) < 3 * found.error < 0.12 * true


def test_no_message_prints_a_whole_array():
    with pytest.raises(ValueError, match="and 94 more"):
        Score.of(lambda x, t: x * np.nan).finite(np.ones((3, 100)), 1.0)
    with pytest.raises(ValueError, match=r"not an array of shape \(300, 3\)"):
        bn.score_error(np.ones((300, 3)), TwoBumps(3), 1)
    with pytest.raises(ValueError, match="score has d = 2, but the density has d = 3"):
        bn.score_error(TwoBumps(2), TwoBumps(3), 1)


@pytest.mark.extras
def test_a_module_brings_its_schedule():
    pytest.importorskip("torch")
    step = bn.SplineDensity([1, 3], 0)
    assert bn.score_error(bn.to_torch(step, "flow"), step, 0.9, points=16).value < 1e-12
    module = bn.to_torch(bn.compact.score(step, 0.05, 0.1, 5, "edm"))
    assert bn.score_error(module, step, 4, points=32).value < 0.05
