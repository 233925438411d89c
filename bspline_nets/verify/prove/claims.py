"""Prove a claim by the method that it names, and decide its row from what the proof finds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ...costs import TooCostly
from ...lemmas.claims import Check, Measurement
from ...lemmas.encoded import BY_FORMULA
from ...lemmas.proofs import (
    AgainstDiffusedBSpline,
    AgainstScore,
    ImpliedBy,
    NoProof,
    SmallEverywhere,
    worked_out,
)
from ...network.core import Network
from ...scores.network import ScoreNetwork
from ..layout import NOT_OF_A_NETWORK
from ..results import ClaimResult, Status
from .certificates import Certificate, certify
from .magnitudes import largest_output
from .scores import certify_score
from .targets.diffused import DiffusedBSplineTarget

# True asks for a proof of every row. "where possible" leaves a row measured if no method is known for it.
type Prove = bool | Literal["where possible"]

# A search stops just below its goal. Aiming at this share of the bound leaves room for float64's rounding.
_AIM = 0.999
_SCORE_AIM = 0.97  # A score network spans many decades, so it rounds more.


class _Found(NamedTuple):
    """A claim's number lies in [lower, upper], and is at least ``lower`` at the point ``at``, which may be empty.

    ``rounding`` is the most that a float64 forward pass adds, if that is known.
    """

    lower: float
    upper: float
    at: dict[str, float]
    rounding: float | None


def with_proof(
    result: ClaimResult, network: Network | None, stated: Check | Measurement, prove: Prove
) -> ClaimResult:
    """Decide a measured result by a certificate, or note what stands in the way of one."""
    is_required = prove != "where possible"
    try:
        found = _attempt(network, stated)
    except ValueError as refusal:
        # A formula that cannot be certified is bad input. A valid schedule can only be past the method's reach.
        if not (
            isinstance(refusal, TooCostly) or isinstance(stated.proof, AgainstDiffusedBSpline | AgainstScore)
        ):
            raise
        return _unproved(result, str(refusal))
    if isinstance(found, NoProof):
        return _unproved(result, found.reason, is_required)

    status: Status
    if found.lower > stated.bound:
        status, error = "fail", found.lower
    elif not found.upper <= stated.bound:
        return _unproved(result, f"the number is only known to lie in [{found.lower:.6g}, {found.upper:.6g}]")
    elif result.status == "fail":  # The exact weights meet the bound, but their float64 pass does not.
        return result
    else:
        status, error = "pass", found.upper

    # A proof stops once it has decided the claim, so the search may have seen a larger error than it did.
    searched = result.error if result.evidence == "measured" and status == "pass" else None
    if searched is None or searched < found.lower:
        result = replace(result, error=found.lower, worst_at=found.at)
    return replace(
        result,
        status=status,
        error=error,
        evidence="proved",
        largest_found=result.error,
        rounding=found.rounding,
        precision=None,
        note=_caveat(result, found),
    )


def _attempt(network: Network | None, stated: Check | Measurement) -> _Found | NoProof:
    if network is None:
        return NoProof(NOT_OF_A_NETWORK)
    match stated, stated.proof:
        case _, NoProof() as lack:
            return lack
        case _, ImpliedBy(formula, box):
            stronger = _certified(network, worked_out(formula), box, stated.bound)
            return _Found(0.0, stronger.upper, {}, stronger.rounding)
        case _, SmallEverywhere(with_a_zero):
            return _Found(0.0, largest_output(network, with_a_zero), {}, rounding=None)
        case Check() as check, AgainstDiffusedBSpline(k, j, l, schedule):
            return _on_its_axes(network, check, DiffusedBSplineTarget(k, j, l, schedule))
        case _, AgainstScore(density) if isinstance(network, ScoreNetwork):
            score = certify_score(network, density, goal=_SCORE_AIM * stated.bound)
            if score.lower <= stated.bound < score.upper:
                score = certify_score(network, density, goal=stated.bound)
            return _Found(score.lower, score.upper, {"t": score.at}, score.rounding)
        case Check() as check, None:
            return _on_its_axes(network, check, worked_out(check.formula))
    return NoProof("no method is known that proves this number")


def _on_its_axes(network: Network, stated: Check, target: Any) -> _Found | NoProof:
    """Prove a claim just as it is stated, against a formula or a `Target`."""
    if stated.inputs is not np.asarray or stated.weight or stated.allowance:
        return NoProof("a claim with inputs, a weight or an allowance of its own cannot be proved")
    if target is None:
        return NoProof("the claim has no formula to be proved against")
    found = _certified(network, target, [(axis.lo, axis.hi) for axis in stated.axes], stated.bound)
    names = [axis.name for axis in stated.axes]
    at = dict(zip(names, np.ravel(found.at).tolist(), strict=True))
    return _Found(found.lower, found.upper, at, found.rounding)


def _certified(
    network: Network, target: Any, box: Sequence[tuple[float, float]], bound: float
) -> Certificate:
    """Certify until a bound is decided, with a little room below it if the error allows."""
    found = certify(network, target, box, goal=_AIM * bound)
    if _AIM * bound < found.lower <= bound < found.upper:
        return certify(network, target, box, goal=bound)
    return found


def _caveat(result: ClaimResult, found: _Found) -> str:
    """Warn where a row ran in float64, and the proof leaves too little of the bound for that."""
    if result.precision != "float64" or found.rounding is None:
        return ""
    if not found.upper <= result.bound < found.upper + found.rounding:
        return ""
    return f"this is proved of the exact weights, and the bound on what a float64 pass adds is {found.rounding:.2g}"


def _unproved(result: ClaimResult, obstacle: str, is_required: bool = True) -> ClaimResult:
    """Note the lack of a proof, unless the measurement has already refuted the claim."""
    if result.status == "fail":
        return result
    note = obstacle if result.note in ("", BY_FORMULA) else f"{result.note}; {obstacle}"
    return replace(result, status="not proved" if is_required else result.status, note=note)
