"""The mean of x_0 given x_t, for a density of which only the score is known.

Tweedie's formula ``x0 = (x + sigma^2 score) / m`` cancels when the *signal* s = m / sigma is small, and is 0 / 0 at
m = 0. But let c be the data's centre, and hold ``y = (x - m c) / sigma`` fixed. By Bayes' rule, x0 is the mean of x_0
under the weights ``exp(s y.(x_0 - c) - s^2 |x_0 - c|^2 / 2)``. That is a smooth function of s, and it is the same for
(-s, y) as for (s, -y). So x0 at a small signal is interpolated between larger signals of both signs.

The cancellation magnifies whatever error the density's own score has, so that error is measured too.
"""

import numpy as np

from .bulk import Bulk, Diffuse
from .extrapolation import ROUNDING, Estimate, Steps, extrapolate, largest
from .predictions import Denoised
from .scales import Scales

# These errors are relative to the size of x0 plus the data's spread.
_GOOD_ERROR = 1e-12  # Tweedie's formula is used as it is up to here
_MOST_ERROR = 1e-7
# While the noise is at most this many times the data's spread, x0 is about as accurate as the score.
_HARMLESS_NOISE = 10.0
# Signals down to this share of the first are tried. They reveal modes that are too rare to be drawn, but so far away
# that they move the mean.
_DEPTH = 1e-12
# Over points this many sigmas apart, the fourth differences of a smooth x0 are nothing but its rounding errors.
_PROBES = 1e-4 * np.arange(9)


def denoise_by_score(diffuse: Diffuse, bulk: Bulk, x: np.ndarray, scales: Scales) -> Denoised:
    """Compute the score and x0 at points (n, d), or raise a ValueError if x0 cannot be found accurately."""
    _, score = diffuse(x, scales)
    x0 = tweedie(x, score, scales).value
    is_faint = scales.sigma > _HARMLESS_NOISE * scales.m * bulk.spread
    rows = np.flatnonzero(is_faint & np.isfinite(x).all(axis=1))
    if len(rows):
        with np.errstate(all="ignore"):  # whatever is not finite gets an infinite error
            x0[rows] = _faint_x0(diffuse, bulk, x[rows], scales.rows(rows))
    return Denoised(score, x0)


def tweedie(x: np.ndarray, score: np.ndarray, scales: Scales) -> Estimate:
    """Apply Tweedie's formula, and bound the error that a score's rounding causes. At m = 0 that is infinite."""
    sigma = scales.sigma[:, None]
    with np.errstate(all="ignore"):
        shift = np.where(sigma > 0, sigma * (sigma * score), 0)
        value = (x + shift) / scales.m[:, None]
        error = ROUNDING * largest(np.abs(x) + np.abs(shift)) / scales.m
    return Estimate(value, np.where(scales.m == 0, np.inf, error))


def _faint_x0(diffuse: Diffuse, bulk: Bulk, x: np.ndarray, scales: Scales) -> np.ndarray:
    """Find x0 where the noise far outweighs the data."""
    x0 = _probed_tweedie(diffuse, x, scales)
    rows = np.flatnonzero(~(x0.error < _GOOD_ERROR * (largest(x0.value) + bulk.spread)))
    found = _interpolated(diffuse, bulk, x[rows], scales.rows(rows))
    found.improve(np.arange(len(rows)), x0.rows(rows))

    failed = ~(found.error < _MOST_ERROR * (largest(found.value) + bulk.spread))
    if failed.any():
        tau = scales.rows(rows[failed]).tau[0]
        raise ValueError(
            f"x0 cannot be found from this density's score to {_MOST_ERROR:g} at sigma / m = {tau:.3g}: the point is "
            "far out, the law has a heavy tail or a rare, distant mode, or its score is inexact; "
            "give the class a denoise method"
        )
    x0.value[rows] = found.value
    return x0.value


def _probed_tweedie(diffuse: Diffuse, x: np.ndarray, scales: Scales) -> Estimate:
    """Apply Tweedie's formula, and measure its error by how it scatters over a row of points very close to x."""
    probes = (x + offset * scales.sigma[:, None] for offset in _PROBES)
    found = [tweedie(points, diffuse(points, scales)[1], scales) for points in probes]
    differences = np.diff([estimate.value for estimate in found], n=4, axis=0)
    # A fourth difference has 8 times the deviation of independent errors, so this is about 4 such deviations.
    scatter = np.abs(differences).max(axis=(0, 2)) / 2
    return Estimate(found[0].value, np.where(np.isnan(scatter), np.inf, np.maximum(found[0].error, scatter)))


def _interpolated(diffuse: Diffuse, bulk: Bulk, x: np.ndarray, scales: Scales) -> Estimate:
    """Interpolate x0 in the signal."""
    y = (x - scales.m[:, None] * bulk.centre) / scales.sigma[:, None]
    wanted = np.broadcast_to(scales.m / scales.sigma, len(x))
    last_gap = np.full(len(x), np.inf)

    def between(rows: np.ndarray, signal: np.ndarray) -> Estimate:
        """Interpolate along the straight line between a signal and its opposite."""
        noise = Scales.of(m=1, sigma=1 / signal)
        offset = y[rows] / signal[:, None]
        plus = _probed_tweedie(diffuse, bulk.centre + offset, noise)
        minus = _probed_tweedie(diffuse, bulk.centre - offset, noise)
        share = (1 + wanted[rows] / signal)[:, None] / 2

        # The gap between the two must close with the signal. Under a heavy tail it stays, and x0 jumps at s = 0.
        gap = largest(plus.value - minus.value)
        jump = np.where(gap > last_gap[rows] / 2, gap, 0)
        last_gap[rows] = gap
        return Estimate(
            share * plus.value + (1 - share) * minus.value, np.maximum(plus.error, minus.error) + jump
        )

    # The weights change by a factor of about e over this signal.
    first = 1 / (bulk.spread * (1 + largest(y)))
    return extrapolate(between, Steps(first, deep_enough=_DEPTH * first, target=wanted), x.shape[1])
