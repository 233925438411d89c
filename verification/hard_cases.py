"""The unfriendly kinds of `wide_sweep.py`: narrow peaks, gaps, far and rare modes, extreme scales, few steps and
high dimensions.

Each kind draws one case and returns its error over its bound. The references are NumPy's and SciPy's own formulas.
"""

import math

import numpy as np
from scipy import special, stats

import bspline_nets as bn

KOLMOGOROV = 2.7  # over the root of n: the 1e-6 quantile of the distance of n exact draws


def between(rng, lo: float, hi: float) -> float:
    return float(f"{math.exp(rng.uniform(math.log(lo), math.log(hi))):.3g}")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def spikes_and_cusps(rng) -> float:
    length = between(rng, 1e-3, 1e4)
    centre, width = length * rng.uniform(0.01, 0.99), length * between(rng, 1e-8, 1e-2)
    height, power = pick(rng, 1, -1) * between(rng, 1e-2, 3), between(rng, 0.3, 1.5)
    u = f"((x - {centre!r})/{width!r})"
    text, shape = pick(
        rng,
        (f"exp(-{u}^2)", lambda u: np.exp(-(u**2))),
        (f"1/(1 + {u}^2)", lambda u: 1 / (1 + u**2)),
        (f"max(0, 1 - abs({u}))", lambda u: np.maximum(0, 1 - abs(u))),
        (f"exp(-abs({u})^{power})", lambda u: np.exp(-(abs(u) ** power))),
    )
    eps = between(rng, 1e-4, 1e-2)
    net = bn.compact.approximate(f"cos(3*x/{length}) + {height}*{text}", (0, length), eps)
    near = centre + width * np.outer([-1, 1], np.geomspace(1e-9, 1e4, 20_000)).ravel()
    x = np.clip(np.concatenate([rng.uniform(0, length, 20_000), near, [centre]]), 0, length)
    true = np.cos(3 * x / length) + height * shape((x - centre) / width)
    return np.abs(net(x[:, None])[:, 0] - true).max() / eps


def peaks(rng, d: int, narrowest: float) -> tuple[str, bn.GaussianMixture]:
    """A formula for a few normal peaks well inside the cube, and the same law as a mixture."""
    k = int(rng.integers(1, 5))
    shares = np.array([between(rng, 0.01, 1) for _ in range(k)])
    deviations = np.array([between(rng, narrowest, 0.03) for _ in range(k)])
    centres = rng.uniform(-0.75, 0.75, (k, d)).round(9)
    terms = []
    for share, deviation, centre in zip(shares, deviations, centres, strict=True):
        distance = " + ".join(f"(x{a + 1} - {c})^2" for a, c in enumerate(centre))
        terms.append(f"{share / deviation**d}*exp(-({distance})/(2*{deviation}^2))")
    return " + ".join(terms), bn.GaussianMixture(shares, centres, deviations**2)


def log_density(mixture: bn.GaussianMixture, x: np.ndarray) -> np.ndarray:
    logs = stats.norm.logpdf(x[:, None], mixture.means, np.sqrt(mixture.variances)[:, None]).sum(axis=2)
    return special.logsumexp(logs + np.log(mixture.weights), axis=1)


def narrow_densities(rng) -> float:
    """The total variation of the default spline, from exact draws of the function; 10% is for their noise."""
    text, mixture = peaks(rng, pick(rng, 1, 1, 2), 1e-8)
    x = mixture.sample(50_000, rng=rng)
    ratios = bn.SplineDensity.from_function(text).pdf(x) / np.exp(log_density(mixture, x))
    return np.maximum(0, 1 - ratios).mean() / 1.1e-3


def narrow_scores(rng) -> float:
    """The total error of the `score` command's network, against the mixture's own score."""
    text, mixture = peaks(rng, 1, 1e-5)
    eps, t_min = between(rng, 1e-3, 0.1), between(rng, 1e-8, 1e-3)
    net = bn.compact.score(bn.verify.spline_for_score(text, eps, t_min, 3), eps, t_min, 3)
    z = np.linspace(-7, 7, 1001)
    weights = np.outer(mixture.weights, stats.norm.pdf(z) * (z[1] - z[0])).ravel()

    def error(t: float) -> float:
        m, variance = math.exp(-t), -math.expm1(-2 * t)
        x = (m * mixture.means + np.outer(np.sqrt(m**2 * mixture.variances + variance), z)).reshape(-1, 1)
        return math.sqrt(variance * weights @ (net.score(x, t) - mixture.score(x, t))[:, 0] ** 2)

    return max(map(error, np.geomspace(t_min, 3, 20))) / eps


def far_mixture(rng, d: int) -> bn.GaussianMixture:
    """Modes of unequal weights and widths, up to 1e4 widths apart, at any scale and up to 1e5 scales from 0."""
    k, scale = int(rng.integers(1, 5)), between(rng, 1e-6, 1e6)
    offset = pick(rng, 0, 10, 1e5) * rng.normal(size=d)
    means = np.array([between(rng, 0.3, 1e3) * rng.normal(size=d) for _ in range(k)])
    weights = [between(rng, 0.005, 1) for _ in range(k)]
    deviations = np.array([between(rng, 0.1, 1) for _ in range(k)])
    return bn.GaussianMixture(weights, scale * (offset + means), (scale * deviations) ** 2)


def worst_projection(rng, mixture: bn.GaussianMixture, x: np.ndarray) -> float:
    """Kolmogorov's distance along a random direction, and along the line from the first mode to the last."""
    distances = []
    for direction in (rng.normal(size=mixture.d), mixture.means[-1] - mixture.means[0] + 1e-30):
        unit = direction / np.linalg.norm(direction)
        levels = stats.norm.cdf((x @ unit)[:, None], mixture.means @ unit, np.sqrt(mixture.variances))
        distances.append(stats.kstest(levels @ mixture.weights, "uniform").statistic)
    return max(distances)


def far_samples(rng) -> float:
    mixture, n = far_mixture(rng, pick(rng, 1, 1, 2, 5, 50)), 4000
    score = pick(rng, mixture, lambda x, t: mixture.score(x, t))
    x = bn.sample(score, n, mixture.d, rng=rng)
    return worst_projection(rng, mixture, x) / (KOLMOGOROV / n**0.5 + 0.005)


def few_steps(rng) -> float:
    """A first-order method's error falls as one over its steps."""
    mixture, n, steps = far_mixture(rng, pick(rng, 1, 1, 3)), 4000, pick(rng, 10, 20, 50)
    x = bn.sample(mixture, n, steps=steps, rng=rng)
    return worst_projection(rng, mixture, x) / (KOLMOGOROV / n**0.5 + 3 / steps)


def gapped_samples(rng) -> float:
    """The default sampler's exact law, for a histogram with empty cells."""
    heights = rng.random(2 ** rng.integers(2, 6)) ** 4
    density = bn.SplineDensity(heights * (heights >= np.median(heights)), degree=0)
    return bn.sampler_errors(density, density).total.tv / 0.01


def far_likelihoods(rng) -> float:
    mixture = far_mixture(rng, pick(rng, 1, 1, 2, 6))
    x = mixture.means + np.sqrt(mixture.variances)[:, None] * rng.normal(size=mixture.means.shape)
    bound = 1e-5 if mixture.d <= 3 else 0.05
    return np.abs(bn.log_likelihood(mixture, x) - log_density(mixture, x)).max() / bound


def wrong_draws(rng) -> float:
    """Right draws must score under twice the floor, and draws with 1.8 times the modes' widths over it."""
    mixture = far_mixture(rng, pick(rng, 1, 2, 8, 32))
    wider = bn.GaussianMixture(mixture.weights, mixture.means, 1.8**2 * mixture.variances)
    right, wrong = (bn.sample_errors(law.sample(3000, rng=rng), mixture, rng=rng) for law in (mixture, wider))
    return max(right.tv / (2 * right.tv_floor), 2 * wrong.tv_floor / wrong.tv)


def far_parameters(rng) -> float:
    """Every estimator of a normal law gives its moments, here from a start that is off by up to 100 deviations."""
    scale = between(rng, 1e-6, 1e6)
    x = scale * (pick(rng, 0, 10, 1e5) + rng.normal(size=30))
    start = [
        x.mean() + scale * pick(rng, -1, 1) * between(rng, 0.1, 100),
        (scale * between(rng, 0.1, 10)) ** 2,
    ]
    mean, variance = bn.estimate_parameters(
        lambda theta: bn.GaussianMixture([1], [theta[0]], theta[1]), x, start, pick(rng, "ddpm", "mle", "ism")
    )
    return max(abs(mean - x.mean()) / x.std(), abs(variance / x.var() - 1)) / 1e-3


HARD_KINDS = (
    spikes_and_cusps,
    narrow_densities,
    narrow_scores,
    far_samples,
    few_steps,
    gapped_samples,
    far_likelihoods,
    wrong_draws,
    far_parameters,
)
