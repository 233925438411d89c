"""Go through a tape's nodes on one cell, and find each one's polynomial, range and misses.

The package's docstring defines the miss d_i and its local part r_i. A node is *cut* when its range says more than its
polynomial. It is then a constant, and all of its miss is local.
"""

import numpy as np

from ....support.compilation import inlined, subroutine
from ..monomials import centre_and_radius
from .allowances import HUGE, above, below, grown
from .backward import Multipliers, backward
from .lines import table_band
from .models import CUT, Models, Patches
from .operations import Step, band_step, input_step, known_step, product_step, square_step, sum_step
from .polynomials import Basis, norm, swings
from .sharing import shared_miss, start_afresh
from .tape import DEFICIT, INPUT, KNOWN, PRODUCT, SQUARE, SUM, TABLE, Tape

# These are the outcomes of a pass. In an empty cell, no point meets the cases that were assumed.
ENCLOSED, EMPTY, UNBOUNDED = range(3)

_CANCELLATION = 300  # Terms that vary so many times as much as their sum are taken to cancel. It is tuned.


@subroutine(_nrt=False, error_model="numpy")
def forward(
    tape: Tape,
    basis: Basis,
    models: Models,
    multipliers: Multipliers,
    lo: np.ndarray,
    hi: np.ndarray,
    patches: Patches,
    patch: int,
) -> int:
    """Fill the models for the cell with the corners lo and hi, which lies in this patch. Return the outcome.

    A table needs a tight range. So where the terms of its argument cancel, a backward pass bounds their miss again.
    """
    models.symbols[0] = 0
    for i in range(len(tape.kinds)):
        kind = tape.kinds[i]
        models.dependence[i] = CUT
        substituted = np.inf
        if kind == SUM:
            step = sum_step(tape, basis, models, i)
            if tape.feeds_table[i] and _terms_cancel(tape, basis, models, i):
                models.local[i] = grown(step.local)
                models.misses[i] = grown(step.local + step.inherited)
                substituted = backward(tape, basis, models, multipliers, i, 0.0)
        elif kind == TABLE:
            z = tape.sources[tape.starts[i]]
            step = band_step(tape, basis, models, i, table_band(tape, i, models.lo[z], models.hi[z]))
        elif kind == SQUARE:
            step = square_step(tape, basis, models, i)
        elif kind == PRODUCT:
            step = product_step(tape, basis, models, i)
        elif kind == INPUT:
            step = input_step(basis, models, i, tape.indices[i], lo, hi)
        elif kind == KNOWN:
            step = known_step(basis, models, i, lo, hi, patches, patch, tape.indices[i])
            if not max(-step.lo, step.hi) < HUGE:  # The range that the circuit assumed may then be wrong.
                return UNBOUNDED
        else:  # Noise and deficits have only a range.
            top = max(models.hi[tape.sources[tape.starts[i]]], 0.0) if kind == DEFICIT else np.inf
            models.degrees[i] = 0
            step = Step(-np.inf, top, np.inf, 0.0 if kind == DEFICIT else np.inf, 0.0)
        outcome = _settle(tape, basis, models, i, step, substituted)
        if outcome != ENCLOSED:
            return outcome
    return ENCLOSED


@inlined
def _settle(tape: Tape, basis: Basis, models: Models, i: int, step: Step, substituted: float) -> int:
    """Let the range and the polynomial tighten each other. The comparisons are such that a NaN tightens nothing."""
    p = models.polynomials[i]
    fall, rise = swings(basis, p, models.degrees[i])
    p_lo = below(p[0] - grown(fall))
    p_hi = above(p[0] + grown(rise))
    local = grown(step.local)
    size = grown(norm(basis, p, models.degrees[i]))
    miss = grown(local + step.inherited)
    shared = shared_miss(tape, models, i, local, step.inherited, size)
    for candidate in (shared, substituted):
        miss = candidate if candidate < miss else miss

    lo = models.least[i]
    hi = models.greatest[i]
    for candidate in (step.lo, below(p_lo - miss)):
        lo = candidate if candidate > lo else lo
    for candidate in (step.hi, above(p_hi + miss)):
        hi = candidate if candidate < hi else hi
    if not (abs(lo) <= HUGE and abs(hi) <= HUGE):
        return UNBOUNDED
    if lo > hi:
        return EMPTY
    models.lo[i] = lo
    models.hi[i] = hi

    centre, radius = centre_and_radius(lo, hi)
    is_exact = models.dependence[i] == CUT and step.local == 0  # An input stays what it is.
    if (local <= radius or is_exact) and size + miss <= HUGE:
        models.misses[i] = min(miss, grown(max(hi - p_lo, p_hi - lo)))
    else:
        p[0] = centre
        size = abs(centre)
        local = models.misses[i] = radius
        models.degrees[i] = 0
        models.dependence[i] = CUT
    if not (models.dependence[i] != CUT and shared <= 2 * models.misses[i]):
        start_afresh(models, i, size)
    models.norms[i] = size
    models.local[i] = local
    models.fixed[i] = min(step.fixed, local)
    return ENCLOSED


@inlined
def _terms_cancel(tape: Tape, basis: Basis, models: Models, i: int) -> bool:
    """Decide whether the terms of a sum vary far more than it does, as in a long alternating series."""
    of_terms = 0.0
    for e in range(tape.starts[i], tape.starts[i + 1]):
        j = tape.sources[e]
        of_terms += abs(tape.weights[e]) * (models.norms[j] - abs(models.polynomials[j, 0]))
    p = models.polynomials[i]
    return of_terms > _CANCELLATION * (norm(basis, p, models.degrees[i]) - abs(p[0]))
