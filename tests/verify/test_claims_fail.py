"""Every claim can fail: each test breaks the thing that a row is about, and sees the row fail."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from breakages import (
    changed_arguments,
    changed_method,
    changed_result,
    in_both,
    in_the_density,
    in_the_draws,
    in_the_law,
    in_the_plan,
    in_the_reference,
    plus_a_ramp,
    times,
    together,
    with_a_changed_weight,
)

import bspline_nets as bn
from bspline_nets.lemmas.densities.snapshot import Snapshot
from bspline_nets.lemmas.gadgets.f9_cutoff import GaussianCutoff
from bspline_nets.lemmas.processes import c_loss, d_sampler, f_tails
from bspline_nets.sampling import pushing, score_matching
from bspline_nets.verify import CLAIMS, check

# test_score_claims_fail.py breaks the claims of these lemmas.
SCORE_LEMMAS = {"F.11", "B.2", "B.3", "B.4", "B.5", "B.6", "B.7", "B.8", "3.1", "E.1", "E.2", "E.3"}

ROWS = {(claim.lemma, claim.name, claim.construction): claim for claim in CLAIMS}
BOTH = ("paper", "compact")
POINTS = 400


def result_of(row, change=lambda network: network, **parameters):
    claim = ROWS[row]
    case = SimpleNamespace(**claim.parameters(**parameters)[0])
    return check(change(claim.build(case)), claim.check(case), POINTS)


def assert_fails(result):
    assert result.status == "fail"
    if "before it is measured" not in result.note:
        assert not result.error <= result.bound  # The number is at fault, and not only the size.


def label(value):
    return " ".join(value) if isinstance(value, tuple) else None


# Networks: one weight is changed. A large eps keeps them small, and makes the change harder to see.

EPS = 0.05
NETWORKS = [
    ("F.1", "compose", "paper"),
    ("F.2", "identity", "paper"),
    *[("F.3", name, "paper") for name in ("parallel", "add")],
    *[("F.4", "clip", family) for family in BOTH],
    *[("F.5", "switch", family) for family in BOTH],
    *[("F.6", name, family) for name in ("product", "monomial") for family in BOTH],
    *[(lemma, "reciprocal", family) for lemma in ("F.7", "F.8") for family in BOTH],
    *[("F.10", "gaussian", family) for family in BOTH],
    *[("B.1", name, family) for name in ("mean_scale", "noise_scale") for family in BOTH],
    *[("parts", name, "compact") for name in ("approximate", "dot", "divide", "table")],
]


@pytest.mark.thorough
@pytest.mark.parametrize("row", NETWORKS, ids=label)
def test_a_changed_weight_fails(row):
    assert result_of(row, eps=EPS).status == "pass"
    assert_fails(result_of(row, with_a_changed_weight, eps=EPS))


# Side promises: the promise alone is broken, so the main claim still holds. The product's inputs end at C = 2.

PROMISES = {
    ("F.6", "product zero"): plus_a_ramp(0, 0, height=1e-12),
    ("F.6", "product bounded"): plus_a_ramp(1e-20, start=2),
    ("F.6", "product perturbed"): plus_a_ramp(2 * 3 * 2**2, start=2),  # twice the slope d C^(d-1)
    ("F.7", "reciprocal perturbed"): plus_a_ramp(-2 / EPS**2, start=EPS),
    ("F.8", "reciprocal perturbed"): plus_a_ramp(-2 * 3 / EPS**4, start=EPS),
}


@pytest.mark.thorough
@pytest.mark.parametrize("family", BOTH)
@pytest.mark.parametrize("promise", PROMISES, ids=label)
def test_a_broken_promise_fails_alone(promise, family):
    lemma, name = promise
    main_claim = (lemma, name.split()[0], family)
    assert result_of((*promise, family), eps=EPS).status == "pass"
    assert result_of(main_claim, PROMISES[promise], eps=EPS).error <= EPS
    assert_fails(result_of((*promise, family), PROMISES[promise], eps=EPS))


# Lemmas without a network. `test_every_claim_passes_by_default` shows that these rows pass when nothing is broken.


def rows_of(*lemmas):
    return [row for row in ROWS if row[0] in lemmas]


DENSITY_FAULTS = {
    "score tripled": lambda p, score: (p, 3 * score),
    "score halved": lambda p, score: (p, score / 2),
    "score negated": lambda p, score: (p, -score),
    "score shifted": lambda p, score: (p, score + 0.1),
    "score zero": lambda p, score: (p, 0 * score),
    "p doubled": lambda p, score: (2 * p, score),
    "p a tenth less": lambda p, score: (0.9 * p, score),
    "both constant": lambda p, score: (np.full_like(p, 1e-3), np.full_like(score, 1e6)),
}
tripled = DENSITY_FAULTS["score tripled"]
halved = DENSITY_FAULTS["score halved"]
p_doubled = DENSITY_FAULTS["p doubled"]


@pytest.mark.thorough
@pytest.mark.parametrize("place", [in_the_density, in_the_reference, in_both])
@pytest.mark.parametrize("fault", DENSITY_FAULTS)
def test_a_wrong_density_or_score_fails_every_inequality(monkeypatch, fault, place):
    place(DENSITY_FAULTS[fault])(monkeypatch)
    for row in rows_of("A.2", "A.3", "A.4"):
        assert_fails(result_of(row))


SAMPLER_FAULTS = {
    "coefficient halved": in_the_plan(times(0.5, "push")),
    "coefficient negated": in_the_plan(times(-1, "push")),
    "noise as the paper prints it": in_the_plan(times(0.5**0.5, "noise")),
    "coefficient halved in the draws": in_the_draws(times(0.5, "push")),
    "coefficient halved in the law": in_the_law(times(0.5, "push")),
    "ancestral noise a tenth more": in_the_plan(times(1.1, "noise"), "ancestral"),
    "score tripled": in_the_density(tripled),
    "p doubled": in_the_density(p_doubled),
}


@pytest.mark.thorough
@pytest.mark.parametrize("fault", SAMPLER_FAULTS)
def test_a_wrong_sampler_fails_every_row_of_appendix_d(monkeypatch, fault):
    SAMPLER_FAULTS[fault](monkeypatch)
    for row in rows_of("D.1", "D.2", "D.3", "D.5", "D.6", "D.9"):
        assert_fails(result_of(row))


def without_premises(monkeypatch):
    monkeypatch.setattr(Snapshot, "require_true", lambda self: None)


def p_diffused_times(factor):
    """Scale p_t but not p_0, from which the bounds come."""

    def apply(monkeypatch):
        pdf = bn.SplineDensity.pdf
        monkeypatch.setattr(
            bn.SplineDensity, "pdf", lambda self, x, t=0, *rest: pdf(self, x, t, *rest) * (factor if t else 1)
        )

    return together(without_premises, apply)


def score_times(factor):
    return together(without_premises, in_the_density(lambda p, score: (p, factor * score)))


def with_times(change):
    """Make the paper's sampler run between other times than it was asked to."""
    return changed_method("paper", lambda plan: lambda score, *rest: plan(change(score), *rest))


def heavier_tails(monkeypatch):
    pdf = bn.SplineDensity.pdf
    without_premises(monkeypatch)
    monkeypatch.setattr(
        bn.SplineDensity, "pdf", lambda self, x, t=0, *rest: np.maximum(pdf(self, x, t, *rest), 5e-4)
    )


def smaller_radius(monkeypatch):
    radius = f_tails.MomentTail.radius.fget
    monkeypatch.setattr(f_tails.MomentTail, "radius", property(lambda self: 0.95 * radius(self)))


def stepped_scales(change):
    """Change the forward process's steps, but not its scales from time 0."""

    def apply(monkeypatch):
        scales = bn.Schedule.scales

        def wrong(self, t, since=0.0):
            return change(scales(self, t, since)) if since else scales(self, t)

        monkeypatch.setattr(bn.Schedule, "scales", wrong)

    return apply


def louder_noise(monkeypatch):
    class Louder(np.random.Generator):
        def standard_normal(self, size):
            return 1.5 * super().standard_normal(size)

    monkeypatch.setattr(np.random, "default_rng", lambda seed: Louder(np.random.PCG64(0)))


def loss_times(factor):
    return changed_result(score_matching, "_terms_by_rule", times(factor, "value"))


def one_heavy_tail(roots):
    return np.where(np.arange(len(roots)) % 50 == 0, 5.0, roots)


# Each of these is past the row's own bound, with no false premise to give it away. The factors show how sharp that is.
PAST_THE_BOUND = {
    ("F.9", "gaussian_cutoff"): changed_result(GaussianCutoff, "construct", lambda A: 0.85 * A),
    ("A.1", "paths envelope"): changed_result(bn.SplineDensity, "draw", lambda x: 1.5 * x),
    ("A.1", "paths increments"): louder_noise,
    ("A.2", "density upper"): p_diffused_times(1.1),
    ("A.2", "density lower"): p_diffused_times(0.4),
    ("A.3", "derivatives (16)"): score_times(1.5),
    ("A.3", "derivatives (17)"): score_times(1.2),
    ("A.3", "derivatives (18)"): score_times(1.05),
    ("A.3", "derivatives (19)"): score_times(4),
    ("A.4", "tails (27, 28)"): score_times(3),
    ("A.4", "tails (29)"): score_times(2),
    ("A.4", "tails (30)"): heavier_tails,
    ("C.1", "loss_bound"): loss_times(1.05),
    ("C.3", "equivalence"): loss_times(1.01),
    ("C.5", "loss_tail"): changed_result(c_loss, "_drawn_roots", one_heavy_tail),
    ("D.1", "girsanov"): changed_result(d_sampler, "integrated_score_error", times(0.5, "value")),
    ("D.2", "early_tv"): with_times(times(8, "t_min")),
    ("D.3", "start_tv"): changed_result(pushing, "normal_deviation", lambda deviation: 10 * deviation),
    ("D.5", "early_w1"): with_times(times(2, "t_min")),
    ("D.6", "start_w1"): with_times(times(0.8, "t_max")),
    ("D.9", "discretisation"): in_the_law(times(1.1, "noise")),
    ("F.12", "moment_tail"): smaller_radius,
    ("F.13", "hitting"): changed_arguments(f_tails, "_chance_of_leaving", lambda a: (a / 1.2,)),
    ("slides", "log_likelihood"): in_the_density(lambda p, score: (1.000001 * p, score)),
}


@pytest.mark.thorough
@pytest.mark.parametrize("row", PAST_THE_BOUND, ids=label)
def test_a_row_fails_by_its_own_bound(monkeypatch, row):
    PAST_THE_BOUND[row](monkeypatch)
    result = result_of((*row, "paper"))
    assert_fails(result)
    assert math.isfinite(result.error)


# Most of these make a row's number smaller, so an upper bound alone would pass them.
OTHER_FAULTS = {
    "paths with half the noise": ("A.1", stepped_scales(times(0.5, "sigma"))),
    "paths that shrink too fast": ("A.1", stepped_scales(times(0.99, "m"))),
    "loss halved": ("C.1", loss_times(0.5)),
    "exact score halved": ("C.3", in_the_density(halved)),
    "reference's score halved": ("C.3", in_the_reference(halved)),
    "p doubled": ("C.3", in_the_density(p_doubled)),
    "drawn loss halved": ("C.5", changed_result(score_matching, "_by_drawing", times(0.5, "value"))),
    "wrong score ignored": (
        "D.1",
        changed_arguments(pushing, "_chain_means", lambda exact, _, *rest: (exact, exact, *rest)),
    ),
    "clock halved": ("F.13", changed_result(bn.Schedule, "integral", lambda integral: integral / 2)),
    "likelihood from a halved score": ("slides", in_the_density(halved)),
}


@pytest.mark.thorough
@pytest.mark.parametrize("fault", OTHER_FAULTS)
def test_another_fault_fails(monkeypatch, fault):
    lemma, breakage = OTHER_FAULTS[fault]
    breakage(monkeypatch)
    for row in rows_of(lemma):
        assert_fails(result_of(row))


def test_every_claim_has_a_breakage():
    """The scores' are in test_score_claims_fail.py, and the toolkit's in test_toolkit.py."""
    promises = {(*promise, family) for promise in PROMISES for family in BOTH}
    without_a_network = {(*row, "paper") for row in PAST_THE_BOUND}
    assert {*NETWORKS, *promises, *without_a_network} == {
        row for row in ROWS if row[0] not in {*SCORE_LEMMAS, "toolkit"}
    }


def test_a_false_premise_is_named(monkeypatch):
    in_the_density(halved)(monkeypatch)
    result = result_of(("A.4", "tails (30)", "paper"))
    assert result.status == "fail" and "the score's gap to the quadrature" in result.note
