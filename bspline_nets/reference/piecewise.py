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
_MOST_VALUES = 2**17, 2**21, 2**21, 2**20, 2**20, 2**20
_NODES = (1 - np.cos(np.pi * np.arange(_ORDER) / (_ORDER - 1))) / 2
_TO_SERIES = np.linalg.inv(legendre.legvander(2 * _NODES - 1, _ORDER - 1))

Function = Callable[[np.ndarray], np.ndarray]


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


class Landmarks(NamedTuple):
    """Points (n, d) at which the cells must match the function, and the volume (n,) that each stands for."""

    points: np.ndarray
    volumes: np.ndarray


def function_block(f: Function, d: int, landmarks: Landmarks | None = None) -> tuple[Block, float]:
    """f on [-1, 1]^d scaled to mass 1, and an estimate of the L2 norm of what its cells do not resolve.

    Cells are halved along each axis until their Legendre series end in rounding or the samples run out, so
    kinks and jumps across an axis are resolved, and oblique ones only as far as the samples go. A cell is also halved
    if it misses f at a landmark, which is how a peak between its own samples is found.
    """
    edges = [np.linspace(-1, 1, _FIRST_CELLS[d - 1] + 1)] * d
    while True:
        points = np.stack(np.meshgrid(*(_nodes(e[:-1], e[1:]) for e in edges), indexing="ij"), axis=-1)
        series = f(points.reshape(-1, d)).reshape(points.shape[:-1])
        for _ in range(d):
            series = np.moveaxis((series.reshape(-1, _ORDER) @ _TO_SERIES.T).reshape(series.shape), -1, 0)
        volumes = np.ix_(*(np.outer(np.diff(e), 1 / (2 * np.arange(_ORDER) + 1)).ravel() for e in edges))
        energy, mass = series**2, series[(slice(None, None, _ORDER),) * d]
        for volume, e in zip(volumes, edges, strict=True):
            energy, mass = energy * volume, np.tensordot(np.diff(e), mass, 1)
        tails = [
            np.moveaxis(energy, a, 0).reshape(len(e) - 1, _ORDER, -1)[:, -2:].sum(axis=(1, 2))
            for a, e in enumerate(edges)
        ]
        if landmarks is not None and len(landmarks.points):
            tails = [np.maximum(tail, _missed(f, landmarks, a, edges[a])) for a, tail in enumerate(tails)]
        finer = _halved(edges, tails, floor=1e-24 * energy.sum(), most=_MOST_VALUES[d - 1])
        if finer is None:
            if not mass > 0:
                raise ValueError(
                    "the quadrature finds none of the function's mass; widen its narrowest feature"
                )
            block = Block([Cells.plain(e[:-1], e[1:], _ORDER) for e in edges], series / mass)
            return block, float(np.sqrt(sum(map(np.sum, tails))) / mass)
        edges = finer


def _nodes(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """A row for each cell. The end nodes stay just inside, so that a jump on an edge troubles neither cell."""
    lo, hi = lo[:, None], hi[:, None]
    return np.clip(lo + (hi - lo) * _NODES, lo + 4e-16, hi - 4e-16)


def _missed(f: Function, landmarks: Landmarks, axis: int, edges: np.ndarray) -> np.ndarray:
    """For each cell of an axis: the squared error of interpolating along it, summed over the landmarks in it."""
    along = landmarks.points[:, axis]
    cell = np.searchsorted(edges[1:-1], along, "right")
    lo, hi = edges[cell], edges[cell + 1]
    lines = np.repeat(landmarks.points[:, None], _ORDER + 1, axis=1)  # the last point of each is the landmark
    lines[:, :-1, axis] = _nodes(lo, hi)
    values = f(lines.reshape(-1, lines.shape[2])).reshape(len(lines), -1)
    polynomials = legendre.legvander(2 * (along - lo) / (hi - lo) - 1, _ORDER - 1)
    errors = np.einsum("ij,ij->i", values[:, :-1] @ _TO_SERIES.T, polynomials) - values[:, -1]
    return np.bincount(cell, landmarks.volumes * errors**2, len(edges) - 1)


def _halved(
    edges: list[np.ndarray], tails: list[np.ndarray], floor: float, most: int
) -> list[np.ndarray] | None:
    """The edges with the worst cells halved, or None if no cell needs that or the samples would be too many."""
    tails = [tail * (np.diff(e) > 1e-13) for tail, e in zip(tails, edges, strict=True)]
    threshold = max(floor, *(tail.max() / 100 for tail in tails))
    middles = [(e[:-1] + np.diff(e) / 2)[tail > threshold] for e, tail in zip(edges, tails, strict=True)]
    finer = [*map(np.union1d, edges, middles)]
    affordable = np.prod([_ORDER * (len(e) - 1.0) for e in finer]) <= most
    return finer if affordable and any(map(len, middles)) else None
