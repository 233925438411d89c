"""The process of a pair of formulas: its checks at the ends, and the way back from log tau to the time."""

import math
from functools import lru_cache
from numbers import Real

import numpy as np

from ....formulas.parsing import parse_formula
from ...scales import Rates, Scales
from ..base import Process
from ..preserving import unit_scales
from .exact import Pair
from .proof import prove_increasing
from .table import Table

_LARGEST = np.finfo(float).max
_ROUNDING = 4 * np.finfo(float).eps  # Log tau is known to about this share of its size, or of 1.
_MOST_STEPS = 200  # Newton's method takes about four, and bisection alone would take 64.


class ScaleFormulas(Process):
    """Formulas for m and sigma that are proved to make a process on ``[0, end]``."""

    def __init__(self, m: str, sigma: str, end: float) -> None:
        pair = Pair(parse_formula(m, ["t"]), parse_formula(sigma, ["t"]), end)
        self.end = end
        self.key = pair.m, pair.sigma
        self.arguments = {"m": m, "sigma": sigma}
        try:
            landmarks = prove_increasing(pair)
            self._table = Table(pair)
            _check_ends(self._table)
        except ValueError as error:
            raise ValueError(
                f"m = {m} and sigma = {sigma} are no schedule on [0, {end:g}]: {error}"
            ) from None
        last_log_tau = self._table.finish.log_tau if self._table.finish else math.inf
        self._times = np.concatenate([[0], landmarks.times, [min(end, _LARGEST)]])
        self._log_taus = np.concatenate([[self._table.start.log_tau], landmarks.log_taus, [last_log_tau]])

    def scales(self, t: np.ndarray) -> Scales:
        """Read the scales from the table."""
        return Scales(*self._table(t, "m", 3))

    def rates(self, t: np.ndarray) -> Rates:
        """Read the rates from the table."""
        return Rates(*self._table(t, "m_rate", 2))

    def log_tau(self, t: np.ndarray) -> np.ndarray:
        """Read log tau from the table."""
        return self._table(t, "log_tau", 1)[0]

    def scales_at(self, log_tau: np.ndarray) -> Scales:
        """Take the scales of the nearest time. If their ratio is another, keep m^2 + sigma^2 and change the ratio.

        That happens past the ends, and so close to the last time that float64 has no times between.
        """
        m, sigma, fall, reached = self._table(self._times_of(log_tau), "m", 4)
        unit = unit_scales(log_tau)
        size = np.hypot(m, sigma)
        with np.errstate(invalid="ignore"):
            is_reached = np.isfinite(log_tau) & _is_close(reached, log_tau)
            turned = Scales(size * unit.m, size * unit.sigma, fall + (m - size * unit.m))
        return Scales(*np.where(is_reached, [m, sigma, fall], turned))

    def time_of(self, log_tau: float) -> float:
        """Invert `log_tau`."""
        t = float(self._times_of(np.asarray(log_tau)))
        return math.inf if t == _LARGEST else t

    def _times_of(self, log_tau: np.ndarray) -> np.ndarray:
        """Invert `log_tau` on an array, starting from the two landmarks around each value."""
        targets = log_tau.ravel()
        times = np.where(targets <= self._log_taus[0], 0, self._times[-1])
        times[np.isnan(targets)] = np.nan
        inside = (targets > self._log_taus[0]) & (targets < self._log_taus[-1])
        wanted = targets[inside]
        above = np.searchsorted(self._log_taus, wanted)
        guesses = np.interp(wanted, self._log_taus[1:-1], self._times[1:-1])
        times[inside] = self._solve(wanted, guesses, self._times[above - 1], self._times[above])
        return times.reshape(log_tau.shape)

    def _solve(self, wanted: np.ndarray, t: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        """Take Newton's steps in log t, and bisect where one would leave its bracket [lo, hi]."""
        for _ in range(_MOST_STEPS):
            reached, rate = self._table(t, "log_tau", 2)
            lo = np.where(reached < wanted, t, lo)
            hi = np.where(reached > wanted, t, hi)
            with np.errstate(all="ignore"):
                longest = 1 + np.abs(
                    np.log(t)
                )  # A step may about square t. Far beyond, a formula may overflow.
                newton = t * np.exp(np.clip((wanted - reached) / (t * rate), -longest, longest))
                following = np.where((lo < newton) & (newton < hi), newton, _middle(lo, hi))
            is_done = _is_close(reached, wanted) | (newton == t) | (following == lo)
            if is_done.all():
                break
            t = np.where(is_done, t, following)
        return np.where((t < _LARGEST / 2) | _is_close(reached, wanted), t, hi)


def formula_text(name: str, formula: str | float) -> str:
    """Check the type of m or sigma, and give it as text on one line."""
    if isinstance(formula, bool) or not isinstance(formula, str | Real):
        raise TypeError(
            f"{name} must be a number or a formula in t, such as '1 - t', but got {type(formula).__name__}"
        )
    return " ".join(str(formula).split())


@lru_cache(maxsize=32)  # The size only limits the memory.
def scale_formulas(m: str, sigma: str, end: float) -> ScaleFormulas:
    """Make the process once, so that a schedule that is unpickled for each task proves nothing again."""
    return ScaleFormulas(m, sigma, end)


def _check_ends(table: Table) -> None:
    start = table.start
    if not (0 < start.m < math.inf and start.sigma < math.inf):
        raise ValueError(f"m is {start.m:g} and sigma is {start.sigma:g} at t = 0; start from m = 1")
    if start.sigma == 0 and start.m != 1:
        raise ValueError(
            f"sigma is 0 at t = 0, so x_0 is the data and m must be 1, but it is {start.m:.17g}; divide both by that"
        )
    finish = table.finish
    if finish is not None and not (0 < finish.sigma < math.inf and finish.m < math.inf):
        raise ValueError(
            f"sigma is {finish.sigma:g} at the last time, but must be positive and finite; lower t_max"
        )


def _is_close(reached: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.abs(reached - wanted) <= _ROUNDING * np.maximum(np.abs(wanted), 1)


def _middle(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """Find the float64 that has as many floats below it as above it in each bracket."""
    below = lo.view(np.int64)
    return (below + (hi.view(np.int64) - below) // 2).view(np.float64)
