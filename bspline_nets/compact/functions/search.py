"""Search a box for the largest error of an approximation.

The search starts from many points. Some are given, some crowd where the grid's nodes do, and some lie on the crossings
of the knots, the nodes and the faces. It then climbs from the worst of them, by random steps of all lengths.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..separation.axes import Axis

# These are choices, which trade the search's time against its chance to reach the highest peak.
_DRAWN = 2**15  # There are this many points of each kind that is drawn.
_CLIMBERS = 192
_TRIALS = 16  # Each climber tries this many steps in a round.
_ROUNDS = 24
_SHORTEST_STEP = 1e-4  # It is a share of the distance between two landmarks.
_MOVING = 0.5  # This is the chance that a step moves along any one axis.

type Errors = Callable[[np.ndarray], np.ndarray]
"""It maps points (n, k) to the size of the error (n,) at each."""


class Peaks(NamedTuple):
    """Points (n, k) at which the error is locally about greatest, with the worst first, and that one's error."""

    points: np.ndarray
    error: float


def starting_points(axes: Sequence[Axis], rng: np.random.Generator) -> np.ndarray:
    """Draw points (n, k) between and on the landmarks, which are the nodes of these axes."""
    last = np.array([len(axis.nodes) - 1 for axis in axes])
    between = rng.uniform(0, last, (_DRAWN, len(axes)))
    # A line errs most at its ends and its middle.
    crossings = rng.integers(0, 2 * last + 1, between.shape) / 2
    on_faces = np.choose(rng.integers(3, size=between.shape), [0 * last, last, crossings])
    return _at(axes, np.vstack([between, crossings, on_faces[: _DRAWN // 4]]))


def highest_peaks(
    errors: Errors, axes: Sequence[Axis], starts: np.ndarray, at_starts: np.ndarray, rng: np.random.Generator
) -> Peaks:
    """Climb from the worst of the starts (n, k), at which the errors (n,) are known."""
    last = np.array([len(axis.nodes) - 1 for axis in axes])
    index = np.column_stack(
        [np.interp(x, axis.nodes, np.arange(len(axis.nodes))) for axis, x in zip(axes, starts.T, strict=True)]
    )
    chosen = _worst_apart(index, at_starts)
    index, points, heights = index[chosen], starts[chosen], at_starts[chosen]

    climbers = np.arange(len(chosen))
    shape = (_TRIALS, *index.shape)
    for done in np.linspace(0, 1, _ROUNDS):
        # The longest steps shrink from a whole axis to one cell.
        lengths = np.exp(rng.uniform(np.log(_SHORTEST_STEP**done / 10), (1 - done) * np.log(last), shape))
        steps = lengths * rng.choice([-1, 0, 1], shape, p=[_MOVING / 2, 1 - _MOVING, _MOVING / 2])
        trial_index = np.clip(index + steps, 0, last)
        trials = _at(axes, trial_index.reshape(-1, len(axes)))
        found = errors(trials).reshape(_TRIALS, -1)
        best = found.argmax(axis=0), climbers
        is_higher = found[best] > heights
        index[is_higher] = trial_index[best][is_higher]
        points[is_higher] = trials.reshape(shape)[best][is_higher]
        heights = np.maximum(heights, found[best])
    return Peaks(points[np.argsort(-heights)], float(heights.max()))


def _worst_apart(index: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Choose the worst points, with at most one from each cell, so that the climbers do not all share one peak."""
    order = np.argsort(-errors)[:_DRAWN]
    _, first_in_cell = np.unique(index[order].astype(int), axis=0, return_index=True)
    return order[np.sort(first_in_cell)[:_CLIMBERS]]


def _at(axes: Sequence[Axis], index: np.ndarray) -> np.ndarray:
    return np.column_stack([axis.at(own) for axis, own in zip(axes, index.T, strict=True)])
