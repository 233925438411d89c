"""Make a network point back to the data from far away, where its sum of products was not fitted.

Along each axis, two *walls* enclose the mass at each time. Past a wall, a steep term drives that axis's output to
its cut.
"""

import math
from itertools import pairwise

import numpy as np

from ....network.parts import part
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import table
from .coordinates import Coordinates

# A wall has a knot for each such factor in the time. With more, it would hug the mass more closely.
_TIME_RATIO = 3


@part("walls")
def past_walls(
    y: Expression, t: Expression, coordinates: Coordinates, box: np.ndarray, deviations: float
) -> Expression:
    """Build, for each axis, the signed distance past its walls, in widths of the least noise.

    The walls lie at least so many deviations of the noise outside the data's box (d, 2).
    """
    process = coordinates.process
    count = math.ceil(math.log(process.t_max / process.t_min, _TIME_RATIO)) + 1
    knots = np.geomspace(process.t_min, process.t_max, count)
    times = np.union1d(process.sampled_times(), knots)
    outwards = coordinates.extent(box, deviations, times) * [-1, 1]

    # A wall's value at a knot covers both pieces beside it.
    pieces = [outwards[(start <= times) & (times <= end)].max(axis=0) for start, end in pairwise(knots)]
    at_knots = np.maximum([pieces[0], *pieces], [*pieces, pieces[-1]])
    walls = table(t, knots, at_knots.reshape(count, -1)).reshape(-1, 2)

    scales = process.scales(times)
    least_noise = (scales.sigma / coordinates.stretch(scales)).min()
    return ((y - walls[:, 1]).relu() - (-y - walls[:, 0]).relu()) / least_noise
