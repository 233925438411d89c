"""The paper's Gaussian integrals: (31), (32), (36) and that of Lemma F.9.

Each is a product over the axes of integrals in one dimension, which `window` computes. A NaN in ``x`` or ``t`` gives
NaN in that row.
"""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ..support.messages import brief
from .estimate import Array, Estimate, product
from .piecewise import cardinal_pieces
from .scales import Beta, Transitions, transitions
from .window import Pieces, gaussian_integrals


def diffused_bspline(
    k: int | Sequence[int], j: Sequence[int], l: int, x: ArrayLike, t: ArrayLike, beta: Beta, box: float = 1.0
) -> Estimate:
    """Compute the tensor-product diffused B-spline: E1 of (31), and E2 of (32).

    E1 integrates ``M(y) N(x; m y, sigma^2)`` over ``[-box, box]^d``, where M is the product over axes of
    ``N_l(2^k y_i - j_i)`` and N_l is the cardinal B-spline of degree l on ``[0, l + 1]``. E2 has the further
    factor ``(x - m y) / sigma``.

    Parameters
    ----------
    k
        The level, as one integer or one for each axis.
    j
        The shifts, as one integer for each of the d axes.
    l
        The degree.
    x
        The points, of shape (n, d).
    t
        A positive time for each point, of shape (n,).
    beta
        The schedule, as a vectorised function of time.
    box
        The cube's half-width.

    Returns
    -------
    Estimate
        Of shape (n, 1 + d): E1, then the d entries of E2.

    Raises
    ------
    ValueError
        If the shapes do not agree, d is 0, ``l`` is no integer of at least 0, ``box`` is not positive, a time is not
        positive or is infinite, or beta is negative or not finite.

    Examples
    --------
    >>> diffused_bspline(0, (0,), 0, [[0.0]], [1e-12], np.ones_like).value.round(6)
    array([[ 0.5     , -0.398942]])
    """
    _check_order("the degree l", l)
    if not box > 0:
        raise ValueError(f"box is the cube's half-width, so it must be positive, but got {box}")
    if np.ndim(j) != 1 or np.shape(k) not in ((), np.shape(j)):
        raise ValueError(
            "j needs one integer per axis, and k one in all or per axis, "
            f"but got j={brief(j)} and k={brief(k)}"
        )
    d = len(j)
    points, scales = _points_and_scales(x, t, beta, point_shape=(d,))

    factors = []
    for axis, level in enumerate(np.broadcast_to(k, d)):
        bspline = _bspline(level, j[axis], l, box)
        value, error = gaussian_integrals(bspline, (0, 1), points[:, axis], scales)
        # Output 1 + axis takes this axis's first moment, and all other outputs take its plain integral.
        power_of_output = np.zeros(1 + d, dtype=int)
        power_of_output[1 + axis] = 1
        factors.append(Estimate(value[:, power_of_output], error[:, power_of_output]))
    return product(factors)


def diffused_power(
    k: int,
    j: float,
    lo: float,
    hi: float,
    l: int,
    x: ArrayLike,
    t: ArrayLike,
    beta: Beta,
    cutoff: float = math.inf,
) -> Estimate:
    """Compute the two integrals of Lemma B.2.

    The first is (36). It integrates ``(2^k y - j)^l N(x; m y, sigma^2)`` over the y with ``lo <= 2^k y <= hi`` and
    ``|x - m y| <= cutoff * sigma``. The second has the further factor ``(x - m y) / sigma``.

    Parameters
    ----------
    k, j
        The level and the shift.
    lo, hi
        The ends of the interval, in units of ``2^-k``. They may be infinite.
    l
        The degree.
    x
        The points, of shape (n,).
    t
        A positive time for each point, of shape (n,).
    beta
        The schedule, as a vectorised function of time.
    cutoff
        The number of deviations at which the Gaussian is cut off.

    Returns
    -------
    Estimate
        Of shape (n, 2), with a column for each integral.

    Raises
    ------
    ValueError
        If the shapes do not agree, ``l`` is no integer of at least 0, ``lo > hi``, ``cutoff`` is negative, a time is
        not positive or is infinite, or beta is negative or not finite.

    Examples
    --------
    >>> diffused_power(1, 0, 0, 2, 2, [1.0], [1e-12], np.ones_like).value.round(4)
    array([[2.    , 1.5958]])
    """
    _check_order("the degree l", l)
    if not lo <= hi:
        raise ValueError(f"the interval needs lo <= hi, but got lo = {lo} and hi = {hi}")
    points, scales = _points_and_scales(x, t, beta, point_shape=(), cutoff=cutoff)

    scale = 2.0**k
    monomial = np.zeros((1, l + 1))
    monomial[0, l] = 1
    power = Pieces(
        knots=np.array([lo, hi]) / scale, origins=np.array([j / scale]), coefficients=monomial, scale=scale
    )
    return gaussian_integrals(power, (0, 1), points, scales, cutoff)


def gaussian_moment(
    powers: Sequence[int], x: ArrayLike, t: ArrayLike, beta: Beta, cutoff: float = math.inf
) -> Estimate:
    """Compute the integral of Lemma F.9, for f the indicator of ``[-1, 1]^d``.

    It integrates the product of ``((m y_i - x_i) / sigma)^powers[i]`` against ``N(x; m y, sigma^2)``, over the
    y in the cube with every ``|x_i - m y_i| <= cutoff * sigma``.

    Parameters
    ----------
    powers
        One exponent for each of the d axes.
    x
        The points, of shape (n, d).
    t
        A positive time for each point, of shape (n,).
    beta
        The schedule, as a vectorised function of time.
    cutoff
        The number of deviations at which the Gaussian is cut off.

    Returns
    -------
    Estimate
        Of shape (n,).

    Raises
    ------
    ValueError
        If the shapes do not agree, d is 0, a power is no integer of at least 0, ``cutoff`` is negative, a time is not
        positive or is infinite, or beta is negative or not finite.

    Examples
    --------
    >>> gaussian_moment((4, 0), [[0.0, 1.0]], [1e-12], np.ones_like).value.round(4)
    array([1.5])
    """
    for power in powers:
        _check_order("a power", power)
    points, scales = _points_and_scales(x, t, beta, point_shape=(len(powers),), cutoff=cutoff)

    indicator = Pieces(
        knots=np.array([-1.0, 1.0]), origins=np.zeros(1), coefficients=np.ones((1, 1)), scale=1.0
    )
    value, error = product(
        gaussian_integrals(indicator, (power,), column, scales, cutoff)
        for power, column in zip(powers, points.T, strict=True)
    )
    sign = (-1) ** sum(powers)  # The lemma has m y - x where `gaussian_integrals` has x - m y.
    return Estimate(sign * value[:, 0], error[:, 0])


def _check_order(name: str, order: int) -> None:
    if not isinstance(order, Integral) or order < 0:
        raise ValueError(f"{name} must be an integer of at least 0, but got {brief(order)}")


def _points_and_scales(
    x: ArrayLike, t: ArrayLike, beta: Beta, point_shape: tuple[int, ...], cutoff: float = math.inf
) -> tuple[Array, Transitions]:
    """Check the arguments that all the integrals share, and return the points and the scales at their times."""
    if 0 in point_shape:
        raise ValueError("the dimension d must be at least 1; give one index or power per axis")
    if not cutoff >= 0:
        raise ValueError(f"cutoff counts deviations, so it must be at least 0, but got {cutoff}")
    points = np.asarray(x, dtype=np.float64)
    scales = transitions(beta, t)
    sigma = scales.best.sigma
    expected = (len(sigma), *point_shape)
    if points.shape != expected:
        raise ValueError(f"x must have shape {expected}, with one point per time, but has {points.shape}")
    if (sigma == 0).any():
        raise ValueError("sigma_t is 0 at one of the times, so there is no density; use t > 0")
    return points, scales


def _bspline(k: int, j: int, l: int, box: float) -> Pieces:
    """Return ``N_l(2^k y - j)`` on ``[-box, box]``. Its pieces outside that interval shrink to a point."""
    scale = 2.0**k
    knots = (j + np.arange(l + 2)) / scale
    return Pieces(
        knots=np.clip(knots, -box, box),
        origins=knots[:-1],
        coefficients=cardinal_pieces(l).astype(np.float64),
        scale=scale,
    )
