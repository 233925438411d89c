"""A spline on the cube, with a little of its mass moved to normal tails.

A spline is 0 outside the cube. A fitted model whose support has an open end uses this instead, so that new data beyond
the old still have a positive density.
"""

import math

import numpy as np

from .cut_mixture import Components, CutMixture
from .density import Density
from .mixing import Mixing, shares_of
from .predictions import Denoised
from .scales import Scales
from .spline_density import SplineDensity


class TailedSpline(Density):
    """The mixture ``(1 - share) spline + share tails``, where ``share`` is the sum of the tails' weights."""

    def __init__(self, spline: SplineDensity, tails: Components) -> None:
        self.spline = spline
        self.tails = CutMixture(tails)
        self.share = float(self.tails.components.weights.sum())
        self.d = spline.d
        if self.tails.d != self.d or not self.share < 1:
            raise ValueError("its tails do not suit its spline")

    @property
    def finest_scale(self) -> float:
        """The spline's finest scale. The tails hold too little mass to count."""
        return self.spline.finest_scale

    def __repr__(self) -> str:
        return f"<TailedSpline: {self.spline!r}, and {self.share:.2g} of the mass in tails>"

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute log p (n,) and the score (n, d). The two parts' scores are weighted by their shares of p at x."""
        log_terms, scores = self._terms(x, scales)
        with np.errstate(invalid="ignore"):  # x may be NaN or infinite
            log_p = np.logaddexp(*log_terms)
            score = (shares_of(log_terms)[:, :, None] * scores).sum(axis=0)
        return log_p, score

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score and x0, each (n, d), from those of the two parts."""
        return self._mixing(x, scales).denoised()

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate the score and x0 along v (n, d)."""
        slopes = _stacked(self.spline.denoise_slopes(x, scales, v), self.tails.denoise_slopes(x, scales, v))
        return self._mixing(x, scales).slopes(slopes, v)

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian (n,) of log p."""
        laplacians = np.stack([self.spline.laplacian(x, scales), self.tails.laplacian(x, scales)])
        return self._mixing(x, scales).laplacian(laplacians)

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the masses (n,) below and above each point, for d = 1."""
        of_spline = np.array(self.spline.tail_masses(x, scales))
        of_tails = np.array(self.tails.tail_masses(x, scales))
        below, above = (1 - self.share) * of_spline + self.share * of_tails
        return below, above

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw n points (n, d) from the spline, and replace each by one from the tails with their probability."""
        draws = self.spline.sample(n, rng=rng)
        in_tails = rng.random(n) < self.share
        draws[in_tails] = self.tails.sample(int(in_tails.sum()), rng=rng)
        return draws

    def _terms(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Return the logs (2, n) of the spline's and the tails' terms in p, and their scores (2, n, d)."""
        log_spline, spline_score = self.spline.diffuse(x, scales)
        log_tails, tail_score = self.tails.diffuse(x, scales)
        log_terms = np.stack([log_spline + math.log1p(-self.share), log_tails + math.log(self.share)])
        return log_terms, np.stack([spline_score, tail_score])

    def _mixing(self, x: np.ndarray, scales: Scales) -> Mixing:
        log_terms, _ = self._terms(x, scales)
        parts = _stacked(self.spline.denoise(x, scales), self.tails.denoise(x, scales))
        return Mixing(log_terms, parts, x, scales)


def _stacked(of_spline: Denoised, of_tails: Denoised) -> Denoised:
    return Denoised(np.stack([of_spline.score, of_tails.score]), np.stack([of_spline.x0, of_tails.x0]))
