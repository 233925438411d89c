"""p_t and its gradient for a whole density, by Gauss rules on the cells inside each point's window."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import legendre

from ..compilation import kernel
from .estimate import Estimate
from .piecewise import Block
from .scales import Beta, integral
from .window import residual

_REACH = 10.0  # deviations; p_t keeps its relative accuracy up to 7 from the support
_PANEL = 2.0
_NODES, _CHECK_NODES = 14, 12
_CHECKED_POINTS = 32


def diffused_density(blocks: Sequence[Block], x: np.ndarray, t: float, beta: Beta) -> Estimate:
    """p_t, then sigma times its gradient, as (n, 1 + d), for p_0 the sum of the blocks.

    The error is the largest change under a coarser rule, among the first points.
    """
    elapsed = float(integral(beta, np.array([t])).value[0])
    x = np.array(x, float, order="C")
    value, check = (
        np.zeros((len(x), 1 + x.shape[1])),
        np.zeros((min(len(x), _CHECKED_POINTS), 1 + x.shape[1])),
    )
    for block in blocks:
        axes, coefficients = block.coarsened(math.sqrt(math.expm1(2 * min(elapsed, 1))))
        local = np.zeros((len(axes), *np.max([cells.local.shape for cells in axes], axis=0)))
        for matrix, cells in zip(local, axes, strict=True):
            matrix[: len(cells.local), : cells.local.shape[1]] = cells.local
        cells_of_all = [np.concatenate(parts) for parts in list(zip(*axes, strict=True))[:3]]
        layout = np.array(
            [np.cumsum([len(cells.lo) for cells in axes]), [len(c.local) for c in axes], coefficients.shape]
        )
        for out, nodes in ((value, _NODES), (check, _CHECK_NODES)):
            rule = legendre.leggauss(nodes)
            _add_block(*cells_of_all, local, layout, coefficients.ravel(), x[: len(out)], elapsed, *rule, out)
    return Estimate(value, np.broadcast_to(np.abs(check - value[: len(check)]).max(initial=0), value.shape))


@kernel(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _add_block(
    lo: np.ndarray,
    hi: np.ndarray,
    first: np.ndarray,
    local: np.ndarray,
    layout: np.ndarray,
    coefficients: np.ndarray,
    x: np.ndarray,
    elapsed: float,
    nodes: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """``layout`` has a column for each axis: where its cells end, its functions on one cell, and all its functions."""
    d, m = x.shape[1], math.exp(-elapsed)
    sigma = math.sqrt(-math.expm1(-2 * elapsed))
    integrals = np.empty(
        (d, 2, layout[2].max())
    )  # of each function against the kernel, and against z times it
    moments = np.empty((2, local.shape[2]))
    begin, end, index = np.empty(d, np.int64), np.empty(d, np.int64), np.empty(d, np.int64)
    for i in range(len(x)):
        empty = False
        for a in range(d):
            start, stop = layout[0, a - 1] if a else 0, layout[0, a]
            left = start + np.searchsorted(hi[start:stop], (x[i, a] - _REACH * sigma) / m)
            right = start + np.searchsorted(lo[start:stop], (x[i, a] + _REACH * sigma) / m)
            if left >= right:
                empty = True
                break
            begin[a] = index[a] = first[left]
            end[a] = first[right - 1] + layout[1, a]
            integrals[a, :, begin[a] : end[a]] = 0.0
            for cell in range(left, right):
                _legendre_moments(lo[cell], hi[cell], x[i, a], elapsed, nodes, weights, moments)
                for function in range(layout[1, a]):
                    for n in range(local.shape[2]):
                        integrals[a, 0, first[cell] + function] += local[a, function, n] * moments[0, n]
                        integrals[a, 1, first[cell] + function] += local[a, function, n] * moments[1, n]
        while not empty:  # over the window's rows along the last axis
            row, plain, sloped = 0, 0.0, 0.0
            for a in range(d - 1):
                row = (row + index[a]) * layout[2, a + 1]
            for k in range(np.uint64(begin[-1]), np.uint64(end[-1])):
                plain += coefficients[np.uint64(row) + k] * integrals[d - 1, 0, k]
                sloped += coefficients[np.uint64(row) + k] * integrals[d - 1, 1, k]
            for output in range(d + 1):
                term = sloped if output == d else plain
                for a in range(d - 1):
                    term *= integrals[a, 1 if output == a + 1 else 0, index[a]]
                out[i, output] += term
            empty = True
            for a in range(d - 2, -1, -1):
                index[a] = index[a] + 1 if index[a] + 1 < end[a] else begin[a]
                if index[a] != begin[a]:
                    empty = False
                    break


@kernel(nogil=True, error_model="numpy")
def _legendre_moments(
    lo: float,
    hi: float,
    x: float,
    elapsed: float,
    nodes: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
) -> None:
    m, fall = math.exp(-elapsed), -math.expm1(-elapsed)
    sigma = math.sqrt(fall * (1 + m))
    z_lo, z_hi = residual(x, lo, m, fall) / sigma, residual(x, hi, m, fall) / sigma
    width = m * (hi - lo) / sigma
    start, span = 0.0, 1.0  # the part of the cell inside the window
    if width > _PANEL:
        start = max(0.0, (-_REACH - z_lo) / width)
        z_lo = max(z_lo, -_REACH)
        span = max(0.0, min(z_hi, _REACH) - z_lo) / width
    panels = 1 + int(span * width / _PANEL)
    moments[:] = 0.0
    for panel in range(panels):
        for node in range(len(nodes)):
            along = span * (panel + (1 + nodes[node]) / 2) / panels
            z, xi = z_lo + along * width, 2 * (start + along) - 1
            previous = 0.0
            current = (
                weights[node]
                * span
                * (hi - lo)
                / (2 * panels * sigma * math.sqrt(2 * math.pi))
                * math.exp(-z * z / 2)
            )
            for n in range(moments.shape[1]):
                moments[0, n] += current
                moments[1, n] += z * current
                previous, current = current, ((2 * n + 1) * xi * current - n * previous) * (1 / (n + 1))
