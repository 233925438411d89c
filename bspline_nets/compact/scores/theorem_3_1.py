"""Theorem 3.1: the whole score network, from (x, t) to the score. It is the smallest that any construction gives."""

from ...diffusion.density import Density
from ...diffusion.predictions import Quantity
from ...diffusion.times import ScheduleLike
from ...lemmas.lemma import builds
from ...lemmas.scores.cube import WholeScore
from ...lemmas.scores.request import ScoreRequest
from ...lemmas.scores.subspace import SubspaceScore
from ...network.float32 import DType
from ...scores.network import ScoreNetwork
from ..refusal import FLOAT64_RADIUS
from .choice import smallest


@builds("compact", WholeScore, SubspaceScore)
def score(
    density: Density,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike = None,
    quantity: Quantity = "score",
    dtype: DType = "float64",
    method: str | None = None,
) -> ScoreNetwork:
    """Build a small network for the score of a diffused density (Theorem 3.1), or for another prediction.

    At every t in [t_min, t_max], sigma_t times the score's L2(p_t) error is at most eps. For any other quantity, eps
    bounds the L2(p_t) error itself. The bound holds in a plain forward pass of ``layers()``, in the given precision.

    For all x, each entry of the score is at most ``1.02 sqrt(2 log(2 d / eps^2)) / sigma_t`` if eps <= 0.1, and twice
    that on a subspace. Far from the data, it points back towards it.

    Parameters
    ----------
    density
        The law at t = 0. In up to three dimensions it may be any density. In more, it may be a spline, a
        `GaussianMixture`, a `ChainDensity` or the density of a fitted model. Each may be rotated or lie on a subspace.
    eps
        The error bound, in (0, 1).
    t_min, t_max
        The first and the last time, with 0 < t_min < t_max.
    schedule
        Any `Schedule`, its name, or beta as a formula in t or a number. The default is beta = 1. At t_max, m may be 0.
    quantity
        "score", "noise", "x0", "v" or "velocity", as in `Density.predict`.
    dtype
        "float64" or "float32". With "float32" the weights are float32 numbers too.
    method
        The construction, such as "separated" or "folded". By default it is the one that gives the fewest weights.

    Returns
    -------
    ScoreNetwork
        With the d + 1 inputs (x, t), and d outputs. Its ``method`` says which construction built it.

    Raises
    ------
    ValueError
        If an argument is not valid, or no construction serves the density.
    TooFine
        If the precision cannot honour eps.
    TooCostly
        If the density has too much detail for its dimension, or the build would pass ``limits.memory``.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> net = score(uniform, eps=1e-3, t_min=1e-4, t_max=10)
    >>> net.method, net.size.S < 4000
    ('separated', True)
    >>> net.score([[0.9]], 0.1).round(2), uniform.score([[0.9]], 0.1).round(2)
    (array([[-1.86]]), array([[-1.86]]))
    """
    given = ScoreRequest(density, eps, t_min, t_max, schedule, quantity, dtype)
    design, network = smallest(given, method)
    return given.network(
        "compact.score", network.graph, FLOAT64_RADIUS, design.switches, method=design.method
    )
