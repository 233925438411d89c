"""Choose the order of a proof's polynomials, and estimate what a cell then costs."""

import math

import numpy as np

from ...costs import TooCostly
from .cells.models import MOST_SYMBOLS
from .cells.polynomials import Basis, basis_of
from .cells.tape import INPUT, KNOWN, PRODUCT, SQUARE, SUM, TABLE, Tape

# These are tuned. A higher order makes each cell dearer, and lets it be larger.
_ORDER_BY_DIMENSION = {1: 8, 2: 4, 3: 3}
_LEAST_ORDER = 2
_HIGHEST_ORDER = 16

# Kinks keep cells small whatever the order. With fewer than so many for each product, as in the paper's long Taylor
# series, a higher order pays.
_KINKS_PER_PRODUCT = 4
_SERIES_ORDER_BY_DIMENSION = {1: 8, 2: 11, 3: 4}

_PATCH_ORDER = 8  # In one or two variables a patch has at least this order, so that many cells can share it.

_MOST_INPUTS = 128  # The work for each node grows with the square of their number.
# This limits the multiply-adds in one product of polynomials. Eight factors need 735,471.
_MOST_PAIRS = 1_000_000
_MOST_COEFFICIENTS = 20_000_000  # This limits those of all the nodes together.

# These are rough costs, in multiply-adds.
PATCH_COST = 3e6
_CELL_COST = 5000  # This is for the search's own bookkeeping.
_NODE_COST = 300
_PASSES = 3  # The way back costs about twice the way forward.


def basis_for(tape: Tape, d: int) -> Basis:
    """Take the outputs' own degree if they are piecewise polynomials, and that can be afforded."""
    degree = int(_degrees(tape, _HIGHEST_ORDER + 1)[tape.outputs].max(initial=1))
    n_kinks = len(tape.pieces) - (tape.kinds == TABLE).sum()
    is_series = n_kinks < _KINKS_PER_PRODUCT * (tape.kinds == PRODUCT).sum()
    order = (_SERIES_ORDER_BY_DIMENSION if is_series else _ORDER_BY_DIMENSION).get(d, _LEAST_ORDER)
    if degree <= _HIGHEST_ORDER and _is_affordable(tape, d, degree):
        order = degree
    elif not _is_affordable(tape, d, order):
        raise TooCostly(
            f"a proof with {d} inputs and {len(tape.kinds):,} nodes would need polynomials that are too large; "
            "certify a part of the network that has fewer inputs"
        )
    has_patches = (tape.kinds == KNOWN).any()
    return basis_of(d, order, max(order, _PATCH_ORDER) if has_patches and d <= 2 else order)


def cell_cost(tape: Tape, basis: Basis) -> float:
    """Estimate the multiply-adds that bounding one cell takes."""
    sizes = basis.sizes[_degrees(tape, basis.order)]
    n_products = np.isin(tape.kinds, [SQUARE, PRODUCT]).sum()
    n_known = (tape.kinds == KNOWN).sum()
    n_symbols = min(n_products + n_known + (tape.kinds == TABLE).sum(), MOST_SYMBOLS)
    forward = sizes[tape.sources].sum() + n_products * len(basis.pairs) + len(tape.sources) * n_symbols / 2
    patches = n_known * basis.powers.size * basis.patch_order
    return float(_CELL_COST + _NODE_COST * len(tape.kinds) + _PASSES * forward + patches)


def cells_for_teeth(tape: Tape, d: int) -> float:
    """Estimate from below how many cells it takes to see the coarsest teeth. Without teeth it is infinite."""
    longest = tape.numbers[np.isin(tape.kinds, [SQUARE, PRODUCT])].max(initial=0)
    with np.errstate(over="ignore", divide="ignore"):
        return float(longest**-d)


def _degrees(tape: Tape, most: int) -> np.ndarray:
    """Find each node's degree between its kinks, up to a limit."""
    degrees = np.zeros(len(tape.kinds), int)
    for i, kind in enumerate(tape.kinds.tolist()):
        of_sources = degrees[tape.sources[tape.starts[i] : tape.starts[i + 1]]]
        if kind in (SUM, TABLE):
            degrees[i] = of_sources.max(initial=0)
        elif kind in (SQUARE, PRODUCT):
            degrees[i] = min(of_sources[0] + of_sources[-1], most)
        elif kind in (INPUT, KNOWN):
            degrees[i] = 1 if kind == INPUT else most
    return degrees


def _is_affordable(tape: Tape, d: int, order: int) -> bool:
    pairs = math.comb(2 * d + order, order)
    return (
        d <= _MOST_INPUTS
        and pairs <= _MOST_PAIRS
        and len(tape.kinds) * math.comb(d + order, order) <= _MOST_COEFFICIENTS
    )
