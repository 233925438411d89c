"""Find a Tucker form with few features and few terms that keeps to a share of the error bound.

It starts from an SVD with more features than it needs. Then it drops the least useful features, and later the least
useful terms, and refits the rest after each cut. A cut that breaks the bound is undone, and a smaller one is tried.

Least squares minimises a sum over the groups, but the bound is on the worst group. So each group has an *emphasis*,
which multiplies its weights, and rises while that group is worse than the others. This is Lawson's method.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from .grid import Grid
from .least_squares import curvatures, refitted
from .tucker import Tucker, principal, totals, truncated, unfolded

MOST_RANK = 120  # A refit's work grows with the square of the rank.

# These are what a feature's table and a product cost, roughly, where an entry of the core costs one weight.
_FEATURE_COST = 60
_PRODUCT_COST = 40

# The rest are tuned.
_RANKS_SHARE = 0.75  # Dropping features may use this much of the share, which leaves room for dropping terms.
_FIRST_NEGLIGIBLE = 0.3  # The SVD first drops the singular values below this much of the share.
_FINER_START = 6  # If that is not enough, it starts again with this many times less.
_RESTRAINT = 0.15  # This is the restraint of `refitted`, in units of the squared share.

# These fractions of the features, and of the terms, are cut at first. Cutting ends when a fraction is below the last.
_FIRST_FEATURE_CUT = 0.2
_FIRST_TERM_CUT = 0.4
_LEAST_CUT = 0.04

# A cut is followed by as many refits as pass over this many values, between two limits.
_REFIT_WORK = 1e6
_REFITS = 3, 10
_HOPED_GAIN = 0.95  # Each refit that is left is trusted to shrink the error by this factor at least.

# A group's emphasis is multiplied by this power of what it spends, and stays above this share of the largest.
_EMPHASIS_POWER = 0.5
_LEAST_EMPHASIS = 0.01


class _Fit(NamedTuple):
    """A form, each group's emphasis, and the share of its squared bound that each group spends."""

    form: Tucker
    emphasis: np.ndarray
    spent: np.ndarray

    @property
    def error(self) -> float:
        return float(np.sqrt(self.spent.max()))


type _Cut = Callable[[Grid, _Fit, float], Tucker]


def sparse_form(grid: Grid, share: float, most_work: float = math.inf) -> tuple[Tucker, np.ndarray]:
    """Fit the grid's values to within this share of the bound, or raise `TooCostly` if the rank is too high.

    Return the form, and the share of its squared bound that each group spends. A refit's work is the number of values
    times the square of the largest rank, and ``most_work`` limits it.
    """
    most_rank = int(min(MOST_RANK, math.sqrt(most_work / grid.values.size)))
    fit = _first_fit(grid, _RANKS_SHARE * share, most_rank)
    fit = _cut_down(grid, fit, _fewer_features, _FIRST_FEATURE_CUT, _RANKS_SHARE * share)
    fit = fit._replace(form=principal(fit.form, _measures(grid.weights * fit.emphasis)))
    fit = _cut_down(grid, fit, _fewer_terms, _FIRST_TERM_CUT, share)
    return fit.form, fit.spent


def _first_fit(grid: Grid, share: float, most_rank: int) -> _Fit:
    measures = _measures(grid.weights)
    emphasis = np.ones_like(grid.spent(1))
    negligible = _FIRST_NEGLIGIBLE * share / np.sqrt(grid.spent(1).mean())
    rounding = np.finfo(float).eps * np.abs(grid.values).max()
    while True:
        form = truncated(grid.values, measures, negligible)
        if max(form.core.shape[:-1]) > most_rank:
            raise TooCostly(
                f"this function is no sum of products of {most_rank} functions of each input; ask for a larger eps"
            )
        fit = _improved(grid, form, emphasis, share)
        if fit.error <= share or negligible <= rounding:
            return fit
        negligible /= _FINER_START


def _cut_down(grid: Grid, fit: _Fit, cut: _Cut, fraction: float, share: float) -> _Fit:
    """Cut away this fraction again and again, and halve it whenever the error passes the share."""
    while fraction >= _LEAST_CUT:
        smaller = cut(grid, fit, fraction).without_unused()
        if np.count_nonzero(smaller.core) == np.count_nonzero(fit.form.core):
            break
        trial = _improved(grid, smaller, fit.emphasis, share)
        if trial.error <= share:
            fit = trial
        else:
            fraction /= 2
    return fit


def _improved(grid: Grid, form: Tucker, emphasis: np.ndarray, share: float) -> _Fit:
    """Refit until the error is within the share, or is not falling fast enough to get there."""
    fit = _Fit(form, emphasis, _spent(grid, form))
    refits = int(np.clip(_REFIT_WORK // grid.values.size, *_REFITS))
    for left in reversed(range(refits)):
        if fit.error <= share:
            break
        restraint = _RESTRAINT * share**2 * fit.emphasis.sum() if grid.integrated else 0
        form = refitted(fit.form, grid.values, grid.weights * fit.emphasis, restraint)
        spent = _spent(grid, form)
        gain = min(np.sqrt(spent.max()) / fit.error, _HOPED_GAIN)
        fit = _Fit(form, _next_emphasis(grid, fit.emphasis, spent), spent)
        if fit.error * gain**left > share:
            break
    return fit


def _spent(grid: Grid, form: Tucker) -> np.ndarray:
    errors = form.values()
    errors -= grid.values
    return grid.spent(np.einsum("...q,...q", errors, errors))


def _next_emphasis(grid: Grid, emphasis: np.ndarray, spent: np.ndarray) -> np.ndarray:
    if not grid.integrated or not spent.any():
        return emphasis  # Weights that follow each node's own error would make the features rough.
    raised = emphasis * (spent / spent.max()) ** _EMPHASIS_POWER
    return np.maximum(raised / raised.max(), _LEAST_EMPHASIS)


def _measures(weights: np.ndarray) -> list[np.ndarray]:
    """Sum the weights onto each axis, and scale them to a total of 1."""
    return [totals(weights, [a]).ravel() / weights.sum() for a in range(weights.ndim)]


def _fewer_features(grid: Grid, fit: _Fit, fraction: float) -> Tucker:
    """Zero the terms of this fraction of the features, or of one at least: those that weigh least."""
    form = principal(fit.form, _measures(grid.weights * fit.emphasis))
    energies = [(unfolded(form.core, a) ** 2).sum(axis=1)[1:] for a in range(len(form.features))]
    pooled = np.concatenate(energies)
    if len(pooled):
        threshold = np.quantile(pooled, fraction, method="lower")
        for a, energy in enumerate(energies):
            np.moveaxis(form.core, a, 0)[1:][energy <= threshold] = 0
    return form


def _fewer_terms(grid: Grid, fit: _Fit, fraction: float) -> Tucker:
    """Zero this fraction of the core's entries: those that save the most weights for the error that they add."""
    form = fit.form
    used = form.core != 0
    if not used.any():
        return form
    losses = form.core**2 * curvatures(form, grid.weights * fit.emphasis) + np.finfo(float).tiny ** 0.5

    # An entry saves its own weight. It also saves a part of each product and table that it helps to keep in use.
    k = len(form.features)
    savings = 1 / losses + sum(_FEATURE_COST / totals(losses, [a]) for a in range(k))
    if k > 2:
        savings += _PRODUCT_COST / totals(losses, [0, 1]) + _PRODUCT_COST / totals(losses, range(2, k + 1))
    threshold = np.quantile(savings[used], 1 - fraction, method="higher")
    return form._replace(core=np.where(savings >= threshold, 0, form.core))
