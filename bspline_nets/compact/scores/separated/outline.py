"""Where a density lies, and where it has parts that a grid or its own draws could miss."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ....diffusion.cut_kernels import Components
from ....diffusion.density import Density
from ....diffusion.mixture import GaussianMixture
from ....diffusion.parts import parts_of
from ....diffusion.spline_density import SplineDensity
from ....diffusion.spline_law import SplineLaw
from ....diffusion.units import components_of

# A density of unknown terms is taken to lie within the range of this many draws, widened by this share at each end.
_MANY_DRAWS = 2**17
_WIDENING = 0.5


class Lumps(NamedTuple):
    """Parts of a density, each with a centre (n, d), a rough deviation along each axis (n, d), and a mass (n,)."""

    centres: np.ndarray
    widths: np.ndarray
    masses: np.ndarray


class Outline(NamedTuple):
    """Where a density lies.

    Attributes
    ----------
    box
        Of shape (d, 2). It holds all but a negligible mass.
    features
        A box within that one, outside which the density has only the tails of normal laws.
    lumps
        Its terms, if they are known.
    """

    box: np.ndarray
    features: np.ndarray
    lumps: Lumps

    @classmethod
    def of(cls, density: Density, negligible: float) -> Outline:
        """Outline a density, leaving out at most about this mass."""
        parts = parts_of(density)
        outlines = []
        if isinstance(density, GaussianMixture):
            outlines.append(_of_normals(components_of(density), negligible))
        elif parts.A is None:
            if parts.spline is not None:
                outlines.append(_of_spline(parts.spline))
            if parts.normals is not None:
                masses = parts.normal_share * parts.normals.weights
                outlines.append(_of_normals(parts.normals.components._replace(weights=masses), negligible))
        if not outlines:
            none = Lumps(np.empty((0, density.d)), np.empty((0, density.d)), np.empty(0))
            box = density.box if isinstance(density, SplineLaw) else _drawn_box(density)
            return cls(box, box, none)

        boxes, features, lumps = zip(*outlines, strict=True)
        all_lumps = Lumps(*map(np.concatenate, zip(*lumps, strict=True)))
        return cls(_hull(np.array(boxes)), _hull(np.array(features)), all_lumps)


def _of_spline(spline: SplineDensity) -> Outline:
    """Make a lump of each B-spline's part within its patch."""
    supports = []
    for patch in spline.own_patches:
        ends = patch.shifts[..., None] + np.array([0, spline.degree + 1])
        supports.append(
            np.clip(ends, np.c_[list(patch.box.lo)], np.c_[list(patch.box.hi)]) / 2.0**patch.box.level
        )
    placement = spline.placement
    ends = placement.origin[:, None] + placement.unit[:, None] * np.concatenate(supports)
    masses = np.concatenate([patch.masses(spline.degree) for patch in spline.own_patches])
    ends = ends[masses > 0]
    # A B-spline of degree l has l + 1 cells, and the variance (l + 1) / 12 in them.
    widths = np.ptp(ends, axis=2) / np.sqrt(12 * (spline.degree + 1))
    return Outline(_hull(ends), _hull(ends), Lumps(ends.mean(axis=2), widths, masses[masses > 0]))


def _of_normals(laws: Components, negligible: float) -> Outline:
    """Make a lump of each law, and cover as many of its deviations as its mass needs."""
    laws = Components(*(field[laws.weights > 2 * negligible / len(laws.weights)] for field in laws))
    reach = -special.ndtri(negligible / len(laws.weights) / laws.weights / 2)[:, None] * laws.deviations
    peaks = np.clip(laws.centres, laws.lower, laws.upper)
    lo = np.maximum(peaks - reach, laws.lower)
    hi = np.minimum(peaks + reach, laws.upper)

    # A law's own axes may be turned against those of x.
    middles = np.einsum("kab,kb->ka", laws.axes, (lo + hi) / 2)
    radii = np.einsum("kab,kb->ka", abs(laws.axes), (hi - lo) / 2)
    centres = np.einsum("kab,kb->ka", laws.axes, peaks)
    widths = np.minimum(laws.deviations.min(axis=1, keepdims=True), radii)
    box = _hull(np.stack([middles - radii, middles + radii], axis=-1))
    is_cut = (lo == laws.lower).any() or (hi == laws.upper).any()
    features = box if is_cut else _hull(np.stack([centres, centres], axis=-1))
    return Outline(box, features, Lumps(centres, widths, laws.weights))


def _drawn_box(density: Density) -> np.ndarray:
    draws = density.sample(_MANY_DRAWS, rng=0)
    margin = _WIDENING * np.ptp(draws, axis=0)
    return np.column_stack([draws.min(axis=0) - margin, draws.max(axis=0) + margin])


def _hull(boxes: np.ndarray) -> np.ndarray:
    """Give the box (d, 2) that holds the boxes (n, d, 2)."""
    return np.column_stack([boxes[..., 0].min(axis=0), boxes[..., 1].max(axis=0)])
