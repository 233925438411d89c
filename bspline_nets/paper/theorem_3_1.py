"""Theorem 3.1: the whole score network, from a half for short times and a half for long ones.

The score is grad p_t / p_t. If the density is a sum of B-splines, then p_t and its gradient are sums of diffused
B-splines (Lemma B.3), and a network can divide one sum by the other. The proof does that twice:

    t_min            2 t*       3 t*                t_max
      |---- phi_score,1 ---------|                          Lemma B.5, from the density's own B-splines
                      |--------- phi_score,2 ---------|     Lemma B.7, from those of p_t* (Lemma B.6)

Between 2 t* and 3 t*, Lemma F.5's switch hands over from the first to the second:

    phi_score(x, t) = falling(t) phi_score,1(x, t) + rising(t) phi_score,2(x, t).

The halves are in `b5_short_times` and `b7_long_times`, and their common wiring is in `b5_quotient`. The error budget
of the whole theorem is in `b5_accuracies`. `theorem_3_1_formula` evaluates what the network encodes, at any size.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from gmpy2 import mpq

from ..diffusion.density import Density
from ..diffusion.reexpansion import Restart
from ..diffusion.times import ScheduleLike
from ..lemmas.construction import Constants, Construction, literal
from ..lemmas.densities.decompositions import Reexpansion
from ..lemmas.encoded import encoding
from ..lemmas.lemma import builds
from ..lemmas.schedules import require_papers_process
from ..lemmas.scores.cube import LongTimes, ShortTimes, WholeScore
from ..lemmas.scores.request import ScoreRequest, t_star as papers_t_star
from ..lemmas.scores.subspace import SubspaceScore
from ..network import graph
from ..network.graph import Node
from ..network.naming import Block
from ..scores.network import Handover, ScoreNetwork
from ..support.arguments import real
from ..support.collector import collector_paused
from .b5_half import Half
from .b5_quotient import phi_quotient
from .b5_short_times import short_half
from .b7_long_times import long_grid, long_half, long_restart
from .constants import round_up
from .e_subspace import phi_across, phi_along
from .f5_switch import falling, rising
from .f6_product import phi_mult
from .scale_bounds import least_sigma
from .setting import Setting
from .theorem_3_1_formula import on_subspace, score_formula

# The re-expansion's coefficients are float64, and the density is needed to about eps^2 / 1e4.
LEAST_EPS = 1e-5

# The errors along a subspace and across it are orthogonal, so each may have this share: hypot(0.7, 0.7) < 0.99.
_SUBSPACE_SHARE = 0.7

# These three are choices. A later t* makes the re-expansion smaller, but moves away from the paper's network.
_USUAL_GRID = 100_000  # A re-expansion of up to this many B-splines is no reason to delay t*.
_DELAY_STEP = 1.1
_DELAYS = 30

_ROUNDING_ROOM = mpq(9, 8)  # This margin covers the rounding up of 1 / sigma inside each half.


@builds("paper", WholeScore, ShortTimes, LongTimes, SubspaceScore)
def score(
    density: Density,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike = None,
    constants: Constants = "least",
    s: float = 1,
    delta: float = 0.5,
) -> ScoreNetwork:
    """Build the network from (x, t) to the score of the diffused density (Theorem 3.1).

    Lemma B.5 serves up to 3 t*, with t* = N^(-(2 - delta)/d), and Lemma B.7 from 2 t* on; Lemma F.5 joins them.
    For data on a subspace, Lemma E.1 applies that network along the subspace, and Lemma E.3 adds the score across it.

    For data on the cube, each output is at most ``2 sqrt(2 log(64 d / eps^2)) / sigma_t`` with least constants, and
    at most ``2 sqrt(2 (2s + 3) log(N) / d) / sigma_t`` with printed ones.
    Size: L = O(log^4 N), W = O(N log^6 N), S = O(N log^8 N), log B = O(log N log log N).

    Parameters
    ----------
    density
        A `SplineDensity`, or one placed on a subspace. Its ``budget`` is the theorem's N. The proof's own spline
        is Lemma B.4's, which `SplineDensity.from_function` gives with ``boundary=N ** (-(1 - delta) / d)``.
    eps
        With least constants, sigma_t times the L2(p_t) error is at most eps at every t in [t_min, t_max], and eps
        must lie in [1e-5, 1). With printed constants N, s and delta set every order, and eps is only recorded;
        the bound is then the theorem's rate, a multiple of N^(-s/d) sqrt(log N).
    t_min, t_max
        The first and the last time, with 0 < t_min < t_max.
    schedule
        A `Schedule` that meets Assumption 2.5, "ddpm", or beta as a number or a formula in t. The default is beta = 1.
    constants
        "least" for the least orders that the error bounds allow, or "printed" for the proof's own.
    s
        The smoothness that the printed constants assume. It is positive.
    delta
        The small exponent in t*, in (0, 1).

    Returns
    -------
    ScoreNetwork
        With the d + 1 inputs (x, t) and d outputs.

    Raises
    ------
    ValueError
        If the density is not a spline, a number is outside its range, or the schedule is invalid or ends before t_max.
    TypeError
        If the schedule is neither a `Schedule`, a number nor text.
    TooCostly
        If the network would need too many B-splines, Taylor terms or pieces, or if m at t_max is below exp(-700).

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> net = score(uniform, eps=0.1, t_min=0.01, t_max=0.5)
    >>> net.score([[0.9]], 0.1).round(1), uniform.score([[0.9]], 0.1).round(1)
    (array([[-1.9]]), array([[-1.9]]))
    """
    request = ScoreRequest(density, eps, t_min, t_max, schedule)
    setting = _setting(request, constants, s, delta)
    A = request.parts.A  # Its columns span the subspace, if there is one.
    if A is not None:
        setting = replace(setting, eps=setting.eps * _SUBSPACE_SHARE)

    t_star = choose_t_star(setting)
    halves = choose_halves(setting, t_star)
    with collector_paused():
        phi = phi_score(setting, halves) if A is None else _phi_on_subspace(setting, halves, A)
    switches = [Handover(2 * t_star, 3 * t_star)]
    network = request.network(
        "paper.score", phi, constants=constants, s=setting.s, delta=setting.delta, switches=switches
    )
    formula = score_formula(setting, halves)
    return encoding(network, formula if A is None else on_subspace(formula, setting, A))


@builds("paper", Reexpansion)
def restart(
    density: Density,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike,
    constants: Constants,
    s: float,
    delta: float,
) -> Restart:
    """Compute only the re-expansion of Lemma B.6 that `score` builds on, so that `verify` can check it."""
    setting = _setting(ScoreRequest(density, eps, t_min, t_max, schedule), constants, s, delta)
    t_star = choose_t_star(setting)
    return long_restart(setting, t_star, t_min=max(2 * t_star, setting.t_min))


def _setting(request: ScoreRequest, constants: Constants, s: float, delta: float) -> Setting:
    """Check the arguments that only the paper's network has."""
    require_papers_process(request.schedule)
    setting = Setting(
        density=request.parts.plain_spline(),
        eps=request.eps,
        t_min=request.t_min,
        t_max=request.t_max,
        schedule=request.schedule,
        printed=literal(constants) is Construction.PRINTED,
        s=real("s", s, above=0),
        delta=real("delta", delta, above=0, below=1),
    )
    if not setting.printed and setting.eps < LEAST_EPS:
        raise ValueError(
            f"eps = {setting.eps} is finer than float64 coefficients allow; the smallest is {LEAST_EPS}"
        )
    if setting.printed and setting.N == 1:
        raise ValueError(
            "the printed constants are powers of N and of log N, which vanishes at N = 1; raise N"
        )
    return setting


def choose_t_star(setting: Setting) -> float:
    """Take the paper's t*, or with least constants a later one if the re-expansion would be too large."""
    paper_t_star = papers_t_star(setting.N, setting.d, setting.delta)
    if setting.printed or 3 * paper_t_star >= setting.t_max:
        return paper_t_star

    def grid_size(t_star: float) -> float:
        grid = long_grid(setting, t_star, t_min=max(2 * t_star, setting.t_min))
        # All grids of the usual size or less tie, so that the earliest of them wins.
        return max(_USUAL_GRID, grid.cells_per_axis**setting.d)

    # A later t* has a coarser grid. Try times up to 16 times the paper's that leave room for the switch.
    candidates = [paper_t_star * _DELAY_STEP**i for i in range(_DELAYS)]
    usable = [t_star for t_star in candidates if 3 * t_star < setting.t_max]
    return min(usable, key=grid_size)


def choose_halves(setting: Setting, t_star: float) -> list[Half]:
    """Choose the halves for short and for long times, or only one if it covers all the times."""
    T_3 = 2 * t_star
    T_4 = 3 * t_star
    if setting.t_max <= T_4:
        return [short_half(setting, t_max=setting.t_max)]
    if setting.t_min >= T_3:
        return [long_half(setting, t_star, t_min=setting.t_min)]
    return [short_half(setting, t_max=T_4), long_half(setting, t_star, t_min=T_3)]


def phi_score(setting: Setting, halves: Sequence[Half]) -> Node:
    """Build ``falling(t) phi_score,1(x, t) + rising(t) phi_score,2(x, t)``, or the only half."""
    if len(halves) == 1:
        return phi_quotient(setting, *halves)

    short, long = halves
    T_3 = long.t_min
    T_4 = short.t_max
    early = phi_quotient(setting, short)
    late = phi_quotient(setting, long)
    multiply = _weight_times_half(setting, short, long)

    d = setting.d
    t = [d]
    x_and_t = range(d + 1)

    def weighted(switch: Node, half: Node) -> Node:
        factors = graph.parallel([switch, half], wiring=[t, x_and_t], n_inputs=d + 1)
        return graph.chain(factors, multiply)

    joined = graph.summed([weighted(falling(T_3, T_4), early), weighted(rising(T_3, T_4), late)])
    return Block("phi_score", joined, lemma="3.1")


def _weight_times_half(setting: Setting, short: Half, long: Half) -> Node:
    """Build the map from (w, v) to w v, for a switch's weight w and a half's d outputs v."""
    d = setting.d
    early = short.accuracies
    late = long.accuracies

    # Each output of a half is at most its K over its least sigma.
    early_sigma = least_sigma(setting.schedule, setting.t_min)
    late_sigma = least_sigma(setting.schedule, long.t_min, since=long.origin)
    largest_output = round_up(max(early.K, late.K) * _ROUNDING_ROOM / min(early_sigma, late_sigma))

    # The two halves' products split the switch's share of the error.
    product = phi_mult(bounds=[1, largest_output], eps=early.product / 2, printed=setting.printed)
    return graph.parallel([product] * d, wiring=[(0, 1 + axis) for axis in range(d)], n_inputs=d + 1)


def _phi_on_subspace(setting: Setting, halves: Sequence[Half], A: np.ndarray) -> Node:
    """Build ``A phi_score(A^T x, t) - (I - A A^T) x / sigma_t^2``, the sum in the proof of Theorem 6.4."""
    rate_of_101 = setting.N ** (-(setting.s + 1) / setting.d)
    across = phi_across(
        A,
        eps=rate_of_101 if setting.printed else setting.eps,
        schedule=setting.schedule,
        t_min=setting.t_min,
        t_max=setting.t_max,
        printed=setting.printed,
    )
    along = phi_along(phi_score(setting, halves), A)
    return graph.summed([along, across])
