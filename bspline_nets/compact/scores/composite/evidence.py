"""What one coordinate of a chain says of the law that it came from: the amplitudes and the departures of `chains`.

The amplitudes form a unit vector, and the departures are at right angles to it. With only two laws, that leaves two
functions to fit in place of four: an angle theta and a length w, with

    a = (cos theta, sin theta)    and    the departures (-sin theta, cos theta) w.
"""

import math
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
from .tables import product, tabulated
from .times import Moments, noise_bound

# The table of an angle's sine and cosine, and each product with it, add this share of eps.
_DECODING_SHARE = 0.15
_ANGLES = np.linspace(0, math.pi / 2, 4096)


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

    Along each axis, the errors of the departures and ``amplitude_unit`` times those of the amplitudes are together
    within about eps.
    """

    def __init__(self, given: ScoreRequest, groups: list[Alike], amplitude_unit: float, eps: float) -> None:
        self._given = given
        self._groups = groups
        self._unit = amplitude_unit
        self._eps = eps
        self._fits = [self._fit(group) for group in groups]

    @part("evidence")
    def wire(self, x: Expression, t: Expression) -> Evidence[Expression]:
        """Build the evidence as flat lists, by group, then by axis, and then by law."""
        amplitudes = []
        departures = []
        for fit, group in zip(self._fits, self._groups, strict=True):
            halves = on_each_axis(fit, x[group.axes], t).reshape(len(group.axes), 2, -1)
            evidence = Evidence(halves[:, 0] / self._unit, halves[:, 1])
            if len(group.laws) == 2:
                evidence = self._of_angles(evidence.amplitudes[:, 0], evidence.departures)
            amplitudes.append(evidence.amplitudes.reshape(-1))
            departures.append(evidence.departures.reshape(-1))
        return Evidence(concatenate(amplitudes), concatenate(departures))

    def _fit(self, group: Alike) -> Wiring:
        given = self._given

        def values(x: np.ndarray, t: np.ndarray) -> np.ndarray:
            a, w = exact_evidence(given, group, x, t)
            if len(group.laws) > 2:
                return np.hstack([self._unit * a, w])
            angles = np.arctan2(a[:, 1], a[:, 0])
            lengths = a[:, 0] * w[:, 1] - a[:, 1] * w[:, 0]
            return np.column_stack([self._unit * angles, lengths])

        times = given.t_min, given.t_max
        return fitted_under(group.marginal, values, self._eps, *times, given.schedule, given.dtype)

    def _of_angles(self, angles: Expression, lengths: Expression) -> Evidence[Expression]:
        """Build the evidence (axes, 2) of two laws, from the angles (axes,) and the lengths (axes, 1)."""
        error = _DECODING_SHARE * self._eps
        amplitudes = tabulated(
            lambda theta: np.column_stack([np.cos(theta), np.sin(theta)]),
            angles,
            _ANGLES,
            lambda theta: np.full((len(theta), 2), error / self._unit),
        )
        return Evidence(amplitudes, product(amplitudes[:, ::-1] * [-1, 1], lengths, error))
