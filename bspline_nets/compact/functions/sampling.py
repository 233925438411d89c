"""Sample a function on a grid that interpolates it everywhere in the box, as far as many other points can tell."""

from contextlib import suppress

import numpy as np

from ...costs import TooCostly
from ..algebra.too_fine import TooFine
from ..separation.axes import Axis
from ..separation.grid import MISS_SHARE, Grid, GridLimits, Probes, resolved
from ..separation.target import Samples, Target
from .function import BoxFunction, too_detailed
from .survey import surveyed

# Float64 must resolve eps beside the values themselves, and the tables and products lose more digits of their range.
# Both limits are measured, with a margin.
_FINEST_BESIDE_VALUES = 1e-13
_FINEST_BESIDE_RANGE = 1e-12

# The rest are choices. The limits are by the number of inputs, and keep a hopeless attempt short.
_GRID_LIMITS = {2: GridLimits(1200, 1_000_000), 3: GridLimits(400, 4_000_000)}
_FIRST_NODES = 9
_SPREAD_POINTS_LOG2 = 16
_POINTS_NEAR_FACES = 2**13
_OCTAVES_TO_A_FACE = 40
_MISSES_AT_ONCE = 256
_SEGMENTS = 1024  # Jumps are looked for on this many lines through the box.
_HALVINGS = 80  # They take a line's length past float64's resolution, except very near 0.
_PARTS = 64  # Each line is first cut into so many, so that a small jump stands out from the slope.

# Polynomials fit the features better on a grid that interpolates this many times more closely. For a smooth function
# that takes few more nodes. For any other it takes far more, and the grid stays as it was.
_CLOSER = 8
_CLOSER_GROWTH = 2


class Sampler:
    """A function's grid, and the points off it at which the function is known.

    The values are shifted and scaled to about [-1, 1], so that no square overflows.

    Attributes
    ----------
    centre, size
        The function is ``centre + size * values(points)``. The centre has an entry for each output.
    tolerance
        This is eps in the scale of the values.
    points, known
        The points (n, k) that are off the grid, and the values (n, q) there.
    grid
        The function's samples, weighted so that an error of eps spends the whole bound.
    """

    def __init__(self, function: BoxFunction, eps: float, rng: np.random.Generator) -> None:
        self._function = function
        self.points = _spread_points(function, rng)
        found = function(self.points)
        _require_resolution(found, eps)
        _require_continuity(function, eps, rng)
        if function.formulas:
            near_features = surveyed(function, eps, rng)
            self.points = np.vstack([self.points, near_features])
            found = np.vstack([found, function(near_features)])
            _require_resolution(found, eps)

        self.centre = found.min(axis=0) / 2 + found.max(axis=0) / 2
        self.size = max(abs(found - self.centre).max(), eps)
        self.tolerance = eps / self.size
        self.known = (found - self.centre) / self.size

        ends = np.column_stack([function.lo, function.hi])
        most = _GRID_LIMITS[len(ends)]
        self._most = most._replace(in_all=most.in_all // len(self.centre))
        self.grid = self._refined([Axis(np.linspace(lo, hi, _FIRST_NODES)) for lo, hi in ends])

    def values(self, points: np.ndarray) -> np.ndarray:
        """Evaluate the shifted and scaled function at points (n, k)."""
        return (self._function(points) - self.centre) / self.size

    def mend(self, suspects: np.ndarray) -> bool:
        """Refine the grid if it misses the function at any of these points (n, k). Tell whether it did."""
        values = self.values(suspects)
        if not len(_misses(self.grid, suspects, values, self.tolerance)):
            return False
        self.points = np.vstack([self.points, suspects])
        self.known = np.vstack([self.known, values])
        self.grid = self._refined(self.grid.axes)
        return True

    def _refined(self, axes: list[Axis]) -> Grid:
        """Refine the axes until the grid misses no known point, and further if that is cheap."""
        try:
            grid = self._resolved(axes, self.tolerance, self._most)
        except TooCostly:
            raise too_detailed() from None
        longest = max(len(axis.nodes) for axis in grid.axes)
        most = self._most._replace(along_axis=min(_CLOSER_GROWTH * longest, self._most.along_axis))
        with suppress(TooCostly):
            closer = self._resolved(grid.axes, self.tolerance / _CLOSER, most)
            return closer._replace(weights=closer.weights / _CLOSER**2)
        return grid

    def _resolved(self, axes: list[Axis], tolerance: float, most: GridLimits) -> Grid:
        """Call `resolved` with few probes, since it checks them all at each step. Add those that it then misses."""
        target = Target(lambda x: Samples(self.values(x), np.full(len(x), tolerance**-2)), integrated=0)
        probes = self.points[:1]
        while True:
            grid = resolved(target, axes, Probes(probes, np.full(len(probes), tolerance**-2)), most)
            misses = _misses(grid, self.points, self.known, tolerance)
            if not len(misses):
                return grid
            probes = np.vstack([probes, misses])
            axes = grid.axes


def _misses(grid: Grid, points: np.ndarray, values: np.ndarray, tolerance: float) -> np.ndarray:
    """List the worst of the points at which the grid's interpolation spends too much of the tolerance."""
    errors = np.linalg.norm(grid.interpolated(points) - values, axis=1) / tolerance
    worst = np.argsort(-errors)[:_MISSES_AT_ONCE]
    # The margin makes sure that `resolved` takes each of them for a miss too.
    return points[worst[errors[worst] > 1.1 * MISS_SHARE]]


def _spread_points(function: BoxFunction, rng: np.random.Generator) -> np.ndarray:
    """Spread Sobol points over the box. Add some at all distances from the faces and from 0, where features gather."""
    from scipy.stats import qmc  # It is slow to import.

    lo, hi = function.lo, function.hi
    spread = lo + (hi - lo) * qmc.Sobol(len(lo), rng=rng).random_base2(_SPREAD_POINTS_LOG2)
    starts = spread[:_POINTS_NEAR_FACES]
    goals = np.choose(rng.integers(4, size=starts.shape), [starts, lo, hi, np.clip(0, lo, hi)])
    nearness = 2 ** -rng.uniform(0, _OCTAVES_TO_A_FACE, (len(starts), 1))
    return np.clip(np.vstack([spread, goals, goals + nearness * (starts - goals)]), lo, hi)


def _require_resolution(values: np.ndarray, eps: float) -> None:
    half_range = (values.max(axis=0) / 2 - values.min(axis=0) / 2).max()
    finest = max(_FINEST_BESIDE_VALUES * abs(values).max(), 2 * _FINEST_BESIDE_RANGE * half_range)
    if eps < finest:
        raise TooFine(
            f"float64 cannot honour eps = {eps:g} where f reaches {abs(values).max():.3g}; "
            f"ask for more than {finest:.2g}"
        )


def _require_continuity(function: BoxFunction, eps: float, rng: np.random.Generator) -> None:
    """Close in on the steepest part of many lines, and refuse a change that does not shrink with the distance."""
    first, last = rng.uniform(function.lo, function.hi, (2, _SEGMENTS, len(function.lo)))
    lines = np.arange(_SEGMENTS)
    for parts in [_PARTS] + [2] * _HALVINGS:
        points = np.clip(np.linspace(first, last, parts + 1), function.lo, function.hi)
        values = function(points.reshape(-1, len(function.lo))).reshape(parts + 1, _SEGMENTS, -1)
        changes = abs(np.diff(values, axis=0)).max(axis=2)
        steepest = changes.argmax(axis=0)
        first = points[steepest, lines]
        last = points[steepest + 1, lines]
        if changes.max() <= eps:
            return
    raise TooFine(
        f"f jumps by {changes.max():.3g} near x = {function.place(first[changes.max(axis=0).argmax()])}, "
        "but a network is continuous; remove the jump or the noise, leave it out of the box, or ask for a larger eps"
    )
