"""The grids of three bands of a folded network: the samples whose logarithms its tables hold."""

import math

import numpy as np
from matplotlib.figure import Figure

import bspline_nets as bn
from bspline_nets.compact.scores.folded import plan
from bspline_nets.compact.scores.folded.grids import band_grid
from bspline_nets.lemmas.scores.request import ScoreRequest

from ._style import BLUE, PALE_GREY, page_figure


def draw() -> Figure:
    density = bn.SplineDensity(np.random.default_rng(1).uniform(0.1, 2, 35))
    layout = plan(ScoreRequest(density, 1e-2, 1e-6, 10, None))
    bands = layout.middle_bands[1::2][:3]
    v = np.linspace(-2.5, 2.5, 1001)

    figure = page_figure(4.2)
    for ax, band in zip(figure.subplots(len(bands), sharex=True, sharey=True), bands, strict=True):
        grid = band_grid(layout, band)
        spacing = layout.spacing * math.exp(band.start)
        samples = np.exp(grid.logs + grid.log_least) / spacing
        ax.fill_between(v, density.pdf(v[:, None]), color=PALE_GREY)
        ax.vlines(spacing * grid.indices[:, 0], 0, samples, color=BLUE, linewidth=0.7)
        ax.plot(spacing * grid.indices[:, 0], samples, ".", color=BLUE)
        ax.set_title(
            rf"$\tau$ from {math.exp(band.lo):.2g} to {math.exp(band.hi):.2g}: {len(samples)} samples"
        )
    ax.set(xlabel="$v$", xlim=(v[0], v[-1]))
    figure.supylabel("density", fontsize="medium")
    return figure
