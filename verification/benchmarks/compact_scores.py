"""Build, count, verify and time the compact score networks, each in a process of its own."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from timing import best_seconds

import bspline_nets as bn

T_MAX = 10

# Each is a density, its number of B-splines, eps and t_min. "random, d = 2" has random coefficients.
CASES = [
    ("uniform", 2, 1e-2, 1e-3),
    ("2 + sin(5*x)", 64, 1e-3, 1e-4),
    ("bimodal", 64, 1e-3, 1e-6),
    ("jump", 64, 1e-3, 1e-6),
    ("cusp", 64, 1e-3, 1e-6),
    ("banana", 1000, 1e-2, 1e-4),
    ("banana", 1000, 1e-3, 1e-4),
    ("exp(-x1*x2*x3)", 343, 1e-2, 1e-3),
    ("random, d = 1", 1027, 1e-4, 1e-8),
    ("random, d = 2", 67**2, 1e-3, 1e-6),
    ("random, d = 3", 19**3, 1e-2, 1e-4),
]


def random_spline(d: int, cells: int) -> bn.SplineDensity:
    return bn.SplineDensity(np.random.default_rng(1).uniform(0.1, 2, (cells + 3,) * d))


def density_of(name: str, N: int) -> bn.SplineDensity:
    if name == "uniform":
        return bn.SplineDensity(np.ones(N), degree=0)
    if name.startswith("random"):
        d = int(name[-1])
        return random_spline(d, round(N ** (1 / d)) - 3)
    return bn.SplineDensity.from_function(name, N=N)


def worst_error(net: bn.ScoreNetwork, density: bn.SplineDensity) -> float:
    times = np.geomspace(net.t_min, net.t_max, 40 // density.d**2 + 4)
    return bn.score_error(net, density, times).value.max()


def measure(name: str, N: int, eps: float, t_min: float) -> str:
    bn.compact.score(random_spline(1, 2), 0.1, 0.1, 1)  # loads the kernels
    density = density_of(name, N)
    start = time.perf_counter()
    net = bn.compact.score(density, eps, t_min, T_MAX)
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    x = density.sample(max(10**9 // net.size.S, 4000), 0.01, rng=0)
    rate = len(x) / best_seconds(net.score, x, 0.01)
    return (
        f"| {name} | {N:,} | {eps:g} | {t_min:g} | {net.method} | {net.size.S:,} | {net.size.L} "
        f"| {worst_error(net, density) / eps:.2f} | {seconds:.1f} s | {gigabytes:.1f} | {float(f'{rate:.2g}'):,.0f} |"
    )


if __name__ == "__main__":
    print("| Density | N | eps | t_min | Method | S | L | Error / eps | Build | GB | Points a second |")
    print("|---" * 11 + "|", flush=True)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for row in pool.map(measure, *zip(*CASES, strict=True)):
            print(row, flush=True)

    print("\n| N | S | Weights for each further coefficient | Error / eps |\n|---|---|---|---|")
    last = None
    for cells in (1024, 4096, 16384, 131072):
        density = random_spline(1, cells)
        net = bn.compact.score(density, 1e-4, (0.2 / cells) ** 2, T_MAX)
        worst = max(row.network for row in bn.verify.ScoreReport.measure(net, density, points=512).errors)
        further = f"{(net.size.S - last[1]) / (cells - last[0]):.1f}" if last else ""
        print(f"| {density.N:,} | {net.size.S:,} | {further} | {worst / 1e-4:.2f} |", flush=True)
        last = cells, net.size.S
