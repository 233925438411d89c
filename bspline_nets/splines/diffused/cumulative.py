"""The masses below and above a point, for a diffused spline in one dimension.

Noise smooths the distribution function just as it smooths the density. And the distribution function of some
neighbouring terms, a *stretch*, is a spline of the next degree across their support, with a step to their whole mass at
its end. So the kernel diffuses those splines, and each step diffuses into the normal distribution function.

No summand is negative, so the lower tail keeps its relative accuracy. The upper tail is the lower one of the mirror
image.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from ..basis import Ruler, piece_integrals
from ..placement import Placement
from .ladder import Ladder
from .requests import Request
from .tables import tables_of
from .terms import Block, Terms

# Missing terms within a stretch; a choice, which trades the stretches' length for their number.
_LONGEST_HOLE = 256
_ONLY_NOISE = 1e30  # from this tau on, the spline moves no digit of a tail that float64 holds


class Tails:
    """Both tails of the sum of some blocks, which has the mass 1."""

    def __init__(self, blocks: Sequence[Block], degree: int, placement: Placement) -> None:
        self._placement = placement
        own_box = placement.own_box
        self._lower = _LowerTail(blocks, degree, own_box)
        self._upper = _LowerTail([_mirrored(block, degree) for block in blocks], degree, -own_box[:, ::-1])

    def __call__(self, x: np.ndarray, m: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the masses (n,) below and above points (n,). m and sigma have the shape (1,) or (n,)."""
        placement = self._placement
        with np.errstate(all="ignore"):
            own_m = np.maximum(m * placement.unit, sigma / _ONLY_NOISE)
            y = (x - m * placement.origin) / own_m
            tau = sigma / own_m
        # Rounding must not take a face of the box away from its knot.
        for face, own_face in (placement.lo, placement.own_lo), (placement.hi, placement.own_hi):
            y[(sigma == 0) & (x == m * face)] = own_face

        below = self._lower(y, tau)
        above = 1 - below
        is_high = below > 1 / 2
        above[is_high] = self._upper(-y[is_high], tau[is_high] if len(tau) > 1 else tau)
        below[is_high] = 1 - above[is_high]
        return below, above


class _LowerTail:
    """The mass of ``y + tau z`` below a point, in the spline's own units."""

    def __init__(self, blocks: Sequence[Block], degree: int, own_box: np.ndarray) -> None:
        stretches = [stretch for block in blocks for stretch in _stretches(block)]
        splines, self._masses = zip(*(_integrated(stretch, degree) for stretch in stretches), strict=True)
        self._ends = [spline.rulers[0].hi / spline.rulers[0].scale for spline in splines]
        self._top = own_box[0, 1]
        terms = Terms.pack(splines, tables_of(degree + 1), Placement.of(own_box, own_box), peak=1.0)
        self._splines = Ladder(terms, sum(len(spline.coefficients) for spline in splines))

    def __call__(self, y: np.ndarray, tau: np.ndarray) -> np.ndarray:
        scales = np.ones_like(tau), tau, np.zeros_like(tau)
        below = np.exp(self._splines(Request.of(y[:, None], scales)).log_p)
        with np.errstate(all="ignore"):
            for end, mass in zip(self._ends, self._masses, strict=True):
                below += mass * np.where(tau > 0, special.ndtr((y - end) / tau), y >= end)
        # The box's upper face belongs to the last cell, so without noise it would count twice.
        return np.where((tau == 0) & (y >= self._top), 1.0, below)


def _mirrored(block: Block, degree: int) -> Block:
    """Describe the function of -y."""
    scale, lo, hi, shifts = block.rulers[0]
    ruler = Ruler(scale, -hi, -lo, -shifts[::-1] - degree - 1)
    return Block([ruler], len(shifts) - 1 - block.indices[::-1], block.coefficients[::-1])


def _stretches(block: Block) -> Iterator[Block]:
    """Cut a block at its long holes."""
    ruler = block.rulers[0]
    shifts = ruler.shifts[block.indices[:, 0]]
    cuts = np.flatnonzero(np.diff(shifts) > _LONGEST_HOLE) + 1
    for own_shifts, coefficients in zip(
        np.split(shifts, cuts), np.split(block.coefficients, cuts), strict=True
    ):
        yield Block.whole([ruler._replace(shifts=own_shifts)], coefficients)


def _integrated(stretch: Block, degree: int) -> tuple[Block, float]:
    """Return a stretch's integral from the left, as a spline across its support, and its whole mass.

    The derivative of ``N_(n+1)(u)`` is ``N_n(u) - N_n(u - 1)``, so the integral's coefficients are running sums.
    """
    scale, lo, hi, shifts = stretch.rulers[0]
    lo = max(lo, shifts[0])
    hi = min(hi, shifts[-1] + degree + 1)
    mass = stretch.coefficients @ piece_integrals(shifts, lo, hi, degree).sum(axis=1)
    cut_away = stretch.coefficients @ piece_integrals(shifts, shifts[0], lo, degree).sum(axis=1)

    new_shifts = np.arange(lo - degree - 1, hi)
    increments = np.zeros(len(new_shifts))
    increments[shifts - new_shifts[0]] = stretch.coefficients
    coefficients = (np.cumsum(increments) - cut_away) / scale
    return Block.whole([Ruler(scale, lo, hi, new_shifts)], coefficients), float(mass / scale)
