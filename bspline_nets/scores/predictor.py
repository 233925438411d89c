"""One predicted quantity of a density or a fitted model, as a function of (x, t) with its exact derivative in x."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..diffusion.density import Density, checked_slopes, score_slope
from ..diffusion.frame import Frame
from ..diffusion.predictions import Quantity, Recipe
from ..diffusion.schedule import Schedule
from ..diffusion.times import ScheduleLike
from ..support.arguments import point_array, time_array


@runtime_checkable
class FramedLaw(Protocol):
    """What is used here of `Model`, whose package lies above this one."""

    @property
    def d(self) -> int:
        """The number of the data's columns."""

    @property
    def frame(self) -> Frame:
        """The way from the data's units to the cube."""

    @property
    def cube_law(self) -> Density:
        """The law on the cube, at every time."""

    def predict(self, x: ArrayLike, t: ArrayLike, schedule: ScheduleLike, quantity: Quantity) -> np.ndarray:
        """Evaluate a quantity in the data's units."""


class Predictor(NamedTuple):
    """A quantity of a law under a schedule. Points and vectors are (n, d), and t is a number or (n,)."""

    source: Density | FramedLaw
    schedule: Schedule
    quantity: Quantity

    def values(self, x: np.ndarray, t: ArrayLike) -> np.ndarray:
        """Evaluate the quantity."""
        return self.source.predict(x, t, self.schedule, self.quantity)

    def slopes(self, x: np.ndarray, t: ArrayLike, v: np.ndarray, transposed: bool = False) -> np.ndarray:
        """Multiply v by the quantity's Jacobian in x, or by its transpose.

        A density's Jacobians are symmetric. A model's frame stretches each axis by its own factor, which leaves only
        the score's so.
        """
        if isinstance(self.source, Density):
            return self._symmetric_slopes(self.source, x, t, v)

        frame = self.source.frame
        is_gradient = self.quantity == "score"
        v_on_cube = frame.gradient_to_cube(v) if transposed and not is_gradient else frame.vector_to_cube(v)
        slopes = self._symmetric_slopes(self.source.cube_law, frame.snap_to_cube(x), t, v_on_cube)
        return (
            frame.gradient_from_cube(slopes) if transposed or is_gradient else frame.vector_from_cube(slopes)
        )

    def _symmetric_slopes(self, density: Density, x: np.ndarray, t: ArrayLike, v: np.ndarray) -> np.ndarray:
        times = time_array(t, len(x))
        scales = self.schedule.scales(times)
        recipe = Recipe.of(self.quantity, self.schedule, times, scales)
        x = point_array(x, density.d)
        v = point_array(v, density.d)
        if recipe.of_x0.any():
            return recipe.applied_to(checked_slopes(density, x, scales, v))
        return recipe.of_score[:, None] * score_slope(density, x, scales, v)
