"""Separate a function of (x, t), measure the finished network, and refine it until its bound holds at every time."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....costs import TooCostly
from ....diffusion.density import Density, checked_diffuse
from ....diffusion.times import ScheduleLike, time_range
from ....network.float32 import DType
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp
from ...algebra.too_fine import TooFine
from ...separation.axes import Axis
from ...separation.grid import Grid, GridLimits, Probes, resolved
from ...separation.separation import MOST_INPUTS, Separated, Separator
from ...separation.target import Samples, Target
from ..design import Wiring, forward_pass, network_of
from .coordinates import Coordinates, Process
from .measuring import rule_at
from .outline import Outline

MOST_DIMENSION = MOST_INPUTS - 1  # The time is an input too.

# A network is accepted if it is measured to be within this share of eps. The rest is a margin for the measurement.
_ACCEPTED = 0.88
_GOAL = 0.8  # The plan aims lower, so that the first network is usually accepted.
_MOST_ROUNDS = 6

# The box of the fit leaves out this much mass, relative to (eps / size)^2. There the error is as large as the values.
_NEGLIGIBLE_MASS = 1e-4
# Where p_t has no mass, an error as large as the values' typical size spends this share of the squared bound.
# That keeps the sum near the function there, at little cost.
_WEIGHT_OFF_THE_MASS = 0.02
_COORDINATES_SHARE = (
    0.05  # Each step towards y may move a point by this share of eps, in widths of the noise.
)

# These are choices, by dimension. The limits keep a hopeless attempt short, and within a few GB.
_GRID_LIMITS = {1: GridLimits(1500, 300_000), 2: GridLimits(400, 5_000_000), 3: GridLimits(150, 12_000_000)}
_POINTS_AT_A_TIME = {1: 1024, 2: 4096, 3: 8192}
_FIRST_NODES = 9
_MOST_PROBES = 4096

type Function = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""It maps points (n, d) and times (n,) to values (n, q)."""


class Exact(NamedTuple):
    """At n points: the law's log-density (n,), the wanted values (n, q), and the values (n, q) that are to be fitted.

    The two may differ where the law has next to no mass.
    """

    log_p: np.ndarray
    wanted: np.ndarray
    fitted: np.ndarray


class Problem:
    """A function of (x, t) that is to be within eps in L2(law_t) at every time.

    Parameters
    ----------
    law, process, eps, dtype
        The density, its process, the bound, and the precision in which the bound is to hold.
    size
        The largest typical magnitude of the function, which says how little mass may be neglected.
    """

    def __init__(self, law: Density, process: Process, eps: float, dtype: DType, size: float = 1) -> None:
        self.law = law
        self.process = process
        self.eps = eps
        self.dtype = dtype
        self.relative_eps = min(eps / size, 1)
        negligible = _NEGLIGIBLE_MASS * self.relative_eps**2
        self.deviations = math.sqrt(
            -2 * math.log(negligible)
        )  # A normal law has less than that mass further out.
        self.outline = Outline.of(law, negligible)
        self.coordinates = Coordinates.of(process, self.outline.box)

    def exact(self, x: np.ndarray, t: np.ndarray) -> Exact:
        """Evaluate the law and the function at points (n, d) and times (n,)."""
        raise NotImplementedError

    def finished(self, fitted: Expression, y: Expression, t: Expression, grid: Grid) -> Expression:
        """Turn the separated sum into the network's outputs. By default it is cut to the range of the grid's values."""
        flat = grid.values.reshape(-1, len(fitted))
        return clamp(fitted, flat.min(axis=0), flat.max(axis=0))

    def from_outputs(self, outputs: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Convert the network's outputs (n, q) to the units of the wanted values."""
        return outputs

    def reserved(self) -> float:
        """Give the share of the squared bound that `finished` spends."""
        return 0.0


def fitted(problem: Problem) -> Wiring:
    """Find a network that is measured to meet the problem's bound.

    Raise `TooCostly` if the function has too much detail, and `TooFine` if rounding keeps the error too high.
    """
    grid = _grid(problem)
    goal = math.sqrt(_GOAL**2 - problem.reserved())
    separator = Separator(_with_floor(grid), goal)
    goals = np.full(len(grid.axes[-1].nodes), goal)
    rng = np.random.default_rng(0)
    for _ in range(_MOST_ROUNDS):
        plan = separator.separated(goals)
        wiring = _wiring(problem, grid, plan)
        errors = _errors(problem, grid, plan, wiring, rng) / problem.eps
        if errors.max() <= _ACCEPTED:
            return wiring
        if not errors.max() < _HOPELESS:
            break
        goals *= np.minimum(_GOAL / errors, 1) ** 1.5
    found = f"the separated network's error stays at {errors.max():.2g} times eps; ask for a larger eps"
    if problem.dtype == "float32":
        raise TooFine(f"in float32, {found} or t_min, or for float64")
    raise TooCostly(found)


_HOPELESS = 20


def fitted_under(
    law: Density,
    values: Function,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike,
    dtype: DType = "float64",
) -> Wiring:
    """Build any bounded function of (x, t), to within eps in L2(law_t) at every time.

    ``values`` maps x (n, law.d) and t (n,) to (n, q), and the errors of the q outputs add in squares. Where the law has
    next to no mass, the result is only within the range of the values.
    """

    class Given(Problem):
        def exact(self, x: np.ndarray, t: np.ndarray) -> Exact:
            log_p, _ = checked_diffuse(law, x, self.process.scales(t))
            wanted = values(x, t)
            return Exact(log_p, wanted, wanted)

    t_min, t_max, schedule = time_range(t_min, t_max, schedule)
    return fitted(Given(law, Process(schedule, t_min, t_max), eps, dtype))


def _grid(problem: Problem) -> Grid:
    """Sample the function in the coordinates (y, t)."""
    d = problem.law.d
    coordinates = problem.coordinates
    process = problem.process

    def sample(points: np.ndarray) -> Samples:
        t = points[:, -1]
        scales = process.scales(t)
        exact = problem.exact(coordinates.to_x(points[:, :-1], scales), t)
        return Samples(
            exact.fitted, np.exp(exact.log_p + d * np.log(coordinates.stretch(scales))) / problem.eps**2
        )

    extents = coordinates.extent(problem.outline.box, problem.deviations, process.sampled_times())
    data = problem.outline.box - coordinates.centre[:, None]
    axes = []
    for a, (lo, hi) in enumerate(data):
        ends = extents[:, a, 0].min(), extents[:, a, 1].max()
        inner = np.linspace(lo, hi, _FIRST_NODES)
        axes.append(
            Axis(np.union1d(ends, inner[(ends[0] < inner) & (inner < ends[1])])).at_least(_FIRST_NODES)
        )
    decades = math.ceil(math.log10(process.t_max / process.t_min))
    times = Axis(np.geomspace(process.t_min, process.t_max, max(_FIRST_NODES, decades)), logarithmic=True)
    return resolved(Target(sample, d), [*axes, times], _probes(problem, axes), _GRID_LIMITS[d])


def _probes(problem: Problem, axes: list[Axis]) -> Probes:
    """Draw points from the density's lumps at the first time, when they are narrowest. Each weighs as its lump does."""
    rng = np.random.default_rng(0)
    centres, widths, masses = problem.outline.lumps
    # A heavy lump needs no probe to be found, so it is weighed as one that is just too heavy to be missed.
    weights = np.minimum(masses, _HEAVY * problem.relative_eps**2) / problem.eps**2
    chosen = np.repeat(np.arange(len(masses)), 4)
    if len(chosen) > _MOST_PROBES:
        chosen = rng.choice(chosen, _MOST_PROBES, replace=False)
    t = np.full(len(chosen), problem.process.t_min)
    scales = problem.process.scales(t)
    deviations = np.hypot(scales.m[:, None] * widths[chosen], scales.sigma[:, None])
    y = problem.coordinates.to_y(rng.normal(scales.m[:, None] * centres[chosen], deviations), scales)
    y = np.clip(y, [axis.nodes[0] for axis in axes], [axis.nodes[-1] for axis in axes])
    return Probes(np.column_stack([y, t]), weights[chosen])


_HEAVY = 100


def _with_floor(grid: Grid) -> Grid:
    """Give every node a little weight, in inverse proportion to the square of the values' size at its time."""
    by_time = grid.values.reshape(-1, *grid.values.shape[-2:])
    sizes = np.ptp(by_time, axis=0).max(axis=1) / _RANGE_OVER_SIZE
    # Values that hardly vary are already held by eps, in which the weights are given.
    floor = np.minimum(_WEIGHT_OFF_THE_MASS / (sizes**2 + np.finfo(float).tiny), grid.spent(1).ravel())
    return grid._replace(weights=grid.weights + floor / len(by_time))


_RANGE_OVER_SIZE = 10


def _wiring(problem: Problem, grid: Grid, plan: Separated) -> Wiring:
    reach = max(abs(axis.nodes).max() for axis in grid.axes[:-1])

    def wire(x: Expression, t: Expression) -> Expression:
        y = problem.coordinates.wired(x, t, reach, _COORDINATES_SHARE * problem.relative_eps)
        return problem.finished(plan.wired([*y, t], problem.dtype), y, t, grid)

    return wire


def _errors(
    problem: Problem, grid: Grid, plan: Separated, wiring: Wiring, rng: np.random.Generator
) -> np.ndarray:
    """Measure the network's matrices near each node of time: where its tables are worst, and at random."""
    in_time = grid.axes[-1]
    last = len(in_time.nodes) - 1
    at_random = in_time.at(np.clip(np.arange(last + 1) + rng.uniform(-0.5, 0.5, last + 1), 0, last))
    times = np.concatenate([plan.peaks[-1], at_random])
    count = _POINTS_AT_A_TIME[problem.law.d]
    rules = [rule_at(problem.law, problem.coordinates, grid, t, count, rng) for t in times]

    # The exact values are taken at the inputs as the network sees them, after any rounding.
    inputs = np.column_stack([np.vstack([rule.x for rule in rules]), times.repeat(count)])
    inputs = inputs.astype(problem.dtype).astype(float)
    x, t = np.ascontiguousarray(inputs[:, :-1]), np.clip(inputs[:, -1], in_time.nodes[0], in_time.nodes[-1])
    exact = problem.exact(x, t)
    found = problem.from_outputs(
        forward_pass(network_of(wiring, problem.law.d, problem.dtype), inputs, problem.dtype), t
    )
    squares = ((found - exact.wanted) ** 2).sum(axis=1).reshape(len(rules), count)
    densities = np.exp(exact.log_p).reshape(len(rules), count)
    errors = np.sqrt([rule.integral(*rows) for rule, *rows in zip(rules, squares, densities, strict=True)])
    return errors.reshape(2, -1).max(axis=0)
