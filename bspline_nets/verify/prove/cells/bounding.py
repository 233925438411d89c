"""Bound the magnitude of a tape's outputs on each cell of a batch."""

import numpy as np

from ....support.compilation import inlined, kernel, pasted, subroutine
from ....support.threads import for_chunks
from .advice import advise
from .allowances import UNIT, above, grown
from .backward import Multipliers, backward, new_multipliers
from .batch import NO_NODE, Cells, Verdicts
from .forward import EMPTY, ENCLOSED, forward
from .models import Models, Patches, new_models
from .polynomials import Basis
from .splitting import Blame, new_blame
from .tape import Tape


def judged(tape: Tape, basis: Basis, patches: Patches, cells: Cells, enough: float, chunk: int) -> Verdicts:
    """Bound all the cells, so many at a time on each thread. A bound of at most ``enough`` is not improved.

    Cases that no longer say anything are removed from the cells.
    """
    n, d = cells.lo.shape
    bound, floor, blur, teeth = np.zeros((4, n))
    axis, node = np.full((2, n), -1, np.int32)
    verdicts = Verdicts(bound, floor, blur, teeth, axis, node, np.zeros((n, 2)), np.zeros(n, bool))

    def work(part: slice) -> None:
        models = new_models(tape, basis)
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
    if bound > enough:
        advise(
            tape, basis, patches, cells, verdicts, c, output, enough, peak, miss, models, multipliers, blame
        )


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
