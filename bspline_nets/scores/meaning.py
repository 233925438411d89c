"""What the outputs of a network or a function stand for, and how any other quantity follows from them.

A score network keeps these facts in its record, and a module that `to_torch` made of it keeps the same record. So both
are read here.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..diffusion.frame import Frame
from ..diffusion.predictions import Quantity, checked_quantity
from ..diffusion.schedule import Schedule, from_record
from ..support.arguments import real_array, time_array
from .callables import ScoreFunction
from .conversion import Conversion, prediction_to_cube


class Meaning(NamedTuple):
    """The quantity that a function of (x, t) gives, under which schedule, and in which units.

    Attributes
    ----------
    frame
        The way from the function's units to the cube on which the noise is added, or None if they are the same.
    """

    quantity: Quantity
    schedule: Schedule
    frame: Frame | None = None

    @classmethod
    def of_record(cls, parameters: Mapping[str, Any], d: int) -> Meaning:
        """Read and check a score network's parameters. A record that names no quantity is that of a score."""
        frame = None if parameters.get("frame") is None else Frame.checked(d, *parameters["frame"])
        return cls(
            checked_quantity(parameters.get("quantity", "score")), from_record(dict(parameters)), frame
        )

    def on_cube(self, function: ScoreFunction, z: np.ndarray, t: Any, quantity: Quantity) -> np.ndarray:
        """Evaluate any quantity (n, d) at points z of the cube, by a function that has this meaning."""
        x = self.frame.from_cube(z) if self.frame else z.copy()  # a user's function may write into its input
        values = shaped_like(x, function(x, t))
        if self.frame:
            values = prediction_to_cube(self.frame, self.quantity, values)
        if quantity == self.quantity:
            return values
        conversion = Conversion.between(self.quantity, quantity, self.schedule, time_array(t, len(z)))
        return conversion.applied_to(values, z)


def shaped_like(x: np.ndarray, values: Any) -> np.ndarray:
    """Check that a score has returned one real vector for each point."""
    values = real_array("the score's values", values)
    if values.shape != x.shape:
        raise ValueError(f"score(x, t) must return x's shape, {x.shape}, but it returned {values.shape}")
    return values
