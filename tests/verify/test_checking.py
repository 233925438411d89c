import json

import numpy as np
import pytest
from commands import command

import bspline_nets as bn
from bspline_nets.verify import CLAIMS, Axis, Check, check
from bspline_nets.verify.measure.search import search


def test_the_search_finds_what_a_dyadic_grid_misses():
    net, grid = bn.paper.monomial([2], 1, 4.0**-6), np.linspace(-1, 1, 65)[:, None]
    assert abs(net(grid) - grid**2).max() == 0
    assert check(net, Check([Axis("x", -1, 1)], np.square, 1), points=500).error == pytest.approx(
        4.0**-6, rel=1e-3
    )


def test_the_search_closes_in_on_a_peak_and_visits_landmarks():
    axes = [Axis("x", -1, 1, [0.123]), Axis("t", 1e-9, 1, linear_below=1e-9)]
    worst = search(lambda p: -abs(p[:, 0] - 0.7) - abs(np.log(p[:, 1] / 3e-7)) / 10, axes, 4000)
    np.testing.assert_allclose(worst.point, [0.7, 3e-7], rtol=1e-2)
    assert search(lambda p: 1.0 * (p[:, 0] == 0.123), axes, 400).error == 1


def test_nan_fails():
    stated = Check([Axis("x", 0, 1)], np.square, 1, subject=lambda x: np.where(x > 0.5, np.nan, 0))
    assert check(None, stated, 100).status == "fail"


def test_a_size_past_the_lemma_fails():
    stated = Check([Axis("x", 0, 1)], np.abs, 0, size=bn.Size(2, 2, 4, 1))
    assert [check(bn.identity(1, L), stated, 50).status for L in (2, 3)] == ["pass", "fail"]


@pytest.mark.thorough
def test_every_claim_passes_by_default():
    result = command("verify", "--json", "--points", 8)
    rows = json.loads(result.stdout)
    assert result.exit_code == 0 and {row["status"] for row in rows} == {"pass"}
    assert {(row["lemma"], row["claim"], row["construction"]) for row in rows} == {
        (c.lemma, c.name, c.construction) for c in CLAIMS
    }


def test_parameters_reach_the_network():
    row, _ = json.loads(
        command("verify", "monomial", "--powers", "1,2", "--C", 3, "--eps", 1e-4, "--json").stdout
    )
    size = bn.paper.monomial([1, 2], 3, 1e-4).size
    assert [row[name] for name in ("L", "W", "S", "log10_B")] == [*size[:3], size.log10_B]
    assert 0 < row["error"] <= row["bound"] == 1e-4 and list(row["worst_at"]) == ["x1", "x2"]


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        (["monomial", "--eps", 1e-3, "--constants", "printed"], "limit"),
        (["monomial", "--eps", 1e-20, "--constants", "least"], "resolves only"),
    ],
)
def test_what_cannot_be_measured_is_never_passed(arguments, note, monkeypatch):
    if note == "limit":
        monkeypatch.setattr(bn.limits, "work_per_point", 1e3)
    result = command("verify", *arguments, "--json")
    (row,) = json.loads(result.stdout)
    assert (result.exit_code, row["status"], row["error"]) == (0, "counted only", None)
    assert note in row["note"] and row["S"] > 0


@pytest.mark.thorough
@pytest.mark.parametrize(
    "lemma",
    [
        ["F.6"],
        ["F.7", "--eps", 0.1],
        ["noise_scale", "--eps", 0.05],
        ["F.4"],
        ["F.7", "--construction", "compact"],
    ],
)
def test_one_corrupt_weight_fails(tmp_path, lemma):
    path = tmp_path / "net.npz"
    assert command("build", *lemma, "--out", path).exit_code == 0
    assert command("verify", "--file", path, "--points", 300).exit_code == 0
    with np.load(path) as saved:
        arrays = dict(saved)
    arrays["data"][0] *= 0.5
    np.savez(path, **arrays)
    result = command("verify", "--file", path, "--points", 300)
    assert result.exit_code == 1 and "fail" in result.stdout


@pytest.mark.thorough
def test_an_eps_past_float64_is_refused_only_for_the_compact_network():
    rows = json.loads(command("verify", "F.10", "--eps", 1e-17, "--A", 1, "--json").stdout)
    assert [row["status"] for row in rows] == ["counted only", "refused"] and "the smallest is" in rows[1][
        "note"
    ]
    assert command("verify", "F.10", "--eps", 1e-17, "--construction", "compact").exit_code == 2


def test_build_and_show(tmp_path):
    path = tmp_path / "net.npz"
    built = command(
        "build", "B.3", "--j", "-1,0", "--l", 1, "--eps", 0.1, "--beta", "1+t^2/pi", "--out", path
    )
    (shown,) = json.loads(command("show", path, "--json").stdout)
    assert str(shown["S"]) in built.stdout and shown["S"] == bn.load(path).size.S
    assert (shown["kind"], shown["inputs"], shown["parameters"]["j"]) == ("graph", 3, [-1, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["verify", "F.99"], "unknown lemma 'F.99'; choose from F.1"),
        (["verify", "F.7", "--eps", "nan"], "eps must lie"),
        (["verify", "--eps", "0.7"], "eps must lie"),
        (["verify", "F.4", "--a", 3, "--b", 1], "a must not exceed b"),
        (["verify", "F.4", "--eps", 0.1], "no chosen lemma has a parameter eps"),
        (["verify", "B.1", "--beta", "-1"], "beta = -1"),
        (["verify", "B.1", "--beta", "__import__('os').getcwd()"], "formula"),
        (["verify", "B.3", "--d", 2, "--j", 0], "one entry for each"),
        (["verify", "B.3", "--j", "a"], "not a list"),
        (["verify", "F.6", "--constants", "best"], "constants must be"),
        (["verify", "F.6", "--points", 0], "points must be at least 1"),
        (["build", "F.9", "--out", "unused.npz"], "has no network"),
        (["build", "F.6", "--out", "no/such/folder.npz"], "cannot write"),
        (["show", __file__], "not a saved network"),
        (["show", "missing.npz"], "missing.npz"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = command(*arguments)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_a_reference_that_returns_nan_is_an_error():
    partly_undefined = bn.verify.Check(
        [bn.verify.Axis("x", -1, 1)], lambda x: np.where(x < 0.9, x, np.nan), 1e-3
    )
    with pytest.raises(ValueError, match="reference is NaN"):
        bn.verify.check(bn.identity(1, 2), partly_undefined)
