"""Theorem 3.1: the whole score network, from (x, t) to the score.

The package's docstring gives a tour and defines the words. This module joins the steps:

    score = pull / sigma,

where the pull comes from a spline's circuits, from normal laws, or from an average of both.
"""

import math
from typing import NamedTuple

import numpy as np

from ...diffusion.density import Density
from ...diffusion.parts import DensityParts
from ...diffusion.times import ScheduleLike
from ...lemmas.lemma import builds
from ...lemmas.scores.cube import WholeScore
from ...lemmas.scores.request import ScoreRequest
from ...lemmas.scores.subspace import SubspaceScore
from ...scores.network import Handover, ScoreNetwork
from ..algebra.arithmetic import multiply
from ..algebra.builder import ANYWHERE, Builder
from ..algebra.expression import Expression, concatenate
from ..algebra.piecewise_linear import clamp
from ..refusal import FLOAT64_RADIUS
from .bands import Layout
from .budget import Budget
from .circuits import Circuits
from .clock import MARGIN, Clock, clock_range
from .mixtures import Parts, averaged, normal_parts, require_affordable
from .normalising import Normaliser

# The pull reaches its cut at K deviations of the noise. Points are normalised this many further out, as a margin.
_SPARE_DEVIATIONS = 2


class ScoreExpression(NamedTuple):
    """The score (d,) inside a builder, and the intervals of time in which it changes from one circuit to the other."""

    score: Expression
    switches: list[Handover]


@builds("compact", WholeScore, SubspaceScore)
def score(
    density: Density, eps: float, t_min: float, t_max: float, schedule: ScheduleLike = None
) -> ScoreNetwork:
    """Build a small network for the score of a diffused density (Theorem 3.1).

    At every t in [t_min, t_max], sigma_t times its L2(p_t) error is at most eps. That holds in a plain float64 forward
    pass of ``layers()``. For N B-splines it has O(N) + polylog weights.

    For all x, each output is at most ``1.02 sqrt(2 log(2 d / eps^2)) / sigma_t`` if eps <= 0.1, and twice that on a
    subspace.

    Parameters
    ----------
    density
        The law at t = 0. It may be any spline density, even one that touches zero or lies on a subspace, or the
        density of a fitted model.
    eps
        The error bound, in (0, 1).
    t_min, t_max
        The first and the last time, with 0 < t_min < t_max.
    schedule
        Any `Schedule`, its name, or beta as a formula in t or a number. The default is beta = 1. At t_max, m may be 0.

    Returns
    -------
    ScoreNetwork
        With the d + 1 inputs (x, t), and d outputs.

    Raises
    ------
    ValueError
        If the density is not made of B-splines and normal laws, or eps, the times or the schedule are not valid.
    TooFine
        If float64 cannot honour eps. The message names the smallest that it can.
    TooCostly
        If the build would pass ``limits.memory``, or the density's finest features are too far apart for one table.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> net = score(uniform, eps=1e-3, t_min=1e-4, t_max=10)
    >>> net.score([[0.9]], 0.1).round(2), uniform.score([[0.9]], 0.1).round(2)
    (array([[-1.86]]), array([[-1.86]]))
    """
    given = ScoreRequest(density, eps, t_min, t_max, schedule)
    # Some inner steps ask for more than float64 gives, and do with less. `plan` decides what is refused.
    builder = Builder(*[ANYWHERE] * (density.d + 1), strict=False)
    x, t = builder.inputs[:-1], builder.inputs[-1]
    built = score_expression(given, x, t)
    graph = builder.network(built.score).graph
    return given.network("compact.score", graph, FLOAT64_RADIUS, switches=built.switches)


def plan(given: ScoreRequest) -> Layout | None:
    """Choose the cheapest layout of the density's spline, or return None if it has only normal laws.

    This builds nothing, so a request that float64 or the memory limit rules out is refused at once.
    """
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


def score_expression(given: ScoreRequest, x: Expression, t: Expression) -> ScoreExpression:
    """Build the score at x (d,) and t, inside the caller's builder."""
    layout = plan(given)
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

    time_of = given.schedule.time_of
    edges = layout.edges if layout else []
    switches = [Handover(time_of(edge - MARGIN), time_of(edge + MARGIN)) for edge in edges]
    unit_score = multiply(pull.hold(), clock.inverse_sigma, budget.relative)
    return ScoreExpression(normaliser.from_unit(unit_score, budget.relative), switches)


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
