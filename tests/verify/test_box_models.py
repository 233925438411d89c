"""Taylor models in several variables, against mpmath."""

import math

import mpmath
import numpy as np
import pytest
from flint import arb, arb_series, fmpq
from hypothesis import given, settings, strategies as st
from patches import largest_miss

from bspline_nets.costs import TooCostly
from bspline_nets.verify.prove.targets.models import BoxModel, to_patch

# Each is one function, written for models and for mpmath.
FUNCTIONS = {
    "polynomial": (lambda x, y: (x - 2 * y) ** 5 - x * y + 3, lambda x, y: (x - 2 * y) ** 5 - x * y + 3),
    "quotient": (lambda x, y: (1 - x) / (y * y + 0.25), lambda x, y: (1 - x) / (y * y + 0.25)),
    "rationals": (lambda x, y: x * fmpq(1, 3) - y / 7 + 10**20, lambda x, y: x / 3 - y / 7 + 10**20),
    "gaussian": (lambda x, y: (-x * x * y).function("exp"), lambda x, y: mpmath.exp(-x * x * y)),
    "erfc": (lambda x, y: (x + y).compose(arb_series.erfc), lambda x, y: mpmath.erfc(x + y)),
    "root": (
        lambda x, y: (x * x + y * y + 1).function("sqrt") ** -3,
        lambda x, y: mpmath.sqrt(x * x + y * y + 1) ** -3,
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    corner=st.lists(st.floats(-3, 3), min_size=1, max_size=3),
    width=st.sampled_from([0, 1e-12, 1e-3, 0.1, 1]),
    order=st.integers(1, 8),
)
def test_a_model_holds_its_function(name, corner, width, order):
    on_models, on_numbers = FUNCTIONS[name]
    lo = np.array(corner)
    hi = lo + width
    variables = BoxModel.variables(lo, hi, order)
    model = on_models(variables[0], variables[-1])
    assert model.is_bounded or width == 1
    miss = largest_miss(to_patch([model]), lo, hi, order, lambda *x: on_numbers(x[0], x[-1]))
    assert miss <= model.remainder


@pytest.mark.parametrize("order", [1, 3, 6])
def test_the_remainder_falls_with_the_order_plus_one(order):
    def remainder(radius):
        x, y = BoxModel.variables(np.array([1, 2]) - radius, np.array([1, 2]) + radius, order)
        return (-x * x / y).function("exp").remainder

    assert math.log2(remainder(0.04) / remainder(0.02)) == pytest.approx(order + 1, abs=0.3)


def test_a_reciprocal_on_a_wide_box_is_nearly_sharp():
    lo, hi = np.array([1.0]), np.array([4.0])
    (x,) = BoxModel.variables(lo, hi, 8)
    miss = largest_miss(to_patch([1 / x]), lo, hi, 8, lambda x: 1 / x)
    assert miss <= (1 / x).remainder <= 20 * miss


def test_poles_and_overflow_give_unbounded_models():
    x, y = BoxModel.variables(np.array([-1.0, 1e200]), np.array([1.0, 2e200]), 4)
    failures = [1 / x, x.function("log"), x.compose(arb_series.inv), y * y, y * 1e200, y.function("exp")]
    failures += [x + math.nan, x * arb("nan"), x / 0, (1 / x) * 0.0, x.widened(math.nan)]
    patch = to_patch(failures)
    assert np.all(patch.remainders == math.inf)
    assert np.all(np.isfinite(patch.coefficients))


def test_underflow_is_covered():
    (x,) = BoxModel.variables(np.array([1e-200]), np.array([2e-200]), 3)
    values = (x * x * 1e200 * 1e200).range()
    assert values.low <= 1 and values.high >= 4


def test_a_square_is_known_not_to_be_negative():
    (x,) = BoxModel.variables(np.array([-1.0]), np.array([1.0]), 2)
    assert (x * x).range().low > -1e-14


def test_six_variables_of_order_ten():
    lo = np.linspace(1, 2, 6)
    hi = lo + 0.1
    model = sum(BoxModel.variables(lo, hi, 10)).function("log")
    assert model.remainder < 1e-14
    assert model.coefficients[0] == pytest.approx(math.log(9.3))


def test_too_many_terms_are_refused():
    with pytest.raises(TooCostly, match="lower the order"):
        BoxModel.variables(np.zeros(30), np.ones(30), 10)
