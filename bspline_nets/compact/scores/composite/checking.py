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
_MOST_TIGHTENING = (
    8  # One refinement divides the slack by at most this, since a large error need not be linear in it.
)

# Many times are screened with a few draws each, and then some times near the worst. The worst of those are
# measured with many draws.
_TIMES_OF_EACH_SPACING = 40
_SCREENING_DRAWS = 256
_WORST_TIMES = 6
_TIMES_NEAR_EACH = 7
_NEARBY_DRAWS = 512
_CLOSER_DRAWS = 8192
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
    remedy = 'for dtype="float64"' if given.dtype == "float32" else "bring the data nearer to 0"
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
    screened = [_error_at(given, network, t, _SCREENING_DRAWS, rng) for t in times]

    # A table's error rises and falls between its knots, so a peak may lie between two of those times.
    worst = np.argsort(screened)[-_WORST_TIMES:]
    places = worst[:, None] + np.linspace(-1, 1, _TIMES_NEAR_EACH)
    nearby = np.unique(np.interp(places, np.arange(len(times)), times))
    screened = [_error_at(given, network, t, _NEARBY_DRAWS, rng) for t in nearby]
    worst_times = nearby[np.argsort(screened)[-_WORST_TIMES:]]
    return max(_error_at(given, network, t, _CLOSER_DRAWS, rng) for t in worst_times)


def probing_times(given: ScoreRequest, count: int) -> np.ndarray:
    """List this many times evenly spaced in each of t, log t and log tau, with both ends among them."""
    first, last = np.minimum(given.schedule.log_tau([given.t_min, given.t_max]), _LAST_LOG_TAU)
    by_noise = [given.schedule.time_of(log_tau) for log_tau in np.linspace(first, last, count)[1:-1]]
    even = np.linspace(given.t_min, given.t_max, count)
    geometric = np.geomspace(given.t_min, given.t_max, count)
    return np.unique(np.clip(np.concatenate([by_noise, even, geometric]), given.t_min, given.t_max))


def _error_at(given: ScoreRequest, network: Network, t: float, n: int, rng: np.random.Generator) -> float:
    """Estimate the error at one time from n draws. One that is not a number counts as infinite."""
    now = Moments.at(given, np.array([t]))
    noise, weights = _widened_noise(n, given.d, rng)
    x = now.m * given.density.draw(n, rng) + now.sigma * noise
    # The exact values are taken at the inputs as the network sees them, after any rounding.
    inputs = np.column_stack([x, np.full(n, t)]).astype(given.dtype).astype(float)
    x = inputs[:, :-1]
    t = np.clip(inputs[0, -1], given.t_min, given.t_max)
    found = forward_pass(network, inputs, given.dtype)
    misses = (found - given.density.predict(x, t, given.schedule, given.quantity)) * given.eps / now.allowed
    squares = weights * (misses**2).sum(axis=1)
    mean_square = squares.mean() + _STANDARD_ERRORS * squares.std() / math.sqrt(n)
    return math.inf if math.isnan(mean_square) else math.sqrt(mean_square)


def _widened_noise(n: int, d: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw noise (n, d) with heavy tails, and the weights (n,) under which its means are those of normal noise."""
    share = 1 / (d + 1)
    noise = rng.standard_normal((n, d)) * np.where(rng.random((n, d)) < share, _WIDENING, 1)
    wide_over_normal = np.exp(noise**2 * (1 - _WIDENING**-2) / 2) / _WIDENING
    return noise, 1 / (1 - share + share * wide_over_normal).prod(axis=1)
