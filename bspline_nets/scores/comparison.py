"""Put a score and the law that it is judged by into the same coordinates.

A fitted model and its network take points in the data's units, but add their noise on the model's cube. The rule here
is that a comparison takes place in the process that the score was made for. A plain function does not say which that
is, so it is taken to stand for the law's own ``score`` method.
"""

from typing import NamedTuple

import numpy as np

from ..diffusion.density import Density
from ..diffusion.frame import Frame
from ..diffusion.parts import parts_of
from ..diffusion.predictions import Quantity
from ..diffusion.times import ScheduleLike
from ..diffusion.units import converted
from .adapter import FittedModel, Score, ScoreLike, unless_identity
from .meaning import Meaning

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
            "make one with bn.toy, bn.SplineDensity.from_function or bn.fit. To test a network's draws, "
            "give its density to bn.sample_errors or bn.sampler_errors"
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
    quantity: Quantity = "score",
) -> tuple[Score, Law]:
    """Adapt a score and a law, both in the data's units, so that ``score(z, t)`` is that of ``law.density`` if right.

    The two results have the same ``frame``, and the score knows its dimension. A plain function is taken to give
    ``quantity``.
    """
    law = Law.of(density)
    given = Score.of(score, schedule, t_min, t_max, any_units=True)
    d = law.density.d
    if given.d is None:
        meaning = Meaning(quantity, given.schedule, law.frame)
        return given.standing_for(given.function, meaning)._replace(d=d), law
    if given.d != d:
        raise ValueError(f"the score has d = {given.d}, but the density has d = {d}; give two that match")
    if bool(given.frame) != bool(law.frame) and _is_made_from(given, law.density):
        raise ValueError(
            "a model and model.network() are in the data's own units, but model.density is on the cube; "
            "give the model in place of model.density"
        )

    moved = converted(law.density, law.frame, given.frame)
    judge = law.judge if moved is law.density else moved
    return given, Law(moved, given.frame, judge)


def _is_made_from(score: Score, density: Density) -> bool:
    """Tell whether a score is that of this very density on a model's cube.

    A network does not hold its density. But only a fit makes cut normal laws, and the record counts a spline's terms.
    """
    if score.network is None:
        return score.exact is not None and score.exact.density is density
    parts = parts_of(density)
    if parts.normals is not None:
        return score.frame is not None
    return parts.spline is not None and score.network.about.parameters.get("N") == parts.spline.N
