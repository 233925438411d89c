"""What one coordinate of a chain says of the law that it came from: the amplitudes and the departures of `chains`."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ....diffusion.chain_states import Alike
from ....diffusion.density import checked_denoise, checked_diffuse
from ....diffusion.predictions import Quantity, Recipe
from ....diffusion.spline_law import SplineLaw
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.expression import Expression, concatenate
from ..design import Wiring
from ..separated import fitted_under
from .parts import on_each_axis
from .times import Moments, noise_bound


class Evidence[Values: (Expression, np.ndarray)](NamedTuple):
    """The amplitudes and the departures of some laws. The two have one shape."""

    amplitudes: Values
    departures: Values


def fitted_quantity(given: ScoreRequest) -> Quantity:
    """Name the quantity that a chain's parts compute. The score comes from the noise, which is always of order 1."""
    return "noise" if given.quantity == "score" else given.quantity


def exact_evidence(given: ScoreRequest, group: Alike, x: np.ndarray, t: np.ndarray) -> Evidence[np.ndarray]:
    """Compute the evidence (n, laws) at coordinates (n, 1), and times (n,) or (1,)."""
    scales = given.schedule.scales(t)
    recipe = Recipe.of(fitted_quantity(given), given.schedule, t, scales)
    steepest = noise_bound(given) / scales.sigma[:, None]
    logs = []
    quantities = []
    for law in group.laws:
        log_p, score = checked_diffuse(law, x, scales)
        x0 = checked_denoise(law, x, scales).x0 if recipe.of_x0.any() else 0
        logs.append(log_p)
        # In a gap between two supports, neither law's score is bounded.
        quantities.append(
            recipe.of_score[:, None] * score.clip(-steepest, steepest) + recipe.of_x0[:, None] * x0
        )
    probabilities = softmax(np.column_stack(logs) + np.log(group.shares), axis=1)
    own = np.hstack(quantities)
    marginal = (probabilities * own).sum(axis=1, keepdims=True)
    amplitudes = np.sqrt(probabilities)
    return Evidence(amplitudes, amplitudes * (own - marginal))


def largest_departure(given: ScoreRequest) -> float:
    """Bound the gap between two laws' quantities, from the cut of the noise and the longest side of the box."""
    assert isinstance(given.density, SplineLaw)
    always = Moments.throughout(given)
    of_noise = 1 if given.quantity == "score" else np.abs(always.of_score / always.sigma).max()
    longest_side = np.ptp(given.density.box, axis=1).max()
    return float(2 * noise_bound(given) * of_noise + np.abs(always.of_x0).max() * longest_side)


class FittedEvidence:
    """The evidence of some groups of axes, with one fit for each group.

    The fit's outputs are the amplitudes times ``amplitude_unit``, and then the departures. Along each axis their errors
    together are within eps.
    """

    def __init__(self, given: ScoreRequest, groups: list[Alike], amplitude_unit: float, eps: float) -> None:
        self._given = given
        self._groups = groups
        self._amplitude_unit = amplitude_unit
        self._fits = [self._fit(group, eps) for group in groups]

    @part("evidence")
    def wire(self, x: Expression, t: Expression) -> Evidence[Expression]:
        """Build the evidence as flat lists, by group, then by axis, and then by law."""
        amplitudes = []
        departures = []
        for fit, group in zip(self._fits, self._groups, strict=True):
            values = on_each_axis(fit, x[group.axes], t)
            count = len(group.laws)
            amplitudes.append(values[:, :count].reshape(-1))
            departures.append(values[:, count:].reshape(-1))
        return Evidence(concatenate(amplitudes) / self._amplitude_unit, concatenate(departures))

    def _fit(self, group: Alike, eps: float) -> Wiring:
        given = self._given

        def values(x: np.ndarray, t: np.ndarray) -> np.ndarray:
            amplitudes, departures = exact_evidence(given, group, x, t)
            return np.hstack([self._amplitude_unit * amplitudes, departures])

        return fitted_under(
            group.marginal, values, eps, given.t_min, given.t_max, given.schedule, given.dtype
        )
