"""What each method of proof returns, or raises for a target that has no bound."""

from collections.abc import Collection
from typing import NamedTuple


class Enclosure(NamedTuple):
    """The largest error lies in [lower, upper], and it is at least ``lower`` at the point ``at``.

    ``pieces`` counts the parts into which the proof cut the box.
    """

    lower: float
    upper: float
    at: tuple[float, ...]
    pieces: int


def undefined(point: Collection[float], preposition: str) -> ValueError:
    """Make the error for a target that has no bound "at" a point, or "near" one."""
    # All the digits show when a float falls just short of a formula's decimal, as 0.3 does.
    digits = 17 if preposition == "at" else 9
    coordinates = ", ".join(f"{x:.{digits}g}" for x in point)
    place = f"x = {coordinates}" if len(point) == 1 else f"({coordinates})"
    return ValueError(
        f"the target is unbounded or undefined {preposition} {place}; choose a box on all of which it is bounded"
    )
