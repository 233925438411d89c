"""How far a set of points is from a density, in any dimension.

The total variation (TV) between two laws is at least that between their masses in any cells. No one set of cells shows
every fault, so several are tried, and the largest distance counts. The density's own masses are those of many exact
draws, which are called the true points here.

Even right points score above 0, by chance. So as many exact draws go through the same steps, which gives the floor.
`findings` adds the distances that say where a fault lies, and whether chance explains it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..costs import limits
from ..scores.comparison import DensityLike, Law
from ..splines.basis import distinct
from ..support.arguments import finite_points, real
from .findings import Examiner
from .partitions import (
    Distance,
    Tree,
    band_distance,
    cell_masses,
    cell_means,
    total_variation,
)
from .sample_report import Binned, SampleErrors
from .transport import MOST_TRANSPORTED, Slices, wasserstein
from .views import View, Viewer, Views

# What is refused. The three thresholds are choices.
_FEWEST_POINTS = 30
_BLIND = 0.9  # from this floor on, cubic cells tell nothing
_NEARLY_ALL = 0.99  # neither does one cell with this much of the mass
_LARGEST = 1e100  # squares must not overflow

# How many points are used. These are choices too, which trade noise in the result for time and memory.
_TRUE_PER_POINT = 50
_LEAST_TRUE_PER_POINT = 2
_MOST_TRUE_VALUES = 5 * 10**6  # coordinates, unless that leaves fewer than the line above
_TRUE_POINTS = 10**4, 10**6  # the least and the most in any case
_MOST_SHAPING = 2**15  # points of each set on which the tree is grown
_MOST_BANDED = 2**17  # true points that are sorted into bands and ranks
_MOST_BANDED_PER_POINT = 10  # their own chance then adds 5% to a floor
_BANDED_PER_POINT = 4  # with fewer true points than this for each point, those set the number of bands
_FLOOR_SETS = 3  # one set's floor is noisy, so it is a mean over this many
# The binned floors are steadier and dearer, and take only sets that hold this many coordinates.
_FLOOR_VALUES = 10**5
_DEEPEST = 10  # levels of the tree, which leaves 1,024 cells to transport
_POINTS_PER_LEAF = 4  # at least, on average

_BYTES_PER_VALUE = 64  # an allowance for eight float64 copies of each coordinate
_FARTHEST_CUBE = 1e18  # a cube's index must fit in an int64


def sample_errors(
    points: ArrayLike, density: DensityLike, cell: float | None = None, rng: Any = 0
) -> SampleErrors:
    """Measure how far some points are from a density, beside how far exact draws are.

    Parameters
    ----------
    points
        Of shape (n, d), or (n,) on a line.
    density
        A density or a fitted model, of any dimension.
    cell
        The side of cubic cells in which to compare them. By default the cells follow the points, and the points are
        also compared in their log density and along several directions.
    rng
        A NumPy generator or a seed, for the exact draws.

    Returns
    -------
    SampleErrors
        The total variation ``tv`` and the Wasserstein distance ``w1`` after binning. Right draws score near
        ``tv_floor`` and ``w1_floor``. It unpacks as those four. It also has ``sliced_w1`` and ``sliced_w1_floor``, and
        the findings ``marginal``, ``correlation``, ``pair``, ``triple``, ``projection``, ``log_density`` and ``cells``.
        Each of those has a ``value``, a ``floor``, a ``p_value``, and the coordinates ``where`` it is worst. ``faults``
        names the ones that chance cannot explain. Printing it gives a table of them all.

    Raises
    ------
    ValueError
        If the points are too few, or the given cells too small or too wide, to tell wrong draws from right ones. Also
        if a point is not finite, is over 1e100 or has the wrong dimension.
    TooCostly
        If the comparison is past `limits`.

    Examples
    --------
    >>> from bspline_nets import SplineDensity
    >>> square = SplineDensity(np.ones((2, 2)), degree=0)
    >>> round(sample_errors(square.sample(50_000, rng=1) + [0.25, 0], square).w1, 2)
    0.25

    One coordinate in 20 is shifted here.

    >>> from bspline_nets import GaussianMixture
    >>> normal = GaussianMixture([1], np.zeros((1, 20)))
    >>> errors = sample_errors(normal.sample(2000, rng=1) + 0.3 * np.eye(20)[7], normal)
    >>> "marginal" in errors.faults, errors.marginal.where
    (True, (7,))
    """
    law = Law.of(density)
    x = _checked_points(points, law.density.d)
    n, d = x.shape
    side = None if cell is None else real("cell", cell, 0)
    true_count = _true_count(n, d)
    rows = true_count + 2 * n + d  # the true points, the given ones, a floor's, and a (d, d) matrix
    limits.check_memory(_BYTES_PER_VALUE * rows * d, "comparing these points", "give fewer")

    # The points may have been drawn with this very seed. A child generator keeps the exact draws independent of them.
    rng = np.random.default_rng(rng).spawn(1)[0]
    x = rng.permutation(x)  # they may come sorted, and some steps take only a part of them
    true = law.to_data(law.density.sample(true_count, rng=rng))
    binned_sets = int(np.clip(_FLOOR_VALUES // x.size, 1, _FLOOR_SETS))
    sizes = [n] * binned_sets + [min(n, _MOST_BANDED)] * (_FLOOR_SETS - binned_sets)
    exact = [law.to_data(law.density.sample(size, rng=rng)) for size in sizes]
    binned = None if side is None else _in_cubes(x, exact[0], true, side)

    banded = true[: min(_MOST_BANDED, max(_MOST_BANDED_PER_POINT * n, min(_TRUE_POINTS)))]
    viewer = Viewer(law, banded, rng)
    views = viewer.views(x)
    exact_views = [viewer.views(draws) for draws in exact]
    if binned is None:
        floors = [_in_own_cells(exact[k], exact_views[k], true) for k in range(binned_sets)]
        binned = Binned(*_in_own_cells(x, views, true), *np.mean(floors, axis=0).tolist())

    slices = Slices(banded, n, rng)
    sliced_floor = float(np.mean([slices.w1(draws) for draws in exact]))
    findings = Examiner(viewer, n, rng).findings(views, exact_views)
    return SampleErrors.of(binned, slices.w1(x), sliced_floor, **findings)


def _checked_points(points: ArrayLike, d: int) -> np.ndarray:
    x = finite_points(points, d)
    if len(x) < _FEWEST_POINTS:
        raise ValueError(
            f"{len(x)} points cannot tell a wrong law from the right one; give at least {_FEWEST_POINTS}"
        )
    if np.abs(x).max() > _LARGEST:
        raise ValueError(
            f"a point is as large as {np.abs(x).max():.1g}, so its sampler has diverged; remove that point"
        )
    return x


def _true_count(n: int, d: int) -> int:
    """Choose how many true points to draw. With many more than n, their own noise hardly counts."""
    affordable = max(_LEAST_TRUE_PER_POINT * n, _MOST_TRUE_VALUES // d)
    return int(np.clip(min(_TRUE_PER_POINT * n, affordable), *_TRUE_POINTS))


def _in_cubes(x: np.ndarray, exact: np.ndarray, true: np.ndarray, side: float) -> Binned:
    """Compare the points, and as many exact draws, with the true points on a grid that has a corner at -1."""
    places = (np.vstack([x, exact, true]) + 1) / side
    cubes, cube_of_point = distinct(np.floor(np.clip(places, -_FARTHEST_CUBE, _FARTHEST_CUBE)))
    sets = np.split(cube_of_point, [len(x), len(x) + len(exact)])
    found_masses, exact_masses, true_masses = (cell_masses(cells, len(cubes)) for cells in sets)
    excess = found_masses - true_masses
    floor_excess = exact_masses - true_masses

    fault = None
    if true_masses.max() > _NEARLY_ALL:
        fault = "one holds all of the density"
    elif (
        total_variation(floor_excess) > _BLIND or _is_too_scattered(excess) or _is_too_scattered(floor_excess)
    ):
        fault = "they are too many for these points"
    if fault:
        raise ValueError(
            f"cells of side {side:g} cannot tell wrong draws from right ones, as {fault}; leave out cell"
        )
    return Binned(
        tv=total_variation(excess),
        w1=_w1_between_cubes(excess, cubes, side),
        tv_floor=total_variation(floor_excess),
        w1_floor=_w1_between_cubes(floor_excess, cubes, side),
    )


def _is_too_scattered(excess: np.ndarray) -> bool:
    """Tell whether more cubes give or take mass than `wasserstein` can hold."""
    return bool(max(np.sum(excess > 0), np.sum(excess < 0)) > MOST_TRANSPORTED)


def _w1_between_cubes(excess: np.ndarray, cubes: np.ndarray, side: float) -> float:
    """Compute W1 from the difference of two laws' masses, since only that has to move."""
    gives = excess > 0
    takes = excess < 0
    if not (gives.any() and takes.any()):
        return 0.0
    mean_move = wasserstein(cubes[gives], cubes[takes], excess[gives], -excess[takes])
    return float(side * excess[gives].sum() * mean_move)


def _in_own_cells(x: np.ndarray, views: Views, true: np.ndarray) -> Distance:
    """Return the largest TV over several sets of cells that follow the points, and W1 in the tree's."""
    in_tree = _in_tree(x, true)
    # With k bands, chance gives a TV of the order of sqrt(k / n). With k near sqrt(n), that still falls with n.
    effective_count = min(len(x), views.coordinates.true.shape[1] // _BANDED_PER_POINT)
    bands = math.ceil(math.sqrt(effective_count) / 2)
    tv = max(
        in_tree.tv,
        _in_bands(views.log_density, bands),
        _in_bands(views.coordinates, bands),
        _in_bands(views.directions, max(2, bands // 2)),  # they hold half of the points
    )
    return Distance(tv, in_tree.w1)


def _in_bands(view: View, bands: int) -> float:
    """Compute the largest TV among a view's numbers."""
    return max(band_distance(found, true, bands) for found, true in zip(*view, strict=True))


def _in_tree(x: np.ndarray, true: np.ndarray) -> Distance:
    """Compare in a tree that is grown on both sets.

    W1 moves the leaves' centres of mass. TV has coarser cells, about sqrt(n) of them, to keep its floor low.
    """
    depth = min(_DEEPEST, int(math.log2(len(x) / _POINTS_PER_LEAF)))
    shaping = x[:_MOST_SHAPING]
    tree = Tree.grown_on(np.vstack([shaping, true[: len(shaping)]]), depth)
    masses, centres = _leaf_masses(tree, x)
    true_masses, true_centres = _leaf_masses(tree, true)

    held = masses > 0
    truly_held = true_masses > 0
    w1 = wasserstein(centres[held], true_centres[truly_held], masses[held], true_masses[truly_held])

    coarse_depth = min(depth, round(math.log2(len(x)) / 2))
    coarse_excess = (masses - true_masses).reshape(2**coarse_depth, -1).sum(axis=1)
    return Distance(total_variation(coarse_excess), w1)


def _leaf_masses(tree: Tree, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the points' mass in each leaf, and their centre of mass there, measured from the tree's centre."""
    leaves = tree.cells(x)
    leaf_count = len(tree.cuts)
    return cell_masses(leaves, leaf_count), cell_means(x - tree.centre, leaves, leaf_count)
