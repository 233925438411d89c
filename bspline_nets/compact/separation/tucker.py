"""A function on a grid as a sum of products, which is called its Tucker form.

Each axis has a few *features*, which are functions of that input alone. Feature 0 is the constant 1. With three inputs,

    output o = sum over i, j, l of  core[i, j, l, o] u_i(x1) v_j(x2) w_l(x3).
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np


class Tucker(NamedTuple):
    """The features (n_a, r_a) at the nodes of each axis a, and the core (r_1, ..., r_k, q). The r_a are the *ranks*."""

    features: list[np.ndarray]
    core: np.ndarray

    def values(self) -> np.ndarray:
        """Evaluate the sum on the whole grid, as (n_1, ..., n_k, q)."""
        return along_each(self.core, self.features, reversed(range(len(self.features))))

    def slopes(self, a: int) -> np.ndarray:
        """Differentiate the outputs in axis a's features. The result is (r_a, nodes of the other axes, q)."""
        others = [b for b in reversed(range(len(self.features))) if b != a]
        partial = along_each(self.core, self.features, others)
        return unfolded(partial, a).reshape(self.core.shape[a], -1, self.core.shape[-1])

    def without_unused(self) -> Tucker:
        """Drop the features that no term reads."""
        features = []
        core = self.core
        for a, columns in enumerate(self.features):
            used = unfolded(self.core, a).any(axis=1)
            used[0] = True
            features.append(columns[:, used])
            core = core.compress(used, axis=a)
        return Tucker(features, core)


def principal(form: Tucker, measures: Sequence[np.ndarray]) -> Tucker:
    """Rewrite a sum with features that are orthonormal in these measures, in falling order of their weight in it."""
    features = []
    core = form.core
    for a, (columns, measure) in enumerate(zip(form.features, measures, strict=True)):
        root = np.sqrt(measure)[:, None]
        Q, R = np.linalg.qr(root * columns)
        sign = np.sign(R[0, 0])  # This keeps feature 0 at 1, where it might become -1.
        features.append(sign * Q / root)
        core = along(core, sign * R, a)

    for a, columns in enumerate(features):
        rotation = np.eye(columns.shape[1])
        rotation[1:, 1:] = _singular_vectors(unfolded(core, a)[1:])[0]
        features[a] = columns @ rotation
        features[a][:, 0] = 1
        core = along(core, rotation.T, a)
    return Tucker(features, core)


def truncated(values: np.ndarray, measures: Sequence[np.ndarray], negligible: float) -> Tucker:
    """Separate values (n_1, ..., n_k, q) by an SVD along each axis. Drop the singular values below ``negligible``."""
    roots = [np.sqrt(measure) for measure in measures]
    core = values * reduce(np.multiply.outer, roots)[..., None]
    features = []
    for a, root in enumerate(roots):
        # The first column is the constant. The others span what is left, so all stay orthogonal to it.
        basis, _ = np.linalg.qr(root[:, None], mode="complete")
        vectors, sizes = _singular_vectors(basis[:, 1:].T @ unfolded(core, a))
        kept = np.column_stack([root, basis[:, 1:] @ vectors[:, sizes > negligible]])
        features.append(kept / root[:, None])
        core = along(core, kept.T, a)
    return Tucker(features, core)


def _singular_vectors(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find all the left singular vectors of a matrix, and their values. A QR step spares a wide one's right vectors."""
    triangle = np.linalg.qr(matrix.T, mode="r")
    vectors, sizes, _ = np.linalg.svd(triangle.T)
    return vectors, np.pad(sizes, (0, len(matrix) - len(sizes)))


def along(tensor: np.ndarray, matrix: np.ndarray, a: int) -> np.ndarray:
    """Multiply every fibre along axis a by a matrix."""
    before, after = tensor.shape[:a], tensor.shape[a + 1 :]
    blocks = tensor.reshape(math.prod(before), tensor.shape[a], math.prod(after))
    return (matrix @ blocks).reshape(*before, len(matrix), *after)


def along_each(tensor: np.ndarray, matrices: Sequence[np.ndarray], axes: Iterable[int]) -> np.ndarray:
    """Multiply along each of these axes by that axis's matrix. The largest step is fastest if it is along axis 0."""
    for a in axes:
        tensor = along(tensor, matrices[a], a)
    return tensor


def unfolded(tensor: np.ndarray, a: int) -> np.ndarray:
    """Make a matrix with a row for each index along axis a."""
    return np.moveaxis(tensor, a, 0).reshape(tensor.shape[a], -1)


def totals(tensor: np.ndarray, kept: Sequence[int]) -> np.ndarray:
    """Sum over all axes but these. The others keep the length 1."""
    return tensor.sum(axis=tuple(a for a in range(tensor.ndim) if a not in kept), keepdims=True)
