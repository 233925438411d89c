"""Learn what a file's rows of data look like, so that titles, names and notes can be told from them."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from .numbers import is_failed_formula, is_missing, is_number

# A sample has at most this many rows, so that a large file takes no longer to judge.
_SAMPLE_ROWS = 200


class Shape(NamedTuple):
    """What most rows with numbers look like.

    Attributes
    ----------
    width
        Their number of cells.
    numeric
        The indices of the columns in which most cells are numbers, in increasing order. There is at least one.
    """

    width: int
    numeric: list[int]

    def reaches_all_numbers(self, row: list[str]) -> bool:
        """Tell whether the row has a cell for every numeric column."""
        return len(row) > self.numeric[-1]

    def holds_data(self, row: list[str]) -> bool:
        """Tell whether the row's numeric columns hold a number, and nothing but numbers and missing cells."""
        if not self.reaches_all_numbers(row):
            return False
        cells = [row[column] for column in self.numeric if not is_missing(row[column])]
        return bool(cells) and all(is_number(cell) for cell in cells)

    def is_note(self, row: list[str]) -> bool:
        """Tell whether the row is text, and cannot be a damaged row of data."""
        # In a single column any text may be a damaged number, unless it is marked as a comment.
        if self.width == len(row) == 1 and not row[0].startswith("# "):
            return False
        # A note may hold numbers too. So where data starts with one, a row of another width is judged by its start.
        telling = row[:1] if len(row) != self.width and 0 in self.numeric else row
        return not any(
            is_number(cell) or is_missing(cell) or is_failed_formula(cell) for cell in telling if cell.strip()
        )


def sample_of(rows: list[list[str]]) -> list[list[str]]:
    """Take evenly spaced rows from all parts of the table."""
    stride = 1 + len(rows) // _SAMPLE_ROWS
    return rows[::stride]


def usual_shape(path: Path, rows: list[list[str]]) -> Shape:
    """Find the commonest width among the rows that hold a number, and the numeric columns of such rows."""
    sample = [row for row in sample_of(rows) if any(is_number(cell) for cell in row)]
    widths = Counter(len(row) for row in sample)
    width = max(widths, key=lambda width: widths[width], default=0)
    usual_rows = [row for row in sample if len(row) == width]

    numeric = []
    for column in range(width):
        filled = [row[column] for row in usual_rows if not is_missing(row[column])]
        if sum(is_number(cell) for cell in filled) > len(filled) / 2:
            numeric.append(column)
    if not numeric:
        raise ValueError(f"{path} has no rows of numbers; give --sep, or remove the units from its cells")
    return Shape(width, numeric)
