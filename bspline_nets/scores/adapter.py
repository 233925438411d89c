"""One form for every kind of score, so that each tool is written once.

A user may pass a score network, a density, a fitted model, a torch module or a plain function. `Score.of` turns any of
them into a `Score`: a function of (x, t), with whatever is known of its schedule, its times and its dimension. A
network or a module that predicts another quantity is converted, so calling a `Score` always gives the score.

A score can be asked in two ways: at a time t, or at a value of log tau, where ``tau = sigma / m`` is the noise in
``x_t / m``. Data of any size has features about one unit wide in log tau, under any schedule. So that is the clock of
the sampler and of the likelihood.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..diffusion.density import Density, checked_diffuse
from ..diffusion.frame import Frame
from ..diffusion.predictions import Quantity
from ..diffusion.scales import Scales
from ..diffusion.schedule import Schedule, is_same_process
from ..diffusion.times import ScheduleLike, schedule_until, time_range
from ..network.float32 import float32_pass
from ..support.arguments import integer, points_or_line, real, require_times
from ..support.messages import point_text
from .callables import ScoreFunction, as_function, exported_record, exported_times, is_module
from .meaning import Meaning, shaped_like
from .network import Handover, ScoreNetwork, network_inputs
from .predictor import Predictor

PredictionFunction = Callable[[np.ndarray, Any, Quantity], np.ndarray]
"""From points (n, d) of the cube, a time and the name of a quantity to that quantity (n, d)."""


@runtime_checkable
class FittedModel(Protocol):
    """What is used here of `Model`, whose package lies above this one."""

    @property
    def d(self) -> int:
        """The number of the data's columns."""

    @property
    def frame(self) -> Frame:
        """The way from the data's units to the cube."""

    @property
    def density(self) -> Density:
        """The law on the cube."""

    @property
    def cube_law(self) -> Density:
        """The same law with its later bands."""

    @property
    def starts(self) -> np.ndarray:
        """Where each band begins."""

    def cube_score(self, z: np.ndarray, t: ArrayLike, schedule: ScheduleLike) -> np.ndarray:
        """Evaluate the score on the cube, at a time."""

    def cube_diffuse(self, z: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate log p and the score on the cube, at any noise."""


class ExactScore(NamedTuple):
    """The score of a known law, which holds at any noise, whatever the schedule's times.

    Attributes
    ----------
    diffuse
        From points and scales to log p and the score, as `Density.diffuse`.
    density
        The law without noise, in the same coordinates.
    """

    diffuse: Callable[[np.ndarray, Scales], tuple[np.ndarray, np.ndarray]]
    density: Density


class Score(NamedTuple):
    """Any score, with what is known of it. A field that is not known is None.

    Attributes
    ----------
    function
        The score at points and a time. Call the `Score` itself, which checks the result.
    schedule
        The forward process that the times refer to.
    t_min, t_max
        The first and the last time that may be used.
    network
        The score network behind the function.
    d
        The dimension of the points.
    frame
        The way from the data's units to the cube, if they differ. ``function`` and ``exact`` work on the cube.
    exact
        The same score at any noise, for a density or a fitted model.
    quantity
        What the network or the module behind the function outputs.
    eps
        The bound on that quantity's error, or 0 if none is claimed.
    predictions
        Any quantity, on the cube. A plain function has none, since it does not say what it gives.
    """

    function: ScoreFunction
    schedule: Schedule
    t_min: float | None = None
    t_max: float | None = None
    network: ScoreNetwork | None = None
    d: int | None = None
    frame: Frame | None = None
    exact: ExactScore | None = None
    quantity: Quantity = "score"
    eps: float = 0.0
    predictions: PredictionFunction | None = None

    @classmethod
    def of(
        cls,
        score: ScoreLike,
        schedule: ScheduleLike = None,
        t_min: float | None = None,
        t_max: float | None = None,
        any_units: bool = False,
    ) -> Score:
        """Adapt a score network, a density, a model, their ``score`` methods, a torch module or a callable.

        Given times replace the score's own, but a given schedule must agree with the score's. A score in its data's own
        units is refused, unless the caller promises by ``any_units`` to convert with ``frame``.
        """
        own = _adapted(score, schedule, t_max)
        if schedule is not None:
            asked = schedule_until(schedule, own.schedule.t_max)
            if not is_same_process(asked, own.schedule):
                raise ValueError(f"the score is for {own.schedule!r}, not {asked!r}; leave the schedule out")
        if own.frame and not any_units:
            raise ValueError(
                "this score is in its data's own units, but here it must be on the cube; "
                "use model.density and its network, or fit with the support (-1, 1)"
            )
        if not isinstance(score, Score):  # whose times may be a caller's choice, and no limit
            _require_own_times(own, t_min=t_min, t_max=t_max)
        if t_min is not None:
            own = own._replace(t_min=t_min)
        if t_max is not None:
            own = own._replace(t_max=t_max)
        return own

    def __call__(self, x: np.ndarray, t: Any) -> np.ndarray:
        """Evaluate the score (n, d) at points (n, d) and a time, which is a number or (n,)."""
        return shaped_like(x, self.function(x.copy(), t))  # a user's function may write into its input

    def predict(self, x: np.ndarray, t: Any, quantity: Quantity) -> np.ndarray:
        """Evaluate a quantity (n, d). That of a plain function is converted from its score."""
        if quantity == "score":
            return self(x, t)
        if self.predictions is None:
            return Meaning("score", self.schedule).on_cube(self.function, x, t, quantity)
        return self.predictions(x, t, quantity)

    def standing_for(self, function: ScoreFunction, meaning: Meaning) -> Score:
        """Take the values from a function that has this meaning, and keep the times and all else that is known."""
        meaning = meaning._replace(frame=unless_identity(meaning.frame))
        predictions = partial(meaning.on_cube, function)
        return self._replace(
            function=partial(predictions, quantity="score"),
            frame=meaning.frame,
            quantity=meaning.quantity,
            predictions=predictions,
        )

    def in_own_dtype(self) -> Score:
        """Run a float32 network by a float32 pass, in which its bound is claimed. Any other score stays as it is."""
        network = self.network
        if network is None or network.dtype != "float32":
            return self

        def in_float32(x: np.ndarray, t: Any) -> np.ndarray:
            return float32_pass(network, network_inputs(network, x, t))

        return self.standing_for(in_float32, _meaning_of(network))

    def finite(self, x: np.ndarray, t: float) -> np.ndarray:
        """Evaluate the score at one time, and raise a `ValueError` if a value is not finite."""
        values = self(x, t)
        if not np.isfinite(values).all():
            raise _not_finite(x, values, t)
        return values

    def at_log_tau(self, x: np.ndarray, log_tau: float) -> np.ndarray:
        """Evaluate the score as `finite` does, at a given noise. Only an exact score reaches past its times."""
        if self.exact is None:
            return self.finite(x, self.time_of(log_tau))
        _, values = self.exact.diffuse(x.copy(), self.scales_at(log_tau))
        values = shaped_like(x, values)
        if not np.isfinite(values).all():
            raise _not_finite(x, values, self.schedule.time_of(log_tau))
        return values

    def scales_at(self, log_tau: float) -> Scales:
        """Return m and sigma at one value of log tau, each of shape (1,)."""
        return self.schedule.scales_at(np.array([log_tau]))

    def time_of(self, log_tau: float) -> float:
        """Find the time at which the noise reaches a value, kept within the score's times."""
        return float(np.clip(self.schedule.time_of(log_tau), self.t_min or 0, self.t_max or np.inf))

    def time_range(self) -> tuple[float, float]:
        """Return t_min and t_max, or raise a `ValueError` if they are missing or make no range."""
        if self.t_min is None or self.t_max is None:
            raise ValueError("this score has no times of its own; give t_min and t_max")
        t_min, t_max, _ = time_range(self.t_min, self.t_max, self.schedule)
        return t_min, t_max

    def log_tau_range(self) -> tuple[float, float]:
        """Return log tau at the first and at the last time that may be used. An open end is infinite."""
        if self.t_min is not None and self.t_max is not None:
            self.time_range()  # refuses times that are out of order
        least = -math.inf if self.t_min is None else self._log_tau(real("t_min", self.t_min, 0))
        t_max = self.schedule.t_max if self.t_max is None else real("t_max", self.t_max, 0)
        most = math.inf if t_max == math.inf else self._log_tau(t_max)
        return least, most

    def cube_points(self, x: ArrayLike) -> np.ndarray:
        """Take a user's points, (n, d) or (n,) on a line, to the coordinates in which the score works."""
        points = points_or_line(x, self.d)
        return self.frame.to_cube(points) if self.frame else points

    def dimension(self, d: int | None) -> int:
        """Settle the dimension from the score's own and the user's, at least one of which must be known."""
        if d is None and self.d is None:
            raise ValueError("this score does not know its dimension; give d")
        if d is not None and self.d is not None and d != self.d:
            raise ValueError(f"the score has d = {self.d}, not {d}")
        return integer("d", self.d or d, 1)

    @property
    def switches(self) -> tuple[Handover, ...]:
        """The intervals of time in which a network changes from one part to the next."""
        return self.network.switches if self.network else ()

    def cost(self) -> int:
        """Estimate a network's multiply-adds for one point. Any other score counts as free."""
        if self.network is None:
            return 0
        corners = np.transpose(self.network.about.domain)
        return self.network.cost(corners)

    def _log_tau(self, t: float) -> float:
        return np.asarray(self.schedule.log_tau(t)).item()


ScoreLike = Score | ScoreNetwork | Density | FittedModel | ScoreFunction


def _adapted(score: ScoreLike, schedule: ScheduleLike, t_max: float | None) -> Score:
    """Recognise the kind of a score. The schedule serves only the kinds that have none of their own."""
    source = _owner(score)
    if isinstance(source, Score):
        return source
    if isinstance(source, ScoreNetwork):
        return _from_network(source)
    predictor = getattr(source, "predictor", None)
    # A module that `to_torch` made from a law stands for that law, whose score is exact at any noise.
    if isinstance(predictor, Predictor):
        law = _adapted(cast(ScoreLike, predictor.source), predictor.schedule, t_max)
        return law._replace(quantity=predictor.quantity)
    if record := exported_record(source):
        return _from_exported(source, record)

    schedule = schedule_until(schedule, math.inf if t_max is None else t_max)
    if isinstance(source, Density):
        return _from_density(source, schedule)
    if isinstance(source, FittedModel):
        return _from_model(source, schedule)
    return _from_callable(score, schedule)


def _require_own_times(own: Score, **asked: float | None) -> None:
    """Refuse a time outside a network's range by its parameter's name, before some step on the way to it fails."""
    if own.t_min is None or own.t_max is None:
        return
    for name, time in asked.items():
        if time is not None:
            require_times(np.array([real(name, time, 0)]), own.t_min, own.t_max, name)


def _owner(score: ScoreLike) -> Any:
    """Go from a method such as ``thing.score`` to the thing, which knows more. Anything else stands for itself."""
    owner = getattr(score, "__self__", score)
    name = getattr(score, "__name__", "")
    is_own_output = (name == "predict" and isinstance(owner, ScoreNetwork)) or (
        name == "forward" and is_module(owner)
    )
    return owner if name == "score" or is_own_output else score


def _meaning_of(network: ScoreNetwork) -> Meaning:
    return Meaning(network.quantity, network.schedule, network.frame)


def _from_network(network: ScoreNetwork) -> Score:
    known = Score(network.predict, network.schedule, network.t_min, network.t_max, network, network.n_outputs)
    eps = network.about.parameters.get("eps", 0.0)
    return known.standing_for(network.predict, _meaning_of(network))._replace(eps=eps)


def _from_exported(module: Any, record: dict[str, Any]) -> Score:
    function = as_function(module)
    meaning = Meaning.of_record(record, record["d"])
    # The record's times have not been rounded to the module's precision, which could take one past the schedule's end.
    known = Score(function, meaning.schedule, record["t_min"], record["t_max"], d=record["d"])
    return known.standing_for(function, meaning)._replace(eps=record.get("eps", 0.0))


def _from_density(density: Density, schedule: Schedule) -> Score:
    function = partial(density.score, schedule=schedule)
    exact = ExactScore(partial(checked_diffuse, density), density)
    return Score(function, schedule, d=density.d, exact=exact, predictions=_predictions_of(density, schedule))


def _from_model(model: FittedModel, schedule: Schedule) -> Score:
    return Score(
        partial(model.cube_score, schedule=schedule),
        schedule,
        d=model.d,
        frame=unless_identity(model.frame),
        exact=ExactScore(model.cube_diffuse, model.density),
        predictions=_predictions_of(model.cube_law, schedule),
    )


def _predictions_of(law: Density, schedule: Schedule) -> PredictionFunction:
    return lambda z, t, quantity: law.predict(z, t, schedule, quantity)


def _from_callable(score: Any, schedule: Schedule) -> Score:
    function = as_function(score)
    t_min, t_max = exported_times(score)
    return Score(function, schedule, t_min, t_max)


def unless_identity(frame: Frame | None) -> Frame | None:
    """Drop a frame that changes nothing, so that its score counts as being on the cube."""
    return None if frame is None or frame.is_identity else frame


def _not_finite(x: np.ndarray, values: np.ndarray, t: float) -> ValueError:
    """Make the error that names the first point at which the score failed."""
    failed = ~np.isfinite(values).all(axis=1)
    return ValueError(
        f"the score is not finite at x = {point_text(x[failed][0])}, t = {t:g}; raise t_min, or use more steps"
    )
