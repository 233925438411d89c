"""Measure whether a plain forward pass is accurate enough, before a network is saved or exported as plain layers.

The pass is compared with the network's own evaluation at *probes*: points of its domain, or of [-1, 1]^d if it has
none.
"""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..costs import limits
from ..engine.evaluator import Precision
from .float32 import Layered, float32_pass
from .record import BuildRecord

# The probes must be this many times closer than the tolerance, to allow for the points between them.
_MARGIN = 20
_FLOAT32_WITHOUT_DOMAIN = 1e-3  # This replaces the default tolerance, which float32 could never meet.
_RANDOM_PROBES = 126  # With two corners, and each point placed in two ways, that makes 256 probes.
_BYTES_PER_INPUT = 10_000  # This allows for about five float64 arrays of 256 probes.


class Runnable(Layered, Protocol):
    """What the checks use of a `Network`."""

    about: BuildRecord

    def __call__(self, x: ArrayLike, precision: Precision | None = None) -> np.ndarray:
        """Evaluate the network, by default to within its tolerance."""

    def precision(self, x: ArrayLike) -> Precision:
        """Find the arithmetic that a call would use."""


def allowed_error(about: BuildRecord, dtype: str) -> float:
    """Say how far off a forward pass in "float64" or "float32" may be at the probes."""
    if dtype == "float32" and not about.domain:
        return _FLOAT32_WITHOUT_DOMAIN / _MARGIN
    return about.tolerance / _MARGIN


def float64_error(network: Runnable) -> float:
    """Measure a float64 pass. It counts as exact where a rounding bound, or the construction's own, allows for it."""
    x = _probes(network)
    if network.precision(x) == "float64":
        return 0.0
    return _distance(network.about, found=network(x, "float64"), true=network(x))


def float32_error(network: Runnable) -> float:
    """Measure a float32 pass, at probes that float32 can hold."""
    x = _probes(network).astype(np.float32)
    with np.errstate(invalid="ignore"):
        return _distance(network.about, found=float32_pass(network, x), true=network(x))


def _distance(about: BuildRecord, found: np.ndarray, true: np.ndarray) -> float:
    """Take the largest error: absolute for a construction, as its bound is, and else relative to outputs past 1."""
    errors = np.abs(found - true)
    if not about.domain:
        errors = errors / np.maximum(np.abs(true), 1)
    return float(np.max(errors))


def _probes(network: Runnable) -> np.ndarray:
    """Spread points over the domain: half evenly, and half geometrically along the axes that are positive."""
    d = network.n_inputs
    limits.check_memory(_BYTES_PER_INPUT * d, "checking its precision", "save its graph instead")
    lo, hi = np.transpose(network.about.domain or [(-1.0, 1.0)] * d)
    random = np.random.default_rng(0).random((_RANDOM_PROBES, d))
    unit = np.vstack([random, np.zeros(d), np.ones(d)])
    even = lo + (hi - lo) * unit

    # Along the other axes the even points are reversed, so that the second half does not repeat the first.
    positive = lo > 0
    log_lo, log_hi = np.log(np.where(positive, [lo, hi], 1))
    inside = np.clip(np.exp(log_lo + (log_hi - log_lo) * unit), lo, hi)
    geometric = np.where(positive, inside, even[::-1])
    return np.vstack([even, geometric])
