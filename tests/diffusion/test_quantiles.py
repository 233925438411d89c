"""Distribution functions and quantiles on a line: in closed form, and as a user's class gets them."""

import numpy as np
import pytest
from exact_laws import UsersClass, cut_line, cut_tail_masses, normal_tail_masses
from hypothesis import given, strategies as st
from scipy import special, stats

import bspline_nets as bn
from bspline_nets.diffusion.tailed_spline import TailedSpline

G = bn.GaussianMixture
Q = np.array([1e-300, 1e-30, 1e-9, 0.01, 0.3, 0.6, 0.99, 1 - 1e-9, 1 - 2**-53])
CUT = cut_line([1, 2], [1, -1], [0.2, -0.5], [0.3, 0.01], [0.1, -0.505], [0.7, np.inf])
MIXTURES = {
    "narrow and far": G([0.96, 0.04], [0, 1e3], [1e-6, 1]),
    "tiny": G([1, 2], [0, 3e-9], 1e-18),
    "huge": G([1, 2], [0, 3e9], 1e18),
}


class Noiseless(bn.Density):
    """One of SciPy's laws, at t = 0 alone."""

    d = 1

    def __init__(self, law, score):
        self.law = law
        self.own_score = score

    def diffuse(self, x, scales):
        return self.law.logpdf(x[:, 0]), self.own_score(x)

    def draw(self, n, rng):
        return self.law.rvs((n, 1), random_state=rng)


@pytest.mark.parametrize("name", MIXTURES)
@pytest.mark.parametrize("t", [0, 1e-12, 0.3, 46])
def test_both_tails_of_a_mixture_against_mpmath(name, t):
    mixture = MIXTURES[name]
    scales = bn.Schedule().scales([t])
    for density in (mixture, UsersClass(mixture)):
        x = density.ppf(Q, t)
        below, above = normal_tail_masses(mixture, x, scales)
        np.testing.assert_allclose(np.where(Q < 0.5, below, above), np.minimum(Q, 1 - Q), rtol=2e-12)
        np.testing.assert_allclose(density.tail_masses(x[:, None], scales), [below, above], rtol=2e-12)


@pytest.mark.thorough
@pytest.mark.parametrize(("t", "q"), [(1e-12, 1 - 1e-9), (1e-4, 1e-200), (0.3, 0.4), (0.3, 1 - 1e-15)])
def test_both_tails_of_cut_laws_against_mpmath(t, q):
    scales = bn.Schedule().scales([t])
    x = CUT.ppf(q, t)
    found = np.ravel(CUT.tail_masses(x[:, None], scales))
    np.testing.assert_allclose(found, cut_tail_masses(CUT, x[0], scales), rtol=1e-12)


def test_a_cut_law_without_noise_against_scipy():
    density = cut_line([1], [-1], [1], [2], [0], [7])
    exact = stats.truncnorm(-3, 0.5, loc=-1, scale=2)
    x = np.linspace(-8, 1, 30)
    np.testing.assert_allclose(density.cdf(x), exact.cdf(x), rtol=1e-13)
    np.testing.assert_allclose(density.ppf([0, 0.2, 0.9, 1]), [-7, *exact.ppf([0.2, 0.9]), 0], rtol=1e-14)


def test_a_tailed_spline_adds_its_parts():
    tails = cut_line([0.1], [1], [1], [0.5], [1], [np.inf]).components
    density = TailedSpline(bn.SplineDensity([1, 1], degree=0), tails)
    np.testing.assert_allclose(density.cdf([0, 1.5]), [0.45, 0.9 + 0.1 * special.erf(0.5**0.5)], rtol=1e-13)
    np.testing.assert_allclose(density.ppf([0, 1]), [-1, np.inf])


@given(seed=st.integers(0, 1000), n=st.sampled_from([30, 5000]), one_time=st.booleans())
def test_a_quantile_is_right_to_rounding(seed, n, one_time):
    rng = np.random.default_rng(seed)
    mixture = G(
        rng.uniform(0.01, 1, 3), rng.normal(0, 10 ** rng.uniform(-3, 6), 3), 10 ** rng.uniform(-8, 2, 3)
    )
    t = 10 ** rng.uniform(-12, 2, 1 if one_time else n)
    q = rng.random(n) ** rng.choice([1, 20], n)
    x = mixture.ppf(q, t)
    last_bits = 2 * np.spacing(np.abs(x))
    assert (mixture.cdf(x - last_bits, t) <= q * (1 + 1e-13)).all()
    assert (mixture.cdf(x + last_bits, t) >= q * (1 - 1e-13)).all()


def test_many_quantiles_take_few_evaluations():
    class Counted(G):
        points = 0

        def tail_masses(self, x, scales):
            self.points += len(x)
            return super().tail_masses(x, scales)

    mixture = Counted([1, 2, 3], [-1, 1, 5], [1e-4, 1, 0.01])
    x = mixture.ppf((np.arange(100_000) + 0.5) / 100_000, 0.01)
    assert mixture.points < 250_000
    assert (np.diff(x) > 0).all()


@pytest.mark.parametrize("wrap", [lambda density: density, UsersClass])
def test_ends_and_gaps_of_a_support(wrap):
    density = wrap(bn.SplineDensity([1, 0, 0, 3], degree=0))
    np.testing.assert_allclose(
        density.ppf([0, 0.25 - 1e-12, 0.25 + 1e-12, 1]), [-1, -0.5, 0.5, 1], atol=1e-11
    )
    assert abs(density.ppf(0.25)) == pytest.approx(0.5, abs=1e-12)
    np.testing.assert_allclose(density.cdf([-np.inf, -2, 0, 2, np.inf]), [0, 0, 0.25, 1, 1], rtol=1e-13)
    np.testing.assert_array_equal(density.ppf([0, 1, 1], [1e-9, 1e-9, 0]), [-np.inf, np.inf, 1])


def test_a_normal_law_has_no_ends():
    np.testing.assert_array_equal(G([1], [5], 1e-12).ppf([0, 1]), [-np.inf, np.inf])


@pytest.mark.parametrize(
    "density",
    [
        Noiseless(stats.cauchy(), lambda x: -2 * x / (1 + x * x)),
        Noiseless(stats.laplace(3), lambda x: np.sign(3 - x)),
    ],
    ids=["heavy tails", "a kink"],
)
def test_quadrature_against_scipy(density):
    np.testing.assert_allclose(density.ppf(Q[1:]), density.law.ppf(Q[1:]), rtol=1e-12)


def test_quadrature_finds_modes_that_its_first_draws_miss():
    mixture = G([1, 1e-4, 1e-14], [0, 0.3, 1e5], [1, 1e-12, 1])
    x = np.array([[0], [0.3], [100]])
    scales = bn.Scales.of(1, 0)
    np.testing.assert_allclose(
        UsersClass(mixture).tail_masses(x, scales), mixture.tail_masses(x, scales), rtol=1e-9
    )


def test_a_tail_of_rounding_errors_does_not_stop_the_quadrature():
    class Cancelling(UsersClass):
        def diffuse(self, x, scales):
            log_p, score = self.hidden.diffuse(x, scales)
            return np.log((1 + np.exp(log_p)) - 1), score

    x = np.linspace(-4, 4, 9)
    np.testing.assert_allclose(Cancelling(G([1], [0])).cdf(x, 0.1), special.ndtr(x), atol=1e-14)


def test_a_law_whose_mass_is_not_1_is_refused():
    density = Noiseless(stats.norm(), lambda x: -x)
    density.diffuse = lambda x, scales: (-(x[:, 0] ** 2) / 2, -x)
    with pytest.raises(ValueError, match=r"its integral is 2\.5066.* not normalised"):
        density.cdf([0.0])


@pytest.mark.parametrize("density", [MIXTURES["tiny"], CUT, UsersClass(CUT)])
def test_the_forms_of_the_input(density):
    q = np.array([0.25, 0.5])
    x = density.ppf(q, [0.1, 0.2])
    np.testing.assert_array_equal(density.ppf(q[:, None].astype(np.float32), [0.1, 0.2]), x)
    np.testing.assert_allclose(density.cdf(x[:, None].tolist(), [0.1, 0.2]), q, rtol=1e-13)
    assert density.ppf([]).shape == density.cdf([]).shape == (0,)
    assert np.isnan(density.ppf([np.nan, 0.5], [0.1, np.nan])).all()
    assert np.isnan(density.cdf([np.nan, 0.5], [0.1, np.nan])).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: G([1], [[0, 0]]).cdf([[0, 0]]), "cdf needs a law on a line, but this one has d = 2"),
        (lambda: G([1], [[0, 0]]).ppf([0.5]), "ppf needs a law on a line"),
        (lambda: CUT.ppf(np.linspace(0, 1.5, 4)), r"in \[0, 1\], but it has 1.5$"),
        (lambda: CUT.cdf(np.zeros((3, 2))), r"shape \(n,\) or \(n, 1\)"),
        (lambda: UsersClass(CUT).cdf(np.zeros(200_000), np.linspace(0, 1, 200_000)), "use fewer times"),
        (lambda: CUT.ppf([0.5], 2, "flow"), "outside"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
