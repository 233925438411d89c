"""Where a spline lies. Its knots are dyadic in its *own units*, which each axis maps to the user's by itself."""

from typing import Any, NamedTuple

import numpy as np

from ..support.arguments import real_array

# Limits on a box's sides and ends, with which no square of a length or of its inverse overflows.
_SHORTEST_SIDE = 1e-100
_FARTHEST_END = 1e100
_LEAST_SIDE_IN_END = 1e-12  # a shorter side would hold under 5,000 float64 numbers


class Placement(NamedTuple):
    """The map ``x = origin + unit * y`` from a spline's own coordinates y to the user's x. Each field is (d,).

    Attributes
    ----------
    origin, unit
        The map's shift and scale.
    lo, hi
        The ends of the box that holds the spline, in the user's units.
    own_lo, own_hi
        The same ends in the spline's own units. Both pairs are kept, so that rounding cannot move a face.
    """

    origin: np.ndarray
    unit: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    own_lo: np.ndarray
    own_hi: np.ndarray

    @classmethod
    def of(cls, own_box: np.ndarray, box: np.ndarray) -> Placement:
        """Map one box onto another. Each has the shape (d, 2), with a row (lo, hi) for each axis."""
        own_lo, own_hi = np.array(own_box.T, float, order="C")
        lo, hi = np.array(box.T, float, order="C")
        unit = (hi - lo) / (own_hi - own_lo)
        return cls(lo - unit * own_lo, unit, lo, hi, own_lo, own_hi)

    @classmethod
    def on_cube(cls, d: int) -> Placement:
        """Leave the cube [-1, 1]^d where it is."""
        return cls.of(cube(d), cube(d))

    @property
    def box(self) -> np.ndarray:
        """The ends (d, 2) in the user's units."""
        return np.column_stack([self.lo, self.hi])

    @property
    def own_box(self) -> np.ndarray:
        """The ends (d, 2) in the spline's own units."""
        return np.column_stack([self.own_lo, self.own_hi])

    @property
    def is_cube(self) -> bool:
        """Whether the box is [-1, 1]^d in both units."""
        return all(np.array_equal(*pair) for pair in zip(self, Placement.on_cube(len(self.lo)), strict=True))

    def to_user(self, y: np.ndarray) -> np.ndarray:
        """Convert points (n, d) of the box. Rounding takes none of them outside."""
        return np.clip(self.origin + self.unit * y, self.lo, self.hi)


def cube(d: int) -> np.ndarray:
    """Return the ends (d, 2) of [-1, 1]^d."""
    return np.tile([-1.0, 1.0], (d, 1))


def checked_box(box: Any, d: int) -> np.ndarray:
    """Read a user's box as ends (d, 2). One pair (lo, hi) serves every axis, and None is the cube."""
    if box is None:
        return cube(d)
    ends = real_array("box", box)
    if ends.shape not in ((2,), (d, 2)):
        raise ValueError(
            f"box must be one pair (lo, hi), or such a pair for each of the {d} axes, but its shape is {ends.shape}"
        )
    ends = np.broadcast_to(ends, (d, 2))
    for axis, (lo, hi) in enumerate(ends.tolist()):
        if not -_FARTHEST_END <= lo < hi <= _FARTHEST_END:
            raise ValueError(
                f"box has the ends ({lo}, {hi}) along axis {axis}; give lo < hi, within {_FARTHEST_END:g} of 0"
            )
        if hi - lo < max(_SHORTEST_SIDE, _LEAST_SIDE_IN_END * abs(lo)):
            raise ValueError(
                f"box has the ends ({lo}, {hi}) along axis {axis}, too close for float64; shift or rescale that axis"
            )
    return ends
