"""Draw exact samples from a spline whose coefficients are positive.

Such a spline is a mixture of its terms, and a term is a product of factors. A factor is a mixture of its pieces, and a
piece is a mixture of Bernstein polynomials. Polynomial i of degree l is, up to a constant, the density of the beta law
with the parameters i + 1 and l - i + 1. So a draw makes each of these choices in turn.
"""

from collections.abc import Sequence

import numpy as np

from .basis import Patch, bernstein_pieces


def draw_from(patches: Sequence[Patch], degree: int, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw n independent points (n, d) in proportion to the sum of the patches."""
    term_masses = [patch.masses(degree) for patch in patches]
    patch_masses = [masses.sum() for masses in term_masses]
    counts = rng.multinomial(n, np.array(patch_masses) / sum(patch_masses))

    draws = []
    for patch, masses, count in zip(patches, term_masses, counts, strict=True):
        term = rng.choice(len(masses), count, p=masses / masses.sum())
        in_cells = within_factors(patch.shifts[term], patch.pieces(degree)[term], degree, rng)
        draws.append(in_cells / 2**patch.box.level)
    return np.vstack(draws)[rng.permutation(n)]


def within_factors(
    shifts: np.ndarray, pieces: np.ndarray, degree: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw a place, in cells, from each of some factors. ``pieces`` holds their pieces' masses along a last axis."""
    piece = _choose(pieces, rng)
    i = _choose(bernstein_pieces(degree)[piece], rng)
    return shifts + piece + rng.beta(i + 1, degree - i + 1)


def _choose(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose an index along the last axis, in proportion to the weights, for every entry of the other axes."""
    running_sums = weights.cumsum(axis=-1)
    thresholds = rng.random(weights.shape[:-1]) * running_sums[..., -1]
    return np.count_nonzero(running_sums <= thresholds[..., None], axis=-1)
