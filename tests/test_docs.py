"""The docs' examples and the verification scripts run, and the generated tables are current."""

import re
import runpy
import shlex
from operator import attrgetter
from pathlib import Path

import pytest
from typer.testing import CliRunner

import bspline_nets as bn
from bspline_nets.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TABLES = {"lemma_table.py": "reference/claims.md", "parameter_counts.py": "reference/sizes.md"}
RUN_ELSEWHERE = (
    "refusals.py",
    "wide_sweep.py",
    "mutations.py",
    "hard_cases.py",
    "score_cases.py",
    "many_dimensions.py",
    "gallery.py",
    "folding.py",
    "functions.py",
    "diffusers_orders.py",
)
SLOW_SCRIPTS = ("literal_score.py", "sampling.py")


def extras_of(page):
    return re.findall(r"^(?:import|from) (torch|onnxruntime|diffusers)\b", page.read_text(), re.MULTILINE)


def page_case(page):
    needs_extras = bool(extras_of(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.extras] * needs_extras)


@pytest.mark.parametrize("page", [*map(page_case, PAGES)])
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {}
    for extra in extras_of(page):
        pytest.importorskip(extra)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(block, names)
        for line in re.findall(r"^bspline-nets (.*)", block, re.MULTILINE):
            result = CliRunner().invoke(app, shlex.split(line, comments=True))
            assert result.exit_code == 0, (line, result.output)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(path.name, marks=[pytest.mark.slow] * (path.name in SLOW_SCRIPTS))
        for path in sorted(ROOT.glob("verification/*.py"))
        if path.name not in RUN_ELSEWHERE
    ],
)
def test_verification_script(script, capsys):
    if script in TABLES:
        runpy.run_path(ROOT / "verification" / script)
        page = (ROOT / "docs" / TABLES[script]).read_text()
        for line in capsys.readouterr().out.splitlines():
            if (
                script == "parameter_counts.py" and "| compact |" in line
            ):  # the processor's rounding moves a few knots
                (listed,) = (
                    row for row in page.splitlines() if row.startswith(line.split("compact")[0] + "compact")
                )
                assert int(listed.split("|")[5]) == pytest.approx(int(line.split("|")[5]), rel=0.02)
            else:
                assert line in page
        return
    with pytest.raises(SystemExit) as finished:
        runpy.run_path(ROOT / "verification" / script)
    printed = capsys.readouterr().out
    assert finished.value.code == 0 and "pass" in printed and "counted only" not in printed


def test_the_gallery_script_has_every_picture():
    names = runpy.run_path(ROOT / "verification/gallery.py")
    assert set(names["PICTURES"]) == {path.name for path in ROOT.glob("docs/gallery/*")}
    assert len(names["score_figure"]("banana", 25, 0.3, 1).axes) == 5  # three panels, two colour bars


def test_every_departure_names_its_test():
    tests = set(re.findall(r"def (test_\w+)", (ROOT / "tests/paper/test_departures.py").read_text()))
    assert set(re.findall(r"test_\w+(?=`)", (ROOT / "docs/explanations/departures.md").read_text())) == tests


def test_the_coverage_table_names_real_functions_and_tests_and_every_claim():
    text, tests = (
        (ROOT / "docs/reference/lemmas.md").read_text(),
        "".join(map(Path.read_text, ROOT.glob("tests/**/*.py"))),
    )
    rows = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("| ")]
    for _, functions, test, _ in rows:
        assert all(attrgetter(name)(bn) for name in re.findall("`(.*?)`", functions))
        assert all(f"def {name}(" in tests for name in re.findall("`(.*?)`", test))
    listed = {number for row in rows for number in re.findall(r"\w\.\d+", row[0])}
    assert {claim.lemma for claim in bn.verify.CLAIMS} - listed == {"parts", "slides", "toolkit"}


def test_the_api_reference_has_every_public_name():
    listed = re.findall(
        r"^::: bspline_nets\.(\w+)$", (ROOT / "docs/reference/api.md").read_text(), re.MULTILINE
    )
    assert set(bn.__all__) - set(listed) == {"limits"}


@pytest.mark.slow
def test_one_case_of_each_kind_in_the_wide_sweep():
    names = runpy.run_path(ROOT / "verification/wide_sweep.py")
    assert {names["case"](kind, 0)["status"] for kind in names["KINDS"]} == {"pass"}
