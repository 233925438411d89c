"""What ``net.size_formula`` returns, and the list of orders that grows while one is derived."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy
from rich.console import Group
from rich.text import Text
from sympy import Expr, Symbol

from ...support import printing
from ...support.mathematics import as_text
from .indexed import Entry, value_of


class Order(NamedTuple):
    """One symbol of a formula. Its ``definition`` is None, unless it follows from the other orders."""

    meaning: str
    value: Any
    definition: Expr | None = None


class Orders(dict[Symbol, Order]):
    """The orders that a derivation has used so far."""

    def add(
        self, name: str, meaning: str, value: Any, *indices: Symbol, definition: Expr | None = None
    ) -> Expr:
        """Enter an order, and return its form in a formula. Its value has one level of tuples for each index."""
        symbol = Symbol(name)
        assert symbol not in self, "two orders have one name"
        self[symbol] = Order(meaning, value, definition)
        return Entry(symbol, *indices) if indices else symbol

    def value(self, expression: Expr) -> int:
        """Put the orders' values into an expression."""
        values = {symbol: _in_sympy(order.value) for symbol, order in self.items()}
        return int(value_of(expression, values))


@dataclass(frozen=True)
class SizeFormula(printing.Tabulated):
    """A literal network's L, W and S as formulas in its *orders*, the whole numbers that its construction chose.

    Printing it shows the formulas, and what each symbol means. docs/reference/sizes.md says how the orders follow from
    eps.

    Parameters
    ----------
    L, W, S
        SymPy expressions. ``S.subs(values)`` is a number.
    orders
        For each symbol, its ``meaning``, its ``value``, and its ``definition`` if it follows from the others.
    caveats
        For each of "L", "W" and "S" that is not exact, what its formula is instead, such as "leading term".

    Examples
    --------
    >>> from bspline_nets import paper
    >>> formula = paper.product(2, 1, 1e-3, constants="printed").size_formula
    >>> formula.L, formula.values
    (h*(m + 7) + 3, {d: 2, h: 1, m: 10})
    >>> formula.S.subs(formula.values)
    778
    """

    L: Expr
    W: Expr
    S: Expr
    orders: dict[Symbol, Order]
    caveats: dict[str, str] = field(default_factory=dict)

    @property
    def values(self) -> dict[Symbol, Any]:
        """Each symbol's value for this network. It is a tuple where the formula gives the symbol an index."""
        return {symbol: order.value for symbol, order in self.orders.items()}

    def evaluated(self) -> dict[str, int]:
        """Put this network's orders into the formulas.

        Returns
        -------
        dict
            "L", "W" and "S", as whole numbers.
        """
        return {name: Orders(self.orders).value(getattr(self, name)) for name in "LWS"}

    def table(self) -> Group:
        """Lay out the formulas and their orders. A notebook shows this table in the formula's place.

        Returns
        -------
        rich.console.Group
            A line for each formula, and a row for each order.
        """
        lines = []
        for name in "LWS":
            formula = as_text(getattr(self, name))
            caveat = self.caveats.get(name)
            lines.append(Text(f"{name} ~ {formula}  ({caveat})" if caveat else f"{name} = {formula}"))
        rows = [
            (str(symbol), summary(order.value), described(order)) for symbol, order in self.orders.items()
        ]
        if not rows:
            return Group(*lines)
        return Group(*lines, Text(), printing.table(["order", "value", "meaning"], rows, wrapped=["meaning"]))

    def __str__(self) -> str:
        lines = self._repr_mimebundle_()["text/plain"].splitlines()
        return "\n".join(line.rstrip() for line in lines)


def _in_sympy(value: Any) -> Any:
    """Convert a number, or nested tuples of them. Strictly, SymPy refuses text, which it would otherwise run."""
    return (
        sympy.Tuple(*map(_in_sympy, value)) if isinstance(value, tuple) else sympy.sympify(value, strict=True)
    )


def described(order: Order) -> str:
    """Say what an order is, with its definition if it has one."""
    return order.meaning if order.definition is None else f"{order.meaning}: {as_text(order.definition)}"


def summary(value: Any) -> str:
    """Write an order's value briefly. One that has several is given by its range."""
    values = sympy.flatten([value])
    ends = dict.fromkeys([min(values), max(values)])
    return " to ".join(printing.number(int(end) if end == int(end) else float(end)) for end in ends)
