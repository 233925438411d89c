"""A function of several inputs that is to be approximated, and the norm in which its error is bounded."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Samples(NamedTuple):
    """A function's values (..., q) at some points, and the importance (...) of a squared error at each."""

    values: np.ndarray
    importance: np.ndarray


class Target(NamedTuple):
    """A function of k inputs with q outputs, and its error bound.

    Multiply the squared error at each point by its importance, and integrate over the first ``integrated`` inputs. The
    result must be at most 1, whatever the other inputs are. A choice of those other inputs is called a *group*.

    A bound of eps at every point has the importance 1 / eps^2, and integrates over nothing. A score's bound has the
    importance p_t(x) / eps^2 and integrates over x, so each time is a group.

    Attributes
    ----------
    sample
        It evaluates points of shape (n, k).
    integrated
        The number of leading inputs over which the error is integrated.
    """

    sample: Callable[[np.ndarray], Samples]
    integrated: int
