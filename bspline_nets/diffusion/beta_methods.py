"""The methods of a `Schedule` that concern its rate beta, in ``dX = -beta_t X dt + sqrt(2 beta_t) dB``.

Only a process with m^2 + sigma^2 = 1 has such a rate. The methods that take exact rationals serve the paper's
constructions, and need beta as a formula too.
"""

import numpy as np
import sympy
from gmpy2 import mpq
from numpy.typing import ArrayLike, NDArray

from ..formulas import ranges, series
from ..support.arguments import real_array
from .processes.base import Process
from .processes.beta_formula import BetaFormula
from .processes.preserving import Preserving

_BOUNDS_SLACK = 1.04  # a margin inside the 5% that `bounds` promises


class BetaMethods:
    """A process up to a last time, and what can be asked of its beta. `Schedule` adds everything else."""

    _process: Process
    t_max: float

    @property
    def preserves_variance(self) -> bool:
        """Whether the process is given by a rate beta, so that `beta`, `integral` and `time_at` apply."""
        return isinstance(self._process, Preserving)

    @property
    def follows_beta(self) -> bool:
        """Whether the process is given by a formula for beta, as the paper's is."""
        return isinstance(self._process, BetaFormula)

    @property
    def formula(self) -> str:
        """Beta as it was typed, if the process `follows_beta`."""
        return self._beta_formula().formula

    @property
    def expression(self) -> sympy.Expr:
        """Beta as it was read, if the process `follows_beta`."""
        return self._beta_formula().expression

    def beta(self, t: ArrayLike) -> NDArray[np.float64]:
        """Evaluate beta_t.

        Parameters
        ----------
        t
            Times of any shape.

        Returns
        -------
        numpy.ndarray
            With the shape of t.

        Raises
        ------
        ValueError
            If a time is outside ``[0, t_max]``.

        Examples
        --------
        >>> from bspline_nets import Schedule
        >>> Schedule("1 + t", t_max=2).beta([0, 2])
        array([1., 3.])
        """
        return self._preserving().beta(self._times(t))[()]

    def integral(self, t: ArrayLike) -> NDArray[np.float64]:
        """Integrate beta over ``[0, t]``. The result is -log m_t, and is called the *level*.

        Parameters
        ----------
        t
            Times of any shape.

        Returns
        -------
        numpy.ndarray
            With the shape of t.

        Raises
        ------
        ValueError
            If a time is outside ``[0, t_max]``, or beta varies too fast to integrate that far.

        Examples
        --------
        >>> from bspline_nets import Schedule
        >>> Schedule(2).integral([0, 3])
        array([0., 6.])
        """
        return self._preserving().level(self._times(t))[()]

    def time_at(self, level: float) -> float:
        """Invert `integral`.

        Parameters
        ----------
        level
            One value of the integral of beta.

        Returns
        -------
        float
            The time at which it is reached, or ``t_max`` if it never is.

        Raises
        ------
        ValueError
            If the level is negative or NaN, or beta varies too fast to integrate that far.

        Examples
        --------
        >>> from bspline_nets import Schedule
        >>> Schedule(2).time_at(3)
        1.5
        """
        level = float(level)
        if not level >= 0:
            raise ValueError(f"the integral of beta is never negative or NaN, but level is {level}")
        return min(self._preserving().time_at(level), self.t_max)

    def bounds(self, lo: mpq, hi: mpq) -> tuple[mpq, mpq]:
        """Prove positive bounds of beta on ``[lo, hi]``, within 5% of its minimum and maximum there.

        Parameters
        ----------
        lo, hi
            The ends of an interval of times, as rationals.

        Returns
        -------
        tuple of mpq
            The lower and the upper bound.

        Raises
        ------
        ValueError
            If lo > hi, or the interval is not within ``[0, t_max]``.

        Examples
        --------
        >>> from bspline_nets import Schedule
        >>> least, most = Schedule("1 + t", t_max=2).bounds(mpq(0), mpq(1))
        >>> 0.95 <= least <= 1, 2 <= most <= 2.1
        (True, True)
        """
        lo, hi = self._interval(lo, hi)
        if self.expression.is_Rational:
            constant = mpq(self.expression.p, self.expression.q)
            return constant, constant
        return ranges.positive_bounds(self.expression, lo, hi, slack=_BOUNDS_SLACK)

    def taylor(self, center: mpq, count: int, bits: int) -> list[mpq]:
        """Compute beta's Taylor coefficients ``beta^(i)(center) / i!`` for i < count.

        Parameters
        ----------
        center
            A time, as a rational.
        count
            The number of coefficients.
        bits
            The error may be up to ``2**-bits``.

        Returns
        -------
        list of mpq
            A coefficient that is zero comes back as zero. A polynomial with rational coefficients is exact.

        Raises
        ------
        ValueError
            If the time is outside ``[0, t_max]``, or the count is negative.

        Examples
        --------
        >>> from bspline_nets import Schedule
        >>> Schedule("1 + t^2", t_max=2).taylor(mpq(1), 3, bits=50)
        [mpq(2,1), mpq(2,1), mpq(1,1)]
        """
        return series.taylor(self.expression, self._exact_time(center), _term_count(count), int(bits))

    def integral_remainders(self, lo: mpq, hi: mpq, count: int) -> list[float]:
        """Bound how well Taylor polynomials about ``lo`` give the integral of beta from ``lo`` to any t <= hi.

        Parameters
        ----------
        lo, hi
            The ends of an interval of times, as rationals.
        count
            The most terms of beta's series.

        Returns
        -------
        list of float
            Entry k, for k = 0..count, is log2 of a proved bound on the error with k terms. It is ``-inf`` if they are
            exact, and ``inf`` if the series is not proved to converge at ``hi``.

        Raises
        ------
        ValueError
            If lo > hi, the interval is not within ``[0, t_max]``, or the count is negative.

        Examples
        --------
        >>> from bspline_nets import Schedule
        >>> Schedule("1 + t", t_max=2).integral_remainders(mpq(0), mpq(1), 2)[2]
        -inf
        """
        return series.integral_remainders(self.expression, *self._interval(lo, hi), _term_count(count))

    def exact_integral(self, t: mpq, bits: int) -> mpq:
        """Integrate beta over ``[0, t]`` to any accuracy.

        Parameters
        ----------
        t
            A time, as a rational.
        bits
            The error may be up to ``2**-bits``.

        Returns
        -------
        mpq
            It is exact if beta is a polynomial with rational coefficients.

        Raises
        ------
        ValueError
            If the time is outside ``[0, t_max]``.

        Examples
        --------
        >>> from bspline_nets import Schedule
        >>> Schedule("1 + t", t_max=2).exact_integral(mpq(1), bits=50)
        mpq(3,2)
        """
        return series.integral(self.expression, self._exact_time(t), int(bits))

    def _preserving(self) -> Preserving:
        if not isinstance(self._process, Preserving):
            raise ValueError(f"{self!r} is given by m and sigma, and has no beta; use its scales and rates")
        return self._process

    def _beta_formula(self) -> BetaFormula:
        if not isinstance(self._process, BetaFormula):
            raise ValueError(f"{self!r} has no formula for beta; use 'ddpm', or give such a formula")
        return self._process

    def _times(self, t: ArrayLike) -> NDArray[np.float64]:
        """Convert times to float64, and check their range. NaN passes."""
        times = real_array("t", t)
        outside = (times < 0) | (times > self.t_max)
        if not outside.any():
            return times
        with np.errstate(over="ignore"):
            outside &= times != float(
                np.float32(self.t_max)
            )  # The last time still counts when rounded to float32.
        if outside.any():
            raise ValueError(
                f"t = {times[outside][0]} is outside [0, {self.t_max}], the range of {self!r}; "
                "use times within it"
            )
        return np.asarray(np.minimum(times, self.t_max))

    def _exact_time(self, t: mpq) -> mpq:
        self._times(float(t))  # in float64, so that 3/10 counts as within t_max = 0.3
        return mpq(t)

    def _interval(self, lo: mpq, hi: mpq) -> tuple[mpq, mpq]:
        if lo > hi:
            raise ValueError(f"an interval needs lo <= hi, but got lo = {lo} and hi = {hi}")
        return self._exact_time(lo), self._exact_time(hi)


def _term_count(count: int) -> int:
    if count < 0:
        raise ValueError(f"count is a number of Taylor terms, so it must be at least 0, but got {count}")
    return int(count)
