"""The processes that go by a name."""

import difflib
import re
from collections.abc import Callable
from functools import cache, partial

from ...formulas.vocabulary import CONSTANTS, OTHER_SPELLINGS
from .base import Process
from .beta_formula import BetaFormula
from .cosine import Cosine
from .straight import Exploding, Flow

# Song et al., "Score-based generative modeling through stochastic differential equations" (2021), give DDPM's limit
# the rate 0.1 + 19.9 t. They write the drift as -beta x / 2, so ours is half of that.
_DDPM_BETA = "0.05 + 9.95*t"

NAMED: dict[str, Callable[[], Process]] = {
    "ddpm": partial(BetaFormula, _DDPM_BETA, 1.0),
    "cosine": Cosine,
    "edm": Exploding,
    "flow": Flow,
}

_WORDS = re.compile(r"[A-Za-z]\w+(?:[ -][A-Za-z]\w+)*")  # No formula looks like this, apart from pi.


def name_in(given: object) -> str | None:
    """Return the name that a user gave, in any capitals, or None for what is not meant as a name.

    >>> name_in("DDPM"), name_in("1 + t")
    ('ddpm', None)
    """
    if not isinstance(given, str) or not _WORDS.fullmatch(given.strip()):
        return None
    words = re.split("[ -]", given.strip())
    if words[0] in CONSTANTS | OTHER_SPELLINGS:
        return None
    name = given.strip().lower()
    if name in NAMED:
        return name
    close = difflib.get_close_matches(name, NAMED, n=1)
    guess = f"did you mean {close[0]!r}? Use" if close else "use"
    raise ValueError(
        f"no schedule is named {given[:40]!r}; {guess} one of {', '.join(NAMED)}, or a formula in t for beta"
    )


@cache
def named(name: str) -> Process:
    """Make a named process once, so that a call with ``schedule="ddpm"`` proves nothing again."""
    return NAMED[name]()
