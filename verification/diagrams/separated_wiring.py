"""The parts of a separated score network."""

from itertools import pairwise

from matplotlib.figure import Figure

from ._chart import Chart
from ._style import PALE_BLUE, PALE_GREEN, PALE_ORANGE


def draw() -> Figure:
    chart = Chart(height=2.1)
    x = chart.box("$x$", (0.3, 0.4), (0.4, 0.4), "white")
    t = chart.box("$t$", (0.3, 1.45), (0.4, 0.4), "white")
    of_x = chart.box("tables $u_i(x)$", (1.5, 0.4), (1.2, 0.4), PALE_BLUE)
    of_t = chart.box("tables $v_j(t)$", (1.5, 1.15), (1.2, 0.4), PALE_BLUE)
    of_sigma = chart.box(r"table $1/\sigma_t$", (1.5, 1.75), (1.2, 0.4), PALE_BLUE)
    pull = chart.box("the pull, a sum\nof products", (3.2, 0.78), (1.3, 0.65), PALE_GREEN)
    cut = chart.box("walls, and a cut\nto $[-K, K]$", (4.9, 0.78), (1.35, 0.65), PALE_ORANGE)
    product = chart.box("one product", (5.6, 1.75), (1.15, 0.4), PALE_GREEN)
    score = chart.box("score", (7, 1.75), (0.7, 0.4), "white")
    for path in ([x, of_x, pull, cut, product, score], [t, of_t, pull], [t, of_sigma, product]):
        for start, end in pairwise(path):
            chart.arrow(start, end)
    return chart.figure
