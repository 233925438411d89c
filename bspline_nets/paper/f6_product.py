"""Lemma F.6: products and monomials, and the polynomials that later proofs sum from them.

    phi_mult(x) = C^d tree(clip(x / C; -1, 1)),

where the tree multiplies its d factors in pairs, each pair by the network of `f6_multiplier`. The scaled factors are at
most 1, so the errors of the d - 1 multiplications simply add, and each gets eps / ((d - 1) C^d).
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gmpy2 import mpq

from ..lemmas.construction import Constants, literal
from ..lemmas.gadgets.f6_product import Monomial, Product
from ..lemmas.lemma import builds
from ..network import graph
from ..network.core import Network
from ..network.graph import Node
from ..network.layer import Deferred, Layer, Number, exact
from ..network.naming import Block
from ..network.sharing import shared
from .constants import deferred
from .f4_clip import phi_clip
from .f6_multiplier import levels_for, signed_product

# A deferred weight's logarithm is rounded. Below minus this, the weight is surely under 1.
_LOG_MARGIN = 1e-9


class _Factor(NamedTuple):
    """One input of a product: the network that scales and clips it, and how often it occurs."""

    scaled: Node
    power: int


@builds("paper", Product)
def product(d: int, C: float, eps: float, constants: Constants = "least") -> Network:
    """Build the product of d inputs, to within eps on [-C, C]^d (Lemma F.6).

    It is zero when an input is zero, and at most C^d in magnitude on all of R^d. Inputs that are off by e
    add at most d C^(d-1) e to the error. Size: L = O(log d (log 1/eps + d log C)), W <= 24d,
    S = O(d log 1/eps + d^2 log C), B = C^d.

    Parameters
    ----------
    d
        The number of factors, from 2 to 16,384.
    C
        The bound on each factor's magnitude, at least 1.
    eps
        The bound on the error, in (0, 1).
    constants
        "least" for the least depth that the error bound allows, or "printed" for the proof's own.

    Returns
    -------
    Network
        With d inputs and one output.

    Raises
    ------
    ValueError
        If a number is outside its range, or ``constants`` is invalid.

    Examples
    --------
    >>> product(2, 1, 1e-3, constants="printed").size
    Size(L=20, W=24, S=778, B=1.0)
    >>> product(3, 2, 1e-6)([[1.5, -2.0, 0.5]])
    array([[-1.5]])
    """
    return _build(Product(d, C, eps, construction=literal(constants)))


@builds("paper", Monomial)
def monomial(powers: Sequence[int], C: float, eps: float, constants: Constants = "least") -> Network:
    """Build the product of ``x[i] ** powers[i]``, to within eps where every ``|x[i]| <= C`` (Lemma F.6).

    It is `product` with d = sum(powers), some of whose inputs are shared.

    Parameters
    ----------
    powers
        The exponent of each input, of shape (n,). None is negative, and their sum is from 1 to 16,384.
    C
        The bound on each input's magnitude, at least 1.
    eps
        The bound on the error, in (0, 1).
    constants
        "least" for the least depth that the error bound allows, or "printed" for the proof's own.

    Returns
    -------
    Network
        With n inputs and one output.

    Raises
    ------
    ValueError
        If a power is not an integer, a number is outside its range, or ``constants`` is invalid.

    Examples
    --------
    >>> monomial([2, 1], 1, 1e-6)([[0.5, -0.5]])
    array([[-0.125]])
    """
    return _build(Monomial(powers, C, eps, construction=literal(constants)))


def _build(lemma: Product | Monomial) -> Network:
    """Multiply the inputs whose power is not 0, and leave the others unread."""
    used = [i for i, power in enumerate(lemma.powers) if power]
    phi = phi_mult(
        bounds=[lemma.C] * len(used),
        eps=mpq(lemma.eps),
        printed=lemma.printed,
        powers=[lemma.powers[i] for i in used],
    )
    return lemma.network(graph.parallel([phi], wiring=[used], n_inputs=len(lemma.powers)))


def phi_mult(bounds: Sequence[Number], eps: mpq, printed: bool, powers: Sequence[int] | None = None) -> Node:
    """Build the product of the inputs, or of their ``powers``, to within eps where ``|x[i]| <= bounds[i]``.

    As printed, all inputs are scaled by one C, which is at least 1. Otherwise each is scaled by its own bound.
    """
    if printed:
        bounds = [max(1, *bounds)] * len(bounds)
    if powers is None:
        powers = [1] * len(bounds)

    factors = []
    C_to_the_d = mpq(1)
    for bound, power in zip(bounds, powers, strict=True):
        C = mpq(bound)
        factors.append(_Factor(phi_clip(-1, 1, C), power))
        C_to_the_d *= C**power

    # A product with one of the ones that pad the tree is exact, so only d - 1 multiplications have an error.
    d = sum(powers)
    levels = levels_for(eps, gain=(d - 1) * C_to_the_d, printed=printed) if d > 1 else 0
    height = math.ceil(math.log2(d))
    rescaled = graph.chain(_tree(tuple(factors), height, levels), graph.linear((C_to_the_d,)))
    return Block("phi_mult", rescaled, lemma="F.6", d=d, m=levels)


def phi_power(n: int, bound: Number, eps: mpq, printed: bool) -> Node:
    """Build x^n, to within eps for ``|x| <= bound``. The paper writes it phi_mult(x; n)."""
    if n == 0:
        return graph.linear((0,), bias=1)
    return phi_mult([bound], eps, printed, powers=[n])


def phi_polynomial(coefficients: Sequence[mpq | Deferred], bound: Number, eps: mpq, printed: bool) -> Node:
    """Build the sum of ``coefficients[n] x**n``, to within eps for ``|x| <= bound``, from a monomial for each term."""
    weights = {}
    for n, coefficient in enumerate(coefficients):
        if n > 0 and coefficient != 0:
            weights[n] = coefficient if isinstance(coefficient, Deferred) else deferred(coefficient)

    C = mpq(bound)
    errors = _equal_errors(weights, eps) if printed else _errors_of_one_depth(weights, C, eps)
    monomials = [phi_power(n, C, error, printed) for n, error in errors.items()]
    total = graph.deferred_sum(monomials, list(weights.values()), bias=exact(coefficients[0]))
    return Block("polynomial", total, lemma="F.6", degree=max(weights))


def _equal_errors(weights: Mapping[int, Deferred], eps: mpq) -> dict[int, mpq]:
    """Give each power the same share of eps, as the proofs do. A weight above 1 divides that share."""
    share = eps / len(weights)
    errors = {}
    for n, weight in weights.items():
        surely_small = weight.log2 <= -_LOG_MARGIN  # It then need not be computed.
        errors[n] = share if surely_small else share / max(1, abs(weight.value()))
    return errors


def _errors_of_one_depth(weights: Mapping[int, Deferred], C: mpq, eps: mpq) -> dict[int, mpq]:
    """Share eps so that all multiplications are equally accurate, which lets the powers share their trees."""
    gains = {
        n: (n - 1) * C**n for n in weights
    }  # x^n is off by this many times the error of a multiplication.
    total_gain = sum(abs(weight.value()) * gains[n] for n, weight in weights.items())
    multiplication_error = eps / max(total_gain, eps)  # A linear polynomial has no gain at all.
    return {n: multiplication_error * gain for n, gain in gains.items()}


@shared
def _tree(factors: tuple[_Factor, ...], height: int, levels: int) -> Node:
    """Multiply the factors in pairs, after padding them with ones to ``2**height``. Each factor has one input."""
    if height == 0:
        return factors[0].scaled if factors else _one()
    left, right = _split(factors, room=2 ** (height - 1))
    halves = [_tree(left, height - 1, levels), _tree(right, height - 1, levels)]
    n_inputs = len(factors)
    wiring = [range(len(left)), range(n_inputs - len(right), n_inputs)]
    return graph.chain(graph.parallel(halves, wiring, n_inputs), signed_product(levels))


def _split(factors: tuple[_Factor, ...], room: int) -> tuple[tuple[_Factor, ...], tuple[_Factor, ...]]:
    """Put the first ``room`` occurrences on the left, and the rest on the right. One factor may be on both sides."""
    left = []
    right = []
    for scaled, power in factors:
        on_the_left = min(power, room)
        room -= on_the_left
        if on_the_left > 0:
            left.append(_Factor(scaled, on_the_left))
        if on_the_left < power:
            right.append(_Factor(scaled, power - on_the_left))
    return tuple(left), tuple(right)


def _one() -> Node:
    """Build the constant 1 from no inputs. It has two layers, like the clip in whose place it stands."""
    return graph.leaf(Layer.from_rows(0, []), Layer.from_rows(0, [{}], [1]))
