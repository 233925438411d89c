"""Measure the total variation distance from a spline to the function that it approximates.

The distance is half of the integral of their difference's magnitude, once each is scaled to mass 1. It is integrated
by random points, in cells that follow both the function's features and the spline's knots.
"""

import math
from collections.abc import Sequence

import numpy as np

from .basis import Patch, neighbourhood, total_mass
from .diffused.kernel import undiffused_values
from .diffused.terms import Terms
from .placement import Placement
from .survey import Survey

# In all, unless there are more cells than that; it trades the measurement's noise against its time.
_POINTS = 2**15


def total_variation(survey: Survey, patches: Sequence[Patch], degree: int) -> float:
    """Measure the distance between the surveyed function and the sum of the patches. It is 1 if they have no mass."""
    mass = total_mass(patches, degree)
    if not mass > 0:
        return 1.0
    levels, cells = survey.refined_to(_support_cells(patches, degree))
    sides = 2.0**-levels
    x = _points_in(cells, sides)

    spline = undiffused_values(Terms.of(patches, degree, Placement.on_cube(survey.target.d)), x) / mass
    function = survey.target(x) / survey.mass
    mean_gaps = np.abs(spline - function).reshape(len(cells), -1).mean(axis=1)
    volumes = sides**survey.target.d
    return min(1.0, float(volumes @ mean_gaps) / 2)


def _support_cells(patches: Sequence[Patch], degree: int) -> dict[int, np.ndarray]:
    """List, for each level, the cells (n, d) on which a term of that level is not 0."""
    by_level: dict[int, list[np.ndarray]] = {}
    for patch in patches:
        cells = neighbourhood(patch.shifts, np.arange(degree + 1))
        by_level.setdefault(patch.box.level, []).append(cells[patch.box.holds(cells)])
    return {level: np.vstack(groups) for level, groups in by_level.items()}


def _points_in(cells: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Draw equally many points in each cell, one cell after the other. The seed is fixed, so that a result repeats."""
    n, d = cells.shape
    count = math.ceil(_POINTS / n)
    within_cell = np.random.default_rng(0).random((n, count, d))
    within_cell[..., 0] = (np.arange(count) + within_cell[..., 0]) / count  # stratified along one axis
    return ((cells[:, None] + within_cell) * sides[:, None, None]).reshape(-1, d)
