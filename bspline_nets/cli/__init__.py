"""The `bspline-nets` command. It parses, calls and prints; the work is imported only once a command runs."""

import gc
import io
import signal
import sys
from contextlib import redirect_stdout
from typing import TextIO

import typer

from . import learning, lemmas, reports, scores
from .terminal import BAD_INPUT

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


def main() -> None:
    # Importing and unloading numba and SymPy is mostly the collector scanning objects that never die.
    gc.set_threshold(200_000)
    # Exiting by an exception removes any partial file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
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
