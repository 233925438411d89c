"""What every command prints, and how it ends."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

BAD_INPUT = 2


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """End with one line and the status for bad input, where the package raises an error for the user."""
    try:
        yield
    except (ValueError, OSError, ModuleNotFoundError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
    except MemoryError:
        typer.echo("Error: out of memory; ask for a larger eps, or for fewer terms or points", err=True)
        raise typer.Exit(BAD_INPUT) from None


def require_network_name(path: Path | None) -> None:
    """Refuse to save a network under a name that promises another library's format."""
    if path is not None and path.suffix.lower() in (".onnx", ".pt"):
        raise ValueError(
            f"{path.name} would hold a network in this package's own format; "
            f"save it as .npz, and convert that with: bspline-nets export FILE.npz {path.name}"
        )


@contextmanager
def plotting(path: Path | None) -> Iterator[Callable[[str, Any], None]]:
    """Give ``draw(name, subject)``, which saves that figure of `verify.figures`. Without a path it does nothing."""
    if path is None:
        yield lambda name, subject: None
        return
    from ..verify import figures

    with figures.saving(path) as save:
        yield lambda name, subject: save(getattr(figures, name)(subject))


def require_distinct(*paths: Path | None) -> None:
    """Refuse a command that would write over its own input, or write one file twice."""
    given = [path.resolve() for path in paths if path]
    for path in given:
        if given.count(path) > 1:
            raise ValueError(f"{path} is named twice, and would be overwritten; give another name")


def emit(records: Iterable[dict[str, Any]], table: Any, as_json: bool) -> None:
    """Print a result as JSON or as a table."""
    from ..support import printing

    if as_json:
        typer.echo(printing.to_json(records))
    else:
        printing.display(table)
