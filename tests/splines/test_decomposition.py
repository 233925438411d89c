"""The rates and the guarantees of `from_function`, and the modulus of smoothness."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import bspline_nets as bn

from_function = bn.SplineDensity.from_function


def l2_error(density, lo=-1, hi=1, singular=1 / np.pi):
    """On [lo, hi], by Gauss rules on panels that shrink towards the singular point."""
    near = singular + np.outer([-1, 1], np.geomspace(1e-15, 0.1, 400)).ravel()
    edges = np.union1d(np.linspace(lo, hi, 4097), near[(lo < near) & (near < hi)])
    nodes, weights = np.polynomial.legendre.leggauss(6)
    x = (edges[:-1, None] + np.outer(np.diff(edges), (1 + nodes) / 2)).reshape(-1, 1)
    lengths = np.outer(np.diff(edges), weights / 2).ravel()
    gaps = density.mass * density.pdf(x) - density.target(x)
    return np.sqrt(lengths @ gaps**2)


@pytest.mark.thorough
def test_a_cusp_off_the_grid_converges_faster_than_the_third_power():
    errors = [l2_error(from_function("cusp", N=N)) for N in (32, 64, 128, 256, 512, 1024)]
    assert (np.diff(np.log2(errors)) < -3).all()


@pytest.mark.parametrize("degree", range(6))
def test_smooth_functions_converge_at_the_full_order(degree):
    coarse, fine = (l2_error(from_function("2 + sin(5*x)", N=N, degree=degree)) for N in (64, 256))
    assert np.log(coarse / fine) / np.log(4) > degree + 0.8


@pytest.mark.parametrize("d", [1, 2, 3])
def test_polynomials_are_reproduced_by_the_coarsest_level(d):
    density = from_function(lambda x: 9 + x.prod(axis=1) + x[:, 0] ** 2, d, N=1000, degree=2)
    x = np.random.default_rng(0).uniform(-1, 1, (50, d))
    np.testing.assert_allclose(density.pdf(x) * density.mass, density.target(x), rtol=1e-12)
    assert (density.N, density.mass) == (4**d, pytest.approx(2**d * (9 + 1 / 3)))


@pytest.mark.thorough
@given(
    st.sampled_from([*bn.TARGETS, "max(0, x - 0.2)^2", "exp(-3000*(x - 0.1)^2)", "(x1^2 + x2^2 < 0.5)"]),
    st.integers(0, 5),
    st.integers(49, 300),
)
def test_the_result_is_a_density_with_at_most_N_terms(f, degree, N):
    density = from_function(f, N=N, degree=degree)
    cells = 2 ** (17 // density.d)
    axis = (2 * np.arange(cells) + 1) / cells - 1
    values = density.pdf(np.stack(np.meshgrid(*[axis] * density.d), axis=-1).reshape(-1, density.d))
    assert density.N <= N and values.min() >= 0
    assert values.mean() * 2**density.d == pytest.approx(1, abs=2e-3)


def test_a_function_that_reaches_zero_at_a_face_converges_too():
    assert l2_error(from_function("1 + x", N=128), singular=-1) < 1e-9


@pytest.mark.thorough
def test_the_boundary_shell_is_far_more_accurate():
    rough = bn.besov_target(0.7)

    def f(x):
        return 2 + np.sin(3 * x[:, 0]) + rough(x) * np.maximum(0, 0.74 - abs(x[:, 0]))

    plain, aware = (from_function(f, 1, 128, 5, boundary) for boundary in (None, 0.25))
    assert aware.N <= 128 and l2_error(aware) < 3 * l2_error(plain)
    assert l2_error(aware, 0.75, 1) < 1e-3 * l2_error(plain, 0.75, 1)


def test_the_boundary_boxes_tile_the_square():
    density = from_function("2 + x1*x2", N=400, degree=1, boundary=0.25)
    x = np.mgrid[-1:1:17j, -1:1:17j].reshape(2, -1).T
    np.testing.assert_allclose(density.pdf(x), (2 + x.prod(axis=1)) / 8, rtol=1e-12)


@pytest.mark.parametrize(("s", "d"), [(0.5, 1), (1, 1), (2.5, 1)])
@pytest.mark.slow
def test_besov_targets_have_their_smoothness(s, d):
    f = bn.besov_target(s, d, seed=3)
    coarse, fine = (bn.modulus_of_smoothness(f, d, r=4, t=t) for t in (2**-5, 2**-11))
    assert np.log2(coarse / fine) / 6 == pytest.approx(s, abs=0.06)


def test_the_modulus_of_known_functions():
    assert bn.modulus_of_smoothness("x^2", 1, r=2, t=0.1, p=np.inf) == pytest.approx(0.02)
    assert bn.modulus_of_smoothness("2 + x1 + x2", 2, r=1, t=0.1, p=np.inf) == pytest.approx(0.1414, rel=0.1)
    assert bn.modulus_of_smoothness("(x > 0.3)", 1, r=1, t=0.1, p=1) == pytest.approx(0.1, rel=1e-2)
    spike = "(0.3 < x < 0.3 + 1e-7)"  # a second difference meets it three times, with weights 1, 2 and 1
    assert bn.modulus_of_smoothness(spike, 1, r=2, t=0.1, p=1) == pytest.approx(4e-7, rel=0.15)
    assert bn.modulus_of_smoothness("0", 1, r=1, t=0.1) == 0


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: from_function("x + 0.999"), r"is -0.001 at x = \[-1.0\]"),
        (lambda: from_function("1/abs(x)"), r"is inf at x = \[0.0\]"),
        (lambda: from_function("0*x"), "mass"),
        (lambda: from_function("x1*x2 + 1", d=1), "x2"),
        (lambda: from_function("gaussian"), "unknown density.*bimodal"),
        (lambda: from_function(np.cos), "dimension"),
        (lambda: from_function(np.cos, 2), r"returned \(\d+, 2\)"),
        (lambda: from_function("banana", N=16), "25 terms.*raise N"),
        (lambda: from_function("1", N=10**9), "N must be at most"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
