"""`sample_errors` says where a fault lies in many dimensions, and finds none in exact draws."""

import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from target_examples import KINDS, TwoBumps, every_kind

import bspline_nets as bn
from bspline_nets.sampling.dependence import Parities
from bspline_nets.sampling.findings import normal_scores


def with_four_faults(x):
    """Spoil different coordinates in four ways. The last three keep every marginal."""
    x[:, 7] += 0.2
    half = len(x) // 2
    x[:half, 12] = abs(x[:half, 12]) * np.sign(x[:half, 2])
    x[np.argsort(abs(x[:, 5])), 16] = x[np.argsort(abs(x[:, 16])), 16]  # tied in size, and uncorrelated
    x[:, 19] = abs(x[:, 19]) * np.sign(x[:, 0] * x[:, 9])
    return x


@pytest.mark.parametrize(("d", "n"), [(20, 1000), pytest.param(100, 10_000, marks=pytest.mark.slow)])
def test_each_fault_is_found_in_its_place(d, n):
    density = TwoBumps(d)
    x = density.sample(n, rng=1)
    right = bn.sample_errors(x, density)
    assert not right.faults and right.tv < 1.5 * right.tv_floor
    assert right.marginal.value == pytest.approx(right.marginal.floor, rel=0.4)

    wrong = bn.sample_errors(with_four_faults(x), density)
    places = {"marginal": (7,), "correlation": (2, 12), "pair": (5, 16), "triple": (0, 9, 19)}
    for name, where in places.items():
        finding = wrong.findings[name]
        assert name in wrong.faults and finding.where == where and finding.value > 1.5 * finding.floor


def test_the_distances_of_normal_laws_have_their_closed_forms():
    normal = bn.GaussianMixture([1], [[0, 0]], 100)
    x = np.random.default_rng(1).multivariate_normal([0, 0], [[100, 40], [40, 100]], 3000)
    assert bn.sample_errors(x, normal).correlation.value == pytest.approx(0.4, abs=0.04)
    shifted = bn.sample_errors(normal.sample(3000, rng=1) + np.array([0, 5]), normal)
    assert shifted.marginal.value == pytest.approx(0.5, abs=0.05)
    assert shifted.sliced_w1 == pytest.approx(5 * 2 / np.pi, rel=0.15)


@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS)
def test_sorted_exact_draws_of_every_kind_have_no_fault(kind):
    density = every_kind()[kind]
    x = density.sample(200, rng=1)
    assert not bn.sample_errors(x[np.argsort(x[:, 0])], density).faults


@pytest.mark.slow
@pytest.mark.parametrize(
    "density", [TwoBumps(10), bn.toy("checkerboard"), bn.SplineDensity(np.eye(32) + 1e-4, 0)]
)
def test_the_p_values_hold_for_exact_draws(density):
    results = [
        bn.sample_errors(density.sample(200, rng=1000 + seed), density, rng=seed) for seed in range(100)
    ]
    assert not any(errors.faults for errors in results)
    for name in results[0].findings:
        assert sum(errors.findings[name].p_value < 0.1 for errors in results) <= 18, name


def test_a_narrow_column_beside_a_wide_one_is_still_examined():
    model = bn.fit(np.random.default_rng(0).normal(size=(200, 2)) * [1e6, 1e-6])
    errors = bn.sample_errors(model.sample(300, rng=1) + np.array([0, 1e-6]), model)
    assert "marginal" in errors.faults and errors.marginal.where == (1,)


@pytest.mark.parametrize("size", [1e-4, 1e4])
def test_the_distance_off_a_subspace_counts_in_the_law_s_own_size(size):
    line = bn.SubspaceDensity(bn.GaussianMixture([1], [0], size**2), [[1], [0]])
    x = line.sample(300, rng=1)
    assert not bn.sample_errors(x + np.array([0, 0.01 * size]), line).faults
    assert "log_density" in bn.sample_errors(x + np.array([0, 0.5 * size]), line).faults


def test_a_law_with_atoms_has_no_fault():
    class Rounded(TwoBumps):
        def draw(self, n, rng):
            return 0.1 * np.sign(super().draw(n, rng))

    atoms = Rounded(3)
    assert not bn.sample_errors(atoms.sample(500, rng=1), atoms).faults


def test_a_collapsed_sampler_is_a_fault():
    assert "marginal" in bn.sample_errors(np.ones((100, 3)), TwoBumps(3)).faults


def test_the_result_unpacks_as_four_values_and_pickles_whole():
    step = bn.SplineDensity([1, 3], 0)
    errors = bn.sample_errors(step.sample(200, rng=1) + 0.5, step, cell=0.25)
    tv, w1, tv_floor, w1_floor = errors
    assert (tv, w1, tv_floor, w1_floor) == (errors.tv, errors.w1, errors.tv_floor, errors.w1_floor)
    assert pickle.loads(pickle.dumps(errors)).findings == errors.findings and errors.pair is None
    assert "fault" in next(line for line in str(errors).splitlines() if line.startswith("marginal"))


def test_normal_scores_of_tied_values_are_normal():
    rng = np.random.default_rng(0)
    values, true = rng.poisson(1.0, (2, 1, 5000))
    scores = normal_scores(values[:, :1000], np.sort(true), rng)
    assert stats.kstest(scores[0], "norm").pvalue > 0.01


@given(st.integers(3, 7), st.integers(40, 200))
def test_the_worst_parity_is_that_of_a_plain_count(d, n):
    true, found = np.random.default_rng(n).normal(size=(2, d, n))
    found[-1] = -found[0] * found[1]
    worst = Parities(true).worst(found)

    def odd_share(scores, triple):
        return ((scores[list(triple)] > 0).sum(axis=0) % 2).mean()

    assert worst.where == (0, 1, d - 1)
    assert worst.value == pytest.approx(abs(odd_share(found, worst.where) - odd_share(true, worst.where)))
