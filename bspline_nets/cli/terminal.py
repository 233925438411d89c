"""What every command prints, and how it ends."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import typer

BAD_INPUT = 2

Item = TypeVar("Item")


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def progress(jobs: Sequence[Item]) -> Iterable[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(jobs, "Checking", console=console, transient=True, disable=not console.is_terminal)


def emit(records: Iterable[dict[str, Any]], table: Any, as_json: bool) -> None:
    from ..verify import report

    if as_json:
        typer.echo(report.to_json(records))
    else:
        report.display(table)
