"""A user's function on a box, whose every value is checked, and the refusal of one that has too much detail."""

from collections.abc import Callable, Sequence

import numpy as np
import sympy

from ...costs import TooCostly
from ...support.arguments import real_array
from ...support.messages import point_text

# These limits are choices. The first bounds the memory of the samples, and the second that of a callable's own arrays.
MOST_OUTPUTS = 64
_POINTS_AT_ONCE = 2**16

_FEWEST_FLOATS = 2**16  # A side of the box must hold this many float64 numbers, to leave room for a grid.

LESS_DETAIL = (
    "Ask for a larger eps or a smaller box, or write f in a Builder, "
    "where maximum(x1, x2) or smooth(g, x1 - x2, eps) costs few weights"
)


def too_detailed() -> TooCostly:
    """Make the refusal of a function that needs too many nodes or too many products."""
    return TooCostly(
        "f has too much detail to be a short sum of products to within eps. That comes from fast waves, noise, "
        f"very narrow spikes, or a kink or a ridge that does not run along an axis. {LESS_DETAIL}"
    )


class BoxFunction:
    """A function of k inputs with q outputs. Call it on points (n, k) for its values (n, q).

    Points are given in *units*, in which each side of the box is about 1 long. Each unit is a power of two, so a
    point is converted without rounding, however far or small the box is.

    Parameters
    ----------
    evaluate
        It maps the user's points (n, k) to (n,) or (n, q).
    box
        The ends (lo, hi) of each input.
    formulas
        The formula of each output in x1, x2 and so on, if the function has any.

    Attributes
    ----------
    units, lo, hi
        Of shape (k,): each input's unit, and its ends in that unit.
    """

    def __init__(
        self,
        evaluate: Callable[[np.ndarray], np.ndarray],
        box: Sequence[tuple[float, float]],
        formulas: Sequence[sympy.Expr] = (),
    ) -> None:
        self._evaluate = evaluate
        self.box = box
        self.formulas = formulas
        lo, hi = np.transpose(box)
        half_sides = hi / 2 - lo / 2  # A whole side could overflow.
        finest = np.maximum(np.spacing(np.maximum(-lo, hi)), np.finfo(float).tiny)
        for a in np.flatnonzero(2 * (half_sides / finest) < _FEWEST_FLOATS).tolist():
            raise ValueError(
                f"float64 has too few numbers between {box[a][0]!r} and {box[a][1]!r}; shift or scale x{a + 1}"
            )
        self.units = np.exp2(np.floor(np.log2(half_sides)))
        self.lo = lo / self.units
        self.hi = hi / self.units
        self._n_outputs: int | None = None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Evaluate the function, or raise a ValueError if its values have the wrong shape or are not finite."""
        runs = np.split(points, range(_POINTS_AT_ONCE, len(points), _POINTS_AT_ONCE))
        return np.vstack([self._checked(run) for run in runs])

    def place(self, point: np.ndarray) -> str:
        """Write a point (k,) in the user's coordinates, for a message."""
        return point_text(point * self.units)

    def _checked(self, points: np.ndarray) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):  # What is not finite is reported below, with its place.
                values = real_array("f's values", self._evaluate(points * self.units))
        except TypeError as error:
            error.add_note(f"f is given one NumPy array of shape {points.shape}, in which x1 is x[:, 0].")
            raise
        n = len(points)
        if values.ndim not in (1, 2) or len(values) != n or not values.size:
            raise ValueError(
                f"f must map shape {points.shape} to ({n},) or ({n}, outputs), but it returned {values.shape}; "
                "each row is a point, so x1 is x[:, 0]"
            )
        values = values.reshape(n, -1)
        self._require_outputs(values.shape[1])
        for row in np.flatnonzero(~np.isfinite(values).all(axis=1)):
            raise ValueError(f"f is not finite at x = {self.place(points[row])}; choose a box on which it is")
        return values

    def _require_outputs(self, count: int) -> None:
        if count > MOST_OUTPUTS:
            raise ValueError(
                f"f has {count} outputs, past the limit of {MOST_OUTPUTS}; "
                "approximate them in groups, and join those with parallel"
            )
        if self._n_outputs not in (None, count):
            raise ValueError(
                f"f returned {self._n_outputs} outputs and then {count}; keep their number fixed"
            )
        self._n_outputs = count
