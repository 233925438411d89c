"""The arrays that a pass over one cell reads, and those in which it keeps what it knows of each node."""

from typing import NamedTuple

import numpy as np

from .polynomials import Basis
from .tape import Tape

# These say how a miss depends on its sources' misses: not at all, by numbers, or as a product does.
CUT, LINEAR, QUADRATIC = range(3)

MOST_SYMBOLS = 256  # Each makes every node dearer. It is a choice.


class Patches(NamedTuple):
    """Patches of a target, side by side: corners (n, d), coefficients (n, k, terms) and remainders (n, k)."""

    lo: np.ndarray
    hi: np.ndarray
    coefficients: np.ndarray
    remainders: np.ndarray


class Models(NamedTuple):
    """What is known of every node on the cell that was last passed.

    Attributes
    ----------
    polynomials, degrees, norms
        p_i as a row of coefficients, its degree, and a bound on its norm.
    misses, local
        Bounds on |d_i| and |r_i|.
    fixed, teeth
        The part of ``local`` that a smaller cell would not remove, and the part that only one narrower than a tooth
        would. These two only guide the search.
    lo, hi
        The node's range on the cell.
    least, greatest
        The range that is assumed beforehand. A case narrows it.
    dependence, slopes
        How d_i depends on the sources, and if that is linear the factor s_ij beside each of the tape's sources.
    shares, share_counts, unshared
        d_i in terms of the symbols of `sharing`: a row of weights, its length, and a bound on the rest.
    symbols, owners
        The number of symbols in use, as an array's one entry, and the node that made each.
    shifts, ratios, patch
        Room for a patch's polynomial, and for the map from the cell into the patch.
    """

    polynomials: np.ndarray
    degrees: np.ndarray
    norms: np.ndarray
    misses: np.ndarray
    local: np.ndarray
    fixed: np.ndarray
    teeth: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    least: np.ndarray
    greatest: np.ndarray
    dependence: np.ndarray
    slopes: np.ndarray
    shares: np.ndarray
    share_counts: np.ndarray
    unshared: np.ndarray
    symbols: np.ndarray
    owners: np.ndarray
    shifts: np.ndarray
    ratios: np.ndarray
    patch: np.ndarray


def new_models(tape: Tape, basis: Basis) -> Models:
    """Make room for one thread's passes."""
    n = len(tape.kinds)
    most_symbols = min(n, MOST_SYMBOLS)
    patch_terms, d = basis.powers.shape
    return Models(
        polynomials=np.zeros((n, basis.sizes[basis.order])),
        degrees=np.zeros(n, np.int64),
        least=tape.least.copy(),
        greatest=tape.greatest.copy(),
        dependence=np.zeros(n, np.int64),
        shares=np.zeros((n, most_symbols)),
        share_counts=np.zeros(n, np.int64),
        unshared=np.zeros(n),
        symbols=np.zeros(1, np.int64),
        slopes=tape.weights.copy(),
        owners=np.zeros(most_symbols, np.int64),
        shifts=np.zeros(d),
        ratios=np.zeros(d),
        patch=np.zeros(patch_terms),
        **{name: np.zeros(n) for name in ("norms", "misses", "local", "fixed", "teeth", "lo", "hi")},
    )
