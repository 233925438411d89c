"""A batch of cells, and what is found for each."""

from typing import NamedTuple

import numpy as np

MOST_CASES = 6  # A cell may assume so many at once. It is a choice.
NO_NODE = -1


class Cells(NamedTuple):
    """Boxes, each within a patch, and what is assumed on each.

    Attributes
    ----------
    lo, hi
        The corners, each (n, d).
    patch
        The number of each cell's patch.
    case_nodes, case_ranges
        Of shapes (n, MOST_CASES) and (n, MOST_CASES, 2). The cell stands only for its points at which these nodes lie
        in these ranges. An unused place has NO_NODE.
    """

    lo: np.ndarray
    hi: np.ndarray
    patch: np.ndarray
    case_nodes: np.ndarray
    case_ranges: np.ndarray


class Verdicts(NamedTuple):
    """What was found for each cell. Only ``bound`` is proved; the rest guides the search.

    Attributes
    ----------
    bound
        No output's magnitude is larger.
    floor, blur, teeth
        Estimates of what no division would remove from the bound, of its rounding, and of the part that the squares'
        teeth add.
    axis, node, place
        Divide along this axis, or if it is -1 into cases of this node. The two floats (n, 2) enclose the place.
    is_stale
        Whether the parts need patches of their own.
    """

    bound: np.ndarray
    floor: np.ndarray
    blur: np.ndarray
    teeth: np.ndarray
    axis: np.ndarray
    node: np.ndarray
    place: np.ndarray
    is_stale: np.ndarray
