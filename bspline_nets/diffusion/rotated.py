"""A density that is turned about the origin.

The noise looks the same in every direction, so the diffusion of Q z is that of z, turned by Q. Turning a product or a
chain makes every coordinate depend on every other, and keeps the score exact.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..support.arguments import real_array
from .density import Density, checked_tail_masses
from .embedded import EmbeddedDensity, require_density
from .scales import Scales

_ROUNDED_WITHIN = 1e-5  # a margin over what float32 leaves of Q.T @ Q - I
_EXACT_WITHIN = 1e-14  # and over what float64 does


class RotatedDensity(EmbeddedDensity):
    """The law of Q z, for z from ``base``. `Density.rotated` makes one too.

    Parameters
    ----------
    base
        The law of z, which may be any density.
    Q
        An orthogonal matrix of shape (base.d, base.d). It may also mirror. One that was rounded, as to float32, is
        replaced by the nearest orthogonal matrix.

    Raises
    ------
    ValueError
        If the base is no density, Q has the wrong shape, or Q is not orthogonal to 1e-5.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> square = SplineDensity(np.ones((2, 2)), degree=0)
    >>> diamond = RotatedDensity(square, np.array([[1, -1], [1, 1]]) / 2**0.5)
    >>> diamond.pdf([[1.4, 0.0], [0.9, 0.9]])
    array([0.25, 0.  ])
    """

    def __init__(self, base: Density, Q: ArrayLike) -> None:
        require_density(base)
        matrix = real_array("Q", Q)
        if matrix.shape != (base.d, base.d):
            raise ValueError(
                f"Q must have the shape {(base.d, base.d)}, but it has {matrix.shape}; "
                "for a matrix with more rows, use SubspaceDensity"
            )
        super().__init__(base, _unrounded(matrix), "Q")

    @property
    def Q(self) -> np.ndarray:
        """The orthogonal matrix, of shape (d, d)."""
        return self.A

    def __repr__(self) -> str:
        return f"<RotatedDensity of {self.base!r}>"

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the masses below and above points on a line, where Q is 1 or a mirror.

        Parameters
        ----------
        x
            Float64 points of shape (n, 1).
        scales
            m and sigma, of shape (1,) for all points or (n,) for each.

        Returns
        -------
        below, above : numpy.ndarray
            Each of shape (n,).
        """
        below, above = checked_tail_masses(self.base, x @ self.A, scales)
        return (below, above) if self.A.item() > 0 else (above, below)


def _unrounded(Q: np.ndarray) -> np.ndarray:
    """Replace a matrix that is orthogonal but for rounding by the nearest one that is. Leave any other as it is."""
    with np.errstate(all="ignore"):  # an entry that is huge or not finite is refused later
        defect = np.abs(Q.T @ Q - np.eye(len(Q))).max()
    if not _EXACT_WITHIN < defect <= _ROUNDED_WITHIN:
        return Q
    U, _, Vh = np.linalg.svd(Q)
    return U @ Vh
