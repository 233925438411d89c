"""The commands that publish: count and export."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bspline_nets as bn

from ..support.progress import progress
from .options import Constants, Construction, Json, Plot, listed
from .publishing import Format, Out, publish
from .terminal import refusing_bad_input, require_distinct


def count(
    lemma: Annotated[str, typer.Argument(help="A number or a name, as in F.7 or score.")],
    sweep: Annotated[
        str | None, typer.Option(help="The parameter that varies, such as N, d or degree; by default eps.")
    ] = None,
    values: Annotated[
        str | None, typer.Option(parser=listed(float), metavar="LIST", help="As in 1e-2,1e-4.")
    ] = None,
    kinds: Annotated[
        str | None,
        typer.Option(
            parser=listed(str), metavar="LIST", help="Several constructions, as in printed,least,compact."
        ),
    ] = None,
    n: Annotated[
        float | None,
        typer.Option("--n", help="The sample size for Lemma C.2 and Theorem C.4; by default 1e6."),
    ] = None,
    style: Format = None,
    out: Out = None,
    plot: Plot = None,
    as_json: Json = False,
    construction: Construction = None,
    constants: Constants = None,
    **parameters: Any,
) -> None:
    """Count a lemma's printed, least and compact networks along a sweep, and give their sizes as formulas."""
    parameters |= {"construction": construction, "constants": constants}

    def counted() -> bn.verify.CountReport:
        return bn.verify.count(lemma, sweep, values, kinds, n, progress, **parameters)  # type: ignore[arg-type]

    publish(counted, "of_counts", style=style, as_json=as_json, out=out, plot=plot)


def export(
    file: Annotated[Path, typer.Argument(help="A saved network.")],
    out: Annotated[Path, typer.Argument(help="Ends in .onnx, .pt or .npz.")],
    dtype: Annotated[
        str | None, typer.Option(help="float64 or float32; by default, what the network was built for.")
    ] = None,
    dense: Annotated[
        bool, typer.Option("--dense", help="For ONNX: only Gemm and Relu, at any size.")
    ] = False,
) -> None:
    """Write a saved network as an ONNX model, a torch state dict or plain layers."""
    with refusing_bad_input():
        require_distinct(file, out)
        bn.export(bn.load_network(file), out, dtype, dense=dense)  # type: ignore[arg-type]  # export checks it
