"""The whole folded network, from (x, t) to the quantity that was asked for.

The package's docstring gives a tour and defines the words. This module joins the steps:

    score = pull / sigma,

where the pull comes from a spline's circuits, from normal laws, or from an average of both. `quantities` has the
formulas for the other quantities.
"""

import math
from functools import partial

import numpy as np

from ....diffusion.parts import DensityParts
from ....lemmas.scores.request import ScoreRequest
from ....scores.network import Handover
from ...algebra.arithmetic import multiply
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp, magnitude
from ..clock import MARGIN, Clock, clock_range
from ..design import Design, Unsuited
from ..normalising import Normaliser
from .bands import Layout
from .budget import Budget
from .circuits import Circuits
from .extents import SPARE_DEVIATIONS, largest_height, radius_of, reach_of
from .mixtures import NormalLaws, require_affordable
from .part import Mixture, Part, Reweighted
from .quantities import combined

_SURE_SHARE = 1 / 4  # A network has at least this share of the weights that its layout estimates.

# A fit on the longest path may spend this share of the network's weights to save one layer. It is a choice.
_LAYER_SHARE = 1.3e-3

# Past the circuits' reach, the spline's log is lowered by this much for each unit of distance, up to one unit. It is a
# choice, which makes its weight in a mixture vanish.
_FADING = 100.0


def folded(given: ScoreRequest) -> Design:
    """Plan the folded network. Its builder must not be strict, as some steps ask for more than float64 gives."""
    layout = plan(given)
    time_of = given.schedule.time_of
    edges = layout.edges if layout else []
    switches = [Handover(time_of(edge - MARGIN), time_of(edge + MARGIN)) for edge in edges]
    return Design("folded", partial(_wire, given, layout), switches)


def least_size(given: ScoreRequest) -> int:
    """Give a number that the folded network's S is not below, without building it. It raises what `plan` does."""
    layout = plan(given)
    return int(_SURE_SHARE * layout.cost) if layout else 0


def plan(given: ScoreRequest) -> Layout | None:
    """Choose the cheapest layout of the density's spline, or return None if it has only normal laws.

    This builds nothing, so a request that float64 or the memory limit rules out is refused at once.
    """
    if not given.parts.has_terms:
        raise Unsuited(
            "the folded network needs a density of B-splines and normal laws; "
            "approximate this one with SplineDensity.from_function"
        )
    budget = Budget.of(given)
    times = clock_range(given.schedule, given.t_min, given.t_max, budget.relative / budget.extent)
    least_tau = math.exp(times.lo)
    if not given.schedule.preserves_variance:
        # The product that gives y rounds in proportion to the largest x, and must still resolve the least noise.
        least_tau = min(least_tau, 1) * given.deviations.least / given.deviations.most
    spline = given.parts.spline
    if spline is None:
        assert given.parts.normals is not None
        budget.require_float64(least_tau)
        require_affordable(given.parts.normals)
        return None
    basis_error = math.inf
    coarsest_level = min(patch.box.level for patch in spline.own_patches)
    if times.lo < math.log(spline.placement.unit.min() / 2**coarsest_level):  # Later, no patch is direct.
        basis_error = budget.floor / largest_height(spline)
    # The product that gives v rounds in proportion to 1 / m, which grows until tau passes the spline's radius.
    last_tau = min(radius_of(spline), math.exp(times.hi))
    budget.require_float64(least_tau / max(1, last_tau), basis_error)
    return Layout.cheapest(spline, times.lo, times.hi, budget, is_alone=given.parts.normals is None)


def _wire(given: ScoreRequest, layout: Layout | None, x: Expression, t: Expression) -> Expression:
    """Build the quantity at x (d,) and t, inside the caller's builder."""
    budget = layout.budget if layout else Budget.of(given)
    times = given.schedule, given.t_min, given.t_max
    layer_price = _LAYER_SHARE * layout.cost if layout else 0
    clock = Clock.from_time(t, *times, budget.relative, budget.extent, layer_price)
    normaliser = Normaliser(t, *times, reach_of(given.parts, budget.K), budget.relative)
    x = normaliser.to_unit(x)

    A = given.parts.A
    law = _law(given.parts, layout, x if A is None else x @ A, clock, budget)
    if given.quantity == "x0":
        return _mean(law, A)
    pull = _pull(law, A, x, clock, budget.K)
    if given.quantity == "noise":
        return -pull
    if given.quantity == "score":
        unit_score = multiply(pull.hold(), clock.inverse_sigma, budget.relative)
        return normaliser.from_unit(unit_score, budget.relative)
    return combined(given, pull, _mean(law, A), t, budget.extent)


def _law(density: DensityParts, layout: Layout | None, x: Expression, clock: Clock, budget: Budget) -> Part:
    """Build a density that fills the space of x, as one law."""
    if density.normals is None:
        assert layout is not None
        return Circuits(layout, x, clock)
    parts: list[Part] = [NormalLaws(density.normals, density.normal_share, x, clock, budget.K)]
    if layout is not None:
        # Far from its box the spline gives only its floor, which must not outweigh the normal laws.
        reach = budget.extent + (budget.K + SPARE_DEVIATIONS) * clock.read(lambda scales: scales.sigma)
        beyond_reach = clamp(magnitude(x) - reach, 0, 1).sum()
        log_share = math.log1p(-density.normal_share) - _FADING * beyond_reach
        parts.append(Reweighted(Circuits(layout, x, clock), log_share))
    return Mixture(parts, budget)


def _pull(law: Part, A: np.ndarray | None, x: Expression, clock: Clock, K: float) -> Expression:
    """Build sigma times the score, for a law that may lie on the subspace with the basis A."""
    along = law.pulls()[0]
    if along.bound > K:
        along = clamp(along, -K, K)
    if A is None:
        return along
    # Across the subspace x is pure noise, so the pull there is (A A^T x - x) / sigma, as in Appendix E.
    to_subspace = clamp(x @ (A @ A.T - np.eye(len(x))), -K, K)
    across = multiply(to_subspace, clock.inverse_sigma, clock.eps)
    return clamp(along @ A.T + across, -2 * K, 2 * K)


def _mean(law: Part, A: np.ndarray | None) -> Expression:
    """Build the mean of x_0, for a law that may lie on the subspace with the basis A."""
    along = law.means()[0]
    return along if A is None else along.hold() @ A.T
