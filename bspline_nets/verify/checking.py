"""Check claims: those of the table, those that a network records, or one of your own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..compact import TooFine
from ..costs import TooCostly
from ..lemmas.claims import Check, Measurement
from ..lemmas.construction import Construction, chosen
from ..lemmas.lemma import rounding_tolerance
from ..network.core import Network
from ..network.size import Size
from ..support.arguments import integer
from .claim import Claim, Parameters
from .guards import located
from .measure.claims import measured
from .prove.claims import Prove, with_proof
from .results import ClaimResult, ClaimResults
from .table import cases_of, claims_of, select
from .well_formed import require_checkable

_MOST_POINTS = 10**7
_SIZE_ROUNDING = 1 + 1e-15  # a stated B, such as C^d, is computed in float64


def run(
    *lemmas: str,
    construction: str | None = None,
    points: int | None = None,
    seed: int = 0,
    prove: Prove = False,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    **parameters: Any,
) -> ClaimResults:
    """Build and check lemmas' claims, as the ``verify`` command does.

    Parameters
    ----------
    *lemmas
        Numbers such as "F.6", or function names such as "product". If there is none, all are checked.
    construction
        "compact", "paper", "least" or "printed". By default both the least and the compact network are checked.
    points, seed, prove
        As for `check`. If no lemma is named, ``prove=True`` stands for "where possible".
    progress
        Wraps the list of checks as they run, as ``tqdm`` does.
    **parameters
        Any that docs/reference/lemmas.md lists. Each goes to the claims that have it.

    Returns
    -------
    list of ClaimResult
        One for each claim and each of its distinct rows. A notebook shows the list as a table.

    Raises
    ------
    ValueError
        If a lemma is unknown, a parameter is invalid, or none of the lemmas has it.

    Examples
    --------
    >>> [row.status for row in run("F.7", construction="compact", eps=0.1)]
    ['pass', 'pass']
    """
    choice = chosen(construction, parameters.pop("constants", None))
    claims = select(lemmas, parameters, choice)
    if prove and not lemmas:
        prove = "where possible"
    return results_of(claims, choice, parameters, points, seed, prove, progress)


def results_of(
    claims: Sequence[Claim],
    choice: Construction | None,
    parameters: dict[str, Any],
    points: int | None,
    seed: int,
    prove: Prove,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
) -> ClaimResults:
    """Do the work of `run`, for claims that have been chosen."""
    points, seed = _checked_search(points, seed)
    only_compact = all(claim.construction == "compact" for claim in claims)
    # Side promises share their network, and so its plan for running.
    networks: dict[tuple, Network | None] = {}

    def prepared(claim: Claim, case: dict[str, Any]) -> Callable[[], ClaimResult]:
        key = claim.build, repr(case)
        with located(claim):
            try:
                if key not in networks:
                    networks[key] = claim.build(Parameters(**case))
            except TooFine as error:
                # The paper's networks have no limit on eps, so a compact one's must not stop their rows.
                if only_compact or claim.construction != "compact":
                    raise
                refusal = ClaimResult(None, case.get("eps", 0), status="refused", note=str(error))
                return partial(_labelled, refusal, claim, case)
            stated = claim.check(Parameters(**case))
        return partial(_row, claim, case, networks[key], stated, points, seed, prove)

    # Everything is built before anything is measured, so that bad input shows at once.
    jobs = [prepared(claim, case) for claim in claims for case in cases_of(claim, choice, parameters)]
    return ClaimResults(job() for job in progress(jobs))


def check_network(
    network: Network, points: int | None = None, seed: int = 0, prove: Prove = False
) -> ClaimResults:
    """Check a network, such as a loaded one, against the claims of the construction that it records.

    Parameters
    ----------
    network
        From `bn.paper`, `bn.compact` or `build`, but not a score network.
    points, seed, prove
        As for `check`.

    Returns
    -------
    list of ClaimResult
        One for each claim.

    Raises
    ------
    ValueError
        If the network records no lemma, or parameters that do not suit it.

    Examples
    --------
    >>> from bspline_nets import compact
    >>> [row.status for row in check_network(compact.gaussian(3, 1e-4))]
    ['pass']
    """
    points, seed = _checked_search(points, seed)
    return ClaimResults(
        _row(claim, case, network, claim.check(Parameters(**case)), points, seed, prove)
        for claim, case in claims_of(network)
    )


def check(
    network: Network | None,
    stated: Check | Measurement,
    points: int | None = None,
    seed: int = 0,
    prove: Prove = False,
) -> ClaimResult:
    """Search for a network's worst error, and compare it with a claim's bound.

    Parameters
    ----------
    network
        Or None, if the claim has a subject of its own. It runs with as many bits as the bound needs.
    stated
        The claim.
    points
        How many points to try. By default there are as many as take about a second.
    seed
        Of the search.
    prove
        Whether to certify the claim too, which needs its ``formula`` or its ``proof``. A claim that gets no proof has
        the status "not proved", and its note says why. With "where possible", a claim for which no method is known
        keeps its measured status.

    Returns
    -------
    ClaimResult
        Its status is "counted only" if the network is too costly to run, and has no formula to stand in for it.

    Raises
    ------
    ValueError
        If the axes or the bound are invalid, the reference is NaN somewhere or has the wrong shape, or there is
        nothing to check.

    Examples
    --------
    >>> import numpy as np
    >>> from bspline_nets import paper
    >>> from bspline_nets.verify import Axis
    >>> square = paper.monomial([2], C=1, eps=1e-3)
    >>> [check(square, Check([Axis("x", -1, 1)], np.square, bound)).status for bound in (1e-3, 1e-4)]
    ['pass', 'fail']
    """
    points, seed = _checked_search(points, seed)
    require_checkable(network, stated)
    result = ClaimResult(network.size if network else None, float(stated.bound), seed=seed)
    if isinstance(stated, Check):
        checked = "the network" if network else "the subject"
        result = replace(result, statement=f"{checked} is within the bound of the reference")
    else:
        result = replace(result, statement="the number is at most the bound", quantity="number")
    try:
        result = _measured(result, network, stated, points)
    except TooCostly as refusal:
        result = replace(result, note=str(refusal))
    if prove:
        result = with_proof(result, network, stated, prove)
    if result.size and stated.size and _exceeds(result.size, stated.size):
        result = replace(
            result,
            status="fail",
            note=f"the size is {result.size}, but the lemma allows at most {stated.size}",
        )
    return result


def _checked_search(points: int | None, seed: int) -> tuple[int | None, int]:
    if points is not None:
        points = integer("points", points, 1, _MOST_POINTS)
    return points, integer("seed", seed, 0)


def _measured(
    result: ClaimResult, network: Network | None, stated: Check | Measurement, points: int | None
) -> ClaimResult:
    if isinstance(stated, Check):
        return measured(result, _precise_enough(network, stated.bound), stated, points)
    if network is None or network.about.domain:
        return measured(result, network, stated, points)
    # The precision is reported for the network's domain, so without one only `find` is given the network.
    find = stated.find
    return measured(result, None, stated._replace(find=lambda _, *search: find(network, *search)), points)


def _precise_enough(network: Network | None, bound: float) -> Network | None:
    """Tighten a network's tolerance to suit the bound, unless its maker promises the bound for a float64 pass."""
    if network is None or network.about.float64_radius or not bound:
        return network
    needed = rounding_tolerance(bound)
    if network.about.tolerance <= needed:
        return network
    return network.from_graph(network.graph, network.about._replace(tolerance=needed))


def _exceeds(size: Size, allowed: Size) -> bool:
    return any(count > most * _SIZE_ROUNDING for count, most in zip(size, allowed, strict=True))


def _row(
    claim: Claim,
    case: dict[str, Any],
    network: Network | None,
    stated: Check | Measurement,
    points: int | None,
    seed: int,
    prove: Prove,
) -> ClaimResult:
    with located(claim):
        return _labelled(check(network, stated, points, seed, prove), claim, case)


def _labelled(result: ClaimResult, claim: Claim, case: dict[str, Any]) -> ClaimResult:
    return replace(
        result,
        lemma=claim.lemma,
        claim=claim.name,
        construction=claim.construction,
        parameters=case,
        statement=claim.statement,
        quantity=claim.quantity,
    )
