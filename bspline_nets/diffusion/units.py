"""Write a law in other coordinates, so that it can be compared with a fitted model's score.

A model adds its noise on its own cube, and any other density in its data's units. These are different processes. So
before their scores are compared, one law is moved to the other's coordinates, and is diffused there.

That is exact for any density if all lengths change by one factor, because the noise then stays round. It is also exact
for normal laws under any change, because they stay normal, and for a spline whose box is only stretched.
"""

import math

import numpy as np

from .cut_mixture import Components, CutMixture
from .density import Density, checked_denoise, checked_diffuse, checked_tail_masses
from .frame import Frame
from .mixture import GaussianMixture
from .parts import parts_of
from .predictions import Denoised
from .rotated import RotatedDensity
from .scales import Scales
from .spline_density import SplineDensity

_ROUNDING = 1e-12  # two stretches that differ by this share count as equal


def converted(density: Density, source: Frame | None, destination: Frame | None) -> Density:
    """Move a law from the cube of one frame to the cube of another. None stands for the data's own units."""
    start = source or _unit_frame(density.d)
    end = destination or _unit_frame(density.d)
    if all(map(np.array_equal, start, end, strict=True)):
        return density

    # A point z goes to matrix @ z + shift.
    matrix = end.rotation.T @ start.rotation * start.half_width / end.half_width[:, None]
    shift = end.to_cube(start.from_cube(np.zeros(density.d)))
    stretches = np.linalg.svdvals(matrix)
    if np.ptp(stretches) <= _ROUNDING * stretches.max():
        factor = float(stretches.max())
        return Rescaled(RotatedDensity(density, matrix / factor), factor, shift)

    factors = np.diag(matrix)
    is_along_axes = (factors > 0).all() and np.abs(
        matrix - np.diag(factors)
    ).max() <= _ROUNDING * factors.min()
    if is_along_axes and isinstance(density, SplineDensity):
        return density.on_box(factors[:, None] * density.box + shift[:, None])

    normals = _uncut_normals(density)
    if normals is None:
        raise ValueError(
            "a fitted model adds its noise on its own cube, which stretches each column by a different factor, and "
            "the other law has no exact score under that noise; compare their draws with sample_errors, or fit with "
            "a support of one width for all columns"
        )
    return CutMixture(_stretched(normals, matrix, shift))


class Rescaled(Density):
    """The law of ``factor z + shift``, for z from ``base`` and a positive factor."""

    def __init__(self, base: Density, factor: float, shift: np.ndarray) -> None:
        self.base = base
        self.d = base.d
        self.factor = factor
        self.shift = shift

    @property
    def support_dimension(self) -> int:
        """That of the base."""
        return self.base.support_dimension

    @property
    def finest_scale(self) -> float:
        """The base's finest scale, in the new units."""
        return self.factor * self.base.finest_scale

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw from the base, and move the points."""
        return self.factor * self.base.draw(n, rng) + self.shift

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Diffuse the base, by a noise that is measured in its units."""
        log_p, score = checked_diffuse(self.base, *self._for_base(x, scales))
        return log_p - self.d * math.log(self.factor), score / self.factor

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Convert the base's score and x0."""
        score, x0 = checked_denoise(self.base, *self._for_base(x, scales))
        return Denoised(score / self.factor, self.factor * x0 + self.shift)

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Ask the base, since no change of units moves any mass."""
        return checked_tail_masses(self.base, *self._for_base(x, scales))

    def _for_base(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, Scales]:
        """Convert diffused points and their scales to the base's units."""
        z = (x - scales.m[:, None] * self.shift) / self.factor
        return z, scales._replace(sigma=scales.sigma / self.factor)


def _unit_frame(d: int) -> Frame:
    return Frame(rotation=np.eye(d), centre=np.zeros(d), half_width=np.ones(d))


def _uncut_normals(density: Density) -> Components | None:
    """Return the components of a density that consists of whole normal laws, or None for any other."""
    if isinstance(density, GaussianMixture):
        return components_of(density)
    parts = parts_of(density)
    if parts.normals is None or parts.spline is not None or parts.A is not None:
        return None
    normals = parts.normals.components
    return None if np.isfinite([normals.lower, normals.upper]).any() else normals


def components_of(mixture: GaussianMixture) -> Components:
    """Write a mixture's components that have any weight as general normal laws."""
    used = mixture.weights > 0
    centres = mixture.means[used]
    deviations = np.sqrt(mixture.variances[used, None]) * np.ones(mixture.d)
    axes = np.tile(np.eye(mixture.d), (len(centres), 1, 1))
    no_end = np.full(centres.shape, np.inf)
    return Components(mixture.weights[used], axes, centres, deviations, -no_end, no_end)


def _stretched(normals: Components, matrix: np.ndarray, shift: np.ndarray) -> Components:
    """Map whole normal laws. The singular vectors of each one's new covariance factor are its new axes."""
    means = np.einsum("kab,kb->ka", normals.axes, normals.centres) @ matrix.T + shift
    axes, deviations, _ = np.linalg.svd(matrix @ (normals.axes * normals.deviations[:, None, :]))
    return normals._replace(axes=axes, centres=np.einsum("ka,kab->kb", means, axes), deviations=deviations)
