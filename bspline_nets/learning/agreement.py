"""Compare a fitted law with the rows that it was fitted to, by their marginals and their correlations."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..diffusion.density import Density
from .rows import RESOLUTION, Rows
from .seeds import generator

_DRAWS = 8192
_MOST_ROWS = 16_384
# Gaps that chance explains: about four standard errors, times the root of the number of rows.
_MARGINAL_CHANCE = 1.8
_CORRELATION_CHANCE = 4.0
# Beyond chance, a law plainly disagrees at these gaps. Correlations must also be plainly apart on Fisher's scale.
_PLAIN_MARGINAL_GAP = 0.05
_PLAIN_CORRELATION_GAP = 0.05
_PLAIN_FISHER_GAP = 0.3
# At this share of a plain gap, it is worth trying another law.
_WORTH_REFINING = 0.25
# Rank correlations past this all stand for a thin curve, whose width they cannot measure.
_STRONGEST = 0.99
# A law cannot place mass more finely than this, so a shift by it does not count.
_SLACK = 100 * RESOLUTION


class Gap(NamedTuple):
    """One difference between a law and the rows, and what chance does not explain of it, over a plain gap."""

    size: float
    ratio: float
    description: str


class Agreement(NamedTuple):
    """The largest gap between distribution functions of a column, and between rank correlations of two."""

    marginal: Gap
    correlation: Gap

    @property
    def worst(self) -> Gap:
        return max(self, key=lambda gap: gap.ratio)

    @property
    def is_close(self) -> bool:
        return self.worst.ratio <= _WORTH_REFINING

    @property
    def plainly_fails(self) -> bool:
        return not self.worst.ratio <= 1


def compare(law: Density, rows: Rows) -> Agreement:
    """Measure the gaps on draws from the law, which must be on the rows' cube."""
    points, weights = rows.subset(_MOST_ROWS)
    draws = law.sample(_DRAWS, rng=generator("agreement"))
    chance = math.sqrt(1 / weights.sum() + 1 / _DRAWS)

    marginals = []
    for a, name in enumerate(rows.names):
        size = _marginal_gap(points[:, a], weights, draws[:, a])
        ratio = (size - _MARGINAL_CHANCE * chance) / _PLAIN_MARGINAL_GAP
        marginals.append(Gap(size, ratio, f"its distribution function of {name} is off by {size:.2g}"))

    correlations = [Gap(0.0, -math.inf, "")]  # for a single column
    of_rows = _rank_correlations(points, weights)
    of_law = _rank_correlations(draws, np.ones(_DRAWS))
    for a, b in combinations(range(rows.d), 2):
        seen, fitted = of_rows[a, b], of_law[a, b]
        # On Fisher's scale, chance is the same at every correlation.
        apart = np.ptp(np.arctanh(np.clip([seen, fitted], -_STRONGEST, _STRONGEST)))
        size = abs(seen - fitted)
        ratio = min(
            (size - chance) / _PLAIN_CORRELATION_GAP,
            (apart - _CORRELATION_CHANCE * chance) / _PLAIN_FISHER_GAP,
        )
        pair = f"{rows.names[a]} and {rows.names[b]}"
        description = f"it gives {pair} a rank correlation of {fitted:.3f}, where the data has {seen:.3f}"
        correlations.append(Gap(float(size), float(ratio), description))
    return Agreement(*(max(gaps, key=lambda gap: gap.ratio) for gaps in (marginals, correlations)))


def _marginal_gap(values: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> float:
    order = np.argsort(values)
    values = values[order]
    through = np.cumsum(weights[order]) / weights.sum()
    before = np.append(0, through[:-1])
    draws = np.sort(draws)
    too_few = through - np.searchsorted(draws, values + _SLACK) / len(draws)
    too_many = np.searchsorted(draws, values - _SLACK) / len(draws) - before
    return float(max(too_few.max(), too_many.max()))


def _rank_correlations(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Ranks, unlike the values themselves, are steady under heavy tails."""
    ranks = np.empty(points.T.shape)
    for rank, values in zip(ranks, points.T, strict=True):
        order = np.argsort(values)
        rank[order] = np.cumsum(weights[order]) - weights[order] / 2
    covariance = np.atleast_2d(np.cov(ranks, aweights=weights))
    deviations = np.sqrt(covariance.diagonal())
    return covariance / np.outer(deviations, deviations)
