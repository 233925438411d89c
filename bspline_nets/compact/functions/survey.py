"""Find points that show every narrow feature of a formula, such as a spike or a ridge.

The box is cut into cells. Interval arithmetic says how *rough* the formula may be in each: how far it may lie from a
function that a few samples would describe (see `formulas.roughness`). The roughest cells are halved until none could
hide a feature that matters, and every cell then gets samples of its own.
"""

import numpy as np
import sympy

from ...costs import TooCostly
from ...formulas.roughness import bounds_on_cells
from ...lemmas.claims import coordinate_names
from .function import LESS_DETAIL, BoxFunction

_HIDDEN_SHARE = 0.05  # A cell may hide a feature of this share of eps. `fitting` leaves that much unused.

# These are choices, which trade the narrowest feature that is found against the survey's time.
_MOST_CELLS = 2**18
_SAMPLES = 2**16  # They are shared among the cells.
_SAMPLES_PER_CELL = (4, 256)  # These are the fewest and the most.
_NARROWEST = 2.0**-60  # This width ends the halving near 0, where floats are densest.
_MUCH = 0.25  # A part of a cell is much less rough than the cell below this ratio.
_A_LITTLE = 0.95  # It is a little less rough below this one.
_OFF_CENTRE = 0.382  # A slice lies here, since features are often at the centre.


def surveyed(function: BoxFunction, eps: float, rng: np.random.Generator) -> np.ndarray:
    """List points (n, k) in every cell, or raise `TooCostly` if the cells are too many."""
    lo, hi = _cells(function, _Roughness(function), _HIDDEN_SHARE * eps)
    count = np.clip(_SAMPLES // len(lo), *_SAMPLES_PER_CELL)
    return np.minimum(rng.uniform(lo.repeat(count, axis=0), hi.repeat(count, axis=0)), function.hi)


def _cells(function: BoxFunction, roughness: _Roughness, negligible: float) -> tuple[np.ndarray, np.ndarray]:
    """Halve the box until no cell is rough. Return the cells' lower and upper corners (n, k)."""
    lo = function.lo[None]
    hi = function.hi[None]
    finished_lo = lo[:0]
    finished_hi = hi[:0]
    while len(lo):
        rough = roughness(lo, hi)
        axes = np.zeros(lo.shape, bool)
        is_rough = rough > negligible
        axes[is_rough] = _axes_to_halve(roughness, lo[is_rough], hi[is_rough], rough[is_rough])
        halved = axes.any(axis=1)
        finished_lo = np.vstack([finished_lo, lo[~halved]])
        finished_hi = np.vstack([finished_hi, hi[~halved]])
        if len(finished_lo) + 2 * halved.sum() > _MOST_CELLS:
            raise TooCostly(
                f"the formula has a kink, a ridge or fast waves near x = {function.place(lo[rough.argmax()])}, "
                f"where a spike could hide. {LESS_DETAIL}. Or give a callable, which is only sampled"
            )
        lo, hi = _halves(lo[halved], hi[halved], axes[halved])
    return finished_lo, finished_hi


def _halves(lo: np.ndarray, hi: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut n cells across the marked axes. The n lower halves come first."""
    middles = lo + (hi - lo) / 2
    return np.vstack([lo, np.where(axes, middles, lo)]), np.vstack([np.where(axes, middles, hi), hi])


def _axes_to_halve(roughness: _Roughness, lo: np.ndarray, hi: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Mark the axis of each cell that is most worth halving, or none if float64 cannot halve that.

    A ridge along an axis then takes few cells. An axis is best if both halves, or one, are much less rough than the
    cell. It is next best if a slice across it is. Among equals, the longest is taken.
    """
    each_axis = np.eye(lo.shape[1], dtype=bool)
    inside = lo + _OFF_CENTRE * (hi - lo)
    worth = np.zeros(lo.shape)
    for a, axis in enumerate(each_axis):
        of_slice = roughness(np.where(axis, inside, lo), np.where(axis, inside, hi))
        of_halves = roughness(*_halves(lo, hi, axis)).reshape(2, -1)
        worth[of_halves.min(axis=0) < _A_LITTLE * rough, a] = 1
        worth[of_slice < _MUCH * rough, a] = 2
        worth[of_halves.min(axis=0) < _MUCH * rough, a] = 3
        worth[of_halves.max(axis=0) < _MUCH * rough, a] = 4

    divisible = hi - lo > np.maximum(_NARROWEST, np.spacing(np.maximum(-lo, hi)))
    is_best = worth == worth.max(axis=1, keepdims=True)
    return each_axis[np.where(is_best, (hi - lo) * divisible, -1).argmax(axis=1)] & divisible


class _Roughness:
    """Call it on the corners (n, k) of some cells, to bound how rough any output is in each."""

    def __init__(self, function: BoxFunction) -> None:
        self._units = function.units
        self._names = coordinate_names(len(function.box))
        never_negative = {
            sympy.Symbol(name) for name, lo in zip(self._names, function.lo, strict=True) if lo >= 0
        }
        self._formulas = [_with_roots_apart(formula, never_negative) for formula in function.formulas]

    def __call__(self, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        ends = zip((lo * self._units).T, (hi * self._units).T, strict=True)
        sides = dict(zip(self._names, ends, strict=True))
        each = [bounds_on_cells(formula, sides).rough for formula in self._formulas]
        return np.max([np.broadcast_to(rough, len(lo)) for rough in each], axis=0)


def _with_roots_apart(formula: sympy.Expr, never_negative: set[sympy.Symbol]) -> sympy.Expr:
    """Write sqrt(x1 x2) as sqrt(x1) sqrt(x2), and so for other powers. Near the faces that takes far fewer cells."""

    def is_root_of_product(node: sympy.Expr) -> bool:
        return node.is_Pow and not node.exp.is_Integer and node.base.is_Mul

    def apart(node: sympy.Expr) -> sympy.Expr:
        free = [factor for factor in node.base.args if factor.as_base_exp()[0] in never_negative]
        rest = [factor for factor in node.base.args if factor not in free]
        return sympy.Mul(*(sympy.Pow(factor, node.exp) for factor in [*free, sympy.Mul(*rest)]))

    with sympy.evaluate(False):  # SymPy might bring in functions that have no bounds here.
        return formula.replace(is_root_of_product, apart)
