"""Formulas typed by users, read as mathematics and never run as code.

The text goes through four steps:

1. `notation` rewrites it in Python's syntax, and Python's parser makes a tree of that.
2. The reader here accepts the few kinds of node that are mathematics, and has `building` make SymPy's expression.
3. `removable` rewrites quotients such as sin(x)/x.
4. `building.reveal` replaces the stand-ins that kept SymPy from simplifying.
"""

import ast
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import sympy

from . import building
from .notation import JUXTAPOSITION, as_python
from .removable import without_removable_poles
from .vocabulary import CONSTANTS, DEFINITIONS, FUNCTIONS, OTHER_SPELLINGS, function_called

# These limits are choices, meant to admit what people type while keeping SymPy's time and recursion small.
_MAX_LENGTH = 2000
_MAX_DEPTH = 60
_MAX_CALL_DEPTH = 10
_MAX_DEFINED_NODES = 2000  # A definition repeats its argument, so nested ones grow exponentially.

_QUOTED_FORMULA = 60  # A message quotes at most so many characters of a formula.
_TOO_DEEP = "it is nested too deeply; write it with fewer brackets and functions inside one another"


class _Comparison(NamedTuple):
    """The sign of left - right where a comparison holds, and the comparison's value at a tie."""

    sign: int
    at_tie: int


_COMPARISONS = {
    ast.Gt: _Comparison(sign=1, at_tie=0),
    ast.GtE: _Comparison(sign=1, at_tie=1),
    ast.Lt: _Comparison(sign=-1, at_tie=0),
    ast.LtE: _Comparison(sign=-1, at_tie=1),
}


def parse_formula(text: str, variables: Sequence[str], take_limits: bool = True) -> sympy.Expr:
    """Read ``text`` as a real function of ``variables``, without running it.

    A formula holds numbers (read exactly), ``pi``, ``e``, ``+ - * /``, powers (``^`` or ``**``) and the usual
    functions, which docs/reference/formulas.md lists. A product may leave out its sign, as in ``2x(1 - x)``.
    A comparison such as ``(0 < x <= 1)`` is 1 where it holds and 0 elsewhere; ``step(x)`` is ``(x >= 0)``.

    Parameters
    ----------
    text
        The formula.
    variables
        The names that it may use. Each becomes a plain ``sympy.Symbol``.
    take_limits
        Whether a quotient such as ``sin(x)/x`` is rewritten so that it has a value at 0/0.

    Returns
    -------
    sympy.Expr
        The formula, with its functions left as they were typed.

    Raises
    ------
    TypeError
        If ``text`` is not a string.
    ValueError
        If it is not such a formula, is ambiguous, or is too long or too deeply nested, or if a constant in it is not
        a real number within float64's range.

    Examples
    --------
    >>> parse_formula("0.1 + 2*t^2", ["t"])
    2*t**2 + 1/10
    """
    if not isinstance(text, str):
        raise TypeError(f"a formula is text, such as '1 + sin(t)/2', but got {type(text).__name__}")
    try:
        symbols = {name: sympy.Symbol(name) for name in variables}
        expr = _Reader(text, symbols).read_all()
        if take_limits:
            expr = without_removable_poles(expr)
        return building.reveal(expr)
    except ValueError as error:
        cause = str(error)
    except TypeError, AttributeError, ArithmeticError:
        cause = "SymPy cannot evaluate a constant in it; write its value"
    if len(text) > _QUOTED_FORMULA:
        text = text[: _QUOTED_FORMULA - len("...")] + "..."
    raise ValueError(f"cannot read the formula {text!r}: {cause}") from None


class _Depth(NamedTuple):
    """How many nodes lie above a node, and how many of them are calls. Exponents and comparisons count as calls."""

    nodes: int = 0
    calls: int = 0

    def in_node(self) -> _Depth:
        return _Depth(self.nodes + 1, self.calls)

    def in_call(self) -> _Depth:
        return _Depth(self.nodes, self.calls + 1)


class _Reader:
    """The reader of one formula. ``variables`` holds the expression that each variable's name stands for."""

    def __init__(self, text: str, variables: Mapping[str, sympy.Expr]) -> None:
        if len(text) > _MAX_LENGTH:
            raise ValueError(f"it has {len(text)} characters; shorten it to {_MAX_LENGTH}")
        self.listed_names = [*CONSTANTS, *variables]
        self.values = {**CONSTANTS, **OTHER_SPELLINGS, **variables}
        self.source = as_python(text, self.values)
        self.powers = building.Powers()

    def read_all(self) -> sympy.Expr:
        if not self.source:
            raise ValueError("it is empty; write a number or an expression")
        return self.read(_syntax_tree(self.source), _Depth())

    def read(self, node: ast.expr, depth: _Depth) -> sympy.Expr:
        """Build a node's expression. Any kind of node that is not listed here is refused."""
        if depth.nodes > _MAX_DEPTH or depth.calls > _MAX_CALL_DEPTH:
            raise ValueError(_TOO_DEEP)
        depth = depth.in_node()
        match node:
            # These three make no new number, so they need no check.
            case ast.Name(id=name):
                return self.look_up(name)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.read(node.operand, depth)
            case ast.UnaryOp(op=ast.USub()):
                return -self.read(node.operand, depth)

            case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
                value = building.number(self.text_of(node))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                terms = [sign * self.read(term, depth) for sign, term in _signed_terms(node)]
                value = sympy.Add(*terms)
            case ast.BinOp(op=ast.Mult()):
                value = self.read(node.left, depth) * self.read(node.right, depth)
            case ast.BinOp(op=ast.MatMult()):  # This is `JUXTAPOSITION`.
                self.refuse_ambiguous_product(node, depth)
                value = self.read(node.left, depth) * self.read(node.right, depth)
            case ast.BinOp(op=ast.Div()):
                value = self.read(node.left, depth) / self.read(node.right, depth)
            case ast.BinOp(op=ast.Pow()):
                base = self.read(node.left, depth)
                exponent = self.read(node.right, depth.in_call())
                value = self.powers.power(base, exponent)
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                value = self.read_comparison(node, depth)
            case ast.Call(func=ast.BinOp(op=ast.Pow(), left=ast.Name()) as power, keywords=[]):
                # This is (sin ** 2)(x), which stands for sin^2(x).
                base = self.read(ast.Call(power.left, node.args, []), depth)
                exponent = self.read(power.right, depth)
                value = self.powers.power(base, exponent)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name not in self.values:
                value = self.read_call(name, node.args, depth)
            case _:
                raise ValueError(
                    f"{self.text_of(node)[: building.QUOTED_PART]!r} is not mathematics; "
                    "use numbers, + - * / ^, < <= > >= and functions such as sin(...)"
                )
        building.check_numbers(value)
        return value

    def text_of(self, node: ast.expr) -> str:
        """Return a node's text, without the marks and spaces that `notation` put in."""
        text = self.source[node.col_offset : node.end_col_offset]
        return text.replace(JUXTAPOSITION, "").replace(" ", "")

    def look_up(self, name: str) -> sympy.Expr:
        """Return the value of a variable or a constant."""
        if name in self.values:
            return self.values[name]
        if function_called(name):
            raise ValueError(f"{name} is a function; put its argument in brackets, as in {name}(...)")
        raise ValueError(f"unknown name {name!r}; use {', '.join(self.listed_names)}, with * between names")

    def read_comparison(self, node: ast.Compare, depth: _Depth) -> sympy.Expr:
        """Build a chain such as 0 < x <= 1 as a product of steps."""
        sides = [self.read(side, depth.in_call()) for side in (node.left, *node.comparators)]
        steps = []
        for op, (left, right) in zip(node.ops, pairwise(sides), strict=True):
            sign, at_tie = _COMPARISONS[type(op)]
            steps.append(building.apply("Heaviside", sign * (left - right), sympy.Integer(at_tie)))
        return sympy.Mul(*steps)

    def read_call(self, typed_name: str, nodes: list[ast.expr], depth: _Depth) -> sympy.Expr:
        name = function_called(typed_name)
        if name is None:
            known = ", ".join([*FUNCTIONS, *DEFINITIONS])
            raise ValueError(f"unknown function {typed_name!r}; use {known}")
        arguments = [self.read(node, depth.in_call()) for node in nodes]
        _check_argument_count(name, len(arguments))

        if name in DEFINITIONS:
            return _defined_function(name, arguments[0])
        match name:
            case "pow":
                return self.powers.power(*arguments)
            case "sqrt":
                return self.powers.power(arguments[0], sympy.S.Half)
            case "exp":
                return self.powers.exp(arguments[0])
            case "step":
                at_tie = sympy.S.One
                return building.apply(FUNCTIONS[name], arguments[0], at_tie)
        return building.apply(FUNCTIONS[name], *arguments)

    def refuse_ambiguous_product(self, product: ast.BinOp, depth: _Depth) -> None:
        """Refuse 1/2x and e^2x. Python would read (1/2)x and (e^2)x, but people also mean 1/(2x) and e^(2x)."""
        last = product.left
        while self.touches(
            last, product.right
        ):  # Descend to the operation just before the product's right side.
            match last:
                case ast.UnaryOp(operand=inner) | ast.BinOp(op=ast.Mult() | ast.MatMult(), right=inner):
                    last = inner
                case ast.BinOp(op=ast.Div()):
                    raise ValueError("what follows a denominator is ambiguous; write (1/2)*x or 1/(2*x)")
                case ast.BinOp(op=ast.Pow()) if self.has_open_exponent(last, depth):
                    raise ValueError("what follows an exponent is ambiguous; write e^(2*x) or (e^2)*x")
                case _:
                    return

    def touches(self, left: ast.expr, right: ast.expr) -> bool:
        """Tell whether ``left`` is juxtaposed with ``right`` without a bracket closing after it."""
        between = self.source[left.end_col_offset : right.col_offset]
        return between.lstrip().startswith(JUXTAPOSITION)

    def has_open_exponent(self, power: ast.BinOp, depth: _Depth) -> bool:
        """Tell whether a constant is raised to a number without brackets, as in e^2 but not in x^2 or e^(2)."""
        if power.right.end_col_offset != power.end_col_offset:
            return False
        return all(self.read(side, depth).is_number for side in (power.left, power.right))


def _syntax_tree(source: str) -> ast.expr:
    """Run Python's parser, and put its complaints in a user's terms."""
    try:
        return ast.parse(source, mode="eval").body
    except RecursionError, MemoryError:
        raise ValueError(_TOO_DEEP) from None
    except SyntaxError as error:
        if "nested" in error.msg:
            raise ValueError(_TOO_DEEP) from None
        complaint = error.msg.split(".")[0]  # Any later sentence is advice about Python.
        raise ValueError(
            f"{complaint}; match the brackets, put a function's argument in them, "
            "and write * before a number, as in sin(t)*2"
        ) from None


def _signed_terms(node: ast.expr) -> list[tuple[int, ast.expr]]:
    """List the terms of a sum with their signs. Python nests a sum once per term, which must not count as depth."""
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        sign = 1 if isinstance(node.op, ast.Add) else -1
        terms.append((sign, node.right))
        node = node.left
    return [(1, node), *reversed(terms)]


def _check_argument_count(name: str, count: int) -> None:
    if name in ("min", "max"):
        if count < 2:
            raise ValueError(f"{name} takes two or more arguments, but got {count}")
    elif name == "pow":
        if count != 2:
            raise ValueError(f"pow takes two arguments, but got {count}")
    elif count != 1:
        raise ValueError(f"{name} takes one argument, but got {count}")


def _defined_function(name: str, argument: sympy.Expr) -> sympy.Expr:
    """Read a function's definition, with the argument in place of its u."""
    value = _Reader(DEFINITIONS[name], {"u": argument}).read_all()
    node_count = sum(1 for _ in sympy.preorder_traversal(value))
    if node_count > _MAX_DEFINED_NODES:
        raise ValueError(_TOO_DEEP)
    return value
