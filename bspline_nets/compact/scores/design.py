"""What every construction of a score network returns, so that they can be compared and combined."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...scores.network import Handover
from ..algebra.expression import Expression

type Wiring = Callable[[Expression, Expression], Expression]
"""It writes a function of a point x (d,) and a time t into the builder that holds them."""


class Design(NamedTuple):
    """A network that is planned, and can be written into any builder.

    Attributes
    ----------
    method
        The construction's name, which users read in ``net.about.parameters["method"]``.
    wire
        It gives the requested quantity (d,) at x and t. Its result has a finite range.
    switches
        The intervals of time in which the network changes from one of its parts to the next.
    """

    method: str
    wire: Wiring
    switches: Sequence[Handover] = ()


class Unsuited(ValueError):
    """A construction does not serve this kind of density. Another one may."""
