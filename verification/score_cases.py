"""The kinds of `wide_sweep.py` that try each construction of a score network on unfriendly requests.

A case draws a density, a schedule, a quantity and a precision. It returns the largest of three ratios: the error over
eps, by the independent quadrature; the largest output over its documented bound; and infinity if, far from the data,
the score does not point back to it.
"""

import math

import numpy as np
from hard_cases import between, far_mixture, peaks, pick

import bspline_nets as bn

TIMES = {1: 60, 2: 12}  # so many random times are measured, by dimension


def histogram_with_gaps(rng, d: int) -> bn.SplineDensity:
    degree = int(rng.integers(0, 4))
    heights = rng.random((2 ** rng.integers(1, 6 if d == 1 else 3) + degree,) * d) ** pick(rng, 1, 4, 12)
    return bn.SplineDensity(heights * (heights >= np.quantile(heights, pick(rng, 0, 0.3, 0.7))), degree)


def jumps_and_cusps(rng, d: int) -> bn.SplineDensity:
    factors = []
    for x in ["x"] if d == 1 else ["x1", "x2"]:
        a, height = round(rng.uniform(-0.9, 0.9), 4), between(rng, 0.1, 100)
        shape = pick(rng, f"({x} > {a})", f"abs({x} - ({a}))^0.5", f"exp(-{height}*({x} - ({a}))^2)")
        factors.append(f"({pick(rng, 0, 0.01, 1)} + {shape})")
    return bn.SplineDensity.from_function(pick(rng, " * ", " + ").join(factors), d, N=64 * 4 ** (d - 1))


def narrow_peaks(rng, d: int) -> bn.SplineDensity:
    text, _ = peaks(rng, d, 1e-5 if d == 1 else 0.02)
    return bn.SplineDensity.from_function(f"{pick(rng, 0, 0.5)} + {text}", d, N=100 * 4 ** (d - 1))


def on_another_box(rng, d: int) -> bn.SplineDensity:
    side = between(rng, 1e-3, 1e3)
    lo = side * pick(rng, 0, -0.5, 30) + pick(rng, 0, 20)
    return jumps_and_cusps(rng, d).on_box((lo, lo + side))


def process(rng) -> tuple[bn.Schedule, float, float]:
    name, t_max = pick(
        rng, ("1", 10), ("1 + sin(3*t)/2", 2), ("ddpm", 1), ("cosine", 1), ("flow", 1), ("edm", 80)
    )
    schedule = bn.Schedule(name)
    return schedule, schedule.time_of(math.log(between(rng, 3e-4, 0.1))), t_max


def worst_ratio(rng, method: str, kinds: tuple, dtypes: tuple[str, ...]) -> float:
    d = pick(rng, 1, 1, 1, 1, 1, 2)
    density = pick(rng, *kinds)(rng, d)
    schedule, t_min, t_max = process(rng)
    quantity = pick(rng, "score", "score", "score", "noise", "x0", "v", "velocity")
    eps = between(rng, 1e-3 if d == 1 else 2e-2, 0.3)
    net = bn.compact.score(density, eps, t_min, t_max, schedule, quantity, pick(rng, *dtypes), method)

    shares = rng.random(TIMES[d] // 2)
    t = np.clip([t_min, t_max, *t_min * (t_max / t_min) ** shares, *t_max * shares], t_min, t_max)
    ratio = bn.score_error(net, density, t, seed=int(rng.integers(10**6))).value.max() / eps
    return max(ratio, far_behaviour(rng, net, density, eps, t)) if quantity == "score" else ratio


def far_behaviour(rng, net: bn.ScoreNetwork, density: bn.Density, eps: float, t: np.ndarray) -> float:
    """Return 0 if the outputs keep their bound and point back from far away, and otherwise more than 1."""
    t = t.repeat(50)
    m, sigma, _ = net.schedule.scales(t)
    data = density.sample(len(t), rng=rng)
    width = m * np.ptp(data, axis=0).max() + sigma
    directions = rng.normal(size=data.shape)
    distances = width * 10 ** rng.uniform(-1, 6, len(t))
    offsets = directions / np.linalg.norm(directions, axis=1, keepdims=True) * distances[:, None]
    x = m[:, None] * data + offsets
    pulls = sigma[:, None] * net.score(x, t)

    bound = 1.02 * math.sqrt(2 * math.log(2 / min(eps / math.sqrt(density.d), 0.1) ** 2))
    is_far = distances > 1e4 * width
    points_back = ((pulls * offsets).sum(axis=1) < 0)[is_far].all()
    return 0 if abs(pulls).max() <= bound and points_back else math.inf


def separated_scores(rng) -> float:
    kinds = histogram_with_gaps, jumps_and_cusps, narrow_peaks, on_another_box, far_mixture
    return worst_ratio(rng, "separated", kinds, ("float64", "float32"))


def folded_scores(rng) -> float:
    return worst_ratio(rng, "folded", (histogram_with_gaps, jumps_and_cusps, narrow_peaks), ("float64",))


SCORE_KINDS = separated_scores, folded_scores
