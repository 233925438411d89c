"""Networks that stand for a score, and loading any saved network as what it was."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .diffusion.density import Density
from .diffusion.schedule import Schedule
from .diffusion.times import ScheduleLike, schedule_until, time_range
from .network import files
from .network.arguments import point_array, real, real_array, time_array
from .network.core import Network


class ScoreNetwork(Network):
    """A network from (x1, ..., xd, t) to a score, which knows its schedule and its times."""

    @property
    def t_min(self) -> float:
        return self.about.domain[-1][0]

    @property
    def t_max(self) -> float:
        return self.about.domain[-1][1]

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.about.parameters["beta"], self.about.parameters.get("beta_until", np.inf))

    def score(self, x: ArrayLike, t: ArrayLike) -> np.ndarray:
        """The score (n, d) at the points x (n, d); t is a number or (n,), within [t_min, t_max]."""
        points = point_array(x, self.n_outputs)
        times = time_array(t, len(points))
        outside = times[(times < self.t_min) | (times > self.t_max)]
        if len(outside):
            raise ValueError(
                f"t = {outside[0]} is outside this network's range [{self.t_min}, {self.t_max}]; "
                "build one with a wider range"
            )
        inputs = np.empty((len(points), self.n_inputs))
        inputs[:, :-1], inputs[:, -1] = points, times
        return self(inputs)


class Score(NamedTuple):
    """Any score, with what is known of its schedule and times."""

    function: Callable[[np.ndarray, Any], Any]
    schedule: Schedule
    t_min: float | None = None
    t_max: float | None = None
    network: ScoreNetwork | None = None

    @classmethod
    def of(
        cls,
        score: "ScoreLike",
        schedule: ScheduleLike = None,
        t_min: float | None = None,
        t_max: float | None = None,
    ) -> "Score":
        """From a score network, a density, the ``score`` method of either, or a callable ``score(x, t)``."""
        owner = getattr(score, "__self__", score) if getattr(score, "__name__", "") == "score" else score
        if isinstance(owner, ScoreNetwork):
            owner = cls(owner.score, owner.schedule, owner.t_min, owner.t_max, owner)
        if isinstance(owner, Score):
            own, last = owner.schedule, owner.schedule.t_max
            if schedule is not None and schedule_until(schedule, last).expression != own.expression:
                raise ValueError(
                    f"the score is for beta = {own.formula}, not {schedule!r}; leave the schedule out"
                )
            return owner._replace(
                t_min=owner.t_min if t_min is None else t_min, t_max=owner.t_max if t_max is None else t_max
            )
        schedule = schedule_until(schedule, np.inf if t_max is None else t_max)
        if isinstance(owner, Density):
            return cls(partial(owner.score, schedule=schedule), schedule, t_min, t_max)
        if isinstance(score, Network | Density | Score) or not callable(score):
            raise ValueError(
                f"a score is a score network, a density or a callable score(x, t), not {score!r}"
            )
        return cls(score, schedule, t_min, t_max)

    def __call__(self, x: np.ndarray, t: Any) -> np.ndarray:
        values = real_array("the score's values", self.function(x.copy(), t))
        if values.shape != x.shape:
            raise ValueError(f"score(x, t) must return x's shape, {x.shape}, but it returned {values.shape}")
        return values

    def time_range(self) -> tuple[float, float]:
        if self.t_min is None or self.t_max is None:
            raise ValueError("this score has no times of its own; give t_min and t_max")
        return time_range(self.t_min, self.t_max, self.schedule)[:2]

    @property
    def switches(self) -> list[tuple[float, float]]:
        """The intervals of time in which a network changes from one part to the next."""
        return self.network.about.parameters.get("switches", []) if self.network else []

    def cost(self) -> int:
        return self.network.cost(np.transpose(self.network.about.domain)) if self.network else 0


ScoreLike = Score | ScoreNetwork | Density | Callable[[np.ndarray, Any], Any]


def load(path: str | os.PathLike) -> Network:
    """Read a network that `Network.save` wrote. Loading runs no code from the file."""
    graph, about = files.read(path)
    if not about.name.endswith(".score"):
        return Network.from_graph(graph, about)
    with files.blaming(path):
        network = ScoreNetwork.from_graph(graph, about)
        if graph.n_inputs != graph.n_outputs + 1 or real("t_max", network.t_max) > network.schedule.t_max:
            raise ValueError("its inputs or its times are not those of a score")
    return network
