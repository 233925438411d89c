"""Formulas such as sin(x)/x and x log(x), rewritten so that they take their limits where they are undefined.

Each factor that vanishes with some u is written as u times a factor that does not, and the u's cancel. That takes
two more functions, sinc(u) = sin(u)/u and exprel(u) = (exp(u) - 1)/u, both of which are 1 at u = 0.
"""

import sympy
from sympy import Function

# Like the functions in the parser's tree, these are stand-ins that SymPy knows nothing about.
_sinc, _exprel = Function("sinc"), Function("exprel")
_exp, _log, _cos, _abs, _power = map(Function, ("exp", "log", "cos", "Abs", "Pow"))


class exprel(Function):
    """(exp(u) - 1) / u, which SymPy lacks."""


def without_removable_poles(expr: sympy.Expr) -> sympy.Expr:
    """The same function, with the common zeros of each quotient cancelled."""
    return expr.replace(lambda node: node.is_Mul, lambda node: _with_bounded_logarithms(_cancelled(node)))


def _with_bounded_logarithms(product: sympy.Expr) -> sympy.Expr:
    """u log(u) is (u - 1) / exprel(-log u), which is 0 at u = 0."""
    powers = dict(factor.as_base_exp() for factor in sympy.Mul.make_args(product))
    for base, exponent in powers.items():
        if base.func == _log and exponent > 0 and powers.get(base.args[0], 0) >= exponent:
            u = base.args[0]
            product *= ((u - 1) / _exprel(-base) / (u * base)) ** exponent
    return product


def _cancelled(product: sympy.Expr) -> sympy.Expr:
    factors = []
    above, below = set[sympy.Expr](), set[sympy.Expr]()
    for factor in product.args:
        base, exponent = factor.as_base_exp()
        if base.is_number:
            factors.append(factor)
            continue
        zero, rest = _split(base)
        factors.append(rest**exponent)
        for part in sympy.Mul.make_args(zero):
            constant, core = _normalised(part)
            factors += [constant**exponent, core**exponent]
            root, multiplicity = core.as_base_exp()
            if not root.is_number:
                (above if exponent * multiplicity > 0 else below).add(root)
    return sympy.Mul(*factors) if above & below else product


def _normalised(factor: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """A constant and a core, so that sums that are multiples of each other get the same core."""
    if not factor.is_Add:
        return sympy.S.One, factor
    constant, core = factor.primitive()
    return (-constant, -core) if core.could_extract_minus_sign() else (constant, core)


def _split(factor: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """u and g with factor = u g, where g has no zero at u = 0."""
    if factor.is_Add:
        constant, rest = factor.as_coeff_Add()
        multiple, call = rest.as_coeff_Mul()
        if multiple == -constant and call.func == _exp:
            return call.args[0], multiple * _exprel(call.args[0])
        if multiple == -constant and call.func == _cos:
            return call.args[0] ** 2, constant * _sinc(call.args[0] / 2) ** 2 / 2
    u = factor.args[0] if factor.args else factor
    match factor.func.__name__:
        case "sin":
            return u, _sinc(u)
        case "tan":
            return u, _sinc(u) / _cos(u)
        case "sinh":
            return u, (_exprel(u) + _exprel(-u)) / 2
        case "tanh":  # with |u|, so that nothing overflows
            return u, 2 * _exprel(-2 * _abs(u)) / (1 + _exp(-2 * _abs(u)))
        case "atan":
            return u, 1 / (_power(1 + u**2, sympy.S.Half) * _sinc(factor))
        case "log":
            return u - 1, 1 / _exprel(factor)
    return factor, sympy.S.One
