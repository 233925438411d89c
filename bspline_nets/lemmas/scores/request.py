"""What a score network is asked for: a quantity of a density, an error bound and a range of times.

Theorem 3.1 holds for any density, so its constructions take a `Density` and check their arguments with `ScoreRequest`.
The records beside this file apply them to an example that a user can type.
"""

from collections.abc import Sequence
from typing import Any

from ...diffusion.density import Density
from ...diffusion.frame import Frame
from ...diffusion.parts import parts_of
from ...diffusion.predictions import Quantity, checked_quantity
from ...diffusion.times import ScheduleLike, time_range
from ...network.float32 import DType, checked_dtype
from ...network.graph import Node
from ...network.record import BuildRecord
from ...scores.network import Handover, ScoreNetwork
from ...scores.process import deviation_range
from ..lemma import Domain, rounding_tolerance
from ..parameters import checked_eps

# Data on the cube keeps nearly all of its mass within this distance of 0 along each axis, at every time, if
# m^2 + sigma^2 is at most 1.
_REACH = 4.0


def t_star(N: int, d: int, delta: float) -> float:
    """Give the paper's t* = N^(-(2 - delta)/d), from which on the noise has smoothed out the finest B-splines."""
    return N ** (-(2 - delta) / d)


class ScoreRequest:
    """The checked arguments of Theorem 3.1: the quantity's error is to be at most eps on [t_min, t_max].

    The score's error is sigma_t times its L2(p_t) distance from the truth. Any other quantity's is that distance alone.

    Attributes
    ----------
    d, parts
        The density's dimension and its terms, which may be unknown.
    density, eps, t_min, t_max, schedule, quantity, dtype
        As given.
    deviations
        The range of sqrt(m^2 + sigma^2) between those times.
    reach
        Nearly all of the mass stays within this distance of 0 along each axis.
    """

    def __init__(
        self,
        density: Density,
        eps: float,
        t_min: float,
        t_max: float,
        schedule: ScheduleLike,
        quantity: Quantity = "score",
        dtype: DType = "float64",
    ) -> None:
        self.parts = parts_of(density)
        self.density = density
        self.quantity = checked_quantity(quantity)
        self.dtype = checked_dtype(dtype)
        self.d = density.d
        self.eps = checked_eps(eps)
        self.t_min, self.t_max, self.schedule = time_range(t_min, t_max, schedule)
        self.deviations = deviation_range(self.schedule, self.t_min, self.t_max)
        self.reach = _REACH * max(self.deviations.most, 1)

    def domain(self) -> Domain:
        """Give the box that holds nearly all of the mass, and the times."""
        return (*((-self.reach, self.reach),) * self.d, (self.t_min, self.t_max))

    def network(
        self,
        name: str,
        graph: Node,
        float64_radius: float = 0,
        switches: Sequence[Handover] | None = None,
        frame: Frame | None = None,
        **facts: Any,
    ) -> ScoreNetwork:
        """Wrap a graph as a score network that records this request, and any further facts."""
        saved: dict[str, Any] = {
            "eps": self.eps,
            "t_min": self.t_min,
            "t_max": self.t_max,
            "d": self.d,
            "quantity": self.quantity,
            "dtype": self.dtype,
        }
        if self.parts.spline is not None:
            saved["N"] = self.parts.spline.N
            saved["degree"] = self.parts.spline.degree
        about = BuildRecord(name, saved | facts, rounding_tolerance(self.eps), self.domain(), float64_radius)
        return ScoreNetwork.assemble(graph, about, self.schedule, switches, frame)
