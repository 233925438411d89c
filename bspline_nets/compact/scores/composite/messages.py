"""The probability of each link of a chain given all coordinates, by the forward-backward recursion on a tree.

The usual recursion takes d steps, and a network would have to carry every axis's values through all of them, which
costs d^2 weights. Instead, neighbouring matrices are multiplied in pairs, then those products in pairs, and so on. The
way back down that tree gives the *forward* message of each state, which is the weight of all paths that lead to it, and
its *backward* message, which is that of all paths onwards. Together that takes 2 log2(d) steps.

All weights are kept as logarithms. A product is then a sum, which is free, and a sum is a maximum and one short table.
Nothing needs to be normalised on the way, and a tiny weight keeps its relative accuracy. A link that a chain does not
have costs nothing, so the tree of a mixture only adds.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....diffusion.chain_states import Links
from ....network.parts import part
from ...algebra.expression import Expression, concatenate
from ...algebra.layering import check_build_memory
from .tables import fading

# This is a low estimate, by which a hopeless request is refused before memory is spent.
_WEIGHTS_PER_SUM = 20


class _Level(NamedTuple):
    """The entries of all matrices on one level of the tree: each one's matrix, row, column and logarithm."""

    matrices: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    logs: Expression

    def where(self, kept: np.ndarray) -> _Level:
        return _Level(self.matrices[kept], self.sources[kept], self.targets[kept], self.logs[kept])


@part("forward and backward")
def through_links(links: Links, logs: Expression, error: float) -> Expression:
    """Give the log of the total weight of the paths through each link, from the logs of the links' own weights.

    Each sum of two weights may add ``error`` to a logarithm.
    """
    levels = [_Level(links.axes, links.sources, links.targets, logs)]
    while levels[-1].matrices.max() > 1:
        levels.append(_paired(levels[-1], error))

    # The first and the last state have the empty path, whose log is 0. All others are filled in on the way down.
    n_states = links.targets.max() + 1
    forward = backward = (logs[0] * 0).broadcast_to((n_states,))
    for level in reversed(levels):
        left, right, _ = _halves(level)
        forward = forward + log_sums(forward[left.sources] + left.logs, left.targets, n_states, error)
        backward = backward + log_sums(right.logs + backward[right.targets], right.sources, n_states, error)
    return forward[links.sources] + logs + backward[links.targets]


def _halves(level: _Level) -> tuple[_Level, _Level, _Level]:
    """Split a level into the left matrices of its pairs, the right ones, and a last one that has no partner."""
    is_right = level.matrices % 2 == 1
    is_single = ~is_right & (level.matrices == level.matrices.max())
    return level.where(~is_right & ~is_single), level.where(is_right), level.where(is_single)


def _paired(level: _Level, error: float) -> _Level:
    """Multiply the matrices of each pair."""
    left, right, single = _halves(level)
    n_states = level.targets.max() + 1
    ends_at = _incidence(left.targets, n_states)
    starts_at = _incidence(right.sources, n_states)
    check_build_memory(_WEIGHTS_PER_SUM * int(ends_at.sum(axis=0) @ starts_at.sum(axis=0)))
    first, second = (ends_at @ starts_at.T).nonzero()

    paths = np.array([left.matrices[first] // 2, left.sources[first], right.targets[second]])
    (matrices, sources, targets), entry = np.unique(paths, axis=1, return_inverse=True)
    logs = log_sums(left.logs[first] + right.logs[second], entry, len(matrices), error)
    return _Level(
        np.append(matrices, single.matrices // 2),
        np.append(sources, single.sources),
        np.append(targets, single.targets),
        concatenate([logs, single.logs]),
    )


def _incidence(states: np.ndarray, n_states: int) -> sparse.csr_array:
    """Make the matrix that has a row for each entry, with a 1 at its state."""
    rows = np.arange(len(states))
    return sparse.csr_array((np.ones(len(states)), (rows, states)), (len(states), n_states))


def log_sums(logs: Expression, bins: np.ndarray, count: int, error: float) -> Expression:
    """Give the log of the sum of exp(logs) in each of ``count`` bins, and 0 for an empty bin.

    Each round adds the terms of every bin in pairs.
    """
    while True:
        order = np.argsort(bins, kind="stable")
        in_order = bins[order]
        place_in_bin = np.arange(len(bins)) - np.searchsorted(in_order, in_order)
        odd_places = np.flatnonzero(place_in_bin % 2)
        if not len(odd_places):
            return logs.hold().collect(bins, count)
        first = order[odd_places - 1]
        second = order[odd_places]
        rest = np.setdiff1d(order, np.append(first, second))
        logs = concatenate([_log_of_sum(logs[first], logs[second], error), logs[rest]])
        bins = np.append(bins[first], bins[rest])


def _log_of_sum(a: Expression, b: Expression, error: float) -> Expression:
    """Build ``log(exp(a) + exp(b))``, as ``max(a, b) + log(1 + exp(-|a - b|))``."""
    a_ahead = (a - b).relu()
    b_ahead = (b - a).relu()
    larger = (b.hold() + a_ahead).within(np.maximum(a.lo, b.lo), np.maximum(a.hi, b.hi))
    excess = fading(lambda y: np.logaddexp(0, y), -a_ahead - b_ahead, 0, lambda y: np.full(len(y), error))
    return (larger + excess).hold()
