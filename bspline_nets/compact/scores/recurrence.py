"""Diffused B-splines, by a recurrence that takes three products for each degree.

All lengths here are in cells, so the knots are the integers. For a function f and a standard normal Z, write

    D = E f(u + tau Z)    and    Q = tau dD/du.

D is the diffused f, and Q is its slope in units of the noise. Let D_j and Q_j belong to the B-spline that starts at the
knot j. At degree 0 that is the indicator of one cell. With ``z_j = (u - j) / tau``, and the normal distribution
function Phi and density phi,

    D_j = Phi(z_j) - Phi(z_(j+1)),    Q_j = phi(z_j) - phi(z_(j+1)).

De Boor's recurrence gives the B-splines of degree n from those of degree n - 1, by multiplying them with y - j. Stein's
identity, ``E[(y - j) f(y)] = (u - j) D + tau Q`` for y = u + tau Z, carries that through the diffusion:

    new D_j = ((u - j) (D_j - D_(j+1)) + tau (Q_j - Q_(j+1)) + (n + 1) D_(j+1)) / n,
    new Q_j = tau (D_j - D_(j+1)).

A B-spline may be *cut* at a knot, such as a face of the cube, beyond which it is 0. Then the cells beyond start with
D = Q = 0, and each new Q_j gains the B-spline's jump at that knot times phi there.

The recurrence subtracts nearly equal numbers once tau is wider than a cell, so it is used only up to there.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ...network.parts import part
from ...splines.basis import bernstein_pieces
from ..algebra.approximation import smooth_known
from ..algebra.arithmetic import dot, multiply
from ..algebra.expression import Expression, stack
from ..algebra.piecewise_linear import clamp, limited
from .clock import MARGIN

_NORMAL_PEAK = 0.4  # This rounds up phi(0) = 0.399.
_COARSEST_TAIL = 1e-3  # However large eps is, the normal density is followed down to this, at 3.5 deviations.
_MOST_Q = 0.5  # Q = E[Z f(u + tau Z)] with 0 <= f <= 1, so |Q| <= phi(0). The rest is room for errors.


class Knots(NamedTuple):
    """How u stands to each of some knots j: the offset u - j, and Phi and phi at ``(u - j) / tau``."""

    offset: Expression
    cdf: Expression
    pdf: Expression


class Diffused(NamedTuple):
    """Diffused functions D, and their slopes Q = tau dD/du."""

    D: Expression
    Q: Expression


class Cut(NamedTuple):
    """A knot at which the B-splines are cut off."""

    entry: int  # This is its place among the knots.
    sign: int  # It is 1 if the B-splines start there, and -1 if they end.
    pdf: Expression  # This is phi at that knot.


def deviations(eps: float) -> float:
    """Find the number of deviations at which the normal density has fallen to eps."""
    return math.sqrt(2 * math.log(_NORMAL_PEAK / min(eps, _COARSEST_TAIL)))


def reach(width: float, eps: float) -> int:
    """Count the cells past its support after which a B-spline is below eps, under noise of up to ``width`` cells."""
    return math.ceil(deviations(eps) * width * math.exp(2 * MARGIN))


def amplification(degree: int, cells: float) -> float:
    """Estimate by how much this many steps of the recurrence raise an error, this many cells from a B-spline.

    Step n multiplies two errors by about u - j each, and divides by n.
    """
    return (2 * cells + degree) ** degree / math.factorial(degree)


def following(count: int) -> np.ndarray:
    """List the entry that follows each of ``count`` entries. The first follows the last, as residues do."""
    return np.roll(np.arange(count), -1)


@part("normal distribution")
def normal_at_knots(
    offset: Expression,
    distance: Expression,
    inverse_tau: Expression,
    z_error: float,
    eps: float,
    layer_price: float = 0,
) -> Knots:
    """Evaluate Phi and phi at ``z = offset / tau``, to within eps, for a z that is off by about ``z_error``.

    Both are fitted at |z| only, which halves their table. For that, ``distance`` must be |offset|, or else so large
    that phi is negligible.
    """

    def tail_and_density(z: np.ndarray) -> np.ndarray:
        return np.column_stack([special.ndtr(-z), np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)])

    def tolerance(z: np.ndarray) -> np.ndarray:
        # The error in z already moves the tail by about this much, so a closer fit would be wasted.
        return np.maximum(eps, z_error * special.ndtr(-z))

    most_z = deviations(eps)
    distance = clamp(distance, 0, most_z / float(inverse_tau.lo))
    z = clamp(multiply(distance, inverse_tau, z_error), 0, most_z)
    fitted = smooth_known(tail_and_density, z, tolerance, layer_price=layer_price)
    tail, density = fitted[..., 0], fitted[..., 1]

    # Phi = 1/2 + sign(offset) (1/2 - tail). The steep line is never nearer to 0 than 1/2 - tail is. So limiting it to
    # that size gives the sign, without a product.
    steep_line = clamp(offset * inverse_tau.bound, -1, 1)
    from_half = limited(steep_line, (0.5 - tail).relu())
    cdf = (0.5 + from_half).within(0, 1).hold()
    return Knots(offset, cdf, density.hold())


@part("recurrence")
def de_boor(
    cells: Diffused, offset: Expression, tau: Expression, cuts: Sequence[Cut], degree: int, eps: float
) -> Diffused:
    """Raise diffused B-splines from degree 0 to ``degree``, by the module's recurrence.

    Entry i of ``cells``, of ``offset`` and of the result belongs to the same knot, and the next knot is the `following`
    entry. The products add about eps to the error.
    """
    count = len(offset)
    after = following(count)
    D, Q = cells
    for n in range(1, degree + 1):
        D, Q = _held(D, Q)
        D_drop = (D - D[after]).hold()
        Q_drop = (Q - Q[after]).within(-2 * _MOST_Q, 2 * _MOST_Q)

        # Each step has an equal share of eps, after the later steps have amplified its error.
        error = eps / amplification(degree - n, offset.bound - degree) / degree
        D = dot(stack([offset, tau]), stack([D_drop, Q_drop]), error, plus=(n + 1) * D[after]) / n
        Q = multiply(tau, D_drop, error)

        # These are the B-spline's values at 0, 1, 2, ...
        heights = np.pad(bernstein_pieces(n)[:, 0], (0, count))
        for cut in cuts:
            cells_to_cut = (cut.entry - np.arange(count)) % count
            jumps = cut.sign * heights[cells_to_cut]
            Q = Q + cut.pdf * jumps
    return _held(D, Q)


def _held(D: Expression, Q: Expression) -> Diffused:
    """Hold both in neurons, with their true ranges, which keep the next products small."""
    return Diffused(D.within(0, 1).hold(), Q.within(-_MOST_Q, _MOST_Q).hold())
