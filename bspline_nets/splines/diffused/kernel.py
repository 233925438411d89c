"""Evaluate a spline's diffusion at each point, from the terms in a window around it.

The window's *reach* is its squared radius, in deviations. It grows until the terms outside are negligible beside those
inside. So the result keeps its relative accuracy in the tails and in gaps of the support.
"""

import numpy as np

from ...support.compilation import inlined, kernel, pasted
from .factors import diffuse_factors
from .requests import Answer, Request, on_all_cores
from .sums import BEGIN, END, Scratch, add_patch
from .terms import Terms
from .views import (
    CURVATURE,
    SLOPE,
    WIDEST_TAU,
    answer_means,
    answer_nan,
    answer_slopes,
    log_factor,
    look,
    radius_of,
)

EVERY_PATCH = np.empty(0, np.int64)

_NEGLIGIBLE_LOG = 30.0  # the terms outside the window sum to less than exp(-30) = 1e-13 of p
_FARTHEST_TOGETHER = 900.0  # past this reach, terms that matter come near underflow, so factors go one by one

# These are margins, which trade the window's size against retries.
_FIRST_REACH = 2 * _NEGLIGIBLE_LOG + 12  # enough if the sum is at least exp(-6) of its bound
_ROUND_UP = 1 + 1e-12  # so that a huge reach, which absorbs any addend, still grows
_GROWTH_IF_EMPTY = 4
_MOST_REACH = 1e300  # ends the search before the reach overflows

_COST_OF_A_POINT = 1000  # in multiply-adds, roughly, before any term is counted


def evaluate(terms: Terms, request: Request) -> Answer:
    """Answer a request from all of a spline's terms, on all cores."""
    answer = Answer.empty(request)
    evaluate_some(terms, request, answer, np.arange(len(request.x)))
    return answer


def undiffused_values(terms: Terms, x: np.ndarray) -> np.ndarray:
    """Evaluate the spline itself at the points x (n, d). It may have any mass."""
    return np.exp(evaluate(terms, Request.with_noise(x, 0.0)).log_p)


def evaluate_some(
    terms: Terms,
    request: Request,
    answer: Answer,
    points: np.ndarray,
    patches: np.ndarray = EVERY_PATCH,
    most_reach: float = _MOST_REACH,
) -> np.ndarray:
    """Answer the points of a request that have the given numbers.

    If ``patches`` is given, each point takes only the patch of that number. No window passes ``most_reach``. The
    result tells for each of the points whether all that lies farther from it is negligible.
    """
    settled = np.empty(len(points), bool)

    def work(part: slice) -> None:
        scratch = Scratch.of(terms, request.x.shape[1], wants_hessian=len(request.v) > 0)
        _evaluate(terms, request, answer, points[part], patches[part], most_reach, scratch, settled[part])

    on_all_cores(work, len(points), _COST_OF_A_POINT + len(terms.coefficients))
    return settled


@kernel(nogil=True, error_model="numpy", _nrt=False)
def _evaluate(
    terms: Terms,
    request: Request,
    answer: Answer,
    points: np.ndarray,
    patches: np.ndarray,
    most_reach: float,
    scratch: Scratch,
    settled: np.ndarray,
) -> None:
    last_row = CURVATURE if len(request.v) else SLOPE
    log_bound = 0.0
    for k, i in enumerate(points):
        is_new_time = k == 0 or len(request.m) > 1
        is_valid = look(scratch.views, terms.factors.placement, request, i, is_new_time)
        if is_new_time:
            log_bound = _log_bound(terms, scratch.views)
        if not is_valid:
            answer_nan(answer, i)
            settled[k] = True
            continue

        first_patch = patches[k] if len(patches) else 0
        patch_end = first_patch + 1 if len(patches) else len(terms.sheet_start) - 1
        log_sum, settled[k] = _sum_enough(
            terms, first_patch, patch_end, log_bound, most_reach, last_row, scratch
        )
        _answer(request, answer, i, log_sum, scratch)


@inlined
def _log_bound(terms: Terms, views: np.ndarray) -> float:
    """Find a number such that the terms outside any window sum to at most ``exp(number - reach / 2)``.

    One bound is their mass, 1, times the Gaussian's height. The other is their peak times the Gaussian's integral,
    which has a tail along each axis.
    """
    by_mass = 1.0
    by_peak = len(views) * terms.peak
    for view in views:
        by_mass *= view.normaliser
        by_peak *= max(1.0, view.tau / WIDEST_TAU)
    return np.log(min(by_mass, by_peak))


@pasted
def _sum_enough(
    terms: Terms,
    first_patch: int,
    patch_end: int,
    log_bound: float,
    most_reach: float,
    last_row: int,
    scratch: Scratch,
) -> tuple[float, bool]:
    """Widen the window until the terms outside it are negligible. Return the log of its sum, and whether they are."""
    reach = _FIRST_REACH
    while True:
        one_by_one = reach > _FARTHEST_TOGETHER
        log_unit = _sum_window(terms, first_patch, patch_end, reach, one_by_one, last_row, scratch)
        total = scratch.sums[0]
        log_sum = np.log(total) + log_unit if total > 0 else -np.inf
        needed = 2 * (_NEGLIGIBLE_LOG + log_bound - log_sum)
        if reach >= min(needed, most_reach) or scratch.views[0].tau == 0:
            for view in scratch.views:
                needed += view.z_gap**2  # a reach counts from the centre, and this from the point
            return log_sum, needed <= most_reach
        reach = needed * _ROUND_UP + 1 if total > 0 else _GROWTH_IF_EMPTY * reach
        reach = min(reach, most_reach)


@pasted
def _sum_window(
    terms: Terms,
    first_patch: int,
    patch_end: int,
    reach: float,
    one_by_one: bool,
    last_row: int,
    scratch: Scratch,
) -> float:
    """Sum the terms in the window into ``scratch.sums``, and return the log of their unit."""
    d = len(scratch.views)
    for k in range(len(scratch.sums)):
        scratch.sums[k] = 0.0
    log_unit = -np.inf if one_by_one else 0.0
    for patch in range(first_patch, patch_end):
        for a in range(d):
            view = scratch.views[a]
            radius = radius_of(view, reach)
            begin, end = diffuse_factors(
                terms.factors,
                patch * d + a,
                a,
                view,
                radius,
                one_by_one,
                last_row,
                scratch.work,
                scratch.rows[a],
            )
            if begin == end:
                break
            scratch.window[a, BEGIN] = begin
            scratch.window[a, END] = end
        else:  # the patch reaches into the window along every axis
            log_unit = add_patch(terms, patch, one_by_one, last_row, log_unit, scratch)
    return log_unit


@inlined
def _answer(request: Request, answer: Answer, i: int, log_sum: float, scratch: Scratch) -> None:
    """Turn the sums into the answer for point i. Where p is 0, so is all that its terms add to the derivatives."""
    views = scratch.views
    sums = scratch.sums
    d = len(views)

    log_p = log_sum + log_factor(views)
    answer.log_p[i] = log_p
    is_empty = log_sum == -np.inf or (log_p == -np.inf and not views[0].sigma)
    for k in range(1, len(sums)):
        sums[k] = 0.0 if is_empty else sums[k] / sums[0]

    for a in range(d):
        answer_means(views[a], sums[1 + a], answer, i, a)
    if len(request.v):
        answer.laplacian[i] = 0.0
        for a in range(d):
            product = diagonal = 0.0
            for b in range(d):
                entry = sums[1 + d + a * d + b] - sums[1 + a] * sums[1 + b]
                product += entry * views[b].gain * request.v[i, b]
                if a == b:
                    diagonal = entry
            answer_slopes(views[a], request.v[i, a], product, diagonal, answer, i, a)
