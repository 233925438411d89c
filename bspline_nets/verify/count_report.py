"""The result of `count`: sizes, their formulas, their growth against the paper's orders, and where the weights go."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import sympy
from rich.console import Group

from .. import __version__
from ..lemmas.construction import Construction
from ..network.counting.formula import Order, SizeFormula, summary
from ..network.description import size_record
from ..network.parts import Path
from ..network.size import Size
from ..reports.document import Document, Phrase, Record
from ..reports.formats import terminal
from ..reports.inside import indented
from ..support.printing import Tabulated, assignments
from . import count_layout
from .claim import Claim
from .growth import growth_of, parsed
from .true_orders import RULES, TRUE_ORDERS, Rule, TrueOrders

USUAL_SAMPLES = 10**6


@dataclass
class Count:
    """One network of a sweep. If it was refused, it has a note and no size."""

    construction: Construction
    parameters: dict[str, Any]
    size: Size | None = None
    parts: dict[Path, int] = field(default_factory=dict)
    note: str = ""
    formula: SizeFormula | None = None

    @property
    def kind(self) -> str:
        """The construction's name, as the reports print it."""
        return self.construction.value


@dataclass
class CountReport(Tabulated):
    """One lemma's networks along a sweep. docs/reference/sizes.md explains the columns of its tables.

    Parameters
    ----------
    claim
        The lemma's main claim.
    sweep
        The name of the parameter that varies, or None if there is one network of each construction.
    counts
        Each network's ``kind``, ``parameters``, ``size``, ``parts``, ``note`` and size ``formula``.
    n
        The sample size for the statistical terms. If it is None, they take a million, and only a
        score's table shows them.

    Examples
    --------
    >>> from bspline_nets.verify import count
    >>> report = count("F.6", values=[1e-2, 1e-4], kinds=["printed"], d=2, C=1)
    >>> [row["L"] for row in report.sizes()], report.orders()[0]["contradicted"]
    ([17, 24], False)
    """

    claim: Claim
    sweep: str | None
    counts: list[Count]
    n: int | None = None

    @property
    def true_orders(self) -> TrueOrders | None:
        """How the network with the printed constants really grows, if that has been derived."""
        return TRUE_ORDERS.get((self.claim.lemma, self.claim.function))

    def sizes(self) -> list[Record]:
        """List L, W, S and B, with Lemma C.2's log covering number and Theorem C.4's estimation term.

        Returns
        -------
        list of dict
            A row for each construction and value.
        """
        rows = []
        for count in self.counts:
            labels = {"kind": count.kind}
            if self.sweep:
                labels[self.sweep] = count.parameters[self.sweep]
            terms = statistical_terms(count.size, self.n or USUAL_SAMPLES)
            rows.append(labels | size_record(count.size) | terms | {"note": count.note})
        return rows

    def formulas(self) -> list[Record]:
        """List the formulas of the last literal network of each construction.

        Returns
        -------
        list of dict
            A row for each of L, W and S, with its ``formula`` as a SymPy expression. One that is not exact has a
            ``caveat``, and its ``ratio`` to the count.
        """
        rows = []
        for count in self._last_with_formulas():
            formula: Any = count.formula
            for name, value in formula.evaluated().items():
                caveat = formula.caveats.get(name)
                ratio = value / getattr(count.size, name) if caveat else None
                labels = {"kind": count.kind, "count": name}
                rows.append(labels | {"formula": getattr(formula, name), "caveat": caveat, "ratio": ratio})
        return rows

    def symbols(self) -> list[Record]:
        """List the orders in those formulas, and how each follows from eps.

        Returns
        -------
        list of dict
            A row for each ``symbol``, with its ``meaning``, its ``rule``, and its ``values`` along the sweep. An order
            that has an index is given by its largest value.
        """
        rules = RULES.get((self.claim.lemma, self.claim.function), {})
        rows = []
        for last in self._last_with_formulas():
            along = [count.formula for count in self.counts if count.construction is last.construction]
            for symbol, order in last.formula.orders.items():  # type: ignore[union-attr]
                rows.append(
                    {
                        "kind": last.kind,
                        "symbol": symbol,
                        "meaning": _with_indices_as_symbols(order.meaning),
                        "rule": _rule(order, rules.get(symbol.name), last.construction),
                        "values": [_largest_value(formula, symbol) for formula in along],
                    }
                )
        return rows

    def comparison(self) -> list[Record]:
        """List the orders that the lemma states beside the true ones, which are derived from the formulas.

        Returns
        -------
        list of dict
            A row for each of L, W, S and B, with a ``verdict`` such as "tight", "loose" or "too small".
        """
        stated = self.claim.orders
        true = self.true_orders
        if not (stated or true):
            return []
        return [
            {
                "count": sympy.Symbol(name),
                "stated": stated and parsed(getattr(stated, name)),
                "true": true and parsed(getattr(true.orders, name)),
                "verdict": true and getattr(true.verdicts, name),
            }
            for name in Size._fields
        ]

    def orders(self) -> list[Record]:
        """List each count's fitted exponent beside that of the paper's order.

        Returns
        -------
        list of dict
            A row for each of L, W, S and B, for each construction that was built at two values or more.
        """
        rows = []
        for construction in dict.fromkeys(count.construction for count in self.counts):
            built = [count for count in self.counts if count.construction is construction and count.size]
            cases = [count.parameters for count in built]
            if self.sweep is None or len({case[self.sweep] for case in cases}) < 2:
                continue
            for name in Size._fields:
                values = [getattr(count.size, name) for count in built]
                growth = growth_of(name, values, cases, self.sweep, self.claim.orders)
                if growth is None:
                    continue
                if construction is Construction.COMPACT:  # the proofs are not about it
                    growth = growth._replace(contradicted=False)
                rows.append({"kind": construction.value, "count": name} | growth._asdict())
        return rows

    def parts(self) -> list[Record]:
        """List where the weights go at the last value of the sweep.

        Returns
        -------
        list of dict
            A row for each named part. A part includes those that are listed under it.
        """
        rows = []
        for count in self.counts:
            for path, S in count.parts.items():
                share = S / max(count.parts[()], 1)
                rows.append({"kind": count.kind, "part": "/".join(path) or "all", "S": S, "share": share})
        return rows

    def provenance(self) -> Record:
        """Say what reproduces the report.

        Returns
        -------
        dict
            The lemma, the parameters that were held fixed, n, and the package's version.
        """
        return {
            "lemma": f"{self.claim.lemma} {self.claim.name}",
            "parameters": assignments(self._fixed_parameters()),
            "n": self.n or USUAL_SAMPLES,
            "version": __version__,
        }

    def document(self) -> Document:
        """Gather the tables, to be written in any format.

        Returns
        -------
        Document
            A title, the tables by name, the provenance, and how a reader sees each table.
        """
        # A key with an underscore holds a form of a value that is only for readers.
        sizes = zip(self.sizes(), self.counts, strict=True)
        tables = {
            "sizes": [row | {"_B": count.size and count.size.B} for row, count in sizes],
            "formulas": [row | {"_equation": _equation(row)} for row in self.formulas()],
            "symbols": [row | {"_values": _listed(row["values"])} for row in self.symbols()],
            "comparison": self.comparison(),
            "orders": [
                row | {"_count": _fitted(row), "_against": parsed(row["against"])} for row in self.orders()
            ],
            "parts": [row | {"_part": indented(row["part"])} for row in self.parts()],
        }
        is_score = self.claim.accepts("density")
        samples = self.n or (USUAL_SAMPLES if is_score else None)
        notes = dict.fromkeys(count.note for count in self.counts if count.note)
        title = count_layout.title(self.claim.lemma, self.claim.name, self._fixed_parameters())
        return Document(title, tables, self.provenance(), count_layout.layouts(self.sweep, samples, notes))

    def table(self) -> Group:
        """Give the tables as the command prints them.

        Returns
        -------
        rich.console.Group
            A title, and each table under its name.
        """
        return terminal(self.document())

    def _last_with_formulas(self) -> list[Count]:
        return list({count.kind: count for count in self.counts if count.formula}.values())

    def _fixed_parameters(self) -> dict[str, Any]:
        """Leave out the swept parameter, and any that follows it."""
        first, *others = (count.parameters for count in self.counts)
        return {
            name: value
            for name, value in first.items()
            if name != self.sweep and all(case[name] == value for case in others)
        }


def statistical_terms(size: Size | None, n: int) -> Record:
    """Evaluate two terms of the paper's bound on the estimation error, with eps = 1/n and hidden constants 1.

    The log covering number is (58) of Lemma C.2, ``S L log(L W max(B, 1) n / eps)``. Theorem C.4's second term is
    ``(2 C_l / n) (37/9 log_covering + 32)``, where Lemma C.1 gives C_l = log^2 n.
    """
    if size is None:
        return {"log_covering": None, "estimation": None}
    log_n = math.log(n)
    log_covering = size.S * size.L * (2 * log_n + math.log(size.L * size.W) + math.log(max(size.B, 1)))
    estimation = 2 * log_n**2 / n * (37 / 9 * log_covering + 32)
    return {"log_covering": log_covering, "estimation": estimation}


def _rule(order: Order, rule: Rule | None, construction: Construction) -> Phrase:
    if order.definition is not None:
        return ("equals ", order.definition)
    if rule is None:
        return None
    expression = parsed(rule.of(construction))
    return expression if expression.is_Relational else ("grows as ", expression)


def _largest_value(formula: SizeFormula | None, symbol: sympy.Symbol) -> float | None:
    if formula is None or symbol not in formula.orders:
        return None
    largest = max(sympy.flatten([formula.orders[symbol].value]))
    return int(largest) if largest == int(largest) else float(largest)


def _listed(values: list[float | None]) -> str:
    return ", ".join("-" if value is None else summary(value) for value in values)


def _with_indices_as_symbols(meaning: str) -> Phrase:
    words = re.split(r"(?<= )([sig])\b", meaning)
    return tuple(sympy.Symbol(word) if place % 2 else word for place, word in enumerate(words))


def _equation(row: Record) -> Phrase:
    name = sympy.Symbol(row["count"])
    if row["caveat"]:
        return (name, " is about ", row["formula"], f" ({row['caveat']})")
    return (name, " = ", row["formula"])


def _fitted(row: Record) -> sympy.Expr:
    """Name what was fitted, which for an exponential order is the logarithm of B."""
    size = sympy.Symbol(row["count"])
    return sympy.log(size) if (row["order"] or "").startswith("log B") else size
