"""Replace one axis's features by tables, which are piecewise linear, with as few entries as the bound allows.

A feature's *sensitivity* says how much of the bound its error spends at each place. The first features weigh most, so
they get the most knots, and no feature gets any where the error does not count. A knot's hinge costs two weights and
serves every table, and an entry costs one more. So each table prefers the knots that others already have.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from ...costs import TooCostly
from .basis import cheapest_mixing, one_piece_errors, pieces
from .grid import Grid
from .knots import cheapest_knots
from .least_squares import normal_matrices, slope_products
from .tucker import Tucker, along, unfolded

_RESTRAINT = 5
_ENTRY_PRICE = 1.0
# A hinge costs 2 weights, of which the table that first asks for it is charged this much. It is tuned.
_HINGE_PRICE = 1.0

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
_FORECASTS = 10
_SETTLING_ATTEMPTS = 2
_MOST_ATTEMPTS = 16
_OVERSHOOT = 1.2
_LARGEST_CORRECTION = 3  # A group's own error is a rough guide, since it jumps as knots come and go.
_LEAST_EMPHASIS = 1e-3  # This is relative to the mean.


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
    """Tables, the share of its squared bound that each group spends on them, and where they are worst near each node."""

    tables: Tables
    spent: np.ndarray
    peaks: np.ndarray


class TableFitter:
    """Fits tables to the features of axis a, without the constant one. They will spend about ``allowed``."""

    def __init__(self, grid: Grid, form: Tucker, a: int, allowed: float) -> None:
        self._grid = grid
        self._a = a
        self._axis = grid.axes[a]
        self._is_integrated = a < grid.integrated
        self._tabulate(form.features[a][:, 1:], form.slopes(a)[1:])

        self._restraints = np.zeros(len(self._slopes))
        emphasis = self._forecast_emphasis(np.asarray(allowed))
        # An error that the bound ignores still widens a feature's range, and so deepens its products.
        price = _RESTRAINT * allowed * emphasis.sum() / len(self._features)
        restraints = np.diag(price / np.maximum(np.ptp(self._features, axis=0), 1) ** 2)
        normal = normal_matrices(self._slopes, unfolded(grid.weights * emphasis, a))
        self._mixing = cheapest_mixing(self._bulges, normal + restraints)
        if self._mixing is not None:
            self._tabulate(self._features @ np.linalg.inv(self._mixing), along(self._slopes, self._mixing, 0))
            restraints = self._mixing @ restraints @ self._mixing.T
        self._restraints = np.diag(restraints)
        self._sensitivities = self._constant_errors_spend()
        self._normal = (
            None if self._is_integrated else normal_matrices(self._slopes, unfolded(grid.weights, a))
        )

    def _tabulate(self, features: np.ndarray, slopes: np.ndarray) -> None:
        """Choose the functions (nodes, r) to make tables of. The slopes are the outputs' derivatives in them."""
        self._features = features
        self._slopes = slopes
        self._squared_slopes = np.einsum("rnq,rnq->rn", slopes, slopes)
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
            if not is_settling and (self._is_integrated or excess.max() <= 1):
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
        for column in np.argsort(-pieces(weights, self._one_piece_errors).sum(axis=0)):
            prices = _ENTRY_PRICE + _HINGE_PRICE * ~is_knot.any(axis=1)
            own = np.ascontiguousarray([features[:, column], point_weights[:, column]])
            is_knot[:, column] = cheapest_knots(x, *own, prices)
            values[:, column] = self._best_values(x, *own, is_knot[:, column])
        used = is_knot.any(axis=1)
        tables = Tables(x[used], values[used], is_knot[used], self._sensitivities, self._mixing)
        return FittedTables(tables, *self._measured(values - features, x, index))

    def _measured(
        self, errors: np.ndarray, x: np.ndarray, index: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find what each group spends on the errors (points, features), and the worst point near each node.

        The points near a node stand in for it: by their mean along an integrated axis, and else by the worst of them.
        """
        nodes = np.arange(len(self._axis.nodes))
        if self._normal is None:
            # Each point counts for the two nodes beside it, as their weights are interpolated between them.
            starts = np.searchsorted(index, nodes - 1)
            ends = np.searchsorted(index, nodes + 1)
            lengths = np.gradient(x)
            moments = []
            for node, run in enumerate(map(slice, starts, ends)):
                shares = (1 - abs(index[run] - node)) * lengths[run]
                moments.append(errors[run].T * shares @ errors[run] / shares.sum())
            peaks = self._axis.nodes
        else:
            nearest = np.rint(index).astype(int)
            runs = np.split(errors, np.searchsorted(nearest, nodes[1:]))
            harms = [
                ((run @ normal) * run).sum(axis=1) for run, normal in zip(runs, self._normal, strict=True)
            ]
            worst = np.searchsorted(nearest, nodes) + [harm.argmax() for harm in harms]
            moments = [np.outer(error, error) for error in errors[worst]]
            peaks = x[worst]
        flat = np.reshape(moments, (len(nodes), -1))
        squared_errors = np.hstack([flat @ products.T for _, products in slope_products(self._slopes)])
        return self._spent(squared_errors), peaks

    def _spent(self, squared_errors: np.ndarray) -> np.ndarray:
        """Find what each group spends on the outputs' squared errors, given as (nodes, nodes of the other axes)."""
        shape = self._grid.weights.shape
        others = shape[: self._a] + shape[self._a + 1 :]
        return self._grid.spent(np.moveaxis(squared_errors.reshape(-1, *others), 0, self._a))

    def _constant_errors_spend(self) -> np.ndarray:
        shape = list(self._grid.weights.shape)
        shape[self._a] = 1
        return np.sqrt([self._grid.spent(squares.reshape(shape)).max() for squares in self._squared_slopes])

    def _node_weights(self, emphasis: np.ndarray) -> np.ndarray:
        """Find the worth, in weights of the network, of each feature's squared error at each node."""
        return (
            unfolded(self._grid.weights * emphasis, self._a) @ self._squared_slopes.T
            + self._restraints
            + np.finfo(float).tiny
        )

    def _forecast_emphasis(self, allowed: np.ndarray) -> np.ndarray:
        """Adjust each group's emphasis until the forecast pieces spend its share."""
        peak = 1 if self._is_integrated else _PEAK_OVER_MEAN
        emphasis = np.ones_like(self._grid.spent(1))
        for step in range(_FORECASTS):
            n = pieces(self._node_weights(emphasis), self._one_piece_errors)
            errors = peak * self._one_piece_errors / (n**4 + np.finfo(float).tiny)
            excess = self._spent(errors @ self._squared_slopes) / allowed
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
        return x, index[first]

    def _point_weights(self, weights: np.ndarray, x: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Spread the nodes' weights over the points. A weight for each unit of length is smooth, so it is interpolated."""
        per_length = weights / self._axis.lengths[:, None]
        spread = [np.interp(index, np.arange(len(weights)), column) for column in per_length.T]
        return np.transpose(spread) * np.gradient(x)[:, None]

    def _best_values(
        self, x: np.ndarray, values: np.ndarray, weights: np.ndarray, is_knot: np.ndarray
    ) -> np.ndarray:
        """Fit a table with these knots by least squares, and evaluate it at all the points."""
        knots = x[is_knot]
        chords = np.interp(x, knots, values[is_knot])
        piece = np.minimum(np.cumsum(is_knot) - 1, len(knots) - 2)
        right = (x - knots[piece]) / np.diff(knots)[piece]
        left = 1 - right

        def onto_knots(of_left: np.ndarray, of_right: np.ndarray) -> np.ndarray:
            return np.bincount(piece, weights * of_left, len(knots)) + np.bincount(
                piece + 1, weights * of_right
            )

        # The hat functions' normal equations are tridiagonal.
        bands = [onto_knots(0 * left, left * right), onto_knots(left**2, right**2)]
        shifts = solveh_banded(bands, onto_knots(left * (values - chords), right * (values - chords)))
        return chords + np.interp(x, knots, shifts) * (1 if self._is_integrated else _MINIMAX_STEP)
