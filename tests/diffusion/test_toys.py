"""The toy densities have their customary shapes, under any of their names and on the cube."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import integrate, stats

import bspline_nets as bn
from bspline_nets.splines.targets import Target


def blurred_curves(x, curves, speed, noise):
    """Integrate the normal law along curves of u in [0, 1], by adaptive quadrature."""

    def integrand(u):
        return speed(u) * np.mean(
            [stats.norm.pdf(x, curve(u), noise).prod(axis=1) for curve in curves], axis=0
        )

    length = integrate.quad(speed, 0, 1, epsabs=0, epsrel=1e-12)[0]
    return integrate.quad_vec(integrand, 0, 1, epsrel=1e-10, points=np.linspace(0, 1, 12))[0] / length


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_the_moons_are_two_blurred_half_circles(noise):
    moons = bn.toy("two moons", noise=noise)
    x = np.vstack([moons.sample(30, rng=0), [[1, 0], [-1, -noise], [0, 0.5]]])  # with three of their ends
    curves = [
        lambda u: [np.cos(np.pi * u), np.sin(np.pi * u)],
        lambda u: [1 - np.cos(np.pi * u), 0.5 - np.sin(np.pi * u)],
    ]
    np.testing.assert_allclose(moons.pdf(x), blurred_curves(x, curves, lambda u: 1, noise), rtol=1e-8)


@settings(max_examples=4)
@given(st.floats(0.2, 3), st.integers(1, 2), st.floats(0.05, 0.5))
def test_a_spiral_has_equal_mass_in_equal_lengths(turns, arms, noise):
    spiral = bn.toy("spiral", turns=turns, arms=arms, radius=3, noise=noise)
    angle = 2 * np.pi * turns
    curves = [
        lambda u, side=side: side * 3 * u * np.array([np.cos(angle * u), np.sin(angle * u)])
        for side in (1, -1)[:arms]
    ]
    x = spiral.sample(20, rng=0)
    true = blurred_curves(x, curves, lambda u: np.hypot(1, angle * u), noise)
    np.testing.assert_allclose(spiral.pdf(x), true, rtol=1e-7)


def test_the_ring():
    ring = bn.toy("ring", modes=4, radius=3, noise=0.2)
    np.testing.assert_allclose(ring.pdf([[3, 0], [0, 3], [-3, 0], [0, -3]]), 1 / (4 * 2 * np.pi * 0.04))


def test_the_checkerboard_jumps_and_diffuses_as_its_squares_do():
    board = bn.toy("checkerboard", squares=3, radius=1.5)
    np.testing.assert_allclose(
        board.pdf([[0.5 - 1e-9, 0], [0.5 + 1e-9, 0], [-1, -1], [1.6, 1]]), [0.2, 0, 0.2, 0]
    )
    x = np.random.default_rng(0).uniform(-2, 2, (20, 2))
    centres = np.array([[0, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]])[:, None]
    masses = stats.norm.cdf(centres + 0.5, x, 0.3) - stats.norm.cdf(centres - 0.5, x, 0.3)
    np.testing.assert_allclose(board.pdf(x, 0.3, "edm"), masses.prod(axis=2).mean(axis=0), rtol=1e-9)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("Checker-Board", "checkerboard"),
        ("chessboard", "checkerboard"),
        ("two_moons", "two moons"),
        (" moons", "two moons"),
        ("8gaussians", "ring"),
        ("ring of Gaussians", "ring"),
        ("SPIRAL", "spiral"),
    ],
)
def test_on_the_cube_a_toy_is_the_same_shape(spelling, name):
    target = Target.of(spelling)
    toy = bn.toy(spelling)
    assert target.text == name and name in bn.TOYS

    if name == "checkerboard":
        middle, half_width = 0, 4
    else:
        middle = (toy.means.min(axis=0) + toy.means.max(axis=0)) / 2
        half_width = np.ptp(toy.means, axis=0).max() / 2 + 0.4
    z = (toy.sample(300, rng=0) - middle) / half_width
    assert 0.8 < abs(z).max() <= 1
    ratios = target(z) / toy.pdf(middle + half_width * z)
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-10)


def test_a_toy_s_name_makes_a_spline_that_fills_the_box_and_keeps_the_jumps():
    board = bn.SplineDensity.from_function("checkerboard", box=(0, 4))
    assert board.degree == 3 and board.error < 1e-12
    np.testing.assert_allclose(board.pdf([[0.999, 0.5], [1.001, 0.5]]), [1 / 8, 0])


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: bn.toy("pinwheel"), "one of checkerboard, two moons, ring, spiral"),
        (lambda: bn.toy(np.zeros(500)), r"named an array of shape \(500,\)"),
        (lambda: bn.toy("ring", std=1), "no option std; it takes modes, radius, noise"),
        (lambda: bn.toy("moons", noise=0), "noise must lie"),
        (lambda: bn.toy("spiral", noise=1e-7), "raise the noise"),
        (lambda: bn.toy("checkerboard", squares=10**6), "squares must be at most"),
        (lambda: bn.SplineDensity.from_function("ring", d=3), "lies in the plane"),
        (lambda: bn.SplineDensity.from_function("pinwheel"), "banana, checkerboard, two moons"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
