"""Each step from a function of several inputs to tables and products, against brute force."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracles import forward

import bspline_nets as bn
from bspline_nets.compact import Builder
from bspline_nets.compact.algebra.arithmetic import folded_products, product_deviation
from bspline_nets.compact.separation.axes import Axis
from bspline_nets.compact.separation.basis import cheapest_mixing
from bspline_nets.compact.separation.grid import GridLimits, Probes, resolved
from bspline_nets.compact.separation.hinges import tabulated
from bspline_nets.compact.separation.knots import LINE_OVER_CHORD, best_shifts, cheapest_knots
from bspline_nets.compact.separation.least_squares import refitted
from bspline_nets.compact.separation.products import fewest_folds
from bspline_nets.compact.separation.pruning import sparse_form
from bspline_nets.compact.separation.tables import Tables
from bspline_nets.compact.separation.target import Samples, Target
from bspline_nets.compact.separation.tucker import Tucker, principal
from bspline_nets.network.float32 import float32_pass

generators = st.integers(0, 2**32).map(np.random.default_rng)
NO_PROBES = Probes(np.empty((0, 2)), np.empty(0))


def grid_of(f, eps, probes=NO_PROBES, most=500):
    def sample(points):
        return Samples(f(*points.T)[:, None], np.full(len(points), eps**-2))

    axes = [Axis(np.linspace(0, 1, 9))] * 2
    return resolved(Target(sample, integrated=0), axes, probes, GridLimits(most, most**2))


def random_form(rng, nodes=(9, 8, 7), ranks=(4, 3, 3)):
    features = [
        np.insert(rng.normal(size=(n, r - 1)), 0, 1, axis=1) for n, r in zip(nodes, ranks, strict=True)
    ]
    return Tucker(features, rng.normal(size=(*ranks, 2)))


@given(generators)
def test_an_axis_interpolates_quintics_exactly_however_it_is_halved(rng):
    axis = Axis(np.linspace(-1, 1, 7))
    for _ in range(6):
        axis = axis.halved(axis.cell_of(np.array([0.3, rng.uniform(-1, 1)])))
    sizes = np.diff(axis.nodes)
    assert 0.4 <= min(sizes[1:] / sizes[:-1]) <= max(sizes[1:] / sizes[:-1]) <= 2.5
    quintic = np.polynomial.Polynomial(rng.normal(size=6))
    x = rng.uniform(-1, 1, 50)
    assert axis.interpolation(x) @ quintic(axis.nodes) == pytest.approx(quintic(x), abs=1e-10)


def test_a_grid_finds_a_spike_only_by_its_probe():
    def f(x, y):
        return x * y + np.exp(-((x - 0.6137) ** 2 + (y - 0.2371) ** 2) / 1e-7)

    near = np.array([[0.6138, 0.2370]])
    blind = grid_of(f, 1e-2)
    probed = grid_of(f, 1e-2, Probes(np.array([[0.6136, 0.2373]]), np.array([1e4])))
    assert abs(blind.interpolated(near) - f(*near.T)) > 0.5
    assert abs(probed.interpolated(near) - f(*near.T)) < 1e-2


def test_a_grid_refuses_too_much_detail():
    with pytest.raises(bn.TooCostly, match="too much detail"):
        grid_of(lambda x, y: np.sin(1000 * x * y), 1e-3, most=100)


@given(generators)
def test_principal_features_are_orthonormal_and_give_the_same_sum(rng):
    form = random_form(rng)
    measures = [rng.dirichlet(np.ones(len(columns))) for columns in form.features]
    turned = principal(form, measures)
    assert turned.values() == pytest.approx(np.einsum("ijlo,ai,bj,cl->abco", form.core, *form.features))
    for columns, measure in zip(turned.features, measures, strict=True):
        assert columns.T * measure @ columns == pytest.approx(np.eye(columns.shape[1]), abs=1e-9)
        assert (columns[:, 0] == 1).all()


@given(generators)
def test_a_refit_lowers_the_weighted_error_and_keeps_the_zeros(rng):
    form = random_form(rng)
    form.core[1, 1] = 0
    values = rng.normal(size=form.values().shape)
    weights = rng.random(values.shape[:-1]) ** 6
    once = refitted(form, values, weights, restraint=0)
    twice = refitted(once, values, weights, restraint=0)
    losses = [np.sum(weights[..., None] * (each.values() - values) ** 2) for each in (form, once, twice)]
    assert losses[0] > losses[1] > losses[2]
    assert not twice.core[1, 1].any()


def test_a_sum_of_two_products_keeps_two_features():
    grid = grid_of(lambda x, y: np.sin(5 * x + 3 * y), 1e-6)
    form, spent = sparse_form(grid, 0.5)
    assert form.core.shape == (3, 3, 1)  # with the constant
    assert abs(form.values() - grid.values).max() <= 0.5e-6
    assert spent.max() <= 0.25


@given(generators)
def test_no_other_knots_are_cheaper(rng):
    x = np.sort(rng.random(9))
    values = np.sin(3 * x) + x**2
    weights = 10 ** rng.uniform(2, 5) * rng.uniform(0.5, 1, 9)
    prices = rng.integers(1, 3, 9).astype(float)

    def cost(knots):
        misses = values - np.interp(x, x[knots], values[knots])
        return LINE_OVER_CHORD * weights @ misses**2 + prices[knots].sum()

    inner = [list(chosen) for count in range(8) for chosen in combinations(range(1, 8), count)]
    least = min(cost([0, *chosen, 8]) for chosen in inner)
    assert cost(np.flatnonzero(cheapest_knots(x, values, weights, prices))) == pytest.approx(least)


@given(generators)
def test_shifts_solve_the_least_squares_problem(rng):
    x = np.sort(rng.random(30))
    misses, weights = rng.normal(size=30), rng.uniform(0.1, 1, 30)
    is_knot = np.isin(np.arange(30), [0, *rng.choice(30, 5), 29])
    hats = np.transpose([np.interp(x, x[is_knot], unit) for unit in np.eye(is_knot.sum())])
    expected = np.linalg.lstsq(hats * weights[:, None] ** 0.5, misses * weights**0.5)[0]
    assert best_shifts(x, misses, weights, is_knot) == pytest.approx(expected)


def test_the_basis_unmixes_functions_that_bend_in_different_places():
    local = np.kron(np.eye(3), np.ones((40, 1)))
    turn, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))
    normal = np.broadcast_to(1e3 * np.eye(3), (121, 3, 3))
    own_bulges = abs(local @ turn @ np.linalg.inv(cheapest_mixing(local @ turn, normal)))
    assert (np.sort(own_bulges)[:, 1] < 0.01 * own_bulges.max(axis=1)).all()
    assert cheapest_mixing(local, normal) is None  # It would save nothing.


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_tables_keep_their_digits_past_a_steep_stretch(dtype):
    knots = np.concatenate([[-8], np.linspace(0, 1e-4, 20), [8]])
    values = np.random.default_rng(0).normal(size=(22, 2))
    tables = Tables(knots, values, np.ones((22, 2), bool), np.full(2, 1e3), None)
    builder = Builder((-np.inf, np.inf))
    net = builder.network(tabulated(builder.inputs[0], tables, dtype), dtype=dtype)
    x = np.concatenate([np.linspace(-9, 9, 100), np.linspace(0, 1e-4, 100), [-1e30, 1e30]]).astype(dtype)
    found = float32_pass(net, x[:, None]) if dtype == "float32" else forward(net.layers(), x[:, None])
    assert abs(found - np.transpose([np.interp(x, knots, column) for column in values.T])).max() < 1e-4


def test_each_product_errs_as_its_own_folds_say():
    folds = np.array([2, 5, 3])
    builder = Builder(*[(-1, 3)] * 3, *[(0, 1)] * 3)
    a, b = builder.inputs.reshape(2, 3)
    net = builder.network(folded_products(a, b, folds, np.arange(3), 0 * a))
    x = np.random.default_rng(0).uniform([-1] * 3 + [0] * 3, [3] * 3 + [1] * 3, (20_000, 6))
    errors = forward(net.layers(), x) - x[:, :3] * x[:, 3:]
    assert np.sqrt(np.mean(errors**2, axis=0)) == pytest.approx(product_deviation(2 * 0.5, folds), rel=0.05)


@given(generators)
def test_no_fold_can_be_spared(rng):
    harms = 10 ** rng.uniform(-3, 4, 12)
    folds = fewest_folds(harms, 0.3)
    assert np.linalg.norm(harms * 4.0**-folds) <= 0.3
    for fewer in (folds - np.eye(12, dtype=int))[folds > 0]:
        assert np.linalg.norm(harms * 4.0**-fewer) > 0.3
