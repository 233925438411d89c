"""Lemmas F.12 and F.13: tails of the normal law and of Brownian motion. Both rows evaluate closed forms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq
from scipy import special

from ...diffusion.times import ScheduleLike, schedule_until
from ...support.arguments import integer, real
from ..claims import Measurement
from ..lemma import Lemma, claim, parameter
from ..normal_law import FARTHEST, PEAK, falling_root, tail_moment
from ..parameters import checked_eps, checked_integers, error_bound, last_time, noise_rate
from ..premises import require_scales
from ..schedules import require_papers_process

_MOST_POWER = 100  # its moment is about 1e78
_MOST_DEGREE = 250  # the sum of the powers, at which the whole moment still fits float64
_LEAST_EPS = 1e-100  # The tail is about eps^2, which float64 must hold.
_ROUNDING = 1 + 1e-12  # The bound is the tail itself if the cube holds none of the moment.

# With this many terms, the reflection series has converged at every threshold from the least on.
_REFLECTIONS = 100
_LEAST_THRESHOLD = 0.1


@dataclass
class MomentTail(Lemma):
    """Lemma F.12: outside a cube of half-width sqrt(4 log(d l / eps)), a normal moment of degree l is at most C eps.

    The paper does not state C, which grows with the powers.
    """

    number = "F.12"
    name = "moment_tail"
    has_constants = False

    powers: Sequence[int] = parameter("Exponents, as in 3,2.", [2, 1])
    eps: float = error_bound(1e-3)

    def __post_init__(self) -> None:
        self.powers = checked_integers("powers", self.powers, 0, _MOST_POWER)
        integer("the sum of the powers", sum(self.powers), 0, _MOST_DEGREE)
        self.eps = real("eps", self.eps, _LEAST_EPS, 0.5)
        self.share = self.eps / (len(self.powers) * max(1, sum(self.powers)))  # the proof's eps / (d l)

    @property
    def radius(self) -> float:
        """The cube's half-width."""
        return math.sqrt(-4 * math.log(self.share))

    @claim(
        "past sqrt(4 log(d l/eps)) deviations, a normal moment is at most C eps", quantity="least constant C"
    )
    def tail(self) -> Measurement:
        """Evaluate the tail of the moment of absolute values, as the whole moment times the share outside."""
        moments = np.array([2 * tail_moment(power, 0) for power in self.powers])
        tails = np.array([2 * tail_moment(power, self.radius) for power in self.powers])
        with np.errstate(divide="ignore"):
            outside = -math.expm1(np.log1p(-tails / moments).sum())
        most_tails = np.array([self._most_tail(power) for power in self.powers])
        most_outside = min(1, float((most_tails / moments).sum()))

        whole = float(moments.prod())
        stated = Measurement.of_number(
            lambda _: whole * outside / self.eps, _ROUNDING * whole * most_outside / self.eps
        )
        return stated._replace(evidence="closed form")

    def _most_tail(self, power: int) -> float:
        """Bound one axis's tail as (106) does, by ``(eps / (d l))^2`` times a power of the logarithm.

        The logarithm of ``z^power phi(z)`` is concave, so it lies below its tangent at the radius.
        """
        squared_radius = -4 * math.log(self.share)
        if squared_radius <= power:  # The integrand is still rising.
            return math.inf
        return 2 * PEAK * self.share**2 * squared_radius ** ((power + 1) / 2) / (squared_radius - power)


@dataclass
class HittingTime(Lemma):
    """Lemma F.13: up to t, X passes ``C sqrt(max(beta) t log(2 / eps))`` in magnitude with chance at most eps.

    X is the integral of sqrt(beta) dB. The paper integrates beta dB, with which the lemma is false for a large beta. It
    has C = 2. The sharp constant is sqrt(2), as Brownian motion leaves [-a, a] with chance at most 2 exp(-a^2 / 2).
    """

    number = "F.13"
    name = "hitting"
    has_constants = False

    eps: float = error_bound(1e-3)
    beta: ScheduleLike = noise_rate()
    t_max: float = last_time(1.0)

    def __post_init__(self) -> None:
        self.eps = checked_eps(self.eps)
        self.t_max = real("t_max", self.t_max, 0)
        self.schedule = schedule_until(self.beta, self.t_max)
        require_papers_process(self.schedule)

    def variance(self) -> float:
        """Give the variance of X at t_max. Up to then, X is Brownian motion run for this long."""
        return self.schedule.integral(self.t_max).item()

    @claim(
        "the noise stays within C sqrt(beta t log(2/eps)), but for a chance of eps",
        quantity="least constant C",
    )
    def chance(self) -> Measurement:
        """Find the threshold that is passed with a chance of exactly eps."""
        _, most_beta = self.schedule.bounds(mpq(0), mpq(self.t_max))
        unit = math.sqrt(float(most_beta) * self.t_max * math.log(2 / self.eps))

        def least_constant(_: np.random.Generator) -> float:
            variance = self.variance()
            # The forward process has the same clock, so the reference's scales tell whether it is the right one.
            require_scales(
                self.schedule, self.t_max, math.exp(-variance), math.sqrt(-math.expm1(-2 * variance))
            )
            threshold = falling_root(lambda a: _chance_of_leaving(a) - self.eps, _LEAST_THRESHOLD, FARTHEST)
            return threshold * math.sqrt(variance) / unit

        stated = Measurement.of_number(least_constant, math.sqrt(2))
        return stated._replace(evidence="closed form")


def _chance_of_leaving(a: float) -> float:
    """Sum the reflection series for the chance that Brownian motion leaves [-a, a] by the time 1."""
    k = np.arange(_REFLECTIONS)
    return float(4 * np.sum((-1.0) ** k * special.ndtr(-(2 * k + 1) * a)))
