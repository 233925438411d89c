"""Sample a problem's function on a grid in the coordinates (y, t), with the weights of its law."""

import math
from itertools import pairwise

import numpy as np

from ...separation.axes import Axis
from ...separation.grid import Grid, GridLimits, Probes, resolved
from ...separation.target import Samples, Target
from .problem import Problem

_FIRST_NODES = 9

_PROBES_IN_A_LUMP = 4
_MOST_PROBES = 4096
# A probe stands for its lump's mass, but for no more than this many times eps^2. That is enough to show a lump that the
# grid has missed, and too little to object to the small errors that interpolation is allowed.
_HEAVIEST_PROBE = 100

# Where p_t has no mass, an error of a tenth of the values' range spends this share of the squared bound. That keeps the
# sum near the function in a gap between two modes, so that it leads out of the gap. It is tuned.
_WEIGHT_OFF_THE_MASS = 0.05
_SHARE_OF_RANGE = 0.1
_STEEPEST_FALL = 0.05  # A node has at least this share of a neighbour's weight. It is tuned too.


def sampled(problem: Problem, axes: list[Axis], most: GridLimits) -> Grid:
    """Refine these axes to a grid that resolves the function, or raise `TooCostly`."""
    d = problem.law.d
    coordinates = problem.coordinates

    def sample(points: np.ndarray) -> Samples:
        t = points[:, -1]
        scales = problem.process.scales(t)
        x = coordinates.to_x(points[:, :-1], scales)
        exact = problem.exact(x, t)
        density_of_y = np.exp(exact.log_p + d * np.log(coordinates.stretch(scales)))
        is_bad = ~(np.isfinite(exact.fitted).all(axis=1) & np.isfinite(density_of_y))
        if is_bad.any():
            raise ValueError(
                f"the density or its score is not finite at x = {x[is_bad][0].tolist()}, t = {t[is_bad][0]:g}; "
                "compute them through logarithms, so that they stay finite far from the data"
            )
        return Samples(exact.fitted, density_of_y / problem.eps**2)

    return resolved(Target(sample, integrated=d), axes, _probes(problem, axes[:-1]), most)


def with_floor(grid: Grid) -> Grid:
    """Give every node a little weight, even where the law has no mass."""
    by_time = grid.values.reshape(-1, *grid.values.shape[-2:])
    sizes = _SHARE_OF_RANGE * np.ptp(by_time, axis=0).max(axis=1)
    # If the values hardly vary, the floor must still not ask for more than eps does.
    floor = _WEIGHT_OFF_THE_MASS / np.maximum(sizes**2, 1 / grid.spent(1).max())
    weights = grid.weights + floor / len(by_time)
    # An error at one node is interpolated into the cells around it, where the law may have far more mass.
    for a in range(weights.ndim):
        rows = np.moveaxis(weights, a, 0)
        for ordered in (rows, rows[::-1]):
            for previous, row in pairwise(ordered):
                np.maximum(row, _STEEPEST_FALL * previous, out=row)
    return grid._replace(weights=weights)


def first_axes(problem: Problem) -> list[Axis]:
    """Spread a few nodes over the data and over the times, and add the farthest places that the noise reaches."""
    process = problem.process
    extents = problem.coordinates.extent(problem.outline.box, problem.deviations, process.sampled_times())
    axes = []
    for a, (lo, hi) in enumerate(problem.outline.box - problem.coordinates.centre[:, None]):
        ends = extents[:, a, 0].min(), extents[:, a, 1].max()
        inner = np.linspace(lo, hi, _FIRST_NODES)
        axes.append(
            Axis(np.union1d(ends, inner[(ends[0] < inner) & (inner < ends[1])])).at_least(_FIRST_NODES)
        )
    decades = math.ceil(math.log10(process.t_max / process.t_min))
    return [
        *axes,
        Axis(np.geomspace(process.t_min, process.t_max, max(_FIRST_NODES, decades)), logarithmic=True),
    ]


def _probes(problem: Problem, axes: list[Axis]) -> Probes:
    """Draw points from the law's lumps at the first time, when they are narrowest."""
    rng = np.random.default_rng(0)
    centres, widths, masses = problem.outline.lumps
    chosen = np.repeat(np.arange(len(masses)), _PROBES_IN_A_LUMP)
    if len(chosen) > _MOST_PROBES:
        chosen = rng.choice(chosen, _MOST_PROBES, replace=False)

    t = np.full(len(chosen), problem.process.t_min)
    scales = problem.process.scales(t)
    deviations = np.hypot(scales.m[:, None] * widths[chosen], scales.sigma[:, None])
    y = problem.coordinates.to_y(rng.normal(scales.m[:, None] * centres[chosen], deviations), scales)
    y = np.clip(y, [axis.nodes[0] for axis in axes], [axis.nodes[-1] for axis in axes])
    weights = np.minimum(masses[chosen], _HEAVIEST_PROBE * problem.relative_eps**2) / problem.eps**2
    return Probes(np.column_stack([y, t]), weights)
