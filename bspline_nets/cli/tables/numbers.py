"""Read numbers as people write them: with either decimal mark, a typographic minus, or a word for a missing one.

A *mark* is the point or the comma before the decimals. A number is *grouped* if its thousands are separated, and
*plain* if Python's ``float`` reads it once the mark is a point.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

MARKS = (".", ",")

_MISSING_WORDS = ("", "NA", "N/A", "#N/A", "<NA>", "NULL", "None")
_MISSING = {*_MISSING_WORDS, *(word.lower() for word in _MISSING_WORDS)}

# Under a decimal comma, commas and points change places. The patterns below then serve both marks.
_TO_PYTHON = {
    ".": str.maketrans({"\N{MINUS SIGN}": "-"}),
    ",": str.maketrans({"\N{MINUS SIGN}": "-", ",": ".", ".": ","}),
}
_GROUP_MARKS = ", '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_UNGROUP = str.maketrans("", "", _GROUP_MARKS)
# This matches 1,234,567 and -12 345.6.
_GROUPED = re.compile(rf"[-+]?[1-9]\d{{0,2}}([{_GROUP_MARKS}]\d{{3}})+(\.\d*)?")
# 1,234 is a decimal fraction in some countries and over a thousand in others.
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# Python's `float` reads 2024_01 as 202401, but in a table it is a label.
_DIGIT_GROUPER = "_"
# A spreadsheet saves a formula that failed as #DIV/0!, #VALUE!, #NAME? and so on.
_FAILED_FORMULA = re.compile(r"#[A-Z/0]+[!?]")


class UnreadableCell(Exception):
    """A column has a cell that is neither a number nor missing. ``index`` says which is the first."""

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self.index = index


def is_missing(cell: str) -> bool:
    """Tell whether the cell is empty, or holds a word for a missing number."""
    text = cell.strip()
    return text in _MISSING or text.lower() == "nan"


def is_number(cell: str, marks: Sequence[str] = MARKS) -> bool:
    """Tell whether the cell holds a number, plain or grouped, under one of these marks."""
    if is_missing(cell):
        return False
    texts = (_as_python(cell, mark) for mark in marks)
    return any(_is_plain(text) or _GROUPED.fullmatch(text) for text in texts)


def is_failed_formula(cell: str) -> bool:
    """Tell whether the cell holds a spreadsheet's error in place of a number."""
    return bool(_FAILED_FORMULA.fullmatch(cell.strip()))


def is_damaged_number(cell: str) -> bool:
    """Tell whether a cell that is no number stands for one: it has digits and no letters, or is a failed formula."""
    has_digits = any(character.isdigit() for character in cell)
    has_letters = any(character.isalpha() for character in cell)
    return (has_digits and not has_letters) or is_failed_formula(cell)


def reads_either_way(cell: str) -> bool:
    """Tell whether the cell's comma could be a decimal mark, and could separate thousands."""
    return bool(_EITHER_WAY.fullmatch(_as_python(cell, ".")))


def decimal_mark(cells: Sequence[str]) -> str:
    """Choose the mark under which more of the cells are numbers, or else more are plain. A tie goes to the point."""

    def merit(mark: str) -> tuple[int, int]:
        readable = sum(is_number(cell, [mark]) for cell in cells)
        plain = sum(_is_plain(_as_python(cell, mark)) for cell in cells)
        return readable, plain

    return max(MARKS, key=merit)


def parse(cells: Sequence[str], mark: str) -> np.ndarray:
    """Read one column's numbers, with NaN for a missing one, or raise `UnreadableCell`.

    Numbers may be grouped only in a column that leaves no doubt of it, as 1,234.5 does.
    """
    if mark == ".":
        with suppress(ValueError):  # most files need no more than this, which is far faster
            return _floats(cells)

    texts = [_as_python(cell, mark) for cell in cells]
    texts = ["nan" if text in _MISSING else text for text in texts]
    with suppress(ValueError):
        return _floats(texts)

    not_plain = [index for index, text in enumerate(texts) if not _is_plain(text)]
    for index in not_plain:
        if not _GROUPED.fullmatch(texts[index]):
            raise UnreadableCell(index)
    if all(_EITHER_WAY.fullmatch(texts[index]) for index in not_plain):
        raise UnreadableCell(not_plain[0])
    return _floats([text.translate(_UNGROUP) for text in texts])


def _floats(texts: Sequence[str]) -> np.ndarray:
    if _DIGIT_GROUPER in "".join(texts):
        raise ValueError("a cell is a label")
    return np.fromiter(map(float, texts), float, len(texts))


def _as_python(cell: str, mark: str) -> str:
    """Rewrite a cell with Python's minus sign and decimal point."""
    return cell.strip().translate(_TO_PYTHON[mark])


def _is_plain(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return _DIGIT_GROUPER not in text
