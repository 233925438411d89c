"""Networks that stand for a score, or for another quantity that a diffusion model predicts.

A plain `Network` maps vectors to vectors. A `ScoreNetwork` also knows that its last input is a time, which process that
time refers to, which quantity it gives, and between which times it is right. These facts are kept in its record, so
they survive saving.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..diffusion.frame import Frame
from ..diffusion.predictions import Quantity
from ..diffusion.schedule import Schedule, to_record
from ..diffusion.times import time_range
from ..engine.evaluator import Precision
from ..network.core import Network
from ..network.float32 import DType, checked_dtype
from ..network.graph import Node
from ..network.record import BuildRecord
from ..support.arguments import point_array, real, require_times, time_array
from .conversion import Conversion, prediction_to_cube
from .meaning import Meaning


class Handover(NamedTuple):
    """An interval of time in which a network changes from one of its parts to the next."""

    start: float
    end: float


class ScoreNetwork(Network):
    """A network from (x1, ..., xd, t) to a score or another predicted quantity, which knows its schedule and its times.

    It is made by `compact.score`, `paper.score` or `Model.network`, or read by `load`.

    Parameters
    ----------
    layers
        As for `Network`. Layers alone give none of the attributes below, so use one of those functions instead.

    Attributes
    ----------
    quantity
        What it outputs: "score", "noise", "x0", "v" or "velocity".
    dtype
        The precision of the plain forward pass in which a compact network's bound holds, "float64" or "float32".
    method
        The construction that made it, such as "separated", "folded" or "paper". After training it is "trained".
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

    quantity: Quantity
    dtype: DType
    method: str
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
        """Make the network, and enter its fields in the record under the names that docs/reference/files.md fixes.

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
            If the graph's inputs are not d + 1, or if a field of the record is invalid.
        """
        network = super().from_graph(graph, about)
        if graph.n_inputs != graph.n_outputs + 1:
            raise ValueError("its inputs are not those of a score")
        saved = network.about.parameters
        network.quantity, schedule, network.frame = Meaning.of_record(saved, graph.n_outputs)
        network.dtype = checked_dtype(network.about.dtype)
        # A compact network's record names no method if it dates from when there was only one.
        network.method = str(
            saved.get("method", "paper" if network.about.name.startswith("paper") else "folded")
        )
        t_min, t_max = network.about.domain[-1]
        network.t_min, network.t_max, network.schedule = time_range(t_min, t_max, schedule)
        network.switches = tuple(
            Handover(real("a switch's start", start), real("a switch's end", end))
            for start, end in saved.get("switches", ())
        )
        return network

    def predict(self, x: ArrayLike, t: ArrayLike, precision: Precision | None = None) -> np.ndarray:
        """Evaluate the network at points and times.

        Parameters
        ----------
        x
            The points, of shape (n, d).
        t
            One time for all points, or one for each, of shape (n,).
        precision
            As in a call of any `Network`. A network that was built for float32 runs faster with "float32".

        Returns
        -------
        numpy.ndarray
            Its own ``quantity``, of shape (n, d).

        Raises
        ------
        ValueError
            If a shape is wrong, or if a time is outside ``[t_min, t_max]``.
        TooCostly
            If the evaluation is past `limits`.

        Examples
        --------
        >>> from bspline_nets import SplineDensity, compact
        >>> net = compact.score(SplineDensity([1, 1], degree=0), eps=0.01, t_min=0.5, t_max=2)
        >>> net.quantity, net.predict([[1.0]], t=2).round(1)
        ('score', array([[-1.]]))
        """
        return self(network_inputs(self, x, t), precision)

    def score(self, x: ArrayLike, t: ArrayLike, precision: Precision | None = None) -> np.ndarray:
        """Evaluate the score at points and times. A network of another quantity converts its output.

        The conversion may magnify the network's error. From "x0" it does so by m / sigma.

        Parameters
        ----------
        x
            The points, of shape (n, d).
        t
            One time for all points, or one for each, of shape (n,).
        precision
            As in a call of any `Network`. A network that was built for float32 runs faster with "float32".

        Returns
        -------
        numpy.ndarray
            The score, of shape (n, d).

        Raises
        ------
        ValueError
            If a shape is wrong, or if a time is outside ``[t_min, t_max]``. Also if the conversion is singular at a
            time, or magnifies eps to 1, which is the size of sigma times a score.
        TooCostly
            If the evaluation is past `limits`.
        """
        inputs = network_inputs(self, x, t)
        if self.quantity == "score":
            return self(inputs, precision)

        points, times = inputs[:, :-1], inputs[:, -1]
        conversion = Conversion.between(self.quantity, "score", self.schedule, times)
        bounds = self.about.parameters.get("eps", 0) * conversion.magnification
        if bounds.max(initial=0) >= 1:
            raise ValueError(
                f"this network gives {self.quantity!r}, and its error could swamp the score at t = "
                f"{times[bounds.argmax()]:g}; use predict, or build it with quantity='score' or a smaller eps"
            )
        values = self(inputs, precision)
        if self.frame is None:
            return conversion.applied_to(values, points)
        on_cube = prediction_to_cube(self.frame, self.quantity, values)
        return self.frame.gradient_from_cube(conversion.applied_to(on_cube, self.frame.to_cube(points)))

    def __repr__(self) -> str:
        plain = super().__repr__()
        quantity = self.about.parameters.get("quantity", "score")
        return plain if quantity == "score" else plain.replace(":", f" of {quantity}:", 1)


def network_inputs(network: ScoreNetwork, x: ArrayLike, t: ArrayLike) -> np.ndarray:
    """Check points (n, d) and their times, and join them into the network's inputs (n, d + 1)."""
    points = point_array(x, network.n_outputs)
    times = time_array(t, len(points))
    require_times(times, network.t_min, network.t_max)
    inputs = np.empty((len(points), network.n_inputs))
    inputs[:, :-1] = points
    inputs[:, -1] = np.clip(times, network.t_min, network.t_max)  # an end may have been rounded to float32
    return inputs
