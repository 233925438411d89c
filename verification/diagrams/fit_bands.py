"""A later band's spline differs from the first, but not once both are diffused to the band's first time."""

import numpy as np
from matplotlib.figure import Figure

from ._bumpy_model import bumpy_model
from ._style import BLUE, ORANGE, page_figure

BANDS = (8, 11)


def draw() -> Figure:
    model = bumpy_model()
    laws = model.cube_law.bands
    x = np.linspace(-1.3, 1.3, 1001)[:, None]

    figure = page_figure(4.4)
    for band, panels in zip(BANDS, figure.subplots(len(BANDS), 2, sharex=True, sharey=True), strict=True):
        for ax, t in zip(panels, [0, model.starts[band]], strict=True):
            ax.plot(x, laws[0].pdf(x, t), color=BLUE, label="band 0")
            ax.plot(x, laws[band].pdf(x, t), "--", color=ORANGE, label="the later band")
        panels[0].set_title(f"Band {band}, of {model.coefficients[band].size} coefficients, at $t = 0$")
        panels[1].set_title(f"At its first time, $t = {model.starts[band]:.2g}$")
        panels[0].set_ylabel("density")
    for ax in panels:
        ax.set_xlabel("$x$")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
