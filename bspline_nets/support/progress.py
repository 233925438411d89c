"""A progress bar on standard error, for loops that a user waits for."""

from collections.abc import Iterable, Iterator
from typing import Any

# The console of each bar that is showing. Nested loops must share one, or their bars overwrite each other.
_CONSOLES: list[Any] = []


def progress[Item](jobs: Iterable[Item], total: int | None = None) -> Iterable[Item]:
    """Pass the jobs through, with a bar in a terminal or a notebook, and with none in a log.

    Give their ``total`` if ``jobs`` has no length.
    """
    # These imports are slow, and every command loads this module.
    from rich.console import Console

    console = _CONSOLES[-1] if _CONSOLES else Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        return jobs
    return _tracked(jobs, total, console)


def _tracked[Item](jobs: Iterable[Item], total: int | None, console: Any) -> Iterator[Item]:
    from rich.progress import track

    _CONSOLES.append(console)
    try:
        yield from track(jobs, "Working", total, console=console, transient=True)
    finally:
        _CONSOLES.remove(console)
