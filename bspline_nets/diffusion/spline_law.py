"""What splines and chains share: one compiled kernel gives all that a density is asked about its diffusion."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..splines.diffused.cumulative import Tails
from ..splines.diffused.requests import Answer, Request
from ..splines.diffused.terms import Block
from ..splines.placement import Placement
from .density import Density, require_line
from .predictions import Denoised
from .scales import Scales


class SplineLaw(Density):
    """A density on a box, made of B-splines. Its diffusion has closed forms, and so have two derivatives of that."""

    degree: int
    placement: Placement

    @property
    def box(self) -> np.ndarray:
        """The box outside which p_0 is 0, of shape (d, 2), with a row (lo, hi) for each axis."""
        return self.placement.box

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute log p (n,) and the score (n, d) of ``m x_0 + sigma z``, as `Density.diffuse` describes."""
        answer = self._kernel(Request.of(x, scales))
        return answer.log_p, answer.score

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score and the mean of x_0, as `Density.denoise` describes."""
        answer = self._kernel(Request.of(x, scales))
        return Denoised(answer.score, answer.x0)

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate those two along v, as `Density.denoise_slopes` describes."""
        answer = self._kernel(Request.of(x, scales, v))
        return Denoised(answer.score_slope, answer.x0_slope)

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian (n,) of log p, as `Density.laplacian` describes."""
        return self._kernel(Request.of(x, scales, v=np.zeros(x.shape))).laplacian

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the masses (n,) below and above points (n, 1), as `Density.tail_masses` describes."""
        require_line(self.d, "tail_masses")
        return self._tails(x[:, 0], scales.m, scales.sigma)

    def __getstate__(self) -> dict[str, Any]:
        # What is packed for a kernel suits only this processor's vectors.
        return {name: value for name, value in self.__dict__.items() if name not in ("_kernel", "_tails")}

    @abstractmethod
    def _new_kernel(self) -> Callable[[Request], Answer]:
        """Pack the B-splines, and return the function that evaluates them."""

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """List the terms, for d = 1."""

    @cached_property
    def _kernel(self) -> Callable[[Request], Answer]:
        return self._new_kernel()

    @cached_property
    def _tails(self) -> Tails:
        return Tails(self._blocks(), self.degree, self.placement)
