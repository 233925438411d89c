"""A band's grid: samples of its patches, diffused in advance by the part tau_0 of the noise.

The samples become the coefficients of the Gaussians in `long_times`. A grid is sparse. It has points only near the
terms of its patches, so a narrow peak on a fine level does not cost a fine grid over the whole cube.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....diffusion.processes.preserving import unit_scales
from ....splines.basis import Patch, distinct, grid_points, neighbourhood
from ..recurrence import deviations
from .bands import Band, Layout

# Points are tried as far from the terms as the noise can carry this share of the least value that is kept. It is a
# margin, which costs only time, since the points that turn out too small are dropped.
_TAIL_SHARE = 1 / 4

# Points are searched for in tiles of this many along each axis. It is a choice: larger tiles make the search shorter,
# but give more points to evaluate and drop.
_TILE = 3


class Grid(NamedTuple):
    """The points (n, d) of a grid, as integer multiples of its spacing, and the values (n,) there."""

    indices: np.ndarray
    values: np.ndarray


def band_grid(layout: Layout, band: Band, eps: float) -> Grid:
    """Sample the band's share of the density of v at the noise tau_0, times its gain. Keep the values above eps."""
    density = layout.density
    tau_at_start = math.exp(band.start)
    spacing = layout.spacing * tau_at_start
    tau_0 = layout.tau_0 * tau_at_start

    margin = deviations(_TAIL_SHARE * eps / density.peak) * tau_0
    indices = _near_terms(band.gridded, density.degree, spacing, margin)
    near_cube = np.abs(indices).max(axis=1) * spacing <= 1 + margin
    indices = indices[near_cube]

    # The density of v is m^d times that of x, at x = m v.
    scales = unit_scales([math.log(tau_0)])
    (m,) = scales.m
    density_of_x = density.partial_pdf(band.gridded, m * spacing * indices, scales)
    values = layout.gain(band) * m**density.d * density_of_x
    kept = values > eps
    return Grid(indices[kept], values[kept])


def _near_terms(patches: Sequence[Patch], degree: int, spacing: float, margin: float) -> np.ndarray:
    """List the grid points (n, d) of every tile that may come within the margin of a term's support."""
    tile_width = spacing * _TILE
    half_support = (degree + 1) / 2
    tiles = []
    for patch in patches:
        cell = 2.0**-patch.box.level
        centres = (patch.shifts + half_support) * cell
        central_tiles, _ = distinct(np.floor(centres / tile_width).astype(np.int64))
        reach = math.ceil((half_support * cell + margin) / tile_width)
        tiles.append(neighbourhood(central_tiles, np.arange(-reach, reach + 1)))
    distinct_tiles, _ = distinct(np.vstack(tiles))

    d = distinct_tiles.shape[1]
    within_tile = grid_points([np.arange(_TILE)] * d)
    return (_TILE * distinct_tiles[:, None] + within_tile).reshape(-1, d)
