"""The command for a density's score network."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import bspline_nets as bn

from ..support.progress import progress
from .compiling_ahead import compiling_ahead
from .options import Constants, Construction, Json, Plot, Seed
from .terminal import emit, plotting, refusing_bad_input, require_network_name


def score(
    density: Annotated[
        str,
        typer.Argument(
            help="uniform, bimodal, cusp, jump, banana, a toy such as checkerboard, or a formula in x or x1, x2, ..."
        ),
    ],
    N: Annotated[
        int | None, typer.Option("--N", help="The most B-splines; by default, as many as eps needs.")
    ] = None,
    degree: Annotated[int, typer.Option(help="Their degree.")] = 3,
    d: Annotated[
        int | None, typer.Option("--d", help="The dimension, if the formula does not show it.")
    ] = None,
    eps: Annotated[
        float, typer.Option(help="The bound on the L2(p_t) error; for the score, times sigma_t.")
    ] = 1e-3,
    t_min: Annotated[float, typer.Option(help="The first time.")] = 1e-4,
    t_max: Annotated[
        float | None,
        typer.Option(help="The last time; by default 10, 1,000 under edm, or where the schedule ends."),
    ] = None,
    beta: Annotated[
        str | None,
        typer.Option(
            "--beta",
            "--schedule",
            help="ddpm, cosine, edm, flow, or beta as a number or a formula in t; by default 1.",
        ),
    ] = None,
    m: Annotated[str | None, typer.Option("--m", help="A formula for m_t, with --sigma and --t-max.")] = None,
    sigma: Annotated[str | None, typer.Option(help="A formula for sigma_t, with --m and --t-max.")] = None,
    betas: Annotated[
        Path | None, typer.Option(help="A .npy or text file with the betas of a discrete schedule.")
    ] = None,
    quantity: Annotated[str, typer.Option(help="score, noise, x0, v or velocity.")] = "score",
    dtype: Annotated[str, typer.Option(help="float64 or float32: where the bound is to hold.")] = "float64",
    method: Annotated[
        str | None,
        typer.Option(help="separated or folded; by default, the smaller."),
    ] = None,
    construction: Construction = None,
    constants: Constants = None,
    points: Annotated[
        int | None, typer.Option(help="Points at each time; by default, what the cost allows.")
    ] = None,
    seed: Seed = 0,
    certify: Annotated[
        bool,
        typer.Option(
            "--certify", help="Prove the error against the spline, in one dimension; else exit with 1."
        ),
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Save the network to this .npz file.")] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Build a density's score network, count it, and measure its error by time.

    By default it is the compact network. One that is too large to run is measured by the formula that it encodes.
    """
    from ..diffusion.times import schedule_until, usual_last_time
    from ..lemmas.construction import chosen
    from ..lemmas.schedules import require_papers_process
    from ..lemmas.shell import USUAL_DELTA, with_shell
    from ..splines.decomposition import decomposer_of
    from ..splines.targets import Target
    from ..support.storage import replacing
    from ..verify.score_proof import require_provable
    from ..verify.score_report import require_buildable

    with (
        compiling_ahead(),
        refusing_bad_input(),
        replacing(out) if out else nullcontext() as file,
        plotting(plot) as draw,
    ):
        require_network_name(out)
        construction = chosen(construction, constants) or "compact"
        schedule = _schedule(beta, m, sigma, betas, t_max)
        if t_max is None:
            t_max = usual_last_time(schedule)
        if construction != "compact":
            require_papers_process(schedule_until(schedule, t_max))
        options = _compact_options(construction, quantity=quantity, dtype=dtype, method=method)
        dimension = Target.of(density, d).d
        if certify:
            require_provable(construction, dimension, t_max, schedule)
        require_buildable(construction, dimension, eps, t_min, t_max, schedule, **options)
        # The paper's proof starts from Lemma B.4's spline, whose shell depends on delta.
        delta = None if construction == "compact" else USUAL_DELTA
        if N is None:
            predicted = options.get("quantity", "score")
            spline = bn.verify.spline_for_score(
                density, eps, t_min, t_max, schedule, d, degree, delta, predicted
            )
        elif delta is None:
            spline = bn.SplineDensity.from_function(density, d, N, degree)
        else:
            spline = with_shell(decomposer_of(density, d, degree), N, delta)
        network = bn.verify.construction(construction)(spline, eps, t_min, t_max, schedule, **options)
        result = bn.verify.ScoreReport.measure(network, spline, points, seed, progress)
        if certify:
            result.prove()
        draw("of_score", result)
        if file:
            network.write(file)
    emit(result.records(), result.table(), as_json)
    raise typer.Exit(result.exit_status)


def _compact_options(construction: str, **options: Any) -> dict[str, Any]:
    """Keep the options that differ from their defaults, or refuse them if the network is the paper's."""
    defaults = {"quantity": "score", "dtype": "float64", "method": None}
    given = {name: value for name, value in options.items() if value != defaults[name]}
    if given and construction != "compact":
        raise ValueError(
            f"only the compact network takes --{next(iter(given))}; leave out that option or --construction"
        )
    if options["method"] in ("mixture", "product", "chain"):
        raise ValueError(
            f"this command makes a spline of every density, which --method {options['method']} does not serve; "
            "give separated or folded, or call bn.compact.score from Python"
        )
    return given


def _schedule(
    beta: str | None, m: str | None, sigma: str | None, betas: Path | None, t_max: float | None
) -> bn.Schedule | str | None:
    """Read the schedule from whichever of its three forms was given."""
    forms = [beta, m or sigma, betas]
    if sum(form is not None for form in forms) > 1:
        raise ValueError("give the schedule in one way: by --beta, by --m and --sigma, or by --betas")
    if betas is not None:
        return bn.Schedule.from_betas(_betas_in(betas))
    if m is None and sigma is None:
        return beta
    if m is None or sigma is None or t_max is None:
        raise ValueError("a pair of formulas needs all of --m, --sigma and --t-max")
    return bn.Schedule.from_scales(m, sigma, t_max)


def _betas_in(file: Path) -> Any:
    """Read a table that has a single column of numbers."""
    from .tables import Overrides, read_table

    remedy = "save the betas alone, one on each line or with numpy.save"
    try:
        table = read_table(file, columns=[], overrides=Overrides(), drop_missing=False)
    except ValueError as error:
        cause, _, _ = str(error).partition("; ")  # the rest names options of `fit`
        raise ValueError(f"{cause}; {remedy}") from None
    if len(table.names) > 1:
        raise ValueError(f"{file} has {len(table.names)} columns of numbers; {remedy}")
    for note in table.notes:  # a line that is left out would shift every time
        typer.echo(f"{file}: {note}", err=True)
    return table.values[:, 0]
