"""Rows and networks as JSON or as tables."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from ..network.core import Network
from ..network.size import Size
from .rows import Row

_NARROWEST, _WIDEST = 120, 180
_STYLES = {"pass": "green", "fail": "bold red", "counted only": "yellow", "refused": "yellow"}


def size_record(size: Size | None) -> dict[str, Any]:
    if size is None:
        return dict.fromkeys(["L", "W", "S", "log10_B"])
    return {"L": size.L, "W": size.W, "S": size.S, "log10_B": size.log10_B}


def row_record(row: Row) -> dict[str, Any]:
    record = asdict(row)
    del record["size"]
    return (
        {key: record.pop(key) for key in ("lemma", "claim", "construction", "parameters")}
        | size_record(row.size)
        | record
    )


def network_record(network: Network) -> dict[str, Any]:
    shape = {"inputs": network.n_inputs, "outputs": network.n_outputs}
    return network.about._asdict() | shape | size_record(network.size)


def to_json(records: Iterable[Mapping[str, Any]]) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(json.loads(json.dumps(list(records)), parse_constant=lambda _: None), indent=2)


def number(value: float) -> str:
    """Integers in full up to a million; otherwise three digits, at any magnitude."""
    if isinstance(value, int):
        return str(value) if abs(value) < 10**6 else f"{Decimal(value):.2e}".replace("e+", "e")
    return f"{value:.3g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def assignments(values: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(text, value))
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    return " ".join(
        f"{name}={text(value)}" for name, value in values.items() if value not in (None, math.inf)
    )


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]], wrapped: Sequence[str] = ()) -> Table:
    """Only the ``wrapped`` columns give way in a narrow terminal, so no number is ever cut short."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for header in headers:
        result.add_column(header, no_wrap=header not in wrapped, overflow="fold")
    for cells in rows:
        result.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in cells))
    return result


def rows_table(rows: Sequence[Row]) -> Group:
    cells = [
        [
            row.lemma,
            f"compact {row.claim}" if row.construction == "compact" else row.claim,
            assignments(row.parameters),
            *(map(number, row.size) if row.size else "----"),
            number(row.bound),
            "-" if row.error is None else number(row.error),
            assignments(row.worst_at) or "-",
            f"{row.precision} bits" if isinstance(row.precision, int) else row.precision or "-",
            Text(f"{row.status}, {row.evidence}" if row.evidence else row.status, _STYLES[row.status]),
        ]
        for row in rows
    ]
    headers = [
        "lemma",
        "claim",
        "parameters",
        *Size._fields,
        "bound",
        "error",
        "worst at",
        "precision",
        "result",
    ]
    counts = {status: sum(row.status == status for row in rows) for status in _STYLES}
    lines = [f"{row.lemma} {row.claim}: {row.note}" for row in rows if row.note]
    lines.append(", ".join(f"{count} {status}" for status, count in counts.items() if count))
    return Group(table(headers, cells, ["claim", "parameters", "worst at", "result"]), *map(Text, lines))


def show(rows: Sequence[Row]) -> int:
    """Print the rows as a table. Returns an exit status: 1 if a claim fails, else 0."""
    display(rows_table(rows))
    return exit_status(rows)


def exit_status(rows: Sequence[Row]) -> int:
    return int(any(row.status == "fail" for row in rows))


def display(renderable: Group | Table) -> None:
    console = Console()
    console.width = max(console.width, _NARROWEST) if console.is_terminal else _WIDEST
    console.print(renderable)


def network_table(network: Network, kind: str) -> Table:
    about, size = network.about, network.size
    facts = {
        "built by": about.name or "the user",
        "parameters": assignments(about.parameters) or "-",
        "saved as": kind,
        "inputs": str(network.n_inputs),
        "outputs": str(network.n_outputs),
        **{name: str(value) for name, value in zip("LWS", size, strict=False)},
        "B": number(size.B),
        "domain": " x ".join(f"[{lo:.6g}, {hi:.6g}]" for lo, hi in about.domain) or "-",
        "evaluated to within": number(about.tolerance),
    }
    return facts_table(facts)


def facts_table(facts: Mapping[str, Any]) -> Table:
    def text(value: Any) -> str:
        if isinstance(value, list):
            return (
                "; ".join(
                    " to ".join(map(text, item)) if isinstance(item, list) else text(item) for item in value
                )
                or "-"
            )
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    result = table(
        ["", "value"], [(name.replace("_", " "), text(value)) for name, value in facts.items()], ["value"]
    )
    result.show_header = False
    return result
