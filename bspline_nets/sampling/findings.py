"""The worst marginal, projection, pair and triple of coordinates of some points, and whether chance can explain each.

In many dimensions no cells can show a law. But its faults show in a few numbers at a time, and there are thousands
of those to try. The worst of so many is large by chance alone, so each result comes with a p-value that is multiplied
by the number of tries.

Each number is first replaced by its *normal score*: the standard normal quantile of its rank among the true points.
Exact draws then look standard normal whatever the law, so one scale and one p-value serve heavy tails, jumps and any
units.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .dependence import POINTS_PER_CELL, Correlations, PairTables, Parities, Worst, worst_table
from .partitions import Tree
from .views import View, Viewer, Views

# n normal scores are at a mean W1 of this over sqrt(n) from the normal law. It is the integral over x of
# sqrt(2 Phi(x) (1 - Phi(x)) / pi).
_MEAN_W1 = 1.2884

# The tree over all coordinates has at most 1,024 cells. It is grown on a few true points for each.
_MOST_LEVELS = 10
_SHAPING_PER_CELL = 32


class Finding(NamedTuple):
    """One distance between some points and a density, at the place where it is worst.

    Attributes
    ----------
    value
        The distance.
    floor
        What as many exact draws score, at their own worst place.
    p_value
        At most the chance that exact draws look this wrong at any of the places that were tried.
    where
        The coordinates at which the value was found, counted from 0. It is empty if the distance has none.
    """

    value: float
    floor: float
    p_value: float
    where: tuple[int, ...]


class Examiner:
    """Finds the worst places of sets of n points, against the true points of a `Viewer`."""

    def __init__(self, viewer: Viewer, n: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._columns = viewer.columns
        self._sorted = np.sort(viewer.true_coordinates, axis=1)
        self._n = min(n, self._sorted.shape[1])
        if len(self._columns) > 1:
            true_scores = normal_scores(viewer.true_coordinates, self._sorted, rng)
            self._true_correlations = Correlations.of(true_scores)
            self._pairs = PairTables(true_scores, self._n)
        if len(self._columns) > 2:
            self._parities = Parities(true_scores)

        depth = int(np.clip(math.log2(self._n / POINTS_PER_CELL), 1, _MOST_LEVELS))
        self._tree = Tree.grown_on(viewer.true_whitened[: _SHAPING_PER_CELL * 2**depth], depth)
        self._true_cells = self._cell_counts(viewer.true_whitened)

    def findings(self, given: Views, exact: Sequence[Views]) -> dict[str, Finding]:
        """Examine some points, and take each floor from several sets of exact draws."""
        of_exact = [self._worst_places(views) for views in exact]
        findings = {}
        for name, worst in self._worst_places(given).items():
            floor = float(np.mean([places[name].value for places in of_exact]))
            where = tuple(self._columns[list(worst.where)].tolist())
            findings[name] = Finding(worst.value, floor, min(1.0, worst.p_value), where)
        return findings

    def _worst_places(self, views: Views) -> dict[str, Worst]:
        scores = normal_scores(views.coordinates.found[:, : self._n], self._sorted, self._rng)
        places = {
            "marginal": _worst_line(scores, true_count=self._sorted.shape[1]),
            "projection": self._worst_of(views.directions),
            "log_density": self._worst_of(views.log_density),
            "cells": worst_table(
                self._cell_counts(views.whitened[: self._n]), self._true_cells, np.zeros((1, 0))
            ),
        }
        if len(scores) > 1:
            places["correlation"] = Correlations.of(scores).worst_against(self._true_correlations)
            places["pair"] = self._pairs.worst(scores)
        if len(scores) > 2:
            places["triple"] = self._parities.worst(scores)
        return places

    def _cell_counts(self, whitened: np.ndarray) -> np.ndarray:
        """Count points in the tree's cells, as a single table."""
        return np.bincount(self._tree.cells(whitened), minlength=len(self._tree.cuts))[None]

    def _worst_of(self, view: View) -> Worst:
        scores = normal_scores(view.found[:, : self._n], np.sort(view.true, axis=1), self._rng)
        return _worst_line(scores, true_count=view.true.shape[1])._replace(where=())


def normal_scores(values: np.ndarray, sorted_true: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replace values (k, n) by the normal quantiles of their ranks in the rows of ``sorted_true`` (k, N)."""
    scores = np.empty(values.shape)
    for row, true, out in zip(values, sorted_true, scores, strict=True):
        order = np.argsort(row)  # a search is much quicker for values that are in order
        in_order = row[order]
        below = np.searchsorted(true, in_order, "left")
        ties = np.searchsorted(true, in_order, "right") - below
        # A value that many true ones share, as on a plateau of the density, takes a random place among them.
        ranks = below + ties * np.where(ties > 1, rng.random(len(row)), 1 / 2)
        out[order] = special.ndtri((ranks + 1 / 2) / (len(true) + 1))
    return scores


def _worst_line(scores: np.ndarray, true_count: int) -> Worst:
    """Find the row of normal scores (k, n) that is farthest from the normal law in W1.

    W1 changes by at most 1 / sqrt(n) times the length of a change in the scores. So by the Gaussian isoperimetric
    inequality its tail past its middle is no heavier than a normal law's of that deviation. The true points' own
    chance adds to that variance.
    """
    count, n = scores.shape
    quantiles = special.ndtri((np.arange(n) + 1 / 2) / n)
    distances = np.abs(np.sort(scores, axis=1) - quantiles).mean(axis=1)
    row = int(distances.argmax())
    deviation = math.sqrt(1 / n + 1 / true_count)
    chance = special.ndtr(_MEAN_W1 - distances[row] / deviation)
    return Worst(float(distances[row]), float(count * chance), (row,))
