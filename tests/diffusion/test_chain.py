"""Tensor trains, against quadrature and mpmath in a few dimensions, and against their parts in many."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import special, stats
from scipy.interpolate import BSpline
from spline_oracle import Case, assert_matches, of_cores, rough

import bspline_nets as bn

LEFT = bn.SplineDensity([1, 0, 0, 0], 0)
RIGHT = bn.SplineDensity([0, 0, 0, 1], 0)


def random_cores(d, rank, count, rng):
    ranks = [1, *[rank] * (d - 1), 1]
    return [rng.random((ranks[a], count, ranks[a + 1])) ** 4 for a in range(d)]


@pytest.mark.parametrize("t", [1e-3, 0.05, 0.3, 4])
def test_against_quadrature_in_three_dimensions(t):
    rng = np.random.default_rng(0)
    cores = random_cores(3, 3, 7, rng)
    chain = bn.ChainDensity(cores)
    unit_nodes, unit_weights = np.polynomial.legendre.leggauss(12)
    y = (np.arange(-16, 16)[:, None] + (1 + unit_nodes) / 2).ravel() / 16
    weighted_basis = BSpline(np.arange(-5, 6) / 2, np.eye(7), 3)(y) * np.tile(unit_weights, 32)[:, None]
    tensor = np.einsum("aib,bjc,ckd->ijk", *cores)

    def integral(*kernels):
        return np.einsum("ijk,i,j,k", tensor, *(kernel @ weighted_basis for kernel in kernels))

    m = np.exp(-t)
    sigma = np.sqrt(-np.expm1(-2 * t))
    for x in chain.sample(5, t, rng=0):
        kernels = stats.norm.pdf(x[:, None], m * y, sigma)
        slopes = kernels * (m * y - x[:, None]) / sigma**2
        p = integral(*kernels)
        score = [integral(*np.where(np.arange(3)[:, None] == a, slopes, kernels)) / p for a in range(3)]
        assert chain.pdf([x], t)[0] == pytest.approx(p / integral(*np.ones_like(kernels)), rel=1e-10)
        np.testing.assert_allclose(chain.score([x], t)[0], score, atol=1e-10)


@pytest.mark.thorough
@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_against_mpmath_with_two_derivatives_and_the_mean(seed):
    rng = np.random.default_rng(seed)
    degree = int(rng.integers(0, 8))
    d = rng.integers(1, 4)
    cells = rng.integers(1, 12, d)
    ranks = [1, *rng.integers(1, 4, d - 1), 1]
    zeros = rng.choice([0, 0.7, 0.97])
    cores = [rough((ranks[a], cells[a] + degree, ranks[a + 1]), zeros, rng) for a in range(d)]
    for core in cores:
        core[0, rng.integers(core.shape[1]), 0] = 1
    box, x, m, sigma = Case.drawn(cells, rng)
    truth = of_cores(cores, degree, box, x, m, sigma)
    assert_matches(bn.ChainDensity(cores, degree, box), truth, x, m, sigma, slack=1 + 1e-3 * abs(truth.log_p))


@pytest.mark.parametrize("t", [0, 1e-9, 1e-3, 1])
def test_a_product_of_a_hundred_adaptive_splines(t):
    factors = [
        bn.SplineDensity.from_function("jump", N=60),
        bn.SplineDensity([1, 5, 2, 0, 1, 3], box=(10, 14)),
    ] * 50
    chain = bn.ChainDensity.product(factors)
    x = chain.sample(20, t, rng=0)
    columns = [(factor, x[:, [a]]) for a, factor in enumerate(factors)]
    np.testing.assert_allclose(
        chain.logpdf(x, t), sum(f.logpdf(column, t) for f, column in columns), atol=1e-9
    )
    np.testing.assert_allclose(
        chain.score(x, t), np.hstack([f.score(column, t) for f, column in columns]), atol=1e-8
    )


@pytest.mark.parametrize("sigma", [0.003, 0.1, 0.25])
def test_a_component_that_starts_and_ends_far_behind_can_win(sigma):
    chain = bn.ChainDensity.mixture([1, 3], [[LEFT] * 300, [RIGHT] * 300])
    x = np.repeat([-0.75, 0.75, -0.75], [70, 160, 70])[:, None]
    scales = bn.Scales.of(1, sigma)
    left, _ = LEFT.diffuse(x, scales)
    right, right_score = RIGHT.diffuse(x, scales)
    log_p, score = chain.diffuse(x.T, scales)
    assert log_p[0] == pytest.approx(
        np.logaddexp(left.sum() + np.log(1 / 4), right.sum() + np.log(3 / 4)), rel=1e-13
    )
    np.testing.assert_allclose(sigma * score, sigma * right_score.T, atol=1e-9)


def test_a_markov_chain_against_the_forward_algorithm():
    rng = np.random.default_rng(0)
    emissions = [bn.SplineDensity(rng.random(count) ** 3) for count in (5, 8, 11)]
    transitions = rng.random((39, 3, 3)) * (rng.random((39, 3, 3)) < 0.7) + np.eye(3)
    chain = bn.ChainDensity.markov([2, 0, 6], transitions, emissions, d=40)
    x = rng.normal(size=40)
    log_emitted = np.column_stack([law.logpdf(x[:, None], 0.02) for law in emissions])
    log_sums = special.logsumexp(log_emitted[0][None], 0, b=[0.25, 0, 0.75])
    for step, emitted in zip(transitions, log_emitted[1:], strict=True):
        log_sums = special.logsumexp(log_sums[:, None], 0, b=step / step.sum(axis=1, keepdims=True)) + emitted
    assert chain.logpdf([x], 0.02)[0] == pytest.approx(special.logsumexp(log_sums), rel=1e-12)


def test_draws_follow_the_density_with_its_dependence():
    rng = np.random.default_rng(0)
    cores = random_cores(3, 3, 3, rng)
    chances = np.einsum("aib,bjc,ckd->ijk", *cores).ravel()
    draws = bn.ChainDensity(cores, 0, box=(0, 3)).sample(50_000, rng=0)
    counts = np.bincount(draws.astype(int) @ [9, 3, 1], minlength=27)
    assert stats.chisquare(counts, 50_000 * chances / chances.sum()).pvalue > 1e-3


def test_draws_in_a_hundred_dimensions_obey_steins_identity_and_their_marginals():
    chain = bn.ChainDensity(random_cores(100, 4, 19, np.random.default_rng(0)))
    x = chain.sample(3000, 0.01, rng=0)
    should_vanish = (chain.score(x, 0.01) ** 2).sum(axis=1) + chain.divergence(x, 0.01)
    assert abs(should_vanish.mean()) < 4 * stats.sem(should_vanish)
    assert stats.kstest(chain.marginal(57).cdf(x[:, 57], 0.01), "uniform").pvalue > 1e-3


def test_the_scale_of_the_cores_does_not_matter():
    cores = random_cores(30, 2, 5, np.random.default_rng(0))
    chain = bn.ChainDensity(cores)
    x = chain.sample(5, rng=0)
    for scale in (1e-200, 1e200):
        np.testing.assert_allclose(
            bn.ChainDensity([scale * core for core in cores]).logpdf(x), chain.logpdf(x), atol=1e-9
        )


def test_outside_nan_empty_and_pickled():
    chain = bn.ChainDensity.mixture([1, 1], [[LEFT] * 3, [RIGHT] * 3])
    x = np.array([[-0.9, -0.9, -0.9], [-0.9, -0.9, 0.9], [-0.9, -0.9, -1.5], [np.nan, 0, 0]])
    np.testing.assert_allclose(chain.pdf(x), [4, 0, 0, np.nan])
    np.testing.assert_array_equal(chain.score(x, 0)[1:], [[0] * 3, [0] * 3, [np.nan] * 3])
    assert chain.score(np.empty((0, 3)), 1).shape == chain.sample(0).shape == (0, 3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(chain)).score(x, 0.1), chain.score(x, 0.1))
    np.testing.assert_allclose(chain.predict(x[:1], 1, "flow", "x0"), 0, atol=1e-15)


def core(rows, columns, count=5):
    return np.ones((rows, count, columns))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: bn.ChainDensity([]), "at least one entry"),
        (
            lambda: bn.ChainDensity([core(1, 2), core(3, 1)]),
            r"cores\[1\] starts with the rank 3.*cores\[0\].* 2",
        ),
        (lambda: bn.ChainDensity([core(2, 1)]), "first rank must be 1"),
        (lambda: bn.ChainDensity([core(1, 2)]), "last rank must be 1"),
        (lambda: bn.ChainDensity([np.ones((1, 5))]), r"cores\[0\] must have the shape"),
        (lambda: bn.ChainDensity([core(1, 1, 3)]), "needs at least 4"),
        (lambda: bn.ChainDensity([core(1, 1), -core(1, 1, 500)]), r"^cores\[1\]\[0, 0, 0\] is -1, .{0,99}$"),
        (lambda: bn.ChainDensity([core(1, 1) * np.nan]), "is nan"),
        (lambda: bn.ChainDensity([core(1, 2) * [1, 0], core(2, 1) * [[[0]], [[1]]]]), "0 everywhere"),
        (lambda: bn.ChainDensity.product([LEFT, np.ones(5)]), r"factors\[1\] has the degree 3"),
        (lambda: bn.ChainDensity.product([np.ones((5, 5))]), "has d = 2"),
        (lambda: bn.ChainDensity.product([bn.GaussianMixture([1], [0])]), "no SplineDensity"),
        (lambda: bn.ChainDensity.product("jump"), "must be a list"),
        (lambda: bn.ChainDensity.mixture([1], [[LEFT], [LEFT]]), "give 2 finite weights"),
        (lambda: bn.ChainDensity.mixture([1, 1], [[LEFT], [LEFT] * 2]), "component 1 has 2 factors"),
        (
            lambda: bn.ChainDensity.mixture([1, 1], [[LEFT], [bn.SplineDensity([1], 0, (0, 1))]]),
            "the same box",
        ),
        (
            lambda: bn.ChainDensity.markov([1, 1], np.ones((3, 3)), [LEFT, RIGHT], 5),
            r"\(2, 2\) or \(4, 2, 2\)",
        ),
        (
            lambda: bn.ChainDensity.markov([1, 1], [[1, 1], [0, 0]], [LEFT, RIGHT], 5),
            r"transition\[1\] is all 0",
        ),
    ],
)
def test_bad_input_names_its_cause(request_, message):
    with pytest.raises(ValueError, match=message):
        request_()


def test_a_chain_past_the_memory_is_refused_at_once():
    with pytest.raises(bn.TooCostly, match="fewer axes"):
        bn.ChainDensity.markov([1, 1], np.ones((2, 2)), [LEFT, RIGHT], 10**9)
