"""The quantities that a diffusion model may be trained to predict.

Let ``x_t = m x_0 + sigma z``. Each quantity is the mean, given x_t, of a combination of x_0 and z. The mean of z is
``-sigma score``, so each is ``a score + b x0``, where x0 is the mean of x_0 and the factors depend only on t.

Tweedie's formula ``x_t + sigma^2 score = m x0`` gives either of the two from the other. But it cancels, at a small m in
one direction and at a small sigma in the other. So a density computes both, and no factor here divides by anything.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from ..support.messages import brief
from .scales import Scales
from .schedule import Schedule

Quantity = Literal["score", "noise", "x0", "v", "velocity"]
QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)


class Denoised(NamedTuple):
    """The two things that a noisy point ``x_t = m x_0 + sigma z`` tells, from which every prediction follows.

    Parameters
    ----------
    score
        The gradient of log p_t, of shape (n, d).
    x0
        The mean of x_0 given x_t, of shape (n, d).

    Examples
    --------
    >>> from bspline_nets import GaussianMixture
    >>> GaussianMixture([1], [0]).denoise(np.array([[4.0]]), Scales.of(m=1, sigma=1))
    Denoised(score=array([[-2.]]), x0=array([[2.]]))
    """

    score: np.ndarray
    x0: np.ndarray


class Recipe(NamedTuple):
    """The factors in ``of_score * score + of_x0 * x0``, each of shape (1,) for all points or (n,) for each."""

    of_score: np.ndarray
    of_x0: np.ndarray

    @classmethod
    def of(cls, quantity: Quantity, schedule: Schedule, times: np.ndarray, scales: Scales) -> Recipe:
        """Find a quantity's factors at some times, whose scales are given."""
        zero = np.zeros_like(scales.m)
        one = np.ones_like(scales.m)
        match checked_quantity(quantity):
            case "score":
                return cls(one, zero)
            case "noise":
                return cls(-scales.sigma, zero)
            case "x0":
                return cls(zero, one)
            case "v":  # m noise - sigma x0
                return cls(-scales.m * scales.sigma, -scales.sigma)
            case "velocity":  # m' x0 + sigma' noise. Unlike sigma', the rate of sigma^2 is finite at t = 0.
                rates = schedule.rates(times)
                return cls(-rates.variance / 2, rates.m)

    def applied_to(self, denoised: Denoised) -> np.ndarray:
        """Combine the score and x0, or their derivatives, into the quantity (n, d)."""
        with np.errstate(invalid="ignore"):  # an infinite point gives NaN
            return self.of_score[:, None] * denoised.score + self.of_x0[:, None] * denoised.x0


def checked_quantity(quantity: Quantity) -> Quantity:
    """Return the name of a quantity, or raise a ValueError that lists the names."""
    if not isinstance(quantity, str) or quantity not in QUANTITIES:
        raise ValueError(
            f"quantity must be one of {', '.join(map(repr, QUANTITIES))}, but it is {brief(quantity)}"
        )
    return quantity
