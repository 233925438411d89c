r"""Folding: evaluate a long sum of shifted functions with only a few sub-networks.

The task is to compute ``sum_j c_j g(u - j)`` over thousands of indices j, where g is a bump such as a diffused B-spline
or a Gaussian. The paper builds one sub-network for each j. But at any u, fewer than P neighbouring bumps are far from
zero. So the bumps 0, P, 2P, ... are never needed together, and one *copy* of g's sub-network can serve them all.
Another copy serves 1, P + 1, 2P + 1, ..., and so on. That makes P copies, however long the sum is.

P is the *period*. Write each index as ``j = r + P * block``. The *residue* r says which copy serves j, and the *block*
says which of that copy's bumps it is. Copy r needs two numbers about its bump that is near u:

- The *offset* u - j, at which it evaluates g. As a function of u this is a sawtooth, which `Fold` builds.
- The coefficient c_j. `coefficients` reads it from a table, at the block.

`contract` then multiplies the copies by their coefficients, and adds them up.

**An example.** Let g be negligible outside (-2, 2), and take P = 5. This is what copy 0 sees:

    u           0   1   2   3   4   5   6   7   8   9   10  11  12

            2           *                   *                   *
            1       *    \              *    \              *
    offset  0   *         \         *         \         *
           -1              \    *              \    *
           -2               *                   *

    serves      - j = 0 |   |---- j = 5 ----|   |---- j = 10 ---|
    block       0   0   0   1   1   1   1   1   2   2   2   2   2
    distance    0   1   2   2   1   0   1   2   2   1   0   1   2

A ReLU network is continuous, so the sawtooth cannot jump from 2 to -2. It *runs back* over one unit of u, which is why
P is one more than the width of g. Meanwhile the offset passes through 0 and the block is no integer, so both are
meaningless. The copy is kept silent by a third value, the *distance*. It is |offset| while the sawtooth rises, but it
stays at 2 while the sawtooth runs back. A copy that evaluates g at the distance gives next to 0 there, and so it does
not matter what the table gives. `short_times` also takes differences between neighbouring copies, and says there how
those are kept silent.

Copy r sees the same picture, moved r to the right. At u = 6.25, copies 0 to 3 serve j = 5, 6, 7 and 8. Copy 4 is
running back, on its way from j = 4 to j = 9:

>>> from bspline_nets.compact import Builder
>>> builder = Builder((0, 1000))
>>> fold = Fold(builder.inputs[0], period=5, bottom=-2)
>>> offset, block, distance = builder.network(fold.offset, fold.block, fold.distance)([[6.25]]).reshape(3, 5)
>>> offset.round(6).tolist()
[1.25, 0.25, -0.75, -1.75, 1.0]
>>> block.round(6).tolist()
[1.0, 1.0, 1.0, 1.0, 0.25]
>>> distance.round(6).tolist()
[1.25, 0.25, 0.75, 1.75, 2.0]

So the whole sum is ``c_5 g(1.25) + c_6 g(0.25) + c_7 g(0.75) + c_8 g(1.75) + (anything) g(2)``, for an even g.

**Groups.** Neighbouring copies may form a *group*, whose members run back together. They then share one sawtooth, one
block and the hinges of one table. The price is a longer period, since a group must wait for its last member.

**The cost.** For N bumps, each sawtooth takes log2(N / P) layers of two neurons. Only the tables grow in proportion to
N: by about three weights for each coefficient, or by little over one in groups. In d dimensions a bump is a product
of one bump along each axis. Each axis is folded alone, which takes d P copies, and each of the P^d tuples of residues
has a table.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....costs import TooCostly
from ....network.parts import part
from ....splines.basis import distinct
from ...algebra.arithmetic import dot
from ...algebra.expression import Expression, concatenate
from ...algebra.piecewise_linear import magnitude, maximum, minimum
from .lookup import lookup

FADE = 1 / 4  # `Fold.is_running_back` changes over this distance. It is a choice.

_LEAST_BLOCK = -2  # Near u = 0, the high residues serve negative indices, which have no coefficients.
_MOST_BLOCKS = 2**36  # A table's index must be close to an integer. Up to here, float64 resolves it to 2^-16.
_SUM_MARGIN = 1.001  # The bumps are approximate, so they may add up to a little over 1. This is a margin.


class Fold:
    """The P sawtooth waves of one coordinate. `offset`, `block` and `distance` have an entry for each group.

    Parameters
    ----------
    u
        One value, in units of the bumps' spacing. It is at least 0, and has a finite range.
    period
        The number P of copies.
    bottom
        The least offset, which is negative. The sawtooth rises from there to its top, ``bottom + P - 1``.
    group
        A divisor of P. Only one residue in this many gets a sawtooth, which the next ``group - 1`` copies share.

    Attributes
    ----------
    offset : Expression
        It is u - j for the index j that the copy serves, except while it runs back.

    Notes
    -----
    ReLUs make triangle waves cheaply, so the sawtooth is put together from two of them. Let the phase s in [0, P) be
    ``u - r - bottom`` modulo P. The sawtooth's bottom is at s = 0, and its top at s = P - 1. One wave measures how far
    s is from the nearest bottom, and the other how far from the nearest top. Each row here is linear between columns:

        s               0    P/2 - 1    P/2      P - 1    P
        from_bottom     0    P/2 - 1    P/2      1        0
        from_top        1    P/2        P/2 - 1  0        1
        from_corners    1    P - 1      P - 1    1        1      the sum of the two waves
        second_half     0    0          1        1        0      half of their difference, plus 1/2
        correction      0    0          0        P - 2    0      min(P - 1 - from_corners, (P - 2) second_half)
        rise            0    P/2 - 1    P/2      P - 1    0      from_bottom + correction

    So ``rise`` equals s up to the top, and then runs back to 0. The offset is ``rise + bottom``.
    """

    @part("folding")
    def __init__(self, u: Expression, period: int, bottom: float, group: int = 1) -> None:
        self.period = period
        self.group = group
        self.bottom = bottom
        self._u = u.hold()
        self._residues = np.arange(0, period, group)

        unwrapped_phase = self._u - (self._residues + bottom) + period  # The added period keeps it positive.
        from_bottom = _triangle_wave(unwrapped_phase, period)
        # A copy is at its top just when the one before it is at its bottom. Without groups, that wave is at hand.
        from_top = (
            from_bottom[self._residues - 1] if group == 1 else _triangle_wave(unwrapped_phase + 1, period)
        )

        self._from_corners = (from_bottom + from_top).within(1, period - 1)
        second_half = (from_bottom - from_top + 1) / 2
        correction = minimum(period - 1 - self._from_corners, (period - 2) * second_half)
        rise = (from_bottom + correction).within(0, period - 1, replace=True)
        self.offset = (rise + bottom).hold()

    @cached_property
    def block(self) -> Expression:
        """The integer (j - r) / P. It climbs to the next integer while the sawtooth runs back."""
        block = (self._u - self._residues - self.offset) / self.period
        most = self._u.bound / self.period + 1
        return block.within(_LEAST_BLOCK, most, replace=True).hold()

    @cached_property
    def distance(self) -> Expression:
        """|offset|, but at least the lesser of |bottom| and the top while the sawtooth runs back."""
        top = self.bottom + self.period - 1
        nearer_end, farther_end = sorted([-self.bottom, top])
        # This equals nearer_end during the run back, where from_corners is 1. Elsewhere it is below |offset|.
        plateau = nearer_end * (2 - self._from_corners)
        return maximum(magnitude(self.offset), plateau).within(0, farther_end)

    @cached_property
    def is_running_back(self) -> Expression:
        """1 while the sawtooth runs back, and 0 from `FADE` before and after that."""
        # from_corners is 1 during the run back, and grows by 2 for each unit away from it.
        return (1 - (self._from_corners - 1) / (2 * FADE)).relu()


def _triangle_wave(x: Expression, period: int) -> Expression:
    """Measure the distance from each entry x >= 0 to the nearest multiple of the period.

    Each layer reflects the upper half of x's range onto the lower half, as one folds a strip of paper. Each crease is
    at a multiple of half the period, so the distance does not change. In the end the range is [0, period / 2].
    """
    most_doublings = math.ceil(math.log2(x.bound / period))
    for doublings in range(most_doublings, -1, -1):
        crease = period * 2.0**doublings / 2
        x = x.relu() - 2 * (x - crease).relu()
    return x.within(0, period / 2, replace=True).hold()


@part("coefficients")
def coefficients(folds: Sequence[Fold], indices: np.ndarray, values: np.ndarray) -> Expression:
    """Look up, for each tuple of residues, the coefficient of the bump that those copies serve.

    Parameters
    ----------
    folds
        One for each of the d axes, all with the same period P and the same groups.
    indices
        The bumps' indices j, of shape (n, d). None is negative.
    values
        Their coefficients, of shape (n,). None is negative. A bump that is not listed has the coefficient 0.

    Returns
    -------
    Expression
        Of shape (P,) * d. Where a sawtooth runs back, an entry is anywhere between 0 and its table's largest value.
    """
    d = len(folds)
    period = folds[0].period
    group = folds[0].group

    # A table has one input. So the d blocks are flattened into one integer, as an array's indices are in C order.
    block_counts = [int(fold.block.hi.max()) - _LEAST_BLOCK + 1 for fold in folds]
    if math.prod(block_counts) > _MOST_BLOCKS:
        raise TooCostly("the density's finest features are too many cells apart for one table; raise t_min")
    strides = np.array([math.prod(block_counts[axis + 1 :]) for axis in range(d)])
    steps = [along(axis, d, fold.block * strides[axis]) for axis, fold in enumerate(folds)]
    flat_block = sum(steps[1:], start=steps[0])

    # A bump's groups choose its table, its blocks the row of that table, and its places in the groups the column.
    blocks, residues = np.divmod(indices, period)
    groups, members = np.divmod(residues, group)
    tables = np.ravel_multi_index(tuple(groups.T), flat_block.shape)
    keys, row_of_bump = distinct(np.column_stack([tables, blocks @ strides]))
    rows = np.zeros((len(keys), group**d))
    rows[row_of_bump, np.ravel_multi_index(tuple(members.T), (group,) * d)] = values
    found = lookup(flat_block, keys[:, 0], keys[:, 1], rows).reshape(*flat_block.shape, *(group,) * d)

    group_of, member_of = np.divmod(np.indices((period,) * d), group)
    return found[*group_of, *member_of]


def along(axis: int, d: int, values: Expression) -> Expression:
    """Lay values (n,) along one of d axes, so that they broadcast over the others."""
    return values.reshape(*np.where(np.arange(d) == axis, len(values), 1))


class Copies(NamedTuple):
    """What the P copies along one axis give: their bumps' values (P,), and their slopes (P,) in any fixed unit.

    The values add up to at most 1, and so do the slopes' magnitudes.
    """

    values: Expression
    slopes: Expression


@part("contraction")
def contract(weights: Expression, axes: Sequence[Copies], eps: float) -> Expression:
    """Add up the bumps times their coefficients, and do the same for the bumps' slopes along each axis.

    In two dimensions, with the weights w (P, P), the axes' values f and g, and their slopes f' and g', the result is

        sum w_rs f_r g_s,    sum w_rs f'_r g_s,    sum w_rs f_r g'_s.

    The axes are summed out one at a time, from the last. So only the first step takes of the order of P^d products.
    The result has shape (1 + d,), and the products add at most eps to each entry's error.
    """
    top = weights.bound * _SUM_MARGIN + eps
    sums = weights[None]  # Row 0 is the value. Each axis that is summed out adds a row for its slope.
    for axis in reversed(axes):
        values = axis.values[None]
        slopes = axis.slopes[None]
        n_slopes = len(sums) - 1

        # The value is used twice, with this axis's values and with its slopes. Earlier slopes take the values.
        left = concatenate([sums[:1], sums])
        right = concatenate([values, slopes] + [values] * n_slopes)
        axes_to_come = (1,) * (len(left.shape) - 2)
        sums = dot(left, right.reshape(len(left), *axes_to_come, -1), eps / len(axes))

        is_slope = np.arange(len(sums)) > 0
        lowest = np.where(is_slope, -top, -eps).reshape(-1, *axes_to_come)
        sums = sums.within(lowest, top).hold()
    return sums
