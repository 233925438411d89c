"""A band's grid: samples of its patches, diffused in advance by the part tau_0 of the noise.

A sample times the volume of a grid cell is the *mass* at that point. The masses weigh the Gaussians of `long_times` and
`last_band`. A grid is sparse. It has points only near the terms of its patches, so a narrow peak on a fine level does
not cost a fine grid over the whole box.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....diffusion.processes.preserving import unit_scales
from ....diffusion.spline_density import SplineDensity
from ....splines.basis import Patch, distinct, grid_points
from ..recurrence import deviations
from .bands import Band, Layout

# The points that are left out may hold this share of (eps / K)^2 of the mass. Where they matter the pull is off by up
# to K, so they cost at most about the root of this share of eps.
_DROPPED_SHARE = 1 / 16

# Points are tried as far from the terms as the noise can carry this share of the least mass that is kept. It is a
# margin, which costs only time, since the points that turn out too small are dropped.
_TAIL_SHARE = 1 / 4

# Points are searched for in tiles of this many along each axis. It is a choice: larger tiles make the search shorter,
# but give more points to evaluate and drop.
_TILE = 3


class Grid(NamedTuple):
    """The points that have more than the least mass.

    Attributes
    ----------
    indices
        The points (n, d), in steps of the spacing from the centre of the spline's box.
    logs
        The log (n,) of each one's mass over the least mass. All are positive.
    log_least
        The log of the least mass. A table gives 0 for a point that is left out, which so has just that mass.
    """

    indices: np.ndarray
    logs: np.ndarray
    log_least: float


def band_grid(layout: Layout, band: Band) -> Grid:
    """Sample the band's share of the density of v at the noise tau_0."""
    density = layout.density
    d = density.d
    spacing = layout.spacing * math.exp(band.start)
    tau_0 = layout.tau_0 * math.exp(band.start)

    least = _least_mass(layout, band, spacing)
    most = min(1, density.peak * spacing**d)
    margin = deviations(_TAIL_SHARE * least / most) * tau_0
    indices = _near_terms(density, band.gridded, spacing, margin)
    near_box = np.abs(indices) * spacing <= np.ptp(density.box, axis=1) / 2 + margin
    indices = indices[near_box.all(axis=1)]

    # The density of v is m^d times that of x, at x = m v.
    scales = unit_scales([math.log(tau_0)])
    (m,) = scales.m
    points = density.box.mean(axis=1) + spacing * indices
    masses = density.partial_pdf(band.gridded, m * points, scales) * (m * spacing) ** d
    kept = masses > least
    return Grid(indices[kept], np.log(masses[kept] / least), math.log(least))


def _least_mass(layout: Layout, band: Band, spacing: float) -> float:
    """Find the mass that every point may be given, or be robbed of."""
    budget = layout.budget
    least = _DROPPED_SHARE * (budget.each / budget.K) ** 2 / layout.grid_size(band)
    if layout.is_alone and len(band.gridded) == len(layout.patches):
        return least
    # The least mass is spread everywhere, and must not outweigh the other parts of the density.
    return min(least, budget.floor * spacing**layout.density.d)


def _near_terms(
    density: SplineDensity, patches: Sequence[Patch], spacing: float, margin: float
) -> np.ndarray:
    """List the grid points (n, d) of every tile that may come within the margin of a term's support."""
    d = density.d
    tile_width = spacing * _TILE
    half_support = (density.degree + 1) / 2
    origin = density.placement.origin - density.box.mean(axis=1)
    tiles = []
    for patch in patches:
        cell = density.placement.unit / 2**patch.box.level
        centres = origin + (patch.shifts + half_support) * cell
        central_tiles, _ = distinct(np.floor(centres / tile_width).astype(np.int64))
        reach = np.ceil((half_support * cell + margin) / tile_width).astype(int)
        tiles.append(_widened(central_tiles, reach))
    distinct_tiles, _ = distinct(np.vstack(tiles))

    within_tile = grid_points([np.arange(_TILE)] * d)
    return (_TILE * distinct_tiles[:, None] + within_tile).reshape(-1, d)


def _widened(tiles: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """List the tiles that lie within reach (d,) of any of these, along each axis."""
    d = len(reach)
    for direction, steps in zip(np.eye(d, dtype=np.int64), reach, strict=True):
        moves = np.arange(-steps, steps + 1)[:, None] * direction
        tiles, _ = distinct((tiles[:, None] + moves).reshape(-1, d))
    return tiles
