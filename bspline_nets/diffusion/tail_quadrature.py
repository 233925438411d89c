"""The masses below and above a point on a line, for a density of which only log p and the score are known.

The line is cut into panels, first at some draws of the law, and then wherever a panel's integral is in doubt. A
panel's error is weighed against the smaller tail that holds it, so both tails keep their relative accuracy. In the end
the panels must hold the mass 1. If they do not, a mode was missed, and more draws are made to find it.

SciPy's rules refine one integral. Here every partial sum is wanted, and the score tells where a mode hides.
"""

from typing import NamedTuple

import numpy as np

from ..costs import limits
from ..splines.cells import lobatto_rule
from .bulk import FEW_DRAWS, Diffuse, Draws
from .scales import Scales

_PANEL_ERROR = 1e-13  # relative to the tail
_MISSING_MASS = 1e-11  # allowed beyond what rounding explains
_MOST_ROUNDING = 1e-6  # of the whole mass
# The number of draws in each attempt, and how many of them become edges of panels.
_ATTEMPTS = ((FEW_DRAWS, 32), (2**14, 2**11), (2**20, 2**15))
_MOST_PANELS = 2**18
# If this many cuts leave a doubt, the far tails are mostly rounding errors, as a difference of two cdfs is near 1. From
# then on a panel need only have this absolute error.
_PATIENCE = 2**14
_NEGLIGIBLE_MASS = 1e-18
_FARTHEST = 1e150  # squares still fit in float64
_LEAST_MASS = 1e-320  # near the least float64
_LOG_LEAST_MASS = np.log(_LEAST_MASS)
# A panel may hide a mode if a tangent of log p climbs this far above all of its values before the next node.
_HIDDEN_RISE = 2.0
_BYTES_A_TIME = 24_000  # three float64 arrays, over the thousand panels of a smooth law
_POINTS_AT_ONCE = 2**14  # each takes a row of nodes
_NODES, _WEIGHTS = lobatto_rule(12)  # the ends are nodes, so no jump can hide beside them


class _Integrals(NamedTuple):
    """For each interval: its mass, the error that rounding explains, and the most mass that its nodes could miss."""

    mass: np.ndarray
    rounding: np.ndarray
    hidden: np.ndarray


class _Panels(NamedTuple):
    """Intervals in increasing order, with their masses, and three errors. Cutting reduces the first two."""

    lo: np.ndarray
    hi: np.ndarray
    mass: np.ndarray
    doubt: np.ndarray
    hidden: np.ndarray
    rounding: np.ndarray


class _Table(NamedTuple):
    """The edges of the panels, and the masses below and above each."""

    edges: np.ndarray
    below: np.ndarray
    above: np.ndarray


class TailQuadrature:
    """A function like `Density.tail_masses`. It keeps the panels of each time, for a search that calls it again."""

    def __init__(self, diffuse: Diffuse, draws: Draws) -> None:
        self._diffuse = diffuse
        self._draws = draws
        self._tables: dict[tuple[float, ...], _Table] = {}

    def __call__(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Return the masses (n,) below and above points (n, 1), or raise a ValueError if they cannot be found."""
        below = np.full(len(x), np.nan)
        above = np.full(len(x), np.nan)
        distinct, which = np.unique(np.column_stack(scales), axis=0, return_inverse=True)
        limits.check_memory(
            _BYTES_A_TIME * len(distinct),
            f"a quadrature at each of {len(distinct)} times",
            "use fewer times, or give the class a tail_masses method",
        )
        for index, key in enumerate(distinct):
            rows = np.flatnonzero((which == index) & ~np.isnan(x[:, 0]))
            if np.isnan(key).any() or not len(rows):
                continue
            law = _Law(self._diffuse, Scales(*key[:, None]))
            if tuple(key) not in self._tables:
                self._tables[tuple(key)] = law.table(self._draws)
            for part in np.array_split(rows, 1 + len(rows) // _POINTS_AT_ONCE):
                below[part], above[part] = law.tail_masses(self._tables[tuple(key)], x[part, 0])
        return below, above


class _Law(NamedTuple):
    """The law at one time."""

    diffuse: Diffuse
    scales: Scales

    def table(self, draws: Draws) -> _Table:
        """Find panels that hold all of the mass."""
        for n_draws, n_edges in _ATTEMPTS:
            panels = self._refined(self._first_edges(draws(n_draws)[:, 0], n_edges))
            total = panels.mass.sum()
            rounding = min(panels.rounding.sum(), _MOST_ROUNDING)
            if abs(total - 1) <= _MISSING_MASS + rounding:
                below = np.append(0, np.cumsum(panels.mass))
                above = np.append(np.cumsum(panels.mass[::-1])[::-1], 0)
                return _Table(np.append(panels.lo, panels.hi[-1]), below, above)
        raise self._refusal(
            f"its integral is {total:.12g} and not 1, so diffuse is not normalised, or the law has an atom or a "
            "mode too rare and narrow to find"
        )

    def tail_masses(self, table: _Table, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Integrate from each point to the edge of its panel that faces the smaller tail."""
        x = np.clip(x, table.edges[0], table.edges[-1])
        left = np.clip(np.searchsorted(table.edges, x) - 1, 0, len(table.edges) - 2)
        right = left + 1
        is_low = table.below[left] <= table.above[right]
        lo = np.where(is_low, table.edges[left], x)
        hi = np.where(is_low, x, table.edges[right])
        tail = np.where(is_low, table.below[left], table.above[right]) + self._integrals(lo, hi).mass
        return np.where(is_low, tail, 1 - tail), np.where(is_low, 1 - tail, tail)

    def _first_edges(self, data: np.ndarray, count: int) -> np.ndarray:
        """Choose edges among the data and at its widest gaps, and then ever further out while mass may remain."""
        m, sigma, _ = self.scales
        points = np.sort(m * data)
        evenly = np.linspace(0, len(points) - 1, count).astype(int)
        before_gaps = np.argsort(np.diff(points))[-count // 4 :]
        inner = points[np.concatenate([evenly, before_gaps, before_gaps + 1])]

        width = max(points[-1] - points[0], sigma[0]) or 1.0
        reaches = 2 ** np.arange(np.log2(width) - 2, np.log2(_FARTHEST), 1 / 2)
        lower = self._while_mass_remains(points[0], -reaches)
        upper = self._while_mass_remains(points[-1], reaches)
        return np.unique(np.concatenate([lower, inner, upper]))

    def _while_mass_remains(self, start: float, offsets: np.ndarray) -> np.ndarray:
        """Return ``start + offsets``, up to the point past which the density is negligible and falls."""
        log_p, score = self._values(start + offsets)
        matters = (log_p + np.log(np.abs(offsets)) > _LOG_LEAST_MASS) | (np.sign(score) == np.sign(offsets))
        last = np.flatnonzero(matters).max(initial=0)
        return start + offsets[: last + 2]

    def _refined(self, edges: np.ndarray) -> _Panels:
        """Halve panels until none is in doubt."""
        panels = self._panels(edges[:-1], edges[1:])
        while len(panels.lo) <= _MOST_PANELS:
            tail = np.minimum(np.cumsum(panels.mass), np.cumsum(panels.mass[::-1])[::-1])
            if len(panels.lo) < len(edges) + _PATIENCE:
                is_cut = np.maximum(panels.doubt, panels.hidden) > _PANEL_ERROR * tail + _LEAST_MASS
            else:
                is_cut = panels.doubt > _PANEL_ERROR * tail + _NEGLIGIBLE_MASS
            if not is_cut.any():
                return panels
            middle = (panels.lo[is_cut] + panels.hi[is_cut]) / 2
            halves = self._panels(np.append(panels.lo[is_cut], middle), np.append(middle, panels.hi[is_cut]))
            joined = _Panels(*(np.append(old[~is_cut], new) for old, new in zip(panels, halves, strict=True)))
            order = np.argsort(joined.lo)
            panels = _Panels(*(field[order] for field in joined))
        raise self._refusal(f"{_MOST_PANELS} panels do not resolve it, so it is very rough or inexact")

    def _panels(self, lo: np.ndarray, hi: np.ndarray) -> _Panels:
        """Integrate over intervals, and compare with the sums over their halves."""
        middle = (lo + hi) / 2
        whole = self._integrals(lo, hi)
        halves = self._integrals(lo, middle).mass + self._integrals(middle, hi).mass
        doubt = np.abs(whole.mass - halves) - whole.rounding

        # Float64 cannot place a jump more closely than between neighbouring numbers.
        can_be_cut = (lo < middle) & (middle < hi)
        rounding = np.where(can_be_cut, whole.rounding, 2 * whole.mass)
        return _Panels(
            lo,
            hi,
            whole.mass,
            np.where(can_be_cut, doubt, 0),
            np.where(can_be_cut, whole.hidden, 0),
            rounding,
        )

    def _integrals(self, lo: np.ndarray, hi: np.ndarray) -> _Integrals:
        """Apply Lobatto's rule to each interval."""
        width = (hi - lo)[:, None]
        nodes = lo[:, None] + width * _NODES
        nodes[:, -1] = hi
        log_p, score = self._values(nodes)
        with np.errstate(all="ignore"):
            # Far from 0 the nodes are rounded noticeably. The score carries log p back to where they should be.
            shift = score * (width * _NODES - (nodes - lo[:, None]))
            terms = np.exp(log_p + np.clip(shift, -1, 1) + np.log(width)) * _WEIGHTS
            log_rounding = np.finfo(float).eps * (np.abs(log_p) + np.abs(score * nodes))
            rounding = np.where(terms > 0, terms * np.minimum(log_rounding, 1), 0)

            gaps = width * np.diff(_NODES)
            rising = log_p[:, :-1] + score[:, :-1] * gaps
            falling = log_p[:, 1:] - score[:, 1:] * gaps
            ceiling = np.maximum(rising, falling).max(axis=1)
            may_hide = ceiling > log_p.max(axis=1) + _HIDDEN_RISE
            hidden = np.where(may_hide, np.exp(ceiling + np.log(width[:, 0])), 0)
        return _Integrals(terms.sum(axis=1), rounding.sum(axis=1), hidden)

    def _values(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate log p and the score at points of any shape.

        A pole or a NaN counts as no mass. If that loses any, the check of the total notices.
        """
        with np.errstate(all="ignore"):
            log_p, score = self.diffuse(x.reshape(-1, 1), self.scales)
        has_mass = np.isfinite(log_p)
        has_slope = has_mass & np.isfinite(score[:, 0])
        log_p = np.where(has_mass, log_p, -np.inf)
        score = np.where(has_slope, score[:, 0], 0)
        return log_p.reshape(x.shape), score.reshape(x.shape)

    def _refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"this density cannot be integrated at sigma = {self.scales.sigma[0]:.3g}: {cause}; "
            "mend diffuse, use a later time, or give the class a tail_masses method of its own"
        )
