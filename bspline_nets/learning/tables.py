"""Users' tables of numbers."""

import csv
import os
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arguments import real_array
from ..costs import limits
from ..network.sharing import building

_MISSING = {
    text: "nan" for word in ("", "NA", "N/A", "#N/A", "NULL", "None") for text in (word, word.lower())
}
_MARKS = {".": str.maketrans("\N{MINUS SIGN}", "-"), ",": str.maketrans("\N{MINUS SIGN},.", "-.,")}
_Rows = list[list[str]]


class Table(NamedTuple):
    values: np.ndarray
    names: list[str]
    notes: list[str]


class Dialect(NamedTuple):
    """How a CSV file is laid out. Without ``header``, a first row of words is one."""

    sep: str | None = None
    decimal: str = "."
    skip_rows: int = 0
    header: bool | None = None


def read_table(
    path: str | os.PathLike, columns: Sequence[str], dialect: Dialect, drop_missing: bool
) -> Table:
    """The chosen columns, by name or by number from 1, of a UTF-8 CSV file or a .npy file. No row goes unmentioned."""
    binary = Path(path).suffix.lower() == ".npy"
    limits.check_memory(
        (3 if binary else 30) * os.path.getsize(path),
        f"reading {path}",
        "save only the columns you need, as .npy",
    )
    notes: list[str] = []
    if binary:
        values, names = _read_array(path, columns)
        numbers = np.arange(1, len(values) + 1)
    else:
        values, names, numbers = _read_text(path, columns, dialect, notes)
    missing = np.isnan(values).any(axis=1)
    if missing.any():
        what = f"{missing.sum()} rows with a missing cell, the first at row {numbers[missing][0]}"
        if not drop_missing:
            raise ValueError(f"{path} has {what}; fill them, or give --drop-missing")
        notes.append(f"dropped {what}")
    values = values[~missing]
    with np.errstate(all="ignore"):
        total = len(values) > 9 and np.isclose(values[:-1].sum(axis=0), values[-1], 1e-6, 0) & (
            values[-1] != 0
        )
    if np.any(total):
        raise ValueError(f"{path}: the last row is the sum of the others; remove that total")
    return Table(values, names, notes)


def _read_array(path: str | os.PathLike, columns: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    try:
        values = real_array("its content", np.load(path, mmap_mode="r"))
        values = values.reshape(len(values), *values.shape[1:2] or (1,))
    except (ValueError, TypeError, EOFError) as error:
        raise ValueError(f"{path} is not a .npy array of shape (n,) or (n, d): {error}") from None
    names = [f"column {a + 1}" for a in range(values.shape[1])]
    chosen = _chosen(names, columns)
    return values[:, chosen], [names[i] for i in chosen]


def _read_text(
    path: str | os.PathLike, columns: Sequence[str], dialect: Dialect, notes: list[str]
) -> tuple[np.ndarray, list[str], np.ndarray]:
    rows, numbers = _rows(path, dialect, notes)
    marks = _MARKS[dialect.decimal]

    def parse(cells: Iterable[str]) -> list[float]:
        texts = [cell.strip().translate(marks) for cell in cells]
        return [*map(float, map(_MISSING.get, texts, texts))]

    def is_number(cell: str) -> bool:
        try:
            return bool(parse([cell]))
        except ValueError:
            return False

    names = [f"column {a + 1}" for a in range(len(rows[0]))]
    header = dialect.header
    if header is None:
        header = any(
            is_number(below) > is_number(cell) for cell, below in zip(rows[0], rows[-1], strict=False)
        )
        header = header or not any(map(is_number, rows[0]))
    if header:
        names, rows, numbers = [cell.strip() for cell in rows[0]], rows[1:], numbers[1:]
    for i in np.flatnonzero(np.fromiter(map(len, rows), int) != len(names))[:1]:
        raise ValueError(
            f"{path}, row {numbers[i]}: {len(rows[i])} cells, but the first row has {len(names)}; give --skip-rows for "
            "title rows or --decimal , for decimal commas, and remove any notes below the table"
        )
    if not header:
        _refuse_ambiguous(path, rows, dialect)
    chosen = _chosen(names, columns) if columns else [i for i, name in enumerate(names) if name]
    if not columns and "" in names:
        notes.append(f"left out {names.count('')} columns without a name")
    values = np.empty((len(rows), len(chosen)))
    for a, i in enumerate(chosen):
        try:
            values[:, a] = parse(map(itemgetter(i), rows))
        except ValueError:
            number, row = next(pair for pair in zip(numbers, rows, strict=True) if not is_number(pair[1][i]))
            raise ValueError(
                f"{path}, row {number}: {row[i][:40]!r} in {names[i]!r} is not a plain number; choose others with "
                "--columns, or give --skip-rows for title rows or --decimal for another decimal mark"
            ) from None
    return values, [names[i] for i in chosen], numbers


def _rows(path: str | os.PathLike, dialect: Dialect, notes: list[str]) -> tuple[_Rows, np.ndarray]:
    """The rows that are not blank, and their numbers as a spreadsheet shows them."""
    sep, decimal, skip_rows, _ = dialect
    delimiter = {"tab": "\t", "\\t": "\t", None: ";" if decimal == "," else ","}.get(sep) or sep or ""
    if decimal not in _MARKS or len(delimiter) != 1 or delimiter in '"\r\n' or skip_rows < 0:
        raise ValueError(
            "--decimal must be . or , and --sep one character or tab, and --skip-rows at least 0"
        )
    try:
        with open(path, encoding="utf-8-sig", newline="") as file, building():
            every = [*csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)][skip_rows:]
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not a UTF-8 CSV file ({error}); save it as CSV UTF-8") from None
    filled = [bool("".join(row).strip()) for row in every]
    rows = [*compress(every, filled)]
    if len(rows) < 2:
        raise ValueError(f"{path} has no rows of data")
    if len(rows) < len(every):
        notes.append(f"skipped {len(every) - len(rows)} blank rows")
    for other, name in ((";", "';'"), ("\t", "tab"), ("|", "'|'")):
        if sep is None and other != delimiter and all(other in "".join(row) for row in (rows[1], rows[-1])):
            raise ValueError(
                f"{path} separates its cells by {name}; give --sep {name}, and --decimal , for decimal commas"
            )
    return rows, np.flatnonzero(filled) + skip_rows + 1


def _refuse_ambiguous(path: str | os.PathLike, rows: _Rows, dialect: Dialect) -> None:
    """Two ways in which a file without a row of words could be misread."""
    first = ",".join(rows[0])
    if dialect[:2] == (None, ".") and all(
        len(row) == 2 and row[1].isdigit() and "." not in row[0] for row in rows
    ):
        raise ValueError(
            f"{path}: {first} is one number or two; give --decimal , for one, or --sep , for two"
        )
    whole = ("".join(row).isdigit() for row in rows)
    if dialect.header is None and next(whole) and not any(whole):
        raise ValueError(
            f"{path}: the first row, {first}, may be names or data; give --header or --no-header"
        )


def _chosen(names: list[str], columns: Sequence[str]) -> list[int]:
    chosen = []
    for column in columns:
        if names.count(column) == 1:
            chosen.append(names.index(column))
        elif column not in names and column.isdigit() and 1 <= int(column) <= len(names):
            chosen.append(int(column) - 1)
        else:
            raise ValueError(
                f"no single column is called {column!r}; choose by number or among {names}, or give --skip-rows"
            )
    return chosen or list(range(len(names)))
