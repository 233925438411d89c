"""A positive analytic formula's integral from 0, as float64 piecewise polynomials built on demand."""

import math
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb
from numpy.typing import NDArray

from .series import LEAST_BITS, Singular, taylor_balls, working_precision

_TERMS = 20
_TOLERANCE = 2.0**-56
_MAX_PIECES = 50_000
_TRIAL = 100
_BLOCK = 8192  # times evaluated together, so that Horner's rule stays in cache


class _Table(NamedTuple):
    knots: NDArray[np.float64]
    coefficients: NDArray[np.float64]  # [i, piece] multiplies u^i, where u runs over [0, 1] on the piece


class Antiderivative:
    """The pieces are proved accurate, and do not depend on the order in which times are asked for."""

    def __init__(self, expr: sympy.Expr, t_max: float) -> None:
        self._expr, self._t_max = expr, min(t_max, float(np.finfo(np.float64).max))
        self._knots, self._rows = [0.0], list[list[float]]()
        self._total, self._next_width = arb(0), 1.0
        self._table = _Table(np.zeros(1), np.zeros((_TERMS + 1, 0)))

    def __call__(self, t: NDArray[np.float64], ceiling: float = math.inf) -> NDArray[np.float64]:
        """The integral up to each t; once it has passed ``ceiling``, infinity may be returned instead."""
        knots, coefficients = self._cover(float(np.max(t, where=np.isfinite(t), initial=0.0)), ceiling)
        times, values = t.ravel(), np.empty(t.size)
        for start in range(0, t.size, _BLOCK):
            block = np.minimum(times[start : start + _BLOCK], knots[-1])
            piece = np.searchsorted(knots[1:-1], block, side="left")
            u = (block - knots[piece]) / (knots[piece + 1] - knots[piece])
            total = coefficients[-1].take(piece)
            for row in coefficients[-2::-1]:
                total *= u
                total += row.take(piece)
            values[start : start + _BLOCK] = total
        return np.where(t > knots[-1], np.inf, values.reshape(t.shape))

    def inverse(self, level: float) -> float:
        """The first float64 time at which the integral reaches ``level``, or infinity."""
        end = self._cover(math.inf, level).knots[-1:]
        if self(end)[0] < level and end[0] == self._t_max:
            return math.inf
        # Positive floats are ordered like their bits, so this search is exact at every scale.
        below, above = -1, int(end.view(np.int64)[0])
        while above - below > 1:
            probes = np.array([below + 1 + (above - below - 1) * i // 256 for i in range(256)], np.int64)
            reached = self(probes.view(np.float64)) >= level
            above = int(probes[reached].min(initial=above))
            below = int(probes[probes < above].max(initial=below))
        return float(np.int64(above).view(np.float64))

    def _cover(self, t: float, level: float) -> _Table:
        """Add pieces until they reach the time ``t`` or the integral passes ``level``."""
        with working_precision(LEAST_BITS):  # also keeps other threads out
            while not self._rows or (self._knots[-1] < min(t, self._t_max) and not self._total > level):
                if len(self._rows) == _MAX_PIECES or self._hopeless(min(t, self._t_max), level):
                    raise ValueError(
                        f"beta varies too fast to integrate past t = {self._knots[-1]:.6g}; use earlier times"
                    )
                self._add_piece()
            if len(self._table.knots) < len(self._knots):
                self._table = _Table(np.array(self._knots), np.array(self._rows).T.copy())
            return self._table

    def _hopeless(self, t: float, level: float) -> bool:
        """Whether the pieces have stopped widening, at a pace that would take a thousand times the limit."""
        if len(self._rows) < 3 * _TRIAL:
            return False
        before, start, now = self._knots[-2 * _TRIAL - 1 :: _TRIAL]
        gain = float(self._total) - self._rows[-_TRIAL][0]
        trials = min((t - now) / (now - start), (level - float(self._total)) / max(gain, 1e-300))
        return 0.5 < (now - start) / (start - before) < 2 and trials * _TRIAL > 1000 * _MAX_PIECES

    def _add_piece(self) -> None:
        lo = self._knots[-1]
        coefficients = taylor_balls(self._expr, arb(lo), _TERMS)
        while True:
            hi = min(max(lo + self._next_width, math.nextafter(lo, math.inf)), self._t_max)
            h = arb(hi) - lo
            terms = [c * h ** (i + 1) / (i + 1) for i, c in enumerate(coefficients)]
            gain = sum(terms, arb(0))
            well_conditioned = sum(map(abs, terms), arb(0)) < 2 * gain
            if well_conditioned and self._remainder(lo, hi) < _TOLERANCE * gain:
                break
            if hi == math.nextafter(lo, math.inf):
                raise ValueError(f"beta varies too fast for float64 near t = {lo:.9g}; use a smoother one")
            self._next_width = (hi - lo) * 0.7
        self._rows.append([float(term) for term in (self._total, *terms)])
        self._knots.append(hi)
        self._total += gain
        self._next_width = (hi - lo) * 1.25

    def _remainder(self, lo: float, hi: float) -> arb:
        """Lagrange's bound on the integral of the terms left out."""
        try:
            top = taylor_balls(self._expr, arb(lo).union(arb(hi)), _TERMS + 1)[-1]
        except Singular:
            return arb.pos_inf()
        return top.abs_upper() * (arb(hi) - lo) ** (_TERMS + 1) / (_TERMS + 1)
