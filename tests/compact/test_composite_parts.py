"""The pieces of the composite score networks, each against plain NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import special, stats

import bspline_nets as bn
from bspline_nets.compact import Builder, TooFine
from bspline_nets.compact.algebra.piecewise_linear import table
from bspline_nets.compact.algebra.polyline import polyline
from bspline_nets.compact.scores.composite.checking import checked, worst_error
from bspline_nets.compact.scores.composite.messages import through_links
from bspline_nets.compact.scores.composite.parts import on_each_axis
from bspline_nets.compact.scores.composite.tables import fading, of_positive
from bspline_nets.compact.scores.design import Design
from bspline_nets.diffusion.chain import states_of
from bspline_nets.lemmas.scores.request import ScoreRequest

SEEDS = st.integers(0, 2**32 - 1)


def sparse_chain(rng, d):
    """Make a chain of ranks up to 3 that lacks many links, and may have states that no walk reaches."""
    ranks = [1, *rng.integers(1, 4, d - 1), 1]
    cores = []
    for rows, columns in itertools.pairwise(ranks):
        is_linked = rng.random((rows, 1, columns)) < 0.6
        is_linked[0, 0, 0] = True
        cores.append(rng.random((rows, rng.integers(2, 6), columns)) * is_linked)
    return bn.ChainDensity(cores, degree=1, box=np.cumsum(rng.random((d, 2)) + 0.1, axis=1))


def paths_of(links):
    """List each walk through a chain as the numbers of its links."""
    paths = [[link] for link in np.flatnonzero(links.sources == 0)]
    for _ in range(links.axes.max()):
        paths = [
            [*path, link]
            for path in paths
            for link in np.flatnonzero(links.sources == links.targets[path[-1]])
        ]
    return np.array(paths)


@given(SEEDS)
def test_a_polyline_keeps_to_each_tolerance(seed):
    rng = np.random.default_rng(seed)
    grid = np.sort(rng.random(1000))
    values = np.column_stack([np.sin(9 * grid), np.abs(grid - rng.random()) ** 0.5])
    tolerances = 10 ** rng.uniform(-3, -1, 2) * (1 + grid[:, None])
    line = polyline(grid, values, tolerances)
    found = np.column_stack([np.interp(grid, line.knots, column) for column in line.values.T])
    assert 0.9 < np.abs((found - values) / tolerances).max() <= 1 + 1e-9


@pytest.mark.parametrize("error", [1e-2, 1e-4, 1e-8])  # The last needs too long a table.
def test_functions_keep_to_their_tolerance_and_the_exponential_fades_to_zero(error):
    builder = Builder((-1e6, 0), (0.1, 10))
    y, z = builder.inputs
    exp = fading(np.exp, y, 0, lambda y: np.full(len(y), error))
    inverse = of_positive(np.reciprocal, z, 0.1, 10, lambda z: error / z)
    net = builder.network(exp, inverse)
    inputs = np.column_stack([np.linspace(-30, 0, 5001), np.geomspace(0.1, 10, 5001)])
    found = net(inputs)
    assert np.abs(found[:, 0] - np.exp(inputs[:, 0])).max() <= 1.02 * error
    assert np.abs(found[:, 1] * inputs[:, 1] - 1).max() <= 1.02 * error
    assert abs(net([[-1e6, 1]])[0, 0]) < 1e-14


@given(SEEDS, st.integers(2, 6))
def test_the_hidden_states_give_the_chains_density(seed, d):
    chain = sparse_chain(np.random.default_rng(seed), d)
    links, groups = states_of(chain)
    laws = {axis: group.laws for group in groups for axis in group.axes}
    x = chain.sample(5, rng=0)
    of_links = np.array([laws[a][law].pdf(x[:, [a]]) for a, law in zip(links.axes, links.laws, strict=True)])
    weights = links.probabilities[:, None] * of_links
    np.testing.assert_allclose(weights[paths_of(links)].prod(axis=1).sum(axis=0), chain.pdf(x), rtol=1e-9)


def test_a_markov_chains_axes_share_their_laws():
    chain = bn.ChainDensity.markov([1, 0], [[0.7, 0.3], [0.1, 0.9]], ["jump", "1 + x"], d=30)
    first, rest = states_of(chain).groups
    assert (len(first.laws), len(rest.laws), len(rest.axes)) == (1, 2, 29)
    x = np.linspace(-1.2, 1.2, 9)[:, None]
    average = np.mean([chain.marginal(axis).pdf(x, 0.01) for axis in range(1, 30)], axis=0)
    np.testing.assert_allclose(rest.marginal.pdf(x, 0.01), average, rtol=1e-9)


@given(SEEDS, st.integers(2, 7))
def test_the_tree_sums_over_all_paths_through_each_link(seed, d):
    rng = np.random.default_rng(seed)
    links = states_of(sparse_chain(rng, d)).links
    count = len(links.axes)
    builder = Builder(*[(-50, 0)] * count)
    net = builder.network(through_links(links, builder.inputs, 1e-3))
    logs = -rng.random(count) * rng.choice([1, 5, 50])
    paths = paths_of(links)
    of_paths = logs[paths].sum(axis=1)
    expected = [special.logsumexp(of_paths[(paths == link).any(axis=1)]) for link in range(count)]
    np.testing.assert_allclose(net([logs])[0], expected, atol=2e-3 * d)


def test_the_trees_weights_grow_about_as_d_and_its_depth_as_the_logarithm():
    def size(d):
        links = states_of(
            bn.ChainDensity.markov([1, 1], [[9, 1], [1, 9]], [[1, 2, 3, 4], [4, 3, 2, 1]], d)
        ).links
        builder = Builder(*[(-10, 0)] * len(links.axes))
        return builder.network(through_links(links, builder.inputs, 1e-3)).size

    small, large = size(32), size(256)
    assert large.S < 11 * small.S  # A recursion along the chain would take 64 times as many carries.
    assert large.L < 2 * small.L


def test_copies_of_a_wiring_share_their_functions_of_time():
    def wiring(x, t):
        return (x + table(t, np.arange(100), np.arange(100) ** 0.5).hold()).relu()

    def network(d):
        builder = Builder(*[(0, 99)] * (d + 1))
        return builder.network(on_each_axis(wiring, builder.inputs[:-1], builder.inputs[-1]))

    np.testing.assert_allclose(network(3)([[1, 2, 3, 16]]), [[5, 6, 7]])
    assert network(10).size.S < 1.3 * network(1).size.S


NORMAL = ScoreRequest(bn.GaussianMixture([1], [0]), 1e-2, 0.1, 5, None, "noise")


def noise_of_normal(fault):
    """Design the noise of a standard normal law, which is sigma x, and add a fault."""
    knots = np.geomspace(0.1, 5, 400)

    def wire(x, t):
        sigma = table(t, knots, NORMAL.schedule.noise_scale(knots))
        return bn.compact.multiply(bn.compact.clamp(x, -15, 15), sigma, 1e-6) + fault(x, t)

    return Design("made-up", wire)


def test_the_check_sees_an_error_in_the_far_tail_and_one_at_few_times():
    in_tail = noise_of_normal(lambda x, t: table(x, [3.999, 4.001], [0, 1]))
    assert 0.9 < worst_error(NORMAL, in_tail) / stats.norm.sf(4) ** 0.5 < 1.6  # It errs upwards.
    briefly = noise_of_normal(lambda x, t: table(t, [1.9, 2, 2.1], [0, 0.05, 0]))
    assert worst_error(NORMAL, briefly) == pytest.approx(0.05, rel=0.2)


def test_the_check_refines_a_design_or_refuses_it():
    refined = checked(NORMAL, lambda slack: noise_of_normal(lambda x, t: 0.05 * slack))
    assert 0.005 < worst_error(NORMAL, refined) < 0.01
    with pytest.raises(TooFine, match="made-up network's error stays at 5"):
        checked(NORMAL, lambda slack: noise_of_normal(lambda x, t: 0.05))
