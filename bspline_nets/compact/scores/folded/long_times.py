"""The pull of the bands' grids, as a softmax over the points near v.

`bands` splits the noise as ``tau^2 = tau_0^2 + tau_1^2``, and `grids` samples the density at the noise tau_0, with the
spacing h. Call the masses at its points c_j. The density at the noise tau is their convolution with a Gaussian of
deviation tau_1. With the place ``u = v / h`` on the grid and the *sharpness* ``s = h / tau_1``, point j has the weight

    w_j = exp(log c_j - s^2 |u - j|^2 / 2),    and    pull = -(tau / tau_1) s sum_j w_j (u - j) / sum_j w_j.

The tables hold log c_j, so a weight takes no product, and `softmax` needs only eps however small the density is.

The sum is folded, in *groups* of neighbouring points. Let o be u's offset from a group's centre, and i a member's. Then

    s^2 (o - i)^2 = s^2 o^2 - 2 i (s^2 o) + i^2 s^2    and    sum_i w_i (o - i) = o sum_i w_i - sum_i i w_i.

The i are constants, so a whole group takes three products. Its members also share a sawtooth and their table's hinges.

One set of copies serves all the bands of a circuit, because s and tau / tau_1 depend only on how far log tau is past
its band's start. The bands' grids lie end to end in one table, and the time chooses the stretch into which u points.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....network.parts import part
from ...algebra.approximation import smooth_known
from ...algebra.arithmetic import dot, multiply
from ...algebra.expression import Expression, concatenate, stack
from ...algebra.piecewise_linear import clamp, limited, table
from ..clock import MARGIN, Clock
from .bands import Band, Layout
from .cuts import LOG_ROOT_TWO_PI
from .folding import Fold, along, coefficients
from .grids import Grid, band_grid
from .point import Point
from .softmax import softmax_of_grid

# Outside its band, a grid's place falls to 0 within this share of a band's length. The next grid of the circuit is a
# whole band away, so any share below 1/2 keeps the two apart.
_FADING_SHARE = 1 / 4

# Where no weight is above this log of the least mass, the grid has no points nearby, and the pull is turned homeward.
_LOST = 1.0


class _Stretches(NamedTuple):
    """Several bands' grids, laid end to end along the first axis, and the place u (d,) of v among them."""

    u: Expression
    indices: np.ndarray
    logs: np.ndarray


class GridPart:
    """The gridded patches of some bands, no two of which are neighbours. It is a `Part`.

    Its values are those of whichever band holds the time. Between the bands they are meaningless.
    """

    @part("long times")
    def __init__(
        self, layout: Layout, bands: Sequence[Band], grids: Sequence[Grid], point: Point, clock: Clock
    ) -> None:
        self._layout = layout
        self._point = point
        self._clock = clock
        self._bands = bands
        self._grids = grids
        self._interval = (-MARGIN, layout.step + MARGIN)
        self._members = np.arange(layout.group) - (layout.group - 1) / 2  # These are the i.

        # This is log tau less the start of the band that holds it: a sawtooth, which runs back between bands.
        starts = np.array([[band.start] for band in bands])
        self._since_start = self._by_band(np.array([band.valid_range for band in bands]) - starts)

        u, indices, logs = self._stretches()
        d = len(u)
        bottom = (1 - layout.period) / 2
        self._folds = [Fold(u[a] + self._members[0], layout.period, bottom, layout.group) for a in range(d)]
        exponents = coefficients(self._folds, indices, logs)
        silence = logs.max() + layout.budget.K**2
        for a, fold in enumerate(self._folds):
            exponents = exponents + along(a, d, self._log_gaussians(fold, silence))
        self._softmax = softmax_of_grid(exponents, clock.eps)

    @classmethod
    def of(cls, layout: Layout, bands: Sequence[Band], point: Point, clock: Clock) -> GridPart | None:
        """Sample the bands' grids. Return None if they hold only fine patches with next to no mass."""
        grids = [band_grid(layout, band) for band in bands]
        if not any(len(grid.logs) for grid in grids):
            return None
        return cls(layout, bands, grids, point, clock)

    def pulls(self) -> Expression:
        """Give the pull, of shape (1, d)."""
        return self._pull[None]

    def means(self) -> Expression:
        """Build the mean of x_0, of shape (1, d)."""
        return self._point.mean(self._pull)[None]

    @part("long times")
    def logs(self) -> Expression:
        """Build the log of tau^d p(v), which is the weights' total times ``(tau / tau_1)^d / sqrt(2 pi)^d``."""
        layout = self._layout

        def log_height(since_start: np.ndarray) -> np.ndarray:
            return layout.density.d * (since_start - np.log(layout.remaining(since_start)) - LOG_ROOT_TWO_PI)

        height = smooth_known(log_height, self._since_start, self._clock.eps, self._interval)
        unit = self._by_band(np.array([[grid.log_least] * 2 for grid in self._grids]))
        return (self._softmax.log_total() + height + unit).hold()[None]

    @cached_property
    @part("long times")
    def _pull(self) -> Expression:
        """Average the offsets u - j along each axis, and scale them."""
        layout = self._layout
        eps = self._clock.eps
        K = layout.budget.K

        def factor(since_start: np.ndarray) -> np.ndarray:
            return layout.spacing * np.exp(since_start) / layout.remaining(since_start) ** 2

        scale = smooth_known(
            factor, self._since_start, lambda since: eps * factor(since), self._interval
        ).hold()
        sums = stack([self._weighted_offset(a, scale) for a in range(len(self._folds))])
        pull = clamp(-self._softmax.normalised(sums, 1, self._clock.layer_price), -K, K)

        is_lost = clamp(_LOST + 1 - self._softmax.largest, 0, 1)
        return clamp(pull + 2 * K * limited(self._point.homeward, is_lost), -K, K)

    def _weighted_offset(self, axis: int, scale: Expression) -> Expression:
        """Build the sum of ``w_j scale (u - j)`` along one axis."""
        eps = self._clock.eps
        weights = self._softmax.weights
        for other in reversed(range(len(self._folds))):
            if other != axis:
                weights = weights.sum(other)
        by_group = weights.hold().reshape(-1, self._layout.group)
        from_members = (by_group * self._members).sum().sum()
        # The offsets are scaled, and not the result, because they are known long before the weights.
        scaled_offsets = multiply(self._folds[axis].offset, scale, eps).hold()
        left = concatenate([by_group.sum(), -from_members[None]]).hold()
        return dot(left, concatenate([scaled_offsets, scale[None]]), eps)

    @part("Gaussians")
    def _log_gaussians(self, fold: Fold, silence: float) -> Expression:
        """Build ``-s^2 (u - j)^2 / 2`` for the P copies along one axis, less ``silence`` for a group that runs back."""
        eps = self._clock.eps
        i = self._members
        o = fold.offset
        s2 = self._squared_sharpness
        # An error in s^2 o is multiplied by o / 2 - i, which is about half a group where the weight matters.
        s2_o = multiply(o, s2, eps / self._layout.group).hold()
        common = dot(s2_o[:, None], o[:, None], 2 * eps, plus=2 * silence * fold.is_running_back).hold()
        logs = -common[:, None] / 2 + s2_o[:, None] * i - s2 * i**2 / 2
        return logs.reshape(-1).within(-math.inf, 1).hold()

    @cached_property
    def _squared_sharpness(self) -> Expression:
        def value(since_start: np.ndarray) -> np.ndarray:
            return (self._layout.spacing / self._layout.remaining(since_start)) ** 2

        def tolerance(since_start: np.ndarray) -> np.ndarray:
            return self._clock.eps * value(since_start)

        return smooth_known(value, self._since_start, tolerance, self._interval).hold()

    def _by_band(self, ends: np.ndarray) -> Expression:
        """Build the function of log tau that is linear in each band, with these values (bands, 2) at its ends."""
        knots = np.ravel([band.valid_range for band in self._bands])
        return table(self._clock.log_tau, knots, ends.ravel()).hold()

    def _stretches(self) -> _Stretches:
        """Give each grid its own stretch of indices, and make u point into that of the band which holds the time."""
        layout = self._layout
        log_tau = self._clock.log_tau
        from_centre = self._point.v - layout.density.box.mean(axis=1)
        # With this many empty points around a grid, no copy reaches another grid.
        padding = (layout.period + layout.group) // 2 + 1
        corner = np.zeros(len(from_centre), dtype=np.int64)  # This is where the next grid's stretch begins.
        places = []
        indices = []
        for band, grid in zip(self._bands, self._grids, strict=True):
            if not len(grid.logs):
                continue
            steps = from_centre / (layout.spacing * math.exp(band.start))
            origin = grid.indices.min(axis=0) - padding
            extent = np.ptp(grid.indices, axis=0) + 2 * padding
            time_outside = (band.lo - MARGIN - log_tau).relu() + (log_tau - band.hi - MARGIN).relu()
            place = clamp(steps - origin, 0, extent) + corner
            fading_rate = place.bound / (_FADING_SHARE * layout.step)
            places.append((place - time_outside * fading_rate).relu())
            indices.append(grid.indices - origin + corner)
            corner = np.append(corner[0] + extent[0], corner[1:])

        # At most one of the places is not 0, so their sum chooses it.
        by_band = stack(places)
        u = by_band.sum().within(0, by_band.hi.max(axis=1)).hold()
        return _Stretches(u, np.vstack(indices), np.concatenate([grid.logs for grid in self._grids]))
