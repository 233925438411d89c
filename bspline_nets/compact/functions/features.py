"""Build the features of one input: as piecewise-linear tables, or as piecewise polynomials if those are smaller.

A table's length grows as eps^(-1/2). A polynomial of degree D needs only eps^(-1/(D + 1)) pieces, but also D - 1
products for each feature. So tables win at a coarse eps, and polynomials at a fine one.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from ..algebra.approximation import wired_plan
from ..algebra.builder import Builder
from ..algebra.expression import Expression, as_expression, concatenate
from ..algebra.fitting import Fitter
from ..algebra.plans import Plan
from ..algebra.too_fine import TooFine
from ..separation.axes import Axis
from ..separation.grid import Grid
from ..separation.hinges import tabulated
from ..separation.tables import TableFitter
from ..separation.tucker import Tucker
from .function import too_detailed

# A product loses its accuracy outside its factors' ranges. So the sampled ranges are widened by this share.
RANGE_MARGIN = 0.05

# The rest are tuned.
_WEIGHTS_PER_PIECE = 2.2  # Tables cost at least about this much.
_WEIGHTS_PER_POLYNOMIAL = 100  # A polynomial feature seldom costs less than this, for its products.
_SLACK = 1.15  # Features may pass their share by this factor, and the products then get less.
_PEAKING_TOGETHER = 0.3  # About this part of the polynomial features err most at one point.
# Features share their knots, degree and folds if their weights in the sum are within this factor.
_BAND = 100.0
_MOST_FITS = 3
_LEAST_GROWTH = 0.1  # Weights grow at least as this power of the accuracy.
_LEAST_STEP = 0.2  # A further fit asks for at least this part of what the last one did.
_AIM = 0.9  # It aims at this part of the share, since its error falls in steps.
_CHECKS = 2048  # An error is estimated at this many values of the input, and as many nodes of the others.

type _Wiring = Callable[[Expression], Expression]


class Features:
    """The features of one input as they are built, of which the first is the constant 1.

    Parameters
    ----------
    varying
        It writes all but that first feature of one value into that value's builder.
    axis, knots
        The grid's axis, and the places at which the features may bend.

    Attributes
    ----------
    landmarks
        An axis with both the grid's nodes and the knots.
    samples
        The features (n, r) on and between the landmarks.
    weights
        The number of weights that they take in a network of their own.
    """

    def __init__(self, varying: _Wiring, axis: Axis, knots: np.ndarray) -> None:
        self._varying = varying
        builder = Builder((axis.nodes[0], axis.nodes[-1]), strict=False)
        self._alone = builder.network(1, varying(builder.inputs[0]))
        self.weights = self._alone.size.S
        self.landmarks = Axis(np.union1d(axis.nodes, knots))
        self.samples = self(np.union1d(self.landmarks.nodes, self.landmarks.middles()))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the features at values (n,), which gives (n, r)."""
        return self._alone(x[:, None], "float64")

    def wired(self, x: Expression) -> Expression:
        """Write the features (r,) of one value into its builder, with the ranges that the products are to cover."""
        features = concatenate([as_expression([1.0], like=x), self._varying(x)])
        pad = RANGE_MARGIN / 2 * np.ptp(self.samples, axis=0)
        return features.within(self.samples.min(axis=0) - pad, self.samples.max(axis=0) + pad, replace=True)


class Fit(NamedTuple):
    """Features, and an estimate of the largest error that they cause in any output."""

    features: Features
    error: float


class FeatureFitter:
    """Fits the features of axis a. Its errors are shares of the bound, and will be about ``share``."""

    def __init__(self, grid: Grid, form: Tucker, a: int, share: float) -> None:
        self._axis = grid.axes[a]
        self._values = form.features[a][:, 1:]
        self._tables = TableFitter(grid, form, a, share**2)

        # A feature's sensitivity is the largest share of the bound that an error of 1 in it can spend.
        slopes = form.slopes(a)[1:].reshape(self._values.shape[1], -1) * np.sqrt(grid.weights.max())
        self._sensitivities = abs(slopes).max(axis=1)
        rng = np.random.default_rng(0)
        checked_nodes = np.union1d(abs(slopes).argmax(axis=1), rng.integers(0, slopes.shape[1], _CHECKS))
        self._slopes = slopes[:, checked_nodes]
        self._checks = self._axis.at(rng.uniform(0, len(self._values) - 1, _CHECKS))

    def pieces(self, share: float) -> float:
        """Count the pieces that tables would need even if each had the whole share. A line is off by half a bulge."""
        chords = (self._values[:-1] + self._values[1:]) / 2
        bulges = self._axis.interpolation(self._axis.middles()) @ self._values - chords
        return np.sqrt(abs(bulges) * self._sensitivities / (2 * share)).sum()

    def fitted(self, share: float) -> Fit:
        """Find the features with the fewest weights, or those with the least error if none keep to the share."""
        allowed = _SLACK * share
        least_weights = {
            self._as_tables: _WEIGHTS_PER_PIECE * self.pieces(share),
            self._as_polynomials: _WEIGHTS_PER_POLYNOMIAL * self._values.shape[1],
        }
        fits = []
        to_beat = np.inf
        for method in sorted(least_weights, key=least_weights.__getitem__):
            # Each method only aims at its share. So ask it for more until it gets there, or can no longer win.
            asked = share
            weights = least_weights[method]
            for _ in range(_MOST_FITS):
                if weights >= to_beat:
                    break
                try:
                    fits.append(self._measured(method(asked)))
                except TooFine, TooCostly:
                    break
                features, error = fits[-1]
                weights = features.weights * max(error / allowed, 1) ** _LEAST_GROWTH
                if error <= allowed:
                    to_beat = min(to_beat, weights)
                else:
                    asked *= max(_AIM * share / error, _LEAST_STEP)
        if not fits:
            raise too_detailed()
        return min(fits, key=lambda fit: (max(fit.error, allowed), fit.features.weights))

    def _measured(self, features: Features) -> Fit:
        errors = features(self._checks)[:, 1:] - self._axis.interpolation(self._checks) @ self._values
        return Fit(features, float(abs(errors @ self._slopes).max()))

    def _as_tables(self, share: float) -> Features:
        tables = self._tables.fitted(np.asarray(share**2)).tables
        return Features(partial(tabulated, tables=tables, dtype="float64"), self._axis, tables.knots)

    def _as_polynomials(self, share: float) -> Features:
        share_of_each = share / max(_PEAKING_TOGETHER * self._values.shape[1], 1)
        weights = self._sensitivities * np.ptp(self._values, axis=0)
        band_of = np.floor(np.log(weights.max() / weights) / np.log(_BAND))
        bands = [np.flatnonzero(band_of == band) for band in np.unique(band_of)]
        # Each feature is scaled so that one tolerance suits them all, and the most sensitive keeps its size.
        most = self._sensitivities.max()
        scales = self._sensitivities / most
        plans = [self._plan(self._values[:, band] * scales[band], share_of_each / most) for band in bands]
        order = np.argsort(np.concatenate(bands))

        def wire(x: Expression) -> Expression:
            return concatenate([wired_plan(plan, x, True) for plan in plans])[order] / scales

        return Features(wire, self._axis, np.unique(np.concatenate([plan.pieces.knots for plan in plans])))

    def _plan(self, values: np.ndarray, tolerance: float) -> Plan:
        """Fit one piecewise polynomial to the functions that have these values (nodes, functions)."""
        axis = self._axis
        lo, hi = axis.nodes[[0, -1]]
        fitter = Fitter(
            lambda x: axis.interpolation(x) @ values,
            lambda x: np.full(len(x), tolerance),
            lo,
            hi,
            strict=False,
        )
        fitter.add_samples(np.append(axis.nodes, axis.middles()))  # They crowd where a feature is narrow.
        return fitter.cheapest()


def all_features(grid: Grid, fitters: dict[int, FeatureFitter], share: float) -> list[Features]:
    """Build every input's features, so that their errors add up to about this share.

    The inputs with the fewest pieces go first, since they are likeliest to leave some of their part to the others. An
    input without a fitter has only the constant feature.
    """
    features = {}
    in_order = sorted(fitters, key=lambda a: fitters[a].pieces(share))
    for done, a in enumerate(in_order):
        part = share / (len(in_order) - done)
        features[a], error = fitters[a].fitted(part)
        share -= min(error, part)
    return [features.get(a) or Features(_nothing, axis, axis.nodes) for a, axis in enumerate(grid.axes)]


def _nothing(x: Expression) -> Expression:
    return x.reshape(1)[:0]
