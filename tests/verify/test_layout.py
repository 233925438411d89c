"""What `verify` prints fits 100 columns, and can be read without the source."""

import json
from dataclasses import replace

import numpy as np
import pytest
from commands import command
from rich.cells import cell_len

import bspline_nets as bn
from bspline_nets.verify import CLAIMS, ClaimResult
from bspline_nets.verify.results import ClaimResults

ROW = ClaimResult(bn.Size(3, 4, 123456789, 2.0), 1e-3, "X.1", "cube", "compact", status="pass", error=2.5e-4)
ROW = replace(ROW, evidence="measured", statement="x^3 is within eps", parameters={"eps": 1e-3, "d": 2})


def printed(capsys, rows, verbose=False):
    bn.verify.report.show(rows, verbose)
    return capsys.readouterr().out


@pytest.mark.parametrize("verbose", [False, True])
def test_every_claim_fits_with_its_words_and_numbers(capsys, verbose):
    awkward = {"error": 1.2345e-100, "bound": 9.8765e-101, "status": "fail", "evidence": "closed form"}
    awkward["worst_at"] = {f"x{i}": -1.23456e-7 for i in range(12)}
    rows = [
        replace(
            ROW,
            lemma=c.lemma,
            claim=c.name,
            statement=c.statement,
            quantity=c.quantity,
            parameters=case,
            **awkward,
        )
        for c in CLAIMS
        for case in c.parameters()
    ]
    rows.append(replace(ROW, lemma="Proposition_12", statement="漢字 " * 60, quantity="a long ratio " * 9))
    text = printed(capsys, rows, verbose)
    assert max(map(cell_len, text.splitlines())) <= 100
    assert text.count("1.23e-100 9.88e-101 closed form  fail") == len(rows) - 1
    assert all(" ".join(claim.statement.split()) in " ".join(text.split()) for claim in CLAIMS)
    notebook = ClaimResults(rows)._repr_mimebundle_()["text/plain"]
    assert max(map(cell_len, notebook.splitlines())) <= 100


def test_rows_are_grouped_by_lemma_and_told_apart(capsys):
    other = replace(ROW, lemma="X.2")
    text = printed(capsys, [ROW, other, replace(ROW, parameters={"eps": 1e-3, "d": 5})])
    assert text.count("X.1") == 1 and text.index("with d=2") < text.index("with d=5") < text.index("X.2")
    assert "eps=" not in text and "123456789" not in text
    assert text.endswith("3 rows: 3 pass\n")


def test_an_array_as_a_parameter_is_printed(capsys):
    assert "a=-1,0" in printed(capsys, bn.verify.run("F.4", a=np.array([-1.0, 0]), points=20), verbose=True)


def test_verbose_has_the_rest(capsys):
    text = printed(capsys, [replace(ROW, worst_at={"x": 0.5}, precision=96, points=70)], verbose=True)
    for fact in ("eps=0.001 d=2", "L=3 W=4 S=123456789 B=2", "worst at x=0.5", "70 points", "96 bits"):
        assert fact in text


@pytest.mark.parametrize("evidence", ["measured", "proved", "formula", "closed form"])
def test_the_legend_has_only_the_words_that_occur(capsys, evidence):
    legend = printed(capsys, [replace(ROW, evidence=evidence)]).split("\n\n")[1]
    assert [line[:14].strip() for line in legend.splitlines() if line[0] != " "] == ["compact", evidence]


def test_a_narrow_miss_shows_its_digits(capsys):
    assert "0.0010001 is above 0.001" in printed(capsys, [replace(ROW, error=1.0001e-3, status="fail")])


def test_json_keeps_its_keys_and_gains_the_words():
    row, _ = json.loads(command("verify", "F.4", "--json").stdout)
    kept = "lemma claim construction parameters L W S log10_B bound status error evidence worst_at precision"
    assert list(row) == [
        *kept.split(),
        "points",
        "seed",
        "note",
        "version",
        "statement",
        "quantity",
        "largest_found",
        "rounding",
    ]
    claim = bn.verify.select(["F.4"])[0]
    assert (row["statement"], row["quantity"]) == (claim.statement, claim.quantity)
