"""The `bspline-nets` command. It parses, calls and prints; the work is imported only once a command runs."""

import gc
import signal
import sys

import typer

from . import learning, lemmas, reports, scores

app = typer.Typer(
    help="Build, count and check the ReLU networks of Oko, Akiyama and Suzuki (2023).",
    epilog="Exit status: 0 all holds, 1 a bound is missed, 2 bad input.",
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


def main() -> None:
    # Importing and unloading numba and SymPy is mostly the collector scanning objects that never die.
    gc.set_threshold(200_000)
    signal.signal(
        signal.SIGTERM, lambda number, _: sys.exit(128 + number)
    )  # so that partial files are removed
    try:
        app(prog_name="bspline-nets")
    finally:
        gc.freeze()
