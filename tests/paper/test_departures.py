"""Each repair in docs/explanations/departures.md: the printed formula fails, and what the package builds holds.

A test's docstring is the name of its place on that page.
"""

import math

import numpy as np
import pytest
from gmpy2 import mpq
from oracles import forward, recount
from scipy import integrate, stats
from scipy.interpolate import BSpline

import bspline_nets as bn
from bspline_nets import paper, reference
from bspline_nets.lemmas.densities.decompositions import BoundaryShell, l2_distance
from bspline_nets.paper import theorem_3_1
from bspline_nets.paper.b1_square_root import phi_sqrt
from bspline_nets.paper.b5_short_times import short_accuracies
from bspline_nets.paper.b6_printed import printed_degree
from bspline_nets.paper.b7_long_times import long_accuracies
from bspline_nets.paper.f6_multiplier import signed_product
from bspline_nets.paper.setting import Setting
from bspline_nets.splines.cut_off import diffused_sums

# Most counterexamples use this point and time, with beta = 1.
X = 0.3
T = 0.1
M = math.exp(-T)
SIGMA = math.sqrt(-math.expm1(-2 * T))


def value(net, *x):
    """The first output at one point."""
    return net([x])[0, 0]


def diffuse(f, lo, hi, factor=lambda u: 1):
    """The integral of f(y) factor(u) N(X; M y, SIGMA^2) over [lo, hi], where u = (X - M y) / SIGMA."""

    def integrand(y):
        return f(y) * factor((X - M * y) / SIGMA) * stats.norm.pdf(X, M * y, SIGMA)

    return integrate.quad(integrand, lo, hi, points=np.linspace(lo, hi, 13))[0]


def test_definition_2_1_shape_and_norm():
    """Definition 2.1: shape and norm."""
    (A, _), _ = bn.identity(3, 2).layers()
    assert A.shape == (6, 3)  # the printed (3, 6) could not multiply an input
    _, (join, _) = bn.identity(3, 2).layers()
    assert np.linalg.norm(join.toarray(), np.inf) == 2 and bn.identity(3, 2).size.B == 1


def test_f1_middle_layer_is_doubled_twice():
    """F.1: the size."""
    one = bn.identity(1, 1)
    net = bn.compose(one, one, one)
    assert net.size.S == recount(net)[2] == 8 > 3 + 2 * 2


def test_f2_middle_layers_start_at_the_second():
    """F.2: the middle layers."""
    split, carry, _, join = bn.identity(1, 4).layers()
    with pytest.raises(ValueError, match="mismatch"):
        forward([carry, carry, carry, join], [[-3.0]])
    assert forward([split, carry, carry, join], [[-3.0]]) == -3


def test_f4_largest_weight():
    """F.4: the largest weight."""
    assert paper.clip(0.1, 0.2).size.B == 1 > 0.2


def test_f5_swapped_weights():
    """F.5: the two weights."""
    printed_weight_of_the_early_network = max(np.clip(0.5, 1, 2) - 1, 0)
    assert printed_weight_of_the_early_network == 0
    assert paper.switch(1, 2)([[0.5]]).tolist() == [[1, 0]]


def test_f6_signed_product_size():
    """F.6: the signed product."""
    assert bn.Network.from_graph(signed_product(20)).size.S == 64 * 20 + 110 > 48 * (20 + 7)


def test_f6_scale():
    """F.6: the rescaling."""
    unit = paper.product(8, 1, 1e-3)
    rescaled = 2**8 * unit(x := np.random.default_rng(0).uniform(-1, 1, (500, 8)))
    true = (2 * x).prod(axis=1, keepdims=True)
    assert abs(rescaled - true).max() > 1e-3  # printed: 2^-8 eps
    net = paper.product(8, 2, 1e-3)
    assert abs(net(2 * x) - true).max() <= 1e-3 and net.size.B == 256


def test_f6_size_is_quadratic_in_d():
    """F.6: the size."""
    small, large = (paper.product(d, 2, 0.1).size.S for d in (64, 512))
    assert large / small > 4 * (512 / 64) and large / small <= (512 / 64) ** 2


def formula_103(x, eps, l, subtract=False):
    """Formula (103) of order l. As printed, each piece subtracts 1 / x_(i-1)."""
    knots = eps * 1.5 ** np.arange(math.ceil(2 * math.log(1 / eps, 1.5)) + 1)
    a, b = knots[:-1], knots[1:]
    clipped = np.clip(np.reshape(x, (-1, 1)), a, b)
    series = sum((1 - clipped / a) ** n for n in range(1, l + 1)) / a
    correction = (-0.5) ** (l + 1) * (clipped - a) / (b * (b - a))
    return (series + correction - subtract / a).sum(axis=1) + 1 / eps


def test_f7_constant_term():
    """F.7: the constant in (103)."""
    assert formula_103(1, 0.1, 5, subtract=True)[0] < -28
    assert abs(formula_103(1, 0.1, 5)[0] - 1) < 0.1 and abs(value(paper.reciprocal(0.1), 1) - 1) < 0.1


def test_f7_order():
    """F.7: the order."""
    x = np.linspace(0.01, 0.015, 200)
    assert abs(formula_103(x, 0.01, math.ceil(math.log2(2 / 0.01))) - 1 / x).max() > 0.08
    assert abs(paper.reciprocal(0.01, constants="printed")(x[:, None])[:, 0] - 1 / x).max() < 1e-3


def test_f7_scaled_clips_keep_float64_accurate():
    """F.7: the clips."""
    x = 1e5 / 3
    a = 1e-5
    b = 1.5e-5
    assert abs(((x - a) - (x - b) + a) / a - 1.5) / a > 1e-5  # the first piece's error, as printed
    assert (x / a - 1) - (x / a - 1.5) + 1 == 1.5
    assert abs(paper.reciprocal(1e-5)([[x]], "float64")[0, 0] - 1 / x) <= 1e-5


def test_f8_inner_accuracy():
    """F.8: the inner accuracy."""
    x = 0.1346
    assert abs(value(paper.reciprocal(0.1, constants="printed"), x) ** 3 - x**-3) > 1
    assert abs(value(paper.reciprocal(0.1, 3, "printed"), x) - x**-3) <= 0.1


def test_f9_needs_compact_support():
    """F.9: the integrand."""
    m = 1e-3
    A = paper.gaussian_cutoff(0.01)
    assert 2 * stats.norm.sf(A) / m > 0.01  # what is cut from f = 1 on all of R
    assert bn.verify.run("F.9", powers=[0], eps=0.01, points=300)[0].status == "pass"


def test_section_3_uses_the_bspline_of_degree_l():
    """Section 3: the basis."""
    box = diffuse(lambda y: 1, 0, 1 / 4)
    spline = diffuse(lambda y: BSpline.basis_element(range(4))(4 * y), 0, 3 / 4)
    found = value(paper.diffused_bspline(k=2, j=(0,), l=2, C=1, eps=1e-3, t_min=0.01, t_max=1), X, T)
    assert abs(found - spline) <= 1e-3 < 0.01 < abs(box - spline)


def test_b2_sign_of_the_truncated_powers():
    """Appendix B.2: the truncated powers."""

    def bspline(sign):
        return sum(sign(n) * math.comb(3, n) * max(1.5 - n, 0) ** 2 for n in range(3)) / 2

    assert bspline(lambda n: 1) == 1.5
    assert bspline(lambda n: (-1) ** n) == BSpline.basis_element(range(4))(1.5) == 0.75
    # At so early a time, the diffused B-spline is the B-spline.
    net = paper.diffused_bspline(k=2, j=(0,), l=2, C=1, eps=0.01, t_min=1e-5, t_max=2e-5)
    assert value(net, 1.5 / 4, 1e-5) == pytest.approx(0.75, abs=0.01)


def test_b1_weights():
    """B.1: the switches."""

    def total(t, first, second):
        def phi(which, lo):
            return paper.switch(lo, lo + 1)([[t]])[0, which]

        return phi(second, 1) + sum(phi(first, s + 1) * phi(second, s) for s in range(1, 6))

    assert [total(t, first=1, second=0) for t in (0.5, 1.5, 3)] == [1, 0.5, 0]
    assert [total(t, first=0, second=1) for t in (0.5, 1.5, 3)] == [0, 1, 2]
    t = np.array([[0.5], [1.5], [3]])
    assert abs(paper.mean_scale(0.01)(t) - np.exp(-t)).max() <= 0.01


def test_b1_order():
    """B.1: the order."""
    k = max(5, math.ceil(math.log(4 / 0.01)))
    assert 2 ** (k + 1) / math.factorial(k + 1) > 0.01 / 4
    assert bn.verify.run("mean_scale", eps=0.01, constants="printed", points=300)[0].status == "pass"


def test_b1_centre_of_the_exponential():
    """B.1: the exponential."""
    about_s = math.exp(-4) * sum((-np.clip(4.5 / 4 - 4, -2, 2)) ** i / math.factorial(i) for i in range(20))
    assert abs(about_s - math.exp(-4.5 / 4)) > 0.15
    assert abs(value(paper.mean_scale(0.01, 0.25, "printed"), 4.5) - math.exp(-4.5 / 4)) <= 0.01


def test_b1_series_of_beta_starts_at_zero():
    """B.1: the series of beta."""
    from_one = sum(
        float(c) * 0.9 ** (i + 1) / (i + 1) for i, c in enumerate(bn.Schedule(1).taylor(0, 6, 53)) if i
    )
    assert abs(math.exp(-from_one) - math.exp(-0.9)) > 0.5
    assert abs(value(paper.mean_scale(0.01), 0.9) - math.exp(-0.9)) <= 0.01


def test_b1_centre_of_the_square_root():
    """B.1: the square root."""

    def root(centre):
        binomials = np.cumprod([1, *((1.5 - n) / n for n in range(1, 11))])
        return math.sqrt(centre) * np.polyval(binomials[::-1], 4 / centre - 1)

    assert root(1) < -300 and abs(root(2.5) - 2) < 1e-3
    x = np.geomspace(1 / 16, 1, 41)[:, None]  # These include both ends of every piece.
    assert abs(bn.Network.from_graph(phi_sqrt(4, mpq(1, 1000), True))(x) - np.sqrt(x)).max() <= 1e-3


def test_b1_size_of_sigma():
    """B.1: the size for sigma."""
    small, large = (paper.noise_scale(eps, constants="printed").size for eps in (1e-8, 1e-32))
    assert 2.5 < math.log(large.W / small.W, 4) < 3.5  # printed: 2
    assert 3.3 < math.log(large.S / small.S, 4) < 4.5  # printed: 3


def test_b1_largest_weight():
    """B.1: the largest weight."""
    assert [paper.mean_scale(eps, constants="printed").size.B for eps in (1e-2, 1e-8)] == [2**9, 2**16]


def formula_37(middle_sign=1, first=3, divisor=1, lower=-6.0, q=0):
    """The last line of (37) for l = k = 2, j = 0 and the limits 0 and 3, with the factor u^q.

    The defaults are the repairs. ``first`` is the limit that f1 takes, the divisor is l' + 2s + ``divisor``,
    and ``lower=0`` gives the printed clip to [-A, -A].
    """
    A = 6
    upper = A if lower < 0 else -A
    f1, f2 = (np.clip((X - M * limit / 4) / SIGMA, lower, upper) for limit in (first, 3 - first))
    total = 0
    for s, n in np.ndindex(30, 3):
        power = n + 2 * s + q + 1
        f7 = (f1**power - f2**power) * (-4 * X) ** (2 - n) * (4 * SIGMA) ** n / M**3
        total -= (-1) ** s * math.comb(2, n) * f7 / (math.factorial(s) * 2**s * (power - 1 + divisor))
    return middle_sign * total / math.sqrt(2 * math.pi)


@pytest.mark.thorough
@pytest.mark.parametrize("printed", [{"middle_sign": -1}, {"first": 0}, {"divisor": 2}, {"lower": 0.0}])
def test_b2_formula_37(printed):
    """B.2: formula (37)."""
    true = [diffuse(lambda y: (4 * y) ** 2, 0, 3 / 4, lambda u, q=q: u**q) for q in (0, 1)]
    assert abs(formula_37(**printed) - true[0]) > 0.7
    np.testing.assert_allclose([formula_37(), formula_37(q=1)], true, atol=1e-9)
    net = paper.diffused_power(k=2, j=0, lo=0, hi=3, l=2, C=1, eps=1e-3, t_min=0.01, t_max=1)
    np.testing.assert_allclose(net([[X, SIGMA, M]])[0], true, atol=1e-3)


@pytest.mark.thorough
def test_b2_needs_a_last_time():
    """B.2 and B.3: the times."""
    x = np.array([[0.3]])
    t = np.array([5.0])
    true = reference.diffused_bspline(2, (0,), 2, x, t, np.ones_like).value[0, 0]
    short, long = (
        value(paper.diffused_bspline(k=2, j=(0,), l=2, C=1, eps=1e-3, t_min=0.01, t_max=last), 0.3, 5)
        for last in (1, 5)
    )
    assert abs(long - true) <= 1e-3 < abs(short - true)


def test_b2_output_clip():
    """B.2: the output's clip."""
    true = diffuse(lambda y: (4 * y) ** 3, 0, 1)
    assert true > 8  # far above C_f
    net = paper.diffused_power(k=2, j=0, lo=0, hi=4, l=3, C=1, eps=1e-2, t_min=0.01, t_max=1)
    assert abs(value(net, X, SIGMA, M) - true) <= 1e-2


def test_b3_shifts_and_limits():
    """B.3: shifts and limits."""

    def total(shift, start):
        powers = [diffuse(lambda y, n=n: (4 * y - shift * n) ** 2, start(n) / 4, 3 / 4) for n in range(4)]
        return np.dot([1, -3, 3, -1], powers) / 2

    true = diffuse(lambda y: BSpline.basis_element(range(4))(4 * y), 0, 3 / 4)
    assert abs(total(-1, lambda n: 0)) < 1e-9 and abs(total(1, lambda n: 0)) < 1e-9
    assert total(1, lambda n: n) == pytest.approx(true) and true > 0.2
    net = paper.diffused_bspline(k=2, j=(0,), l=2, C=1, eps=0.01, t_min=T, t_max=2 * T)
    assert abs(value(net, X, T) - true) <= 0.01


def test_b4_keeps_every_indicator():
    """B.4 and B.5: the indicators."""

    def f(x):
        return 1 + 2.0 * (abs(x[:, 0]) < 0.75)

    spline = bn.SplineDensity.from_function(f, 1, N=16, degree=1, boundary=0.25)
    x = np.array([[0.7], [0.8], [1.1]])
    np.testing.assert_allclose(spline.mass * spline.pdf(x), [3, 1, 0], atol=1e-6)

    hat = BSpline.basis_element(range(3), extrapolate=False)
    terms = [(patch.box.level, *term) for patch in spline.patches for term in zip(*patch[1:], strict=True)]
    uncut = sum(alpha * np.nan_to_num(hat(2**k * x[:, 0] - j)) for k, j, alpha in terms)
    assert abs(spline.mass * uncut - [3, 1, 0]).min() > 0.5


@pytest.mark.thorough
def test_b4_needs_a_higher_degree():
    """B.4: the degree."""
    lemma = BoundaryShell(s=1.0, N=64, l=1)  # This degree is enough for the smoothness s.
    linear = bn.SplineDensity.from_function(lemma.example, 1, 64, degree=1, boundary=1 / 8)
    assert l2_distance(lambda x: linear.mass * linear.pdf(x), lemma.example, 1, lo=7 / 8) > 100 * 64.0**-5
    assert bn.verify.check(None, lemma.in_the_shell()).error <= 64.0**-5


UNIFORM = bn.SplineDensity([1, 1], degree=0)


def uniform_sums(x, t):
    """The sums of E1 and E2 over the uniform density's two B-splines."""
    return sum(reference.diffused_bspline(0, (j,), 0, [[x]], [t], np.ones_like).value[0] for j in (-1, 0)) / 2


def test_b5_sign_and_last_step():
    """B.5 and B.7: the last step."""
    p, E2 = uniform_sums(0.9, T)
    true = UNIFORM.score([[0.9]], T)[0, 0]
    assert E2 / p / SIGMA == pytest.approx(-true) and abs(-E2 / p * SIGMA - true) > 1.5
    assert abs(bn.paper.score(UNIFORM, eps=0.1, t_min=0.01, t_max=0.5).score([[0.9]], T) - true) < 0.01


def test_b5_clips_the_ratio():
    """B.5 and B.7: large quotients."""
    p, E2 = uniform_sums(1.271, 0.01)
    assert math.sqrt(math.log(16)) < E2 / p < math.sqrt(2 * 3 * math.log(16))  # the printed cut would zero it
    net = bn.paper.score(UNIFORM, eps=0.1, t_min=0.01, t_max=0.5)
    assert abs(net.score([[1.271]], 0.01) - UNIFORM.score([[1.271]], 0.01)) < 0.5


def setting_at_16(printed):
    """Theorem 3.1's arguments for N = 16, s = d = 1, delta = 1/2 and eps = 0.1."""
    density = bn.SplineDensity(np.ones(16), degree=0)
    return Setting(density, 0.1, t_min=1e-3, t_max=1, schedule=bn.Schedule(), printed=printed, s=1, delta=0.5)


def test_b5_has_three_clip_levels():
    """B.5 and B.7: the clip's level."""

    def levels(setting):
        return [float(short_accuracies(setting, 3 / 64).K), float(long_accuracies(setting, 1 / 64, 2 / 64).K)]

    assert levels(setting_at_16(True)) == pytest.approx(
        np.sqrt(2 * np.log(16) * np.array([3, 5])), rel=1 / 32
    )
    short, long = levels(setting_at_16(False))
    assert (
        short == pytest.approx(math.sqrt(2 * math.log(32 / 0.1**2)), rel=1 / 32)
        and short < long < 1.1 * short
    )


@pytest.mark.thorough
def test_b6_coefficients():
    """B.6: the sum."""
    density = setting_at_16(True).density
    patch, degree, t_star, _ = theorem_3_1.restart(density, 0.1, 0.1, 1, None, "printed", s=1, delta=0.5)
    x = np.array([[0.0], [1.2]])
    m, sigma, _ = bn.Schedule().scales([2 * t_star] * 2, since=t_star)

    def misses(coefficients):
        restarted = diffused_sums(patch._replace(coefficients=coefficients), degree, x, m, sigma)
        return abs(restarted[:, 0] - density.pdf(x, 2 * t_star))

    assert misses(np.ones(len(patch.shifts))).min() > 0.4
    assert misses(patch.coefficients).max() < 16.0**-8
    assert printed_degree(s=1, delta=0.7) == 27 + 2  # alpha = 26.7


def test_b7_size():
    """B.7 and B.8: the size."""

    def weights_a_term(eps):
        terms = theorem_3_1.restart(UNIFORM, eps, 0.8, 2, None, "least", s=1, delta=0.5).patch.shifts
        return paper.score(UNIFORM, eps, t_min=0.8, t_max=2).size.S / len(terms)

    assert weights_a_term(1e-4) > 4 * weights_a_term(0.1)  # printed: a constant


def test_b7_drops_small_coefficients():
    """B.7: the least re-expansion."""
    density = bn.SplineDensity.from_function("bimodal", N=16)
    patch, degree, _, tolerance = theorem_3_1.restart(density, 0.1, 2 / 64, 1, None, "least", s=1, delta=0.5)
    assert abs(patch.coefficients).min() > tolerance / 2
    assert 16 < len(patch.shifts) < patch.box.term_count(degree)


@pytest.mark.thorough
def test_b7_accuracy_and_restart():
    """B.7: accuracy and restart."""
    assert 16.0 ** (-1 + 27 - 19) > 1e8  # the printed exponent's sign, at N = 16, s = d = 1, delta = 1/2
    assert long_accuracies(setting_at_16(True), 1 / 64, 2 / 64).sums == mpq(16) ** -19
    schedule = bn.Schedule("0.6 + 0.4*cos(t)")
    t_star = 2**-1.5
    assert abs(schedule.mean_scale(2 - t_star) - schedule.mean_scale(2) / schedule.mean_scale(t_star)) > 0.04
    net = bn.paper.score(UNIFORM, eps=0.1, t_min=1, t_max=2, schedule=schedule)
    assert abs(net.score([[0.7]], 2) - UNIFORM.score([[0.7]], 2, schedule)) < 0.01


def test_e_projection():
    """E.1 and E.3: the projection."""
    A = np.array([[0.6], [0.8]])
    x = np.array([[0.3, 0.1]])
    density = UNIFORM.on_subspace(A)
    padded = np.pad(A, ((0, 0), (0, 1)))
    along = UNIFORM.score(x @ A, T) @ A.T
    true = density.score(x, T)
    assert abs(along - x @ (np.eye(2) - padded) @ (np.eye(2) - padded.T) / SIGMA**2 - true).max() > 0.5
    assert abs(bn.paper.score(density, eps=0.1, t_min=0.05, t_max=0.2).score(x, T) - true).max() < 0.02


def test_e2_tail():
    """E.2: the tail."""
    sigma = 1e-3
    (row,) = bn.verify.run("E.2", ambient=2, eps=0.01)

    def tail(C_e):
        radius = C_e * math.sqrt(math.log(100))
        return 2 * integrate.quad(lambda z: (z / sigma) ** 2 * stats.norm.pdf(z), radius, 40)[0]

    assert 0.01 < 300 < tail(row.bound) <= 0.01 / sigma**2
    assert tail(row.error) == pytest.approx(0.01 / sigma**2)


def test_f13_integrates_the_root_of_beta():
    """F.13: the process."""
    beta = 10
    t = 1e-3
    eps = 1e-3
    # So early, the forward process from 0 is sqrt(2) times the integral of sqrt(beta) dB.
    X_t = bn.GaussianMixture([1], [0], 1e-12).sample(20_000, t, beta, rng=0) / math.sqrt(2)
    threshold = 2 * math.sqrt(beta * t * math.log(2 / eps))
    assert X_t.var() == pytest.approx(beta * t, rel=0.05)
    assert (abs(X_t) > threshold).mean() <= eps < 0.07 < (abs(math.sqrt(beta) * X_t) > threshold).mean()


LINE = np.linspace(-1, 1, 4001)[:, None]


def test_section_4_exponent_of_the_basis():
    """Section 4: the number of terms."""
    n = 10**4
    truth = bn.SplineDensity.from_function(bn.besov_target(1), 1, N=512)
    data = truth.sample(n, rng=0)
    with pytest.raises(ValueError, match="N"):
        bn.fit(data, [(-1, 1)], N=round(n ** (-1 / 3)))

    def error(N):
        return abs(bn.fit(data, [(-1, 1)], N=N).pdf(LINE) - truth.pdf(LINE)).mean()

    assert error(round(n ** (1 / 3))) < min(error(5), error(round(n ** (2 / 3))))


@pytest.mark.thorough
def test_section_5_3_noise_time_and_drift():
    """Section 5.3: the sampler."""
    beta = bn.Schedule("0.6 + 0.4*cos(t)")
    T = 10

    def final_variance(noise=2.0, score_time=lambda t: t, drift_time=lambda t: t):
        def rate(s, v):  # of a linear reverse process, for N(0, 1/4) data, at forward time T - s
            t = max(T - s, 0)
            pull = 1 / (1 - 0.75 * beta.mean_scale(score_time(t)) ** 2)
            return 2 * (beta.beta(drift_time(t)) - 2 * beta.beta(t) * pull) * v + noise * beta.beta(t)

        return integrate.solve_ivp(rate, (0, T), [1.0], rtol=1e-6).y[0, -1]

    assert final_variance() == pytest.approx(0.25, abs=1e-3)
    for printed in ({"noise": 1}, {"score_time": lambda t: T - t}, {"drift_time": lambda t: T - t}):
        assert abs(final_variance(**printed) - 0.25) > 0.05
    drawn = bn.sample(bn.GaussianMixture([1], [0], 0.25), 20_000, schedule=beta, rng=0, method="paper")
    assert drawn.var() == pytest.approx(0.25, rel=0.04)


def test_theorem_5_4_needs_two_dimensions():
    """Theorem 5.4: the dimension."""

    def w1(n, seed):
        model = bn.fit(UNIFORM.sample(n, rng=seed), [(-1, 1)], N=7)
        return abs(np.cumsum(model.pdf(LINE) - 0.5)).mean()

    few, many = (np.mean([w1(n, seed) for seed in range(8)]) for n in (100, 100_000))
    assert math.log(many / few, 1000) == pytest.approx(-1 / 2, abs=0.08)  # and not -2/3, for s = 1


@pytest.mark.thorough
def test_theorem_5_7_step():
    """Theorem 5.7: the step."""
    t_min = 0.25
    t_max = 4
    rate = 1000 ** (-1 / 3)

    def error(step):
        steps = math.ceil((t_max - t_min) / step)
        return bn.sampler_errors(
            UNIFORM, UNIFORM, steps, "uniform", t_min, t_max, method="paper"
        ).discretisation.tv

    assert error(t_min**1.5 * rate) < rate < error(t_min**-1.5 * rate)


def test_slides_sign_and_constant():
    """Slides: the likelihood identity."""
    data = bn.GaussianMixture([1], [0], 0.25)
    x = 0.3
    T = 5

    def integral(sign):
        def term(t):  # the score is -x / v, so SM_t has a closed form
            m2 = math.exp(-2 * t)
            v = 1 - 0.75 * m2
            return (m2 * x**2 + 1 - m2) / v**2 + sign * 2 / v

        return integrate.quad(term, 0, T)[0]

    printed = math.log(2 * math.pi * math.e * -math.expm1(-2 * T)) / 2
    true = -data.logpdf([[x]])[0]
    assert abs(integral(+1) + printed - true) > 10 and abs(integral(-1) + printed - true) > 4
    assert integral(-1) + printed + T == pytest.approx(true, abs=1e-4)
    assert -bn.log_likelihood(data, [[x]])[0] == pytest.approx(true, abs=1e-7)


@pytest.mark.thorough
def test_slides_hoelder_rate():
    """Slides: the Hölder rate."""
    truth = bn.SplineDensity.from_function(bn.besov_target(1), 1, N=512)

    def error(n, seed):
        model = bn.fit(truth.sample(n, rng=seed), [(-1, 1)])
        return abs(model.pdf(LINE) - truth.pdf(LINE)).mean()

    errors = [np.mean([error(n, seed) for seed in range(3)]) for n in (10**3, 10**5)]
    assert math.log(errors[1] / errors[0], 100) == pytest.approx(-1 / 3, abs=0.1)  # and not -2/3
