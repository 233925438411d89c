"""Draw the pictures in docs/gallery."""

from pathlib import Path

import numpy as np
from folding import folding_figure
from matplotlib.figure import Figure

import bspline_nets as bn
from bspline_nets.compact.scores.separated.fitting import PATIENT
from bspline_nets.compact.scores.separated.quantities import ScoreProblem
from bspline_nets.compact.scores.separated.sampling import first_axes, sampled, with_floor
from bspline_nets.compact.separation.separation import Separator
from bspline_nets.lemmas.scores.request import ScoreRequest
from bspline_nets.verify import ScoreReport, count, figures, plots


def score_figure(formula: str, N: int, eps: float, t_min: float):
    density = bn.SplineDensity.from_function(formula, N=N)
    return figures.of_score(
        ScoreReport.measure(bn.compact.score(density, eps, t_min, 5), density, points=512)
    )


def separated_figure():
    """The pull of a density with a jump, the tables whose products give it, and the finished network's error."""
    density = bn.SplineDensity.from_function("jump", N=64)
    eps, t_min, t_max = 1e-2, 1e-4, 5
    problem = ScoreProblem(ScoreRequest(density, eps, t_min, t_max, None))
    grid = with_floor(sampled(problem, first_axes(problem), PATIENT[1].grid))
    of_x, of_t = Separator(grid, 0.75).separated(0.75).tables

    figure = Figure((12, 7.5), layout="constrained")
    (pull, in_time), (in_space, errors) = figure.subplots(2, 2)
    x, t = np.linspace(-1.6, 1.6, 801), np.geomspace(t_min, t_max, 300)
    values = [-density.predict(x[:, None], time, quantity="noise")[:, 0] for time in t]
    picture = pull.pcolormesh(x, t, values, cmap="RdBu_r", vmin=-1.5, vmax=1.5)
    figure.colorbar(picture, location="left")
    pull.set(yscale="log", xlabel="x", ylabel="t", title="The pull g(x, t), which is sigma times the score")

    # Each table is scaled to the height 1, and drawn in a row of its own with a dot at each of its knots.
    for row, (table, is_knot) in enumerate(zip(of_x.values.T, of_x.is_knot.T, strict=True)):
        shown = abs(of_x.knots) < 2
        heights = row + 0.9 * (table - table[shown].min()) / np.ptp(table[shown])
        in_space.plot(of_x.knots[is_knot], heights[is_knot], ".-", linewidth=1, markersize=4)
    in_space.set(
        xlim=x[[0, -1]],
        ylim=(-0.3, row + 1.2),
        yticks=[],
        xlabel="x",
        title="The tables of x, and their knots",
    )
    for row, (table, is_knot) in enumerate(zip(of_t.values.T, of_t.is_knot.T, strict=True)):
        heights = row + 0.9 * (table - table.min()) / np.ptp(table)
        fine = np.interp(t, of_t.knots, heights)
        (line,) = in_time.plot(fine, t, linewidth=1)
        in_time.plot(heights[is_knot], of_t.knots[is_knot], ".", color=line.get_color(), markersize=4)
    in_time.set(
        yscale="log", ylim=(t_min, t_max), xticks=[], ylabel="t", title="The tables of t, and their knots"
    )

    net = bn.compact.score(density, eps, t_min, t_max)
    errors.semilogx(t, bn.score_error(net, density, t, points=1024).value, label="measured by quadrature")
    errors.axhline(eps, color="black", linestyle="--", label="eps")
    errors.set(
        ylim=(0, 1.3 * eps), xlabel="t", title=f"The network's error (S = {net.size.S:,}, L = {net.size.L})"
    )
    errors.legend(loc="upper right", ncols=2)
    return figure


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
    "folding.png": folding_figure,
    "separated.png": separated_figure,
    "convergence.png": convergence_figure,
    "toys.png": toys_figure,
    "gadgets.png": lambda: figures.of_results(bn.verify.run("F.7", eps=0.01)),
    "sizes.png": sizes_figure,
    "network.png": lambda: figures.of_network(bn.compact.diffused_bspline(2, (0,), 3, 1.5, 1e-3, 1e-3, 1)),
    "tree.png": lambda: figures.of_network(bn.verify.build("3.1")),
    "rates.png": lambda: figures.of_rates(bn.verify.rates()),
    "score.png": lambda: score_figure("1 + 2*(x > 0.3) + sin(9*x)^2", 128, 1e-3, 1e-5),
    "score-2d.png": lambda: score_figure("banana", 400, 1e-2, 1e-3),
}

if __name__ == "__main__":
    for name, draw in PICTURES.items():
        with figures.saving(Path(__file__).parents[1] / "docs" / "gallery" / name) as save:
            save(draw())
