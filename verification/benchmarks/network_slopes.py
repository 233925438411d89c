"""Compare a compact score network, and its own derivative in x, with the exact ones.

The value's error is sigma times its root mean square under p_t, and the derivative's is sigma^2 times that. Both are
the worst over the times. The last column is the derivative's error over the size of the exact derivative, at that time.
"""

import numpy as np
import torch

import bspline_nets as bn

TIMES = np.geomspace(1e-3, 5, 12)
POINTS = 4000


def values_and_slopes(score, x, t):
    x = torch.tensor(x, requires_grad=True)
    values = score(x, t)
    (slopes,) = torch.autograd.grad(values.sum(), x)
    return values.detach().numpy(), slopes.numpy()


def size(values):
    return np.sqrt(np.mean(values**2))


def measure(density, eps):
    """Return the worst error of the value, that of the derivative, and the latter's relative size."""
    module = bn.to_torch(bn.compact.score(density, eps, TIMES[0], TIMES[-1]))

    def network(x, t):
        return module(torch.column_stack([x, torch.full_like(x, t)]))

    rows = []
    for t in TIMES:
        x = density.sample(POINTS, t, rng=0)
        sigma = bn.Schedule().noise_scale(t)
        values, slopes = values_and_slopes(network, x, t)
        true_values, true_slopes = values_and_slopes(bn.to_torch(density), x, t)
        slope_error = size(slopes - true_slopes)
        rows.append(
            (sigma * size(values - true_values), sigma**2 * slope_error, slope_error / size(true_slopes))
        )
    errors = np.array(rows)
    return errors[:, 0].max(), *errors[errors[:, 1].argmax(), 1:]


if __name__ == "__main__":
    print(
        "| Density | eps | Value | Derivative | As a share of the exact derivative |\n|---|---|---|---|---|"
    )
    for name in ("bimodal", "jump"):
        density = bn.SplineDensity.from_function(name, N=64)
        for eps in (1e-2, 1e-3, 1e-4):
            value, slope, relative = measure(density, eps)
            print(f"| `{name}` | {eps:.0e} | {value:.1e} | {slope:.1e} | {relative:.1%} |", flush=True)
