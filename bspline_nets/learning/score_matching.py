"""The denoising score matching loss, and the likelihood that it adds up to."""

import math
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import integer
from ..costs import limits
from ..diffusion.spline import grid_points
from ..diffusion.times import ScheduleLike, log_time_rule
from ..reference import Estimate
from ..scores import Score, ScoreLike

_POINTS_AT_ONCE = 2**18
_HALVINGS = 4, 3, 1  # of the noise's grid, at most, in one, two and three dimensions
_SETTLED = 1e-8  # the change from a grid of twice the spacing


@cache
def _normal_rule(d: int, halvings: int) -> tuple[np.ndarray, np.ndarray]:
    """Symmetric nodes for N(0, I), and their weights in this rule and in a coarser one.

    It is the trapezoidal rule up to d = 3, and Sobol points, with no coarser rule, past it.
    """
    if d > 3:
        from scipy.stats import qmc  # slow to import

        half = special.ndtri(qmc.Sobol(d, rng=0).random_base2(11))
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T  # exact second moments
        return np.vstack([half, -half]), np.full((2 * len(half), 2), 1 / (2 * len(half)))
    spacing = (0.25 if d == 1 else 0.5) / 2**halvings
    indices = grid_points([np.arange(-round(7 / spacing), round(7 / spacing) + 1)] * d)
    indices = indices[np.linalg.norm(indices, axis=1) * spacing <= 7]
    weights = np.exp(-((spacing * indices) ** 2).sum(axis=1) / 2)
    weights = np.column_stack([weights, weights * ~(indices % 2).any(axis=1)])
    return spacing * indices, weights / weights.sum(axis=0)


def matching_terms(score: Score, x: np.ndarray, t: float, tolerance: float = math.inf) -> np.ndarray:
    """SM_t at each point: the mean of ``|s|^2 - 2 <s, grad log q>`` over the noise. The slides print a plus.

    The grid is halved where it has not settled to the tolerance, for as long as halving helps.
    """
    (n, d), m, sigma = x.shape, score.schedule.mean_scale(t), score.schedule.noise_scale(t)
    terms, changes, rows = np.empty(n), np.full(n, np.inf), np.arange(n)
    for halvings in range(1 + _HALVINGS[min(d, 3) - 1]):
        (z, weights), before = _normal_rule(d, halvings), changes[rows]
        for part in np.array_split(rows, 1 + len(rows) * len(z) // _POINTS_AT_ONCE):
            s = score((m * x[part, None] + sigma * z).reshape(-1, d), t).reshape(len(part), *z.shape)
            terms[part], coarse = (np.einsum("nzd,nzd->nz", s, s + 2 * z / sigma) @ weights).T
            changes[part] = np.abs(terms[part] - coarse)
        rows = rows[(tolerance < changes[rows]) & (changes[rows] < before)]
        if not len(rows):
            break
    return terms


def matching_integral(score: Score, x: np.ndarray, nodes: int, tolerance: float = math.inf) -> np.ndarray:
    """The integral of beta_t SM_t over the score's times, at each point."""
    ends = score.time_range()
    first, last = score.schedule.integral(ends)
    levels, weights = log_time_rule(first, last, nodes)  # in which beta drops out
    times = np.clip([*map(score.schedule.time_at, levels)], *ends)
    return weights @ [matching_terms(score, x, t, tolerance / w) for t, w in zip(times, weights, strict=True)]


def log_likelihood(
    score: ScoreLike,
    x: ArrayLike,
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
) -> np.ndarray:
    """log p_0 at the points x (n, d), from the score alone: the likelihood identity.

    With an estimated score this is the DDPM density estimator, which need not integrate to 1. It stops early at
    t_min and takes p at t_max for normal, so it is off by O(t_min + m_(t_max)^2) at interior points. The times
    default to the score's own, and otherwise to where the integral of beta is 1e-12 and 12.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> np.exp(log_likelihood(SplineDensity([1, 3], degree=0), [[-0.5], [0.5]])).round(7)
    array([0.25, 0.75])
    """
    given = Score.of(score, schedule, t_min, t_max, any_units=True).with_times(1e-12, 12)
    points, (t_min, t_max) = given.cube_points(x), given.time_range()
    first, last = given.schedule.integral([t_min, t_max])
    entropy = math.log(2 * math.pi * math.e * -math.expm1(-2 * last)) / 2
    constant = points.shape[1] * (entropy + last - first)  # the slides omit the time
    tolerance = math.inf if given.network else _SETTLED  # a network's own error is larger
    return (
        -matching_integral(given, points, 16, tolerance)
        - constant
        - (given.frame.log_volume if given.frame else 0)
    )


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
    """Loss (2) with lambda = 1: the mean of ``|s(x_t, t) - grad log p_t(x_t | x_0)|^2`` over data, noise and t.

    "uniform" and "log-uniform" are Section 4.1's two ways of drawing t, and come with their standard errors.
    The quadrature's error is its change under a coarser rule in t. A fitted model's loss is that on its cube.
    """
    given = Score.of(score, schedule, t_min, t_max, any_units=True)
    x, (t_min, t_max) = given.cube_points(data), given.time_range()
    if not len(x):
        raise ValueError("data is empty; give at least one point")
    if method == "quadrature":
        fine, coarse = (_by_quadrature(given, x, nodes) / (t_max - t_min) for nodes in (8, 5))
        return Estimate(fine, abs(fine - coarse))
    if method not in ("uniform", "log-uniform"):
        raise ValueError(f'method must be "quadrature", "uniform" or "log-uniform", but it is {method!r}')
    draws, rng, span = integer("draws", draws, 2), np.random.default_rng(rng), math.log(t_max / t_min)
    limits.check_memory(80 * draws * x.shape[1], f"{draws} draws", "average the losses of several calls")
    unit, z = rng.random(draws), rng.standard_normal((draws, x.shape[1]))
    t = np.minimum(
        t_min + (t_max - t_min) * unit if method == "uniform" else t_min * np.exp(span * unit), t_max
    )
    m, sigma = given.schedule.mean_scale(t)[:, None], given.schedule.noise_scale(t)[:, None]
    losses = ((given(m * x[rng.integers(len(x), size=draws)] + sigma * z, t) + z / sigma) ** 2).sum(axis=1)
    losses *= 1 if method == "uniform" else t * span / (t_max - t_min)
    return Estimate(losses.mean(), losses.std(ddof=1) / math.sqrt(draws))


def _by_quadrature(score: Score, x: np.ndarray, nodes: int) -> np.ndarray:
    times, weights = log_time_rule(*score.time_range(), nodes)
    noise = x.shape[1] / score.schedule.noise_scale(times) ** 2
    return weights @ (np.array([matching_terms(score, x, t).mean() for t in times]) + noise)
