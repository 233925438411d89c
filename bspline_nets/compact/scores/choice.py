"""Try the constructions that serve a request, and keep the one with the fewest weights."""

from collections.abc import Callable
from typing import NamedTuple

from ...costs import TooCostly
from ...lemmas.scores.request import ScoreRequest
from ...network.core import Network
from ...support.messages import brief
from ..algebra.too_fine import TooFine
from .design import Design, Unsuited, network_of
from .folded import folded, least_size
from .separated import separated


class Construction(NamedTuple):
    """A way to design a network, and a number that its S is not below, which is quick to find."""

    design: Callable[[ScoreRequest], Design]
    least_size: Callable[[ScoreRequest], int] = lambda _: 0


class Built(NamedTuple):
    """A design, and the plain network that it makes."""

    design: Design
    network: Network


def _folded(given: ScoreRequest) -> Design:
    if given.dtype == "float32":
        raise Unsuited("the folded network needs float64, since it finds p_t to eps^2")
    return folded(given)


# Those that are usually smaller come first, so that the others need not be built.
CONSTRUCTIONS = {
    "separated": Construction(separated),
    "folded": Construction(_folded, least_size),
}


def design_of(given: ScoreRequest, method: str | None = None) -> Design:
    """Find the design that `smallest` does."""
    return smallest(given, method).design


def smallest(given: ScoreRequest, method: str | None = None) -> Built:
    """Build with the named construction, or else with the one that gives the fewest weights."""
    if method is not None and (not isinstance(method, str) or method not in CONSTRUCTIONS):
        raise ValueError(
            f"method must be None or one of {', '.join(map(repr, CONSTRUCTIONS))}, but it is {brief(method)}"
        )
    best = None
    refusals: dict[str, Exception] = {}
    for name in [method] if method else CONSTRUCTIONS:
        construction = CONSTRUCTIONS[name]
        try:
            if best is None or construction.least_size(given) < best.network.size.S:
                design = construction.design(given)
                network = network_of(design.wire, given.d, given.dtype)
                if best is None or network.size.S < best.network.size.S:
                    best = Built(design, network)
        except (Unsuited, TooFine, TooCostly) as refusal:
            refusals[name] = refusal
    if best is None:
        raise _joined(refusals)
    return best


def _joined(refusals: dict[str, Exception]) -> Exception:
    """Make one error of the reasons of the constructions that serve such a density, or of all if none does."""
    serious = {name: error for name, error in refusals.items() if not isinstance(error, Unsuited)} or refusals
    *others, last = serious.values()
    if not others:
        return last
    return type(last)(" ".join(f"As a {name} network: {error}." for name, error in serious.items()))
