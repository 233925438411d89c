"""Networks that stand for a score."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .arguments import point_array, require_times, time_array
from .diffusion.frame import Frame
from .diffusion.schedule import Schedule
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

    @cached_property
    def frame(self) -> Frame | None:
        """For a fitted model's network, which works in the data's units: the way to the cube."""
        parts = self.about.parameters.get("frame")
        return None if parts is None else Frame.checked(self.n_outputs, *parts)

    def score(self, x: ArrayLike, t: ArrayLike) -> np.ndarray:
        """The score (n, d) at the points x (n, d); t is a number or (n,), within [t_min, t_max]."""
        points = point_array(x, self.n_outputs)
        times = time_array(t, len(points))
        require_times(times, self.t_min, self.t_max)
        inputs = np.empty((len(points), self.n_inputs))
        inputs[:, :-1], inputs[:, -1] = points, np.clip(times, self.t_min, self.t_max)
        return self(inputs)
