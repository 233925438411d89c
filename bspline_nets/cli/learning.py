"""The commands for data: fit and sample.

Their docstrings and ``help`` texts are what ``--help`` prints. They import inside their bodies, so that the help does
not wait for numba.
"""

import csv
import io
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import bspline_nets as bn

from .options import Json, listed
from .terminal import emit, refusing_bad_input, require_distinct, require_network_name

# A spreadsheet may run a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def fit(
    data: Annotated[
        Path, typer.Argument(help="A table as text, such as CSV, or a .npy array, one point a row.")
    ],
    out: Annotated[Path, typer.Option(help="The .npz file for the model.")],
    columns: Annotated[
        str, typer.Option(help="Names, or numbers from 1, separated by commas; by default all with numbers.")
    ] = "",
    support: Annotated[
        str | None,
        typer.Option(parser=listed(float), metavar="LIST", help="lo,hi for each column; an end may be inf."),
    ] = None,
    weights: Annotated[str | None, typer.Option(help="The name or number of a column of weights.")] = None,
    sep: Annotated[
        str | None, typer.Option(help="The cells' separator, or tab; by default it is found.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark; by default it is found.")] = None,
    skip_rows: Annotated[int, typer.Option(help="Title rows above the table.")] = 0,
    header: Annotated[bool | None, typer.Option(help="Whether the first row holds names.")] = None,
    drop_missing: Annotated[
        bool, typer.Option("--drop-missing", help="Drop rows with a missing cell, and say so.")
    ] = False,
    N: Annotated[
        int | None, typer.Option("--N", help="The most coefficients to fit; by default the data chooses.")
    ] = None,
    bands: Annotated[
        bool, typer.Option("--bands", help="One spline for each band of time (Section 5.2).")
    ] = False,
    subspace: Annotated[
        int | None, typer.Option(help="The dimension of a subspace that holds the data.")
    ] = None,
    network: Annotated[Path | None, typer.Option(help="Also save the score's ReLU network.")] = None,
    eps: Annotated[float, typer.Option(help="That network's error bound.")] = 1e-2,
    as_json: Json = False,
) -> None:
    """Learn a density of 1 to 3 columns, and save it."""
    from ..support.storage import replacing
    from .tables import Overrides, read_table

    # The outputs are opened first, so that a path that cannot be written fails before the work.
    with (
        refusing_bad_input(),
        replacing(out) as file,
        replacing(network) if network else nullcontext() as network_file,
    ):
        require_network_name(network)
        require_distinct(data, out, network)
        overrides = Overrides(sep=sep, decimal=decimal, skip_rows=skip_rows, header=header)
        table = read_table(data, _column_list(columns), overrides, drop_missing, weights)
        ends = None if support is None else _in_pairs(support)
        model = bn.fit(
            table.values, ends, weights=table.weights, N=N, bands=bands, subspace=subspace, names=table.names
        )
        model.report["notes"] = table.notes + model.report["notes"]
        model.write(file)
        if network_file:
            model.network(eps).write(network_file)
    emit([model.record()], model.table(), as_json)
    raise typer.Exit(0 if model.report["converged"] else 1)


def sample(
    file: Annotated[Path, typer.Argument(help="A saved model or score network.")],
    n: Annotated[int, typer.Option("--n", "-n", help="How many points.")] = 1000,
    steps: Annotated[
        int | None, typer.Option(help="Of the reverse process; a model is otherwise drawn exactly.")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="ancestral (default), ddim, dpmsolver++, or paper for Section 5.3's steps and reset."
        ),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="The total variation that the time range may cost; by default 0.05.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the random numbers.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="A .csv or .npy file; by default, CSV on standard output.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Draw points from a saved model or score network."""
    import numpy as np

    from ..support.storage import replacing

    with refusing_bad_input(), replacing(out) if out else nullcontext() as target:
        suffix = out.suffix.lower() if out else ".csv"
        if suffix not in (".csv", ".npy"):
            raise ValueError(f"cannot tell a format from {out}; end the name in .csv or .npy")
        source = bn.load(file)
        options = _sampler_options(method, tolerance)
        if isinstance(source, bn.Model):
            points = source.sample(n, rng=seed, steps=steps, **options)
            names = source.report["columns"]
        else:
            points = bn.sample(source, n, steps=steps, rng=seed, **options)
            names = [f"x{axis + 1}" for axis in range(points.shape[1])]
        if target and suffix == ".npy":
            np.save(target, points)
        elif target:
            target.write(_as_csv(names, points.tolist()).encode())
    if as_json:
        emit([dict(zip(names, row, strict=True)) for row in points.tolist()], None, as_json)
    elif not out:
        typer.echo(_as_csv(names, points.tolist()), nl=False)


def _column_list(text: str) -> list[str]:
    """Split the value of --columns as a line of CSV, so that a name in quotation marks may hold a comma."""
    names = next(csv.reader([text], skipinitialspace=True), [])
    return [name.strip() for name in names]


def _in_pairs(ends: Sequence) -> list[Sequence]:
    """Group the numbers of --support as (lo, hi). An odd one out is left for `fit` to refuse."""
    return [ends[i : i + 2] for i in range(0, len(ends), 2)]


def _sampler_options(method: str | None, tolerance: float | None) -> dict[str, Any]:
    """Pass on only what the user gave, since any option makes a model use the reverse process."""
    options: dict[str, Any] = {}
    if tolerance is not None:
        options["tolerance"] = tolerance
    if method is not None:
        options["method"] = method
        options["reset"] = method == "paper"
    return options


def _as_csv(names: list[str], rows: list[list[float]]) -> str:
    text = io.StringIO()
    header = [_as_plain_text(str(name)) for name in names]
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()


def _as_plain_text(name: str) -> str:
    """Put an apostrophe before a name that a spreadsheet would run as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name
