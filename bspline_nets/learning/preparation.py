"""From data in its own units to counts in bins on the cube."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import integer, interval_ends
from ..diffusion.frame import Frame

MOST_AXES = 3
FEWEST_POINTS = 10
_FEWEST_VALUES = 8
_USUAL_BINS, _MOST_BINS, _BINS_IN_THE_MIDDLE_HALF = (2**13, 2**7, 2**5), (2**17, 2**9, 2**6), (24, 6, 3)


class Binned(NamedTuple):
    counts: np.ndarray
    frame: Frame
    rounding: np.ndarray  # of each axis, in bins
    notes: list[str]


def binned(x: np.ndarray, names: Sequence[str], support: Sequence | None, subspace: int | None) -> Binned:
    (n, ambient), notes = x.shape, list[str]()
    d = ambient if subspace is None else integer("subspace", subspace, 1, max(1, ambient - 1))
    if d > MOST_AXES or n < FEWEST_POINTS:
        raise ValueError(
            f"a fit needs at least {FEWEST_POINTS} rows and at most {MOST_AXES} columns, but the data has {n} and {d}; "
            "choose columns, or give the dimension of a subspace"
        )
    if not np.isfinite(x).all():
        row, column = np.argwhere(~np.isfinite(x))[0]
        raise ValueError(
            f"{names[column]} is {x[row, column]} at row {row + 1}; remove or fill such rows first"
        )
    rotation, centre = np.eye(ambient), np.zeros(ambient)
    if d < ambient:
        if support is not None:
            raise ValueError("a subspace's coordinates are found from the data, so leave out support")
        rotation, names = _principal_axes(x, d), [f"coordinate {a + 1} of the subspace" for a in range(d)]
        x = x @ rotation
        centre = x.mean(axis=0)
    if support is not None and np.shape(support) not in ((d, 2), *[(2,)] * (d == 1)):
        raise ValueError(f"support must be one (lo, hi) for each of the {d} columns, but it is {support}")
    stated = [None] * d if support is None else [*map(interval_ends, np.reshape(support, (d, 2)))]
    columns, ends, spreads, steps = zip(
        *(_column(x[:, a], names[a], stated[a], notes) for a in range(d)), strict=True
    )
    if d > 1 and np.linalg.eigvalsh(np.corrcoef(x[:, :d].T))[0] < 1e-10:
        raise ValueError(
            "the columns are linearly dependent, so they have no joint density; give subspace, or drop one"
        )

    bins = _bins(n, d, min(spreads), names[int(np.argmin(spreads))])
    cells = [
        np.minimum(((column - lo) * (bins / (hi - lo))).astype(np.int64), bins - 1)
        for column, (lo, hi) in zip(columns, ends, strict=True)
    ]
    counts = np.bincount(np.ravel_multi_index(cells, (bins,) * d), minlength=bins**d).reshape((bins,) * d)
    centre[:d], half_width = np.mean(ends, axis=1), np.ptp(ends, axis=1) / 2
    frame = Frame(rotation, centre, np.pad(half_width, (0, ambient - d), "mean"))
    return Binned(counts.astype(float), frame, np.array(steps) * bins / (2 * half_width), notes)


def _principal_axes(x: np.ndarray, d: int) -> np.ndarray:
    variances, axes = np.linalg.eigh(np.cov(x.T))
    if variances[:-d].sum() > 1e-6 * variances[-d]:
        share = variances[:-d].sum() / variances.sum()
        raise ValueError(
            f"{share:.2g} of the variance lies off the best subspace of dimension {d}; raise it, or project first"
        )
    return axes[:, ::-1]


def _column(
    values: np.ndarray, name: str, support: tuple[float, float] | None, notes: list[str]
) -> tuple[np.ndarray, tuple[float, float], float, float]:
    """The values, spread if rounded; the support; the share of it that their middle half takes; the rounding."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _FEWEST_VALUES:
        kind = (
            f"constant ({distinct[0]:g})" if len(distinct) == 1 else f"discrete, with {len(distinct)} values"
        )
        raise ValueError(f"{name} is {kind}, so it has no density; leave it out")
    if support and not support[0] <= distinct[0] <= distinct[-1] <= support[1]:
        outside = np.flatnonzero((values < support[0]) | (values > support[1]))
        raise ValueError(
            f"{name} has {len(outside)} values outside the support {support}, the first {values[outside[0]]:g} "
            f"at row {outside[0] + 1}; widen the support, or remove them"
        )
    top = counts.argmax()
    if counts[top] > max(10, 0.02 * len(values), 8 * np.sort(counts[max(0, top - 5) : top + 6])[-2]):
        raise ValueError(
            f"{name} has heavy ties: {counts[top]} rows equal {distinct[top]:g}, which no density allows; "
            "fit the other rows"
        )
    half_step = 0.0
    if len(distinct) < 0.9 * len(values):
        # Rounded values would be fitted as spikes, so each is spread over the interval that it was rounded from.
        half_step = float(np.quantile(np.diff(distinct), 0.25, method="lower")) / 2
        values = values + np.random.default_rng(len(notes)).uniform(-half_step, half_step, len(values))
        notes.append(
            f"{name} has ties, so it is taken as rounded to {2 * half_step:.3g} and spread evenly over that"
        )
    # Without a support, allow past each extreme twice the usual gap between values there.
    margins = (
        np.maximum([distinct[4] - distinct[0], distinct[-1] - distinct[-5]], 0) / 2 * (counts[[0, -1]] == 1)
    )
    lo, hi = support or (distinct[0] - margins[0] - half_step, distinct[-1] + margins[1] + half_step)
    values = hi - np.abs(hi - lo - np.abs(values - lo))  # reflects what was spread past an end
    quartiles = distinct[np.searchsorted(np.cumsum(counts), len(values) * np.array([0.25, 0.75]))]
    return values, (lo, hi), (quartiles[1] - quartiles[0] + 2 * half_step) / (hi - lo), 2 * half_step


def _bins(n: int, d: int, spread: float, name: str) -> int:
    needed = _BINS_IN_THE_MIDDLE_HALF[d - 1] / max(spread, 1e-300)
    if needed > _MOST_BINS[d - 1]:
        raise ValueError(
            f"the middle half of {name} fills only {spread:.1g} of its range, too little to resolve; "
            "remove outliers, narrow the support, or take logarithms"
        )
    return 2 ** math.ceil(math.log2(max(needed, min(8 * n ** (1 / (d + 1)), _USUAL_BINS[d - 1]))))
