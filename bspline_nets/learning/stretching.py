"""Fit one column whose features have very different sizes, such as an infinite peak or far clusters.

Equal bins cannot resolve such a column. So the line is stretched around each narrow feature, as a logarithm
stretches it around zero, and the spline is fitted on equal bins of the stretched line. It is then written as a chain
of normal laws on the line itself, since their diffusion is exact at every scale.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from .normals import Normals
from .rows import RESOLUTION, Rows

# A feature is found from at least this many rows, and this share of them, so that chance does not make one.
_LEAST_ROWS = 24
_MOST_QUANTILES = 2**14
# A peak is as wide as the widest window around it whose mean density is within this factor of its top.
_PEAK_FALL = 3.0
# Equal bins serve while the tallest peak is at least this share of the line.
_NARROWEST_PEAK = 1 / 256
# Fewer rows are enough if the gaps on both sides are this many times their span.
_LEAST_ROWS_OF_AN_ISLAND = 5
_GAP_AT_AN_ISLAND = 20.0
_MOST_FOCI = 12
_ROWS_AT_AN_END = 8

# On the stretched line, a unit is about the distance to the nearest focus.
_TABLE_STEP = 0.01
_LATTICE_STEP = 1 / 8
_MOST_LAWS = 600
# In steps of the lattice. The sum of such laws ripples by 2 exp(-2 pi^2 0.65^2), or 0.05%.
_DEVIATION = 0.65
_SHARPENING_STEPS = 10
_LEAST_MASS = 1e-4  # of a law, in rows


class Focus(NamedTuple):
    """The place and the half-width of a narrow feature."""

    place: float
    scale: float


class Stretch(NamedTuple):
    """An increasing map of [-1, 1], as a table: the points ``places`` go to ``stretched``, which starts at 0."""

    places: np.ndarray
    stretched: np.ndarray

    @classmethod
    def around(cls, foci: list[Focus]) -> "Stretch":
        """Near one focus this is asinh((x - place) / scale). With none, nothing is stretched."""
        if not foci:
            return cls(np.array([-1.0, 1.0]), np.array([0.0, 2.0]))
        reach = math.asinh(2 / min(focus.scale for focus in foci))
        offsets = np.sinh(np.arange(-reach, reach + _TABLE_STEP, _TABLE_STEP))
        places = np.unique(np.clip([focus.place + focus.scale * offsets for focus in foci], -1, 1))
        middles = (places[1:] + places[:-1]) / 2
        slopes = np.sqrt(sum(1 / (focus.scale**2 + (middles - focus.place) ** 2) for focus in foci))
        return cls(places, np.append(0, np.cumsum(slopes * np.diff(places))))

    @property
    def length(self) -> float:
        return float(self.stretched[-1])

    @property
    def is_long(self) -> bool:
        """Whether there are so many features that `as_normals` may blur them."""
        return self.length > _MOST_LAWS * _LATTICE_STEP

    def forwards(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, self.places, self.stretched)

    def edges(self, cells: int) -> np.ndarray:
        """The points of [-1, 1] that cut the stretched line into equal cells."""
        return np.interp(np.linspace(0, self.length, cells + 1), self.stretched, self.places)


def find_foci(rows: Rows) -> tuple[list[Focus], float]:
    """The features that equal bins would miss; and the share of the stretched line that the tallest peak takes."""
    values = rows.quantiles(0, _MOST_QUANTILES)
    foci: list[Focus] = []
    while True:
        stretch = Stretch.around(foci)
        stretched = stretch.forwards(values)
        first, last = _tallest_peak(stretched)
        share = (stretched[last] - stretched[first]) / stretch.length
        feature = (first, last) if share < _NARROWEST_PEAK else _narrow_island(stretched, stretch.length)
        if feature is None or len(foci) == _MOST_FOCI:
            return foci, share
        focus = _focus(values, *feature, rows)
        if focus in foci:  # float64 resolves it no further
            return foci, share
        foci.append(focus)


def _tallest_peak(values: np.ndarray) -> tuple[int, int]:
    """The first and the last of the sorted values that belong to the tallest peak."""
    rows = min(_LEAST_ROWS, len(values) // 3)
    first = int(np.argmin(values[rows:] - values[:-rows]))
    top = rows / max(values[first + rows] - values[first], RESOLUTION)
    while 2 * rows < len(values):
        starts = np.arange(max(0, first - rows), min(first, len(values) - 2 * rows - 1) + 1)
        widths = values[starts + 2 * rows] - values[starts]
        if 2 * rows * _PEAK_FALL < top * widths.min():
            break
        first = int(starts[widths.argmin()])
        rows *= 2
    return first, first + rows


def _narrow_island(values: np.ndarray, length: float) -> tuple[int, int] | None:
    """The first and the last sorted value of a narrow cluster between wide gaps. It may be too small for a peak."""
    gaps = np.concatenate([[np.inf], np.diff(values), [np.inf]])
    starts = np.sort(np.argsort(gaps)[-_MOST_FOCI:])
    for first, following in pairwise(starts.tolist()):
        span = values[following - 1] - values[first]
        is_alone = _GAP_AT_AN_ISLAND * span < min(gaps[first], gaps[following])
        if following - first >= _LEAST_ROWS_OF_AN_ISLAND and is_alone and span < _NARROWEST_PEAK * length:
            return first, following - 1
    return None


def _focus(values: np.ndarray, first: int, last: int, rows: Rows) -> Focus:
    """A peak next to an end of the line has its focus at that end, which keeps the normal laws inside."""
    place = (values[first] + values[last]) / 2
    scale = (values[last] - values[first]) / 2
    end = math.copysign(1, place)
    if abs(end - place) < 2 * scale:
        place = end
        rank = min(_ROWS_AT_AN_END, last - first)
        scale = abs(end - values[rank if end < 0 else -1 - rank])
    rounding = rows.rounding[0]
    if rounding is not None:
        scale = max(scale, rounding[np.abs(rows.points[:, 0] - place).argmin()])
    return Focus(float(place), max(float(scale), RESOLUTION))


def as_normals(masses: np.ndarray, stretch: Stretch, count: float) -> Normals:
    """Evenly spaced laws on the stretched line, which together have these masses in its equal bins."""
    laws = min(_MOST_LAWS, math.ceil(stretch.length / _LATTICE_STEP))
    halves = stretch.edges(2 * laws)
    means = halves[1::2]
    deviations = np.maximum(_DEVIATION * np.diff(halves[::2]), RESOLUTION / _MOST_LAWS)

    # Each law's share in each half cell, and the steps of expectation maximisation that undo the laws' own blur.
    below = np.interp(
        np.linspace(0, len(masses), 2 * laws + 1), np.arange(len(masses) + 1), np.append(0, masses.cumsum())
    )
    wanted = np.diff(below)
    design = np.diff(special.ndtr((halves[:, None] - means) / deviations), axis=0)
    design /= design.sum(axis=0)
    weights = np.diff(below[::2])
    for _ in range(_SHARPENING_STEPS):
        weights = weights * (wanted / np.maximum(design @ weights, np.finfo(float).tiny) @ design)
    kept = weights > _LEAST_MASS / count
    return Normals(weights[kept] / weights[kept].sum(), means[kept, None], deviations[kept, None, None] ** 2)
