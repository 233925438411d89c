"""A sampler's error against its steps. The references are closed forms for normal data, and plain draws."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, strategies as st
from matplotlib.figure import Figure
from scipy import stats

import bspline_nets as bn
from bspline_nets.diffusion.scales import Scales
from bspline_nets.sampling.line_laws import ExactLaw, line_wasserstein, mapped
from bspline_nets.sampling.orders.fitting import fit_order

NORMAL = bn.GaussianMixture([1], [0.0], 0.25)
MODES = bn.GaussianMixture([1, 2], [-0.6, 0.4], [0.01, 0.04])
EDM = {"schedule": "edm", "quantity": "x0"}
MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal; W1 between centred normals is this times their gap


def levels(steps):
    return np.geomspace(20, 0.02, steps + 1)


def euler(model, x, times):
    for t, end in pairwise(times):
        x = x + (end - t) * (x - model(x, t)) / t
    return x


def heun(model, x, times):
    for t, end in pairwise(times):
        slope = (x - model(x, t)) / t
        guess = x + (end - t) * slope
        x = x + (end - t) * (slope + (guess - model(guess, end)) / end) / 2
    return x


def runge_kutta(model, x, times):
    def slope(x, t):
        return (x - model(x, t)) / t

    for t, end in pairwise(times):
        h = end - t
        first = slope(x, t)
        second = slope(x + h / 2 * first, t + h / 2)
        third = slope(x + h / 2 * second, t + h / 2)
        x = x + h / 6 * (first + 2 * second + 2 * third + slope(x + h * third, end))
    return x


def ancestral(model, x, times, rng, clip=np.inf):
    for t, end in pairwise(times):
        kept = (end / t) ** 2
        x0 = np.clip(model(x, t), -clip, clip)
        x = x0 + kept * (x - x0) + end * math.sqrt(1 - kept) * rng.standard_normal(x.shape)
    return x


def churning(model, x, times, rng):
    rng = np.random.default_rng(rng)
    for t, end in pairwise(times):
        raised = t * (1 + 4 / len(times)) if t < 2 else t
        x = heun(model, x + rng.normal(0, math.sqrt(raised**2 - t**2), x.shape), [raised, end])
    return x


def clamped(model, x, times, rng):
    return np.clip(ancestral(model, x, times, rng), -1, 1)


def normal_model(x, t):
    return x * 0.25 / (0.25 + t**2)


@pytest.mark.thorough
@pytest.mark.parametrize(("sampler", "order"), [(euler, 1), (heun, 2), (runge_kutta, 4)])
def test_each_error_of_a_linear_map_has_its_closed_form(sampler, order):
    result = bn.convergence(sampler, NORMAL, [50, 100, 200], spacing=levels, **EDM)
    gains = np.array([sampler(normal_model, 1.0, levels(steps)) for steps in result.steps])
    first = math.hypot(0.5, 20)
    last = math.hypot(0.5, 0.02)
    start = math.hypot(1, 20)
    np.testing.assert_allclose(result.error, MEAN_SIZE * abs(gains * first - last), rtol=0.005)
    np.testing.assert_allclose(result.start, MEAN_SIZE * gains * (start - first), rtol=0.005)
    np.testing.assert_allclose(result.stop, MEAN_SIZE * (last - 0.5), rtol=0.005)
    np.testing.assert_allclose(result.total, MEAN_SIZE * abs(gains * start - 0.5), rtol=0.005)
    assert result.order == pytest.approx(order, abs=0.1)
    assert order < 4 or result.error[-1] < 1e-8


def test_a_last_step_to_zero_counts_as_stopping():
    result = bn.convergence(euler, NORMAL, [20], spacing=lambda steps: np.append(levels(steps), 0), **EDM)
    last = math.hypot(0.5, 0.02)
    gain = euler(normal_model, 1.0, levels(20))
    assert result.error[0] == pytest.approx(MEAN_SIZE * abs(gain * math.hypot(0.5, 20) - last), rel=0.005)
    assert result.stop[0] == pytest.approx(MEAN_SIZE * (0.5 - 0.25 / last), rel=0.005)
    assert result.order is None


def test_the_pushed_law_shows_an_error_of_1e_8():
    def nearly_exact(model, x, times, rng):
        for t, end in pairwise(times):
            kept = (end / t) ** 2
            variance = end**2 * (1 - kept) + (1 - kept) ** 2 * t**2 * 0.25 / (0.25 + t**2)
            x = kept * x + (1 - kept) * model(x, t) + math.sqrt(variance) * rng.standard_normal(x.shape)
        return x * (1 + 2.5e-8)

    result = bn.convergence(nearly_exact, NORMAL, [30], spacing=levels, **EDM)
    assert "Gaussian step" in result.method
    assert result.error[0] == pytest.approx(MEAN_SIZE * math.hypot(0.5, 0.02) * 2.5e-8, rel=0.02)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("sampler", "options"), [(ancestral, {}), (ancestral, {"clip": 1}), (churning, {}), (clamped, {})]
)
def test_the_pushed_law_is_that_of_draws(sampler, options):
    wide = bn.GaussianMixture([1, 2], [-1, 0.6], [0.05, 0.1])
    result = bn.convergence(sampler, wide, [8], spacing=levels, options=options, **EDM)
    rng = np.random.default_rng(0)
    start = math.hypot(1, 20) * rng.standard_normal((100_000, 1))
    x = sampler(lambda x, t: wide.predict(x, t, "edm", "x0"), start, levels(8), rng, **options)
    assert "Gaussian step" in result.method
    assert result.total[0] == pytest.approx(
        stats.wasserstein_distance(x[:, 0], wide.sample(400_000, rng=1)[:, 0]), abs=0.006
    )


def test_the_gap_between_narrow_modes_needs_no_nodes():
    narrow = bn.GaussianMixture([1, 3], [0, 1], 1e-12)
    assert "Gaussian step" in bn.convergence(ancestral, narrow, [100], **EDM).method


def test_the_floor_covers_mass_that_the_nodes_put_in_the_wrong_mode():
    """By symmetry the modes keep their weights, but the usual nodes move 1e-7 of the mass from one to the other."""
    result = bn.convergence(ancestral, bn.GaussianMixture([1, 1], [0, 1], 1e-12), [100], **EDM)
    assert 2e-8 < result.floor[0] < 1e-6


def test_noise_from_elsewhere_is_noticed_and_measured_by_draws():
    def seeded(model, x, times):
        return ancestral(model, x, times, np.random.default_rng(5))

    drawn = bn.convergence(seeded, MODES, [8], spacing=levels, **EDM)
    pushed = bn.convergence(ancestral, MODES, [8], spacing=levels, **EDM)
    assert "draws" in drawn.method and "parameter rng" in drawn.notes[1]
    assert abs(drawn.error[0] - pushed.error[0]) < 3 * drawn.floor[0] < pushed.error[0] / 5


def test_a_random_sampler_with_a_memory_is_not_taken_for_gaussian_steps():
    def remembering(model, x, times, rng):
        answers = []

        def averaged(x, t):
            answers.append(model(x, t))
            return np.mean(answers[-2:], axis=0)

        return ancestral(averaged, x, times, rng)

    result = bn.convergence(remembering, MODES, [8], spacing=levels, points=500, **EDM)
    assert "draws" in result.method and "remember" in result.notes[1]


def test_a_map_that_falls_is_put_in_order():
    plain = bn.convergence(euler, NORMAL, [20], spacing=levels, **EDM)
    mirrored = bn.convergence(lambda *given: -euler(*given), NORMAL, [20], spacing=levels, **EDM)
    assert mirrored.error[0] == pytest.approx(plain.error[0], rel=1e-3)
    assert "falls" in mirrored.notes[1] and len(plain.notes) == 1

    exact = ExactLaw(NORMAL, Scales.of(1, 0))
    for fold, distance in [(np.abs, 0.5 * MEAN_SIZE), (np.zeros_like, 0.5 * MEAN_SIZE)]:
        assert line_wasserstein(mapped(fold, [exact], exact)[0], exact) == pytest.approx(distance, rel=0.005)


@given(st.floats(-8, -2), st.floats(0.05, 0.9))
def test_a_little_mass_in_the_wrong_mode_is_found(log_mass, weight):
    """The map is exact, but for weights that are off by far less than the gap between two quantiles."""
    mass = 10**log_mass
    uniform = ExactLaw(bn.SplineDensity([1, 1], 0), Scales.of(1, 0))
    modes = ExactLaw(bn.GaussianMixture([weight, 1 - weight], [0, 1000]), Scales.of(1, 0))

    def move(x):
        u = (x + 1) / 2
        is_left = u < weight + mass
        within = np.where(is_left, u / (weight + mass), (u - weight - mass) / (1 - weight - mass))
        return stats.norm.ppf(np.clip(within, 1e-15, 1 - 1e-15)) + 1000 * ~is_left

    assert line_wasserstein(mapped(move, [uniform], modes)[0], modes) == pytest.approx(1000 * mass, rel=0.03)


@pytest.mark.parametrize("d", [2, 100])
def test_paths_in_more_dimensions(d):
    normal = bn.GaussianMixture([1], np.zeros((1, d)), 0.25)
    result = bn.convergence(heun, normal, [25, 50, 100], spacing=levels, points=32, **EDM)
    size = np.linalg.norm(np.random.default_rng(0).standard_normal((32, d)), axis=1).mean()
    gains = np.array([heun(normal_model, 1.0, levels(steps)) for steps in result.steps])
    last = math.hypot(0.5, 0.02)
    np.testing.assert_allclose(result.error, size * abs(gains * math.hypot(0.5, 20) - last), rtol=1e-3)
    np.testing.assert_allclose(result.total, size * abs(gains * math.hypot(1, 20) - 0.5), rtol=1e-3)
    assert result.order == pytest.approx(2, abs=0.1)


def test_draws_in_more_dimensions():
    normal = bn.GaussianMixture([1], [[0, 0]], 0.25)
    result = bn.convergence(ancestral, normal, [4, 200], spacing=levels, points=1000, **EDM)
    assert result.distance == "TV" and result.order is None
    assert result.error[0] > 3 * result.floor[0] and result.error[1] < 1.5 * result.floor[1]


@pytest.mark.thorough
@pytest.mark.parametrize(("method", "order"), [("ddim", 1), ("dpmsolver++", 2), ("ancestral", 1)])
def test_our_methods(method, order):
    result = bn.convergence(method, MODES, [50, 100, 200], spacing="exponential" if order == 2 else None)
    assert result.order == pytest.approx(order, abs=0.2)
    other = bn.sampler_errors(MODES, MODES, 50, "exponential" if order == 2 else None, method=method)
    assert (result.error[0], result.total[0]) == pytest.approx(
        (other.discretisation.w1, other.total.w1), rel=0.02
    )


def test_a_model_s_errors_are_in_its_data_s_units():
    data = np.random.default_rng(0).normal(size=200)
    small, large = (bn.convergence("ddim", bn.fit(scale * data), [10]).error[0] for scale in (1, 1000))
    assert large == pytest.approx(1000 * small, rel=0.01)


STEPS = np.array([10, 20, 50, 100, 200, 500, 1000])


@given(st.floats(0.5, 4), st.floats(-3, 3), st.floats(0, 1), st.booleans())
def test_the_order_is_right_or_not_given(order, log_size, log_floor_share, is_floor_known):
    errors = 10**log_size * STEPS**-order * (1 + (10 / STEPS) ** 3)
    floor = errors[-1] * (errors[3] / errors[-1]) ** (2 * log_floor_share - 1)
    fit = fit_order(STEPS, np.hypot(errors, floor), np.full(len(STEPS), floor * is_floor_known))
    assert fit.order is None or fit.order == pytest.approx(order, rel=0.15)
    assert fit.order is not None or floor > errors[-1] / 10


@pytest.mark.parametrize(
    ("errors", "order", "words"),
    [
        (STEPS**-2.0 * [0.1, 9, 1, 1, 1, 1, 1], 2, "from 50 to 1000"),
        (STEPS**-4.0 + 1e-9, 4, "stops falling"),
        (STEPS**0.0, None, "stops falling"),
        (STEPS**-2.0 * [1, 1, 1, 1, 1, 5, 1], None, "it goes from"),
        (0 * STEPS, None, "floor"),
    ],
)
def test_verdicts(errors, order, words):
    fit = fit_order(STEPS, errors, np.zeros(len(STEPS)))
    assert fit.order == pytest.approx(order, abs=0.1) and words in fit.verdict


def test_the_table_and_the_plot():
    result = bn.convergence(euler, NORMAL, [80, 20, 40], spacing=levels, **EDM)
    assert f"{result.error[1]:.2e}" in str(result) and f"Order {result.order:.2f}" in str(result)
    points, fitted, *_ = result.plot(Figure().subplots()).lines
    np.testing.assert_array_equal(points.get_xydata(), np.column_stack([[20, 40, 80], result.error]))
    np.testing.assert_allclose(fitted.get_ydata(), result.error, rtol=0.02)


@pytest.mark.parametrize(
    ("sampler", "arguments", "message"),
    [
        (np.zeros(500), {}, r"a sampler is .* shape \(500,\)"),
        ("euler", {}, "method must be"),
        ("ddim", {"quantity": "x0"}, "leave quantity out"),
        (lambda x: x, {}, r"called as sampler\(model, x, times\)"),
        (lambda model, x, times: None, {}, "must return the last points"),
        (lambda model, x, times: model(x[:, 0], 1), {}, r"shape \(n, 1\)"),
        (lambda model, x, times: x / 0, {}, "with 10 steps breaks down"),
        (euler, {"steps": []}, "steps is empty"),
        (euler, {"steps": [0]}, "at least 1"),
        (euler, {"spacing": lambda steps: np.arange(steps)}, "fall from the noise"),
        (euler, {"spacing": levels, "t_min": 1}, "leave t_min out"),
        (euler, {"options": {"eta": 1}}, "eta"),
        (euler, {"points": 10**12}, "use fewer"),
    ],
)
def test_bad_requests(sampler, arguments, message):
    with pytest.raises(ValueError, match=message):
        bn.convergence(sampler, NORMAL, **arguments)
