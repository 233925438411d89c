"""Measure whether standard errors and p-values hold, and which faults in draws are found."""

import numpy as np
from scipy import integrate, stats

import bspline_nets as bn

D = 100
N = 10_000
RUNS = 600

LOW = bn.SplineDensity([4, 2, 1, 0], degree=0)
HIGH = bn.SplineDensity([0, 1, 1, 5], degree=0)
CHAIN = bn.ChainDensity.markov([1, 1], [[0.8, 0.2], [0.2, 0.8]], [LOW, HIGH], d=D)


def standard_errors():
    """The zero score's error against the uniform law on the cube has a closed form while the noise is small."""
    cube = bn.ChainDensity.product([bn.SplineDensity([1, 1], degree=0)] * D)
    of_a_face = integrate.quad(lambda z: stats.norm.pdf(z) ** 2 / stats.norm.cdf(z), -12, 12)[0]
    for sigma, points in [(0.1, 256), (1e-3, 2048)]:
        true = np.sqrt(D * of_a_face * sigma)
        results = [
            bn.score_error(lambda x, t: 0 * x, cube, sigma, "edm", points=points, seed=seed)
            for seed in range(RUNS)
        ]
        misses = np.array([(value - true) / error for value, error in results])
        within = np.count_nonzero(abs(misses) < 2)
        print(
            f"sigma {sigma}, {points} draws: {within} of {RUNS} within two standard errors; rms {misses.std():.2f}"
        )


def false_alarms():
    for name, density, n, runs in [
        ("chain", CHAIN, 500, 40),
        ("checkerboard", bn.toy("checkerboard"), 500, 400),
    ]:
        results = [
            bn.sample_errors(density.sample(n, rng=10**6 + seed), density, rng=seed) for seed in range(runs)
        ]
        alarms = sum(bool(errors.faults) for errors in results)
        p_values = np.array([[finding.p_value for finding in errors.findings.values()] for errors in results])
        most = (p_values < 0.05).mean(axis=0).max()
        print(
            f"{name}: {alarms} of {runs} sets have a fault; no p-value is below 0.05 in over {most:.1%} of them"
        )


def faults():
    rng = np.random.default_rng(1)
    x = CHAIN.sample(N, rng=rng)
    shifted, shrunk, cut, tied = (x.copy() for _ in range(4))
    shifted[:, 37] += 0.02
    shrunk[:, 37] *= 0.97
    cut[:, 50:] = rng.permutation(x[:, 50:])
    some = x[: N // 10]
    tied[np.argsort(some[:, 10]), 80] = np.sort(some[:, 80])
    cases = {
        "exact draws": x,
        "one coordinate shifted by 0.02": shifted,
        "one coordinate shrunk by 3%": shrunk,
        "the chain cut in the middle": cut,
        "two far coordinates tied in a tenth of the points": tied,
        "each coordinate shuffled": rng.permuted(x, axis=0),
    }
    for name, points in cases.items():
        errors = bn.sample_errors(points, CHAIN)
        print(f"\n{name}: {errors.faults}\n{errors}")


if __name__ == "__main__":
    standard_errors()
    false_alarms()
    faults()
