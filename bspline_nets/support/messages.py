"""Short forms of users' values for error messages, which must never hold a whole array."""

import reprlib
from typing import Any

import numpy as np

_MOST_COORDINATES = 6  # a point of any spline is shown in full
_SHORT = reprlib.Repr(
    maxlevel=2, maxlist=_MOST_COORDINATES, maxtuple=_MOST_COORDINATES, maxstring=80, maxother=80
)


def brief(value: Any) -> str:
    """Write any value in about a line: an array or a tensor by its shape, and all else by the start of its repr.

    >>> brief(np.zeros((500, 3))), brief(list(range(500))), brief("one")
    ('an array of shape (500, 3)', '[0, 1, 2, 3, 4, 5, ...]', "'one'")
    """
    shape = getattr(value, "shape", None)
    if isinstance(shape, tuple) and shape:
        return f"an array of shape {tuple(shape)}"
    if isinstance(value, list | tuple) and any(
        getattr(entry, "ndim", 0) for entry in value[: _SHORT.maxlist]
    ):
        return f"a {type(value).__name__} of {len(value)} that holds arrays"
    return _SHORT.repr(value)


def point_text(point: np.ndarray) -> str:
    """Write one point (d,) by its first coordinates.

    >>> point_text(np.array([0.5, -1.0]))
    '[0.5, -1.0]'
    >>> point_text(np.zeros(100))
    '[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, and 94 more]'
    """
    shown = [repr(value) for value in point[:_MOST_COORDINATES].tolist()]
    if len(point) > _MOST_COORDINATES:
        shown.append(f"and {len(point) - _MOST_COORDINATES} more")
    return f"[{', '.join(shown)}]"
