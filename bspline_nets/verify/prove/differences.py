"""Subtract formulas from a circuit's outputs.

A formula's polynomials and outer kinks become nodes of the circuit. Then they cancel against the network's own, exactly
or case by case. Each part that is left becomes a known function, which a `FormulaTarget` encloses.
"""

from collections.abc import Sequence
from functools import reduce

import sympy
from gmpy2 import mpq

from .reading import Circuit, Form, combined
from .reading.forms import ONE

_KINKS = (sympy.Abs, sympy.Max, sympy.Min)


def difference(first: Form, second: Form) -> Form:
    """Subtract the second form from the first."""
    return combined([(ONE, first), (-ONE, second)])


class FormulaForms:
    """Writes formulas in these variables into a circuit. ``parts`` lists the known functions that they need."""

    def __init__(self, circuit: Circuit, names: Sequence[str]) -> None:
        self.parts: list[sympy.Expr] = []
        self._circuit = circuit
        self._variables = dict(zip(names, circuit.inputs, strict=True))

    def form(self, formula: sympy.Expr) -> Form:
        """Give the form that has a formula's value."""
        circuit = self._circuit
        if formula.is_Rational:
            return Form(mpq(formula.p, formula.q))
        if formula.is_Symbol:
            return self._variables[formula.name]
        if not _is_wired(formula):
            if formula not in self.parts:
                self.parts.append(formula)
            return circuit.known(self.parts.index(formula))
        if formula.is_Pow:
            return self._power(self.form(formula.base), int(formula.exp))

        arguments = [self.form(argument) for argument in formula.args]
        if formula.is_Add:
            return combined((ONE, argument) for argument in arguments)
        if formula.is_Mul:
            return reduce(circuit.product, arguments)
        if isinstance(formula, sympy.Abs):
            return self._larger(arguments[0], arguments[0].scaled(-ONE))
        if isinstance(formula, sympy.Max):
            return reduce(self._larger, arguments)
        return reduce(self._larger, [argument.scaled(-ONE) for argument in arguments]).scaled(-ONE)

    def _larger(self, first: Form, second: Form) -> Form:
        # With the constant as the base, a clip stays one table of its argument.
        base, other = (second, first) if first.terms else (first, second)
        return combined([(ONE, base), (ONE, self._circuit.relu(difference(other, base)))])

    def _power(self, base: Form, exponent: int) -> Form:
        if exponent == 1:
            return base
        half = self._power(base, exponent // 2)
        square = self._circuit.product(half, half)
        return self._circuit.product(square, base) if exponent % 2 else square


def _is_wired(formula: sympy.Expr) -> bool:
    """Decide whether a formula's outermost operation becomes nodes: it is a polynomial, or it leads to a kink."""
    return _is_polynomial(formula) or _leads_to_kink(formula)


def _is_arithmetic(formula: sympy.Expr) -> bool:
    return bool(
        formula.is_Add or formula.is_Mul or (formula.is_Pow and formula.exp.is_Integer and formula.exp > 0)
    )


def _is_polynomial(formula: sympy.Expr) -> bool:
    if formula.is_Symbol or formula.is_Rational:
        return True
    return _is_arithmetic(formula) and all(map(_is_polynomial, formula.args))


def _leads_to_kink(formula: sympy.Expr) -> bool:
    return isinstance(formula, _KINKS) or (_is_arithmetic(formula) and any(map(_leads_to_kink, formula.args)))
