"""Approximate a function on the cube by a sum of at most N B-splines (Lemmas F.11 and B.4).

Lemma F.11 takes the cube as a whole. Lemma B.4 approximates a thin shell along the faces on its own, since the
density is smoother there. Its equation (41) approximates the shell's function on the whole cube, and subtracts that
again on the inner cube. Here the shell is cut into boxes instead, which gives the same kind of function without
negative coefficients. `splitting` chooses the terms on each box.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..formulas.roughness import Bounds
from ..support.arguments import integer, real, real_array
from .basis import MOST_DEGREE, Box, Patch, require_mass
from .cell_series import CellSeries
from .placement import Placement, checked_box, cube
from .splitting import Splitter
from .survey import Survey
from .targets import Function, Target
from .total_variation import total_variation

# A shell this thin starts on level 30, which leaves it ten more before `cells.FINEST_LEVEL`.
_THINNEST_SHELL = 1e-9


class Decomposition(NamedTuple):
    """A spline with at most ``budget`` terms, and its total variation distance from the function."""

    patches: list[Patch]
    budget: int
    error: float


class Decomposer:
    """Decomposes one function, for any number of terms. It keeps its fits, so each further budget costs less.

    Without ``boundary`` this is Lemma F.11. With it, it is Lemma B.4, and the shell's width is ``boundary`` rounded
    down to a power of two. The work is done on the cube, which ``placement`` maps to the user's box.
    """

    def __init__(
        self, survey: Survey, degree: int, boundary: float | None = None, placement: Placement | None = None
    ) -> None:
        self.survey = survey
        self.degree = degree
        d = survey.target.d
        self.placement = placement or Placement.on_cube(d)
        self._boxes = [Box.cube(0, d)] if boundary is None else _inner_cube_and_shell(d, boundary)
        if survey.target.pieces:  # B-splines that are cut to these boxes follow the jumps exactly
            self._boxes = list(survey.target.pieces)
        series = CellSeries(survey, degree)
        self._splitters = [Splitter(series, box) for box in self._boxes]

    @property
    def fewest_terms(self) -> int:
        """The number of B-splines on the coarsest level of all boxes."""
        return sum(box.term_count(self.degree) for box in self._boxes)

    def __call__(self, N: int) -> Decomposition:
        """Return the spline of at most N terms that is measured to be closest, of those that the boxes offer."""
        if self.fewest_terms > N:
            raise ValueError(
                f"the coarsest level already has {self.fewest_terms} terms of degree {self.degree}, "
                f"but N = {N}; raise N"
            )
        budgets = zip(self._splitters, self._shares(N), strict=True)
        offers_by_box = [list(splitter.offers(share)) for splitter, share in budgets]

        # Start from each box's last offer, and try its others with one box at a time.
        chosen = [offers[-1] for offers in offers_by_box]
        best = self._measured(chosen, N)
        for box, offers in enumerate(offers_by_box):
            for offer in offers[:-1]:
                trial = chosen.copy()
                trial[box] = offer
                found = self._measured(trial, N)
                if found.error < best.error:
                    chosen = trial
                    best = found
        return best

    def _shares(self, N: int) -> list[int]:
        """Divide N among the boxes. The inner cube gets half of the spare terms, and the slabs share the rest."""
        inner, *slabs = (box.term_count(self.degree) for box in self._boxes)
        if not slabs:
            return [N]
        spare = N - self.fewest_terms
        spare_a_slab = spare // (2 * len(slabs))
        return [inner + spare // 2, *(least + spare_a_slab for least in slabs)]

    def _measured(self, patches_by_box: list[list[Patch]], N: int) -> Decomposition:
        """Join the boxes' patches, scale them from mass 1 back to the function's, and measure their error."""
        patches = []
        for offer in patches_by_box:
            for patch in map(Patch.positive, offer):
                if len(patch.shifts):
                    patches.append(patch._replace(coefficients=patch.coefficients * self.survey.mass))
        return Decomposition(patches, N, total_variation(self.survey, patches, self.degree))


def decomposer_of(
    f: Function | str, d: int | None, degree: int, boundary: float | None = None, box: ArrayLike | None = None
) -> Decomposer:
    """Check the arguments of `SplineDensity.from_function`, and only then survey the function."""
    ends = real_array("box", (-1, 1) if box is None else box)
    if d is None and ends.ndim == 2:
        d = len(ends)
    target = Target.of(f, d)
    placement = Placement.of(cube(target.d), checked_box(ends, target.d))
    if not (placement.is_cube or target.fills_any_box):
        target = _pulled_back(target, placement)
    degree = integer("degree", degree, 0, MOST_DEGREE)
    if boundary is not None:
        boundary = real("boundary", boundary, _THINNEST_SHELL, 1)
    survey = Survey(target)
    require_mass(survey.mass)
    return Decomposer(survey, degree, boundary, placement)


def _pulled_back(target: Target, placement: Placement) -> Target:
    """Turn a function on the user's box into one on the cube."""
    bounds = target.bounds

    def bounds_on_cube(low: np.ndarray, high: np.ndarray) -> Bounds:
        assert bounds
        return bounds(placement.to_user(low), placement.to_user(high))

    return Target(lambda y: target(placement.to_user(y)), target.d, target.text, bounds and bounds_on_cube)


def _inner_cube_and_shell(d: int, width: float) -> list[Box]:
    """Tile the cube with an inner cube and 2d slabs, which are one cell thick and at most ``width``."""
    level = max(1, math.ceil(-math.log2(width)))
    n = 2**level
    cube = Box.cube(level, d)
    inner = Box(level, (1 - n,) * d, (n - 1,) * d)
    boxes = [inner]
    for a in range(d):
        for cell in (-n, n - 1):
            # Along the earlier axes a slab stops at the inner cube, since their own slabs hold the corners.
            lo = (*inner.lo[:a], cell, *cube.lo[a + 1 :])
            hi = (*inner.hi[:a], cell + 1, *cube.hi[a + 1 :])
            boxes.append(Box(level, lo, hi))
    return boxes
