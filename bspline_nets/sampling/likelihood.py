"""log p_0 from a score alone, by the likelihood identity of Chewi's slides.

Let SM_t be the term of `score_matching`, and ``r = sigma^2 / (m^2 + sigma^2)`` the noise's share. Then::

    -log p_0(x) = integral of (sigma^2 SM_t + d r) over log tau  +  (d / 2) log(2 pi e r) at the last time

up to an error that falls as 1 / tau^2 at the last time. In the paper's process r is sigma^2, and sigma^2 d(log tau) is
beta dt. That gives the slides' form, but for the term d r, which they omit. The identity holds for any other process
too, since sigma^2 SM_t and r depend on tau alone.

The integral needs two finite ends. What each leaves out is estimated at every point, and so is the quadrature's error.
"""

import math
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..diffusion.scales import Scales
from ..diffusion.schedule import as_schedule
from ..diffusion.times import ScheduleLike, usual_first_time
from ..scores.adapter import Score, ScoreLike
from ..scores.conversion import Conversion
from ..scores.errors import times_to_check
from ..scores.process import normal_deviation
from ..support.arguments import real
from .pilot import LOST_IN_ROUNDING, run_pilot
from .score_matching import MOST_GRID_DIMENSIONS, MatchingTerms, matching_terms
from .short_ranges import SUGGESTED_SHARE, earlier_end, later_end

# The errors that are aimed at, in nats. They are choices, and a smaller one takes more calls of the score.
_AIM = 1e-8  # for each source of error that is ours to choose
_ROUGH_AIM = 2e-3  # where the noise has no grid, and for a network, which has kinks
_TIME_AIM = 1e-6  # for the Gauss rule in a Kronrod pair; the pair itself is far closer
# A huge logarithm cannot be had to a fixed number of nats. These shares of it are aimed at, and accepted.
_RELATIVE_AIM = 1e-12
_RELATIVE_TOLERANCE = 1e-9

# Without a t_min these are tried in turn. The default schedule has them at t = 1e-12, 1e-14, ..., 1e-40.
_FIRST_TAUS = math.sqrt(2) * 10.0 ** -np.arange(6, 21)
_LEAST_TAU_IN_SIZE = math.sqrt(2) * LOST_IN_ROUNDING  # a point tries no tau below this share of its size
# Off the support, the blur is about the squared distance from it over tau^2. Past this, a point counts as outside.
_OUTSIDE = 1e6
_FASTEST_FALL = 200  # of such a blur from one try to the next: tau^2 falls by 100, and 2 is a margin

# Margins on the last log tau. One is past what the aim needs. The other is past the pilot's own start, and allows for
# modes that are too rare to be in its cloud.
_PAST_THE_AIM = 1
_PAST_THE_PILOT = 4

# The integrand's features are about 1 wide in log tau, so a Kronrod rule of 21 nodes seldom has to halve such a panel.
_PANEL = 3.0
_MOST_HALVINGS = 5  # in each panel, which bounds the work on a rough score
_NODE_DIGITS = 13  # nodes that agree to this many decimals are the same but for rounding


def log_likelihood(
    score: ScoreLike,
    x: ArrayLike,
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
    *,
    tolerance: float = 0.05,
) -> np.ndarray:
    """Compute log p_0 at some points, from the score alone.

    With an estimated score this is the DDPM density estimator, which need not integrate to 1.

    Parameters
    ----------
    score
        A density, a score network, a fitted model, a torch module or a callable ``score(x, t)``.
    x
        The points (n, d), or (n,) on a line.
    t_min, t_max, schedule
        By default the score's own, and otherwise times that cost under 1e-8 at these points. A density or a
        model is followed past the schedule's ends if that needs it; any other score stops there.
    tolerance
        The most, in nats, that either end of the time range or the quadrature is estimated to cost at any point.
        ``math.inf`` gives the estimator for the range as it is.

    Returns
    -------
    numpy.ndarray
        The logarithms, of shape (n,). Without a t_min, a point outside the support gets minus infinity.

    Raises
    ------
    ValueError
        If the time range is too short, if p_0 jumps or is infinite at a point, or if the score is too rough to
        integrate, or if converting a network's quantity to the score could magnify its error past the tolerance.
        Also if a point is not finite, if an option is invalid or contradicts the score, or if the score
        returns the wrong shape or a value that is not finite.
    TooCostly
        If a network's evaluation is past `limits`.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> np.exp(log_likelihood(SplineDensity([1, 3], degree=0), [[-0.5], [0.5], [2]])).round(7)
    array([0.25, 0.75, 0.  ])
    """
    given = Score.of(score, schedule, t_min, t_max, any_units=True)
    if given.t_min is None and given.exact and given.exact.density.support_dimension < given.exact.density.d:
        raise ValueError(
            "this law lies on a subspace, so it has no density; use its base, or give a t_min and tolerance=math.inf "
            "for the blurred density"
        )
    points = given.cube_points(x)
    if not np.isfinite(points).all():
        raise ValueError("a point is not finite; give only finite ones")
    if tolerance != math.inf:
        tolerance = real("tolerance", tolerance, 0)
    tolerance += given.eps  # a network's own error enters every estimate, and no range would mend that
    _require_unmagnified(given, tolerance)

    if given.t_min is None and given.exact is None and given.schedule.noise_scale(0.0) > 0:
        # Such a schedule starts with noise, and only an exact score can be asked at less.
        given = given._replace(t_min=usual_first_time(given.schedule, -math.inf))
    if given.t_min is None:
        first, inside = _resolving_log_tau(given, points, tolerance)
    else:
        first = _log_tau_at_t_min(given, points, tolerance)
        inside = np.ones(len(points), bool)

    log_p = np.full(len(points), -np.inf)
    if inside.any():
        last = _last_log_tau(given, points[inside], tolerance)
        entropy = points.shape[1] * math.log(2 * math.pi * math.e * _noise_share(given.scales_at(last))) / 2
        log_p[inside] = -_integral(given, points[inside], first, last, tolerance) - entropy
    return log_p - given.frame.log_volume if given.frame else log_p


def _require_unmagnified(score: Score, tolerance: float) -> None:
    """Refuse a network of another quantity whose error, as an error of the score, passes the tolerance at some time."""
    if score.quantity == "score" or score.exact:
        return
    times = np.array(times_to_check(score))
    magnification = Conversion.between(score.quantity, "score", score.schedule, times).magnification
    bounds = score.eps * magnification
    if bounds.max() > tolerance:
        raise ValueError(
            f"this network gives {score.quantity!r}, so its score could be off by {bounds.max():.1g} / sigma at "
            f"t = {times[bounds.argmax()]:g}; build it with quantity='score' or a smaller eps, or raise the tolerance"
        )


def _noise_share(scales: Scales) -> float:
    """Return the identity's r at one time."""
    return (scales.sigma / normal_deviation(scales)).item() ** 2


def _integrand(score: Score, x: np.ndarray, log_tau: float, aim: float = math.inf) -> MatchingTerms:
    """Compute ``sigma^2 SM_t + d r`` at each point, with its change and its energy in the same units."""
    scales = score.scales_at(log_tau)
    variance = scales.sigma.item() ** 2
    terms = matching_terms(partial(score.at_log_tau, log_tau=log_tau), x, scales, aim / variance)
    return MatchingTerms(
        value=variance * terms.value + x.shape[1] * _noise_share(scales),
        change=variance * terms.change,
        energy=variance * terms.energy,
    )


def _blur(score: Score, x: np.ndarray, log_tau: float) -> np.ndarray:
    """Estimate what starting the integral at this noise costs at each point.

    Where p_0 is smooth the integrand falls as tau^2, so the part that is left out is half of its value here. At a jump
    the integrand vanishes by symmetry, but the score's energy does not.
    """
    terms = _integrand(score, x, log_tau)
    return np.abs(terms.value) / 2 + terms.energy


def _resolving_log_tau(score: Score, x: np.ndarray, tolerance: float) -> tuple[float, np.ndarray]:
    """Find a noise that blurs no point of the support by more than the aim, and a mask of those points."""
    sizes = np.abs(x).max(axis=1)
    blur = np.full(len(x), np.inf)
    needed_taus = np.full(len(x), _FIRST_TAUS[0])
    for tau in _FIRST_TAUS:
        untried = np.isinf(blur)
        above_rounding = tau > _LEAST_TAU_IN_SIZE * sizes
        pending = (blur > _AIM) & (above_rounding | untried)
        # A large blur falls no faster than tau^2. Rounding could hide that in the middle of a gap.
        looks_outside = np.isfinite(blur) & (blur > _OUTSIDE)
        least_blur = np.where(looks_outside, blur / _FASTEST_FALL, 0)
        blur[pending] = np.maximum(_blur(score, x[pending], math.log(tau)), least_blur[pending])
        needed_taus[pending] = tau

    inside = blur < _OUTSIDE
    unresolved = inside & (blur > tolerance)
    if unresolved.any():
        raise ValueError(
            f"p_0 jumps or is infinite at point {unresolved.argmax()} of x, or the score fails there as t nears 0; "
            "move that point, or give a t_min and tolerance=math.inf for the blurred density"
        )
    return math.log(needed_taus[inside].min(initial=_FIRST_TAUS[0])), inside


def _log_tau_at_t_min(score: Score, x: np.ndarray, tolerance: float) -> float:
    """Return log tau at the score's t_min, or raise a `ValueError` if that noise blurs a point too much."""
    log_tau, _ = score.log_tau_range()
    blur = _blur(score, x, log_tau)
    if blur.max(initial=0) > tolerance:
        remedy = "leave out t_min"
        if score.exact is None:
            needed = _less_blurring(log_tau, SUGGESTED_SHARE * tolerance / blur.max())
            is_reached = needed > score.schedule.log_tau(0.0)
            remedy = (
                earlier_end(score, needed) if is_reached else "use a schedule that starts with less noise"
            )
        raise ValueError(
            f"the noise at t_min = {score.t_min:g} still blurs the density at point {blur.argmax()} of x, by about "
            f"{blur.max():.1g} in its logarithm; {remedy}, or raise the tolerance to allow that error"
        )
    return log_tau


def _less_blurring(log_tau: float, share: float) -> float:
    """Estimate the log tau at which a smooth density keeps only a share of its blur at the given one.

    The blur is taken to be proportional to the default schedule's time. Like the blur, that grows as tau^2 at first,
    and far more slowly once tau passes 1.
    """
    default = as_schedule(None)
    return float(default.log_tau(share * default.time_of(log_tau)))


def _last_log_tau(score: Score, x: np.ndarray, tolerance: float) -> float:
    """Choose where the integral ends, or raise a `ValueError` if the score's times end too soon.

    The integral leaves out the KL divergence between p_t and the law of x_t given x. That is at most
    ``scatter / (2 tau^2)``, where the scatter is the mean of ``|x - x_0|^2`` over the data.
    """
    pilot = run_pilot(score, x.shape[1])
    scatter = ((x - pilot.mean) ** 2).sum(axis=1).max() + pilot.variance
    enough = max(math.log(scatter / _AIM) / 2 + _PAST_THE_AIM, pilot.most_log_tau + _PAST_THE_PILOT)
    _, most = score.log_tau_range()
    # Such a score holds past the schedule's end.
    is_unlimited = score.exact is not None and score.t_max is None
    last = enough if is_unlimited else min(most, enough)

    error = scatter * math.exp(-2 * last) / 2
    if error > tolerance:
        needed = math.log(scatter / (SUGGESTED_SHARE * tolerance)) / 2
        raise ValueError(
            f"the data is not yet noise at the last time, so the logarithm could be off by {error:.1g}; "
            f"{later_end(score, needed)}, or raise the tolerance to allow that error"
        )
    return last


def _integral(score: Score, x: np.ndarray, first: float, last: float, tolerance: float) -> np.ndarray:
    """Integrate `_integrand` between two values of log tau, or raise a `ValueError` if it is too rough."""
    from scipy import integrate  # slow to import

    is_rough = score.network is not None or x.shape[1] > MOST_GRID_DIMENSIONS
    aim = _ROUGH_AIM if is_rough else _AIM
    found: dict[float, MatchingTerms] = {}  # SciPy asks for each node again to estimate its error

    def values(nodes: np.ndarray) -> np.ndarray:
        log_taus = nodes[:, 0].round(_NODE_DIGITS).tolist()
        for log_tau in set(log_taus) - set(found):
            found[log_tau] = _integrand(score, x, log_tau, aim)
        return np.array([found[log_tau].value for log_tau in log_taus])

    edges = np.linspace(first, last, 1 + math.ceil((last - first) / _PANEL))
    options = {"rtol": _RELATIVE_AIM, "atol": max(aim, _TIME_AIM), "max_subdivisions": _MOST_HALVINGS}
    # Each panel gets its own call, because SciPy's own break points do not get the worst panel halved first.
    panels = [integrate.cubature(values, [lo], [hi], **options) for lo, hi in pairwise(edges)]
    integral = np.sum([panel.estimate for panel in panels], axis=0)

    time_errors = sum(panel.error for panel in panels)
    visited = sorted(found)
    noise_errors = np.trapezoid([found[log_tau].change for log_tau in visited], visited, axis=0)
    errors = time_errors + noise_errors
    if (errors > np.maximum(tolerance, _RELATIVE_TOLERANCE * np.abs(integral))).any():
        raise ValueError(
            f"the score is too rough to integrate, which leaves an error of about {errors.max():.1g} in the logarithm; "
            "raise the tolerance to allow that error"
        )
    return integral
