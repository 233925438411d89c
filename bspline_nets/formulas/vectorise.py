"""Parsed formulas as NumPy functions.

SymPy's ``lambdify`` would write source code and run it. Here the tree becomes nested closures, so that a formula never
runs as code.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

_CONSTANT_DIGITS = 25  # A constant is evaluated to more than float64's 17 digits, and then rounded.


def to_numpy(expr: sympy.Expr, variables: Sequence[str]) -> Callable[..., NDArray[np.float64]]:
    """Turn a parsed formula into a vectorised float64 function.

    Parameters
    ----------
    expr
        A formula from `parse_formula`.
    variables
        The names of the function's arguments, in their order.

    Returns
    -------
    callable
        Its result has the arguments' broadcast shape, even if the formula is constant. Where the formula is undefined
        the value is NaN or infinite, with no warning.

    Raises
    ------
    ValueError
        If the formula uses another variable, or a function that `parse_formula` does not read.

    Examples
    --------
    >>> from bspline_nets.formulas.parsing import parse_formula
    >>> to_numpy(parse_formula("x^2 * (x > 0)", ["x"]), ["x"])([-1.0, 3.0])
    array([0., 9.])
    """
    names = list(variables)
    compiled = _compile(expr, names)

    def function(*arguments: ArrayLike) -> NDArray[np.float64]:
        if len(arguments) != len(names):
            raise TypeError(f"the formula takes one argument for each of {names}, but got {len(arguments)}")
        arrays = [np.asarray(argument, dtype=np.float64) for argument in arguments]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        with np.errstate(all="ignore"):
            return np.full(shape, compiled(arrays), np.float64)

    return function


def check_parts(expr: sympy.Expr) -> None:
    """Refuse an expression that was not parsed here, if it has a function or a constant that no formula can have."""
    for node in sympy.preorder_traversal(expr):
        is_plain = node.is_Symbol or node.is_Rational or node.is_Float or node in (sympy.pi, sympy.E)
        name = node.func.__name__
        if not (is_plain or name in _UFUNCS):
            raise ValueError(
                f"cannot bound {name}; write the formula as text, with the functions of docs/reference/formulas.md"
            )


def _special(name: str, x: ArrayLike) -> Any:
    from scipy import special  # It is slow to import, and seldom needed.

    return getattr(special, name)(x)


# The keys are SymPy's names.
_UFUNCS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Mul": np.multiply,
    "Pow": np.power,
    "Min": np.minimum,
    "Max": np.maximum,
    "Abs": np.abs,
    "Heaviside": np.heaviside,
    "sign": np.sign,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "cot": lambda u: 1 / np.tan(u),
    "atan": np.arctan,
    "exp": np.exp,
    "log": np.log,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "sinc": lambda u: np.where(u == 0, 1.0, np.sin(u) / u),  # NumPy's sinc would round u / pi first.
    "erf": partial(_special, "erf"),
    "exprel": partial(_special, "exprel"),
}


def _compile(expr: sympy.Expr, names: list[str]) -> Callable[[list[NDArray[np.float64]]], Any]:
    """Turn a node into a function of the list of arrays, which has one for each name."""
    if expr.is_number:
        constant = float(expr.evalf(_CONSTANT_DIGITS))
        return lambda arrays: constant
    if expr.is_Symbol:
        if expr.name not in names:
            raise ValueError(f"the formula uses {expr.name}; add it to the variables {names}")
        index = names.index(expr.name)
        return lambda arrays: arrays[index]

    name = expr.func.__name__
    if name not in _UFUNCS:
        raise ValueError(f"cannot evaluate {name}; use the functions that parse_formula reads")
    ufunc = _UFUNCS[name]
    operands = [_compile(argument, names) for argument in expr.args]
    if len(operands) == 1:
        return lambda arrays: ufunc(operands[0](arrays))
    return lambda arrays: reduce(ufunc, (operand(arrays) for operand in operands))
