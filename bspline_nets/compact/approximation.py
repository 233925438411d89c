"""Any smooth function of one variable, as a piecewise polynomial of the degree that costs least.

Let X zigzag between -1 and 1, once across each piece. A continuous piecewise polynomial of degree D equals
L_0 + X (L_1 + X (... L_(D-1))) for continuous piecewise-linear L_k: going down from the top, each L_k's slope on
a piece matches one coefficient. So one table and D - 1 products serve all the pieces.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from ..arguments import interval_ends, real, real_array
from ..costs import TooCostly
from .arithmetic import ROUNDING, dot, levels
from .builder import Expression, TooFine
from .piecewise_linear import table

Function = Callable[[np.ndarray], np.ndarray]

_DEGREES = (5, 7, 9, 4, 3, 2, 1)  # a likely winner first, so that the others give up early
_MOST_PIECES = 20_000
_SAMPLES = 1025  # spread over the interval, beside each piece's own
_FIT, _PRODUCTS = 0.8, 0.15  # shares of the tolerance; the rest is for rounding and for what the samples miss


class _Plan(NamedTuple):
    cost: float
    knots: np.ndarray
    tables: np.ndarray  # (degree, knots, functions)
    product_error: float


def smooth(
    f: Function, x: Expression, eps: float | Function, interval: tuple[float, float] | None = None
) -> Expression:
    """f at each entry of x, to within eps on ``interval`` (by default x's range) and constant outside it.

    f maps an array (n,) to (n,), or to (n, k) for k functions on a new last axis. ``eps`` may be a function of x.
    The error is checked on samples of f, so a feature narrower than 1/1000 of the interval can be missed.
    """
    lo, hi = interval_ends((x.lo.min(), x.hi.max()) if interval is None else interval)
    fitter, best = _Fitter(f, eps if callable(eps) else _constant(real("eps", eps, 0)), lo, hi), None
    for degree in _DEGREES if fitter.resolvable else ():
        knots = fitter.knots(degree, min(_MOST_PIECES, best.cost / (degree + 2) if best else math.inf))
        plan = None if knots is None else fitter.plan(knots, degree, x.builder.strict)
        if plan and (best is None or plan.cost < best.cost):
            best = plan
    if best is None:
        raise TooFine(
            f"no piecewise polynomial in float64 is this close to f on [{lo:g}, {hi:g}]; f must be continuous"
        )

    (degree, _, k), zigzag = best.tables.shape, (-1.0) ** np.arange(1, len(best.knots) + 1)
    columns = table(x, best.knots, np.column_stack([zigzag, *best.tables]))
    X, terms = columns[..., :1].hold(), [columns[..., 1 + i * k : 1 + (i + 1) * k] for i in range(degree)]
    result = terms[-1]
    for i, (least, most) in reversed(list(enumerate(_partial_ranges(best.tables)[:-1]))):
        result = dot(X[..., None], result.hold()[..., None], best.product_error, plus=terms[i].hold())
        result = result.within(least - degree * best.product_error, most + degree * best.product_error)
    return result if fitter.several else result[..., 0]


def _constant(value: float) -> Function:
    return lambda x: np.full(len(x), value)


@cache
def _rule(degree: int) -> tuple[np.ndarray, ...]:
    """Chebyshev's nodes stretched to the ends, the map from values to coefficients, and check points with powers."""
    nodes = -np.cos(np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1))
    checks = np.cos(np.pi * (np.arange(8 * degree + 1) + 0.5) / (8 * degree + 1))
    return (
        nodes / nodes[-1],
        np.linalg.inv(polynomial.polyvander(nodes / nodes[-1], degree)),
        checks,
        polynomial.polyvander(checks, degree),
    )


class _Fitter:
    def __init__(self, f: Function, tolerance: Function, lo: float, hi: float) -> None:
        self._f, self._tolerance, self._samples = f, tolerance, np.linspace(lo, hi, _SAMPLES)
        self.several = np.ndim(self._raw(self._samples)) == 2
        self._sample_values = self._values(self._samples)
        self._allowed = tolerance(self._samples)
        self.resolvable = (self._allowed > 2.0**-50 * np.abs(self._sample_values).max(axis=1)).all()

    def knots(self, degree: int, most: float) -> np.ndarray | None:
        """Halve the pieces that miss, then even out their errors a few times; None if they pass ``most``."""
        best, knots = None, self._samples[[0, -1]]
        for margin in (1.15, 1.07, 1.04, 1.02, 1.03, 0):
            while (errors := self._errors(knots, degree)).max() > 1:
                middles = (knots[:-1] + np.diff(knots) / 2)[errors > 1]
                if len(knots) > 2 * most + 2 or np.isin(middles, knots).any():
                    self._refuse_oscillation(knots, errors)
                    return best
                knots = np.union1d(knots, middles)
            if best is None or len(knots) < len(best):
                best = knots
            need = np.append(0, np.cumsum(np.maximum(errors, 1e-6) ** (1 / (degree + 1))))
            knots = np.interp(np.linspace(0, need[-1], math.ceil(margin * need[-1]) + 1), need, knots)
        return best

    def _refuse_oscillation(self, knots: np.ndarray, errors: np.ndarray) -> None:
        """If most of this many pieces miss f altogether, no other degree and no larger eps would help."""
        missed = np.median(errors) * self._allowed.min()
        if len(knots) > 2 * _MOST_PIECES and missed > 0.1 * np.ptp(self._sample_values, axis=0).max() > 0:
            raise TooCostly(f"f varies too fast for {_MOST_PIECES:,} pieces; choose a shorter interval")

    def plan(self, knots: np.ndarray, degree: int, strict: bool) -> _Plan | None:
        direction = (-1.0) ** np.arange(len(knots) - 1)[:, None]  # of X on each piece
        in_X = (
            self._coefficients(knots, degree).transpose(1, 0, 2)
            * direction ** np.arange(degree + 1)[:, None, None]
        )
        tables, owed = [], in_X[degree]
        for power in range(degree - 1, 0, -1):
            values = np.pad(np.cumsum(2 * direction * owed, axis=0), ((1, 0), (0, 0)))
            tables.append(values - (values.max(axis=0) + values.min(axis=0)) / 2)
            owed = in_X[power] - (tables[-1][:-1] + tables[-1][1:]) / 2
        X = (-1.0) ** np.arange(1, len(knots) + 1)[:, None]
        higher = sum(X ** (degree - 1 - i) * values for i, values in enumerate(tables))
        stacked = np.array([self._values(knots) - higher, *tables[::-1]])

        least = float(self._tolerance(np.union1d(knots, self._samples)).min())
        product_error = _PRODUCTS * least / max(degree - 1, 1)
        ranges = _partial_ranges(stacked)
        sizes = [np.abs(ends).max() for ends in ranges]
        reach = np.minimum(knots - knots[0], knots[-1] - knots)  # how far past its kink a hinge is ever read
        leverage = (np.maximum(reach[:-1], reach[1:]) / np.diff(knots))[:, None]
        rounding = np.linalg.norm(
            (np.abs(np.diff(stacked, axis=1)).sum(axis=0) + 2 * sum(sizes[1:])) * leverage, axis=0
        )
        rounding = 2.0**-52 * (rounding.max() + 4 * sizes[0])
        too_fine = rounding > 0.04 * least or (degree > 1 and 9 * ROUNDING * max(sizes) > product_error)
        if too_fine and strict:
            return None
        k = stacked.shape[2]
        depths = np.array([levels(size, product_error) + 2 for size in sizes[1:]])
        cost = len(knots) * (2 + (degree > 1) + degree * k) + depths @ (1 + k * (13 + np.arange(degree - 1)))
        return _Plan(cost * (1 + max(0, rounding / least - 0.04)), knots, stacked, product_error)

    def _errors(self, knots: np.ndarray, degree: int) -> np.ndarray:
        """Each piece's error, as a fraction of what it may have."""
        coefficients, (*_, checks, at_checks) = self._coefficients(knots, degree), _rule(degree)
        x = _on_pieces(knots, checks).ravel()
        misses = np.abs((at_checks @ coefficients).reshape(len(x), -1) - self._values(x)).max(axis=1)
        errors = (misses / self._tolerance(x)).reshape(-1, len(checks)).max(axis=1)
        piece = np.searchsorted(knots[1:-1], self._samples)
        local = (2 * (self._samples - knots[piece]) / np.diff(knots)[piece] - 1)[:, None]
        fitted, *lower = coefficients.transpose(1, 0, 2)[::-1].take(piece, axis=1)
        for term in lower:
            fitted = fitted * local + term
        np.maximum.at(errors, piece, np.abs(fitted - self._sample_values).max(axis=1) / self._allowed)
        return errors / _FIT

    def _coefficients(self, knots: np.ndarray, degree: int) -> np.ndarray:
        nodes, to_coefficients, *_ = _rule(degree)
        values = self._values(_on_pieces(knots, nodes).ravel()).reshape(len(knots) - 1, degree + 1, -1)
        coefficients = to_coefficients @ (
            values - values[:, :1]
        )  # differences, so rounding scales with the piece
        coefficients[:, 0] += values[:, 0]
        return coefficients

    def _raw(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return real_array("f's values", self._f(x))

    def _values(self, x: np.ndarray) -> np.ndarray:
        values = self._raw(x)
        if values.ndim not in (1, 2) or len(values) != len(x):
            raise ValueError(f"f must map shape {x.shape} to the same shape, but it returned {values.shape}")
        values = values.reshape(len(x), -1)
        if not np.isfinite(values).all():
            bad = x[~np.isfinite(values).all(axis=1)]
            raise ValueError(f"f is not finite at x = {bad[0]}; choose an interval on which it is")
        return values


def _on_pieces(knots: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return np.clip(
        knots[:-1, None] + np.outer(np.diff(knots), (1 + unit) / 2), knots[:-1, None], knots[1:, None]
    )


def _partial_ranges(tables: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Bounds on L_k + X (L_(k+1) + ...) for each k, from a grid on each piece and the bend between its points."""
    along = np.linspace(0, 1, 33)[:, None, None]
    X = (2 * along - 1) * (-1.0) ** np.arange(tables.shape[1] - 1)[:, None]
    ranges, value = [], np.zeros(1)
    for values in tables[::-1]:
        value = values[:-1] + along * np.diff(values, axis=0) + X * value
        bend = np.abs(np.diff(value, 2, axis=0)).max(axis=0) / 2
        ranges.append(((value - bend).min(axis=(0, 1)), (value + bend).max(axis=(0, 1))))
    return ranges[::-1]
