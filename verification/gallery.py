"""Draw the pictures in docs/gallery: all of them, or those whose file names are given as arguments."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import bspline_nets as bn
from bspline_nets.verify import ScoreReport, count, figures, plots

LAST_TIME = 10  # as in the `score` command


def score_figure(formula: str, N: int, eps: float, t_min: float):
    density = bn.SplineDensity.from_function(formula, N=N)
    network = bn.compact.score(density, eps, t_min, LAST_TIME)
    return figures.of_score(ScoreReport.measure(network, density))


def sizes_figure():
    by_N = count("score", "N", [16, 64, 256, 1024], density="bimodal", l=3, eps=1e-2, t_min=1e-7)
    return figures.of_counts(count("F.7"), by_N)


def toys_figure():
    figure = Figure((15, 6.4), layout="constrained")
    for name, (top, bottom) in zip(bn.TOYS, figure.subplots(2, len(bn.TOYS)).T, strict=True):
        toy = bn.toy(name)
        plots.density(top, toy, toy.sample(500, rng=0))
        top.set_title(name)
        plots.score(bottom, toy, schedule="flow")
    return figure


def convergence_figure():
    density = bn.GaussianMixture([1, 2], [-0.6, 0.4], [0.01, 0.04])
    figure = Figure(layout="constrained")
    ax = figure.subplots()
    for method in ("ancestral", "ddim", "dpmsolver++"):
        bn.convergence(method, density).plot(ax, parts=False)
    return figure


PICTURES = {
    "convergence.png": convergence_figure,
    "toys.png": toys_figure,
    "gadgets.png": lambda: figures.of_results(bn.verify.run("F.7", eps=0.01)),
    "sizes.png": sizes_figure,
    "network.png": lambda: figures.of_network(bn.compact.diffused_bspline(2, (0,), 3, 1.5, 1e-3, 1e-3, 1)),
    "tree.png": lambda: figures.of_network(bn.verify.build("3.1")),
    "rates.png": lambda: figures.of_rates(bn.verify.rates()),
    "score.png": lambda: score_figure("2 + sin(5*x)", N=64, eps=1e-3, t_min=1e-4),  # the README's example
    "score-2d.png": lambda: score_figure("banana", N=400, eps=1e-2, t_min=1e-3),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        with figures.saving(Path(__file__).parents[1] / "docs" / "gallery" / name) as save:
            save(PICTURES[name]())
