"""What each method of proof returns."""

from typing import NamedTuple


class Enclosure(NamedTuple):
    """The largest error lies in [lower, upper], and it is at least ``lower`` at the point ``at``.

    ``pieces`` counts the parts into which the proof cut the box.
    """

    lower: float
    upper: float
    at: tuple[float, ...]
    pieces: int
