"""Find where a file's data starts, and which of the rows above it names the columns.

Above the data there may be a title, a row of names and a row of units, in that order. Each may be absent.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .numbers import is_damaged_number, is_missing, is_number
from .shape import Shape, sample_of

# A row of names is checked against this many rows of data.
_FIRST_ROWS = 10
# A unit is in brackets, as "(mm)" is, or has at most three characters.
_UNIT = re.compile(r"[(\[].*[)\]]|.{0,3}")
# A number with decimals, such as 12.5 or 12,5, is a sign of data. Names may hold whole numbers.
_FRACTION = re.compile(r"(?<!\w)\d+[.,]\d+(?!\w)")


class Header(NamedTuple):
    """The index of the first row of data, and a name for each column, or None if the file has no names."""

    data_start: int
    names: list[str] | None


def find_header(
    path: Path, rows: list[list[str]], shape: Shape, has_names: bool | None, wanted: Sequence[str]
) -> Header:
    """Find the names and the start of the data.

    ``has_names`` is what the user said of the first row, and ``wanted`` holds the names that they asked for.
    """
    if has_names is False:
        return Header(0, None)
    first_sound = next((index for index, row in enumerate(rows) if shape.holds_data(row)), 0)
    if first_sound == 0 and (has_names or _has_numbers_as_names(path, rows)):
        if len(rows) == 1:
            raise ValueError(f"{path} has no rows of data")
        return Header(1, _as_names(rows[0], rows[1 : 1 + _FIRST_ROWS], shape))
    return _header_among(rows[:first_sound], rows[first_sound : first_sound + _FIRST_ROWS], shape, wanted)


def _header_among(
    above: list[list[str]], data: list[list[str]], shape: Shape, wanted: Sequence[str]
) -> Header:
    """Look for the names in the rows above the first sound row of data. They are usually the last row of words."""
    is_text = [shape.is_note(row) or _is_one_word(row) for row in above]
    rows_of_words = [index for index, row in enumerate(above) if is_text[index] and _has_letters(row)]
    names = None
    header_end = 0
    if rows_of_words:
        last = rows_of_words[-1]
        header_end = last + 1
        names = _as_names(above[last], data, shape)
        if names is not None and last > 0:
            names = _unless_units(names, _as_names(above[last - 1], data, shape), wanted)

    # Some names are numbers, as in "country,2019,total". Such a row comes next, and has no fractions.
    if names is None and header_end < len(above) and not _has_fraction(above[header_end]):
        names = _as_names(above[header_end], data, shape)
        if names is not None:
            header_end += 1

    # Any later row that is not text is damaged data. It is kept, so that a message will name it.
    data_start = header_end
    while data_start < len(above) and is_text[data_start]:
        data_start += 1
    return Header(data_start, names)


def _has_letters(row: list[str]) -> bool:
    return any(character.isalpha() for character in "".join(row))


def _has_fraction(row: list[str]) -> bool:
    return any(_FRACTION.search(cell) for cell in row)


def _is_one_word(row: list[str]) -> bool:
    return len(row) == 1 and not (is_missing(row[0]) or is_damaged_number(row[0]) or _has_fraction(row))


def _unless_units(names: list[str], names_above: list[str] | None, wanted: Sequence[str]) -> list[str]:
    """Return the names, or those of the row above if these are their units. A name that was asked for settles it."""
    if names_above is None or set(wanted) & set(names):
        return names
    are_units = len(names) > 1 and all(_UNIT.fullmatch(name) for name in names)
    if are_units or set(wanted) & set(names_above):
        return names_above
    return names


def _as_names(row: list[str], data: list[list[str]], shape: Shape) -> list[str] | None:
    """Return a name for each column, if the row could give them. ``data`` is the first rows of data."""
    names = [cell.strip() for cell in row]

    # NumPy writes the names as a comment. But a lone "#" may also be the name of a column.
    if names[0].startswith("# ") or (names[0] == "#" and len(names) > shape.width):
        names[0] = names[0].removeprefix("#").strip()
        names = [name for name in names if name]
    while len(names) > shape.width and not names[-1]:
        names.pop()

    if len(names) == shape.width - 1:
        data_ends_in_separator = not data[0][-1].strip()
        if data_ends_in_separator:
            names.append("")
        elif _starts_with_row_names(data, lone_name=len(names) == 1):  # R names every column but that one
            names.insert(0, "")

    if len(names) != shape.width or is_missing(names[shape.numeric[-1]]):
        return None
    return names


def _starts_with_row_names(data: list[list[str]], lone_name: bool) -> bool:
    """Tell whether the rows' first cells could be their names: words, or increasing whole numbers.

    A lone name above them may be a title instead, so then they must be R's own 1, 2, 3 and so on.
    """
    cells = [row[0].strip() for row in data]
    if lone_name:
        return cells == _counting(1, len(cells))
    if all(cell.isdecimal() for cell in cells):
        return len(set(cells)) == len(cells) and sorted(cells, key=int) == cells
    return not any(is_number(cell) for cell in cells)


def _has_numbers_as_names(path: Path, rows: list[list[str]]) -> bool:
    """Tell whether the first row names the columns by whole numbers, as pandas does. Refuse it if that is in doubt."""
    first = rows[0]
    if not _is_digits(first):
        return False
    others = rows[1:]
    if any(_is_digits(row) for row in others):
        return False
    if not first[0]:  # the empty corner above a column of row names
        return True
    counts_up = first in (_counting(0, len(first)), _counting(1, len(first)))
    others_end_in_fractions = all(_FRACTION.search(row[-1]) for row in sample_of(others))
    if counts_up or others_end_in_fractions:
        raise ValueError(
            f"{path}: the first row, {','.join(first)}, may be names or data; give --header or --no-header"
        )
    return False


def _is_digits(row: list[str]) -> bool:
    return "".join(row).isdigit()


def _counting(start: int, length: int) -> list[str]:
    return [str(number) for number in range(start, start + length)]
