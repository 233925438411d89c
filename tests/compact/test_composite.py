"""Score networks of normal mixtures, rotations, subspaces, products and chains."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import recount
from scipy.stats import ortho_group

import bspline_nets as bn
from bspline_nets.diffusion.predictions import QUANTITIES
from bspline_nets.lemmas.scores.bounds import compact_output_bound

G = bn.GaussianMixture
LEFT = bn.SplineDensity([1, 0], degree=0)
RIGHT = bn.SplineDensity([0, 1], degree=0)
THIRDS = [bn.SplineDensity(heights, degree=0, box=(2, 5)) for heights in np.eye(3)]
LAST_TIMES = {None: 10, "flow": 1, "cosine": 1, "edm": 80}
slow = pytest.mark.slow


def walk(d):
    return bn.ChainDensity.markov([1, 1], [[9, 1], [1, 9]], [LEFT, RIGHT], d)


def require_promises(net, density, eps):
    """Check the error at times that the builder has not seen, the bound on the output, and the pull from far away."""
    rng = np.random.default_rng(1)
    times = [net.t_min, *net.t_min * (net.t_max / net.t_min) ** rng.random(5), 0.77 * net.t_max, net.t_max]
    assert bn.score_error(net, density, times, points=2048, seed=1).value.max() <= eps
    if net.quantity != "score":
        return
    bound = compact_output_bound(eps, density.d) * (1 if density.support_dimension == density.d else 2)
    directions = rng.normal(size=(60, density.d))
    anywhere = directions * np.geomspace(0.1, 1e6, 60)[:, None]
    for t in times:
        assert net.schedule.noise_scale(t) * abs(net.score(anywhere, t)).max() <= bound
        assert ((net.score(1e7 * directions, t) * directions).sum(axis=1) < 0).all()


MIXTURES = {
    "one law": G([1], [[3, -1]], 0.01),
    "far apart": G([1, 1], [-1e3, 1e3]),
    "narrow and far away": G([1, 1], [1e3, 1e3 + 1], 1e-6),
    "unequal, and one unused": G([1, 2, 3, 0], [-1, 0, 2, 1e9], [0.01, 1, 0.1, 1]),
    "concentric": G([1, 1], np.zeros((2, 5)), [0.01, 1]),
    "few in many dimensions": G([1, 2, 3], np.random.default_rng(0).normal(size=(3, 12)), 0.2),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", MIXTURES)
def test_a_mixtures_score(name):
    net = bn.compact.score(MIXTURES[name], 1e-2, 1e-4, 10, method="mixture")
    assert net.size == recount(net) and net.size.S < 4000
    require_promises(net, MIXTURES[name], 1e-2)


@pytest.mark.thorough
@pytest.mark.parametrize(("quantity", "schedule"), [("velocity", "flow"), ("v", "cosine"), ("x0", "edm")])
def test_a_mixtures_other_quantities(quantity, schedule):
    ring = bn.toy("ring")
    net = bn.compact.score(ring, 1e-2, 1e-3, LAST_TIMES[schedule], schedule, quantity)
    assert (net.method, net.quantity) == ("mixture", quantity)
    require_promises(net, ring, 1e-2)


def test_a_mode_too_rare_for_the_bound_is_kept():
    density = G([1, 1e-12], [0, 10], 0.1)
    net = bn.compact.score(density, 1e-2, 1e-3, 10, method="mixture")
    x = [[9.5], [10.2]]
    np.testing.assert_allclose(net.score(x, 0.01), density.score(x, 0.01), atol=0.3)


@slow
def test_a_mixture_holds_its_bound_in_float32_or_is_refused():
    net = bn.compact.score(bn.toy("ring"), 1e-2, 1e-4, 10, dtype="float32", method="mixture")
    require_promises(net, bn.toy("ring"), 1e-2)
    with pytest.raises(bn.compact.TooFine, match="float32"):
        bn.compact.score(G([1, 1], [1e6, 1e6 + 1], 1e-4), 1e-2, 1e-4, 10, dtype="float32", method="mixture")


@slow
@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1), st.sampled_from(QUANTITIES), st.sampled_from(list(LAST_TIMES)))
def test_random_mixtures(seed, quantity, schedule):
    rng = np.random.default_rng(seed)
    count, d = rng.integers(1, 9, 2)
    scale = 10 ** rng.uniform(-1, 2)
    deviations = scale * 10 ** rng.uniform(-2, 0, rng.choice([1, count]))
    density = G(10 ** rng.uniform(-4, 0, count), scale * rng.normal(2, 1, (count, d)), deviations**2)
    net = bn.compact.score(density, 1e-2, 1e-3, LAST_TIMES[schedule], schedule, quantity, method="mixture")
    require_promises(net, density, 1e-2)


@slow
def test_hundreds_of_components_cost_a_few_dozen_weights_each():
    spiral = bn.toy("spiral")
    net = bn.compact.score(spiral, 1e-2, 1e-4, 10, method="mixture")
    assert 60 * len(spiral.weights) > net.size.S
    require_promises(net, spiral, 1e-2)


@pytest.mark.thorough
@pytest.mark.parametrize(("d", "quantity", "schedule"), [(3, "score", None), (30, "velocity", "flow")])
def test_a_subspace_of_a_rotation_reports_its_bases_method(d, quantity, schedule):
    turned = G([1, 2], [[1, 0], [-1, 1]], 0.05).rotated([[0.6, -0.8], [0.8, 0.6]])
    density = bn.SubspaceDensity(turned, ortho_group.rvs(d, random_state=0)[:, :2])
    net = bn.compact.score(density, 3e-2, 1e-3, 1, schedule, quantity)
    assert net.method == "mixture"
    require_promises(net, density, 3e-2)


@slow
def test_a_subspace_holds_its_bound_in_float32():
    density = LEFT.on_subspace([[0.6], [0.8]])
    require_promises(bn.compact.score(density, 1e-2, 1e-6, 10, dtype="float32"), density, 1e-2)


@pytest.mark.slow
def test_a_turned_product():
    density = bn.ChainDensity.product([LEFT, RIGHT, LEFT, LEFT]).rotated(ortho_group.rvs(4, random_state=0))
    net = bn.compact.score(density, 0.1, 1e-2, 3)
    assert net.method == "product"
    require_promises(net, density, 0.1)


@slow
def test_factors_may_lie_on_any_box():
    factor = bn.SplineDensity([3, 1], degree=0, box=(100, 110))
    density = bn.ChainDensity.product([factor] * 4)
    require_promises(bn.compact.score(density, 0.2, 1e-2, 3), density, 0.2)


@pytest.mark.thorough
def test_a_short_chain():
    net = bn.compact.score(walk(5), 0.05, 1e-2, 3)
    assert net.method == "chain" and net.size == recount(net)
    require_promises(net, walk(5), 0.05)


def random_cores(ranks):
    rng = np.random.default_rng(0)
    return bn.ChainDensity([rng.random((ranks[a], 6, ranks[a + 1])) ** 4 for a in range(len(ranks) - 1)])


CHAINS = {
    "twenty steps": (lambda: walk(20), "score", None),
    "one-way cycle": (
        lambda: bn.ChainDensity.markov([1, 0, 0], np.eye(3) + np.eye(3)[[1, 2, 0]], THIRDS, 7),
        "noise",
        None,
    ),
    "two products": (
        lambda: bn.ChainDensity.mixture([1, 3], [["1 - x"] * 12, ["1 + x"] * 12]),
        "velocity",
        "flow",
    ),
    "disjoint products": (lambda: bn.ChainDensity.mixture([1, 99], [[LEFT] * 6, [RIGHT] * 6]), "x0", "edm"),
    "random cores": (lambda: random_cores([1, 2, 3, 1, 1, 2, 1]), "v", "cosine"),
}


@slow
@pytest.mark.parametrize("name", CHAINS)
def test_chains(name):
    make, quantity, schedule = CHAINS[name]
    density = make()
    net = bn.compact.score(density, 1e-2, 1e-3, LAST_TIMES[schedule], schedule, quantity)
    assert 10_000 * density.d > net.size.S
    require_promises(net, density, 1e-2)


@pytest.mark.parametrize(
    ("density", "method", "message"),
    [
        (LEFT, "mixture", "needs a GaussianMixture"),
        (G([1], [0]), "chain", "needs a ChainDensity"),
        (walk(4), "product", "needs independent coordinates"),
        (bn.ChainDensity.product([LEFT] * 4), "chain", 'use "product"'),
    ],
)
def test_a_method_that_does_not_fit_is_refused(density, method, message):
    with pytest.raises(ValueError, match=message):
        bn.compact.score(density, 1e-2, 1e-3, 5, method=method)


def test_hopeless_sizes_are_refused():
    many_variances = G(np.ones(20_000), np.arange(20_000), np.arange(1, 20_001))
    with pytest.raises(bn.TooCostly, match="distinct variances"):
        bn.compact.score(many_variances, 1e-2, 1e-3, 5, method="mixture")
    many_states = bn.ChainDensity.markov(np.ones(150), np.ones((150, 150)), [LEFT, RIGHT] * 75, d=6)
    with pytest.raises(bn.TooCostly):
        bn.compact.score(many_states, 1e-2, 1e-3, 5)
