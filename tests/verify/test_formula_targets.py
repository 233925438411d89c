"""Formulas as targets, against mpmath."""

import math

import mpmath as mp
import numpy as np
import pytest
import sympy
from hypothesis import given, settings, strategies as st
from patches import largest_miss

from bspline_nets.formulas.parsing import parse_formula
from bspline_nets.formulas.vocabulary import DEFINITIONS, FUNCTIONS
from bspline_nets.verify.prove.targets.formulas import FormulaTarget


def target_of(*texts, names=("x",)):
    return FormulaTarget([parse_formula(text, names) for text in texts], names)


def remainder(text, lo, hi, order=4):
    return target_of(text).patch(np.array([float(lo)]), np.array([float(hi)]), order).remainders[0]


# Each is a formula's text, and the same function for mpmath. All have a value everywhere.
UNARY = {
    "sin({})": mp.sin,
    "cos({})": mp.cos,
    "tanh({})": mp.tanh,
    "atan({})": mp.atan,
    "erf({})": mp.erf,
    "abs({})": abs,
    "sign({})": mp.sign,
    "({} > 0)": lambda u: mp.mpf(u > 0),
    "({} >= 0)": lambda u: mp.mpf(u >= 0),
    "({})^3": lambda u: u**3,
    "sqrt(abs({}))": lambda u: mp.sqrt(abs(u)),
    "cbrt({})": lambda u: mp.sign(u) * mp.cbrt(abs(u)),
    "exp(-({})^2)": lambda u: mp.exp(-u * u),
    "log(1 + ({})^2)": lambda u: mp.log1p(u * u),
    "1/(0.125 + ({})^2)": lambda u: 1 / (0.125 + u * u),
    "sigmoid({})": lambda u: 1 / (1 + mp.exp(-u)),
}
BINARY = {
    "({} + {})": mp.fadd,
    "({} - {})": mp.fsub,
    "({} * {})": mp.fmul,
    "min({}, {})": min,
    "max({}, {})": max,
}
LEAVES = st.sampled_from(
    [("x1", lambda x, y: x), ("x2", lambda x, y: y), ("(3*x1 - 0.75)", lambda x, y: 3 * x - 0.75)]
)


def applied(table, pattern, *operands):
    text = pattern.format(*(text for text, _ in operands))
    return text, lambda x, y: table[pattern](*(function(x, y) for _, function in operands))


def formulas(depth):
    if depth == 0:
        return LEAVES
    smaller = formulas(depth - 1)
    unary = st.builds(applied, st.just(UNARY), st.sampled_from(list(UNARY)), smaller)
    binary = st.builds(applied, st.just(BINARY), st.sampled_from(list(BINARY)), smaller, smaller)
    return st.one_of(unary, binary, LEAVES)


ENDS = st.one_of(st.sampled_from([0.0, 0.25, -1.0]), st.integers(-3000, 3000).map(lambda k: k / 1000))
WIDTHS = st.sampled_from([0, 1e-9, 0.01, 0.25, 1, 4])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(formulas(3), st.tuples(ENDS, ENDS), st.tuples(WIDTHS, WIDTHS), st.integers(1, 6))
def test_patches_and_balls_hold_a_random_formula(formula, corner, widths, order):
    text, function = formula
    target = target_of(text, names=("x1", "x2"))
    lo = np.array(corner)
    hi = lo + widths
    patch = target.patch(lo, hi, order)
    assert largest_miss(patch, lo, hi, order, function) <= patch.remainders[0] < math.inf

    (ball,) = target.balls(lo)
    with mp.workprec(1200):
        middle, radius = (mp.ldexp(*map(int, part.man_exp())) for part in (ball.mid(), ball.rad()))
        assert abs(function(*map(mp.mpf, corner)) - middle) <= radius + mp.mpf("1e-300")


@pytest.mark.parametrize("name", sorted({*FUNCTIONS, *DEFINITIONS} - {"min", "max"}))
def test_every_function_is_tight_where_it_is_smooth(name):
    centre = 1.5 if name == "acosh" else 0.5
    target = target_of(f"{name}(x)")
    patch = target.patch(np.array([centre - 0.01]), np.array([centre + 0.01]), 6)
    assert patch.remainders[0] < 1e-10
    assert patch.coefficients[0].sum() == pytest.approx(target(np.array([[centre + 0.01]]))[0, 0], abs=1e-10)


@pytest.mark.parametrize(
    ("text", "function", "left", "size"),
    [
        ("abs(x)", abs, -1, lambda h: h),
        ("max(x, sin(2x))", lambda x: max(x, mp.sin(2 * x)), -1, lambda h: h),
        ("sqrt(x)", mp.sqrt, 0, math.sqrt),
        ("sqrt(x - x^2)", lambda x: mp.sqrt(x - x * x), 0, math.sqrt),
        ("x^(1/3)", mp.cbrt, 0, math.cbrt),
        ("x*log(x)", lambda x: x * mp.log(x) if x else 0, 0, lambda h: -h * math.log(h)),
        ("x*sin(1/x)", lambda x: x * mp.sin(1 / x) if x else 0, 0, lambda h: 1.01 * h),
        ("exp(-1/x^2)", lambda x: mp.exp(-1 / x**2) if x else 0, -1, lambda h: 1e-40),
        ("sin(x)/x", mp.sinc, -1, lambda h: h**5 + 1e-14),
        ("(exp(x) - 1)/x", lambda x: mp.expm1(x) / x if x else 1, 0, lambda h: h**5 + 1e-14),
        ("(x > 0)*sqrt(x)", lambda x: mp.sqrt(max(x, 0)), -1, math.sqrt),
        ("step(x)", lambda x: 1, 0, lambda h: 1e-15),
    ],
)
def test_the_remainder_shrinks_at_a_singular_point(text, function, left, size):
    for h in (0.1, 1e-4, 1e-12):
        lo, hi = np.array([left * h]), np.array([h])
        patch = target_of(text).patch(lo, hi, 4)
        assert largest_miss(patch, lo, hi, 4, function) <= patch.remainders[0] <= size(h)


@pytest.mark.parametrize(
    ("text", "point"), [("1/x", 0), ("log(x)", 0), ("sqrt(x)", -1), ("sin(sqrt(x))", -1), ("asin(x)", 2)]
)
def test_no_bound_is_given_where_there_is_no_value(text, point):
    assert remainder(text, point - 0.5, point + 1.5) == math.inf
    assert remainder(text, point - 1.5, point + 0.5) == math.inf
    assert not target_of(text).balls(np.array([float(point)]))[0].is_finite()
    assert not np.isfinite(target_of(text)(np.array([[point]])))


def test_zero_over_zero_has_no_value_unless_a_switch_is_off():
    target = target_of(
        "x1/(x1 + x2)", "x1*sqrt(x2 - 1)", "(x1 > 0)/x2", "max(x1 - 1, 0)^2*log(x2)", names=("x1", "x2")
    )
    assert [ball.is_finite() for ball in target.balls(np.zeros(2))] == [False, False, True, True]


def test_a_value_may_pass_float64s_range_on_the_way():
    assert remainder("sigmoid(2000*x)", -1, -0.5) < 1e-290
    assert remainder("log(exp(x))", 1000, 1001) < 0.51
    assert target_of("log(exp(x))")(np.array([[1000.0]])) == 1000


def test_a_kink_in_one_term_leaves_the_others_smooth():
    assert remainder("exp(x) + abs(x)/10^6", -0.1, 0.1, order=8) < 1e-7


def test_each_expression_has_its_row():
    target = target_of("x1*x2", "2", "1/x1", names=("x1", "x2"))
    patch = target.patch(np.array([-1.0, 2.0]), np.array([1.0, 4.0]), 2)
    assert patch.coefficients[:2] == pytest.approx(np.array([[0, 3, 0, 0, 1, 0], [2, 0, 0, 0, 0, 0]]))
    assert patch.remainders == pytest.approx([0, 0, math.inf], abs=1e-14)
    assert target(np.array([[2.0, 3.0]])).tolist() == [[6, 2, 0.5]]


def test_sympys_own_expressions():
    x = sympy.Symbol("x", real=True)
    target = FormulaTarget([0.1 * x**2.0 + sympy.Heaviside(x + 3)], ["x"])
    assert float(target.balls(np.array([-3.0]))[0]) == pytest.approx(1.4)
    for unknown in (sympy.gamma(x), sympy.EulerGamma * x, sympy.I * x):
        with pytest.raises(ValueError, match="cannot bound"):
            FormulaTarget([unknown], ["x"])
    with pytest.raises(ValueError, match="uses x"):
        FormulaTarget([x], ["x1"])
