"""The quadrature of a whole density against closed forms, at scales that no schedule need give."""

import numpy as np
import pytest
from scipy.stats import norm

from bspline_nets import reference


def uniform(level, d=1):
    """The uniform density on the cube, as steps of width 2^-level."""
    side = 2**level
    shifts = np.indices((2 * side,) * d).reshape(d, -1).T - side
    return reference.spline_block(0, level, [-side] * d, [side] * d, shifts, np.full(len(shifts), 0.5**d))


def diffused_uniform(x, m, sigma):
    """p and sigma times its slope, for the uniform density on [-1, 1]."""
    upper = (x + m) / sigma
    lower = (x - m) / sigma
    return np.array([norm.cdf(upper) - norm.cdf(lower), norm.pdf(upper) - norm.pdf(lower)]) / (2 * m)


@pytest.mark.parametrize("level", [0, 6])
@pytest.mark.parametrize(("m", "sigma"), [(1, 3), (1, 1e-3), (1, 80), (0.25, 0.01), (0.6, 0.8), (0.1, 5)])
def test_any_scales(m, sigma, level):
    x = np.array([-m - 2 * sigma, -m, 0.3 * m, m + sigma, m + 4 * sigma])
    estimate = reference.diffused_density_at([uniform(level)], x[:, None], m, sigma, 1 - m)
    assert estimate.value == pytest.approx(diffused_uniform(x, m, sigma).T, rel=1e-9, abs=1e-13)
    assert (estimate.error < 1e-12).all()


def test_gradient_in_two_dimensions():
    p, slope = diffused_uniform(np.array([0.5, -4.0]), 1, 3)
    estimate = reference.diffused_density_at([uniform(2, d=2)], [[0.5, -4.0]], 1, 3, 0)
    assert estimate.value[0] == pytest.approx([p[0] * p[1], slope[0] * p[1], p[0] * slope[1]], rel=1e-12)


@pytest.mark.parametrize("m", [0, 1e-300])
def test_only_noise_is_left_when_m_vanishes(m):
    z = np.array([-6.0, 0.0, 1.5])
    value = reference.diffused_density_at([uniform(3)], 2 * z[:, None], m, 2, 1).value
    assert value == pytest.approx(np.transpose([norm.pdf(z), -z * norm.pdf(z)]) / 2, rel=1e-12, abs=1e-20)


@pytest.mark.parametrize("m", [1, 0.25])
def test_a_window_narrower_than_rounding_sees_both_sides_of_a_knot(m):
    value = reference.diffused_density_at([uniform(1)], [[m / 2], [m]], m, 1e-20, 1 - m).value
    assert m * value[:, 0] == pytest.approx([0.5, 0.25], rel=1e-12)


def test_a_time_gives_the_scales_of_the_forward_process():
    x = np.array([-1.0, 0.2])
    value = reference.diffused_density([uniform(2)], x[:, None], 0.5, lambda t: 2 * t).value
    exact = diffused_uniform(x, np.exp(-0.25), np.sqrt(1 - np.exp(-0.5)))
    assert value == pytest.approx(exact.T, rel=1e-12)


@pytest.mark.parametrize(
    ("scales", "message"),
    [((-0.5, 1, 1.5), "m >= 0"), ((1, 0, 0), "sigma"), ((1, np.nan, 0), "sigma"), ((0.2, 1, 0), "1 - m")],
)
def test_bad_scales(scales, message):
    with pytest.raises(ValueError, match=message):
        reference.diffused_density_at([uniform(0)], [[0.0]], *scales)
