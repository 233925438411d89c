"""The denoising score matching loss, and the terms that it shares with the likelihood.

Let q be the law of ``x_t = m x + sigma z`` given a data point x, so that ``grad log q = -z / sigma``. The loss of a
score s at that point and time is::

    E |s - grad log q|^2 = SM_t + d / sigma^2,    where    SM_t = E[|s|^2 - 2 <s, grad log q>]

The means are over the noise z. SM_t is the name in Chewi's slides, which print a plus for its minus.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..costs import limits
from ..diffusion.scales import Scales
from ..diffusion.times import ScheduleLike, log_time_edges, log_time_panels
from ..reference import Estimate
from ..scores.adapter import Score, ScoreLike
from ..splines.basis import grid_points
from ..support.arguments import finite_points, integer
from ..support.messages import brief

# The rules for the noise. Their sizes are choices, which trade accuracy for calls of the score.
MOST_GRID_DIMENSIONS = 3  # past this a grid has too many nodes, and Sobol points replace it
_GRID_REACH = 7  # deviations; on a line, the mass beyond is 3e-12
_GRID_SPACINGS = {1: 0.25, 2: 0.5, 3: 0.5}  # by dimension, in deviations; each refinement halves them
_GRID_REFINEMENTS = {1: 4, 2: 3, 3: 1}  # the most, by dimension
_SOBOL_POINTS = 2**10
_SOBOL_GROWTH = 4  # with each refinement
_SOBOL_REFINEMENTS = 2
_LEAST_SOBOL_VALUE = 2.0**-31  # half of their resolution; it replaces 0, whose normal quantile is infinite

# Gauss nodes on each panel of time, in the rule that gives the loss and in the one that checks it.
_TIME_NODES = 8
_CHECK_TIME_NODES = 5
# A schedule may change fast late in its range, or have kinks. So panels are halved until the two rules agree to this
# share of the loss, but at most so many times. Both are choices.
_TIME_AIM = 1e-6
_MOST_HALVINGS = 20

_VALUES_AT_ONCE = 2**19  # coordinates in one call of the score, which take 4 MB
_BYTES_PER_VALUE = 80  # an allowance for ten float64 arrays of shape (draws, d)


class MatchingTerms(NamedTuple):
    """The terms at one time. Each field has an entry for each data point.

    Attributes
    ----------
    value
        SM_t.
    change
        Its distance from the result of a coarser rule for the noise.
    energy
        The mean of ``|s|^2``, which is part of it.
    """

    value: np.ndarray
    change: np.ndarray
    energy: np.ndarray


def score_matching_loss(
    score: ScoreLike,
    data: ArrayLike,
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
    method: Literal["quadrature", "uniform", "log-uniform"] = "quadrature",
    draws: int = 100_000,
    rng: Any = None,
) -> Estimate:
    """Compute the paper's loss (2) with lambda = 1.

    That is the mean of ``|s(x_t, t) - grad log p_t(x_t | x_0)|^2`` over the data, the noise, and t uniform in
    ``[t_min, t_max]``. A fitted model's loss is that on its cube.

    Parameters
    ----------
    score
        A density, a score network, a fitted model, a torch module or a callable ``score(x, t)``. The two methods that
        draw call it with a time for each point.
    data
        The points x_0, of shape (n, d), or (n,) on a line.
    t_min, t_max, schedule
        By default the score's own. Only a score network has times of its own.
    method
        "quadrature" integrates over the noise and the time. "uniform" and "log-uniform" are Section 4.1's two ways of
        drawing t. All three estimate the same number.
    draws
        How many triples of a point, a time and a noise those two methods draw.
    rng
        A NumPy generator or a seed, for those draws.

    Returns
    -------
    Estimate
        The loss as ``value``. Its ``error`` is the change under coarser rules, or the draws' standard error.

    Raises
    ------
    ValueError
        If the data is empty, not finite or of the wrong dimension, if a time is missing, if an option is invalid or
        contradicts the score, or if the score returns the wrong shape.
    TooCostly
        If the draws or a network's evaluation are past `limits`.

    Examples
    --------
    At the data point 0, the score 0 leaves the mean of ``1 / sigma^2``.

    >>> loss = score_matching_loss(lambda x, t: 0 * x, [0.0], t_min=1, t_max=2)
    >>> round(float(loss.value), 4)
    1.0635
    """
    given = Score.of(score, schedule, t_min, t_max, any_units=True)
    x = given.cube_points(finite_points(data, given.d))
    if method == "quadrature":
        return _by_quadrature(given, x)
    if method in ("uniform", "log-uniform"):
        return _by_drawing(given, x, method, integer("draws", draws, 2), np.random.default_rng(rng))
    raise ValueError(f'method must be "quadrature", "uniform" or "log-uniform", but it is {brief(method)}')


class _Panel(NamedTuple):
    """An interval of log t, its share of the loss, and that share's change under each coarser rule."""

    lo: float
    hi: float
    loss: float
    time_error: float
    noise_error: float


def _by_quadrature(score: Score, x: np.ndarray) -> Estimate:
    """Integrate over panels in log t. Halve the worst while the time's error matters beside the noise's."""
    panels = [_panel(score, x, lo, hi) for lo, hi in pairwise(log_time_edges(*score.time_range()))]
    for halvings in range(_MOST_HALVINGS + 1):
        _, _, loss, time_error, noise_error = np.sum(panels, axis=0)
        if halvings == _MOST_HALVINGS or not time_error > max(_TIME_AIM * loss, noise_error):
            break
        worst = max(panels, key=lambda panel: panel.time_error)
        middle = (worst.lo + worst.hi) / 2
        panels.remove(worst)
        panels += [_panel(score, x, worst.lo, middle), _panel(score, x, middle, worst.hi)]
    return Estimate(loss, time_error + noise_error)


def _panel(score: Score, x: np.ndarray, lo: float, hi: float) -> _Panel:
    t_min, t_max = score.time_range()

    def by_rule(nodes: int) -> np.ndarray:
        times, weights = log_time_panels(np.array([lo, hi]), nodes)
        integrands = []
        for t, sigma in zip(times, score.schedule.noise_scale(times), strict=True):
            terms = terms_at_time(score, x, t)
            integrands.append([terms.value.mean() + x.shape[1] / sigma**2, terms.change.mean()])
        return weights @ np.array(integrands) / (t_max - t_min)

    loss, noise_error = by_rule(_TIME_NODES)
    coarse_loss, _ = by_rule(_CHECK_TIME_NODES)
    return _Panel(lo, hi, loss, abs(loss - coarse_loss), noise_error)


def _by_drawing(score: Score, x: np.ndarray, method: str, draws: int, rng: np.random.Generator) -> Estimate:
    """Average the loss over random points, times and noises."""
    t_min, t_max = score.time_range()
    n, d = x.shape
    limits.check_memory(_BYTES_PER_VALUE * draws * d, f"{draws} draws", "average the losses of several calls")
    unit = rng.random(draws)
    z = rng.standard_normal((draws, d))
    points = x[rng.integers(n, size=draws)]

    # Rounding could carry a time past t_max. The weights are the uniform density of t over the one that is drawn from.
    if method == "uniform":
        t = np.minimum(t_min + (t_max - t_min) * unit, t_max)
        weights = np.ones(draws)
    else:
        log_span = math.log(t_max / t_min)
        t = np.minimum(t_min * np.exp(log_span * unit), t_max)
        weights = t * log_span / (t_max - t_min)

    scales = score.schedule.scales(t)
    m = scales.m[:, None]
    sigma = scales.sigma[:, None]
    misses = score(m * points + sigma * z, t) + z / sigma
    losses = (misses**2).sum(axis=1) * weights
    return Estimate(losses.mean(), losses.std(ddof=1) / math.sqrt(draws))


def terms_at_time(score: Score, x: np.ndarray, t: float) -> MatchingTerms:
    """Compute SM_t at the data points x (n, d), by the first rule for the noise."""
    return matching_terms(lambda points: score(points, t), x, score.schedule.scales(t))


def matching_terms(
    score: Callable[[np.ndarray], np.ndarray], x: np.ndarray, scales: Scales, tolerance: float = math.inf
) -> MatchingTerms:
    """Compute SM_t at the data points x (n, d), from the score and the scales of one time.

    The rule is refined at each point whose change is over the tolerance, for as long as that helps.
    """
    n, d = x.shape
    terms = MatchingTerms(value=np.empty(n), change=np.full(n, np.inf), energy=np.empty(n))
    unsettled = np.arange(n)
    for refinements in range(1 + _GRID_REFINEMENTS.get(d, _SOBOL_REFINEMENTS)):
        if not len(unsettled):
            break
        rule = _noise_rule(d, refinements)
        earlier_change = terms.change[unsettled]
        batches = 1 + len(unsettled) * rule.nodes.size // _VALUES_AT_ONCE
        for rows in np.array_split(unsettled, min(len(unsettled), batches)):
            found = _terms_by_rule(score, x[rows], scales, rule)
            terms.value[rows] = found.value
            terms.change[rows] = found.change
            terms.energy[rows] = found.energy
        change = terms.change[unsettled]
        unsettled = unsettled[(tolerance < change) & (change < earlier_change)]
    return terms


class _NoiseRule(NamedTuple):
    """Symmetric nodes (k, d) for N(0, I). The weights (k, 2) are those of this rule and of a coarser one."""

    nodes: np.ndarray
    weights: np.ndarray


def _terms_by_rule(
    score: Callable[[np.ndarray], np.ndarray], x: np.ndarray, scales: Scales, rule: _NoiseRule
) -> MatchingTerms:
    z = rule.nodes
    diffused = scales.m * x[:, None] + scales.sigma * z  # of shape (n, k, d)
    s = score(diffused.reshape(-1, x.shape[1])).reshape(diffused.shape)
    del diffused  # Holding fewer large arrays at once saves a fifth of the time, in page faults.
    squares = np.einsum("nkd,nkd->nk", s, s)
    integrand = np.einsum("nkd,kd->nk", s, 2 * z / scales.sigma)
    integrand += squares
    fine, coarse = (integrand @ rule.weights).T
    return MatchingTerms(value=fine, change=np.abs(fine - coarse), energy=squares @ rule.weights[:, 0])


@cache
def _noise_rule(d: int, refinements: int) -> _NoiseRule:
    make_rule = _grid_rule if d <= MOST_GRID_DIMENSIONS else _sobol_rule
    nodes, weights = make_rule(d, refinements)
    return _NoiseRule(nodes, weights / weights.sum(axis=0))


def _grid_rule(d: int, refinements: int) -> _NoiseRule:
    """Make the trapezoidal rule on a ball. The coarser rule has every second node along each axis."""
    spacing = _GRID_SPACINGS[d] / 2**refinements
    last_index = round(_GRID_REACH / spacing)
    indices = grid_points([np.arange(-last_index, last_index + 1)] * d)
    indices = indices[np.linalg.norm(indices, axis=1) * spacing <= _GRID_REACH]

    nodes = spacing * indices
    weights = np.exp(-(nodes**2).sum(axis=1) / 2)
    is_coarse_node = (indices % 2 == 0).all(axis=1)
    return _NoiseRule(nodes, np.column_stack([weights, np.where(is_coarse_node, weights, 0)]))


def _sobol_rule(d: int, refinements: int) -> _NoiseRule:
    """Join two independent sets of Sobol points. The coarser rule has only the first."""
    fewest = 2 ** (2 * d).bit_length()  # over 2 d, so that their covariance has an inverse
    count = max(_SOBOL_POINTS * _SOBOL_GROWTH**refinements, fewest)
    nodes = np.vstack([_sobol_normals(d, count, seed) for seed in (0, 1)])
    weights = np.ones((len(nodes), 2))
    weights[len(nodes) // 2 :, 1] = 0
    return _NoiseRule(nodes, weights)


def _sobol_normals(d: int, count: int, seed: int) -> np.ndarray:
    """Make twice ``count`` points whose first three moments are exactly those of N(0, I).

    Whitening settles the second moments, and adding each point's negative settles the odd ones.
    """
    from scipy.stats import qmc  # slow to import

    unit = np.maximum(qmc.Sobol(d, rng=seed).random(count), _LEAST_SOBOL_VALUE)
    points = special.ndtri(unit)
    covariance_root = np.linalg.cholesky(points.T @ points / count)
    whitened = points @ np.linalg.inv(covariance_root).T
    return np.vstack([whitened, -whitened])
