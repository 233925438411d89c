"""A report before it has a format: a few tables, and how a reader is to see them.

A *cell* is a number, a truth value, None, or a phrase. A *phrase* is text, a SymPy expression, or a tuple of these that
are written one after another. Text always stays text, so only an expression is ever set as mathematics.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from types import MappingProxyType
from typing import Any, NamedTuple

from ..support.mathematics import as_text

Record = dict[str, Any]
Phrase = Any

# A column of whole numbers is exact below this, which keeps it narrow enough for a page.
_IN_FULL_BELOW = 10**13
# Any other column has two decimals if those give each number three digits or all that it has, and if all are below
# this. Otherwise it has three digits and an exponent.
_PLAIN_BELOW = 1000


class Code(str):
    """Text that someone types, such as a block's name. LaTeX sets it in a typewriter font."""


class Numeral(str):
    """A number that has been rounded for reading, such as "7.52e6"."""


class Column(NamedTuple):
    """How a reader sees one key of a table's rows.

    A column that has a ``width``, relative to the other widths, wraps. One without ``decimals`` chooses its format.
    One that ``is_given`` holds a user's own values, which keep their digits.
    """

    header: Phrase
    width: float | None = None
    decimals: int | None = None
    is_given: bool = False


class Layout(NamedTuple):
    """What a table shows, and its columns by key. Any other key is written only to CSV and JSON."""

    heading: str
    caption: Phrase
    columns: Mapping[str, Column]


class Document(NamedTuple):
    """A title, tables by name, and the facts that reproduce them. A table without a layout shows all its keys."""

    title: Phrase
    tables: dict[str, list[Record]]
    provenance: Record
    layouts: Mapping[str, Layout] = MappingProxyType({})


class ReadableTable(NamedTuple):
    """A table whose cells are all phrases."""

    heading: str
    caption: Phrase
    columns: list[Column]
    rows: list[list[Phrase]]


def readable_tables(document: Document) -> Iterator[ReadableTable]:
    """Round the numbers for reading. A column or a table that is empty throughout is left out."""
    for name, rows in document.tables.items():
        every_key = {key: Column(key.replace("_", " ")) for row in rows for key in row}
        layout = document.layouts.get(name, Layout(name.capitalize(), "", every_key))
        cells = {
            key: _rounded([row.get(key) for row in rows], column) for key, column in layout.columns.items()
        }
        keys = [key for key, column in cells.items() if any(cell != "" for cell in column)]
        if keys:
            body = [list(row) for row in zip(*[cells[key] for key in keys], strict=True)]
            yield ReadableTable(layout.heading, layout.caption, [layout.columns[key] for key in keys], body)


def pieces_of(phrase: Phrase) -> Iterator[Any]:
    """Go through a phrase's texts and expressions."""
    if isinstance(phrase, tuple):
        for inner in phrase:
            yield from pieces_of(inner)
    else:
        yield phrase


def plain(phrase: Phrase) -> str:
    """Write a phrase as text."""
    return "".join(piece if isinstance(piece, str) else as_text(piece) for piece in pieces_of(phrase))


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _rounded(cells: Sequence[Any], column: Column) -> list[Phrase]:
    """Write all the numbers of one column in one format."""
    numbers = [cell for cell in cells if _is_number(cell) and abs(cell) < math.inf]
    write = _format_for(numbers) if column.decimals is None else f"{{:z.{column.decimals}f}}".format
    if column.is_given and (
        write is _scientific or any(float(write(number)) != number for number in numbers)
    ):
        write = _in_full
    phrases = []
    for cell in cells:
        if cell is None or isinstance(cell, bool):
            phrases.append("yes" if cell else "")
        elif _is_number(cell):
            phrases.append(Numeral(write(cell)) if abs(cell) < math.inf else str(cell))
        else:
            phrases.append(cell)
    return phrases


def _format_for(numbers: Sequence[float]) -> Callable[[float], str]:
    largest = max(map(abs, numbers), default=0)
    if largest < _IN_FULL_BELOW and all(number == int(number) for number in numbers):
        return lambda number: str(int(number))
    in_exponent_form = [_scientific(number) for number in numbers]
    if all(
        text.startswith("1.00e") for text in in_exponent_form
    ):  # These are powers of ten, as eps often is.
        return lambda number: _scientific(number).replace("1.00e", "1e")
    keep_their_digits = all(abs(number) >= 1 or round(number, 2) == number for number in numbers)
    return "{:z.2f}".format if keep_their_digits and largest < _PLAIN_BELOW else _scientific


def _in_full(number: float) -> str:
    return f"{number:.12g}".replace("e-0", "e-").replace("e+", "e")  # Twelve digits hide float64's rounding.


def _scientific(number: float) -> str:
    return f"{Decimal(number):.2e}".replace("e+", "e") if number else "0"  # B can be too large for a float.
