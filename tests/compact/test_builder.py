"""The builder and the parts made with it, through an independent SciPy forward pass."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracles import forward, recount

from bspline_nets import compact
from bspline_nets.compact.algebra.piecewise_linear import between, limited
from bspline_nets.compact.scores.folded.folding import Fold
from bspline_nets.compact.scores.folded.lookup import lookup

seeds = st.integers(0, 2**32)


def run(builder, outputs, x):
    """Build the network, check its size against a recount, and run its layers at x."""
    net = builder.network(*outputs)
    assert net.size == recount(net)
    return forward(net.layers(), x)


def random_box(rng, d, n=400):
    """Make a builder with d random ranges, and n points in their box followed by its two extreme corners."""
    ends = np.sort(rng.normal(size=(d, 2)) * 10 ** rng.uniform(-1, 1, (d, 1)))
    return compact.Builder(*ends), np.vstack([rng.uniform(*ends.T, (n, d)), ends.T])


@pytest.mark.thorough
@settings(max_examples=60)
@given(seeds)
def test_random_programs_compute_what_numpy_does_within_their_ranges(seed):
    rng = np.random.default_rng(seed)
    builder, x = random_box(rng, 3)
    if seed % 2:
        builder = compact.Builder(*[(-np.inf, np.inf)] * 3)
    pool = [(builder.inputs, x)]  # Each expression goes with the values that it should have.
    for _ in range(10):
        (a, u), (b, v) = (pool[i] for i in rng.integers(len(pool), size=2))
        M = rng.normal(size=(3, 3))
        order = rng.integers(3, size=3)
        options = [
            (a.relu(), np.maximum(u, 0)),
            ((a - b + 0.3).hold(), u - v + 0.3),
            (M[0] * a[order] + b.sum(), M[0] * u[:, order] + v.sum(axis=1, keepdims=True)),
            (a @ M, u @ M),
            (compact.minimum(a, b), np.minimum(u, v)),
            (compact.maximum(a, 0.1), np.maximum(u, 0.1)),
            (compact.clamp(a, -1, 0.5), np.clip(u, -1, 0.5)),
            (limited(a, b.relu()), np.clip(u, -np.maximum(v, 0), np.maximum(v, 0))),
        ]
        pool.append(options[rng.integers(len(options))])
    np.testing.assert_allclose(
        run(builder, [a for a, _ in pool], x), np.hstack([u for _, u in pool]), atol=1e-9
    )
    assert all((a.lo - 1e-9 <= u).all() and (u <= a.hi + 1e-9).all() for a, u in pool)


def test_unused_neurons_cost_nothing_and_a_wide_part_waits_until_it_is_needed():
    builder = compact.Builder((0, 1))
    x = late = builder.inputs.relu()
    wide = (x - np.linspace(0, 1, 100)).relu()
    for _ in range(50):
        late = (2 * late).relu()
    compact.square(x, 1e-9)
    weights = {"x": 1, "doublings": 50, "carries of x": 49, "wide part": 199, "output": 101}
    assert sum(weights.values()) == builder.network(late + wide.sum()).size.S


def test_a_constant_and_an_affine_network():
    builder = compact.Builder((0, 1))
    assert builder.network(3)([[0.5]]) == 3
    assert builder.network(2 * builder.inputs + 1).size == (1, 1, 2, 2)


@pytest.mark.parametrize("levels", [1, 4, 10])
def test_square_attains_its_bound(levels):
    builder = compact.Builder((-1, 1))
    eps = 4.0 ** -(levels + 1)
    midpoints = (np.arange(2**levels) + 0.5)[:, None] / 2**levels
    # A little is for rounding.
    found = run(builder, [compact.square(builder.inputs, eps * 1.001)], midpoints)
    assert (found - midpoints**2 == eps).all()


@given(seeds, st.integers(1, 5), st.floats(1, 9))
def test_squares_and_sums_of_products(seed, d, digits):
    builder, x = random_box(np.random.default_rng(seed), 2 * d)
    eps = 10**-digits
    a = builder.inputs[:d]
    b = builder.inputs[d:]
    found = run(builder, [compact.square(a, eps), compact.multiply(a, b, eps), compact.dot(a, b, eps)], x)
    products = x[:, :d] * x[:, d:]
    assert abs(found - np.column_stack([x[:, :d] ** 2, products, products.sum(axis=1)])).max() <= eps


@pytest.mark.thorough
@given(seeds, st.floats(0.1, 9), st.floats(1, 4))
def test_division(seed, decades, digits):
    rng = np.random.default_rng(seed)
    eps = 10**-digits
    builder = compact.Builder((-9, 9), (3 * 10**-decades, 3))
    denominators = 3 * 10 ** -rng.uniform(0, decades, 999)
    quotients = rng.uniform(-3, 3, 999)
    x = np.column_stack([quotients * denominators, denominators])
    found = run(builder, [compact.divide(*builder.inputs, eps, bound=2)], x)
    assert abs(found[:, 0] - np.clip(quotients, -2, 2)).max() <= eps


@given(seeds, st.integers(1, 30))
def test_tables(seed, n):
    rng = np.random.default_rng(seed)
    builder, x = random_box(rng, 1)
    knots = np.sort(rng.normal(size=n))
    values = rng.normal(size=(n, 2))
    true = np.column_stack([np.interp(x[:, 0], knots, column) for column in values.T])
    found = run(builder, [compact.table(builder.inputs, knots, values)], x)
    np.testing.assert_allclose(found, true, atol=1e-9)


@given(seeds)
def test_lookup_reads_sparse_tables_at_integers(seed):
    rng = np.random.default_rng(seed)
    dense = rng.random((2, 90)) * (rng.random((2, 90)) < rng.choice([0.1, 1]))
    dense[0, 0] = 1
    builder = compact.Builder((-3, 99), (-3, 99))
    at = np.arange(-3, 99)
    owner, index = np.nonzero(dense)
    found = run(
        builder, [lookup(builder.inputs, owner, index, dense[owner, index, None])], np.column_stack([at, at])
    )
    np.testing.assert_allclose(found, np.pad(dense.T, ((3, 9), (0, 0))), atol=1e-12)


@pytest.mark.parametrize(("period", "bottom"), [(5, -2), (8, -3.5), (11, -3)])
def test_a_fold_finds_the_nearby_index_of_each_residue(period, bottom):
    builder = compact.Builder((0, 1000))
    u = np.random.default_rng(0).uniform(0, 1000, (999, 1))
    fold = Fold(builder.inputs[0], period, bottom)
    offset, block, distance = np.hsplit(run(builder, [fold.offset, fold.block, fold.distance], u), 3)
    true_block, rise = np.divmod(u - np.arange(period) - bottom, period)
    rising = rise <= period - 1
    np.testing.assert_allclose(
        [offset[rising], block[rising]], [rise[rising] + bottom, true_block[rising]], atol=1e-9
    )
    np.testing.assert_allclose(distance[rising], abs(offset[rising]), atol=1e-9)
    assert distance[~rising].min() >= -bottom - 1e-9


def test_between_never_leaves_its_two_values():
    builder, x = random_box(np.random.default_rng(0), 3)
    weight = compact.clamp(9 * (builder.inputs[2] - x[:, 2].mean()), 0, 1)
    mixed, w = run(builder, [between(builder.inputs[0], builder.inputs[1], weight), weight], x).T
    assert ((mixed - x[:, 0]) * (mixed - x[:, 1]) <= 1e-12).all()
    at_an_end = w % 1 == 0
    np.testing.assert_allclose(mixed[at_an_end], np.where(w, x[:, 1], x[:, 0])[at_an_end], atol=1e-12)


def test_misuse_names_its_cause():
    x, y = compact.Builder((0, 1), (0, np.inf)).inputs
    with pytest.raises(TypeError, match="use multiply"):
        x * x
    for request, message in [
        (lambda: compact.Builder((1, 0)), "lo <= hi"),
        (lambda: x + compact.Builder((0, 1)).inputs, "different builders"),
        (lambda: x * np.nan, "NaN"),
        (lambda: compact.square(y, 0.1), "no finite range"),
        (lambda: compact.square(x, 1e-17), "the smallest eps is"),
        (lambda: compact.square(x, 0), "eps must lie"),
        (lambda: compact.square(compact.Builder((0, 1), strict=False).inputs, 0), "eps must lie"),
        (lambda: compact.divide(x, x, 0.1, 1), "positive, finite range"),
        (lambda: compact.table(x, [1, 0], [0, 1]), "increase"),
    ]:
        with pytest.raises(ValueError, match=message):
            request()
