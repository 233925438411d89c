"""A spline's diffusion and its samples, against mpmath and SciPy."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import spline_oracle
from hypothesis import given, settings, strategies as st
from scipy import stats
from scipy.interpolate import BSpline, NdBSpline

import bspline_nets as bn


def random_density(d, k, degree, seed=0, zeros=0.0):
    rng = np.random.default_rng(seed)
    shape = (2 ** (k + 1) + degree,) * d
    coefficients = rng.uniform(0.1, 2, shape) * (rng.random(shape) >= zeros)
    coefficients.flat[0] += not coefficients.any()
    return bn.SplineDensity(coefficients, degree), coefficients


def assert_matches_mpmath(density, x, t, gaps=False):
    with mpmath.workdps(spline_oracle.DIGITS):
        m = mpmath.exp(-mpmath.mpf(t))
        sigma = mpmath.sqrt(-mpmath.expm1(-2 * mpmath.mpf(t)))
    log_p, score, *_ = spline_oracle.of_patches(density, x, m, sigma)
    slope = float(sigma) * score
    # Midway across a gap in the support, the last bit of x moves the weights of its two sides.
    rel = 1e-10 + gaps * 1e-14 * abs(log_p)
    # Far out, the rounding of log p itself is past 1e-10.
    assert density.logpdf([x], t)[0] == pytest.approx(log_p, abs=1e-10, rel=4e-15)
    assert math.sqrt(-math.expm1(-2 * t)) * density.score([x], t)[0] == pytest.approx(
        slope, abs=1e-10, rel=rel
    )


@pytest.mark.thorough
@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_against_mpmath_near_knots_and_faces_at_all_times(seed):
    rng = np.random.default_rng(seed)
    d = rng.choice([1, 1, 1, 2, 3])
    k = rng.integers(0, (5, 3, 2)[d - 1])
    density, _ = random_density(d, k, rng.integers(0, 6), seed, zeros=rng.choice([0, 0.7]))
    t = 10 ** rng.uniform(rng.choice([-12, -4]), math.log10(50))
    knots = rng.integers(-(2**k), 2**k + 1, d) / 2**k
    x = math.exp(-t) * knots + math.sqrt(-math.expm1(-2 * t)) * rng.normal(size=d) * rng.choice([0, 1, 4, 30])
    assert_matches_mpmath(density, x.tolist(), t, gaps=density.budget > density.N)


@pytest.mark.parametrize("t", [1e-12, 1e-7, 1e-3, 0.3, 50])
@pytest.mark.slow
def test_against_mpmath_on_many_levels_and_boxes(t):
    for density in (
        bn.SplineDensity.from_function("jump", N=150),
        bn.SplineDensity.from_function("(x > 0.3) * (x - 0.3)", N=60, degree=2, boundary=0.1),
    ):
        for x in (1 / math.pi + 1e-6, -0.9, 0.9375, 1.001):
            assert_matches_mpmath(density, [x], t)


def test_far_outside_the_support():
    uniform = bn.SplineDensity(np.ones(11))
    assert uniform.logpdf([[2.0]], 1e-4)[0] == pytest.approx(-2506.62099047, abs=1e-8)
    assert uniform.score([[2.0]], 1e-4)[0, 0] == pytest.approx(-5001.99954224, abs=1e-8)
    x = np.array([[1e3], [-1e9], [1e15], [1e100]])
    np.testing.assert_allclose(uniform.score(x, 1e-12), -(x - np.sign(x)) / 2e-12, rtol=1e-10)
    np.testing.assert_allclose(uniform.score(x, 1e4), -x)
    assert np.isfinite(uniform.logpdf(x, 1e-12)).all()


@pytest.mark.parametrize("degree", range(6))
@pytest.mark.parametrize("d", [1, 2])
def test_time_zero_is_the_documented_spline(d, degree):
    density, coefficients = random_density(d, 2, degree)
    knots = (np.arange(len(coefficients) + degree + 1) - degree) / 4 - 1
    spline = NdBSpline((knots,) * d, coefficients / density.mass, degree)
    rng = np.random.default_rng(1)
    x = np.vstack([rng.uniform(-1, 1, (50, d)), rng.integers(-4, 5, (100, d)) / 4])
    np.testing.assert_allclose(density.pdf(x), spline(x), rtol=1e-13)
    slopes = np.column_stack([spline(x, nu=order) for order in np.eye(d, dtype=int)])
    np.testing.assert_allclose(density.score(x, 0), slopes / spline(x)[:, None], atol=1e-12)
    outside = np.nextafter([[1.0] * d, [-1.0] * d], [[2], [-2]])
    assert not density.pdf(outside).any() and not density.score(outside, 0).any()


@pytest.mark.parametrize("t", [1e-9, 1e-6, 1e-4, 0.02, 3])
@pytest.mark.parametrize("zeros", [0, 0.9])
def test_a_batch_at_one_time_equals_its_points_one_by_one(t, zeros):
    density, _ = random_density(1, 5, 3, zeros=zeros)
    sigma = math.sqrt(-math.expm1(-2 * t))
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 0.25, 1], (6000, 1)) + 4 * sigma * rng.normal(size=(6000, 1))
    x[0] = np.nan
    each = np.full(len(x), t)
    np.testing.assert_allclose(density.logpdf(x, t), density.logpdf(x, each), atol=2e-11, rtol=1e-14)
    np.testing.assert_allclose(
        sigma * density.score(x, t), sigma * density.score(x, each), atol=2e-11, rtol=1e-11
    )


def test_a_schedule_is_a_change_of_time():
    density, _ = random_density(2, 1, 2)
    x = [[0.2, -0.7], [1.5, 0.1]]
    ddpm = bn.Schedule("0.05 + 9.95*t", t_max=1)
    np.testing.assert_allclose(density.score(x, [0.01, 0.5], ddpm), density.score(x, [0.0009975, 1.26875]))


@pytest.mark.parametrize("t", [0, 0.05])
def test_samples_follow_the_density(t):
    for density in (random_density(1, 0, 5)[0], bn.SplineDensity.from_function("jump", N=60, boundary=0.25)):
        grid = np.linspace(-3, 3, 60001)
        cumulative = np.cumsum(density.pdf(grid[:, None], t)) * 1e-4
        draws = density.sample(50_000, t, rng=0)
        assert cumulative[-1] == pytest.approx(1, abs=1e-3)
        assert stats.kstest(np.interp(draws[:, 0], grid, cumulative), "uniform").pvalue > 1e-3


def test_samples_keep_the_dependence_between_axes():
    draws = bn.SplineDensity.from_function("1 + x1*x2", N=400).sample(100_000, rng=np.random.default_rng(0))
    assert draws.prod(axis=1).mean() == pytest.approx(1 / 9, abs=4e-3) and abs(draws).max() <= 1


def test_a_subspace_density_is_a_rotated_product():
    base, _ = random_density(1, 1, 2)
    A = np.array([[0.6], [0.8]])
    density = base.on_subspace(A)
    x = np.array([[0.3, 0.1], [-1.0, -0.9]])
    step = 1e-6
    across = stats.norm.logpdf(x @ [0.8, -0.6], scale=math.sqrt(-math.expm1(-0.2)))
    np.testing.assert_allclose(density.logpdf(x, 0.1), base.logpdf(x @ A, 0.1) + across)
    slopes = [
        (density.logpdf(x + h, 0.1) - density.logpdf(x - h, 0.1)) / (2 * step) for h in step * np.eye(2)
    ]
    np.testing.assert_allclose(density.score(x, 0.1), np.transpose(slopes), rtol=1e-7)
    assert abs(density.sample(9, rng=0) @ [0.8, -0.6]).max() < 1e-15


def test_a_subspace_of_a_subspace_has_the_innermost_support():
    base, _ = random_density(1, 1, 2)
    nested = bn.SubspaceDensity(base.on_subspace([[0.6], [0.8]]), np.eye(3, 2))
    assert nested.support_dimension == 1
    on_the_line, off_it = nested.logpdf_along_support(np.array([[0.3, 0.4, 0], [0.3, -0.4, 0]]))
    assert on_the_line == pytest.approx(base.logpdf([[0.5]])[0])
    assert off_it == -np.inf


def test_negative_coefficients_of_a_positive_spline_are_accepted():
    coefficients = [3, 2, -0.3, 2, 3]
    x = np.linspace(-1, 1, 9)
    density = bn.SplineDensity(coefficients)
    np.testing.assert_allclose(
        density.mass * density.pdf(x[:, None]), BSpline(np.arange(-4, 5), coefficients, 3)(x)
    )


def test_nan_empty_and_pickled():
    density = bn.SplineDensity.from_function("banana", N=50)
    assert np.isnan(density.score([[np.nan, 0], [0, 0], [0, np.nan]], [0.1, np.nan, 0])).all()
    assert density.score(np.empty((0, 2)), 0.1).shape == density.sample(0).shape == (0, 2)
    assert pickle.loads(pickle.dumps(density)).pdf([[0, 0]]) == density.pdf([[0, 0]])


UNIFORM = bn.SplineDensity([1, 1], 0)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: bn.SplineDensity(np.ones((5, 3))), r"at least 4 coefficients.*\(5, 3\)"),
        (lambda: bn.SplineDensity(np.ones((2,) * 7), 0), "1 to 6 axes.*ChainDensity"),
        (lambda: bn.SplineDensity([1, 1, -9, 1, 1]), r"coefficients\[2\] is -9.*near x = \[0.0\]"),
        (lambda: bn.SplineDensity([1, np.nan], 0), r"coefficients\[1\] is nan"),
        (lambda: bn.SplineDensity([0, 0], 0), "mass"),
        (lambda: UNIFORM.pdf([[0, 0]]), r"shape \(n, 1\)"),
        (lambda: UNIFORM.pdf([[0]], -1), "t = -1"),
        (lambda: UNIFORM.score([[0]], [1, 2]), "one time a point"),
        (lambda: UNIFORM.on_subspace([[1], [1]]), "orthonormalise"),
        (lambda: UNIFORM.on_subspace([[0.6], [0.8]]).pdf([[0, 0]]), "t = 0"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
