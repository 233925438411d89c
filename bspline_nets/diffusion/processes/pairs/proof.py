"""A proof that m and sigma are positive, and that their ratio tau increases.

Each stretch of time is halved until a Taylor model shows that log tau has a positive slope on every part. So no dip
escapes, however narrow. The proof leaves out only what float64 cannot see: times within 2^-64 of 0 or past 2^64, and
noise so small that x_t / m rounds to the data, or so large that the data is rounded away.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy
from gmpy2 import mpq

from ....formulas.balls import to_ball, working_precision
from ....formulas.evaluation import Singular
from .exact import Pair

_RANGE = 2.0**64
_VISIBLE_LOG_TAU = math.log(_RANGE)

# A kink, or a point at which the slope touches 0, has no such model. The part that holds it is narrowed to this share
# of its stretch, which is finer than float64's spacing, and then its two ends are compared.
_NARROWEST = mpq(1, 2**56)
_JUMP = 1e-4  # Across such a part, even a cusp as steep as a cube root changes m or sigma by a smaller share.

# No proof depends on these two. They are choices that affect the time taken, or limit it.
_TERMS = 6
_MOST_PARTS = 10_000


class Landmarks(NamedTuple):
    """Times between the ends, and log tau at each. Both increase."""

    times: np.ndarray
    log_taus: np.ndarray


def prove_increasing(pair: Pair) -> Landmarks:
    """Prove it, or raise a ValueError that says where it fails. Return the stretches' ends."""
    knots = pair.knots()
    latest = _RANGE if pair.end == math.inf else math.nextafter(pair.end, 0)
    knots = knots[(knots >= min(pair.end, 1) / _RANGE) & (knots <= latest)].tolist()
    prover = _Prover(pair)
    log_taus = [float(pair.at(mpq(knots[0])).log_tau)]
    for lo, hi in pairwise(knots):
        # The proof comes before the next value where it can, since it finds the first time of a fault.
        if log_taus[-1] > -_VISIBLE_LOG_TAU or not _rises_unseen(pair, lo, hi):
            prover.prove(mpq(lo), mpq(hi))
        log_taus.append(float(pair.at(mpq(hi)).log_tau))
        if log_taus[-1] > _VISIBLE_LOG_TAU:
            break
    return Landmarks(np.array(knots[: len(log_taus)]), np.array(log_taus))


def _rises_unseen(pair: Pair, lo: float, hi: float) -> bool:
    return pair.at(mpq(lo)).log_tau < pair.at(mpq(hi)).log_tau < -_VISIBLE_LOG_TAU


class _Prover:
    """The proof for one stretch after another, within a limit on the work for all."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._parts_left = _MOST_PARTS

    def prove(self, lo: mpq, hi: mpq) -> None:
        pending = [(lo, hi)]
        while pending:
            a, b = pending.pop()
            self._parts_left -= 1
            if not self._parts_left:
                raise ValueError(
                    f"they vary too fast to prove that sigma / m increases past t = {float(a):.9g}; lower t_max"
                )
            if self._slope_is_positive(a, b):
                continue
            if b - a > _NARROWEST * (hi - lo):
                middle = (a + b) / 2
                pending += [(middle, b), (a, middle)]
            else:
                self._compare_ends(a, b)

    def _slope_is_positive(self, a: mpq, b: mpq) -> bool:
        centre = (a + b) / 2
        with working_precision(self._pair.bits_at(centre), _TERMS):
            try:
                _, _, log_tau = self._pair.models(to_ball(centre), to_ball(b - centre))
            except Singular:
                return False
        if log_tau.at_centre[1] < 0:
            raise _not_increasing(self._pair.when(centre))
        return log_tau.anywhere[1] > 0

    def _compare_ends(self, a: mpq, b: mpq) -> None:
        """Pass a kink or a pause, but no zero, pole, jump or level stretch."""
        before = self._pair.at(a)
        try:
            after = self._pair.at(b)
        except ValueError:
            after = None
        if after is None or abs(after.m / before.m - 1) + abs(after.sigma / before.sigma - 1) > _JUMP:
            has_steps = any(formula.has(sympy.Heaviside, sympy.sign) for formula in self._pair[:2])
            if after is not None and has_steps:
                raise ValueError(f"m or sigma jumps at t = {float(a):.9g}; use continuous formulas")
            is_m = abs(before.m_rate / before.m) > abs(before.variance_rate / before.sigma**2)
            fault = (
                "m falls to 0" if is_m and before.m_rate < 0 else "m or sigma stops being positive and finite"
            )
            raise ValueError(f"{fault} at t = {float(a):.9g}; give a t_max no later than that")
        if after.log_tau < before.log_tau or not (before.log_tau_rate > 0 or after.log_tau_rate > 0):
            raise _not_increasing(self._pair.when(a))


def _not_increasing(when: str) -> ValueError:
    return ValueError(
        f"the ratio sigma / m must increase with t, but it does not {when}; "
        "let t run from the data to the noise, or end t_max before the ratio turns"
    )
