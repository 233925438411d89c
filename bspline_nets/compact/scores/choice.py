"""Try the constructions that serve a request, and keep the one with the fewest weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ...costs import TooCostly
from ...diffusion.embedded import EmbeddedDensity
from ...lemmas.scores.request import ScoreRequest
from ...network.core import Network
from ...support.messages import brief
from ..algebra.too_fine import TooFine
from .composite import chain, embedded, independent, mixture
from .design import Design, Unsuited, network_of
from .folded import folded, least_size
from .separated import separated

# At eps = 0.01 a separated network has at least about this many weights, by dimension, and that grows as this power of
# 1 / eps. Both were observed, and are no proved bounds. They spare a slow fit where another network is surely smaller.
_LEAST_SEPARATED = {1: 500, 2: 4000, 3: 8000}
_SEPARATED_GROWTH = 0.55


class Construction(NamedTuple):
    """A way to design a network, and a low estimate of its S, which is quick to find."""

    design: Callable[[ScoreRequest], Design]
    least_size: Callable[[ScoreRequest], int] = lambda _: 0


class Built(NamedTuple):
    """A design, and the plain network that it makes."""

    design: Design
    network: Network


def _foldable(given: ScoreRequest) -> ScoreRequest:
    """Return the request, unless its precision rules out the folded construction."""
    if given.dtype == "float32":
        raise Unsuited("the folded network needs float64, since at early times it finds p_t to eps^2")
    return given


def _least_separated(given: ScoreRequest) -> int:
    return round(_LEAST_SEPARATED.get(given.d, 0) * (0.01 / given.eps) ** _SEPARATED_GROWTH)


# Those that are usually smaller come first, so that the others need not be built.
CONSTRUCTIONS = {
    "mixture": Construction(mixture),
    "product": Construction(lambda given: independent(given, design_of)),
    "chain": Construction(lambda given: chain(given, design_of)),
    "separated": Construction(partial(separated, patient=False), _least_separated),
    "folded": Construction(
        lambda given: folded(_foldable(given)), lambda given: least_size(_foldable(given))
    ),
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
    best, refusals = _best_of(given, _candidates(given, method))
    if best is None and method is None and isinstance(refusals.get("separated"), TooCostly):
        # The quick attempt gave up in favour of a rival, but none has served.
        best, last_refusal = _best_of(given, _candidates(given, "separated"))
        refusals |= last_refusal
    if best is not None:
        return best

    error = _joined(refusals)
    if given.dtype == "float32" and isinstance(error, TooCostly):
        # Float32 is too coarse to scale wide data inside the network, and it rules out the folded one.
        raise TooCostly(f"{error} (or use float64, or scale the data to near [-1, 1])")
    raise error


def _best_of(
    given: ScoreRequest, candidates: dict[str, Construction]
) -> tuple[Built | None, dict[str, Exception]]:
    """Build each candidate that may be the smallest. Return the smallest, if any, and why the others refused."""
    best = None
    refusals: dict[str, Exception] = {}
    for name, construction in candidates.items():
        try:
            if best is None or construction.least_size(given) < best.network.size.S:
                design = construction.design(given)
                network = network_of(design.wire, given.d, given.dtype)
                if best is None or network.size.S < best.network.size.S:
                    best = Built(design, network)
        except (Unsuited, TooFine, TooCostly) as refusal:
            refusals[name] = refusal
    return best, refusals


def _candidates(given: ScoreRequest, method: str | None) -> dict[str, Construction]:
    """List the constructions to try. For a rotation or a subspace, the method is that of its base."""
    if isinstance(given.density, EmbeddedDensity) and method != "folded":
        wrapper = {"wrapped": Construction(partial(embedded, design_of=partial(design_of, method=method)))}
        # The folded construction has a way of its own across a subspace, which shares its clock.
        return wrapper if method else wrapper | {"folded": CONSTRUCTIONS["folded"]}
    if method == "separated":
        return {method: Construction(partial(separated, patient=True))}
    return {method: CONSTRUCTIONS[method]} if method else CONSTRUCTIONS


def _joined(refusals: dict[str, Exception]) -> Exception:
    """Make one error of the reasons of the constructions that serve such a density, or of all if none does."""
    serious = {name: error for name, error in refusals.items() if not isinstance(error, Unsuited)} or refusals
    *others, last = serious.values()
    if not others:
        return last
    return type(last)(" ".join(f"As a {name} network: {error}." for name, error in serious.items()))
