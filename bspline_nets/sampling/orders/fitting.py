"""Find the order p in ``error = C / steps^p``, or say why the errors show none.

A line through all points would be bent by the first, where the steps are too long for any order to hold, and by the
last, where a floor takes over. So points near a floor are left out, the line goes through the last of the others, and
it counts only if the orders between neighbouring points agree.
"""

from typing import NamedTuple

import numpy as np

from ...support.printing import number

# These are choices. Each leaves the order right to about 0.1.
_FLOOR_MARGIN = 4  # an error counts only this far above its floor
# The same for a floor that is known only from the errors, and that may add to them in full.
_STALL_MARGIN = 10
_STALLED = 0.25  # errors that fall with a lower order have stopped falling
_FEWEST_POINTS = 3
_LEAST_SPAN = 4  # the ratio of the most steps in a fit to the fewest
_DISAGREEMENT = 0.15  # between the two halves of a fit, as a share of the order, or of 1 if that is more
_EXTENSION = 0.03  # an earlier point joins the fit if its order differs by less than this share


class Fit(NamedTuple):
    """The order or None, which points it rests on, and a sentence that says so."""

    order: float | None
    used: np.ndarray
    verdict: str


def local_orders(steps: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Compute the order between each point and the next, which is NaN if an error is 0."""
    log_errors = np.log(np.where(errors > 0, errors, np.nan))
    return -np.diff(log_errors) / np.diff(np.log(steps))


def fit_order(steps: np.ndarray, errors: np.ndarray, floors: np.ndarray) -> Fit:
    """Fit the order to errors at increasing numbers of steps. Below its floor an error cannot be measured."""
    usable = errors > _FLOOR_MARGIN * floors
    obstacle = ""
    if not usable[-1]:
        obstacle = f"the errors reach {number(errors[-1])}, too near the floor of {number(floors[-1])}"
    elif (last := _last_window(steps, usable, points=2, span=2)) and _order(steps, errors, last) < _STALLED:
        usable &= errors > _STALL_MARGIN * errors[last].min()
        obstacle = f"the error stops falling near {number(errors[last].min())}"
        if not usable.any() and (np.diff(errors) > 0).all():
            obstacle = "the error grows with the steps, as it can if the model returns another quantity than is meant"

    unused = np.zeros(len(steps), bool)
    window = _last_window(steps, usable, _FEWEST_POINTS, _LEAST_SPAN)
    if window is None:
        needed = (
            f"a fit needs {_FEWEST_POINTS} numbers of steps, the last at least {_LEAST_SPAN} times the first"
        )
        return Fit(None, unused, f"No clear order: {obstacle or needed}.")

    middle = (window.start + window.stop - 1) // 2
    early = _order(steps, errors, slice(window.start, middle + 1))
    late = _order(steps, errors, slice(middle, window.stop))
    order = _order(steps, errors, window)
    afterwards = f" After that {obstacle}." if obstacle else ""
    if abs(late - early) > _DISAGREEMENT * max(order, 1) or order < _STALLED:
        between = f"between {steps[window.start]} and {steps[window.stop - 1]} steps"
        return Fit(
            None, unused, f"No clear order: it goes from {early:.2f} to {late:.2f} {between}.{afterwards}"
        )

    first = window.start
    agrees = np.abs(local_orders(steps, errors) - order) <= _EXTENSION * order
    while first > 0 and usable[first - 1] and agrees[first - 1]:
        first -= 1
    window = slice(first, window.stop)
    used = unused.copy()
    used[window] = True
    order = _order(steps, errors, window)
    return Fit(order, used, f"Order {order:.2f}, from {steps[first]} to {steps[used][-1]} steps.{afterwards}")


def _last_window(steps: np.ndarray, usable: np.ndarray, points: int, span: float) -> slice | None:
    """Find the shortest row of usable points that ends at the last of them, and has so many points and such a span."""
    if not usable.any():
        return None
    last = int(np.flatnonzero(usable)[-1])
    for first in range(last, -1, -1):
        if not usable[first]:
            break
        if last - first + 1 >= points and steps[last] >= span * steps[first]:
            return slice(first, last + 1)
    return None


def _order(steps: np.ndarray, errors: np.ndarray, window: slice) -> float:
    slope, _ = np.polyfit(np.log(steps[window]), np.log(errors[window]), 1)
    return float(-slope)
