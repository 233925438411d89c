"""Functions of the time, and the bound on the output that depends on it."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ....diffusion.predictions import Recipe
from ....lemmas.scores.bounds import compact_output_bound
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp, limited
from ..clock import schedule_fit
from ..separated.coordinates import Process
from ..separated.over_sigma import OverSigma
from .tables import tabulated

_GRID_POINTS = 4096  # in each of the three spacings of `time_grid`
_NEAREST_TO_END = 1e-9  # This is the share of the range of times that the last step of that grid takes.

# The table of the score's limit may be off by this share. It stays below the bound, so it may cut 4% lower, where a
# normal law's tail costs under a fifth of eps.
_LIMIT_ERROR = 0.02
_LIMIT_MARGIN = 0.001  # This covers the table between the grid's points, and rounding.
_BELOW_BOUND = 0.98  # A noise is cut at this share of the bound, which leaves room for dividing it by sigma.


class Moments(NamedTuple):
    """What a request implies at n times. Each field has the shape (n,).

    Attributes
    ----------
    m, sigma, fall
        The scales. ``fall`` is 1 - m.
    of_score, of_x0
        The requested quantity is ``of_score * score + of_x0 * x0``.
    allowed
        The bound on its L2(p_t) error: eps / sigma for the score, and otherwise eps.
    """

    m: np.ndarray
    sigma: np.ndarray
    fall: np.ndarray
    of_score: np.ndarray
    of_x0: np.ndarray
    allowed: np.ndarray

    @classmethod
    def at(cls, given: ScoreRequest, t: np.ndarray) -> Moments:
        """Evaluate them at the times (n,)."""
        scales = given.schedule.scales(t)
        recipe = Recipe.of(given.quantity, given.schedule, t, scales)
        allowed = given.eps / scales.sigma if given.quantity == "score" else np.full(len(t), given.eps)
        return cls(*scales, *recipe, allowed)

    @classmethod
    def throughout(cls, given: ScoreRequest) -> Moments:
        """Evaluate them at enough times to find the extremes of a formula."""
        return cls.at(given, time_grid(given))


type OfTime = Callable[[Moments], np.ndarray]


def time_grid(given: ScoreRequest) -> np.ndarray:
    """List times that are evenly spaced, or crowd towards either end. At the last one, m may fall steeply to 0."""
    even = np.linspace(given.t_min, given.t_max, _GRID_POINTS)
    early = np.geomspace(given.t_min, given.t_max, _GRID_POINTS)
    late = given.t_max - (given.t_max - given.t_min) * np.geomspace(_NEAREST_TO_END, 1, _GRID_POINTS)
    return np.unique(np.clip(np.concatenate([even, early, late]), given.t_min, given.t_max))


@part("time")
def of_time(given: ScoreRequest, t: Expression, f: OfTime, tolerance: OfTime) -> Expression:
    """Build one function of the time or several, each to within its tolerance, as `tabulated` does."""
    return tabulated(
        lambda times: f(Moments.at(given, times)),
        t,
        time_grid(given),
        lambda times: tolerance(Moments.at(given, times)),
        partial(schedule_fit, given.schedule),
    )


def noise_bound(given: ScoreRequest) -> float:
    """Give the level at which an entry of the noise is cut, which is the documented bound on sigma times the score."""
    return compact_output_bound(given.eps, given.d)


def noise_level(given: ScoreRequest) -> float:
    """Give the level at which `score_of_noise` cuts."""
    return _BELOW_BOUND * noise_bound(given)


def score_of_noise(given: ScoreRequest, t: Expression, noise: Expression, eps: float) -> Expression:
    """Cut the noise (d,) and divide it by minus sigma. That adds about a quarter of this eps to its error."""
    level = noise_level(given)
    process = Process(given.schedule, given.t_min, given.t_max)
    # The noise's mean square is at most that of z, which is d.
    division = OverSigma.of(
        process, eps, given.dtype, given.d, level, lambda t: np.full(len(t), math.sqrt(given.d))
    )
    return division.wired(clamp(-noise, -level, level), t, given.dtype)


@part("output bound")
def bounded(given: ScoreRequest, t: Expression, output: Expression, bound: float) -> Expression:
    """Cut the noise to [-bound, bound], and the score to that over sigma. Any other quantity is left as it is."""
    if given.quantity == "noise":
        return clamp(output, -bound, bound)
    if given.quantity != "score":
        return output
    level = bound * (1 - _LIMIT_ERROR - _LIMIT_MARGIN)
    limit = of_time(given, t, lambda now: level / now.sigma, lambda now: _LIMIT_ERROR * bound / now.sigma)
    return limited(output, limit)
