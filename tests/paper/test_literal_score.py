"""Lemmas B.5-B.7, Theorem 3.1 and the score command."""

import json

import numpy as np
import pytest
from commands import command

import bspline_nets as bn
from bspline_nets.lemmas.scores.cube import ShortTimes
from bspline_nets.network import files, layer

UNIFORM = bn.SplineDensity([1, 1], 0)


@pytest.mark.parametrize(
    ("formula", "N", "degree", "boundary", "beta"),
    [
        ("(abs(x) > 0.5)", 4, 0, None, "1"),  # a gap, outside Assumption 2.4
        ("2 + x", 8, 1, 0.5, "0.6 + 0.4*cos(t)"),
    ],
)
@pytest.mark.slow
def test_both_halves_and_the_overlap_meet_the_bound(formula, N, degree, boundary, beta):
    density = bn.SplineDensity.from_function(formula, 1, N, degree, boundary)
    net = bn.paper.score(density, eps=0.1, t_min=1e-3, t_max=0.8, schedule=beta)
    ((lo, hi),) = net.about.parameters["switches"]
    assert (lo, hi) == pytest.approx((2 * N**-1.5, 3 * N**-1.5))
    assert bn.score_error(net, density, [1e-3, (lo + hi) / 2, 0.8], points=16).value.max() <= 0.1


@pytest.mark.thorough
def test_two_dimensions():
    density = bn.SplineDensity([[1, 2], [4, 1]], 0)
    net = bn.paper.score(density, eps=0.1, t_min=0.01, t_max=0.2)
    assert bn.score_error(net, density, 0.05, points=16).value <= 0.1


def test_size_grows_in_proportion_to_the_terms():
    def weights(cells):
        return bn.paper.score(bn.SplineDensity(np.ones(cells), 0), eps=0.1, t_min=1e-9, t_max=2e-9).size.S

    assert 16 <= weights(1024) / weights(64) <= 16 * (np.log(1024) / np.log(64)) ** 8


@pytest.mark.thorough
def test_printed_constants_ignore_eps_and_are_checked_by_their_formula():
    coarse, fine = (
        bn.paper.score(UNIFORM, eps=eps, t_min=0.01, t_max=0.1, constants="printed") for eps in (0.5, 0.01)
    )
    assert coarse.size == fine.size and coarse.size.S > 1e17
    result = bn.verify.ScoreReport.measure(fine, UNIFORM, points=256)
    assert (result.evidence, result.exit_status) == ("formula", 0) and result.bound > 0.5


@pytest.mark.parametrize("terms", [["--N", 16], []])
def test_the_command_fits_the_shell_on_its_own_for_the_paper(monkeypatch, terms):
    def stop(density, *rest, **options):
        splines.append(density)
        raise ValueError("the spline is enough")

    splines = []
    monkeypatch.setattr(bn.paper, "score", stop)
    command("score", "2 + x", *terms, "--degree", 1, "--eps", 0.1, "--construction", "paper")
    (spline,) = splines
    faces = {end / 2**patch.box.level for patch in spline.patches for end in (*patch.box.lo, *patch.box.hi)}
    width = 1 - sorted(faces)[-2]
    assert len(faces) == 4 and width <= spline.budget**-0.5 < 2 * width


def test_the_rows_of_the_paper_use_the_shell_even_if_it_takes_more_than_n_terms():
    record = ShortTimes(N=6)
    assert len({patch.box for patch in record.spline.patches}) == 3
    assert (record.spline.N, record.spline.budget) == (11, 6)


def test_deferred_weights_change_nothing(monkeypatch, tmp_path):
    eager = bn.paper.reciprocal(0.0625).size, bn.paper.reciprocal(0.0625)([[0.3]], 200)
    monkeypatch.setattr(layer, "_MOST_EAGER_BITS", 0)
    net = bn.paper.reciprocal(0.0625)
    assert net.graph.core.parts[1].runs[0].layer.deferred
    net.save(tmp_path / "net.npz", "graph")
    for copy in (net, bn.load(tmp_path / "net.npz")):
        assert (copy.size, copy([[0.3]], 200)) == eager


@pytest.mark.parametrize("degree", [1, 3, 5])
def test_the_reexpansion_converges_at_its_order(degree):
    density = bn.SplineDensity.from_function("jump")
    x = np.linspace(-3.5, 3.5, 999)[:, None]
    coarse, fine = (
        abs(bn.reexpand(density, 0.02, k, degree, 3)(x) - density.pdf(x, 0.02)).max() for k in (4, 5)
    )
    assert np.log2(coarse / fine) == pytest.approx(degree + 1, abs=0.4)


@pytest.mark.thorough
def test_a_saved_score_keeps_its_schedule_and_times(tmp_path):
    net = bn.paper.score(UNIFORM, eps=0.2, t_min=0.01, t_max=0.1, schedule=bn.Schedule("0.1 + 19.9*t", 1))
    net.save(tmp_path / "score.npz")
    loaded = bn.load(tmp_path / "score.npz")
    assert (loaded.schedule, loaded.t_min, loaded.t_max) == (net.schedule, 0.01, 0.1)
    assert files.kind_of(tmp_path / "score.npz") == "graph"
    np.testing.assert_array_equal(loaded.score([[0.5], [1]], [0.01, 0.1]), net([[0.5, 0.01], [1, 0.1]]))
    with pytest.raises(ValueError, match=r"t = 0.2 is outside"):
        loaded.score([[0.5]], 0.2)
    with pytest.raises(ValueError, match="leave the schedule out"):
        bn.score_error(loaded, UNIFORM, 0.05, schedule=2)


@pytest.mark.thorough
def test_the_command_reports_three_errors_and_the_normalisation(tmp_path):
    options = ["--N", 2, "--degree", 0, "--eps", 0.2, "--t-min", 0.01, "--t-max", 0.03, "--points", 16]
    result = command(
        "score", "2 + sin(5*x)", *options, "--construction", "paper", "--json", "--out", tmp_path / "s.npz"
    )
    rows = json.loads(result.stdout)
    assert result.exit_code == 0 and rows[0]["S"] == bn.load(tmp_path / "s.npz").size.S
    for row in rows:
        assert row["status"] == "pass" and "normalised" in row["note"] and row["mass"] == pytest.approx(4)
        assert row["network"] < row["spline"] / 10 and row["total"] == pytest.approx(row["spline"], rel=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x"], "is -1 at x = [-1.0]"),
        (["0"], "mass"),
        (["nowhere"], "unknown density"),
        (["x1 + x3 + 3", "--d", 2], "x3"),
        (["uniform", "--t-min", 2, "--t-max", 1], "t_min must be below t_max"),
        (["uniform", "--t-min", -1], "t_min must lie"),
        (["uniform", "--eps", 1e-12], "the smallest"),
        (["uniform", "--eps", 1e-6, "--construction", "paper"], "the smallest"),
        (["uniform", "--construction", "best"], "unknown construction"),
        (["uniform", "--out", "no/such/folder.npz"], "cannot write"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = command("score", *arguments)
    assert result.exit_code == 2 and message in result.stderr
