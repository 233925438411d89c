"""The table of claims, and choosing from it."""

from collections.abc import Collection, Iterable
from typing import Any

from ..network.core import Network
from . import (
    calculus_claims,
    compact_claims,
    density_claims,
    diffusion_claims,
    gadget_claims,
    process_claims,
    score_claims,
)
from .claim import Claim, Parameters

_FAMILIES = (
    calculus_claims,
    gadget_claims,
    diffusion_claims,
    density_claims,
    score_claims,
    process_claims,
    compact_claims,
)
CLAIMS: tuple[Claim, ...] = tuple(claim for family in _FAMILIES for claim in family.CLAIMS)


def select(
    lemmas: Iterable[str] = (), options: Collection[str] = (), construction: str | None = None
) -> list[Claim]:
    """The claims with these lemma numbers or function names; all of them if none is given.

    Each of the options must be a parameter of at least one. Naming constants chooses the paper's construction.
    """
    if construction not in (None, "paper", "compact"):
        raise ValueError(f"construction must be paper or compact, but it is {construction!r}")
    construction = construction or ("paper" if "constants" in options else None)
    offered = [claim for claim in CLAIMS if construction in (None, claim.construction)]
    chosen: list[Claim] = []
    for lemma in lemmas:
        matches = [claim for claim in offered if _plain(lemma) in (_plain(claim.lemma), claim.function)]
        if not matches:
            known = dict.fromkeys([claim.lemma for claim in offered] + [claim.function for claim in offered])
            raise ValueError(f"unknown lemma {lemma!r}; choose from {', '.join(known)}")
        chosen += [claim for claim in matches if claim not in chosen]
    chosen = chosen or offered
    for option in options:
        if not any(claim.accepts(option) for claim in chosen):
            owners = ", ".join(dict.fromkeys(claim.lemma for claim in offered if claim.accepts(option)))
            raise ValueError(f"no chosen lemma has a parameter {option}; it belongs to {owners or 'none'}")
    return chosen


def build(lemma: str, construction: str | None = None, **parameters: Any) -> Network:
    """The lemma's first network that takes these parameters; its default row supplies the others."""
    for claim in select([lemma], parameters, construction):
        if all(map(claim.accepts, parameters)):
            network = claim.build(Parameters(**claim.parameters(**parameters)[0]))
            if network is None:
                raise ValueError(f"Lemma {claim.lemma} has no network; verify checks it")
            return network
    raise ValueError(f"no one network of {lemma} takes all of {', '.join(parameters)}; drop one")


def _plain(name: str) -> str:
    return name.lower().replace(".", "").replace("-", "_")
