"""Lemma B.6: write p_t as a sum of B-splines on one level, from which the diffusion can start again.

p_t is smoother than p_0, so it needs fewer terms. Theorem 3.1's network uses this for the later times.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import fft
from numpy.typing import ArrayLike

from ..costs import limits
from ..splines.basis import Patch, grid_points
from ..support.arguments import integer, point_array, real
from .spline_density import SplineDensity
from .times import ScheduleLike, schedule_until

_MOST_LEVEL = 60  # so that 2^level fits in an int64
_BYTES_A_TERM = 100  # a rough allowance for its centre, the score there, and the transforms


class Reexpansion(NamedTuple):
    """The sum over multi-indices i of ``coefficients[i] * prod_a N_degree(2**level * x[a] - first - i[a])``.

    Attributes
    ----------
    level, degree
        Those of all the B-splines.
    first
        The least shift along each axis.
    coefficients
        An array with d axes of equal length. Some entries may be negative.
    """

    level: int
    degree: int
    first: int
    coefficients: np.ndarray

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """Evaluate the sum at the points (n, d), and return (n,) values."""
        from scipy.interpolate import NdBSpline  # slow to import

        l = self.degree
        d = self.coefficients.ndim
        # SciPy extrapolates past its inner knots. With this padding the sum is 0 at them, so x can be clipped there.
        padding = l + 1
        padded = np.pad(self.coefficients, padding)
        knots = (self.first - padding + np.arange(len(padded) + l + 1)) / 2**self.level
        clipped = np.clip(point_array(x, d), knots[l], knots[-l - 1])
        return NdBSpline((knots,) * d, padded, l)(clipped)


class Restart(NamedTuple):
    """The re-expansion from which Lemma B.7's network starts the diffusion again.

    Attributes
    ----------
    patch, degree
        The lemma's f_N'. With printed constants the coefficients are exact rationals, and otherwise float64.
    t_star
        The time whose density it stands for.
    tolerance
        The error that it was measured to meet. With printed constants that is in L2 at t*. With least constants it is
        at every point, in p_t and in sigma times its gradient, at the times that the network serves.
    """

    patch: Patch
    degree: int
    t_star: float
    tolerance: float


def reexpand(
    density: SplineDensity, t: float, level: int, degree: int, radius: float, schedule: ScheduleLike = None
) -> Reexpansion:
    """Write p_t on [-radius, radius]^d in B-splines of the spacing h = 2^-level (Lemma B.6).

    The samples of p_t at the B-splines' centres are divided, in frequency, by the B-spline's own transform
    ``sinc^(degree + 1)``. The sum then has p_t's spectrum below pi / h. What is left is of order
    (h / sigma_t)^(degree + 1), and lies at higher frequencies, so that further diffusion removes it exponentially.

    The spacing must be well below sigma_t, the more so the higher the degree. On a coarser grid the division magnifies
    the samples by up to (pi / 2)^(degree + 1), and the sum is no approximation. `paper.score` chooses a grid, and
    measures the result.

    Parameters
    ----------
    density
        The law p_0.
    t
        A positive time.
    level
        The B-splines' level, from 0 to 60.
    degree
        Their degree, which need not be the density's.
    radius
        Half of the side of the region to cover. The samples are taken to be periodic, so p_t should be negligible
        at its faces.
    schedule
        A `Schedule`, its name, or its beta as a number or a formula. The default is beta = 1.

    Returns
    -------
    Reexpansion
        A record with ``level``, ``degree``, the least shift ``first``, and ``coefficients``, of which there are
        ``2 ceil(radius / h)`` along each axis. Calling it on points (n, d) gives the sum's values (n,).

    Raises
    ------
    ValueError
        If an argument is out of its range, or the schedule is not valid.
    TooCostly
        If the coefficients would take more than ``limits.memory``.

    Examples
    --------
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> again = reexpand(uniform, t=0.05, level=4, degree=5, radius=3)
    >>> bool(abs(again([[0.9]]) - uniform.pdf([[0.9]], 0.05)) < 1e-8)
    True
    """
    level = integer("level", level, 0, _MOST_LEVEL)
    degree = integer("degree", degree, 0)
    d = density.d
    count = 2 * math.ceil(real("radius", radius, 0) * 2**level)
    limits.check_memory(_BYTES_A_TERM * count**d, "this re-expansion", "ask for a lower level")

    first = -((count + degree) // 2)  # so that the centres lie evenly about 0
    centres = (first + np.arange(count) + (degree + 1) / 2) / 2**level
    t = real("t", t, 0)
    samples = density.pdf(grid_points([centres] * d), t, schedule_until(schedule, t))

    transform = np.sinc(fft.rfftfreq(count)) ** (degree + 1)
    coefficients = samples.reshape((count,) * d)
    for _ in range(d):
        # Divide along the last axis, and then move it to the front. After d rounds, the axes are back in order.
        divided = fft.irfft(fft.rfft(coefficients) / transform, count)
        coefficients = np.moveaxis(divided, -1, 0)
    return Reexpansion(level, degree, first, coefficients)
