"""Tests of how coordinates depend on each other: their correlations, grids over pairs, and parities of triples.

Each takes normal scores (d, n), as `findings` defines them, and compares them with those of the true points.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from ..support.compilation import kernel
from .partitions import total_variation

# Two coordinates that are tied more closely count as one, since ranks cannot resolve it.
_LARGEST_CORRELATION = 0.9999

# A pair's table has up to 8 by 8 cells, with this many points in each on average. The limits bound the time.
POINTS_PER_CELL = 50
_PAIR_BANDS = 2, 8
_MOST_PAIRS = 50_000
_MOST_PAIR_COUNTS = 5 * 10**8  # pairs times points
_SPARSE_CELLS = 1.17  # a cell that expects one or two points adds up to this much to G's mean, and not 1

_MOST_TRIPLES = 500_000


class Worst(NamedTuple):
    """A distance at its worst place, with a p-value that allows for all the places and may pass 1."""

    value: float
    p_value: float
    where: tuple[int, ...] = ()


def worst_table(found: np.ndarray, true: np.ndarray, places: np.ndarray) -> Worst:
    """Compare tables of counts (tables, cells), and give the TV of the one with the greatest likelihood ratio G.

    ``places`` has a row of coordinates for each table.
    """
    G = 2 * (_log_likelihoods(found) + _log_likelihoods(true) - _log_likelihoods(found + true))
    table = int(G.argmax())
    chance = special.chdtrc(found.shape[1] - 1, max(G[table], 0) / _SPARSE_CELLS)
    excess = found[table] / found[table].sum() - true[table] / true[table].sum()
    return Worst(total_variation(excess), float(len(G) * chance), tuple(places[table].tolist()))


def _log_likelihoods(counts: np.ndarray) -> np.ndarray:
    """Compute the log-likelihood of each row of counts under its own shares."""
    return special.xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum(axis=1)


class Correlations(NamedTuple):
    """The correlations r of all pairs of coordinates, in the order of ``numpy.triu_indices``.

    Attributes
    ----------
    r
        Of shape (pairs,).
    variances
        n times the variance of each ``arctanh(r)``. It is 1 for a normal law, and is never taken to be less.
    d, n
        The numbers of coordinates and of points.
    """

    r: np.ndarray
    variances: np.ndarray
    d: int
    n: int

    @classmethod
    def of(cls, scores: np.ndarray) -> Correlations:
        """Correlate normal scores (d, n). A point moves r by ``g_i g_j - r (g_i^2 + g_j^2) / 2``, over n."""
        d, n = scores.shape
        g = scores - scores.mean(axis=1, keepdims=True)
        deviations = g.std(axis=1, keepdims=True)
        np.divide(g, deviations, out=g, where=deviations > 0)  # a sampler may have collapsed to one value
        squares = g * g

        i, j = np.triu_indices(d, 1)
        r = np.clip((g @ g.T)[i, j] / n, -_LARGEST_CORRELATION, _LARGEST_CORRELATION)
        even = squares @ squares.T / n
        odd = (squares * g) @ g.T / n
        fourth_powers = even[i, i] + even[j, j]
        of_r = (1 + r**2 / 2) * even[i, j] - r * (odd[i, j] + odd[j, i]) + r**2 / 4 * fourth_powers
        return cls(r, np.maximum(1, of_r / (1 - r**2) ** 2), d, n)

    def worst_against(self, true: Correlations) -> Worst:
        """Find the pair whose correlation is the most standard errors from the true one."""
        # If either set holds a rare point that moves r far, that set's variance shows it.
        variances = np.maximum(self.variances, true.variances) * (1 / (self.n - 3) + 1 / true.n)
        sizes = np.abs(np.arctanh(self.r) - np.arctanh(true.r)) / np.sqrt(variances)
        pair = int(sizes.argmax())
        chance = 2 * special.stdtr(self.n - 2, -sizes[pair])
        where = tuple(int(indices[pair]) for indices in np.triu_indices(self.d, 1))
        return Worst(float(abs(self.r[pair] - true.r[pair])), float(len(sizes) * chance), where)


class PairTables:
    """Counts points in a grid over each pair of coordinates, whose bands share the true points equally.

    This shows a dependence that has no correlation, such as a checkerboard's. If the pairs are too many, only those
    whose indices are nearest are counted.
    """

    def __init__(self, true_scores: np.ndarray, n: int) -> None:
        first, second = np.triu_indices(len(true_scores), 1)
        nearest = np.argsort(second - first, kind="stable")[:_MOST_PAIRS]
        self._pairs = np.column_stack([first[nearest], second[nearest]])
        self._most_points = _MOST_PAIR_COUNTS // len(self._pairs)
        bands = int(np.clip(math.isqrt(min(n, self._most_points) // POINTS_PER_CELL), *_PAIR_BANDS))
        self._edges = special.ndtri(np.arange(1, bands) / bands)
        self._true = self._counts(true_scores)

    def worst(self, scores: np.ndarray) -> Worst:
        """Find the pair whose table is the most surely wrong."""
        return worst_table(self._counts(scores), self._true, self._pairs)

    def _counts(self, scores: np.ndarray) -> np.ndarray:
        used = scores[:, : self._most_points]
        bands = np.zeros(used.shape, np.uint8)
        for edge in self._edges:
            bands += used > edge
        return _count_pairs(bands, self._pairs, len(self._edges) + 1)


@kernel(nogil=True)
def _count_pairs(bands: np.ndarray, pairs: np.ndarray, band_count: int) -> np.ndarray:
    """Count the points in each cell of each pair's table, from their bands (d, n)."""
    counts = np.zeros((len(pairs), band_count * band_count), np.int64)
    for pair in range(len(pairs)):
        rows = bands[pairs[pair, 0]]
        columns = bands[pairs[pair, 1]]
        for point in range(len(rows)):
            counts[pair, band_count * rows[point] + columns[point]] += 1
    return counts


class Parities:
    """Counts the points at which an odd number of three coordinates is above its median.

    This shows a dependence among three that no two of them show. If the triples are too many, only those whose indices
    are nearest are counted.
    """

    def __init__(self, true_scores: np.ndarray) -> None:
        d = len(true_scores)
        widest = min(d - 1, max(2, math.isqrt(2 * _MOST_TRIPLES // d)))
        self._gaps = list(
            combinations(range(1, widest + 1), 2)
        )  # from a triple's first index to its other two
        self._triples = np.vstack([np.arange(d - far)[:, None] + [0, near, far] for near, far in self._gaps])
        self._true = self._counts(true_scores)

    def worst(self, scores: np.ndarray) -> Worst:
        """Find the triple whose share of odd points is the most surely wrong."""
        return worst_table(self._counts(scores), self._true, self._triples)

    def _counts(self, scores: np.ndarray) -> np.ndarray:
        """Count each triple's odd and even points. A word of 64 bits holds as many points."""
        n = scores.shape[1]
        is_above = np.pad(scores > 0, [(0, 0), (0, -n % 64)])
        words = np.packbits(is_above, axis=1).view(np.uint64)
        by_gaps = []
        for near, far in self._gaps:
            is_odd = words[:-far] ^ words[near : near - far] ^ words[far:]
            by_gaps.append(np.bitwise_count(is_odd).sum(axis=1, dtype=np.int64))
        odd = np.concatenate(by_gaps)
        return np.column_stack([odd, n - odd])
