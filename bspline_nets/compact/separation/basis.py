"""Choose which combinations of an axis's features to tabulate. One more linear layer then mixes them into the features.

An SVD's features bend wherever any part of the function does, so each needs nearly every knot. Other combinations of
them bend in few places each, much as B-splines do, and their tables have a third fewer entries.

A table needs n = (4 w e)^(1/5) pieces near a node, if one piece would have the squared error e there, and w is what a
squared error costs: that n minimises n + w e / n^4. The search lowers the sum of all these n.
"""

import numpy as np
from scipy import optimize

from .knots import LINE_OVER_CHORD

# A parabola's mean square over a cell is 8/15 of its square in the middle.
_ERROR_OVER_BULGE = LINE_OVER_CHORD * 8 / 15
_FEWEST_PIECES = 0.05  # The search counts at least these at a node, since a fifth root is too steep at 0.

# The search takes this many steps, or as many as this many multiply-adds allow. Both are choices.
_STEPS = 120
_WORK = 3e9


def one_piece_errors(bulges: np.ndarray) -> np.ndarray:
    """Estimate a line's mean squared error near each node, from how far each cell's middle lies off its chord."""
    padded = np.pad(bulges**2, [(1, 1), (0, 0)], mode="edge")
    return _ERROR_OVER_BULGE * (padded[:-1] + padded[1:]) / 2


def pieces(weights: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Forecast the pieces n that a table needs near each node."""
    return (4 * weights * errors) ** (1 / 5)


def cheapest_mixing(bulges: np.ndarray, normal: np.ndarray) -> np.ndarray | None:
    """Find the matrix M (r, r) in ``features = tables @ M``, or None if it would cost more weights than it saves.

    The bulges are (cells, r). An error e (r,) in the features costs ``e @ normal[i] @ e`` at node i.
    """
    rank = bulges.shape[1]
    scales = np.sqrt(np.einsum("nii->i", normal))
    if not scales.all():
        return None
    bulges = bulges * scales
    normal = normal / scales / scales[:, None]

    def entries(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Forecast the entries of the tables ``features @ A``, and differentiate that in A."""
        A = flat.reshape(rank, rank)
        M = np.linalg.inv(A)
        own_bulges = bulges @ A
        errors = one_piece_errors(own_bulges)
        mixed_normal = M @ normal
        weights = np.einsum("nij,ij->ni", mixed_normal, M)
        n = (pieces(abs(weights), errors) ** 5 + _FEWEST_PIECES**5) ** (1 / 5)

        by_product = 4 / 5 / n**4  # This is the derivative of n in w e.
        by_error = by_product * weights * _ERROR_OVER_BULGE
        by_error[[0, -1]] *= 2  # An end node has one cell, which counts twice.
        by_A = bulges.T @ (own_bulges * (by_error[:-1] + by_error[1:]))
        by_M = 2 * np.einsum("ni,nij->ij", by_product * errors, mixed_normal)
        return n.sum(), (by_A - M.T @ by_M @ M.T).ravel()

    start = np.eye(rank).ravel()
    steps = max(1, min(_STEPS, int(_WORK / (normal.size * rank))))
    found = optimize.minimize(entries, start, jac=True, method="L-BFGS-B", options={"maxiter": steps})
    if not found.fun + rank**2 < entries(start)[0]:
        return None
    return np.linalg.inv(found.x.reshape(rank, rank)) / scales
