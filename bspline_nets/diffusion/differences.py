"""Derivatives of the score and of x0, by central differences, for a density that has no closed form of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .bulk import Bulk, Diffuse
from .extrapolation import Estimate, Steps, extrapolate, largest
from .predictions import Denoised
from .scales import Scales
from .tweedie import ROUNDING

# This is relative to the derivative's size, plus the size that is usual for a law of that width.
_MOST_ERROR = 1e-6
# The noise smooths a law over a length sigma. Steps go down to this share of it.
_DEPTH_IN_NOISE = 1 / 64
# With less noise than this share of the law's width, they go down to that share, and further only while they disagree.
_DEPTH_IN_WIDTH = 1e-7
# Tweedie's formula gives x0's slope from the score's while the data makes up at least this share of the width.
_LEAST_SIGNAL = 1e-3


class _Field(NamedTuple):
    """A function to differentiate: from points and scales to values (n, d), and the usual size (n,) of those."""

    name: str
    values: Callable[[np.ndarray, Scales], np.ndarray]
    usual_size: np.ndarray


def slopes_by_differences(
    diffuse: Diffuse,
    denoise: Callable[[np.ndarray, Scales], Denoised],
    bulk: Bulk,
    x: np.ndarray,
    scales: Scales,
    v: np.ndarray,
) -> Denoised:
    """Differentiate the score and x0 along v (n, d), or raise a ValueError if that cannot be done accurately."""
    score_slope = _slope(_score_field(diffuse, bulk, scales), bulk, x, scales, v)
    sigma = scales.sigma[:, None]
    with np.errstate(all="ignore"):  # where m is 0 or tiny, the result is replaced below
        x0_slope = (v + sigma * (sigma * score_slope)) / scales.m[:, None]

    is_faint = np.broadcast_to(scales.m * bulk.spread < _LEAST_SIGNAL * scales.sigma, len(x))
    if is_faint.any():
        x0 = _Field("x0", lambda x, scales: denoise(x, scales).x0, np.array([bulk.spread]))
        x0_slope[is_faint] = _slope(x0, bulk, x[is_faint], scales.rows(is_faint), v[is_faint])
    return Denoised(score_slope, x0_slope)


def laplacian_by_differences(diffuse: Diffuse, bulk: Bulk, x: np.ndarray, scales: Scales) -> np.ndarray:
    """Sum the score's derivatives along the axes, or raise a ValueError if they cannot be found accurately."""
    score = _score_field(diffuse, bulk, scales)
    total = np.zeros(len(x))
    for axis in range(x.shape[1]):
        along_axis = np.zeros(x.shape)
        along_axis[:, axis] = 1
        total += _slope(score, bulk, x, scales, along_axis)[:, axis]
    return total


def _score_field(diffuse: Diffuse, bulk: Bulk, scales: Scales) -> _Field:
    return _Field("the score", lambda x, scales: diffuse(x, scales)[1], 1 / bulk.width(scales))


def _slope(field: _Field, bulk: Bulk, x: np.ndarray, scales: Scales, v: np.ndarray) -> np.ndarray:
    """Differentiate a field along v. The result is NaN where a point, its scales or its direction is not finite."""
    width = np.broadcast_to(bulk.width(scales), len(x))
    length = largest(v)
    slope = np.full(x.shape, np.nan)
    is_finite = np.isfinite(x).all(axis=1) & np.isfinite(width) & np.isfinite(length)
    slope[is_finite & (length == 0)] = 0

    rows = np.flatnonzero(is_finite & (length > 0))
    direction = v[rows] / length[rows, None]
    found = _unit_slope(field, x[rows], scales.rows(rows), direction, width[rows])
    usual_slope = (field.usual_size / width)[rows]
    failed = ~(found.error < _MOST_ERROR * (largest(found.value) + usual_slope))
    if failed.any():
        raise ValueError(
            f"differences cannot find the derivative of {field.name} to {_MOST_ERROR:g} at point {rows[failed][0]}, "
            f"where sigma = {scales.rows(rows[failed]).sigma[0]:.3g}: it has a jump there, or is inexact; use a "
            "later time, or give the class denoise_slopes and laplacian methods of its own"
        )
    slope[rows] = found.value * length[rows, None]
    return slope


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
        usual_size = np.broadcast_to(field.usual_size.min(), len(rows))
        misstep = largest(ahead - behind - 2 * move) / (2 * step)
        rounding = ROUNDING * (size + usual_size) / step + misstep * largest(slope)
        return Estimate(slope, np.where(misstep < 1 / 2, rounding, np.inf))

    first = 2 ** np.floor(np.log2(width / 2))  # a power of 2 is added to a coordinate without rounding
    deep_enough = np.maximum(_DEPTH_IN_NOISE * scales.sigma, _DEPTH_IN_WIDTH * width)
    return extrapolate(difference, Steps(first, deep_enough, target=np.zeros(len(x))), x.shape[1])
