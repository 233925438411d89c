"""Formulas typed by users: read as mathematics, never run as code."""

import ast
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation
from itertools import pairwise

import sympy
from sympy.core.function import AppliedUndef

from .notation import JUXTAPOSITION, as_python
from .removable import exprel, without_removable_poles

# SymPy computes with exact numbers as it builds an expression, so sizes are checked before each step.
_MAX_LENGTH = 2000
_MAX_DEPTH = 60
_MAX_CALL_DEPTH = 10
_MAX_EXPONENT = 1000
_MAX_DECADES = 308
_MAX_BITS = 10_000

_CONSTANTS = {"pi": sympy.pi, "e": sympy.E}
_OTHER_SPELLINGS = {"Pi": sympy.pi, "PI": sympy.pi, "E": sympy.E}
# What users type, and SymPy's name for it.
_FUNCTIONS = {
    name: name for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "sinh", "cosh", "tanh", "atan", "erf")
} | {"ln": "log", "abs": "Abs", "sign": "sign", "step": "Heaviside", "min": "Min", "max": "Max"}
# NumPy's, SymPy's and C's names for the same functions. Capitals never matter.
_ALIASES = {
    "absolute": "abs",
    "fabs": "abs",
    "arctan": "atan",
    "arcsin": "asin",
    "arccos": "acos",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "maximum": "max",
    "minimum": "min",
    "heaviside": "step",
    "sgn": "sign",
    "power": "pow",
}
# Functions that are written in terms of those above, so that each arithmetic has few to know.
_DEFINITIONS = {
    "asin": "2*atan(u/(1 + sqrt((1 - u)*(1 + u))))",
    "acos": "pi/2 - asin(u)",
    "asinh": "sign(u)*log(abs(u) + sqrt(1 + u^2))",
    "acosh": "log(u + sqrt((u - 1)*(u + 1)))",
    "atanh": "log((1 + u)/(1 - u))/2",
    "log10": "log(u)/log(10)",
    "log2": "log(u)/log(2)",
    "cot": "cos(u)/sin(u)",
    "sec": "1/cos(u)",
    "csc": "1/sin(u)",
    "sech": "1/cosh(u)",
    "coth": "1/tanh(u)",
    "cbrt": "sign(u)*abs(u)^(1/3)",
    "relu": "max(u, 0)",
    "sigmoid": "1/(1 + exp(-u))",
}
_MAX_DEFINED = 2000  # nodes of a defined function's value; a definition repeats its argument
# The sign of (left - right) where the comparison holds, and its value at a tie.
_COMPARISONS = {ast.Gt: (1, 0), ast.GtE: (1, 1), ast.Lt: (-1, 0), ast.LtE: (-1, 1)}
_TOO_LARGE = "a number in it is too large, too small or too long; stay between 1e-308 and 1e308"
_TOO_DEEP = "it is nested too deeply; write it with fewer brackets and functions inside one another"


def parse_formula(text: str, variables: Sequence[str], take_limits: bool = True) -> sympy.Expr:
    """Read ``text`` as a real function of ``variables``, without running it.

    A formula holds numbers (read exactly), ``pi``, ``e``, ``+ - * /``, powers (``^`` or ``**``) and the usual
    functions, which docs/formulas.md lists. A product may leave out its sign, as in ``2x(1 - x)``.
    A comparison such as ``(0 < x <= 1)`` is 1 where it holds and 0 elsewhere; ``step(x)`` is ``(x >= 0)``.
    Each variable becomes a plain ``sympy.Symbol``. Anything else is a ``ValueError``.
    With ``take_limits``, a quotient such as ``sin(x)/x`` is rewritten so that it has a value at 0/0.

    Examples
    --------
    >>> parse_formula("0.1 + 2*t^2", ["t"])
    2*t**2 + 1/10
    """
    if not isinstance(text, str):
        raise TypeError(f"a formula is text, such as '1 + sin(t)/2', but got {type(text).__name__}")
    try:
        expr = _Reader(text, {name: sympy.Symbol(name) for name in variables}).read_all()
        return _reveal(without_removable_poles(expr) if take_limits else expr)
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        cause = (
            error
            if isinstance(error, ValueError)
            else "SymPy cannot evaluate a constant in it; write its value"
        )
        shown = text if len(text) <= 60 else text[:57] + "..."
        raise ValueError(f"cannot read the formula {shown!r}: {cause}") from None


class _Reader:
    """Builds an expression from the few nodes of Python's syntax tree that are mathematics."""

    def __init__(self, text: str, variables: Mapping[str, sympy.Expr]) -> None:
        if len(text) > _MAX_LENGTH:
            raise ValueError(f"it has {len(text)} characters; shorten it to {_MAX_LENGTH}")
        self.listed_names = [*_CONSTANTS, *variables]
        self.names = {**_CONSTANTS, **_OTHER_SPELLINGS, **variables}
        self.source = as_python(text, self.names)
        self.common_root = 1

    def read_all(self) -> sympy.Expr:
        if not self.source:
            raise ValueError("it is empty; write a number or an expression")
        try:
            tree = ast.parse(self.source, mode="eval")
        except (RecursionError, MemoryError):
            raise ValueError(_TOO_DEEP) from None
        except SyntaxError as error:
            if "nested" in error.msg:
                raise ValueError(_TOO_DEEP) from None
            raise ValueError(
                f"{error.msg.split('.')[0]}; match the brackets, put a function's argument in them, "
                "and write * before a number, as in sin(t)*2"
            ) from None
        return self.read(tree.body, 0, 0)

    def read(self, node: ast.expr, depth: int, calls: int) -> sympy.Expr:
        if depth > _MAX_DEPTH or calls > _MAX_CALL_DEPTH:
            raise ValueError(_TOO_DEEP)
        depth += 1
        match node:
            case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
                value = _number(self.text_of(node))
            case ast.Name(id=name) if name in self.names:
                return self.names[name]
            case ast.Name(id=name) if _function_called(name):
                raise ValueError(f"{name} is a function; put its argument in brackets, as in {name}(...)")
            case ast.Name(id=name):
                raise ValueError(
                    f"unknown name {name!r}; use {', '.join(self.listed_names)}, with * between names"
                )
            case ast.UnaryOp(op=ast.UAdd() | ast.USub()):
                operand = self.read(node.operand, depth, calls)
                return -operand if isinstance(node.op, ast.USub) else operand
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                value = sympy.Add(*(sign * self.read(term, depth, calls) for sign, term in _terms(node)))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                left, right = self.read(node.left, depth, calls), self.read(node.right, depth, calls)
                value = left * right if isinstance(node.op, ast.Mult) else left / right
            case ast.BinOp(op=ast.MatMult()):
                self.refuse_ambiguous_product(node, depth, calls)
                value = self.read(node.left, depth, calls) * self.read(node.right, depth, calls)
            case ast.BinOp(op=ast.Pow()):
                base, exponent = self.read(node.left, depth, calls), self.read(node.right, depth, calls + 1)
                value = self.power(base, exponent)
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                sides = [self.read(side, depth, calls + 1) for side in (node.left, *node.comparators)]
                value = sympy.Mul(*map(_indicator, node.ops, pairwise(sides)))
            case ast.Call(
                func=ast.BinOp(op=ast.Pow(), left=ast.Name() as callee, right=raised_to), keywords=[]
            ):
                called = self.read(ast.Call(callee, node.args, []), depth, calls)
                value = self.power(called, self.read(raised_to, depth, calls))
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name not in self.names:
                function = _function_called(name)
                if function is None:
                    known = ", ".join([*_FUNCTIONS, *_DEFINITIONS])
                    raise ValueError(f"unknown function {name!r}; use {known}")
                value = self.call(function, [self.read(argument, depth, calls + 1) for argument in node.args])
            case _:
                raise ValueError(
                    f"{self.text_of(node)[:40]!r} is not mathematics; use numbers, + - * / ^, < <= > >= and "
                    "functions such as sin(...)"
                )
        _check_numbers(value)
        return value

    def text_of(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset].replace(JUXTAPOSITION, "").replace(" ", "")

    def refuse_ambiguous_product(self, product: ast.BinOp, depth: int, calls: int) -> None:
        """People mean different things by 1/2x and by e^2x. Python would read (1/2)x and (e^2)x."""
        last = product.left
        while self.source[last.end_col_offset : product.right.col_offset].lstrip().startswith(JUXTAPOSITION):
            match last:
                case ast.UnaryOp(operand=inner) | ast.BinOp(op=ast.Mult() | ast.MatMult(), right=inner):
                    last = inner
                case ast.BinOp(op=ast.Div()):
                    raise ValueError("what follows a denominator is ambiguous; write (1/2)*x or 1/(2*x)")
                case ast.BinOp(op=ast.Pow()) if self.has_open_exponent(last, depth, calls):
                    raise ValueError("what follows an exponent is ambiguous; write e^(2*x) or (e^2)*x")
                case _:
                    return

    def has_open_exponent(self, power: ast.BinOp, depth: int, calls: int) -> bool:
        """Whether a constant is raised to a number without brackets, as in e^2 but not in x^2 or e^(2)."""
        if power.right.end_col_offset != power.end_col_offset:
            return False
        return all(self.read(side, depth, calls).is_number for side in (power.left, power.right))

    def call(self, name: str, arguments: list[sympy.Expr]) -> sympy.Expr:
        if name in ("min", "max"):
            if len(arguments) < 2:
                raise ValueError(f"{name} takes two or more arguments, but got {len(arguments)}")
        elif name == "pow":
            if len(arguments) != 2:
                raise ValueError(f"pow takes two arguments, but got {len(arguments)}")
            return self.power(*arguments)
        elif len(arguments) != 1:
            raise ValueError(f"{name} takes one argument, but got {len(arguments)}")
        if name in _DEFINITIONS:
            value = _Reader(_DEFINITIONS[name], {"u": arguments[0]}).read_all()
            if sum(1 for _ in sympy.preorder_traversal(value)) > _MAX_DEFINED:
                raise ValueError(_TOO_DEEP)
            return value
        if name == "sqrt":
            return self.power(arguments[0], sympy.S.Half)
        if name == "step":
            arguments.append(sympy.S.One)
        if name == "exp" and arguments[0].is_number:
            self.check_power(sympy.E, arguments[0])
        return _apply(_FUNCTIONS[name], *arguments)

    def power(self, base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
        if base is sympy.E:
            return self.call("exp", [exponent])
        if exponent.is_Integer or (base.is_number and exponent.is_number):
            self.check_power(base, exponent)
            return base**exponent
        return _apply("Pow", base, exponent)

    def check_power(self, base: sympy.Expr, exponent: sympy.Expr) -> None:
        """Refuse a power whose exact value SymPy would need much time or memory to write down."""
        for term in sympy.Add.make_args(exponent):
            multiple, rest = term.as_coeff_Mul()
            if isinstance(rest, sympy.log):  # exp(c*log(b)) becomes b^c
                self.check_power(rest.args[0], multiple)
        if not exponent.is_Rational:
            return
        if abs(exponent) > _MAX_EXPONENT:
            raise ValueError(f"an exponent is too large; keep exponents within {_MAX_EXPONENT}")
        for factor in sympy.Mul.make_args(base):
            number, power = (factor.base, factor.exp * exponent) if factor.is_Pow else (factor, exponent)
            if number.is_Rational and power.is_Rational and abs(number) != 1:
                self.common_root = math.lcm(self.common_root, power.q)
                if _bits(number) * abs(power) > _MAX_BITS:
                    raise ValueError(_TOO_LARGE)
                if power.q > 1 and _bits(number) * self.common_root > 2 * _MAX_BITS:
                    raise ValueError("a number's exponent has too many digits; use a fraction such as 1/3")


def _function_called(name: str) -> str | None:
    """Our own name for a function, if there is one that goes by this name."""
    name = _ALIASES.get(name.lower(), name.lower())
    return name if name in (*_FUNCTIONS, *_DEFINITIONS, "pow") else None


def _terms(node: ast.expr) -> list[tuple[int, ast.expr]]:
    """The signed terms of a sum, which Python nests once per term."""
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        terms.append((1 if isinstance(node.op, ast.Add) else -1, node.right))
        node = node.left
    return [(1, node), *reversed(terms)]


def _indicator(comparison: ast.cmpop, sides: tuple[sympy.Expr, sympy.Expr]) -> sympy.Expr:
    sign, at_tie = _COMPARISONS[type(comparison)]
    return _apply("Heaviside", sign * (sides[0] - sides[1]), sympy.Integer(at_tie))


def _apply(name: str, *arguments: sympy.Expr) -> sympy.Expr:
    """SymPy's function of that name on constants, and otherwise a stand-in that SymPy knows nothing about.

    Merely multiplying by a real ``tanh(...)`` makes SymPy expand its argument, which can take minutes.
    """
    if not all(argument.is_number for argument in arguments):
        return sympy.Function(name)(*arguments)
    if name in ("Min", "Max"):  # SymPy would compare every pair
        return (min if name == "Min" else max)(arguments, key=lambda number: number.evalf(50))
    return getattr(sympy, name)(*arguments)


def _reveal(expr: sympy.Expr) -> sympy.Expr:
    """Replace the stand-ins by the real functions, without simplifying."""
    if not expr.has(AppliedUndef):
        return expr
    name = expr.func.__name__
    function = exprel if name == "exprel" else getattr(sympy, name)
    return function(*map(_reveal, expr.args), evaluate=False)


def _number(literal: str) -> sympy.Rational:
    try:
        decimal = Decimal(literal)
    except InvalidOperation:
        raise ValueError(f"{literal[:40]} is not a decimal number between 1e-308 and 1e308") from None
    if abs(decimal.adjusted()) > _MAX_DECADES:
        raise ValueError(_TOO_LARGE)
    return sympy.Rational(*decimal.as_integer_ratio())


def _bits(number: sympy.Rational) -> int:
    return int(max(abs(number.p), number.q)).bit_length()


def _check_numbers(value: sympy.Expr) -> None:
    if value.has(sympy.zoo, sympy.nan):
        raise ValueError("it divides by zero or takes log(0); remove that term")
    if any(_bits(number) > _MAX_BITS for number in value.atoms(sympy.Rational)):
        raise ValueError(_TOO_LARGE)
    if value.is_number and value != 0:
        approximation = value.evalf()
        if not approximation.is_Float:
            raise ValueError("a constant in it is not real; take roots and logarithms of positive numbers")
        if not 10.0 ** -(_MAX_DECADES + 1) < abs(float(approximation)) < math.inf:
            raise ValueError(_TOO_LARGE)
