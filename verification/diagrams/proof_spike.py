"""A spike that a search misses and a proof finds."""

import numpy as np
from matplotlib.figure import Figure

import bspline_nets as bn

from ._square import square_network
from ._style import BLUE, ORANGE, page_figure

SPIKE_START = 0.6
SPIKE_WIDTH = 2e-4
SPIKE_HEIGHT = 0.006
POINTS = 200


def spike() -> bn.Network:
    kinks = SPIKE_START + SPIKE_WIDTH * np.array([0, 0.5, 1])
    slope = 2 * SPIKE_HEIGHT / SPIKE_WIDTH
    return bn.Network([(np.ones((3, 1)), -kinks), ([[slope, -2 * slope, slope]], [0])])


def draw() -> Figure:
    net = bn.add(square_network(3), spike())
    found = bn.certify(net, "x^2", (0, 1))

    def error(x: np.ndarray) -> np.ndarray:
        return net(x[:, None])[:, 0] - x**2

    fine = np.linspace(0, 1, 20_001)
    tried = np.random.default_rng(0).random(POINTS)

    figure = page_figure(2.9)
    ax = figure.subplots()
    ax.plot(fine, error(fine), color=ORANGE, linewidth=1, label="the error")
    ax.plot(tried, error(tried), ".", color=BLUE, label=f"{POINTS} random points")
    ax.axhline(found.upper, color="black", linestyle="--", linewidth=1, label="upper")
    ax.plot(found.at, found.lower, "ko", label="lower, at its point")
    ax.set(xlabel="$x$", ylabel="error", xlim=(0, 1), ylim=(0, 1.1 * found.upper))
    figure.legend(loc="outside upper center", ncols=4)
    return figure
