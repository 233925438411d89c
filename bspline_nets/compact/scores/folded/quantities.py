"""The quantities other than the score, from the pull and the mean of x_0.

Each is ``a(t) pull + b(t) x0``. Either of the two would give the other by Tweedie's formula, but that divides by m,
which may be 0. So the network computes both, and no factor here is larger than the quantity itself.
"""

import numpy as np

from ....diffusion.predictions import Recipe
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.arithmetic import dot
from ...algebra.expression import Expression, stack
from ...algebra.too_fine import TooFine
from ..clock import schedule_fit

_SAMPLES = 1000  # The factors' largest values are found from twice this many times.
_SHARE = 1 / 16  # The fit of the factors has this share of eps, and so has their product.


def factors(given: ScoreRequest, t: np.ndarray) -> np.ndarray:
    """Compute a and b at the times (n,), as an array (n, 2)."""
    t = np.clip(t, given.t_min, given.t_max)
    scales = given.schedule.scales(t)
    recipe = Recipe.of(given.quantity, given.schedule, t, scales)
    return np.column_stack([recipe.of_score / scales.sigma, recipe.of_x0])


def magnification(given: ScoreRequest, x0_scale: float) -> float:
    """Find by how much the quantity's error exceeds the pull's at worst, or 1 if it never does."""
    if given.quantity == "score":
        return 1.0  # Its error is defined as the pull's.
    ends = given.t_min, given.t_max
    t = np.append(np.geomspace(*ends, _SAMPLES), np.linspace(*ends, _SAMPLES))
    of_pull, of_x0 = np.abs(factors(given, t)).T
    worst = float(np.max(of_pull + x0_scale * of_x0))
    if not np.isfinite(worst):
        raise TooFine(f"the {given.quantity} is infinite at some time up to {given.t_max:g}; lower t_max")
    return max(1.0, worst)


@part("quantity")
def combined(
    given: ScoreRequest, pull: Expression, x0: Expression, t: Expression, extent: float
) -> Expression:
    """Build ``a pull + b x0``, where x0 is within about ``extent`` of 0."""
    error = _SHARE * given.eps / np.sqrt(given.d)
    sizes = np.array([1, extent])
    times = given.t_min, given.t_max
    scaled = schedule_fit(given.schedule, lambda t: factors(given, t) * sizes, t, error, times)
    return dot(stack([pull.hold(), x0.hold()]), (scaled / sizes).hold(), error)
