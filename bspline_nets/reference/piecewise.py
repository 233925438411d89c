"""Tensor-product piecewise polynomials, which are how the quadrature sees a spline or a user's function.

Each axis is cut into *cells*, and has a list of functions that are polynomials on every cell. A *block* is a linear
combination of products of such functions, one from each axis. On a cell, a polynomial is held as its Legendre series
in the variable that runs over [-1, 1] there. The *order* of a series is its number of terms.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial, legendre
from scipy import sparse

_COARSE_ORDER = 14  # On a panel one deviation wide, the Gaussian is a polynomial of this order, to rounding.


class Cells(NamedTuple):
    """The sorted dyadic cells ``[lo[c], hi[c]]`` of one axis, and the functions on them.

    On cell c, function ``first[c] + i`` has the Legendre series ``local[i]``, and all other functions vanish.
    """

    lo: np.ndarray
    hi: np.ndarray
    first: np.ndarray
    local: np.ndarray

    @classmethod
    def plain(cls, lo: np.ndarray, hi: np.ndarray, order: int) -> Cells:
        """Give each cell its own ``order`` functions, which are Legendre's polynomials on it."""
        return cls(lo, hi, first=order * np.arange(len(lo)), local=np.eye(order))


class Block:
    """The sum of ``coefficients[i_1, ..., i_d]`` times the product over the axes a of function i_a."""

    def __init__(self, axes: Sequence[Cells], coefficients: np.ndarray) -> None:
        self.axes = axes
        self.coefficients = np.ascontiguousarray(coefficients)
        self._coarse: dict[float, Block] = {}  # Only the latest is kept, as times come in order.

    def coarsened(self, width: float) -> Block:
        """Merge cells into panels of at most this width, along the axes where that makes the block cheaper.

        The result has the same integrals against polynomials of order `_COARSE_ORDER` on each panel. So a Gaussian
        whose deviation is at least ``width`` cannot tell the two blocks apart.
        """
        dyadic_width = 2.0 ** math.floor(math.log2(min(width, 1)))
        coarse = self._coarse.get(dyadic_width) or self._projected(dyadic_width)
        self._coarse = {dyadic_width: coarse}
        return coarse

    def _projected(self, width: float) -> Block:
        axes = []
        coefficients = self.coefficients
        for cells in self.axes:
            rows = coefficients.reshape(len(coefficients), -1)
            panels, panel_of_cell = _panels(cells, width)
            fewer_functions = len(panels.lo) * _COARSE_ORDER < len(rows)
            # With one axis the coefficients are few, and the work goes by the number of cells.
            far_fewer_cells = len(self.axes) == 1 and 2 * len(panels.lo) < len(cells.lo)
            if fewer_functions or far_fewer_cells:
                rows = _projection(cells, panels, panel_of_cell) @ rows
                axes.append(panels)
            else:
                axes.append(cells)
            # The finished axis goes last, which brings the next one to the front.
            coefficients = rows.T.reshape(*coefficients.shape[1:], -1)
        return Block(axes, coefficients)


class SqueezedBlock(Block):
    """A block whose axis a is shortened by ``factors[a] <= 1``, so that its cells need not be dyadic."""

    def __init__(self, block: Block, factors: np.ndarray) -> None:
        axes = [
            cells._replace(lo=factor * cells.lo, hi=factor * cells.hi)
            for cells, factor in zip(block.axes, factors, strict=True)
        ]
        super().__init__(axes, block.coefficients)
        self._block = block
        self._factors = factors

    def coarsened(self, width: float) -> Block:
        """Merge the cells while they are dyadic. Squeezing then leaves each panel within the width."""
        return SqueezedBlock(self._block.coarsened(width), self._factors)


def _panels(cells: Cells, width: float) -> tuple[Cells, np.ndarray]:
    """Return the dyadic panels that cover the cells, and the panel of each cell. A wider cell is its own panel."""
    widths = np.maximum(cells.hi - cells.lo, width)
    starts = np.floor(cells.lo / widths) * widths
    lo, first_cell, panel_of_cell = np.unique(starts, return_index=True, return_inverse=True)
    return Cells.plain(lo, lo + widths[first_cell], _COARSE_ORDER), panel_of_cell


def _projection(cells: Cells, panels: Cells, panel_of_cell: np.ndarray) -> sparse.csr_array:
    """Build the matrix that takes coefficients on the cells to those of the L2 projection on the panels.

    On [-1, 1], coefficient n of f is the integral of ``(n + 1/2) P_n f``. Each cell adds its part of that integral.
    """
    functions, order = cells.local.shape
    nodes, weights = legendre.leggauss((_COARSE_ORDER + order) // 2 + 1)  # This is exact for the products.

    # Place each cell's nodes in the variable of its panel.
    panel_width = (panels.hi - panels.lo)[panel_of_cell]
    share = (cells.hi - cells.lo) / panel_width
    start = 2 * (cells.lo - panels.lo[panel_of_cell]) / panel_width - 1
    nodes_in_panel = start[:, None] + share[:, None] * (1 + nodes)

    degrees = np.arange(_COARSE_ORDER)
    duals = legendre.legvander(nodes_in_panel, _COARSE_ORDER - 1) * (degrees + 0.5)
    weighted_functions = legendre.legval(nodes, cells.local.T) * weights
    entries = share[:, None, None] * (weighted_functions @ duals)  # Its axes are cell, function and degree.

    rows = panels.first[panel_of_cell][:, None, None] + degrees
    columns = cells.first[:, None, None] + np.arange(functions)[:, None]
    rows, columns = np.broadcast_arrays(rows, columns)
    return sparse.csr_array((entries.ravel(), (rows.ravel(), columns.ravel())))


def spline_block(
    degree: int,
    level: int,
    lo: Sequence[int],
    hi: Sequence[int],
    shifts: np.ndarray,
    coefficients: np.ndarray,
) -> Block:
    """Turn a sum of tensor-product B-splines of one level, cut to a box, into a block.

    The sum is that of ``coefficients[i] prod_a N(2^level y_a - shifts[i, a])`` over i, where N is the cardinal
    B-spline on ``[0, degree + 1]``.

    Parameters
    ----------
    degree
        The degree of N, which is the paper's l.
    level
        The knots are ``2^-level`` apart.
    lo, hi
        The box, as d integers each: the block is zero unless ``lo <= 2^level y <= hi``.
    shifts
        The integer shifts, of shape (N, d). They must be distinct, and each B-spline must meet the box.
    coefficients
        The coefficients, of shape (N,).

    Returns
    -------
    Block
        A summand for `diffused_density`.

    Raises
    ------
    ValueError
        If ``lo``, ``hi`` and ``shifts`` differ in their number of axes.

    Examples
    --------
    The hat function on [-1, 1] has two cells.

    >>> hat = spline_block(1, 0, [-1], [1], np.array([[-1]]), np.array([1.0]))
    >>> hat.axes[0].lo
    array([-1.,  0.])
    """
    local = _local_bsplines(degree)
    offsets = np.arange(degree + 1)
    axes = []
    indices = []
    shape = []
    for axis_shifts, start, end in zip(shifts.T, lo, hi, strict=True):
        # The B-spline with shift j covers the cells j to j + degree, where cell c is [c, c + 1] / 2^level.
        cells = np.unique(np.unique(axis_shifts)[:, None] + offsets)
        cells = cells[(start <= cells) & (cells < end)]
        functions = np.unique(cells[:, None] - offsets)
        first = np.searchsorted(functions, cells - degree)
        axes.append(Cells(cells / 2**level, (cells + 1) / 2**level, first, local))
        indices.append(np.searchsorted(functions, axis_shifts))
        shape.append(len(functions))
    dense = np.zeros(shape)
    dense[tuple(indices)] = coefficients
    return Block(axes, dense)


def _local_bsplines(degree: int) -> np.ndarray:
    """Return the Legendre series of the B-splines that meet a cell, a row for each, in the order of their shifts."""
    nodes, _ = legendre.leggauss(degree + 1)
    pieces = cardinal_pieces(degree).astype(float)[::-1]  # The leftmost B-spline shows its last piece.
    values = [Polynomial(piece, domain=[-1, 1], window=[0, 1])(nodes) for piece in pieces]
    return np.ascontiguousarray(legendre.legfit(nodes, np.transpose(values), degree).T)


@cache
def cardinal_pieces(l: int) -> np.ndarray:
    """Return the cardinal B-spline's pieces: row p holds the coefficients of ``N_l(p + u)`` in u.

    They are exact fractions, unlike SciPy's, and follow from Cox and de Boor's recurrence
    ``l N_l(x) = x N_(l-1)(x) + (l + 1 - x) N_(l-1)(x - 1)``.
    """
    if l == 0:
        return np.array([[Fraction(1)]])
    pieces = np.full((l + 1, l + 1), Fraction(0))
    for p, lower_piece in enumerate(cardinal_pieces(l - 1)):
        pieces[p] += np.convolve(lower_piece, [p, 1]) / l
        pieces[p + 1] += np.convolve(lower_piece, [l - p, -1]) / l
    return pieces
