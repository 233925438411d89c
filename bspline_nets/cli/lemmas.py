"""The commands for one lemma's network: verify and build."""

from pathlib import Path
from typing import Annotated, Any

import typer

import bspline_nets as bn

from ..support.progress import progress
from .options import Constants, Construction, Json, Plot, Seed
from .show import describe
from .terminal import emit, plotting, refusing_bad_input, require_network_name


def verify(
    lemmas: Annotated[
        list[str] | None, typer.Argument(metavar="[LEMMA]...", help="Numbers or names, as in F.6 or product.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Check this saved network against its own lemma.")] = None,
    points: Annotated[
        int | None, typer.Option(help="Points for each claim; by default, what its cost allows.")
    ] = None,
    seed: Seed = 0,
    certify: Annotated[
        bool,
        typer.Option(
            "--certify",
            help="Prove each bound that can be. A named lemma's row without a proof exits with 1.",
        ),
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Add each row's parameters, size, worst point and precision.")
    ] = False,
    plot: Plot = None,
    as_json: Json = False,
    construction: Construction = None,
    constants: Constants = None,
    **parameters: Any,
) -> None:
    """Build, count and check the claims of some lemmas, or of all.

    By default both the least and the compact network of each are checked. With --claims and no lemma, only
    the claims of that file are.
    """
    with refusing_bad_input(), plotting(plot) as draw:
        if file is None:
            results = bn.verify.run(
                *lemmas or _own_lemmas(construction, constants),
                construction=construction,
                constants=constants,
                points=points,
                seed=seed,
                prove=certify,
                progress=progress,
                **parameters,
            )
        elif lemmas or construction or constants or parameters or plot:
            raise ValueError(
                "a saved network records its own lemma and parameters; give --file without them or --plot"
            )
        else:
            results = bn.verify.check_network(bn.load_network(file), points, seed, certify)
        draw("of_results", results)
    emit([result.record() for result in results], results.table(verbose), as_json)
    raise typer.Exit(bn.verify.report.exit_status(results))


def _own_lemmas(construction: str | None, constants: str | None) -> list[str]:
    """List the lemmas of the user's claims. Those that lack the chosen construction are left out, unless all do."""
    from ..lemmas.construction import chosen
    from ..verify.table import REGISTERED

    choice = chosen(construction, constants)
    own = list(REGISTERED.values())
    suited = [claim for claim in own if choice is None or claim.construction == choice.family]
    return [claim.lemma for claim in suited or own]


def build(
    lemma: Annotated[str, typer.Argument(help="A number or a name, as in F.6 or noise_scale.")],
    out: Annotated[Path, typer.Option(help="The .npz file to write.")],
    kind: Annotated[
        str | None, typer.Option(help="layers or graph; by default, layers where they will do.")
    ] = None,
    as_json: Json = False,
    construction: Construction = None,
    constants: Constants = None,
    **parameters: Any,
) -> None:
    """Build one lemma's network and save it.

    By default it is the paper's, with the least constants.
    """
    from ..support.storage import replacing

    with refusing_bad_input(), replacing(out) as file:
        require_network_name(out)
        network = bn.verify.build(lemma, construction, constants=constants, **parameters)
        network.write(file, kind)  # type: ignore[arg-type]  # write checks it
    describe(network, out, as_json)
