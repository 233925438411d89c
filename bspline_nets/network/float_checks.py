"""How much a plain forward pass loses, measured on points of a network's domain, or of [-1, 1]^d if it has none."""

from typing import TYPE_CHECKING

import numpy as np

from ..costs import limits

if TYPE_CHECKING:
    from .core import Network

_MARGIN = 20  # for the points that are not sampled
_USERS_FLOAT32 = 1e-3


def tolerance(network: "Network", dtype: str) -> float:
    return (
        _USERS_FLOAT32 if dtype == "float32" and not network.about.domain else network.about.tolerance
    ) / _MARGIN


def float64_error(network: "Network") -> float:
    """0 where a rounding bound, or the construction's own budget, already allows for float64."""
    x = _probes(network)
    return 0.0 if network.precision(x) == "float64" else _distance(network, network(x, "float64"), network(x))


def float32_error(network: "Network") -> float:
    x = _probes(network).astype(np.float32)
    h = x.T
    with np.errstate(over="ignore", invalid="ignore"):
        for i, (A, b) in enumerate(network.layers()):
            h = A.astype(np.float32) @ (np.maximum(h, 0) if i else h) + b.astype(np.float32)[:, None]
        return _distance(network, h.T, network(x))


def _distance(network: "Network", found: np.ndarray, true: np.ndarray) -> float:
    """Absolute for a construction, whose bound is; otherwise relative to outputs past 1."""
    return float(np.max(np.abs(found - true) / (1 if network.about.domain else np.maximum(np.abs(true), 1))))


def _probes(network: "Network") -> np.ndarray:
    """Half of them are spread geometrically along the positive axes."""
    limits.check_memory(10_000 * network.n_inputs, "checking its precision", "save its graph instead")
    lo, hi = np.transpose(network.about.domain or [(-1.0, 1.0)] * network.n_inputs)
    unit = np.vstack([np.random.default_rng(0).random((126, len(lo))), np.zeros_like(lo), np.ones_like(lo)])
    even = lo + (hi - lo) * unit
    ratio = np.divide(hi, lo, out=np.ones_like(lo), where=lo > 0)
    return np.vstack([even, np.where(lo > 0, lo * ratio**unit, even[::-1])])
