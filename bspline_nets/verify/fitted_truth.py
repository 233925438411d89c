"""`Truth` for the law of a fitted model, which has normal laws beside its spline or in its place."""

import math

import numpy as np

from .. import reference
from ..diffusion.cut_mixture import CutMixture
from ..diffusion.density import Density, base_of
from ..diffusion.schedule import Schedule
from ..diffusion.tailed_spline import TailedSpline
from ..diffusion.times import level_at
from .truth import Diffused, Truth


def truth_of(density: Density, schedule: Schedule, target: bool = False) -> Diffused:
    """The quadrature that suits the density."""
    law = base_of(density)
    if isinstance(law, CutMixture | TailedSpline) and not target:
        return FittedTruth(density, law, schedule)
    return Truth(density, schedule, target)


class FittedTruth(Diffused):
    """``law`` is the density along its subspace. Integrals against it are averages over exact draws."""

    def __init__(self, density: Density, law: CutMixture | TailedSpline, schedule: Schedule) -> None:
        super().__init__(density, schedule)
        self.density = density
        self.law = law
        self.normals = law.tails if isinstance(law, TailedSpline) else law
        self.share = law.share if isinstance(law, TailedSpline) else 1.0
        self.body = Truth(law.spline, schedule) if isinstance(law, TailedSpline) else None

    def integrals(self, along: np.ndarray, t: float) -> reference.Estimate:
        total, error = np.zeros((len(along), 1 + self.law.d)), np.zeros(1)
        if self.body:
            value, error = self.body.integrals(along, t)
            total += (1 - self.share) * value
        laws = self.normals.components
        ends = np.stack([laws.lower, laws.upper], axis=-1)
        for k, axes in enumerate(laws.axes):
            own = reference.diffused_normal(
                laws.centres[k], laws.deviations[k], ends[k], along @ axes, *self.scales(t)
            )
            own[:, 1:] = own[:, 1:] @ axes.T
            total += self.share * self.normals.weights[k] * own
        return reference.Estimate(total, error)

    def nodes(self, t: float, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        m, sigma = self.scales(t)
        level = float(level_at(math.log(sigma / max(m, np.finfo(float).tiny))))
        x = self.density.sample(n, level, rng=seed)
        return x, 1 / (n * self.law.pdf(x @ self.A, level))
