"""Mathematics as people type it, rewritten in the syntax that Python's parser reads."""

import re
import unicodedata
from collections.abc import Collection

# Python gives @ the precedence of *, so it can stand for a product whose sign was left out.
JUXTAPOSITION = "@"

_SPELLINGS = str.maketrans(
    {
        "^": "**",  # Python's own ^ binds more loosely than +
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{MULTIPLICATION SIGN}": "*",
        "\N{MIDDLE DOT}": "*",
        "\N{DOT OPERATOR}": "*",
        "\N{ASTERISK OPERATOR}": "*",
        "\N{DIVISION SIGN}": "/",
        "\N{LESS-THAN OR EQUAL TO}": "<=",
        "\N{GREATER-THAN OR EQUAL TO}": ">=",
        "\N{GREEK SMALL LETTER PI}": " pi ",
        "\N{SQUARE ROOT}": " sqrt",
        "{": "(",  # as in TeX's e^{-x}
        "}": ")",
    }
)
_SUPERSCRIPT = re.compile("[\N{SUPERSCRIPT MINUS}\N{SUPERSCRIPT PLUS SIGN}]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_FRACTION = re.compile("(?<![0-9])[¼½¾⅓⅔]")
_MODULE = re.compile(r"(?<![A-Za-z_])(np|numpy|math|torch|sympy|sp)\.(?=[A-Za-z])")
_NUMBER = r"(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NAME = r"x\d+(?=x\d)|[A-Za-z_]\w*"  # x1x2 is two names
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|(?P<name>{_NAME})|\*\*|<=|>=|==|\S")
# sin^2(x) becomes (sin ** 2)(x), which the reader takes for the square of sin(x).
_POWER_OF_CALL = re.compile(r"\b(?P<name>[A-Za-z]\w*) \*\* (?P<exponent>\d+|\( \d+ \)) @ \(")


def names_in(text: str) -> set[str]:
    """The names of the variables, constants and functions that a formula uses."""
    return {token["name"] for token in _TOKEN.finditer(_in_ascii(text)) if token["name"]}


def as_python(text: str, values: Collection[str]) -> str:
    """The formula in ASCII, with `JUXTAPOSITION` between factors. ``values`` are the names that are no functions.

    Examples
    --------
    >>> as_python("2πx² np.sin(x)", ["pi", "x"])
    '2 @ pi @ x ** ( 2 ) @ sin ( x )'
    """
    plain = _in_ascii(text)
    meaningless = re.search(r"[^ -~]|[#@]", plain)
    if meaningless:
        raise ValueError(f"the character {meaningless[0]!r} has no meaning here; write it as in 2*pi - t^2")

    words = []
    after_value = False
    open_bars = 0
    for token in _TOKEN.finditer(plain):
        word = token[0]
        opens_bar = word == "|" and not (after_value and open_bars)
        closes_bar = word == "|" and not opens_bar
        if after_value and (token["name"] or word == "(" or opens_bar):
            words.append(JUXTAPOSITION)
        words.append("abs (" if opens_bar else ")" if closes_bar else word)
        open_bars += opens_bar - closes_bar
        after_value = bool(token["number"]) or word in values or word == ")" or closes_bar
    return _POWER_OF_CALL.sub(
        lambda match: (
            match[0] if match["name"] in values else f"( {match['name']} ** {match['exponent']} ) ("
        ),
        " ".join(words),
    )


def _in_ascii(text: str) -> str:
    text = _SUPERSCRIPT.sub(r"^(\g<0>)", text)
    text = _FRACTION.sub(
        lambda match: f"({unicodedata.normalize('NFKC', match[0])})".replace("\u2044", "/"), text
    )
    text = unicodedata.normalize("NFKC", text).translate(_SPELLINGS)  # subscripts and italics become plain
    return _MODULE.sub("", " ".join(text.split()))
