"""What every construction of a score network returns, so that they can be compared and combined."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...network.core import Network
from ...network.float32 import DType, float32_pass
from ...scores.network import Handover
from ..algebra.builder import ANYWHERE, Builder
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


def network_of(wiring: Wiring, d: int, dtype: DType) -> Network:
    """Write a wiring into a network of its own, whose inputs are x (d,) and t, and round its weights to a precision."""
    # Some inner steps ask for more than float64 gives, and do with less. Each construction decides what is refused.
    builder = Builder(*[ANYWHERE] * (d + 1), strict=False)
    return builder.network(wiring(builder.inputs[:-1], builder.inputs[-1]), dtype=dtype)


def forward_pass(network: Network, inputs: np.ndarray, dtype: DType) -> np.ndarray:
    """Run a network's plain layers on inputs (n, d + 1), in a precision."""
    return float32_pass(network, inputs) if dtype == "float32" else network(inputs, "float64")


class Unsuited(ValueError):
    """A construction does not serve this kind of density. Another one may."""
