"""Lemma B.2: one truncated power under the diffusion, from the inputs (x, sigma, m).

The integrand is ``f(y) = (y - j)^l`` for y in [lo, hi], in cells, and `shared` builds its two integrals. This module
supplies a clock, which reads log tau = log sigma - log m from the inputs, and the recurrence for short times.

Let D_n be the diffused (y - j)^n on [lo, hi], and Q_n = tau dD_n/du. Let Phi and phi at an end be the normal
distribution function and density at (u - end) / tau. Stein's identity (see `scores.recurrence`) gives

    D_0 = Phi_lo - Phi_hi,    D_n = (u - j) D_(n-1) + tau Q_(n-1),
    Q_0 = phi_lo - phi_hi,    Q_n = n tau D_(n-1) + (lo - j)^n phi_lo - (hi - j)^n phi_hi.
"""

import math

import numpy as np

from ...diffusion.times import ScheduleLike
from ...lemmas.construction import Construction
from ...lemmas.diffused.b2_diffused_power import DiffusedPower
from ...lemmas.lemma import builds
from ...network.core import Network
from ..algebra.approximation import smooth_known
from ..algebra.arithmetic import dot, multiply
from ..algebra.builder import ANYWHERE, Builder
from ..algebra.expression import Expression, stack
from ..algebra.piecewise_linear import clamp
from ..refusal import in_float64
from ..scores.clock import Clock
from ..scores.recurrence import Diffused, Knots
from .shared import CLOCK_SHARE, Integrand, integrals

# Each logarithm is fitted from this share of its least input, so its interval is never empty.
_LOG_MARGIN = 0.99


@builds("compact", DiffusedPower)
def diffused_power(
    k: int,
    j: int,
    lo: float,
    hi: float,
    l: int,
    C: float,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike = None,
) -> Network:
    """Approximate integral (36), and its counterpart for the derivative, to within eps (Lemma B.2).

    The first output is the integral of ``(2^k y - j)^l N(x; m_t y, sigma_t^2)`` over ``lo <= 2^k y <= hi``. The second
    has the further factor ``(x - m_t y) / sigma_t``. These are the outputs of `bn.paper.diffused_power`.

    Parameters
    ----------
    k, j
        The level, from 0 to 60, and the shift.
    lo, hi
        The limits of 2^k y, with ``j <= lo <= hi <= j + l + 1``.
    l
        The degree, from 0 to 64.
    C
        The bound on |x|, which is positive.
    eps
        The error bound, in (0, 1/2).
    t_min, t_max
        The first and the last time, with 0 < t_min < t_max.
    schedule
        A `Schedule` that is given by beta, its name, or beta as a formula in t or a number. The default is beta = 1.

    Returns
    -------
    Network
        With the three inputs (x, sigma_t, m_t), and two outputs. The last two inputs must belong to one time.

    Raises
    ------
    ValueError
        If a parameter is outside its range, or the schedule is not valid up to t_max.
    TooFine
        If float64 cannot honour eps. The message names the smallest that it can, if there is one.

    Examples
    --------
    >>> net = diffused_power(k=0, j=0, lo=0, hi=1, l=1, C=1, eps=1e-4, t_min=1e-2, t_max=1)
    >>> net([[0.3, 0.6, 0.8]]).round(2)
    array([[ 0.3 , -0.11]])
    """
    lemma = DiffusedPower(
        k=k,
        j=j,
        lo=lo,
        hi=hi,
        l=l,
        C=C,
        eps=eps,
        t_min=t_min,
        t_max=t_max,
        beta=schedule,
        construction=Construction.COMPACT,
    )
    integrand = _truncated_power(lemma)

    def build(eps: float) -> Network:
        builder = Builder(*[ANYWHERE] * 3, strict=False)  # `integrals` decides what is refused.
        x, sigma, m = builder.inputs
        # A relative error in m moves the support in proportion to its distance from 0.
        distance = max(1, np.abs(integrand.breaks).max() * integrand.cell)
        clock = _clock(lemma, sigma, m, CLOCK_SHARE * eps / (integrand.top * distance))
        both = integrals(integrand, x, clock, eps)
        return builder.network(clamp(both, -both.bound, both.bound))

    return in_float64(lemma, build)


def _clock(lemma: DiffusedPower, sigma: Expression, m: Expression, eps: float) -> Clock:
    """Make a clock from log sigma - log m. Each logarithm has half of the error."""
    _, (sigma_lo, sigma_hi), (m_lo, m_hi) = lemma.domain()
    m_lo = max(m_lo, eps)  # A smaller m changes nothing by more than eps.
    m_hi = max(m_hi, m_lo)
    log_sigma = smooth_known(np.log, sigma, eps / 2, (sigma_lo * _LOG_MARGIN, sigma_hi))
    log_m = smooth_known(np.log, m, eps / 2, (m_lo * _LOG_MARGIN, m_hi))
    lo, hi = math.log(sigma_lo / m_hi), math.log(sigma_hi / m_lo)
    return Clock(log_sigma - log_m, lo, hi, eps)


def _truncated_power(lemma: DiffusedPower) -> Integrand:
    """Describe (y - j)^l on [lo, hi], with the module's recurrence."""
    j = lemma.j
    l = lemma.l
    ends = np.array([lemma.lo, lemma.hi])
    top = max(1.0, (lemma.hi - j) ** l)  # This bounds the lower powers too.

    def recurrence(at_ends: Knots, tau: Expression, eps: float) -> Diffused:
        D = at_ends.cdf[0] - at_ends.cdf[1]
        Q = at_ends.pdf[0] - at_ends.pdf[1]
        from_j = at_ends.offset[0] + (lemma.lo - j)
        # There are l steps, and each multiplies the earlier errors by up to |u - j| + tau.
        error = eps / (max(l, 1) * (from_j.bound + 1) ** l)
        for n in range(1, l + 1):
            last_D = D.within(0, top).hold()
            last_Q = Q.within(-top, top).hold()
            jumps = (ends - j) ** n * [1, -1]
            D = dot(stack([from_j, tau]), stack([last_D, last_Q]), error)
            Q = n * multiply(tau, last_D, error / n) + (at_ends.pdf * jumps).sum()
        return Diffused(D.within(0, top), Q.within(-top, top))

    return Integrand(
        level=lemma.k,
        f=lambda y: (y - j) ** l,
        degree=l,
        top=top,
        breaks=ends,
        knots=ends,
        recurrence=recurrence,
    )
