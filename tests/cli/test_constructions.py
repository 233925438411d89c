"""Every command takes the same names for a construction, and builds the same network for each."""

import json
import subprocess
import sys

import pytest
from commands import command

import bspline_nets as bn

SPELLINGS = {
    "compact": [["--construction", "compact"]],
    "least": [["--construction", "least"], ["--construction", "paper"], ["--constants", "least"]],
    "printed": [
        ["--construction", "printed"],
        ["--constants", "printed"],
        ["--construction", "paper", "--constants", "printed"],
    ],
}
CHOICES = [(kind, options) for kind, spellings in SPELLINGS.items() for options in spellings]
SMALL_SCORE = [
    "uniform",
    "--N",
    2,
    "--degree",
    0,
    "--eps",
    0.3,
    "--t-min",
    0.2,
    "--t-max",
    0.3,
    "--points",
    4,
]


def first_row(*arguments):
    result = command(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)[0]


@pytest.mark.thorough
@pytest.mark.parametrize(("kind", "options"), CHOICES)
def test_verify_build_and_count_agree(kind, options, tmp_path):
    net = bn.compact.product(2, 1, 1e-3) if kind == "compact" else bn.paper.product(2, 1, 1e-3, kind)
    lemma = ["product", "--d", 2, "--C", 1, *options]
    assert first_row("verify", *lemma, "--eps", 1e-3, "--points", 50)["S"] == net.size.S
    assert first_row("build", *lemma, "--eps", 1e-3, "--out", tmp_path / "net.npz")["S"] == net.size.S
    counted = first_row("count", *lemma, "--values", 1e-3)
    assert (counted["kind"], counted["S"]) == (kind, net.size.S)


@pytest.mark.thorough
@pytest.mark.parametrize(("kind", "options"), CHOICES)
def test_score_takes_the_same_names(kind, options):
    row = first_row("score", *SMALL_SCORE, *options)
    assert row["parameters"].get("constants", "compact") == kind


def test_kinds_takes_them_too():
    assert first_row("count", "F.7", "--values", 0.1, "--kinds", "paper")["kind"] == "least"


def test_a_lemma_without_constants_takes_either():
    assert first_row("verify", "F.4", "--construction", "printed")["construction"] == "paper"


@pytest.mark.parametrize(
    "line", [["verify", "F.6"], ["build", "F.6", "--out", "net.npz"], ["count", "F.6"], ["score", "uniform"]]
)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--construction", "best"], "choose from compact, paper, least, printed"),
        (["--constants", "compact"], "constants must be"),
        (["--construction", "compact", "--constants", "least"], "give only one of the two"),
    ],
)
def test_a_bad_choice_gets_one_message(line, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command(*line, *options)
    assert result.exit_code == 2 and message in result.stderr


def test_the_list_of_commands_loads_no_lemma():
    line = [sys.executable, "-X", "importtime", "-m", "bspline_nets", "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "verify" in result.stdout and "numpy" not in result.stderr


@pytest.mark.parametrize("arguments", [("score", "uniform"), ("build", "product")])
def test_a_network_is_not_saved_under_another_formats_name(arguments, tmp_path):
    result = command(*arguments, "--out", tmp_path / "net.onnx")
    assert result.exit_code == 2 and "bspline-nets export" in result.output
    assert not list(tmp_path.iterdir())


def test_the_score_command_explains_that_it_makes_a_spline():
    result = command("score", "ring", "--method", "mixture")
    assert result.exit_code == 2 and "makes a spline" in result.output
