"""Compare written-down networks with trained ones, and measure whether training improves a written-down one.

    python verification/benchmarks/training.py mlp
    python verification/benchmarks/training.py scales
    python verification/benchmarks/training.py fine-tuning

Every network predicts the noise, which is -sigma times the score, so that its error is the one that eps bounds. Runs
are seeded and have fixed numbers of steps. The best setting is chosen by one measurement of the error, and another,
with other points, is reported. docs/reference/export.md has the results.
"""

import argparse
import math
from collections.abc import Iterable
from copy import deepcopy
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

import bspline_nets as bn

T_MIN = 1e-4
T_MAX = 10.0
TIMES = np.geomspace(T_MIN, T_MAX, 21)
SCHEDULE = bn.Schedule()
EXAMPLES = 2_000_000
WARM_UP = 0.03  # the share of the steps over which the rate rises; it then falls to 0 along a cosine

MLP_CASES = [("bimodal", 1e-2), ("bimodal", 1e-3)]
MLP_BATCH = 512
MLP_STEPS = 20_000
MLP_DEPTH = 4  # hidden layers
MLP_RATES = 4e-3, 1e-2  # Each gets a whole run, since short trials favour rates that end badly.

TUNING_BATCH = 256
STEP_SCALES = "equal", "last two layers", "by size", "by sensitivity"
SCALING_RATES = 1e-7, 1e-6, 1e-5, 1e-4, 1e-3
SCALING_STEPS = 300
TUNING_STARTS = [(64, 1e-2), (64, 1e-3), (8, 1e-2)]  # N and eps; the last spline is far from the density
TUNING_RATES = {"the exact noise": (1e-5, 1e-4, 1e-3), "draws": (1e-7, 1e-5, 1e-4)}
TUNING_STEPS = 600
SENSITIVITY_BATCHES = 64
LEAST_SENSITIVITY = 0.1


class Examples(NamedTuple):
    """Points x of p_t with their times, as rows (x, t); the noise that made each; and that noise's exact mean."""

    inputs: torch.Tensor
    drawn_noise: torch.Tensor
    mean_noise: torch.Tensor

    @classmethod
    def of(cls, density: bn.Density) -> Examples:
        rng = np.random.default_rng(0)
        t = T_MIN * (T_MAX / T_MIN) ** rng.random(EXAMPLES)
        m, sigma, _ = SCHEDULE.scales(t)
        z = rng.standard_normal((EXAMPLES, 1))
        x = m[:, None] * density.sample(EXAMPLES, rng=rng) + sigma[:, None] * z
        arrays = np.column_stack([x, t]), z, density.predict(x, t, quantity="noise")
        return cls(*(torch.tensor(array, dtype=torch.float32) for array in arrays))


def train(
    model: nn.Module, inputs: torch.Tensor, targets: torch.Tensor, rate: float, steps: int, batch: int
) -> nn.Module:
    """Run Adam on the squared error."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(parameters, rate, betas=(0.9, 0.99), fused=True)
    generator = torch.Generator().manual_seed(0)
    for step in range(1, steps + 1):
        done = step / steps
        optimiser.param_groups[0]["lr"] = rate * min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        rows = torch.randint(len(inputs), (batch,), generator=generator)
        optimiser.zero_grad()
        (model(inputs[rows]) - targets[rows]).square().mean().backward()
        optimiser.step()
    return model


def errors(model: object, density: bn.Density, seed: int, points: int = 4096) -> np.ndarray:
    """Measure the L2(p_t) error of the noise at each time, against quadrature."""
    return bn.score_error(model, density, TIMES, quantity="noise", points=points, seed=seed).value


def best_of[Setting](
    models: Iterable[tuple[Setting, nn.Module]], density: bn.Density
) -> tuple[Setting, nn.Module]:
    """Choose the model whose mean squared error is least."""

    def loss(pair: tuple[Setting, nn.Module]) -> float:
        return np.nan_to_num(root_mean_square(errors(pair[1], density, seed=1, points=1024)), nan=np.inf)

    return min(models, key=loss)


def root_mean_square(found: np.ndarray) -> float:
    return float(np.sqrt(np.mean(found**2)))


def cells(found: np.ndarray) -> str:
    """Write the worst error over the times, and the root of the mean square that training minimises."""
    return f"{found.max():.1e} | {root_mean_square(found):.1e}"


def written_down(density: bn.Density, eps: float) -> bn.ScoreNetwork:
    return bn.compact.score(density, eps, T_MIN, T_MAX, quantity="noise", dtype="float32")


class MLP(nn.Module):
    """A dense ReLU network of at most S weights. It gets log sigma for free, where a compact one must compute it."""

    def __init__(self, S: int, depth: int) -> None:
        super().__init__()
        torch.manual_seed(0)
        width = max(w for w in range(1, S) if (depth - 1) * w * (w + 1) + 4 * w + 1 <= S)
        hidden = [nn.Linear(2, width), *(nn.Linear(width, width) for _ in range(depth - 1))]
        with torch.no_grad():  # The first kinks are steep in x, and are spread over the data.
            hidden[0].weight[:, 0] *= 10
            kinks = torch.empty(width, 2).uniform_(-1.1, 1.1)
            hidden[0].bias.copy_(-(hidden[0].weight * kinks).sum(dim=1))
        steps = [step for layer in hidden for step in (layer, nn.ReLU())]
        self.body = nn.Sequential(*steps, nn.Linear(width, 1))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        x, t = inputs.T
        log_sigma = torch.log(-torch.expm1(-2 * t)) / 2
        # Log sigma tells the early times apart, and m the late ones. The constants put their sum in about [-1, 1].
        clock = (log_sigma + 1 - torch.exp(-t)) / 2.5 + 0.65
        return self.body(torch.column_stack([x, clock]))


def against_an_mlp() -> None:
    print(
        "| Density | eps | Network | S | L | Worst error | Root mean square |\n|---|---|---|---|---|---|---|"
    )
    for name, eps in MLP_CASES:
        density = bn.SplineDensity.from_function(name, N=64)
        net = written_down(density, eps)
        inputs, _, targets = Examples.of(density)
        runs = (
            (rate, train(MLP(net.size.S, MLP_DEPTH), inputs, targets, rate, MLP_STEPS, MLP_BATCH))
            for rate in MLP_RATES
        )
        _, mlp = best_of(runs, density)
        for label, size, model in [(net.method, net.size, net), ("MLP", bn.from_torch(mlp.body).size, mlp)]:
            found = cells(errors(model, density, seed=0))
            print(f"| `{name}` | {eps:.0e} | {label} | {size.S:,} | {size.L} | {found} |", flush=True)


class Scaled(nn.Module):
    """Write a parameter as ``start + scale * change``, so that Adam's steps in it are in proportion to the scale."""

    def __init__(self, start: torch.Tensor, scale: torch.Tensor) -> None:
        super().__init__()
        self.start = start.detach().clone()
        self.scale = scale.detach().clone()

    def forward(self, change: torch.Tensor) -> torch.Tensor:
        return self.start + self.scale * change

    def right_inverse(self, value: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(value)


def sensitivities(module: nn.Module, inputs: torch.Tensor) -> list[torch.Tensor]:
    """Estimate the root mean square of the output's derivative in each parameter, from sums with random signs."""
    parameters = list(module.parameters())
    squares = [torch.zeros_like(parameter) for parameter in parameters]
    torch.manual_seed(0)
    for batch in inputs[: SENSITIVITY_BATCHES * TUNING_BATCH].split(TUNING_BATCH):
        signs = 2 * torch.randint(2, (TUNING_BATCH, 1)) - 1
        gradients = torch.autograd.grad((signs * module(batch)).sum(), parameters)
        for total, gradient in zip(squares, gradients, strict=True):
            total += gradient**2 / (SENSITIVITY_BATCHES * TUNING_BATCH)
    return [total.sqrt() for total in squares]


def prepared(net: bn.ScoreNetwork, steps: str, inputs: torch.Tensor) -> nn.Module:
    """Make a trainable module whose steps are scaled in one of the ways in STEP_SCALES."""
    module = bn.to_torch(net, "float64", trainable=True)  # float32 would round the smallest steps away
    if steps == "last two layers":
        module.layers[:-2].requires_grad_(False)
    if steps in ("equal", "last two layers"):
        return module
    if steps == "by size":
        scales = [parameter.abs() for parameter in module.parameters()]
    else:
        # A parameter that few points reach would otherwise get huge steps.
        scales = [1 / each.clamp(min=LEAST_SENSITIVITY) for each in sensitivities(module, inputs)]
    for (layer, name), scale in zip(product(module.layers, ("weight", "bias")), scales, strict=True):
        parametrize.register_parametrization(layer, name, Scaled(getattr(layer, name), scale))
    return module


def step_scales() -> None:
    """Print the root mean square error after a short run on the exact noise, for each scaling and rate."""
    density = bn.SplineDensity.from_function("bimodal", N=64)
    net = written_down(density, 1e-2)
    inputs, _, targets = Examples.of(density)
    print(f"At the start, S = {net.size.S:,} and the errors are {cells(errors(net, density, seed=0))}.")
    print("| Steps |", *(f"{rate:.0e} |" for rate in SCALING_RATES))
    print("|---" * (1 + len(SCALING_RATES)) + "|")
    for steps in STEP_SCALES:
        row = []
        for rate in SCALING_RATES:
            module = train(prepared(net, steps, inputs), inputs, targets, rate, SCALING_STEPS, TUNING_BATCH)
            row.append(f"{root_mean_square(errors(bn.from_torch(module), density, seed=0)):.1e} |")
        print(f"| {steps} |", *row, flush=True)


def fine_tuning() -> None:
    """Print the errors of several networks before and after training on each target, at the best of some rates."""
    density = bn.SplineDensity.from_function("bimodal", N=64)
    examples = Examples.of(density)
    targets = {"the exact noise": examples.mean_noise, "draws": examples.drawn_noise}
    print("| Built for | S | Trained on | Rate | Worst error | Root mean square |\n|---|---|---|---|---|---|")
    for N, eps in TUNING_STARTS:
        net = written_down(bn.SplineDensity.from_function("bimodal", N=N), eps)
        start = f"| N = {N}, eps = {eps:.0e} | {net.size.S:,}"
        print(f"{start} | nothing | | {cells(errors(net, density, seed=0))} |")
        untrained = prepared(net, "by sensitivity", examples.inputs)
        for name, target in targets.items():
            runs = (
                (rate, train(deepcopy(untrained), examples.inputs, target, rate, TUNING_STEPS, TUNING_BATCH))
                for rate in TUNING_RATES[name]
            )
            rate, module = best_of(runs, density)
            found = errors(bn.from_torch(module), density, seed=0)
            print(f"| | | {name} | {rate:.0e} | {cells(found)} |", flush=True)


if __name__ == "__main__":
    experiments = {"mlp": against_an_mlp, "scales": step_scales, "fine-tuning": fine_tuning}
    parser = argparse.ArgumentParser(description="Print one table of docs/reference/export.md.")
    parser.add_argument("experiment", choices=experiments)
    # With one thread, the sums and the results do not depend on the machine's cores.
    torch.set_num_threads(1)
    experiments[parser.parse_args().experiment]()
