"""Squares from one, two and three folds: the hidden sawtooth, the output and its error."""

import numpy as np
from matplotlib.figure import Figure

from ._square import square_network
from ._style import BLUE, GREY, ORANGE, page_figure

FOLDS = (1, 2, 3)


def sawtooth(u: np.ndarray, folds: int) -> np.ndarray:
    """Read the value after so many folds from the hidden layers of a square that has more."""
    hidden = u[None]
    # One layer takes |u|. Each later one holds the value so far, and the hinge that folds it next.
    for A, b in list(square_network(folds + 2).layers())[: folds + 2]:
        hidden = np.maximum(A @ hidden + b[:, None], 0)
    (value,) = (neuron for neuron in hidden if neuron.max() == 2.0**-folds and neuron[-1] == 0)
    return value


def draw() -> Figure:
    u = np.linspace(0, 1, 513)
    figure = page_figure(5.4)
    panels = figure.subplots(3, len(FOLDS), sharex=True, sharey="row", height_ratios=[1, 1.6, 1])
    for folds, (of_sawtooth, of_output, of_error) in zip(FOLDS, panels.T, strict=True):
        output = square_network(folds)(u[:, None])[:, 0]
        error = output - u**2
        at_knots = slice(None, None, (len(u) - 1) // 2**folds)

        of_sawtooth.plot(u, sawtooth(u, folds), color=BLUE)
        of_sawtooth.set_title(f"{folds} fold" + "s" * (folds > 1), loc="center")
        of_output.plot(u, u**2, "--", color=GREY, label="$u^2$")
        of_output.plot(u, output, color=BLUE, label="the network")
        of_output.plot(u[at_knots], output[at_knots], "o", color=BLUE, markersize=4)
        of_error.fill_between(u, error, color=ORANGE, linewidth=0)
        of_error.text(0.5, error.max() + 0.005, f"height 1/{1 / error.max():g}", ha="center")
        of_error.set(xlabel="$u$", xlim=(0, 1), ylim=(0, 0.085), xticks=[0, 0.5, 1])
        of_error.xaxis.set_major_formatter("{x:g}")

    for ax, label in zip(panels[:, 0], ["a hidden neuron", "the output", "its error"], strict=True):
        ax.set_ylabel(label)
    panels[1, 0].legend(loc="upper left")
    return figure
