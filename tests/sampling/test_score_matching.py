import numpy as np
import pytest
from scipy import integrate, stats

import bspline_nets as bn

BIMODAL = bn.SplineDensity.from_function("bimodal", N=32)


@pytest.mark.parametrize("method", ["quadrature", "uniform", "log-uniform"])
def test_the_loss_of_a_linear_score_has_a_closed_form(method):
    data = np.array([[0.5, -1.0], [0.2, 0.0]])

    def loss(t):  # of s(x) = -x
        m2 = np.exp(-2 * t)
        return m2 * (data**2).sum(axis=1).mean() + 2 * m2**2 / (1 - m2)

    value, error = bn.score_matching_loss(lambda x, t: -x, data, 0.01, 2, method=method, rng=0)
    assert abs(value - integrate.quad(loss, 0.01, 2)[0] / 1.99) <= 4 * error + 1e-9 < 0.1 * value


def test_lemma_c_3_losses_differ_by_a_constant():
    x, weights = np.polynomial.legendre.leggauss(40)
    truth = bn.SplineDensity.from_function("2 + x", N=8)
    shares = weights * truth.pdf(x[:, None])

    def gap(score):
        denoising = shares @ [bn.score_matching_loss(score, [[y]], 0.05, 1).value for y in x] * 0.95
        return denoising - bn.integrated_score_error(score, truth, 0.05, 1).value

    assert gap(lambda x, t: np.sin(2 * x)) == pytest.approx(gap(truth), abs=2e-3)


@pytest.mark.thorough
@pytest.mark.parametrize("schedule", [None, bn.Schedule("1 + sin(t)/2")])
@pytest.mark.parametrize(
    "density",
    [
        BIMODAL,
        bn.SplineDensity.from_function("banana", N=64),
        bn.GaussianMixture([1, 2], [[0, 1, 0], [1, 0, 0]], 0.3),
    ],
)
def test_the_likelihood_identity(density, schedule):
    x = 0.9 * density.sample(2, rng=0)
    np.testing.assert_allclose(
        bn.log_likelihood(density, x, schedule=schedule), density.logpdf(x), atol=1e-7, rtol=0
    )


@pytest.mark.thorough
def test_a_network_gives_the_likelihood_to_its_accuracy():
    x, net = [[-0.4], [0.1], [0.5]], bn.compact.score(BIMODAL, 1e-4, 1e-5, 8)
    np.testing.assert_allclose(bn.log_likelihood(net, x), BIMODAL.logpdf(x), atol=0.01)


def test_gaussian_mixture_against_scipy():
    mixture, x, m = bn.GaussianMixture([1, 3], [-1, 2], [0.5, 2]), np.array([[0.3]]), np.exp(-0.4)

    def pdf(x):
        return sum(
            w * stats.norm.pdf(x, m * mean, np.sqrt(1 + m**2 * (v - 1)))
            for w, mean, v in ((0.25, -1, 0.5), (0.75, 2, 2))
        )

    assert mixture.pdf(x, 0.4) == pytest.approx(pdf(0.3))
    assert mixture.score(x, 0.4)[0] == pytest.approx(
        np.log(pdf(0.3 + 1e-5) / pdf(0.3 - 1e-5)) / 2e-5, rel=1e-6
    )


@pytest.mark.parametrize("method", ["ddpm", "mle", "ism"])
def test_every_estimator_of_a_normal_is_its_moments(method):
    def family(theta):
        return bn.GaussianMixture([1], [theta[0]], theta[1])

    data = np.random.default_rng(0).normal(1, 0.7, 50)
    theta = bn.estimate_parameters(family, data, [0, 1], method, t_max=8, bounds=[(None, None), (0.05, None)])
    np.testing.assert_allclose(theta, [data.mean(), data.var()], atol=2e-4)
    z, weights = np.polynomial.hermite_e.hermegauss(8)
    covariance = bn.asymptotic_covariance(family, [1, 0.25], 1 + z / 2, method, 8, weights)
    np.testing.assert_allclose(covariance, np.diag([0.25, 2 * 0.25**2]), atol=1e-3)


def test_the_identity_holds_between_narrow_and_distant_modes():
    mixture = bn.GaussianMixture([1, 2], [[-1, 0.3], [1.2, -0.4]], 1e-3)
    np.testing.assert_allclose(
        bn.log_likelihood(mixture, mixture.means), mixture.logpdf(mixture.means), atol=1e-7, rtol=0
    )


@pytest.mark.parametrize("data", [[], [0.5, np.nan]])
def test_the_loss_needs_finite_points(data):
    with pytest.raises(ValueError, match="at least one point, and only finite ones"):
        bn.score_matching_loss(BIMODAL, data, 0.1, 1)
