"""Read a random sampler on a line as Gaussian steps, so that its whole law can be followed.

Nearly every sampler is linear in its points, the model's answers and its noise. One recorded pass on a few hundred
probes therefore gives each of its factors, to rounding, by least squares. Where a point depends on fresh noise, a
Gaussian step ends, and nothing from before it may be needed again. The residuals tell whether all this is so.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from ...diffusion.density import Density
from ...diffusion.predictions import Recipe
from ...diffusion.scales import Scales
from ..pushing import SmoothLaw, stepped
from .runs import X0, Move, Oracle, exact_prediction, moved

_PROBES = 256
_WIDENING = 2  # of the probes' start and noise, so that they reach a clip that few points would
# On normal data the model's answer is linear in the point, which would leave their factors open. So for every second
# probe, x0 moves this share of the way to a draw of the data. That keeps it inside any clip that the data is inside.
_DISTURBANCE = 0.3
_LONGEST_MEMORY = 4  # calls of the model that one point may depend on
# A residual counts as rounding up to this share of the largest term. Float64's allows for sums that cancel.
_ROUNDINGS = 32
_LEAST_RESIDUAL = 1e-11
_MOST_NODES = 2 * 10**7  # in all steps together, which is a limit on the time


class NotGaussian(Exception):
    """A sampler is not made of Gaussian steps. The message says why, as a clause."""


class _Call(NamedTuple):
    """A question to the model, apart from the points."""

    scales: Scales
    recipe: Recipe


class _State(NamedTuple):
    """The probes (n,) at one moment, the model's answer if it was asked, and the noise drawn since the last state."""

    points: np.ndarray
    noises: list[np.ndarray]
    call: _Call | None = None
    answer: np.ndarray | None = None

    @property
    def columns(self) -> list[np.ndarray]:
        return [self.points] if self.answer is None else [self.points, self.answer]


class _Stage(NamedTuple):
    """A call of the model, if any, and the factors of the latest points and answers in the next point."""

    call: _Call | None
    factors: np.ndarray


class GaussianStep(NamedTuple):
    """The step ``x -> mean(x) + noise Z``. The mean may take several calls of the model."""

    density: Density
    stages: list[_Stage]
    noise: float

    def mean(self, x: np.ndarray) -> np.ndarray:
        """Take points (n,) through the step without its noise."""
        columns: list[np.ndarray] = []
        for call, factors in self.stages:
            columns.append(x)
            if call:
                columns.append(exact_prediction(self.density, x[:, None], *call)[:, 0])
            x = factors @ columns[-len(factors) :]
        return x


class _Recorder(Oracle):
    """An oracle that keeps every state of the probes."""

    def __init__(self, density: Density, rng: np.random.Generator, start: np.ndarray) -> None:
        super().__init__(density, rng)
        self.states = [_State(start, [])]
        self.noises: list[np.ndarray] = []

    def predict(self, x: np.ndarray, scales: Scales, recipe: Recipe) -> np.ndarray:
        if len(x) != _PROBES or len(scales.m) > 1:
            raise NotGaussian("its points do not all take the same steps")
        answer = super().predict(x, scales, recipe)
        if scales.sigma.item() > 0:
            x0 = exact_prediction(self.density, x, scales, X0)
            shift = _DISTURBANCE * (self.density.draw(len(x), self.rng) - x0)
            shift[::2] = 0
            # By Tweedie's formula the score moves by m / sigma^2 times as much as x0.
            answer = answer + (recipe.of_x0 + recipe.of_score * scales.m / scales.sigma**2) * shift
        self.keep(x, _Call(scales, recipe), answer[:, 0].copy())
        return answer

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        noise = _WIDENING * super().normal(shape)
        if np.size(noise) == _PROBES:
            self.noises.append(noise.ravel().copy())
        return noise

    def keep(self, x: np.ndarray, call: _Call | None = None, answer: np.ndarray | None = None) -> None:
        self.states.append(_State(x[:, 0].copy(), self.noises, call, answer))
        self.noises = []


def gaussian_steps(
    move: Move, density: Density, deviation: float, rng: np.random.Generator
) -> list[GaussianStep]:
    """Find a sampler's steps, of which only the last has no noise. Raise `NotGaussian` if it has no such form."""
    start = _WIDENING * deviation * rng.standard_normal(_PROBES)
    recorder = _Recorder(density, rng, start)
    recorder.keep(moved(move, start[:, None], recorder))
    tolerance = max(_ROUNDINGS * recorder.eps, _LEAST_RESIDUAL)

    steps = []
    stages = []
    known = recorder.states[:1]  # since the last step ended
    noises = []
    for state in recorder.states[1:]:
        noises += state.noises
        try:
            factors, noise = _factors(state.points, known, noises[-_LONGEST_MEMORY:], tolerance)
        except NotGaussian:
            if not any(state.noises for state in recorder.states):
                raise NotGaussian(
                    "its noise comes from neither a parameter rng, nor torch.randn or torch.randn_like"
                ) from None
            raise
        stages.append(_Stage(known[-1].call, factors))
        known.append(state)
        if noise:
            steps.append(GaussianStep(density, stages, noise))
            stages = []
            known = [state]
            noises = []
    _require_affordable(steps, recorder.states[-1].points)
    return [*steps, GaussianStep(density, stages, 0.0)]


def _factors(
    points: np.ndarray, known: Sequence[_State], noises: list[np.ndarray], tolerance: float
) -> tuple[np.ndarray, float]:
    """Write points as a sum of as few earlier states as will do, and of noise. Return the factors and its deviation."""
    for memory in range(1, min(len(known), _LONGEST_MEMORY) + 1):
        columns = [column for state in known[-memory:] for column in state.columns]
        matrix = np.column_stack(columns + noises)
        sizes = np.abs(matrix).max(axis=0)
        sizes[sizes == 0] = 1
        terms, *_ = np.linalg.lstsq(matrix / sizes, points)
        rounding = tolerance * max(np.abs(points).max(), np.abs(terms[-len(noises) - 2 :]).max())
        if np.abs(matrix / sizes @ terms - points).max() <= rounding:
            factors = terms / sizes
            is_noisy = np.abs(terms[len(columns) :]).sum() > rounding
            return factors[: len(columns)], float(np.linalg.norm(factors[len(columns) :])) * is_noisy
    raise NotGaussian(
        "its steps are not Gaussian, as happens if they clip, or remember what came before their noise"
    )


def _require_affordable(steps: Sequence[GaussianStep], last_points: np.ndarray) -> None:
    """Refuse at once steps whose noise is tiny beside the data, since the nodes are as close as that noise."""
    width = np.ptp(last_points)
    if sum(width / step.noise for step in steps) > _MOST_NODES:
        raise TooCostly("the noise of its steps is too small beside the data's width")


def pushed(laws: Sequence[SmoothLaw], steps: Sequence[GaussianStep]) -> Sequence[SmoothLaw]:
    """Take laws through steps that all add noise."""
    for step in steps:
        laws = stepped(laws, step.mean, step.noise)
    return laws
