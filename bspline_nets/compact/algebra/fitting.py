"""Choose the degree and the knots of the piecewise polynomial that fits a function with the fewest weights.

This is step 1 of `approximation`. The *tolerance* is the error that is allowed at each point, and a *share* is an error
divided by it. A piece is judged at its own check points, and at those of the fitter's *samples* that lie in it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from ...support.arguments import real_array
from .pieces import Pieces, on_each_piece, rule_for
from .plans import FIT_SHARE, Plan, make_plan, most_knots
from .too_fine import TooFine

Function = Callable[[np.ndarray], np.ndarray]

_DEGREES = (5, 7, 9, 4, 3, 2, 1)  # A likely winner comes first, so that the others give up early.
_MOST_PIECES = 20_000  # This limit bounds the time that a hopeless fit takes.
# They are spread evenly, and show features that the check points of a few long pieces skip.
_FIRST_SAMPLES = 1025
_FINEST_TOLERANCE = 2.0**-50  # Relative to f's value, this is four times float64's spacing.

# Each round of evening out lays this many times the pieces that it predicts are needed. The values are tuned: more
# wastes knots, and with fewer some pieces miss and are halved.
_EVENING_MARGINS = (1.15, 1.07, 1.04, 1.02, 1.03)
# A piece that is fitted exactly must still count for something, or the knots could not be placed.
_LEAST_LOAD = 1e-6

_MISSED_ALTOGETHER = 0.1  # A piece whose error is this fraction of f's whole range does not follow f at all.


class _Partition(NamedTuple):
    """Knots, and each piece's *load*: its error as a fraction of what the fit may have."""

    knots: np.ndarray
    loads: np.ndarray


class Fitter:
    """Fits f on [lo, hi] to a tolerance that depends on x. ``strict`` is the builder's.

    Attributes
    ----------
    is_vector_valued
        Whether f maps (n,) to (n, k), and not to (n,).
    """

    def __init__(self, f: Function, tolerance: Function, lo: float, hi: float, strict: bool) -> None:
        self._f = f
        self.tolerance = tolerance
        self._strict = strict
        self._samples = np.empty(0)
        self.add_samples(np.linspace(lo, hi, _FIRST_SAMPLES))
        self.is_vector_valued = np.ndim(self._call_f(self._samples)) == 2

    def add_samples(self, x: np.ndarray) -> None:
        """Hold every later fit to these points too."""
        self._samples = np.union1d(self._samples, x)
        self._sample_values = self._values(self._samples)
        self._sample_tolerances = self.tolerance(self._samples)

    def cheapest(self, layer_price: float = 0) -> Plan:
        """Fit afresh with each degree, and return the plan that costs least if a layer counts as so many weights."""
        finest = _FINEST_TOLERANCE * np.abs(self._sample_values).max(axis=1)
        if not (self._sample_tolerances > finest).all():
            raise self._too_fine()
        best = None
        for degree in _DEGREES:
            most_pieces: float = _MOST_PIECES
            if best is not None:
                most_pieces = min(most_pieces, most_knots(best.cost, degree))
            knots = self._fewest_knots(degree, most_pieces)
            if knots is None:
                continue
            plan = self._plan(knots, degree, layer_price)
            if plan is not None and (best is None or plan.cost < best.cost):
                best = plan
        if best is None:
            raise self._too_fine()
        return best

    def mended(self, plan: Plan) -> Plan:
        """Halve those pieces of a plan that miss a sample. If that fails, fit afresh."""
        degree = plan.pieces.degree
        partition = self._halved(plan.pieces.knots, degree, _MOST_PIECES)
        if partition is None:
            return self.cheapest()
        return self._plan(partition.knots, degree) or self.cheapest()

    def shares(self, pieces: Pieces, x: np.ndarray, sign: int = 0) -> np.ndarray:
        """Measure the error at each point as a share of the tolerance; with a sign, the error in that direction."""
        errors = pieces(x) - self._values(x)
        errors = sign * errors if sign else np.abs(errors)
        return errors.max(axis=1) / self.tolerance(x)

    def _fewest_knots(self, degree: int, most_pieces: float) -> np.ndarray | None:
        """Halve the interval until every piece fits, then even out the errors a few times and keep the best knots."""
        partition = self._halved(self._samples[[0, -1]], degree, most_pieces)
        if partition is None:
            return None
        best = partition.knots
        for margin in _EVENING_MARGINS:
            partition = self._halved(_evened_out(partition, degree, margin), degree, most_pieces)
            if partition is None:
                break
            if len(partition.knots) < len(best):
                best = partition.knots
        return best

    def _halved(self, knots: np.ndarray, degree: int, most_pieces: float) -> _Partition | None:
        """Halve the pieces that miss until none does. Return None if they grow too many or too short."""
        while (loads := self._loads(knots, degree)).max() > 1:
            middles = (knots[:-1] + np.diff(knots) / 2)[loads > 1]
            # Halving can make twice the pieces that are needed, which evening out would win back.
            too_many = len(knots) > 2 * most_pieces + 2
            if too_many or np.isin(middles, knots).any():
                self._refuse_oscillation(knots, loads)
                return None
            knots = np.union1d(knots, middles)
        return _Partition(knots, loads)

    def _refuse_oscillation(self, knots: np.ndarray, loads: np.ndarray) -> None:
        """Give up if most of very many pieces miss f altogether, since no other degree or larger eps would help."""
        typical_error = np.median(loads) * self._sample_tolerances.min()
        range_of_f = np.ptp(self._sample_values, axis=0).max()
        if len(knots) > 2 * _MOST_PIECES and typical_error > _MISSED_ALTOGETHER * range_of_f > 0:
            raise TooCostly(f"f varies too fast for {_MOST_PIECES:,} pieces; choose a shorter interval")

    def _too_fine(self) -> TooFine:
        lo, hi = self._samples[[0, -1]]
        return TooFine(
            f"no piecewise polynomial in float64 is this close to f on [{lo:g}, {hi:g}]; f must be continuous"
        )

    def _plan(self, knots: np.ndarray, degree: int, layer_price: float = 0) -> Plan | None:
        pieces = self._interpolant(knots, degree)
        least_tolerance = float(self.tolerance(np.union1d(knots, self._samples)).min())
        return make_plan(pieces, self._values(knots), least_tolerance, self._strict, layer_price)

    def _loads(self, knots: np.ndarray, degree: int) -> np.ndarray:
        """Measure each piece's largest error, as a fraction of what the fit may have."""
        pieces = self._interpolant(knots, degree)
        rule = rule_for(degree)

        x = on_each_piece(knots, rule.checks)
        fitted = (rule.to_checks @ pieces.coefficients).reshape(len(x), -1)
        at_checks = np.abs(fitted - self._values(x)).max(axis=1) / self.tolerance(x)
        shares = at_checks.reshape(-1, len(rule.checks)).max(axis=1)

        at_samples = np.abs(pieces(self._samples) - self._sample_values).max(axis=1) / self._sample_tolerances
        np.maximum.at(shares, pieces.piece_of(self._samples), at_samples)
        return shares / FIT_SHARE

    def _interpolant(self, knots: np.ndarray, degree: int) -> Pieces:
        """Interpolate f at the nodes of each piece."""
        rule = rule_for(degree)
        values = self._values(on_each_piece(knots, rule.nodes)).reshape(len(knots) - 1, degree + 1, -1)
        # The first value is set aside, so that rounding scales with f's change over the piece and not with f.
        coefficients = rule.to_coefficients @ (values - values[:, :1])
        coefficients[:, 0] += values[:, 0]
        return Pieces(knots, coefficients)

    def _call_f(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # `_values` reports what is not finite, with its place.
            return real_array("f's values", self._f(x))

    def _values(self, x: np.ndarray) -> np.ndarray:
        """Evaluate f at the points (n,), check the result, and return it as (n, functions)."""
        values = self._call_f(x)
        if values.ndim not in (1, 2) or len(values) != len(x):
            raise ValueError(f"f must map shape {x.shape} to the same shape, but it returned {values.shape}")
        values = values.reshape(len(x), -1)
        if not np.isfinite(values).all():
            bad = x[~np.isfinite(values).all(axis=1)]
            raise ValueError(f"f is not finite at x = {bad[0]}; choose an interval on which it is")
        return values


def _evened_out(partition: _Partition, degree: int, margin: float) -> np.ndarray:
    """Place new knots so that all the pieces should have the same load, a little under 1.

    A piece's error grows as its width to the power degree + 1. So the stretch that a piece covers needs
    load^(1 / (degree + 1)) pieces, and the new knots divide the running total of those needs evenly.
    """
    needs = np.maximum(partition.loads, _LEAST_LOAD) ** (1 / (degree + 1))
    needed_so_far = np.append(0, np.cumsum(needs))
    total = needed_so_far[-1]
    n_pieces = math.ceil(margin * total)
    return np.interp(np.linspace(0, total, n_pieces + 1), needed_so_far, partition.knots)
