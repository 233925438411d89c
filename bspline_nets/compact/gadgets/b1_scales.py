"""Lemma B.1: the scales m_t and sigma_t as functions of the time.

The paper composes networks for the integral of beta, the exponential and the square root. These networks fit the
schedule's own m_t or sigma_t directly, as one piecewise polynomial. The fit ends where the scale is close to its
limit, and the network is constant from there on.
"""

import math

from ...diffusion.times import ScheduleLike
from ...lemmas.construction import Construction
from ...lemmas.diffused.b1_scales import MeanScale, NoiseScale, Scale
from ...lemmas.lemma import builds
from ...network.core import Network
from ..algebra.builder import Builder
from ..algebra.fitting import Function
from ..refusal import in_float64
from ..scores.clock import schedule_fit

# The fit ends where the scale is within eps over this of its limit. The fit is exact at its last knot, so the remaining
# third of eps is left for its products and for rounding.
_TAIL_DIVISOR = 1.5


@builds("compact", MeanScale)
def mean_scale(eps: float, schedule: ScheduleLike = None) -> Network:
    """Approximate m_t to within eps, for every t in [0, schedule.t_max] (Lemma B.1).

    Parameters
    ----------
    eps
        The error bound, in (0, 1/2).
    schedule
        Any `Schedule`, its name, or beta as a formula in t or a number. The default is beta = 1.
        One that is given by m and sigma needs a finite t_max.

    Returns
    -------
    Network
        With the input t and one output.

    Raises
    ------
    ValueError
        If eps or the schedule is not valid.
    TooFine
        If float64 cannot honour eps. The message names the smallest that it can.
    TooCostly
        If the schedule varies too fast to be fitted.

    Examples
    --------
    >>> mean_scale(1e-6)([[1.0]]).round(5)
    array([[0.36788]])
    """
    lemma = MeanScale(eps, schedule, construction=Construction.COMPACT)
    return _scale(lemma, lemma.schedule.mean_scale, rate=1)


@builds("compact", NoiseScale)
def noise_scale(eps: float, schedule: ScheduleLike = None) -> Network:
    """Approximate sigma_t to within eps, for every t in [eps, schedule.t_max] (Lemma B.1).

    Parameters
    ----------
    eps
        The error bound, in (0, 1/2). It is also the first time, since sigma_t is infinitely steep at 0.
    schedule
        Any `Schedule`, its name, or beta as a formula in t or a number. The default is beta = 1.
        One that is given by m and sigma needs a finite t_max.

    Returns
    -------
    Network
        With the input t and one output.

    Raises
    ------
    ValueError
        If eps or the schedule is not valid, or the schedule ends before t = eps.
    TooFine
        If float64 cannot honour eps. The message names the smallest that it can.
    TooCostly
        If the schedule varies too fast to be fitted.

    Examples
    --------
    >>> noise_scale(1e-5)([[1.0]]).round(3)
    array([[0.93]])
    """
    lemma = NoiseScale(eps, schedule, construction=Construction.COMPACT)
    return _scale(lemma, lemma.schedule.noise_scale, rate=2)


def _scale(lemma: Scale, scale: Function, rate: int) -> Network:
    """Fit a scale. If the schedule is given by beta, the scale is within m_t^rate of its limit."""
    schedule = lemma.schedule

    def build(eps: float) -> Network:
        first = eps if lemma.t_min else 0.0
        last = schedule.t_max
        if schedule.preserves_variance:
            settled = schedule.time_at(math.log(_TAIL_DIVISOR / eps) / rate)
            # A fit needs an interval, however fast the scale settles.
            last = min(last, max(2 * first, settled))
        builder = Builder((0, math.inf))
        (t,) = builder.inputs
        return builder.network(schedule_fit(schedule, scale, t, eps, (first, last)))

    return in_float64(lemma, build)
