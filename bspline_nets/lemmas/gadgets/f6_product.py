"""Lemma F.6: products and monomials."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy
from gmpy2 import mpq

from ...network.core import Network
from ...network.size import Size
from ...reference import Estimate
from ...support.arguments import integer, real
from ..claims import Axis, Check, Orders, coordinate_names
from ..expressions import clipped, coordinates
from ..lemma import Domain, Lemma, claim, parameter
from ..parameters import MOST_FACTORS, checked_eps, checked_integers, dimension, error_bound
from ..proofs import ImpliedBy, SmallEverywhere
from .shared import power_or_infinity

_ORDERS = Orders(L="log(d)*(E + d*log(C))", W="d", S="d*E + d*log(C)", B="C^d")
_WIDTH_PER_FACTOR = 48  # the lemma states W and B outright
_ANY_COUNT = 10**18  # and L and S only as orders
_FAR = 1e30  # stands for "all of R"
_BITS_FOR_ZERO = 240  # in float64, a compact product with a zero factor keeps one rounding error


@dataclass
class Product(Lemma):
    """The product of d inputs is approximated to eps on [-C, C]^d, with three promises on the side."""

    number = "F.6"
    name = "product"
    orders = _ORDERS

    d: int = dimension(3)
    C: float = parameter("The bound on |x|.", 2.0)
    eps: float = error_bound(1e-6)

    def __post_init__(self) -> None:
        self.d = integer("d", self.d, 2, MOST_FACTORS)
        self.C = _checked_bound(self.C)
        self.eps = checked_eps(self.eps)

    @property
    def powers(self) -> tuple[int, ...]:
        """The exponents of the product as a monomial."""
        return (1,) * self.d

    def domain(self) -> Domain:
        """Give [-C, C]^d."""
        return ((-self.C, self.C),) * self.d

    def saved_parameters(self) -> dict[str, Any]:
        """Record the product as a monomial."""
        return {"powers": list(self.powers), "C": self.C, "eps": self.eps}

    @classmethod
    def parameters_of(cls, network: Network) -> dict[str, Any]:
        """Read d from the network's inputs."""
        return network.about.parameters | {"d": network.n_inputs}

    @claim("the network is within eps of the product of d inputs in [-C, C]")
    def error(self) -> Check:
        """Claim the product's value."""
        return _monomial_check(self.powers, self.C, self.eps)

    @claim("the output is exactly 0 when any factor is 0", name="product zero", quantity="largest output")
    def zero_factor(self) -> Check:
        """Claim an output of exactly 0. A last axis chooses which factor is set to 0."""
        C = self.C
        axes = [Axis(name, -2 * C, 2 * C, [-C, C]) for name in coordinate_names(self.d)]

        def with_a_zero(points: np.ndarray) -> np.ndarray:
            zeroed = np.rint(points[:, -1:] - 1)
            return np.where(np.arange(self.d) == zeroed, 0.0, points[:, :-1])

        precision = _BITS_FOR_ZERO if self.compact else None
        return Check(
            [*axes, Axis("zeroed", 1, self.d)],
            _zero,
            0,
            with_a_zero,
            precision=precision,
            proof=SmallEverywhere(with_a_zero=True),
        )

    @claim(
        "the output is at most C^d in size, whatever the inputs",
        name="product bounded",
        quantity="largest output",
    )
    def is_bounded(self) -> Check:
        """Claim an output within C^d of 0."""
        C = self.C
        axes = [Axis(name, -_FAR, _FAR, [-C, 0, C], linear_below=C) for name in coordinate_names(self.d)]
        bound = power_or_infinity(C, self.d)
        if bound < mpq(C) ** self.d:  # The paper's network attains the exact power, so it is rounded up.
            bound = math.nextafter(bound, math.inf)
        return Check(axes, _zero, bound, proof=SmallEverywhere())

    @claim(
        "inputs that are off by e add at most d C^(d-1) e to the error",
        name="product perturbed",
        quantity="largest error beyond that",
    )
    def perturbed(self) -> Check:
        """Claim the product of the first d axes, from inputs that the last d axes shift."""
        d = self.d
        unperturbed = self.error()
        shifts = [Axis(f"shift{axis + 1}", -1, 1, [0], linear_below=self.eps) for axis in range(d)]
        slope = d * power_or_infinity(self.C, d - 1)
        # The product of the clipped inputs equals the target on the cube, and has at most that slope everywhere.
        reach = math.nextafter(self.C + 1, math.inf)
        proof = ImpliedBy(partial(_clipped_product, d, self.C), [(-reach, reach)] * d)
        return unperturbed._replace(
            axes=[*unperturbed.axes, *shifts],
            inputs=lambda points: points[:, :d] + points[:, d:],
            allowance=lambda points: slope * abs(points[:, d:]).max(axis=1),
            proof=proof,
        )


@dataclass
class Monomial(Lemma):
    """The product of ``x[i] ** powers[i]`` is a product of sum(powers) factors that share their inputs."""

    number = "F.6"
    name = "monomial"
    orders = _ORDERS

    powers: Sequence[int] = parameter("Exponents, as in 3,2.", [3, 2])
    C: float = parameter("The bound on |x|.", 1.5)
    eps: float = error_bound(1e-6)

    def __post_init__(self) -> None:
        self.powers = checked_integers("powers", self.powers, 0)
        integer("the sum of the powers", sum(self.powers), 1, MOST_FACTORS)
        self.C = _checked_bound(self.C)
        self.eps = checked_eps(self.eps)

    def domain(self) -> Domain:
        """Give [-C, C] for each input."""
        return ((-self.C, self.C),) * len(self.powers)

    @claim("the network is within eps of a monomial of inputs in [-C, C]")
    def error(self) -> Check:
        """Claim the monomial's value."""
        return _monomial_check(self.powers, self.C, self.eps)


def _checked_bound(C: float) -> float:
    C = real("C", C)
    if C < 1:
        raise ValueError(f"C must be at least 1, but it is {C}; C = 1 covers smaller inputs too")
    return C


def _monomial_check(powers: Sequence[int], C: float, eps: float) -> Check:
    inputs = len(powers)
    factors = sum(powers)

    def monomial(points: np.ndarray) -> Estimate:
        value = np.prod(points[:, :inputs] ** np.array(powers), axis=1, keepdims=True)
        return Estimate(value, inputs * np.spacing(abs(value)))  # each input adds a rounding

    axes = [Axis(name, -C, C, [0]) for name in coordinate_names(inputs)]
    width = max(_WIDTH_PER_FACTOR * factors, inputs)
    size = Size(L=_ANY_COUNT, W=width, S=_ANY_COUNT, B=power_or_infinity(C, factors))
    return Check(axes, monomial, eps, size=size, formula=partial(_monomial_formula, powers))


def _monomial_formula(powers: Sequence[int]) -> sympy.Expr:
    return sympy.Mul(*(x**power for x, power in zip(coordinates(len(powers)), powers, strict=True)))


def _clipped_product(d: int, C: float) -> sympy.Expr:
    return sympy.Mul(*(clipped(x, -C, C) for x in coordinates(d)))


def _zero(points: np.ndarray) -> np.ndarray:
    return np.zeros((len(points), 1))
