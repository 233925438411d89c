"""Measure a finished network's error in L2(p_t), at points and times that its fit has not seen.

The integral is taken by importance sampling. Exact draws would seldom reach the tails and the jumps, where an error
tends to gather. So most points are spread over the grid's cells, which crowd at those places, and the others are exact
draws, which find any mass that the grid has missed.
"""

import math
from typing import NamedTuple

import numpy as np

from ....diffusion.scales import Scales
from ....network.float32 import DType
from ...separation.grid import Grid
from ..design import Wiring, forward_pass, network_of
from .problem import Problem

# The key is the dimension. These counts measure an error to about 2%.
_POINTS_AT_A_TIME = {1: 1024, 2: 2048, 3: 4096}
_RANDOM_TIMES = {1: 100, 2: 30, 3: 20}  # There are at least so many.
_WORST_POINTS = 3  # So many are reported for each time.
_DRAWN_SHARE = 1 / 8
_POWERS_OF_MASS = 1, 1 / 2, 1 / 4  # The cells get their points in proportion to these, a third for each.


class Measured(NamedTuple):
    """The error at each of n times, as a share of eps, and the points (n, few, d + 1) in (y, t) that add most to it."""

    errors: np.ndarray
    worst_points: np.ndarray


def times_to_measure(grid: Grid, peaks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give times (few, nodes) near each node: first the one at which the tables are worst, then some at random."""
    in_time = grid.axes[-1]
    nodes = len(in_time.nodes)
    rows = math.ceil(_RANDOM_TIMES[grid.integrated] / nodes)
    offsets = (np.arange(rows)[:, None] + rng.random((rows, nodes))) / rows - 0.5
    return np.vstack([peaks, in_time.at(np.clip(np.arange(nodes) + offsets, 0, nodes - 1))])


def measured(
    problem: Problem, wiring: Wiring, dtype: DType, grid: Grid, times: np.ndarray, rng: np.random.Generator
) -> Measured:
    """Build the network's matrices in a precision, and measure a forward pass through them at each time."""
    count = _POINTS_AT_A_TIME[problem.law.d]
    n_drawn = round(_DRAWN_SHARE * count)
    all_data = np.split(problem.law.draw(len(times) * n_drawn, rng), len(times))
    points = []
    spreads = []
    for t, data in zip(times, all_data, strict=True):
        scales = problem.process.scales(np.array([t]))
        cells = _Cells(problem, grid, t, scales)
        drawn = rng.normal(scales.m * data, scales.sigma)
        points.append(np.vstack([cells.points(count - n_drawn, rng), drawn]))
        spreads.append(cells.density(points[-1]))

    # The exact values are taken at the inputs as the network sees them, after any rounding.
    inputs = np.column_stack([np.vstack(points), times.repeat(count)]).astype(dtype).astype(float)
    t = np.clip(inputs[:, -1], problem.process.t_min, problem.process.t_max)
    x = np.ascontiguousarray(inputs[:, :-1])
    exact = problem.exact(x, t)
    network = network_of(wiring, problem.law.d, dtype)
    found = problem.from_outputs(forward_pass(network, inputs, dtype), t)
    squares = ((found - exact.wanted) ** 2).sum(axis=1).reshape(-1, count)

    p = np.exp(exact.log_p).reshape(-1, count)
    weights = p / (_DRAWN_SHARE * p + (1 - _DRAWN_SHARE) * np.array(spreads) + np.finfo(float).tiny)
    errors = np.sqrt(np.average(squares, axis=1, weights=weights)) / problem.eps

    worst = np.argsort(weights * squares)[:, -_WORST_POINTS:] + count * np.arange(len(times))[:, None]
    in_y = np.column_stack([problem.coordinates.to_y(x, problem.process.scales(t)), t])
    return Measured(errors, in_y[worst])


class _Cells:
    """A law at one time that is uniform on boxes, of which each reaches from a node halfway to its neighbours."""

    def __init__(self, problem: Problem, grid: Grid, t: float, scales: Scales) -> None:
        self._coordinates = problem.coordinates
        self._scales = scales
        *in_space, in_time = grid.axes
        self._borders = [
            np.concatenate([axis.nodes[:1], axis.middles(), axis.nodes[-1:]]) for axis in in_space
        ]
        before = int(in_time.cell_of(np.array(t)))
        masses = grid.weights[..., before : before + 2].sum(axis=-1)
        powers = [masses**power for power in _POWERS_OF_MASS]
        self._chances = np.mean([power / power.sum() for power in powers], axis=0)

    def points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw points x (count, d), one from each of as many equal parts of the law."""
        levels = (np.arange(count) + rng.random(count)) / count
        reached = np.cumsum(self._chances)
        flat = np.searchsorted(reached[:-1], levels)
        # A level also places its point along the box's last axis. In one dimension that spreads them evenly.
        within = rng.random((len(self._borders), count))
        within[-1] = (reached[flat] - levels) / self._chances.ravel()[flat]
        boxes = np.unravel_index(flat, self._chances.shape)
        y = [
            own[i] + share * np.diff(own)[i]
            for own, i, share in zip(self._borders, boxes, within, strict=True)
        ]
        return self._coordinates.to_x(np.column_stack(y), self._scales)

    def density(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the law's density at points (n, d)."""
        y = self._coordinates.to_y(x, self._scales)
        stretch = self._coordinates.stretch(self._scales)
        boxes = [np.searchsorted(own[1:-1], along) for own, along in zip(self._borders, y.T, strict=True)]
        volumes = math.prod(np.diff(own)[i] * stretch for own, i in zip(self._borders, boxes, strict=True))
        lo, hi = np.transpose([own[[0, -1]] for own in self._borders])
        is_inside = ((lo <= y) & (y <= hi)).all(axis=1)
        return is_inside * self._chances[tuple(boxes)] / volumes
