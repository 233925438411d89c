"""The docs' examples and the verification scripts run."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import bspline_nets as bn
from bspline_nets.cli import app

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/**/*.md"))
FENCED_BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUN_ELSEWHERE = (
    "lemma_table.py",
    "parameter_counts.py",
    "refusals.py",
    "wide_sweep.py",
    "mutations.py",
    "hard_cases.py",
    "score_cases.py",
    "many_dimensions.py",
    "gallery.py",
    "functions.py",
    "diffusers_orders.py",
)
SLOW_SCRIPTS = ("literal_score.py", "sampling.py")


def extras_of(page):
    return re.findall(r"^(?:import|from) (torch|onnxruntime|diffusers)\b", page.read_text(), re.MULTILINE)


def page_case(page):
    needs_extras = bool(extras_of(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.extras] * needs_extras)


def plain_blocks(page):
    """Yield the language and the text of each block, but for those that the site's build runs or fills in."""
    for language, options, block in FENCED_BLOCK.findall(page.read_text()):
        if 'exec="on"' not in options and not block.startswith("--8<--"):
            yield language, block


@pytest.mark.thorough
@pytest.mark.parametrize("page", [*map(page_case, PAGES)])
def test_plain_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for extra in extras_of(page):
        pytest.importorskip(extra)
    names = {}
    for language, block in plain_blocks(page):
        if language == "python":
            exec(block, names)
        for line in re.findall(r"^bspline-nets (.*)", block, re.MULTILINE):
            result = CliRunner().invoke(app, shlex.split(line, comments=True))
            assert result.exit_code == 0, (line, result.output)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "script",
    [
        pytest.param(path.name, marks=[pytest.mark.slow] * (path.name in SLOW_SCRIPTS))
        for path in sorted(ROOT.glob("verification/*.py"))
        if path.name not in RUN_ELSEWHERE
    ],
)
def test_verification_script(script, capsys):
    with pytest.raises(SystemExit) as finished:
        runpy.run_path(ROOT / "verification" / script)
    printed = capsys.readouterr().out
    assert finished.value.code == 0 and "pass" in printed and "counted only" not in printed


def test_the_gallery_script_has_every_picture():
    names = runpy.run_path(ROOT / "verification/gallery.py")
    assert set(names["PICTURES"]) == {path.name for path in ROOT.glob("docs/gallery/*")}
    assert (
        len(names["score_figure"]("banana", N=25, eps=0.3, t_min=1).axes) == 5
    )  # three panels, two colour bars


def test_the_api_reference_has_every_public_name():
    listed = re.findall(
        r"^::: bspline_nets\.(\w+)$", (ROOT / "docs/reference/api.md").read_text(), re.MULTILINE
    )
    assert set(bn.__all__) - set(listed) == {"limits"}


@pytest.mark.slow
def test_one_case_of_each_kind_in_the_wide_sweep():
    names = runpy.run_path(ROOT / "verification/wide_sweep.py")
    assert {names["case"](kind, 0)["status"] for kind in names["KINDS"]} == {"pass"}
