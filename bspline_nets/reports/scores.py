"""Pictures of a score and of its error. Each function draws on the Axes that it is given.

Both show sigma_t times their subject, which keeps to one scale at all times. In one dimension the picture runs over
(x, t). Otherwise it runs over a plane at one time. `scene` chooses the places and the times.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize

from ..diffusion.density import checked_diffuse
from ..scores.adapter import Score, ScoreLike
from ..scores.comparison import DensityLike, Law, paired
from ..scores.conversion import error_weight
from ..support.arguments import integer, real
from .networks import affordable_points
from .scene import MOST_PIXELS, Plane, Scene, on_slice, range_of

_MOST_TIMES = 150
_LINE_WIDENING = 1.25  # of the data's range, to show the score outside it; the cube then reaches to 1.5
_MOST_SHRINKING = 4  # if p_t gets narrower than p_0 by more, the axis follows p_t
_NORMAL_REACH = 3.5  # deviations

# Sigma times a score is a mean of standard normal noise, so these ranges hold nearly all of it.
_SIGNED_RANGE = 2
_LENGTH_RANGE = 3
# These colours all stay light enough for the dark arrows to show.
_LENGTH_COLOURS = LinearSegmentedColormap.from_list("length", ["ivory", "gold", "darkorange"])
_ARROWS_ACROSS = 16
_ARROW_SCALE = 28  # arrows' lengths in the picture's width
_ZERO_LENGTH = 1e-9

_ERROR_RANGE = 1e3  # the colours cover this factor below the largest error
_ROUNDING = 1e-15


class _Field(NamedTuple):
    """Values (rows, columns, k) on a grid, and its plane if d > 1."""

    columns: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    plane: Plane | None = None


def score(
    ax: Axes,
    given: ScoreLike,
    d: int = 1,
    t: float | None = None,
    *,
    density: DensityLike | None = None,
    coordinates: Sequence[int] | None = None,
    **known: Any,
) -> None:
    """Draw sigma_t times a score: its value in one dimension, and otherwise its length and direction within a plane.

    A network of another quantity is converted to the score.

    Parameters
    ----------
    ax
        The Axes to draw on.
    given
        A density, a fitted model, a score network, a torch module or a callable ``score(x, t)``.
    d
        The dimension, if neither the score nor ``density`` tells it.
    t
        The time, if d > 1. By default the noise is a quarter of the data's deviation.
    density
        The law whose place and scale the picture takes. By default it is the score's own, or else the cube.
    coordinates
        The indices of the plane's two coordinates, counted from 0. By default they are the first two, or the first two
        axes of a rotated density or a subspace. The other coordinates are those of one exact draw.
    **known
        Any of ``schedule``, ``t_min`` and ``t_max``. By default the times are a network's own, or else run from a sharp
        law to pure noise.

    Raises
    ------
    ValueError
        If the score returns the wrong shape, or if a time, the schedule or the coordinates are invalid.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import toy
    >>> score(Figure().subplots(), toy("ring"), schedule="flow")
    """
    if density is None:
        own = Score.of(given, **known, any_units=True)
        law = Law(own.exact.density, own.frame, own.exact.density) if own.exact else None
    else:
        own, law = paired(given, density, **known)
    scene = Scene(law, own.d or integer("d", d, 1), own.frame)

    def scaled_score(z: np.ndarray, t: float) -> np.ndarray:
        return own.schedule.noise_scale(t) * own(z, t)

    columns, rows, values, plane = _field(ax, own, scene, t, coordinates, scaled_score)
    if plane is None:
        colours = Normalize(-_SIGNED_RANGE, _SIGNED_RANGE)
        signed = values[..., 0] * scene.frame.rotation.item()
        mesh = ax.pcolormesh(columns, rows, signed, cmap="RdBu_r", norm=colours, rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, extend="both", label=r"$\sigma_t$ score")
        return

    # A model's score lives on its cube. There the plane has other axes, and from there a step is stretched.
    to_data = scene.frame.rotation * scene.frame.half_width
    axes_on_cube = np.linalg.qr(np.linalg.solve(to_data, plane.axes)).Q
    length = np.linalg.norm(values @ axes_on_cube, axis=-1)
    mesh = ax.pcolormesh(
        columns, rows, length, cmap=_LENGTH_COLOURS, norm=Normalize(0, _LENGTH_RANGE), rasterized=True
    )
    _draw_arrows(ax, _Field(columns, rows, values @ (to_data.T @ plane.axes)), plane)
    ax.figure.colorbar(mesh, ax=ax, extend="max", label=r"$\sigma_t$ |score|")


def score_error(
    ax: Axes,
    given: ScoreLike,
    density: DensityLike,
    t: float | None = None,
    *,
    coordinates: Sequence[int] | None = None,
    **known: Any,
) -> None:
    """Draw a score's distance from a density's own, times sigma_t sqrt(p_t), as the error bound weighs it.

    A network of another quantity is compared in that quantity, and without the factor sigma_t, as its bound is.
    Past two dimensions the distance is that of the whole vectors, and p_t is scaled to mass 1 within the plane.

    Parameters
    ----------
    ax
        The Axes to draw on.
    given
        A density, a fitted model, a score network, a torch module or a callable ``score(x, t)``.
    density
        The density or the fitted model whose score is the exact one.
    t, coordinates, **known
        As for `score`.

    Raises
    ------
    ValueError
        As for `score`, and if the score and the density cannot be compared.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from bspline_nets import GaussianMixture
    >>> score_error(Figure().subplots(), lambda x, t: -x, GaussianMixture([1], [0.1]))
    """
    own, law = paired(given, density, **known)
    scene = Scene(law, law.density.d, law.frame)

    def distance_and_log_p(z: np.ndarray, t: float) -> np.ndarray:
        scales = own.schedule.scales([t])
        log_p, true = checked_diffuse(law.judge, z, scales)
        if own.quantity != "score":
            true = law.judge.predict(z, t, own.schedule, own.quantity)
        distance = np.linalg.norm(own.predict(z, t, own.quantity) - true, axis=1)
        return np.column_stack([error_weight(own.quantity, scales.sigma) * distance, log_p])

    columns, rows, values, plane = _field(ax, own, scene, t, coordinates, distance_and_log_p)
    distance, log_p = np.moveaxis(values, -1, 0)
    error = distance * np.sqrt(on_slice(log_p, plane) if plane and scene.d > 2 else np.exp(log_p))
    top = np.max(error, where=np.isfinite(error), initial=_ROUNDING)
    bottom = top / _ERROR_RANGE
    mesh = ax.pcolormesh(
        columns, rows, np.maximum(error, bottom), cmap="magma", norm=LogNorm(bottom, top), rasterized=True
    )
    label = r"$\sigma_t \sqrt{p_t}$ |error|"
    if own.quantity != "score":
        label = rf"$\sqrt{{p_t}}$ |error of {own.quantity}|"
    ax.figure.colorbar(mesh, ax=ax, extend="min", label=label)


def _field(
    ax: Axes,
    own: Score,
    scene: Scene,
    t: float | None,
    coordinates: Sequence[int] | None,
    f: Callable[[np.ndarray, float], np.ndarray],
) -> _Field:
    """Evaluate f on the picture's grid, in the score's coordinates, and label the axes to match."""
    across = scene.pixels_across(affordable_points(own.network, MOST_PIXELS))
    if scene.d == 1:
        times = np.geomspace(*scene.time_range(own), min(across, _MOST_TIMES))
        places, label, points = _line_at_each_time(scene, own, times, across)
        ax.set(xlabel=label, ylabel="t", yscale="log")
        return _Field(places, times, np.array([f(z[:, None], t) for z, t in zip(points, times, strict=True)]))

    t = scene.usual_time(own) if t is None else real("t", t)
    plane = scene.plane(own.schedule.scales([t]), coordinates)
    plane.label(ax, f"t = {t:g}" if plane.holds_all else f"t = {t:g}, a slice of d = {scene.d}")
    columns, rows, x = plane.grid(across)
    return _Field(columns, rows, f(scene.frame.to_cube(x), t).reshape(across, across, -1), plane)


def _line_at_each_time(
    scene: Scene, own: Score, times: np.ndarray, across: int
) -> tuple[np.ndarray, str, np.ndarray]:
    """Choose the horizontal axis: its places, its name, and its points (times, across) in the score's coordinates.

    It is x itself if p_t stays about where p_0 is. Otherwise it moves and grows with p_t.
    """
    data = scene.draws[:, 0]
    m, sigma, _ = own.schedule.scales(times)
    means = m * data.mean()
    deviations = np.hypot(m * data.std(), sigma)
    ends = range_of(data)
    middle = ends.mean()
    reach = _LINE_WIDENING * np.ptp(ends) / 2

    stays = (
        np.all(abs(means - middle) + deviations <= reach) and _MOST_SHRINKING * deviations.min() >= data.std()
    )
    if stays:
        z = np.linspace(middle - reach, middle + reach, across)
        return scene.frame.from_cube(z[:, None])[:, 0], "x", np.tile(z, (len(times), 1))
    lo, hi = (ends - data.mean()) / (data.std() or 1)
    standard = np.linspace(min(lo, -_NORMAL_REACH), max(hi, _NORMAL_REACH), across)
    points = means[:, None] + np.outer(deviations, standard)
    return standard * scene.frame.rotation.item(), "x, in deviations from the mean of $p_t$", points


def _draw_arrows(ax: Axes, steps: _Field, plane: Plane) -> None:
    """Draw the directions of steps (rows, columns, 2) at some of the grid's points, as they lie on the page."""
    some = slice(None, None, max(1, len(steps.rows) // _ARROWS_ACROSS))
    lengths = np.ptp(plane.ranges, axis=1)
    arrows = steps.values[some, some] * (lengths.max() / lengths if plane.is_slender else 1)
    sizes = np.linalg.norm(arrows, axis=-1, keepdims=True)
    arrows = np.divide(arrows, sizes, out=np.zeros_like(arrows), where=sizes > _ZERO_LENGTH * sizes.max())
    ax.quiver(
        steps.columns[some],
        steps.rows[some],
        arrows[..., 0],
        arrows[..., 1],
        color="0.25",
        scale=_ARROW_SCALE,
        pivot="mid",
    )
