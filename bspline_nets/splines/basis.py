"""Sums of tensor-product B-splines, and the arrays of integer indices that describe them.

N_l is the cardinal B-spline of degree l, whose support is [0, l + 1]. The paper's basis function of *level* k and
*shift* j is

    M_(k,j)(x) = prod_a N_l(2^k x_a - j_a).

A *term* is such a function times a coefficient, and a *factor* is its B-spline along one axis. On level k, the *cell*
with the integer index i covers i <= 2^k x < i + 1 along each axis. A *piece* is the polynomial that a factor equals on
one cell. Shifts and cells are kept as the rows of integer arrays (n, d).
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..engine.hashing import distinct_rows

# A chosen limit. A fit's work grows like (degree + 1)^(2d), and the closed forms lose digits as the degree rises.
MOST_DEGREE = 7


class Box(NamedTuple):
    """The cells ``lo[a] <= 2**level * x[a] < hi[a]``. The cube's upper faces belong to the last cell."""

    level: int
    lo: tuple[int, ...]
    hi: tuple[int, ...]

    @classmethod
    def cube(cls, level: int, d: int) -> Box:
        """Describe [-1, 1]^d in the cells of a level."""
        return cls.centred(level, 2**level, d)

    @classmethod
    def centred(cls, level: int, half: int, d: int) -> Box:
        """Describe the box that has ``half`` cells on each side of 0, along each of d axes."""
        return cls(level, lo=(-half,) * d, hi=(half,) * d)

    @property
    def ends(self) -> np.ndarray:
        """The box's ends (d, 2) as values of x."""
        return np.column_stack([self.lo, self.hi]) / 2**self.level

    def finer(self) -> Box:
        """Describe the same region in the cells of the next level."""
        return Box(self.level + 1, tuple(2 * end for end in self.lo), tuple(2 * end for end in self.hi))

    def shifts(self, degree: int) -> np.ndarray:
        """List the shifts (n, d) of all B-splines that reach into the box, in lexicographic order."""
        return grid_points([np.arange(lo - degree, hi) for lo, hi in zip(self.lo, self.hi, strict=True)])

    def term_count(self, degree: int) -> int:
        """Count the B-splines that reach into the box, without listing them."""
        return math.prod(hi - lo + degree for lo, hi in zip(self.lo, self.hi, strict=True))

    def cells(self) -> np.ndarray:
        """List the box's cells (n, d), each of which is the support of one B-spline of degree 0."""
        return self.shifts(degree=0)

    def meets(self, shifts: np.ndarray, degree: int) -> np.ndarray:
        """Tell for each of the shifts (n, d) whether its B-spline reaches into the box."""
        along_each_axis = (shifts >= np.subtract(self.lo, degree)) & (shifts < self.hi)
        return np.logical_and.reduce(along_each_axis, axis=1)

    def holds(self, cells: np.ndarray) -> np.ndarray:
        """Tell for each of the cells (n, d) whether it lies in the box."""
        return self.meets(cells, degree=0)


class Patch(NamedTuple):
    """The sum of ``coefficients[i] * prod_a N(2**level * x[a] - shifts[i, a])`` inside a box, and 0 outside.

    The level is the box's. A spline is a list of patches, which share one degree.
    """

    box: Box
    shifts: np.ndarray
    coefficients: np.ndarray

    def positive(self) -> Patch:
        """Keep only the terms with positive coefficients, and put them in lexicographic order."""
        kept = np.flatnonzero(self.coefficients > 0)
        kept = kept[np.lexsort(self.shifts[kept].T[::-1])]
        return Patch(self.box, self.shifts[kept], self.coefficients[kept])

    def subdivided(self, degree: int) -> Patch:
        """Write the same function on the next level.

        The two-scale relation is ``N_l(u) = 2^-l sum_i binomial(l + 1, i) N_l(2u - i)``. The B-splines on its
        right are the *children* of the one on its left.
        """
        mask = np.array([math.comb(degree + 1, i) for i in range(degree + 2)]) / 2**degree
        shifts, coefficients = _convolved(2 * self.shifts, self.coefficients, np.arange(degree + 2), mask)
        box = self.box.finer()
        kept = box.meets(shifts, degree)
        return Patch(box, shifts[kept], coefficients[kept])

    def dense(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the distinct shifts along each axis, and the coefficients as an array with an axis for each."""
        by_axis = [np.unique(column, return_inverse=True) for column in self.shifts.T]
        shifts = [distinct_shifts for distinct_shifts, _ in by_axis]
        coefficients = np.zeros([len(along_axis) for along_axis in shifts], self.coefficients.dtype)
        coefficients[tuple(places for _, places in by_axis)] = self.coefficients
        return shifts, coefficients

    def cells_along(self, axis: int, degree: int) -> np.ndarray:
        """List in order the cells of the box along one axis that some term covers."""
        cells = np.unique(np.unique(self.shifts[:, axis])[:, None] + np.arange(degree + 1))
        return cells[(self.box.lo[axis] <= cells) & (cells < self.box.hi[axis])]

    def pieces(self, degree: int) -> np.ndarray:
        """Integrate each piece of each factor. The result is (terms, d, degree + 1), and 0 outside the box."""
        lo, hi = np.array(self.box.lo)[:, None], np.array(self.box.hi)[:, None]
        return piece_integrals(self.shifts, lo, hi, degree) / 2**self.box.level

    def masses(self, degree: int) -> np.ndarray:
        """Integrate each term over the box."""
        return self.coefficients * self.pieces(degree).sum(axis=2).prod(axis=1)


class Ruler(NamedTuple):
    """The factors of a patch along one axis: ``N(scale * x - shift)`` for increasing shifts, cut to cells lo to hi."""

    scale: float
    lo: int
    hi: int
    shifts: np.ndarray


def piece_integrals(
    shifts: np.ndarray, lo: np.ndarray | int, hi: np.ndarray | int, degree: int
) -> np.ndarray:
    """Integrate the pieces of B-splines on cells of side 1, along a new last axis. Those outside [lo, hi] get 0."""
    cells = shifts[..., None] + np.arange(degree + 1)
    # A polynomial's integral over [0, 1] is the mean of its Bernstein coefficients.
    return np.where((cells >= lo) & (cells < hi), bernstein_pieces(degree).mean(axis=1), 0.0)


def total_mass(patches: Sequence[Patch], degree: int) -> float:
    """Integrate the sum of the patches."""
    return float(sum(patch.masses(degree).sum() for patch in patches))


def upper_bound(patches: Sequence[Patch]) -> float:
    """Bound the sum of the patches. One level's B-splines sum to 1, so no patch exceeds its largest coefficient."""
    return sum(float(patch.coefficients.max()) for patch in patches)


def require_mass(mass: float) -> None:
    """Raise a ValueError unless a function of this mass can be scaled to a density."""
    if not 0 < mass < math.inf:
        raise ValueError(f"the mass on the box is {mass}, but a density needs a positive, finite one")


def bernstein_basis(xi: np.ndarray, degree: int) -> np.ndarray:
    """Evaluate ``B_i(xi) = binomial(degree, i) xi^i (1 - xi)^(degree - i)``, a row for each i."""
    return np.array([math.comb(degree, i) * xi**i * (1 - xi) ** (degree - i) for i in range(degree + 1)])


@cache
def bernstein_pieces(degree: int) -> np.ndarray:
    """Write the cardinal B-spline in the Bernstein basis. Row a holds its coefficients on [a, a + 1].

    None is negative, so sums of them do not cancel. They come from integrating
    ``N_l'(u) = N_(l-1)(u) - N_(l-1)(u - 1)`` exactly: an antiderivative's Bernstein coefficients are the running sums
    of the integrand's, divided by l.
    """
    pieces = [[Fraction(1)]]
    for l in range(1, degree + 1):
        zero = [Fraction(0)] * l
        lower_pieces = [zero, *pieces, zero]
        pieces = []
        value_at_knot = Fraction(0)
        for before, here in pairwise(lower_pieces):
            steps = [(a - b) / l for a, b in zip(here, before, strict=True)]
            piece = list(accumulate(steps, initial=value_at_knot))
            pieces.append(piece)
            value_at_knot = piece[-1]
    return np.array(pieces, float)


def cardinal(u: np.ndarray, degree: int) -> np.ndarray:
    """Evaluate the cardinal B-spline at an array of any shape. It is 0 outside [0, degree + 1)."""
    inside = (u >= 0) & (u < degree + 1)
    xi, cell = np.modf(u[inside])
    coefficients = bernstein_pieces(degree)[cell.astype(int)].T
    values = np.zeros(u.shape)
    values[inside] = sum(bernstein_basis(xi, degree) * coefficients)
    return values


def grid_points(axes: Sequence[np.ndarray]) -> np.ndarray:
    """List the points (n, d) of a tensor grid, in lexicographic order."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def gauss_panels(edges: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of a Gauss rule with ``count`` nodes between each two consecutive edges."""
    unit_nodes, unit_weights = np.polynomial.legendre.leggauss(count)
    widths = np.diff(edges)[:, None]
    nodes = edges[:-1, None] + widths * (1 + unit_nodes) / 2
    weights = widths * unit_weights / 2
    return nodes.ravel(), weights.ravel()


def distinct(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows of an integer array, in the order in which they appear, and where each row went."""
    first, inverse = distinct_rows(np.ascontiguousarray(indices, np.int64).view(np.int32))
    return indices[first], inverse


def positions(wanted: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Find the index of each wanted row in a table of distinct rows, or -1 if it is not there."""
    _, inverse = distinct(np.vstack([table, wanted]))
    found = inverse[len(table) :]
    return np.where(found < len(table), found, -1)


def neighbourhood(indices: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """List the distinct rows that arise from the given ones (n, d) by adding any of the offsets along each axis."""
    reached, _ = _convolved(indices, np.ones(len(indices)), offsets, np.ones(len(offsets)))
    return reached


def _convolved(
    indices: np.ndarray, values: np.ndarray, offsets: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Convolve a sparse array with the same mask along every axis, and return the new indices and values."""
    d = indices.shape[1]
    for direction in np.eye(d, dtype=np.int64):
        moved = indices[:, None] + offsets[:, None] * direction
        indices, inverse = distinct(moved.reshape(-1, d))
        values = np.bincount(inverse, np.outer(values, mask).ravel(), len(indices))
    return indices, values
