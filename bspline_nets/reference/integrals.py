"""The paper's Gaussian integrals: (31), (32), (36) and Lemma F.9's.

``beta`` is a vectorised function of time, and ``N(x; m y, sigma^2)`` is the density of X_t at x given y.
Times must be positive. A NaN in ``x`` or ``t`` gives NaN in that row.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from .estimate import Array, Estimate, product
from .scales import Beta, integral
from .window import Pieces, gaussian_integrals


def diffused_bspline(
    k: int | Sequence[int], j: Sequence[int], l: int, x: ArrayLike, t: ArrayLike, beta: Beta, box: float = 1.0
) -> Estimate:
    """The tensor-product diffused B-spline: E1 of (31), then the d entries of E2 of (32).

    E1 integrates ``M(y) N(x; m y, sigma^2)`` over ``[-box, box]^d``, where M is the product over axes of
    ``N_l(2^k y_i - j_i)`` and N_l is the cardinal B-spline of degree l on ``[0, l + 1]``. E2 has the further
    factor ``(x - m y) / sigma``. ``k`` is one level or one per axis, ``x`` is (n, d) and ``t`` is (n,).
    The result is (n, 1 + d).

    Examples
    --------
    >>> diffused_bspline(0, (0,), 0, [[0.0]], [1e-12], np.ones_like).value.round(6)
    array([[ 0.5     , -0.398942]])
    """
    _check_order("the degree l", l)
    if not box > 0:
        raise ValueError(f"box is the cube's half-width, so it must be positive, but got {box}")
    if np.ndim(j) != 1 or np.shape(k) not in ((), np.shape(j)):
        raise ValueError(f"j needs one integer per axis, and k one in all or per axis, but got {j=} and {k=}")
    points, elapsed = _inputs(x, t, beta, (len(j),))
    axes = [
        gaussian_integrals(_bspline(level, shift, l, box), (0, 1), column, elapsed)
        for level, shift, column in zip(np.broadcast_to(k, len(j)), j, points.T, strict=True)
    ]
    # Output 1 + a takes the first moment along axis a, and the plain integral along the others.
    moments = np.eye(len(j), 1 + len(j), 1, dtype=int)
    return product(Estimate(v[:, row], e[:, row]) for (v, e), row in zip(axes, moments, strict=True))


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
    """Lemma B.2's two integrals: (36), then the same with the factor ``(x - m y) / sigma``.

    (36) integrates ``(2^k y - j)^l N(x; m y, sigma^2)`` over the y with ``lo <= 2^k y <= hi`` and
    ``|x - m y| <= cutoff * sigma``. ``x`` and ``t`` are (n,), and the result is (n, 2).

    Examples
    --------
    >>> diffused_power(1, 0, 0, 2, 2, [0.75], [1e-12], np.ones_like).value.round(4)
    array([[ 2.25, -0.  ]])
    """
    _check_order("the degree l", l)
    if not lo <= hi:
        raise ValueError(f"the interval needs lo <= hi, but got lo = {lo} and hi = {hi}")
    points, elapsed = _inputs(x, t, beta, (), cutoff)
    scale = 2.0**k
    power = Pieces(np.array([lo, hi]) / scale, np.array([j / scale]), np.eye(1, l + 1, l), scale)
    return gaussian_integrals(power, (0, 1), points, elapsed, cutoff)


def gaussian_moment(
    powers: Sequence[int], x: ArrayLike, t: ArrayLike, beta: Beta, cutoff: float = math.inf
) -> Estimate:
    """Lemma F.9's integral, for f the indicator of ``[-1, 1]^d``.

    Integrates the product of ``((m y_i - x_i) / sigma)^powers[i]`` against ``N(x; m y, sigma^2)``, over the
    y in the cube with every ``|x_i - m y_i| <= cutoff * sigma``. ``x`` is (n, d); ``t`` and the result are (n,).

    Examples
    --------
    >>> gaussian_moment((4, 0), [[0.0, 1.0]], [1e-12], np.ones_like).value.round(4)
    array([1.5])
    """
    for power in powers:
        _check_order("a power", power)
    points, elapsed = _inputs(x, t, beta, (len(powers),), cutoff)
    cube = Pieces(np.array([-1.0, 1.0]), np.zeros(1), np.ones((1, 1)), 1.0)
    value, error = product(
        gaussian_integrals(cube, (power,), column, elapsed, cutoff)
        for power, column in zip(powers, points.T, strict=True)
    )
    return Estimate((-1) ** sum(powers) * value[:, 0], error[:, 0])


def _check_order(name: str, order: int) -> None:
    if not isinstance(order, Integral) or order < 0:
        raise ValueError(f"{name} must be an integer of at least 0, but got {order!r}")


def _inputs(
    x: ArrayLike, t: ArrayLike, beta: Beta, axes: tuple[int, ...], cutoff: float = math.inf
) -> tuple[Array, Estimate]:
    """The points, checked against the shape ``(n, *axes)``, and the integral of beta at their times."""
    if 0 in axes:
        raise ValueError("the dimension d must be at least 1; give one index or power per axis")
    if not cutoff >= 0:
        raise ValueError(f"cutoff counts deviations, so it must be at least 0, but got {cutoff}")
    points, elapsed = np.asarray(x, dtype=np.float64), integral(beta, t)
    expected = (len(elapsed.value), *axes)
    if points.shape != expected:
        raise ValueError(f"x must have shape {expected}, with one point per time, but has {points.shape}")
    if (elapsed.value == 0).any():
        raise ValueError("sigma_t is 0 at one of the times, so there is no density; use t > 0")
    return points, elapsed


def _bspline(k: int, j: int, l: int, box: float) -> Pieces:
    """``N_l(2^k y - j)`` on ``[-box, box]``; pieces outside it shrink to a point."""
    scale = 2.0**k
    knots = (j + np.arange(l + 2)) / scale
    return Pieces(np.clip(knots, -box, box), knots[:-1], cardinal_pieces(l).astype(np.float64), scale)


@cache
def cardinal_pieces(l: int) -> np.ndarray:
    """Row p holds the exact coefficients of ``N_l(p + u)`` in u, by Cox and de Boor's recurrence."""
    if l == 0:
        return np.array([[Fraction(1)]])
    rows = np.full((l + 1, l + 1), Fraction(0))
    for p, row in enumerate(cardinal_pieces(l - 1)):
        rows[p] += np.convolve(row, [p, 1]) / l
        rows[p + 1] += np.convolve(row, [l - p, -1]) / l
    return rows
