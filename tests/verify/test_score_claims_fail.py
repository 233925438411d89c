"""Each claim about splines, diffused B-splines and scores fails when the thing that it is about is broken."""

import math
from dataclasses import replace

import numpy as np
import pytest

import bspline_nets as bn
from bspline_nets.diffusion.reexpansion import Restart
from bspline_nets.lemmas.scores import subspace
from bspline_nets.lemmas.scores.cube import WholeScore
from bspline_nets.network import graph
from bspline_nets.paper import b2_budget, b5_accuracies, b6_grid, b7_long_times, theorem_3_1
from bspline_nets.splines.basis import Box, Patch
from bspline_nets.splines.decomposition import Decomposer
from bspline_nets.verify.claim import Parameters

TINY = {"density": "uniform", "N": 2, "l": 0}
SMALL_COMPACT = {"N": 16, "eps": 0.01, "t_min": 0.01, "t_max": 1.0}


def scaled(network, factor):
    """The same network, with each output multiplied by the factor."""
    n = network.n_outputs
    last = graph.affine(n, [{i: factor} for i in range(n)])
    return type(network).from_graph(graph.chain(network.graph, last), network.about)


def statuses(lemma, construction, factor, points, **parameters):
    """The status of each of a lemma's rows for its own network, and then for that network scaled."""
    claims = bn.verify.select([lemma], construction=construction)
    case = Parameters(**claims[0].parameters(**parameters)[0])
    network = claims[0].build(case)
    return [
        [bn.verify.check(each, claim.check(case), points).status for claim in claims]
        for each in (network, scaled(network, factor))
    ]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("lemma", "construction", "factor", "parameters"),
    [
        ("B.2", "paper", 1.1, {"l": 0, "eps": 0.01, "t_min": 0.01}),
        ("B.2", "compact", 1.01, {}),
        ("B.3", "paper", 1.1, {"l": 0, "eps": 0.01, "t_min": 0.01}),
        ("B.3", "compact", 1.01, {}),
        ("B.5", "paper", 1.3, TINY),
        ("B.7", "paper", 1.3, TINY),
        ("E.1", "paper", 1.3, TINY | {"ambient": 2}),
        ("E.1", "compact", 1.03, SMALL_COMPACT),
        ("E.3", "paper", 1.03, {}),
    ],
)
def test_a_network_that_is_a_little_too_large_fails(lemma, construction, factor, parameters):
    assert statuses(lemma, construction, factor, 16, **parameters) == [["pass"], ["fail"]]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("construction", "factor", "parameters"),
    [("paper", 3, TINY | {"t_min": 0.01, "t_max": 0.02}), ("compact", 1.05, SMALL_COMPACT)],
)
def test_a_scaled_score_fails_both_rows_of_theorem_3_1(construction, factor, parameters):
    assert statuses("3.1", construction, factor, 48, **parameters) == [["pass"] * 2, ["fail"] * 2]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("construction", "factor", "parameters"),
    [("paper", 1.05, TINY | {"t_min": 0.4, "t_max": 0.6}), ("compact", 1.007, SMALL_COMPACT)],
)
def test_the_integral_fails_on_an_error_that_is_below_eps(construction, factor, parameters, monkeypatch):
    # A separated network spends nearly all of eps, so it leaves no room for such an error.
    monkeypatch.setattr(WholeScore, "method", "folded")
    # Sigma times a score has an L2(p_t) norm of at most 1, so these factors add at most 0.7 eps.
    assert statuses("B.8", construction, factor, 8, **parameters) == [["pass"], ["fail"]]


def verdicts(*lemmas, **parameters):
    return [(row.status, row.evidence) for row in bn.verify.run(*lemmas, **parameters)]


@pytest.mark.thorough
def test_f11_fails_with_a_quarter_of_the_terms(monkeypatch):
    assert verdicts("F.11", N=128) == [("pass", "measured")]
    decompose = Decomposer.__call__
    monkeypatch.setattr(Decomposer, "__call__", lambda self, N: decompose(self, N // 4))
    assert verdicts("F.11", N=128) == [("fail", "measured")]


@pytest.mark.thorough
def test_b4_fails_in_the_shell_if_that_is_not_fitted_on_its_own(monkeypatch):
    start = Decomposer.__init__
    monkeypatch.setattr(Decomposer, "__init__", lambda self, survey, degree, *_: start(self, survey, degree))
    assert [status for status, _ in verdicts("B.4")] == ["pass", "fail"]


@pytest.mark.thorough
def test_b4_fails_on_the_cube_if_the_inner_cube_is_a_little_off(monkeypatch):
    measured = Decomposer._measured

    def with_inner_cube_off(self, patches_by_box, N):
        inner, *shell = patches_by_box
        inner = [patch._replace(coefficients=1.03 * patch.coefficients) for patch in inner]
        return measured(self, [inner, *shell], N)

    monkeypatch.setattr(Decomposer, "_measured", with_inner_cube_off)
    assert [status for status, _ in verdicts("B.4")] == ["fail", "pass"]


def test_e2_fails_with_half_of_its_constant(monkeypatch):
    assert verdicts("E.2") == [("pass", "closed form")]
    monkeypatch.setattr(subspace, "tail_constant", math.sqrt)
    assert verdicts("E.2") == [("fail", "closed form")]


def test_the_least_b6_fails_on_a_grid_that_was_not_measured(monkeypatch):
    size = b6_grid.least_grid
    monkeypatch.setattr(b6_grid, "least_grid", lambda *given: size(*given)._replace(level=2))
    monkeypatch.setattr(b6_grid, "_largest_error", lambda *given: 0)
    assert verdicts("B.6") == [("fail", "measured")]


def deconvolved(setting, t_star):
    """Divide the spectrum of p_t* by that of degree 39, on a grid of about N cells."""
    m, sigma, _ = setting.schedule.scales(t_star)
    radius = float(m + sigma * math.sqrt(16 * math.log(setting.N)))
    level = math.floor(math.log2(setting.N / (2 * radius)))
    again = bn.reexpand(setting.density, t_star, level, 39, radius)
    count = len(again.coefficients)
    shifts = again.first + np.arange(count)[:, None]
    return Restart(Patch(Box.centred(level, count // 2, 1), shifts, again.coefficients), 39, t_star, 0)


@pytest.fixture
def cheap_wiring(monkeypatch):
    """Wiring degree 39 takes a minute. The formula does not read the wiring, so a small network stands in for it."""
    wire = theorem_3_1.phi_quotient
    box = Patch(Box.cube(0, 1), np.array([[0]]), np.ones(1))

    def cheaply(setting, half):
        return wire(replace(setting, printed=False), half._replace(patches=[box], degree=0))

    monkeypatch.setattr(theorem_3_1, "phi_quotient", cheaply)


@pytest.mark.thorough
@pytest.mark.usefixtures("cheap_wiring")
def test_a_deconvolution_fails_the_printed_rows_that_the_quasi_interpolant_passes(monkeypatch):
    def rows():
        return bn.verify.run("B.6", "B.7", construction="printed", density="bimodal", N=16, l=3, points=128)

    expansion, score = rows()
    assert (expansion.status, expansion.bound) == (
        "pass",
        16.0**-8,
    ) and expansion.error > expansion.bound / 10
    assert (score.status, score.evidence) == ("pass", "formula") and score.bound / 5 < score.error < 16.0**-2

    monkeypatch.setattr(b7_long_times, "printed_restart", deconvolved)
    expansion, score = rows()
    assert expansion.status == score.status == "fail" and score.error > 1


@pytest.mark.thorough
@pytest.mark.usefixtures("cheap_wiring")
def test_the_printed_score_fails_with_a_floor_that_is_too_high(monkeypatch):
    def rows():
        return verdicts("B.5", "3.1", "B.8", "E.1", construction="printed", N=8, l=0, t_min=0.05, points=32)

    assert rows() == [("pass", "formula")] * 5
    choose = b5_accuracies._printed_accuracies
    monkeypatch.setattr(
        b5_accuracies,
        "_printed_accuracies",
        lambda setting, t_max, exponents: choose(setting, t_max, exponents)._replace(
            floor=setting.peak * 7 / 8
        ),
    )
    assert [status for status, _ in rows()] == ["fail", "fail", "pass", "fail", "fail"]


@pytest.mark.thorough
@pytest.mark.parametrize("lemma", ["B.2", "B.3"])
def test_a_printed_diffused_term_fails_with_half_of_its_cutoff(monkeypatch, lemma):
    def first_row():
        return verdicts(lemma, construction="printed", l=1, j=[0], k=[2], eps=0.01, points=48)[0]

    assert first_row() == ("pass", "formula")
    cutoff = b2_budget.cutoff
    monkeypatch.setattr(b2_budget, "cutoff", lambda **given: cutoff(**given) / 2)
    assert first_row() == ("fail", "formula")
