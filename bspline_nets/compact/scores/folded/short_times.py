"""One patch's share of the sums p and tau grad p, while the noise is at most about a cell wide.

The patch is ``sum_j c_j prod_a N(u_a - j_a)`` inside a box and 0 outside it, where N is the cardinal B-spline and u is
v in cells. The noise acts on each axis alone, so its share of p is

    sum_j c_j prod_a D(u_a - j_a),

where D is the diffused N. For tau times the slope along an axis, that axis has Q = tau D' in place of D.

Along each axis, a `Fold` picks the P knots around u, and `recurrence` gives D and Q for the B-splines that start at
them. `coefficients` reads the c_j that belong to those, and `contract` adds everything up.
"""

import math

import numpy as np

from ....network.parts import part
from ....splines.basis import Patch
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp, limited, magnitude, minimum
from ..clock import Clock
from ..recurrence import Cut, Diffused, Knots, amplification, de_boor, following, normal_at_knots, reach
from .bands import Layout, direct_period
from .extents import heights_of
from .folding import Copies, Fold, coefficients, contract

# `amplification` counts every knot. But Phi and phi are constant at the knots that the noise does not reach, and there
# the recurrence's differences are exactly 0. The errors may be up to this many times as large for that.
_MOST_SLACK = 32
_FINEST_START = 2e-15  # This is about ten of float64's steps at 1. More accuracy would be lost to rounding.

# An error in z = (u - j) / tau acts as if the knot j had moved a little. That changes the sums by a relative amount, so
# z needs a share of the clock's relative accuracy, and not the far finer accuracy of Phi. Each knot moves on its own,
# and the recurrence takes differences, so the share is small. The divisor is a margin and is not derived. A larger one
# makes each knot's product deeper.
_Z_ERROR_DIVISOR = 20

# The gate of a cell changes from 0 to 1 over a quarter of a block, midway between two integers. So it is exactly 0 or
# 1 even if the block is rounded.
_GATE_SLOPE = 4


@part("short times")
def patch_sums(layout: Layout, patch: Patch, v: Expression, clock: Clock, eps: float) -> Expression:
    """Compute one patch's share of p and of tau grad p, of shape (1 + d,).

    The absolute error is about eps while tau is at most the layout's ``width`` in cells. At later times the result is
    meaningless, and the circuits switch it off.
    """
    d = len(v)
    degree = layout.density.degree
    placement = layout.density.placement
    sides = placement.unit / 2**patch.box.level  # These are a cell's.
    heights = heights_of(layout.density, patch)
    basis_error = eps / heights.max() / d
    cells = reach(layout.width, basis_error)
    recurrence_error = basis_error * _slack(degree, cells)
    start_error = max(recurrence_error / amplification(degree, cells), _FINEST_START)
    z_error = max(clock.eps / _Z_ERROR_DIVISOR, start_error)
    noises = {side: clock.in_cells(side, layout.direct_until(patch), start_error) for side in set(sides)}

    # A fold needs u >= 0. So cells are counted from an origin that no B-spline reaches, and u stops at a like place
    # after the last B-spline.
    clearance = cells + 1
    origin = patch.shifts.min(axis=0) - clearance
    indices = patch.shifts - origin
    last_u = indices.max(axis=0) + degree + 1 + clearance
    box_lo = patch.box.lo - origin
    box_hi = patch.box.hi - origin

    folds = []
    axes = []
    for a in range(d):
        tau, inverse_tau = noises[sides[a]]
        u = clamp((v[a] - placement.origin[a]) / sides[a] - origin[a], 0, last_u[a])
        fold = Fold(u, direct_period(degree, cells), bottom=-clearance)
        knots = normal_at_knots(
            fold.offset, fold.distance, inverse_tau, z_error, start_error, clock.layer_price / d
        )
        gate = _in_box(fold, box_lo[a], box_hi[a])
        cuts = _box_ends(u, knots, box_lo[a], box_hi[a], clearance)
        D, Q = de_boor(_degree_zero(knots, gate), fold.offset, tau, cuts, degree, recurrence_error)
        folds.append(fold)
        axes.append(Copies(values=D, slopes=Q))
    return contract(coefficients(folds, indices, heights).hold(), axes, eps)


def _slack(degree: int, cells: int) -> float:
    """Find by how much `amplification` overstates what becomes of an error at a knot up to this many cells away.

    A B-spline is a sum of truncated powers ``binomial(degree + 1, i) (u - i)^degree / degree!``, of either sign.
    The error in Phi at the knot i is multiplied by one of them.
    """
    largest_power = math.comb(degree + 1, (degree + 1) // 2) * cells**degree / math.factorial(degree)
    return min(amplification(degree, cells) / max(largest_power, 1), _MOST_SLACK)


def _in_box(fold: Fold, lo: int, hi: int) -> Expression:
    """Give each copy a gate, which is 1 if the cell j that it serves has lo <= j < hi, and 0 if not."""
    residues = np.arange(fold.period)
    first_block = np.ceil((lo - residues) / fold.period)
    last_block = (hi - 1 - residues) // fold.period
    blocks_to_spare = minimum(fold.block - first_block, last_block - fold.block)  # It is at most -1 outside.
    at_zero = (_GATE_SLOPE + 1) / 2  # This makes the gate 1/2 at -1/2.
    return clamp(_GATE_SLOPE * blocks_to_spare + at_zero, 0, 1)


def _box_ends(u: Expression, knots: Knots, lo: int, hi: int, clearance: int) -> list[Cut]:
    """List the ends of the box that u can come near, as cuts of the B-splines."""
    cuts = []
    for end, sign in ((lo, 1), (hi, -1)):
        if -clearance < end < u.bound + clearance:
            # The end's copy serves other knots too, so its phi counts only while u is near the end.
            residue = end % len(knots.pdf)
            nearness = (clearance - magnitude(u - end)).relu()
            cuts.append(Cut(residue, sign, minimum(knots.pdf[residue], nearness).hold()))
    return cuts


def _degree_zero(knots: Knots, gate: Expression) -> Diffused:
    """Diffuse the indicator of the cell after each knot, or give 0 where the gate is 0."""
    after = following(len(gate))
    # Where the residues wrap around, a knot far to the right of u is followed by one far to its left, and one of them
    # may be running back. Their difference in Phi is then negative or 0, and the ReLU makes it 0.
    mass = (knots.cdf - knots.cdf[after]).relu()
    D = minimum(mass, gate)
    Q = limited(knots.pdf - knots.pdf[after], gate)
    return Diffused(D, Q)
