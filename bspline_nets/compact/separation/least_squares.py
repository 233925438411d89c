"""Improve a Tucker form by weighted least squares.

An SVD is the best fit only if the weights are a product of one weight for each axis. A score's are not: at each time
they follow p_t, and where that has no mass the sum is free. Using that freedom lowers the ranks by about a third.

The sum is linear in one axis's features, and in the core. So each of these is solved for in turn.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from .tucker import Tucker, along, along_each, unfolded

_RIDGE = 1e-9  # It is added to the unit diagonal of the normal equations, in case two features are dependent.
_BLOCK = 2**17  # This many numbers are worked on at once, so that they stay in the cache.
# The core's conjugate gradients stop here. Each refit starts from the last, so little is lost.
_CORE_STEPS = 12


def refitted(form: Tucker, values: np.ndarray, weights: np.ndarray, restraint: float) -> Tucker:
    """Solve once for the core's non-zero entries, and once for each axis's features.

    Where the sum is free, a feature could grow large, and its products would then need more folds. So the loss also has
    ``restraint`` times the features' mean size. A size is a sum of squares over the nodes, over what it was before.
    """
    weighted = values * weights[..., None]
    form = _with_best_core(form, weighted, weights)
    for a in range(len(form.features)):
        form = _with_best_features(form, a, weighted, weights, restraint)
    return form


def curvatures(form: Tucker, weights: np.ndarray) -> np.ndarray:
    """Find the weighted sum of the square of each term's product of features. It has the core's shape."""
    squares = [columns.T**2 for columns in form.features]
    return np.broadcast_to(along_each(weights[..., None], squares, range(len(squares))), form.core.shape)


def normal_matrices(slopes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the products of slopes (r, other nodes, q) with each row of weights (n, other nodes), as (n, r, r)."""
    flat = sum(weights[:, nodes] @ products for nodes, products in slope_products(slopes))
    return np.reshape(flat, (len(weights), len(slopes), len(slopes)))


def slope_products(slopes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Multiply each two of the slopes (r, nodes, q), and sum over q. Yield runs of nodes, with products (run, r^2)."""
    step = max(1, _BLOCK // len(slopes) ** 2)
    for start in range(0, slopes.shape[1], step):
        nodes = slice(start, start + step)
        block = np.ascontiguousarray(slopes[:, nodes].transpose(1, 0, 2))
        yield nodes, (block @ block.transpose(0, 2, 1)).reshape(len(block), -1)


def _with_best_features(
    form: Tucker, a: int, weighted: np.ndarray, weights: np.ndarray, restraint: float
) -> Tucker:
    """Solve the normal equations of each node of axis a. They do not involve the other nodes."""
    rank = form.core.shape[a] - 1  # The constant feature stays.
    if not rank:
        return form
    by_node = unfolded(weights, a)
    with_constant = normal_matrices(form.slopes(a), by_node)
    others = [b for b in range(weights.ndim) if b != a]
    projected = along_each(weighted, [columns.T for columns in form.features], others)
    wanted = unfolded(projected, a) @ unfolded(form.core, a).T
    right_sides = (wanted - np.matvec(with_constant, form.features[a]))[:, 1:]

    own = form.features[a][:, 1:]
    prices = restraint / rank / (own**2).sum(axis=0)
    normal = with_constant[:, 1:, 1:] + np.diag(prices)
    right_sides -= prices * own

    scales = np.sqrt(np.einsum("nii->ni", normal)) + np.finfo(float).tiny
    normal = normal / scales[:, :, None] / scales[:, None, :] + _RIDGE * np.eye(rank)
    changes = np.linalg.solve(normal, (right_sides / scales)[..., None])[..., 0] / scales

    features = list(form.features)
    features[a] = features[a] + np.pad(changes, [(0, 0), (1, 0)])
    return form._replace(features=features)


def _with_best_core(form: Tucker, weighted: np.ndarray, weights: np.ndarray) -> Tucker:
    """Take steps of conjugate gradients on the core's normal equations, scaled to a unit diagonal."""
    used = form.core != 0
    scales = np.sqrt(curvatures(form, weights)[used])
    first = form.features[0]
    transposed = [columns.T for columns in form.features]
    later_axes = range(1, weights.ndim)
    step = max(1, _BLOCK // weighted[0].size)
    runs = [slice(start, start + step) for start in range(0, len(first), step)]
    # A broadcast would be slower.
    spread_weights = np.repeat(weights[..., None], weighted.shape[-1], axis=-1)

    def as_core(unknowns: np.ndarray) -> np.ndarray:
        core = np.zeros(used.shape)
        core[used] = unknowns / scales
        return core

    def times_normal(core: np.ndarray) -> np.ndarray:
        """Evaluate the sum, weigh it and project it, for a few nodes of axis 0 at a time, which stay in the cache."""
        by_node = along(core, first, 0)
        for run in runs:
            fitted = along_each(by_node[run], form.features, reversed(later_axes))
            fitted *= spread_weights[run]
            by_node[run] = along_each(fitted, transposed, later_axes)
        return along(by_node, first.T, 0)[used] / scales

    normal = LinearOperator((len(scales),) * 2, lambda unknowns: times_normal(as_core(unknowns)), dtype=float)
    wanted = along_each(weighted, transposed, range(weights.ndim))[used] / scales
    change, _ = cg(normal, wanted - times_normal(form.core), maxiter=_CORE_STEPS)
    return form._replace(core=form.core + as_core(change))
