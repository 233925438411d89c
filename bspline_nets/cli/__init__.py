"""The `bspline-nets` command. It parses, calls and prints; the work is imported only once a command runs."""

import gc
import io
import signal
import sys
import threading
from contextlib import redirect_stdout
from typing import Any, TextIO

import typer

from . import learning, lemmas, reports, scores
from .terminal import BAD_INPUT

_CALLBACK_SECONDS = 0.05  # by then the callback has returned

app = typer.Typer(
    help="Build, count and check the ReLU networks of Oko, Akiyama and Suzuki (2023).",
    epilog="Exit status: 0 all holds, 1 a bound is missed or not proved, 2 bad input or a failed write.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    lemmas.verify,
    lemmas.build,
    lemmas.show,
    reports.count,
    scores.score,
    reports.export,
    learning.fit,
    learning.sample,
):
    app.command()(command)


def _buffered_output() -> TextIO:
    """Under PYTHONUNBUFFERED, Python's own stream drops the rest of a short write without an error."""
    if sys.stdout is None:  # the caller closed it
        return io.StringIO()
    return open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)


def _interrupt_again(unraisable: Any) -> None:
    """Python drops an exception that is raised in a callback, as in numba's compiler. Ctrl-C must not be lost."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt | SystemExit):
        number = signal.SIGINT if unraisable.exc_type is KeyboardInterrupt else signal.SIGTERM
        threading.Timer(_CALLBACK_SECONDS, signal.raise_signal, [number]).start()
    else:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    # Importing and unloading numba and SymPy is mostly the collector scanning objects that never die.
    gc.set_threshold(200_000)
    # Exiting by an exception removes any partial file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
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
