"""How far a density's data lies from 0, and how widely it is spread. The ranges of the network's values follow."""

import math

import numpy as np

from ....diffusion.parts import DensityParts
from ....diffusion.spline_density import SplineDensity
from ....splines.basis import Patch

# At K deviations of the noise from the data, the pull has reached its cut at K. The network follows x this many
# deviations further, as a margin.
SPARE_DEVIATIONS = 2


def radius_of(spline: SplineDensity) -> float:
    """Give half of the longest side of the spline's box."""
    return float(np.ptp(spline.box, axis=1).max() / 2)


def heights_of(spline: SplineDensity, patch: Patch) -> np.ndarray:
    """Give a patch's coefficients as values of the density. They are kept in the spline's own units."""
    return patch.coefficients / spline.placement.unit.prod()


def largest_height(spline: SplineDensity) -> float:
    """Find the largest of all the patches' `heights_of`."""
    return float(max(heights_of(spline, patch).max() for patch in spline.own_patches))


def extent_of(density: DensityParts) -> float:
    """Give the largest coordinate of the spline's box, or the size of the normal laws' data, but at least 1."""
    lengths = [1.0]
    if density.spline is not None:
        lengths.append(np.abs(density.spline.box).max())
    if density.normals is not None:
        laws = density.normals.components
        # A fitted model has some very wide laws with next to no weight, so this is a root mean square.
        squares = (laws.centres**2 + laws.deviations**2).max(axis=1)
        lengths.append(math.sqrt(density.normal_share * np.average(squares, weights=laws.weights)))
    return float(max(lengths))


def x0_scale_of(density: DensityParts, last_tau: float) -> float:
    """Estimate the error of the mean of x_0, for each unit of error in the pull.

    A spline's mean is ``v + tau pull`` until tau passes its radius, which it may do by a band of up to an octave. In a
    mixture, a weight's error is multiplied by the distance between two laws.
    """
    if density.normals is not None:
        return 2 * extent_of(density)
    assert density.spline is not None
    return min(last_tau, 2 * radius_of(density.spline))


def reach_of(density: DensityParts, K: float) -> float:
    """Bound the entries of all but a negligible share of the diffused points, if m and sigma are at most 1."""
    deviations = K + SPARE_DEVIATIONS
    radius = 1.0 if density.spline is None else extent_of(density._replace(normals=None))
    if density.A is not None:
        radius *= math.sqrt(density.base.d)  # An axis of x may point to a corner of the box.
    if density.normals is not None:
        laws = density.normals.components
        farthest = np.linalg.norm(laws.centres, axis=1) + deviations * laws.deviations.max(axis=1)
        radius = max(radius, float(farthest.max()))
    return radius + deviations
