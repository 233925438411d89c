"""Replace one axis's features by tables, which are piecewise linear, with as few entries as the bound allows.

A feature's *sensitivity* says how much of the bound its error spends at each place. The first features weigh most, so
they get the most knots, and no feature gets any where the error does not count. A knot's hinge costs two weights and
serves every table, and an entry costs one more. So each table prefers the knots that others already have.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from .basis import cheapest_mixing, one_piece_errors, pieces
from .grid import Grid
from .knots import best_shifts, cheapest_knots
from .sensitivity import Sensitivity
from .tucker import Tucker, along

# The table that first asks for a hinge is charged its weight and its bias. An entry costs 1.
_HINGE_PRICE = 2

# An error that the bound ignores still widens a feature's range, and so deepens its products. An error of the whole
# range, at every node, is therefore charged this many times the tables' share of the bound. It is tuned.
_RESTRAINT = 2

# Knots are chosen among points that cut each cell evenly, about this many for each knot that it is expected to need.
_POINTS_PER_KNOT = 6
_FEWEST_POINTS = 4
_MOST_POINTS = 400_000  # This limit keeps the search for knots to seconds.

# Least squares leaves a line 2/3 of a parabola's bulge off at its knots. Going only this far makes that 1/2, the least.
_MINIMAX_STEP = 3 / 4
_PEAK_OVER_MEAN = 180 / 64  # This is such a line's largest squared error over the mean one of least squares.

# A table with n knots errs as n^-2, and a group's emphasis gives n in proportion to its fifth root.
_ERROR_POWER = -4 / 5
_DAMPING = 0.7  # The groups share their knots, so a full step for each would overshoot.
_LARGEST_CORRECTION = 3  # A group's own error is a rough guide, since it jumps as knots come and go.
_LEAST_EMPHASIS = 1e-3  # This is relative to the median.

# These are choices. The emphasis is first set by forecasts, and then by real tables, which may also lower it at first.
_FORECASTS = 10
_SETTLING_ATTEMPTS = 2
_MOST_ATTEMPTS = 16
# An integrated axis may spend this many times its share, since a later axis makes up for it.
_TOLERATED = 1.3
# A group that spends too much is then treated as this much worse, so that a few attempts suffice.
_OVERSHOOT = 1.2


class Tables(NamedTuple):
    """Piecewise-linear functions of one input, each with its own subset of the knots.

    Attributes
    ----------
    knots
        Increasing, of shape (n,).
    values, is_knot
        Of shape (n, functions): each function's value at every knot, and whether it may bend there.
    sensitivities
        Of shape (functions,): the share of the bound that a constant error of 1 in each function would spend.
    mixing
        The features are ``values @ mixing``. If it is None, they are the functions themselves.
    """

    knots: np.ndarray
    values: np.ndarray
    is_knot: np.ndarray
    sensitivities: np.ndarray
    mixing: np.ndarray | None

    def features(self) -> np.ndarray:
        """Evaluate the features at the knots."""
        return self.values if self.mixing is None else self.values @ self.mixing


class FittedTables(NamedTuple):
    """Tables, what each group spends of its squared bound on them, and where they are worst near each node."""

    tables: Tables
    spent: np.ndarray
    peaks: np.ndarray


class TableFitter:
    """Fits tables to the features of axis a, without the constant one. They will spend about ``allowed``."""

    def __init__(self, grid: Grid, form: Tucker, a: int, allowed: float) -> None:
        self._axis = grid.axes[a]
        self._is_integrated = a < grid.integrated
        self._even_emphasis = np.ones_like(grid.spent(1))
        self._tabulate(form.features[a][:, 1:], Sensitivity(grid, a, form.slopes(a)[1:]))

        self._restraints = np.zeros(self._features.shape[1])
        emphasis = self._forecast_emphasis(np.asarray(allowed))
        price = _RESTRAINT * allowed * emphasis.sum() / len(self._features)
        restraints = np.diag(price / np.maximum(np.ptp(self._features, axis=0), 1) ** 2)
        self._mixing = cheapest_mixing(self._bulges, self._sensitivity.normal_matrices(emphasis) + restraints)
        if self._mixing is not None:
            slopes = along(self._sensitivity.slopes, self._mixing, 0)
            self._tabulate(self._features @ np.linalg.inv(self._mixing), Sensitivity(grid, a, slopes))
            restraints = self._mixing @ restraints @ self._mixing.T
        self._restraints = np.diag(restraints)
        self._of_constant_errors = self._sensitivity.of_constant_errors()

    def _tabulate(self, features: np.ndarray, sensitivity: Sensitivity) -> None:
        """Choose the functions (nodes, r) to make tables of."""
        self._features = features
        self._sensitivity = sensitivity
        middles = self._axis.middles()
        chords = [np.interp(middles, self._axis.nodes, feature) for feature in features.T]
        self._bulges = self._axis.interpolation(middles) @ features - np.transpose(chords)
        self._one_piece_errors = one_piece_errors(self._bulges)

    def fitted(self, allowed: np.ndarray) -> FittedTables:
        """Fit the tables so that each group spends about this share of its squared bound."""
        emphasis = self._forecast_emphasis(allowed)
        for attempt in range(_MOST_ATTEMPTS):
            found = self._attempt(emphasis)
            excess = found.spent / allowed
            is_settling = attempt < _SETTLING_ATTEMPTS
            if not is_settling and excess.max() <= (_TOLERATED if self._is_integrated else 1):
                break
            # At first the emphasis may fall as well. Later it only rises, so that the search ends.
            if not is_settling:
                excess = np.where(excess > 1, _OVERSHOOT * excess, 1)
            step = np.clip(excess, 1 / _LARGEST_CORRECTION, _LARGEST_CORRECTION)
            emphasis = emphasis * step ** (-_DAMPING / _ERROR_POWER)
        return found

    def _attempt(self, emphasis: np.ndarray) -> FittedTables:
        """Choose the knots and the values that suit this emphasis, and measure them."""
        weights = self._node_weights(emphasis)
        x, index = self._points(weights)
        features = self._axis.interpolation(x) @ self._features
        point_weights = self._point_weights(weights, x, index)

        is_knot = np.zeros(features.shape, bool)
        values = np.empty(features.shape)
        step = 1 if self._is_integrated else _MINIMAX_STEP
        for column in np.argsort(-pieces(weights, self._one_piece_errors).sum(axis=0)):
            prices = 1 + _HINGE_PRICE * ~is_knot.any(axis=1)
            exact, own_weights = np.ascontiguousarray([features[:, column], point_weights[:, column]])
            is_knot[:, column] = own_knots = cheapest_knots(x, exact, own_weights, prices)
            chords = np.interp(x, x[own_knots], exact[own_knots])
            shifts = best_shifts(x, exact - chords, own_weights, own_knots)
            values[:, column] = chords + step * np.interp(x, x[own_knots], shifts)

        used = is_knot.any(axis=1)
        tables = Tables(x[used], values[used], is_knot[used], self._of_constant_errors, self._mixing)
        errors = values - features
        if self._is_integrated:
            spent = self._sensitivity.spent_together(self._mean_moments(errors, x, index))
            return FittedTables(tables, spent, self._axis.nodes)
        worst = self._worst_points(errors, index)
        spent = self._sensitivity.spent_together(errors[worst, :, None] * errors[worst, None, :])
        return FittedTables(tables, spent, x[worst])

    def _mean_moments(self, errors: np.ndarray, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Average the products of the errors (points, r) around each node. A point counts for both nodes beside it."""
        lengths = np.gradient(x)
        moments = []
        for node in range(len(self._axis.nodes)):
            run = slice(*np.searchsorted(index, [node - 1, node + 1]))
            shares = (1 - abs(index[run] - node)) * lengths[run]
            moments.append(errors[run].T * shares @ errors[run] / shares.sum())
        return np.array(moments)

    def _worst_points(self, errors: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Find, among the points nearest to each node, the one whose errors (points, r) weigh most."""
        starts = np.searchsorted(np.rint(index), np.arange(len(self._axis.nodes)))
        runs = zip(np.split(errors, starts[1:]), self._normal_matrices, strict=True)
        return starts + np.array([np.vecdot(run @ normal, run).argmax() for run, normal in runs])

    @cached_property
    def _normal_matrices(self) -> np.ndarray:
        return self._sensitivity.normal_matrices()

    def _node_weights(self, emphasis: np.ndarray) -> np.ndarray:
        """Find the worth, in weights of the network, of each feature's squared error at each node."""
        return self._sensitivity.node_weights(emphasis) + self._restraints + np.finfo(float).tiny

    def _forecast_emphasis(self, allowed: np.ndarray) -> np.ndarray:
        """Adjust each group's emphasis until the forecast pieces spend its share."""
        peak = 1 if self._is_integrated else _PEAK_OVER_MEAN
        emphasis = self._even_emphasis.copy()
        for step in range(_FORECASTS):
            n = pieces(self._node_weights(emphasis), self._one_piece_errors)
            errors = peak * self._one_piece_errors / (n**4 + np.finfo(float).tiny)
            excess = self._sensitivity.spent_apart(errors) / allowed
            if not excess.any():
                break
            is_last = step == _FORECASTS - 1
            if step == 0 or is_last:
                emphasis *= excess.max() ** (-1 / _ERROR_POWER)
            else:
                emphasis *= excess ** (-_DAMPING / _ERROR_POWER)
                emphasis = np.maximum(emphasis, _LEAST_EMPHASIS * np.median(emphasis))
        return emphasis

    def _points(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """List the points among which the knots are chosen, and their fractional indices on the axis."""
        most = pieces(weights, self._one_piece_errors).max(axis=1)
        counts = np.maximum(np.ceil(_POINTS_PER_KNOT * np.maximum(most[:-1], most[1:])), _FEWEST_POINTS)
        if counts.sum() > _MOST_POINTS:
            raise TooCostly("the tables of this function would be too long; ask for a larger eps")
        ends = np.append(0, np.cumsum(counts))
        index = np.interp(np.arange(ends[-1] + 1), ends, np.arange(len(ends)))
        x, first = np.unique(self._axis.at(index), return_index=True)
        # Between neighbouring floats, an earlier point may have rounded onto a node and taken its place.
        first[np.searchsorted(x, self._axis.nodes)] = ends
        return x, index[first]

    def _point_weights(self, weights: np.ndarray, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Spread the nodes' weights over the points, by interpolating the weight for each unit of length."""
        per_length = weights / self._axis.lengths[:, None]
        spread = [np.interp(index, np.arange(len(weights)), column) for column in per_length.T]
        return np.transpose(spread) * np.gradient(x)[:, None]
