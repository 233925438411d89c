"""The `bspline-nets` command. It parses, calls and prints; the work is imported only once a command runs."""

import gc
import inspect
import io
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any, TextIO

import typer
from typer.core import TyperGroup

from . import learning, lemmas, rates, reports, scores, show
from .lemma_options import claims_named_in, lemma_options, takes_lemma_parameters, with_options
from .terminal import BAD_INPUT, refusing_bad_input

_CALLBACK_SECONDS = 0.05  # by then the callback has returned
# Allocations between two runs of the garbage collector, where Python's default is 700.
_GC_THRESHOLD = 200_000
_SIGNAL_STATUS = 128  # plus the signal's number, as shells report it

_COMMANDS: dict[str, Callable[..., None]] = {
    "verify": lemmas.verify,
    "build": lemmas.build,
    "show": show.show,
    "count": reports.count,
    "score": scores.score,
    "rates": rates.rates,
    "export": reports.export,
    "fit": learning.fit,
    "sample": learning.sample,
}
_PLAIN: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}


def _click_command(name: str, options: Sequence[inspect.Parameter]) -> Any:
    alone = typer.Typer(**_PLAIN)
    alone.command(name)(with_options(_COMMANDS[name], options))
    return typer.main.get_command(alone)


class _Commands(TyperGroup):
    """The group of commands, which adds the lemmas' options to a command once that has been chosen."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if name in _COMMANDS and takes_lemma_parameters(_COMMANDS[name]):
            with refusing_bad_input():
                ctx.with_resource(claims_named_in(rest))
                own_options = _click_command(name, []).params
                command = _click_command(name, lemma_options(own_options))
        return name, command, rest


app = typer.Typer(
    cls=_Commands,
    help="Build, count and check the ReLU networks of Oko, Akiyama and Suzuki (2023).",
    epilog="Exit status: 0 all holds, 1 a bound is missed or not proved, 2 bad input or a failed write.",
    no_args_is_help=True,
    **_PLAIN,
)
for name, command in _COMMANDS.items():
    app.command(name)(with_options(command, []) if takes_lemma_parameters(command) else command)


def _buffered_output() -> TextIO:
    """Open standard output again. Under PYTHONUNBUFFERED, Python's stream silently drops the rest of a short write."""
    if sys.stdout is None:  # the caller closed it
        return io.StringIO()
    return open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)


def _interrupt_again(unraisable: Any) -> None:
    """Raise a lost Ctrl-C again. Python drops an exception that is raised in a callback, as in numba's compiler."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt | SystemExit):
        number = signal.SIGINT if unraisable.exc_type is KeyboardInterrupt else signal.SIGTERM
        threading.Timer(_CALLBACK_SECONDS, signal.raise_signal, [number]).start()
    else:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    """Run the command as a program, so that a signal or a failed write ends it with one line and no partial file."""
    # Importing and unloading numba and SymPy is mostly the collector scanning objects that never die.
    gc.set_threshold(_GC_THRESHOLD)
    # Exiting by an exception removes any partial file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNAL_STATUS + number))
    sys.unraisablehook = _interrupt_again
    try:
        with _buffered_output() as output, redirect_stdout(output):
            app(prog_name="bspline-nets")
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        sys.exit(1)
    except OSError as error:
        typer.echo(f"Error: cannot write the output: {error.strerror}; send it somewhere with room", err=True)
        sys.exit(BAD_INPUT)
    finally:
        gc.freeze()
