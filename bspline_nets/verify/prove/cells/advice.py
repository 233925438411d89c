"""Tell the search what a cell's bound is made of, and how to divide the cell. Nothing here is part of a proof."""

from ....support.compilation import inlined, pasted
from .allowances import TINY, UNIT
from .backward import NEGLIGIBLE_SHARE, Multipliers
from .batch import NO_NODE, Cells, Verdicts
from .models import Models, Patches
from .polynomials import Basis
from .splitting import Blame, assign_blame, clear, worst_kink
from .tape import INPUT, KNOWN, Tape

# These are tuned, and only trade time against tightness.
_PATCH_SHARE = 0.05  # A patch whose remainder adds this share of a bound that is enough is made anew.
_FINE_PATCH = 1e-6  # But where its effect is unknown, one with this relative remainder is kept.

_BLUR = 8 * UNIT  # A bound cannot be brought much below this share of the values that it is computed from.


@pasted
def advise(
    tape: Tape,
    basis: Basis,
    patches: Patches,
    cells: Cells,
    verdicts: Verdicts,
    c: int,
    output: int,
    enough: float,
    peak: float,
    miss: float,
    models: Models,
    multipliers: Multipliers,
    blame: Blame,
) -> None:
    """Fill in the verdict of cell c beside its bound, which an output with this peak and this miss has just set."""
    bound = verdicts.bound[c]

    # The value at the centre stays, unless the centre may fail a case. Then it goes once that case is seen to be empty.
    at_centre = min(abs(models.polynomials[output, 0]), peak)
    swing = peak - at_centre
    clear(blame)
    doubtful = at_centre if _blame_failed_cases(models, cells, c, blame, at_centre) else 0.0
    at_centre -= doubtful
    _estimate_floor(basis, models, multipliers, verdicts, c, output, at_centre)
    verdicts.floor[c] -= peak + miss - bound  # Where the range gave the bound, the polynomial says little.
    # A fine patch is also made anew, once it accounts for much of what keeps the cell from being retired.
    excess = bound - max(enough, verdicts.floor[c] + verdicts.teeth[c])
    tolerated = min(_PATCH_SHARE * enough, max(abs(excess), NEGLIGIBLE_SHARE * enough) / 2)
    verdicts.is_stale[c] = _is_stale(tape, models, multipliers, patches, cells.patch[c], output, tolerated)
    total = doubtful + assign_blame(tape, basis, models, multipliers, blame, output, swing)
    _choose_division(tape, models, blame, cells, verdicts, c, total)


@inlined
def _blame_failed_cases(models: Models, cells: Cells, c: int, blame: Blame, amount: float) -> bool:
    """Blame the width of each node whose case may fail at the cell's centre. Return whether there is one."""
    has_failed = False
    for k, node in enumerate(cells.case_nodes[c]):
        least, greatest = cells.case_ranges[c, k]
        if node == NO_NODE:
            continue
        if not least + models.misses[node] < models.polynomials[node, 0] < greatest - models.misses[node]:
            blame.widths[node] += amount
            has_failed = True
    return has_failed


@inlined
def _estimate_floor(
    basis: Basis,
    models: Models,
    multipliers: Multipliers,
    verdicts: Verdicts,
    c: int,
    output: int,
    at_centre: float,
) -> None:
    floor = at_centre
    blur = TINY / UNIT
    teeth = 0.0
    for i in range(output + 1):
        if multipliers.norms[i] == 0:
            continue
        # The multiplier's values at the centre and at two corners show how much of its norm it attains.
        own = multipliers.polynomials[i]
        at_top = 0.0
        at_bottom = 0.0
        for k in range(basis.sizes[multipliers.degrees[i]]):
            at_top += own[k]
            at_bottom += -own[k] if basis.degrees[k] & 1 else own[k]
        attained = max(abs(own[0]), abs(at_top), abs(at_bottom))
        floor += attained * models.fixed[i]
        blur += attained * _BLUR * models.norms[i]
        teeth += attained * min(models.local[i], models.teeth[i])
    verdicts.floor[c] = floor
    verdicts.blur[c] = blur
    verdicts.teeth[c] = teeth


@inlined
def _is_stale(
    tape: Tape,
    models: Models,
    multipliers: Multipliers,
    patches: Patches,
    patch: int,
    output: int,
    tolerated: float,
) -> bool:
    for i in range(output + 1):
        if tape.kinds[i] == KNOWN:
            remainder = patches.remainders[patch, tape.indices[i]]
            unknown_weight = 1.0 if remainder > _FINE_PATCH * models.norms[i] else 0.0
            weight = multipliers.norms[i] if multipliers.norms[i] > 0 else unknown_weight
            if weight * remainder > tolerated:
                return True
    return False


@inlined
def _choose_division(
    tape: Tape, models: Models, blame: Blame, cells: Cells, verdicts: Verdicts, c: int, total: float
) -> None:
    """Record a kink, or else the axis with the most blame. If no axis has any, the search will choose."""
    may_assume = False
    for node in cells.case_nodes[c]:
        may_assume |= node == NO_NODE
    kink = worst_kink(tape, models, blame, total, may_assume)
    verdicts.node[c] = verdicts.axis[c] = -1
    verdicts.place[c, 0] = kink.left
    verdicts.place[c, 1] = kink.right
    if kink.argument >= 0 and tape.kinds[kink.argument] == INPUT:
        verdicts.axis[c] = tape.indices[kink.argument]
        verdicts.place[c, 1] = kink.left  # The two parts then meet at one float.
    elif kink.argument >= 0:
        verdicts.node[c] = kink.argument
    else:
        most = 0.0
        for a, own in enumerate(blame.axes):
            middle = cells.lo[c, a] / 2 + cells.hi[c, a] / 2
            if own > most and cells.lo[c, a] < middle < cells.hi[c, a]:
                most = own
                verdicts.axis[c] = a
                verdicts.place[c, 0] = verdicts.place[c, 1] = middle
