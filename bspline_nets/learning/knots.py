"""Choose knots from the data, and average the fits."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from ..arguments import integer
from .spline_fit import DEGREE, Basis, Fit, along_axes, blur_matrix, maximise

_SIGNIFICANT = 4.0  # deviations of a difference of counts
_GRADING = 0.45  # how fast a cell may widen with its distance from a feature
_TEMPERATURE = 8.0  # of the weights exp(-AIC / temperature)
_ADAPTIVE_PENALTY = 2.5  # for each parameter when the knots were placed by the data; 2 otherwise
_MOST_COEFFICIENTS = 2000, 4000, 2800
_SHARPNESS = (1, 1.5), (1,), (1,)  # powers of the knots' density; jumps on a line gain from the second
_NEGLIGIBLE = 0.02
_FAR_BELOW = 200  # a gain for each parameter at which the next rung cannot be the best
_PATIENCE = 3  # rungs past the best


class Selection(NamedTuple):
    """The coefficients of a `SplineDensity`, with what it took to get them."""

    coefficients: np.ndarray
    parameters: float
    fits: int
    most_steps: int
    converged: bool


def select(counts: np.ndarray, N: int | None, rounding: np.ndarray) -> Selection:
    """At most N uniform knots; or ladders of uniform and of adaptive ones, of growing size, weighed by AIC."""
    d, uniform = counts.ndim, [np.ones(bins) for bins in counts.shape]
    if N is not None:
        each = math.floor(integer("N", N, (1 + DEGREE) ** d, _MOST_COEFFICIENTS[d - 1]) ** (1 / d) + 1e-9)
        scored = [
            (0.0, maximise([Basis.on(_equidistributed(axis, each - DEGREE)) for axis in uniform], counts))
        ]
    else:
        scored = [*_ladder(counts, uniform, 2, rounding)]
        adaptive = [_crowding(np.moveaxis(counts, a, 0).reshape(counts.shape[a], -1)) for a in range(d)]
        for power in _SHARPNESS[d - 1] if any(map(np.ptp, adaptive)) else ():
            scored += _ladder(counts, [axis**power for axis in adaptive], _ADAPTIVE_PENALTY, rounding)
    criteria, fits = np.array([criterion for criterion, _ in scored]), [fit for _, fit in scored]
    weights = np.exp((criteria.min() - criteria) / _TEMPERATURE)
    weights /= weights.sum()
    parameters = float(weights @ [fit.parameters for fit in fits])
    average = np.tensordot(weights, [fit.on_bins for fit in fits], 1)
    return Selection(
        _coarsened(average, counts.sum(), parameters),
        parameters,
        len(fits),
        max(fit.steps for fit in fits),
        all(fit.converged for fit, weight in zip(fits, weights, strict=True) if weight > 1e-6),
    )


def for_band(counts: np.ndarray, tau: float) -> Selection:
    """Section 5.2: the loss from noise tau (in bins) on, with knots about tau apart, so N grows as t^(-d/2)."""
    bins, d = len(counts), counts.ndim
    *_, cells = (cells for cells in _levels(bins, d) if cells <= max(4, 1.5 * bins / tau))
    blur = blur_matrix(bins, tau)
    fit = maximise([Basis.cardinal(bins, cells, blur)] * d, along_axes([blur] * d, counts))
    return Selection(fit.coefficients, fit.parameters, 1, fit.steps, fit.converged)


def _levels(bins: int, d: int) -> list[int]:
    """The numbers of cells along an axis that a `SplineDensity` can have and a fit can afford."""
    return [2**k for k in range(1, bins.bit_length()) if (2**k + DEGREE) ** d <= _MOST_COEFFICIENTS[d - 1]]


def _coarsened(coefficients: np.ndarray, n: float, parameters: float) -> np.ndarray:
    """The spline on the coarsest level that loses a negligible share of its own sampling error.

    Scores and networks cost in proportion to the coefficients, and there is one for each bin.
    """
    bins, d = len(coefficients) - DEGREE, coefficients.ndim
    masses = along_axes([Basis.cardinal(bins, bins).design] * d, coefficients)
    exact = special.xlogy(masses, masses).sum()
    for cells in _levels(bins // 2, d):
        if (cells + DEGREE) ** d > parameters:
            fit = maximise(
                [Basis.cardinal(bins, cells)] * d, 100 * n * masses
            )  # so that its prior has no say
            if 2 * (n * exact - fit.log_likelihood / 100) <= _NEGLIGIBLE * parameters:
                return fit.coefficients
    return coefficients


def _ladder(
    counts: np.ndarray, crowding: list[np.ndarray], penalty: float, rounding: np.ndarray
) -> Iterator[tuple[float, Fit]]:
    d, totals = counts.ndim, np.array([axis.sum() for axis in crowding])
    best, since_best, last, rungs = math.inf, 0, None, iter(range(60))
    for rung in rungs:
        knots = [
            _equidistributed(axis, 2 ** (rung / (2 if d == 1 else 3)) * total / totals.max(), 1.5 * step)
            for axis, total, step in zip(crowding, totals, rounding, strict=True)
        ]
        sizes = [len(axis) - 1 + DEGREE for axis in knots]
        if math.prod(sizes) > min(_MOST_COEFFICIENTS[d - 1], max(counts.sum() / 2, 4**d)):
            return
        if sizes == last:
            continue
        fit, last = maximise([*map(Basis.on, knots)], counts), sizes
        criterion = penalty * fit.parameters - 2 * fit.log_likelihood
        yield criterion, fit
        if d == 1 and _FAR_BELOW * fit.parameters < best - criterion < math.inf:
            next(rungs, None)
        best, since_best = (criterion, 0) if criterion < best else (best, since_best + 1)
        if since_best >= _PATIENCE and criterion > best + 6 * _TEMPERATURE:
            return


def _equidistributed(crowding: np.ndarray, cells: float, finest: float = 0) -> np.ndarray:
    """Cells finer than the data's rounding would only trace its staircase."""
    total = np.append(0, np.cumsum(np.minimum(crowding * cells / crowding.sum(), 1 / max(finest, 1e-9))))
    places = np.interp(np.linspace(0, total[-1], max(1, round(total[-1])) + 1), total, np.arange(len(total)))
    return np.unique(np.rint(places).astype(int))


def _crowding(counts: np.ndarray) -> np.ndarray:
    """Knots for each bin along the first axis: 1 over the finest scale at which a cubic visibly fails nearby.

    A fourth difference of the counts in five adjoining windows has mean 0 under a cubic. The other axes are
    pooled into four groups, so that a feature of the joint density need not show in the marginal.
    """
    bins, stencil = len(counts), np.array([1, -4, 6, -4, 1])
    groups = np.add.reduceat(counts, np.unique(np.arange(4) * counts.shape[1] // 4), axis=1)
    total, widths = np.pad(np.cumsum(groups, axis=0), ((1, 0), (0, 0))), np.full(bins, bins / 6)
    for width in np.unique(np.rint(2 ** np.arange(0, math.log2(bins / 6), 0.5)).astype(int)):
        starts = np.arange(0, bins - 5 * width + 1, max(1, width // 3))
        windows = np.diff(total[starts[:, None] + width * np.arange(6)], axis=1)
        seen = (np.abs(stencil @ windows) > _SIGNIFICANT * np.sqrt(stencil**2 @ windows + 36)).any(axis=1)
        centres = starts[seen] + 5 * width // 2
        widths[centres] = np.minimum(widths[centres], width)
    slope = _GRADING * np.arange(bins)
    forwards, backwards = (
        np.minimum.accumulate(widths - slope) + slope,
        np.minimum.accumulate((widths + slope)[::-1])[::-1] - slope,
    )
    return 1 / np.round(np.minimum(forwards, backwards), 9)
