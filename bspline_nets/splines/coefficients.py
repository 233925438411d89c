"""Turn a user's array of coefficients into a patch of positive terms, or say what is wrong with it."""

import numpy as np

from ..costs import limits
from .basis import Box, Patch
from .placement import Placement
from .targets import MOST_AXES

MOST_TERMS = 2_000_000  # a chosen limit, which bounds the memory and the time
# Each subdivision brings a smooth spline's coefficients four times closer to its values. The limit is a choice: it
# refuses a spline that stays positive by less than about 4^-6 of its coefficients' second differences.
_MOST_SUBDIVISIONS = 6
# An allowance for the indices and their copies while the terms are sorted and packed.
_BYTES_A_TERM_AND_AXIS = 100


def patch_of(coefficients: np.ndarray, degree: int, user_box: np.ndarray) -> tuple[Patch, Placement]:
    """Read the coefficients of one whole level, as `SplineDensity` takes them, and place their cells on a box (d, 2).

    A positive spline can have negative coefficients. It is then subdivided until it has none.
    """
    box = box_of(coefficients.shape, degree)
    placement = Placement.of(box.ends, user_box)
    size = _BYTES_A_TERM_AND_AXIS * coefficients.size * coefficients.ndim
    limits.check_memory(size, f"a spline of {coefficients.size:,} terms", "give a coarser array")
    if not np.isfinite(coefficients).all():
        where = np.argwhere(~np.isfinite(coefficients))[0].tolist()
        raise ValueError(f"coefficients{where} is {coefficients[tuple(where)]}, but all must be finite")

    patch = Patch(box, box.shifts(degree), coefficients.ravel())
    while patch.coefficients.min() < 0:
        subdivisions = patch.box.level - box.level
        next_term_count = len(patch.shifts) * 2**coefficients.ndim
        if subdivisions >= _MOST_SUBDIVISIONS or next_term_count > MOST_TERMS:
            raise _negative_spline(coefficients, patch, degree, placement)
        patch = patch.subdivided(degree)
    return patch.positive(), placement


def require_shape(shape: tuple[int, ...], degree: int) -> None:
    """Refuse coefficients that have too few or too many axes, or too few entries for one cell."""
    if not 1 <= len(shape) <= MOST_AXES:
        raise ValueError(
            f"coefficients must have 1 to {MOST_AXES} axes, but they have {len(shape)}; ChainDensity takes more"
        )
    if min(shape) <= degree:
        raise ValueError(
            f"a spline of degree {degree} needs at least {degree + 1} coefficients along each axis, but their shape is "
            f"{shape}; give more, or lower the degree"
        )


def box_of(shape: tuple[int, ...], degree: int) -> Box:
    """Find cells for B-splines of this shape: on the first level whose cube has enough, from its lowest corner on."""
    cells = [count - degree for count in shape]
    level = max(0, (max(cells) - 1).bit_length() - 1)  # the cube has 2^(level + 1) cells along an axis
    corner = -(2**level)
    return Box(level, lo=(corner,) * len(shape), hi=tuple(corner + count for count in cells))


def _negative_spline(
    coefficients: np.ndarray, subdivided: Patch, degree: int, placement: Placement
) -> ValueError:
    """Make the error that names the user's lowest coefficient, and the place where the spline is lowest."""
    lowest = [int(index) for index in np.unravel_index(coefficients.argmin(), coefficients.shape)]
    shift = subdivided.shifts[subdivided.coefficients.argmin()]
    centre = (shift + (degree + 1) / 2) / 2**subdivided.box.level
    return ValueError(
        f"coefficients{lowest} is {coefficients.min():.6g}, and the spline is negative or too close to it "
        f"near x = {placement.to_user(centre).tolist()}; raise the negative coefficients, or use from_function"
    )
