"""Theorem 3.1: the whole score network, from (x, t) to the score."""

from ...diffusion.density import Density
from ...diffusion.times import ScheduleLike
from ...lemmas.lemma import builds
from ...lemmas.scores.cube import WholeScore
from ...lemmas.scores.request import ScoreRequest
from ...lemmas.scores.subspace import SubspaceScore
from ...scores.network import ScoreNetwork
from ..algebra.builder import ANYWHERE, Builder
from ..refusal import FLOAT64_RADIUS
from .folded import folded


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
    design = folded(given)
    # Some inner steps ask for more than float64 gives, and do with less. `folded` decides what is refused.
    builder = Builder(*[ANYWHERE] * (density.d + 1), strict=False)
    x, t = builder.inputs[:-1], builder.inputs[-1]
    graph = builder.network(design.wire(x, t)).graph
    return given.network("compact.score", graph, FLOAT64_RADIUS, switches=design.switches)
