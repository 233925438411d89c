"""Laws on a line, held by their distribution functions, and what a deterministic sampler makes of them.

A sampler without noise is a map. If it increases, it takes the quantile u of its start to the quantile u of its
result. So one run on a few hundred quantiles gives the result's distribution function exactly at as many places, and no
sampling noise hides a small error. A map that folds over is put in order first.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ..diffusion.density import Density, checked_diffuse, checked_tail_masses
from ..diffusion.scales import Scales
from ..scores.comparison import Law

NO_NOISE = Scales.of(m=1, sigma=0)
TAIL_MASS = 1e-12  # nodes reach out until this is left on each side
USUAL_NODES = 256  # with which W1 is right to about 1%

_LANDMARK_DRAWS = 16  # they only start the search for nodes
_MOST_DOUBLINGS = 200  # of the range that is searched for a tail's end
_MOST_PARTS = 16  # into which one round cuts a cell
_MOST_ROUNDS = 14  # of that many parts, which passes the 53 bits of a float64
_MOST_DOUBT = 0.02  # a cell is cut if it could change W1 by this share
_MOST_SLOPE = 0.002  # the same for a cell of the final quadrature, where a cut costs no run of the sampler

LineMap = Callable[[np.ndarray], np.ndarray]


class LineLaw(Protocol):
    """A law on a line."""

    def cdf(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the distribution function at increasing points (n,)."""

    def landmarks(self) -> np.ndarray:
        """List some points at which the law has mass."""


class ExactLaw(NamedTuple):
    """The law of ``m x_0 + sigma z``, for a density on a line and one pair of scales."""

    density: Density
    scales: Scales

    def pdf(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the density at points (n,)."""
        log_p, _ = checked_diffuse(self.density, x[:, None], self.scales)
        return np.exp(log_p)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the distribution function at points (n,)."""
        below, _ = checked_tail_masses(self.density, x[:, None], self.scales)
        return below

    def draws(self, n: int) -> np.ndarray:
        """Draw the same n points at every call."""
        return self.density.draw_diffused(n, self.scales, np.random.default_rng(0))[:, 0]

    def landmarks(self) -> np.ndarray:
        """List a few draws."""
        return self.draws(_LANDMARK_DRAWS)


def line_unit(law: Law) -> float:
    """Give the length, in the data's units, of one unit of a law's density on a line."""
    return float(law.frame.half_width[0]) if law.frame else 1.0


def quantile_nodes(law: LineLaw, count: int = USUAL_NODES) -> np.ndarray:
    """Place at least ``count`` increasing nodes, half of them evenly in mass and half crowded into the tails."""
    x = np.unique(law.landmarks())
    for _ in range(_MOST_DOUBLINGS):
        first, last = law.cdf(x[[0, -1]])
        if max(first, 1 - last) <= TAIL_MASS:
            break
        width = (x[-1] - x[0]) or 1.0
        x = np.concatenate([[x[0] - width], x, [x[-1] + width]])

    z_range = -2 * special.ndtri(TAIL_MASS)
    for _ in range(_MOST_ROUNDS):
        u = np.clip(law.cdf(x), TAIL_MASS, 1 - TAIL_MASS)
        grades = (u + special.ndtri(u) / z_range) * count / 2
        finer = _cut(x, np.ceil(np.diff(grades)))
        if len(finer) == len(x):
            break
        x = finer

    # The search has left nodes far out in both tails, where a sampler need not work.
    u = law.cdf(x)
    held = np.flatnonzero((u[1:] > TAIL_MASS) & (u[:-1] < 1 - TAIL_MASS))
    return x[held[0] : held[-1] + 2]


def _cut(x: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Cut each cell between increasing nodes into its number of equal parts, but into no more than one round allows."""
    parts = np.clip(parts, 1, _MOST_PARTS).astype(int)
    cells = np.repeat(np.arange(len(parts)), parts)
    places = np.arange(len(cells)) - (np.cumsum(parts) - parts)[cells]
    return np.union1d(x, x[cells] + np.diff(x)[cells] * places / parts[cells])


class MappedLaw(NamedTuple):
    """The law that a map makes of another. It is known at some nodes, and follows a guide between them.

    Attributes
    ----------
    nodes, levels
        Points in increasing order, and the distribution function there.
    guide
        The law that the map aims at.
    excess
        The levels less the guide's. Unlike the levels, this may be interpolated without hiding a small error.
    folded
        The mass over which the map falls.
    """

    nodes: np.ndarray
    levels: np.ndarray
    guide: LineLaw
    excess: np.ndarray
    folded: float

    def cdf(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the distribution function at increasing points (n,)."""
        estimate = self.guide.cdf(x) + np.interp(x, self.nodes, self.excess)
        bounds = np.concatenate([[0], self.levels, [1]])
        passed = np.searchsorted(self.nodes, x, "right")
        return np.clip(estimate, bounds[passed], bounds[passed + 1])

    def landmarks(self) -> np.ndarray:
        """List the nodes, and the number just before each atom, where the distribution function jumps."""
        atoms = self.nodes[1:][np.diff(self.nodes) == 0]
        return np.union1d(self.nodes, np.nextafter(atoms, -np.inf))


def mapped(
    move: LineMap, sources: Sequence[LineLaw], guide: LineLaw, rounding: float = 0, count: int = USUAL_NODES
) -> list[MappedLaw]:
    """Find what one map makes of each source, where ``rounding`` is the size of the noise in the map's values.

    Nodes are added wherever one cell could change the distance from the guide. That finds the point which divides two
    modes: a little mass on its wrong side travels far.
    """
    x = np.unique(np.concatenate([quantile_nodes(source, count) for source in sources]))
    y = move(x)
    for _ in range(_MOST_ROUNDS):
        order = np.argsort(y, kind="stable")
        aims = guide.cdf(y[order])
        falls = np.diff(y) < -rounding
        laws = []
        in_doubt = np.zeros(len(x) - 1, bool)
        for source in sources:
            u = source.cdf(x)
            levels = _ordered_levels(y, order, u)
            law = MappedLaw(y[order], levels, guide, levels - aims, float(np.diff(u)[falls].sum()))
            in_doubt |= _in_doubt(law, order, np.diff(u), rounding)
            laws.append(law)

        added = np.setdiff1d(_cut(x, np.where(in_doubt, _MOST_PARTS, 1)), x)
        if not len(added):
            break
        places = np.searchsorted(x, added)
        x = np.insert(x, places, added)
        y = np.insert(y, places, move(added))
    return laws


def _ordered_levels(y: np.ndarray, order: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Find the mass below each of ``y[order]``, where the nodes with the levels u were mapped to y.

    Each cell's mass is spread evenly over its image. That matters only where images overlap.
    """
    ranks = np.argsort(order)
    lows = np.minimum(ranks[:-1], ranks[1:])
    highs = np.maximum(ranks[:-1], ranks[1:])
    masses = np.diff(u)
    completed = np.bincount(highs, masses, len(y))
    completed[ranks[0]] += u[0]
    completed[ranks[-1]] += 1 - u[-1]
    levels = np.cumsum(completed)

    nodes = y[order]
    for cell in np.flatnonzero((highs - lows > 1) & (nodes[highs] > nodes[lows])):
        low, high = lows[cell], highs[cell]
        shares = (nodes[low + 1 : high] - nodes[low]) / (nodes[high] - nodes[low])
        levels[low + 1 : high] += masses[cell] * shares
    return np.maximum.accumulate(levels)


def _in_doubt(law: MappedLaw, order: np.ndarray, masses: np.ndarray, rounding: float) -> np.ndarray:
    """Tell which of the source's cells could change the law's W1 from its guide noticeably."""
    distance = np.trapezoid(np.abs(law.excess), law.nodes)
    ranks = np.argsort(order)
    excess = np.abs(law.excess[ranks])
    widths = np.abs(np.diff(law.nodes[ranks]))
    # Inside a cell the level is uncertain by the cell's mass at most.
    doubts = widths * np.minimum(masses, np.maximum(excess[:-1], excess[1:]))
    return (doubts > max(_MOST_DOUBT * distance, rounding)) & (masses > TAIL_MASS)


def _cut_points(law: LineLaw) -> np.ndarray:
    return law.landmarks() if isinstance(law, MappedLaw) else quantile_nodes(law)


def line_wasserstein(one: LineLaw, other: LineLaw) -> float:
    """Compute W1, which on a line is the area between two distribution functions."""
    x = np.union1d(_cut_points(one), _cut_points(other))
    for _ in range(_MOST_ROUNDS):
        excess = one.cdf(x) - other.cdf(x)
        area = float(np.trapezoid(np.abs(excess), x))
        changes = np.abs(np.diff(excess))
        is_steep = (changes * np.diff(x) > _MOST_SLOPE * area) & (changes > TAIL_MASS)
        if not is_steep.any():
            break
        x = _cut(x, np.where(is_steep, _MOST_PARTS, 1))
    return area
