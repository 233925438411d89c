"""Invert the distribution function of a law on a line.

Each quantile is sought in its own tail, whose mass is known to a relative error. The search takes Newton's steps while
they help, and otherwise halves the interval that is known to hold the answer. So it is fast where the law is smooth,
and still ends at a jump, a gap or an edge. SciPy's root finders for arrays use neither the density nor a first guess,
and may stop anywhere inside a gap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special

from .bulk import FEW_DRAWS, Bulk, Diffuse, Draws
from .scales import Scales

TailMasses = Callable[[np.ndarray, Scales], tuple[np.ndarray, np.ndarray]]

# A *miss* is the log of the ratio between the tail's mass at a point and the mass that is wanted.
_EXACT_MISS = 4 * np.finfo(float).eps
_NOISY_MISS = 1e-9  # below this, a Newton step that does not help has met the rounding of the masses
_NEAR_MISS = 1e-3
_SAME_DENSITY = 1e-3  # a step over which log p changes by less has stayed where the law is nearly uniform
_NEWTON_ROUNDS = 40  # after these only halving is left, of which 64 rounds reach any float64
_MOST_ROUNDS = 160
# In these first rounds an interval is halved by its length, and later by its count of floats.
_PLAIN_HALVINGS = 12
_FARTHEST = 1e150  # squares still fit in float64; a quantile past this counts as infinite
# Many quantiles at one time start from a curve through this many of them.
_GUIDES = 1024


class LineLaw(NamedTuple):
    """What the search needs of a density with d = 1."""

    tail_masses: TailMasses
    diffuse: Diffuse
    draws: Draws


def quantiles(law: LineLaw, q: np.ndarray, scales: Scales) -> np.ndarray:
    """Return, for each q (n,) in [0, 1], the point (n,) below which the mass is q. NaN gives NaN."""
    x = np.full(len(q), np.nan)
    is_end = (q == 0) | (q == 1)
    is_blurred = is_end & (scales.sigma > 0)
    x[is_blurred] = np.where(q[is_blurred] == 0, -np.inf, np.inf)
    for end in (0, 1):
        rows = np.flatnonzero((q == end) & (scales.sigma == 0))
        if len(rows):
            x[rows] = scales.rows(rows).m * _end_of_support(law, side=2 * end - 1)

    rows = np.flatnonzero((q > 0) & (q < 1) & np.isfinite(scales.sigma))
    if len(rows):
        x[rows] = _inner_quantiles(law, q[rows], scales.rows(rows))
    return x


def _inner_quantiles(law: LineLaw, q: np.ndarray, scales: Scales) -> np.ndarray:
    """Guess the quantiles for 0 < q < 1, and search from there."""
    bulk = Bulk.of(law.draws)
    width = np.broadcast_to(bulk.width(scales), len(q))
    z = special.ndtri(q)
    if len(scales.m) == 1 and len(q) > 4 * _GUIDES:
        return _search(law, q, scales, _guided_guess(law, q, z, scales), width)

    # The data and the noise each add their own quantile, shrunk so that the variances add.
    data = np.quantile(law.draws(FEW_DRAWS), q) - bulk.centre
    guess = scales.m * bulk.centre + scales.m * data * (scales.m * bulk.spread / width)
    guess += scales.sigma * z * (scales.sigma / width)
    return _search(law, q, scales, guess, width)


def _guided_guess(law: LineLaw, q: np.ndarray, z: np.ndarray, scales: Scales) -> np.ndarray:
    """Find some of the quantiles, and interpolate the others as a function of the normal law's quantiles z."""
    guide_q = np.sort(q)[np.linspace(0, len(q) - 1, _GUIDES).astype(int)]
    guide_z, distinct = np.unique(special.ndtri(guide_q), return_index=True)
    guide_x = np.clip(_inner_quantiles(law, guide_q[distinct], scales), -_FARTHEST, _FARTHEST)
    if len(guide_x) == 1:
        return np.full(len(q), guide_x[0])
    return interpolate.PchipInterpolator(guide_z, guide_x)(z)


class _Search(NamedTuple):
    """The state of the quantiles that are not yet found. Every field has the shape (n,)."""

    rows: np.ndarray  # their places among all
    x: np.ndarray  # the point to try next
    lo: np.ndarray  # the answer is in (lo, hi]
    hi: np.ndarray
    stride: np.ndarray  # how far to go while one of those is infinite
    last_miss: np.ndarray  # its size before a Newton step, and infinite before any other
    last_log_p: np.ndarray


def _search(law: LineLaw, q: np.ndarray, scales: Scales, guess: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Refine guesses until each is right to rounding."""
    n = len(q)
    found = np.full(n, np.nan)
    infinite = np.full(n, np.inf)
    state = _Search(np.arange(n), guess, -infinite, infinite, width, infinite, infinite)
    for round_number in range(_MOST_ROUNDS):
        answer, state_after = _round(law, q[state.rows], scales.rows(state.rows), state, round_number)
        found[state.rows] = answer
        state = _Search(*(field[np.isnan(answer)] for field in state_after))
        if not len(state.rows):
            return found
    raise ValueError(
        f"the quantile for q = {q[state.rows[0]]} was not found; check the density's tail_masses"
    )


def _round(
    law: LineLaw, q: np.ndarray, scales: Scales, state: _Search, round_number: int
) -> tuple[np.ndarray, _Search]:
    """Try each point. Return the answers, with NaN for those still open, and the next state."""
    x = state.x
    is_low = q <= 1 / 2
    side = np.where(is_low, 1, -1)  # the way in which the tail's mass grows
    wanted = np.where(is_low, q, 1 - q)
    with np.errstate(all="ignore"):  # a tail or the density may be 0
        below, above = law.tail_masses(x[:, None], scales)
        if np.isnan(below).any():
            raise ValueError(f"the density's tail_masses gave NaN at x = {x[np.isnan(below)][0]}; mend it")
        log_p, _ = law.diffuse(x[:, None], scales)
        mass = np.where(is_low, below, above)
        miss = side * np.log(mass / wanted)
        lo = np.where(miss < 0, x, state.lo)
        hi = np.where(miss < 0, state.hi, x)

        newton = x + side * _newton_step(mass, wanted, log_p)
        has_helped = np.abs(miss) < state.last_miss / 2
        is_newton = has_helped & (lo < newton) & (newton < hi) & (round_number < _NEWTON_ROUNDS)
        is_open_ended = np.isinf(lo) | np.isinf(hi)
        is_newton &= ~is_open_ended | (np.abs(newton - x) < state.stride)
        outwards = np.where(miss < 0, x + state.stride, x - state.stride)
        halfway = (lo + hi) / 2 if round_number < _PLAIN_HALVINGS else _middle_float(lo, hi)
        following = np.where(is_newton, newton, np.where(is_open_ended, outwards, halfway))

        is_uniform = np.abs(log_p - state.last_log_p) < _SAME_DENSITY
        is_noise = ~has_helped & is_uniform & (np.abs(miss) < _NOISY_MISS)
        is_exact = (np.abs(miss) <= _EXACT_MISS) | ((newton == x) & np.isfinite(log_p))
        stride = np.where(is_newton, state.stride, state.stride * 2.0 ** (round_number + 1))

    # Inside a gap of the support the mass may be exact, but the quantile is at the gap's end.
    answer = np.where((is_exact | is_noise) & (log_p > -np.inf), x, np.nan)
    answer = np.where(np.nextafter(lo, np.inf) >= hi, hi, answer)
    answer = np.where(lo >= _FARTHEST, np.inf, np.where(hi <= -_FARTHEST, -np.inf, answer))
    last_miss = np.where(is_newton, np.abs(miss), np.inf)
    following = np.clip(following, -_FARTHEST, _FARTHEST)
    return answer, _Search(state.rows, following, lo, hi, stride, last_miss, log_p)


def _newton_step(mass: np.ndarray, wanted: np.ndarray, log_p: np.ndarray) -> np.ndarray:
    """Return how far to move into the law, so that a tail gets the wanted mass.

    A long step is taken in the normal law's quantile z of the mass, in which a normal tail is a straight line. A short
    one is taken in the mass itself, which z would round.
    """
    z = special.ndtri(mass)
    long_step = (special.ndtri(wanted) - z) * np.exp(-(z**2) / 2 - log_p) / np.sqrt(2 * np.pi)
    growth = wanted / mass - 1
    short_step = growth * np.exp(np.log(mass) - log_p)
    return np.where(np.abs(growth) < _NEAR_MISS, short_step, long_step)


def _end_of_support(law: LineLaw, side: int) -> float:
    """Find the least point of p_0's support for the side -1, or the greatest for +1. It may be infinite."""
    noiseless = Scales.of(m=1, sigma=0)

    def reaches(distance: np.ndarray) -> bool:
        # A normal tail's mass underflows, but its log-density does not.
        point = side * distance[:, None]
        with np.errstate(all="ignore"):
            log_p, _ = law.diffuse(point, noiseless)
            below, above = law.tail_masses(point, noiseless)
        return bool(log_p[0] > -np.inf or (above if side > 0 else below)[0] > 0)

    inside = side * law.draws(FEW_DRAWS)[0]
    outside = np.array([np.sqrt(_FARTHEST)])  # even a narrow normal law has a finite log-density here
    if reaches(outside):
        return side * np.inf
    while np.nextafter(inside, np.inf) < outside:
        middle = _middle_float(inside, outside)
        if reaches(middle):
            inside = middle
        else:
            outside = middle
    return side * float(inside[0]) + 0.0  # which turns -0.0 into 0.0


def _middle_float(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """Return the number that has as many float64 values between it and lo as between it and hi."""
    # The bits of a positive float, read as an integer, count the floats below it.
    lo_rank, hi_rank = (np.where(end < 0, -1, 1) * np.abs(end).view(np.int64) for end in (lo, hi))
    rank = (lo_rank >> 1) + (hi_rank >> 1) + (lo_rank & hi_rank & 1)
    return np.sign(rank) * np.abs(rank).view(float)
