"""Print the proved bound on float64 rounding beside the largest rounding found, as a Markdown table.

The rounding is found at random points, for the engine's pass and for SciPy's, against the weights' value in rationals.
Networks that are too large for rationals are compared with 300 bits instead.
"""

import numpy as np
from gmpy2 import mpq

import bspline_nets as bn
from bspline_nets.compact import Builder, divide, smooth
from bspline_nets.network.matrices import flatten
from bspline_nets.verify.prove.rounding import float64_rounding

POINTS = 100
MOST_EXACT_WEIGHTS = 20_000

rationals = np.vectorize(mpq, otypes=[object])


def exact_pass(network: bn.Network, x: np.ndarray) -> np.ndarray:
    if network.size.S > MOST_EXACT_WEIGHTS:
        return rationals(network(x, 300))
    values = rationals(x.T)
    for i, layer in enumerate(flatten(network.graph)):
        values = np.maximum(values, 0) if i else values
        rows = [[weight * values[j] for j, weight in layer.row(r)] for r in range(layer.n_outputs)]
        values = np.array(
            [sum(row, np.full(len(x), mpq(b))) for row, b in zip(rows, layer.bias, strict=True)]
        )
    return values.T


def plain_pass(network: bn.Network, x: np.ndarray) -> np.ndarray:
    values = x.T
    for i, (A, b) in enumerate(network.layers()):
        values = A @ (np.maximum(values, 0) if i else values) + b[:, None]
    return values.T


def report(name: str, network: bn.Network, eps: float | None, box: list | None = None) -> None:
    lo, hi = np.transpose(box or network.about.domain)
    x = np.random.default_rng(0).uniform(lo, hi, (POINTS, len(lo)))
    passes = rationals([network(x, "float64"), plain_pass(network, x)])
    found = float(abs(passes - exact_pass(network, x)).max())
    bound = float64_rounding(network, lo, hi).max()
    print(f"| {name} | {network.size.S:,} | {f'{eps:.0e}' if eps else ''} | {bound:.1e} | {found:.1e} |")


print("| Network | S | eps | Proved bound | Largest found |\n|---|---|---|---|---|")
report("compact product of 8", bn.compact.product(8, 1, 1e-6), 1e-6)
report("literal product of 8", bn.paper.product(8, 1, 1e-6), 1e-6)

quotient_box = [(-1, 1), (1e-3, 1)]
builder = Builder(*quotient_box)
report("`divide` by 0.001 to 1", builder.network(divide(*builder.inputs, 1e-4, bound=2)), 1e-4, quotient_box)
builder = Builder((0, 3))
report(
    "`smooth`, exp(-x) sin(5x)",
    builder.network(smooth("exp(-x)*sin(5*x)", builder.inputs, 1e-8)),
    1e-8,
    [(0, 3)],
)
report("compact B.3", bn.verify.build("B.3", "compact"), 1e-3)

score = bn.compact.score(bn.SplineDensity([1, 9, 3], 0), 1e-3, 1e-6, 10)
report("separated score, x within 10, t from 1e-6 to 10", score, 1e-3, [(-10, 10), (1e-6, 10)])
report("the same, t from 1 to 10", score, 1e-3, [(-10, 10), (1, 10)])
report("the same, x within 1e6, t from 0.01 to 0.1", score, 1e-3, [(-1e6, 1e6), (0.01, 0.1)])

rng = np.random.default_rng(0)
shapes = [(64, 2), (64, 64), (64, 64), (1, 64)]
perceptron = bn.Network([(rng.normal(0, (2 / n) ** 0.5, (m, n)), rng.normal(0, 0.1, m)) for m, n in shapes])
report("three random layers of 64", perceptron, None, [(-1, 1)] * 2)

for lemma in ["F.7", "F.8", "F.10", "mean_scale", "noise_scale"]:
    literal = bn.verify.build(lemma)
    eps = literal.about.parameters["eps"]
    report(f"literal `{lemma}`", literal, eps)
    report("the same, as plain layers", bn.Network(literal.layers()), eps, list(literal.about.domain))
