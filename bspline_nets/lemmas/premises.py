"""What a row takes for granted, and checks before it measures.

Most lemmas are upper bounds, and a score that is too small keeps to them as well as the true one. So a row first makes
sure that the objects which it measures are those of the lemma. Such a condition is a *premise*. If one is false, the
row fails, and its note gives the cause.
"""

import numpy as np
from numpy.typing import ArrayLike

from .. import reference
from ..diffusion.schedule import Schedule
from .schedules import beta_function

_SCALES_TOLERANCE = 1e-6  # This is a choice, far above the error of either integral of beta.


class FalsePremise(Exception):
    """An object that a row measures is not what the lemma is about."""


def require_small(what: str, gaps: ArrayLike, tolerance: float) -> None:
    """Raise `FalsePremise` unless every gap is within the tolerance of 0. NaN is not."""
    largest = np.abs(gaps).max(initial=0)
    if not largest <= tolerance:
        raise FalsePremise(f"{what} is {largest:.2g}, but it may be at most {tolerance:.2g}")


def require_scales(schedule: Schedule, t: float, m: float, sigma: float) -> None:
    """Require that m and sigma are those of the time t, by the reference's own integral of beta."""
    beta = beta_function(schedule)
    true_m = reference.mean_scale(beta, [t]).value.item()
    true_sigma = reference.noise_scale(beta, [t]).value.item()
    gaps = [m - true_m, sigma / true_sigma - 1]
    require_small(f"the error of m or sigma at t = {t:.3g}", gaps, _SCALES_TOLERANCE)
