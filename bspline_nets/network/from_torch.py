"""The layers of a PyTorch module, checked against the module's own forward pass."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

Layers = list[tuple[np.ndarray, np.ndarray]]

_PROBES = 256
_PROBE_SIZES = 1e-2, 1e2  # the least and the greatest deviation of a probe's coordinates
_ROUNDINGS = 16  # how many times its typical rounding error the forward pass may be off


def layers_of(module: nn.Module) -> Layers:
    """A Linear/ReLU `Sequential`'s affine maps. Adjoining Linears are multiplied; a bare ReLU gets an identity."""
    steps = list(_steps(module))
    linears = [step for step in steps if isinstance(step, nn.Linear)]
    if not linears:
        raise ValueError("the module has no Linear layer; give a Sequential of Linear and ReLU layers")
    for before, after in pairwise(linears):
        if after.in_features != before.out_features:
            raise ValueError(
                f"{after} follows a layer with {before.out_features} outputs; the widths must agree"
            )

    like = next(module.parameters())
    sizes = np.geomspace(*_PROBE_SIZES, _PROBES)[:, None]
    probes = sizes * np.random.default_rng(0).normal(size=(_PROBES, linears[0].in_features))
    x = torch.tensor(probes, dtype=like.dtype, device=like.device)
    with torch.no_grad(), parametrize.cached(), _keeping_buffers(module):
        # The pass comes first, because weight_norm, prune and spectral_norm set a layer's weight only then.
        outputs = _array(module(x.clone()))
        layers = _merged(steps, linears[0].in_features)
    _require_agreement(layers, _array(x), outputs, torch.finfo(like.dtype).eps)
    return layers


def _steps(module: nn.Module) -> Iterator[nn.Module]:
    # Exact types, since a subclass may compute anything.
    kind = parametrize.type_before_parametrizations(module)
    if kind is nn.Sequential:
        for child in module:
            yield from _steps(child)
    elif kind in (nn.Linear, nn.ReLU):
        yield module
    elif kind is not nn.Identity and not (kind is nn.Dropout and not module.training):
        raise ValueError(
            f"{kind.__name__} is not part of a plain ReLU network; only Sequential, Linear, ReLU, Identity "
            "and, after eval(), Dropout can be imported"
        )


@contextmanager
def _keeping_buffers(module: nn.Module) -> Iterator[None]:
    """In training mode, each pass advances spectral_norm's iteration. An import must not."""
    saved = [buffer.clone() for buffer in module.buffers()]
    try:
        yield
    finally:
        for buffer, values in zip(module.buffers(), saved, strict=True):
            buffer.copy_(values)


def _merged(steps: Sequence[nn.Module], width: int) -> Layers:
    layers: Layers = []
    pending = None  # the affine map since the last ReLU
    for step in steps:
        if isinstance(step, nn.Linear):
            width = step.out_features
            A = _array(step.weight)
            b = np.zeros(width) if step.bias is None else _array(step.bias)
            pending = (A, b) if pending is None else (A @ pending[0], A @ pending[1] + b)
        elif pending or not layers:
            layers.append(pending or (np.eye(width), np.zeros(width)))
            pending = None
    return [*layers, pending or (np.eye(width), np.zeros(width))]


def _require_agreement(layers: Layers, x: np.ndarray, outputs: np.ndarray, unit_roundoff: float) -> None:
    values = x
    variance = np.zeros_like(x)  # of the module's rounding errors, taken as independent
    with np.errstate(over="ignore", invalid="ignore"):
        for i, (A, b) in enumerate(layers):
            values = np.maximum(values, 0) if i else values
            terms = np.abs(values) @ np.abs(A.T) + np.abs(b)
            variance = variance @ A.T**2 + (unit_roundoff * terms) ** 2
            values = values @ A.T + b
        differs = (
            outputs.shape != values.shape or (np.abs(outputs - values) > _ROUNDINGS * variance**0.5).any()
        )
    if differs:
        raise ValueError(
            "the module's forward pass differs from what its Linear and ReLU layers compute; "
            "remove any hook or replaced forward method that changes a value"
        )


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()
