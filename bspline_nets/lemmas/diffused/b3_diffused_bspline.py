"""Lemma B.3: a tensor-product B-spline under the diffusion."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import reference
from ...support.arguments import integer
from ..claims import LARGEST_ERROR, Check
from ..lemma import Domain, claim
from ..parameters import MOST_DIMENSION, MOST_LEVEL, checked_integers, dimension
from ..proofs import AgainstDiffusedBSpline, NoProof, Proof
from ..schedules import beta_function
from ..times import time_axis
from .shared import DiffusedTerm


@dataclass
class DiffusedBSpline(DiffusedTerm):
    """The integrals E1 of (31) and E2 of (32) are approximated to eps, from the inputs (x, t).

    Once checked, k and j are tuples with an entry for each of the d axes. The length of j decides d.
    """

    number = "B.3"
    name = "diffused_bspline"
    more_examples = ({"d": 2, "k": [1], "j": [-1, -4], "l": 3}, {"d": 3, "k": [0], "j": [-1, 0, -2], "l": 1})

    d: int = dimension(1)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.j = checked_integers("j", self.j)
        levels = checked_integers("k", self.k, 0, MOST_LEVEL)
        self.d = integer("the dimension, len(j),", len(self.j), 1, MOST_DIMENSION)
        if len(levels) not in (1, self.d):
            raise ValueError(
                f"k must be one level or one for each of the {self.d} entries of j, but it is {self.k}"
            )
        self.k = levels if len(levels) == self.d else levels * self.d

    @classmethod
    def complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Take d from j; or, if only d or several levels are given, take a B-spline near the cube's centre."""
        if "j" in given:
            d = given.get("d", np.size(given["j"]))
            if d != np.size(given["j"]):
                raise ValueError(f"j needs one entry for each of the d = {d} axes, but it is {given['j']}")
            return given | {"d": d}
        levels = np.size(given.get("k", 0))
        if "d" in given or levels > 1:
            d = given.get("d", levels)
            return given | {"d": d, "j": [-1] * integer("d", d, 1, MOST_DIMENSION)}
        return given

    def domain(self) -> Domain:
        """Give [-C, C]^d and the times."""
        return (*((-self.C, self.C),) * self.d, (self.t_min, self.t_max))

    def saved_parameters(self) -> dict[str, Any]:
        """Leave out d, which j implies."""
        return {name: value for name, value in super().saved_parameters().items() if name != "d"}

    @claim(
        "a B-spline under the noise, and sigma times its gradient, are right to eps", quantity=LARGEST_ERROR
    )
    def error(self) -> Check:
        """Claim the quadrature's integrals."""
        beta = beta_function(self.schedule)
        half_steps = np.arange(2 * (self.l + 1) + 1) / 2  # the knots, and the middles between them
        axes = [self.x_axis(f"x{a + 1}", self.k[a], self.j[a] + half_steps) for a in range(self.d)]

        def integrals(points: np.ndarray) -> reference.Estimate:
            return reference.diffused_bspline(self.k, self.j, self.l, points[:, :-1], points[:, -1], beta)

        return Check([*axes, time_axis(self.t_min, self.t_max)], integrals, self.eps, proof=self._proof())

    def _proof(self) -> Proof:
        if self.d > 1:
            return NoProof("a diffused B-spline can be proved only in one dimension")
        return AgainstDiffusedBSpline(self.k[0], self.j[0], self.l, self.schedule)
