"""One walk over a formula's tree, which serves every way of bounding it.

An *enclosure* is anything that is known to hold a formula's values, such as a ball, an interval or a Taylor series with
balls for coefficients. An *arithmetic* says how to compute with one kind of enclosure.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import sympy
from flint import arb

from .balls import to_ball

_QUOTIENTS = {"tan": ("sin", "cos"), "cot": ("cos", "sin")}


class Singular(ArithmeticError):
    """The enclosure of an argument touches a pole or a branch cut."""


class Arithmetic(NamedTuple):
    """How to compute with one kind of enclosure, which brings its own + and *.

    ``constant`` encloses a ball, and ``power`` raises an enclosure to an integer. ``function`` takes SymPy's name for
    a function and then its one argument, or the two of Min and Max. An arithmetic that can use the value which a step
    has at 0 gives ``step``, which takes the step's argument and that value, in place of ``function``.
    """

    constant: Callable[[arb], Any]
    power: Callable[[Any, int], Any]
    function: Callable[..., Any]
    step: Callable[[Any, arb], Any] | None = None


def evaluate(expr: sympy.Expr, variable: Any, arithmetic: Arithmetic) -> Any:
    """Enclose ``expr``, given an enclosure of its variable. The arithmetic raises `Singular` where it cannot.

    With several variables, ``variable`` is a dict of their enclosures by name. Real powers, tan and cot are written
    in terms of other functions, so no arithmetic needs to know them.
    """
    constant, power, function, step = arithmetic

    def visit(node: sympy.Expr) -> Any:
        if node.is_Symbol:
            return variable[node.name] if isinstance(variable, dict) else variable
        if node.is_Rational:
            return constant(to_ball(node))
        if node.is_Float:
            return constant(to_ball(sympy.Rational(node)))  # This is its exact binary value.
        if node is sympy.pi or node is sympy.E:
            return constant(arb.pi() if node is sympy.pi else arb.const_e())
        if node.is_Add:
            return reduce(operator.add, map(visit, node.args))
        if node.is_Mul:
            return reduce(operator.mul, map(visit, node.args))
        if node.is_Pow:
            return raise_to(visit(node.base), node.exp)

        name = node.func.__name__
        if name in ("Min", "Max"):
            return reduce(partial(function, name), map(visit, node.args))
        argument = visit(node.args[0])
        if name == "Heaviside" and step is not None:
            return step(argument, to_ball(node.args[1]))
        if name in _QUOTIENTS:
            above, below = _QUOTIENTS[name]
            return function(above, argument) * power(function(below, argument), -1)
        return function(name, argument)

    def raise_to(base: Any, exponent: sympy.Expr) -> Any:
        if exponent.is_Float:
            exponent = sympy.Rational(exponent)
        if exponent.is_Integer:
            return power(base, int(exponent))
        if exponent.is_Rational and exponent.q == 2:
            return power(function("sqrt", base), int(exponent.p))
        return function("exp", visit(exponent) * function("log", base))

    return visit(expr)
