"""The picture of a density, with a sampler's draws over it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..diffusion.density import checked_diffuse
from ..diffusion.scales import Scales
from ..diffusion.schedule import as_schedule
from ..diffusion.times import ScheduleLike
from ..scores.comparison import DensityLike, Law
from ..support.arguments import finite_points, real
from .scene import Plane, Scene, on_slice, range_of

_CURVE_POINTS = 2000
_MOST_BARS = 200

# A marginal has no closed form, so it is a histogram of exact draws, which are made in batches.
_MARGINAL_DRAWS = 10**6
_MOST_MARGINAL_VALUES = 10**7  # draws times dimensions
_BATCHES = 10
_DRAWS_PER_BIN = 40

_MOST_DOTS = 3000  # more would hide the density
_DOT_AREA = 3  # in square points
_POINTS_COLOUR = "C1"


def density(
    ax: Axes,
    density: DensityLike,
    points: ArrayLike | None = None,
    t: float = 0,
    schedule: ScheduleLike = None,
    *,
    coordinates: Sequence[int] | None = None,
) -> None:
    """Draw a density, and any points that should follow it.

    On a line it is a curve over the points' histogram, and in the plane a map under the points. In more dimensions the
    map is the marginal of two coordinates, or of the first two axes of a rotated density or a subspace.

    Parameters
    ----------
    ax
        The Axes to draw on.
    density
        Any density, or a fitted model.
    points
        Of shape (n, d), or (n,) on a line. At most 3,000 are shown as dots. Those that lie outside the picture are
        counted in its title or legend.
    t, schedule
        The time of the law p_t that is drawn, and its schedule.
    coordinates
        The indices of two coordinates, counted from 0, such as the ``where`` of a pair that `sample_errors` found.

    Raises
    ------
    ValueError
        If a point is not finite or has the wrong dimension, or if the time, the schedule or the coordinates are
        invalid.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import toy
    >>> moons = toy("two moons")
    >>> density(Figure().subplots(), moons, moons.sample(500, rng=0))
    """
    law = Law.of(density)
    d = law.density.d
    x = None if points is None else finite_points(points, d)
    scales = as_schedule(schedule).scales([real("t", t)])
    scene = Scene(law, d, law.frame)
    notes = [f"t = {t:g}"] if t else []
    if d == 1:
        _draw_curve(ax, law, range_of(scene.diffused(scales)), scales, x)
        ax.set(xlabel="x", ylabel="density", title=", ".join(notes))
        return

    plane = scene.plane(scales, coordinates)
    has_map = plane.holds_all and law.density.support_dimension == 2
    columns, rows, values = (
        _map(law, plane, scales, scene.pixels_across()) if has_map else _marginal(law, plane, scales)
    )
    mesh = ax.pcolormesh(columns, rows, values, cmap="Blues", vmin=0, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label="density" if has_map else "marginal density")
    if x is not None:
        places = x @ plane.axes
        shown = np.random.default_rng(0).permutation(places)[:_MOST_DOTS]
        notes.append(_points_label(places, plane.ranges))
        ax.scatter(shown[:, 0], shown[:, 1], s=_DOT_AREA, color=_POINTS_COLOUR, linewidths=0, rasterized=True)
    plane.label(ax, ", ".join(notes))


def _draw_curve(ax: Axes, law: Law, ends: np.ndarray, scales: Scales, x: np.ndarray | None) -> None:
    """Draw a law on a line. The bars hold the points' true shares, so that those outside the picture are missed."""
    if x is not None:
        counts, edges = np.histogram(x, min(_MOST_BARS, int(np.sqrt(len(x)))), range=tuple(ends))
        heights = counts / len(x) / np.diff(edges)
        ax.stairs(
            heights, edges, fill=True, color=_POINTS_COLOUR, alpha=0.6, label=_points_label(x, ends[None])
        )
    places = np.linspace(ends[0], ends[1], _CURVE_POINTS)
    ax.plot(places, np.exp(_log_p(law, places[:, None], scales)), label="density")
    ax.set(xlim=ends, ylim=(0, None))
    if x is not None:
        ax.legend()


def _log_p(law: Law, x: np.ndarray, scales: Scales) -> np.ndarray:
    """Evaluate the log density in the data's units."""
    log_p, _ = checked_diffuse(law.density, law.from_data(x), scales)
    return log_p - (law.frame.log_volume if law.frame else 0)


def _map(law: Law, plane: Plane, scales: Scales, across: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evaluate a law that lies in the plane."""
    columns, rows, x = plane.grid(across)
    if law.density.d == 2:
        p = np.exp(_log_p(law, x, scales))
    elif scales.sigma.any():
        p = on_slice(_log_p(law, x, scales), plane)
    else:
        p = on_slice(law.density.logpdf_along_support(law.from_data(x)), plane)
    return columns, rows, p.reshape(across, across)


def _marginal(law: Law, plane: Plane, scales: Scales) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate the law of the projection on the plane. Return the bins' edges along each axis, and its density."""
    batch = max(1, min(_MARGINAL_DRAWS, _MOST_MARGINAL_VALUES // law.density.d) // _BATCHES)
    rng = np.random.default_rng(1)
    places = np.vstack(
        [law.to_data(law.density.draw_diffused(batch, scales, rng)) @ plane.axes for _ in range(_BATCHES)]
    )
    # An odd number keeps a line in the middle within one row.
    bins = int(np.sqrt(len(places) / _DRAWS_PER_BIN)) | 1
    counts, columns, rows = np.histogram2d(places[:, 0], places[:, 1], bins, range=plane.ranges)
    return columns, rows, counts.T * bins**2 / (len(places) * plane.area)


def _points_label(places: np.ndarray, ranges: np.ndarray) -> str:
    """Count the points, and those that the picture cannot show."""
    outside = np.count_nonzero(((places < ranges[:, 0]) | (places > ranges[:, 1])).any(axis=1))
    return f"{len(places):,} points" + (f", {outside:,} outside" if outside else "")
