"""The pull of a density with a jump, the tables whose products give it, and the finished network's error."""

import inspect

import numpy as np
from matplotlib.figure import Figure

import bspline_nets as bn
from bspline_nets.compact.scores.choice import design_of
from bspline_nets.compact.separation.tables import Tables
from bspline_nets.lemmas.scores.request import ScoreRequest

from ._style import BLUE, page_figure

EPS = 1e-2
T_MIN = 1e-4
T_MAX = 5
X_MAX = 1.6


def tables_of(density: bn.SplineDensity) -> list[Tables]:
    """Give the tables of x and of t, from the plan by which the network's weights are written."""
    design = design_of(ScoreRequest(density, EPS, T_MIN, T_MAX, None))
    return inspect.getclosurevars(design.wire).nonlocals["plan"].tables


def stacked(tables: Tables, points: np.ndarray):
    """Yield each table at the points, then its knots and its values there. Table i is scaled to lie in [i, i + 1)."""
    for row, (values, is_knot) in enumerate(zip(tables.values.T, tables.is_knot.T, strict=True)):
        curve = np.interp(points, tables.knots, values)
        scale = 0.85 / np.ptp(curve)
        yield (
            row + scale * (curve - curve.min()),
            tables.knots[is_knot],
            row + scale * (values[is_knot] - curve.min()),
        )


def draw() -> Figure:
    density = bn.SplineDensity.from_function("jump", N=64)
    net = bn.compact.score(density, EPS, T_MIN, T_MAX)
    of_x, of_t = tables_of(density)
    x = np.linspace(-X_MAX, X_MAX, 801)
    t = np.geomspace(T_MIN, T_MAX, 300)

    figure = page_figure(7)
    (pull, in_time), (in_space, errors) = figure.subplots(2, 2, width_ratios=[1.15, 1])
    values = [-density.predict(x[:, None], time, quantity="noise")[:, 0] for time in t]
    picture = pull.pcolormesh(x, t, values, cmap="RdBu_r", vmin=-1.5, vmax=1.5)
    figure.colorbar(picture, location="top", ticks=[-1, 0, 1], extend="both", label="The pull $g(x, t)$")
    pull.set(yscale="log", xlabel="$x$", ylabel="$t$", ylim=(T_MIN, T_MAX))

    for curve, knots, at_knots in stacked(of_x, x):
        (line,) = in_space.plot(x, curve, linewidth=1)
        in_space.plot(knots, at_knots, ".", color=line.get_color(), markersize=3)
    in_space.set(xlim=(-X_MAX, X_MAX), ylim=(-0.3, of_x.values.shape[1] + 0.1), yticks=[], xlabel="$x$")
    in_space.set_title("The tables of $x$, and their knots")

    for curve, knots, at_knots in stacked(of_t, t):
        (line,) = in_time.plot(curve, t, linewidth=1)
        in_time.plot(at_knots, knots, ".", color=line.get_color(), markersize=3)
    in_time.set(yscale="log", ylim=(T_MIN, T_MAX), xticks=[], ylabel="$t$")
    in_time.set_title("The tables of $t$, and their knots")

    errors.semilogx(t, bn.score_error(net, density, t, points=1024).value / EPS, color=BLUE, linewidth=1)
    errors.axhline(1, color="black", linestyle="--")
    errors.set(ylim=(0, 1.1), xlabel="$t$", title=r"The network's error, as a share of $\varepsilon$")
    return figure
