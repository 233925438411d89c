"""Normal tails that give every point a finite log-density, and cost the data next to nothing."""

import numpy as np

from .normals import Normals
from .rows import RESOLUTION, Rows

# The far tail has the data's own mean and correlations. Its weight falls as 1 / n^2, so that it blurs no cluster.
_FAR_WIDTH = 2.0
_FAR_WEIGHT = 10.0
# Beyond it, each law is ten times as wide and has a thousandth of the weight, as if the density fell like x^-4.
# A new record of heavy-tailed data then costs tens or hundreds of nats, where a normal tail would make it millions.
_REMOTE_WIDTHS = np.array([1e1, 1e2, 1e3])

# One row in n + 1 lands past the last one. These widths are in gaps between the last rows, with the rows they hold.
_NEAR_WIDTHS = np.array([2.0, 8.0])
_NEAR_ROWS = np.array([0.3, 0.1])
_LAST_ROWS = 5


def far_tail(points: np.ndarray, weights: np.ndarray, count: float) -> Normals:
    """One wide law over all the data. The points stand for ``count`` rows."""
    return Normals.of_rows(points, weights).widened(_FAR_WIDTH).times(_FAR_WEIGHT / count**2)


def remote_tails(far: Normals, rows: Rows) -> Normals:
    """Ever wider laws around the far tail. Along an axis with two stated ends they stay within the cube's width."""
    bounded = np.isfinite(rows.limits).all(axis=1)
    deviations = far.deviations * np.where(bounded, 1, _REMOTE_WIDTHS[:, None])
    means = np.repeat(far.means, len(deviations), axis=0)
    return Normals(far.weights * _REMOTE_WIDTHS**-3, means, deviations[:, None] ** 2 * np.eye(rows.d))


def near_tail(rows: Rows, axis: int, side: int) -> Normals:
    """Laws just past the last rows along an axis, at its lower (side 0) or its upper end (side 1)."""
    outwards = 2 * side - 1
    depth = -outwards * rows.points[:, axis]
    last = np.argpartition(depth, _LAST_ROWS)[:_LAST_ROWS]
    points = rows.points[last]
    gap = np.ptp(depth[last]) / (_LAST_ROWS - 1)
    rounding = rows.rounding[axis]
    if rounding is not None:  # the next value is a whole step away, however many rows share the last
        gap = max(gap, rounding[last].max() / _NEAR_WIDTHS[-1])

    # Along the other axes a tail follows the last rows.
    means = np.tile(points.mean(axis=0), (len(_NEAR_WIDTHS), 1))
    deviations = np.tile(_FAR_WIDTH * points.std(axis=0), (len(_NEAR_WIDTHS), 1))
    means[:, axis] = outwards
    deviations[:, axis] = gap * _NEAR_WIDTHS
    variances = np.maximum(deviations, RESOLUTION) ** 2
    return Normals(_NEAR_ROWS / (rows.count + 1), means, variances[:, None] * np.eye(rows.d))
