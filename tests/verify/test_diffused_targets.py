"""The proofs' true functions, against the package's closed forms and its quadrature, which share no code with them."""

import math

import mpmath
import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings, strategies as st

import bspline_nets as bn
from bspline_nets.diffusion.cut_kernels import Components
from bspline_nets.diffusion.predictions import QUANTITIES, Recipe
from bspline_nets.diffusion.tailed_spline import TailedSpline
from bspline_nets.formulas.balls import LEAST_BITS, working_precision
from bspline_nets.verify.prove.monomials import centre_and_radius, exponents
from bspline_nets.verify.prove.targets.diffused import DiffusedBSplineTarget, PredictionTarget
from bspline_nets.verify.prove.targets.diffused.rounded import exp_above

FLOAT_ERROR = 1e-11  # of the closed forms
GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 7)] * 2), axis=-1).reshape(-1, 2) * (1 - 1e-9)


def tailed():
    column = np.array([[0.5], [-1.0]])
    axes = np.array([[[1.0]], [[-1.0]]])
    tails = Components(np.array([0.1, 0.2]), axes, column, abs(column), 0 * column, np.full((2, 1), np.inf))
    return TailedSpline(bn.SplineDensity([1, 2, 4], degree=1), tails)


DENSITIES = {
    "curve": lambda: bn.SplineDensity.from_function("2 + sin(5*x)", N=24),
    "jump": lambda: bn.SplineDensity.from_function("jump", N=24),
    "gap": lambda: bn.SplineDensity([3, 0, 0, 0, 1], degree=0),
    "placed": lambda: bn.SplineDensity([1, 5, 0, 2, 9, 1, 1, 4, 3], degree=7, box=(20.1, 23.7)),
    "mixture": lambda: bn.GaussianMixture([1, 0, 3], [-2, 0, 1], [1e-6, 1, 4]),
    "many normals": lambda: bn.GaussianMixture(np.arange(1, 41), np.arange(40) / 4, 0.01),
    "tailed": tailed,
}
QUICK = ("jump", "mixture", "tailed")
SCHEDULES = [
    bn.Schedule(),
    bn.Schedule("1 + sin(3*t)/2", 1),
    bn.Schedule("ddpm"),
    bn.Schedule("cosine"),
    bn.Schedule("edm"),
    bn.Schedule("flow"),
    bn.Schedule.from_scales("1 - t^2", "sqrt(t)", 1),
]


def closed_forms(density, schedule, quantity="score"):
    def values(points):
        x = points[:, :1].copy()
        scales = schedule.scales(points[:, 1])
        weight = scales.sigma if quantity == "score" else np.ones(len(x))
        value = Recipe.of(quantity, schedule, points[:, 1], scales).applied_to(density.denoise(x, scales))
        return np.column_stack([weight, weight * value[:, 0], density.diffuse(x, scales)[0]])

    return values


def remainders_that_hold(target, truth, lo, hi, order):
    lo, hi = np.array(lo, float), np.array(hi, float)
    patch = target.patch(lo, hi, order)
    centre, radius = centre_and_radius(lo, hi)
    polynomials = (GRID[:, None] ** exponents(2, order)).prod(axis=2) @ patch.coefficients.T
    values = truth(centre + radius * GRID)
    assert (abs(polynomials - values) <= patch.remainders + FLOAT_ERROR * (1 + abs(values))).all()
    return patch.remainders


@pytest.mark.thorough
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in DENSITIES]
)
def test_patches_hold_the_score_and_the_density(name):
    density = DENSITIES[name]()
    schedule = bn.Schedule()
    target = PredictionTarget(density, schedule)
    truth = closed_forms(density, schedule)
    rng = np.random.default_rng(0)
    for t in (1e-7, 1e-3, 0.3, 40):
        m, sigma, _ = schedule.scales(t)
        for y, z in zip(density.sample(3, rng=rng)[:, 0], (0, -2, 6), strict=True):
            centre = np.array([m * y + sigma * z, t])
            radius = np.array([sigma, min(t, sigma / (1 + abs(y))) / 4])
            remainders_that_hold(target, truth, centre - radius, centre + radius, int(rng.integers(1, 13)))
            small = remainders_that_hold(target, truth, centre - radius / 20, centre + radius / 20, 6)
            assert small.max() < 1e-6


@pytest.mark.parametrize("schedule", SCHEDULES, ids=repr)
@pytest.mark.parametrize(
    "quantity", ["velocity", *(pytest.param(name, marks=pytest.mark.slow) for name in QUANTITIES[:-1])]
)
def test_every_schedule_and_quantity_up_to_the_last_time(schedule, quantity):
    density = DENSITIES["gap"]()
    target = PredictionTarget(density, schedule, quantity)
    truth = closed_forms(density, schedule, quantity)
    for lo, hi in [((0.8, 1e-4), (0.80001, 1.05e-4)), ((0.4, 0.97), (0.5, 1))]:
        assert remainders_that_hold(target, truth, lo, hi, 6).max() < 1e-4


@pytest.mark.parametrize(
    "density", [bn.GaussianMixture([1, 2], [0, 30], 1e4), bn.SplineDensity([1, 5, 2, 3], box=(-200, 200))]
)
def test_a_smooth_density_takes_boxes_far_wider_than_the_noise(density):
    truth = closed_forms(density, bn.Schedule())
    assert (
        remainders_that_hold(PredictionTarget(density, None), truth, (50, 1e-6), (70, 1.2e-6), 6).max() < 1e-7
    )


@settings(max_examples=15)
@given(
    k=st.integers(0, 4),
    place=st.floats(-1.2, 1),
    l=st.integers(0, 5),
    log_t=st.floats(-9, 1),
    z=st.floats(-8, 8),
    size=st.floats(0.01, 3),
    order=st.integers(1, 8),
)
def test_patches_hold_the_diffused_bspline(k, place, l, log_t, z, size, order):
    j = math.floor(place * 2**k)
    t = math.exp(log_t)
    m, sigma, _ = bn.Schedule().scales(t)
    x = m * place + sigma * z

    def truth(points):
        return bn.reference.diffused_bspline(k, [j], l, points[:, :1], points[:, 1], np.ones_like).value

    target = DiffusedBSplineTarget(k, j, l, None)
    remainders_that_hold(target, truth, (x, t), (x + size * sigma, t * (1 + size / 10)), order)


def test_the_remainder_falls_with_the_order_of_the_patch():
    target = DiffusedBSplineTarget(2, 0, 2, None)
    centre = np.array([0.3, 0.05])
    radius = np.array([0.02, 0.001])
    wide, narrow = (target.patch(centre - r, centre + r, 4).remainders for r in (radius, radius / 2))
    assert wide.max() < 1e-5
    assert (wide / narrow > 28).all()  # 2^5 in the limit


def test_balls_hold_the_integrals_of_a_cut_bspline():
    x, t = 0.9, 0.02
    with mpmath.workdps(30):
        m = mpmath.exp(-mpmath.mpf(t))
        sigma = mpmath.sqrt(1 - m**2)

        def integral(power):
            def integrand(y):  # N_1(2 y - 1) rises on [1/2, 1], and is cut there.
                return (2 * y - 1) * ((x - m * y) / sigma) ** power * mpmath.npdf(x, m * y, sigma)

            return mpmath.quad(integrand, [0.5, 1])

        for power, ball in enumerate(DiffusedBSplineTarget(1, 1, 1, None).balls(np.array([x, t]))):
            assert ball.contains(arb(str(integral(power))))
            assert ball.rad() < 1e-10


def test_the_bulk_and_the_norms_bound_the_tails():
    density = DENSITIES["mixture"]()
    law = PredictionTarget(density, None).law
    with working_precision(LEAST_BITS):
        intervals, outside = law.bulk(1e-6)
        assert law.norm(2) ** 2 > density.weights @ (density.means[:, 0] ** 2 + density.variances)
    lo, hi = np.min(intervals), np.max(intervals)
    true_outside = 0.75 * (mpmath.ncdf(lo, 1, 2) + mpmath.ncdf(-hi, -1, 2))
    assert float(true_outside) < outside < 1e-6


@given(st.floats(-800, 700))
def test_the_bound_on_the_exponential(x):
    assert arb(x).exp() < float(exp_above(x)) < 1.4 * math.exp(x) + 1e-300


@pytest.mark.parametrize(
    ("density", "schedule", "message"),
    [
        (bn.toy("ring"), None, "in one dimension"),
        (bn.GaussianMixture(np.ones(300), np.arange(300)), None, "up to 200 normal laws"),
        (bn.GaussianMixture([1], [0]), bn.Schedule.from_betas([0.1, 0.2]), "needs formulas"),
        (bn.GaussianMixture([1], [0]).rotated([[-1.0]]), None, "RotatedDensity"),
    ],
)
def test_what_has_no_formula_is_refused(density, schedule, message):
    with pytest.raises(ValueError, match=message):
        PredictionTarget(density, schedule)
