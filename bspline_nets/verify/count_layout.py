"""The captions and the columns with which a reader sees the tables of `count`."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy

from ..reports.document import Code, Column, Layout, Numeral, Phrase
from ..support.printing import assignments

_L, _W, _S, _B, _E, _eps, _n = sympy.symbols("L W S B E eps n")
_MEANING_OF_E = sympy.Eq(_E, sympy.log(1 / _eps), evaluate=False)
_CONSTRUCTION = Column("construction")


def title(lemma: str, name: str, fixed: Mapping[str, Any]) -> Phrase:
    """Name the lemma, and the parameters that are held fixed."""
    word = {"3.1": "Theorem ", "F.8": "Corollary ", "parts": ""}.get(lemma, "Lemma ")
    phrase: list[Phrase] = [word + lemma, " (", Code(name), ")"]
    for parameter, value in fixed.items():
        _, _, text = assignments({parameter: value}).partition("=")
        if text:
            is_number = isinstance(value, int | float)
            written = Numeral(text.replace("e-0", "e-").replace("e+0", "e")) if is_number else Code(text)
            phrase += [", ", _symbol(parameter), " = ", written]
    return tuple(phrase)


def layouts(sweep: str | None, samples: int | None, notes: Iterable[str]) -> dict[str, Layout]:
    """Lay out each table. The statistical terms are shown only if a number of samples is given."""
    swept = _symbol(sweep or "")
    sizes = {
        "kind": _CONSTRUCTION,
        **({sweep: Column(swept, is_given=True)} if sweep else {}),
        "L": Column(_L),
        "W": Column(_W),
        "S": Column(_S),
        "_B": Column(_B),
    }
    about_sizes: Phrase = (
        "Exact depth ",
        _L,
        ", width ",
        _W,
        ", non-zeros ",
        _S,
        " and largest weight ",
        _B,
        ".",
    )
    if samples:
        sizes |= {"log_covering": Column("log covering"), "estimation": Column("estimation")}
        about_sizes += (
            " The last two columns are Lemma C.2's log covering number and Theorem C.4's term, for ",
            sympy.Eq(_n, samples),
            " samples.",
        )
    about_orders = (
        ("These are the symbols of the formulas, with their largest values at each ", swept, ". "),
        ("An inequality means the least whole number that meets it, and ", _MEANING_OF_E, "."),
    )
    return {
        "sizes": Layout("Sizes", (about_sizes, *(f" A row is empty where {note}." for note in notes)), sizes),
        "formulas": Layout(
            "Formulas",
            "They give the sizes in terms of the orders, which are the numbers that the construction chooses.",
            {
                "kind": _CONSTRUCTION,
                "_equation": Column("formula", 0.62),
                "ratio": Column("over the count", 0.1, decimals=2),
            },
        ),
        "symbols": Layout(
            "Orders",
            about_orders if sweep else "These are the symbols of the formulas.",
            {
                "kind": _CONSTRUCTION,
                "symbol": Column("order"),
                "meaning": Column("meaning", 0.26),
                "rule": Column("rule", 0.24),
                "_values": Column("values", 0.15),
            },
        ),
        "comparison": Layout(
            "Stated and true growth",
            (
                "Each is shown where it is known. The true growth is that with the printed constants. Here ",
                _MEANING_OF_E,
                ".",
            ),
            {
                "count": Column("size"),
                "stated": Column("stated", 0.29),
                "true": Column("true", 0.31),
                "verdict": Column("the stated one is", 0.2),
            },
        ),
        "orders": Layout(
            "Fitted exponents",
            "They compare each size with its stated growth, along this sweep alone.",
            {
                "kind": _CONSTRUCTION,
                "_count": Column("size"),
                "_against": Column("against"),
                "exponent": Column("fitted", decimals=2),
                "order_exponent": Column("stated", decimals=2),
                "constant": Column("constant"),
                "contradicted": Column("outgrows it"),
            },
        ),
        "parts": Layout(
            "Parts",
            "This is where the weights of the last network go. A part includes those under it.",
            {
                "kind": _CONSTRUCTION,
                "_part": Column("part", 0.4),
                "S": Column(_S),
                "share": Column("share", decimals=2),
            },
        ),
    }


def _symbol(parameter: str) -> Phrase:
    """Set a parameter's name as mathematics if the paper has it, and as code if it is a word."""
    is_papers = len(parameter) == 1 or parameter in ("eps", "beta", "delta", "power", "t_min", "t_max")
    return sympy.Symbol(parameter) if is_papers else Code(parameter)
