import math

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from bspline_nets.diffusion.formula import parse_formula
from bspline_nets.diffusion.vectorise import to_numpy

t = sympy.Symbol("t")


def function_of(text, *variables):
    return to_numpy(parse_formula(text, variables), variables)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*t^2", 2 * t**2),
        ("-t^2", -(t**2)),
        ("1 + t^2", 1 + t**2),
        ("2^3^2", 512),
        ("2^-t", 2**-t),
        ("t**3 - t - 1", t**3 - t - 1),
        ("0.1 + 19.9*t", (1 + 199 * t) / 10),
        ("1e-30", sympy.Rational(1, 10**30)),
        ("0.12345678901234567890123", sympy.Rational(12345678901234567890123, 10**23)),
        ("e^t * ln(t) + sin(pi*t)/2", sympy.exp(t) * sympy.log(t) + sympy.sin(sympy.pi * t) / 2),
        ("sqrt(t) + cos(pi)", sympy.sqrt(t) - 1),
        ("max(1, pi) + (1 < 2) + step(0)", sympy.pi + 2),
        ("  1 +\n t ", 1 + t),
        ("+".join(["t"] * 500), 500 * t),
    ],
)
def test_reads_mathematics_exactly(text, expected):
    assert parse_formula(text, ["t"]) == expected


@pytest.mark.parametrize(
    "name", ["sin", "cos", "tan", "exp", "log", "sqrt", "sinh", "cosh", "tanh", "atan", "erf"]
)
def test_smooth_functions(name):
    assert function_of(f"{name}(t)", "t")(0.7) == pytest.approx(getattr(math, name)(0.7), rel=1e-15)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("abs(x)", [1, 0, 1, 2]),
        ("sign(x)", [-1, 0, 1, 1]),
        ("step(x)", [0, 1, 1, 1]),
        ("x > 0", [0, 0, 1, 1]),
        ("x >= 1", [0, 0, 1, 1]),
        ("3*(-1 < x <= 1)", [0, 3, 3, 0]),
        ("min(x, 1, 2*x)", [-2, 0, 1, 1]),
        ("max(x, 0)^2", [0, 0, 1, 4]),
    ],
)
def test_kinks_and_indicators(text, expected):
    values = function_of(text, "x")([-1, 0, 1, 2, math.nan])
    np.testing.assert_array_equal(values, [*expected, math.nan])


def test_results_take_the_broadcast_shape():
    x1, x2 = np.arange(3.0)[:, None], np.arange(2.0)
    np.testing.assert_array_equal(
        function_of("pi", "x1", "x2")(x1, x2), np.full((3, 2), math.pi), strict=True
    )
    np.testing.assert_array_equal(function_of("x1 - 2*x2", "x1", "x2")(x1, x2), x1 - 2 * x2)


def test_undefined_values_are_quiet():
    np.testing.assert_array_equal(function_of("log(x)", "x")([-1, 0]), [math.nan, -math.inf])


def test_to_numpy_checks_its_variables():
    with pytest.raises(ValueError, match="uses t"):
        to_numpy(t, ["x"])
    with pytest.raises(TypeError, match="but got 2"):
        to_numpy(t, ["t"])(1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("2t", r"2\*t"),
        ("2(t + 1)", r"product with \*"),
        ("(1 + t", "brackets"),
        ("x + 1", "unknown name 'x'; use pi, e, t"),
        ("gamma(t)", "unknown function 'gamma'"),
        ("sin", "in brackets"),
        ("sin(t, 1)", "one argument"),
        ("max(t)", "two or more"),
        ("t # + 1", "no meaning"),
        ("t\N{SUPERSCRIPT TWO}", "ASCII"),
        ("0x10", "decimal"),
        ("t/0", "divides by zero"),
        ("sqrt(-1)", "not real"),
        ("9**9**9", "too large"),
        ("1e999999999", "too large"),
        ("1e-999999999", "too small"),
        ("((2*t)^1000)^1000", "too large"),
        ("exp(1e9*log(9))", "too large"),
        ("exp(exp(exp(exp(9))))", "too large"),
        ("atan(tan(1e308))", "write its value"),
        ("12^0.623456789", "fraction"),
        ("t+" * 5000 + "t", "shorten"),
        ("(" * 500 + "t" + ")" * 500, "nested"),
        ("-" * 1900 + "t", "nested"),
        ("t^" * 900 + "t", "nested"),
        *[
            (text, "not mathematics")
            for text in ("t.real", "t[0]", "'t'", "lambda: 1", "t == 1", "1j", "True")
        ],
    ],
    ids=lambda value: value[:24],
)
def test_refusals_give_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_formula(text, ["t"])


def test_code_is_never_run(tmp_path):
    marker = tmp_path / "marker"
    for text in (f"open({str(marker)!r}, 'w')", f"sin(__import__('pathlib').Path({str(marker)!r}).touch())"):
        with pytest.raises(ValueError, match="cannot read"):
            parse_formula(text, ["t"])
    assert not marker.exists()


def test_nested_functions_are_not_expanded():
    expected = 0.5
    for _ in range(8):
        expected = math.tanh(expected) ** 2 + 0.5
    assert function_of("tanh(" * 8 + "t" + ")^2 + t" * 8, "t")(0.5) == pytest.approx(expected)


def compound(parts):
    """Formulas, each with its value at t = 0.7."""
    return st.one_of(
        st.builds(lambda a, b: (f"({a[0]} - {b[0]})", a[1] - b[1]), parts, parts),
        st.builds(lambda a, b: (f"{a[0]}*{b[0]}", a[1] * b[1]), parts, parts),
        st.builds(lambda a, b: (f"{a[0]}/(1 + ({b[0]})^2)", a[1] / (1 + b[1] ** 2)), parts, parts),
        st.builds(lambda a: (f"tanh({a[0]})", math.tanh(a[1])), parts),
        st.builds(lambda a: (f"abs({a[0]})", abs(a[1])), parts),
    )


@given(st.recursive(st.sampled_from([("t", 0.7), ("1.5", 1.5), ("pi", math.pi)]), compound, max_leaves=8))
def test_agrees_with_float_arithmetic(case):
    text, value = case
    assert function_of(text, "t")(0.7) == pytest.approx(value, rel=1e-12, abs=1e-12)
