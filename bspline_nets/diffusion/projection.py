"""The best non-negative coefficients for given B-splines, in L2 on their box."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import leggauss

from .spline import Patch, grid_points
from .targets import Target

_FEWEST_NODES = 2**14  # over the whole box


def project(target: Target, degree: int, patches: Sequence[Patch]) -> tuple[float, list[Patch]]:
    """The squared error, and the patches with new coefficients. The work is cubic in the number of terms."""
    from scipy import linalg, optimize  # slow to import
    from scipy.interpolate import BSpline

    box, d = patches[0].box, target.d
    shifts = np.vstack([patch.shifts for patch in patches])
    scales = np.concatenate([np.full(len(patch.shifts), 2.0**patch.box.level) for patch in patches])
    cardinal = BSpline.basis_element(np.arange(degree + 2), extrapolate=False)
    nodes, weights, factors = [], [], []
    for a in range(d):
        ends = np.array([box.lo[a], box.hi[a]]) / 2**box.level
        knots = np.clip((shifts[:, [a]] + np.arange(degree + 2)) / scales[:, None], *ends)
        edges = np.union1d(
            knots, np.linspace(ends[0], ends[1], 1 + 2 ** int(np.log2(_FEWEST_NODES ** (1 / d) / 4)))
        )
        unit, unit_weights = leggauss(degree + 2)
        nodes.append((edges[:-1, None] + np.outer(np.diff(edges), (1 + unit) / 2)).ravel())
        weights.append(np.outer(np.diff(edges), unit_weights / 2).ravel())
        factors.append(np.nan_to_num(cardinal(np.outer(scales, nodes[-1]) - shifts[:, [a]])))

    values = target(grid_points(nodes)).reshape([*map(len, nodes)])
    gram, moments, energy = 1.0, values @ (factors[-1] * weights[-1]).T, values**2
    for a in reversed(range(d)):
        gram, energy = gram * ((factors[a] * weights[a]) @ factors[a].T), energy @ weights[a]
        if a < d - 1:
            moments = np.einsum("...in,ni->...n", moments, factors[a] * weights[a])

    norms = np.sqrt(np.diag(gram))
    # The levels' B-splines can be linearly dependent; the small ridge picks one solution.
    upper = linalg.cholesky(gram / np.outer(norms, norms) + 1e-12 * np.eye(len(norms)))
    reduced = linalg.solve_triangular(upper, moments / norms, trans="T")
    solution, misfit = optimize.nnls(upper, reduced, maxiter=30 * len(norms))
    parts = np.split(solution / norms, np.cumsum([len(patch.shifts) for patch in patches])[:-1])
    projected = [patch._replace(coefficients=part) for patch, part in zip(patches, parts, strict=True)]
    return float(energy - reduced @ reduced + misfit**2), projected
