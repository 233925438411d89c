"""Nodes for integrals against a diffused spline.

A score's error gathers where p_t has little mass: past the box's faces, and at the knots. Draws from p_t would seldom
go there. So the nodes follow a proposal, which is a law that has mass in all such places, and each node gets a volume
that is inverse to the proposal's density. The proposal is a product over the axes. Along each axis it is a mixture of
uniform laws on intervals, whose distribution function is piecewise linear and so is easy to invert.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..diffusion.spline_density import SplineDensity
from ..splines.survey import Survey
from ..splines.targets import MOST_AXES

TAIL = 7.0  # deviations past the support that the nodes cover; the mass beyond is 1e-12

# The proposal's weights and margins are choices. They change how evenly the nodes are used, and not what they estimate.
_TERMS_WEIGHT = 0.45
_RANGE_WEIGHT = 0.2
_FACE_WEIGHT = 0.1  # for each of the two faces; like the knots' weight, it is shared among the axes
_KNOTS_WEIGHT = 0.15
_FUNCTION_MASS_WEIGHT = 0.3  # this and the next come on top, if there is a function
_FUNCTION_CELLS_WEIGHT = 0.1
_MASS_MARGIN = 2  # deviations of the noise, on each side of a term or a cell
_KNOT_MARGIN = 4

# In few dimensions long runs of Sobol points gain much, so there are only two. In many they gain little, and it is
# better to have enough runs for a standard error.
_FEW_SETS = 2
_MANY_SETS = 32

_SLIVER = 1e-13  # a term that is centred outside the box keeps this much of an interval inside
_LEAST_SOBOL_VALUE = 2.0**-32  # keeps a Sobol point off 0 and 1, where the normal quantile is infinite


class Nodes(NamedTuple):
    """A rule for integrals against p_t. It is made of independent rules, which `TrueScore.groups` counts.

    Attributes
    ----------
    x
        The points, of shape (n, d).
    volumes
        Of shape (n,). A point's weight is its volume times the density `Values.p` there.
    """

    x: np.ndarray
    volumes: np.ndarray


class _Intervals(NamedTuple):
    """A part of the proposal along one axis.

    The ends are in the spline's own units. The diffusion multiplies them by m, and they are then widened by ``margin``
    times sigma. Each interval has its own weight.
    """

    lo: np.ndarray
    hi: np.ndarray
    margin: float
    weights: np.ndarray


def spline_nodes(
    spline: SplineDensity, survey: Survey | None, A: np.ndarray, m: float, sigma: float, n: int, seed: int
) -> Nodes:
    """Place at least n nodes for a spline that lies on the subspace with the basis A, of shape (d, spline.d).

    With a survey, they also follow the mass and the features of the function that the spline was made from. The
    volumes are in the spline's own units.
    """
    unit = _sobol_sets(len(A), n, seed)
    along = np.empty((len(unit), spline.d))
    volumes = np.full(len(unit), 1 / len(unit))
    for axis in range(spline.d):
        parts = _spline_parts(spline, axis)
        if survey is not None:
            parts.append(_function_part(survey, axis))
        length = spline.placement.unit[axis]
        edges, cumulative = _distribution(parts, m, sigma / length)
        along[:, axis] = m * spline.placement.origin[axis] + length * np.interp(
            unit[:, axis], cumulative, edges
        )
        after = np.searchsorted(cumulative, unit[:, axis])
        volumes *= (edges[after] - edges[after - 1]) / (cumulative[after] - cumulative[after - 1])

    # Across the subspace p_t is normal. The nodes follow that law itself, so their volumes need no factor for it.
    across_basis = np.linalg.svd(A).U[:, spline.d :]
    across = sigma * special.ndtri(unit[:, spline.d :])
    return Nodes(along @ A.T + across @ across_basis.T, volumes)


def sobol_set_count(d: int, n: int) -> int:
    """Count the independent sets among n nodes in d dimensions. It is a power of two, and leaves two nodes in each."""
    if d <= MOST_AXES:
        return _FEW_SETS
    return min(_MANY_SETS, 2 ** (n - 1).bit_length() // 2)


def _sobol_sets(d: int, n: int, seed: int) -> np.ndarray:
    """Stack independent sets of scrambled Sobol points. Together they have n rounded up to a power of two."""
    from scipy.stats import qmc  # slow to import

    rng = np.random.default_rng(seed)
    count = sobol_set_count(d, n)
    log2_size = max(1, (n - 1).bit_length() - (count - 1).bit_length())
    sets = [qmc.Sobol(d, rng=rng).random_base2(log2_size) for _ in range(count)]
    return np.clip(np.vstack(sets), _LEAST_SOBOL_VALUE, 1 - _LEAST_SOBOL_VALUE)


def _faces(spline: SplineDensity, axis: int) -> np.ndarray:
    """Return the ends (2,) of the spline's box along one axis, in its own units."""
    return np.array([spline.placement.own_lo[axis], spline.placement.own_hi[axis]])


def _spline_parts(spline: SplineDensity, axis: int) -> list[_Intervals]:
    """List the parts that follow p_t itself, the whole range, the tails past the two faces, and the knots."""
    faces = _faces(spline, axis)
    whole_range = _Intervals(faces[:1], faces[1:], TAIL, np.array([_RANGE_WEIGHT]))
    tails = _Intervals(faces, faces, TAIL, np.full(2, _FACE_WEIGHT / spline.d))
    return [_terms_part(spline, axis), whole_range, tails, _knots_part(spline, axis)]


def _terms_part(spline: SplineDensity, axis: int) -> _Intervals:
    """Replace each B-spline by the uniform law that has its centre, its variance and its mass.

    A B-spline of degree l is the law of a sum of l + 1 uniform variables. So that law is sqrt(l + 1) cells wide.
    """
    order = spline.degree + 1
    lo, hi = _faces(spline, axis)
    lows = []
    highs = []
    for patch in spline.own_patches:
        cell = 2.0**-patch.box.level
        centres = (patch.shifts[:, axis] + order / 2) * cell
        radius = order**0.5 / 2 * cell
        lows.append(np.clip(centres - radius, lo, hi - _SLIVER))
        highs.append(np.clip(centres + radius, lo + _SLIVER, hi))
    masses = np.concatenate([patch.masses(spline.degree) for patch in spline.own_patches])
    return _Intervals(np.concatenate(lows), np.concatenate(highs), _MASS_MARGIN, _TERMS_WEIGHT * masses)


def _knots_part(spline: SplineDensity, axis: int) -> _Intervals:
    """Weigh equally each knot at which a term begins or ends."""
    offsets = [0, spline.degree + 1]
    ends = [(patch.shifts[:, [axis]] + offsets) / 2**patch.box.level for patch in spline.own_patches]
    knots = np.unique(np.clip(np.concatenate(ends), *_faces(spline, axis)))
    return _Intervals(knots, knots, _KNOT_MARGIN, np.full(len(knots), _KNOTS_WEIGHT / spline.d / len(knots)))


def _function_part(survey: Survey, axis: int) -> _Intervals:
    """Weigh a function's cells partly by their mass, and partly equally, as they crowd where it has features."""
    sides = 2.0**-survey.levels
    weights = _FUNCTION_MASS_WEIGHT * survey.masses / survey.mass + _FUNCTION_CELLS_WEIGHT / len(sides)
    indices = survey.cells[:, axis]
    return _Intervals(indices * sides, (indices + 1) * sides, _MASS_MARGIN, weights)


def _distribution(parts: list[_Intervals], m: float, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the points at which the mixture's distribution function bends, and its values there."""
    lo = np.concatenate([m * part.lo - part.margin * sigma for part in parts])
    hi = np.concatenate([m * part.hi + part.margin * sigma for part in parts])
    heights = np.concatenate([part.weights for part in parts]) / (hi - lo)

    # The density jumps up by an interval's height at its start, and down again at its end.
    edges, edge_of_end = np.unique(np.append(lo, hi), return_inverse=True)
    jumps = np.bincount(edge_of_end, np.append(heights, -heights))
    density = np.cumsum(jumps)[:-1]
    cumulative = np.append(0, np.cumsum(density * np.diff(edges)))
    return edges, cumulative / cumulative[-1]
