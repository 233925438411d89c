"""The error of a product of two numbers, as Lemma F.6 builds it and as the compact network does."""

import numpy as np
from matplotlib.figure import Figure

import bspline_nets as bn

from ._style import page_figure

EPS = 1 / 50


def draw() -> Figure:
    side = np.linspace(-1, 1, 513)
    points = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    networks = {"Lemma F.6": bn.paper.product(2, 1, EPS), "Compact": bn.compact.product(2, 1, EPS)}

    figure = page_figure(3.4)
    panels = figure.subplots(1, 2, sharey=True)
    for ax, (name, net) in zip(panels, networks.items(), strict=True):
        error = (net(points)[:, 0] - points.prod(axis=1)).reshape(len(side), len(side))
        picture = ax.imshow(error, origin="lower", extent=(-1, 1, -1, 1), cmap="RdBu_r", vmin=-EPS, vmax=EPS)
        ax.set(title=f"{name}: {net.size.S} weights", xlabel="$x$", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    panels[0].set_ylabel("$y$")
    figure.colorbar(picture, ax=panels, label="the network less $xy$", ticks=[-EPS, 0, EPS], shrink=0.9)
    return figure
