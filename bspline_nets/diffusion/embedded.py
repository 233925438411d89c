"""A density that is placed in space by a matrix with orthonormal columns.

Such a matrix keeps lengths, and the noise looks the same in every direction. So along the columns, the diffusion of
``A z`` is that of z. Rotations and subspaces both build on this.
"""

import numpy as np

from .density import Density, checked_denoise, checked_diffuse, checked_laplacian, checked_slopes
from .predictions import Denoised
from .scales import Scales

_ORTHONORMAL_WITHIN = 1e-12  # a margin over the rounding of a QR decomposition


def require_density(base: object) -> None:
    """Refuse a base that is no `Density`."""
    if not isinstance(base, Density):
        raise ValueError(
            f"base must be a Density, but it is a {type(base).__name__}; of a fitted model, give model.density, "
            "which is its law on the cube"
        )


class EmbeddedDensity(Density):
    """The law of A z, for z from ``base``, without any noise across A's columns. A square A leaves no room for any.

    A subclass checks the shape (d, base.d) of the float64 matrix A. ``name`` is what its users call that matrix.
    """

    def __init__(self, base: Density, A: np.ndarray, name: str) -> None:
        with np.errstate(all="ignore"):  # an entry that is huge or not finite is refused below
            defect = np.abs(A.T @ A - np.eye(base.d)).max()
        if not defect <= _ORTHONORMAL_WITHIN:
            raise ValueError(
                f"{name}.T @ {name} is off the identity by {defect:.3g}; orthonormalise {name} with numpy.linalg.qr"
            )
        self.base = base
        self.A = A.copy()
        self.d = len(A)

    @property
    def support_dimension(self) -> int:
        """The dimension of the least subspace that holds the base."""
        return self.base.support_dimension

    @property
    def finest_scale(self) -> float:
        """The base's finest scale, since A keeps lengths."""
        return self.base.finest_scale

    def logpdf_along_support(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the base's log-density (n,) within its support, at the points' coordinates along A."""
        return self.base.logpdf_along_support(x @ self.A)

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the base's log-density (n,) at the points' coordinates along A, and its gradient (n, d)."""
        log_p, score = checked_diffuse(self.base, x @ self.A, scales)
        return log_p, score @ self.A.T

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw from the base, and place the points (n, d)."""
        return self.base.draw(n, rng) @ self.A.T

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Place the base's score and x0."""
        return self._placed(checked_denoise(self.base, x @ self.A, scales))

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Place the base's derivatives along v's coordinates."""
        return self._placed(checked_slopes(self.base, x @ self.A, scales, v @ self.A))

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the base's Laplacian (n,), which no rotation changes."""
        return checked_laplacian(self.base, x @ self.A, scales)

    def _placed(self, along: Denoised) -> Denoised:
        return Denoised(along.score @ self.A.T, along.x0 @ self.A.T)
