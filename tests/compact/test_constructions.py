"""`bn.compact`'s bounds, with random parameters, in an independent float64 forward pass; and its sizes."""

import math
import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import forward, in_domain, recount
from target_examples import cut_normal_laws

import bspline_nets as bn
from bspline_nets import compact, reference
from bspline_nets.formulas.vectorise import to_numpy
from bspline_nets.lemmas.scores.cube import compact_output_bound
from bspline_nets.network import files
from bspline_nets.scores.adapter import Score
from bspline_nets.scores.errors import times_to_check

seeds = st.integers(0, 2**32)
folded_score = partial(compact.score, method="folded")
SCHEDULES = [bn.Schedule(1), bn.Schedule(0.02), bn.Schedule("1 + sin(5*t)/2"), bn.Schedule("0.1 + 19.9*t", 1)]


def beta_of(schedule):
    return to_numpy(schedule.expression, ["t"])


def spread(net, n=1500):
    """Points in the domain, half of them with a geometrically spread last input."""
    x = in_domain(net, n)
    lo, hi = net.about.domain[-1]
    x[::2, -1] = np.geomspace(max(lo, 1e-12), hi, len(x[::2]))
    return x


def assert_within(net, x, true, eps):
    assert abs(forward(net.layers(), x) - np.reshape(true, (len(x), -1))).max() <= eps


def test_it_offers_every_network_of_the_paper():
    no_smaller_network = {"affine", "with_domain", "gaussian_cutoff", "taylor_order"}
    assert set(bn.paper.__all__) - set(compact.__all__) == no_smaller_network


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("build", "most"),
    [
        (lambda: compact.monomial([2], 1, 1e-6), 70),
        (lambda: compact.product(2, 1, 1e-6), 140),
        (lambda: compact.monomial([4], 1, 1e-6), 160),
        (lambda: compact.reciprocal(1e-3), 700),
        (lambda: compact.reciprocal(1e-5), 3000),
        (lambda: compact.mean_scale(1e-6), 500),
        (lambda: compact.noise_scale(1e-6), 1100),
        (lambda: compact.approximate("exp(x)", (0, 1), 1e-6), 300),
        (lambda: compact.diffused_bspline(2, (0,), 3, 1, 1e-4, 1e-4, 10), 20_000),
    ],
)
def test_size_goals(build, most):
    net = build()
    assert net.size == recount(net) and most >= net.size.S
    assert {row.status for row in bn.verify.check_network(net, 3000)} == {"pass"}


@given(st.lists(st.integers(0, 6), min_size=1, max_size=4).filter(any), st.floats(1, 1.5), st.floats(0.1, 8))
def test_monomial(powers, C, digits):
    net = compact.monomial(powers, C, 10**-digits)
    x = 1.2 * in_domain(net, 500)
    assert_within(net, x, (np.clip(x, -C, C) ** powers).prod(axis=1), 10**-digits)


@pytest.mark.thorough
@given(st.floats(0.1, 12), st.integers(1, 4))
def test_reciprocal(digits, power):
    eps = 10 ** (-digits / (power + 1))
    net = compact.reciprocal(eps, power)
    x = spread(net)
    assert_within(net, x, x**-power, eps)


@pytest.mark.thorough
@given(st.sampled_from(SCHEDULES), st.floats(0.4, 10))
def test_scales(schedule, digits):
    for build, quadrature in (
        (compact.mean_scale, reference.mean_scale),
        (compact.noise_scale, reference.noise_scale),
    ):
        net = build(10**-digits, schedule)
        t = spread(net)
        t[2::3] *= 5  # These reach past the domain, where the network is constant.
        t = np.minimum(t, schedule.t_max)
        assert_within(net, t, quadrature(beta_of(schedule), t[:, 0]).value, 10**-digits)


@pytest.mark.thorough
@given(
    st.sampled_from([np.sin, np.tanh, np.abs, np.ones_like, np.negative, lambda x: 1 / (1 + 25 * x * x)]),
    st.floats(-5, 5),
    st.floats(0.01, 10),
    st.floats(0, 8),
)
def test_approximate(f, lo, width, digits):
    net = compact.approximate(f, (lo, lo + width), 10**-digits)
    x = in_domain(net, 3000)
    assert_within(net, x, f(x), 10**-digits)


@pytest.mark.thorough
@settings(max_examples=12)
@given(seeds)
def test_diffused_bases(seed):
    rng = np.random.default_rng(seed)
    k = int(rng.integers(8))
    l = int(rng.integers(6))
    d = rng.choice([1, 1, 2, 3])
    j = rng.integers(-(2**k) - l - 1, 2**k + 1, d).tolist()
    schedule = SCHEDULES[rng.integers(4)]
    eps = 10 ** -rng.uniform(0.5, 5)
    t_min = 10 ** -rng.uniform(0.5, 7)
    t_max = min(schedule.t_max, t_min * 10 ** rng.uniform(0.1, 9), 50)
    C = 2.0
    net = compact.diffused_bspline(k, j, l, C, eps, t_min, t_max, schedule)

    # The points lie within a few deviations of the knots and of the middles between them.
    n = 600
    t = spread(net, n)[:, -1]
    m = schedule.mean_scale(t)[:, None]
    sigma = schedule.noise_scale(t)[:, None]
    landmarks = (j + rng.integers(0, 2 * l + 3, (n, d)) / 2) / 2**k
    x = np.clip(m * landmarks + 2 * sigma * rng.normal(size=(n, d)), -C, C)
    true = reference.diffused_bspline(k, j, l, x, t, beta_of(schedule))
    assert_within(net, np.column_stack([x, t]), true.value, eps)

    lo, hi = (j[0] + np.sort(rng.uniform(0, min(l + 1, 2), 2))).tolist()
    eps = max(eps, 1e-3)
    net = compact.diffused_power(k, j[0], lo, hi, l, C, eps, t_min, t_max, schedule)
    true = reference.diffused_power(k, j[0], lo, hi, l, x[:, 0], t, beta_of(schedule))
    assert_within(net, np.hstack([x[:, :1], sigma, m]), true.value, eps)


def random_density(rng, d, degree):
    """A spline with random coefficients, or that of a formula with a jump, a cusp or a gap."""
    if rng.random() < 0.5:
        shape = (2 ** rng.integers(1, 8 // d) + degree,) * d
        even = rng.uniform(0.1, 2, shape)
        sparse = 1.0 * (rng.random(shape) < 0.3)
        of_all_sizes = 10 ** rng.uniform(-10, 0, shape)
        coefficients = [even, sparse, of_all_sizes][rng.integers(3)]
        coefficients.flat[coefficients.size // 2] = 1
        return bn.SplineDensity(coefficients, degree)
    formulas = {1: ["jump", "cusp", "(x > 0.3)", "max(0, sin(9*x))"], 2: ["banana", "(x1^2 + x2^2 < 0.5)"]}
    boundary = 0.25 if d == 1 and rng.random() < 0.3 else None
    return bn.SplineDensity.from_function(str(rng.choice(formulas[d])), d, 100 * d, degree, boundary)


def random_score_case(seed):
    """The arguments of `compact.score`."""
    rng = np.random.default_rng(seed)
    d = rng.choice([1, 1, 1, 2])
    density = random_density(rng, d, degree=int(rng.integers(6)))
    if rng.random() < 0.2:
        density = density.on_subspace(np.linalg.qr(rng.normal(size=(d + 2, d)))[0])
    schedule = SCHEDULES[rng.integers(4)]
    t_min = 10 ** -rng.uniform(0.1, 11 / d)
    eps = 10 ** -rng.uniform(0.3, 4.7 if d == 1 else 2.5)
    t_max = min(schedule.t_max, 50, t_min * 10 ** rng.uniform(0.01, 14))
    return density, eps, t_min, t_max, schedule


@pytest.mark.thorough
@settings(max_examples=9)
@given(seeds)
def test_score(seed):
    density, eps, t_min, t_max, schedule = random_score_case(seed)
    net = folded_score(density, eps, t_min, t_max, schedule)
    rng = np.random.default_rng(seed)
    layers = list(net.layers())
    times = times_to_check(Score.of(net))

    def in_scipy(x, t):
        return forward(layers, np.column_stack([x, np.full(len(x), t)]))

    assert bn.score_error(net, density, times, points=128).value.max() <= eps
    for t in rng.choice(times, 2):
        assert bn.score_error(in_scipy, density, t, schedule, points=256).value <= eps
        far = rng.normal(size=(60, density.d)) * np.geomspace(0.1, 1e6, 60)[:, None]
        bound = compact_output_bound(eps, density.d) * (2 if isinstance(density, bn.SubspaceDensity) else 1)
        assert schedule.noise_scale(t) * abs(in_scipy(far, t)).max() <= bound


def random_spline(cells, d=1):
    return bn.SplineDensity(np.random.default_rng(0).uniform(0.1, 2, (cells + 3,) * d))


@pytest.mark.thorough
def test_the_headline_network_is_small_and_saved_as_plain_layers(tmp_path):
    density = random_spline(1024)
    net = folded_score(density, 1e-4, 1e-8, 10)
    net.save(tmp_path / "score.npz")
    loaded = bn.load(tmp_path / "score.npz")
    x = density.sample(99, 1e-6, rng=0)
    assert net.size == recount(net) == loaded.size and net.size.S <= 100_000 and net.size.L <= 200
    assert files.kind_of(tmp_path / "score.npz") == "layers" and loaded.precision([[1e6, 10]]) == "float64"
    np.testing.assert_array_equal(loaded.score(x, 1e-6), net.score(x, 1e-6))
    assert bn.verify.ScoreReport.measure(loaded, density, points=256).exit_status == 0


@pytest.mark.slow
def test_a_further_coefficient_costs_at_most_30_weights():
    cells = np.array([256, 1024, 2048, 8192])
    sizes = [folded_score(random_spline(n), 1e-4, (0.2 / n) ** 2, 10).size.S for n in cells]
    assert (np.diff(sizes) / np.diff(cells)).max() <= 30


@pytest.mark.slow
def test_three_dimensions_and_the_finest_eps():
    for density, eps, t_min in (
        (random_spline(2, 3), 0.1, 0.01),
        (bn.SplineDensity.from_function("jump", N=60, degree=5), 1e-5, 1e-9),
    ):
        net = folded_score(density, eps, t_min, 1)
        assert bn.verify.ScoreReport.measure(net, density, points=256).exit_status == 0


@pytest.mark.thorough
@pytest.mark.parametrize(
    "density", [random_spline(8), random_spline(4).on_subspace([[0.6], [0.8]]), cut_normal_laws()]
)
def test_m_and_sigma_come_from_the_schedule(density):
    eps = 1e-2
    schedule = bn.Schedule.from_scales(m="1 + t/(1 + t)", sigma="t*(2 + t)")
    net = folded_score(density, eps, 1e-2, 1e2, schedule)
    for t in np.geomspace(1e-2, 1e2, 13):
        x = density.sample(300, t, schedule, rng=0)
        found = forward(net.layers(), np.column_stack([x, np.full(len(x), t)]))
        errors = schedule.noise_scale(t) * (found - density.score(x, t, schedule))
        assert math.sqrt((errors**2).sum(axis=1).mean()) <= eps


@pytest.mark.thorough
def test_a_corrupt_weight_fails():
    density = random_spline(4)
    net = folded_score(density, 1e-3, 1e-3, 1)
    layers = list(net.layers())
    layers[-1][0].data[-1] *= 1.001
    broken = bn.ScoreNetwork.from_graph(bn.Network(layers).graph, net.about)
    assert [bn.verify.ScoreReport.measure(each, density, 64).exit_status for each in (net, broken)] == [0, 1]


@pytest.mark.thorough
def test_far_from_the_data_the_score_points_back():
    net = folded_score(random_spline(4), 1e-3, 1e-6, 10)
    for t in (1e-6, 0.01, 10):
        assert (np.sign(net.score([[-1e6], [-9], [9], [1e6]], t)).ravel() == [1, 1, -1, -1]).all()


@pytest.mark.parametrize(
    "build",
    [
        compact.reciprocal,
        compact.noise_scale,
        lambda eps: compact.product(3, 10, eps),
        lambda eps: compact.approximate(np.exp, (0, 5), eps),
        lambda eps: compact.diffused_bspline(0, (0,), 3, 1, eps, 1e-3, 1),
        lambda eps: folded_score(random_spline(4), eps, 0.01, 1),
    ],
)
@pytest.mark.slow
def test_too_fine_an_eps_is_refused_with_one_that_holds(build):
    with pytest.raises(compact.TooFine, match="the smallest is") as refusal:
        build(1e-17)
    smallest = float(re.search(r"the smallest is (\S+)", str(refusal.value))[1])
    net = build(smallest)
    if isinstance(net, bn.ScoreNetwork):
        assert bn.verify.ScoreReport.measure(net, random_spline(4), 256).exit_status == 0
    elif net.about.name == "compact.approximate":
        x = in_domain(net, 2000)
        assert_within(net, x, np.exp(x), smallest)
    else:
        assert "fail" not in {row.status for row in bn.verify.check_network(net, 2000)}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: compact.approximate("sign(x - 0.3)", (0, 1), 1e-3), "continuous"),
        (lambda: compact.approximate("log(x)", (0, 1), 1e-3), "not finite at x = 0.0"),
        (lambda: compact.approximate(np.exp, (1, 0), 1e-3), "lo < hi"),
        (lambda: compact.approximate(np.exp, (0, math.inf), 1e-3), "finite"),
        (lambda: compact.monomial([400], 10, 0.1), "bn.paper"),
        (lambda: folded_score("uniform", 0.1, 0.1, 1), "from_function"),
        (lambda: folded_score(random_spline(4), 0.1, 1e-40, 1), "t_min"),
        (lambda: folded_score(random_spline(2, 6), 1e-2, 1e-3, 1), "past the limit"),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()
