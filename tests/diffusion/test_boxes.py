"""Splines of any shape on any box, images, and all that their kernel gives beyond the score."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image
from scipy import stats
from scipy.interpolate import NdBSpline
from spline_oracle import Case, assert_matches, of_array, rough

import bspline_nets as bn
from bspline_nets.splines.diffused.kernel import evaluate
from bspline_nets.splines.diffused.requests import Request

BOX = np.array([(0.1, 0.7), (-30, 20)])


@pytest.mark.thorough
@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_against_mpmath_with_two_derivatives_and_the_mean(seed):
    rng = np.random.default_rng(seed)
    degree = int(rng.integers(0, 8))
    d = rng.choice([1, 1, 2, 3])
    cells = rng.integers(1, (60, 28, 3)[d - 1], d)
    coefficients = rough(cells + degree, rng.choice([0, 0.7, 0.97]), rng)
    coefficients.flat[rng.choice([0, coefficients.size // 2])] = 1
    box, x, m, sigma = Case.drawn(cells, rng)
    truth = of_array(coefficients, degree, box, x, m, sigma)
    # Far from the mass, the rounding of a knot shows in log p.
    assert_matches(
        bn.SplineDensity(coefficients, degree, box), truth, x, m, sigma, slack=1 + 1e-3 * abs(truth.log_p)
    )


@pytest.mark.thorough
@pytest.mark.parametrize("distance", [19, 25, 31, 37, 43])
@pytest.mark.parametrize("degree", [0, 6])
def test_a_gap_about_as_deep_as_float64_reaches(distance, degree):
    coefficients = np.eye(40 + degree)[0]
    sigma = 0.44 / 20
    x = [-0.95 + distance * sigma]
    truth = of_array(coefficients, degree, [(-1, 1)], x, 1, sigma)
    assert_matches(bn.SplineDensity(coefficients, degree), truth, x, 1, sigma)


@pytest.mark.parametrize("sigma", [1e-7, 1e-12, 1e-40, 0])
def test_derivatives_keep_their_digits_as_the_noise_vanishes(sigma):
    coefficients = np.random.default_rng(0).uniform(0.5, 1.5, (9, 12))
    density = bn.SplineDensity(coefficients, 3, BOX)
    knots = [
        lo + (hi - lo) * np.arange(-3, count + 1) / (count - 3)
        for (lo, hi), count in zip(BOX, (9, 12), strict=True)
    ]
    spline = NdBSpline(tuple(knots), coefficients, 3)
    x = density.sample(50, rng=0)
    score = np.column_stack([spline(x, nu=(1, 0)), spline(x, nu=(0, 1))]) / spline(x)[:, None]
    laplacian = (spline(x, nu=(2, 0)) + spline(x, nu=(0, 2))) / spline(x) - (score**2).sum(axis=1)
    scales = bn.Scales.of(1, sigma)
    np.testing.assert_allclose(density.diffuse(x, scales)[1], score, atol=1e-10)
    np.testing.assert_allclose(density.laplacian(x, scales), laplacian, atol=1e-8)


def test_without_any_data_left_the_mean_is_the_prior_mean():
    density = bn.SplineDensity([1, 0, 3], 0, box=(10, 13))
    x = np.array([[-2.0], [0.0], [5.0]])
    np.testing.assert_allclose(density.predict(x, 1, "flow", "x0"), np.full((3, 1), 12.0), rtol=1e-14)
    np.testing.assert_allclose(density.predict(x, 1, "flow", "velocity"), x - 12, rtol=1e-14)


@pytest.mark.parametrize("shape", [(200,), (41, 30)])
@pytest.mark.parametrize("gap", [slice(0), slice(3, 22)])
def test_the_ladder_agrees_with_the_terms(shape, gap):
    rng = np.random.default_rng(0)
    coefficients = rough(shape, 0, rng)
    coefficients[gap] = 0
    density = bn.SplineDensity(coefficients, 2, box=[(1000, 1003), (-1, 0)][: len(shape)])
    tau = 10 ** rng.uniform(-3, 6, 3000)
    scales = bn.Scales.of(1 / np.hypot(1, tau), tau / np.hypot(1, tau))
    x = density.draw_diffused(3000, scales, rng)
    x[::3] += 8 * scales.sigma[::3, None] * rng.normal(size=x[::3].shape)
    request = Request.of(x, scales, v=rng.normal(size=x.shape))
    ladder = density._kernel
    assert np.mean(tau > 2 * ladder.blurs[0]) > 0.7
    found = ladder(request)
    exact = evaluate(ladder.terms, request)
    sigma = scales.sigma[:, None]
    np.testing.assert_allclose(found.log_p, exact.log_p, atol=1e-10)
    np.testing.assert_allclose(sigma * found.score, sigma * exact.score, atol=1e-10)
    np.testing.assert_allclose(found.x0, exact.x0, rtol=0, atol=1e-10)
    np.testing.assert_allclose(sigma**2 * found.score_slope, sigma**2 * exact.score_slope, atol=1e-9)
    np.testing.assert_allclose(found.x0_slope, exact.x0_slope, atol=1e-9)


def test_a_result_does_not_depend_on_earlier_calls_or_on_the_other_points():
    coefficients = np.random.default_rng(0).uniform(0.5, 1.5, (35, 35))
    x = np.random.default_rng(1).normal(size=(500, 2))
    t = np.geomspace(1e-4, 5, 500)
    together = bn.SplineDensity(coefficients).score(x, t)
    fresh = bn.SplineDensity(coefficients)
    for i in (0, 250, 499):
        assert np.array_equal(fresh.score(x[[i]], t[i]), together[[i]])


def test_the_faces_belong_to_the_box_and_draws_stay_within():
    density = bn.SplineDensity(np.ones((3, 7)), 0, BOX)
    np.testing.assert_allclose(density.pdf(BOX.T), 1 / 30)
    assert not density.pdf(np.nextafter(BOX.T, [[-np.inf], [np.inf]])).any()
    draws = pickle.loads(pickle.dumps(density)).sample(5000, rng=0)
    assert all(
        stats.kstest(draws[:, a], "uniform", (lo, hi - lo)).pvalue > 1e-3 for a, (lo, hi) in enumerate(BOX)
    )
    assert density.mass == pytest.approx(30) and density.peak == pytest.approx(1 / 30)


def test_many_points_at_one_time_on_a_far_interval():
    density = bn.SplineDensity([1, 3], 0, box=(1000, 1002))
    x = density.sample(5000, 0.1, "edm", rng=0)
    low, middle, high = (stats.norm.cdf(x[:, 0], end, 0.1) for end in (1000, 1001, 1002))
    np.testing.assert_allclose(
        density.pdf(x, 0.1, "edm"), (low - middle) / 4 + 3 * (middle - high) / 4, rtol=1e-9
    )


def test_a_function_is_read_in_the_units_of_its_box():
    density = bn.SplineDensity.from_function("exp(-x) + 39894*exp(-(x - 7)^2/2e-10)", box=(0, 20))
    assert density.mass == pytest.approx(2, rel=2e-3)
    assert density.pdf([[1.0]])[0] == pytest.approx(np.exp(-1) / 2, rel=0.01)
    plane = bn.SplineDensity.from_function(lambda x: x[:, 0] * (x[:, 1] + 30), box=BOX)
    np.testing.assert_allclose(plane.score([[0.5, -10]], 0), [[2, 0.05]], rtol=1e-3)
    with pytest.raises(ValueError, match=r"the function is -\d.* at x = \[2"):
        bn.SplineDensity.from_function("x - 25", box=(20, 30))


def test_an_image_stands_upright_with_square_pixels():
    pixels = np.zeros((3, 5), np.uint8)
    pixels[0, 4] = 200
    pixels[2, 0] = 100
    density = bn.SplineDensity.from_image(pixels)
    np.testing.assert_allclose(density.box, [(-1, 1), (-0.6, 0.6)])
    np.testing.assert_allclose(
        density.pdf([[0.8, 0.4], [-0.8, -0.4], [0.8, -0.4]]) * 0.4**2, [2 / 3, 1 / 3, 0]
    )


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "F"])
def test_a_picture_gives_its_brightness_in_any_mode(mode):
    grey = np.array([[0, 50, 250], [100, 0, 0]], np.uint8)
    picture = Image.fromarray(grey).convert("RGB")
    picture = picture.quantize(4) if mode == "P" else picture.convert(mode)
    density = bn.SplineDensity.from_image(picture, box=[(0, 3), (0, 2)])
    np.testing.assert_allclose(density.pdf([[2.5, 1.5], [0.5, 0.5]]), [250 / 400, 100 / 400], rtol=1e-6)


def test_a_transparent_pixel_has_no_mass():
    density = bn.SplineDensity.from_image([[[1, 1, 1, 0], [1, 0, 0, 1]]], box=[(0, 2), (0, 1)])
    np.testing.assert_allclose(density.pdf([[0.5, 0.5], [1.5, 0.5]]), [0, 1])


@pytest.mark.parametrize("density", [bn.SplineDensity([1, 1], 0, (0, 1)), bn.SplineDensity([1, 2, 1], 0)])
def test_the_papers_network_refuses_a_spline_off_the_cubes_knots(density):
    with pytest.raises(ValueError, match=r"on the cube \[-1, 1\]"):
        bn.paper.score(density, eps=0.1, t_min=0.1, t_max=1)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: bn.SplineDensity([1, 1], 0, box=(1, 0)), "give lo < hi"),
        (lambda: bn.SplineDensity([1, 1], 0, box=(0, np.inf)), r"\(0.0, inf\) along axis 0"),
        (lambda: bn.SplineDensity([1, 1], 0, box=(1e6, 1e6 + 1e-8)), "too close for float64"),
        (lambda: bn.SplineDensity([1, 1], 0, box=BOX), "each of the 1 axes"),
        (lambda: bn.SplineDensity([1, 1, -9, 1, 1], box=(10, 12)), r"near x = \[11.0\]"),
        (lambda: bn.SplineDensity.from_image(np.ones((3, 28, 28))), "move the channels last"),
        (lambda: bn.SplineDensity.from_image([[1, 2], [-1, 0]]), "-1 at row 1, column 0"),
        (lambda: bn.SplineDensity.from_image(np.zeros((4, 4))), "mass"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
