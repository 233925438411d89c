"""Where and when to look at a law. A picture takes its place, its scale and its times from exact draws."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..diffusion.frame import Frame
from ..diffusion.parts import parts_of
from ..diffusion.scales import Scales
from ..scores.adapter import Score
from ..scores.comparison import Law
from ..splines.basis import grid_points
from ..support.arguments import integer
from ..support.messages import brief

_DRAWS = 4096
_LEFT_OUT = 1e-3  # the share of the draws that may lie past each end of a range
_MARGIN = 0.1  # of a range, on each side

# The noise tau of the default times, in deviations of the law.
_USUAL_NOISE = 1 / 4
_LEAST_NOISE = 1 / 100
_MOST_NOISE = 10
# Of the last time; it serves a schedule that is noisier than the least noise from its start.
_EARLIEST_SHARE = 1e-4

_MOST_ASPECT = 4  # a more slender picture is stretched to a square
_THINNEST = 1 / 3  # the picture of a line is at least this high, beside its width
MOST_PIXELS = 300**2
_MOST_PIXEL_VALUES = 10**6  # pixels times dimensions
_FEWEST_ACROSS = 10


class Plane(NamedTuple):
    """A rectangle in the data's space, whose points are ``origin + place @ axes.T``.

    Attributes
    ----------
    origin, axes
        Of shapes (d,) and (d, 2). The axes are orthonormal, and the origin is across both.
    ranges
        The ends (2, 2) of the places along each axis.
    labels
        The axes' names.
    holds_all
        Whether all of the law's mass lies in the plane before noise is added.
    """

    origin: np.ndarray
    axes: np.ndarray
    ranges: np.ndarray
    labels: Sequence[str]
    holds_all: bool

    @property
    def is_slender(self) -> bool:
        """Whether one range is so much longer that the two axes cannot share a scale."""
        lengths = np.ptp(self.ranges, axis=1)
        return bool(lengths.max() > _MOST_ASPECT * lengths.min())

    @property
    def area(self) -> float:
        """The rectangle's area."""
        return float(np.ptp(self.ranges, axis=1).prod())

    def grid(self, across: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the places along each axis, and all the points (across^2, d), one row of the picture after another."""
        columns, rows = np.linspace(self.ranges[:, 0], self.ranges[:, 1], across, axis=1)
        places = grid_points([rows, columns])[:, ::-1]
        return columns, rows, self.origin + places @ self.axes.T

    def label(self, ax: Axes, title: str) -> None:
        """Name the picture and its axes, and give it its shape."""
        ax.set(xlabel=self.labels[0], ylabel=self.labels[1], title=title)
        ax.set(xlim=self.ranges[0], ylim=self.ranges[1])
        if self.is_slender:
            ax.set_box_aspect(1)
        else:
            ax.set_aspect("equal")


class Scene:
    """Exact draws of a law, from which its pictures are laid out. Without a law, the data is taken to fill the cube.

    Attributes
    ----------
    d
        The dimension.
    draws, noise
        Points (n, d) of the law, in the coordinates in which its noise is added, and a standard normal one for each.
    frame
        The way from the data's units to those coordinates.
    """

    def __init__(self, law: Law | None, d: int, frame: Frame | None) -> None:
        rng = np.random.default_rng(0)
        self._density = law.density if law else None
        self._support_dimension = law.density.support_dimension if law else d
        self.d = d
        self.draws = law.density.sample(_DRAWS, rng=rng) if law else rng.uniform(-1, 1, (_DRAWS, d))
        self.noise = rng.standard_normal(self.draws.shape)
        self.frame = frame or Frame(np.eye(d), np.zeros(d), np.ones(d))
        self._log_deviation = math.log(self.draws.var(axis=0).sum() / self._support_dimension or 1) / 2

    def diffused(self, scales: Scales) -> np.ndarray:
        """Return the draws at one noise, in the data's units."""
        return self.frame.from_cube(scales.m * self.draws + scales.sigma * self.noise)

    def pixels_across(self, affordable: int = MOST_PIXELS) -> int:
        """Choose the number of points along each side of a picture."""
        return max(_FEWEST_ACROSS, math.isqrt(min(affordable, MOST_PIXELS, _MOST_PIXEL_VALUES // self.d)))

    def usual_time(self, score: Score) -> float:
        """Choose a time at which the law is blurred a little. It has two digits, unless the score's range ends it."""
        t = score.schedule.time_of(self._log_deviation + math.log(_USUAL_NOISE))
        return float(np.clip(float(f"{t:.2g}"), score.t_min or 0, score.t_max or score.schedule.t_max))

    def time_range(self, score: Score) -> tuple[float, float]:
        """Return the score's own times, or else times from a sharp law to pure noise or the schedule's end."""
        schedule = score.schedule
        t_max = score.t_max
        if t_max is None:
            t_max = schedule.t_max
        if t_max == math.inf:
            t_max = max(schedule.time_of(self._log_deviation + math.log(_MOST_NOISE)), 2 * (score.t_min or 0))
        t_min = score.t_min
        if t_min is None:
            t_min = schedule.time_of(self._log_deviation + math.log(_LEAST_NOISE))
            t_min = t_min if 0 < t_min < t_max / 2 else _EARLIEST_SHARE * t_max
        return score._replace(t_min=t_min, t_max=t_max).time_range()

    def plane(self, scales: Scales, coordinates: Sequence[int] | None) -> Plane:
        """Choose the rectangle that shows the law at one noise. It passes through one of the draws."""
        own_axes = self._own_axes() if coordinates is None and self.d > 2 else None
        if own_axes is None:
            chosen = _checked_coordinates(coordinates, self.d)
            axes = np.eye(self.d)[:, chosen]
            labels = [f"x{index + 1}" for index in chosen]
        else:
            axes = own_axes
            labels = ["own axis 1", "own axis 2" if self._support_dimension > 1 else "across"]
        holds_all = self.d == 2 or (own_axes is not None and self._support_dimension <= 2)

        points = self.diffused(scales)
        ranges = np.array([range_of(column) for column in (points @ axes).T])
        if self._support_dimension == 1:
            shortfalls = np.maximum(_THINNEST * np.ptp(ranges, axis=1).max() - np.ptp(ranges, axis=1), 0)
            ranges += np.outer(shortfalls, [-1 / 2, 1 / 2])

        if self._density is None:
            through = self.frame.from_cube(np.zeros(self.d))
        else:
            through = self.frame.from_cube(scales.m * self.draws[0]) if holds_all else points[0]
        return Plane(through - axes @ (axes.T @ through), axes, ranges, labels, holds_all)

    def _own_axes(self) -> np.ndarray | None:
        """Find the first two axes of a law that was rotated or put on a subspace. Any other has none."""
        A = parts_of(self._density).A if self._density else None
        if A is None and self._support_dimension < self.d:
            A = np.linalg.svd(self.draws - self.draws.mean(axis=0), full_matrices=False).Vh.T
        if A is None:
            return None
        if A.shape[1] == 1:
            A = np.column_stack([A, np.linalg.svd(A).U[:, 1]])
        return self.frame.rotation @ A[:, :2]


def range_of(values: np.ndarray) -> np.ndarray:
    """Find the ends (2,) of an interval that holds nearly all of the values, with a margin."""
    ends = np.quantile(values, [_LEFT_OUT, 1 - _LEFT_OUT])
    return ends + _MARGIN * np.ptp(ends) * np.array([-1, 1])


def on_slice(log_p: np.ndarray, plane: Plane) -> np.ndarray:
    """Scale a density on the plane's grid so that it has mass 1 there. In many dimensions it would underflow."""
    p = np.exp(log_p - log_p.max())
    return p / (p.mean() * plane.area)


def _checked_coordinates(coordinates: Sequence[int] | None, d: int) -> list[int]:
    if coordinates is None:
        return [0, 1]
    if np.shape(coordinates) != (2,) or coordinates[0] == coordinates[1]:
        raise ValueError(
            f"coordinates must be two different indices, such as (0, 1), not {brief(coordinates)}"
        )
    return [integer("a coordinate's index", index, 0, d - 1) for index in coordinates]
