"""Lemma B.6 with least constants: the coarsest grid on which p_t* can be expanded again, to restart the diffusion.

By the time t* the noise has smoothed the density, so one even grid holds it well. The lemma's bound at t* itself is
more than Lemma B.7 needs, since that network first diffuses the expansion on to 2 t*. This removes even a staircase,
so degree 0 is enough. `b6_printed` has the proof's own expansion.
"""

import math
from typing import NamedTuple

import numpy as np

from ..costs import TooCostly
from ..diffusion.reexpansion import Restart, reexpand
from ..splines.basis import Box, Patch
from ..splines.cut_off import diffused_sums
from .b5_quotient import MOST_BASES
from .constants import check_count
from .setting import Setting

_DEGREE = 0

# The re-expansion has half of the error of the sums. One quarter goes to the coefficients that are dropped, and one to
# the grid's ends and its spacing.
_QUARTERS = 4

# These four are choices. A grid that misses is sized again for an error that is smaller by this factor.
_TIGHTENING = 16
_ATTEMPTS = 4
_MEASURED_TIMES = 4
_MEASURED_POINTS = 256

# Of the tolerance. The rest is a margin for the points and the times that are not measured.
_MEASURED_SHARE = 0.5

# Float64 rounds both the coefficients and the measurement by about this share of the density's peak.
_ROUNDING = 1e-14


class Grid(NamedTuple):
    """The B-splines of a re-expansion.

    Attributes
    ----------
    level
        Their spacing is ``2**-level``.
    radius
        They cover [-radius, radius]^d.
    negligible
        A coefficient of at most this magnitude is dropped.
    """

    level: int
    radius: float
    negligible: float

    @property
    def cells_per_axis(self) -> float:
        """The grid's width in units of its spacing, before that is rounded up."""
        return 2 * self.radius * 2**self.level


def least_restart(setting: Setting, t_star: float, t_min: float, sums_error: float) -> Restart:
    """Expand p_t* such that, diffused on to t_min or later, it is measured to be within half of ``sums_error``."""
    tolerance = sums_error / 2
    for attempt in range(_ATTEMPTS):
        grid = least_grid(setting, t_star, t_min, sums_error / _TIGHTENING**attempt)
        restart = Restart(_reexpanded(setting, t_star, grid), _DEGREE, t_star, tolerance)
        error = _largest_error(setting, restart, t_min)
        if error <= max(_MEASURED_SHARE * tolerance, _ROUNDING * float(setting.peak)):
            return restart
    raise TooCostly(
        f"Lemma B.6's re-expansion is off by {error:.2g} where the score needs {tolerance:.2g}, "
        "and finer grids do not help; ask for a larger eps"
    )


def least_grid(setting: Setting, t_star: float, t_min: float, sums_error: float) -> Grid:
    """Size the grid from the leading terms of each error. `least_restart` measures whether that was enough."""
    d = setting.d
    at_t_star = setting.schedule.scales(t_star)
    m = float(at_t_star.m)
    sigma = float(at_t_star.sigma)

    error = sums_error / _QUARTERS

    # A normal density, and likewise its spectrum, falls by exp(-deviations^2 / 2) at this many deviations. The error
    # is divided among the 2 d faces of the grid and the 2 d faces of its band of frequencies.
    faces = 4 * d
    deviations = math.sqrt(2 * math.log(faces * float(setting.peak) / error))

    # The grid resolves frequencies up to pi 2^level. Beyond them p_t* must have nothing, which its own sigma ensures,
    # and the staircase must be gone by t_min, which is up to the noise added since t*, in the units of t*.
    later = setting.schedule.scales(t_min, since=t_star)
    least_noise = min(sigma, float(later.sigma / later.m))
    level = math.ceil(math.log2(deviations / (math.pi * least_noise)))
    return Grid(level=max(0, level), radius=m + deviations * sigma, negligible=error)


def _reexpanded(setting: Setting, t_star: float, grid: Grid) -> Patch:
    """Compute the lemma's f_N', the B-splines on the grid whose sum stands for p_t*."""
    expansion = reexpand(
        setting.density,
        t_star,
        level=grid.level,
        degree=_DEGREE,
        radius=grid.radius,
        schedule=setting.schedule,
    )
    coefficients = expansion.coefficients
    box = Box.centred(grid.level, half=len(coefficients) // 2, d=setting.d)
    kept = np.abs(coefficients) > grid.negligible
    check_count(int(kept.sum()), MOST_BASES, "B-splines in Lemma B.6")
    return Patch(box, shifts=np.argwhere(kept) + expansion.first, coefficients=coefficients[kept])


def _largest_error(setting: Setting, restart: Restart, t_min: float) -> float:
    """Compare the restarted p_t and sigma times its gradient with the density's own, at random points."""
    schedule = setting.schedule
    box = restart.patch.box
    radius = box.hi[0] / 2**box.level
    t = np.repeat(np.geomspace(t_min, setting.t_max, _MEASURED_TIMES), _MEASURED_POINTS)
    m, sigma, _ = schedule.scales(t, since=restart.t_star)

    # The points cover the diffused box, and one deviation around it.
    reach = m * radius + sigma
    x = reach[:, None] * np.random.default_rng(0).uniform(-1, 1, (len(t), setting.d))
    p = setting.density.pdf(x, t, schedule)
    slopes = (sigma * p)[:, None] * setting.density.score(x, t, schedule)
    found = diffused_sums(restart.patch, restart.degree, x, m, sigma)
    return float(np.abs(found - np.column_stack([p, slopes])).max())
