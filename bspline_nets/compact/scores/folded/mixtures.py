"""The normal laws of a fitted model, each in closed form. `part` mixes them by their logs.

So no product or quotient ever meets the density's own range, and a law of any width costs a few thousand weights.

A normal law is a product along its own axes, and the noise acts on each of them alone. Along one axis, the diffused law
has the mean ``m centre`` and the deviation s, where ``s^2 = m^2 deviation^2 + sigma^2``. Write

    rho = sigma / s,    kappa = m deviation / s    and    w = (x - m centre) / s.

That axis adds ``log rho - w^2 / 2`` to the log of sigma^d p_k, and ``-rho w`` to the pull. The mean of x_0 along it is
``centre + deviation kappa w``. `cuts` adds the terms for a law that is cut off at an end.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ....costs import limits
from ....diffusion.cut_mixture import CutMixture
from ....diffusion.processes.preserving import unit_scales
from ....diffusion.scales import Scales
from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import multiply, square
from ...algebra.expression import Expression
from ...algebra.layering import BYTES_PER_WEIGHT
from ...algebra.piecewise_linear import clamp
from ..clock import MARGIN, Clock
from .cuts import LOG_ROOT_TWO_PI, Ends, cut_terms
from .exponential import exponential

# These are low estimates, by which a hopeless request is refused before the build starts.
_WEIGHTS_PER_AXIS = 1000
_WEIGHTS_PER_END = 1000

# The factor kappa is fitted to this share of the relative error. It is a choice.
_KAPPA_SHARE = 1 / 2


def require_affordable(mixture: CutMixture) -> None:
    """Raise `TooCostly` if the mixture's network would pass ``limits.memory`` at any eps."""
    laws = mixture.components
    n_ends = int(np.isfinite([laws.lower, laws.upper]).sum())
    weights = _WEIGHTS_PER_AXIS * laws.centres.size + _WEIGHTS_PER_END * n_ends
    limits.check_memory(BYTES_PER_WEIGHT * weights, "building this network", "fit fewer columns")


class NormalLaws:
    """The laws of a mixture that holds this share of the mass, at the point x (d,). It is a `Part`."""

    @part("normal laws")
    def __init__(self, mixture: CutMixture, share: float, x: Expression, clock: Clock, K: float) -> None:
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

        self._laws = laws
        self._clock = clock
        self._K = K
        self._deviations = deviations
        self._own = own
        self._w = w
        self._rho = rho[own]
        self._logs = log_heights + (log_rho[own] - square(w, eps) / 2).sum()

        self._ends = ends = Ends.of(laws)
        self._rates = None
        if len(ends.law):
            inward = (along_axes[ends.law, ends.axis] - ends.place + fall * ends.place) * ends.sign
            at_ends = ends.law, ends.axis
            terms = cut_terms(ends, inward, self._rho[at_ends], self._kappa[at_ends], clock, reach)
            self._logs = self._logs + terms.logs.collect(ends.law[: ends.n_intervals], n_laws)
            self._rates = terms.rates

    @part("normal laws")
    def pulls(self) -> Expression:
        """Build each law's pull, of shape (n, d)."""
        pulls = -multiply(self._w, self._rho, self._clock.eps)
        if self._rates is not None:
            pulls = pulls + self._from_ends(self._rates, self._kappa)
        return self._in_axes_of_x(clamp(pulls, -self._K, self._K))

    @part("normal laws")
    def means(self) -> Expression:
        """Build each law's mean of x_0, of shape (n, d)."""
        in_deviations = multiply(self._w, self._kappa, self._clock.eps)
        if self._rates is not None:
            in_deviations = in_deviations + self._from_ends(self._rates, self._rho)
        return self._in_axes_of_x(self._laws.centres + self._laws.deviations * in_deviations.hold())

    def logs(self) -> Expression:
        """Give the log of each law's share of sigma^d p_t, of shape (n,)."""
        return self._logs

    @cached_property
    def _kappa(self) -> Expression:
        """kappa, for each law and axis."""
        error = _KAPPA_SHARE * self._clock.eps
        return _of_time(lambda scales: _kappa(scales.tau, self._deviations), self._clock, error)[self._own]

    @part("cuts")
    def _from_ends(self, rates: Expression, factors: Expression) -> Expression:
        """Add up each end's rate times its axis's factor, inwards. The factors and the result are (n, d)."""
        ends = self._ends
        n_laws, d = factors.shape
        terms = multiply(rates, factors[ends.law, ends.axis], self._clock.eps) * ends.sign
        return terms.collect(ends.law * d + ends.axis, n_laws * d).reshape(n_laws, d)

    def _in_axes_of_x(self, values: Expression) -> Expression:
        """Turn a vector for each law, from the law's own axes to those of x."""
        return (values[:, None, :] * self._laws.axes).sum()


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
