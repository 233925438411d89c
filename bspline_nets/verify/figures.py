"""The commands' pictures, as whole figures. They need no screen."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from ..lemmas.claims import Check
from ..network.core import Network
from ..network.outline import outline
from ..reports.networks import title
from ..support.storage import replacing
from . import plots
from .claim import Parameters
from .count_report import CountReport
from .rate_report import RateReport
from .results import ClaimResult
from .score_report import ScoreReport
from .table import built, select

_MOST_GADGETS = 6  # side by side in one figure

# Sizes are in inches.
_DOTS_PER_INCH = 110
_PANEL_WIDTH = 5.2
_PANEL_HEIGHT = 4
_GADGET_HEIGHT = 5.5
_NETWORK_WIDTH = 10
_SCORE_SIZE = (13, _PANEL_HEIGHT)

# This share of the width keeps a colour bar's label from being read as that of the next panel.
_GAP_AFTER_COLOUR_BAR = 0.08


@contextlib.contextmanager
def saving(path: str | os.PathLike) -> Iterator[Callable[[Figure], None]]:
    """Give a function that writes a figure to the path, atomically. A bad path or format fails on entry."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot tell a picture format from {path}; end the name in .png, .pdf or .svg")
    with replacing(path) as file:
        yield lambda figure: figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH)


def of_results(results: Sequence[ClaimResult]) -> Figure:
    """Draw the first few measured networks, each above its error."""
    curves = list(islice(_curves(results), _MOST_GADGETS))
    if not curves:
        raise ValueError(
            "none of these rows has a measured network with an error curve; for a score, use score --plot"
        )
    figure = _figure(_PANEL_WIDTH * len(curves), _GADGET_HEIGHT)
    columns = figure.subplots(2, len(curves), squeeze=False).T
    for (network, stated), (top, bottom) in zip(curves, columns, strict=True):
        plots.gadget(top, bottom, network, stated)
    return figure


def of_network(network: Network) -> Figure:
    """Draw a network's named parts, its widths, its weights if they fit in memory, and a diffused B-spline's curves."""
    panels: list[Callable[..., None]] = [plots.widths, plots.sparsity]
    if outline(network.graph, depth=1):
        panels.insert(0, plots.tree)
    if network.about.name.endswith("diffused_bspline"):
        panels.append(plots.diffused_bspline)
    return _stacked(network, panels)


def _stacked(network: Network, panels: Sequence[Callable[..., None]]) -> Figure:
    """Draw the panels one above another, leaving out any for which the network is too large."""
    figure = _figure(_NETWORK_WIDTH, _PANEL_HEIGHT * len(panels))
    for (ax,), draw in zip(figure.subplots(len(panels), squeeze=False), panels, strict=True):
        try:
            draw(ax, network)
        except ValueError:
            return _stacked(network, [other for other in panels if other is not draw])
    return figure


def of_counts(*reports: CountReport) -> Figure:
    """Draw a row for each report, with a panel for each of L, W and S."""
    figure = _figure(_PANEL_WIDTH * len("LWS"), _PANEL_HEIGHT * len(reports))
    for row, counts in zip(figure.subplots(len(reports), len("LWS"), squeeze=False), reports, strict=True):
        for ax, size in zip(row, "LWS", strict=True):
            plots.sizes(ax, counts, size)
    return figure


def of_rates(report: RateReport) -> Figure:
    """Draw the error against N, against S and against n, side by side."""
    sizes = ("N", "S", "n")
    figure = _figure(_PANEL_WIDTH * len(sizes), _PANEL_HEIGHT)
    for ax, against in zip(figure.subplots(1, len(sizes)), sizes, strict=True):
        plots.rate(ax, report, against)
    figure.suptitle(f"Random densities of Besov smoothness $s = {report.s:g}$ in dimension $d = {report.d}$")
    return figure


def of_score(result: ScoreReport) -> Figure:
    """Draw a score network, its error at each point, and its error by time."""
    if not result.errors:
        raise ValueError("this network can only be counted, so there is nothing to plot; leave out --plot")
    figure = _figure(*_SCORE_SIZE)
    left, middle, right = figure.subplots(1, 3, gridspec_kw={"wspace": _GAP_AFTER_COLOUR_BAR})
    plots.score(left, result.network, density=result.density)
    plots.score_error(middle, result.network, result.density)
    plots.errors_by_time(right, result)
    figure.suptitle(f"{result.name}: {result.density.N} terms; {title(result.network)}", parse_math=False)
    return figure


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def _curves(results: Sequence[ClaimResult]) -> Iterator[tuple[Network, Check]]:
    """Build again the networks whose main claim was measured at points, since a result does not keep its network."""
    claims = {(claim.lemma, claim.name, claim.construction): claim for claim in select()}
    for result in results:
        claim = claims[result.lemma, result.claim, result.construction]
        is_main_claim = claim.name == claim.function or claim.place  # A user's names follow no rule.
        if result.size is None or result.error is None or not is_main_claim:
            continue
        stated = claim.check(Parameters(**result.parameters))
        if isinstance(stated, Check) and (network := built(claim, result.parameters)):
            yield network, stated
