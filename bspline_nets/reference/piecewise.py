"""Tensor-product piecewise polynomials, as which the quadrature sees a spline or a user's function."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from .integrals import cardinal_pieces

_COARSE_ORDER = 14  # on a panel one deviation wide, the Gaussian is such a polynomial to rounding
_ORDER = 8
_FIRST_CELLS = 256, 16, 4, 2, 1, 1
_MOST_VALUES = 2**17, 2**20, 2**18, 2**20, 2**20, 2**20


class Cells(NamedTuple):
    """Sorted dyadic cells on one axis. On cell c, function ``first[c] + i`` has the Legendre series ``local[i]``."""

    lo: np.ndarray
    hi: np.ndarray
    first: np.ndarray
    local: np.ndarray

    @classmethod
    def plain(cls, lo: np.ndarray, hi: np.ndarray, order: int) -> "Cells":
        return cls(lo, hi, order * np.arange(len(lo)), np.eye(order))


class Block:
    """The sum of ``coefficients[i1, ..., id]`` times function i_a of each axis."""

    def __init__(self, axes: Sequence[Cells], coefficients: np.ndarray) -> None:
        self.axes, self.coefficients = axes, np.ascontiguousarray(coefficients)
        self._coarse: dict[float, Block] = {}  # only the latest, as times come in order

    def coarsened(self, width: float) -> "Block":
        """A cheaper block with the same moments on panels of at most this width, where there is one."""
        width = 2.0 ** math.floor(math.log2(min(width, 1)))
        coarse = self._coarse.get(width) or self._projected(width)
        self._coarse = {width: coarse}
        return coarse

    def _projected(self, width: float) -> "Block":
        axes, coefficients = [], self.coefficients
        for cells in self.axes:
            widths = np.maximum(cells.hi - cells.lo, width)
            lo, at, panel = np.unique(
                np.floor(cells.lo / widths) * widths, return_index=True, return_inverse=True
            )
            rows = coefficients.reshape(len(coefficients), -1)
            if len(lo) * _COARSE_ORDER < len(rows) or (len(self.axes) == 1 and 2 * len(lo) < len(cells.lo)):
                coarse = Cells.plain(lo, lo + widths[at], _COARSE_ORDER)
                cells, rows = coarse, _projection(cells, coarse, panel) @ rows
            axes.append(cells)
            coefficients = rows.T.reshape(*coefficients.shape[1:], -1)
        return Block(axes, coefficients)


def _projection(fine: Cells, coarse: Cells, panel: np.ndarray) -> sparse.csr_array:
    nodes, weights = legendre.leggauss((_COARSE_ORDER + fine.local.shape[1]) // 2 + 1)
    width = (coarse.hi - coarse.lo)[panel]
    share = (fine.hi - fine.lo) / width
    inside = (2 * (fine.lo - coarse.lo[panel]) / width - 1)[:, None] + share[:, None] * (1 + nodes)
    duals = legendre.legvander(inside, _COARSE_ORDER - 1) * (np.arange(_COARSE_ORDER) + 0.5)
    entries = share[:, None, None] * ((legendre.legval(nodes, fine.local.T) * weights) @ duals)
    rows = coarse.first[panel][:, None, None] + np.arange(_COARSE_ORDER)
    columns = fine.first[:, None, None] + np.arange(len(fine.local))[:, None]
    return sparse.csr_array(
        (entries.ravel(), tuple(index.ravel() for index in np.broadcast_arrays(rows, columns)))
    )


def spline_block(
    degree: int,
    level: int,
    lo: Sequence[int],
    hi: Sequence[int],
    shifts: np.ndarray,
    coefficients: np.ndarray,
) -> Block:
    """The sum of ``coefficients[i] prod_a N(2**level y_a - shifts[i, a])`` for ``lo <= 2**level y <= hi``."""
    on_cell = [
        np.polynomial.Polynomial(row, [-1, 1], [0, 1]) for row in cardinal_pieces(degree).astype(float)[::-1]
    ]
    nodes = legendre.leggauss(degree + 1)[0]
    local = legendre.legfit(nodes, np.transpose([piece(nodes) for piece in on_cell]), degree).T
    axes, indices, shape = [], [], []
    for column, start, end in zip(shifts.T, lo, hi, strict=True):
        cells = np.unique(np.unique(column)[:, None] + np.arange(degree + 1))
        cells = cells[(start <= cells) & (cells < end)]
        functions = np.unique(cells[:, None] - np.arange(degree + 1))
        first = np.searchsorted(functions, cells - degree)
        axes.append(Cells(cells / 2**level, (cells + 1) / 2**level, first, np.ascontiguousarray(local)))
        indices.append(np.searchsorted(functions, column))
        shape.append(len(functions))
    dense = np.zeros(shape)
    dense[tuple(indices)] = coefficients
    return Block(axes, dense)


def function_block(f: Callable[[np.ndarray], np.ndarray], d: int) -> tuple[Block, float]:
    """f on [-1, 1]^d scaled to mass 1, and an estimate of the L2 norm of what its cells do not resolve.

    Cells are halved along each axis until their Legendre series end in rounding or the samples run out, so
    kinks and jumps across an axis are resolved, and oblique ones only as far as the samples go.
    """
    nodes = (1 - np.cos(np.pi * np.arange(_ORDER) / (_ORDER - 1))) / 2
    to_series = np.linalg.inv(legendre.legvander(2 * nodes - 1, _ORDER - 1))
    edges = [np.linspace(-1, 1, _FIRST_CELLS[d - 1] + 1)] * d
    while True:
        # The end nodes stay just inside, so that a jump on an edge troubles neither cell.
        axes = [
            np.clip(e[:-1, None] + np.outer(np.diff(e), nodes), e[:-1, None] + 4e-16, e[1:, None] - 4e-16)
            for e in edges
        ]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        series = f(points.reshape(-1, d)).reshape(points.shape[:-1])
        for _ in range(d):
            series = np.moveaxis((series.reshape(-1, _ORDER) @ to_series.T).reshape(series.shape), -1, 0)
        volumes = np.ix_(*(np.outer(np.diff(e), 1 / (2 * np.arange(_ORDER) + 1)).ravel() for e in edges))
        energy, means = series**2, series[(slice(None, None, _ORDER),) * d]
        for volume, e in zip(volumes, edges, strict=True):
            energy, means = energy * volume, np.tensordot(np.diff(e), means, 1)
        tails = [
            np.moveaxis(energy, a, 0).reshape(len(e) - 1, _ORDER, -1)[:, -2:].sum(axis=(1, 2))
            for a, e in enumerate(edges)
        ]
        worst = max(tail.max() for tail in tails)
        split = [
            (tail > max(worst / 100, 1e-24 * energy.sum())) & (np.diff(e) > 1e-13)
            for tail, e in zip(tails, edges, strict=True)
        ]
        finer = [
            np.union1d(e, (e[:-1] + np.diff(e) / 2)[chosen]) for e, chosen in zip(edges, split, strict=True)
        ]
        if (
            not any(map(np.any, split))
            or np.prod([_ORDER * (len(e) - 1.0) for e in finer]) > _MOST_VALUES[d - 1]
        ):
            block = Block([Cells.plain(e[:-1], e[1:], _ORDER) for e in edges], series / means)
            return block, float(np.sqrt(sum(map(np.sum, tails))) / means)
        edges = finer
