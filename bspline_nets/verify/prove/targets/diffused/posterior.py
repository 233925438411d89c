"""The moments of a law that is weighted by a Gaussian factor, in float64 with proved errors.

The law comes in blocks. Block j holds the points ``v = 2 j + s``, for s in [-1, 1]. The weight on it is

    exp(alpha v - beta v^2) = exp(2 j alpha - 4 j^2 beta) * exp(b s - beta s^2),    where b = alpha - 4 j beta.

The first factor is one ball. The second has a quick Taylor series, since a block is no wider than the noise. So the
block's moments in s give the integrals, with no error function and no cancellation between blocks.
"""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from flint import arb
from numpy.lib.stride_tricks import sliding_window_view

from .laws import MOMENTS, Block
from .rounded import UNDERFLOW, exp_above

_TERMS = 48  # of the series in s
MOST_POWERS = MOMENTS - _TERMS + 1
"""So many moments of the weighted law can be had."""

# Alpha, beta and the pivot are multiples of this. With these limits on them and on j, b and 2 j - pivot are exact.
_GRID = 2.0**-32
LARGEST_TILT = 2**9
MOST_BLOCKS = 2**8

# A term of a moment passes through these roundings, at most: 2 * 48 in its power of b, 2 * 24 in that of beta, 49 in
# the series' product, 49 in the sum against the block's moments and 2 in those moments, 3 in the block's weight,
# 24 + 27 in the move to the pivot, and 256 in the sum over blocks. That is 554, and this allows for 1,024.
_ROUNDING = 2.0**-43

# The series' terms are summed in size by exp(|b| r + beta r^2) at any radius r. So those left out add up to at most
# that, over r^_TERMS. This r suits the |b| of the blocks that matter.
_RADIUS = 4


class Posterior(NamedTuple):
    """The integrals of ``(v - pivot)^k exp(alpha v - beta v^2)`` against the law, divided by ``scale``.

    Attributes
    ----------
    pivot
        A float near the weighted law's mean.
    scale
        A positive ball that makes the integral for k = 0 about 1.
    moments, errors
        The integrals over each block (blocks, powers), and bounds on their errors. The bounds also cover the rounding
        of a sum over the blocks.
    reaches
        The largest ``|v - pivot|`` on each block (blocks,).
    """

    pivot: float
    scale: arb
    moments: np.ndarray
    errors: np.ndarray
    reaches: np.ndarray

    @classmethod
    def of(cls, blocks: Mapping[int, Block], alpha: float, beta: float, powers: int) -> Posterior:
        """Integrate over the blocks, which are given by j. Alpha and beta come from `on_grid`, and beta >= 0."""
        centres = 2.0 * np.array(list(blocks))
        heights = [block.mass * (2 * j * (arb(alpha) - 2 * j * beta)).exp() for j, block in blocks.items()]
        scale = sum(heights, arb(0))
        weights = np.array([float(height / scale) for height in heights])

        b = alpha - 2 * beta * centres
        of_blocks = np.array([block.moments for block in blocks.values()])
        windows = sliding_window_view(of_blocks, _TERMS, axis=1)[:, :powers]
        in_s = np.einsum("jkn,jn->jk", windows, _series(b, beta)) * weights[:, None]

        # No mean of s^k exceeds 1. So these bound the error of every moment in s, and any rounding still to come.
        rounding = _ROUNDING * exp_above(abs(b) + beta)
        left_out = 2 * exp_above(_RADIUS * abs(b) + _RADIUS**2 * beta) / _RADIUS**_TERMS
        errors = (weights + UNDERFLOW) * (rounding + left_out) + UNDERFLOW

        mean = (in_s[:, 1] + centres * in_s[:, 0]).sum() / in_s[:, 0].sum()
        pivot = on_grid(float(np.clip(np.nan_to_num(mean), -1, 2 * MOST_BLOCKS)))
        reaches = abs(centres - pivot) + 1
        moments = _moved(in_s, centres - pivot)
        return cls(pivot, scale, moments, errors[:, None] * np.vander(reaches, powers, True), reaches)


def on_grid(number: float) -> float:
    """Round a number to the grid on which `Posterior.of` adds exactly."""
    return round(number / _GRID) * _GRID


def _series(b: np.ndarray, beta: float) -> np.ndarray:
    """Give the Taylor coefficients (blocks, _TERMS) of exp(b s - beta s^2)."""
    of_b = np.ones((len(b), _TERMS))
    of_b[:, 1:] = np.cumprod(b[:, None] / np.arange(1, _TERMS), axis=1)

    # Row i of the matrix is the series of exp(-beta s^2), moved i places to the right.
    padded = np.zeros(2 * _TERMS - 1)
    padded[_TERMS - 1] = 1
    padded[_TERMS + 1 :: 2] = np.cumprod(-beta / np.arange(1, _TERMS // 2))
    return of_b @ sliding_window_view(padded, _TERMS)[::-1]


def _moved(in_s: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Turn each block's moments of s into those of ``s + shift``, by the binomial theorem."""
    binomials, gaps = _binomials(in_s.shape[1])
    powers = np.vander(shifts, len(gaps), True)
    return np.einsum("jki,ji->jk", powers[:, gaps] * binomials, in_s)


@cache
def _binomials(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Tabulate binomial(k, i) and max(k - i, 0)."""
    binomials = np.array([[math.comb(k, i) for i in range(count)] for k in range(count)], float)
    return binomials, np.maximum(np.subtract.outer(np.arange(count), np.arange(count)), 0)
