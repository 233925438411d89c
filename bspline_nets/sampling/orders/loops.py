"""Make a `Subject` of a user's loop ``sampler(model, x, times)``, or of one of our own methods."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...diffusion.predictions import Quantity, Recipe
from ...diffusion.schedule import Schedule
from ...scores.adapter import Score
from ...scores.process import normal_deviation
from ...support.arguments import real_array, time_array
from ...support.messages import brief
from ..methods import METHODS
from ..pilot import Pilot, run_pilot
from ..reach import from_first_noise, piloted
from ..spacings import step_times
from .runs import SCORE, Oracle, Run, Subject, is_tensor

Spacing = str | Callable[[int], ArrayLike] | None

_CONTRACT = "sampler(model, x, times)"
_MOST_EARLIER = 37  # in log tau, which is float64's precision
_TRIAL_POINTS = 3  # on which a loop is tried, to see whether it wants arrays or tensors


def method_subject(method: str, score: Score, spacing: str | None) -> Subject:
    """Wrap a method of `sample`, which is driven by an exact score."""
    score, pilot = piloted(score, score.dimension(None), method, spacing)
    schedule = score.schedule

    def run(steps: int) -> Run:
        plan = METHODS[method](score, pilot, steps, spacing)

        def move(x: np.ndarray, oracle: Oracle) -> np.ndarray:
            return plan.follow(
                x, lambda y, t: oracle.predict(y, schedule.scales(np.array([t])), SCORE), oracle.normal
            )

        start = plan.start(schedule)
        return Run(move, move, start, plan.stop(schedule), normal_deviation(start).item())

    return Subject(method, run)


def loop_subject(
    function: Callable[..., Any], score: Score, quantity: Quantity, spacing: Spacing, options: dict[str, Any]
) -> Subject:
    """Wrap a user's loop. The score is the exact one, and holds the schedule and any times that the user gave."""
    schedule = score.schedule
    times_for = spacing if callable(spacing) else _spaced_times(score, spacing or "exponential")
    loop = _Loop(function, schedule, quantity, options)

    def run(steps: int) -> Run:
        times = _checked_times(times_for(steps), steps)
        scales = schedule.scales(times)
        whole = until_stop = partial(loop, times)
        stop = len(times) - 1
        if scales.sigma[-1] == 0:
            until_stop = partial(loop, times[:-1])
            stop -= 1
        start = scales.rows(slice(0, 1))
        return Run(
            whole, until_stop, start, scales.rows(slice(stop, stop + 1)), normal_deviation(start).item()
        )

    named = function.func if isinstance(function, partial) else function
    return Subject(getattr(named, "__name__", type(named).__name__), run)


def _spaced_times(score: Score, spacing: str) -> Callable[[int], np.ndarray]:
    """Give a function from the number of steps to their times. The pilot supplies any end that the user did not."""
    score = from_first_noise(score)
    pilot = run_pilot(score, score.dimension(None))
    _, most = score.log_tau_range()
    t_min = score.t_min or score.time_of(_unmoved_log_tau(score, pilot))
    # Where m is 0, log tau is infinite and cannot be spaced. The first step then reaches from there to the second time.
    is_spaced_to_t_max = score.t_max and (most < np.inf or spacing in ("uniform", "geometric"))
    t_max = score.t_max if is_spaced_to_t_max else score.time_of(pilot.most_log_tau)
    ranged = score._replace(t_min=t_min, t_max=t_max)

    def times_for(steps: int) -> np.ndarray:
        times = step_times(ranged, pilot, steps, spacing)
        times[0] = score.t_max or times[0]
        return times

    return times_for


def _unmoved_log_tau(score: Score, pilot: Pilot) -> float:
    """Find a noise that resolves the data, and at which m has moved it no further than that noise would.

    A user's loop ends at x_t, and does not divide by m as our methods do. Far from 0 even an m near 1 then matters.
    """
    log_taus = pilot.least_log_tau - np.arange(_MOST_EARLIER)
    shifts = np.abs(score.schedule.scales_at(log_taus).fall) * np.abs(pilot.mean).max()
    return float(log_taus[np.argmax(shifts <= np.exp(pilot.least_log_tau))])


def _checked_times(given: ArrayLike, steps: int) -> np.ndarray:
    times = _as_array("the times", given)
    if times.ndim != 1 or len(times) < 2:
        raise ValueError(
            f"the times for {steps} steps must be a row of two or more that fall from the noise to the data, but they "
            f"are {brief(times)}; let spacing(steps) return such a row"
        )
    falls = np.diff(times) < 0
    if not falls.all():
        at = falls.argmin()
        raise ValueError(
            f"the times for {steps} steps must fall from the noise to the data, but {times[at]:g} is followed by "
            f"{times[at + 1]:g}; the data is at t = 0, so start from the latest time"
        )
    return times


def _as_array(name: str, values: Any) -> np.ndarray:
    return real_array(name, values.detach().double().cpu().numpy() if is_tensor(values) else values)


class _Loop:
    """A user's function, as a move of float64 arrays. It learns at its first call whether to pass tensors."""

    def __init__(
        self, function: Callable[..., Any], schedule: Schedule, quantity: Quantity, options: dict[str, Any]
    ) -> None:
        self._function = partial(function, **options)
        self._schedule = schedule
        self._quantity = quantity
        self._takes_tensors: bool | None = None
        signature = inspect.signature(function)
        self._takes_rng = "rng" in signature.parameters and "rng" not in options
        try:
            signature.bind("model", "x", "times", **options, **({"rng": None} if self._takes_rng else {}))
        except TypeError as error:
            raise ValueError(
                f"the sampler is called as {_CONTRACT}, with any options by name, but this one cannot be: {error}"
            ) from None

    def __call__(self, times: np.ndarray, x: np.ndarray, oracle: Oracle) -> np.ndarray:
        if len(times) == 1:
            return x
        if self._takes_tensors is None:
            self._takes_tensors = self._needs_tensors(times, x[:_TRIAL_POINTS], Oracle(oracle.density))
        return self._run(times, x, oracle, self._takes_tensors)

    def _needs_tensors(self, times: np.ndarray, x: np.ndarray, oracle: Oracle) -> bool:
        """Try arrays. If the loop fails as torch does on those, and the user has imported torch, it gets tensors."""
        if "torch" not in sys.modules:
            return False
        try:
            self._run(times, x.copy(), oracle, takes_tensors=False)
        except TypeError, AttributeError, RuntimeError:
            return True
        return False

    def _run(self, times: np.ndarray, x: np.ndarray, oracle: Oracle, takes_tensors: bool) -> np.ndarray:
        convert = sys.modules["torch"].from_numpy if takes_tensors else np.asarray
        extras = {"rng": _SuppliedGenerator(oracle)} if self._takes_rng else {}
        result = self._function(partial(self._model, oracle), convert(x), convert(times.copy()), **extras)
        if getattr(result, "shape", None) != x.shape:
            raise ValueError(
                f"{_CONTRACT} must return the last points, in x's shape {x.shape}, but it returned {brief(result)}"
            )
        oracle.notice(result)
        return _as_array("the sampler's result", result)

    def _model(self, oracle: Oracle, x: Any, t: Any) -> Any:
        """Predict at points (n, d) and a time, or one for each point. The result is of x's own kind and precision."""
        oracle.notice(x)
        points = _as_array("the model's x", x)
        if points.ndim != 2 or points.shape[1] != oracle.density.d:
            raise ValueError(
                f"model(x, t) takes points of shape (n, {oracle.density.d}), but x has shape {points.shape}"
            )
        times = time_array(_as_array("the model's t", t).ravel(), len(points))
        if (times == times[:1]).all():
            times = times[:1]
        scales = self._schedule.scales(times)
        values = oracle.predict(
            points.copy(), scales, Recipe.of(self._quantity, self._schedule, times, scales)
        )
        if is_tensor(x):
            return sys.modules["torch"].from_numpy(values).to(x)
        return values.astype(np.result_type(np.asarray(x), np.float32))


class _SuppliedGenerator(np.random.Generator):
    """A NumPy generator whose normal draws come from an oracle."""

    def __init__(self, oracle: Oracle) -> None:
        super().__init__(oracle.rng.bit_generator)
        self._oracle = oracle

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if size is None or out is not None:
            return super().standard_normal(size, dtype, out)
        noise = self._oracle.normal(tuple(np.atleast_1d(size))).astype(dtype)
        self._oracle.notice(noise)
        return noise

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * self.standard_normal(np.broadcast(loc, scale).shape if size is None else size)
