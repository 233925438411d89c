"""Numbers read off each point, through which a law of any dimension can be seen on a line.

They are the point's coordinates, its log density, and its place along a few directions in which the points look most
wrong. The density's own values are those of many exact draws, which are called the true points here.
"""

from typing import NamedTuple

import numpy as np

from ..scores.comparison import Law
from .partitions import principal_axes

_FLAT = 1e-9  # a direction with less than this share of the widest deviation holds only rounding
# A point this far off a subspace in some coordinate is outside the support. It counts in the law's deviations, and is
# 0.05 for the uniform law on the cube. A sampler that stops early leaves less.
_OFF_SUBSPACE = 0.087
# Coordinates of the true points whose density is evaluated, which is the dearest step.
_MOST_HEIGHT_VALUES = 3 * 10**6
_FEWEST_HEIGHTS = 10**4
_HEIGHT_DECIMALS = 9  # where a density is flat, its rounding must not put the points in an order
# In deviations; equal points, as of a law with atoms, are then ordered by chance and not by rounding.
_JITTER = 1e-9


class View(NamedTuple):
    """The values (k, n) of k numbers at some points, and their values (k, N) at the true points."""

    found: np.ndarray
    true: np.ndarray


class Views(NamedTuple):
    """All that is read off one set of points, and the points (n, k) in axes along which the truth has unit width."""

    coordinates: View
    directions: View
    log_density: View
    whitened: np.ndarray


class Viewer:
    """Reads sets of points, beside the true points (N, d) of a law.

    Attributes
    ----------
    columns
        The indices of the coordinates that are read. Those in which a subspace has no width are left out.
    true_coordinates
        Those coordinates of the true points, of shape (len(columns), N).
    true_whitened
        The true points, as `Views.whitened`.
    """

    def __init__(self, law: Law, true: np.ndarray, rng: np.random.Generator) -> None:
        d = true.shape[1]
        self._law = law
        self._rng = rng
        self._centre = true.mean(axis=0)
        centred = true - self._centre

        # Across a subspace the density has no width, and a sampler's last noise there must not count as a fault.
        flat_count = d - law.density.support_dimension
        self._across = principal_axes(centred)[:, :flat_count] if flat_count else np.zeros((d, 0))
        deviations = centred.std(axis=0)
        self.columns = np.flatnonzero(deviations > (_FLAT * deviations.max() if flat_count else 0))
        if not len(self.columns):
            raise ValueError(
                "every draw of this density is the same point; compare your points with that one directly"
            )
        self.true_coordinates = np.ascontiguousarray(true.T[self.columns])

        # Each column is first given unit width, so that a narrow one is not lost beside a wide one.
        unit_width = np.eye(d)[:, self.columns] / deviations[self.columns]
        axes = unit_width @ principal_axes(centred @ unit_width)
        on_axes = centred @ axes
        widths = on_axes.std(axis=0)
        is_wide = widths > _FLAT * widths.max()
        self._whitening = axes[:, is_wide] / widths[is_wide]
        self.true_whitened = self._jittered(on_axes[:, is_wide] / widths[is_wide])

        self._farthest_off = _OFF_SUBSPACE * np.linalg.norm(deviations) / np.sqrt(d - flat_count)
        self._most_heights = min(len(true), max(_FEWEST_HEIGHTS, _MOST_HEIGHT_VALUES // d))
        self._true_heights = self._log_heights(true)

    def views(self, x: np.ndarray) -> Views:
        """Read points (n, d), which must be in a random order."""
        along = x - self._off_subspace(x)
        whitened = self._jittered((along - self._centre) @ self._whitening)
        return Views(
            coordinates=View(along.T[self.columns], self.true_coordinates),
            directions=self._along_suspect_directions(whitened),
            log_density=View(self._log_heights(x)[None], self._true_heights[None]),
            whitened=whitened,
        )

    def _jittered(self, whitened: np.ndarray) -> np.ndarray:
        return whitened + _JITTER * self._rng.random(whitened.shape)

    def _off_subspace(self, x: np.ndarray) -> np.ndarray:
        return (x - self._centre) @ self._across @ self._across.T

    def _along_suspect_directions(self, whitened: np.ndarray) -> View:
        """Project on the points' mean, and on their narrowest and widest axes, where the truth is whitened.

        Half of the points choose those directions and the other half is read, so that chance finds nothing.
        """
        choosing = whitened[::2]
        suspects = np.column_stack([choosing.mean(axis=0), principal_axes(choosing)[:, [0, -1]]])
        return View(suspects.T @ whitened[1::2].T, suspects.T @ self.true_whitened.T)

    def _log_heights(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the log density at the first points, along the subspace that holds it and up to a constant."""
        x = x[: self._most_heights]
        off = self._off_subspace(x)
        heights = self._law.density.logpdf_along_support(self._law.from_data(x - off))
        is_outside = (np.abs(off).max(axis=1) > self._farthest_off) | np.isnan(heights)
        return np.where(is_outside, -np.inf, heights.round(_HEIGHT_DECIMALS))
