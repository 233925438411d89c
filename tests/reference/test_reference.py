"""The quadrature against closed forms in mpmath, with enough digits to ignore their cancellation."""

import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, strategies as st

from bspline_nets import reference

DIGITS = 400
TIMES = np.array([1e-12, 3e-9, 1e-5, 0.01, 0.3, 0.7, 1.0, 1.03125, 4.0, 17.3, 50.0])
# Each beta, with its integral.
BETAS = {
    "constant": (lambda t: 1.0, lambda t: t),
    "wave": (lambda t: 1 + np.sin(t) / 2, lambda t: t + (1 - mp.cos(t)) / 2),
    "fast wave": (lambda t: 1 + np.sin(20 * t) / 2, lambda t: t + (1 - mp.cos(20 * t)) / 40),
    "step": (
        lambda t: 1 + np.tanh(5000 * (t - 1)) / 2,
        lambda t: t + mp.log(mp.cosh(5000 * (t - 1)) / mp.cosh(5000)) / 10000,
    ),
}
WAVE = BETAS["wave"][0]

times = st.floats(-12, math.log10(50)).map(lambda exponent: 10.0**exponent)
deviations = st.floats(-7, 7)


@pytest.fixture(autouse=True, scope="module")
def _many_digits():
    with mp.workdps(DIGITS):
        yield


def scales(t, name="wave"):
    m = mp.exp(-BETAS[name][1](mp.mpf(t)))
    return m, mp.sqrt(1 - m**2)


def near(y, offset, t):
    """The x that lies ``offset`` deviations from the image of y."""
    m, sigma = scales(t)
    return float(m * y + offset * sigma)


def exact_power(k, j, lo, hi, l, x, t, cutoff=math.inf, powers=(0, 1)):
    m, sigma = scales(t)
    a = max((x - m * hi / 2**k) / sigma, -mp.mpf(min(cutoff, 60)))
    b = min((x - m * lo / 2**k) / sigma, mp.mpf(min(cutoff, 60)))
    if a >= b:
        return np.array([mp.mpf(0)] * len(powers))
    moments = [mp.ncdf(b) - mp.ncdf(a), mp.npdf(a) - mp.npdf(b)]
    for n in range(1, l + max(powers)):
        moments.append(n * moments[n - 1] + a**n * mp.npdf(a) - b**n * mp.npdf(b))
    terms = [
        math.comb(l, i) * (2**k * x / m - j) ** (l - i) * (-(2**k) * sigma / m) ** i for i in range(l + 1)
    ]
    return np.array([mp.fdot(terms, moments[power:]) / m for power in powers])


def exact_bspline(k, j, l, x, t, box=1.0):
    """By truncated powers, which the quadrature does not use."""
    edge = box * 2**k
    return sum(
        exact_power(k, j + i, max(j + i, -edge), min(j + l + 1, edge), l, x, t)
        * (-1) ** i
        * math.comb(l + 1, i)
        for i in range(l + 1)
    ) / math.factorial(l)


def assert_matches(estimate, exact, floor=1.0):
    """The value is right to 1e-12, and its error estimate is neither too small nor useless."""
    exact = np.ravel(exact)
    missed = np.abs(estimate.value.ravel() - exact).astype(float)
    size = np.maximum(floor, np.abs(exact).astype(float))
    assert (missed <= 1e-12 * size).all()
    assert (missed <= estimate.error.ravel() + 1e-300).all()
    assert (estimate.error.ravel() <= 5e-11 * size).all()


@pytest.mark.parametrize("name", BETAS)
def test_scales(name):
    m, sigma = zip(*(scales(t, name) for t in TIMES), strict=True)
    assert_matches(reference.mean_scale(BETAS[name][0], TIMES), m, floor=0)
    assert_matches(reference.noise_scale(BETAS[name][0], TIMES), sigma, floor=0)


def test_scales_at_time_zero():
    assert reference.mean_scale(WAVE, [0.0]).value == 1
    assert reference.noise_scale(WAVE, [0.0]) == (0, 0)


def test_error_grows_when_beta_cannot_be_resolved():
    estimate = reference.mean_scale(lambda t: 1 + np.sin(1e9 * t), [1.0])
    assert 1e-4 < estimate.error[0] > abs(estimate.value[0] - math.exp(-1))


@pytest.mark.thorough
@pytest.mark.parametrize("l", range(6))
@given(k=st.integers(0, 12), place=st.floats(-1, 1), knot=st.integers(0, 6), offset=deviations, t=times)
def test_bspline_near_its_knots(l, k, place, knot, offset, t):
    j = round(place * 2**k) - l // 2
    x = near(mp.mpf(j + knot) / 2**k, offset, t)
    assert_matches(reference.diffused_bspline(k, (j,), l, [[x]], [t], WAVE), exact_bspline(k, j, l, x, t))


@pytest.mark.parametrize("t", TIMES[::2])
@pytest.mark.parametrize("box", [1.0, 0.9])
def test_tensor_product_at_a_corner_of_the_cube(box, t):
    k, j = (2, 0, 1), (1, -3, -1)
    x = [near(box, 0.7, t), near(-box, -1.3, t), 0.123]
    a, b, c = (exact_bspline(k[i], j[i], 3, x[i], t, box) for i in range(3))
    exact = [a[0] * b[0] * c[0], a[1] * b[0] * c[0], a[0] * b[1] * c[0], a[0] * b[0] * c[1]]
    assert_matches(reference.diffused_bspline(k, j, 3, [x], [t], WAVE, box), exact)


def test_far_tails_keep_their_relative_accuracy():
    x = near(1, 30, 0.01)
    estimate = reference.diffused_bspline(0, (0,), 1, [[x]], [0.01], WAVE)
    assert_matches(estimate, exact_bspline(0, 0, 1, x, 0.01), floor=0)
    assert 0 < estimate.value[0, 0] < 1e-190


@pytest.mark.parametrize("cutoff", [math.inf, 2.5])
@pytest.mark.parametrize("l", [0, 2, 5])
@given(k=st.integers(0, 8), place=st.sampled_from([0, 0.37, 0.99, 1]), offset=deviations, t=times)
def test_power(cutoff, l, k, place, offset, t):
    j, lo, hi = -2, -1.7, l - 1
    x = near((lo + place * (hi - lo)) / 2**k, offset * 0.999, t)  # off the window's edge
    estimate = reference.diffused_power(k, j, lo, hi, l, [x], [t], WAVE, cutoff)
    assert_matches(estimate, exact_power(k, j, lo, hi, l, x, t, cutoff))


def test_power_against_direct_quadrature():
    m, sigma = scales(0.3)
    with mp.workdps(25):
        exact = [
            mp.quad(
                lambda y, p=p: (4 * y - 1) ** 3 * ((0.2 - m * y) / sigma) ** p * mp.npdf(0.2, m * y, sigma),
                [0.25, 1],
            )
            for p in (0, 1)
        ]
    assert_matches(reference.diffused_power(2, 1, 1, 4, 3, [0.2], [0.3], WAVE), exact)


def test_power_on_the_whole_line():
    m, sigma = scales(2.0)
    estimate = reference.diffused_power(0, 0, -math.inf, math.inf, 1, [0.5], [2.0], WAVE)
    assert_matches(estimate, [0.5 / m**2, -sigma / m**2])


def test_error_covers_a_window_whose_edge_is_lost_in_rounding():
    estimate = reference.diffused_power(0, 0, -1, 1, 0, [2.0], [50.0], WAVE, cutoff=2.0)
    assert abs(estimate.value[0, 0] - exact_power(0, 0, -1, 1, 0, 2.0, 50.0, 2.0)[0]) <= estimate.error[0, 0]


@pytest.mark.parametrize("cutoff", [math.inf, 3.3])
@given(powers=st.lists(st.integers(0, 6), min_size=1, max_size=3), offset=deviations, t=times)
def test_gaussian_moment(cutoff, powers, offset, t):
    x = [near(1, offset, t), near(-1, -0.4, t), 0.3][: len(powers)]
    exact = math.prod(
        (-1) ** power * exact_power(0, 0, -1, 1, 0, xi, t, cutoff, [power])[0]
        for power, xi in zip(powers, x, strict=True)
    )
    assert_matches(reference.gaussian_moment(powers, [x], [t], WAVE, cutoff), [exact])


def test_nan_stays_in_its_row():
    x, t = [[math.nan], [0.1], [math.inf], [0.1]], [0.1, math.nan, 0.1, 0.1]
    value = reference.diffused_bspline(0, (-1,), 1, x, t, WAVE).value
    assert np.isnan(value[:2]).all()
    assert (value[2] == 0).all()
    assert (value[3] > 0).all()


def test_no_points():
    assert reference.diffused_bspline(0, (0, 0), 1, np.empty((0, 2)), [], WAVE).value.shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: reference.mean_scale(WAVE, [-1.0]), "got -1.0"),
        (lambda: reference.mean_scale(WAVE, [[1.0]]), "shape"),
        (lambda: reference.noise_scale(np.cos, [3.0]), "not negative"),
        (lambda: reference.diffused_bspline(0, (0,), 1, [[0.0]], [0.0], WAVE), "t > 0"),
        (lambda: reference.diffused_bspline(0, (0, 0), 1, [[0.0]], [1.0], WAVE), r"shape \(1, 2\)"),
        (lambda: reference.diffused_bspline((0, 1), (0,), 1, [[0.0]], [1.0], WAVE), "per axis"),
        (lambda: reference.diffused_bspline(0, (0,), -1, [[0.0]], [1.0], WAVE), "degree"),
        (lambda: reference.diffused_bspline(0, (0,), 1, [[0.0]], [1.0], WAVE, box=0), "box"),
        (lambda: reference.diffused_power(0, 0, 2, 1, 1, [0.0], [1.0], WAVE), "lo <= hi"),
        (lambda: reference.gaussian_moment((1,), [[0.0]], [1.0], WAVE, cutoff=math.nan), "cutoff"),
        (lambda: reference.gaussian_moment((), [[]], [1.0], WAVE), "dimension"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
