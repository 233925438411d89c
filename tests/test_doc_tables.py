"""The manual's tables of claims, sizes and departures are current and complete."""

import re
import runpy
from operator import attrgetter
from pathlib import Path

import pytest

import bspline_nets as bn

ROOT = Path(__file__).parents[1]
TABLES = {"lemma_table.py": "reference/claims.md", "parameter_counts.py": "reference/sizes.md"}


@pytest.mark.parametrize("script", TABLES)
def test_a_generated_table_is_current(script, capsys):
    runpy.run_path(ROOT / "verification" / script)
    page = (ROOT / "docs" / TABLES[script]).read_text()
    for line in capsys.readouterr().out.splitlines():
        if script == "parameter_counts.py" and "| compact |" in line:  # rounding moves a few knots
            start = line.split("compact")[0] + "compact"
            (listed,) = (row for row in page.splitlines() if row.startswith(start))
            assert int(listed.split("|")[5]) == pytest.approx(int(line.split("|")[5]), rel=0.02)
        else:
            assert line in page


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
