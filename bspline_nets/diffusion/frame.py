"""Convert between data's own units and the cube, where the diffusion runs."""

from typing import Any, NamedTuple

import numpy as np

from ..support.arguments import real_array

_LARGEST_ENTRY = 1 + 1e-9  # of a rotation, with a margin for rounding
# A point that rounding has put this far outside the cube is on its face. A cube far from the origin also needs a margin
# of a few units in the last place of its centre.
_ON_A_FACE = 1e-12
_UNITS_IN_THE_LAST_PLACE = 4


class Frame(NamedTuple):
    """The change of coordinates ``z = (x @ rotation - centre) / half_width``, from data x to the cube's z.

    Points and gradients have the shape (n, d).

    Attributes
    ----------
    rotation
        An orthogonal matrix (d, d), whose columns are the cube's axes.
    centre, half_width
        The cube's middle, and half of its side, along each of those axes. Both are (d,), in the data's units.
    """

    rotation: np.ndarray
    centre: np.ndarray
    half_width: np.ndarray

    @classmethod
    def checked(cls, d: int, *parts: Any) -> Frame:
        """Make a frame from the three fields that a file holds, or raise a ValueError."""
        frame = cls(*(real_array("a frame", part) for part in parts))
        if not (
            frame.rotation.shape == (d, d)
            and frame.centre.shape == frame.half_width.shape == (d,)
            and all(np.isfinite(part).all() for part in frame)
            and (frame.half_width > 0).all()
            and np.abs(frame.rotation).max() <= _LARGEST_ENTRY  # so that the product below cannot overflow
            and np.allclose(frame.rotation.T @ frame.rotation, np.eye(d))
        ):
            raise ValueError("its frame is not a rotation, a shift and a scaling")
        return frame

    @property
    def is_identity(self) -> bool:
        """Whether the data's coordinates are exactly the cube's."""
        unturned = np.array_equal(self.rotation, np.eye(len(self.centre)))
        return bool(unturned and not self.centre.any() and (self.half_width == 1).all())

    @property
    def log_volume(self) -> float:
        """The log of the Jacobian |dx/dz|. A log-density is smaller by this in the data's units than on the cube."""
        return float(np.log(self.half_width).sum())

    def to_cube(self, x: Any) -> Any:
        """Map points to the cube. They may be an array, or a network's inputs while it is built."""
        return (x @ self.rotation - self.centre) / self.half_width

    def snap_to_cube(self, x: np.ndarray) -> np.ndarray:
        """Map points to the cube, so that one on an end of the support lands on the face and not just outside."""
        with np.errstate(invalid="ignore", over="ignore"):
            z = self.to_cube(x)
        last_place = np.spacing(np.abs(self.centre))
        margin = _ON_A_FACE + _UNITS_IN_THE_LAST_PLACE * last_place / self.half_width
        return np.where(np.abs(z) <= 1 + margin, np.clip(z, -1, 1), z)

    def from_cube(self, z: np.ndarray) -> np.ndarray:
        """Map points of the cube to the data's units."""
        return (z * self.half_width + self.centre) @ self.rotation.T

    def vector_to_cube(self, vector: np.ndarray) -> np.ndarray:
        """Turn changes of x, such as velocities, into changes of z."""
        return vector @ self.rotation / self.half_width

    def vector_from_cube(self, vector: np.ndarray) -> np.ndarray:
        """Turn changes of z into changes of x."""
        return (vector * self.half_width) @ self.rotation.T

    def gradient_to_cube(self, gradient: np.ndarray) -> np.ndarray:
        """Turn gradients in x, such as scores, into gradients in z."""
        return gradient @ self.rotation * self.half_width

    def gradient_from_cube(self, gradient: Any) -> Any:
        """Turn gradients in z into gradients in x. They may be an array, or a network's outputs while it is built."""
        return gradient / self.half_width @ self.rotation.T
