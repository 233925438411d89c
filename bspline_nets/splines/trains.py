"""Tensor trains of B-splines: densities in many dimensions whose cost grows only as their number.

Each axis has a matrix of splines, its *core*, and the density is the product of the d cores, from left to right:

    p(x) = A_1(x_1) A_2(x_2) ... A_d(x_d).

The rows and columns of a core are *states*, and an entry that is not 0 is a *link* between two of them. The first core
has one row, and the last has one column. No coefficient is negative. So a train is a hidden Markov model, which walks
along one link of each core, and draws that axis's coordinate from the link's spline.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .basis import Patch, Ruler, piece_integrals
from .drawing import within_factors
from .placement import Placement


class Core(NamedTuple):
    """One axis of a train, in units of its own.

    Attributes
    ----------
    rulers
        The B-splines. There are several rulers if they lie on several levels.
    own_box
        The ends (lo, hi) of the axis.
    sources, targets
        The row and the column of each link, in lexicographic order.
    coefficients
        Of shape (B-splines, links).
    shape
        The numbers of rows and of columns.
    """

    rulers: list[Ruler]
    own_box: tuple[float, float]
    sources: np.ndarray
    targets: np.ndarray
    coefficients: np.ndarray
    shape: tuple[int, int]

    @property
    def scales(self) -> np.ndarray:
        """The scale of each B-spline's ruler."""
        return np.concatenate([np.full(len(ruler.shifts), ruler.scale) for ruler in self.rulers])

    def linking(self, sources: np.ndarray, targets: np.ndarray, coefficients: np.ndarray) -> Core:
        """Make a core of other links between the same B-splines. Its shape is the least that holds them."""
        shape = int(sources.max()) + 1, int(targets.max()) + 1
        return self._replace(sources=sources, targets=targets, coefficients=coefficients, shape=shape)

    def pieces(self, degree: int) -> np.ndarray:
        """Integrate each piece of each B-spline. The result is (B-splines, degree + 1)."""
        return np.vstack(
            [piece_integrals(ruler.shifts, ruler.lo, ruler.hi, degree) / ruler.scale for ruler in self.rulers]
        )

    def masses(self, degree: int) -> np.ndarray:
        """Integrate each B-spline of each link. The result has the shape of the coefficients."""
        return self.pieces(degree).sum(axis=1)[:, None] * self.coefficients


class Line(NamedTuple):
    """A spline in one dimension."""

    patches: Sequence[Patch]
    placement: Placement


def core_of_array(array: np.ndarray, degree: int) -> Core:
    """Read coefficients (rows, B-splines, columns) of B-splines with uniform knots."""
    rows, count, columns = array.shape
    cells = count - degree
    own_lo = _own_lo([cells])
    ruler = _ruler(cells, own_lo, lo=0, hi=cells, shifts=np.arange(-degree, cells))
    sources, targets = np.nonzero(array.any(axis=1))
    coefficients = array[sources, :, targets].T
    return Core([ruler], (own_lo, 1), sources, targets, coefficients, (rows, columns))


def core_of_lines(lines: Sequence[Line]) -> Core:
    """Make the core of a single row that holds splines on one interval, each of which keeps its mass.

    Patches with the same knots share their B-splines.
    """
    # A grid is a number of cells in the interval, and the cells to which a patch is cut. All count from the lower end.
    on_grid: dict[tuple[int, int, int], list[tuple[int, np.ndarray, np.ndarray]]] = {}
    for link, (patches, placement) in enumerate(lines):
        own_length = float(placement.own_hi[0] - placement.own_lo[0])
        for (level, (lo,), (hi,)), shifts, coefficients in patches:
            first_knot = round(placement.own_lo[0] * 2**level)
            grid = round(own_length * 2**level), lo - first_knot, hi - first_knot
            on_grid.setdefault(grid, []).append((link, shifts[:, 0] - first_knot, own_length * coefficients))

    own_lo = _own_lo([cells for cells, _, _ in on_grid])
    rulers = []
    blocks = []
    for (cells, lo, hi), parts in on_grid.items():
        all_shifts = np.unique(np.concatenate([shifts for _, shifts, _ in parts]))
        block = np.zeros((len(all_shifts), len(lines)))
        for link, shifts, coefficients in parts:
            block[np.searchsorted(all_shifts, shifts), link] += coefficients / (1 - own_lo)
        rulers.append(_ruler(cells, own_lo, lo, hi, all_shifts))
        blocks.append(block)
    links = np.arange(len(lines))
    return Core(rulers, (own_lo, 1), np.zeros_like(links), links, np.vstack(blocks), (1, len(lines)))


def _own_lo(cell_counts: Sequence[int]) -> int:
    """Choose an axis's own box: (-1, 1), which keeps all digits of a point near the middle, if 0 is then a knot."""
    return -1 if all(count % 2 == 0 for count in cell_counts) else 0


def _ruler(cells: int, own_lo: int, lo: int, hi: int, shifts: np.ndarray) -> Ruler:
    """Make a ruler from knots that count from the lower end of the axis, which has so many cells."""
    scale = cells // (1 - own_lo)
    first_knot = own_lo * scale
    return Ruler(float(scale), lo + first_knot, hi + first_knot, shifts + first_knot)


def normalised(cores: Sequence[Core], degree: int) -> list[Core]:
    """Scale the links so that those from each state have the mass 1 together. The train is then a density.

    It starts at the last core, and moves each state's mass into the links that lead to it. Those masses are kept as
    logarithms, since a product over many axes can leave float64's range.
    """
    result = []
    log_masses = np.zeros(1)  # of all paths onwards from each state
    for core in reversed(cores):
        sizes = core.coefficients.max(axis=0, initial=0)
        shapes = core._replace(coefficients=core.coefficients / np.where(sizes > 0, sizes, 1))
        with np.errstate(divide="ignore"):
            log_sizes = np.log(sizes) + log_masses[core.targets]
            of_links = log_sizes + np.log(shapes.masses(degree).sum(axis=0))
        log_masses = np.full(core.shape[0], -np.inf)
        np.logaddexp.at(log_masses, core.sources, of_links)

        kept = of_links > -np.inf
        if not kept.any():
            raise ValueError(
                "the cores' product is 0 everywhere, but a density needs a positive mass; check their zeros"
            )
        weights = np.exp(log_sizes[kept] - log_masses[core.sources[kept]])
        coefficients = shapes.coefficients[:, kept] * weights
        result.append(
            core._replace(sources=core.sources[kept], targets=core.targets[kept], coefficients=coefficients)
        )
    return result[::-1]


def marginal(cores: Sequence[Core], degree: int, axis: int) -> Core:
    """Return the single core of one axis's own law. The train must be normalised."""
    shares = np.ones(1)  # the probability of each state
    for core in cores[:axis]:
        of_links = shares[core.sources] * core.masses(degree).sum(axis=0)
        shares = np.bincount(core.targets, of_links, core.shape[1])
    core = cores[axis]
    only_link = np.zeros(1, np.int64)
    return core.linking(only_link, only_link, (core.coefficients @ shares[core.sources])[:, None])


def draw_from(cores: Sequence[Core], degree: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw n independent points (n, d) from a normalised train, in its own units."""
    columns = np.empty((len(cores), n))
    states = np.zeros(n, np.int64)
    for axis, core in enumerate(cores):
        # List the choices of a link and a B-spline, by state. Each state's choices fill one unit of their running sum.
        masses = core.masses(degree).T
        links, factors = np.nonzero(masses)
        ends = np.cumsum(masses[links, factors])
        first_choice = np.searchsorted(core.sources[links], np.arange(core.shape[0] + 1))
        starts = np.append(0, ends)[first_choice]
        chosen = np.searchsorted(ends, starts[states] + rng.random(n), "right")
        chosen = np.minimum(chosen, first_choice[states + 1] - 1)  # rounding may leave a state's sum below 1

        factor = factors[chosen]
        shifts = np.concatenate([ruler.shifts for ruler in core.rulers])
        columns[axis] = (
            within_factors(shifts[factor], core.pieces(degree)[factor], degree, rng) / core.scales[factor]
        )
        states = core.targets[links[chosen]]
    return np.ascontiguousarray(columns.T)
