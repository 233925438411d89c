"""Draw points from a score, by the reverse process."""

from typing import Any

import numpy as np

from ..costs import limits
from ..diffusion.times import ScheduleLike
from ..scores.adapter import Score, ScoreLike
from ..scores.process import normal_deviation
from ..support.arguments import integer, real
from .methods import METHODS, check_options
from .reach import piloted
from .short_ranges import require_long_range

RESET_OUTSIDE = 2.0  # Section 5 moves a point to 0 if a coordinate ends at least this large

_BYTES_PER_VALUE = 80  # an allowance for the ten or so float64 arrays of shape (n, d) that a step holds


def sample(
    score: ScoreLike,
    n: int,
    d: int | None = None,
    steps: int | None = None,
    spacing: str | None = None,
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
    reset: bool = False,
    rng: Any = None,
    *,
    method: str = "ancestral",
    tolerance: float = 0.05,
) -> np.ndarray:
    """Draw points by the reverse process, which starts from noise and stops early at t_min.

    The start is N(0, (m^2 + sigma^2) I), which is N(0, I) in the paper's process. A small pilot run comes first. It
    finds the data's place and scales, from which the times and the steps follow.

    Parameters
    ----------
    score
        A density, a score network, a fitted model, a torch module or a callable ``score(x, t)``.
    n, d
        The number of points, and their dimension if the score does not know it.
    steps
        The number of steps. By default there are as many as give a total variation of about 0.003.
    spacing
        "adaptive" crowds the steps where the pilot found them least exact, and is the default of every method but
        the paper's, which has "geometric" in t. The others are "uniform" in t, "exponential", which is even in
        log(sigma / m), and "graded".
    t_min, t_max, schedule
        By default the score's own, and otherwise times that are wide enough for the data. Without times, the
        steps for a density or a model go on past the schedule's ends if the data needs that.
    reset
        Whether a point that ends outside [-2, 2]^d moves to 0, as in the paper's Section 5.
    rng
        A NumPy generator or a seed.
    method
        "ancestral" takes DDPM's steps with their optimal variance, and is stable at any number of them.
        "ddim" and "dpmsolver++" add no noise after the start. They have order 1 and 2, and the second needs the
        fewest steps of all.
        "paper" takes those of Section 5.3, over which the score is frozen.
    tolerance
        The most total variation that either end of the time range is estimated to cost. 1 accepts any range.

    Returns
    -------
    numpy.ndarray
        The points, of shape (n, d). Those of a fitted model or of its network are in the data's units.

    Raises
    ------
    ValueError
        If the time range is too short; the message names one that would do. Also if an option is invalid or
        contradicts the score, if the score returns the wrong shape or a value that is not finite, or if the paper's
        method gets too few steps or a schedule that beta does not define.
    TooCostly
        If the points or a network's evaluation are past `limits`.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> round(float(sample(SplineDensity([1, 9], degree=0), 4000, rng=0).mean()), 1)
    0.4
    """
    given = Score.of(score, schedule, t_min, t_max, any_units=True)
    n = integer("n", n, 0)
    d = given.dimension(d)
    check_options(method, steps, spacing)
    tolerance = real("tolerance", tolerance, 0)
    limits.check_memory(_BYTES_PER_VALUE * n * d, f"sampling {n} points", "draw them in parts")
    if n == 0:
        return np.empty((0, d))

    given, pilot = piloted(given, d, method, spacing)
    plan = METHODS[method](given, pilot, steps, spacing)
    require_long_range(given, pilot, tolerance, plan.is_random)
    rng = np.random.default_rng(rng)
    noise = normal_deviation(plan.start(given.schedule)) * rng.standard_normal((n, d))
    y = plan.follow(noise, given.finite, rng.standard_normal)
    if reset:
        y[np.abs(y).max(axis=1) >= RESET_OUTSIDE] = 0
    return given.frame.from_cube(y) if given.frame else y
