"""Networks that stand for a score.

A plain `Network` maps vectors to vectors. A `ScoreNetwork` also knows that its last input is a time, which process that
time refers to, and between which times it is right. These facts are kept in its record, so they survive saving.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..diffusion.frame import Frame
from ..diffusion.schedule import Schedule, from_record, to_record
from ..diffusion.times import time_range
from ..network.core import Network
from ..network.graph import Node
from ..network.record import BuildRecord
from ..support.arguments import point_array, real, require_times, time_array


class Handover(NamedTuple):
    """An interval of time in which a network changes from one of its parts to the next."""

    start: float
    end: float


class ScoreNetwork(Network):
    """A network from (x1, ..., xd, t) to a score, which knows its schedule and its times.

    It is made by `compact.score`, `paper.score` or `Model.network`, or read by `load`.

    Parameters
    ----------
    layers
        As for `Network`. Layers alone give none of the attributes below, so use one of those functions instead.

    Attributes
    ----------
    schedule
        The forward process that its times refer to.
    t_min, t_max
        Its error bound holds between these times.
    switches
        The intervals of time in which it changes from one of its parts to the next.
    frame
        For a fitted model's network, which works in the data's units, the way to the cube. Otherwise it is None.

    Examples
    --------
    >>> from bspline_nets import SplineDensity, compact
    >>> net = compact.score(SplineDensity([1, 1], degree=0), eps=0.1, t_min=0.5, t_max=2)
    >>> net.schedule.formula, net.t_min, net.t_max
    ('1', 0.5, 2.0)
    >>> net.score([[0.0], [1.0]], t=1).shape
    (2, 1)
    """

    schedule: Schedule
    t_min: float
    t_max: float
    switches: tuple[Handover, ...]
    frame: Frame | None

    @classmethod
    def assemble(
        cls,
        graph: Node,
        about: BuildRecord,
        schedule: Schedule,
        switches: Sequence[Handover] | None = None,
        frame: Frame | None = None,
    ) -> Self:
        """Make the network, and enter its fields in the record under the names that docs/files.md fixes.

        Parameters
        ----------
        graph
            The layers, with d + 1 inputs and d outputs.
        about
            What the construction promises. The last interval of its domain is (t_min, t_max).
        schedule, switches, frame
            The attributes of these names.

        Returns
        -------
        ScoreNetwork
            Its record has the schedule, and the switches and the frame if they are given.

        Raises
        ------
        ValueError
            For all that `from_graph` refuses.
        """
        saved = to_record(schedule)
        if switches is not None:
            saved["switches"] = [list(switch) for switch in switches]
        if frame is not None:
            saved["frame"] = [part.tolist() for part in frame]
        return cls.from_graph(graph, about._replace(parameters=about.parameters | saved))

    @classmethod
    def from_graph(cls, graph: Node, about: BuildRecord | None = None) -> Self:
        """Make the network from a record that `assemble` wrote. It may come from a file, so every field is checked.

        Parameters
        ----------
        graph
            The layers, with d + 1 inputs and d outputs.
        about
            The record.

        Returns
        -------
        ScoreNetwork
            Its attributes are read from the record.

        Raises
        ------
        ValueError
            If the graph's inputs are not d + 1, or if the schedule, the times, a switch or the frame is invalid.
        """
        network = super().from_graph(graph, about)
        if graph.n_inputs != graph.n_outputs + 1:
            raise ValueError("its inputs are not those of a score")
        saved = network.about.parameters
        schedule = from_record(saved)
        t_min, t_max = network.about.domain[-1]
        network.t_min, network.t_max, network.schedule = time_range(t_min, t_max, schedule)
        network.switches = tuple(
            Handover(real("a switch's start", start), real("a switch's end", end))
            for start, end in saved.get("switches", ())
        )
        network.frame = None
        if saved.get("frame") is not None:
            network.frame = Frame.checked(graph.n_outputs, *saved["frame"])
        return network

    def score(self, x: ArrayLike, t: ArrayLike) -> np.ndarray:
        """Evaluate the network at points and times.

        Parameters
        ----------
        x
            The points, of shape (n, d).
        t
            One time for all points, or one for each, of shape (n,).

        Returns
        -------
        numpy.ndarray
            The score, of shape (n, d).

        Raises
        ------
        ValueError
            If a shape is wrong, or if a time is outside ``[t_min, t_max]``.
        TooCostly
            If the evaluation is past `limits`.
        """
        points = point_array(x, self.n_outputs)
        times = time_array(t, len(points))
        require_times(times, self.t_min, self.t_max)
        inputs = np.empty((len(points), self.n_inputs))
        inputs[:, :-1] = points
        inputs[:, -1] = np.clip(times, self.t_min, self.t_max)  # an end may have been rounded to float32
        return self(inputs)
