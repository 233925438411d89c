"""Derivatives of the score and of x0, by central differences, for a density that has no closed form of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..support.messages import point_text
from .bulk import Bulk, Diffuse
from .extrapolation import ROUNDING, Estimate, Steps, extrapolate, largest
from .predictions import Denoised
from .scales import Scales
from .tweedie import tweedie

# These errors are relative to the derivative's size, plus the size that is usual for a law of that width.
_GOOD_ERROR = 1e-9  # up to here, x0's slope is taken from the score's
_MOST_ERROR = 1e-6
# The noise smooths a law over a length sigma. Steps go down to this share of it.
_DEPTH_IN_NOISE = 1 / 64
# With less noise than this share of the law's width, they go down to that share, and further only while they disagree.
_DEPTH_IN_WIDTH = 1e-7
_LEAST_FLOAT = np.finfo(float).smallest_subnormal  # divides in place of m = 0, which would make 0 / 0


class _Field(NamedTuple):
    """A function to differentiate: from points and scales to values (n, d), and the usual size (n,) of those."""

    values: Callable[[np.ndarray, Scales], np.ndarray]
    usual_size: np.ndarray


class Differences:
    """The derivatives at points (n, d). Each method raises a ValueError if it cannot find them accurately.

    A result is NaN where a point, its scales or its direction is not finite.
    """

    def __init__(self, diffuse: Diffuse, bulk: Bulk, x: np.ndarray, scales: Scales) -> None:
        self._x = x
        self._scales = scales
        self._spread = np.full(len(x), bulk.spread)
        self._width = np.broadcast_to(bulk.width(scales), len(x))
        self._score = _Field(lambda x, scales: diffuse(x, scales)[1], 1 / self._width)

    def score_slope(self, v: np.ndarray) -> np.ndarray:
        """Differentiate the score along v (n, d)."""
        return self._accepted("the score", self._slope(self._score, v), largest(v) / self._width**2)

    def slopes(self, denoise: Callable[[np.ndarray, Scales], Denoised], v: np.ndarray) -> Denoised:
        """Differentiate the score and x0 along v (n, d)."""
        of_score = self._slope(self._score, v)
        score_slope = self._accepted("the score", of_score, largest(v) / self._width**2)

        # Tweedie's formula is linear, so it holds for slopes too. Where it cancels, x0 has differences of its own.
        of_x0 = tweedie(v, score_slope, self._scales)
        with np.errstate(all="ignore"):
            of_x0.error[:] += (
                of_score.error * self._scales.sigma**2 / np.maximum(self._scales.m, _LEAST_FLOAT)
            )
        usual_slope = largest(v) * self._spread / self._width
        cancels = of_x0.error > _GOOD_ERROR * usual_slope
        cancels &= ~(of_x0.error < _GOOD_ERROR * largest(of_x0.value))
        if cancels.any():
            x0 = _Field(lambda x, scales: denoise(x, scales).x0, self._spread)
            direct = self._slope(x0, v * cancels[:, None])
            of_x0.improve(np.flatnonzero(cancels), direct.rows(cancels))
        return Denoised(score_slope, self._accepted("x0", of_x0, usual_slope))

    def laplacian(self) -> np.ndarray:
        """Sum the score's derivatives along the axes."""
        total = Estimate(np.zeros((len(self._x), 1)), np.zeros(len(self._x)))
        sizes = np.zeros(len(self._x))
        for axis in range(self._x.shape[1]):
            along_axis = np.zeros(self._x.shape)
            along_axis[:, axis] = 1
            slope = self._slope(self._score, along_axis)
            total.value[:, 0] += slope.value[:, axis]
            total.error[:] += slope.error
            sizes += np.abs(slope.value[:, axis]) + 1 / self._width**2
        return self._accepted("the score", total, sizes)[:, 0]

    def _slope(self, field: _Field, v: np.ndarray) -> Estimate:
        """Differentiate a field along v. Where an input is not finite, the error is NaN too."""
        length = largest(v)
        is_finite = np.isfinite(self._x).all(axis=1) & np.isfinite(self._width) & np.isfinite(length)
        slope = Estimate(np.zeros(v.shape), np.zeros(len(v)))
        slope.value[~is_finite] = np.nan
        slope.error[~is_finite] = np.nan

        rows = np.flatnonzero(is_finite & (length > 0))
        found = _unit_slope(
            field._replace(usual_size=field.usual_size[rows]),
            self._x[rows],
            self._scales.rows(rows),
            direction=v[rows] / length[rows, None],
            width=self._width[rows],
        )
        slope.value[rows] = found.value * length[rows, None]
        slope.error[rows] = found.error * length[rows]
        return slope

    def _accepted(self, name: str, slope: Estimate, usual_slope: np.ndarray) -> np.ndarray:
        """Return the values, unless one has too large an error."""
        failed = np.isinf(slope.error) | (slope.error > _MOST_ERROR * (largest(slope.value) + usual_slope))
        if failed.any():
            raise ValueError(
                f"differences cannot find the derivative of {name} to {_MOST_ERROR:g} at "
                f"x = {point_text(self._x[failed][0])}, sigma = {self._scales.rows(failed).sigma[0]:.3g}: it has a "
                "jump there, or is inexact; use a later time, or give the class denoise_slopes and laplacian methods"
            )
        return slope.value


def _unit_slope(
    field: _Field, x: np.ndarray, scales: Scales, direction: np.ndarray, width: np.ndarray
) -> Estimate:
    """Extrapolate central differences along directions whose largest entry is 1 in size."""

    def difference(rows: np.ndarray, step: np.ndarray) -> Estimate:
        move = step[:, None] * direction[rows]
        ahead = x[rows] + move
        behind = x[rows] - move
        value_ahead = field.values(ahead, scales.rows(rows))
        value_behind = field.values(behind, scales.rows(rows))
        slope = (value_ahead - value_behind) / (2 * step[:, None])

        # Both the values and the points are rounded. A step that rounding has changed by half says nothing.
        size = np.maximum(largest(value_ahead), largest(value_behind))
        misstep = largest(ahead - behind - 2 * move) / (2 * step)
        rounding = ROUNDING * (size + field.usual_size[rows]) / step + misstep * largest(slope)
        return Estimate(slope, np.where(misstep < 1 / 2, rounding, np.inf))

    first = 2 ** np.floor(np.log2(width / 2))  # a power of 2 adds no bits to the steps
    deep_enough = np.maximum(_DEPTH_IN_NOISE * scales.sigma, _DEPTH_IN_WIDTH * width)
    return extrapolate(difference, Steps(first, deep_enough, target=np.zeros(len(x))), x.shape[1])
