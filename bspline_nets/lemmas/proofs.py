"""How a claim is to be proved, where it is more than a formula on a box.

A `Check` or a `Measurement` holds one of these records as its ``proof``. They only describe; `verify` does the work.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ..diffusion.density import Density
from ..diffusion.schedule import Schedule


class NoProof(NamedTuple):
    """No method is known for the claim, for this reason."""

    reason: str


class ImpliedBy(NamedTuple):
    """The claim follows if the network is within its bound of ``formula`` on ``box``, a range for each input.

    The converse need not hold, so a miss there does not refute the claim. ``formula`` is as in a `Check`.
    """

    formula: Any
    box: Sequence[tuple[float, float]]


class SmallEverywhere(NamedTuple):
    """No output passes the bound in size, at any inputs; or, ``with_a_zero``, at any of which one is 0."""

    with_a_zero: bool = False


class AgainstDiffusedBSpline(NamedTuple):
    """The `Check`'s reference is the pair of integrals (31) and (32) in one dimension, as functions of (x, t)."""

    k: int
    j: int
    l: int
    schedule: Schedule


class AgainstScore(NamedTuple):
    """The claim's number is the largest, over a score network's times, of sigma_t times its L2(p_t) error."""

    density: Density


type Proof = NoProof | ImpliedBy | SmallEverywhere | AgainstDiffusedBSpline | AgainstScore


def worked_out(formula: Any) -> Any:
    """Give a claim's formula, which may have been put off as a `functools.partial`."""
    return formula() if isinstance(formula, partial) else formula
