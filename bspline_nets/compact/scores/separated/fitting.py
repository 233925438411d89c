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
from ...algebra.too_fine import TooFine
from ...separation.grid import Grid, GridLimits
from ...separation.separation import MOST_INPUTS, Separated, Separator
from ..design import Wiring
from .coordinates import Process
from .measuring import Measured, measured, times_to_measure
from .problem import Exact, Finish, Problem
from .sampling import first_axes, sampled, with_floor

MOST_DIMENSION = MOST_INPUTS - 1  # The time is an input too.

# These are shares of eps. A network is accepted if it is measured to be within the first, and the rest is a margin for
# that measurement. A plan aims lower, so that the first network is usually accepted.
_ACCEPTED = 0.88
_AIM = 0.8
# The key is the dimension. With more products the forecast is more cautious, so these give errors near the aim.
_FIRST_GOALS = {1: 0.8, 2: 0.9, 3: 0.9}

# A plan's forecast is good to a few percent. So an error past this one lies between the grid's nodes, or is rounding.
_UNFORESEEN = 1.05
_MOST_ROUNDING = 0.7  # If float32 alone spends this share of eps, finer tables would only round more.
_LEAST_FLOAT32_EPS = 4e-6  # This is relative. The products' sums were seen to round by more.
_MOST_GRIDS = 5
_MOST_PLANS = 4  # So many are tried on one grid.
# Only a part of the error falls with the goal, so the goal falls by this power of the excess.
_OVERCORRECTION = 1.5


class Effort(NamedTuple):
    """The largest grid, the most work of one refit, and the least relative eps, that an attempt may take."""

    grid: GridLimits
    work: float
    least_eps: float


# The key is the dimension. The first limits are for a density that has another construction, and keep an attempt to
# about 10 s, 20 s and 2 minutes. The second keep it within 4 GB, but it may take many minutes.
_QUICK = {
    1: Effort(GridLimits(1000, 100_000), 3e8, 3e-6),
    2: Effort(GridLimits(200, 600_000), 3e9, 1e-4),
    3: Effort(GridLimits(120, 8_000_000), 1e10, 1e-3),
}
PATIENT = {
    1: Effort(GridLimits(3000, 500_000), math.inf, 1e-7),
    2: Effort(GridLimits(400, 5_000_000), math.inf, 1e-6),
    3: Effort(GridLimits(150, 12_000_000), 1e11, 1e-5),
}


def fitted(problem: Problem, patient: bool = True) -> Wiring:
    """Find a network that is measured to meet the problem's bound.

    Raise `TooCostly` if the function has too much detail, and `TooFine` if rounding keeps the error too high.
    """
    rng = np.random.default_rng(0)
    effort = (PATIENT if patient else _QUICK)[problem.law.d]
    if problem.dtype == "float32" and problem.relative_eps < _LEAST_FLOAT32_EPS:
        least = _LEAST_FLOAT32_EPS * problem.eps / problem.relative_eps
        raise TooFine(
            f"float32 cannot honour an eps below {least:.1g} here; ask for a larger one, or use float64"
        )
    if problem.relative_eps < effort.least_eps:
        raise TooCostly("the separated network's tables would be too long; ask for a larger eps")
    axes = first_axes(problem)
    for _ in range(_MOST_GRIDS):
        grid = sampled(problem, axes, effort.grid)
        wiring, found = _fitted_on(grid, problem, effort.work, rng)
        is_met = found.errors <= _ACCEPTED
        if is_met.all():
            return wiring
        misses = found.worst_points[~is_met].reshape(-1, len(axes))
        axes = [axis.halved(axis.cell_of(x)) for axis, x in zip(grid.axes, misses.T, strict=True)]
    raise TooCostly(
        f"the separated network's error stays at {found.errors.max():.2g} times eps; ask for a larger eps"
    )


def _fitted_on(
    grid: Grid, problem: Problem, most_work: float, rng: np.random.Generator
) -> tuple[Wiring, Measured]:
    """Refine the tables and the products until the network is accepted, or the grid turns out to be at fault."""
    finish = problem.finish(grid)
    goal = math.sqrt(_FIRST_GOALS[problem.law.d] ** 2 - problem.reserved)
    separator = Separator(with_floor(grid), goal, most_work)
    goals = np.full(len(grid.axes[-1].nodes), goal)
    for _ in range(_MOST_PLANS):
        plan = separator.separated(goals)
        wiring = _wiring(problem, grid, plan, finish)
        times = times_to_measure(grid, plan.peaks[-1], rng)
        found = measured(problem, wiring, problem.dtype, grid, times.ravel(), rng)
        if found.errors.max() <= _ACCEPTED:
            break
        without_rounding = found
        if problem.dtype == "float32":
            without_rounding = measured(problem, wiring, "float64", grid, times.ravel(), rng)
            _require_float32(found.errors, without_rounding.errors)
        if not without_rounding.errors.max() < _UNFORESEEN:
            break
        goals *= np.minimum(_AIM / found.errors.reshape(times.shape).max(axis=0), 1) ** _OVERCORRECTION
    return wiring, found


def _require_float32(errors: np.ndarray, in_float64: np.ndarray) -> None:
    """Raise `TooFine` if rounding spends too much of eps. The shares of eps are given for each time."""
    rounding = np.sqrt(np.maximum(errors**2 - in_float64**2, 0))[in_float64 < _UNFORESEEN].max(initial=0)
    if not rounding < _MOST_ROUNDING:
        raise TooFine(
            f"float32 cannot honour this eps: rounding alone would cost {rounding:.2g} times as much; "
            "ask for a larger eps or a later t_min, bring the data nearer to 0, or use float64"
        )


def fitted_under(
    law: Density,
    values: Callable[[np.ndarray, np.ndarray], np.ndarray],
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


def _wiring(problem: Problem, grid: Grid, plan: Separated, finish: Finish) -> Wiring:
    reach = max(float(abs(axis.nodes).max()) for axis in grid.axes[:-1])

    def wire(x: Expression, t: Expression) -> Expression:
        y = problem.coordinates.wired(x, t, reach)
        return finish(plan.wired([*y, t], problem.dtype), y, t)

    return wire
