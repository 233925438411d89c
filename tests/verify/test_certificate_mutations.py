"""Certificates stay true when a weight is changed, and the two methods of proof agree for one input."""

from collections import Counter

import mutations
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from oracles import forward, layer_lists

import bspline_nets as bn
from bspline_nets.verify.prove.one_input import exact_enclosure
from bspline_nets.verify.prove.targets.formulas import FormulaTarget

QUICK_WORK = 5e9


def outcomes(names, seeds, work):
    results = [mutations.trial(name, seed, work) for name in names for seed in seeds]
    assert [note for outcome, note in results if outcome == "wrong"] == []
    return Counter(outcome for outcome, _ in results)


@pytest.mark.thorough
def test_each_network_keeps_a_true_certificate_when_a_weight_changes():
    counts = outcomes(mutations.CASES, [2, 3], QUICK_WORK)
    assert counts["useful"] >= 0.75 * counts.total()


@pytest.mark.slow
@pytest.mark.parametrize("name", mutations.CASES)
def test_many_changes_of_one_network(name):
    counts = outcomes([name], range(4, 29), mutations.WORK)
    assert counts["useful"] >= mutations.LEAST_USEFUL_SHARE * counts.total()


@pytest.mark.parametrize("shift", [0.01, 0.3])
def test_an_accumulator_that_clips_is_noticed(shift):
    # One change seldom does this. The two cancel, but for the ReLUs that the running sum passes through.
    layers = list(bn.compact.product(2, 1, 1e-3).layers())
    *_, first_bias = (b for _, b in layers if b.max() > 0)  # The running sum starts from this bias.
    first_bias[first_bias.argmax()] -= shift
    _, last_bias = layers[-1]
    last_bias += shift
    net = bn.Network(layers)
    assert forward(layers, [[0.5, 0.5]]) == pytest.approx(0.25, abs=1e-3)
    clipped = forward(layers, [[1, -1]])[0, 0] + 1
    assert shift / 2 < clipped <= bn.certify(net, "x1*x2", [(-1, 1)] * 2).upper < 2 * shift


@pytest.mark.parametrize(("end", "factor"), [("upper", 0.9), ("lower", 1.1)])
def test_a_trial_notices_a_wrong_end(end, factor, monkeypatch):
    certify = bn.certify

    def spoilt(*arguments):
        found = certify(*arguments)
        return found._replace(**{end: factor * getattr(found, end)})

    monkeypatch.setattr(bn, "certify", spoilt)
    assert mutations.trial("perceptron", 0)[0] == "wrong"


def assert_methods_agree(net, formula, lo, hi, looseness):
    formula = sympy.sympify(formula)
    by_pieces = exact_enclosure(net, [formula], lo, hi)
    by_cells = bn.certify(net, FormulaTarget([formula], ["x"]), (lo, hi))
    assert by_cells.lower <= by_pieces.upper
    assert by_pieces.lower <= by_cells.upper <= looseness * by_pieces.upper


@pytest.mark.parametrize(
    ("build", "formula", "lo", "hi"),
    [
        (lambda: bn.compact.monomial([3], 2, 1e-3), "x**3", -2, 2),
        (lambda: bn.compact.monomial([3], 2, 1e-3), "x**3", -3, 2.5),
        (lambda: bn.compact.reciprocal(1e-2), "1/x", 1e-2, 1e2),
        (lambda: bn.paper.monomial([3], 1, 1e-2), "x**3", -1, 1),
        (lambda: bn.paper.gaussian(1, 0.02), "exp(-x**2/2)", -1, 1),
    ],
)
def test_cells_agree_with_pieces_on_gadgets(build, formula, lo, hi):
    # Cells take a literal multiplier's error as given, wherever its teeth lie.
    assert_methods_agree(build(), formula, lo, hi, looseness=3)


@settings(max_examples=15)
@given(layer_lists(1, 1))
def test_cells_agree_with_pieces_on_random_networks(layers):
    assert_methods_agree(bn.Network(layers), "sin(3*x) + Abs(x - 1/3)", -2, np.pi, looseness=1.03)
