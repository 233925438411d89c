"""Lemma F.7 and Corollary F.8: the reciprocal and its powers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...network.core import Network
from ...support.arguments import integer
from ..claims import Axis, Check, Orders
from ..expressions import clipped, coordinates
from ..lemma import Domain, Lemma, claim, parameter
from ..parameters import MOST_DEGREE, checked_eps, error_bound
from ..proofs import ImpliedBy
from .shared import power_or_infinity

_PIECE_RATIO = 1.5  # the proof's pieces end at eps 1.5^i
_LEAST_SHIFT = 1e-30  # the search spends no points on smaller ones


@dataclass
class Reciprocal(Lemma):
    """Lemma F.7: 1/x is approximated to eps on [eps, 1/eps]. Its network is `InversePower`'s for the power 1."""

    number = "F.7"
    name = "reciprocal"
    orders = Orders(L="E^2", W="E^3", S="E^4", B="eps^-2")
    power = 1

    eps: float = error_bound(1e-3)

    def __post_init__(self) -> None:
        self.eps = checked_eps(self.eps)

    def domain(self) -> Domain:
        """Give [eps, 1/eps]."""
        return ((self.eps, 1 / self.eps),)

    @classmethod
    def parameters_of(cls, network: Network) -> dict[str, Any] | None:
        """Take the networks of power 1."""
        saved = dict(network.about.parameters)
        return saved if saved.get("power") == 1 else None

    @claim("the network is within eps of 1/x on [eps, 1/eps]")
    def error(self) -> Check:
        """Claim 1/x."""
        return _error_check(1, self.eps)

    @claim(
        "an input that is off by e adds at most e / eps^2 to the error",
        name="reciprocal perturbed",
        quantity="largest error beyond that",
    )
    def perturbed(self) -> Check:
        """Claim 1/x from a shifted input."""
        return _perturbed_check(1, self.eps)


@dataclass
class InversePower(Lemma):
    """Corollary F.8: a power of 1/x is approximated to eps on [eps, 1/eps]."""

    number = "F.8"
    name = "reciprocal"
    orders = Orders(
        L="log(power)^2 + E^2", W="power + E^3", S="power*log(power) + power*E + E^4", B="eps^-Max(2, power)"
    )

    power: int = parameter("The power of 1/x.", 3)
    eps: float = error_bound(0.05)

    def __post_init__(self) -> None:
        self.eps = checked_eps(self.eps)
        self.power = integer("power", self.power, 1, MOST_DEGREE)

    def domain(self) -> Domain:
        """Give [eps, 1/eps]."""
        return ((self.eps, 1 / self.eps),)

    @classmethod
    def parameters_of(cls, network: Network) -> dict[str, Any] | None:
        """Leave the power 1 to Lemma F.7."""
        saved = dict(network.about.parameters)
        return None if saved.get("power") == 1 else saved

    @claim("the network is within eps of 1/x^power on [eps, 1/eps]")
    def error(self) -> Check:
        """Claim x^-power."""
        return _error_check(self.power, self.eps)

    @claim(
        "an input that is off by e adds at most power e / eps^(power+1) to the error",
        name="reciprocal perturbed",
        quantity="largest error beyond that",
    )
    def perturbed(self) -> Check:
        """Claim x^-power from a shifted input."""
        return _perturbed_check(self.power, self.eps)


def _error_check(power: int, eps: float) -> Check:
    pieces = -2 * math.log(eps) / math.log(_PIECE_RATIO)
    knots = eps * _PIECE_RATIO ** np.arange(pieces)
    axis = Axis("x", eps, 1 / eps, knots.tolist(), linear_below=eps)
    return Check([axis], lambda points: points[:, :1] ** -float(power), eps, formula=f"x^-{power}")


def _perturbed_check(power: int, eps: float) -> Check:
    """Add an axis that shifts the input. The allowance is the shift times the target's steepest slope."""
    unperturbed = _error_check(power, eps)
    harmless_shift = max(eps ** (power + 2), _LEAST_SHIFT)  # its allowance is about eps
    shift_axis = Axis("shift", -2 / eps, 2 / eps, [0], linear_below=harmless_shift)

    def allowance(points: np.ndarray) -> np.ndarray:
        x, shift = points.T
        rounded_shift = (x + shift) - x  # what the network really sees
        return power * abs(rounded_shift) * power_or_infinity(1 / eps, power + 1)

    # The power of the clipped input equals the target on its interval, and is nowhere steeper.
    (x,) = coordinates(1)
    reach = 4 / eps  # This is past every shifted input.
    proof = ImpliedBy(clipped(x, eps, 1 / eps) ** -power, [(-reach, reach)])
    return unperturbed._replace(
        axes=[*unperturbed.axes, shift_axis],
        inputs=lambda points: points.sum(axis=1, keepdims=True),
        allowance=allowance,
        proof=proof,
    )
