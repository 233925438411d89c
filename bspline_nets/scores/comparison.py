"""Put a score and the law that it is judged by into the same coordinates.

A fitted model and its network take points in the data's units, but add their noise on the model's cube. The rule here
is that a comparison takes place in the process that the score was made for. A plain function does not say which that
is, so it is taken to stand for the law's own ``score`` method.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..diffusion.density import Density
from ..diffusion.frame import Frame
from ..diffusion.times import ScheduleLike
from ..diffusion.units import converted
from .adapter import FittedModel, Score, ScoreLike, on_cube, unless_identity

DensityLike = Density | FittedModel


class Law(NamedTuple):
    """A density or a fitted model, in the coordinates in which its noise is added.

    Attributes
    ----------
    density
        The law p_0, in those coordinates.
    frame
        The way from the data's units to them, or None if they are the data's units.
    judge
        The density whose score counts as the true one. It is ``density``, unless a model has several bands.
    """

    density: Density
    frame: Frame | None
    judge: Density

    @classmethod
    def of(cls, given: DensityLike) -> Law:
        """Read a user's density or model, or raise a `ValueError`."""
        if isinstance(given, Density):
            return cls(given, None, given)
        if isinstance(given, FittedModel):
            judge = given.density if len(given.starts) == 1 else given.cube_law
            return cls(given.density, unless_identity(given.frame), judge)
        raise ValueError(
            f"density is a {type(given).__name__}, but this needs a Density or a fitted Model; "
            "make one with toy, SplineDensity.from_function or fit"
        )

    def to_data(self, z: np.ndarray) -> np.ndarray:
        """Map points (n, d) of ``density`` to the data's units."""
        return self.frame.from_cube(z) if self.frame else z

    def from_data(self, x: np.ndarray) -> np.ndarray:
        """Map points (n, d) in the data's units to the coordinates of ``density``."""
        return self.frame.to_cube(x) if self.frame else x


def paired(
    score: ScoreLike,
    density: DensityLike,
    schedule: ScheduleLike = None,
    t_min: float | None = None,
    t_max: float | None = None,
) -> tuple[Score, Law]:
    """Adapt a score and a law, both in the data's units, so that ``score(z, t)`` is that of ``law.density`` if right.

    The two results have the same ``frame``, and the score knows its dimension.
    """
    law = Law.of(density)
    given = Score.of(score, schedule, t_min, t_max, any_units=True)
    d = law.density.d
    if given.d is None:
        function = partial(on_cube, given, law.frame) if law.frame else given.function
        return given._replace(function=function, d=d, frame=law.frame), law
    if given.d != d:
        raise ValueError(f"the score has d = {given.d}, but the density has d = {d}; give two that match")
    if given.exact and given.exact.density is law.density and bool(given.frame) != bool(law.frame):
        raise ValueError(
            "a model is in its data's own units, but model.density is on the cube; give the same one twice"
        )

    moved = converted(law.density, law.frame, given.frame)
    judge = law.judge if moved is law.density else moved
    return given, Law(moved, given.frame, judge)
