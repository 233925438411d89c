"""The rates are measured on real networks and fits, and reported with their uncertainty."""

import csv
import json

import numpy as np
import pytest
from commands import command
from hypothesis import given, strategies as st
from matplotlib.figure import Figure

import bspline_nets as bn
from bspline_nets.verify import rate_experiments
from bspline_nets.verify.rate_experiments import rates
from bspline_nets.verify.rate_plots import rate
from bspline_nets.verify.rate_report import FitRun, NetworkRun, RateReport
from bspline_nets.verify.rate_sizes import NetworkRequest, numbers_of_terms, series_method


@pytest.fixture(scope="module")
def report():
    return rates(s=1.5, N=[64, 16, 32], n=[1e3, 1e4, 1e5], seeds=2)


def power_laws(exponents, s=1.0, d=1):
    """Make a report whose errors fall with one exponent for each seed, and in which S is 10 N."""
    networks, fits = [], []
    for seed, exponent in enumerate(exponents):
        for size in (400, 100, 1600):
            error = (1 + seed) * size**exponent
            networks.append(NetworkRun(seed, size, 1 / size, 10 * size, error, error))
            fits.append(FitRun(seed, size, error, error))
    return RateReport(s, d, networks, fits)


@pytest.mark.slow
def test_the_slopes_are_near_the_paper_s(report):
    assert report.slope("score_error", "N").fitted == pytest.approx(-1.5, abs=0.2)
    assert report.slope("tv", "n").fitted == pytest.approx(-3 / 8, abs=0.08)
    assert report.slope("integrated_error", "n").fitted == pytest.approx(-3 / 8, abs=0.08)
    assert report.slope("score_error", "S").fitted == pytest.approx(-1.5, abs=0.35)


@pytest.mark.slow
def test_a_row_is_that_of_a_real_network_and_agrees_with_quadrature(report):
    (run,) = (run for run in report.network_runs if (run.seed, run.N) == (1, 16))
    spline = bn.SplineDensity.from_function("besov(1.5, seed=1)", N=16)
    network = bn.compact.score(spline, *NetworkRequest.of(1.5, 1, 16))
    errors = bn.score_error(network, spline, np.geomspace(1e-4, 1e-2, 7), target=True, points=256)
    assert run.S == network.size.S
    assert run.score_error == pytest.approx(errors.value.max(), rel=0.1)


def test_a_network_that_ignores_eps_shows_in_the_score_error_alone(monkeypatch):
    build = bn.compact.score
    uniform = bn.SplineDensity([1, 1], degree=0)
    monkeypatch.setattr(bn.compact, "score", lambda spline, eps, *times, method: build(uniform, 0.1, *times))
    (run,) = rate_experiments._network_runs(bn.besov_target(2), [32])
    assert run.score_error > 20 * run.spline_error


@given(st.lists(st.floats(-3, 0), min_size=2, max_size=6))
def test_a_slope_is_the_mean_over_the_seeds_with_its_standard_error(exponents):
    slope = power_laws(exponents).slope("score_error", "S")
    assert slope.fitted == pytest.approx(np.mean(exponents), abs=1e-9)
    assert slope.standard_error == pytest.approx(np.std(exponents, ddof=1) / len(exponents) ** 0.5, abs=1e-9)


def test_the_predictions_and_the_note_on_a_slope_that_misses():
    found = power_laws([-0.49, -0.5, -0.51], s=1, d=2)
    assert [slope.predicted for slope in found.slopes()] == [-0.5, -0.5, -0.5, 1, -0.25, -0.25]
    (note,) = found.notes()
    assert "for: TV against n, integrated error against n." in note


@pytest.mark.parametrize(
    ("power", "words"), [(0.3, "steeper than its limit"), (1.4, "flatter than its limit")]
)
def test_a_size_that_does_not_follow_N_is_explained(power, words):
    found = power_laws([-0.99, -1, -1.01])
    found.network_runs = [run._replace(S=round(100 * run.N**power)) for run in found.network_runs]
    assert words in found.notes()[0]
    assert "against S" not in found.notes()[1]


def test_a_series_that_gets_too_fine_to_separate_is_folded_throughout():
    assert [series_method(1.5, 1, N) for N in (256, 1024)] == [None, "folded"]


@pytest.mark.parametrize(("s", "d"), [(0.1, 1), (2.5, 1), (3, 1), (3, 2)])
def test_the_default_sizes_are_ones_that_a_user_could_give(s, d):
    sizes = numbers_of_terms(None, s, d)
    assert numbers_of_terms(sizes, s, d) == sizes


@pytest.mark.slow
def test_the_picture_has_the_points_and_both_slopes(report):
    ax = Figure().subplots()
    rate(ax, report, "S")
    points, *lines = (np.log(line.get_xydata()) for line in ax.lines)
    slopes = [(end[1] - start[1]) / (end[0] - start[0]) for start, end in lines]
    assert sorted(np.exp(points[:, 0]).round()) == sorted(run.S for run in report.network_runs)
    assert slopes == pytest.approx([report.slope("score_error", "S").fitted, -1.5])


@pytest.mark.slow
def test_the_command_and_the_notebook_show_the_report(report, monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(bn.verify, "rates", lambda *arguments: calls.append(arguments) or report)
    printed = command(
        "rates", "--s", 2, "--N", "8,16,32", "--n", "1e3,1e4,1e5", "--plot", tmp_path / "a.png"
    ).stdout
    assert calls == [(2, 1, [8, 16, 32], [1e3, 1e4, 1e5], 4)]
    assert max(map(len, printed.splitlines())) <= 100
    assert "total variation" in printed
    assert "Theorem 5.1" in report._repr_mimebundle_()["text/html"]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")

    rows = json.loads(command("rates", "--json").stdout)
    assert [row["N"] for row in rows if row["table"] == "networks"] == [16, 32, 64]
    assert [row["fitted"] for row in rows if row["table"] == "slopes"] == [
        slope.fitted for slope in report.slopes()
    ]
    assert command("rates", "--out", tmp_path / "a.csv").stdout == ""
    assert len(list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))) == len(rows)
    assert r"\toprule" in command("rates", "--format", "latex").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--s 3.5", "give s <= 3"),
        ("--s 0", "s must lie"),
        ("--s nan", "s must lie"),
        ("--d 3", "give d = 1 or 2"),
        ("--N 16,64,64", "3 or more different values of N"),
        ("--N 16,17,18", "at least 2 times"),
        ("--N 16,32,64.5", "N must be an integer"),
        ("--d 2 --N 16,64,256", "N must be at least 25"),
        ("--s 2.5 --N 16,64,1000", "keep N at or below 128"),
        ("--n 1000", "3 or more different values of n"),
        ("--n 1e3,1e6,1e12", "give smaller n"),
        ("--seeds 1", "seeds must be at least 2"),
        ("--format word", "give --format"),
        ("--plot rates.doc", "picture format"),
        ("--out missing/rates.csv", "missing"),
    ],
)
def test_bad_input_is_refused_before_any_work(options, message, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(rate_experiments, "decomposer_of")
    result = command("rates", *options.split())
    assert result.exit_code == 2
    assert message in result.output
