"""The three ways to measure a sampler's errors: by its law on a line, by its paths, and by its draws."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...diffusion.density import Density, checked_diffuse
from ...diffusion.scales import Scales
from ...scores.comparison import Law
from ..distances import sample_errors
from ..line_laws import (
    NO_NOISE,
    TAIL_MASS,
    ExactLaw,
    LineLaw,
    LineMap,
    MappedLaw,
    line_unit,
    line_wasserstein,
    mapped,
)
from ..pushing import Mixture, SmoothLaw
from .flow import Flow
from .gaussian_steps import gaussian_steps, pushed
from .runs import X0, Move, Oracle, Run, exact_prediction, moved

_TRIAL_POINTS = 8  # on which a sampler is tried for randomness
_ROUNDINGS = 100  # by which two results may differ and still count as the same
_SIZING_DRAWS = 256
_LEAST_FOLD = 1e-6  # less mass than this is not worth a note

# A law that is pushed loses nodes of next to no mass at each step. Both are shares of the data's spread.
_LAW_ACCURACY = 10 * TAIL_MASS
_PUSHED_ACCURACY = 1e-9

_FLOOR_SETS = 4  # of exact draws, since the W1 of one set varies by half
_PATHS = 256
_DRAWS = 20_000
_MOST_DRAWN_VALUES = 10**5  # coordinates, unless that leaves fewer points than the next line
_FEWEST_DRAWS = 2000
_FLOW_TOLERANCES = (
    1e-6,
    1e-8,
    1e-10,
    1e-12,
)  # each solution's error is at most about its distance from the last
_FLOW_MARGIN = 10  # the reference is refined until that distance is this far below every error


class Errors(NamedTuple):
    """What is measured for one number of steps. `Convergence` explains the fields."""

    calls: int
    error: float
    start: float
    stop: float
    total: float
    floor: float


class Measured(NamedTuple):
    """The errors for each number of steps, the name of their distance, how they were found, and any remarks."""

    errors: list[Errors]
    distance: str
    method: str
    notes: tuple[str, ...] = ()


def is_map(run: Run, density: Density) -> bool:
    """Tell whether a run's result depends on its starting point alone.

    A few points are run twice in one batch, which shows noise even from a generator that the sampler seeds itself.
    Two of them are run again in another, which shows noise that all points share, and steps that adapt to the batch.
    """
    x = run.deviation * np.random.default_rng(0).standard_normal((_TRIAL_POINTS, density.d))
    oracle = Oracle(density)
    first, second = np.split(moved(run.whole, np.vstack([x, x]), oracle), 2)
    rounding = _ROUNDINGS * oracle.eps * np.abs(first).max()
    if np.abs(first - second).max() > rounding:
        return False
    return bool(np.abs(moved(run.whole, x[:2], oracle) - first[:2]).max() <= rounding)


def _rounding(oracle: Oracle) -> float:
    """Estimate what rounding does to the points of a pass. It adds up over the calls as a random walk."""
    size = np.linalg.norm(oracle.density.sample(_SIZING_DRAWS, rng=0), axis=1).mean()
    return float(oracle.eps * size * math.sqrt(oracle.calls))


def _last_step(run: Run, density: Density, x: np.ndarray) -> np.ndarray:
    """Take points (n, d) from where the run stops to its result. A step to sigma = 0 returns the mean of x_0."""
    return exact_prediction(density, x, run.stop, X0) if run.jumps else x


def by_law(runs: Sequence[Run], law: Law, rng: np.random.Generator | None) -> Measured:
    """Measure W1 on a line, with no sampling noise.

    Only a random sampler is given a generator. It may raise `NotGaussian` or `TooCostly`.
    """
    unit = line_unit(law)
    # The longest run goes first, as it is the most likely to be refused.
    found = [_on_a_line(run, law.density, rng) for run in reversed(runs)][::-1]
    errors = [Errors(row.calls, *(unit * value for value in row[1:])) for row, _ in found]
    if rng:
        return Measured(errors, "W1", "by pushing the whole law through each Gaussian step")

    notes = [
        f"With {row.calls} calls, the map from start to result falls over a mass of {mass:.2g}. Its quantiles were put "
        "in order."
        for row, mass in found
        if mass > _LEAST_FOLD
    ]
    return Measured(errors, "W1", "by taking quantiles through the steps", tuple(notes[-1:]))


def _on_a_line(run: Run, density: Density, rng: np.random.Generator | None) -> tuple[Errors, float]:
    """Return one run's errors, and the mass over which its map falls. Only a random run is given a generator."""
    oracle = Oracle(density)
    moved(run.whole, np.full((2, 1), run.deviation), oracle)
    spread = float(density.sample(_SIZING_DRAWS, rng=0).std())
    floor = _rounding(oracle) + spread * (_PUSHED_ACCURACY if rng else _LAW_ACCURACY)

    def results(move: Move, sources: Sequence[SmoothLaw], aim: LineLaw, fineness: int = 1) -> list[MappedLaw]:
        if rng is None:
            return mapped(_line_map(partial(moved, move, oracle=Oracle(density))), sources, aim, floor)
        *noisy, last = gaussian_steps(move, run, density, rng)
        return mapped(last.mean, pushed(sources, noisy, fineness), aim, floor)

    data = ExactLaw(density, NO_NOISE)
    exact_start = ExactLaw(density, run.start)
    exact_stop = ExactLaw(density, run.stop)
    starts: list[SmoothLaw] = [exact_start, Mixture.normal(run.deviation)]
    from_truth, sampled = results(run.whole, starts, data if run.jumps else exact_stop)
    stopped = from_truth
    ended: LineLaw = exact_stop
    if run.jumps:
        (stopped,) = results(run.until_stop, [exact_start], exact_stop)
        (ended,) = mapped(_line_map(partial(_last_step, run, density)), [exact_stop], data)

    error = line_wasserstein(stopped, exact_stop)
    doubt = 0.0
    if rng:  # between far modes the nodes misplace a little mass, which shows when they are twice as close
        (finer,) = results(run.until_stop, [exact_start], exact_stop, fineness=2)
        finer_error = line_wasserstein(finer, exact_stop)
        doubt = abs(finer_error - error)
        error = finer_error

    errors = Errors(
        oracle.calls,
        error=error,
        start=line_wasserstein(sampled, from_truth),
        stop=line_wasserstein(ended, data),
        total=line_wasserstein(sampled, data),
        floor=floor + doubt,
    )
    return errors, sampled.folded


def _line_map(move: LineMap) -> LineMap:
    """Turn a map of points (n, 1) into one of numbers (n,)."""
    return lambda x: move(x[:, None])[:, 0]


def by_paths(runs: Sequence[Run], law: Law, points: int | None, rng: np.random.Generator) -> Measured:
    """Measure the mean distance between a deterministic sampler's points and those of the exact flow."""
    z = rng.standard_normal((points or _PATHS, law.density.d))
    wanted = [scales for run in runs for scales in (run.start, run.stop)]
    rough = Flow(law.density, z, wanted, _FLOW_TOLERANCES[0])
    for tolerance in _FLOW_TOLERANCES[1:]:
        flow = Flow(law.density, z, wanted, tolerance)
        found = [_along_paths(run, law, flow, rough, z) for run in runs]
        if all(_FLOW_MARGIN * doubt <= max(row.error, row.floor) for row, doubt, _ in found):
            break
        rough = flow

    errors = [row._replace(floor=row.floor + doubt) for row, doubt, _ in found]
    share = max(share for _, _, share in found)
    method = f"from the exact flow, over {len(z)} paths, with a standard error of up to {share:.0%}"
    return Measured(errors, "mean distance", method)


def _along_paths(run: Run, law: Law, flow: Flow, rough: Flow, z: np.ndarray) -> tuple[Errors, float, float]:
    """Return one run's errors, the doubt in the reference, and the relative standard error of the steps' own."""

    def distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.linalg.norm((x - y) * (law.frame.half_width if law.frame else 1), axis=1)

    density = law.density
    oracle = Oracle(density)
    exact_start = flow.at(run.start)
    exact_stop = flow.at(run.stop)
    from_truth, sampled = np.split(moved(run.whole, np.vstack([exact_start, run.deviation * z]), oracle), 2)
    stopped = moved(run.until_stop, exact_start, Oracle(density)) if run.jumps else from_truth

    own = distances(stopped, exact_stop)
    errors = Errors(
        oracle.calls,
        error=own.mean(),
        start=distances(sampled, from_truth).mean(),
        stop=distances(_last_step(run, density, exact_stop), flow.data).mean(),
        total=distances(sampled, flow.data).mean(),
        floor=_rounding(oracle) * (law.frame.half_width.max() if law.frame else 1),
    )
    doubt = distances(exact_stop, rough.at(run.stop)).mean()
    return errors, doubt, own.std() / math.sqrt(len(own)) / (own.mean() or 1)


def by_draws(runs: Sequence[Run], law: Law, points: int | None, rng: np.random.Generator) -> Measured:
    """Measure a sampler's draws, beside exact ones. The distance is W1 on a line, and otherwise TV."""
    density = law.density
    n = points or int(np.clip(_MOST_DRAWN_VALUES // density.d, _FEWEST_DRAWS, _DRAWS))
    distance = partial(_drawn_w1, law) if density.d == 1 else partial(_drawn_tv, density)
    errors = []
    for run in runs:
        oracle = Oracle(density, rng)
        sampled = moved(run.whole, run.deviation * rng.standard_normal((n, density.d)), oracle)
        stopped = moved(run.until_stop, density.draw_diffused(n, run.start, rng), Oracle(density, rng))
        error, floor = distance(stopped, run.stop, rng)
        total, _ = distance(sampled, NO_NOISE, rng)
        errors.append(Errors(oracle.calls, error, math.nan, math.nan, total, floor))
    return Measured(errors, "W1" if density.d == 1 else "TV", f"from {n} draws")


def _drawn_w1(law: Law, x: np.ndarray, scales: Scales, rng: np.random.Generator) -> tuple[float, float]:
    """Return the W1 of points (n, 1) from the exact law at some scales, and its mean for as many exact draws."""
    exact = ExactLaw(law.density, scales)

    def distance(points: np.ndarray) -> float:
        nodes = np.sort(points[:, 0])
        levels = (np.arange(len(nodes)) + 0.5) / len(nodes)
        drawn = MappedLaw(nodes, levels, exact, levels - exact.cdf(nodes), folded=0)
        return line_unit(law) * line_wasserstein(drawn, exact)

    floors = [distance(law.density.draw_diffused(len(x), scales, rng)) for _ in range(_FLOOR_SETS)]
    return distance(x), float(np.mean(floors))


def _drawn_tv(
    density: Density, x: np.ndarray, scales: Scales, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the TV of points (n, d) from the exact law at some scales, and its floor."""
    found = sample_errors(x, _Diffused(density, scales) if scales.sigma.item() else density, rng=rng)
    return found.tv, found.tv_floor


class _Diffused(Density):
    """The law of ``m x_0 + sigma z``, as a density of its own."""

    def __init__(self, base: Density, scales: Scales) -> None:
        self._base = base
        self._scales = scales
        self.d = base.d

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Add the two noises into one."""
        m, sigma, _ = self._scales
        return checked_diffuse(
            self._base, x, Scales.of(scales.m * m, np.hypot(scales.m * sigma, scales.sigma))
        )

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw from the base, and add noise."""
        return self._base.draw_diffused(n, self._scales, rng)
