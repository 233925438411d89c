"""The exact diffusion of a fitted model's law, its network, and its bands."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import bspline_nets as bn
from bspline_nets.diffusion.cut_mixture import Components, CutMixture

POSITIVE = (0, np.inf)


def random_mixture(d, seed):
    """Three turned laws whose widths span four decades, with none, one or both ends cut along each axis."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(3, d, d))).Q
    centres = rng.uniform(-1, 1, (3, d))
    deviations = 10 ** rng.uniform(-4, 0, (3, d))
    lower = np.where(rng.random((3, d)) < 0.5, centres - rng.uniform(-0.5, 3, (3, d)) * deviations, -np.inf)
    upper = np.where(rng.random((3, d)) < 0.5, centres + rng.uniform(1.5, 3, (3, d)) * deviations, np.inf)
    return CutMixture(Components(rng.random(3) + 0.1, axes, centres, deviations, lower, upper))


@settings(max_examples=20)
@given(st.integers(1, 3), st.integers(0, 999))
def test_the_score_of_cut_laws_matches_quadrature(d, seed):
    law = random_mixture(d, seed)
    assert bn.score_error(law, law, [1e-10, 1e-5, 0.1, 8], points=64).value.max() < 1e-9


def test_one_cut_law_is_scipys():
    ones = np.ones((1, 1))
    law = CutMixture(Components(np.ones(1), ones[None], 0.3 * ones, 0.2 * ones, 0.2 * ones, 0.9 * ones))
    truth = stats.truncnorm(-0.5, 3, 0.3, 0.2)
    x = np.linspace(0, 1, 38)
    np.testing.assert_allclose(law.pdf(x[:, None]), truth.pdf(x))
    assert stats.kstest(law.sample(5000, rng=0)[:, 0], truth.cdf).pvalue > 0.01


@given(st.integers(0, 999), st.sampled_from([1e-6, 1e-2, 3]))
def test_far_from_cut_laws_the_score_is_the_slope_of_the_log_density(seed, t):
    law = random_mixture(1, seed)
    x = np.array([[-300.0], [-7], [4], [50]])
    slopes = (law.logpdf(x + 1e-4, t) - law.logpdf(x - 1e-4, t)) / 2e-4
    np.testing.assert_allclose(law.score(x, t)[:, 0], slopes, rtol=1e-5)


@settings(max_examples=6)
@given(st.integers(1, 3), st.integers(0, 999))
@pytest.mark.slow
def test_the_network_of_cut_laws_keeps_its_bound(d, seed):
    law = random_mixture(d, seed)
    net = bn.compact.score(law, 1e-2, 1e-11, 10)
    assert bn.score_error(net, law, np.geomspace(1e-11, 10, 9), points=256).value.max() <= 1e-2


def test_a_wide_tail_costs_narrow_laws_no_digits():
    law = bn.fit(np.random.default_rng(0).normal(size=200) + 1e7 * (np.arange(200) % 2)).density
    net = bn.compact.score(law, 1e-5, 5e-15, 1e-13, method="folded")
    assert bn.score_error(net, law, 5e-15, points=256).value <= 1e-5


def skewed_pair(rng):
    return np.exp(rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 300))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("make", "support", "method"),
    [
        (lambda rng: rng.normal(size=30), None, "spline"),
        (lambda rng: rng.exponential(size=2000), POSITIVE, "spline"),
        (lambda rng: rng.random((2000, 2)), None, "spline"),
        (lambda rng: rng.gamma(0.3, size=2000), POSITIVE, "stretched spline"),
        (skewed_pair, [POSITIVE] * 2, "mixture"),
    ],
)
def test_each_kind_of_model_has_its_network_and_survives_saving(make, support, method, tmp_path):
    fitted = bn.fit(make(np.random.default_rng(0)), support)
    fitted.save(tmp_path / "model.npz")
    model = bn.load(tmp_path / "model.npz")
    x = model.sample(50, rng=0)
    assert model.report["method"] == method
    assert (model.logpdf(x) == fitted.logpdf(x)).all()

    net = model.network(1e-2, method="folded")  # It is built from the terms, which differ by kind.
    for t in np.geomspace(net.t_min, 10, 7):
        x = model.frame.from_cube(model.density.sample(200, t, rng=0))
        errors = model.frame.gradient_to_cube(net.score(x, t) - model.score(x, t))
        assert -np.expm1(-2 * t) * (errors**2).sum(axis=1).mean() <= 1e-2**2


def test_a_spline_with_tails_matches_quadrature():
    law = bn.fit(np.random.default_rng(0).random(20)).density
    assert law.share > 0.03
    assert bn.score_error(law, law, [1e-6, 0.1], points=512).value.max() < 1e-9
    assert bn.score_error(lambda x, t: law.score(x, t) + 0.1, law, 50, points=512).value == pytest.approx(0.1)


@pytest.mark.slow
def test_the_network_of_a_skewed_model_gives_its_law():
    model = bn.fit(np.random.default_rng(0).lognormal(0, 2, 5000))
    net = model.network(1e-2)
    x = [0.05, 1, 30]
    draws = bn.sample(net, 400, steps=100, rng=0)[:, 0]
    assert draws.min() > 0
    assert stats.kstest(draws, stats.lognorm(2).cdf).pvalue > 0.01
    np.testing.assert_allclose(bn.log_likelihood(net, x), model.logpdf(x), atol=0.02)


def test_bands_give_the_models_own_law():
    rng = np.random.default_rng(0)
    model = bn.fit(rng.normal(size=5000) + 50 * rng.integers(0, 2, 5000), bands=True)
    x = [-1, 0.3, 52]
    assert model.coefficients[-1].size < model.coefficients[0].size / 4
    np.testing.assert_allclose(bn.log_likelihood(model, x), model.logpdf(x), atol=0.01)


@pytest.mark.parametrize(
    ("entry", "change"),
    [
        ("normal_weights", lambda values: -values),
        ("normal_axes", lambda values: 0.5 * values),
        ("normal_deviations", lambda values: values[1:]),
        ("normal_upper", lambda values: np.full_like(values, -np.inf)),
        ("limits", lambda values: values[:1]),
    ],
)
def test_a_damaged_mixture_is_refused(tmp_path, entry, change):
    bn.fit(skewed_pair(np.random.default_rng(0))).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as arrays:
        np.savez(tmp_path / "damaged.npz", **dict(arrays) | {entry: change(arrays[entry])})
    with pytest.raises(ValueError, match="damaged"):
        bn.load(tmp_path / "damaged.npz")
