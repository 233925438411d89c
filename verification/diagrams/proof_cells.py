"""The cells of a real proof, over the error that it bounds."""

from unittest import mock

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import bspline_nets as bn
from bspline_nets.verify.prove.frontier import Divider

from ._style import page_figure

FORMULA = "sin(3*x1)*x2"
BOX = [(0, 1), (0, 1)]
EPS = 0.05
ROOM = 1.1  # The goal is this many times the largest error that is drawn.


def cells_of_proof(net: bn.Network, goal: float) -> list[Rectangle]:
    """Prove the goal, and list every cell that the proof divides on the way, and their parts."""
    rectangles = []
    divide = Divider.divide

    def recording(*arguments):
        parts, verdicts = divide(*arguments)
        rectangles.extend(Rectangle(lo, *(hi - lo)) for lo, hi in zip(parts.lo, parts.hi, strict=True))
        return parts, verdicts

    with mock.patch.object(Divider, "divide", recording):
        assert bn.certify(net, FORMULA, BOX, goal=goal).upper <= goal
    return rectangles


def draw() -> Figure:
    net = bn.compact.approximate(FORMULA, BOX, EPS)
    x1, x2 = np.meshgrid(*[np.linspace(0, 1, 401)] * 2)
    outputs = net(np.column_stack([x1.ravel(), x2.ravel()])).reshape(x1.shape)
    error = abs(outputs - np.sin(3 * x1) * x2)
    goal = ROOM * error.max()

    figure = page_figure(3.9)
    ax = figure.subplots()
    picture = ax.imshow(
        error, origin="lower", extent=(0, 1, 0, 1), aspect="auto", cmap="Oranges", vmin=0, vmax=goal
    )
    ax.add_collection(
        PatchCollection(cells_of_proof(net, goal), facecolor="none", edgecolor="k", linewidth=0.4)
    )
    ax.set(
        xlabel="$x_1$",
        ylabel="$x_2$",
        title=rf"A network is within {goal:.3f} of $x_2 \sin 3x_1$ on each cell",
    )
    figure.colorbar(picture, label="the network's error")
    return figure
