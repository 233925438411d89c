"""Lemma F.9: cutting a Gaussian integral off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import reference
from ...diffusion.times import ScheduleLike, time_range
from ..claims import Axis, Check, coordinate_names
from ..lemma import Lemma, claim, parameter
from ..parameters import error_bound, first_time, last_time, noise_rate
from ..schedules import beta_function
from ..times import time_axis


@dataclass
class GaussianCutoff(Lemma):
    """A moment of the Gaussian kernel over the cube changes by at most eps if it stops at A deviations.

    What the paper constructs here is the number A, and no network.
    """

    number = "F.9"
    name = "gaussian_cutoff"
    has_constants = False

    powers: Sequence[int] = parameter("Exponents, as in 3,2.", [1, 0])
    eps: float = error_bound(1e-6)
    beta: ScheduleLike = noise_rate()
    t_min: float = first_time(1e-12)
    t_max: float = last_time(50.0)

    @claim(
        "cutting a Gaussian integral off at A deviations changes it by at most eps", quantity="largest change"
    )
    def error(self) -> Check:
        """Claim that the quadrature up to A is within eps of the whole one."""
        A = self.construct()
        t_min, t_max, schedule = time_range(self.t_min, self.t_max, self.beta)
        beta = beta_function(schedule)
        reach = 2 + A  # past the cube by more than the cut-off
        names = coordinate_names(len(self.powers))
        axes = [Axis(name, -reach, reach, [-1, 0, 1], linear_below=1) for name in names]

        def moment(points: np.ndarray, cutoff: float = math.inf) -> reference.Estimate:
            value, error = reference.gaussian_moment(self.powers, points[:, :-1], points[:, -1], beta, cutoff)
            return reference.Estimate(value[:, None], error[:, None])

        return Check(
            [*axes, time_axis(t_min, t_max)], moment, self.eps, subject=lambda points: moment(points, A).value
        )
