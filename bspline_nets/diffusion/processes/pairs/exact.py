"""The quantities of a pair of formulas in ball arithmetic: at one time, at an end, and on an interval."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import arb
from gmpy2 import mpq

from ....formulas.balls import LEAST_BITS, to_ball, working_precision
from ....formulas.enclosures import taylor_series, values
from ....formulas.evaluation import Singular
from ....formulas.taylor_models import TaylorModel

UNDERFLOW = arb(2) ** -1076  # Float64 rounds anything below this to 0.
ACCURATE_BITS = 56  # This is an eighth of one rounding in float64.

# At a distance 2^-k from an end, a formula that vanishes to the order n cancels n k bits. The first try allows for this
# n. Each failure multiplies the bits, up to the limit. All three are choices that affect only the time taken.
_EXPECTED_ORDER = 3
_BITS_GROWTH = 4
_MOST_BITS = 20_000
_END_BITS = 5000  # Even the fourth root of a zero that is known to so many bits is below `UNDERFLOW`.

# A limit is read from the values at these two distances, relative to the range's length or to 1. A power of the
# distance that is 1/500 or more differs between them by more than the factor.
_NEAR = mpq(1, 2**300)
_NEARER = mpq(1, 2**600)
_STILL_MOVING = 1.5

# An m that loses this share of itself in the last float before the end has its zero within rounding of the end.
_VANISHING = 0.1


class Quantities(NamedTuple):
    """All that is asked of a pair. The fields are balls, floats or arrays, and a rate is a derivative in t."""

    m: Any
    sigma: Any
    fall: Any
    log_tau: Any
    log_tau_rate: Any
    m_rate: Any
    variance_rate: Any


class Pair(NamedTuple):
    """Formulas for m and sigma, and the last time."""

    m: sympy.Expr
    sigma: sympy.Expr
    end: float

    def knots(self) -> np.ndarray:
        """Cut the times into stretches, on each of which the distance from the nearer end at most doubles."""
        powers = np.ldexp(1.0, np.arange(-1074, 1024))  # all that float64 has
        if self.end == math.inf:
            return np.concatenate([[0], powers, [np.finfo(float).max]])
        distances = np.concatenate([[0], powers[powers < self.end / 2], [self.end / 2]])
        return np.union1d(distances, self.end - distances)

    def bits_at(self, t: mpq) -> int:
        """Guess the precision that a time strictly between the ends needs."""
        distance = min(t, abs(mpq(self.end) - t) or t) if self.end < math.inf else t
        halvings = distance.denominator.bit_length() - distance.numerator.bit_length()
        return LEAST_BITS + _EXPECTED_ORDER * abs(halvings)

    def at(self, t: mpq) -> Quantities:
        """Enclose the quantities at a time between the ends, each to float64's precision.

        At a kink they are those just after it. A ValueError says so if m or sigma is not a positive number.
        """
        for time in (t, t * (1 + _NEARER)):
            bits = self.bits_at(time)
            while bits < _MOST_BITS:
                with working_precision(bits):
                    found = self._try_at(time)
                if found is not None:
                    return found
                bits *= _BITS_GROWTH
        raise ValueError(f"m or sigma is 0 or undefined {self.when(t)}; both must be positive there")

    def at_start(self) -> Quantities:
        """Give the limits as t falls to 0, as floats."""
        return self._limits(mpq(0), direction=1)

    def at_end(self) -> Quantities:
        """Give the limits as t rises to the last time, as floats. That time must be finite."""
        just_before = math.nextafter(self.end, 0)
        last = self.at(mpq(just_before))
        try:
            # The formulas read 0.1 as exactly a tenth, so the last time is read in that way too.
            limits = self._limits(mpq(Fraction(repr(self.end))), direction=-1)
        except (
            ValueError
        ):  # The zero of m is a number such as 2/3, and rounding has put the last time past it.
            limits = Quantities(*map(float, last))
        earlier = self.at(mpq(math.nextafter(just_before, 0)))
        if last.m < (1 - _VANISHING) * earlier.m:
            return limits._replace(m=0.0, fall=1.0, log_tau=math.inf)
        return limits

    def models(self, centre: arb, radius: arb) -> tuple[TaylorModel, TaylorModel, TaylorModel]:
        """Expand m, sigma and log tau on an interval. It raises `Singular` unless m and sigma are positive there."""
        m = TaylorModel.of(self.m, centre, radius)
        sigma = TaylorModel.of(self.sigma, centre, radius)
        log_tau = sigma.function("log") - m.function("log")
        if not all(coefficient.is_finite() for coefficient in log_tau.anywhere.coeffs()):
            raise Singular
        return m, sigma, log_tau

    def _try_at(self, t: mpq) -> Quantities | None:
        """Enclose the quantities at the working precision, or return None if that is too low."""
        m = taylor_series(self.m, to_ball(t))
        sigma = taylor_series(self.sigma, to_ball(t))
        for name, series in (("m", m), ("sigma", sigma)):
            if series is not None and series[0] < 0:
                raise ValueError(f"{name} is negative {self.when(t)}, but must be positive")
        if m is None or sigma is None or not (m[0] > 0 and sigma[0] > 0):
            return None
        found = Quantities(
            m=m[0],
            sigma=sigma[0],
            fall=1 - m[0],
            log_tau=(sigma[0] / m[0]).log(),
            log_tau_rate=sigma[1] / sigma[0] - m[1] / m[0],
            m_rate=m[1],
            variance_rate=2 * sigma[0] * sigma[1],
        )
        return found if all(map(_is_accurate, found)) else None

    def _limits(self, end: mpq, direction: int) -> Quantities:
        """Approach an end, where a formula such as sqrt(t) has no derivative but its square has."""
        length = mpq(min(self.end, 1))
        near = self.at(end + direction * length * _NEAR)
        nearer = self.at(end + direction * length * _NEARER)
        limits = Quantities(*map(_limit, near, nearer, strict=True))
        if (scales := self._scales_at_end(end)) is not None:
            return limits._replace(**scales)
        growth = float(nearer.log_tau - near.log_tau)
        if abs(growth) > math.log(_STILL_MOVING):
            return limits._replace(log_tau=math.copysign(math.inf, growth))
        return limits

    def _scales_at_end(self, end: mpq) -> dict[str, float] | None:
        """Evaluate m and sigma at an end itself, or return None if they have no plain values there.

        A limit would misjudge a slow approach, such as that of t^0.001.
        """
        with working_precision(_END_BITS):
            m, sigma = (values(formula, to_ball(end), to_ball(end)) for formula in (self.m, self.sigma))
            fall = 1 - m
            if not all(map(_is_accurate, (m, sigma, fall))) or (m.contains(0) and sigma.contains(0)):
                return None
            if m.contains(0) or sigma.contains(0):
                log_tau = math.inf if m.contains(0) else -math.inf
            else:
                log_tau = float((sigma / m).log())
        return {"m": abs(float(m)), "sigma": abs(float(sigma)), "fall": float(fall) + 0.0, "log_tau": log_tau}

    def when(self, t: mpq) -> str:
        """Name a time in a message."""
        if t < min(self.end, 1) * np.finfo(float).eps:
            return "just after t = 0"
        return f"at t = {float(t):.9g}"


def _is_accurate(ball: arb) -> bool:
    return ball.is_finite() and (ball.rel_accuracy_bits() > ACCURATE_BITS or ball.rad() < UNDERFLOW)


def _limit(near: arb, nearer: arb) -> float:
    """Tell from two values whether a quantity vanishes, grows without bound or has settled."""
    if nearer.contains(0) or abs(nearer) * _STILL_MOVING < abs(near):
        return 0.0
    if abs(nearer) > abs(near) * _STILL_MOVING:
        return math.inf if nearer > 0 else -math.inf
    return float(nearer)
