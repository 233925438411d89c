"""Time the proofs, and print their enclosures as a Markdown table.

Arguments choose the rows whose names contain them. The whole table takes about seven minutes, and needs torch.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import bspline_nets as bn
from bspline_nets.verify.prove.targets.diffused import DiffusedBSplineTarget

CENTRED = (-1, 1)
FRANKE = (
    "0.75 exp(-((9 x1 - 2)^2 + (9 x2 - 2)^2)/4) + 0.75 exp(-(9 x1 + 1)^2/49 - (9 x2 + 1)/10)"
    " + 0.5 exp(-((9 x1 - 7)^2 + (9 x2 - 3)^2)/4) - 0.2 exp(-(9 x1 - 4)^2 - (9 x2 - 7)^2)"
)
TRAINING_STEPS = 2000

type Proof = tuple[bn.Network, Callable]


def on_box(network: bn.Network, target, box=None) -> Proof:
    return network, partial(bn.certify, network, target, box or network.about.domain)


def monomial(construction, powers: list[int]) -> Proof:
    formula = "*".join(f"x{axis + 1}^{power}" for axis, power in enumerate(powers))
    return on_box(construction.monomial(powers, 2, 1e-6), formula)


def lemma(name: str, construction: str, target, box=None) -> Proof:
    return on_box(bn.verify.build(name, construction), target, box)


def approximation(formula: str, box: list, eps: float) -> Proof:
    return on_box(bn.compact.approximate(formula, box, eps), formula)


def trained() -> Proof:
    import torch
    from torch import nn

    torch.manual_seed(0)
    hidden = [module for width in (2, 64, 64) for module in (nn.Linear(width, 64), nn.ReLU())]
    module = nn.Sequential(*hidden, nn.Linear(64, 1))
    optimiser = torch.optim.Adam(module.parameters(), 3e-3)
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, TRAINING_STEPS)
    for _ in range(TRAINING_STEPS):
        x = 2 * torch.rand(256, 2) - 1
        optimiser.zero_grad()
        ((module(x)[:, 0] - torch.sin(3 * x[:, 0]) * x[:, 1]) ** 2).mean().backward()
        optimiser.step()
        decay.step()
    return on_box(bn.from_torch(module), "sin(3 x1) x2", [CENTRED] * 2)


def score(formula: str, eps: float, t_min: float) -> Proof:
    density = bn.SplineDensity.from_function(formula, N=64)
    network = bn.compact.score(density, eps, t_min, 10)
    return network, partial(bn.certify_score, network, density)


BSPLINE = DiffusedBSplineTarget(k=2, j=0, l=2, schedule=bn.Schedule())
ROWS: dict[str, Callable[[], Proof]] = {
    "compact product of 8": partial(monomial, bn.compact, [1] * 8),
    "literal product of 8": partial(monomial, bn.paper, [1] * 8),
    "compact x1^3 x2^2 x3^3": partial(monomial, bn.compact, [3, 2, 3]),
    "literal F.7": partial(lemma, "F.7", "least", "1/x"),
    "literal F.8": partial(lemma, "F.8", "least", "x^-3"),
    "literal F.10": partial(lemma, "F.10", "least", "exp(-x^2/2)"),
    "literal B.1, m": partial(lemma, "mean_scale", "least", "exp(-x)"),
    "literal B.1, sigma": partial(lemma, "noise_scale", "least", "sqrt(1 - exp(-2x))"),
    "`dot` of 3, to 1e-6": partial(lemma, "dot", "compact", "x1 x4 + x2 x5 + x3 x6", [(-2, 2)] * 6),
    "`divide` by 1e-9 to 1, to 1e-3": partial(
        lemma, "divide", "compact", "max(-5, min(5, x1/x2))", [(-5, 5), (1e-9, 1)]
    ),
    "`approximate` exp(-x1 x2)": partial(approximation, "exp(-x1 x2)", [CENTRED, (0, 1)], 1e-6),
    "`approximate` Franke's function": partial(approximation, FRANKE, [(0, 1)] * 2, 1e-4),
    "trained, three layers of 64": trained,
    "compact B.3": partial(lemma, "B.3", "compact", BSPLINE),
    "literal B.3": partial(lemma, "B.3", "least", BSPLINE),
    "score of 2 + sin(5x), from t = 1e-4": partial(score, "2 + sin(5x)", 1e-2, 1e-4),
    "score of 2 + sin(5x), from t = 1e-6": partial(score, "2 + sin(5x)", 1e-3, 1e-6),
}


def main(wanted: list[str]) -> None:
    # These compile the kernels.
    monomial(bn.compact, [1, 1])[1]()
    density = bn.SplineDensity([1, 3], degree=0)
    bn.certify_score(bn.compact.score(density, 0.05, 0.5, 0.7), density)

    print("| Network | S | eps | `lower` | `upper` | `rounding` | Seconds |\n|---|---|---|---|---|---|---|")
    for name, prepare in ROWS.items():
        if wanted and not any(part in name for part in wanted):
            continue
        network, prove = prepare()
        start = time.perf_counter()
        found = prove()
        seconds = time.perf_counter() - start
        eps = network.about.parameters.get("eps")
        sizes = f"{network.size.S:,} | {f'{eps:.0e}' if eps else ''}"
        ends = f"{found.lower:.2e} | {found.upper:.2e} | {float(f'{found.rounding:.1g}'):g}"
        print(f"| {name} | {sizes} | {ends} | {float(f'{seconds:.2g}'):g} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
