"""A user's text stays text in every format."""

import csv
import io
import json
import re

import pytest
from hypothesis import given, strategies as st

from bspline_nets.reports import formats
from bspline_nets.reports.document import Column, Document, Layout, readable_tables

TEXT = st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=1)


def document(note):
    return formats.Document("title", {"sizes": [{"S": 12_345_678, "note": note, "empty": None}]}, {"n": 2})


@given(TEXT)
def test_markdown_keeps_its_cells_apart(note):
    row = formats.markdown(document(note)).splitlines()[-1]
    size, text = re.findall(r"(?:\\.|[^|\\])+", row)
    assert (size.strip(), re.sub(r"\\(.)", r"\1", text.strip())) == ("12345678", note)


@given(TEXT)
def test_latex_has_one_separator_and_sets_numbers_as_mathematics(note):
    *_, row, rule, end, _ = formats.latex(document(note)).splitlines()
    assert (rule, end) == (r"\bottomrule", r"\end{tabular}")
    assert row.lstrip().startswith(r"$12\,345\,678$") and row.endswith(r"\tabularnewline")
    assert len(re.findall(r"(?<!\\)&", row)) == 1


@given(TEXT)
def test_csv_and_json_hold_exact_values(note):
    (from_json,) = json.loads(formats.as_json(document(note)))
    (from_csv,) = csv.DictReader(io.StringIO(formats.as_csv(document(note))))
    assert from_json == {"table": "sizes", "S": 12_345_678, "note": note, "empty": None, "n": 2}
    assert (from_csv["S"], from_csv["note"]) == ("12345678", note)


@pytest.mark.parametrize(
    ("numbers", "written"),
    [
        ([7, 2.0, None], ["7", "2", ""]),
        ([0.1, 1e-3], ["1e-1", "1e-3"]),
        ([2.345, -1e-9], ["2.35e0", "-1.00e-9"]),
        ([7, 10**400, 0], ["7.00e0", "1.00e400", "0"]),
        ([0.002, float("inf"), float("nan")], ["2.00e-3", "inf", "nan"]),
    ],
)
def test_a_column_has_one_format(numbers, written):
    (table,) = readable_tables(formats.Document("", {"a": [{"x": x} for x in numbers]}, {}))
    assert [cell for (cell,) in table.rows] == written


def shown(values, column):
    document = Document(
        "", {"table": [{"x": x} for x in values]}, {}, {"table": Layout("", "", {"x": column})}
    )
    (table,) = readable_tables(document)
    return [float(cell) for (cell,) in table.rows]


@given(st.lists(st.floats(1e-12, 1e12) | st.sampled_from([0.2, 0.025, 0.004, 3]), min_size=1, max_size=5))
def test_every_number_keeps_three_digits_whatever_shares_its_column(values):
    assert shown(values, Column("x")) == pytest.approx(values, rel=5.1e-3, abs=0)


@pytest.mark.parametrize(
    "values", [[0.2, 0.02, 0.002], [0.25, 0.025, 0.004], [2**-5, 2**-15], [1.004e-3, 0.1]]
)
def test_a_swept_value_is_shown_as_it_was_given(values):
    assert shown(values, Column("eps", is_given=True)) == values
