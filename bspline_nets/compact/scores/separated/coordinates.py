"""Coordinates y in which a density's features stand still.

A feature at x_0 is found at m x_0. If it travels many widths of the noise, it draws a thin slanted line through the
plane of (x, t), which is no short sum of products. So data that lies far from 0 is centred, and wide data is also
scaled back as it shrinks:

    y = (x - m centre) / r,    where r = sqrt(m^2 + (sigma / radius)^2).

Each step costs an accurate function of t, and the second a product too. Data near the cube has y = x.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....diffusion.scales import Scales
from ....diffusion.schedule import Schedule
from ....network.float32 import DType
from ....network.parts import part
from ...algebra.arithmetic import multiply
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp
from ..clock import schedule_fit
from .outline import Outline

# A step is taken if it spares the data a way of more than this many widths of the noise. It is tuned.
_LONGEST_WAY = 5.0
_SAMPLES = 200  # So many times, evenly spaced in log t, give the extremes of a function of time.


class Process(NamedTuple):
    """A schedule, and the first and the last time to serve."""

    schedule: Schedule
    t_min: float
    t_max: float

    def sampled_times(self, count: int = _SAMPLES) -> np.ndarray:
        """List this many times that are evenly spaced in log t, and those evenly spaced in t where they lie closer."""
        geometric = np.geomspace(self.t_min, self.t_max, count)
        even = np.linspace(self.t_min, self.t_max, count)
        step = even[1] - even[0]
        early = geometric[:-1][np.diff(geometric) < step]
        return np.unique(
            np.concatenate([even[:1], early, even[even > early.max(initial=0) + step / 2], even[-1:]])
        )

    def scales(self, t: np.ndarray) -> Scales:
        """Compute m and sigma, at the nearest times that are served."""
        return self.schedule.scales(np.clip(t, self.t_min, self.t_max))

    def fit(
        self,
        f: Callable[[np.ndarray], np.ndarray],
        t: Expression,
        tolerance: Callable[[np.ndarray], np.ndarray],
    ) -> Expression:
        """Build a function of the time, to within a tolerance that depends on the time."""
        return schedule_fit(self.schedule, f, t, tolerance, (self.t_min, self.t_max))


class Coordinates(NamedTuple):
    """The map from x to y. The centre (d,) is 0 if the data is not centred, and the radius None if it is not scaled."""

    process: Process
    centre: np.ndarray
    radius: float | None
    error: float

    @classmethod
    def of(cls, process: Process, outline: Outline, error: float, dtype: DType) -> Coordinates:
        """Choose the steps that a density needs. Each may be off by ``error`` widths of the noise."""
        scales = process.scales(process.sampled_times())
        way_per_unit = (abs(scales.fall) / scales.sigma).max()
        if abs(outline.features).max() * way_per_unit <= _LONGEST_WAY:
            return cls(process, np.zeros(len(outline.box)), None, error)

        centre = outline.features.mean(axis=1).astype(dtype).astype(float)
        radius = float(abs(outline.box - centre[:, None]).max())
        is_wide = np.ptp(outline.features, axis=1).max() / 2 * way_per_unit > _LONGEST_WAY
        # If the product would round by too much, a sum of higher rank may still do without it.
        is_accurate = radius * np.finfo(dtype).eps <= error * scales.sigma.min()
        return cls(process, centre, radius if is_wide and is_accurate else None, error)

    def stretch(self, scales: Scales) -> np.ndarray:
        """Give r."""
        return (
            np.ones_like(scales.m) if self.radius is None else np.hypot(scales.m, scales.sigma / self.radius)
        )

    def to_x(self, y: np.ndarray, scales: Scales) -> np.ndarray:
        """Convert points (n, d), with one time for all or one for each."""
        return scales.m[:, None] * self.centre + self.stretch(scales)[:, None] * y

    def to_y(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Undo `to_x`."""
        return (x - scales.m[:, None] * self.centre) / self.stretch(scales)[:, None]

    def extent(self, box: np.ndarray, deviations: float, t: np.ndarray) -> np.ndarray:
        """Find the box in y, (n, d, 2), that lies so many deviations of the noise around the data's, at each time."""
        scales = self.process.scales(t)
        noise = deviations * scales.sigma[:, None]
        lo, hi = (scales.m[:, None] * end for end in box.T)
        return np.stack([self.to_y(lo - noise, scales), self.to_y(hi + noise, scales)], axis=-1)

    @part("coordinates")
    def wired(self, x: Expression, t: Expression, reach: float) -> Expression:
        """Build y where no entry passes the reach."""
        error = self.error
        scales_of = self.process.scales
        if self.centre.any():
            length = abs(self.centre).max()
            # This is x - centre + (1 - m) centre, which keeps its digits while the noise is small.
            fall = self.process.fit(
                lambda t: scales_of(t).fall, t, lambda t: error * scales_of(t).sigma / length
            )
            x = (x - self.centre).relu() - (self.centre - x).relu() + fall.hold() * self.centre
        if self.radius is None:
            return x

        def inverse(t: np.ndarray) -> np.ndarray:
            return 1 / self.stretch(scales_of(t))

        def noise(t: np.ndarray) -> np.ndarray:
            return scales_of(t).sigma * inverse(t)

        times = self.process.sampled_times()
        factor = self.process.fit(inverse, t, lambda t: error * noise(t) / reach * inverse(t)).hold()
        farthest = reach / inverse(times).min()
        return multiply(clamp(x, -farthest, farthest), factor, error * noise(times).min())
