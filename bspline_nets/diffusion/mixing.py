"""Combine what the parts of a mixture say of a noisy point.

Given the point, each part has a *share*: the probability that x_0 came from it. The score and x0 are the means of the
parts' own, under those shares. A share's derivative is the share times the part's *gap* from the mean score. So a
slope is the mean of the parts' slopes, plus a covariance of the gaps.
"""

import numpy as np

from .predictions import Denoised
from .scales import Scales


class Mixing:
    """K parts at n points, from their log-terms (K, n), which include their weights, and their results (K, n, d)."""

    def __init__(self, log_terms: np.ndarray, parts: Denoised, x: np.ndarray, scales: Scales) -> None:
        self._shares = shares_of(log_terms)
        self._parts = parts
        self._x = x
        self._m = scales.m[:, None]
        self._sigma = scales.sigma[:, None]

    def denoised(self) -> Denoised:
        """Return the mixture's score and x0."""
        return Denoised(
            self._mean(self._parts.score), self._unless_noiseless(self._mean(self._parts.x0), self._x)
        )

    def slopes(self, part_slopes: Denoised, v: np.ndarray) -> Denoised:
        """Return the mixture's slopes along v (n, d), from those of the parts (K, n, d)."""
        gaps = self._gaps()
        with np.errstate(all="ignore"):  # a part without a share may have any values
            share_rates = (gaps.score * v).sum(axis=2, keepdims=True)
            score_slope = self._mean(part_slopes.score + gaps.score * share_rates)
            x0_slope = self._mean(part_slopes.x0 + gaps.x0 * share_rates)
        return Denoised(score_slope, self._unless_noiseless(x0_slope, v))

    def laplacian(self, part_laplacians: np.ndarray) -> np.ndarray:
        """Return the Laplacian (n,) of the mixture's log-density, from those of the parts (K, n)."""
        with np.errstate(all="ignore"):
            terms = part_laplacians + (self._gaps().score ** 2).sum(axis=2)
        return self._mean(terms[:, :, None])[:, 0]

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """Average values (K, n, d) under the shares."""
        shares = self._shares[:, :, None]
        return (shares * np.where(shares == 0, 0, values)).sum(axis=0)

    def _unless_noiseless(self, x0: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Put x / m where sigma is 0. That holds even where no part has any mass."""
        return np.divide(x, self._m, out=x0, where=self._sigma == 0)

    def _gaps(self) -> Denoised:
        """Return each part's results less the mixture's.

        By Tweedie's formula, sigma^2 times the gap of the score is m times the gap of x0. The subtraction of the
        smaller pair loses fewer digits, so it supplies both.
        """
        score = self._mean(self._parts.score)
        x0 = self._mean(self._parts.x0)
        variance = self._sigma**2
        with np.errstate(all="ignore"):
            score_gap = self._parts.score - score
            x0_gap = self._parts.x0 - x0
            score_is_smaller = variance * np.abs(score) <= self._m * np.abs(x0)
            score_is_smaller &= self._m > 0
            return Denoised(
                np.where(score_is_smaller, score_gap, x0_gap * (self._m / variance)),
                np.where(score_is_smaller, score_gap * (variance / self._m), x0_gap),
            )


def shares_of(log_terms: np.ndarray) -> np.ndarray:
    """Scale terms (K, n), given by their logs, to sum to 1 at each point. Where all are 0 they stay so."""
    top = log_terms.max(axis=0)
    terms = np.exp(log_terms - np.where(np.isneginf(top), 0, top))
    return terms / np.maximum(terms.sum(axis=0), 1)
