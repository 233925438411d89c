"""Five copies of one sub-network add up 17 B-splines. Every curve is the output of a network's own weights."""

import numpy as np
from matplotlib.figure import Figure

from bspline_nets import compact
from bspline_nets.compact.scores.folded.folding import Fold, coefficients

from ._style import PALE_GREY, page_figure

PERIOD = 5
N_BUMPS = 17
FIRST_BUMP = 2
EPS = 1e-4


def bump(distance: np.ndarray) -> np.ndarray:
    """The cubic B-spline that is centred on 0."""
    return (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6


def draw() -> Figure:
    indices = FIRST_BUMP + np.arange(N_BUMPS)
    heights = np.random.default_rng(3).uniform(0.3, 2, N_BUMPS)
    u = np.linspace(0, indices[-1] + 2, 2001)

    builder = compact.Builder((u[0], u[-1]))
    fold = Fold(builder.inputs[0], PERIOD, bottom=-2)
    looked_up = coefficients([fold], indices[:, None], heights)
    terms = compact.multiply(looked_up.hold(), compact.smooth(bump, fold.distance, EPS), EPS)
    net = builder.network(fold.offset, looked_up, terms)
    offsets, tables, copies = np.hsplit(net(u[:, None]), 3)

    figure = page_figure(6.2)
    of_sum, of_offset, of_table, of_copy = figure.subplots(4, sharex=True, height_ratios=[2, 1, 1, 1])
    of_sum.plot(u, copies.sum(axis=1), "k", label="their sum")
    for residue, copy in enumerate(copies.T):
        of_sum.plot(u, copy, f"C{residue}", label=f"copy {residue}")
    of_sum.set_title(f"{N_BUMPS} B-splines from {PERIOD} copies of one sub-network")
    of_sum.set_ylim(0, 2.3)
    of_sum.legend(ncols=PERIOD + 1, loc="upper center", columnspacing=1)

    of_offset.plot(u, offsets[:, 0])
    of_offset.set_title("Copy 0 gets its offset from a sawtooth, which runs back in the grey strips,")
    of_table.plot(u, tables[:, 0])
    of_table.set_title("and its coefficient from a table, which changes only there.")
    of_copy.plot(u, copies[:, 0])
    of_copy.set_title("So it gives the terms 5, 10 and 15, and is silent between them.")
    for ax in (of_offset, of_table, of_copy):
        for top in np.arange(2, u[-1], PERIOD):
            ax.axvspan(top, top + 1, color=PALE_GREY)
    of_copy.set(xlabel="the place $u$, in cells", xlim=(u[0], u[-1]), xticks=np.arange(0, u[-1] + 1, PERIOD))
    return figure
