"""Bound a network's outputs at all inputs, from the exact ranges of its circuit.

Such a bound is attained, as a clip's is, or is 0. A search over cells rounds, and so could never reach it.
"""

import sys

import numpy as np
from gmpy2 import mpq

from ...costs import TooCostly
from ...network.core import Network
from .cells.tape import rounded_up
from .reading.reader import Reader

_MOST_READINGS = 64  # The network is read once for each input that is set to 0.


def largest_output(network: Network, with_a_zero: bool) -> float:
    """Bound the outputs' size at all inputs in float64's range; or, ``with_a_zero``, at all of which one is 0."""
    d = network.n_inputs
    if with_a_zero and d > _MOST_READINGS:
        raise TooCostly(
            f"each of {d} inputs needs a proof of its own, and the limit is {_MOST_READINGS}; use fewer"
        )
    is_free = 1 - np.eye(d) if with_a_zero else np.ones((1, d))

    reader = Reader(network)
    largest = mpq(0)
    for reach in is_free * sys.float_info.max:
        circuit, outputs = reader.read(-reach, reach)
        largest = max(largest, *(circuit.range_of(output).magnitude for output in outputs))
    return rounded_up(largest)
