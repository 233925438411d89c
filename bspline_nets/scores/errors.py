"""How far a score is from a density's true score.

The error at a time is the paper's: the distance in L2(p_t), times sigma_t. A score grows as 1 / sigma_t at early times,
so that factor makes the errors of all times comparable::

    error(t) = sigma_t sqrt(integral of p_t |score - grad log p_t|^2)
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..costs import MOST_WORK, TooCostly, scientific
from ..diffusion.density import Density
from ..diffusion.times import ScheduleLike, log_time_rule
from ..reference import Estimate
from ..support.arguments import integer, real, real_array
from .adapter import Score, ScoreLike
from .comparison import paired
from .true_scores import TrueScore, true_score_of

# The default number of points at each time is what this much work allows, between two limits. All three are choices.
_DEFAULT_WORK = 3e12  # multiply-adds, for all the times together
_USUAL_POINTS = 4096
_FEWEST_POINTS = 32
_GIVEN_POINTS = 4, 2**24  # a user may ask for two in each half of the rule, up to a limit on the memory

_TIME_NODES = 5  # Gauss nodes on each panel of time; each costs a whole measurement


class Errors(NamedTuple):
    """The errors at one time, among three scores: a given one, a spline's, and that of the spline's function.

    Attributes
    ----------
    t
        The time.
    network
        The given score's distance from the spline's.
    spline, total
        The spline's distance from the function's, and the given score's. Both are None if there is no function.
    uncertainty
        Of ``network``: half the difference between two independent halves of the nodes, plus the quadrature's error.
    largest
        The largest entry of sigma_t times the given score.
    points
        The number of nodes.
    """

    t: float
    network: float
    spline: float | None
    total: float | None
    uncertainty: float
    largest: float
    points: int


def score_error(
    score: ScoreLike,
    density: Density,
    t: ArrayLike,
    schedule: ScheduleLike = None,
    *,
    target: bool = False,
    points: int | None = None,
    seed: int = 0,
) -> Estimate:
    """Measure ``sigma_t * sqrt(integral of p_t |score - grad log p_t|^2)`` at each time.

    For a spline and for a fitted model's density, p_t comes from an independent quadrature. Any other density gives its
    own score, and the integral is then a mean over its exact draws.

    Parameters
    ----------
    score
        A score network, a density, a torch module or any callable ``score(x, t)``.
    density
        The law p_0.
    t
        Positive times, of any shape.
    schedule
        By default the score's own, and otherwise beta = 1.
    target
        Whether p_0 is the function that `SplineDensity.from_function` was given, in place of its spline.
    points
        The number of nodes at each time. By default it is 4,096, or fewer for a costly network.
    seed
        Of the nodes.

    Returns
    -------
    Estimate
        The errors as ``value``, with the shape of ``t``. Their uncertainty, ``error``, is half the difference between
        two independent halves of the nodes.

    Raises
    ------
    ValueError
        If a time is not positive or is outside the score's range, if ``target`` is asked of a density that records no
        function, if the score returns the wrong shape or is in a fitted model's own units, or if an option is invalid
        or contradicts the score.
    TooCostly
        If the network is so large that even a few points would take minutes, and ``points`` is not given.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> score_error(lambda x, t: uniform.score(x, t) + 0.1, uniform, t=[50]).value.round(6)
    array([0.1])
    """
    given, law = paired(score, density, schedule)
    times = real_array("t", t)
    truth = true_score_of(law.judge, given.schedule, target)
    rows = measure(given, [truth], times.ravel().tolist(), points, seed)
    values = np.reshape([row.network for row in rows], times.shape)
    uncertainties = np.reshape([row.uncertainty for row in rows], times.shape)
    return Estimate(values[()], uncertainties[()])  # a single time gives numbers


def integrated_score_error(
    score: ScoreLike,
    density: Density,
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
    **options: Any,
) -> Estimate:
    """Measure Theorem B.8's integral over t of ``integral of p_t |score - grad log p_t|^2``.

    It uses Gauss rules in log t, and `score_error` at their nodes.

    Parameters
    ----------
    score
        A score network, a density, a torch module or any callable ``score(x, t)``.
    density
        The law p_0.
    t_min, t_max, schedule
        By default the score's own. Only a score network has times of its own.
    **options
        ``target``, ``points`` and ``seed``, as in `score_error`.

    Returns
    -------
    Estimate
        The integral as ``value``. Its ``error`` comes from the uncertainty at each time, and leaves out the Gauss
        rules' own.

    Raises
    ------
    ValueError
        If a time is missing or the times make no range, and for all that `score_error` refuses.
    TooCostly
        If the network is too large, as in `score_error`.

    Examples
    --------
    A score that is off by 3 for 2 units of time has the integral 18.

    >>> from bspline_nets import GaussianMixture
    >>> normal = GaussianMixture([1], [0])
    >>> found = integrated_score_error(lambda x, t: 3 - x, normal, t_min=1, t_max=3)
    >>> round(float(found.value), 6)
    18.0
    """
    given = Score.of(score, schedule, t_min, t_max)
    times, weights = log_time_rule(*given.time_range(), _TIME_NODES)
    weights = weights / given.schedule.scales(times).sigma ** 2  # undoes the factor sigma_t of each error
    errors, uncertainties = score_error(given, density, times, **options)
    # This is (error + uncertainty)^2 - error^2, without the cancellation.
    uncertainty = np.sum(weights * (2 * errors + uncertainties) * uncertainties)
    return Estimate(np.sum(weights * errors**2), uncertainty)


def times_to_check(score: Score, per_decade: float = 2) -> list[float]:
    """List the times at which to check a score: a geometric grid over its range, and its switches' ends and middles."""
    t_min, t_max = score.time_range()
    count = 1 + math.ceil(per_decade * math.log10(t_max / t_min))
    times = {t_min, t_max, *np.geomspace(t_min, t_max, count)[1:-1].tolist()}
    for start, end in score.switches:
        times.update(t for t in (start, (start + end) / 2, end) if t_min < t < t_max)
    return sorted(times)


def measure(
    score: Score,
    truths: Sequence[TrueScore],
    times: Sequence[float],
    points: int | None = None,
    seed: int = 0,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    work: float = _DEFAULT_WORK,
) -> list[Errors]:
    """Measure a score at each time against a spline's true score and, if that follows, against its function's.

    Without ``points``, their number is chosen so that the score takes about ``work`` multiply-adds in all.
    ``progress`` wraps the list of times, to show how far the measurement has come.
    """
    times = [real("t", t, 0) for t in times]
    if points is None:
        points = _affordable_points(score, len(times), work)
    points = integer("points", points, *_GIVEN_POINTS)
    seed = integer("seed", seed, 0)
    return [_errors_at(score, truths, t, points, seed) for t in progress(times)]


def _affordable_points(score: Score, time_count: int, work: float) -> int:
    """Choose a power of two, as Sobol points need."""
    cost = time_count * score.cost()
    if cost * _FEWEST_POINTS > MOST_WORK:
        raise TooCostly(
            f"one point costs about {scientific(score.cost())} multiply-adds; give a number of points"
        )
    affordable = np.clip(work / max(cost, 1), _FEWEST_POINTS, _USUAL_POINTS)
    return 2 ** int(math.log2(affordable))


def _errors_at(score: Score, truths: Sequence[TrueScore], t: float, points: int, seed: int) -> Errors:
    _, sigma = truths[0].scales(t)
    x, volumes = truths[-1].nodes(t, points, seed)  # a function's nodes cover its spline too
    found = score(x, t)

    def distance(differences: np.ndarray, weights: np.ndarray) -> float:
        # Dividing by the weights' sum, and not by 1, makes the rule exact for a constant difference.
        return sigma * math.sqrt(weights @ (differences**2).sum(axis=1) / weights.sum())

    own = truths[0].at(x, t)
    misses = found - own.score
    weights = volumes * own.p
    half = len(x) // 2
    in_first_half = distance(misses[:half], weights[:half])
    in_second_half = distance(misses[half:], weights[half:])

    spline = total = None
    if len(truths) > 1:
        function = truths[1].at(x, t)
        spline = distance(own.score - function.score, volumes * function.p)
        total = distance(found - function.score, volumes * function.p)
    return Errors(
        t=t,
        network=distance(misses, weights),
        spline=spline,
        total=total,
        uncertainty=abs(in_first_half - in_second_half) / 2 + own.error,
        largest=sigma * abs(found).max(),
        points=len(x),
    )
