"""What Lemmas B.2 and B.3 have in common."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ...diffusion.times import ScheduleLike, time_range
from ...network.core import Network
from ...support.arguments import integer, real
from ..claims import Axis, Orders
from ..lemma import Lemma, parameter
from ..parameters import MOST_DEGREE, checked_eps, degree, error_bound, first_time, last_time, noise_rate
from ..schedules import require_papers_process, saved_schedule, with_schedule_read


@dataclass
class DiffusedTerm(Lemma):
    """A piecewise polynomial of degree l in 2^k y - j is integrated against the normal density N(x; m y, sigma^2).

    The bound holds for x in [-C, C] and for t in [t_min, t_max].
    """

    orders = Orders(L="E^4", W="E^6", S="E^8", B="exp(E*log(1 + E))")

    k: Any = parameter("The level, or one for each axis.", [2])
    j: Any = parameter("The shift along each axis, as in 0,-1.", [0])
    l: int = degree(2)
    C: float = parameter("The bound on |x|.", 1.0)
    eps: float = error_bound(1e-3)
    beta: ScheduleLike = noise_rate()
    t_min: float = first_time(1e-3)
    t_max: float = last_time(1.0)

    def __post_init__(self) -> None:
        self.l = integer("the degree l", self.l, 0, MOST_DEGREE)
        self.C = real("C", self.C, 0)
        self.eps = checked_eps(self.eps, below=0.5)
        self.t_min, self.t_max, self.schedule = time_range(self.t_min, self.t_max, self.beta)
        if not self.compact:
            require_papers_process(self.schedule)

    def saved_parameters(self) -> dict[str, Any]:
        """Record the schedule in plain text and numbers."""
        saved = super().saved_parameters()
        del saved["beta"]
        return saved | saved_schedule(self.schedule)

    @classmethod
    def parameters_of(cls, network: Network) -> dict[str, Any] | None:
        """Read `saved_parameters` back."""
        return with_schedule_read(network.about.parameters)

    def x_axis(self, name: str, level: int, knots: Iterable[float]) -> Axis:
        """Make an axis on [-C, C] whose landmarks are the cube's faces and the knots, given in units of 2^-level."""
        return Axis(name, -self.C, self.C, [-1, 0, 1, *(knot / 2**level for knot in knots)])
