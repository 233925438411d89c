"""The size formulas equal the counts, and the orders follow from eps as `count` says."""

import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings, strategies as st

import bspline_nets as bn
from bspline_nets.network import graph
from bspline_nets.network.counting.lemmas import _derived
from bspline_nets.network.naming import Block
from bspline_nets.verify import count
from bspline_nets.verify.growth import log_value, parsed
from bspline_nets.verify.true_orders import TRUE_ORDERS

constants = st.sampled_from(["least", "printed"])
ends = st.sampled_from([-2.0, 0.0, 0.5, 3.0])
schedules = st.sampled_from(
    [None, 0.3, 5, "1 + sin(t)/2", bn.Schedule("0.05 + 9.95*t", 1), bn.Schedule("1 + t^2", 2)]
)


def errors(least, most=0.9):
    return st.floats(math.log(least), math.log(most)).map(math.exp)


def assert_exact(net):
    formula = _derived(net.graph)  # `size_formula` would raise first, which hides the numbers
    assert not formula.caveats
    assert [getattr(formula, name).subs(formula.values) for name in "LWS"] == list(net.size[:3])
    assert tuple(formula.evaluated().values()) == net.size[:3]
    for order in formula.orders.values():
        if order.definition is not None and not isinstance(order.value, tuple):
            assert order.definition.subs(formula.values) == order.value


@given(st.lists(st.tuples(ends, ends).map(sorted), min_size=1, max_size=4))
def test_clips_and_switches(intervals):
    assert_exact(bn.paper.clip(*np.transpose(intervals)))
    for lo, hi in intervals:
        if lo < hi:
            assert_exact(bn.paper.switch(lo, hi))


@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=30).filter(any),
    st.floats(1, 9),
    errors(1e-30),
    constants,
)
def test_monomials(powers, C, eps, constants):
    assert_exact(bn.paper.monomial(powers, C, eps, constants))


def test_a_monomial_may_be_narrower_than_its_inputs():
    assert_exact(bn.paper.monomial([0] * 40 + [2], 1, 0.1))


@pytest.mark.thorough
@given(errors(1e-8, 0.99), st.integers(1, 5), constants)
def test_reciprocals(eps, power, constants):
    assert_exact(bn.paper.reciprocal(eps, power, constants))


@pytest.mark.thorough
@given(st.floats(0.01, 4), errors(1e-12), constants)
def test_gaussians(A, eps, constants):
    assert_exact(bn.paper.gaussian(A, eps, constants))


@pytest.mark.thorough
@settings(max_examples=14)
@given(st.sampled_from([bn.paper.mean_scale, bn.paper.noise_scale]), errors(1e-4, 0.45), schedules, constants)
def test_scales(build, eps, schedule, constants):
    assert_exact(build(eps, schedule, constants))


def test_one_formula_serves_every_eps():
    formula = bn.paper.reciprocal(0.1).size_formula
    other = bn.paper.reciprocal(1e-9)
    assert formula.S.subs(other.size_formula.values) == other.size.S
    assert str(formula).startswith("L = h*(m + 7) + 9\nW = P*(12*M + 12*l - 10)\n")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("lemma", "parameters"),
    [
        ("B.2", {}),
        ("B.2", {"constants": "printed", "eps": 0.3, "l": 0, "k": 0}),
        ("B.3", {"k": [0, 2], "j": [-2, 1], "l": 1}),
        ("B.7", {"beta": "1 + t"}),
        ("3.1", {}),
        ("E.1", {}),
    ],
)
def test_leading_terms_are_within_a_few_percent(lemma, parameters):
    net = bn.verify.build(lemma, **parameters)
    formula = net.size_formula
    L, W, S = (getattr(formula, name).subs(formula.values) for name in "LWS")
    assert net.size.L == L and pytest.approx(net.size.S, rel=0.06) == S
    most_W = 2 if "both halves" in formula.caveats["W"] else 1.01
    assert 0.99 < W / net.size.W < most_W
    for name in ("phi_sigma", "phi_m", "sqrt", "phi_rec", "Mult", "phi_clip"):
        if name in net.blocks:
            assert_exact(net.blocks[name])


def test_the_scales_of_a_restarted_diffusion():
    assert_exact(bn.verify.build("B.7", beta="1 + t").blocks["phi_sigma"])


PARTS = [
    bn.paper.affine(2, bias=1),
    bn.identity(1, 4),
    bn.paper.clip(0, 1),
    bn.paper.monomial([3], 1, 0.1),
    bn.paper.monomial([3], 1, 0.03).named("finer"),
    bn.paper.reciprocal_on((-3, -1), 0.1),
    bn.paper.exp((0, 1), 0.1, "printed"),
    bn.paper.sqrt((1, 3), 0.3),
]


def joined(parts):
    return st.builds(lambda join, a, b: join(a, b), st.sampled_from([bn.compose, bn.add]), parts, parts)


@given(st.recursive(st.sampled_from(PARTS), joined, max_leaves=4))
def test_whatever_the_calculus_joins(net):
    net = bn.add(net, PARTS[3])
    found = _derived(net.graph).evaluated()
    assert (found["L"], found["S"]) == (net.size.L, net.size.S) and found["W"] >= net.size.W
    assert ("W" in net.size_formula.caveats) == (found["W"] > net.size.W)


def test_parts_in_a_row_have_an_exact_width():
    assert_exact(bn.compose(*PARTS))


def test_a_network_without_a_formula_says_where_to_find_one():
    square = bn.paper.monomial([2], 1, 0.1)
    assert square.named("phi_rec").size_formula.S == square.size_formula.S
    many = bn.add(*[bn.paper.monomial([n], 1, 0.1) for n in range(2, 20)])
    for net, remedy in [(bn.compact.reciprocal(0.1), "net.size"), (many, "its blocks")]:
        with pytest.raises(ValueError, match=remedy):
            _ = net.size_formula


@pytest.mark.parametrize("facts", [{"m": 4}, {"m": "four"}, {"lemma": "F.6"}])
def test_a_block_that_is_not_what_it_says_gets_no_formula(facts):
    with pytest.raises(ValueError, match="not wired"):
        _ = bn.Network.from_graph(Block("Mult", graph.identity(2, 11), **facts)).size_formula


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("lemma", "parameters"), [("product", {"d": 5}), ("F.7", {}), ("F.8", {"power": 2}), ("F.10", {"A": 2.5})]
)
def test_each_order_is_the_least_that_meets_its_rule(lemma, parameters):
    values = [0.03, 2e-3, 7e-6]
    report = count(lemma, values=values, kinds=["printed", "least"], **parameters)
    rules = [row for row in report.symbols() if getattr(row["rule"], "is_Relational", False)]
    assert len(rules) >= 2
    for each in report.counts:
        known = {sympy.Symbol(name): value for name, value in each.parameters.items()} | each.formula.values
        for row in rules:
            if row["kind"] == each.kind:
                order = row["symbol"]
                assert row["rule"].subs(known) and not row["rule"].subs(known | {order: known[order] - 1})


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("lemma", "values", "parameters"),
    [
        ("product", [1e-20, 1e-300], {}),
        ("F.7", [1e-5, 1e-80], {}),
        ("F.8", [1e-5, 1e-40], {}),
        ("F.10", [1e-15, 1e-120], {"A": 1.5}),
        ("mean_scale", [1e-20, 1e-160], {}),
        ("noise_scale", [1e-12, 1e-96], {}),
    ],
)
def test_the_true_orders_are_those_of_the_counts(lemma, values, parameters):
    """E grows 8 to 16 times, so a size would be off by that factor if its order had one power too many or few."""
    (claim, *_) = bn.verify.select([lemma])
    cases = [claim.parameters(eps=eps, **parameters)[0] for eps in values]
    sizes = [bn.verify.build(lemma, "printed", eps=eps, **parameters).size for eps in values]
    for name, order in zip("LWS", TRUE_ORDERS[claim.lemma, claim.name].orders, strict=False):
        first, last = (
            math.log(getattr(size, name)) - log_value(parsed(order), case)
            for size, case in zip(sizes, cases, strict=True)
        )
        assert abs(last - first) < math.log(2.7), name


@pytest.mark.parametrize("key", [key for key in TRUE_ORDERS if key[0] != "F.10"])
def test_each_verdict_is_the_limit_of_true_over_stated(key):
    claim = next(claim for claim in bn.verify.CLAIMS if (claim.lemma, claim.name) == key)
    E, eps, d, N, C, power = sympy.symbols("E eps d N C power")
    z = sympy.Symbol("z", positive=True)
    for stated, true, verdict in zip(claim.orders, *TRUE_ORDERS[key], strict=True):
        stated, true = parsed(stated), parsed(true)
        if isinstance(true, sympy.exp) and isinstance(stated, sympy.exp):
            stated, true = stated.args[0], true.args[0]
        ratio = (
            (true / stated)
            .replace(sympy.Max, lambda *_: power)
            .subs(eps, sympy.exp(-E))
            .subs(N, sympy.exp(E))
        )
        fixed = {E: 3, d: 3, C: 2, power: 3}
        limits = {sympy.limit(ratio.subs(fixed | {growing: z}), z, sympy.oo) for growing in (E, d, power)}
        assert ("too small" in verdict, "loose" in verdict) == (sympy.oo in limits, 0 in limits)
