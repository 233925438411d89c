"""The two circuits that turn a spline's sums into its pull, and the switch between them.

A circuit adds the direct patches' sums to those of its own band's grid, and computes

    pull = tau grad p / (p + floor).

One circuit serves the even bands, and the other the odd ones. A circuit's output is meaningless while it changes from
one of its bands to the next, but the switch has then chosen the other circuit:

    log tau         ------------------------------------------------------->
    even circuit    ==== band 0 ====   changing   ==== band 2 ====   changing
    odd circuit                   ==== band 1 ====   changing   ==== band 3 ====

Neighbouring bands overlap by twice the clock's `MARGIN`. Both circuits are right there, so any value between theirs is
right too, and the switch needs no product.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....splines.basis import Patch
from ...algebra.approximation import smooth_known
from ...algebra.division import divide
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import between, clamp, limited, magnitude, table
from ..clock import MARGIN, Clock
from .bands import Band, Layout
from .budget import Budget
from .long_times import LAST_UNSHRUNK, band_sums
from .short_times import patch_sums

# At K deviations of the noise from the cube, the pull has reached its cut at K. The circuits follow x this many
# deviations further, as a margin.
_SPARE_DEVIATIONS = 2

# The division may be off by this many times the relative error of a factor. It is a choice.
_DIVISION_SHARES = 2

# Where p is small, an error in log p costs only that error times about sqrt(p), since little mass lies there. So it
# may grow as sqrt(floor / p). This is its size at the floor itself, which is a choice.
_LOG_ERROR_AT_FLOOR = 1 / 4

# Past the circuits' reach, log p is lowered by this much for each unit of distance, up to one unit. It is a choice,
# which makes the spline's weight in a mixture vanish.
_FADING = 100.0


class _Circuit(NamedTuple):
    """What one circuit gives, while the time is in one of its bands."""

    bands: list[Band]
    density: Expression  # This is p times the band's gain, plus the floor.
    pull: Expression


class _DirectSums(NamedTuple):
    """A patch that is direct at the first time, and its share of the sums. Both circuits read it."""

    patch: Patch
    sums: Expression


class Circuits:
    """The even and the odd circuit of a spline, at the point x (d,). A layout with one band has only the first."""

    def __init__(self, layout: Layout, x: Expression, clock: Clock, budget: Budget) -> None:
        self._layout = layout
        self._x = x
        self._clock = clock
        self._budget = budget
        self._reach = budget.K + _SPARE_DEVIATIONS  # It is in deviations of the noise.

        half_width = self._half_width()
        self._near_x = clamp(x, -half_width, half_width)
        self._v = None
        if layout.bands[0].start < LAST_UNSHRUNK:
            self._v = clock.unshrunk(self._near_x, LAST_UNSHRUNK + layout.step)
        self._direct = self._direct_sums()
        self._homeward = self._homeward_slope()

        even, odd = layout.bands[::2], layout.bands[1::2]
        self._circuits = [self._circuit(bands) for bands in (even, odd) if bands]

    def pull(self) -> Expression:
        """Give sigma times the spline's score, of shape (d,)."""
        return self._in_turn([circuit.pull for circuit in self._circuits])

    def log_density(self) -> Expression:
        """Give the log of sigma^d p_t(x), by which a mixture weighs the spline against its other parts."""
        log = self._in_turn([self._log_density(circuit) for circuit in self._circuits])
        # Far from the cube the circuits give only their floor, which must not outweigh the other parts.
        sigma = self._clock.read(lambda scales: scales.sigma)
        beyond_reach = clamp(magnitude(self._x) - 1 - self._reach * sigma, 0, 1).sum()
        return log - _FADING * beyond_reach

    def _half_width(self) -> float:
        """Find how far from 0 the circuits must follow x: to their reach past the shrunken cube, at any time."""
        scales = self._clock.sampled_scales()
        return float(np.max(scales.m + self._reach * scales.sigma))

    def _direct_sums(self) -> list[_DirectSums]:
        """Build the sums of each patch that starts out direct."""
        layout = self._layout
        patches = [patch for patch in layout.patches if not layout.bands[0].holds(patch)]
        direct = []
        for patch in patches:
            assert self._v is not None  # A patch is direct only while tau <= 1.
            error = self._budget.floor / math.sqrt(len(patches))  # The errors are taken to add in squares.
            sums = patch_sums(patch, layout.density.degree, self._v, self._clock, layout.width, error)
            direct.append(_DirectSums(patch, sums))
        return direct

    def _homeward_slope(self) -> Expression:
        """Build a tiny slope towards the cube. Where p is lost in the floor, it makes the pull K in that direction."""
        to_cube = clamp(self._near_x, -1, 1) - self._near_x
        steepness = math.exp(
            -min(self._clock.lo, 0)
        )  # It has its full size within the least tau of the cube.
        direction = clamp(to_cube * steepness, -1, 1)
        return direction * (self._budget.K * self._budget.floor)

    def _circuit(self, bands: list[Band]) -> _Circuit:
        """Add up the sums that these bands need, and divide."""
        terms = [*self._grid_terms(bands), *self._direct_terms(bands)]
        sums = sum(terms[1:], start=terms[0]).hold()
        density = sums[0].relu() + self._budget.floor
        slopes = sums[1:] + self._homeward
        pull = divide(slopes, density, _DIVISION_SHARES * self._clock.eps, self._budget.K)
        return _Circuit(bands, density, pull)

    def _grid_terms(self, bands: list[Band]) -> list[Expression]:
        """Build the grids' share of a circuit's sums. The list is empty if none of its bands has a grid."""
        gridded = [band for band in bands if band.gridded]
        if not gridded:
            return []
        sums = band_sums(self._layout, gridded, self._near_x, self._v, self._clock, self._budget.floor)
        if not bands[0].gridded:
            # Only the very first band can lack a grid. The grids' share is switched on after it.
            switched_on = self._clock.ramp(bands[0].hi + MARGIN, bands[1].lo - MARGIN)
            sums = limited(sums, switched_on * sums.bound)
        return [sums]

    def _direct_terms(self, bands: list[Band]) -> list[Expression]:
        """Switch each direct patch off after the last of these bands that needs it, while the circuit is not in use."""
        terms = []
        for patch, sums in self._direct:
            needing = [band for band in bands if not band.holds(patch)]
            if needing:
                last_use = needing[-1].hi + MARGIN
                switched_off = self._clock.ramp(last_use, last_use + self._layout.step / 2)
                terms.append(limited(sums, (1 - switched_off) * sums.bound))
        return terms

    def _in_turn(self, values: Sequence[Expression]) -> Expression:
        """Choose, from a value of each circuit, that of the circuit whose band holds the time."""
        if len(values) == 1:
            return values[0]
        knots = []
        parities = []
        for before, edge in enumerate(self._layout.edges):
            knots += [edge - MARGIN, edge + MARGIN]
            parities += [before % 2, (before + 1) % 2]
        parity = table(self._clock.log_tau, knots, parities)
        # The table rounds. Stretched about 1/2 and cut, it is exactly 0 or 1 outside the middle half of an overlap.
        use_odd = clamp(2 * parity - 0.5, 0, 1)
        return between(values[0], values[1], use_odd)

    def _log_density(self, circuit: _Circuit) -> Expression:
        """Compute one circuit's log of sigma^d p_t(x), which equals tau^d p(v)."""
        clock = self._clock

        def tolerance(p: np.ndarray) -> np.ndarray:
            return np.maximum(clock.eps, _LOG_ERROR_AT_FLOOR * np.sqrt(self._budget.floor / p))

        log_with_gain = smooth_known(np.log, circuit.density, tolerance)
        knots = np.ravel([band.valid_range for band in circuit.bands])
        log_gains = [math.log(self._layout.gain(band)) for band in circuit.bands]
        log_gain = table(clock.log_tau, knots, np.repeat(log_gains, 2))
        return (log_with_gain - log_gain + self._layout.density.d * clock.log_tau).hold()
