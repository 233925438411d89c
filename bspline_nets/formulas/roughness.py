"""How much of a formula a few samples in a cell could miss, for many cells at once.

A narrow feature arises only where some function's argument crosses more than that function's own scale within the
cell: many units for exp or sin, a large ratio for a root or a reciprocal, zero for a kink. Interval arithmetic finds
those cells. There the function's whole range counts as rough, and that is carried on to the formula's value.

The intervals are NumPy arrays and are not rounded outwards. They only steer a search, which takes 100,000 cells.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy import special

from .series import Arithmetic, evaluate

_WIDEST = 6.0  # of an exponent or an angle that six nodes still follow
_RATIO = 1.0  # of an argument's width to its distance from a pole or a branch point
_PLAIN_POWER = 6  # up to this exponent, a power is a polynomial that the nodes see


@dataclass(frozen=True)
class Bounds:
    """On each cell the value lies in [low, high], and within ``rough`` of a function without narrow features."""

    low: Any
    high: Any
    rough: Any = 0.0

    @property
    def largest(self) -> np.ndarray:
        return np.maximum(-self.low, self.high)

    @property
    def smallest(self) -> np.ndarray:
        """The least magnitude."""
        return np.maximum(np.maximum(self.low, -self.high), 0)

    @property
    def width(self) -> np.ndarray:
        return np.where(self.low == self.high, 0, self.high - self.low)

    def __add__(self, other: "Bounds") -> "Bounds":
        return _bounds(self.low + other.low, self.high + other.high, self.rough + other.rough)

    def __mul__(self, other: "Bounds") -> "Bounds":
        corners = [_times(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        rough = _times(self.rough, other.largest) + _times(other.rough, self.largest)
        return _bounds(np.min(corners, axis=0), np.max(corners, axis=0), rough)


def bounds_on_cells(expr: sympy.Expr, sides: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Bounds:
    """``sides`` holds the cells' lower and upper ends for each variable."""
    variables = {name: Bounds(low, high) for name, (low, high) in sides.items()}
    with np.errstate(all="ignore"):
        return evaluate(expr, variables, _ARITHMETIC)


def _times(a: Any, b: Any) -> np.ndarray:
    """With 0 times infinity as 0."""
    return np.where((a == 0) | (b == 0), 0, a * b)


def _bounds(low: Any, high: Any, rough: Any) -> Bounds:
    """An undefined end is unbounded, and nothing is rougher than its range is wide."""
    ends = Bounds(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))
    return Bounds(ends.low, ends.high, np.fmin(rough, ends.width))


def _image(x: Bounds, low: Any, high: Any, slope: Any, gentle: Any) -> Bounds:
    """A function of x, from its range, its steepest slope, and where x stays within its scale."""
    return _bounds(low, high, np.where(gentle, _times(slope, x.rough), np.inf))


def _power(x: Bounds, exponent: int) -> Bounds:
    if exponent < 0:
        return _reciprocal(_power(x, -exponent))
    low, high = (x.low, x.high) if exponent % 2 else (x.smallest, x.largest)
    gentle = (exponent <= _PLAIN_POWER) | (exponent * x.width <= _WIDEST * x.smallest)
    return _image(x, low**exponent, high**exponent, exponent * x.largest ** (exponent - 1), gentle)


def _reciprocal(x: Bounds) -> Bounds:
    positive, negative = x.low >= 0, x.high < 0
    low = np.where(positive | negative, 1 / (x.high + 0.0), -np.inf)  # adding 0 turns -0 into 0
    high = np.where(positive | negative, 1 / (x.low + 0.0), np.inf)
    return _image(x, low, high, x.smallest**-2.0, x.width <= _RATIO * x.smallest)


class _Increasing(NamedTuple):
    """An increasing function, its steepest slope on an interval, and the widest interval that is gentle."""

    value: Callable[[Any], Any]
    slope: Callable[[Bounds], Any]
    widest: Callable[[Bounds], Any]


def _clipped(function: Callable[[Any], Any], u: Any) -> Any:
    return function(np.maximum(u, 0))


def _near_zero(x: Bounds) -> Any:
    return _RATIO * x.smallest


def _beyond_one(x: Bounds) -> Any:
    return 2 + _RATIO * x.smallest


_INCREASING = {
    "exp": _Increasing(np.exp, lambda x: np.exp(x.high), lambda _: _WIDEST),
    "exprel": _Increasing(special.exprel, lambda x: special.exprel(x.high), lambda _: _WIDEST),
    "sinh": _Increasing(np.sinh, lambda x: np.cosh(x.largest), lambda _: _WIDEST),
    "log": _Increasing(partial(_clipped, np.log), lambda x: 1 / x.smallest, _near_zero),
    "sqrt": _Increasing(partial(_clipped, np.sqrt), lambda x: x.smallest**-0.5 / 2, _near_zero),
    "tanh": _Increasing(np.tanh, lambda x: np.cosh(x.smallest) ** -2.0, _beyond_one),
    "atan": _Increasing(np.arctan, lambda x: 1 / (1 + x.smallest**2), _beyond_one),
    "erf": _Increasing(special.erf, lambda x: 2 * np.exp(-(x.smallest**2)), _beyond_one),
    "sign": _Increasing(np.sign, lambda _: 0, lambda x: np.where(x.smallest > 0, np.inf, 0)),
}


def _function(name: str, x: Bounds, *other: Bounds) -> Bounds:
    if name in _INCREASING:
        value, slope, widest = _INCREASING[name]
        return _image(x, value(x.low), value(x.high), slope(x), x.width <= widest(x))
    if name in ("Min", "Max"):
        return _extreme(np.minimum if name == "Min" else np.maximum, x, *other)
    if name == "Abs":
        return _image(x, x.smallest, x.largest, 1, (x.low >= 0) | (x.high <= 0))
    if name == "Heaviside":
        return _image(x, 1.0 * (x.low > 0), 1.0 * (x.high >= 0), 0, x.smallest > 0)
    if name == "cosh":
        return _image(x, np.cosh(x.smallest), np.cosh(x.largest), np.sinh(x.largest), x.width <= _WIDEST)
    return _wave(name, x)


def _extreme(choose: np.ufunc, a: Bounds, b: Bounds) -> Bounds:
    low, high = choose(a.low, b.low), choose(a.high, b.high)
    apart = (a.high <= b.low) | (b.high <= a.low)
    is_a = (low == a.low) & (high == a.high)
    return _bounds(low, high, np.where(apart, np.where(is_a, a.rough, b.rough), np.inf))


def _wave(name: str, x: Bounds) -> Bounds:
    """sin, cos or sinc. None of their first two derivatives passes 1."""
    wave: Any = {"sin": np.sin, "cos": np.cos, "sinc": lambda u: np.sinc(u / np.pi)}[name]
    ends = wave(x.low), wave(x.high)
    sag = x.width**2 / 8  # from the chord
    limit = np.minimum(1, 1 / x.smallest) if name == "sinc" else 1
    low, high = np.fmax(np.minimum(*ends) - sag, -limit), np.fmin(np.maximum(*ends) + sag, limit)
    return _image(x, low, high, 1, x.width <= _WIDEST)


_ARITHMETIC = Arithmetic(lambda ball: Bounds(np.float64(ball), np.float64(ball)), _power, _function)
