"""The pull of a mixture, such as a fitted model's normal laws. The pull is sigma times the score.

If ``p_t = sum_k p_k``, then the pull of p_t is the average of the parts' own pulls, with the weights p_k / p_t. Each
part supplies the log of its p_k, and a softmax makes the weights. So no product or quotient ever meets the density's
own range, and a normal law of any width costs the same few thousand weights.

A normal law is a product along its own axes, and the noise acts on each of them alone. Along one axis, the diffused law
has the mean ``m centre`` and the deviation s, where ``s^2 = m^2 deviation^2 + sigma^2``. Write

    rho = sigma / s    and    w = (x - m centre) / s.

That axis adds ``log rho - w^2 / 2`` to the log of sigma^d p_k, and ``-rho w`` to the pull. The factor sigma^d is common
to all parts, so it does not change the weights. `cuts` adds the terms for a law that is cut off at an end.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....costs import limits
from ....diffusion.cut_mixture import CutMixture
from ....diffusion.processes.preserving import unit_scales
from ....diffusion.scales import Scales
from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import dot, multiply, square
from ...algebra.division import divide
from ...algebra.expression import Expression, concatenate
from ...algebra.layering import BYTES_PER_WEIGHT
from ...algebra.piecewise_linear import clamp, maximum
from ..clock import MARGIN, Clock
from .cuts import LOG_ROOT_TWO_PI, Ends, cut_terms
from .exponential import exponential

# These are low estimates, by which a hopeless request is refused before the build starts.
_WEIGHTS_PER_AXIS = 1000
_WEIGHTS_PER_END = 1000

# The factor kappa of `cuts` is fitted to this share of the relative error. It is a choice.
_KAPPA_SHARE = 1 / 2


class Parts(NamedTuple):
    """The n parts of a mixture: the log (n,) of each one's share of sigma^d p_t, and each one's pull (n, d)."""

    logs: Expression
    pulls: Expression


def require_affordable(mixture: CutMixture) -> None:
    """Raise `TooCostly` if the mixture's network would pass ``limits.memory`` at any eps."""
    laws = mixture.components
    n_ends = int(np.isfinite([laws.lower, laws.upper]).sum())
    weights = _WEIGHTS_PER_AXIS * laws.centres.size + _WEIGHTS_PER_END * n_ends
    limits.check_memory(BYTES_PER_WEIGHT * weights, "building this network", "fit fewer columns")


@part("normal laws")
def normal_parts(mixture: CutMixture, share: float, x: Expression, clock: Clock, K: float) -> Parts:
    """Build the parts of a mixture that holds this share of the mass. Each pull is cut to [-K, K]."""
    laws = mixture.components
    n_laws, d = laws.centres.shape
    eps = clock.eps
    log_heights = mixture.log_heights + math.log(share) - d * LOG_ROOT_TWO_PI
    reach = _reach(log_heights, laws.deviations, clock, K)

    # Many laws have the same deviations, so each function of time is built once for each distinct deviation.
    deviations, own = np.unique(laws.deviations, return_inverse=True)
    own = own.reshape(n_laws, d)
    log_rho = _of_time(lambda scales: np.log(_rho(scales.tau, deviations)), clock, eps)
    log_inverse_sigma = _of_time(lambda scales: -np.log(scales.sigma), clock, eps)
    rho = exponential(log_rho, eps, eps / reach).hold()  # It multiplies w, which is at most the reach.

    # s lies between its value for a deviation of 1, and the law's deviation times that. Tight ranges save weights.
    sampled = clock.sampled_scales()
    unit_s = np.hypot(sampled.m, sampled.sigma)
    least_s = np.minimum(deviations, 1) * unit_s.min()
    most_s = np.maximum(deviations, 1) * unit_s.max()
    inverse_s = exponential(log_rho + log_inverse_sigma, eps, 0, least=-math.log(most_s.max()))
    inverse_s = inverse_s.within(0, (1 + MARGIN) / least_s).hold()

    # x - m centre is computed as x - centre + (1 - m) centre, which stays accurate when sigma is tiny.
    fall = _fall(clock, eps / max(1, np.abs(laws.centres).max()))
    along_axes = (x[:, None] * laws.axes).sum(1)  # The shape is (n_laws, d).
    farthest = reach * most_s[own]
    from_mean = clamp(along_axes - laws.centres + fall * laws.centres, -farthest, farthest)
    w = clamp(multiply(from_mean, inverse_s[own], eps), -reach, reach)
    logs = log_heights + (log_rho[own] - square(w, eps) / 2).sum()
    pulls = -multiply(w, rho[own], eps)

    ends = Ends.of(laws)
    if len(ends.law):
        kappa = _of_time(lambda scales: _kappa(scales.tau, deviations), clock, _KAPPA_SHARE * eps)
        inward = (along_axes[ends.law, ends.axis] - ends.place + fall * ends.place) * ends.sign
        own_of_end = own[ends.law, ends.axis]
        terms = cut_terms(ends, inward, rho[own_of_end], kappa[own_of_end], clock, reach)
        logs = logs + terms.logs.collect(ends.law[: ends.n_intervals], n_laws)
        pulls = pulls + terms.pulls.collect(ends.law * d + ends.axis, n_laws * d).reshape(n_laws, d)

    in_axes_of_x = (clamp(pulls, -K, K)[:, None, :] * laws.axes).sum()
    return Parts(logs, in_axes_of_x)


@part("softmax")
def averaged(parts: Parts, eps: float, K: float) -> Expression:
    """Average the pulls with weights in proportion to exp(logs). The result has shape (d,), and is cut to [-K, K]."""
    count, d = parts.pulls.shape
    logs = parts.logs.hold()
    below_largest = (logs - _largest(logs)).within(-math.inf, 0)

    # A weight's error is multiplied by a pull of up to K. The errors have either sign, so they add in squares.
    absolute_error = eps / math.sqrt(count) / K
    weights = exponential(below_largest, eps, absolute_error).hold()
    total = weights.sum().within(1 - 2 * eps, count + 1, replace=True)  # The largest weight is about 1.

    transposed_pulls = parts.pulls.hold()[np.arange(count), np.arange(d)[:, None]]
    return divide(dot(weights, transposed_pulls, eps), total, eps, K)


def _largest(values: Expression) -> Expression:
    """Find the largest of the values (n,), in rounds that each halve their number. The result has shape (1,)."""
    while len(values) > 1:
        half = len(values) // 2
        winners = maximum(values[:half], values[half : 2 * half]).hold()
        values = concatenate([winners, values[2 * half :]])
    return values.hold()


def _reach(log_heights: np.ndarray, deviations: np.ndarray, clock: Clock, K: float) -> float:
    """Find the |w| past which even the tallest law is below exp(-K^2) times the peak of the lowest one.

    The peaks are compared at the clock's first and last times.
    """
    tau = np.exp([clock.lo, clock.hi])[:, None, None]
    log_peaks = log_heights + np.log(_rho(tau, deviations)).sum(axis=2)
    widest_gap = np.ptp(log_peaks, axis=1).max()
    return math.sqrt(2 * widest_gap + 2 * K**2)


def _rho(tau: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Compute sigma / s, with both divided by m."""
    return tau / np.hypot(tau, deviations)


def _kappa(tau: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Compute m deviation / s, with both divided by m."""
    return deviations / np.hypot(tau, deviations)


def _of_time(f: Callable[[Scales], np.ndarray], clock: Clock, eps: float) -> Expression:
    """Build k functions of m and sigma, each to within eps. ``f`` takes scales of shape (n, 1), and gives (n, k)."""

    def values(log_tau: np.ndarray) -> np.ndarray:
        return f(unit_scales(log_tau[:, None]))

    return smooth_known(values, clock.log_tau, eps).hold()


def _fall(clock: Clock, eps: float) -> Expression:
    """Build 1 - m, to within eps times sigma."""

    def fall(log_tau: np.ndarray) -> np.ndarray:
        return unit_scales(log_tau).fall

    def tolerance(log_tau: np.ndarray) -> np.ndarray:
        return eps * unit_scales(log_tau).sigma

    return smooth_known(fall, clock.log_tau, tolerance).hold()
