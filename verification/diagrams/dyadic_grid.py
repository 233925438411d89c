"""A square's error is 0 on a dyadic grid, and a few other points show its whole height."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import qmc

from ._square import square_network
from ._style import BLUE, ORANGE, PALE_ORANGE, page_figure

FOLDS = 4


def draw() -> Figure:
    net = square_network(FOLDS)

    def error(u: np.ndarray) -> np.ndarray:
        return net(u[:, None])[:, 0] - u**2

    fine = np.linspace(0, 1, 2049)
    grid = np.linspace(0, 1, 2**FOLDS + 1)
    halton = qmc.Halton(2, rng=0).random(len(grid))[:, 1]  # The second column has base 3.

    figure = page_figure(2.6)
    ax = figure.subplots()
    ax.fill_between(fine, error(fine), facecolor=PALE_ORANGE, edgecolor=ORANGE)
    ax.plot(grid, error(grid), "ks", clip_on=False, zorder=3, label=f"{len(grid)} evenly spaced points")
    ax.plot(halton, error(halton), "o", color=BLUE, label=f"{len(halton)} Halton points in base 3")
    height = error(fine).max()
    ax.set(xlabel="$u$", ylabel=f"error after {FOLDS} folds", xlim=(0, 1), ylim=(0, 1.1 * height))
    ax.set_yticks([0, height], ["0", f"1/{1 / height:g}"])
    ax.set_xticks(grid[::4])
    figure.legend(loc="outside upper center", ncols=2)
    return figure
