"""The integral of a positive analytic formula from 0, to float64's precision and fast on arrays.

A schedule needs the integral of beta at many times. So the time axis is cut into *pieces*, each with a Taylor
polynomial that ball arithmetic proves accurate. They are built from 0 onwards, only as far as they are asked for.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb
from numpy.polynomial.polynomial import polyder, polyval
from numpy.typing import NDArray

from ..support.roots import first_float_where
from .analytic import taylor_balls
from .balls import LEAST_BITS, working_precision
from .evaluation import Singular

_TOLERANCE = 2.0**-56  # This is each piece's relative error, which is an eighth of one rounding in float64.

# The other constants are choices that affect the time taken, or limit it.
_TERMS = 20  # More Taylor terms would give fewer pieces, and make each value cost more.
_SHRINK = 0.7  # A piece that fails is tried again at this fraction of its width.
_GROW = 1.25  # The next piece is first tried at this multiple of the last one's width.
_MAX_PIECES = 50_000
_STRETCH = 100  # The pace is measured over so many pieces.
# A forecast is rough, so only one far past the limit ends the work early.
_HOPELESS_PIECES = 1000 * _MAX_PIECES
_LEAST_GAIN = 1e-300  # This keeps a forecast from dividing by zero.
_BATCH = 8192  # So many times are evaluated together, so that Horner's rule stays in cache.


class _Table(NamedTuple):
    """The pieces as arrays. ``coefficients[i, piece]`` multiplies u^i, where u runs over [0, 1] on the piece."""

    knots: NDArray[np.float64]
    coefficients: NDArray[np.float64]

    def at(self, t: NDArray[np.float64]) -> NDArray[np.float64]:
        """Evaluate the pieces at times of shape (n,), none of which is past the last knot."""
        # SciPy's PPoly takes powers of t - knot, not of u, and those leave float64's range on pieces wider than 3e15
        # or narrower than 4e-16. It gives no finite value for beta = 1 + 1/(1 + t^2) at t = 1e17, nor for
        # 1 + exp(-1e20*t) at t = 1e-20. Handing it piece + u in place of t rounds away u's last digits:
        # the first of those integrals is then off by up to 30 ulps.
        piece = np.searchsorted(self.knots[1:-1], t, side="left")
        lo, hi = self.knots[piece], self.knots[piece + 1]
        u = (t - lo) / (hi - lo)
        total = self.coefficients[-1].take(piece)
        for row in self.coefficients[-2::-1]:
            total *= u
            total += row.take(piece)
        return total


class Antiderivative:
    """The integral of ``expr`` over ``[0, t]``, for t up to ``t_max``.

    Its values do not depend on the order in which times are asked for, and threads may share it. Its methods raise
    ``ValueError`` if the formula varies too fast to be followed as far as they need.
    """

    def __init__(self, expr: sympy.Expr, t_max: float) -> None:
        self._expr = expr
        self._t_max = min(t_max, sys.float_info.max)
        self._knots = [0.0]
        self._polynomials: list[list[float]] = []
        self._total = arb(0)  # This is the integral up to the last knot.
        self._next_width = 1.0
        self._table = _Table(np.zeros(1), np.zeros((_TERMS + 1, 0)))

    def __call__(self, t: NDArray[np.float64], ceiling: float = math.inf) -> NDArray[np.float64]:
        """Integrate up to each t. Once the integral has passed ``ceiling``, infinity may be returned instead."""
        latest = float(np.max(t, where=np.isfinite(t), initial=0.0))
        table = self._cover(latest, ceiling)
        end = table.knots[-1]
        times = t.ravel()
        values = np.empty(t.size)
        for start in range(0, t.size, _BATCH):
            batch = slice(start, start + _BATCH)
            values[batch] = table.at(np.minimum(times[batch], end))
        return np.where(t > end, np.inf, values.reshape(t.shape))

    def inverse(self, level: float) -> float:
        """Find the first float64 time at which the integral reaches ``level``, or infinity if it never does."""
        table = self._cover(math.inf, level)
        piece = max(int(np.searchsorted(table.coefficients[0], level)) - 1, 0)
        lo, hi = table.knots[piece : piece + 2].tolist()
        highest_first = np.trim_zeros(table.coefficients[::-1, piece], "f").tolist()

        def reached(t: float) -> bool:
            u = (t - lo) / (hi - lo)
            total = 0.0
            for coefficient in highest_first:  # Plain floats are far quicker than arrays of one number.
                total = total * u + coefficient
            return total >= level

        if hi == self._t_max and not reached(hi):
            return math.inf
        return first_float_where(reached, lo, hi)

    def early_slopes(self, t: NDArray[np.float64]) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        """Mark the times in the first piece, and evaluate the formula at those by its Taylor series about 0."""
        table = self._cover(0.0, math.inf)
        width = table.knots[1]
        early = t <= width
        return early, polyval(t[early] / width, polyder(table.coefficients[:, 0])) / width

    def _cover(self, t: float, level: float) -> _Table:
        """Add pieces until they reach the time ``t`` or the integral passes ``level``."""
        t = min(t, self._t_max)
        with working_precision(LEAST_BITS):  # This also keeps other threads out.
            if not self._polynomials:
                self._add_piece()
            while self._knots[-1] < t and not self._total > level:
                if len(self._polynomials) == _MAX_PIECES or self._hopeless(t, level):
                    raise ValueError(
                        f"beta varies too fast to integrate past t = {self._knots[-1]:.6g}; use earlier times"
                    )
                self._add_piece()
            if len(self._table.knots) < len(self._knots):
                self._table = _Table(np.array(self._knots), np.array(self._polynomials).T.copy())
            return self._table

    def _hopeless(self, t: float, level: float) -> bool:
        """Tell whether the pieces keep a steady width, at which far too many would be needed to reach the goal."""
        if (
            len(self._polynomials) < 3 * _STRETCH
        ):  # The first stretch is ignored, and the last two are compared.
            return False
        end = self._knots[-1]
        start = self._knots[-1 - _STRETCH]
        previous_start = self._knots[-1 - 2 * _STRETCH]
        length = end - start
        steady = 0.5 < length / (start - previous_start) < 2

        total = float(self._total)
        gain = total - self._polynomials[-_STRETCH][0]
        stretches_to_time = (t - end) / length
        stretches_to_level = (level - total) / max(gain, _LEAST_GAIN)
        return steady and min(stretches_to_time, stretches_to_level) * _STRETCH > _HOPELESS_PIECES

    def _add_piece(self) -> None:
        """Append a piece, shrinking it until its polynomial is proved accurate.

        On a piece of width h, the integral gains the sum of ``c_i h^(i+1) u^(i+1) / (i+1)``, where the c_i are the
        formula's Taylor coefficients at the piece's start.
        """
        lo = self._knots[-1]
        next_float = math.nextafter(lo, math.inf)
        coefficients = taylor_balls(self._expr, arb(lo), _TERMS)
        while True:
            hi = min(max(lo + self._next_width, next_float), self._t_max)
            h = arb(hi) - lo
            terms = [c * h ** (i + 1) / (i + 1) for i, c in enumerate(coefficients)]
            gain = sum(terms, arb(0))
            well_conditioned = sum(map(abs, terms), arb(0)) < 2 * gain  # Cancellation costs at most one bit.
            if well_conditioned and self._remainder(lo, hi) < _TOLERANCE * gain:
                break
            if hi == next_float:
                raise ValueError(f"beta varies too fast for float64 near t = {lo:.9g}; use a smoother one")
            self._next_width = (hi - lo) * _SHRINK
        # A term that is 0, as cos(pi/2) is, must not be left to its ball's midpoint, which may be negative.
        self._polynomials.append([0.0 if term.contains(0) else float(term) for term in (self._total, *terms)])
        self._knots.append(hi)
        self._total += gain
        self._next_width = (hi - lo) * _GROW

    def _remainder(self, lo: float, hi: float) -> arb:
        """Bound the integral of the terms left out, by Lagrange's form of the remainder."""
        try:
            next_coefficient = taylor_balls(self._expr, arb(lo).union(arb(hi)), _TERMS + 1)[-1]
        except Singular:
            return arb.pos_inf()
        return next_coefficient.abs_upper() * (arb(hi) - lo) ** (_TERMS + 1) / (_TERMS + 1)
