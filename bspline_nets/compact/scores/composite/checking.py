"""Measure a finished network against the density's exact prediction, and refine it until eps holds.

A composite construction shares eps between its steps by estimates. One number, the *slack*, multiplies all the shares.
`checked` lowers it if the network misses eps, and raises it if the network is needlessly accurate.
"""

import math
from collections.abc import Callable

import numpy as np

from ....lemmas.scores.request import ScoreRequest
from ....network.core import Network
from ...algebra.too_fine import TooFine
from ..design import Design, forward_pass, network_of
from .times import Moments

# These are shares of eps, and choices. The margin below 1 is for the times between those that are measured.
_ACCEPTED = 0.85
_AIM = 0.7  # A new slack is chosen to give this error.
_WASTEFUL = 0.5  # Below this error, a smaller network is worth another build.

_MOST_REFINEMENTS = 4
_ROUNDING_RULES = 2  # An error past this that a refinement makes worse is one of rounding.
# One refinement divides the slack by at most this, since a large error need not be linear in it.
_MOST_TIGHTENING = 8

# Many times are screened with a few draws each, and then some times near the worst. The worst of those are
# measured with many draws.
_TIMES_OF_EACH_SPACING = 40
_SCREENING_DRAWS = 256
_WORST_TIMES = 6
_TIMES_NEAR_EACH = 7
_NEARBY_DRAWS = 512
_CLOSER_DRAWS = 8192
# In many dimensions each draw averages many errors, so fewer draws will do.
_MOST_DRAWN_VALUES = 2**17
_FEWEST_DRAWS = 64
_VALUES_PER_BATCH = 2**20  # The network takes several times at once, up to this many coordinates.
_STANDARD_ERRORS = 2  # So many are added to the mean squared error.
_LAST_LOG_TAU = 25.0  # By then no data that float64 can place is left.

# An error may sit in the noise's tails, which plain draws seldom reach. So about one coordinate of each point has noise
# that is this much wider, and the points are weighted to undo that.
_WIDENING = 2.0


def checked(given: ScoreRequest, design_at: Callable[[float], Design], most_slack: float = 1.0) -> Design:
    """Return ``design_at(slack)`` for a slack at which its measured error is within eps. The first try is 1.

    Raises
    ------
    TooFine
        If refining does not bring the error within eps.
    """
    slack = 1.0
    design = design_at(slack)
    error = worst_error(given, design) / given.eps
    if error < _WASTEFUL and most_slack > 1:
        looser = design_at(_AIM / max(error, _AIM / most_slack))
        return looser if worst_error(given, looser) <= _ACCEPTED * given.eps else design

    for _ in range(_MOST_REFINEMENTS):
        if error <= _ACCEPTED:
            break
        slack /= min(error / _AIM, _MOST_TIGHTENING)
        design = design_at(slack)
        previous_error = error
        error = worst_error(given, design) / given.eps
        if error > max(previous_error, _ROUNDING_RULES):
            break
    if error <= _ACCEPTED:
        return design
    remedy = "for float64" if given.dtype == "float32" else "bring the data nearer to 0"
    raise TooFine(
        f"in {given.dtype}, the {design.method} network's error stays at {error:.2g} times eps; "
        f"ask for a larger eps or t_min, or {remedy}"
    )


def worst_error(given: ScoreRequest, design: Design) -> float:
    """Measure the error that eps bounds, at its worst time. The estimate errs upwards."""
    network = network_of(design.wire, given.d, given.dtype)
    rng = np.random.default_rng(0)
    switches = np.clip(np.ravel(design.switches), given.t_min, given.t_max)
    times = np.union1d(probing_times(given, _TIMES_OF_EACH_SPACING), switches)
    screened = _errors(given, network, times, _SCREENING_DRAWS, rng)

    # A table's error rises and falls between its knots, so a peak may lie between two of those times.
    worst = np.argsort(screened)[-_WORST_TIMES:]
    places = worst[:, None] + np.linspace(-1, 1, _TIMES_NEAR_EACH)
    nearby = np.unique(np.interp(places, np.arange(len(times)), times))
    screened = _errors(given, network, nearby, _NEARBY_DRAWS, rng)
    worst_times = nearby[np.argsort(screened)[-_WORST_TIMES:]]
    return float(_errors(given, network, worst_times, _CLOSER_DRAWS, rng).max())


def probing_times(given: ScoreRequest, count: int) -> np.ndarray:
    """List this many times evenly spaced in each of t, log t and log tau, with both ends among them."""
    first, last = np.minimum(given.schedule.log_tau([given.t_min, given.t_max]), _LAST_LOG_TAU)
    by_noise = [given.schedule.time_of(log_tau) for log_tau in np.linspace(first, last, count)[1:-1]]
    even = np.linspace(given.t_min, given.t_max, count)
    geometric = np.geomspace(given.t_min, given.t_max, count)
    return np.unique(np.clip(np.concatenate([by_noise, even, geometric]), given.t_min, given.t_max))


def _errors(
    given: ScoreRequest, network: Network, times: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Estimate the error at each time from n draws. One that is not a number counts as infinite."""
    n = min(n, max(_MOST_DRAWN_VALUES // given.d, _FEWEST_DRAWS))
    n_batches = math.ceil(len(times) * n * given.d / _VALUES_PER_BATCH)
    batches = np.array_split(times, min(n_batches, len(times)))
    squares = np.vstack([_squared_errors(given, network, batch, n, rng) for batch in batches])
    mean_squares = squares.mean(axis=1) + _STANDARD_ERRORS * squares.std(axis=1) / math.sqrt(n)
    return np.sqrt(np.where(np.isnan(mean_squares), np.inf, mean_squares))


def _squared_errors(
    given: ScoreRequest, network: Network, times: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Give the weighted squared errors (times, n) at n new draws for each time."""
    now = Moments.at(given, times.repeat(n))
    noise, weights = _widened_noise(len(times) * n, given.d, rng)
    x = now.m[:, None] * given.density.draw(len(noise), rng) + now.sigma[:, None] * noise

    # The exact values are taken at the inputs as the network sees them, after any rounding.
    inputs = np.column_stack([x, times.repeat(n)]).astype(given.dtype).astype(float)
    seen_times = np.clip(inputs[::n, -1], given.t_min, given.t_max)
    exact = [
        given.density.predict(points, t, given.schedule, given.quantity)
        for points, t in zip(np.split(inputs[:, :-1], len(times)), seen_times, strict=True)
    ]
    found = forward_pass(network, inputs, given.dtype)
    misses = (found - np.vstack(exact)) * given.eps / now.allowed[:, None]
    return (weights * (misses**2).sum(axis=1)).reshape(len(times), n)


def _widened_noise(n: int, d: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw noise (n, d) with heavy tails, and the weights (n,) under which its means are those of normal noise."""
    share = 1 / (d + 1)
    noise = rng.standard_normal((n, d)) * np.where(rng.random((n, d)) < share, _WIDENING, 1)
    wide_over_normal = np.exp(noise**2 * (1 - _WIDENING**-2) / 2) / _WIDENING
    return noise, 1 / (1 - share + share * wide_over_normal).prod(axis=1)
