"""The plan of a spline's network: how time is cut into bands, and which patches each band reads from a grid.

Nothing here makes a neuron. A patch is diffused directly (`short_times`) until tau is about one of its cells. From then
on it is *gridded*. A fine patch gets there sooner than a coarse one:

    log tau         ------------------------------------------------>
    bands           |    0     |   1   |   2   |   3   |   4   |
    fine patch      |  direct  | grid  | grid  | grid  | grid  |
    coarse patch    |  direct  .       .       | grid  | grid  |

A band's grid rests on splitting the noise in two, as ``tau^2 = tau_0^2 + tau_1^2``. The part tau_0 is fixed for the
band. The patches are diffused by it in advance, which makes them smooth, and sampled at a *spacing* h (`grids`). The
network applies the *remaining* noise tau_1 as a sum of Gaussians over those samples (`long_times`). Both tau_0 and h
are in proportion to tau at the band's start. So all bands look alike to a circuit, and the grids shrink geometrically.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ....costs import limits
from ....diffusion.processes.preserving import unit_scales
from ....diffusion.spline_density import SplineDensity
from ....splines.basis import Patch, distinct
from ...algebra.layering import BYTES_PER_WEIGHT
from ..clock import MARGIN
from ..recurrence import amplification, deviations, reach
from . import short_times

# `Layout.cheapest` tries each pair of these. Shorter bands need fewer Gaussians, but more grids. A smaller width needs
# fewer copies of the recurrence, but finer grids.
_BANDS_PER_OCTAVE = (1, 2, 3)
_WIDTHS = (1, 0.8, 0.6, 0.4, 0.25)
_MOST_PER_TERM = 28  # In one dimension, this keeps a further coefficient within the goal of 30 weights.

_FLOAT64_ROUNDING = 1e-16  # This is about the error of one operation on numbers near 1.
_EDGE_TOLERANCE = 1e-9  # A time that is on a band's edge but for rounding counts as on it. The unit is bands.

# These are rough counts. They rank the layouts and size the memory check, and no error bound rests on them.
_WEIGHTS_PER_ENTRY = 3.4  # A table's entry has a hinge of 3 weights, and a share of its chunk's clamp.
_WEIGHTS_PER_BIT = 6.5  # A product costs 13 weights for each factor of 4 in accuracy.
_PRODUCTS_PER_GAUSSIAN = 5  # One copy of a Gaussian and its slope costs about as much as this many products.
_PRODUCTS_PER_KNOT = 10  # So do Phi and phi at one knot.
_PRODUCTS_PER_DEGREE = 4  # So does one step of the recurrence.
_GRID_OVERHANG = 10  # A grid is wider than its patches by about this many tau_0, both sides together.
_CUBE_WIDTH = 2


class Band(NamedTuple):
    """The times with log tau in [lo, hi], and the patches that are read from a grid then.

    ``start`` sets the scale of the grid. It equals ``lo``, unless the network's first time cuts the band short.
    """

    lo: float
    hi: float
    start: float
    gridded: list[Patch]

    @property
    def valid_range(self) -> tuple[float, float]:
        """The range of log tau in which the band's circuit must be right. It overlaps those of its neighbours."""
        return self.lo - MARGIN, self.hi + MARGIN

    def holds(self, patch: Patch) -> bool:
        """Say whether the patch is on this band's grid."""
        return any(patch is other for other in self.gridded)


@dataclass(frozen=True)
class Layout:
    """One way to divide the work between the recurrence and the grids.

    Attributes
    ----------
    density
        The spline.
    lo, hi
        The range of log tau.
    aliasing
        The relative error that is allowed to a grid.
    basis_error
        The absolute error that is allowed to one basis function.
    per_octave
        The number of bands in which tau doubles.
    width
        A patch is direct until tau is this many of its cells.
    """

    density: SplineDensity
    lo: float
    hi: float
    aliasing: float
    basis_error: float
    per_octave: int
    width: float

    @classmethod
    def cheapest(
        cls,
        density: SplineDensity,
        lo: float,
        hi: float,
        aliasing: float,
        basis_error: float,
    ) -> Layout:
        """Choose ``per_octave`` and ``width`` for the fewest weights, and check that the build fits in memory."""
        options = [
            cls(density, lo, hi, aliasing, basis_error, per_octave, width)
            for per_octave in _BANDS_PER_OCTAVE
            for width in _WIDTHS
        ]
        if density.d == 1:
            lean = [option for option in options if option.per_term <= _MOST_PER_TERM]
            options = lean or options[:1]

        def penalised_cost(option: Layout) -> float:
            # A wide recurrence of high degree amplifies rounding past the accuracy that is needed.
            return option.cost * max(1, option.rounding / basis_error)

        best = min(options, key=penalised_cost)
        memory = int(BYTES_PER_WEIGHT * best.cost)
        limits.check_memory(memory, "building this network", "ask for a larger eps or a smaller N")
        return best

    # The shape of a band. Its lengths are in units of tau at the band's start.

    @property
    def step(self) -> float:
        """The length of a band in log tau."""
        return math.log(2) / self.per_octave

    @cached_property
    def tau_0(self) -> float:
        """The part of the noise that is in the grid, chosen so that the `period` is least.

        Let tau^2 run from 1 to S over the band and its margins, and let a = tau_0^2. The period is in proportion to the
        last tau_1 over the `spacing`, whose square is ``(S - a) / (a (1 - a))``. That is least at S - sqrt(S^2 - S).
        """
        S = math.exp(2 * (self.step + 2 * MARGIN))
        first_tau = math.exp(-MARGIN)
        return first_tau * math.sqrt(S - math.sqrt(S**2 - S))

    def remaining(self, since_start: np.ndarray | float) -> np.ndarray:
        """Compute the remaining noise tau_1, when log tau is this far past the band's start."""
        return np.sqrt(np.exp(2 * since_start) - self.tau_0**2)

    @cached_property
    def spacing(self) -> float:
        """The widest spacing h whose error is within ``aliasing``.

        A sum over the grid is the trapezoidal rule for a product of two Gaussians. That product has the deviation
        ``s = tau_0 tau_1 / tau``, which is least at the first time. The rule's relative error is
        ``2 exp(-2 pi^2 s^2 / h^2)``.
        """
        s = self.tau_0 * float(self.remaining(-MARGIN)) * math.exp(MARGIN)
        return math.pi * s * math.sqrt(2 / math.log(2 / self.aliasing))

    @cached_property
    def period(self) -> int:
        """The number of Gaussians along an axis: as many as matter at the band's end, and one for the run back."""
        widest = self.remaining(self.step + MARGIN)
        return 1 + math.ceil(2 * deviations(self.basis_error) * widest / self.spacing)

    # The patches and the bands.

    def direct_until(self, patch: Patch) -> float:
        """Give the log tau at which the patch moves to the grids."""
        return math.log(self.width) - patch.box.level * math.log(2)

    @cached_property
    def patches(self) -> list[Patch]:
        """The density's patches, with a coarse one merged into the next finer one wherever that saves weights."""
        merged: list[Patch] = []
        for _, same_region in groupby(self.density.patches, key=_region):
            current, *finer_patches = same_region
            for finer in finer_patches:
                if self._worth_merging(current, finer):
                    current = _merged(current, finer, self.density.degree)
                else:
                    merged.append(current)
                    current = finer
            merged.append(current)
        return merged

    def _worth_merging(self, coarse: Patch, fine: Patch) -> bool:
        """Say whether the terms that subdividing adds cost no more than a recurrence for the coarse patch alone."""
        if self.direct_until(fine) <= self.lo:
            return False  # The fine patch is never direct, so it has no recurrence to share.
        terms_from_one = 2 ** (self.density.d * (fine.box.level - coarse.box.level))
        added_terms = len(coarse.shifts) * (terms_from_one - 1)
        return added_terms * self.per_term <= self._recurrence_cost

    @cached_property
    def bands(self) -> list[Band]:
        """The bands in order of time. If all patches start out direct, the first has no grid and may be long."""
        bands = []
        first_gridded = max(self.lo, min(map(self.direct_until, self.patches)))
        if first_gridded > self.lo:
            bands.append(Band(self.lo, min(first_gridded, self.hi), start=self.lo, gridded=[]))

        # Edges are whole steps from log(width), so each patch moves to the grids exactly at an edge.
        anchor = math.log(self.width)
        number = math.floor((first_gridded - anchor) / self.step + _EDGE_TOLERANCE)
        while not bands or bands[-1].hi < self.hi:
            start = anchor + number * self.step
            middle = start + self.step / 2
            gridded = [patch for patch in self.patches if self.direct_until(patch) < middle]
            bands.append(Band(max(start, self.lo), min(start + self.step, self.hi), start, gridded))
            number += 1
        return bands

    @property
    def edges(self) -> list[float]:
        """The values of log tau at which one band hands over to the next."""
        return [band.lo for band in self.bands[1:]]

    def gain(self, band: Band) -> float:
        """Give the factor by which a band's grid is scaled. The pull is a quotient, so it does not change.

        The density of v falls as tau grows, and would sink below the floor. The factor m^-d turns it into about the
        density of x, which does not. While a patch is direct the factor is 1, as its sums are added to the grid's.
        """
        if len(band.gridded) < len(self.patches):
            return 1.0
        m = float(unit_scales(band.hi).m)
        return m**-self.density.d

    # Estimates, by which layouts are compared.

    @property
    def rounding(self) -> float:
        """The error that float64 leaves in a diffused B-spline, after the recurrence has amplified it."""
        return _FLOAT64_ROUNDING * amplification(self.density.degree, reach(self.width, self.basis_error))

    @property
    def per_term(self) -> float:
        """The weights for one more B-spline: its own entry, and its share of a geometric series of grids."""
        d = self.density.d
        in_first_grid = (self.width * self.spacing) ** -d
        in_all_grids = in_first_grid / (1 - math.exp(-d * self.step))
        return _WEIGHTS_PER_ENTRY * (1 + in_all_grids)

    @property
    def cost(self) -> float:
        """A rough count of the whole network's weights."""
        total = 0.0
        for patch in self.patches:
            if self.direct_until(patch) > self.lo:
                total += self._recurrence_cost + _WEIGHTS_PER_ENTRY * len(patch.shifts)
        for band in self.bands:
            total += _WEIGHTS_PER_ENTRY * self.density.d * self._grid_size(band)
        n_grids = sum(1 for band in self.bands if band.gridded)
        n_circuits = min(2, n_grids)
        return total + n_circuits * self._folded_sum_cost(self.period, _PRODUCTS_PER_GAUSSIAN)

    def _grid_size(self, band: Band) -> float:
        """Estimate the points of a band's grid, as if each patch's terms filled a cube."""
        d = self.density.d
        spacing = self.spacing * math.exp(band.start)
        overhang = _GRID_OVERHANG * self.tau_0 / self.spacing

        def points_on_cube(side: float) -> float:
            return (min(side, _CUBE_WIDTH) / spacing + overhang) ** d

        sides = [len(patch.shifts) ** (1 / d) / 2**patch.box.level for patch in band.gridded]
        return min(sum(map(points_on_cube, sides)), points_on_cube(_CUBE_WIDTH))

    @property
    def _recurrence_cost(self) -> float:
        """The weights of one direct patch, without its table."""
        degree = self.density.degree
        period = short_times.period(degree, reach(self.width, self.basis_error))
        return self._folded_sum_cost(period, _PRODUCTS_PER_KNOT + _PRODUCTS_PER_DEGREE * degree)

    def _folded_sum_cost(self, period: int, products_per_copy: int) -> float:
        """Estimate the weights of the d P copies, and of the contraction's first step, which has 2 P^d products."""
        d = self.density.d
        per_product = _WEIGHTS_PER_BIT * math.log2(period / self.basis_error)
        return per_product * (d * period * products_per_copy + 2 * period**d)


def _region(patch: Patch) -> list[list[float]]:
    """Give the corners of a patch's box in the cube's units, in which boxes of different levels can be compared."""
    return np.divide([patch.box.lo, patch.box.hi], 2**patch.box.level).tolist()


def _merged(coarse: Patch, fine: Patch, degree: int) -> Patch:
    """Write the sum of two patches of one region on the finer one's level."""
    while coarse.box.level < fine.box.level:
        coarse = coarse.subdivided(degree)
    shifts, place_of_term = distinct(np.vstack([coarse.shifts, fine.shifts]))
    coefficients = np.bincount(place_of_term, np.append(coarse.coefficients, fine.coefficients))
    return Patch(fine.box, shifts, coefficients).positive()
