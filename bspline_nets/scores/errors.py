"""How far a score is from a density's true score.

The error at a time is the paper's: the distance in L2(p_t), times sigma_t. A score grows as 1 / sigma_t at early times,
so that factor makes the errors of all times comparable::

    error(t) = sigma_t sqrt(integral of p_t |score - grad log p_t|^2)

The other predicted quantities do not grow so, and their error is the distance alone.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..costs import MOST_WORK, TooCostly, limits, scientific
from ..diffusion.predictions import Quantity, checked_quantity
from ..diffusion.times import ScheduleLike, log_time_rule
from ..reference import Estimate
from ..support.arguments import integer, real, real_array
from .adapter import Score, ScoreLike
from .comparison import DensityLike, paired
from .conversion import error_weight
from .true_scores import TrueScore, true_score_of

# The default number of points at each time is what this much work allows, between two limits. All three are choices.
_DEFAULT_WORK = 3e12  # multiply-adds, for all the times together
_USUAL_POINTS = 4096
_FEWEST_POINTS = 32
_GIVEN_POINTS = 4, 2**24  # a user may ask for two in each half of the rule, up to a limit on the memory

# Exact draws seldom land where an error is gathered in a narrow place. So by default their number grows until the
# standard error is this share of the result, up to limits that keep a time to about a second.
_WANTED_UNCERTAINTY = 0.02
_GROWTH = 4
_MOST_DRAWS = 2**16
_MOST_DRAWN_VALUES = 2**21  # draws times dimensions
_ROUNDING = 1e-9  # a smaller error may be the truth's own, and is not worth more draws

_BYTES_PER_VALUE = 64  # an allowance for eight float64 copies of each node's coordinates

# Where m falls to 0 at a last time, all of these noises lie between two points of a geometric grid of times.
_LATE_LOG_TAUS = 0.0, 1.0, 2.0, 4.0

# Each call of a literal network passes over thousands of steps, however few its points. So several times go in one
# call, up to this many points.
_POINTS_AT_ONCE = 256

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
        Of ``network``: its standard error among the nodes' independent groups, plus the quadrature's error.
    largest
        The largest entry of sigma_t times the given score, or of any other quantity itself.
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
    density: DensityLike,
    t: ArrayLike,
    schedule: ScheduleLike = None,
    *,
    quantity: Quantity | None = None,
    target: bool = False,
    points: int | None = None,
    seed: int = 0,
) -> Estimate:
    """Measure ``sigma_t * sqrt(integral of p_t |score - grad log p_t|^2)`` at each time, which eps bounds.

    Any quantity but the score has this error without the factor sigma_t. A float32 network is run in float32.

    For a spline, a fitted model and a small `GaussianMixture`, the true score comes from an independent quadrature. Any
    other density gives its own. The integral is over Sobol points for a spline, and otherwise over exact draws.

    Scores take points in the data's units. A fitted model adds its noise on its cube, so the error of a model, of its
    network, or of a callable against a model is measured there, as the network's eps is.

    Parameters
    ----------
    score
        A score network, a density, a fitted model, a torch module or any callable ``score(x, t)``.
    density
        The law p_0: any density, or a fitted model.
    t
        Positive times, of any shape.
    schedule
        By default the score's own, and otherwise beta = 1.
    quantity
        What is compared with the truth: "score", "noise", "x0", "v" or "velocity". By default it is what a network or
        its module outputs, and otherwise the score. Those are converted to any other quantity, but a callable is taken
        to give this one itself.
    target
        Whether p_0 is the function that `SplineDensity.from_function` was given, in place of its spline.
    points
        The number of nodes at each time. By default it is 4,096, or fewer for a costly network. Exact draws are
        then multiplied, to at most 65,536, until the standard error is 2% of the result.
    seed
        Of the nodes.

    Returns
    -------
    Estimate
        The errors as ``value``, with the shape of ``t``. ``error`` is their standard error. For a spline in up to
        six dimensions it rests on only two independent sets of Sobol points, so it is a rough guide.

    Raises
    ------
    ValueError
        If a time is not positive or is outside the score's range, if ``target`` is asked of a density that records no
        function, if the score returns the wrong shape, if a fitted model's noise cannot be applied to the other law, if
        the conversion to the quantity is singular, or if an option is invalid or contradicts the score.
    TooCostly
        If the network is so large that even a few points would take minutes, and ``points`` is not given, or if the
        points would take more memory than `limits` allows.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> score_error(lambda x, t: uniform.score(x, t) + 0.1, uniform, t=[50]).value.round(6)
    array([0.1])
    """
    of_a_callable = "score" if quantity is None else checked_quantity(quantity)
    given, law = paired(score, density, schedule, quantity=of_a_callable)
    times = real_array("t", t)
    truth = true_score_of(law.judge, given.schedule, target)
    if quantity is None:
        is_score_method = getattr(score, "__name__", "") == "score"
        quantity = "score" if is_score_method else given.quantity
    rows = measure(given, [truth], times.ravel().tolist(), points, seed, quantity=quantity)
    values = np.reshape([row.network for row in rows], times.shape)
    uncertainties = np.reshape([row.uncertainty for row in rows], times.shape)
    return Estimate(values[()], uncertainties[()])  # a single time gives numbers


def integrated_score_error(
    score: ScoreLike,
    density: DensityLike,
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
    *,
    target: bool = False,
    points: int | None = None,
    seed: int = 0,
) -> Estimate:
    """Measure Theorem B.8's integral over t of ``integral of p_t |score - grad log p_t|^2``.

    It uses Gauss rules in log t, and `score_error` at their nodes. A network of another quantity is converted to the
    score.

    Parameters
    ----------
    score
        A score network, a density, a fitted model, a torch module or any callable ``score(x, t)``.
    density
        The law p_0: any density, or a fitted model.
    t_min, t_max, schedule
        By default the score's own. Only a score network has times of its own, but a schedule that ends gives t_max.
    target, points, seed
        As in `score_error`.

    Returns
    -------
    Estimate
        The integral as ``value``. Its ``error`` is the standard error that follows from those at each time. It leaves
        out the Gauss rules' own error.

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
    given, law = paired(score, density, schedule, t_min, t_max)
    if given.t_max is None and given.schedule.t_max < math.inf:
        given = given._replace(t_max=given.schedule.t_max)
    times, weights = log_time_rule(*given.time_range(), _TIME_NODES)
    weights = weights / given.schedule.scales(times).sigma ** 2  # undoes the factor sigma_t of each error
    truth = true_score_of(law.judge, given.schedule, target)

    # Each time has nodes of its own, so the times' chance errors add in squares.
    first_seed = integer("seed", seed, 0) * len(times)
    seeds = range(first_seed, first_seed + len(times))
    rows = measure(given, [truth], times.tolist(), points, seeds)
    errors = np.array([row.network for row in rows])
    uncertainties = np.array([row.uncertainty for row in rows])
    # This is (error + uncertainty)^2 - error^2, without the cancellation.
    in_squares = (2 * errors + uncertainties) * uncertainties
    return Estimate(np.sum(weights * errors**2), np.sqrt(np.sum((weights * in_squares) ** 2)))


def times_to_check(score: Score, per_decade: float = 2) -> list[float]:
    """List the times at which to check a score: a geometric grid, some late noises, and its switches' times."""
    t_min, t_max = score.time_range()
    count = 1 + math.ceil(per_decade * math.log10(t_max / t_min))
    times = {t_min, t_max, *np.geomspace(t_min, t_max, count)[1:-1].tolist()}
    if not score.schedule.follows_beta:
        times.update(t for t in map(score.schedule.time_of, _LATE_LOG_TAUS) if t_min < t < t_max)
    for start, end in score.switches:
        times.update(t for t in (start, (start + end) / 2, end) if t_min < t < t_max)
    return sorted(times)


def measure(
    score: Score,
    truths: Sequence[TrueScore],
    times: Sequence[float],
    points: int | None = None,
    seed: int | range = 0,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    work: float = _DEFAULT_WORK,
    quantity: Quantity = "score",
) -> list[Errors]:
    """Measure a score at each time against a spline's true score and, if that follows, against its function's.

    Without ``points``, their number is chosen so that the score takes about ``work`` multiply-adds in all.
    ``progress`` wraps the list of times, to show how far the measurement has come. The errors are those of
    ``quantity``. A range of seeds has one for each time.
    """
    score = score.in_own_dtype()
    times = [real("t", t, 0) for t in times]
    seeds = seed if isinstance(seed, range) else [integer("seed", seed, 0)] * len(times)
    d = score.d or 1
    if points is None:
        affordable = _affordable_points(score, len(times), work)
        points = min(affordable, _USUAL_POINTS)
        draws_nodes = truths[0].groups(points) == points
        most = min(affordable, _MOST_DRAWN_VALUES // d) if draws_nodes else points
    else:
        points = integer("points", points, *_GIVEN_POINTS)
        most = points
    limits.check_memory(_BYTES_PER_VALUE * points * d, f"measuring at {points} points", "give fewer points")

    rows = []
    samples = _samples(score, truths[-1], quantity, zip(times, seeds, strict=True), points)
    for t, own_seed, sample in zip(progress(times), seeds, samples, strict=True):
        row = _errors_of(sample, truths, quantity)
        while _needs_more_points(row) and _GROWTH * row.points <= most:
            (larger,) = _samples(score, truths[-1], quantity, [(t, own_seed)], _GROWTH * row.points)
            row = _errors_of(larger, truths, quantity)
        rows.append(row)
    return rows


class _Sample(NamedTuple):
    """A time, the nodes (n, d) and volumes (n,) of its rule, and a score's predictions (n, d) there."""

    t: float
    x: np.ndarray
    volumes: np.ndarray
    predictions: np.ndarray


def _samples(
    score: Score,
    truth: TrueScore,
    quantity: Quantity,
    times_and_seeds: Iterable[tuple[float, int]],
    points: int,
) -> Iterator[_Sample]:
    """Evaluate the score at each time's nodes. Those of a spline's function cover the spline too."""
    times_at_once = max(1, _POINTS_AT_ONCE // points) if score.network else 1
    for batch in batched(times_and_seeds, times_at_once, strict=False):
        times = [t for t, _ in batch]
        nodes, volumes = zip(*(truth.nodes(t, points, seed) for t, seed in batch), strict=True)
        counts = [len(x) for x in nodes]
        own_times = times[0] if len(times) == 1 else np.repeat(times, counts)
        predictions = score.predict(np.vstack(nodes), own_times, quantity)
        by_time = np.split(predictions, np.cumsum(counts)[:-1])
        yield from map(_Sample, times, nodes, volumes, by_time, strict=True)


def _affordable_points(score: Score, time_count: int, work: float) -> int:
    """Choose a power of two, as Sobol points need."""
    cost = time_count * score.cost()
    if cost * _FEWEST_POINTS > MOST_WORK:
        raise TooCostly(
            f"one point costs about {scientific(score.cost())} multiply-adds; give a number of points"
        )
    affordable = np.clip(work / max(cost, 1), _FEWEST_POINTS, _MOST_DRAWS)
    return 2 ** int(math.log2(affordable))


def _needs_more_points(row: Errors) -> bool:
    """Tell whether a result is too uncertain, or whether every draw fell where both scores are flat."""
    if row.network > _ROUNDING:
        return row.uncertainty > _WANTED_UNCERTAINTY * row.network
    return row.largest <= _ROUNDING


def _errors_of(sample: _Sample, truths: Sequence[TrueScore], quantity: Quantity) -> Errors:
    t, x, volumes, predictions = sample
    _, sigma = truths[0].scales(t)
    groups = truths[-1].groups(len(x))
    weight = error_weight(quantity, sigma)
    found = weight * predictions

    own = truths[0].at(x, t)
    of_spline = weight * truths[0].predict(x, t, quantity, own.score)
    network, standard_error = _root_mean_square(found - of_spline, volumes * own.p, groups)
    spline = total = None
    if len(truths) > 1:
        function = truths[1].at(x, t)
        of_function = weight * truths[1].predict(x, t, quantity, function.score)
        weights = volumes * function.p
        spline, _ = _root_mean_square(of_spline - of_function, weights, groups)
        total, _ = _root_mean_square(found - of_function, weights, groups)
    return Errors(
        t=t,
        network=network,
        spline=spline,
        total=total,
        uncertainty=standard_error + own.error,
        largest=abs(found).max(),
        points=len(x),
    )


def _root_mean_square(vectors: np.ndarray, weights: np.ndarray, groups: int) -> tuple[float, float]:
    """Return the weighted root mean square of the vectors' lengths, and its standard error among independent groups.

    The weights are scaled to sum to 1, which makes the rule exact for a constant length. So the mean is a ratio of two
    sums, and its variance is that of the groups' weighted departures from it.
    """
    shares = weights / weights.sum()
    squares = (vectors**2).sum(axis=1)
    root = math.sqrt(shares @ squares)
    if not 0 < root < math.inf:
        return root, root
    departures = (shares * (squares / root**2 - 1)).reshape(groups, -1).sum(axis=1)
    relative_variance = groups / (groups - 1) * (departures @ departures)
    return root, root * math.sqrt(relative_variance) / 2  # a root halves a relative error
