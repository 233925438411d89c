"""What splines and chains share: one compiled kernel gives all that a density is asked about its diffusion."""

from abc import abstractmethod

import numpy as np

from ..splines.diffused.requests import Answer, Request
from ..splines.placement import Placement
from .density import Density
from .predictions import Denoised
from .scales import Scales


class SplineLaw(Density):
    """A density on a box, made of B-splines. Its diffusion has closed forms, and so have two derivatives of that."""

    placement: Placement

    @property
    def box(self) -> np.ndarray:
        """The box outside which p_0 is 0, of shape (d, 2), with a row (lo, hi) for each axis."""
        return self.placement.box

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute log p (n,) and the score (n, d) of ``m x_0 + sigma z``, as `Density.diffuse` describes."""
        answer = self._answer(Request.of(x, scales))
        return answer.log_p, answer.score

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score and the mean of x_0, as `Density.denoise` describes."""
        answer = self._answer(Request.of(x, scales))
        return Denoised(answer.score, answer.x0)

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate those two along v, as `Density.denoise_slopes` describes."""
        answer = self._answer(Request.of(x, scales, v))
        return Denoised(answer.score_slope, answer.x0_slope)

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian (n,) of log p, as `Density.laplacian` describes."""
        return self._answer(Request.of(x, scales, v=np.zeros(x.shape))).laplacian

    @abstractmethod
    def _answer(self, request: Request) -> Answer:
        """Run the kernel."""
