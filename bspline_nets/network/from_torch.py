"""Read the layers of a PyTorch module, so that a trained network can be counted and checked like any other.

A hook or a replaced ``forward`` can make a module compute something other than its layers say. So the layers are
compared with the module's own forward pass at random points, the *probes*.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

AffineMap = tuple[np.ndarray, np.ndarray]  # This is a dense pair (A, b).

_PROBES = 256
_PROBE_SIZES = (
    1e-2,
    1e2,
)  # The probes' deviations span this range, since the scale of the module's inputs is unknown.
# This is a margin: the forward pass may be off by this many times its typical rounding error.
_ROUNDINGS = 16


def layers_of(module: nn.Module) -> list[AffineMap]:
    """Read the affine maps of a `Sequential` of Linear and ReLU layers, in the form of Definition 2.1."""
    steps = list(_steps(module))
    linears = [step for step in steps if isinstance(step, nn.Linear)]
    if not linears:
        raise ValueError("the module has no Linear layer; give a Sequential of Linear and ReLU layers")
    for before, after in pairwise(linears):
        if after.in_features != before.out_features:
            raise ValueError(
                f"{after} follows a layer with {before.out_features} outputs; the widths must agree"
            )

    n_inputs = linears[0].in_features
    like = next(module.parameters())
    sizes = np.geomspace(*_PROBE_SIZES, _PROBES)[:, None]
    probes = sizes * np.random.default_rng(0).normal(size=(_PROBES, n_inputs))
    x = torch.tensor(probes, dtype=like.dtype, device=like.device)
    with torch.no_grad(), parametrize.cached(), _keeping_buffers(module):
        # The pass comes first, because weight_norm, prune and spectral_norm set a layer's weight only then.
        outputs = _array(module(x.clone()))  # An in-place ReLU would change x.
        layers = _affine_maps(steps, n_inputs)
    _require_agreement(layers, _array(x), outputs, torch.finfo(like.dtype).eps)
    return layers


def _steps(module: nn.Module) -> Iterator[nn.Module]:
    """Go through the Linear and ReLU layers in the order in which they run."""
    # The types must match exactly, since a subclass may compute anything.
    kind = parametrize.type_before_parametrizations(module)
    does_nothing = kind is nn.Identity or (kind is nn.Dropout and not module.training)
    if kind is nn.Sequential:
        for child in module:
            yield from _steps(child)
    elif kind in (nn.Linear, nn.ReLU):
        yield module
    elif not does_nothing:
        raise ValueError(
            f"{kind.__name__} is not part of a plain ReLU network; only Sequential, Linear, ReLU, Identity "
            "and, after eval(), Dropout can be imported"
        )


@contextmanager
def _keeping_buffers(module: nn.Module) -> Iterator[None]:
    """Restore the buffers afterwards, since in training mode each pass advances spectral_norm's iteration."""
    saved = [buffer.clone() for buffer in module.buffers()]
    try:
        yield
    finally:
        for buffer, values in zip(module.buffers(), saved, strict=True):
            buffer.copy_(values)


def _affine_maps(steps: Sequence[nn.Module], width: int) -> list[AffineMap]:
    """Make maps and ReLUs alternate: multiply adjoining Linears, and give a ReLU at either end an identity."""
    layers: list[AffineMap] = []
    pending: AffineMap | None = None  # This is the map since the last ReLU.
    for step in steps:
        if isinstance(step, nn.Linear):
            width = step.out_features
            A = _array(step.weight)
            b = np.zeros(width) if step.bias is None else _array(step.bias)
            if pending is not None:
                inner_A, inner_b = pending
                A, b = A @ inner_A, A @ inner_b + b
            pending = (A, b)
        elif pending is not None:
            layers.append(pending)
            pending = None
        elif (
            not layers
        ):  # The module starts with a ReLU. Any other ReLU without a map before it changes nothing.
            layers.append(_identity(width))
    layers.append(pending or _identity(width))
    return layers


def _identity(width: int) -> AffineMap:
    return np.eye(width), np.zeros(width)


def _require_agreement(
    layers: list[AffineMap], x: np.ndarray, outputs: np.ndarray, unit_roundoff: float
) -> None:
    """Run the layers at x, and require the module's outputs to differ by no more than its rounding explains."""
    values = x
    variance = np.zeros_like(x)  # This is the variance of the module's rounding errors, taken as independent.
    with np.errstate(over="ignore", invalid="ignore"):
        for i, (A, b) in enumerate(layers):
            if i > 0:
                values = np.maximum(values, 0)
            size_of_terms = np.abs(values) @ np.abs(A.T) + np.abs(b)
            variance = variance @ A.T**2 + (unit_roundoff * size_of_terms) ** 2
            values = values @ A.T + b
        allowed = _ROUNDINGS * np.sqrt(variance)
        differs = outputs.shape != values.shape or (np.abs(outputs - values) > allowed).any()
    if differs:
        raise ValueError(
            "the module's forward pass differs from what its Linear and ReLU layers compute; "
            "remove any hook or replaced forward method that changes a value"
        )


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()
