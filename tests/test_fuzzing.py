"""Whatever the text or the file, the result is a value or a ValueError.

``pytest tests/test_fuzzing.py --hypothesis-profile=long`` searches forty times as far.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from typer.testing import CliRunner

import bspline_nets as bn
from bspline_nets.cli import app
from bspline_nets.cli.tables import Overrides, read_table
from bspline_nets.formulas.parsing import parse_formula
from bspline_nets.formulas.vectorise import to_numpy

SAVED = Path(__file__).parent / "saved"
often = settings(max_examples=6 * settings().max_examples)

FUNCTIONS = [
    "sin",
    "cos",
    "tan",
    "exp",
    "log",
    "sqrt",
    "sinh",
    "cosh",
    "tanh",
    "atan",
    "erf",
    "abs",
    "sign",
    "step",
    "asin",
    "log10",
    "cot",
    "-",
]
ATOMS = ["t", "t", "t", "0", "1", "2", "9", "0.5", "1e308", "1e-308", "999", "pi", "e"]


def compound(parts):
    return st.one_of(
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), parts),
        st.builds("({}){}({})".format, parts, st.sampled_from([*"+-*//^^<", ""]), parts),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), parts, parts),
    )


formulas = st.recursive(st.sampled_from(ATOMS), compound, max_leaves=10)
soup = st.lists(st.sampled_from([*FUNCTIONS, *ATOMS, *"()(),.+*/^<= _'\\\0", "if", "**"])).map("".join)


@often
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(formulas | soup | st.text(max_size=20))
def test_formulas(text):
    try:
        expression = parse_formula(text, ["t"])
    except ValueError as error:
        assert "cannot read the formula" in str(error)
    else:
        assert to_numpy(expression, ["t"])([0.0, 0.5]).shape == (2,)


@often
@given(formulas)
def test_an_accepted_schedule_is_positive(text):
    try:
        schedule = bn.Schedule(text, 2)
    except ValueError as error:
        assert "formula" in str(error) or "no schedule" in str(error)
    else:
        beta = schedule.beta(np.linspace(0, 2, 9))
        assert beta[0] >= 0 and (beta[1:] > 0).all() and np.isfinite(beta).all()


@pytest.mark.thorough
@given(formulas)
def test_accepted_scales_have_a_growing_ratio(text):
    try:
        schedule = bn.Schedule.from_scales("1 - t/2", f"t*({text})", 2)
    except ValueError as error:
        assert "formula" in str(error) or "no schedule" in str(error)
    else:
        assert (np.diff(schedule.log_tau(np.linspace(0, 2, 9))) > 0).all()


NUMBERS = [0, 1, -1, 2, 7, 2**31 - 1, 2**31, 2**62, 0.5, 1e300, float("nan"), float("inf")]
ODD = st.sampled_from([*NUMBERS, 10**400, None, "", "x", "0/0", [], [[]], [0, 0], {}, True])


def with_one_change(value, draw):
    if not (isinstance(value, dict | list) and value and draw(st.integers(0, 7))):
        return draw(ODD)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 7)):
        value[key] = with_one_change(value[key], draw)
    else:
        del value[key]
    return value


def changed(array, draw):
    if array.dtype == np.uint8:
        return np.frombuffer(
            json.dumps(with_one_change(json.loads(array.tobytes()), draw)).encode(), np.uint8
        )
    if array.dtype.kind in "if" and draw(st.booleans()):
        number = draw(st.sampled_from(NUMBERS))
        array = array.astype(np.result_type(array, np.array(number)))
        array.flat[draw(st.integers(0, array.size - 1))] = number
        return array
    return draw(
        st.sampled_from([array.ravel()[1:], array[None], array.ravel()[:0], array.astype(str), array.T])
    )


@pytest.mark.thorough
@settings(max_examples=2 * settings().max_examples)
@pytest.mark.parametrize("name", sorted(path.name for path in SAVED.glob("*.npz")))
@given(st.data())
def test_files_with_one_entry_changed(tmp_path_factory, name, data):
    arrays, path = dict(np.load(SAVED / name)), tmp_path_factory.getbasetemp() / "changed.npz"
    entry = data.draw(
        st.sampled_from([*arrays] + [key for key in arrays if arrays[key].dtype == np.uint8] * 3)
    )
    np.savez(path, **arrays | {entry: changed(arrays[entry], data.draw)})
    commands = {
        "model": [["sample", "-n", "2", "--steps", "30"]],
        "score": [["show"]],
        "product": [["show"], ["verify", "--points", "9", "--file"]],
    }
    for command in commands[name.split("-")[0]]:
        result = CliRunner().invoke(app, [*command, str(path)], catch_exceptions=False)
        assert result.exit_code != 2 or result.stderr.startswith("Error: ")


@often
@given(
    st.lists(st.sampled_from([*',,;\n\n\r"\t -.\0', "1", "2.5", "1e3", "a", "NA", "inf", "\ufeff"])).map(
        "".join
    ),
    st.builds(
        Overrides,
        st.sampled_from([None, ";", '"', "\n"]),
        st.sampled_from([None, ".", ","]),
        st.integers(0, 2),
        st.none() | st.booleans(),
    ),
)
def test_tables(tmp_path_factory, text, dialect):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    path.write_bytes(text.encode())
    try:
        values, names, *_ = read_table(path, [], dialect, drop_missing=True)
    except ValueError as error:
        assert str(path) in str(error) or "--" in str(error)
    else:
        assert values.shape[1] == len(names) and not np.isnan(values).any()
