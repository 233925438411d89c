"""Find the limit of estimates that depend smoothly on the square of a step, and measure its error.

This is Richardson's extrapolation, on ever shorter steps. Long steps can jump over a narrow feature,
and then agree on a wrong limit. So the steps go on to a given depth even after they agree, and a result from shorter
steps overrules one from longer steps that it contradicts. SciPy's ``differentiate`` stops at the first agreement.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ROUNDING = 4 * np.finfo(float).eps  # the least relative error that is assumed of a density's own values
_MOST_ORDER = 4  # the longest step in a higher order would be too long to help
_CONTRADICTION = 8.0  # results that differ by this many times their errors cannot both be right
# Once a result has this relative error, its feature is resolved, and an error that grows again is due to rounding.
_RESOLVED = 1e-4
_MOST_SETBACKS = 2  # steps in a row with a larger error; after one, the best result may be a chance agreement


def _step_sizes() -> np.ndarray:
    """List the steps, from 1 down to float64's rounding. Each is about a quarter of the one before.

    They have 8 bits, so that adding one to a coordinate is exact. Their ratios are not simple, so that rounded values
    do not give the same quotient twice.
    """
    mantissas, exponents = np.frexp(3.7 ** -np.arange(29))
    return np.ldexp(np.round(mantissas * 2**8), exponents - 8)


_STEP_SIZES = _step_sizes()


class Estimate(NamedTuple):
    """Values (n, k), and the error (n,) of the worst one in each row."""

    value: np.ndarray
    error: np.ndarray

    def rows(self, chosen: np.ndarray) -> Estimate:
        """Select some rows, by a mask or by indices."""
        return Estimate(self.value[chosen], self.error[chosen])

    def improve(self, rows: np.ndarray, finer: Estimate) -> None:
        """Take over, for these rows, the results of shorter steps that are more accurate or contradict ours."""
        own = self.rows(rows)
        contradicts = largest(finer.value - own.value) > _CONTRADICTION * (finer.error + own.error)
        is_taken = (finer.error < own.error) | contradicts
        self.value[rows[is_taken]] = finer.value[is_taken]
        self.error[rows[is_taken]] = finer.error[is_taken]


class Steps(NamedTuple):
    """The steps for each of n problems. Every field has the shape (n,).

    Attributes
    ----------
    first
        The longest step.
    deep_enough
        A step that is short enough to see any feature.
    target
        The step at which the value is wanted, which is 0 for a limit. No step is shorter than twice this.
    """

    first: np.ndarray
    deep_enough: np.ndarray
    target: np.ndarray


def largest(values: np.ndarray) -> np.ndarray:
    """Return the largest size (n,) in each row of (n, k)."""
    return np.abs(values).max(axis=1)


def extrapolate(at: Callable[[np.ndarray, np.ndarray], Estimate], steps: Steps, k: int) -> Estimate:
    """Extrapolate to the target step. Where nothing could be found, the error is infinite.

    ``at(rows, step)`` gives k values for each of the problems with those indices, and the error due to rounding.
    """
    n = len(steps.first)
    best = Estimate(np.full((n, k), np.nan), np.full(n, np.inf))
    rows = np.arange(n)
    coarser: list[Estimate] = []
    is_open = np.ones(n, bool)
    setbacks = np.zeros(n, int)
    for level, size in enumerate(_STEP_SIZES):
        step = steps.first[rows] * size
        is_open &= step >= 2 * steps.target[rows]
        if not is_open.any():
            break
        rows = rows[is_open]
        step = step[is_open]
        coarser = [estimate.rows(is_open) for estimate in coarser]

        with np.errstate(all="ignore"):  # a long step may leave the range in which the function is finite
            plain = at(rows, step)
            coarser, found = _next_orders(plain, coarser, level, steps.target[rows] / step)
            best.improve(rows, found)
            error = best.error[rows]
            is_resolved = error <= _RESOLVED * largest(best.value[rows])
            setbacks[rows] = np.where(is_resolved & (found.error > error), setbacks[rows] + 1, 0)
            cannot_improve = (plain.error >= error) | (setbacks[rows] >= _MOST_SETBACKS)
        is_open = ~(cannot_improve & (step <= steps.deep_enough[rows]))
    return best


def _next_orders(
    plain: Estimate, coarser: list[Estimate], level: int, target: np.ndarray
) -> tuple[list[Estimate], Estimate]:
    """Add a row to Neville's table. Return it, with the errors of rounding, and its best entry, with its whole error.

    ``coarser`` is the row of the step before, and the target is in units of this step.
    """
    orders = [plain]
    best = Estimate(plain.value.copy(), np.full(len(target), np.inf))
    for order, before in enumerate(coarser[:_MOST_ORDER], start=1):
        lower = orders[-1]
        weight = (1 - target**2) / ((_STEP_SIZES[level - order] / _STEP_SIZES[level]) ** 2 - 1)
        value = lower.value + weight[:, None] * (lower.value - before.value)
        rounding = (1 + weight) * lower.error + weight * before.error
        orders.append(Estimate(value, rounding))

        # The same order one step before, if there is one, is the closest result that is sure to be worse.
        rival = coarser[min(order, len(coarser) - 1)]
        error = np.maximum(largest(value - rival.value), largest(value - lower.value)) + rounding
        is_better = error < best.error
        best.value[is_better] = value[is_better]
        best.error[is_better] = error[is_better]
    return orders, best
