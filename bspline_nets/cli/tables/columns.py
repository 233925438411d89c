"""Take the columns of numbers that a fit should see from a user's file.

Whatever is left out gets a note, and whatever would spoil a fit in silence, such as a row of totals, is refused.
"""

import os
import re
import reprlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from ...costs import limits
from ...learning.rows import FEWEST_ROWS, numbered_columns
from ...support.arguments import real_array
from ...support.printing import counted
from . import numbers
from .cells import Overrides, read_cells
from .layout import Layout, find_table
from .shape import sample_of

# These are rough allowances for the memory that reading takes, in sizes of the file. Text has an object per cell.
_ARRAY_COPIES = 3
_TEXT_COPIES = 30
# A total may differ from the sum by this share, since it was rounded when it was saved.
_ROUNDING_OF_A_TOTAL = 1e-6
# A message shows at most this many characters of a cell.
_SHOWN_CHARACTERS = 40
_COUNTER_NAME = re.compile(r"#|id|index|no\.?|nr\.?|row ?(names?|number)?|unnamed: 0", re.IGNORECASE)
_TWO_MARKS = (
    "has a mark that may stand before decimals or between thousands; "
    "give --decimal for the decimal mark, and save the file without thousands separators"
)

# These keep a message about a wide table to a few lines.
_MOST_NAMES_LISTED = 20
_LONGEST_NAME_LISTED = 60


class Table(NamedTuple):
    """What a fit needs of a file.

    Attributes
    ----------
    values
        The numbers, (n, d). None is missing.
    names
        Those of the d columns.
    weights
        The rows' weights (n,), or None if no column was chosen for them.
    notes
        What was left out, for the model's report.
    """

    values: np.ndarray
    names: list[str]
    weights: np.ndarray | None
    notes: list[str]


class _Columns(NamedTuple):
    """The chosen columns as they were read, with NaN for a missing cell. Any weights are the last column."""

    values: np.ndarray
    names: list[str]
    row_numbers: np.ndarray


class _Choice(NamedTuple):
    """The columns that the user asked for, each by its name or its number."""

    columns: Sequence[str]
    weights: str | None

    def among(self, names: list[str], usable: Sequence[int]) -> list[int]:
        """Return their indices, with that of the weights last. Without a choice, all the usable columns are taken."""
        weights = [] if self.weights is None else [_index(names, self.weights)]
        if self.columns:
            chosen = [_index(names, column) for column in self.columns]
        else:
            chosen = [column for column in usable if column not in weights]
        return chosen + weights


def read_table(
    path: Path, columns: Sequence[str], overrides: Overrides, drop_missing: bool, weights: str | None = None
) -> Table:
    """Read the chosen columns of a text file or a .npy file.

    Parameters
    ----------
    path
        The file. Any name that does not end in .npy is read as text.
    columns
        Names, or numbers from 1. If there are none, all columns that hold numbers and do not count the rows are read.
    overrides
        What the user has said of a text file's form.
    drop_missing
        Whether rows with a missing cell are dropped. Otherwise they are refused.
    weights
        The name or the number of one more column, which holds the rows' weights.

    Returns
    -------
    Table
        The columns in the order in which they were chosen.

    Raises
    ------
    ValueError
        If the file is damaged or can be read in two ways. The message names the option that settles it.
    OSError
        If the file cannot be opened.
    TooCostly
        If reading it would take more memory than `limits` allows.
    """
    is_array = path.suffix.lower() == ".npy"
    copies = _ARRAY_COPIES if is_array else _TEXT_COPIES
    limits.check_memory(
        copies * os.path.getsize(path), f"reading {path}", "save only the columns you need, as .npy"
    )
    notes: list[str] = []
    choice = _Choice(columns, weights)
    read = _read_array(path, choice) if is_array else _read_text(path, choice, overrides, notes)

    names = read.names if weights is None else read.names[:-1]
    fitted = list(range(len(names))) if columns else _not_counters(read.values, names, notes)
    values = _complete_rows(path, read, drop_missing, notes)
    _refuse_total(path, values[:, fitted])
    row_weights = None if weights is None else values[:, -1]
    return Table(values[:, fitted], [names[column] for column in fitted], row_weights, notes)


def _read_array(path: Path, choice: _Choice) -> _Columns:
    try:
        # Unlike `numpy.load`, this does not take a file of another kind for an archive or a pickle.
        values = real_array("its content", np.lib.format.open_memmap(path, mode="r"))
        width = values.shape[1] if values.ndim > 1 else 1
        values = values.reshape(len(values), width)
    except (ValueError, TypeError, TokenError) as error:  # The last is NumPy's, for a damaged header.
        raise ValueError(
            f"{path} is not a .npy array of shape (n,) or (n, d) ({error}); save such an array with numpy.save"
        ) from None
    names = numbered_columns(width)
    chosen = choice.among(names, usable=range(width))
    return _Columns(values[:, chosen], [names[column] for column in chosen], np.arange(1, len(values) + 1))


def _read_text(path: Path, choice: _Choice, overrides: Overrides, notes: list[str]) -> _Columns:
    cells = read_cells(path, overrides, notes)
    layout = find_table(path, cells, overrides, choice.columns, notes)
    names = layout.names or numbered_columns(len(layout.rows[0]))
    # A user who chooses needs no notes on the rest.
    usable = [] if choice.columns else _usable(layout, names, notes)
    chosen = choice.among(names, usable)
    mark = overrides.decimal or _decimal_mark(path, layout, chosen, cells.sep)

    values = np.empty((len(layout.rows), len(chosen)))
    for place, column in enumerate(chosen):
        values[:, place] = _parse_column(path, layout, column, names[column], mark)
    return _Columns(values, [names[column] for column in chosen], layout.row_numbers)


def _parse_column(path: Path, layout: Layout, column: int, name: str, mark: str) -> np.ndarray:
    """Read one column's numbers, or say which cell is at fault and what to do."""
    cells = [row[column] for row in layout.rows]
    try:
        return numbers.parse(cells, mark)
    except numbers.UnreadableCell as error:
        cell = cells[error.index]
        where = f"{path}, row {layout.row_numbers[error.index]}: {cell[:_SHOWN_CHARACTERS]!r} in {name!r}"
        if numbers.is_number(cell):
            raise ValueError(f"{where} {_TWO_MARKS}") from None
        raise ValueError(
            f"{where} is not a plain number; mend it, choose others with --columns, "
            "or give --skip-rows for title rows"
        ) from None


def _usable(layout: Layout, names: list[str], notes: list[str]) -> list[int]:
    """Return the columns that have a name and hold numbers, and add notes on the others."""
    usable = [column for column in layout.numeric if names[column]]
    if "" in names:
        notes.append(f"left out {counted(names.count(''), 'column')} without a name")
    for column, name in enumerate(names):
        if name and column not in usable:
            notes.append(f"left out {name!r}, which {_why_unusable(layout, column)}")
    return usable


def _why_unusable(layout: Layout, column: int) -> str:
    """Say what a column holds in place of numbers. One that has some may be meant as data, so a row is named."""
    if all(numbers.is_missing(row[column]) for row in layout.rows):
        return "is empty"
    if not any(numbers.is_number(row[column]) for row in sample_of(layout.rows)):
        return "holds text"
    for row, row_number in zip(layout.rows, layout.row_numbers, strict=True):
        if not (numbers.is_number(row[column]) or numbers.is_missing(row[column])):
            return f"holds text among its numbers, first at row {row_number}; mend those cells to fit it"
    return "holds too few numbers"


def _decimal_mark(path: Path, layout: Layout, chosen: list[int], sep: str) -> str:
    """Find the chosen columns' decimal mark, and refuse commas that may all separate thousands instead."""
    sample = [row[column] for row in sample_of(layout.rows) for column in chosen]
    mark = numbers.decimal_mark(sample)
    # A spreadsheet separates cells by semicolons because its decimal mark is a comma. Other files must show it.
    if mark == "," and sep != ";":
        with_commas = [row[column] for row in layout.rows for column in chosen if "," in row[column]]
        if with_commas and all(numbers.reads_either_way(cell) for cell in with_commas):
            raise ValueError(f"{path}: {with_commas[0].strip()!r} {_TWO_MARKS}")
    return mark


def _not_counters(values: np.ndarray, names: list[str], notes: list[str]) -> list[int]:
    """Return the columns that do not count the rows, and add notes on the others. A lone column is always kept."""
    kept = []
    for column, name in enumerate(names):
        if len(names) > 1 and _is_counter(values[:, column], name):
            notes.append(f"left out {name!r}, which counts the rows; --columns can choose it")
        else:
            kept.append(column)
    if not kept:
        raise ValueError("no column is left to fit; choose one with --columns")
    return kept


def _is_counter(entries: np.ndarray, name: str) -> bool:
    """Tell whether whole numbers rise by one from row to row. Under a name such as "id", they need only be distinct."""
    if len(entries) < 2 or not (entries == np.round(entries)).all():
        return False
    if _COUNTER_NAME.fullmatch(name) and len(np.unique(entries)) == len(entries):
        return True
    return bool((np.diff(entries) == 1).all())


def _complete_rows(path: Path, read: _Columns, drop_missing: bool, notes: list[str]) -> np.ndarray:
    """Return the rows that have no missing cell. The others are dropped with a note, or refused."""
    is_incomplete = np.isnan(read.values).any(axis=1)
    if is_incomplete.any():
        first = read.row_numbers[is_incomplete][0]
        what = f"{counted(int(is_incomplete.sum()), 'row')} with a missing cell, the first at row {first}"
        if not drop_missing:
            raise ValueError(f"{path} has {what}; fill them, or give --drop-missing")
        notes.append(f"dropped {what}")
    return read.values[~is_incomplete]


def _refuse_total(path: Path, values: np.ndarray) -> None:
    """Refuse a last row that sums the others. A table that is too short to fit is left for the fit to refuse."""
    if len(values) < FEWEST_ROWS:
        return
    others = values[:-1]
    last = values[-1]
    with np.errstate(all="ignore"):
        is_sum = np.isclose(others.sum(axis=0), last, rtol=_ROUNDING_OF_A_TOTAL, atol=0) & (last != 0)
    # Small whole numbers can add up by chance. But a total also stands out, or adds up in several columns.
    stands_out = np.abs(last) > np.abs(others).max(axis=0)
    if (is_sum & stands_out).any() or is_sum.sum() > 1:
        raise ValueError(f"{path}: the last row is the sum of the others; remove that total")


def _index(names: list[str], column: str) -> int:
    """Find a column by its name, or else by its number from 1."""
    if names.count(column) == 1:
        return names.index(column)
    if column not in names and column.isdecimal() and 1 <= int(column) <= len(names):
        return int(column) - 1
    listed = reprlib.Repr(maxlist=_MOST_NAMES_LISTED, maxstring=_LONGEST_NAME_LISTED).repr(list(names))
    raise ValueError(
        f"no single column is called {column!r}; choose by number or among {listed}, or give --skip-rows"
    )
