"""The best non-negative coefficients for given B-splines, in L2 on their box."""

from collections.abc import Sequence

import numpy as np

from .spline import Patch, cardinal, gauss_panels, grid_points
from .targets import Target

_FEWEST_NODES = 2**14  # over the whole box


def project(target: Target, degree: int, patches: Sequence[Patch]) -> tuple[float, list[Patch]]:
    """The squared error, and the patches with new coefficients. The work is cubic in the number of terms."""
    from scipy import linalg, optimize  # slow to import

    box, d = patches[0].box, target.d
    shifts = np.vstack([patch.shifts for patch in patches])
    scales = np.concatenate([np.full(len(patch.shifts), 2.0**patch.box.level) for patch in patches])
    nodes, weights, factors = [], [], []
    for a in range(d):
        ends = np.array([box.lo[a], box.hi[a]]) / 2**box.level
        knots = np.clip((shifts[:, [a]] + np.arange(degree + 2)) / scales[:, None], *ends)
        edges = np.union1d(
            knots, np.linspace(ends[0], ends[1], 1 + 2 ** int(np.log2(_FEWEST_NODES ** (1 / d) / 4)))
        )
        at, shares = gauss_panels(edges, degree + 2)
        nodes.append(at)
        weights.append(shares)
        factors.append(cardinal(np.outer(scales, at) - shifts[:, [a]], degree))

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
