"""A schedule's float64 and exact methods, against betas whose integrals are known."""

import math
import pickle

import flint
import mpmath as mp
import numpy as np
import pytest
import sympy
from gmpy2 import mpq
from hypothesis import given, strategies as st

from bspline_nets.diffusion.schedule import Schedule, as_schedule

T = sympy.Symbol("t")
# Each beta, with its integral.
INTEGRALS = {
    "0.25": lambda t: t / 4,
    "1 + sin(t)/2": lambda t: t + (1 - mp.cos(t)) / 2,
    "0.6+0.4*cos(t)": lambda t: (3 * t + 2 * mp.sin(t)) / 5,
    "2 - exp(-t)": lambda t: 2 * t + mp.expm1(-t),
    "1 + 1/(1+t^2)": lambda t: t + mp.atan(t),
    "1+tanh(5*(t-1))/2": lambda t: t + mp.log(mp.cosh(5 * (t - 1)) / mp.cosh(5)) / 10,
    "1 + t/(1+t)": lambda t: 2 * t - mp.log1p(t),
    "1 + t*exp(-t)": lambda t: t + 1 - (1 + t) * mp.exp(-t),
}
SCHEDULES = {formula: Schedule(formula) for formula in INTEGRALS}
LINEAR = Schedule("0.1 + 19.9*t", t_max=1)
EVERY_FUNCTION = "9 + tan(t/4) + log(2+t)*sinh(t) - atan(t)/cosh(t) + erf(t) + sqrt(1+t) + (1+t)^(1/3) + 2^-t"

each_formula = pytest.mark.parametrize("formula", INTEGRALS)
starts = st.integers(0, 3000).map(lambda n: mpq(n, 300))


def real(number):
    return mp.mpf(int(number.numerator)) / int(number.denominator)


@pytest.mark.parametrize(
    ("beta", "t_max", "message"),
    [
        ("0.1 + 19.9*t", math.inf, "give a finite t_max"),
        ("exp(-t)", math.inf, "give a finite t_max"),
        ("1/(1+t)", math.inf, "give a finite t_max"),
        ("1 + log(1+t)", math.inf, "give a finite t_max"),
        ("1 - t/1e9", math.inf, "give a finite t_max"),
        ("sin(t)", 4, "must be positive"),
        ("t*(t - 1e-3)", 1, "negative just after t = 0"),
        ("t*(t - 1e-3)^2", 1, "zero near t = 0.001"),
        ("t^13", 1, "at least as fast as t"),
        ("-1", math.inf, "is -1"),
        (0, 1, "must be positive"),
        (math.nan, 1, "nan"),
        ("abs(t-1)+1", math.inf, "abs is not analytic"),
        ("1 + (t > 1)", 2, "comparison is not analytic"),
        ("sqrt(t)+1", math.inf, "not analytic at t = 0"),
        ("1 + tan(t)^2", 2, "not analytic near t = 1.5707"),
        ("1 + sin(t)", math.inf, "zero near t = 4.712"),
        ("1 - 1.001*exp(-1e12*(t - 1234.567)^2)", math.inf, "t = 1234.567"),
        ("exp(exp(t))", 100, "between"),
        ("1 + x", 1, "unknown name"),
        (1, 0, "t_max must be positive"),
        (1, math.nan, "t_max must be positive"),
    ],
)
def test_refusals_give_the_cause(beta, t_max, message):
    with pytest.raises(ValueError, match=message):
        Schedule(beta, t_max)


def test_a_dip_that_stays_positive_is_accepted():
    low, _ = Schedule("t^2 - 2*t + 1 + 1e-12", t_max=3).bounds(mpq(0), mpq(3))
    assert 0.9e-12 < low <= mpq(1, 10**12)


def test_is_an_immutable_value():
    assert len({Schedule("sin(t)*0.5 + 1"), SCHEDULES["1 + sin(t)/2"]}) == 1
    assert Schedule(0.25) == Schedule("1/4") != Schedule("1/4", t_max=1)
    assert pickle.loads(pickle.dumps(LINEAR)) == Schedule(LINEAR.formula, LINEAR.t_max) == LINEAR
    assert repr(LINEAR) == "Schedule('0.1 + 19.9*t', t_max=1.0)"
    with pytest.raises(AttributeError):
        LINEAR.t_max = 2


def test_as_schedule():
    assert as_schedule(None) == as_schedule("1") == as_schedule(np.float64(1)) == Schedule()
    assert as_schedule(LINEAR) is LINEAR
    with pytest.raises(TypeError, match="number or a formula"):
        as_schedule(np.sin)


@each_formula
def test_float_methods(formula):
    schedule = SCHEDULES[formula]
    t = np.geomspace(1e-14, 50, 200)
    with mp.workdps(50):
        exact = [INTEGRALS[formula](mp.mpf(time)) for time in t]
        beta = [float(mp.diff(INTEGRALS[formula], time)) for time in t[::20]]
        m = np.array([float(mp.exp(-level)) for level in exact])
        sigma = [float(mp.sqrt(-mp.expm1(-2 * level))) for level in exact]
    levels = np.array(exact, dtype=float)
    np.testing.assert_allclose(schedule.beta(t[::20]), beta, rtol=1e-15)
    np.testing.assert_allclose(schedule.integral(t), levels, rtol=1e-15)
    np.testing.assert_allclose(schedule.noise_scale(t), sigma, rtol=1e-15)
    assert (np.abs(schedule.mean_scale(t) / m - 1) <= 1e-15 * np.maximum(1, levels)).all()


@each_formula
def test_the_scales_agree_by_every_route(formula):
    schedule = SCHEDULES[formula]
    t = np.geomspace(1e-14, 50, 20)
    scales = schedule.scales(t)
    np.testing.assert_array_equal(schedule.noise_scale(t), scales.sigma)
    log_tau = schedule.log_tau(t)
    np.testing.assert_allclose(np.exp(log_tau), scales.tau, rtol=1e-13)
    np.testing.assert_allclose(schedule.scales_at(log_tau), scales, rtol=1e-13)
    np.testing.assert_allclose([schedule.time_of(value) for value in log_tau], t, rtol=1e-13)


def test_a_narrow_spike_is_integrated():
    spike = Schedule("1 + 1e6*exp(-1e12*(t - 1.3)^2)")
    assert spike.integral(2.0) == pytest.approx(2 + math.sqrt(math.pi), rel=1e-15)


def test_values_do_not_depend_on_earlier_calls():
    fresh, used = Schedule("1 + sin(3*t)/2"), Schedule("1 + sin(3*t)/2")
    used.integral(40.0)
    t = np.linspace(0, 5, 101)
    assert [fresh.integral(time) for time in t] == list(used.integral(t))


@pytest.mark.parametrize("formula", ["0.25", "1 + sin(t)/2"])
def test_shapes_and_extreme_times(formula):
    schedule = SCHEDULES[formula]
    t = [[0.0, math.nan], [1e300, math.inf]]
    np.testing.assert_array_equal(schedule.mean_scale(t), [[1, math.nan], [0, 0]])
    np.testing.assert_array_equal(schedule.noise_scale(t), [[0, math.nan], [1, 1]])
    assert math.isnan(schedule.beta(math.nan))
    assert schedule.integral([]).shape == (0,)


@pytest.mark.parametrize("method", ["beta", "integral", "mean_scale", "noise_scale"])
@pytest.mark.parametrize("t", [-0.5, 1.5])
def test_times_out_of_range(method, t):
    with pytest.raises(ValueError, match=f"t = {t} is outside"):
        getattr(LINEAR, method)([0.5, t])


@each_formula
@given(exponent=st.floats(-14, 2))
def test_time_at_inverts_the_integral(formula, exponent):
    schedule = SCHEDULES[formula]
    level = 10.0**exponent
    assert schedule.integral(schedule.time_at(level)) == pytest.approx(level, rel=2e-15, abs=0)


def test_time_at_the_ends():
    assert (LINEAR.time_at(0), LINEAR.time_at(11), LINEAR.time_at(math.inf)) == (0, 1, 1)
    assert Schedule(2, t_max=3).time_at(100) == 3
    with pytest.raises(ValueError, match="level is -1"):
        LINEAR.time_at(-1)


@each_formula
@given(lo=starts, width=starts)
def test_bounds_hold_and_are_tight(formula, lo, width):
    schedule = SCHEDULES[formula]
    low, high = schedule.bounds(lo, lo + width)
    values = schedule.beta(np.linspace(float(lo), float(lo + width), 1001))
    assert 0.95 * values.min() <= low <= values.min() * (1 + 1e-15)
    assert 1.05 * values.max() >= high >= values.max() * (1 - 1e-15)


@pytest.mark.parametrize("formula", [*INTEGRALS, EVERY_FUNCTION, "1 + pi*t^2"])
def test_taylor_matches_sympy(formula):
    schedule = Schedule(formula, t_max=2)
    derivative = schedule.expression
    for i, coefficient in enumerate(schedule.taylor(mpq(2, 3), 6, bits=300)):
        exact = derivative.evalf(120, subs={T: sympy.Rational(2, 3)}) / math.factorial(i)
        assert abs(sympy.Rational(str(coefficient)) - exact) <= sympy.Rational(1, 2**300)
        derivative = derivative.diff(T)


def test_taylor_keeps_zeros_and_polynomials_exact():
    assert SCHEDULES["1+tanh(5*(t-1))/2"].taylor(mpq(1), 41, bits=200)[2::2] == [0] * 20
    assert SCHEDULES["1 + 1/(1+t^2)"].taylor(mpq(0), 6, bits=50) == [2, 0, -1, 0, 1, 0]
    assert LINEAR.taylor(mpq(1, 3), 3, bits=1) == [mpq(101, 15), mpq(199, 10), 0]
    assert LINEAR.exact_integral(mpq(1, 3), bits=1) == mpq(41, 36)
    assert LINEAR.integral_remainders(mpq(0), mpq(1), 3)[2:] == [-math.inf] * 2


def test_taylor_to_5000_bits():
    coefficients = SCHEDULES["1 + sin(t)/2"].taylor(mpq(7, 3), 700, bits=5000)
    with mp.workprec(5100):
        for i in (1, 2, 300, 699):
            exact = mp.sin(mp.mpf(7) / 3 + i * mp.pi / 2) / 2 / mp.factorial(i)
            assert abs(real(coefficients[i]) - exact) <= mp.mpf(2) ** -5000


@each_formula
@pytest.mark.parametrize("t", [mpq(0), mpq(1, 10**20), mpq(22, 7), mpq(301, 3)])
def test_exact_integral(formula, t):
    with mp.workprec(500):
        error = real(SCHEDULES[formula].exact_integral(t, 400)) - INTEGRALS[formula](real(t))
        assert abs(error) <= mp.mpf(2) ** -400


@pytest.mark.parametrize("formula", list(INTEGRALS)[1:])
@pytest.mark.parametrize("lo", [mpq(0), mpq(9, 10), mpq(5)])
def test_remainders_hold_and_are_tight(formula, lo):
    schedule = SCHEDULES[formula]
    h = mpq(1, 8)
    count = 200
    bounds = schedule.integral_remainders(lo, lo + h, count)
    with mp.workprec(2600):
        left = INTEGRALS[formula](real(lo + h)) - INTEGRALS[formula](real(lo))
        errors = []
        for i, coefficient in enumerate(schedule.taylor(lo, count + 1, bits=2500)):
            errors.append(float(mp.log(abs(left), 2)))
            left -= real(coefficient * h ** (i + 1) / (i + 1))
    slack = np.subtract(bounds, errors)
    assert slack.min() >= 0
    assert np.median(slack) <= 1
    assert slack[-4:].min() <= 2


@pytest.mark.parametrize("formula", ["1 + 1/(1+t^2)", "1 + atan(t)", "sqrt(1+t)", "1 + log(1+t)"])
def test_no_remainder_bound_past_the_radius_of_convergence(formula):
    schedule = Schedule(formula, t_max=2)
    assert schedule.integral_remainders(mpq(0), mpq(101, 100), 5) == [math.inf] * 6
    assert schedule.integral_remainders(mpq(0), mpq(1, 2), 50)[-1] < -50


def test_exact_methods_check_their_arguments():
    with pytest.raises(ValueError, match="lo <= hi"):
        LINEAR.bounds(mpq(1), mpq(0))
    with pytest.raises(ValueError, match="outside"):
        LINEAR.exact_integral(mpq(2), 10)
    with pytest.raises(ValueError, match="at least 0"):
        LINEAR.taylor(mpq(0), -1, 10)
    assert Schedule(2, t_max=0.3).exact_integral(mpq(3, 10), 10) == mpq(3, 5)


def test_flint_context_is_restored():
    before = flint.ctx.prec, flint.ctx.cap
    schedule = Schedule("2 + cos(t)")
    schedule.taylor(mpq(1), 30, 500)
    schedule.exact_integral(mpq(1), 500)
    with pytest.raises(ValueError, match="positive"):
        Schedule("cos(t)")
    assert (flint.ctx.prec, flint.ctx.cap) == before


def test_a_removable_singularity_is_analytic():
    schedule = Schedule("2 + sin(t)/t + t/(exp(t) - 1)", t_max=5)
    true = mp.quad(lambda t: 2 + mp.sinc(t) + t / mp.expm1(t), [0, 3])
    assert schedule.integral(3.0) == pytest.approx(float(true), rel=1e-13)
    assert float(schedule.exact_integral(mpq(3), 60)) == pytest.approx(float(true), rel=1e-13)


@pytest.mark.parametrize("beta", ["1 + sin(t + 1)/(t + 1)", "1 + tanh(t + 1)/(t + 1)"])
def test_a_quotient_that_is_never_0_over_0_keeps_its_tail(beta):
    assert Schedule(beta).beta(1e9) == pytest.approx(1)


def test_beta_has_a_value_where_a_part_of_it_overflows():
    assert Schedule("exp(t)/(1 + exp(t))", t_max=800).beta([0, 800]).tolist() == [0.5, 1]


def test_ddpm_s_schedule_ends_at_ddpm_s_mean_scale():
    discrete = np.sqrt(np.prod(1 - np.linspace(1e-4, 0.02, 1000)))
    assert Schedule("0.05 + 9.95*t", t_max=1).mean_scale(1) == pytest.approx(discrete, rel=0.04)
