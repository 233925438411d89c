"""Find where a function's mass is, before a spline is fitted to it.

The cube is cut into dyadic cells until a few samples describe the function in each. A cell is halved if its samples
are far from a polynomial. For a formula it is also halved if interval arithmetic allows a feature between them, so no
peak is too narrow. A callable gets many cells to start from instead.
"""

from typing import NamedTuple

import numpy as np

from .basis import Box, distinct, grid_points, positions
from .cells import FINEST_LEVEL, INSIDE, children, expanded, sampled
from .targets import Target

# A cell has six samples along each axis, which `formulas.roughness` counts on. They are compared with a polynomial of
# the highest degree that does not simply interpolate them.
_NODES = 6
_DEGREE = _NODES - 2

# The rest are choices that trade the narrowest feature that is found against the survey's time.
_NEGLIGIBLE = 1e-10  # the share of the mass that one cell may get wrong
# By dimension, the level on which a callable starts. docs/reference/densities.md gives the spacing of its first
# samples.
_CALLABLE_LEVELS = {1: 13, 2: 6, 3: 3, 4: 1, 5: 0, 6: 0}
_MOST_SAMPLES = {1: 2**19, 2: 2**22, 3: 2**22, 4: 2**23, 5: 2**23, 6: 2**24}
_SPENT_AT_ONCE = 1 / 8  # of the samples that are left, so that the worst cells can be followed far down
_CHECKED_CELLS_LOG2 = 12  # the grid on which the function is first checked has up to 2^12 cells


class _Leaves(NamedTuple):
    """The cells that are not halved, and what is known of each in units of mass.

    Attributes
    ----------
    levels, cells
        Of shapes (n,) and (n, d).
    masses
        The function's integral, as the samples give it.
    errors
        How far the function may be from the samples' polynomial.
    unseen
        What a formula could hide above or below all of the samples.
    """

    levels: np.ndarray
    cells: np.ndarray
    masses: np.ndarray
    errors: np.ndarray
    unseen: np.ndarray

    def replaced(self, rows: np.ndarray, others: _Leaves) -> _Leaves:
        """Remove some rows, and append other leaves."""
        kept = [np.delete(field, rows, axis=0) for field in self]
        return _Leaves(*map(np.concatenate, zip(kept, others, strict=True)))


class _Samples(NamedTuple):
    """For each cell, the samples' mean, their root mean square distance from a polynomial, and their extremes."""

    means: np.ndarray
    misfits: np.ndarray
    least: np.ndarray
    most: np.ndarray


class Survey:
    """A partition of the cube on whose cells the function is resolved.

    Attributes
    ----------
    target
        The function.
    first_level
        The level of the uniform grid that the survey started from.
    levels, cells
        The partition, of shapes (n,) and (n, d).
    masses, mass
        The function's integral over each cell, and over the cube.
    unseen
        The largest share of that mass which one cell of a formula could still hide.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        # The cells' own samples avoid these points, but the function must be valid there too.
        faces_and_dyadic_points = np.linspace(-1, 1, 2 ** (_CHECKED_CELLS_LOG2 // target.d) + 1)
        target(grid_points([faces_and_dyadic_points] * target.d))

        self.first_level = 0 if target.bounds else _CALLABLE_LEVELS[target.d]
        leaves = self._refined()
        self.levels = leaves.levels
        self.cells = leaves.cells
        self.masses = leaves.masses
        self.mass = float(leaves.masses.sum())
        self.unseen = min(1.0, float(leaves.unseen.max()) / (self.mass or 1))

    def split_cells(self, finer: dict[int, np.ndarray] | None = None) -> list[np.ndarray]:
        """List, for each level from 0 on, the cells (n, d) that are halved on the way to the partition.

        ``finer`` holds further cells by level, whose ancestors count as halved too.
        """
        finer = finer or {}
        no_cells = self.cells[:0]
        finest_level = max([self.levels.max(), *finer])
        split = [no_cells] * (finest_level + 1)
        for level in range(finest_level, 0, -1):
            present = np.vstack([split[level], self.cells[self.levels == level], finer.get(level, no_cells)])
            if len(present):
                split[level - 1], _ = distinct(present // 2)
        return split

    def refined_to(self, finer: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Halve cells until none is coarser than one of ``finer`` inside it. Return the levels and the cells."""
        cells = Box.cube(0, self.target.d).cells()
        levels = []
        leaves = []
        for level, split in enumerate(self.split_cells(finer)):
            whole = cells[positions(cells, split) < 0]
            levels.append(np.full(len(whole), level))
            leaves.append(whole)
            cells = children(split)
        return np.concatenate(levels), np.vstack(leaves)

    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centres (n, d) and the volumes (n,) of the cells that are finer than the first grid's."""
        chosen = self.levels > self.first_level
        sides = 2.0 ** -self.levels[chosen]
        centres = (self.cells[chosen] + 0.5) * sides[:, None]
        return centres, sides**self.target.d

    def _refined(self) -> _Leaves:
        """Halve the worst cells, round after round, until all are resolved or the samples are spent."""
        d = self.target.d
        cells = Box.cube(self.first_level, d).cells()
        leaves = self._examined(np.full(len(cells), self.first_level), cells)
        most_cells = _MOST_SAMPLES[d] // _NODES**d
        halvings_left = (most_cells - len(cells)) // 2**d
        while halvings_left > 0:
            doubtful = (leaves.errors > _NEGLIGIBLE * leaves.masses.sum()) & (leaves.levels < FINEST_LEVEL)
            if not doubtful.any():
                break
            worst_first = np.flatnonzero(doubtful)[np.argsort(-leaves.errors[doubtful], kind="stable")]
            worst = worst_first[: 1 + int(_SPENT_AT_ONCE * halvings_left)]
            halvings_left -= len(worst)
            halves = self._examined(np.repeat(leaves.levels[worst] + 1, 2**d), children(leaves.cells[worst]))
            leaves = leaves.replaced(worst, halves)
        return leaves

    def _examined(self, levels: np.ndarray, cells: np.ndarray) -> _Leaves:
        """Sample the cells and, for a formula, bound what lies between the samples."""
        d = self.target.d
        chunks = [_summary(values, d) for values in sampled(self.target, cells, levels, _NODES)]
        samples = _Samples(*np.hstack(chunks))
        sides = 2.0 ** -levels[:, None]

        rough = unseen = np.zeros(len(cells))
        if self.target.bounds:
            bounds = self.target.bounds(cells * sides + INSIDE, (cells + 1) * sides - INSIDE)
            rough = bounds.rough
            room_above = bounds.high - samples.most
            room_below = samples.least - np.maximum(bounds.low, 0)
            unseen = np.minimum(rough, np.maximum(room_above, room_below))
            # No interval bounds a pole. If it is integrable, its cell holds little, and hides about as much again.
            at_pole = ~np.isfinite(unseen) & (levels >= FINEST_LEVEL)
            unseen = np.where(at_pole, samples.means, unseen)

        volumes = sides[:, 0] ** d
        return _Leaves(
            levels,
            cells,
            masses=volumes * samples.means,
            errors=volumes * (samples.misfits + rough),
            unseen=volumes * unseen,
        )


def _summary(values: np.ndarray, d: int) -> _Samples:
    """Summarise each row of values that `sampled` gave."""
    most = values.max(axis=1)
    scale = np.where(most > 0, most, 1)  # so that no square overflows
    series, residuals = expanded(values / scale[:, None], d, _NODES, _DEGREE)
    return _Samples(
        means=scale * series[:, 0], misfits=scale * np.sqrt(residuals), least=values.min(axis=1), most=most
    )
