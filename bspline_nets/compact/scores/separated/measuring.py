"""Measure a finished network's error in L2(p_t), at points and times that its fit has not seen.

The integral is taken by importance sampling. Exact draws would seldom reach the tails and the jumps, where an error
tends to gather. So most points are spread over the grid's cells, which crowd at those places, and the others are exact
draws, which find any mass that the grid has missed.
"""

import math
from typing import NamedTuple

import numpy as np

from ....diffusion.density import Density
from ....diffusion.scales import Scales
from ...separation.grid import Grid
from .coordinates import Coordinates

# The cells get their points in proportion to these powers of their mass, a third for each.
_POWERS_OF_MASS = 1, 1 / 2, 1 / 4
_DRAWN_SHARE = 1 / 8


class Rule(NamedTuple):
    """Points x (n, d), and the density (n,) from which they were spread, apart from the exact draws among them."""

    x: np.ndarray
    spread: np.ndarray

    def integral(self, values: np.ndarray, p: np.ndarray) -> float:
        """Integrate values (n,) against the law whose density at the points is p."""
        weights = p / (_DRAWN_SHARE * p + (1 - _DRAWN_SHARE) * self.spread + np.finfo(float).tiny)
        return float(weights @ values / weights.sum())


def rule_at(
    law: Density, coordinates: Coordinates, grid: Grid, t: float, count: int, rng: np.random.Generator
) -> Rule:
    """Make a rule of this many points for integrals against the law at one time."""
    scales = coordinates.process.scales(np.array([t]))
    *in_space, in_time = grid.axes
    # Each node stands for the box that reaches halfway to its neighbours.
    borders = [np.concatenate([axis.nodes[:1], axis.middles(), axis.nodes[-1:]]) for axis in in_space]
    before = int(in_time.cell_of(np.array(t)))
    masses = grid.weights[..., before : before + 2].sum(axis=-1)
    chances = np.mean([masses**power / (masses**power).sum() for power in _POWERS_OF_MASS], axis=0)

    n_drawn = round(_DRAWN_SHARE * count)
    levels = (np.arange(count - n_drawn) + rng.random(count - n_drawn)) / (count - n_drawn)
    reached = np.cumsum(chances)
    flat = np.searchsorted(reached[:-1], levels)
    # A level also says where in its box a point lies along the last axis. In one dimension that spreads them evenly.
    within = rng.random((len(in_space), len(levels)))
    within[-1] = (reached[flat] - levels) / chances.ravel()[flat]
    boxes = np.unravel_index(flat, chances.shape)
    y = np.column_stack([own[i] + share * np.diff(own)[i] for own, i, share in zip(borders, boxes, within, strict=True)])
    x = np.vstack([coordinates.to_x(y, scales), law.draw_diffused(n_drawn, scales, rng)])
    return Rule(x, _spread_density(coordinates, scales, x, borders, chances))


def _spread_density(
    coordinates: Coordinates, scales: Scales, x: np.ndarray, borders: list[np.ndarray], chances: np.ndarray
) -> np.ndarray:
    """Find the density, at x, of points that fall into the boxes with these chances."""
    y = coordinates.to_y(x, scales)
    boxes = [np.searchsorted(own[1:-1], along) for own, along in zip(borders, y.T, strict=True)]
    sides = [np.diff(own)[i] * coordinates.stretch(scales) for own, i in zip(borders, boxes, strict=True)]
    is_inside = ((y >= [own[0] for own in borders]) & (y <= [own[-1] for own in borders])).all(axis=1)
    return is_inside * chances[tuple(boxes)] / math.prod(sides)
