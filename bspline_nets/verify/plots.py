"""Pictures of claims, counts, networks, densities and scores. Each function draws on the Axes that it is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..lemmas.claims import Check
from ..lemmas.construction import Construction
from ..network.core import Network
from ..reference import Estimate
from ..reports.densities import density
from ..reports.networks import affordable_points, sparsity, title, tree, widths
from ..reports.scores import score, score_error
from ..splines.basis import grid_points
from ..support.mathematics import as_latex
from .claim import Parameters
from .count_report import CountReport
from .growth import log_value
from .rate_plots import rate
from .score_report import ScoreReport
from .table import claims_of

__all__ = [
    "density",
    "diffused_bspline",
    "errors_by_time",
    "gadget",
    "rate",
    "score",
    "score_error",
    "sizes",
    "sparsity",
    "tree",
    "widths",
]

_GADGET_POINTS = 4000
_WIDE_RATIO = 100  # a positive range that is wider than this gets a logarithmic axis
# Each further input follows a slightly higher power, so that no two are equal along the diagonal.
_BENDING = 1 / 7
_ROOM_FOR_LEGEND = 0.3

_COLOURS = {Construction.PRINTED: "C3", Construction.LEAST: "C1", Construction.COMPACT: "C0"}

_SIZE_NAMES = {"L": "depth L", "W": "width W", "S": "non-zeros S"}

_CURVES = 6
_CURVE_POINTS = 3000  # for all curves together
_LIGHTEST = 0.9  # the end of the colour map is too pale for a line

_ERROR_RANGE = 1e4  # the picture shows this factor below the bound


def gadget(ax: Axes, error_ax: Axes, network: Network, stated: Check | None = None) -> None:
    """Draw a network beside its target, and its error beside the bound. Several inputs vary along a diagonal.

    Parameters
    ----------
    ax, error_ax
        The Axes for the values and for the error.
    network
        Any network.
    stated
        The claim to draw. By default it is the first of the lemma that the network records.

    Raises
    ------
    ValueError
        If the network records no lemma, or the claim is not a `Check`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import compact
    >>> gadget(*Figure().subplots(2), compact.gaussian(3, 1e-2))
    """
    if stated is None:
        claim, case = claims_of(network)[0]
        stated = claim.check(Parameters(**case))  # type: ignore[assignment]  # checked next
    if not isinstance(stated, Check):
        raise ValueError("this claim is about an integral and has no curve; plot a score with plots.score")

    first = stated.axes[0]
    points = _diagonal(stated, affordable_points(network, _GADGET_POINTS))
    x = points[:, 0]
    found = network(stated.inputs(points))
    true = stated.reference(points)
    if isinstance(true, Estimate):
        true = true.value

    unlabelled = ["_"] * (true.shape[1] - 1)  # only the first output enters the legend
    ax.plot(x, true, color="0.75", linewidth=4, label=["target", *unlabelled])
    ax.plot(x, found, linewidth=1.2, label=["network", *unlabelled])
    x_scale = _scale_for(first.lo, first.hi)
    y_scale = _scale_for(true.min(), true.max()) if x_scale == "log" else "linear"
    ax.set(xscale=x_scale, yscale=y_scale)
    ax.set_title(title(network), parse_math=False)  # A user may have named the network and the axis.
    ax.legend()

    error_ax.plot(x, found - true, linewidth=0.5)
    error_ax.hlines([-stated.bound, stated.bound], first.lo, first.hi, "C3", "--", label="bound")
    x_label = first.name if len(stated.axes) == 1 else f"{first.name}, along a diagonal"
    error_ax.set(xscale=x_scale, ylabel="error")
    error_ax.set_xlabel(x_label, parse_math=False)
    error_ax.margins(y=_ROOM_FOR_LEGEND)
    error_ax.legend(loc="upper right")


def sizes(ax: Axes, counts: CountReport, size: str = "S") -> None:
    """Draw one size against the swept parameter, with a line for each construction, and the orders that are claimed.

    An order has a hidden constant, so its curve is scaled to meet the first construction's last point.

    Parameters
    ----------
    ax
        The Axes to draw on.
    counts
        What `count` returned.
    size
        "L", "W" or "S".

    Raises
    ------
    ValueError
        If the report has no sweep, or the size is none of the three.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets.verify import count
    >>> sizes(Figure().subplots(), count("F.6"))
    """
    sweep = counts.sweep
    if sweep is None:
        raise ValueError("nothing is swept, so there is no curve to plot; give --sweep and --values")
    if size not in _SIZE_NAMES:
        raise ValueError(f"size must be one of {', '.join(_SIZE_NAMES)}, but it is {size!r}")
    built = [count for count in counts.counts if count.size]
    for construction in dict.fromkeys(count.construction for count in built):
        own = [count for count in built if count.construction is construction]
        x = [count.parameters[sweep] for count in own]
        y = [float(getattr(count.size, size)) for count in own]
        ax.plot(x, y, "o-", label=construction.value, color=_COLOURS[construction])
        if construction is built[0].construction:
            for (label, style), order in _orders_to_draw(counts, size, construction).items():
                logs = np.array([log_value(order, count.parameters) for count in own])
                ax.plot(
                    x,
                    y[-1] * np.exp(logs - logs[-1]),
                    style,
                    color="0.3",
                    label=f"{label}: ${as_latex(order)}$",
                )

    is_positive = all(count.parameters[sweep] > 0 for count in built)
    ax.set(
        xscale="log" if is_positive and sweep not in ("l", "d") else "linear",
        yscale="log",
        ylabel=_SIZE_NAMES[size],
    )
    ax.set_xlabel({"l": "degree", "eps": "eps, with E = log(1/eps)"}.get(sweep, sweep))
    ax.set_title(f"{counts.claim.lemma} {counts.claim.name}", parse_math=False)
    ax.xaxis.set_inverted(sweep == "eps")
    if built:
        ax.legend()


def _orders_to_draw(counts: CountReport, size: str, construction: Construction) -> dict[tuple[str, str], Any]:
    """Give the stated order and a printed network's true one, by label and line style, if they follow the sweep."""
    (row,) = [row for row in counts.comparison() if row["count"].name == size] or [{}]
    orders = {("stated", "--"): row.get("stated")}
    if construction is Construction.PRINTED and row.get("true") != row.get("stated"):
        orders["true", ":"] = row.get("true")
    variables = {counts.sweep, "E"} if counts.sweep == "eps" else {counts.sweep}
    return {
        key: order
        for key, order in orders.items()
        if order is not None
        and (order.is_number or variables & {symbol.name for symbol in order.free_symbols})
    }


def diffused_bspline(ax: Axes, network: Network, times: Sequence[float] | None = None) -> None:
    """Draw Lemma B.3's E1 along the first axis, at several times. Other coordinates are at the B-spline's centre.

    Parameters
    ----------
    ax
        The Axes to draw on.
    network
        From ``diffused_bspline`` in `bn.paper` or `bn.compact`.
    times
        By default there are six, spread geometrically over the network's range.

    Raises
    ------
    ValueError
        If the network records no lemma, or is too costly to run.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import compact
    >>> diffused_bspline(Figure().subplots(), compact.diffused_bspline(1, [0], 1, 1, 0.1, 0.01, 1))
    """
    _, case = claims_of(network)[0]
    lo, hi = network.about.domain[0]
    centre = (np.array(case["j"]) + (case["l"] + 1) / 2) / 2.0 ** np.array(case["k"])
    others = np.clip(centre[1:, None], lo, hi)
    chosen = np.geomspace(*network.about.domain[-1], _CURVES) if times is None else np.array(times)
    x = np.linspace(lo, hi, affordable_points(network, _CURVE_POINTS) // len(chosen))
    colours = colormaps["viridis"](np.linspace(0, _LIGHTEST, len(chosen)))
    for t, colour in zip(chosen, colours, strict=True):
        E1 = network(grid_points([x, *others, np.array([t])]))[:, 0]
        ax.plot(x, E1, color=colour, label=f"t = {t:.2g}")
    ax.set(xlabel="x", ylabel="E1", title=title(network))
    ax.legend()


def errors_by_time(ax: Axes, result: ScoreReport) -> None:
    """Draw a score network's and its spline's errors against the time, with the bound.

    Parameters
    ----------
    ax
        The Axes to draw on.
    result
        What `ScoreReport.measure` returned.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import SplineDensity, compact
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> errors_by_time(Figure().subplots(), ScoreReport.measure(compact.score(uniform, 0.1, 0.1, 1), uniform, 64))
    """
    for name in ("spline", "network"):
        line = [(row.t, getattr(row, name)) for row in result.errors if getattr(row, name)]
        if line:
            ax.loglog(*np.transpose(line), ".-", markersize=3, linewidth=0.8, label=f"{name} error")
    ax.axhline(result.bound, color="C3", linestyle="--", label="eps")
    quantity = result.network.quantity
    label = (
        r"$\sigma_t$ times the $L^2(p_t)$ error" if quantity == "score" else f"$L^2(p_t)$ error of {quantity}"
    )
    ax.set(xlabel="t", ylabel=label, ylim=(result.bound / _ERROR_RANGE, None))
    ax.legend(loc="best")


def _scale_for(lo: float, hi: float) -> str:
    return "log" if lo > 0 and hi > _WIDE_RATIO * lo else "linear"


def _diagonal(stated: Check, n: int) -> np.ndarray:
    """Place n + 1 points from one corner of the box to the other. They are jittered, as a dyadic grid sees no error."""
    fractions = np.append((np.arange(n) + np.random.default_rng(0).random(n)) / n, 1)
    columns = [
        axis.lo + (axis.hi - axis.lo) * fractions ** (1 + index * _BENDING)
        for index, axis in enumerate(stated.axes)
    ]
    first = stated.axes[0]
    if _scale_for(first.lo, first.hi) == "log":
        columns[0] = first.lo * (first.hi / first.lo) ** fractions
    return np.column_stack(columns)
