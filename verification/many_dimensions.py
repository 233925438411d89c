"""Build the score networks of chains in 5 to 40 dimensions, and of normal mixtures, and measure each one.

It prints the tables of docs/explanations/composite.md. Arguments choose among them: chains, per-axis, mixtures.
"""

import sys

import numpy as np

import bspline_nets as bn

EPS = 1e-2
T_MIN = 1e-3
T_MAX = 5
TIMES = np.geomspace(T_MIN, T_MAX, 12)
DIMENSIONS = 5, 10, 20, 40


def markov_chain(d):
    left = bn.SplineDensity([1, 0], degree=0)
    right = bn.SplineDensity([0, 1], degree=0)
    return bn.ChainDensity.markov([1, 1], [[0.9, 0.1], [0.1, 0.9]], [left, right], d)


def two_products(d):
    return bn.ChainDensity.mixture([1, 3], [["1 - x"] * d, ["1 + x"] * d])


def random_cores(d):
    rng = np.random.default_rng(0)
    ranks = [1, *[2] * (d - 1), 1]
    return bn.ChainDensity([rng.random((ranks[a], 7, ranks[a + 1])) ** 4 for a in range(d)])


def chains():
    kinds = {
        "Markov chain": markov_chain,
        "mixture of two products": two_products,
        "random cores": random_cores,
    }
    for name, make in kinds.items():
        for d in DIMENSIONS:
            yield name, make(d), "chain", EPS


def equal_error_per_axis():
    for d in DIMENSIONS:
        yield "Markov chain", markov_chain(d), "chain", EPS * (d / 20) ** 0.5


def mixtures():
    rng = np.random.default_rng(0)
    targets = {
        "two modes": bn.GaussianMixture([1, 1], [-2, 2], 0.1),
        "three modes of unequal variance": bn.GaussianMixture([1, 2, 3], [-1, 0, 2], [0.01, 1, 0.1]),
        "ring, 8 components": bn.toy("ring"),
        "two moons, 140 components": bn.toy("two moons"),
        "spiral, 290 components": bn.toy("spiral"),
        "five random modes": bn.GaussianMixture(np.ones(5), rng.normal(size=(5, 100)), 0.2),
    }
    for name, density in targets.items():
        yield name, density, "mixture", EPS


TABLES = {"chains": chains, "per-axis": equal_error_per_axis, "mixtures": mixtures}


def passes(targets):
    """Print a row for each target, and tell whether all errors are within eps."""
    print("| Target | d | S | S / d | L | Error / eps |\n|---|---|---|---|---|---|")
    errors = []
    for name, density, method, eps in targets:
        net = bn.compact.score(density, eps, T_MIN, T_MAX, method=method)
        errors.append(bn.score_error(net, density, TIMES, points=8192, seed=1).value.max() / eps)
        S = net.size.S
        print(
            f"| {name} | {density.d} | {S:,} | {S // density.d:,} | {net.size.L} | {errors[-1]:.2f} |",
            flush=True,
        )
    return max(errors) <= 1


if __name__ == "__main__":
    results = [passes(TABLES[name]()) for name in sys.argv[1:] or TABLES]
    print("pass" if all(results) else "fail")
    raise SystemExit(not all(results))
