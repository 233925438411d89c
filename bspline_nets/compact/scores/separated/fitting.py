"""Separate a function of (x, t), measure the finished network, and refine it until its bound holds at every time."""

import math
from collections.abc import Callable

import numpy as np

from ....costs import TooCostly
from ....diffusion.density import Density, checked_diffuse
from ....diffusion.times import ScheduleLike, time_range
from ....network.float32 import DType
from ...algebra.expression import Expression
from ...algebra.too_fine import TooFine
from ...separation.grid import Grid
from ...separation.separation import MOST_INPUTS, Separated, Separator
from ..design import Wiring, network_of
from .coordinates import Process
from .measuring import errors_by_time
from .problem import Exact, Finish, Problem
from .sampling import sampled, with_floor

MOST_DIMENSION = MOST_INPUTS - 1  # The time is an input too.

# These are shares of eps. A network is accepted if it is measured to be within the first, and the rest is a margin for
# that measurement. A plan aims lower, so that the first network is usually accepted.
_ACCEPTED = 0.88
_GOAL = 0.8
_COORDINATES_SHARE = (
    0.05  # Each step towards y may move a point by this share of eps, in widths of the noise.
)

_MOST_ROUNDS = 6
_HOPELESS = 20  # No plan's tables and products are off by this much, so finer ones would not help.
_OVERCORRECTION = (
    1.5  # Only a part of the error falls with the goal, so the goal falls by this power of the excess.
)


def fitted(problem: Problem) -> Wiring:
    """Find a network that is measured to meet the problem's bound.

    Raise `TooCostly` if the function has too much detail, and `TooFine` if rounding keeps the error too high.
    """
    grid = sampled(problem)
    finish = problem.finish(grid)
    goal = math.sqrt(_GOAL**2 - problem.reserved)
    separator = Separator(with_floor(grid), goal)
    goals = np.full(len(grid.axes[-1].nodes), goal)
    rng = np.random.default_rng(0)
    for _ in range(_MOST_ROUNDS):
        plan = separator.separated(goals)
        wiring = _wiring(problem, grid, plan, finish)
        network = network_of(wiring, problem.law.d, problem.dtype)
        errors = errors_by_time(problem, network, grid, plan.peaks[-1], rng) / problem.eps
        if errors.max() <= _ACCEPTED:
            return wiring
        if not errors.max() < _HOPELESS:
            break
        goals *= np.minimum(_GOAL / errors, 1) ** _OVERCORRECTION

    found = f"the separated network's error stays at {errors.max():.2g} times eps; ask for a larger eps"
    if problem.dtype == "float32":
        raise TooFine(f"in float32, {found} or t_min, or for float64")
    raise TooCostly(found)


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
    reach = max(abs(axis.nodes).max() for axis in grid.axes[:-1])

    def wire(x: Expression, t: Expression) -> Expression:
        y = problem.coordinates.wired(x, t, reach, _COORDINATES_SHARE * problem.relative_eps)
        return finish(plan.wired([*y, t], problem.dtype), y, t)

    return wire
