"""The overlapping pieces of Lemma B.1: where they lie, and how they are joined.

A Taylor polynomial is accurate only near its centre, so the proof covers the time axis with *pieces*. Piece s has a
polynomial of its own on [knots[s], knots[s + 2]], and so overlaps each neighbour by one step.
"""

import math
from collections.abc import Sequence

from gmpy2 import mpq

from ..diffusion.schedule import Schedule
from ..network import graph
from ..network.graph import Node, log2
from ..network.naming import Block
from .constants import ceil_log2, check_count
from .f5_switch import falling, rising
from .f6_product import phi_mult

MOST_PIECES = 20_000  # This is a choice, which limits the time and memory of a build.

_LEAST_PRINTED_ORDER = 5  # The proof takes k = max(5, log 4/eps).
_LARGEST_INTEGRAL = 4  # This is a choice. Over a piece where beta sums to more, exp would need a long series.
# This is a choice. So many terms of beta are tried first, as their remainders are cheap to bound.
_FEW_TERMS = 8


def time_pieces(
    schedule: Schedule, origin: mpq, A: mpq, eps: mpq, printed: bool
) -> tuple[list[mpq], list[int]]:
    """Cover [origin, A] with pieces, on each of which a Taylor polynomial gives the integral of beta to within eps.

    The proof's unit steps assume that beta's derivatives are at most 1. Here a step is halved until the remainder is
    proved to be small.

    Returns
    -------
    knots
        They start at the origin, and go on for at least one step past A.
    orders
        For each piece, how many terms of beta's series it takes.
    """
    step = mpq(1) if printed else _longest_step(schedule, origin, A)
    check_count(float((A - origin) / step), MOST_PIECES, "pieces of time")
    n_steps = int(math.ceil((A - origin) / step))  # noqa: RUF046  # It would be an mpz.
    knots = [origin + s * step for s in range(n_steps + 2)]

    orders = []
    s = 0
    while knots[s] < A:
        order = _order(schedule, knots[s], min(knots[s + 2], A), eps)
        if order is None:
            _halve_longer_step(knots, s)
            check_count(len(knots), MOST_PIECES, "pieces of time")
        else:
            orders.append(max(order, _LEAST_PRINTED_ORDER) if printed else order)
            s += 1
    return knots, orders


def _longest_step(schedule: Schedule, origin: mpq, A: mpq) -> mpq:
    """Give the largest power of 2 that is at most 1 / max beta, or 1 if that is larger."""
    _, beta_max = schedule.bounds(origin, A)
    return mpq(2) ** max(0, -ceil_log2(beta_max))


def _halve_longer_step(knots: list[mpq], s: int) -> None:
    """Insert a knot in the middle of the longer of the two steps of piece s."""
    first_step = knots[s + 1] - knots[s]
    second_step = knots[s + 2] - knots[s + 1]
    start = s if first_step > second_step else s + 1
    knots.insert(start + 1, (knots[start] + knots[start + 1]) / 2)


def _order(schedule: Schedule, lo: mpq, hi: mpq, eps: mpq) -> int | None:
    """Find the least order that will do on [lo, hi], or None if that is too long for the series of beta or of exp."""
    _, beta_max = schedule.bounds(lo, hi)
    if (hi - lo) * beta_max > _LARGEST_INTEGRAL:
        return None
    log2_eps = log2(eps)
    # A series that gains less than a bit with each term is not worth having; the piece is halved instead.
    for most_terms in (_FEW_TERMS, _FEW_TERMS + math.ceil(-log2_eps)):
        log2_remainders = schedule.integral_remainders(lo, hi, most_terms)
        for order in range(1, most_terms + 1):
            if log2_remainders[order] <= log2_eps:
                return order
    return None


def blend(knots: Sequence[mpq], pieces: Sequence[Node], eps: mpq, printed: bool) -> Node:
    """Join pieces whose values are in [0, 1], with an error of at most eps from the products.

    With the switches of Lemma F.5, the result is the sum over s of

        falling(t; knots[s + 1], knots[s + 2])  rising(t; knots[s], knots[s + 1])  phi_s(t),

    where the first piece has no rise. These weights sum to 1, which the printed ones do not.
    """
    # A zero weight gives exactly zero, so only two products have an error at any t. The proof counts them all.
    n_products = len(pieces) if printed else 2
    terms = []
    for s, phi_s in enumerate(pieces):
        factors = [falling(knots[s + 1], knots[s + 2])]
        if s > 0:
            factors.append(rising(knots[s], knots[s + 1]))
        factors.append(phi_s)
        product = phi_mult(bounds=[1] * len(factors), eps=eps / n_products, printed=printed)
        terms.append(Block("piece", graph.chain(graph.parallel(factors), product), lemma="B.1"))
    return graph.weighted_sum(terms, [1] * len(terms))
