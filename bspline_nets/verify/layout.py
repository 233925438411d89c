"""Lay results out for reading: by lemma, with each claim in words above its rows, then a legend and a summary.

A statement is too long for a column, so it has a line of its own, and the lines are written here by hand.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Protocol

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from ..lemmas.encoded import BY_FORMULA
from ..network.size import Size
from ..support.fitted_table import WIDTH, wrapped
from ..support.printing import assignments, counted, number

NOT_OF_A_NETWORK = "only a network's error can be proved, and this claim is about something else"

_STYLES = {
    "pass": "green",
    "fail": "bold red",
    "not proved": "red",
    "counted only": "yellow",
    "refused": "yellow",
}
_MEANINGS = {
    "printed": "the proof's network, with the constants that the paper prints",
    "least": "the proof's network, with the least constants that its bounds allow",
    "paper": "the proof's network, which has no constants to choose",
    "compact": "a small network for the same statement",
    "measured": "found by a search or a quadrature; a maximum may be larger between the points tried",
    "proved": "an upper bound that holds at every point; in a row that fails, a lower bound",
    "formula": "the network is too large to run, so this is the error of the formula that it encodes",
    "closed form": "an exact expression was evaluated, and no network was run",
    "not proved": "a proof was sought, and none was had",
    "counted only": "nothing was measured, so the claim neither passes nor fails",
    "refused": "the network was not built, as float64 cannot honour eps",
}

# How the summary counts the rows of each kind of evidence.
_COUNTED_AS = {
    "proved": "proved",
    "measured": "measured",
    "formula": "by formula",
    "closed form": "in closed form",
}

# Widths in characters, each with the gap after it.
_LEMMA = 9
_NETWORK = 9
_NUMBER = 10
_EVIDENCE = 13
_RESULT = max(map(len, _STYLES))
_WORD = _RESULT + 2  # of the legend
_ROW_INDENT = _LEMMA + 2
_NOTE_INDENT = _ROW_INDENT + _NETWORK
_QUANTITY = WIDTH - _NOTE_INDENT - 2 * _NUMBER - _EVIDENCE - _RESULT


class Row(Protocol):
    """What the layout reads of a `ClaimResult`."""

    size: Size | None
    bound: float
    lemma: str
    claim: str
    construction: str
    parameters: dict[str, Any]
    status: Any
    error: float | None
    evidence: Any
    worst_at: dict[str, float]
    precision: Any
    points: int
    seed: int
    note: str
    statement: str
    quantity: str
    largest_found: float | None
    rounding: float | None


def laid_out(rows: Sequence[Row], verbose: bool) -> Group:
    """Give the lines that ``verify`` prints."""
    start = _padded("lemma", _LEMMA) + _padded(
        "claim, network, and what the number is", _NOTE_INDENT - _LEMMA + _QUANTITY
    )
    header = start + _columns("number", "bound", "how found") + "result"
    lines = [Text(header, "bold"), Text("─" * WIDTH)]
    for of_lemma in _grouped(rows, lambda row: row.lemma):
        lines += [*_lemma_lines(of_lemma, verbose), Text()]
    return Group(*lines, *_legend(rows), *_summary(rows))


def value_and_bound(row: Row) -> tuple[str, str]:
    """Write a row's two numbers, with all their digits if a miss would not show in three."""
    if row.error is None:
        return "-", number(row.bound)
    texts = number(row.error), number(row.bound)
    if row.status == "fail" and row.error > row.bound and texts[0] == texts[1]:
        return repr(float(row.error)), repr(float(row.bound))
    return texts


def _grouped(rows: Sequence[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    """Gather the rows that have one key, in the order in which the keys first occur."""
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return list(groups.values())


def _lemma_lines(rows: Sequence[Row], verbose: bool) -> Iterator[Text]:
    lemma = rows[0].lemma
    if cell_len(lemma) >= _LEMMA:
        yield from _hanging("", lemma, 0, "bold")
        lemma = ""
    for of_claim in _grouped(rows, lambda row: (row.claim, row.statement)):
        first = of_claim[0]
        yield from _hanging(lemma, f"{first.claim}: {first.statement}".removeprefix(": "), _LEMMA, "bold")
        lemma = ""
        for row in of_claim:
            yield from _row_lines(row)
            for detail in _details(row) if verbose else _distinctions(row, of_claim):
                yield from _hanging("", detail, _NOTE_INDENT, "dim")
            if _has_telling_note(row):
                yield from _hanging("", f"note: {row.note}", _NOTE_INDENT)


def _has_telling_note(row: Row) -> bool:
    """Tell whether a row's note says more than the legend and the row itself do."""
    if row.note == NOT_OF_A_NETWORK:
        return row.status == "not proved"
    return row.note not in ("", BY_FORMULA)


def _row_lines(row: Row) -> Iterator[Text]:
    first, *others = wrapped(row.quantity, _QUANTITY - 1)
    start = f"{'':{_ROW_INDENT}}{_network(row):{_NETWORK}}{_padded(first, _QUANTITY)}"
    error = "-" if row.error is None else number(row.error)
    yield Text.assemble(
        start, _columns(error, number(row.bound), row.evidence or "-"), (row.status, _STYLES[row.status])
    )
    for rest in others:
        yield Text(" " * _NOTE_INDENT + rest)


def _columns(value: str, bound: str, evidence: str) -> str:
    return f"{value:{_NUMBER}}{bound:{_NUMBER}}{evidence:{_EVIDENCE}}"


def _network(row: Row) -> str:
    """Name a row's construction, if it has a network."""
    if row.size is None and row.status != "refused":
        return ""
    return row.parameters.get("constants", row.construction)


def _distinctions(row: Row, of_claim: Sequence[Row]) -> Iterator[str]:
    """Give the parameters in which a claim's rows differ, and where a row fails."""
    differing = {
        name: value
        for name, value in _own_parameters(row).items()
        if any(repr(other.parameters.get(name, value)) != repr(value) for other in of_claim)
    }
    if assignments(differing):
        yield f"with {assignments(differing)}"
    if row.status == "fail" and row.error is not None and row.error > row.bound:
        value, bound = value_and_bound(row)
        yield f"{value} is above {bound}" + (f" at {assignments(row.worst_at)}" if row.worst_at else "")


def _details(row: Row) -> Iterator[str]:
    """Give all that ``--verbose`` adds."""
    if assignments(_own_parameters(row)):
        yield f"with {assignments(_own_parameters(row))}"
    if row.size:
        yield f"size L={row.size.L} W={row.size.W} S={row.size.S} B={number(row.size.B)}"
    if row.worst_at:
        yield f"worst at {assignments(row.worst_at)}"
    if row.largest_found is not None:
        yield f"largest found {number(row.largest_found)}"
    if row.rounding is not None:
        yield f"a float64 pass adds at most {number(row.rounding)}"
    if row.error is not None:
        precision = f"{row.precision} bits" if isinstance(row.precision, int) else row.precision
        yield f"{counted(row.points, 'point')}, seed {row.seed}" + (
            f", run in {precision}" if precision else ""
        )


def _own_parameters(row: Row) -> dict[str, Any]:
    """Leave out the constants, which the row's first word gives."""
    return {name: value for name, value in row.parameters.items() if name != "constants" or not _network(row)}


def _legend(rows: Sequence[Row]) -> Iterator[Text]:
    """Explain those words of the table that occur in it."""
    words = {word for row in rows for word in (_network(row), row.evidence, row.status)}
    for word, meaning in _MEANINGS.items():
        if word in words:
            yield from _hanging(word, meaning, _WORD)
    yield Text()


def _summary(rows: Sequence[Row]) -> Iterator[Text]:
    """Name the claims that fail. Then count the rows of each status, and of each evidence if a proof was sought."""
    failed = dict.fromkeys(f"{row.lemma} {row.claim}".strip() for row in rows if row.status == "fail")
    if any(failed):
        yield from _hanging("Failed:", ", ".join(filter(None, failed)), len("Failed: "), _STYLES["fail"])
    counts = Counter(row.status for row in rows)
    summary = ", ".join(f"{counts[status]} {status}" for status in _STYLES if counts[status])
    evidence = Counter(row.evidence for row in rows)
    if evidence["proved"] or counts["not proved"]:
        kinds = [kind for kind in _COUNTED_AS if evidence[kind] or kind in ("proved", "measured")]
        summary += "; " + ", ".join(f"{evidence[kind]} {_COUNTED_AS[kind]}" for kind in kinds)
    yield from _hanging("", f"{counted(len(rows), 'row')}: {summary}".removesuffix(": "), 0, "bold")


def _hanging(label: str, text: str, indent: int, style: str = "") -> Iterator[Text]:
    """Wrap a text at an indent, with the label in the margin of its first line."""
    for line in wrapped(text, WIDTH - indent):
        yield Text(_padded(label, indent) + line, style)
        label = ""


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
