"""Three ways to cut time, for one spline. Each is read from the object that was built."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bspline_nets as bn

from ._bumpy_model import bumpy_model
from ._style import GREY, PALE_BLUE, PALE_GREEN, PALE_GREY, PALE_ORANGE, page_figure

EPS = 1e-2
T_MIN = 1e-6
T_MAX = 5


def bar(ax: Axes, row: int, start: float, end: float, text: str, colour: str) -> None:
    ax.barh(row, end - start, left=start, height=0.8, color=colour, edgecolor=GREY, linewidth=0.8)
    ax.text(np.sqrt(start * end), row, text, ha="center", va="center_baseline")


def draw_halves(ax: Axes, density: bn.SplineDensity) -> None:
    (switch,) = bn.paper.score(density, EPS, T_MIN, T_MAX).switches
    bar(ax, 0, T_MIN, switch.end, "Lemma B.5, until $3t_*$", PALE_ORANGE)
    bar(ax, 1, switch.start, T_MAX, "Lemma B.7, from $2t_*$", PALE_ORANGE)
    ax.set_yticks([0, 1], ["short times", "long times"])
    ax.set_title("1. The two halves of Theorem 3.1, in bn.paper.score")


def draw_circuits(ax: Axes, density: bn.SplineDensity) -> None:
    switches = bn.compact.score(density, EPS, T_MIN, T_MAX, method="folded").switches
    starts = [T_MIN, *(switch.start for switch in switches)]
    ends = [*(switch.end for switch in switches), T_MAX]
    last = len(switches)
    for band, (start, end) in enumerate(zip(starts, ends, strict=True)):
        row = {0: 0, last: 3}.get(band, 1 if band % 2 else 2)
        bar(ax, row, start, end, str(band), PALE_BLUE)
    ax.set_yticks(range(4), ["first circuit", "odd circuit", "even circuit", "last circuit"])
    ax.set_title("2. The bands of a folded network, by their numbers")


def draw_splines(ax: Axes, model) -> None:
    edges = [T_MIN, *model.starts[1:], T_MAX]
    for band, (coefficients, (start, end)) in enumerate(
        zip(model.coefficients, pairwise(edges), strict=True)
    ):
        bar(ax, 0, start, end, str(coefficients.size), PALE_GREY if band == 0 else PALE_GREEN)
    ax.set_yticks([0], ["coefficients"])
    ax.set_title("3. The bands of bn.fit(bands=True), after Theorem 5.4")


def draw() -> Figure:
    model = bumpy_model()
    figure = page_figure(4.4)
    halves, circuits, splines = figure.subplots(3, sharex=True, height_ratios=[2, 4, 1])
    draw_halves(halves, model.density)
    draw_circuits(circuits, model.density)
    draw_splines(splines, model)
    for ax in figure.axes:
        ax.set_ylim(len(ax.get_yticks()) - 0.4, -0.5)
    splines.set(xscale="log", xlim=(T_MIN, T_MAX), xlabel="$t$")
    return figure
