"""The compiled loops of `GaussianMixture`.

The diffusion turns the component N(mean, variance I) into N(m mean, (m^2 variance + sigma^2) I), and keeps its weight.
`CutMixture` can describe the same laws, but it turns each point into every component's own axes. That takes a
(K, d, d) array, and work that is quadratic in d. Isotropic components need no such array, and linear work.

Each kernel fills its last arguments at the points x, which share their scales or have one each.
"""

import math
from typing import NamedTuple

import numpy as np

from ..support.compilation import kernel, subroutine
from .cut_normal import Instant, normal_tail, offset_from
from .predictions import Denoised
from .scales import Scales

_LOG_UNDERFLOW = -746.0


class Normals(NamedTuple):
    """K components: their positive weights (K,), which sum to 1, their means (K, d) and their variances (K,)."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray


class _Scratch(NamedTuple):
    """The arrays (K,) that the kernels reuse. The first two depend only on the scales, and the last on the point."""

    precisions: np.ndarray  # 1 over each diffused variance
    log_peaks: np.ndarray  # the log of each diffused term at its mean
    log_terms: np.ndarray  # and at the point


@kernel(nogil=True, error_model="numpy")
def diffuse(normals: Normals, x: np.ndarray, scales: Scales, log_p: np.ndarray, score: np.ndarray) -> None:
    """Fill ``log_p`` and ``score``."""
    count, d = normals.means.shape
    scratch = _Scratch(np.empty(count), np.empty(count), np.empty(count))
    now = Instant(1.0, 0.0, 0.0)
    for i in range(len(x)):
        if i < len(scales.m):
            now = _set_scales(normals, scales, i, scratch)
        top = scratch.log_terms[_set_terms(normals, x, i, now, scratch)]

        # Sum the terms relative to the largest. The score is the weighted mean of the components' own scores.
        total = 0.0
        for a in range(d):
            score[i, a] = 0.0
        for k in range(count):
            share = 1.0 if scratch.log_terms[k] == top else math.exp(scratch.log_terms[k] - top)
            total += share
            for a in range(d):
                score[i, a] -= share * scratch.precisions[k] * offset_from(normals.means[k, a], x[i, a], now)
        for a in range(d):
            score[i, a] /= total
        log_p[i] = top + math.log(total)


@kernel(nogil=True, error_model="numpy")
def denoise(
    normals: Normals,
    x: np.ndarray,
    scales: Scales,
    v: np.ndarray,
    values: Denoised,
    slopes: Denoised,
    laplacian: np.ndarray,
) -> None:
    """Add to ``values``, to their ``slopes`` along v and to ``laplacian``, which start at 0.

    If v has no rows, only the values are wanted. A component's *pull* is its score less the leading component's, over
    m. Its x0 differs from the leader's by sigma^2 times that. So the pulls' covariance serves both slopes.
    """
    count, d = normals.means.shape
    scratch = _Scratch(np.empty(count), np.empty(count), np.empty(count))
    shares = np.empty(count)
    pulls = np.empty((count, d))
    mean_pull = np.empty(d)
    now = Instant(1.0, 0.0, 0.0)
    for i in range(len(x)):
        if i < len(scales.m):
            now = _set_scales(normals, scales, i, scratch)
        leader = _set_terms(normals, x, i, now, scratch)
        _set_shares(normals, x, i, now, scratch, leader, shares, pulls)

        noise_variance = now.sigma * now.sigma
        mean_pull[:] = 0.0
        for k in range(count):
            if shares[k] == 0:
                continue
            weight = shares[k] * scratch.precisions[k]
            for a in range(d):
                mean = normals.means[k, a]
                values.score[i, a] -= weight * offset_from(mean, x[i, a], now)
                values.x0[i, a] += weight * (noise_variance * mean + now.m * normals.variances[k] * x[i, a])
                mean_pull[a] += shares[k] * pulls[k, a]
        if len(v) == 0:
            continue

        for k in range(count):
            if shares[k] == 0:
                continue
            share_rate = 0.0  # the derivative of the share along v
            for a in range(d):
                share_rate += shares[k] * now.m * (pulls[k, a] - mean_pull[a]) * v[i, a]
            weight = shares[k] * scratch.precisions[k]
            for a in range(d):
                gap = pulls[k, a] - mean_pull[a]
                slopes.score[i, a] += share_rate * now.m * gap - weight * v[i, a]
                slopes.x0[i, a] += share_rate * noise_variance * gap
                slopes.x0[i, a] += weight * now.m * normals.variances[k] * v[i, a]
                laplacian[i] += shares[k] * (now.m * gap) ** 2 - weight


@kernel(nogil=True, error_model="numpy")
def tail_masses(
    normals: Normals, x: np.ndarray, scales: Scales, below: np.ndarray, above: np.ndarray
) -> None:
    """Add to ``below`` and ``above``, which start at 0, for d = 1."""
    count = len(normals.weights)
    scratch = _Scratch(np.empty(count), np.empty(count), np.empty(count))
    now = Instant(1.0, 0.0, 0.0)
    for i in range(len(x)):
        if i < len(scales.m):
            now = _set_scales(normals, scales, i, scratch)
        for k in range(count):
            z = offset_from(normals.means[k, 0], x[i, 0], now) * math.sqrt(scratch.precisions[k])
            smaller = normal_tail(abs(z))
            below[i] += normals.weights[k] * (smaller if z < 0 else 1 - smaller)
            above[i] += normals.weights[k] * (1 - smaller if z < 0 else smaller)


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _set_scales(normals: Normals, scales: Scales, i: int, scratch: _Scratch) -> Instant:
    """Fill in the precision and the peak of every component, for point i's scales, and return those."""
    count, d = normals.means.shape
    now = Instant(scales.m[i], scales.sigma[i], scales.fall[i])
    for k in range(count):
        precision = 1 / (normals.variances[k] * now.m * now.m + now.sigma * now.sigma)
        scratch.precisions[k] = precision
        scratch.log_peaks[k] = math.log(normals.weights[k]) + d * math.log(precision / (2 * math.pi)) / 2
    return now


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _set_terms(normals: Normals, x: np.ndarray, i: int, now: Instant, scratch: _Scratch) -> int:
    """Fill in the log of each term at point i, and return the index of the largest, which is the leader."""
    count, d = normals.means.shape
    leader = 0
    top = -math.inf
    for k in range(count):
        squared_distance = 0.0
        for a in range(d):
            squared_distance += offset_from(normals.means[k, a], x[i, a], now) ** 2
        log_term = scratch.log_peaks[k] - scratch.precisions[k] * squared_distance / 2
        scratch.log_terms[k] = log_term
        if log_term > top:
            top = log_term
            leader = k
    return leader


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _set_shares(
    normals: Normals,
    x: np.ndarray,
    i: int,
    now: Instant,
    scratch: _Scratch,
    leader: int,
    shares: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Fill in each component's share of p at point i, and its pull."""
    top = -math.inf
    for k in range(len(shares)):
        shares[k] = _compare(normals, x, i, now, scratch, k, leader, pulls)
        top = max(top, shares[k])
    total = 0.0
    for k in range(len(shares)):
        log_share = shares[k] - top
        shares[k] = 0.0 if log_share < _LOG_UNDERFLOW else math.exp(log_share)
        total += shares[k]
    for k in range(len(shares)):
        shares[k] /= total


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _compare(
    normals: Normals,
    x: np.ndarray,
    i: int,
    now: Instant,
    scratch: _Scratch,
    k: int,
    leader: int,
    pulls: np.ndarray,
) -> float:
    """Fill in component k's pull, and return the log of its term over the leader's.

    Under much noise the two components are nearly the same, so the differences are written out and not subtracted.
    """
    precision = scratch.precisions[k]
    lead_precision = scratch.precisions[leader]
    # The two precisions differ by the share m * excess.
    excess = now.m * lead_precision * (normals.variances[k] - normals.variances[leader])
    are_alike = abs(now.m * excess) < 1 / 2

    exponent = 0.0
    for a in range(x.shape[1]):
        offset = offset_from(normals.means[k, a], x[i, a], now)
        lead_offset = offset_from(normals.means[leader, a], x[i, a], now)
        if are_alike:
            apart = normals.means[k, a] - normals.means[leader, a]
            pulls[k, a] = precision * (apart + excess * lead_offset)
            exponent += apart * (offset + lead_offset) + excess * lead_offset * lead_offset
        else:
            pulls[k, a] = (lead_precision * lead_offset - precision * offset) / now.m
    if are_alike:
        return scratch.log_peaks[k] - scratch.log_peaks[leader] + now.m * precision * exponent / 2
    return scratch.log_terms[k] - scratch.log_terms[leader]
