"""How much of a formula a few samples in a cell could miss, for many cells at once.

A narrow feature arises only where some function's argument crosses more than that function's own scale within the
cell: many units for exp or sin, a large ratio for a root or a reciprocal, zero for a kink. Interval arithmetic finds
those cells. There the function's whole range counts as *rough*, and that is carried on to the formula's value. On the
other cells the function is *gentle*, and only passes on its argument's roughness, times its own slope.

The intervals are NumPy arrays and are not rounded outwards. They only steer a search, which takes 100,000 cells.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import arb
from scipy import special

from .evaluation import Arithmetic, evaluate

# These say what six nodes across a cell still follow. They are judgements, not bounds: smaller values would have more
# cells halved, and larger ones would let narrower features hide.
_WIDEST = 6.0  # This is the widest range of an exponent or an angle.
# This is the largest ratio of an argument's width to its distance from a pole or a branch point.
_RATIO = 1.0
_STEP_WIDTH = 2  # A smooth step, such as tanh, rises over about [-1, 1].
_PLAIN_POWER = 6  # Up to this exponent, a power is a polynomial that the nodes see.


@dataclass(frozen=True)
class Bounds:
    """On each cell, a value lies in [low, high], and within ``rough`` of a function without narrow features.

    Each field is an array with an entry for each cell, or one number for all of them.
    """

    low: Any
    high: Any
    rough: Any = 0.0

    @property
    def largest(self) -> np.ndarray:
        """The largest magnitude."""
        return np.maximum(-self.low, self.high)

    @property
    def smallest(self) -> np.ndarray:
        """The least magnitude, which is the distance from 0."""
        return np.maximum(np.maximum(self.low, -self.high), 0)

    @property
    def width(self) -> np.ndarray:
        """The distance between the ends, which is 0 if both are the same infinity."""
        return np.where(self.low == self.high, 0, self.high - self.low)

    def __add__(self, other: Bounds) -> Bounds:
        return _tidy_bounds(self.low + other.low, self.high + other.high, self.rough + other.rough)

    def __mul__(self, other: Bounds) -> Bounds:
        corners = [_times(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        rough = _times(self.rough, other.largest) + _times(other.rough, self.largest)
        return _tidy_bounds(np.min(corners, axis=0), np.max(corners, axis=0), rough)


def bounds_on_cells(expr: sympy.Expr, sides: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Bounds:
    """Bound a formula on n cells. ``sides`` holds their lower and upper ends, each (n,), for each variable."""
    variables = {name: Bounds(low, high) for name, (low, high) in sides.items()}
    with np.errstate(all="ignore"):
        return evaluate(expr, variables, Arithmetic(_constant, _power, _function))


def _times(a: Any, b: Any) -> np.ndarray:
    """Multiply, with 0 times infinity as 0."""
    return np.where((a == 0) | (b == 0), 0, a * b)


def _tidy_bounds(low: Any, high: Any, rough: Any) -> Bounds:
    """Make bounds in which an undefined end is infinite, and nothing is rougher than its range is wide."""
    low = np.where(np.isnan(low), -np.inf, low)
    high = np.where(np.isnan(high), np.inf, high)
    return Bounds(low, high, np.fmin(rough, Bounds(low, high).width))


def _image(x: Bounds, low: Any, high: Any, *, slope: Any, gentle: Any) -> Bounds:
    """Bound a function of x, given its range, its steepest slope, and the cells on which it is gentle."""
    rough = np.where(gentle, _times(slope, x.rough), np.inf)
    return _tidy_bounds(low, high, rough)


def _constant(ball: arb) -> Bounds:
    value = np.float64(ball)
    return Bounds(value, value)


def _power(x: Bounds, exponent: int) -> Bounds:
    if exponent < 0:
        return _reciprocal(_power(x, -exponent))
    low, high = (x.low, x.high) if exponent % 2 else (x.smallest, x.largest)
    slope = exponent * x.largest ** (exponent - 1)
    # A high power is exp(exponent * log|x|), and log|x| varies by at most width / smallest.
    gentle = (exponent <= _PLAIN_POWER) | (exponent * x.width <= _WIDEST * x.smallest)
    return _image(x, low**exponent, high**exponent, slope=slope, gentle=gentle)


def _reciprocal(x: Bounds) -> Bounds:
    one_sign = (x.low >= 0) | (x.high < 0)
    # Adding 0 turns -0 into 0, whose reciprocal is plus infinity.
    low = np.where(one_sign, 1 / (x.high + 0.0), -np.inf)
    high = np.where(one_sign, 1 / (x.low + 0.0), np.inf)
    return _image(x, low, high, slope=x.smallest**-2.0, gentle=_far_from_zero(x))


def _narrow(x: Bounds) -> Any:
    """Find the cells that are gentle for an exponential or a wave."""
    return x.width <= _WIDEST


def _far_from_zero(x: Bounds) -> Any:
    """Find the cells that are gentle for a function with a pole or a branch point at 0."""
    return x.width <= _RATIO * x.smallest


def _resolves_step(x: Bounds) -> Any:
    """Find the cells that are gentle for a smooth step at 0."""
    return x.width <= _STEP_WIDTH + _RATIO * x.smallest


def _avoids_jump(x: Bounds) -> Any:
    """Find the cells that are gentle for a jump at 0."""
    return (x.smallest > 0) | (x.width == 0)


class _Increasing(NamedTuple):
    """An increasing function, a bound on its slope over an interval, and the test of which intervals are gentle."""

    value: Callable[[Any], Any]
    slope: Callable[[Bounds], Any]
    gentle: Callable[[Bounds], Any]


_INCREASING = {
    "exp": _Increasing(np.exp, lambda x: np.exp(x.high), _narrow),
    "exprel": _Increasing(special.exprel, lambda x: special.exprel(x.high), _narrow),
    "sinh": _Increasing(np.sinh, lambda x: np.cosh(x.largest), _narrow),
    # A root or a logarithm is bounded where it has a value.
    "log": _Increasing(lambda u: np.log(np.maximum(u, 0)), lambda x: 1 / x.smallest, _far_from_zero),
    "sqrt": _Increasing(lambda u: np.sqrt(np.maximum(u, 0)), lambda x: x.smallest**-0.5 / 2, _far_from_zero),
    "tanh": _Increasing(np.tanh, lambda x: np.cosh(x.smallest) ** -2.0, _resolves_step),
    "atan": _Increasing(np.arctan, lambda x: 1 / (1 + x.smallest**2), _resolves_step),
    "erf": _Increasing(special.erf, lambda x: 2 * np.exp(-(x.smallest**2)), _resolves_step),
    "sign": _Increasing(np.sign, lambda _: 0, _avoids_jump),
}
_WAVES: dict[str, Callable[[Any], Any]] = {"sin": np.sin, "cos": np.cos, "sinc": lambda u: np.sinc(u / np.pi)}


def _function(name: str, x: Bounds, *others: Bounds) -> Bounds:
    if name in _INCREASING:
        f = _INCREASING[name]
        return _image(x, f.value(x.low), f.value(x.high), slope=f.slope(x), gentle=f.gentle(x))
    match name:
        case "Min":
            return _extreme(np.minimum, x, *others)
        case "Max":
            return _extreme(np.maximum, x, *others)
        case "Abs":
            return _image(x, x.smallest, x.largest, slope=1, gentle=(x.low >= 0) | (x.high <= 0))
        case "Heaviside":  # At a tie it may be 0 or 1.
            low = np.where(x.low > 0, 1.0, 0.0)
            high = np.where(x.high >= 0, 1.0, 0.0)
            return _image(x, low, high, slope=0, gentle=x.smallest > 0)
        case "cosh":
            return _image(
                x, np.cosh(x.smallest), np.cosh(x.largest), slope=np.sinh(x.largest), gentle=_narrow(x)
            )
    return _wave(name, x)


def _extreme(choose: np.ufunc, a: Bounds, b: Bounds) -> Bounds:
    """Bound a minimum or a maximum. Where the two ranges are apart it is one of them, and elsewhere it may kink."""
    low, high = choose(a.low, b.low), choose(a.high, b.high)
    apart = (a.high <= b.low) | (b.high <= a.low)
    chose_a = (low == a.low) & (high == a.high)
    rough_of_chosen = np.where(chose_a, a.rough, b.rough)
    return _tidy_bounds(low, high, np.where(apart, rough_of_chosen, np.inf))


def _wave(name: str, x: Bounds) -> Bounds:
    """Bound sin, cos or sinc, none of whose first two derivatives passes 1."""
    at_low, at_high = _WAVES[name](x.low), _WAVES[name](x.high)
    sag = x.width**2 / 8  # A function with |f''| <= 1 stays this close to its chord.
    amplitude = np.minimum(1, 1 / x.smallest) if name == "sinc" else 1
    low = np.fmax(np.minimum(at_low, at_high) - sag, -amplitude)
    high = np.fmin(np.maximum(at_low, at_high) + sag, amplitude)
    return _image(x, low, high, slope=1, gentle=_narrow(x))
