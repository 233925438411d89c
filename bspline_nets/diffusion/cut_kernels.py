"""The compiled loops of `CutMixture`, and the arrays that they read."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ..support.compilation import kernel, subroutine
from .cut_normal import LOG_ROOT_TWO_PI, CutNormal, Instant, axis_term, cut_tail_masses, offset_from
from .predictions import Denoised
from .scales import Scales

# A component that is this far below the largest in log-density changes no digit of the sum: exp(-45) = 3e-20.
_NEGLIGIBLE_LOG = 45.0


class Components(NamedTuple):
    """K components in d dimensions. A point's coordinates in component k are ``x @ axes[k]``.

    Attributes
    ----------
    weights
        The components' masses, (K,).
    axes
        Orthogonal matrices, (K, d, d).
    centres, deviations
        Of the normal law along each axis before it is cut, (K, d).
    lower, upper
        The interval that each is cut to, (K, d). An end may be infinite.
    """

    weights: np.ndarray
    axes: np.ndarray
    centres: np.ndarray
    deviations: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def joined(cls, *groups: Components) -> Components:
        """Put several groups of components into one, with their weights as they are."""
        return cls(*map(np.concatenate, zip(*groups, strict=True)))

    def times(self, factor: float) -> Components:
        """Multiply every weight by a factor."""
        return self._replace(weights=factor * self.weights)

    def standard_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the intervals' lower and upper ends (K, d), in deviations from the centres."""
        return (self.lower - self.centres) / self.deviations, (self.upper - self.centres) / self.deviations

    def kept_shares(self) -> np.ndarray:
        """Return the share (K,) of each uncut component's mass that lies in its intervals."""
        lower, upper = self.standard_ends()
        return (special.ndtr(upper) - special.ndtr(lower)).prod(axis=1)


class _Scratch(NamedTuple):
    """The arrays that the kernel reuses. The first two depend only on the scales, and the others on the point."""

    sharpness: np.ndarray  # (K, d): 1 over each diffused deviation
    log_peaks: np.ndarray  # (K,): the log of each diffused, uncut term at its centre
    coordinates: np.ndarray  # (K, d): the point along each component's axes
    log_terms: np.ndarray  # (K,): the log of each component's share of p
    slopes: np.ndarray  # (K, d): its gradient, along the component's axes


@kernel(nogil=True, error_model="numpy")
def diffuse(
    parts: Components,
    log_heights: np.ndarray,
    x: np.ndarray,
    scales: Scales,
    log_p: np.ndarray,
    score: np.ndarray,
) -> None:
    """Fill ``log_p`` and ``score`` at the points x, which share their scales or have one each."""
    scratch = _new_scratch(parts)
    now = Instant(1.0, 0.0, 0.0)
    for i in range(len(x)):
        if i < len(scales.m):
            now = _set_scales(parts, log_heights, scales, i, scratch)
        top = -math.inf
        for k in range(len(log_heights)):
            log_term = _uncut_term(parts, k, x, i, now, scratch)
            if log_term > top - _NEGLIGIBLE_LOG:  # otherwise it is negligible, since a cut can only lower it
                log_term = _cut_term(parts, k, log_term, now, scratch)
            scratch.log_terms[k] = log_term
            top = max(top, log_term)
        log_p[i] = _mix(parts, top, scratch, score, i)


@kernel(nogil=True, error_model="numpy")
def each_term(
    parts: Components,
    log_heights: np.ndarray,
    x: np.ndarray,
    scales: Scales,
    log_terms: np.ndarray,
    values: Denoised,
    slopes: Denoised,
) -> None:
    """Fill in each component's log-term (K, n), and its results and their slopes (K, n, d) along its own axes."""
    count, d = parts.centres.shape
    scratch = _new_scratch(parts)
    now = Instant(1.0, 0.0, 0.0)
    for i in range(len(x)):
        if i < len(scales.m):
            now = _set_scales(parts, log_heights, scales, i, scratch)
        for k in range(count):
            log_terms[k, i] = _uncut_term(parts, k, x, i, now, scratch)
            for j in range(d):
                term = axis_term(_axis(parts, k, j), scratch.coordinates[k, j], now, scratch.sharpness[k, j])
                log_terms[k, i] += term.log_inside
                values.score[k, i, j] = term.score
                values.x0[k, i, j] = term.x0
                slopes.score[k, i, j] = term.score_slope
                slopes.x0[k, i, j] = term.x0_slope


@kernel(nogil=True, error_model="numpy")
def tail_masses(
    parts: Components,
    weights: np.ndarray,
    x: np.ndarray,
    scales: Scales,
    below: np.ndarray,
    above: np.ndarray,
) -> None:
    """Add each component's masses to ``below`` and ``above``. On a line, its one axis is 1 or -1."""
    for i in range(len(x)):
        own = i if len(scales.m) > 1 else 0
        now = Instant(scales.m[own], scales.sigma[own], scales.fall[own])
        for k in range(len(weights)):
            axis = parts.axes[k, 0, 0]
            before, after = cut_tail_masses(_axis(parts, k, 0), axis * x[i, 0], now)
            below[i] += weights[k] * (before if axis > 0 else after)
            above[i] += weights[k] * (after if axis > 0 else before)


@subroutine()
def _new_scratch(parts: Components) -> _Scratch:
    count, d = parts.centres.shape
    return _Scratch(
        sharpness=np.empty((count, d)),
        log_peaks=np.empty(count),
        coordinates=np.empty((count, d)),
        log_terms=np.empty(count),
        slopes=np.empty((count, d)),
    )


@subroutine(_nrt=False, forceinline=True)
def _axis(parts: Components, k: int, j: int) -> CutNormal:
    """Return component k's law along its axis j."""
    return CutNormal(parts.centres[k, j], parts.deviations[k, j], parts.lower[k, j], parts.upper[k, j])


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _set_scales(
    parts: Components, log_heights: np.ndarray, scales: Scales, i: int, scratch: _Scratch
) -> Instant:
    """Fill in the sharpness and the peak of every component, for point i's scales, and return those."""
    count, d = parts.centres.shape
    now = Instant(scales.m[i], scales.sigma[i], scales.fall[i])
    for k in range(count):
        scratch.log_peaks[k] = log_heights[k] - d * LOG_ROOT_TWO_PI
        for j in range(d):
            scratch.sharpness[k, j] = 1 / math.hypot(now.m * parts.deviations[k, j], now.sigma)
            scratch.log_peaks[k] += math.log(scratch.sharpness[k, j])
    return now


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _uncut_term(parts: Components, k: int, x: np.ndarray, i: int, now: Instant, scratch: _Scratch) -> float:
    """Return the log of component k's term at point i before any cut, and fill in its coordinates and slopes."""
    d = parts.centres.shape[1]
    log_term = scratch.log_peaks[k]
    for j in range(d):
        coordinate = 0.0
        for a in range(d):
            coordinate += x[i, a] * parts.axes[k, a, j]
        standard = offset_from(parts.centres[k, j], coordinate, now) * scratch.sharpness[k, j]
        log_term -= standard * standard / 2
        scratch.coordinates[k, j] = coordinate
        scratch.slopes[k, j] = -standard * scratch.sharpness[k, j]
    return log_term


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _cut_term(parts: Components, k: int, log_term: float, now: Instant, scratch: _Scratch) -> float:
    """Return the log of component k's term after its cuts, and put in the slopes that they change."""
    for j in range(parts.centres.shape[1]):
        if parts.lower[k, j] > -math.inf or parts.upper[k, j] < math.inf:
            term = axis_term(_axis(parts, k, j), scratch.coordinates[k, j], now, scratch.sharpness[k, j])
            log_term += term.log_inside
            scratch.slopes[k, j] = term.score
    return log_term


@subroutine(_nrt=False, error_model="numpy", forceinline=True)
def _mix(parts: Components, top: float, scratch: _Scratch, score: np.ndarray, i: int) -> float:
    """Return the log of the terms' sum, and set ``score[i]`` to the weighted mean of their gradients.

    ``top`` is the largest log-term. If every term is 0, so is the score.
    """
    count, d = parts.centres.shape
    total = 0.0
    for a in range(d):
        score[i, a] = 0.0
    for k in range(count):
        log_term = scratch.log_terms[k]
        is_top = log_term == top and top > -math.inf  # a huge top would absorb the margin below
        if log_term <= top - _NEGLIGIBLE_LOG and not is_top:
            continue
        share = math.exp(log_term - top)
        total += share
        for a in range(d):
            for j in range(d):
                score[i, a] += share * parts.axes[k, a, j] * scratch.slopes[k, j]
    if total != 0:
        for a in range(d):
            score[i, a] /= total
    return top + math.log(total)
