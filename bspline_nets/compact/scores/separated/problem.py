"""A function of (x, t) that is to be separated, and the density under which its error counts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....diffusion.density import Density
from ....network.float32 import DType
from ....network.parts import part
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp
from ...separation.grid import Grid
from .coordinates import Coordinates, Process
from .outline import Outline

# The fit leaves out this much mass, in units of (eps / size)^2. There its error may be several times that size.
_NEGLIGIBLE_MASS = 1e-4
# Each step towards y may move a point by this share of eps, in widths of the noise.
_COORDINATES_SHARE = 0.05

type Finish = Callable[[Expression, Expression, Expression], Expression]
"""It turns the sum of products into the network's outputs, given also the coordinates y and the time."""


@part("cut")
def cut(values: Expression, lo: ArrayLike, hi: ArrayLike) -> Expression:
    """Clamp the sum of products, in a part that has a name of its own."""
    return clamp(values, lo, hi)


class Exact(NamedTuple):
    """At n points: the law's log-density (n,), the wanted values (n, q), and the values (n, q) that are to be fitted.

    The two may differ where the law has next to no mass.
    """

    log_p: np.ndarray
    wanted: np.ndarray
    fitted: np.ndarray


class Problem(ABC):
    """A function of (x, t) that is to be within eps in L2(law_t) at every time.

    Parameters
    ----------
    law, process, eps, dtype
        The density, its process, the bound, and the precision in which the bound is to hold.
    size
        The function's typical magnitude, at the time when that is largest.

    Attributes
    ----------
    relative_eps
        The bound in units of the size.
    outline, coordinates
        Where the law lies, and the coordinates in which the function is separated.
    deviations
        The fit reaches so many deviations of the noise past the outline.
    reserved
        The share of the squared bound that is left to `finish`.
    """

    reserved = 0.0

    def __init__(self, law: Density, process: Process, eps: float, dtype: DType, size: float = 1) -> None:
        self.law = law
        self.process = process
        self.eps = eps
        self.dtype = dtype
        self.relative_eps = min(eps / size, 1)
        negligible = _NEGLIGIBLE_MASS * self.relative_eps**2
        self.deviations = math.sqrt(-2 * math.log(negligible))  # A normal law has less mass further out.
        self.outline = Outline.of(law, negligible)
        self.coordinates = Coordinates.of(
            process, self.outline, _COORDINATES_SHARE * self.relative_eps, dtype
        )

    @abstractmethod
    def exact(self, x: np.ndarray, t: np.ndarray) -> Exact:
        """Evaluate the law and the function at points (n, d) and times (n,)."""

    def finish(self, grid: Grid) -> Finish:
        """Plan the network's last steps. By default they cut the sum to the range of the grid's values."""
        flat = grid.values.reshape(-1, grid.values.shape[-1])
        lo, hi = flat.min(axis=0), flat.max(axis=0)
        return lambda fit, _y, _t: cut(fit, lo, hi)

    def from_outputs(self, outputs: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Convert the network's outputs (n, q) to the units of the wanted values."""
        return outputs
