"""The whole folded network, from (x, t) to the score.

The package's docstring gives a tour and defines the words. This module joins the steps:

    score = pull / sigma,

where the pull comes from a spline's circuits, from normal laws, or from an average of both.
"""

import math
from functools import partial

import numpy as np

from ....diffusion.parts import DensityParts
from ....lemmas.scores.request import ScoreRequest
from ....scores.network import Handover
from ...algebra.arithmetic import multiply
from ...algebra.expression import Expression, concatenate
from ...algebra.piecewise_linear import clamp
from ..clock import MARGIN, Clock, clock_range
from ..design import Design, Unsuited
from ..normalising import Normaliser
from .bands import Layout
from .budget import Budget
from .circuits import Circuits
from .mixtures import Parts, averaged, normal_parts, require_affordable

# The pull reaches its cut at K deviations of the noise. Points are normalised this many further out, as a margin.
_SPARE_DEVIATIONS = 2

_SURE_SHARE = 1 / 4  # A network has at least this share of the weights that its layout estimates.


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
    times = clock_range(given.schedule, given.t_min, given.t_max, budget.relative)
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
    largest_coefficient = max(patch.coefficients.max() for patch in spline.patches)
    basis_error = budget.floor / largest_coefficient
    budget.require_float64(least_tau, basis_error)
    return Layout.cheapest(spline, times.lo, times.hi, budget.aliasing, basis_error)


def _wire(given: ScoreRequest, layout: Layout | None, x: Expression, t: Expression) -> Expression:
    """Build the score at x (d,) and t, inside the caller's builder."""
    budget = Budget.of(given)
    clock = Clock.from_time(t, given.schedule, given.t_min, given.t_max, budget.relative)
    reach = _reach(given.parts, budget.K)
    normaliser = Normaliser(t, given.schedule, given.t_min, given.t_max, reach, budget.relative)
    x = normaliser.to_unit(x)

    A = given.parts.A
    if A is None:
        pull = _pull(given.parts, layout, x, clock, budget)
    else:
        # Across the subspace x is pure noise, so the pull there is (A A^T x - x) / sigma, as in Appendix E.
        K = budget.K
        to_subspace = clamp(x @ (A @ A.T - np.eye(given.d)), -K, K)
        across = multiply(to_subspace, clock.inverse_sigma, budget.relative)
        along = _pull(given.parts, layout, x @ A, clock, budget)
        pull = clamp(along @ A.T + across, -2 * K, 2 * K)

    unit_score = multiply(pull.hold(), clock.inverse_sigma, budget.relative)
    return normaliser.from_unit(unit_score, budget.relative)


def _reach(density: DensityParts, K: float) -> float:
    """Bound the entries of all but a negligible share of the diffused points, if m and sigma are at most 1."""
    deviations = K + _SPARE_DEVIATIONS
    radius = 1.0 if density.A is None else math.sqrt(density.base.d)  # of the cube, along any axis of x
    if density.normals is not None:
        laws = density.normals.components
        farthest = np.linalg.norm(laws.centres, axis=1) + deviations * laws.deviations.max(axis=1)
        radius = max(radius, float(farthest.max()))
    return radius + deviations


def _pull(
    density: DensityParts, layout: Layout | None, x: Expression, clock: Clock, budget: Budget
) -> Expression:
    """Build sigma times the score, for a density that fills the space of x."""
    K = budget.K
    if layout is None:
        assert density.normals is not None
        return averaged(normal_parts(density.normals, 1, x, clock, K), clock.eps, K)

    circuits = Circuits(layout, x, clock, budget)
    spline_pull = circuits.pull()
    if density.normals is None:
        return spline_pull

    # The spline is one more part of the mixture, beside the normal laws.
    spline_log = circuits.log_density() + math.log1p(-density.normal_share)
    laws = normal_parts(density.normals, density.normal_share, x, clock, K)
    logs = concatenate([laws.logs, spline_log[None]])
    pulls = concatenate([laws.pulls, spline_pull[None]])
    return averaged(Parts(logs, pulls), clock.eps, K)
