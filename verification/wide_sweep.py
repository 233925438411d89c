"""Seeded random cases of every construction, each against an independent reference.

A case must meet its bound, or be refused with a ValueError before it gives a number.
Usage: wide_sweep.py [CASES_OF_EACH_KIND [RESULTS.jsonl]]
"""

import math
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from hard_cases import HARD_KINDS, between, pick
from scipy import stats
from score_cases import SCORE_KINDS

import bspline_nets as bn
from bspline_nets.scores.adapter import Score
from bspline_nets.scores.errors import times_to_check


def times(rng, first: float = 1e-9, longest: float = 12) -> dict:
    """A schedule, and a range of times over which its integral is at most about ``longest``."""
    a, b = between(rng, 0.1, 8), between(rng, 0.1, 5)
    beta = pick(
        rng,
        "1",
        f"{a}",
        f"{a}*(1 + sin({b}*t)/2)",
        f"{a}/10 + {b}*t",
        f"{a} + {b}*exp(-t)",
        f"{a} + tanh({b}*t)^2",
    )
    t_max = bn.Schedule(beta, 1000).time_at(between(rng, 0.01, longest))
    return {"beta": beta, "t_min": t_max * between(rng, first, 0.9), "t_max": t_max}


def formula(rng, x: str = "x", continuous: bool = False) -> str:
    a, k = f"({rng.uniform(-0.9, 0.9):.3f})", between(rng, 0.5, 40)
    smooth = (
        f"exp(-{k}*({x} - {a})^2)",
        f"1 + sin({k}*{x} + {a})",
        f"abs({x} - {a})^{pick(rng, 0.5, 1, 1.5)}",
        f"1/(1 + {k}*{x}^2)",
    )
    return pick(rng, *smooth, *[f"({x} > {a})", f"max(0, 1 - {k}*abs({x} - {a}))"] * (not continuous))


def density(rng, d: int, cells: int = 32) -> bn.SplineDensity:
    degree = int(rng.integers(0, 6 if d == 1 else 3))
    if rng.random() < 0.5:
        values = rng.random((2 ** rng.integers(1, cells.bit_length()) + degree,) * d) ** pick(rng, 1, 8)
        return bn.SplineDensity(values * (values >= pick(rng, 0, 0.5) * values.max()), degree)
    axes = ["x"] if d == 1 else [f"x{a + 1}" for a in range(d)]
    text = f"{pick(rng, 0, 0.1)} + " + pick(rng, " + ", " * ").join(f"({formula(rng, x)})" for x in axes)
    return bn.SplineDensity.from_function(text, d, int(rng.integers(2, cells + 1) + degree) ** d, degree)


def claims(lemma: str, rng, points: int = 300, **parameters) -> float:
    """The largest ratio of error to bound, by the references of `verify`."""
    rows = bn.verify.run(lemma, points=points, seed=int(rng.integers(10**6)), **parameters)
    if any(row.status == "counted only" for row in rows) and not any(row.status == "fail" for row in rows):
        raise bn.TooCostly(rows[0].note)
    return max(math.inf if row.status == "fail" else min(1, row.error / (row.bound or 1)) for row in rows)


def construction(rng, finest: float = 1e-4) -> dict:
    kind = pick(rng, "compact", "compact", "least", "printed")
    if kind == "compact":
        return {"construction": kind, "eps": between(rng, 1e-9, 0.4)}
    return {"constants": kind, "eps": between(rng, finest if kind == "least" else finest**0.5, 0.4)}


def clips_and_switches(rng) -> float:
    lo = pick(rng, -1, 1) * between(rng, 1e-6, 1e6)
    hi = lo + abs(lo) * between(rng, 1e-4, 1e4)
    return max(claims("clip", rng, a=[lo], b=[hi]), claims("switch", rng, lo=lo, hi=hi))


def products(rng) -> float:
    return claims("product", rng, d=int(rng.integers(2, 10)), C=between(rng, 1, 5), **construction(rng, 1e-9))


def monomials(rng) -> float:
    powers = [*rng.integers(0, 6, rng.integers(0, 3)).tolist(), int(rng.integers(1, 9))]
    return claims("monomial", rng, powers=powers, C=between(rng, 1, 3), **construction(rng, 1e-9))


def reciprocals(rng) -> float:
    options = construction(rng, 0.01)
    return claims(
        "F.8",
        rng,
        power=pick(rng, 1, 1, 2, 3),
        **options | {"eps": max(options["eps"], options["eps"] ** 0.6 / 2)},
    )


def gaussians(rng) -> float:
    return claims("F.10", rng, A=between(rng, 0.1, 4), **construction(rng))


def scales(rng) -> float:
    given = times(rng)
    return claims(
        pick(rng, "mean_scale", "noise_scale"),
        rng,
        beta=given["beta"],
        t_max=given["t_max"],
        **construction(rng, 1e-3),
    )


def approximations(rng) -> float:
    lo = rng.uniform(-2, 1)
    options = {"f": formula(rng, continuous=True), "interval": [lo, lo + between(rng, 0.01, 4)]}
    return claims("approximate", rng, 4000, eps=between(rng, 1e-8, 0.1), **options)


def diffused_bases(rng) -> float:
    literal, k, l = rng.random() < 0.15, int(rng.integers(0, 6)), int(rng.integers(0, 5))
    options = {"constants": "least"} if literal else {"construction": "compact"}
    options |= {
        "k": [k],
        "l": l,
        "C": between(rng, 0.5, 3),
        "eps": between(rng, 0.03 if literal else 1e-6, 0.3),
    }
    lemma, given = pick(rng, "B.2", "B.3", "B.3"), times(rng, *[1e-3, 1] * literal)
    j = rng.integers(-(2**k) - l, 2**k, 1 if literal or lemma == "B.2" else pick(rng, 1, 2)).tolist()
    return claims(lemma, rng, 24 if literal else 2000, j=j, **options, **given)


def scores(rng) -> float:
    d, literal, seed = pick(rng, 1, 1, 1, 1, 2), rng.random() < 0.04, int(rng.integers(10**6))
    truth = bn.SplineDensity(rng.random(2), 0) if literal else density(rng, d, 64 if d == 1 else 8)
    if rng.random() < 0.15:
        truth = truth.on_subspace(np.linalg.qr(rng.normal(size=(truth.d + 2, truth.d)))[0])
    given, eps = times(rng, *[0.05, 1] * literal), between(rng, 0.1 if literal else 1e-5 * d**6, 0.5)
    net = (bn.paper if literal else bn.compact).score(
        truth, eps, given["t_min"], given["t_max"], given["beta"]
    )
    t = rng.permutation(times_to_check(Score.of(net)))[: 2 if literal else 12]
    return bn.score_error(net, truth, t, points=8 if literal else 512, seed=seed).value.max() / eps


def exact_scores(rng) -> float:
    d, given = pick(rng, 1, 1, 2, 3), times(rng)
    truth, schedule = density(rng, d, (512, 16, 4)[d - 1]), bn.Schedule(given["beta"], given["t_max"])
    t = [given["t_min"], given["t_max"]]
    return bn.score_error(truth, truth, t, schedule, points=pick(rng, 64, 2048 // d**2)).value.max() / 1e-9


def likelihoods(rng) -> float:
    k, d = pick(rng, 1, 2, 3), pick(rng, 1, 1, 2)
    weights, means, variances = (
        rng.dirichlet(np.ones(k)),
        rng.uniform(-2, 2, (k, d)),
        10 ** rng.uniform(-4, 0.3, k),
    )
    x = means + np.sqrt(variances)[:, None] * rng.normal(size=(k, d))
    true = sum(
        w * stats.multivariate_normal.pdf(x, m, v) for w, m, v in zip(weights, means, variances, strict=True)
    )
    schedule = pick(rng, None, bn.Schedule("1 + sin(3*t)/2"), bn.Schedule("0.1 + 19.9*t", 2))
    found = bn.log_likelihood(bn.GaussianMixture(weights, means, variances), x, schedule=schedule)
    return abs(found - np.log(true)).max() / 1e-7


def samplers(rng) -> float:
    """The distance from the distribution function, over the 1e-6 quantile of Kolmogorov's test plus the steps' bias."""
    truth, x = density(rng, 1, 16), np.linspace(-1, 1, 20_001)
    schedule = pick(rng, None, 3, bn.Schedule("1 + sin(3*t)/2"), bn.Schedule("0.1 + 19.9*t", 1))
    options = {"method": pick(rng, "ancestral", "paper"), "spacing": pick(rng, None, "geometric", "graded")}
    drawn = bn.sample(truth, 500, schedule=schedule, rng=rng, **options)[:, 0]
    cdf = np.cumsum(truth.pdf(x[:, None]))
    return stats.kstest(drawn, lambda y: np.interp(y, x, cdf / cdf[-1])).statistic / (2.7 / 500**0.5 + 0.01)


def fits(rng) -> float:
    """As for `samplers`, with the fit's distribution function; a fit that did not converge misses."""
    shape, n = between(rng, 0.7, 8), int(between(rng, 30, 30_000))
    family = pick(
        rng, stats.gamma, stats.dweibull, stats.skewnorm, stats.powerlaw, lambda a, **o: stats.t(a + 2, **o)
    )
    law = family(shape, loc=pick(rng, 0, -5, 1000), scale=between(rng, 1e-4, 1e4))
    data = law.rvs(n, rng)
    model = bn.fit(pick(rng, data, data, np.round(data * 30 / law.std()) * law.std() / 30))
    gap = stats.kstest(model.sample(100_000, rng)[:, 0], law.cdf).statistic
    return gap / (2.7 / n**0.5 + 0.01) if model.report["converged"] else math.inf


KINDS = {
    kind.__name__: kind
    for kind in (
        clips_and_switches,
        products,
        monomials,
        reciprocals,
        gaussians,
        scales,
        approximations,
        diffused_bases,
        scores,
        exact_scores,
        likelihoods,
        samplers,
        fits,
        *HARD_KINDS,
        *SCORE_KINDS,
    )
}


def case(kind: str, seed: int) -> dict:
    try:
        ratio = float(KINDS[kind](np.random.default_rng([seed, *kind.encode()])))
    except ValueError as refusal:
        return {"status": "refused", "ratio": 0.0, "note": str(refusal)}
    return {"status": "pass" if ratio <= 1 else "fail", "ratio": ratio}


if __name__ == "__main__":
    grid = {"seed": range(int(sys.argv[1]) if sys.argv[1:] else 160), "kind": list(KINDS)}
    with ProcessPoolExecutor() as pool:
        rows = bn.sweep(case, grid, *sys.argv[2:3], executor=pool)
    print("| Kind | Pass | Refused | Fail | Largest error over its bound |\n|---|---|---|---|---|")
    for kind in KINDS:
        own = [row for row in rows if row["kind"] == kind]
        count, worst = Counter(row["status"] for row in own), max(row["ratio"] for row in own)
        print(
            f"| {kind.replace('_', ' ')} | {count['pass']} | {count['refused']} | {count['fail']} | {worst:.2g} |"
        )
    raise SystemExit(int(any(row["status"] == "fail" for row in rows)))
