"""The diffusion of normal laws that may be cut to intervals, by quadrature along each of their axes."""

import math

import numpy as np

# Past this many deviations from its peak, an integrand is below 1e-17 of it.
_REACH = 9.0
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


def diffused_normal(
    centre: np.ndarray, deviation: np.ndarray, ends: np.ndarray, x: np.ndarray, m: float, sigma: float
) -> np.ndarray:
    """p_t and sigma times its gradient, (n, 1 + d), for a product of d normal laws that are cut to ``ends`` (d, 2)."""
    lower, upper = ((ends - centre[:, None]) / deviation[:, None]).T
    y, weights = _rule(np.zeros(len(centre)), np.ones(len(centre)), lower, upper)
    masses = (weights * np.exp(-(y**2) / 2)).sum(axis=-1)

    # In deviations y from the centre, the noise is (offset - slope y). The integrand peaks where both are least.
    offset = (x - m * centre) / sigma
    slope = m * deviation / sigma
    y, weights = _rule(offset * slope / (1 + slope**2), 1 / np.hypot(1, slope), lower, upper)
    noise = offset[..., None] - slope[:, None] * y
    weights = weights * np.exp(-(y**2 + noise**2) / 2) / (math.sqrt(2 * math.pi) * sigma * masses[:, None])
    values = weights.sum(axis=-1)
    slopes = -(weights * noise).sum(axis=-1)

    others = [np.delete(values, axis, axis=1).prod(axis=1) for axis in range(len(centre))]
    return np.column_stack([values.prod(axis=1), slopes * np.transpose(others)])


def _rule(
    peak: np.ndarray, width: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss nodes and weights, on a new last axis, over the part of [lower, upper] that is near the peak."""
    nearest = np.clip(peak, lower, upper)
    lo = np.maximum(lower, nearest - _REACH * width)[..., None]
    hi = np.minimum(upper, nearest + _REACH * width)[..., None]
    return (lo + hi) / 2 + (hi - lo) / 2 * _NODES, (hi - lo) / 2 * _WEIGHTS
