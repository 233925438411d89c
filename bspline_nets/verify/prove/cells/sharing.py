"""Follow which misses the nodes share, so that x - x is seen to miss by nothing.

This is the affine arithmetic of Comba and Stolfi (1993). A *symbol* is an unknown number in [-1, 1]. A node's miss is a
weighted sum of symbols, plus a rest of which only a bound is kept. What a node adds to its miss becomes a new symbol.
"""

from ....support.compilation import inlined, subroutine
from .allowances import SLACK, grown
from .models import CUT, QUADRATIC, Models
from .tape import Tape

_MERE_ROUNDING = 2.0**-44  # A rest below this share of the node's polynomial is not worth a symbol.


@subroutine(_nrt=False)
def shared_miss(tape: Tape, models: Models, i: int, local: float, inherited: float, size: float) -> float:
    """Write node i's miss in the symbols, and bound it. ``size`` is the norm of its polynomial.

    Each source's row bounds its miss by at most twice ``models.misses``. So ``inherited`` bounds the rounding here.
    """
    row = models.shares[i]
    count = 0
    rest = local + 2 * SLACK * inherited
    first = tape.starts[i]
    end = tape.starts[i + 1] if models.dependence[i] != CUT else first
    for e in range(first, end):
        j = tape.sources[e]
        if models.dependence[i] == QUADRATIC:
            # The other factor's constant term is a weight. What the rest of it does to the miss is not followed.
            other = tape.sources[end - 1 if e == first else first]
            times = 2.0 if end - first == 1 else 1.0
            factor = times * models.polynomials[other, 0]
            rest += (times * models.norms[other] - abs(factor)) * models.misses[j]
        else:
            factor = models.slopes[e]
        if factor == 0:
            continue
        for k in range(count, models.share_counts[j]):
            row[k] = 0.0
        count = max(count, models.share_counts[j])
        source_row = models.shares[j]
        for k in range(models.share_counts[j]):
            row[k] += factor * source_row[k]
        rest += abs(factor) * models.unshared[j]

    rest = grown(rest)
    total = rest
    for k in range(count):
        total += abs(row[k])
    _add_symbol(models, i, count, rest, size)
    return grown(total)


@inlined
def start_afresh(models: Models, i: int, size: float) -> None:
    """Make all of node i's miss one symbol. That is done where something else has bounded it better."""
    if models.share_counts[i] == models.symbols[0] and models.unshared[i] == 0:
        models.symbols[0] -= 1  # The symbol that it was just given is free again.
    _add_symbol(models, i, 0, models.misses[i], size)


@inlined
def _add_symbol(models: Models, i: int, count: int, rest: float, size: float) -> None:
    """Finish a row that has so many weights. Its rest is positive, so ``unshared`` is 0 only beside a new symbol."""
    symbol = models.symbols[0]
    if symbol < models.shares.shape[1] and rest > _MERE_ROUNDING * size:
        for k in range(count, symbol):
            models.shares[i, k] = 0.0
        models.shares[i, symbol] = rest
        models.owners[symbol] = i
        count = models.symbols[0] = symbol + 1
        rest = 0.0
    models.share_counts[i] = count
    models.unshared[i] = rest
