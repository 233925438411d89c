"""The steps of a sampler, in the one form that every method shares.

A step goes back from a time t, calls the score once, and adds normal noise Z::

    y -> gain y + push score(y, t) + noise Z

A method of higher order also remembers where the step before it began, and adds::

    old_gain old_y + old_push old_score

`sample` takes such steps with points, and `sampler_errors` with a whole law.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..diffusion.scales import Scales
from ..diffusion.schedule import Schedule


class Step(NamedTuple):
    """One step: the forward time at which it starts, and its factors."""

    t: float
    gain: float
    push: float
    noise: float
    old_gain: float = 0.0
    old_push: float = 0.0

    @property
    def remembers(self) -> bool:
        """Whether the step uses the one before it."""
        return bool(self.old_gain or self.old_push)


class Factors(NamedTuple):
    """The factors of k steps in a row, each of shape (k,) or one number for all."""

    gain: np.ndarray
    push: np.ndarray
    noise: np.ndarray
    old_gain: np.ndarray | float = 0.0
    old_push: np.ndarray | float = 0.0


class Plan(NamedTuple):
    """All the steps of a sampler.

    Attributes
    ----------
    steps
        In the order in which they are taken, so their times fall.
    t_min
        The time at which the last step ends.
    shrinkage
        The last step's factors have been divided by this, so the result stands for ``x_t / shrinkage`` at t_min.
    """

    steps: list[Step]
    t_min: float
    shrinkage: float = 1.0

    @classmethod
    def through(cls, times: np.ndarray, factors: Factors, shrinkage: float = 1.0) -> Plan:
        """Make the k steps that join k + 1 falling times, and divide the last by ``shrinkage``."""
        rows = np.column_stack(np.broadcast_arrays(*factors))
        rows[-1] /= shrinkage
        steps = [Step(t, *row) for t, row in zip(times[:-1].tolist(), rows, strict=True)]
        return cls(steps, float(times[-1]), shrinkage)

    @property
    def is_random(self) -> bool:
        """Whether any step adds noise."""
        return any(step.noise for step in self.steps)

    def start(self, schedule: Schedule) -> Scales:
        """Return the scales at which the first step begins."""
        return schedule.scales(np.array([self.steps[0].t]))

    def stop(self, schedule: Schedule) -> Scales:
        """Return the scales of the law that the result stands for."""
        m, sigma, _ = schedule.scales(self.t_min)
        return Scales.of(m / self.shrinkage, sigma / self.shrinkage)

    def follow(
        self,
        y: np.ndarray,
        score: Callable[[np.ndarray, float], np.ndarray],
        normal: Callable[[tuple[int, ...]], np.ndarray] | None = None,
    ) -> np.ndarray:
        """Take points (n, d) through the steps. A random plan needs ``normal``, which draws noise of a given shape."""
        old_y = old_values = y  # the first step has no use for these
        for step in self.steps:
            values = score(y, step.t)
            moved = step.gain * y + step.push * values
            if step.remembers:
                moved += step.old_gain * old_y + step.old_push * old_values
            if step.noise and normal:
                moved += step.noise * normal(y.shape)
            old_y = y
            old_values = values
            y = moved
        return y


def ancestral_factors(schedule: Schedule, log_taus: np.ndarray, responses: np.ndarray | float) -> Factors:
    """Compute the Gaussian steps that have the true mean and variance, between k + 1 falling values of log tau.

    Let a prime mark the end of a step. The forward process goes from x' to ``x = x' / gain + sqrt(added) Z``, so::

        gain    = m' / m
        added   = sigma^2 - (sigma' / gain)^2 = sigma^2 (1 - tau'^2 / tau^2)
        push    = gain added
        noise^2 = (added sigma'^2 + push^2 g) / sigma^2

    The mean is Tweedie's. The variance's first term is that of DDPM's ancestral step, which takes x_0 as known. The
    second adds x_0's own uncertainty, by the response g at the step's start, which `pilot` defines and measures.
    """
    scales = schedule.scales_at(log_taus)
    before = scales.rows(slice(None, -1))
    after = scales.rows(slice(1, None))

    gain = after.m / before.m
    added = before.sigma**2 * -np.expm1(2 * np.diff(log_taus))
    push = gain * added
    variance = (added * after.sigma**2 + push**2 * responses) / before.sigma**2
    return Factors(gain, push, np.sqrt(variance))


def ddim_factors(schedule: Schedule, log_taus: np.ndarray) -> Factors:
    """Compute DDIM's steps, which keep the estimates of x_0 and of the noise, and mix them in the new proportions.

    With a prime for the end of a step, that is::

        gain = m' / m
        push = gain sigma^2 (1 - tau' / tau)
    """
    m, sigma, _ = schedule.scales_at(log_taus)
    gain = m[1:] / m[:-1]
    push = gain * sigma[:-1] ** 2 * -np.expm1(np.diff(log_taus))
    return Factors(gain, push, noise=np.zeros_like(gain))


def multistep_factors(schedule: Schedule, log_taus: np.ndarray) -> Factors:
    """Compute the steps of DPM-Solver++(2M), which has order 2 and calls the score once a step.

    DDIM's step weighs the estimate ``x0 = (y + sigma^2 score) / m`` by ``m' (1 - tau' / tau)``. Here that estimate is
    extrapolated to the step's middle, in log tau, along the line from the estimate of the step before.
    """
    m, sigma, _ = schedule.scales_at(log_taus)
    first_order = ddim_factors(schedule, log_taus)
    lengths = -np.diff(log_taus)
    reach = np.zeros_like(lengths)  # the first step has nothing to extrapolate from
    np.divide(lengths[1:] / 2, lengths[:-1], out=reach[1:], where=lengths[:-1] > 0)
    weight = m[1:] * -np.expm1(-lengths) * reach  # of x0 less the old x0

    of_y = 1 / m[:-1]
    of_score = sigma[:-1] ** 2 / m[:-1]
    return first_order._replace(
        gain=first_order.gain + weight * of_y,
        push=first_order.push + weight * of_score,
        old_gain=-weight * np.roll(of_y, 1),
        old_push=-weight * np.roll(of_score, 1),
    )
