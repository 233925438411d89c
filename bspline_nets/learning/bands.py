"""A fitted model's law on the cube, which may differ between *bands* of time.

A later band has a coarser spline, whose diffusion is nearly the same by then.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..diffusion.density import Density
from ..diffusion.predictions import Denoised
from ..diffusion.scales import Scales
from ..diffusion.schedule import as_schedule

# From a band, the rows of the points that it serves and their scales, to its results for those points.
_Question = Callable[[Density, np.ndarray | slice, Scales], Sequence[np.ndarray]]


class BandedLaw(Density):
    """A density that asks, for each point, the band that holds its ``scales.tau``.

    Band i begins where the integral of beta reaches ``starts[i]``. ``limits`` has a row (lo, hi) for each coordinate,
    and the law ends at the cube's face wherever that is finite. A normal law is left uncut if it has next to no mass
    past such an end, so the 0 there is put in here.
    """

    def __init__(self, bands: Sequence[Density], starts: np.ndarray, limits: np.ndarray) -> None:
        self.bands = bands
        self.d = bands[0].d
        # This is computed as any time's tau is, so that a time exactly on a band's start falls in that band.
        self._first_taus = as_schedule(None).scales(starts).tau
        self._has_end = np.isfinite(limits)

    @property
    def support_dimension(self) -> int:
        """That of every band."""
        return self.bands[0].support_dimension

    @property
    def finest_scale(self) -> float:
        """That of the first band, which is the finest."""
        return self.bands[0].finest_scale

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw points (n, d) from the first band, which is the law without noise."""
        return self.bands[0].draw(n, rng)

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute log p (n,) and the score (n, d)."""
        log_p, score = self._ask(lambda band, rows, own: band.diffuse(x[rows], own), scales)
        outside = self._is_outside(x, scales)
        log_p[outside] = -np.inf
        score[outside] = 0
        return log_p, score

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score and x0, each (n, d)."""
        score, x0 = self._ask(lambda band, rows, own: band.denoise(x[rows], own), scales)
        score[self._is_outside(x, scales)] = 0
        return Denoised(score, x0)

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate the score and x0 along v (n, d)."""
        score, x0 = self._ask(lambda band, rows, own: band.denoise_slopes(x[rows], own, v[rows]), scales)
        score[self._is_outside(x, scales)] = 0
        return Denoised(score, x0)

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian (n,) of log p."""
        (laplacian,) = self._ask(lambda band, rows, own: [band.laplacian(x[rows], own)], scales)
        laplacian[self._is_outside(x, scales)] = 0
        return laplacian

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the masses (n,) below and above each point, for d = 1."""
        below, above = self._ask(lambda band, rows, own: band.tail_masses(x[rows], own), scales)
        outside = self._is_outside(x, scales)
        below[outside] = x[outside, 0] > 0
        above[outside] = x[outside, 0] < 0
        return below, above

    def _ask(self, question: _Question, scales: Scales) -> Sequence[np.ndarray]:
        """Put a question to each band that serves any point, and join the answers in the points' order."""
        serving = np.searchsorted(self._first_taus, scales.tau, "right") - 1
        used = np.unique(serving)
        if len(used) <= 1:
            return question(self.bands[int(used.max(initial=0))], slice(None), scales)

        groups = [np.flatnonzero(serving == band) for band in used]
        answers = [
            question(self.bands[band], rows, scales.rows(rows))
            for band, rows in zip(used, groups, strict=True)
        ]
        order = np.argsort(np.concatenate(groups))
        return [np.concatenate(pieces)[order] for pieces in zip(*answers, strict=True)]

    def _is_outside(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Mark the points (n,) that have no noise, and lie past a stated end."""
        noiseless = scales.sigma == 0
        if not noiseless.any():
            return np.zeros(len(x), bool)
        face = scales.m[:, None]
        past_a_face = np.stack([x < -face, x > face], axis=-1)
        return (past_a_face & self._has_end).any(axis=(1, 2)) & noiseless
