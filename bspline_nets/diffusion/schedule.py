"""The noise schedule, which gives the m_t and sigma_t of the forward process ``x_t = m_t x_0 + sigma_t z``.

The one thing that all schedules share is that tau = sigma / m, the noise in x_t / m, grows with t. So other modules use
log tau as their clock. In the paper's process m^2 + sigma^2 = 1 too, but they may not assume that.

`Schedule` checks what users give it. The package `processes` has the mathematics.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.arguments import real_array
from .beta_methods import BetaMethods
from .processes.base import Process
from .processes.beta_formula import BetaFormula
from .processes.discrete import Discrete
from .processes.names import name_in, named
from .processes.pairs.process import formula_text, scale_formulas
from .scales import Rates, Scales


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Schedule(BetaMethods):
    """A forward process ``x_t = m_t x_0 + sigma_t z`` for t in ``[0, t_max]``, where z is standard normal.

    It is made from a name, from the rate beta_t in ``dX = -beta_t X dt + sqrt(2 beta_t) dB``, or by `from_scales` or
    `from_betas`. Schedules are immutable and compare by value. The names are these:

    - ``"ddpm"`` has beta = (0.1 + 19.9 t) / 2, up to t = 1.
    - ``"cosine"`` has m in proportion to cos((t + 0.008) / 1.008 pi / 2) and m^2 + sigma^2 = 1, up to t = 1.
    - ``"edm"`` has m = 1 and sigma = t, at all times.
    - ``"flow"`` has m = 1 - t and sigma = t, up to t = 1.

    Parameters
    ----------
    beta
        A name, a number, or a formula in ``t``. A formula must be analytic and bounded on ``[0, t_max]``, and positive
        after t = 0. That is proved here by interval arithmetic.
    t_max
        The last time. A beta that grows without bound, or decays to zero, needs a finite one. A named schedule has its
        own, which this may bring forward.

    Raises
    ------
    TypeError
        If beta is neither a number nor a string.
    ValueError
        If the name is unknown, the formula cannot be read or is not proved to be as above, or ``t_max`` is out of
        range.

    Examples
    --------
    >>> m, sigma, _ = Schedule("flow").scales([0.25, 1.0])
    >>> m, sigma
    (array([0.75, 0.  ]), array([0.25, 1.  ]))
    >>> Schedule("ddpm") == Schedule("0.05 + 9.95*t", t_max=1)
    True
    """

    _process: Process
    _name: str | None
    t_max: float

    def __init__(self, beta: str | float = 1, t_max: float = math.inf) -> None:
        t_max = _last_time(t_max)
        name = name_in(beta)
        if name is None:
            self._hold(BetaFormula(beta, t_max))
            return
        process = named(name)
        if process.end < t_max < math.inf:
            raise ValueError(
                f"the schedule {name!r} ends at t = {process.end:g}, but t_max is {t_max}; lower it"
            )
        self._hold(process, name, t_max)

    @classmethod
    def from_scales(cls, m: str | float, sigma: str | float, t_max: float = math.inf) -> Self:
        """Make the schedule that has these formulas for m_t and sigma_t.

        Interval arithmetic proves that both are positive between the ends, and that sigma / m increases. The scales and
        their rates are then accurate to rounding, even where the formulas would cancel in float64.

        Parameters
        ----------
        m, sigma
            Numbers or continuous formulas in ``t``. At ``t_max``, m may be 0. If sigma is 0 at t = 0, m must be 1
            there. If it is not, then t = 0 already has noise, and so is not the data.
        t_max
            The last time.

        Returns
        -------
        Schedule
            It has scales and rates, but no beta.

        Raises
        ------
        TypeError
            If m or sigma is neither a number nor a string.
        ValueError
            If a formula cannot be read or is not as above, or ``t_max`` is not positive.

        Examples
        --------
        >>> schedule = Schedule.from_scales(m="1 - t", sigma="sqrt(t)", t_max=1)
        >>> schedule.noise_scale([0, 0.25, 1])
        array([0. , 0.5, 1. ])
        """
        schedule = cls.__new__(cls)
        schedule._hold(scale_formulas(formula_text("m", m), formula_text("sigma", sigma), _last_time(t_max)))
        return schedule

    @classmethod
    def from_betas(cls, betas: ArrayLike) -> Self:
        """Make the schedule of a discrete DDPM, whose step k replaces the share ``betas[k]`` of the variance by noise.

        Times count the steps: t = 0 is the data, and t = k + 1 has ``m^2 = alphas_cumprod[k]``. So diffusers' timestep
        k is t = k + 1. Between whole times m falls, with a continuous rate, and m^2 + sigma^2 = 1 throughout.

        Parameters
        ----------
        betas
            An array, a list or a torch tensor of shape (n,), with entries in (0, 1).

        Returns
        -------
        Schedule
            With ``t_max = n``.

        Raises
        ------
        ValueError
            If the shape is wrong, or an entry is outside (0, 1).

        Examples
        --------
        >>> Schedule.from_betas([0.1, 0.5]).mean_scale([0, 1, 2]) ** 2
        array([1.  , 0.9 , 0.45])
        """
        schedule = cls.__new__(cls)
        schedule._hold(Discrete(betas))
        return schedule

    def _hold(self, process: Process, name: str | None = None, t_max: float = math.inf) -> None:
        # The class is frozen, so its own attributes cannot be assigned to.
        object.__setattr__(self, "_process", process)
        object.__setattr__(self, "_name", name)
        object.__setattr__(self, "t_max", min(t_max, process.end))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schedule):
            return NotImplemented
        return is_same_process(self, other) and self.t_max == other.t_max

    def __hash__(self) -> int:
        return hash((self._process.key, self.t_max))

    def __repr__(self) -> str:
        own_end = self._process.end if self._name else math.inf
        last_time = f", t_max={self.t_max!r}" if self.t_max < own_end else ""
        match self._process.arguments:
            case {"betas": betas}:
                return f"Schedule.from_betas(<{len(betas)} from {betas[0]:.3g} to {betas[-1]:.3g}>)"
            case {"m": m, "sigma": sigma}:
                return f"Schedule.from_scales(m={m!r}, sigma={sigma!r}{last_time})"
        return f"Schedule({self._name or self.formula!r}{last_time})"

    def __reduce__(self) -> tuple[Any, ...]:
        return from_record, (to_record(self),)

    def scales(self, t: ArrayLike, since: float = 0.0) -> Scales:
        """Compute m and sigma in ``x_t = m x_0 + sigma z``, or those of a step from a later start.

        Parameters
        ----------
        t
            Times of any shape.
        since
            If it is positive, the scales are those in ``x_t = m x_since + sigma z``. No t may be earlier.

        Returns
        -------
        Scales
            Its fields have the shape of t.

        Raises
        ------
        ValueError
            If a time is outside ``[since, t_max]``, m is 0 at ``since``, or beta varies too fast to integrate that far.

        Examples
        --------
        >>> scales = Schedule().scales([1.5], since=0.5)
        >>> scales.m.round(3), scales.sigma.round(3)
        (array([0.368]), array([0.93]))
        """
        times = self._times(t)
        since = _number("since", since)
        if not since:
            return _unwrapped(self._process.scales(times))
        start = self._times(since)
        if (times < start).any():
            raise ValueError(f"t = {np.nanmin(times)} is before since = {since}; a step goes forward in time")
        if self._process.log_tau(start) == math.inf:
            raise ValueError(f"m is 0 at since = {since}, so no step starts there; use an earlier time")
        return _unwrapped(self._process.scales_since(times, start))

    def rates(self, t: ArrayLike) -> Rates:
        """Differentiate m and sigma^2 in t.

        The process solves ``dX = f X dt + g dB``, with ``f = m' / m`` and ``g^2 = (sigma^2)' - 2 f sigma^2``.

        Parameters
        ----------
        t
            Times of any shape.

        Returns
        -------
        Rates
            Its fields ``m`` and ``variance`` have the shape of t.

        Raises
        ------
        ValueError
            If a time is outside ``[0, t_max]``, or beta varies too fast to integrate that far.

        Examples
        --------
        >>> Schedule("flow").rates([0.25, 1.0])
        Rates(m=array([-1., -1.]), variance=array([0.5, 2. ]))
        """
        return _unwrapped(self._process.rates(self._times(t)))

    def mean_scale(self, t: ArrayLike) -> NDArray[np.float64]:
        """Compute m_t, the share of the data that is left.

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
        >>> Schedule().mean_scale([0, 1]).round(3)
        array([1.   , 0.368])
        """
        return self.scales(t).m

    def noise_scale(self, t: ArrayLike) -> NDArray[np.float64]:
        """Compute sigma_t, the deviation of the noise.

        This is ``scales(t).sigma``. But beta is integrated only until sigma rounds to 1, long before m rounds to 0.
        So this still answers where beta varies too fast for `scales`, as ``1 + sin(100*t)/2`` does by t = 1000.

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
        >>> Schedule().noise_scale([0, 1]).round(3)
        array([0.  , 0.93])
        """
        return self._process.noise_scale(self._times(t))[()]

    def log_tau(self, t: ArrayLike) -> NDArray[np.float64]:
        """Compute log(sigma_t / m_t), which grows with t.

        It is infinite where sigma or m is 0, but stays finite where m only underflows.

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
        >>> Schedule().log_tau([0, 1000])
        array([ -inf, 1000.])
        """
        return self._process.log_tau(self._times(t))[()]

    def scales_at(self, log_tau: ArrayLike) -> Scales:
        """Find m and sigma from their ratio, even if the schedule's times do not reach it.

        Parameters
        ----------
        log_tau
            Values of log(sigma / m), of any shape.

        Returns
        -------
        Scales
            Its fields have that shape.

        Examples
        --------
        >>> Schedule().scales_at([np.log(4 / 3)]).m.round(6)
        array([0.6])
        """
        return _unwrapped(self._process.scales_at(real_array("log_tau", log_tau)))

    def time_of(self, log_tau: float) -> float:
        """Invert `log_tau`.

        Parameters
        ----------
        log_tau
            One value of log(sigma / m).

        Returns
        -------
        float
            The time at which it is reached, or the nearer of 0 and ``t_max`` if it never is.

        Raises
        ------
        ValueError
            If the value is NaN, or beta varies too fast to integrate that far.

        Examples
        --------
        >>> round(Schedule().time_of(0.0), 4)
        0.3466
        """
        log_tau = _number("log_tau", log_tau)
        if math.isnan(log_tau):
            raise ValueError("log_tau is NaN, so no time has it")
        return min(self._process.time_of(log_tau), self.t_max)


def as_schedule(value: Schedule | str | float | None) -> Schedule:
    """Return the schedule that a ``schedule=`` argument stands for. None means beta = 1.

    Examples
    --------
    >>> as_schedule(None), as_schedule("2 - exp(-t)")
    (Schedule('1'), Schedule('2 - exp(-t)'))
    """
    if value is None:
        return _unit_schedule()
    return value if isinstance(value, Schedule) else Schedule(value)


def is_same_process(one: Schedule, other: Schedule) -> bool:
    """Tell whether two schedules were given the same scales, whatever their last times."""
    return one._process.key == other._process.key


def to_record(schedule: Schedule) -> dict[str, Any]:
    """Describe a schedule in the types of JSON, under the names that docs/reference/files.md fixes.

    Examples
    --------
    >>> to_record(Schedule("edm")), to_record(Schedule(2, t_max=3))
    ({'schedule': 'edm'}, {'beta': '2', 'beta_until': 3.0})
    """
    name = {"schedule": schedule._name} if schedule._name else {}
    last_time = {"beta_until": schedule.t_max} if schedule.t_max < math.inf else {}
    return name | schedule._process.arguments | last_time


def from_record(record: dict[str, Any]) -> Schedule:
    """Make the schedule that `to_record` described. The record may come from a file, so it is checked anew."""
    t_max = record.get("beta_until", math.inf)
    match record:
        case {"schedule": given} | {"beta": given}:
            return Schedule(given, t_max)
        case {"m": m, "sigma": sigma}:
            return Schedule.from_scales(m, sigma, t_max)
        case {"betas": betas}:
            return Schedule.from_betas(betas)
    raise ValueError("it records no schedule")


@cache
def _unit_schedule() -> Schedule:
    """Make the default schedule once, so that a call without a schedule parses no formula."""
    return Schedule(1)


def _last_time(t_max: float) -> float:
    t_max = _number("t_max", t_max)
    if not t_max > 0:
        raise ValueError(f"t_max must be positive, but got {t_max}")
    return t_max


def _number(name: str, value: Any) -> float:
    """Read one number, which may be infinite, and may be held in an array or a tensor."""
    array = real_array(name, value)
    if array.size != 1:
        raise ValueError(f"{name} must be one number, but it has shape {array.shape}")
    return array.item()


def _unwrapped[Fields: (Scales, Rates)](fields: Fields) -> Fields:
    """Turn the results for a single time into NumPy's numbers, as its own functions do."""
    return type(fields)(*(field[()] for field in fields))
