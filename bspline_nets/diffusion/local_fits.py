"""Each B-spline's coefficient and error, from a least-squares fit of the function on its own support."""

import math
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np
from numpy.polynomial import legendre

from .spline import Box, bernstein_pieces, distinct, grid_points, positions
from .targets import Target

_RIDGE = 0.01
_INSIDE = 2.0**-51  # a jump on the edge between two cells troubles neither
_VALUES_AT_ONCE = 2**21
_PILOT_VALUES = (
    2**15,
    2**18,
    2**20,
)  # the fewest samples of a whole level, by dimension, so narrow peaks are seen


class LevelFits:
    """Fits on one level of a box, computed when first asked for."""

    def __init__(self, target: Target, degree: int, box: Box) -> None:
        self.box, self._target, self._degree = box, target, degree
        self._shifts, self._fits = np.empty((0, target.d), np.int64), np.empty((0, 2))

    def __call__(self, shifts: np.ndarray) -> np.ndarray:
        """Rows of (coefficient, squared L2 error); an error that is only rounding counts as 0."""
        at = positions(shifts, self._shifts)
        new = shifts[at < 0]
        if len(new):
            at[at < 0] = len(self._shifts) + np.arange(len(new))
            chunk = max(1, 8 * _VALUES_AT_ONCE // (self._degree + 1) ** (2 * self._target.d))
            fits, order = np.empty((len(new), 2)), np.lexsort(new.T)  # so that a chunk's windows share cells
            for part in np.array_split(order, -(-len(new) // chunk)):
                fits[part] = self._fit(new[part])
            self._shifts, self._fits = np.vstack([self._shifts, new]), np.vstack([self._fits, fits])
        return self._fits[at]

    def _fit(self, shifts: np.ndarray) -> np.ndarray:
        (n, d), l, box = shifts.shape, self._degree, self.box
        spans = np.minimum(l + 1, np.subtract(box.hi, box.lo))
        corner = np.clip(shifts, box.lo, np.subtract(box.hi, spans))  # a window slides inside the box
        cells, inverse = distinct((corner[:, None] + grid_points([*map(np.arange, spans)])).reshape(-1, d))
        series, residual = self._project(cells)
        interleaved = [0, *(axis for a in range(d) for axis in (1 + a, 1 + d + a))]
        local = series[inverse].reshape(n, *spans, *(l + 1,) * d).transpose(interleaved).reshape(n, -1)

        left, singular, right = zip(*(_window(l, span) for span in spans), strict=True)
        components = _along_axes(local, [U.T for U in left])
        misfit = local - _along_axes(components, left)
        error = np.einsum("ij,ij->i", misfit, misfit) + residual[inverse].reshape(n, -1).sum(axis=1)
        energy = np.einsum("ij,ij->i", local, local)

        # B-splines that barely reach into the window are poorly determined. Where the fit is bad they would
        # swing wildly, so they are drawn towards the mean, in proportion to the unexplained variance.
        mean = series[inverse, 0].reshape(n, -1).mean(axis=1)
        variance = np.maximum(energy - spans.prod() * mean**2, 1e-14 * energy) + error
        ridge = _RIDGE * np.divide(error, variance, out=np.zeros(n), where=error > 0)[:, None]
        gains = reduce(np.kron, singular)
        constant = gains * reduce(np.kron, [V.sum(axis=0) for V in right])
        fitted = _along_axes((components - np.outer(mean, constant)) * gains / (gains**2 + ridge), right)
        fitted += mean[:, None]
        coefficient = fitted[
            np.arange(n), np.ravel_multi_index(tuple((shifts - corner + l).T), tuple(spans + l))
        ]

        # A negative coefficient is raised to 0, and only splitting all that overlap it can make up for that.
        norms = reduce(np.kron, [((V * s) ** 2).sum(axis=1) for s, V in zip(singular, right, strict=True)])
        error += np.minimum(fitted, 0) ** 2 @ norms
        return np.column_stack([coefficient, (error > 1e-27 * energy) * error / 2.0 ** (d * box.level)])

    def _project(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's orthonormal Legendre series, and the mean square that it leaves."""
        d, l, level = self._target.d, self._degree, self.box.level
        parts = max(1, int(_PILOT_VALUES[min(d, 3) - 1] ** (1 / d) / (l + 3) / 2 ** (level + 1)))
        nodes, weights = _composite_rule(l + 3, parts)
        basis = _legendre(nodes, l)
        offsets = np.clip(nodes / 2**level, _INSIDE, 2.0**-level - _INSIDE)
        grid = grid_points([offsets] * d)
        series, residual = [], []
        for chunk in np.array_split(cells, min(len(cells), 1 + len(cells) * len(grid) // _VALUES_AT_ONCE)):
            values = self._target((chunk[:, None] / 2**level + grid).reshape(-1, d)).reshape(len(chunk), -1)
            series.append(_along_axes(values, [basis.T * weights] * d))
            residual.append(
                _along_axes((values - _along_axes(series[-1], [basis] * d)) ** 2, [weights[None]] * d)
            )
        return np.vstack(series), np.vstack(residual)[:, 0]


def _along_axes(rows: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Apply the matrices' Kronecker product to each row."""
    n = len(rows)
    for matrix in reversed(matrices):
        rows = (rows.reshape(-1, matrix.shape[1]) @ matrix.T).reshape(n, -1, len(matrix)).transpose(0, 2, 1)
    return rows.reshape(n, -1)


def _composite_rule(count: int, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Lobatto on [0, 1]. Its end nodes notice a jump next to a cell's edge."""
    last = legendre.Legendre.basis(count - 1)
    nodes = np.concatenate([[-1], last.deriv().roots().real, [1]])
    weights = 1 / (count * (count - 1) * last(nodes) ** 2)
    return ((np.arange(parts)[:, None] + (1 + nodes) / 2) / parts).ravel(), np.tile(
        weights / weights.sum(), parts
    ) / parts


def _legendre(xi: np.ndarray, degree: int) -> np.ndarray:
    return legendre.legvander(2 * xi - 1, degree) * np.sqrt(2 * np.arange(degree + 1) + 1)


@cache
def _window(l: int, span: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The SVD of the map from the coefficients of the B-splines on ``span`` cells to their Legendre series."""
    xi, weights = _composite_rule(l + 3, 1)
    bernstein = np.array([math.comb(l, i) * xi**i * (1 - xi) ** (l - i) for i in range(l + 1)])
    pieces = bernstein_pieces(l) @ bernstein @ (weights[:, None] * _legendre(xi, l))
    design = np.zeros((span, l + 1, span + l))
    for cell in range(span):
        design[cell, :, cell : cell + l + 1] = pieces[::-1].T
    left, singular, right = np.linalg.svd(design.reshape(-1, span + l), full_matrices=False)
    return left, singular, right.T
