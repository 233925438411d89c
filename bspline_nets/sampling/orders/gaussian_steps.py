"""Read a random sampler on a line as Gaussian steps, so that its whole law can be followed.

Nearly every sampler is linear in its points, the model's answers and its noise. One recorded pass on a few hundred
probes therefore gives each of its factors, to rounding, by least squares. Where a point depends on fresh noise, a
Gaussian step ends, and nothing from before it may be needed again. The residuals tell whether all this is so.

Many samplers also clip their estimate of x_0. If the first reading fails, a second has that clipped estimate as a term.
The result may be clipped too.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...costs import TooCostly
from ...diffusion.density import Density
from ...diffusion.predictions import Recipe
from ...diffusion.scales import Scales
from ..pushing import SmoothLaw, stepped
from .runs import X0, Move, Oracle, Run, exact_prediction, moved

_PROBES = 256
_WIDENING = 2  # of the probes' start and noise, so that they reach a clip that few points would
# On normal data the model's answer is linear in the point, which would leave their factors open. So for every second
# probe, x0 moves this share of the way to a draw of the data. That keeps it inside any clip that the data is inside.
_DISTURBANCE = 0.3
_UNDISTURBED = slice(None, None, 2)
_LONGEST_MEMORY = 4  # calls of the model that one point may depend on
# A residual counts as rounding up to this share of the largest term. Float64's allows for sums that cancel.
_ROUNDINGS = 32
_LEAST_RESIDUAL = 1e-11
_MOST_NODES = 2 * 10**7  # in all steps together, which is a limit on the time
# So many of the widest gaps between probes are taken to lie between modes, and to need no nodes.
_MOST_MODES = 16

_NOT_LINEAR = "its steps are not Gaussian, as happens if they remember what came before their noise"
_FOREIGN_NOISE = "its noise comes from neither a parameter rng, nor torch.randn or torch.randn_like"


class NotGaussian(Exception):
    """A sampler is not made of Gaussian steps. The message says why, as a clause."""


class _Call(NamedTuple):
    """A question to the model, apart from the points, and the bound at which x0 may be clipped."""

    scales: Scales
    recipe: Recipe
    clip: float | None

    def terms(self, density: Density, x: np.ndarray, shift: np.ndarray | float = 0) -> list[np.ndarray]:
        """List the model's answer at points (n, 1) and any clipped x0, each (n,), once x0 has moved by ``shift``."""
        m, sigma, _ = self.scales
        answer = exact_prediction(density, x, self.scales, self.recipe)
        if np.any(shift):
            # By Tweedie's formula the score moves by m / sigma^2 times as much as x0.
            answer = answer + (self.recipe.of_x0 + self.recipe.of_score * m / sigma**2) * shift
        if self.clip is None:
            return [answer[:, 0]]
        x0 = exact_prediction(density, x, self.scales, X0) + shift
        return [answer[:, 0], np.clip(x0[:, 0], -self.clip, self.clip)]


class _State(NamedTuple):
    """The probes (n,) at one moment, the noise drawn since the last, and any call of the model with its terms."""

    points: np.ndarray
    noises: list[np.ndarray]
    call: _Call | None = None
    terms: Sequence[np.ndarray] = ()


class _Stage(NamedTuple):
    """A call of the model, if any, and the factors of the latest points and answers in the next point."""

    call: _Call | None
    factors: np.ndarray


class GaussianStep(NamedTuple):
    """The step ``x -> mean(x) + noise Z``. The mean may take several calls of the model, and be clipped at a bound."""

    density: Density
    stages: list[_Stage]
    noise: float
    bound: float = math.inf

    def mean(self, x: np.ndarray) -> np.ndarray:
        """Take points (n,) through the step without its noise."""
        columns: list[np.ndarray] = []
        for call, factors in self.stages:
            columns.append(x)
            if call:
                columns += call.terms(self.density, x[:, None])
            x = factors @ columns[-len(factors) :]
        return np.clip(x, -self.bound, self.bound)


class _Recorder(Oracle):
    """An oracle that keeps every state of the probes."""

    def __init__(
        self, density: Density, rng: np.random.Generator, start: np.ndarray, clip: float | None
    ) -> None:
        super().__init__(density, rng)
        self.states = [_State(start, [])]
        self.noises: list[np.ndarray] = []
        self._clip = clip

    def predict(self, x: np.ndarray, scales: Scales, recipe: Recipe) -> np.ndarray:
        if len(x) != _PROBES or len(scales.m) > 1:
            raise NotGaussian("its points do not all take the same steps")
        x0 = super().predict(x, scales, X0)
        if self._clip is None:
            shift = _DISTURBANCE * (self.density.draw(len(x), self.rng) - x0)
        else:  # x0 must pass the clip at every step, or the clipped term could not be told from the answer
            shift = _WIDENING * self._clip * self.rng.standard_normal(x.shape) - x0
        shift[_UNDISTURBED] = 0
        call = _Call(scales, recipe, self._clip)
        terms = call.terms(self.density, x, shift if scales.sigma.item() else 0)
        self.keep(x, call, terms)
        return terms[0][:, None].copy()

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        noise = _WIDENING * super().normal(shape)
        if np.size(noise) == _PROBES:
            self.noises.append(noise.ravel().copy())
        return noise

    def keep(self, x: np.ndarray, call: _Call | None = None, terms: Sequence[np.ndarray] = ()) -> None:
        self.states.append(_State(x[:, 0].copy(), self.noises, call, terms))
        self.noises = []


def gaussian_steps(move: Move, run: Run, density: Density, rng: np.random.Generator) -> list[GaussianStep]:
    """Find the steps of a run's move, of which only the last has no noise. Raise `NotGaussian` if there are none."""
    start = _WIDENING * run.deviation * rng.standard_normal(_PROBES)
    try:
        return _read_steps(move, _Recorder(density, rng, start, clip=None), run.clip)
    except NotGaussian:
        return _read_steps(move, _Recorder(density, rng, start, run.clip), run.clip)


def _read_steps(move: Move, recorder: _Recorder, clip: float) -> list[GaussianStep]:
    states = recorder.states
    recorder.keep(moved(move, states[0].points[:, None], recorder))
    tolerance = max(_ROUNDINGS * recorder.eps, _LEAST_RESIDUAL)
    last_bound = clip if np.abs(states[-1].points).max() == clip else math.inf

    steps = []
    stages = []
    known = states[:1]  # since the last step ended
    noises = []
    nodes = 0.0
    for state in states[1:]:
        noises += state.noises
        bound = last_bound if state is states[-1] else math.inf
        found = _factors(state.points, bound, known, noises[-_LONGEST_MEMORY:], tolerance)
        if found is None:
            raise NotGaussian(_NOT_LINEAR if any(state.noises for state in states) else _FOREIGN_NOISE)
        factors, noise = found
        stages.append(_Stage(known[-1].call, factors))
        known.append(state)
        if noise:
            steps.append(GaussianStep(recorder.density, stages, noise))
            nodes += _covered_width(state.points[_UNDISTURBED]) / noise
            stages = []
            known = [state]
            noises = []
    if nodes > _MOST_NODES:
        raise TooCostly("the noise of its steps is too small beside the data's width")
    return [*steps, GaussianStep(recorder.density, stages, 0.0, last_bound)]


def _factors(
    points: np.ndarray, bound: float, known: Sequence[_State], noises: list[np.ndarray], tolerance: float
) -> tuple[np.ndarray, float] | None:
    """Write points as a sum of as few earlier states as will do, and of noise, which is then clipped at the bound.

    Return the states' factors and the noise's deviation, or None if there is no such sum.
    """
    is_free = np.abs(points) < bound
    for memory in range(1, min(len(known), _LONGEST_MEMORY) + 1):
        columns = [column for state in known[-memory:] for column in (state.points, *state.terms)]
        matrix = np.column_stack(columns + noises)
        sizes = np.abs(matrix).max(axis=0)
        sizes[sizes == 0] = 1
        matrix /= sizes
        weights, *_ = np.linalg.lstsq(matrix[is_free], points[is_free])

        # The older states may be nearly dependent, so their weights can be far larger than any term of the sampler.
        newest = weights[len(columns) - 1 - len(known[-1].terms) :]
        rounding = tolerance * max(np.abs(points).max(), np.abs(newest).max())
        if np.abs(np.clip(matrix @ weights, -bound, bound) - points).max() <= rounding:
            factors = weights / sizes
            is_noisy = np.abs(weights[len(columns) :]).sum() > rounding
            return factors[: len(columns)], float(np.linalg.norm(factors[len(columns) :])) * is_noisy
    return None


def _covered_width(points: np.ndarray) -> float:
    """Estimate the length that a law's nodes must cover, from its probes."""
    return float(np.sort(np.diff(np.sort(points)))[:-_MOST_MODES].sum())


def pushed(laws: Sequence[SmoothLaw], steps: Sequence[GaussianStep], fineness: int) -> Sequence[SmoothLaw]:
    """Take laws through steps that all add noise, on nodes that are ``fineness`` times closer than usual."""
    for step in steps:
        laws = stepped(laws, step.mean, step.noise, fineness)
    return laws
