"""Parsed formulas as NumPy functions."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray


def to_numpy(expr: sympy.Expr, variables: Sequence[str]) -> Callable[..., NDArray[np.float64]]:
    """Turn a parsed formula into a vectorised float64 function, with one argument per variable.

    The result has the arguments' broadcast shape even if the formula is constant.
    Where the formula is undefined the value is NaN or infinite, with no warning.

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
        with np.errstate(all="ignore"):
            return np.full(np.broadcast_shapes(*(a.shape for a in arrays)), compiled(arrays), np.float64)

    return function


def _special(name: str, x: ArrayLike) -> Any:
    from scipy import special  # slow to import, and seldom needed

    return getattr(special, name)(x)


_UFUNCS: dict[str, Callable[..., Any]] = {
    name: getattr(np, name.lower())
    for name in ("Add", "Abs", "Heaviside", "sign", "sin", "cos", "tan", "exp", "log", "sinh", "cosh", "tanh")
} | {
    "Mul": np.multiply,
    "Pow": np.power,
    "Min": np.minimum,
    "Max": np.maximum,
    "atan": np.arctan,
    "sinc": lambda u: np.where(u == 0, 1.0, np.sin(u) / u),
    "erf": partial(_special, "erf"),
    "exprel": partial(_special, "exprel"),
}


def _compile(expr: sympy.Expr, names: list[str]) -> Callable[[list[NDArray[np.float64]]], Any]:
    if expr.is_number:
        constant = float(expr.evalf(25))
        return lambda arrays: constant
    if expr.is_Symbol:
        if expr.name not in names:
            raise ValueError(f"the formula uses {expr.name}; add it to the variables {names}")
        index = names.index(expr.name)
        return lambda arrays: arrays[index]
    if expr.func.__name__ not in _UFUNCS:
        raise ValueError(f"cannot evaluate {expr.func.__name__}; use the functions that parse_formula reads")
    ufunc, parts = _UFUNCS[expr.func.__name__], [_compile(argument, names) for argument in expr.args]
    if len(parts) == 1:
        return lambda arrays: ufunc(parts[0](arrays))
    return lambda arrays: reduce(ufunc, (part(arrays) for part in parts))
