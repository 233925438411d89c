"""Count rows in bins on the cube, which is all that a spline fit sees of them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .knots import graded
from .rows import Rows
from .stretching import Stretch, find_foci

# Along an axis, in one, two and three dimensions.
_USUAL_BINS = 2**13, 2**7, 2**5
_MOST_BINS = 2**13, 2**9, 2**6
# A ladder of fits on more than the usual bins is slow, so only a table this large gets them.
_ROWS_FOR_MORE_BINS = 100_000
_BINS_IN_A_PEAK = 24, 6, 3
_FEWEST_STRETCHED_BINS = 2**11
_ROUNDING_FADES = 0.3  # the width that is lost for each unit of distance from a heap
_SPARSE = 0.1  # a normal law fills 0.17 of its square
_ROWS_FOR_QUARTILES = 4096


class Histogram(NamedTuple):
    """The weight of the rows in each of ``bins ** d`` bins.

    Attributes
    ----------
    rounding
        For each axis, the width over which the rows near each bin were spread, in bins.
    edges
        Of the bins along an axis. They are evenly spaced unless there is a ``stretch``.
    resolves
        Whether the bins are fine enough for the bulk of the rows.
    """

    counts: np.ndarray
    rounding: list[np.ndarray]
    edges: np.ndarray
    stretch: Stretch | None
    resolves: bool

    @property
    def is_sparse(self) -> bool:
        """Whether the rows keep to a small part of the cube, as measured by their entropy."""
        entropy = special.entr(self.counts / self.counts.sum()).sum()
        return math.exp(entropy) < _SPARSE * self.counts.size

    def log_densities(self, masses: np.ndarray, points: np.ndarray) -> np.ndarray:
        """At the points (n, d), of the law that spreads these masses evenly in the bins."""
        cells = [_cells(column, self.edges, self.stretch) for column in points.T]
        log_volumes = np.log(np.diff(self.edges)[cells]).sum(axis=0)
        return np.log(masses[tuple(cells)]) - log_volumes


def histogram(rows: Rows, adaptive: bool) -> Histogram:
    """As many bins as the rows need, within limits.

    ``adaptive`` says that the data will choose the knots. One column's bins may then crowd around narrow features.
    """
    d = rows.d
    stretch = None
    if d == 1 and adaptive:
        foci, peak = find_foci(rows)
        stretch = Stretch.around(foci) if foci else None
    else:
        quartiles = np.quantile(rows.subset(_ROWS_FOR_QUARTILES)[0], [0.25, 0.75], axis=0)
        peak = np.ptp(quartiles, axis=0).min() / 2
    needed = _BINS_IN_A_PEAK[d - 1] / max(peak, np.finfo(float).eps)
    usual = min(8 * rows.count ** (1 / (d + 1)), _USUAL_BINS[d - 1])
    wanted = max(needed, usual, _FEWEST_STRETCHED_BINS if stretch else 0)
    most = _USUAL_BINS if adaptive and rows.count < _ROWS_FOR_MORE_BINS else _MOST_BINS
    bins = min(2 ** math.ceil(math.log2(wanted)), most[d - 1])
    edges = np.linspace(-1, 1, bins + 1) if stretch is None else stretch.edges(bins)

    cells = [_cells(column, edges, stretch) for column in rows.points.T]
    counts = np.bincount(np.ravel_multi_index(cells, (bins,) * d), rows.weights, bins**d)
    rounding = [_rounding_in_bins(*pair, edges) for pair in zip(cells, rows.rounding, strict=True)]
    resolves = stretch is not None or needed <= bins
    return Histogram(counts.reshape((bins,) * d).astype(float), rounding, edges, stretch, resolves)


def _cells(values: np.ndarray, edges: np.ndarray, stretch: Stretch | None) -> np.ndarray:
    bins = len(edges) - 1
    cells = (
        ((values + 1) * (bins / 2)).astype(np.int64)
        if stretch is None
        else np.searchsorted(edges[1:], values)
    )
    return np.minimum(cells, bins - 1, out=cells)


def _rounding_in_bins(cells: np.ndarray, widths: np.ndarray | None, edges: np.ndarray) -> np.ndarray:
    """The coarsest rounding in or near each bin. Between heaps, the rows' own says too little."""
    bins = len(edges) - 1
    if widths is None:
        return np.zeros(bins)
    rows = np.maximum(np.bincount(cells, minlength=bins), 1)
    typical = np.sqrt(np.bincount(cells, widths**2, bins) / rows)
    return -graded(-typical, _ROUNDING_FADES * edges[1:]) / np.diff(edges)
