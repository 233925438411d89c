"""How much of the data and how much noise a diffused point holds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Scales(NamedTuple):
    """The two factors in ``x_t = m x_0 + sigma z``, where z is standard normal.

    They are all that a density needs to know of the forward process. How m and sigma depend on the time and on each
    other is the business of `Schedule` alone. All three fields have one shape.

    Parameters
    ----------
    m
        The share of the data that is left.
    sigma
        The standard deviation of the noise.
    fall
        ``1 - m``. At early times m is so close to 1 that the subtraction would lose digits, which a small sigma
        magnifies.

    Examples
    --------
    >>> scales = Scales.of(m=0.5, sigma=2.0)
    >>> scales.tau, scales.fall
    (array([4.]), array([0.5]))
    """

    m: np.ndarray
    sigma: np.ndarray
    fall: np.ndarray

    @classmethod
    def of(cls, m: ArrayLike, sigma: ArrayLike) -> Scales:
        """Make scales from m and sigma alone.

        Parameters
        ----------
        m, sigma
            Each is a number or has shape (n,).

        Returns
        -------
        Scales
            Its fields have shape (1,) or (n,).

        Raises
        ------
        ValueError
            If the two shapes do not match.

        Examples
        --------
        >>> Scales.of(1, [0.1, 0.2]).m
        array([1., 1.])
        """
        m, sigma = np.array(np.broadcast_arrays(*np.atleast_1d(m, sigma)), dtype=float)
        return cls(m, sigma, 1 - m)

    @property
    def tau(self) -> np.ndarray:
        """The ratio sigma / m, which is the noise in ``x_t / m``. It grows with the time under every schedule."""
        with np.errstate(divide="ignore", over="ignore"):
            return self.sigma / self.m

    def rows(self, chosen: slice | np.ndarray) -> Scales:
        """Select the scales of some of the points.

        Parameters
        ----------
        chosen
            A slice, a mask or indices of the points.

        Returns
        -------
        Scales
            Those points' scales. Scales of shape (1,) serve all points, so they come back unchanged.

        Examples
        --------
        >>> Scales.of(1, [0.1, 0.2]).rows(slice(1, 2)).sigma
        array([0.2])
        """
        if len(self.m) == 1:
            return self
        return Scales(self.m[chosen], self.sigma[chosen], self.fall[chosen])


class Rates(NamedTuple):
    """How fast the scales change. Both fields have one shape.

    Parameters
    ----------
    m
        The derivative of m in t.
    variance
        The derivative of sigma^2 in t. That of sigma itself is infinite at t = 0 under many schedules.

    Examples
    --------
    >>> from bspline_nets import Schedule
    >>> Schedule("edm").rates([3.0])
    Rates(m=array([0.]), variance=array([6.]))
    """

    m: np.ndarray
    variance: np.ndarray
