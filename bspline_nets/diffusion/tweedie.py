"""The mean of x_0 given x_t, for a density of which only the score is known.

Tweedie's formula ``x0 = (x + sigma^2 score) / m`` cancels when the *signal* s = m / sigma is small, and is 0 / 0 at
m = 0. But let c be the data's centre, and hold ``y = (x - m c) / sigma`` fixed. By Bayes' rule, x0 is the mean of x_0
under the weights ``exp(s y.(x_0 - c) - s^2 |x_0 - c|^2 / 2)``. That is a smooth function of s, and it is the same for
(-s, y) as for (s, -y). So x0 at a small signal is interpolated between larger signals of both signs.
"""

import numpy as np

from .bulk import Bulk, Diffuse, Draws
from .extrapolation import Estimate, Steps, extrapolate, largest
from .predictions import Denoised
from .scales import Scales

ROUNDING = 4 * np.finfo(float).eps  # the relative error that is assumed of a density's own score
# These errors are relative to the size of x0 plus the data's spread.
_GOOD_ERROR = 1e-12  # Tweedie's formula is used as it is up to here
_MOST_ERROR = 1e-7
# Signals down to this share of the first are tried. They reveal modes that are too rare to be drawn, but so far away
# that they move the mean.
_DEPTH = 1e-12


def denoise_by_score(diffuse: Diffuse, draws: Draws, x: np.ndarray, scales: Scales) -> Denoised:
    """Compute the score and x0 at points (n, d), or raise a ValueError if x0 cannot be found accurately."""
    _, score = diffuse(x, scales)
    x0 = tweedie(x, score, scales)
    is_defined = np.isfinite(x).all(axis=1) & np.isfinite(score).all(axis=1) & (scales.sigma > 0)
    doubtful = is_defined & ~(x0.error < _GOOD_ERROR * largest(x0.value))
    if not doubtful.any():
        return Denoised(score, x0.value)

    bulk = Bulk.of(draws)
    rows = np.flatnonzero(doubtful & (x0.error > _GOOD_ERROR * bulk.spread))
    with np.errstate(invalid="ignore"):
        interpolated = _interpolated(diffuse, bulk, x[rows], scales.rows(rows))
        direct = x0.rows(rows)
        interpolated.improve(np.arange(len(rows)), direct)
    _require_accuracy(interpolated, bulk, scales.rows(rows))
    x0.value[rows] = interpolated.value
    return Denoised(score, x0.value)


def tweedie(x: np.ndarray, score: np.ndarray, scales: Scales) -> Estimate:
    """Apply Tweedie's formula, and bound its rounding. At m = 0 the error is infinite."""
    sigma = scales.sigma[:, None]
    with np.errstate(all="ignore"):
        shift = np.where(sigma > 0, sigma * (sigma * score), 0)
        value = (x + shift) / scales.m[:, None]
        error = ROUNDING * largest(np.abs(x) + np.abs(shift)) / scales.m
    return Estimate(value, np.where(scales.m > 0, error, np.inf))


def _interpolated(diffuse: Diffuse, bulk: Bulk, x: np.ndarray, scales: Scales) -> Estimate:
    """Interpolate x0 in the signal."""
    y = (x - scales.m[:, None] * bulk.centre) / scales.sigma[:, None]
    wanted = np.broadcast_to(scales.m / scales.sigma, len(x))

    def between(rows: np.ndarray, signal: np.ndarray) -> Estimate:
        """Interpolate along the straight line between a signal and its opposite."""
        noise = Scales.of(m=1, sigma=1 / signal)
        offset = y[rows] / signal[:, None]
        plus, minus = (
            tweedie(point, diffuse(point, noise)[1], noise)
            for point in (bulk.centre + offset, bulk.centre - offset)
        )
        share = (1 + wanted[rows] / signal)[:, None] / 2
        return Estimate(share * plus.value + (1 - share) * minus.value, np.maximum(plus.error, minus.error))

    # The weights change by a factor of about e over this signal.
    first = 1 / (bulk.spread * (1 + largest(y)))
    return extrapolate(between, Steps(first, deep_enough=_DEPTH * first, target=wanted), x.shape[1])


def _require_accuracy(x0: Estimate, bulk: Bulk, scales: Scales) -> None:
    failed = ~(x0.error < _MOST_ERROR * (largest(x0.value) + bulk.spread))
    if failed.any():
        tau = scales.rows(failed).tau[0]
        raise ValueError(
            f"x0 cannot be found from this density's score to {_MOST_ERROR:g} at sigma / m = {tau:.3g}: the point is "
            "far out, the law has heavy tails, or its score is inexact; give the class a denoise method of its own"
        )
