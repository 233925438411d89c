"""Refuse a `Check` or a `Measurement` that cannot be run as it is written, before the search meets it."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..lemmas.claims import Axis, Check, Measurement
from ..network.core import Network
from ..support.messages import brief


def require_checkable(network: Any, stated: Any) -> None:
    """Raise a `ValueError` that names the first slip, if there is one."""
    if not (network is None or isinstance(network, Network)):
        raise ValueError(f"what is checked must be a Network or None, but it is {type(network).__name__}")
    if not isinstance(stated, Check | Measurement):
        raise ValueError(f"the claim must be a Check or a Measurement, but it is {type(stated).__name__}")
    if not (isinstance(stated.bound, numbers.Real) and float(stated.bound) >= 0):
        raise ValueError(f"the bound must be a number that is not negative, but it is {brief(stated.bound)}")
    if isinstance(stated, Measurement):
        return

    axes = stated.axes
    if not (isinstance(axes, Sequence) and axes and all(isinstance(axis, Axis) for axis in axes)):
        raise ValueError('the axes must be a list such as [Axis("x", -1, 1)]')
    for name, lo, hi, *_ in axes:
        finite = all(isinstance(end, numbers.Real) and math.isfinite(end) for end in (lo, hi))
        if not (finite and lo <= hi):
            raise ValueError(
                f"the axis {name} must have finite ends with lo <= hi, but they are {brief(lo)} and {brief(hi)}"
            )
    if network and stated.inputs is np.asarray and len(axes) != network.n_inputs:
        raise ValueError(
            f"the network has {network.n_inputs} inputs, but the number of axes is {len(axes)}; "
            "give an Axis for each input, or map the points with inputs="
        )
