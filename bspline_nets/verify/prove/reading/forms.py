"""Affine combinations of a circuit's nodes, with exact weights."""

from collections.abc import Iterable
from typing import NamedTuple

from gmpy2 import mpq

ZERO = mpq(0)
ONE = mpq(1)


class Form(NamedTuple):
    """The constant, plus each term's weight times its node. The terms are sorted by node, and no weight is 0."""

    constant: mpq
    terms: tuple[tuple[int, mpq], ...] = ()

    @classmethod
    def of(cls, node: int) -> Form:
        """Make the form that is one node's value."""
        return cls(ZERO, ((node, ONE),))

    def scaled(self, factor: mpq, plus: mpq = ZERO) -> Form:
        """Multiply by a number, and add one."""
        return combined([(factor, self)], plus)

    def leading_weight(self) -> mpq:
        """Give the first weight of the largest magnitude. Multiples of one form are equal once divided by theirs."""
        return max((weight for _, weight in self.terms), key=abs)


def combined(parts: Iterable[tuple[mpq, Form]], constant: mpq = ZERO) -> Form:
    """Add up forms, each with its weight."""
    weights: dict[int, mpq] = {}
    for factor, form in parts:
        constant += factor * form.constant
        for node, weight in form.terms:
            weights[node] = weights.get(node, ZERO) + factor * weight
    return Form(constant, tuple(sorted(term for term in weights.items() if term[1])))
