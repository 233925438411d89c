"""A normal mixture's score follows the line of whichever component has the most weight."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import softmax

import bspline_nets as bn

from ._style import page_figure

WEIGHTS = np.array([1, 2, 1])
MEANS = np.array([-2, 0, 1.5])
VARIANCE = 0.05
TIME = 0.05


def draw() -> Figure:
    mixture = bn.GaussianMixture(WEIGHTS, MEANS, VARIANCE)
    net = bn.compact.score(mixture, 1e-2, 1e-3, 5, method="mixture")
    m, sigma, _ = net.schedule.scales(TIME)
    x = np.linspace(-2.8, 2.4, 801)[:, None]
    variance = m**2 * VARIANCE + sigma**2
    offsets = x - m * MEANS

    figure = page_figure(4.4)
    of_weights, of_score = figure.subplots(2, sharex=True, height_ratios=[1, 2.3])
    of_weights.plot(x, softmax(np.log(WEIGHTS) - offsets**2 / (2 * variance), axis=1))
    of_weights.set_title("A softmax gives each of three components its weight.")
    of_score.plot(x, -offsets / variance, "--")
    of_score.plot(x, net.score(x, TIME), "k", label="the network")
    of_score.set_title("Each component's score is a line, and the mixture's is their weighted average.")
    of_score.set(xlabel="$x$", xlim=(x[0, 0], x[-1, 0]), ylim=(-9, 9))
    of_score.legend(loc="lower left")
    return figure
