"""The entry point, which checks the box and takes the better of two bounds."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ....network.core import Network
from ....network.graph import Node
from ....network.matrices import fits_float64
from ....support.arguments import real_array
from .bottleneck import Bottleneck
from .plan import Plan

_ENOUGH = 1e-3  # A bound of this share of a call's tolerance is not tightened. That is 1e-5 of a construction's eps.

# A proof may ask about many boxes, so what does not depend on the box is kept as long as the graph is.
_prepared: WeakKeyDictionary[Node, tuple[Plan, Bottleneck | None]] = WeakKeyDictionary()


def float64_rounding(network: Network, lo: ArrayLike, hi: ArrayLike) -> np.ndarray:
    """Prove how far a float64 forward pass can be from the exact value of a network's weights.

    The bound holds at every float64 point of a box. It covers ``network(x, "float64")``, and any plain pass over
    ``network.layers()``, whatever the order of its sums and with or without fused multiply-adds.

    Parameters
    ----------
    network
        Any network.
    lo, hi
        The box's corners, each of shape (inputs,), with ``lo <= hi``.

    Returns
    -------
    numpy.ndarray
        A bound for each output, of shape (outputs,). It is infinite if a weight is outside float64's range, or if a
        value comes near to overflow.

    Raises
    ------
    ValueError
        If the corners are not as described.
    TooCostly
        If planning a call of the network would pass one of `limits`.

    Examples
    --------
    >>> from bspline_nets import compact
    >>> rounding = float64_rounding(compact.product(2, 1, 1e-6), [-1, -1], [1, 1])
    >>> bool(rounding[0] < 1e-12)
    True
    """
    box = _checked_box(network.n_inputs, lo, hi)
    if not (fits_float64(network.graph) and np.isfinite(box).all()):
        return np.full(network.n_outputs, np.inf)
    if network.graph not in _prepared:
        _prepared[network.graph] = Plan(network.graph), Bottleneck.find(network.graph)
    plan, bottleneck = _prepared[network.graph]

    enough = _ENOUGH * network.about.tolerance
    errors = plan.errors(box, enough)
    if bottleneck and errors.max() > enough:
        errors = np.minimum(errors, bottleneck.errors(box, enough))
    return errors


def _checked_box(n_inputs: int, lo: ArrayLike, hi: ArrayLike) -> np.ndarray:
    """Return the box as an array (inputs, 2)."""
    corners = [np.atleast_1d(real_array(name, corner)) for name, corner in (("lo", lo), ("hi", hi))]
    if any(corner.shape != (n_inputs,) for corner in corners):
        raise ValueError(
            f"lo and hi must each have a number for each of the network's {n_inputs} inputs, "
            f"but their shapes are {corners[0].shape} and {corners[1].shape}"
        )
    if not (corners[0] <= corners[1]).all():
        raise ValueError("lo must be at most hi for every input, and neither may be NaN")
    return np.column_stack(corners)
