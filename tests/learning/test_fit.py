"""A fit's units, its loss, its network, its refusals and its files."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import bspline_nets as bn
from bspline_nets.learning.model import law_of


def gamma(n, seed=0):
    return 1000 + 20 * np.random.default_rng(seed).gamma(4, size=n)


def test_a_fit_is_in_the_datas_units():
    model = bn.fit(gamma(50_000))
    truth = stats.gamma(4, 1000, 20)
    x = np.linspace(990, 1500, 5001)
    assert model.report["converged"]
    assert np.trapezoid(model.pdf(x), x) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(abs(model.pdf(x) - truth.pdf(x)), x) / 2 < 0.012
    slopes = (model.logpdf(x[400:1500] + 1e-3, 0.001) - model.logpdf(x[400:1500] - 1e-3, 0.001)) / 2e-3
    np.testing.assert_allclose(model.score(x[400:1500], 0.001)[:, 0], slopes, atol=1e-7)
    for drawn in (model.sample(2000, rng=0), bn.sample(model.score, 2000, rng=0)):
        assert stats.kstest(drawn[:, 0], truth.cdf).pvalue > 0.01
    np.testing.assert_allclose(bn.log_likelihood(model, [1050, 1100]), model.logpdf([1050, 1100]), atol=1e-6)
    with pytest.raises(ValueError, match="own units"):
        bn.score_error(model, model.density, 0.1)


@pytest.mark.thorough
@settings(max_examples=10)
@given(st.integers(-9, 9), st.integers(-1000, 1000), st.integers(0, 99))
def test_units_do_not_matter(decades, shift, seed):
    data = gamma(300, seed)
    scale = 10.0**decades
    x = np.array([1040.0, 1100.0])
    np.testing.assert_allclose(
        bn.fit((data + shift) * scale).pdf((x + shift) * scale) * scale, bn.fit(data).pdf(x), rtol=1e-3
    )


@pytest.mark.thorough
def test_the_fit_minimises_the_score_matching_loss():
    data = bn.SplineDensity.from_function("2 + sin(3*x)").sample(100, rng=0)
    (best,) = bn.fit(data, [(-1, 1)], N=5).coefficients

    def loss(coefficients):
        return bn.score_matching_loss(bn.SplineDensity(coefficients), data, 1e-7, 8).value

    least = loss(best)
    moved = [best * np.exp(0.3 * sign * step) for step in np.eye(5) for sign in (1, -1)]
    rises = np.array([loss(coefficients) - least for coefficients in moved])
    assert rises.min() > -1e-6
    assert np.median(rises) > 1e-4  # one coefficient rests on its pseudo-count
    likelihoods = [bn.SplineDensity(coefficients).logpdf(data).mean() for coefficients in (best, *moved)]
    np.testing.assert_allclose(8 * rises, likelihoods[0] - np.array(likelihoods[1:]), atol=1e-5)


@pytest.mark.slow
def test_knots_adapt_to_a_jump():
    adaptive, uniform = (bn.fit_errors("jump", 10**6, N)["tv"] for N in (None, 64))
    assert adaptive <= 0.003 < uniform


@pytest.mark.thorough
@pytest.mark.parametrize(("formula", "most"), [("banana", 0.04), ("exp(-x1*x2 - 3*x3^2)", 0.04)])
def test_more_dimensions(formula, most):
    truth = bn.SplineDensity.from_function(formula, N=800)
    model = bn.fit(truth.sample(50_000, rng=0), [(-1, 1)] * truth.d)
    x = truth.sample(5000, rng=1)
    assert abs(model.pdf(x) / truth.pdf(x) - 1).mean() / 2 < most
    assert model.report["converged"]


@pytest.mark.parametrize("bands", [False, True])
@pytest.mark.slow
def test_the_network_is_the_learned_score_and_survives_saving(bands, tmp_path):
    model = bn.fit(gamma(2000), bands=bands)
    model.network(1e-2, 1e-4, 5).save(tmp_path / "net.npz")
    net = bn.load(tmp_path / "net.npz")
    x = model.sample(200, rng=0)
    for t in [1e-4, 5, *model.starts[1:], *model.starts[1:] * 0.999]:
        assert (
            abs(net.score(x, t) - model.score(x, t)).max() * model.frame.half_width * np.sqrt(min(2 * t, 1))
            < 0.02
        )
    assert bn.sample(net, 500, steps=128, rng=0).mean() == pytest.approx(1080, abs=8)
    assert (len(model.starts) > 2 and model.coefficients[-1].size < model.coefficients[1].size) == bands


@pytest.mark.parametrize("beta", [1, 2])
def test_a_time_on_a_bands_start_falls_in_that_band(beta):
    model = bn.fit(gamma(2000), bands=True)
    schedule = bn.Schedule(beta)
    z = np.linspace(-0.9, 0.9, len(model.starts))[:, None]
    times = model.starts / beta
    log_p, _ = model.cube_diffuse(z, schedule.scales(times))
    for band, coefficients in enumerate(model.coefficients):
        expected = law_of(coefficients, model.components).logpdf(z, times, schedule)
        assert log_p[band] == pytest.approx(expected[band], rel=1e-12)


@pytest.mark.thorough
def test_data_on_a_subspace():
    direction = np.array([1, 2, -2, 4]) / 5
    along = gamma(5000)
    model = bn.fit(np.outer(along, direction) + 7, subspace=1)
    drawn = model.sample(2000, rng=0) - 7
    np.testing.assert_allclose(np.outer(drawn @ direction, direction), drawn, atol=1e-6)
    assert stats.ks_2samp(drawn @ direction, along).pvalue > 0.01
    x = drawn[:20] + 7 + 5 * np.random.default_rng(0).normal(size=(20, 4))
    np.testing.assert_allclose(model.network(1e-2, 1e-3, 1).score(x, 0.01), model.score(x, 0.01), atol=1e-3)


def test_rounded_data_is_not_fitted_as_spikes():
    model = bn.fit(np.random.default_rng(0).normal(0, 3, 100_000).round())
    np.testing.assert_allclose(model.pdf([0, 0.5, 3]), stats.norm.pdf([0, 0.5, 3], 0, 3), rtol=0.04)
    assert "rounded to 1" in model.report["notes"][0]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones(50), {}, "constant"),
        (np.arange(50) % 3, {}, "discrete"),
        (np.append(gamma(200), np.zeros(50) + 1000), {}, "heavy ties: 50 rows equal 1000"),
        (np.append(gamma(50), np.nan), {}, "nan at row 51"),
        (gamma(50), {"support": [(0, 1100)]}, "outside the support"),
        (np.append(gamma(50), 1e13), {}, "outliers"),
        (np.outer(gamma(50), [1, 2]), {}, "linearly dependent"),
        (gamma(200).reshape(50, 4), {}, "at most 3 columns"),
        (gamma(200).reshape(50, 4), {"subspace": 2}, "off the best subspace"),
        (np.append(gamma(40), np.zeros(60)), {}, "an atom of 60%"),
        (gamma(50), {"support": (np.inf, 0)}, "lo < hi"),
        (gamma(50), {"weights": np.ones(49)}, "give 50 finite weights"),
        (gamma(50), {"weights": 2.0 ** np.arange(50)}, "the worth of 3 rows"),
        (1e200 * gamma(50), {}, "change its units"),
        (gamma(5), {}, "at least 10 rows"),
        (gamma(50), {"N": 2}, "N must be at least 4"),
    ],
)
def test_data_without_a_density_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        bn.fit(data, **options)


def test_saving_and_pickling_keep_everything(tmp_path):
    model = bn.fit(gamma(600).reshape(-1, 2), bands=True, names=["é", "b"])
    x = [[1080, 1060]]
    model.save(tmp_path / "model.npz")
    for copy in (bn.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert copy.report == model.report
        assert all(copy.pdf(x, t) == model.pdf(x, t) for t in (0, 0.1, 2))
