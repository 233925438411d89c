"""Three tables of data, and the kind of model that `fit` chooses for each."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bspline_nets as bn

from ._style import BLUE, page_figure

ROWS = 5000
DATA_COLOUR = "0.8"


def draw_column(ax: Axes, name: str, rows: np.ndarray, edges: np.ndarray, support=None) -> None:
    model = bn.fit(rows, support)
    counts, _ = np.histogram(rows, edges)
    x = np.interp(np.linspace(0, len(edges) - 1, 1000), np.arange(len(edges)), edges)
    ax.stairs(counts / len(rows) / np.diff(edges), edges, fill=True, color=DATA_COLOUR)
    ax.plot(x, model.pdf(x), color=BLUE)
    ax.set_title(f"{name}:\n{model.report['method']}")


def draw_pair(ax: Axes, name: str, rows: np.ndarray) -> None:
    model = bn.fit(rows)
    x, y = np.meshgrid(*np.linspace(rows.min(axis=0), rows.max(axis=0), 200).T)
    density = model.pdf(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    ax.plot(*rows.T, ".", color=DATA_COLOUR, markersize=2, zorder=0)
    ax.contour(x, y, density, density.max() * np.array([0.02, 0.15, 0.6]), colors=BLUE, linewidths=1)
    ax.set_title(f"{name}:\n{model.report['method']}")


def draw() -> Figure:
    rng = np.random.default_rng(0)
    figure = page_figure(2.9)
    of_jump, of_tail, of_clusters = figure.subplots(1, 3)

    jump = bn.SplineDensity([1, 3], degree=0).sample(ROWS, rng=rng)[:, 0]
    draw_column(of_jump, "A jump", jump, np.linspace(-1, 1, 31), support=(-1, 1))
    of_jump.set_ylabel("density")

    draw_column(of_tail, "A heavy tail", abs(rng.standard_cauchy(ROWS)), np.geomspace(0.1, 1000, 25))
    of_tail.set(xscale="log", yscale="log")

    slanted = rng.multivariate_normal([0, 0], [[1, 0.95], [0.95, 1]], ROWS // 2)
    apart = rng.multivariate_normal([2, -2], [[0.2, -0.1], [-0.1, 0.2]], ROWS // 2)
    draw_pair(of_clusters, "Correlated clusters", np.vstack([slanted, apart]))
    return figure
