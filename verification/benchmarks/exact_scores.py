"""Time exact scores on one thread, beside what a user could write with NumPy or SciPy."""

import math

import numba
import numpy as np
from scipy import integrate, special
from scipy.interpolate import BSpline
from timing import best_seconds

import bspline_nets as bn

TIMES = 1e-12, 1e-8, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 50
VALUES = 100_000  # coordinates in one call
ROUNDS = 5  # over all the times; the best counts, since other work on a machine comes in spells of seconds
REACH = 9  # deviations, for SciPy's window

rng = np.random.default_rng(0)


def random_spline(*shape: int, degree: int = 3) -> bn.SplineDensity:
    return bn.SplineDensity(rng.uniform(0.5, 1.5, shape), degree)


def random_chain(d: int, count: int, rank: int) -> bn.ChainDensity:
    ranks = [1, *[rank] * (d - 1), 1]
    return bn.ChainDensity([rng.random((ranks[a], count, ranks[a + 1])) for a in range(d)])


def rate(density: bn.Density, t: float, time_for_each: bool) -> float:
    """Scores a second, at draws of p_t. Times for each point are spread over a factor of 2 around t."""
    n = VALUES // density.d
    times = t * 2 ** rng.uniform(-0.5, 0.5, n) if time_for_each else t
    x = density.sample(n, times, rng=0)
    density.score(x, times)
    return n / best_seconds(density.score, x, times, budget=0.05)


def histogram_by_numpy(heights: np.ndarray, x: np.ndarray, t: float) -> np.ndarray:
    """Diffuse each axis's bins, and contract them with two matrix products."""
    m, sigma = math.exp(-t), math.sqrt(-math.expm1(-2 * t))
    z = (m * np.linspace(-1, 1, len(heights) + 1) - x.T[..., None]) / sigma
    values = np.diff(special.ndtr(z))
    slopes = -np.diff(np.exp(-z * z / 2)) / (math.sqrt(2 * math.pi) * sigma)
    along_first = values[0] @ heights
    gradient = [np.vecdot(slopes[0] @ heights, values[1]), np.vecdot(along_first, slopes[1])]
    return np.column_stack(gradient) / np.vecdot(along_first, values[1])[:, None]


def line_by_scipy(coefficients: np.ndarray, x: np.ndarray, t: float, nodes: int) -> np.ndarray:
    """`fixed_quad` on every cell of a cubic spline in each point's window, for all points at once."""
    cells = len(coefficients) - 3
    spline = BSpline((np.arange(cells + 7) - 3) * 2 / cells - 1, coefficients, 3)
    m, sigma = math.exp(-t), math.sqrt(-math.expm1(-2 * t))
    lo, hi = (np.clip((x + side * REACH * sigma) / m, -1, 1) for side in (-1, 1))
    count = min(cells, int(REACH * sigma / m * cells) + 2)
    knots = (np.floor((lo + 1) * cells / 2) + np.arange(count + 1)) * 2 / cells - 1
    edges = np.clip(knots, lo, hi)[..., None]
    widths = np.diff(edges, axis=1)

    def integrand(unit: np.ndarray) -> np.ndarray:
        y = edges[:, :-1] + widths * unit
        z = (m * y - x[..., None]) / sigma
        kernel = widths * spline(y) * np.exp(-z * z / 2)
        return np.stack([kernel.sum(axis=1), (z * kernel).sum(axis=1)])

    p, slope = integrate.fixed_quad(integrand, 0, 1, n=nodes)[0]
    return (slope / (sigma * p))[:, None]


def print_rates() -> None:
    densities = {
        "d = 1, 1,027 coefficients": random_spline(1027),
        "d = 2, 67^2 coefficients": random_spline(67, 67),
        "d = 3, 19^3 coefficients": random_spline(19, 19, 19),
        "chain, d = 100, 19 B-splines, rank 4": random_chain(100, 19, 4),
        "image, 480 by 640": bn.SplineDensity.from_image(rng.random((480, 640))),
        "`banana`, N = 1,000": bn.SplineDensity.from_function("banana", N=1000),
    }
    print("| Density | One time: least | most | A time for each point: least | most |\n|---|---|---|---|---|")
    for name, density in densities.items():
        rates = [
            np.max([[rate(density, t, time_for_each) for t in TIMES] for _ in range(ROUNDS)], axis=0)
            for time_for_each in (False, True)
        ]
        cells = [f"{float(f'{extreme(row):.2g}'):,.0f}" for row in rates for extreme in (min, max)]
        print("|", " | ".join([name, *cells]), "|", flush=True)


def print_gains() -> None:
    heights = rng.uniform(0.5, 1.5, (64, 64))
    coefficients = rng.uniform(0.5, 1.5, 1027)
    histogram = bn.SplineDensity(heights, degree=0)
    line = bn.SplineDensity(coefficients)
    print("\n| t | Histogram: gain over NumPy | Line: gain over SciPy |\n|---|---|---|")
    for t in (1e-12, 1e-8, 1e-4, 1e-3, 0.01, 1):
        sigma = math.sqrt(-math.expm1(-2 * t))
        x = histogram.sample(2000, t, rng=0)
        assert sigma * abs(histogram_by_numpy(heights, x, t) - histogram.score(x, t)).max() < 1e-8
        by_numpy = len(x) / best_seconds(histogram_by_numpy, heights, x, t)

        x = line.sample(500, t, rng=0)
        exact = line.score(x, t)
        nodes = next(
            n
            for n in range(2, 80)
            if sigma * abs(line_by_scipy(coefficients, x, t, n) - exact).max() <= 1e-10
        )
        by_scipy = len(x) / best_seconds(line_by_scipy, coefficients, x, t, nodes)
        gains = rate(histogram, t, False) / by_numpy, rate(line, t, False) / by_scipy
        print(f"| {t:g} | {gains[0]:.0f}x | {gains[1]:.0f}x |", flush=True)


numba.config.NUMBA_NUM_THREADS = 1
print_rates()
print_gains()
