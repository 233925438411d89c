"""Integrate p_t times the squared error over x, at all the times of a strip at once.

On a cell, the error is ``a + b u_x + c u_t``, give or take r. So by Minkowski's inequality its integral is at most

    width * (largest p) * (root mean square over u_x of (a + b u_x + c u_t), plus r)^2.

That is convex in t, so it lies below its chord. The chords of all the cells are added up before the worst time is
sought, which lets their slopes cancel. For that the strip is halved again and again, into a binary tree whose leaves
are *slots*. A cell's times are always those of one node of the tree.
"""

import math
from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined, kernel
from ....support.threads import raise_if_cancelled
from ..cells.allowances import TINY, UNIT, grown
from ..cells.backward import Multipliers, backward, new_multipliers
from ..cells.forward import ENCLOSED, forward
from ..cells.models import Models, Patches, new_models
from ..cells.polynomials import Basis, basis_of
from ..cells.splitting import Blame, assign_blame, clear, new_blame
from ..cells.tape import Tape
from ..monomials import centre_and_radius
from ..targets.diffused.rounded import exp_above
from .slabs import PATCH_ORDER, halfway

MOST_CELLS = 2**32
"""A sweep may have so many cells."""

# This covers the roundings in a sum of so many positive terms, and the few hundred in its terms and in the tree.
_OUTWARDS = 1 + 2.0**-20

_DEPTH = 12  # of the tree; a strip that needs finer cells is cut into narrower ones
_CELLS_PER_CALL = 100_000  # Ctrl-C takes effect between calls of the kernel.
_MOST_HALVINGS = 2200  # Float64 allows fewer than this along x and t together, which limits the stack.

_AT_START, _AT_END, _ESTIMATE, _LOWER = range(4)  # These are the columns of a node's sums.


class Swept(NamedTuple):
    """The integral on each slot of a strip.

    Attributes
    ----------
    times
        The slots' ends, (slots + 1,).
    upper, lower
        Proved bounds at all times of each slot, (slots,).
    estimate
        What the cells' centres suggest, (slots,). It only guides the search.
    cells
        How many cells were bounded, among them those that were then divided.
    """

    times: np.ndarray
    upper: np.ndarray
    lower: np.ndarray
    estimate: np.ndarray
    cells: int


class _Stack(NamedTuple):
    """The cells that are waiting: their ends along x (n, 2), those of their slots (n, 2), and their patches (n,)."""

    x: np.ndarray
    slots: np.ndarray
    patch: np.ndarray


class _Room(NamedTuple):
    """What one thread's passes write into."""

    lo: np.ndarray
    hi: np.ndarray
    models: Models
    multipliers: Multipliers
    blame: Blame


def sweep(
    tape: Tape, patches: Patches, start: float, end: float, threshold: float, most_cells: int
) -> Swept | None:
    """Integrate over the patches, at the times from start to end. Return None if that takes too many cells.

    The tape's outputs are the error and log p. Each patch's times come from halving a strip that these times also come
    from. A cell is divided while its slack, times its share of the strip's times, is over the threshold.
    """
    times = _slot_ends(start, end)
    stack, height = _first_cells(patches, times)
    basis = basis_of(2, 1, PATCH_ORDER)
    models = new_models(tape, basis)
    room = _Room(np.zeros(2), np.zeros(2), models, new_multipliers(models), new_blame(tape, 2))
    sums = np.zeros((2 * (len(times) - 1), 4))

    cells = 0
    while height:
        raise_if_cancelled()
        height, done = _work_off(tape, basis, patches, times, threshold, stack, height, sums, room)
        cells += done
        if cells > min(most_cells, MOST_CELLS):
            return None

    on_slots = _pushed_down(sums, times)
    upper = np.maximum(on_slots[:, _AT_START], on_slots[:, _AT_END]) * _OUTWARDS + TINY
    lower = np.maximum(on_slots[:, _LOWER] / _OUTWARDS - TINY, 0)
    return Swept(times, np.where(np.isnan(upper), np.inf, upper), lower, on_slots[:, _ESTIMATE], cells)


def _slot_ends(start: float, end: float) -> np.ndarray:
    times = np.array([start, end])
    for _ in range(_DEPTH):
        finer = np.empty(2 * len(times) - 1)
        finer[::2] = times
        finer[1::2] = halfway(times[:-1], times[1:])
        if not (finer[:-1] < finer[1:]).all():
            break
        times = finer
    return times


def _first_cells(patches: Patches, times: np.ndarray) -> tuple[_Stack, int]:
    """Make a cell of each patch's part in the strip, and count them."""
    starts = np.maximum(patches.lo[:, 1], times[0])
    ends = np.minimum(patches.hi[:, 1], times[-1])
    is_one_time = times[0] == times[-1]
    inside = np.flatnonzero(starts <= ends if is_one_time else starts < ends)
    spans = np.column_stack([starts, ends])[inside]
    slots = np.tile([0, 1], (len(inside), 1)) if is_one_time else np.searchsorted(times, spans)
    lengths = slots[:, 1] - slots[:, 0]
    if (times[slots] != spans).any() or (lengths & (lengths - 1)).any() or (slots[:, 0] % lengths).any():
        raise AssertionError("a patch's times are no node of the strip's tree")

    spare = np.zeros((_MOST_HALVINGS, 2), np.int64)
    x = np.column_stack([patches.lo[inside, 0], patches.hi[inside, 0]])
    stack = _Stack(np.vstack([x, spare]), np.vstack([slots, spare]), np.concatenate([inside, spare[:, 0]]))
    return stack, len(inside)


def _pushed_down(sums: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Add each node's sums to its children's, and give those of the slots. Node k has the children 2k and 2k + 1."""
    slots = len(times) - 1
    count = 1
    while count < slots:
        parents = sums[count : 2 * count]
        ends = times[:: slots // (2 * count)]
        starts, middles, stops = ends[:-1:2], ends[1::2], ends[2::2]
        of_start = (stops - middles) / (stops - starts)
        of_end = (middles - starts) / (stops - starts)
        at_middle = parents[:, _AT_START] * of_start + parents[:, _AT_END] * of_end

        halves = np.repeat(parents, 2, axis=0)
        halves[::2, _AT_END] = halves[1::2, _AT_START] = at_middle
        sums[2 * count : 4 * count] += halves
        count *= 2
    return sums[slots:]


@kernel(nogil=True, _nrt=False, error_model="numpy")
def _work_off(
    tape: Tape,
    basis: Basis,
    patches: Patches,
    times: np.ndarray,
    threshold: float,
    stack: _Stack,
    height: int,
    sums: np.ndarray,
    room: _Room,
) -> tuple[int, int]:
    """Take cells off the stack, and add each to the sums or put its halves back. Give the height, and a count."""
    lo, hi, models, multipliers, _ = room
    error, log_p = tape.outputs[0], tape.outputs[1]
    slots = len(times) - 1
    done = 0
    while height and done < _CELLS_PER_CALL:
        done += 1
        top = height - 1
        first, last = stack.slots[top, 0], stack.slots[top, 1]
        node = (slots + first) // (last - first)
        lo[0], hi[0] = stack.x[top, 0], stack.x[top, 1]
        lo[1], hi[1] = times[first], times[last]
        if forward(tape, basis, models, multipliers, lo, hi, patches, stack.patch[top]) != ENCLOSED:
            sums[node, _AT_START] = sums[node, _AT_END] = np.inf
            height -= 1
            continue

        miss = backward(tape, basis, models, multipliers, error, 0.0)
        miss = miss if miss < models.misses[error] else models.misses[error]
        at_start, at_end, estimate, lower = _integrals(models, error, log_p, miss, lo, hi)

        middle = lo[0] / 2 + hi[0] / 2
        slack = (at_start + at_end) / 2 - estimate
        if not (slack * (last - first) > threshold * slots and lo[0] < middle < hi[0]):
            sums[node, _AT_START] += at_start
            sums[node, _AT_END] += at_end
            sums[node, _ESTIMATE] += estimate
            sums[node, _LOWER] += lower
            height -= 1
            continue

        for side in range(2):
            stack.x[height, side] = stack.x[top, side]
            stack.slots[height, side] = stack.slots[top, side]
        stack.patch[height] = stack.patch[top]
        if last - first > 1 and _blames_time(tape, basis, room, error, log_p, miss):
            stack.slots[top, 1] = stack.slots[height, 0] = (first + last) // 2
        else:
            stack.x[top, 1] = stack.x[height, 0] = middle
        height += 1
    return height, done


@inlined
def _linear_terms(models: Models, node: int) -> tuple[float, float]:
    if models.degrees[node] == 0:
        return 0.0, 0.0
    return models.polynomials[node, 1], models.polynomials[node, 2]


@inlined
def _integrals(
    models: Models, error: int, log_p: int, miss: float, lo: np.ndarray, hi: np.ndarray
) -> tuple[float, float, float, float]:
    """Give a cell's upper bounds at its first and its last time, an estimate, and a lower bound at all its times."""
    a = models.polynomials[error, 0]
    b, c = _linear_terms(models, error)
    # The first term covers every rounding from here to the root mean squares, and the second their underflows.
    r = grown(miss + 16 * UNIT * (abs(a) + abs(b) + abs(c)) + 2.0**-500)

    # The cell may stop short of u = -1 or u = 1, since its centre and radius are floats.
    centre, radius = centre_and_radius(lo[0], hi[0])
    left = (lo[0] - centre) / radius
    right = (hi[0] - centre) / radius
    mean = a + b * (left + right) / 2
    variance = (b * (right - left)) ** 2 / 12
    centre, radius = centre_and_radius(lo[1], hi[1])
    at_start = math.sqrt((mean + c * ((lo[1] - centre) / radius)) ** 2 + variance)
    at_end = math.sqrt((mean + c * ((hi[1] - centre) / radius)) ** 2 + variance)
    at_centre = math.sqrt(mean**2 + variance)

    width = hi[0] - lo[0]
    most_mass = width * exp_above(models.hi[log_p]) + TINY
    least_mass = width / exp_above(-models.lo[log_p])
    return (
        most_mass * (at_start + r) ** 2,
        most_mass * (at_end + r) ** 2,
        math.sqrt(most_mass * least_mass) * at_centre**2,
        least_mass * max(at_centre - abs(c) - r, 0.0) ** 2,
    )


@inlined
def _blames_time(tape: Tape, basis: Basis, room: _Room, error: int, log_p: int, miss: float) -> bool:
    """Tell whether more of the slack comes from the cell's times than from its x. Either answer is sound."""
    models = room.models
    clear(room.blame)
    assign_blame(tape, basis, models, room.multipliers, room.blame, error, 0.0)
    b, c = _linear_terms(models, error)
    size = abs(models.polynomials[error, 0]) + (abs(b) + abs(c)) / 2 + miss
    log_p_by_x, log_p_by_t = _linear_terms(models, log_p)
    by_x = 2 * size * room.blame.axes[0] + size**2 * abs(log_p_by_x) / 2
    by_t = 2 * size * room.blame.axes[1] + size**2 * abs(log_p_by_t) / 2 + c * c
    return by_t > by_x
