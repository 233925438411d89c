"""`certify` on networks with several inputs, and on those with too many pieces to follow."""

import numpy as np
import pytest
import sympy

import bspline_nets as bn
from bspline_nets.compact import Builder, divide, dot
from bspline_nets.verify.prove import branching
from bspline_nets.verify.prove.targets.diffused import DiffusedBSplineTarget

SQUARE = [(-1, 1), (-1, 1)]


def monomial_formula(powers):
    return "*".join(f"x{axis + 1}^{power}" for axis, power in enumerate(powers))


def perceptron(*widths):
    rng = np.random.default_rng(0)
    shapes = zip(widths[1:], widths, strict=False)
    return bn.Network([(rng.normal(0, (2 / n) ** 0.5, (m, n)), rng.normal(0, 0.3, m)) for m, n in shapes])


def sampled_error(net, function, box):
    x = np.random.default_rng(1).uniform(*np.transpose(box), (20_000, len(box)))
    return abs(net(x)[:, 0] - function(*x.T)).max()


@pytest.mark.parametrize("construction", [bn.paper, bn.compact])
def test_a_product_of_two_attains_its_known_error(construction):
    found = bn.certify(construction.product(2, 1, 1e-6), "x1*x2", SQUARE)
    assert 0.999 * 4.0**-10 <= found.lower <= 4.0**-10 <= found.upper <= 1.001 * 4.0**-10
    assert len(found.at) == 2 and 0 < found.rounding < 1e-12


@pytest.mark.thorough
@pytest.mark.parametrize("construction", [bn.paper, bn.compact])
@pytest.mark.parametrize(("powers", "C"), [([1] * 8, 1.3), ([3, 2, 3], 1), ([2, 1, 1, 1, 1, 1, 1], 2)])
def test_a_saved_monomial_of_eight_factors_meets_eps(construction, powers, C, tmp_path):
    construction.monomial(powers, C, 1e-6).save(tmp_path / "net.npz", kind="layers")
    net = bn.load(tmp_path / "net.npz")
    box = [(-C, C)] * len(powers)
    found = bn.certify(net, monomial_formula(powers), box, goal=1e-6)
    sampled = sampled_error(net, lambda *x: np.prod(np.transpose(x) ** np.array(powers), axis=1), box)
    assert 0 < sampled <= found.upper <= 1e-6


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("lemma", "formula"),
    [("F.7", "1/x"), ("F.8", "x^-3"), ("F.10", "exp(-x^2/2)"), ("noise_scale", "sqrt(1 - exp(-2x))")],
)
def test_literal_gadgets_meet_their_default_eps(lemma, formula):
    net = bn.verify.build(lemma, "least")
    eps = net.about.parameters["eps"]
    found = bn.certify(net, formula, net.about.domain, goal=eps)
    assert 0 < found.lower <= found.upper <= eps


def test_dot_and_divide_as_two_outputs():
    box = [(-1, 1), (0.1, 1)]
    builder = Builder(*box)
    x = builder.inputs
    net = builder.network(dot(x, x[::-1], 1e-4), divide(x[0], x[1], 1e-3, bound=4))
    found = bn.certify(net, ["2 x1 x2", "min(4, max(-4, x1/x2))"], box, goal=1e-3)
    assert 1e-4 < found.lower <= found.upper <= 1e-3
    assert bn.certify(net, "2 x1 x2; x1/x2", box).lower > 5.9


def test_teeth_are_followed_where_their_heights_add_up_to_too_much():
    formula = "sin(3*x1 + x2^2)"
    net = bn.compact.approximate(formula, SQUARE, 1e-2)
    found = bn.certify(net, formula, SQUARE)
    assert sampled_error(net, lambda x, y: np.sin(3 * x + y**2), SQUARE) <= found.upper <= 1.01 * found.lower
    assert found.upper <= 1e-2


def test_a_perceptron_is_enclosed_tightly():
    net = perceptron(2, 64, 64, 64, 1)
    found = bn.certify(net, "sin(3 x1) x2", SQUARE)
    assert sampled_error(net, lambda x, y: np.sin(3 * x) * y, SQUARE) <= found.upper <= 1.05 * found.lower
    x, y = found.at
    assert abs(net([found.at])[0, 0] - np.sin(3 * x) * y) == pytest.approx(found.lower)


def test_a_spike_that_no_sample_meets_is_found():
    spike = "exp(-1e14 ((x1 - 0.3)^2 + (x2 - 0.61)^2))"
    found = bn.certify(bn.compact.product(2, 1, 1e-6), f"x1*x2 + {spike}", SQUARE)
    assert 0.9 < found.lower <= found.upper < 1.1 and found.at == pytest.approx((0.3, 0.61), abs=1e-6)


def test_a_recorded_eps_is_not_trusted():
    coarse = bn.compact.product(2, 1, 1e-2)
    net = bn.Network.from_graph(coarse.graph, bn.compact.product(2, 1, 1e-6).about)
    assert bn.certify(net, "x1*x2", SQUARE).upper >= 4.0**-4


def test_an_exact_network_has_the_bound_zero():
    assert bn.certify(bn.identity(2, 3), sympy.symbols("x1 x2"), [(-1e300, 1e300)] * 2).upper == 0


def test_an_input_may_be_held_fixed():
    found = bn.certify(bn.compact.product(3, 1, 1e-4), "x1*x2*x3", [(-1, 1), (0.3, 0.3), (-1, 1)], goal=1e-4)
    assert found.at[1] == 0.3 and found.upper <= 1e-4


def test_a_hopeless_proof_is_refused_by_its_forecast(monkeypatch):
    monkeypatch.setattr(branching, "_SPARE_WORK", 1e8)
    with pytest.raises(bn.TooCostly, match=r"would need over .* cells"):
        bn.certify(perceptron(20, 32, 32, 1), "0", [(-1, 1)] * 20)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("target", "box", "error", "message"),
    [
        ("x1", (0, 1), ValueError, "2 inputs, so the box must list a pair"),
        ("x1", [(0, 1), (1, 0)], ValueError, "lo <= hi"),
        ("x1", [(0, 1), (0, np.inf)], ValueError, "finite"),
        ("x1; x2", SQUARE, ValueError, "1 output, but the target has 2"),
        ("x3", SQUARE, ValueError, "x3"),
        (sympy.Symbol("y"), SQUARE, ValueError, "the inputs are x1, x2"),
        (np.sin, SQUARE, TypeError, "as a formula"),
        ("log(x1)", SQUARE, ValueError, "undefined at"),
        ("1/(x1 + x2 - 0.3)", SQUARE, ValueError, "undefined"),
        ("abs(1/(x1 - 0.3))/10^160", SQUARE, ValueError, "undefined"),
        ("x1", [(-1e300, 1e300)] * 2, bn.TooCostly, "smaller box"),
    ],
)
def test_bad_input_names_its_cause(target, box, error, message):
    with pytest.raises(error, match=message):
        bn.certify(perceptron(2, 8, 1), target, box)


def test_too_many_inputs_are_refused():
    with pytest.raises(bn.TooCostly, match="fewer inputs"):
        bn.certify(perceptron(200, 2, 1), "0", [(-1, 1)] * 200)


@pytest.mark.slow
@pytest.mark.parametrize("construction", ["compact", "least"])
def test_the_diffused_bspline_meets_eps_on_a_part_of_its_range(construction):
    net = bn.verify.build("B.3", construction)
    found = bn.certify(
        net, DiffusedBSplineTarget(2, 0, 2, bn.Schedule()), [(0.2, 0.4), (0.02, 0.04)], goal=1e-3
    )
    assert 0 < found.lower <= found.upper <= 1e-3
