"""Evaluate a tensor train's diffusion at each point.

Noise acts on each axis alone. So the diffused train is the product of the same cores, with each link's spline diffused.
One sweep forwards gives the sum over all paths up to each state, and so p. One sweep backwards gives the sums onwards
from each state. A core's slopes between those two give that axis's score. Both sweeps rescale as they go.

A path that starts far behind can win later. So the sweeps bound what the windows and underflow may have lost. If that
is too much, they run again with wider windows, and at last with a unit for each state.
"""

import math

import numpy as np

from ...support.compilation import inlined, kernel
from .links import Links, Scratch, diffuse_links, links_of
from .requests import Answer, Request, on_all_cores
from .views import (
    CURVATURE,
    SLOPE,
    VALUE,
    answer_means,
    answer_nan,
    answer_slopes,
    log_factor,
    look,
)

# The windows' squared radii in deviations, for each attempt. The first suits nearly all draws of the law, the second
# is as far as float64 holds the Gaussian with room to spare, and the last takes every factor, one by one.
_REACHES = 90.0, 1000.0, 1e300
_MOST_LOSS = 1e-13  # of p
_NEAR_ONE = 1e10  # sums within this factor of 1 are not worth rescaling
_UNDERFLOW = 1e-290  # at most this is lost from such sums, and from their products
# A product of rescalings is taken into the logarithm before it passes this or its inverse.
_SAFE_PRODUCT = 1e-50
_COST_OF_AN_AXIS = 2000  # in multiply-adds, roughly, before any link is counted


def evaluate(links: Links, request: Request) -> Answer:
    """Answer a request, on all cores."""
    answer = Answer.empty(request)
    n, d = request.x.shape

    def work(part: slice) -> None:
        first, end, _ = part.indices(n)
        _evaluate(links, request, answer, first, end, Scratch.of(links))

    on_all_cores(work, n, _COST_OF_AN_AXIS * d + len(links.coefficients))
    return answer


@kernel(nogil=True, error_model="numpy", _nrt=False)
def _evaluate(links: Links, request: Request, answer: Answer, first: int, end: int, scratch: Scratch) -> None:
    views = scratch.views
    last_row = CURVATURE if len(request.v) else SLOPE
    for i in range(first, end):
        is_new_time = i == first or len(request.m) > 1
        if not look(views, links.factors.placement, request, i, is_new_time):
            answer_nan(answer, i)
            continue

        for attempt, reach in enumerate(_REACHES):
            one_by_one = attempt == len(_REACHES) - 1
            log_sum = 0.0
            _clear(scratch.rows, last_row + 1)
            for a in range(len(views)):
                diffuse_links(links, a, reach, one_by_one, last_row, scratch)
            if one_by_one:
                log_sum += _give_states_units(links, last_row, scratch)
            log_sum += _sweep_forwards(links, request, i, scratch)
            cut_off = math.exp(-reach / 2) if views[0].sigma else 0.0
            loss = _sweep_backwards(links, request, answer, i, cut_off, scratch)
            answer.log_p[i] = log_sum + log_factor(views)
            if log_sum > -np.inf and loss <= _MOST_LOSS:
                break


@inlined
def _sweep_forwards(links: Links, request: Request, i: int, scratch: Scratch) -> float:
    """Fill in the sums over the paths up to each state, and return the log of that over all paths."""
    before = scratch.before
    rows = scratch.rows
    _clear(before, len(before))
    before[VALUE, 0] = 1.0

    log_sum = 0.0
    product = 1.0
    for a in range(len(scratch.views)):
        for link in links_of(links, a):
            before[VALUE, links.target[link]] += before[VALUE, links.source[link]] * rows[VALUE, link]
        if len(request.v):
            step = scratch.views[a].gain * request.v[i, a]
            for link in links_of(links, a):
                source = links.source[link]
                from_earlier_axes = before[SLOPE, source] * rows[VALUE, link]
                from_this_axis = before[VALUE, source] * rows[SLOPE, link] * step
                before[SLOPE, links.target[link]] += from_earlier_axes + from_this_axis

        size = _rescale(before, links.state_start[a + 1], links.state_start[a + 2])
        if min(size, product) > _SAFE_PRODUCT and max(size, product) < 1 / _SAFE_PRODUCT:
            product *= size
        else:
            log_sum += np.log(size) + np.log(product)
            product = 1.0
    return log_sum + np.log(product * abs(before[VALUE, before.shape[1] - 1]))


@inlined
def _sweep_backwards(
    links: Links, request: Request, answer: Answer, i: int, cut_off: float, scratch: Scratch
) -> float:
    """Fill in the sums onwards from each state, and answer each axis. Return a bound on the share of p that is lost.

    A window leaves out at most ``cut_off`` times a core's peak. That much is added to each link here, so these sums are
    upper bounds. With them the loss is at most the sum over the cores of what each one's addition contributes.
    """
    before = scratch.before
    after = scratch.after
    rows = scratch.rows
    last_state = after.shape[1] - 1
    _clear(after, len(after))
    after[VALUE, last_state] = 1.0
    has_mass = before[VALUE, last_state] > 0
    # The mean slope along v.
    along_all = before[SLOPE, last_state] / before[VALUE, last_state] if has_mass else 0.0
    if len(request.v):
        answer.laplacian[i] = 0.0

    loss = 0.0
    for a in range(len(scratch.views) - 1, -1, -1):
        view = scratch.views[a]
        left_out = cut_off * links.peak[a]
        total = slope = paths = 0.0
        for link in links_of(links, a):
            onwards = after[VALUE, links.target[link]]
            around = before[VALUE, links.source[link]] * onwards
            total += around * rows[VALUE, link]
            slope += around * rows[SLOPE, link]
            paths += around
            after[VALUE, links.source[link]] += (rows[VALUE, link] + left_out) * onwards
        inverse = 1 / total if has_mass and total > 0 else 0.0
        loss += (left_out * paths + _UNDERFLOW * (1 + links.peak[a])) * inverse if inverse else np.inf
        mean = slope * inverse
        answer_means(view, mean, answer, i, a)

        if len(request.v):
            step = view.gain * request.v[i, a]
            curvature, with_others = _second_sums(links, a, step, scratch)
            own = curvature * inverse
            product = with_others * inverse + own * step - mean * along_all
            answer_slopes(view, request.v[i, a], product, own - mean**2, answer, i, a)

        _rescale(after, links.state_start[a], links.state_start[a + 1])
        for state in range(links.state_start[a], links.state_start[a + 1]):
            after[VALUE, state] += _UNDERFLOW
    return loss


@inlined
def _second_sums(links: Links, axis: int, step: float, scratch: Scratch) -> tuple[float, float]:
    """Carry the derivatives of the sums back through a core.

    Return the sum with that core's curvatures, and the derivative along the other axes of the sum with its slopes.
    """
    before = scratch.before
    after = scratch.after
    rows = scratch.rows
    curvature = with_others = 0.0
    for link in links_of(links, axis):
        source = links.source[link]
        target = links.target[link]
        curvature += before[VALUE, source] * rows[CURVATURE, link] * after[VALUE, target]
        around = before[SLOPE, source] * after[VALUE, target] + before[VALUE, source] * after[SLOPE, target]
        with_others += around * rows[SLOPE, link]
        from_later_axes = rows[VALUE, link] * after[SLOPE, target]
        from_this_axis = rows[SLOPE, link] * step * after[VALUE, target]
        after[SLOPE, source] += from_later_axes + from_this_axis
    return curvature, with_others


@inlined
def _clear(array: np.ndarray, rows: int) -> None:
    """Put zeros in an array's first rows. Numba's own assignment to a slice would take one number at a time."""
    for row in range(rows):
        for column in range(array.shape[1]):
            array[row, column] = 0.0


@inlined
def _rescale(sums: np.ndarray, first: int, end: int) -> float:
    """Bring the sums of some states near 1, with their derivatives. Return the divisor, or 0 if they are all lost."""
    states = range(np.uint64(first), np.uint64(end))
    size = 0.0
    for state in states:
        size += abs(sums[VALUE, state])  # a window that cuts a factor can leave it a little below 0
    if 1 / _NEAR_ONE < size < _NEAR_ONE:
        return 1.0
    size = size if size > _UNDERFLOW else 0.0
    inverse = 1 / size if size else 0.0
    for state in states:
        sums[VALUE, state] *= inverse
        sums[SLOPE, state] *= inverse
    return size


@inlined
def _give_states_units(links: Links, last_row: int, scratch: Scratch) -> float:
    """Rescale links that have units of their own, so that the sum up to each state is 1. Return the log of p's unit."""
    log_sums = scratch.before[VALUE]  # free until the sweep forwards
    log_sums[:] = -np.inf
    log_sums[0] = 0.0
    log_units = scratch.log_units
    log_unit = 0.0
    for a in range(len(scratch.views)):
        of_core = links_of(links, a)
        # The largest unit is taken out first, since it may be so large that a sum with it would lose digits.
        largest = -np.inf
        for link in of_core:
            log_units[link] += log_sums[links.source[link]]
            largest = max(largest, log_units[link])
        log_unit += largest

        for link in of_core:
            value = scratch.rows[VALUE, link]
            is_held = value > 0 and log_units[link] > -np.inf
            log_units[link] = (log_units[link] - largest) + np.log(value) if is_held else -np.inf
            log_sums[links.target[link]] = np.logaddexp(log_sums[links.target[link]], log_units[link])
        for link in of_core:
            value = scratch.rows[VALUE, link]
            is_held = log_units[link] > -np.inf
            share = math.exp(log_units[link] - log_sums[links.target[link]])
            for row in range(last_row + 1):
                scratch.rows[row, link] = scratch.rows[row, link] / value * share if is_held else 0.0
    return log_unit + log_sums[len(log_sums) - 1]
