"""Numbers as people write them: with either decimal mark, a typographic minus, or a word for a missing one."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

_MISSING = {
    spelling: "nan"
    for word in ("", "NA", "N/A", "#N/A", "<NA>", "NULL", "None")
    for spelling in (word, word.lower())
}
_TO_PYTHON = {".": str.maketrans("\N{MINUS SIGN}", "-"), ",": str.maketrans("\N{MINUS SIGN},.", "-.,")}
_GROUP_MARKS = ", '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPED = re.compile(rf"[-+]?[1-9]\d{{0,2}}([{_GROUP_MARKS}]\d{{3}})+(\.\d*)?")
_UNGROUP = str.maketrans("", "", _GROUP_MARKS)
# 1,234 is a decimal fraction in some countries and over a thousand in others.
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def is_missing(cell: str) -> bool:
    text = cell.strip()
    return text in _MISSING or text.lower() == "nan"


def is_number(cell: str, marks: str = ".,") -> bool:
    """Whether the cell holds a number under one of these decimal marks."""
    texts = (_as_python(cell, mark) for mark in marks)
    return not is_missing(cell) and any(_is_float(text) or _GROUPED.fullmatch(text) for text in texts)


def reads_either_way(cell: str) -> bool:
    """Whether the cell's comma could be a decimal mark, and could separate thousands."""
    return bool(_EITHER_WAY.fullmatch(_as_python(cell, ".")))


def decimal_mark(cells: Sequence[str]) -> str:
    """The mark under which more of the cells are plain numbers. A tie goes to the point."""
    plain = {mark: sum(_is_float(_as_python(cell, mark)) for cell in cells) for mark in ".,"}
    readable = {mark: sum(is_number(cell, mark) for cell in cells) for mark in ".,"}
    return max(".,", key=lambda mark: (readable[mark], plain[mark]))


def parse(cells: Sequence[str], mark: str) -> np.ndarray | int:
    """One column's numbers, with NaN for a missing one; or the index of the first cell that is neither.

    Thousands may be separated only in a column that leaves no doubt of it, as 1,234.5 does.
    """
    if mark == ".":
        with suppress(ValueError):  # most files need no more than this, which is far faster
            return _floats(cells)
    texts = [_as_python(cell, mark) for cell in cells]
    texts = [*map(_MISSING.get, texts, texts)]
    try:
        return _floats(texts)
    except ValueError:
        others = [i for i, text in enumerate(texts) if not _is_float(text)]
    unreadable = [i for i in others if not _GROUPED.fullmatch(texts[i])]
    if unreadable or all(_EITHER_WAY.fullmatch(texts[i]) for i in others):
        return (unreadable or others)[0]
    return _floats([text.translate(_UNGROUP) for text in texts])


def _floats(texts: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(float, texts), float, len(texts))


def _as_python(cell: str, mark: str) -> str:
    return cell.strip().translate(_TO_PYTHON[mark])


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
