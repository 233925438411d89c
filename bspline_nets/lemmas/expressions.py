"""Exact formulas for the claims, as SymPy expressions in the coordinates x, or x1, x2 and so on."""

from collections.abc import Iterable, Sequence
from typing import Any

import sympy
from gmpy2 import mpq

from .claims import coordinate_names


def coordinates(d: int) -> list[sympy.Symbol]:
    """Make the symbols of a network's d inputs."""
    return [sympy.Symbol(name) for name in coordinate_names(d)]


def exactly(number: float | mpq) -> sympy.Rational:
    """Give the exact value of a float or a rational."""
    rational = mpq(number)
    return sympy.Rational(int(rational.numerator), int(rational.denominator))


def weighted_sum(weights: Iterable[Any], terms: Sequence[sympy.Expr], bias: float | mpq = 0) -> sympy.Expr:
    """Write one row of an affine map."""
    products = (exactly(weight) * term for weight, term in zip(weights, terms, strict=True))
    return sympy.Add(*products, exactly(bias))


# SymPy would spend long comparing the arguments of each Min and Max, so it is told not to.


def relu(value: sympy.Expr) -> sympy.Expr:
    """Write max(value, 0)."""
    return sympy.Max(value, 0, evaluate=False)


def clipped(value: sympy.Expr, lo: float, hi: float) -> sympy.Expr:
    """Write min(max(value, lo), hi)."""
    return sympy.Min(sympy.Max(value, exactly(lo), evaluate=False), exactly(hi), evaluate=False)
