"""What `verify --certify` proves, what it leaves measured, and how it says so."""

import json

import numpy as np
import pytest
from commands import command

import bspline_nets as bn
from bspline_nets.formulas.parsing import parse_formula
from bspline_nets.lemmas.claims import coordinate_names
from bspline_nets.lemmas.proofs import ImpliedBy, worked_out
from bspline_nets.reference import Estimate
from bspline_nets.verify import Axis, Check, checking
from bspline_nets.verify.claim import Parameters
from bspline_nets.verify.prove.targets.formulas import FormulaTarget

GADGETS = ["F.1", "F.2", "F.3", "F.4", "F.5", "F.6", "F.7", "F.8", "F.10", "B.1", "toolkit", "parts"]
SQUARE = [Axis("a", -1, 1), Axis("b", -1, 1)]


def outcomes(rows):
    return [(row.status, row.evidence) for row in rows]


def with_a_spike(network, centre, height):
    """Add a pyramid that is too narrow for a search to find."""
    d = network.n_inputs
    distances = np.vstack([np.eye(d), -np.eye(d)]), np.concatenate([-np.array(centre), centre])
    spike = bn.Network([distances, (np.full((1, 2 * d), -(2.0**30)), [1]), ([[height]], [0])])
    return bn.Network.from_graph(bn.add(network, spike).graph, network.about)


@pytest.mark.parametrize(
    "claim",
    {
        (claim.lemma, claim.name): claim
        for claim in bn.verify.select(GADGETS)
        if claim.quantity != "largest output"
    }.values(),
    ids=lambda claim: f"{claim.lemma} {claim.name}",
)
def test_what_is_proved_is_what_is_measured(claim):
    stated = claim.check(Parameters(**claim.parameters()[0]))
    lo, hi = np.array([(axis.lo, axis.hi) for axis in stated.axes]).T
    points = np.random.default_rng(0).uniform(lo, hi, (50, len(lo)))
    inputs = stated.inputs(points)
    formula = stated.formula
    if isinstance(stated.proof, ImpliedBy):
        formula, box = stated.proof
        least, greatest = np.transpose(box)
        reached = stated.inputs(np.vstack([points, lo, hi]))
        assert np.all((least <= reached) & (reached <= greatest))

    formula = worked_out(formula)
    names = coordinate_names(inputs.shape[1])
    formula = parse_formula(formula, names) if isinstance(formula, str) else formula
    values = FormulaTarget(formula if isinstance(formula, list) else [formula], names)(inputs)
    true = stated.reference(points)
    true = true.value if isinstance(true, Estimate) else true
    allowance = stated.allowance(points)[:, None] if stated.allowance else 0
    assert np.all(abs(values - true) <= allowance + 1e-10)


def test_the_exact_claims_are_proved_with_no_error_at_all():
    rows = bn.verify.run(
        "F.1", "F.2", "F.3", "F.4", "F.5", "affine", construction="least", points=48, prove=True
    )
    assert [(row.status, row.evidence, row.error) for row in rows] == [("pass", "proved", 0)] * 7


def test_a_product_is_proved_with_all_its_promises():
    options = "verify", "product", "--d", 2, "--C", 1.3, "--eps", 1e-2, "--points", 48, "--certify"
    result = command(*options)
    assert result.exit_code == 0 and "8 rows: 8 pass; 8 proved, 0 measured" in result.stdout

    row = json.loads(command(*options, "--json").stdout)[0]
    assert 0 < row["largest_found"] <= row["error"] <= row["bound"]
    assert 0 < row["rounding"] < 1e-10


@pytest.mark.parametrize(
    ("centre", "statuses"),
    [
        ([0.0, 1.5], ["pass", "not proved", "not proved", "not proved"]),
        ([1e6, 1e6], ["pass", "pass", "not proved", "pass"]),
    ],
)
def test_no_promise_is_proved_of_a_network_that_breaks_it(centre, statuses):
    broken = with_a_spike(bn.compact.product(2, 1, 1e-2), centre, height=3)
    assert [row.status for row in bn.verify.check_network(broken, points=48, prove=True)] == statuses


def test_a_refuted_row_gives_an_error_that_is_attained():
    broken = with_a_spike(bn.compact.product(2, 1, 1e-2), [0.3, -0.7], height=1)
    stated = Check(SQUARE, lambda x: x[:, :1] * x[:, 1:], 1e-2, formula="x1*x2")
    assert bn.verify.check(broken, stated, 48).status == "pass"

    row = bn.verify.check(broken, stated, 48, prove=True)
    a, b = row.worst_at.values()
    assert (row.status, row.evidence) == ("fail", "proved")
    assert row.bound < row.error <= abs(broken([[a, b]])[0, 0] - a * b) + 1e-6


def test_an_error_just_below_its_bound_is_proved():
    stated = Check(SQUARE, lambda x: x[:, :1] * x[:, 1:], 2.0**-8 * 1.0005, formula="x1*x2")
    row = bn.verify.check(bn.compact.product(2, 1, 1e-2), stated, 48, prove=True)
    assert row.status == "pass" and row.error >= 2.0**-8


def test_a_row_says_when_rounding_could_pass_its_bound():
    shifted = bn.Network([(np.eye(2), [1e6, 1e6]), (np.eye(2), [-1e6, -1e6])])
    stated = Check(SQUARE, lambda x: x, 1e-6, precision="float64", formula=["x1", "x2"])
    roomy = bn.verify.check(shifted, stated, 48, prove=True)
    assert (roomy.error, roomy.note) == (0, "") and 0 < roomy.largest_found <= roomy.rounding

    tight = bn.verify.check(shifted, stated._replace(bound=2.0**-34), 48, prove=True)
    assert (tight.status, tight.evidence) == ("pass", "proved") and "what a float64 pass adds" in tight.note

    missed = bn.verify.check(shifted, stated._replace(bound=1e-13), 48, prove=True)
    assert (missed.status, missed.evidence) == ("fail", "measured")


@pytest.mark.parametrize(("beta", "status"), [("1 + sin(t)/2", "pass"), ("1 + atan(t)", "not proved")])
def test_the_scales_are_proved_where_beta_has_a_plain_integral(beta, status):
    rows = bn.verify.run("B.1", construction="compact", beta=beta, eps=0.02, points=48, prove=True)
    assert [row.status for row in rows] == [status] * 2


def test_a_named_lemma_needs_a_proof_but_a_whole_run_only_where_there_is_a_method(monkeypatch):
    named = command("verify", "F.2", "F.12", "--certify")
    assert named.exit_code == 1 and "only a network's error can be proved" in named.stdout
    assert "1 pass, 1 not proved; 1 proved, 0 measured, 1 in closed form" in named.stdout

    few = bn.verify.select(["F.2", "F.12", "C.5"])
    monkeypatch.setattr(checking, "select", lambda *_: few)
    whole = command("verify", "--certify")
    assert whole.exit_code == 0 and "note:" not in whole.stdout
    assert "3 rows: 3 pass; 1 proved, 1 measured, 1 in closed form" in whole.stdout


def test_a_proof_that_is_refused_fails_a_whole_run_too(monkeypatch):
    def refuse(*arguments, **options):
        raise bn.TooCostly("too many cells")

    few = bn.verify.select(["F.2"])
    monkeypatch.setattr(checking, "select", lambda *_: few)
    monkeypatch.setattr("bspline_nets.verify.prove.claims.certify", refuse)
    (row,) = bn.verify.run(prove=True)
    assert (row.status, row.evidence, row.note) == ("not proved", "measured", "too many cells")


def test_a_network_row_without_a_method_says_why():
    (row,) = bn.verify.run("B.2", construction="compact", eps=0.1, l=0, points=48, prove="where possible")
    assert (row.status, row.evidence) == ("pass", "measured") and "fill no box" in row.note


@pytest.mark.slow
def test_the_diffused_rows_are_proved_in_one_dimension():
    options = {"construction": "compact", "eps": 0.05, "t_min": 0.5, "t_max": 1.0, "prove": "where possible"}
    assert outcomes(bn.verify.run("B.3", k=[2], j=[0], l=2, **options)) == [("pass", "proved")]
    assert outcomes(bn.verify.run("B.3", k=[2], j=[0, 0], l=2, **options)) == [("pass", "measured")]

    score, bounded = bn.verify.run("3.1", N=8, **options)
    assert outcomes([score, bounded]) == [("pass", "proved"), ("pass", "measured")]
    assert score.error / 10 < score.largest_found <= score.error


@pytest.mark.slow
def test_every_gadget_is_proved():
    rows = bn.verify.run(*GADGETS, points=48, prove=True)
    assert set(outcomes(rows)) == {("pass", "proved")}
