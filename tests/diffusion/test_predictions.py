"""Predictions and their derivatives, against mpmath: in closed form, and as a user's class gets them."""

import mpmath as mp
import numpy as np
import pytest
from exact_laws import DIGITS, NO_DATA, UsersClass, cut_line, exact_derivatives, truth
from hypothesis import given, strategies as st
from scipy import special

import bspline_nets as bn
from bspline_nets.diffusion.cut_mixture import Components, CutMixture
from bspline_nets.diffusion.tailed_spline import TailedSpline

G = bn.GaussianMixture
PLANE = Components(
    weights=np.array([0.1, 0.2]),
    axes=np.array([np.eye(2), [[0.6, -0.8], [0.8, 0.6]]]),
    centres=np.array([[0.2, -0.1], [-0.5, 0.4]]),
    deviations=np.array([[0.3, 1.0], [0.5, 0.2]]),
    lower=np.array([[0.1, -np.inf], [-0.9, -np.inf]]),
    upper=np.array([[0.7, 0.5], [np.inf, np.inf]]),
)
LAWS = {
    "plane": G([1, 2, 0.5], [[0, 1], [2, -1], [0.3, 0.2]], [0.1, 2, 1e-4]),
    "far": G([1, 3], [1e4, 1e4 + 0.1], [1e-4, 1e-3]),
    "tiny": G([1, 2], [0, 3e-9], 1e-18),
    "cut": cut_line(
        [1, 2, 1], [1, -1, 1], [0.2, -0.5, 0], [0.3, 0.01, 50], [0.1, -0.505, -1], [0.7, np.inf, 1]
    ),
    "cut plane": CutMixture(PLANE),
}
SCALES = [bn.Schedule().scales([t]) for t in (1e-12, 0.01, 1, 46)] + [
    bn.Scales.of(0, 1),
    bn.Scales.of(1, 1e6),
]


def ddpm(t):
    m = mp.exp(-(t / 10 + mp.mpf("9.95") * t**2) / 2)
    return m, mp.sqrt(1 - m**2)


def cosine(t):
    s = mp.mpf("0.008")
    m = mp.cos((t + s) / (1 + s) * mp.pi / 2) / mp.cos(s / (1 + s) * mp.pi / 2)
    return m, mp.sqrt(1 - m**2)


PROCESSES = {
    None: (lambda t: (mp.exp(-t), mp.sqrt(-mp.expm1(-2 * t))), [0, 1e-12, 0.3, 46]),
    "ddpm": (ddpm, [0, 1e-12, 1]),
    "cosine": (cosine, [0, 1e-12, 0.5, 1]),
    "edm": (lambda t: (1, t), [0, 1e-12, 1, 1e6]),
    "flow": (lambda t: (1 - t, t), [0, 1e-12, 0.5, 1 - 1e-15, 1]),
}


def exact_quantities(density, point, process, t):
    """Each quantity by its definition, just inside the ends of the process."""
    with mp.workdps(DIGITS):
        t = mp.mpf(t) * (1 - NO_DATA) + NO_DATA**2
        m, sigma = process(t)
        step = t * NO_DATA / 1e5
        m_rate, sigma_rate = (
            (a - b) / (2 * step) for a, b in zip(process(t + step), process(t - step), strict=True)
        )
        score, x0, _, _ = exact_derivatives(density, point, m, sigma)
        noise = -score * sigma
        found = {"score": score, "noise": noise, "x0": x0}
        found |= {"v": noise * m - x0 * sigma, "velocity": x0 * m_rate + noise * sigma_rate}
        return {name: values.astype(float) for name, values in found.items()}


@pytest.mark.parametrize("schedule", PROCESSES)
@pytest.mark.parametrize("centre", [0, 1e6])
def test_each_quantity_keeps_its_digits_from_end_to_end(schedule, centre):
    density = G([1, 3], [centre - 0.5, centre + 1], [0.25, 0.5])
    process, times = PROCESSES[schedule]
    x = density.sample(len(times), times, schedule, rng=0)
    exact = [exact_quantities(density, point, process, t) for point, t in zip(x, times, strict=True)]
    for quantity in exact[0]:
        found = density.predict(x, times, schedule, quantity)
        # Between the ends, the last bit of m moves the far data by 1e-10.
        np.testing.assert_allclose(
            found, [row[quantity] for row in exact], rtol=1e-13 + centre * 1e-14, atol=1e-50
        )
        one_by_one = [
            density.predict([point], t, schedule, quantity)[0] for point, t in zip(x, times, strict=True)
        ]
        np.testing.assert_allclose(one_by_one, found, rtol=1e-14)


def test_early_times_keep_the_digits_of_far_data():
    density = G([1], [1e9], 1e-10)
    x = density.sample(3, 1e-12, rng=0)
    scales = bn.Schedule().scales([1e-12])
    np.testing.assert_allclose(density.score(x, 1e-12), truth(density, x, scales).score, rtol=1e-12)


def assert_close(found, exact, usual_size, tolerance):
    """Compare rows, relative to each one's size plus a usual size."""
    errors = np.abs(found - exact).reshape(len(exact), -1).max(axis=1)
    sizes = np.abs(exact).reshape(len(exact), -1).max(axis=1) + usual_size
    assert (errors / sizes).max() <= tolerance


def assert_hooks(density, x, scales, spread, exact, tolerances):
    """Compare the three hooks with a `Truth`. The tolerances are for values and for derivatives."""
    of_values, of_slopes = tolerances
    width = np.hypot(scales.m * spread, scales.sigma)
    v = np.random.default_rng(0).normal(size=x.shape)
    values = density.denoise(x, scales)
    slopes = density.denoise_slopes(x, scales, v)
    assert_close(values.score, exact.score, 1 / width, of_values)
    assert_close(values.x0, exact.x0, spread, of_values)
    assert_close(slopes.score, np.matvec(exact.hessian, v), 1 / width**2, of_slopes)
    assert_close(slopes.x0, np.matvec(exact.x0_jacobian, v), spread / width, of_slopes)
    assert_close(density.laplacian(x, scales), np.einsum("naa->n", exact.hessian), 1 / width**2, of_slopes)


def points_near_and_far(density, scales, spread):
    x = density.draw_diffused(3, scales, np.random.default_rng(0))
    return x + np.hypot(scales.m * spread, scales.sigma) * np.array([[0], [3], [-30]])


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "as_users_class"),
    [(name, name == "far") for name in LAWS]
    + [pytest.param(name, True, marks=pytest.mark.slow) for name in LAWS if name != "far"],
)
def test_the_hooks_against_mpmath(name, as_users_class):
    density = LAWS[name]
    spread = density.sample(1000, rng=0).std(axis=0).max()
    for scales in SCALES:
        x = points_near_and_far(density, scales, spread)[: 4 - density.d]
        exact = truth(density, x, scales)
        assert_hooks(density, x, scales, spread, exact, (1e-12, 1e-12))
        if as_users_class:
            assert_hooks(UsersClass(density), x, scales, spread, exact, (1e-9, 1e-7))


@pytest.mark.parametrize("name", ["plane", "cut plane"])
def test_the_slope_of_x0_keeps_its_own_digits_as_the_data_fades(name):
    x = np.array([[0.3, -1.2]])
    scales = bn.Scales.of(1e-20, 1)
    found = LAWS[name].denoise_slopes(x, scales, np.array([[1.0, 0.0]])).x0
    np.testing.assert_allclose(found, truth(LAWS[name], x, scales).x0_jacobian[:, 0], rtol=1e-12)


def test_a_subspace_is_a_mixture_without_width_across_it():
    line = bn.SubspaceDensity(G([1, 2], [-1, 2], [0.25, 1]), [[0.6], [0.8]])
    no_end = np.full((2, 2), np.inf)
    axes = np.tile([[0.6, -0.8], [0.8, 0.6]], (2, 1, 1))
    flat = CutMixture(
        Components([1, 2], axes, [[-1, 0], [2, 0]], [[0.5, 1e-40], [1, 1e-40]], -no_end, no_end)
    )
    for scales in SCALES[1:]:
        x = points_near_and_far(line, scales, 1)[:2]
        assert_hooks(line, x, scales, 1, truth(flat, x, scales), (1e-13, 1e-13))
    with pytest.raises(ValueError, match="no density at t = 0"):
        line.divergence([[0.6, 0.8]], 0)


def test_a_tailed_spline_is_a_mixture_with_a_flat_component():
    tails = Components(*(field[:1] for field in PLANE))
    square = Components([0.9], [np.eye(2)], [[0, 0]], [[1e8, 1e8]], [[-1, -1]], [[1, 1]])
    same = CutMixture(Components.joined(tails, square))
    tailed = TailedSpline(bn.SplineDensity(np.ones((2, 2)), degree=0), tails)
    x = np.array([[0.3, -1.05], [0.65, 0.45]])
    for scales in SCALES[1:5]:
        assert_hooks(tailed, x, scales, 1, truth(same, x, scales), (1e-9, 1e-7))


@pytest.mark.parametrize("density", [LAWS["plane"], LAWS["cut plane"], UsersClass(LAWS["plane"])])
def test_without_noise_x0_is_the_point(density):
    x = np.array([[0.3, 0.1], [-40.0, 3.0]])  # the second is outside the cut law's support
    np.testing.assert_allclose(density.predict(x, 0, quantity="x0"), x, rtol=1e-15)
    np.testing.assert_allclose(density.denoise_slopes(x, bn.Scales.of(1, 0), x).x0, x, rtol=1e-15)
    assert not density.predict(x, 0, quantity="noise").any()


@given(seed=st.integers(0, 1000), log_size=st.floats(-6, 6))
def test_a_users_class_agrees_with_the_closed_forms_at_a_time_for_each_point(seed, log_size):
    rng = np.random.default_rng(seed)
    size = 10**log_size
    d = rng.integers(1, 4)
    mixture = G(
        rng.uniform(0.1, 1, 3), size * rng.normal(3, 1, (3, d)), (size * 10 ** rng.uniform(-2, 0, 3)) ** 2
    )
    times = size * 10 ** rng.uniform(-6, 6, 20)
    x = mixture.sample(20, times, "edm", rng=rng)
    own = UsersClass(mixture)
    assert_close(own.predict(x, times, "edm", "x0"), mixture.predict(x, times, "edm", "x0"), size, 1e-10)
    assert_close(
        own.divergence(x, times, "edm"), mixture.divergence(x, times, "edm"), (size + times) ** -2, 1e-8
    )


@pytest.mark.parametrize(
    ("mixture", "x", "t"),
    [
        (
            G([1, 2], [-1, 1], 1e-4),
            np.linspace(-1e-3, 1e-3, 2001),
            1e-6,
        ),  # the score turns sharply in the gap
        (
            G([1, 1e-4], [0, 0.3], [1, 1e-8]),
            np.linspace(0.299, 0.301, 1001),
            0,
        ),  # long steps jump over the spike
    ],
)
def test_differences_find_narrow_features(mixture, x, t):
    exact = mixture.divergence(x[:, None], t)
    np.testing.assert_allclose(UsersClass(mixture).divergence(x[:, None], t), exact, rtol=1e-6)


class CancellingUniform(bn.Density):
    """The uniform law on [-1, 1], as one first writes it. Its score loses digits as m falls."""

    d = 1

    def diffuse(self, x, scales):
        ends = (x + scales.m[:, None] * [1, -1]) / scales.sigma[:, None]
        mass = special.ndtr(ends) @ [1, -1]
        slope = np.exp(-(ends**2) / 2) @ [1, -1] / np.sqrt(2 * np.pi) / scales.sigma
        return np.log(mass / (2 * scales.m)), (slope / mass)[:, None]

    def draw(self, n, rng):
        return rng.uniform(-1, 1, (n, 1))


@pytest.mark.parametrize("m", [1e-5, 1e-6, 1e-10])
def test_the_error_of_a_users_score_is_not_magnified(m):
    x = np.linspace(-2, 2, 50)[:, None]
    x0 = CancellingUniform().denoise(x, bn.Scales.of(m, 1)).x0
    np.testing.assert_allclose(x0, m * x / 3, atol=1e-8)


class Cauchy(bn.Density):
    d = 1

    def diffuse(self, x, scales):
        z = (x[:, 0] + 1j * scales.m) / (scales.sigma * np.sqrt(2))
        w = special.wofz(z)
        score = -np.sqrt(2) * (z * w).real / (w.real * scales.sigma)
        return np.log(w.real / (scales.sigma * np.sqrt(2 * np.pi))), score[:, None]

    def draw(self, n, rng):
        return rng.standard_cauchy((n, 1))


@pytest.mark.parametrize(
    "density", [Cauchy(), UsersClass(G([1, 1e-9], [0, 1e9]))], ids=["no mean", "rare mode"]
)
def test_an_x0_that_cannot_be_found_is_refused(density):
    with pytest.raises(ValueError, match=r"x0 cannot be found.*denoise method"):
        density.predict([[0.3]], 46, quantity="x0")
    assert density.predict([[0.3]], 46, quantity="noise") == pytest.approx(0.3)


def test_a_mode_too_rare_to_be_drawn_still_moves_x0():
    density = UsersClass(G([1 - 1e-5, 1e-5], [0, 1e5]))
    assert density.predict([[0.3]], 1, "flow", "x0") == pytest.approx(1, abs=1e-8)


def test_a_derivative_at_a_jump_is_refused():
    with pytest.raises(ValueError, match=r"cannot find the derivative of the score.*x = \[0.1\]"):
        UsersClass(cut_line([1], [1], [0.5], [1], [0.1], [1])).divergence([[0.4], [0.1]], 0)


@pytest.mark.parametrize("density", [LAWS["far"], LAWS["cut"], UsersClass(LAWS["cut"])])
def test_no_points_and_points_that_are_not_numbers(density):
    for t in (0.5, []):
        assert density.predict(np.zeros((0, 1)), t, "flow", "v").shape == (0, 1)
        assert density.divergence(np.zeros((0, 1)), t).shape == (0,)
    x = [[np.nan], [0.3]]
    assert np.isnan(density.predict(x, 1, "flow", "velocity")[:, 0]).tolist() == [True, False]
    assert np.isnan(density.divergence(x, 0.5)).tolist() == [True, False]


def test_an_unknown_quantity_is_refused():
    with pytest.raises(ValueError, match=r"one of 'score', 'noise', 'x0', 'v', 'velocity', but it is 'eps'"):
        LAWS["far"].predict([[0.0]], 1, quantity="eps")


def test_a_hook_of_the_wrong_shape_is_refused():
    class Flat(UsersClass):
        def denoise(self, x, scales):
            return bn.Denoised(x, x[:, 0])

    with pytest.raises(ValueError, match=r"Flat.denoise must return x0 of shape \(2, 1\)"):
        Flat(LAWS["far"]).predict([[0.0], [1.0]], 1, quantity="x0")


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("weights", -1.0, "each weight must be .* component 77 has -1"),
        ("means", np.nan, "each mean must be finite, but that of component 77 has nan"),
        ("variances", 0.0, "each variance must be .* component 77 has 0"),
    ],
)
def test_a_mixture_names_its_one_bad_value(field, value, cause):
    fields = {"weights": np.ones(500), "means": np.ones((500, 3)), "variances": np.ones(500)}
    fields[field][77] = value
    with pytest.raises(ValueError, match=cause) as error:
        G(**fields)
    assert len(str(error.value)) < 120
