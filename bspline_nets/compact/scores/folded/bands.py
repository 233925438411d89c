"""The plan of a spline's network: how time is cut into bands, and which patches each band reads from a grid.

Nothing here makes a neuron. A patch is diffused directly (`short_times`) until tau is a share of one cell. From then
on it is *gridded*. A fine patch gets there sooner than a coarse one:

    log tau         ------------------------------------------------>
    bands           |    0     |   1   |   2   |   3   |   4   |
    fine patch      |  direct  | grid  | grid  | grid  | grid  |
    coarse patch    |  direct  .       .       | grid  | grid  |

A band's grid rests on splitting the noise in two, as ``tau^2 = tau_0^2 + tau_1^2``. The part tau_0 is fixed for the
band. The patches are diffused by it in advance, which makes them smooth, and sampled at a *spacing* h (`grids`). The
network applies the *remaining* noise tau_1 as a sum of Gaussians over those samples (`long_times`). Both tau_0 and h
are in proportion to tau at the band's start. So all bands look alike to a circuit, and the grids shrink geometrically.
The band that starts when tau is as wide as the spline's box has no end (`last_band`).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ....costs import limits
from ....diffusion.spline_density import SplineDensity
from ....splines.basis import Patch, distinct
from ...algebra.layering import BYTES_PER_WEIGHT
from ..clock import MARGIN
from ..recurrence import amplification, deviations, reach
from .budget import Budget
from .extents import largest_height, radius_of
from .folding import FADE

# `Layout.cheapest` tries each pair of these. Shorter bands need fewer Gaussians, but more grids. A smaller width needs
# fewer copies of the recurrence, but finer grids.
_BANDS_PER_OCTAVE = (1, 2, 3, 4)
_WIDTHS = (1, 0.7, 0.45, 0.25)
_MOST_PER_TERM = 28  # In one dimension, this keeps a further coefficient within the goal of 30 weights.

# A Gaussian is cut off where its height is this many times e^2. The mass beyond is about five times smaller than that
# height, and most of it is still served, by a point nearer to v or by the rest of a group. The factor is tuned.
_WINDOW_HEIGHT = 4

_FLOAT64_ROUNDING = 1e-16  # This is about the error of one operation on numbers near 1.
_EDGE_TOLERANCE = 1e-9  # A time that is on a band's edge but for rounding counts as on it. The unit is bands.

# These are rough counts. They rank the layouts and size the memory check, and no error bound rests on them.
_WEIGHTS_PER_HINGE = 2.4  # A table's hinge has a weight, a bias, and a share of its chunk's clamp.
_USUAL_GROUP = 5  # This stands for `Layout.group` before the bands are known.
_WEIGHTS_PER_BIT = 6.5  # A product costs 13 weights for each factor of 4 in accuracy.
_WEIGHTS_PER_SQUARED_BIT = 0.9  # An entry of a softmax costs this times the square of its bits of accuracy.
_PRODUCTS_PER_GROUP = 5  # A group's products and sawtooth cost about as much as this many products.
_PRODUCTS_PER_CIRCUIT = 12  # So do the steps that a circuit has only once.
_PRODUCTS_PER_KNOT = 7  # So do Phi and phi at one knot.
_PRODUCTS_PER_DEGREE = 3.5  # So does one step of the recurrence.


def direct_period(degree: int, cells: int) -> int:
    """Count the copies that a fold needs, for B-splines that the noise carries this many cells past their support.

    The sawtooth rises over the support and the reach on either side. It starts one cell earlier, because a B-spline
    also reads the next knot, whose offset is 1 less. One more cell is for the run back.
    """
    support = degree + 1
    return support + 2 * cells + 2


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
    budget
        The accuracies to work to.
    is_alone
        Whether the spline is the whole density.
    floor
        The absolute error that is allowed to the direct patches' sums.
    per_octave
        The number of bands in which tau doubles.
    width
        A patch is direct until tau is this many of its cells.
    """

    density: SplineDensity
    lo: float
    hi: float
    budget: Budget
    is_alone: bool
    floor: float
    per_octave: int
    width: float

    @classmethod
    def cheapest(cls, density: SplineDensity, lo: float, hi: float, budget: Budget, is_alone: bool) -> Layout:
        """Choose ``per_octave`` and ``width`` for the fewest weights, and check that the build fits in memory."""

        def floor(width: float) -> float:
            return budget.floor_for(density, width) if is_alone else budget.floor

        least_floor = floor(max(_WIDTHS))
        # The recurrence reaches a whole number of cells, so the widths that just fill them are tried too.
        spread = deviations(least_floor / largest_height(density) / density.d) * math.exp(3 * MARGIN)
        widths = [*_WIDTHS, *(cells / spread for cells in range(1, int(spread) + 1))]
        options = [
            cls(density, lo, hi, budget, is_alone, least_floor, per_octave, width)
            for per_octave in _BANDS_PER_OCTAVE
            for width in widths
        ]
        if density.d == 1:
            lean = [option for option in options if option.per_term <= _MOST_PER_TERM]
            options = lean or options[:1]

        def penalised_cost(option: Layout) -> float:
            # A wide recurrence of high degree amplifies rounding past the accuracy that is needed.
            if not option.direct_patches:
                return option.cost
            return option.cost * max(1, option.rounding / option.basis_error)

        best = min(options, key=penalised_cost)
        memory = int(BYTES_PER_WEIGHT * best.cost)
        limits.check_memory(memory, "building this network", "ask for a larger eps or a smaller N")
        return replace(best, floor=floor(best.width))

    @cached_property
    def basis_error(self) -> float:
        """The absolute error that is allowed to one diffused B-spline."""
        return self.floor / largest_height(self.density)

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
        """The widest spacing h whose error is within the budget's ``aliasing``.

        A sum over the grid is the trapezoidal rule for a product of two Gaussians. That product has the deviation
        ``s = tau_0 tau_1 / tau``, which is least at the first time. The rule's relative error is
        ``2 exp(-2 pi^2 s^2 / h^2)``.
        """
        s = self.tau_0 * float(self.remaining(-MARGIN)) * math.exp(MARGIN)
        return math.pi * s * math.sqrt(2 / math.log(2 / self.budget.aliasing))

    @cached_property
    def group(self) -> int:
        """The number of neighbouring points along an axis that share their products and their table's hinges."""
        return min(range(1, math.ceil(self._window) + 1), key=self._grids_cost)

    @property
    def period(self) -> int:
        """The number of copies of the Gaussian along an axis."""
        return self._period(self.group)

    def _period(self, group: int) -> int:
        """Count the copies. Each group must serve for as long as any member is in the window, and then run back."""
        return group * math.ceil((self._window + group + 2 * FADE) / group)

    @cached_property
    def _window(self) -> float:
        """The number of points along an axis that matter at a band's end."""
        widest = float(self.remaining(self.step + MARGIN))
        return 2 * self._window_deviations * widest / self.spacing

    @property
    def _window_deviations(self) -> float:
        """The distance at which a Gaussian is cut off. The mass beyond it gets a wrong pull."""
        return deviations(_WINDOW_HEIGHT * self.budget.each**2)

    # The patches and the bands.

    def direct_until(self, patch: Patch) -> float:
        """Give the log tau at which the patch moves to the grids."""
        return self._anchor - patch.box.level * math.log(2)

    @cached_property
    def _anchor(self) -> float:
        """The log tau at which level 0 moves to the grids. A cell's shortest side decides."""
        return math.log(self.width * self.density.placement.unit.min())

    @cached_property
    def direct_patches(self) -> list[Patch]:
        """The patches that are direct at the first time."""
        return [patch for patch in self.patches if not self.bands[0].holds(patch)]

    @cached_property
    def patches(self) -> list[Patch]:
        """The density's patches, with a coarse one merged into the next finer one wherever that saves weights."""
        merged: list[Patch] = []
        for _, same_region in groupby(self.density.own_patches, key=_region):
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
        return added_terms * self.per_term <= self._recurrence_cost(coarse)

    @cached_property
    def bands(self) -> list[Band]:
        """The bands in order of time. If all patches start out direct, the first has no grid and may be long."""
        bands = []
        first_gridded = max(self.lo, min(map(self.direct_until, self.patches)))
        if first_gridded > self.lo:
            bands.append(Band(self.lo, min(first_gridded, self.hi), start=self.lo, gridded=[]))

        # Edges are whole steps from the anchor, so each patch moves to the grids exactly at an edge.
        last_number = math.ceil((self._widest - self._anchor) / self.step - _EDGE_TOLERANCE)
        number = min(last_number, math.floor((first_gridded - self._anchor) / self.step + _EDGE_TOLERANCE))
        while not bands or bands[-1].hi < self.hi:
            start = self._anchor + number * self.step
            end = math.inf if number == last_number else start + self.step
            gridded = [patch for patch in self.patches if self.direct_until(patch) < start + self.step / 2]
            bands.append(Band(max(start, self.lo), min(end, self.hi), start, gridded))
            number += 1
        return bands

    @cached_property
    def _widest(self) -> float:
        """The log tau by which the noise is as wide as the box, and no patch is direct."""
        return max(math.log(radius_of(self.density)), *map(self.direct_until, self.patches))

    @property
    def first_band(self) -> Band | None:
        """The band in which every patch is direct, if the times begin that early."""
        return None if self.bands[0].gridded else self.bands[0]

    @property
    def last_band(self) -> Band | None:
        """The band in which the noise is wider than the box, if the times go on that long."""
        band = self.bands[-1]
        is_last = band.gridded and band.start > self._widest - _EDGE_TOLERANCE
        return band if is_last else None

    @cached_property
    def middle_bands(self) -> list[Band]:
        """The bands whose grids are folded."""
        return [band for band in self.bands if band.gridded and band is not self.last_band]

    @property
    def edges(self) -> list[float]:
        """The values of log tau at which one band hands over to the next."""
        return [band.lo for band in self.bands[1:]]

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
        return _per_entry(1) + _per_entry(_USUAL_GROUP**d) * in_all_grids

    @cached_property
    def cost(self) -> float:
        """A rough count of the whole network's weights."""
        total = self._grids_cost(self.group)
        for patch in self.direct_patches:
            total += self._recurrence_cost(patch) + _per_entry(1) * len(patch.shifts)
        if self.last_band is not None:
            total += self._per_exponential * self.grid_size(self.last_band)
        return total

    def grid_size(self, band: Band) -> float:
        """Estimate the points of a band's grid, as if each patch's terms lay together in a smaller box."""
        spacing = self.spacing * math.exp(band.start)
        overhang = 2 * self._window_deviations * self.tau_0 / self.spacing
        box = np.ptp(self.density.box, axis=1)

        def points_within(sides: np.ndarray) -> float:
            return float(np.prod(sides / spacing + overhang))

        sides = [box * self._filled(patch) ** (1 / self.density.d) for patch in band.gridded]
        return min(sum(map(points_within, sides)), points_within(box))

    def _filled(self, patch: Patch) -> float:
        """Give the share of the spline's box that has one of the patch's terms for each cell."""
        cells = np.ptp(self.density.placement.own_box, axis=1) * 2**patch.box.level
        return min(1.0, len(patch.shifts) / float(cells.prod()))

    @cached_property
    def _folded_points(self) -> float:
        return sum(map(self.grid_size, self.middle_bands))

    def _grids_cost(self, group: int) -> float:
        """Estimate the weights of the middle bands' circuits and tables."""
        d = self.density.d
        period = self._period(group)
        per_product = _WEIGHTS_PER_BIT * math.log2(period**2 / self.budget.relative)
        products = _PRODUCTS_PER_GROUP * d * period / group + _PRODUCTS_PER_CIRCUIT
        per_circuit = self._per_exponential * period**d + per_product * products
        return min(2, len(self.middle_bands)) * per_circuit + _per_entry(group**d) * self._folded_points

    @property
    def _per_exponential(self) -> float:
        """The weights for one entry of a softmax."""
        return _WEIGHTS_PER_SQUARED_BIT * math.log2(self.budget.relative) ** 2

    def _recurrence_cost(self, patch: Patch) -> float:
        """Estimate a direct patch's weights, but for its table: d P copies, and 2 P^d products to contract them."""
        d = self.density.d
        degree = self.density.degree
        period = direct_period(degree, reach(self.width, self.basis_error))
        per_copy = _PRODUCTS_PER_KNOT + _PRODUCTS_PER_DEGREE * degree
        per_product = _WEIGHTS_PER_BIT * math.log2(period / self.basis_error)
        # A copy or a product that serves no term is not built.
        terms = len(patch.shifts)
        knots = terms ** (1 / d) + degree + 1
        copies = min(period, knots)
        return per_product * (d * copies * per_copy + 2 * min(period**d, terms) + _PRODUCTS_PER_CIRCUIT)


def _per_entry(sharing: int) -> float:
    """Count the weights for one entry of a table, if this many entries share a hinge."""
    return 1 + _WEIGHTS_PER_HINGE / sharing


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
