"""Bound the magnitude of a tape's outputs on each cell of a batch, and say how to divide the cell."""

from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined, kernel, pasted, subroutine
from ....support.threads import for_chunks
from .allowances import TINY, UNIT, above, grown
from .backward import NEGLIGIBLE_SHARE, Multipliers, backward, new_multipliers
from .forward import EMPTY, ENCLOSED, Patches, forward
from .models import Models, new_models
from .polynomials import Basis
from .splitting import Blame, assign_blame, clear, new_blame, worst_kink
from .tape import INPUT, KNOWN, Tape

MOST_CASES = 6  # A cell may assume so many at once. It is a choice.
MOST_SYMBOLS = 256  # Each makes every node dearer. It is a choice too.
NO_NODE = -1

# These are tuned, and only trade time against tightness.
_PATCH_SHARE = 0.05  # A patch whose remainder adds this share of a bound that is enough is made anew.
_FINE_PATCH = 1e-6  # But where its effect is unknown, one with this relative remainder is kept.

_BLUR = 8 * UNIT  # A bound cannot be brought much below this share of the values that it is computed from.


class Cells(NamedTuple):
    """Boxes, each within a patch, and what is assumed on each.

    Attributes
    ----------
    lo, hi
        The corners, each (n, d).
    patch
        The number of each cell's patch.
    case_nodes, case_ranges
        Of shapes (n, MOST_CASES) and (n, MOST_CASES, 2). The cell stands only for its points at which these nodes lie
        in these ranges. An unused place has NO_NODE.
    """

    lo: np.ndarray
    hi: np.ndarray
    patch: np.ndarray
    case_nodes: np.ndarray
    case_ranges: np.ndarray


class Verdicts(NamedTuple):
    """What was found for each cell. Only ``bound`` is proved; the rest guides the search.

    Attributes
    ----------
    bound
        No output's magnitude is larger.
    floor, blur, teeth
        Estimates of what no division would remove from the bound, of its rounding, and of the part that the squares'
        teeth add.
    axis, node, place
        Divide along this axis, or if it is -1 into cases of this node. The two floats (n, 2) enclose the place.
    is_stale
        Whether the parts need patches of their own.
    """

    bound: np.ndarray
    floor: np.ndarray
    blur: np.ndarray
    teeth: np.ndarray
    axis: np.ndarray
    node: np.ndarray
    place: np.ndarray
    is_stale: np.ndarray


def judged(tape: Tape, basis: Basis, patches: Patches, cells: Cells, enough: float, chunk: int) -> Verdicts:
    """Bound all the cells, so many at a time on each thread. A bound of at most ``enough`` is not improved.

    Cases that no longer say anything are removed from the cells.
    """
    n, d = cells.lo.shape
    verdicts = Verdicts(
        *np.zeros((4, n)), *np.full((2, n), -1, np.int32), np.zeros((n, 2)), np.zeros(n, bool)
    )

    def work(part: slice) -> None:
        models = new_models(tape, basis, min(len(tape.kinds), MOST_SYMBOLS))
        rooms = models, new_multipliers(models), new_blame(tape, d)
        _judge_all(tape, basis, patches, cells, verdicts, *part.indices(n)[:2], enough, *rooms)

    for_chunks(work, n, chunk)
    return verdicts


@kernel(nogil=True, _nrt=False, error_model="numpy")
def _judge_all(
    tape: Tape,
    basis: Basis,
    patches: Patches,
    cells: Cells,
    verdicts: Verdicts,
    first: int,
    end: int,
    enough: float,
    models: Models,
    multipliers: Multipliers,
    blame: Blame,
) -> None:
    for c in range(first, end):
        nodes = cells.case_nodes[c]
        has_cases = False
        for k, node in enumerate(nodes):
            if node != NO_NODE:
                has_cases = True
                models.least[node] = max(models.least[node], cells.case_ranges[c, k, 0])
                models.greatest[node] = min(models.greatest[node], cells.case_ranges[c, k, 1])
        outcome = forward(tape, basis, models, multipliers, cells.lo[c], cells.hi[c], patches, cells.patch[c])
        for node in nodes:
            if node != NO_NODE:
                models.least[node] = tape.least[node]
                models.greatest[node] = tape.greatest[node]

        if outcome == ENCLOSED:
            _drop_idle_cases(models, cells, c)
            for output in tape.outputs:
                _judge(tape, basis, patches, cells, verdicts, c, output, enough, models, multipliers, blame)
        elif outcome != EMPTY or not has_cases:  # Only cases can make a cell empty.
            verdicts.bound[c] = np.inf
            verdicts.is_stale[c] = True


@inlined
def _drop_idle_cases(models: Models, cells: Cells, c: int) -> None:
    """Forget the assumptions that the whole cell meets. That can only add points to what it stands for."""
    for k, node in enumerate(cells.case_nodes[c]):
        least, greatest = cells.case_ranges[c, k]
        if node != NO_NODE and least < models.lo[node] and models.hi[node] < greatest:
            cells.case_nodes[c, k] = NO_NODE


@pasted
def _judge(
    tape: Tape,
    basis: Basis,
    patches: Patches,
    cells: Cells,
    verdicts: Verdicts,
    c: int,
    output: int,
    enough: float,
    models: Models,
    multipliers: Multipliers,
    blame: Blame,
) -> None:
    """Bound one output, and let it decide the verdict if it is the worst so far."""
    bound = max(-models.lo[output], models.hi[output])
    if bound <= max(enough, verdicts.bound[c]):
        verdicts.bound[c] = max(verdicts.bound[c], bound)
        return

    miss = backward(tape, basis, models, multipliers, output, enough)
    peak = 0.0
    bound = 0.0
    for sign, by_range in ((1.0, models.hi[output]), (-1.0, -models.lo[output])):
        one_way = _peak(basis, models, cells, c, output, sign)
        by_polynomial = above(one_way + miss)
        bound = max(bound, by_polynomial if by_polynomial < by_range else by_range)
        peak = max(peak, one_way)
    if bound <= verdicts.bound[c]:
        return
    verdicts.bound[c] = bound
    if bound <= enough:
        return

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


@subroutine(_nrt=False, error_model="numpy")
def _peak(basis: Basis, models: Models, cells: Cells, c: int, output: int, sign: float) -> float:
    """Bound ``sign`` times an output's polynomial from above, at the points that meet the cases.

    Where a case says that g >= 0, a multiple of g may be added. Those multiples are tried that cancel a linear term.
    """
    p = models.polynomials[output]
    best = _peak_with(basis, models, output, sign, output, 0.0, 0.0)
    for k, node in enumerate(cells.case_nodes[c]):
        if node == NO_NODE or min(models.degrees[node], models.degrees[output]) == 0:
            continue
        for a in range(cells.lo.shape[1]):
            factor = -sign * p[1 + a] / models.polynomials[node, 1 + a]
            end = cells.case_ranges[c, k, 0 if factor > 0 else 1]
            if np.isfinite(factor) and np.isfinite(end):
                found = _peak_with(basis, models, output, sign, node, factor, end)
                best = found if found < best else best
    return best


@inlined
def _peak_with(
    basis: Basis, models: Models, output: int, sign: float, node: int, factor: float, end: float
) -> float:
    """Bound ``sign p + factor (v - end)`` from above, for the output's polynomial p and the node's value v."""
    p = models.polynomials[output]
    q = models.polynomials[node]
    p_size = basis.sizes[models.degrees[output]]
    q_size = basis.sizes[models.degrees[node]]
    rise = abs(factor) * models.misses[node]
    for k in range(1, max(p_size, q_size)):
        coefficient = (sign * p[k] if k < p_size else 0.0) + (factor * q[k] if k < q_size else 0.0)
        rise += abs(coefficient) * (not (basis.is_even[k] and coefficient < 0))
    rounding = 2 * UNIT * (models.norms[output] + abs(factor) * (models.norms[node] + abs(end)))
    return above(sign * p[0] + factor * (q[0] - end) + grown(rise + rounding))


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
