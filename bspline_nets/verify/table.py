"""The table of claims, and choosing from it."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ..lemmas.claims import Check
from ..lemmas.construction import Construction, chosen, named
from ..lemmas.lemma import rounding_tolerance
from ..network.core import Network
from .claim import OWN_PREFIX, Claim, Parameters
from .discovery import all_claims, lemma_at
from .guards import located
from .well_formed import require_checkable

CLAIMS: tuple[Claim, ...] = all_claims()

# A user's own claims, by name and construction. `registering` fills it.
REGISTERED: dict[tuple[str, str], Claim] = {}


def select(
    lemmas: Iterable[str] = (), options: Collection[str] = (), construction: str | None = None
) -> list[Claim]:
    """Choose claims from `CLAIMS`, and from those that `register` has added.

    Parameters
    ----------
    lemmas
        Numbers such as "F.6", or function names such as "product". If there is none, all claims are chosen.
    options
        Names of parameters, each of which at least one chosen claim must have. "constants" chooses the paper's
        networks.
    construction
        "compact", "paper", "least" or "printed". The last three choose the same claims. By default there is no limit.

    Returns
    -------
    list of Claim
        In the order of ``lemmas``, and for each in the table's order.

    Raises
    ------
    ValueError
        If a lemma or the construction is unknown, or if no chosen claim has one of the options.

    Examples
    --------
    >>> [claim.name for claim in select(["F.7"], construction="compact")]
    ['reciprocal', 'reciprocal perturbed']
    """
    if construction is None and "constants" in options:
        construction = "paper"
    offered = _known()
    if construction is not None:
        family = named(construction).family
        offered = [claim for claim in offered if claim.construction == family]

    claims: list[Claim] = []
    for lemma in lemmas:
        claims += [claim for claim in _matching(lemma, offered) if claim not in claims]
    claims = claims or offered

    for option in options:
        if not any(claim.accepts(option) for claim in claims):
            owners = ", ".join(dict.fromkeys(claim.lemma for claim in offered if claim.accepts(option)))
            raise ValueError(f"no chosen lemma has a parameter {option}; it belongs to {owners or 'none'}")
    return claims


def build(lemma: str, construction: str | None = None, **parameters: Any) -> Network:
    """Build a lemma's network by its number, as the ``build`` command does.

    Parameters
    ----------
    lemma
        A number or a function's name. Its first network that has all of the parameters is built.
    construction
        "compact", "paper", "least" or "printed". By default it is the paper's network, if there is one.
    **parameters
        Any that docs/reference/lemmas.md lists for the lemma. Its default row supplies the others.

    Returns
    -------
    Network
        A `ScoreNetwork` if the lemma is about a score.

    Raises
    ------
    ValueError
        If the lemma has no such network, or a parameter is invalid. `TooCostly` is one of these.

    Examples
    --------
    >>> build("F.6", "printed", d=2, C=1, eps=1e-3).size.S
    778
    """
    choice = chosen(construction, parameters.pop("constants", None))
    for claim in select([lemma], parameters, choice):
        if all(map(claim.accepts, parameters)):
            network = built(claim, cases_of(claim, choice, parameters)[0])
            if network is None:
                raise ValueError(f"Lemma {claim.lemma} has no network; verify checks it")
            return network
    raise ValueError(f"no one network of {lemma} takes all of {', '.join(parameters)}; drop one")


def built(claim: Claim, case: dict[str, Any]) -> Network | None:
    """Build a claim's network. That of a user's claim is made to record the claim, as the package's own do."""
    network = claim.build(Parameters(**case))
    if network is None or not claim.place or network.about.is_score:
        return network
    saved = {name: np.asarray(value, object).tolist() for name, value in case.items()}
    about = network.about._replace(name=claim.network_name, parameters=saved)
    stated = claim.check(Parameters(**case))
    with located(claim):
        require_checkable(network, stated)
    # The axes and the bound describe the network itself only if the claim does not transform them.
    if isinstance(stated, Check) and stated.inputs is np.asarray:
        about = about._replace(domain=tuple((float(axis.lo), float(axis.hi)) for axis in stated.axes))
    if isinstance(stated, Check) and stated.weight is None and stated.bound < math.inf:
        about = about._replace(tolerance=rounding_tolerance(stated.bound))
    return Network.from_graph(network.graph, about)


def cases_of(claim: Claim, choice: Construction | None, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """Give the full parameters of a claim's rows, with the constants of the chosen construction where it has any."""
    if choice is None:
        return claim.parameters(**parameters)
    return claim.parameters(**parameters, constants=choice.value)


def claims_of(network: Network) -> list[tuple[Claim, dict[str, Any]]]:
    """Find the claims of the construction that a network records, each with its parameters."""
    if network.about.name.startswith(OWN_PREFIX):
        return _own_claims_of(network)
    if network.about.is_score:
        raise ValueError(
            "a score network does not record its density; measure it with score_error(network, density, t), "
            "or prove it with certify_score(network, density)"
        )
    found = []
    try:  # a file may record anything, and the lemma's record is what checks it
        for claim in CLAIMS:
            if claim.network_name != network.about.name:
                continue
            saved = claim.record.parameters_of(network)
            if saved is not None:
                found.append((claim, claim.parameters(**saved)[0]))
        if not found:
            raise ValueError(
                "this network records no lemma to check it against; use verify.check with your own Check"
            )
        claim, case = found[0]
        lemma = lemma_at(claim.record, claim.construction, Parameters(**case))
    except TypeError as error:
        raise ValueError(f"this network records an invalid parameter ({error}); build it again") from None
    if len(network.about.domain) != len(lemma.domain()):
        raise ValueError("this network's shape does not match the parameters that it records; build it again")
    return found


def _own_claims_of(network: Network) -> list[tuple[Claim, dict[str, Any]]]:
    """Find the user's claim that a network records, and then the others that have the same ``build``."""
    for main in REGISTERED.values():
        if main.network_name == network.about.name:
            others = [
                claim for claim in REGISTERED.values() if claim.build == main.build and claim is not main
            ]
            return [(claim, claim.parameters(**network.about.parameters)[0]) for claim in [main, *others]]
    _, _, name = network.about.name.removeprefix(OWN_PREFIX).partition(".")
    raise ValueError(
        f"this network was built for the claim {name!r}, which is not "
        "registered; name its file with --claims, or register it"
    )


def answers_to(claim: Claim, typed: str) -> bool:
    """Tell whether a word chooses a claim, by its lemma or by its function."""
    return _plain(typed) in (_plain(claim.lemma), _plain(claim.function))


def _known() -> list[Claim]:
    return [*CLAIMS, *REGISTERED.values()]


def _matching(lemma: str, offered: list[Claim]) -> list[Claim]:
    in_any_family = [claim for claim in _known() if answers_to(claim, lemma)]
    matches = [claim for claim in in_any_family if claim in offered]
    if in_any_family and not matches:
        family = in_any_family[0].construction
        raise ValueError(f"{lemma} has only the {family} construction; choose that one, or none")
    if not matches:
        known = dict.fromkeys([claim.lemma for claim in offered] + [claim.function for claim in offered])
        raise ValueError(f"unknown lemma {lemma!r}; choose from {', '.join(known)}")
    return matches


def _plain(name: str) -> str:
    """Let "f6" stand for "F.6", and "noise-scale" for "noise_scale"."""
    return name.lower().replace(".", "").replace("-", "_")
