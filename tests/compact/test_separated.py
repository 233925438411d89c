"""The separated score network: its sizes, its bound against quadrature, and what it does away from the data."""

import math
from functools import cache

import numpy as np
import pytest
from oracles import forward

import bspline_nets as bn
from bspline_nets.compact import TooFine
from bspline_nets.compact.scores.design import network_of
from bspline_nets.compact.scores.separated import fitting

slow = pytest.mark.slow
UNIFORM = bn.SplineDensity([1, 1], degree=0)
GAPS = bn.SplineDensity([1, 0, 0, 3, 0, 1e-3, 0, 2], degree=0)


@cache
def spline(formula, N=64):
    return bn.SplineDensity.from_function(formula, N=N)


def separated(density, eps, t_min, t_max, *arguments, **options):
    return bn.compact.score(density, eps, t_min, t_max, *arguments, method="separated", **options)


def worst_share(net, density, count=12, points=1024):
    """The worst error over eps, at the two ends and at random times, which the builder has not measured."""
    shares = np.random.default_rng(1).random(count // 2)
    t = [net.t_min, net.t_max, *net.t_min * (net.t_max / net.t_min) ** shares, *net.t_max * shares]
    errors = bn.score_error(net, density, np.clip(t, net.t_min, net.t_max), points=points).value
    return errors.max() / net.about.parameters["eps"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("formula", "N", "eps", "t_min", "most_S", "most_L"),
    [
        ("1", 8, 1e-2, 1e-3, 1200, 20),
        pytest.param("2 + sin(5*x)", 64, 1e-3, 1e-4, 5000, 30, marks=slow),
        ("jump", 64, 1e-3, 1e-6, 8000, 30),
        pytest.param("bimodal", 64, 1e-3, 1e-6, 8000, 30, marks=slow),
        pytest.param("cusp", 64, 1e-3, 1e-6, 8000, 30, marks=slow),
        pytest.param("banana", 1000, 1e-2, 1e-4, 15_000, 35, marks=slow),
        pytest.param("banana", 1000, 1e-3, 1e-4, 50_000, 40, marks=slow),
    ],
)
def test_the_default_network_is_small_and_right(formula, N, eps, t_min, most_S, most_L):
    density = spline(formula, N)
    net = bn.compact.score(density, eps, t_min, 5 if formula == "1" else 10)
    assert net.method == "separated"
    assert most_S >= net.size.S
    assert most_L >= net.size.L
    assert 0.4 < worst_share(net, density) <= 1


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("d", "eps"), [(2, 0.1), pytest.param(3, 0.1, marks=slow)], ids=["with pairs", "with two stages"]
)
def test_more_dimensions(d, eps):
    density = bn.SplineDensity(np.random.default_rng(0).uniform(0.2, 1, (3,) * d), degree=1)
    assert worst_share(separated(density, eps, 0.02, 2), density, count=4) <= 1


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("schedule", "t_min", "t_max"), [("1", 1e-6, 10), pytest.param("edm", 2e-3, 80, marks=slow)]
)
def test_the_bound_holds_in_numpys_float32(schedule, t_min, t_max):
    density = spline("bimodal")
    net = separated(density, 1e-3, t_min, t_max, schedule, dtype="float32")
    layers = [(A.toarray(), b) for A, b in net.layers()]
    assert all((A.astype(np.float32) == A).all() and (b == b.astype(np.float32)).all() for A, b in layers)

    def in_float32(x, t):
        h = np.column_stack([x, np.full(len(x), t)]).astype(np.float32)
        for number, (A, b) in enumerate(layers):
            h = (np.maximum(h, 0) if number else h) @ A.T.astype(np.float32) + b.astype(np.float32)
        return h

    errors = bn.score_error(in_float32, density, np.geomspace(t_min, t_max, 8), schedule, points=1024)
    assert errors.value.max() <= 1e-3


def test_float32_is_refused_where_rounding_breaks_the_bound():
    with pytest.raises(TooFine, match=r"float32 cannot honour .* use float64"):
        separated(bn.GaussianMixture([1], [1e3], 1e-8), 1e-2, 1e-9, 1e-8, dtype="float32")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("quantity", "schedule", "t_max"),
    [
        ("noise", "ddpm", 1),
        ("x0", "cosine", 1),
        pytest.param("v", "edm", 80, marks=slow),
        ("velocity", "flow", 1),
    ],
)
def test_each_quantity_meets_its_own_bound(quantity, schedule, t_max):
    net = separated(spline("jump"), 1e-2, 2e-3, t_max, schedule, quantity)
    assert 0.4 < worst_share(net, spline("jump")) <= 1
    x = spline("jump").sample(2000, t_max, schedule, rng=0)
    outputs = forward(net.layers(), np.column_stack([x, np.full(2000, t_max)]))
    assert np.sqrt(np.mean((outputs - spline("jump").predict(x, t_max, schedule, quantity)) ** 2)) <= 1e-2


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("density", "t_min", "t_max"),
    [
        (bn.SplineDensity([1, 3, 2, 1], degree=1, box=(1000, 1003)), 1e-4, 10),
        (bn.GaussianMixture([1, 2], [-300, 500], [100, 1]), 1e-2, 10),
        (bn.GaussianMixture([1, 2], [-3e-4, 5e-4], [1e-9, 1e-10]), 1e-12, 1e-5),
        (UNIFORM, 1, 1.0001),
        (UNIFORM, 30, 1000),
    ],
    ids=["far", "wide", "tiny", "short", "late"],
)
def test_unfriendly_places_and_times(density, t_min, t_max):
    net = separated(density, 3e-2, t_min, t_max)
    assert net.size.S < 5000
    assert worst_share(net, density, count=6) <= 1


def test_a_mode_that_no_draw_reaches_is_served():
    rare = bn.GaussianMixture([1, 1e-5], [0, 0.7], [1e-3, 1e-8])
    net = separated(rare, 1e-3, 1e-8, 1e-6)
    x = np.random.default_rng(0).normal(0.7, math.sqrt(3e-8), (500, 1))
    squared_error = 2e-8 * np.mean((net.score(x, 1e-8) - rare.score(x, 1e-8)) ** 2)
    assert 1e-5 * squared_error <= 1e-3**2


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_output_is_bounded_and_leads_back_to_the_mass(dtype):
    eps = 1e-2
    net = separated(GAPS, eps, 1e-4, 5, dtype=dtype)
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [rng.uniform(-3, 3, 20_000), rng.choice([-1, 1], 5000) * 10 ** rng.uniform(0, 9, 5000)]
    )
    t = 1e-4 * 5e4 ** rng.random(len(x))
    sigma = bn.Schedule().noise_scale(t)
    pull = sigma * net.score(x[:, None], t)[:, 0]
    assert abs(pull).max() <= 1.02 * math.sqrt(2 * math.log(2 / eps**2))

    exact = sigma * GAPS.score(x[:, None], t)[:, 0]
    agrees = np.sign(pull) == np.sign(exact)
    assert agrees[(abs(x) > 1) & (abs(exact) > 3)].all()
    assert agrees[(abs(x) < 1) & (abs(exact) > 3)].mean() > 0.9  # It may miss the middle of a gap a little.


def test_the_builder_notices_a_network_that_is_wrong(monkeypatch):
    right = fitting._wiring

    def scaled(*arguments):
        return lambda x, t: 1.05 * right(*arguments)(x, t)

    monkeypatch.setattr(fitting, "_wiring", scaled)
    monkeypatch.setattr(fitting, "_MOST_GRIDS", 2)
    with pytest.raises(bn.TooCostly, match="error stays at"):
        separated(UNIFORM, 1e-2, 0.1, 1)


def test_a_density_of_your_own_gets_a_network():
    class Own(bn.Density):
        d = 1

        def diffuse(self, x, scales):
            return UNIFORM.diffuse(x, scales)

        def draw(self, n, rng):
            return rng.uniform(-1, 1, (n, 1))

    assert worst_share(bn.compact.score(Own(), 1e-2, 1e-3, 5), UNIFORM) <= 1


def test_a_density_that_underflows_is_refused_with_the_place():
    class Naive(bn.Density):
        d = 1

        def diffuse(self, x, scales):
            log_p, score = UNIFORM.diffuse(x, scales)
            return log_p, np.where(log_p[:, None] < -700, np.nan, score)

        def draw(self, n, rng):
            return rng.uniform(-1, 1, (n, 1))

    with pytest.raises(ValueError, match=r"not finite at x = .* logarithms"):
        bn.compact.score(Naive(), 1e-2, 1e-3, 5)


def test_a_function_that_is_zero_takes_no_weights():
    wiring = fitting.fitted_under(UNIFORM, lambda x, t: 0 * x, 1e-3, 1e-3, 1, None)
    assert network_of(wiring, 1, "float64").size.S == 0


@pytest.mark.parametrize(
    ("eps", "dtype", "error"), [(1e-7, np.float32, TooFine), (1e-9, "float64", bn.TooCostly)]
)
def test_a_hopeless_eps_is_refused_before_any_sample(monkeypatch, eps, dtype, error):
    monkeypatch.delattr(fitting, "sampled")
    with pytest.raises(error, match="ask for a larger"):
        separated(UNIFORM, eps, 1e-3, 1, dtype=dtype)


@pytest.mark.thorough
def test_a_rough_density_is_folded():
    rough = bn.SplineDensity(np.random.default_rng(0).uniform(0.1, 2, 4099))
    assert bn.compact.score(rough, 1e-3, 1e-9, 1e-3).method == "folded"
    with pytest.raises(bn.TooCostly, match="too much detail"):
        separated(rough, 1e-3, 1e-9, 1e-3)


def test_a_refusal_in_float32_gives_its_remedy_once(monkeypatch):
    def too_detailed(*_):
        raise bn.TooCostly("too much detail")

    monkeypatch.setattr(fitting, "sampled", too_detailed)
    with pytest.raises(bn.TooCostly) as refusal:
        bn.compact.score(UNIFORM, 0.1, 0.1, 1, dtype="float32")
    assert str(refusal.value).count("use float64") == 1


def test_an_unknown_method_is_refused_with_the_known_ones():
    with pytest.raises(ValueError, match="'separated', 'folded', but it is 'tucker'"):
        bn.compact.score(UNIFORM, 0.1, 0.1, 1, method="tucker")
