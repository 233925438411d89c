"""The manual's tables of claims, sizes and departures are current and complete."""

import ast
import re
import runpy
from operator import attrgetter
from pathlib import Path

import pytest

import bspline_nets as bn

ROOT = Path(__file__).parents[1]
LEMMAS = ROOT / "docs/reference/lemmas.md"
SIZES = ROOT / "docs/reference/sizes.md"
DEPARTURES = ROOT / "docs/explanations/departures.md"

KNOT_ROUNDING = (
    0.02  # A processor's rounding moves a few knots of a compact network, and so changes its size.
)


def section(page, heading):
    """The text under a heading of the second level."""
    return page.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def table_rows(text):
    """The rows of all the tables in a text, each as a dict from its column's header to its cell."""
    rows = []
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        headers, _rule, *body = [re.split(r" *(?<!\\)\| *", line)[1:-1] for line in table.splitlines()]
        rows += [dict(zip(headers, cells, strict=True)) for cells in body]
    assert rows
    return rows


def printed_rows(script, capsys):
    runpy.run_path(ROOT / "verification" / script)
    return table_rows(capsys.readouterr().out)


def test_the_table_of_claims_is_current(capsys):
    assert table_rows(section(LEMMAS, "The claims")) == printed_rows("lemma_table.py", capsys)


@pytest.mark.thorough
def test_the_table_of_sizes_is_current(capsys):
    listed_rows = table_rows(section(SIZES, "Exact counts"))
    for listed, printed in zip(listed_rows, printed_rows("parameter_counts.py", capsys), strict=True):
        if printed["Construction"] == "compact":
            assert (listed["Network"], listed["Construction"]) == (printed["Network"], "compact")
            assert int(listed["S"]) == pytest.approx(int(printed["S"]), rel=KNOT_ROUNDING)
        else:
            assert listed == printed


def test_every_lemma_with_a_claim_has_a_status():
    statements = " ".join(row["Statement"] for row in table_rows(section(LEMMAS, "The paper")))
    listed = set(re.findall(r"\w\.\d+", statements))
    assert {claim.lemma for claim in bn.verify.CLAIMS} - listed == {"parts", "slides", "toolkit"}


@pytest.mark.parametrize("heading", ["The paper", "The slides"])
def test_every_function_beside_a_statement_exists(heading):
    cells = " ".join(row["Function"] for row in table_rows(section(LEMMAS, heading)))
    functions = attrgetter(*re.findall("`(.*?)`", cells))(bn)
    assert all(map(callable, functions))


def test_every_repair_has_a_test_and_every_test_a_place():
    source = ast.parse((ROOT / "tests/paper/test_departures.py").read_text())
    tests = [
        node for node in source.body if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    ]
    tested = {ast.get_docstring(test).removesuffix(".") for test in tests}

    repairs = [row["Place"] for row in table_rows(section(DEPARTURES, "The repairs"))]
    choices = re.findall(r"\*\*(.*?)\.\*\*", section(DEPARTURES, "Choices that the proofs leave open"))
    assert len(repairs) == len(set(repairs))
    assert tested - set(choices) == set(repairs)
