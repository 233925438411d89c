"""The likelihood identity, which gives log p_0 from the score alone. docs/reference/lemmas.md names its source."""

from dataclasses import dataclass

import numpy as np

from ...diffusion.spline_density import SplineDensity
from ...sampling.likelihood import log_likelihood
from ..claims import Measurement
from ..lemma import claim
from .on_a_line import OnALine

_POINTS = 8
_ACCURACY = 1e-7  # a margin for the quadratures over x and t; the identity itself is exact


@dataclass
class LikelihoodIdentity(OnALine):
    """An integral of the score matching loss over all times is the log-likelihood, up to a constant."""

    number = "slides"
    name = "log_likelihood"

    @claim(
        "the score matching loss over all times gives the log-likelihood",
        quantity="largest gap in the identity",
    )
    def largest_gap(self) -> Measurement:
        """Compare it with the spline's own log-density at a few draws."""

        def gap(density: SplineDensity) -> float:
            x = density.sample(_POINTS, rng=0)
            return np.abs(log_likelihood(density, x) - density.logpdf(x)).max()

        return self.measured(gap, _ACCURACY)
