"""What every command prints, and how it ends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import typer

BAD_INPUT = 2

Item = TypeVar("Item")


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, ModuleNotFoundError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None


@contextmanager
def plotting(path: Path | None) -> Iterator[Callable[[str, Any], None]]:
    """``draw(name, subject)`` saves that figure of `verify.figures`; without a path, matplotlib is never loaded."""
    if path is None:
        yield lambda name, subject: None
        return
    from ..verify import figures

    with figures.saving(path) as save:
        yield lambda name, subject: save(getattr(figures, name)(subject))


def progress(jobs: Sequence[Item]) -> Iterable[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(jobs, "Working", console=console, transient=True, disable=not console.is_terminal)


def emit(records: Iterable[dict[str, Any]], table: Any, as_json: bool) -> None:
    from ..verify import report

    if as_json:
        typer.echo(report.to_json(records))
    else:
        report.display(table)
