"""Measure any sampler's error against its number of steps, with an exact model in place of a network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..costs import TooCostly, limits
from ..diffusion.predictions import Quantity, checked_quantity
from ..diffusion.times import ScheduleLike
from ..scores.adapter import Score
from ..scores.comparison import DensityLike, Law
from ..support.arguments import integer
from ..support.messages import brief
from .methods import MOST_STEPS, check_options, check_spacing
from .orders.fitting import fit_order
from .orders.gaussian_steps import NotGaussian
from .orders.loops import Spacing, loop_subject, method_subject
from .orders.measures import Measured, by_draws, by_law, by_paths, is_map
from .orders.result import Convergence
from .orders.runs import NotFinite, Run, Subject
from .orders.schedulers import is_scheduler, scheduler_subject

# Each divides 1000. With any other number, some of diffusers' schedulers would not start from their most noise.
USUAL_STEPS = (10, 20, 50, 100, 200, 500)

_MOVING_END = 1.5  # a last noise that changes by this factor is more than rounded
_FEWEST_POINTS = 30  # as in `sample_errors`
_BYTES_PER_VALUE = 400  # an allowance for the stages of the exact flow, which hold most copies of the points


def convergence(
    sampler: Any,
    density: DensityLike,
    steps: Iterable[int] = USUAL_STEPS,
    *,
    schedule: ScheduleLike = None,
    quantity: Quantity | None = None,
    spacing: Spacing = None,
    t_min: float | None = None,
    t_max: float | None = None,
    options: Mapping[str, Any] | None = None,
    points: int | None = None,
    rng: Any = 0,
) -> Convergence:
    """Measure a sampler's error against its number of steps, and fit its order.

    The density's exact predictions stand in for a trained network. In one dimension the error is W1, with no sampling
    noise. In more, a deterministic sampler is compared with the exact probability flow. A random sampler whose law
    cannot be followed is measured by its draws.

    Parameters
    ----------
    sampler
        A scheduler of diffusers, which is left unchanged. Or the name of a method of `sample`. Or a function
        ``sampler(model, x, times)``, in NumPy or torch, that takes points x (n, d) from ``times[0]`` down to
        ``times[-1]`` and returns them. It calls ``model(x, t)``. It draws any noise from ``torch.randn_like``, or from
        a parameter named ``rng``.
    density
        The density or the fitted model to draw from.
    steps
        The numbers of steps to try.
    schedule
        The forward process of a function or a method. A scheduler has its own, as it has for the next four.
    quantity
        What ``model`` returns to a function: "score", which is the default, "noise", "x0", "v" or "velocity".
    spacing
        One of `sample`'s spacings. For a function the default is "exponential", and it may also be a function from the
        number of steps to the falling times, of which the last may be 0.
    t_min, t_max
        The ends of a named spacing. By default they are wide enough for the data.
    options
        Further arguments by name, for the function, or for a scheduler's ``step`` and ``set_timesteps``.
    points
        The number of paths or of draws, where those are used. By default there are 256 paths, or up to 20,000 draws.
    rng
        A NumPy generator or a seed.

    Returns
    -------
    Convergence
        It prints as a table, and has a method ``plot``. ``order`` is the fitted order, or None if there is no clear
        one. ``error``, ``start``, ``stop``, ``total`` and ``floor`` have an entry for each of ``steps``.

    Raises
    ------
    ValueError
        If the sampler is none of the three kinds, is a scheduler that an exact model cannot drive, or gives points
        that are not finite or have the wrong shape. Also if an argument is invalid or does not apply to the sampler.
    TooCostly
        If the points are past `limits`.

    Examples
    --------
    >>> from bspline_nets import GaussianMixture
    >>> def euler(model, x, times):
    ...     for t, next_t in zip(times, times[1:]):
    ...         x = x + (next_t - t) * model(x, t)
    ...     return x
    >>> modes = GaussianMixture([1, 2], means=[-1, 1], variances=0.1)
    >>> result = convergence(euler, modes, [50, 100, 200], schedule="flow", quantity="velocity")
    >>> round(result.order, 1)
    1.0
    """
    law = Law.of(density)
    counts = _checked_steps(steps)
    if points is not None:
        points = integer("points", points, _FEWEST_POINTS)
        limits.check_memory(
            _BYTES_PER_VALUE * points * law.density.d, f"following {points} points", "use fewer"
        )
    subject = _subject(sampler, law, schedule, quantity, spacing, t_min, t_max, dict(options or {}))

    runs = [subject.run(count) for count in counts]
    are_maps = []
    for count, run in zip(counts, runs, strict=True):
        with _naming_failure(f"{subject.name} with {count} steps"):
            are_maps.append(is_map(run, law.density))
    with _naming_failure(subject.name):
        measured = _measured(runs, law, not all(are_maps), points, np.random.default_rng(rng))

    calls, error, start, stop, total, floor = map(np.array, zip(*measured.errors, strict=True))
    fit = fit_order(np.array(counts), error, floor)
    return Convergence(
        name=subject.name,
        steps=np.array(counts),
        calls=calls,
        error=error,
        start=start,
        stop=stop,
        total=total,
        floor=floor,
        order=fit.order,
        fitted=fit.used,
        distance=measured.distance,
        method=measured.method,
        notes=(fit.verdict, *subject.notes, *measured.notes, *_end_notes(runs)),
    )


def _checked_steps(steps: Iterable[int]) -> list[int]:
    """Return the distinct numbers of steps, in increasing order."""
    given = steps if isinstance(steps, Iterable) else [steps]
    counts = sorted({integer("a number of steps", count, 1, MOST_STEPS) for count in given})
    if not counts:
        raise ValueError("steps is empty; give numbers of steps such as [20, 50, 100, 200]")
    return counts


def _subject(
    sampler: Any,
    law: Law,
    schedule: ScheduleLike,
    quantity: Quantity | None,
    spacing: Spacing,
    t_min: float | None,
    t_max: float | None,
    options: dict[str, Any],
) -> Subject:
    """Recognise the kind of sampler, and refuse arguments that it would ignore."""
    if is_scheduler(sampler):
        reason = "a scheduler has its own noise levels and prediction_type"
        _require_unset(
            reason, schedule=schedule, quantity=quantity, spacing=spacing, t_min=t_min, t_max=t_max
        )
        return scheduler_subject(sampler, law.density, options)

    score = Score.of(law.density, schedule, t_min, t_max)
    if isinstance(sampler, str):
        _require_unset("a named method calls the score itself", quantity=quantity, options=options or None)
        if callable(spacing):
            raise ValueError("a named method plans its own times; give the name of a spacing")
        check_options(sampler, None, spacing)
        return method_subject(sampler, score, spacing)

    if not callable(sampler):
        raise ValueError(
            "a sampler is a scheduler of diffusers, a function sampler(model, x, times) or the name of a method, "
            f"but this is {brief(sampler)}"
        )
    if callable(spacing):
        _require_unset("the function given as spacing sets the times", t_min=t_min, t_max=t_max)
    else:
        _check_named_spacing(spacing, t_min)
    return loop_subject(sampler, score, checked_quantity(quantity or "score"), spacing, options)


def _check_named_spacing(spacing: str | None, t_min: float | None) -> None:
    """Refuse what only a function as ``spacing`` can do, and point to that."""
    remedy = (
        "for times of your own, give a function such as spacing=lambda steps: np.linspace(1, 0, steps + 1)"
    )
    if t_min == 0:
        raise ValueError(f"a named spacing ends at a t_min above 0; {remedy}")
    try:
        check_spacing(spacing)
    except ValueError as error:
        raise ValueError(f"{error}; {remedy}") from None


def _require_unset(reason: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"{reason}; leave {name} out")


@contextmanager
def _naming_failure(who: str) -> Iterator[None]:
    try:
        yield
    except NotFinite as failure:
        raise ValueError(
            f"{who} breaks down: {failure}. Look for a division by sigma = 0 or m = 0, for two equal noise levels, or "
            "for steps that are too long"
        ) from None


def _measured(
    runs: Sequence[Run], law: Law, is_random: bool, points: int | None, rng: np.random.Generator
) -> Measured:
    """Use the most exact measure that suits the sampler and the dimension."""
    if law.density.d > 1:
        return by_draws(runs, law, points, rng) if is_random else by_paths(runs, law, points, rng)
    if not is_random:
        return by_law(runs, law, None)
    try:
        return by_law(runs, law, rng)
    except (NotGaussian, TooCostly) as obstacle:
        note = f"The result is no fixed map of the start, and its law cannot be followed: {obstacle}."
    return by_draws(runs, law, points, rng)._replace(notes=(note,))


def _end_notes(runs: Sequence[Run]) -> list[str]:
    """Point out a last noise that moves with the number of steps, since the order then need not be the method's."""
    taus = np.concatenate([run.stop.tau for run in runs])
    taus = taus[np.isfinite(taus)]  # a flow's only step starts from pure noise
    if not len(taus) or taus[0] <= _MOVING_END * taus[-1]:
        return []
    return [
        f"The last noise above 0 moves with the steps, from sigma / m = {taus[0]:.2g} to {taus[-1]:.2g}. The last "
        "steps then stay long in log(sigma / m), which can lower the order."
    ]
