"""Cut the times into slabs, and cover a slab's bulk with patches. Any choice here is sound, so floats may guide it."""

import math
from typing import Any, NamedTuple

import numpy as np

from ....costs import TooCostly
from ....formulas.balls import LEAST_BITS, working_precision
from ....support.threads import raise_if_cancelled
from ..cells.models import Patches
from ..targets.diffused import PredictionTarget
from ..targets.diffused.laws import Law
from ..targets.diffused.pieces import NormalPiece

PATCH_ORDER = 8  # With a higher one there are fewer patches, but each cell costs more. It is tuned.

# In a slab, t and sigma grow by at most these factors, and the data moves by at most one deviation of the noise. A
# normal law may also move by its own deviation, at so many deviations from its mean.
_TIME_RATIO = 2.0
_SIGMA_RATIO = 1.15
_NORMAL_REACH = 3
_SMOOTH = 1e-6  # The models of m and sigma have remainders below this share of their sizes.
_MOST_SLABS = 3000  # A slab takes at least a tenth of a second.

# A patch with less mass than this may have larger remainders. Log p may be off by this share of the relative tolerance.
_USUAL_MASS = 1e-3
_LOG_P_SHARE = 0.5
_LOOSEST_LOG_P = 1.0

# A relative change in sigma harms a patch about as much as so many deviations along x. It is tuned.
_SIGMA_HARM = 4
_MOST_TIME_HALVINGS = 10  # This is fewer than the levels of a strip's tree.


class Slab(NamedTuple):
    """The times from start to end."""

    start: float
    end: float


def halfway(start: Any, end: Any) -> Any:
    """Give the time at which a strip or a patch is halved. All of them use this rule, so their ends coincide."""
    return start / 2 + end / 2


def slabs_of(target: PredictionTarget, t_min: float, t_max: float) -> list[Slab]:
    """Cut the times so that neither the noise nor the data's place changes much within a slab."""
    schedule = target.clock.schedule
    reach = float(max(-target.law.lo, target.law.hi))
    places, deviations = _features(target.law)

    def has_small_changes(start: float, end: float) -> bool:
        m, sigma, _ = schedule.scales([start, end])
        moves_little = (abs(m[1] - m[0]) * places <= np.hypot(min(sigma), min(m) * deviations)).all()
        return end <= _TIME_RATIO * start and max(sigma) <= _SIGMA_RATIO * min(sigma) and bool(moves_little)

    def is_smooth(start: float, end: float) -> bool:
        with working_precision(LEAST_BITS):
            span = target.clock.span(start, end, PATCH_ORDER)
            return all(
                model.is_bounded and model.remainder <= _SMOOTH * model.magnitude()
                for model in (span.sigma, span.over_tau + 1 / reach)
            )

    slabs = [Slab(t_min, t_max)]
    for suits in (
        has_small_changes,
        is_smooth,
    ):  # The first test is quick, so too many slabs are refused at once.
        waiting = slabs[::-1]
        slabs = []
        while waiting:
            start, end = waiting.pop()
            middle = math.sqrt(start) * math.sqrt(end)
            if suits(start, end):
                slabs.append(Slab(start, end))
            elif not start < middle < end:
                raise ValueError(
                    f"a proof needs m and sigma to be analytic, but they may not be at t = {start:g}; "
                    "prove a range of times that keeps clear of it"
                )
            else:
                waiting += [Slab(middle, end), Slab(start, middle)]
            if len(slabs) + len(waiting) > _MOST_SLABS:
                raise TooCostly(
                    f"the proof would need over {_MOST_SLABS:,} slabs of time, as the data moves far beside the noise "
                    "or the times span many decades; centre the density, or prove a shorter range of times"
                )
    return slabs


def _features(law: Law) -> tuple[np.ndarray, np.ndarray]:
    """List how far from 0 the law's features lie, and how smooth each is. An edge has the deviation 0."""
    features = set()
    for piece in law.pieces:
        if isinstance(piece, NormalPiece):
            deviation = math.sqrt(float(piece.variance))
            features.add((abs(float(piece.mean)) + _NORMAL_REACH * deviation, deviation))
            edges = [cut for cut in piece.cuts if cut is not None]
        else:
            edges = [piece.lo, piece.hi]
        features.update((abs(float(edge)), 0.0) for edge in edges)
    places, deviations = np.array(list(features)).T
    return places, deviations


def cover(
    target: PredictionTarget,
    intervals: list[tuple[float, float]],
    start: float,
    end: float,
    aim: float,
    share: float,
    most_attempts: int,
) -> Patches:
    """Tile the intervals at these times with patches whose remainders add about ``share * aim`` to the error's norm."""
    waiting = [(np.array([lo, start]), np.array([hi, end]), 0) for lo, hi in intervals]
    kept: list[tuple[np.ndarray, ...]] = []
    for _ in range(most_attempts):
        if not waiting:
            return Patches(*map(np.array, zip(*kept, strict=True)))
        raise_if_cancelled()
        lo, hi, time_halvings = waiting.pop()
        coefficients, remainders = target.patch(lo, hi, PATCH_ORDER)
        if _is_accurate(coefficients, remainders, hi[0] - lo[0], aim, share):
            kept.append((lo, hi, coefficients, remainders))
            continue

        may_halve_time = time_halvings < _MOST_TIME_HALVINGS and hi[1] - lo[1] > 2**20 * math.ulp(hi[1])
        axis = int(may_halve_time and _time_harms_more(target, lo, hi))
        middle = np.where(np.arange(2) == axis, halfway(lo, hi), np.nan)
        if not lo[axis] < middle[axis] < hi[axis]:
            break
        waiting.append((lo, np.fmin(hi, middle), time_halvings + axis))
        waiting.append((np.fmax(lo, middle), hi, time_halvings + axis))
    raise TooCostly(
        f"the true score has too much detail near t = {start:g} for a proof to {aim:.3g}; "
        "prove later times or a larger goal, or measure with score_error"
    )


def _is_accurate(
    coefficients: np.ndarray, remainders: np.ndarray, width: float, aim: float, share: float
) -> bool:
    _, of_value, of_log_p = remainders.tolist()
    if not (np.isfinite(remainders).all() and of_log_p < _LOOSEST_LOG_P):
        return False
    log_mass = math.log(width) + coefficients[2, 0] + abs(coefficients[2, 1:]).sum() + of_log_p
    weight = math.exp(min(log_mass - math.log(_USUAL_MASS), 0))
    return of_value * math.sqrt(weight) <= share * aim and of_log_p * weight <= _LOG_P_SHARE * share


def _time_harms_more(target: PredictionTarget, lo: np.ndarray, hi: np.ndarray) -> bool:
    """Compare a box's width with how far the noise and the data move in its times."""
    span = target.clock.span(float(lo[1]), float(hi[1]), PATCH_ORDER)
    m, _, m_change = span.m.coefficients[:3]
    reach = float(max(-target.law.lo, target.law.hi))
    x = max(-lo[0], hi[0])
    y = x / m if x < m * reach else reach
    return _SIGMA_HARM * abs(span.sigma.coefficients[2]) + abs(m_change) * y > (hi[0] - lo[0]) / 2
