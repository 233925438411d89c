"""The circuits that give a spline's pull at different times, and the switches between them.

One circuit serves the first band, while every patch is direct, and another serves the last band. Between those, one
serves the even bands and another the odd ones. Such a circuit's output is meaningless while it changes from one of its
bands to the next, but the switch has then chosen the other:

    log tau         ------------------------------------------------------------------------>
    first circuit   ==== band 0 ====
    odd circuit                   ==== band 1 ====   changing   ==== band 3 ====
    even circuit                                ==== band 2 ====
    last circuit                                                              ==== band 4 ====

Neighbouring bands overlap by twice the clock's `MARGIN`. Both circuits are right there, so any value between theirs is
right too, and a switch needs no product.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from ...algebra.expression import Expression
from ...algebra.piecewise_linear import between, clamp, limited, table
from ..clock import MARGIN, Clock
from .bands import Band, Layout
from .last_band import LastPart
from .long_times import GridPart
from .part import Mixture, Part, Reweighted
from .point import Point
from .quotient import DirectPart
from .short_times import patch_sums

# A part is switched off by lowering its log this far. No floor is nearly as small as exp(-200).
_SILENCE = 200.0


class Circuits:
    """A spline at the point x (d,), at all times. It is a `Part`."""

    def __init__(self, layout: Layout, x: Expression, clock: Clock) -> None:
        self._layout = layout
        self._x = x
        self._clock = clock

        self._first = None
        if layout.first_band is not None:
            sums = sum(self._direct_sums[1:], start=self._direct_sums[0])
            self._first = DirectPart(sums, layout, self._direct_point, clock)

        middle = layout.middle_bands
        self._middle = [self._circuit(bands) for bands in (middle[::2], middle[1::2]) if bands]

        self._last = None
        if layout.last_band is not None:
            self._last = LastPart(layout, layout.last_band, x, clock)

    def pulls(self) -> Expression:
        """Build sigma times the spline's score, of shape (1, d)."""
        return self._in_turn(lambda circuit: circuit.pulls())

    def means(self) -> Expression:
        """Build the mean of x_0, of shape (1, d)."""
        return self._in_turn(lambda circuit: circuit.means())

    def logs(self) -> Expression:
        """Build the log of sigma^d p_t(x), of shape (1,). Far from the box it is that of a floor."""
        return self._in_turn(lambda circuit: circuit.logs())

    def _point(self, lo: float, hi: float) -> Point:
        return Point(self._x, self._layout.density.box, self._clock, self._layout.budget, lo, hi)

    @cached_property
    def _direct_point(self) -> Point:
        layout = self._layout
        return self._point(layout.lo, min(layout.hi, max(map(layout.direct_until, layout.direct_patches))))

    @cached_property
    def _middle_point(self) -> Point:
        bands = self._layout.middle_bands
        return self._point(bands[0].lo, bands[-1].hi)

    @cached_property
    def _direct_sums(self) -> list[Expression]:
        """The sums of each of the layout's direct patches. All circuits read them."""
        layout = self._layout
        # The errors are taken to add in squares.
        error = layout.floor / math.sqrt(len(layout.direct_patches))
        v = self._direct_point.v
        return [patch_sums(layout, patch, v, self._clock, error) for patch in layout.direct_patches]

    def _circuit(self, bands: Sequence[Band]) -> Part:
        """Mix these bands' grids with the patches that are still direct."""
        grid = GridPart.of(self._layout, bands, self._middle_point, self._clock)
        direct = self._still_direct(bands)
        parts = [part for part in (grid, direct) if part is not None]
        return parts[0] if len(parts) == 1 else Mixture(parts, self._layout.budget)

    def _still_direct(self, bands: Sequence[Band]) -> Part | None:
        """Switch each direct patch off after the last of these bands that needs it, while the circuit is not in use."""
        layout = self._layout
        terms = []
        last_uses = []
        for number, patch in enumerate(layout.direct_patches):
            needing = [band for band in bands if not band.holds(patch)]
            if needing:
                sums = self._direct_sums[number]
                last_uses.append(needing[-1].hi)
                terms.append(limited(sums, (1 - self._is_after(needing[-1].hi)) * sums.bound))
        if not terms:
            return None
        direct = DirectPart(sum(terms[1:], start=terms[0]), layout, self._direct_point, self._clock)
        return Reweighted(direct, -_SILENCE * self._is_after(max(last_uses)))  # That removes its floor too.

    def _is_after(self, edge: float) -> Expression:
        """Build a ramp from 0 to 1, within the band that starts at this edge."""
        return self._clock.ramp(edge + MARGIN, edge + MARGIN + self._layout.step / 2)

    def _in_turn(self, read: Callable[[Part], Expression]) -> Expression:
        """Read a value from each circuit, and choose that of the one whose band holds the time."""
        layout = self._layout
        values = [read(circuit) for circuit in self._middle]
        if len(values) == 2:
            values = [between(values[0], values[1], self._parity)]
        if self._last is not None:
            values = [self._joined(values, read(self._last), layout.bands[-1].lo)]
        if self._first is None:
            return values[0]
        if not values:
            return read(self._first)
        # The first circuit is the deepest, so it passes only this one switch.
        return self._joined([read(self._first)], values[0], layout.bands[0].hi)

    def _joined(self, earlier: Sequence[Expression], later: Expression, edge: float) -> Expression:
        """Switch at an edge from the earlier value, if there is one, to the later one."""
        if not earlier:
            return later
        return between(earlier[0], later, self._clock.ramp(edge - MARGIN / 2, edge + MARGIN / 2))

    @cached_property
    def _parity(self) -> Expression:
        """0 in the first of the middle bands, 1 in the second, 0 in the third, and so on."""
        knots = []
        parities = []
        for before, band in enumerate(self._layout.middle_bands[1:]):
            knots += [band.lo - MARGIN, band.lo + MARGIN]
            parities += [before % 2, (before + 1) % 2]
        parity = table(self._clock.log_tau, knots, parities)
        # The table rounds. Stretched about 1/2 and cut, it is exactly 0 or 1 outside the middle half of an overlap.
        return clamp(2 * parity - 0.5, 0, 1)
