"""Choose how to divide a cell. Any choice is sound, so all that is here only guides the search.

Each part of the bound that a smaller cell would remove is *blame*. It is handed back through the nodes until it lands
on the axes, and the cell is halved along the axis that gets most. But a table's kink is better met by *cases*: one
copy of the cell assumes that the argument is below the kink, and another that it is above. In each the table is a line.
"""

from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined, subroutine
from .backward import Multipliers
from .lines import pieces_between
from .models import QUADRATIC, Models
from .polynomials import Basis
from .tape import INPUT, KNOWN, LEFT, PRODUCT, RIGHT, SLOPE, SUM, TABLE, Tape

# These are tuned. A kink is met if its argument has this share of all the blame, and cases need so few kinks.
_SHARE_FOR_CASES = 0.3
_SHARE_FOR_AXIS = 0.1
_MOST_KINKS = 3


class Blame(NamedTuple):
    """The blame on each node's width, its miss, what it adds to that, its kinks and those in it, and on each axis."""

    widths: np.ndarray
    misses: np.ndarray
    additions: np.ndarray
    tables: np.ndarray
    arguments: np.ndarray
    axes: np.ndarray


def new_blame(tape: Tape, d: int) -> Blame:
    """Make room for one thread's passes."""
    widths, misses, additions, tables, arguments = np.zeros((5, len(tape.kinds)))
    return Blame(widths, misses, additions, tables, arguments, np.zeros(d))


@inlined
def clear(blame: Blame) -> None:
    """Begin with no blame."""
    for i in range(len(blame.widths)):
        blame.widths[i] = blame.misses[i] = blame.additions[i] = blame.tables[i] = blame.arguments[i] = 0.0
    for a in range(len(blame.axes)):
        blame.axes[a] = 0.0


class Kink(NamedTuple):
    """A kink in the node ``argument``, which lies between two floats. The argument is -1 if there is none."""

    argument: int
    left: float
    right: float


@subroutine(_nrt=False, error_model="numpy")
def assign_blame(
    tape: Tape,
    basis: Basis,
    models: Models,
    multipliers: Multipliers,
    blame: Blame,
    output: int,
    swing: float,
) -> float:
    """Add the blame for an output whose polynomial varies by ``swing``, and hand all of it back. Return that total."""
    _by_powers(basis, models.polynomials[output], 1, basis.sizes[models.degrees[output]], swing, blame)
    total = swing
    for i in range(len(tape.kinds) - 1, -1, -1):
        removable = _removable(tape, models, i)
        own = 0.0
        if i <= output:
            own = multipliers.norms[i] * removable
            blame.widths[i] += multipliers.neglected[i]
            total += own + multipliers.neglected[i]
        if own + blame.widths[i] + blame.misses[i] + blame.additions[i] == 0:
            continue

        _share_out(basis, models, blame, i)
        last = models.share_counts[i] - 1
        added = models.shares[i, last] if models.unshared[i] == 0 else models.unshared[i]
        per_addition = blame.additions[i] / added
        own += per_addition * min(removable, added)
        if tape.kinds[i] == TABLE:
            blame.tables[i] = own
        if tape.kinds[i] == KNOWN:
            size = basis.sizes[models.degrees[i]]
            _by_powers(basis, models.polynomials[i], 1 + len(blame.axes), size, own, blame)
            continue

        # The sources' misses cause what is added beyond the local part. In a product they cause some of that too.
        of_misses = per_addition * max(added - models.local[i], 0.0)
        if models.dependence[i] == QUADRATIC and removable > 0:
            x = tape.sources[tape.starts[i]]
            y = tape.sources[tape.starts[i + 1] - 1]
            second_order = own * min(models.misses[x] * models.misses[y] / removable, 1.0)
            own -= second_order
            of_misses += second_order
        _to_sources(tape, models, i, own, blame.widths, by_miss=False)
        _to_sources(tape, models, i, of_misses, blame.misses, by_miss=True)
    return total


@inlined
def _share_out(basis: Basis, models: Models, blame: Blame, i: int) -> None:
    """Share the blame for a node's width and its miss among its polynomial's terms and the additions to its miss."""
    p = models.polynomials[i]
    swing = max(models.norms[i] - abs(p[0]), 0.0)
    miss = models.unshared[i]
    for k in range(models.share_counts[i]):
        miss += abs(models.shares[i, k])
    per_width = blame.widths[i] / (swing + miss)
    _by_powers(basis, p, 1, basis.sizes[models.degrees[i]], per_width * swing, blame)

    per_miss = per_width + blame.misses[i] / miss
    blame.additions[i] += per_miss * models.unshared[i]
    for k in range(models.share_counts[i]):
        blame.additions[models.owners[k]] += per_miss * abs(models.shares[i, k])


@inlined
def _removable(tape: Tape, models: Models, i: int) -> float:
    """Estimate the part of a local miss that a division works on. Teeth count as far as they are within reach."""
    removable = models.local[i] - models.fixed[i]
    if models.teeth[i] > 0:
        width = 0.0
        for j in tape.sources[tape.starts[i] : tape.starts[i + 1]]:
            width += models.hi[j] - models.lo[j]
        removable -= min(models.teeth[i], removable) * max(1 - tape.numbers[i] / width, 0.0)
    return removable


@inlined
def _by_powers(basis: Basis, p: np.ndarray, first: int, end: int, amount: float, blame: Blame) -> None:
    """Blame the axes as they occur in some of a polynomial's terms."""
    total = 0.0
    for k in range(first, end):
        total += abs(p[k])
    for k in range(first, end):
        if p[k] != 0:
            for a in range(len(blame.axes)):
                blame.axes[a] += amount * abs(p[k]) / total * basis.powers[k, a] / basis.degrees[k]


@subroutine(_nrt=False, error_model="numpy")
def _to_sources(tape: Tape, models: Models, i: int, amount: float, blames: np.ndarray, by_miss: bool) -> None:
    total = 0.0
    for e in range(tape.starts[i], tape.starts[i + 1]):
        total += _contribution(tape, models, i, e, by_miss)
    if total > 0:
        for e in range(tape.starts[i], tape.starts[i + 1]):
            blames[tape.sources[e]] += amount * (_contribution(tape, models, i, e, by_miss) / total)


@inlined
def _contribution(tape: Tape, models: Models, i: int, e: int, by_miss: bool) -> float:
    """Estimate how much one source adds to a node's width, or to its miss."""
    j = tape.sources[e]
    width = models.misses[j] if by_miss else models.hi[j] - models.lo[j]
    if tape.kinds[i] == PRODUCT:
        other = tape.sources[tape.starts[i] + (e == tape.starts[i])]
        return width * max(-models.lo[other], models.hi[other])
    return width * abs(tape.weights[e]) if tape.kinds[i] == SUM else width


@subroutine(_nrt=False, error_model="numpy")
def worst_kink(tape: Tape, models: Models, blame: Blame, total: float, may_assume: bool) -> Kink:
    """Find the kink that is worth meeting, if there is one."""
    worst = -1
    for i in range(len(tape.kinds)):
        if not blame.tables[i] > 0:
            continue
        z = tape.sources[tape.starts[i]]
        first, last = pieces_between(tape, i, models.lo[z], models.hi[z])
        # Cases do not help where the argument itself is hardly known.
        suits_cases = may_assume and last - first <= _MOST_KINKS and models.degrees[z] > 0
        if tape.kinds[z] == INPUT:
            blame.arguments[z] += blame.tables[i] / _SHARE_FOR_AXIS
        elif suits_cases and 4 * models.misses[z] < models.hi[z] - models.lo[z]:
            blame.arguments[z] += blame.tables[i] / _SHARE_FOR_CASES
        else:
            blame.tables[i] = 0.0
        if blame.arguments[z] > total and (worst < 0 or blame.arguments[z] > blame.arguments[worst]):
            worst = z

    found = Kink(-1, 0.0, 0.0)
    largest = 0.0
    for i in range(len(tape.kinds)):
        if blame.tables[i] > 0 and tape.sources[tape.starts[i]] == worst:
            lo = models.lo[worst]
            hi = models.hi[worst]
            first, last = pieces_between(tape, i, lo, hi)
            for k in range(first, last):
                left = tape.pieces[k + 1, LEFT]
                right = tape.pieces[k, RIGHT]
                change = abs(tape.pieces[k + 1, SLOPE] - tape.pieces[k, SLOPE])
                height = change * min(left - lo, hi - right)
                score = blame.tables[i] * height / (models.hi[i] - models.lo[i])
                if score > largest:
                    largest = score
                    found = Kink(worst, left, right)
    return found
