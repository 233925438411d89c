"""What a normal law's log, pull and mean gain when the law is cut to an interval along one of its axes.

The diffused law is that of the uncut one, times the probability that x_0 lies in the interval given x_t. Given x_t, x_0
is normal too. With rho and kappa as in `mixtures`, its mean lies

    z = kappa inward / sigma + rho depth

of its own deviations inside an end. Here *inward* is how far x is inside m times that end, and *depth* is how many
deviations the law's centre is inside it. So with the normal distribution function Phi and density phi,

    probability = Phi(z) for one end,    or    Phi(z_near) - Phi(-z_far) for two.

The log gains the log of that probability. Each end has the *rate* ``phi(z) / probability``. Inwards from it, the pull
gains kappa times that rate, and the mean of x_0 gains ``rho deviation`` times it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from ....diffusion.cut_mixture import Components
from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import multiply, square
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp, minimum
from ..clock import Clock
from .exponential import exponential

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2

# log(Phi(-z_far) / Phi(z_near)) is followed up to this value, short of the singularity at 0. Fits leave it below -0.5.
_MOST_TAKEN_BACK = -0.05
# z is followed this many deviations further inside an end than outside it, so that z_far and -z_near never meet where
# both are clamped. It is a margin.
_FAR_END_MARGIN = 3.0


class Ends(NamedTuple):
    """The finite ends of the laws' intervals.

    The first ``n_intervals`` entries are one end of each interval that has any. The later entries are the upper ends of
    the intervals that have two.
    """

    law: np.ndarray
    axis: np.ndarray
    place: np.ndarray
    sign: np.ndarray  # It is 1 at a lower end, and -1 at an upper one.
    depth: np.ndarray
    n_intervals: int
    partner: np.ndarray  # For each of the later entries, this is the entry of its lower end.

    @classmethod
    def of(cls, laws: Components) -> Ends:
        """List the ends of these laws."""
        has_lower = np.isfinite(laws.lower)
        has_upper = np.isfinite(laws.upper)
        has_any = has_lower | has_upper
        has_both = has_lower & has_upper

        law, axis = np.vstack([np.argwhere(has_any), np.argwhere(has_both)]).T
        is_lower = np.append(has_lower[has_any], np.zeros(has_both.sum(), bool))
        place = np.where(is_lower, laws.lower[law, axis], laws.upper[law, axis])
        sign = np.where(is_lower, 1.0, -1.0)
        depth = sign * (laws.centres[law, axis] - place) / laws.deviations[law, axis]
        partner = np.flatnonzero(has_both[has_any])
        return cls(law, axis, place, sign, depth, int(has_any.sum()), partner)


class CutTerms(NamedTuple):
    """What each interval adds to its law's log, and each end's rate."""

    logs: Expression
    rates: Expression


@part("cuts")
def cut_terms(
    ends: Ends, inward: Expression, rho: Expression, kappa: Expression, clock: Clock, reach: float
) -> CutTerms:
    """Build the module's formulas. The three expressions have an entry for each end.

    ``reach`` is the number of deviations past which a law is negligible.
    """
    eps = clock.eps
    most_z = reach + _FAR_END_MARGIN

    # rho^2 + kappa^2 = 1, so one of them is at least 1 / sqrt(2). Past this limit, either z or w is then out of reach.
    limit = math.sqrt(2) * (most_z + np.abs(ends.depth))
    inward_in_sigmas = multiply(clamp(inward, -limit, limit), clock.inverse_sigma, eps)
    inward_in_sigmas = clamp(inward_in_sigmas, -limit, limit)
    z = multiply(inward_in_sigmas, kappa, eps) + rho * ends.depth
    z = clamp(z, -reach, most_z)
    log_probability = _log_probability(ends, z, (-reach, most_z), eps)

    # The quotient phi(z) / probability is formed from logs, as both may be tiny. Far outside an end it is about |z|.
    interval_of_end = np.append(np.arange(ends.n_intervals), ends.partner)
    log_rates = -square(z, eps) / 2 - LOG_ROOT_TWO_PI - log_probability[interval_of_end]
    rates = exponential(log_rates, eps, eps, most=math.log(reach + 1)).hold()
    return CutTerms(log_probability, rates)


def _log_probability(ends: Ends, z: Expression, z_range: tuple[float, float], eps: float) -> Expression:
    """Build the log of each interval's probability, from the z of each end.

    For two ends it is ``log Phi(z_near) + log(1 - Phi(-z_far) / Phi(z_near))``, which subtracts no tiny numbers.
    """
    first, upper = z[: ends.n_intervals], z[ends.n_intervals :]
    if not len(upper):
        return _log_cdf(first, eps)

    lower = first[ends.partner]
    lesser = minimum(lower, upper).hold()
    near = first + (lesser - lower).collect(ends.partner, ends.n_intervals)
    log_near = _log_cdf(near.within(*z_range), eps)

    far = (lower + upper - lesser).within(*z_range)
    log_taken_back = _log_cdf(-far, eps) - log_near[ends.partner]
    interval = (math.log(eps), _MOST_TAKEN_BACK)
    log_kept = smooth_known(lambda y: np.log(-np.expm1(y)), log_taken_back, eps, interval)
    return (log_near + log_kept.collect(ends.partner, ends.n_intervals)).hold()


def _log_cdf(z: Expression, eps: float) -> Expression:
    """Build log Phi(z). Far outside an end there is little mass, so the error may grow there as z^2."""
    return smooth_known(special.log_ndtr, z, lambda z: eps * (1 + np.minimum(z, 0) ** 2)).hold()
