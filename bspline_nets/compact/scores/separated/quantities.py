"""The separated network of the score, and of each other prediction.

Every quantity is ``a pull + b x0``, with factors that depend on the time. The pull grows without bound away from the
data, so it is cut to [-K, K], and the sum is fitted to what is left. Only the score has a bound that grows as the noise
shrinks. So for the score the noise, which is minus the pull, is fitted, and a last step divides it by minus sigma.
"""

import math

import numpy as np

from ....diffusion.density import checked_denoise, checked_diffuse
from ....diffusion.predictions import Recipe
from ....lemmas.scores.request import ScoreRequest
from ...algebra.expression import Expression
from ...separation.grid import Grid
from ..design import Design, Unsuited
from .coordinates import Process
from .fitting import MOST_DIMENSION, fitted
from .over_sigma import PRODUCT_SHARE, TABLE_SHARE, OverSigma
from .problem import Exact, Finish, Problem, cut
from .walls import past_walls

_COARSEST_EPS = 0.1  # The documented bound on the output treats a larger eps as this one.
_LEVELLING = 0.75  # The pull that is fitted goes at most this far past K. It is tuned.


def separated(given: ScoreRequest, patient: bool = True) -> Design:
    """Design the separated network. Raise `Unsuited` past three dimensions, and otherwise what `fitted` does."""
    if given.d > MOST_DIMENSION:
        raise Unsuited(
            f"a separated network has at most {MOST_DIMENSION} dimensions, but the density has {given.d}"
        )
    if given.density.support_dimension < given.d:
        raise Unsuited("a separated network needs a density that fills its space")
    problem = ScoreProblem(given) if given.quantity == "score" else PredictionProblem(given)
    return Design("separated", fitted(problem, patient))


class PredictionProblem(Problem):
    """A quantity whose error has the same bound at every time."""

    def __init__(self, given: ScoreRequest) -> None:
        self._quantity = "noise" if given.quantity == "score" else given.quantity
        process = Process(given.schedule, given.t_min, given.t_max)
        times = process.sampled_times()
        scales = process.scales(times)
        recipe = Recipe.of(self._quantity, given.schedule, times, scales)
        self._has_x0 = bool(recipe.of_x0.any())
        self._most_of_pull = float(abs(recipe.of_score / scales.sigma).max())
        super().__init__(given.density, process, given.eps, given.dtype, size=max(self._most_of_pull, 1))

        # The pull is a conditional mean of a standard normal, so a cut at K costs under a quarter of this error.
        each = min(self.relative_eps / math.sqrt(given.d), _COARSEST_EPS)
        self._K = math.sqrt(2 * math.log(2 / each**2))

    def exact(self, x: np.ndarray, t: np.ndarray) -> Exact:
        """Evaluate the quantity, with and without the cut of its pull."""
        scales = self.process.scales(t)
        recipe = Recipe.of(self._quantity, self.process.schedule, t, scales)
        log_p, score = checked_diffuse(self.law, x, scales)
        of_x0 = recipe.of_x0[:, None] * checked_denoise(self.law, x, scales).x0 if self._has_x0 else 0
        sigma = scales.sigma[:, None]
        of_score = recipe.of_score[:, None]
        return Exact(
            log_p, of_score * score + of_x0, of_score * self._levelled(sigma * score) / sigma + of_x0
        )

    def _levelled(self, pull: np.ndarray) -> np.ndarray:
        """Level the pull off past K, with two continuous derivatives, so that the grid need not follow a kink."""
        inner = np.clip(pull, -self._K, self._K)
        return inner + _LEVELLING * np.tanh((pull - inner) / _LEVELLING)

    def finish(self, grid: Grid) -> Finish:
        """Cut the sum to its range. A multiple of the noise is first made to point away from the data, far from it.

        With a part of x0 there is no need: any bounded value then stands for a score that points back to the data.
        """
        if self._has_x0:
            return super().finish(grid)
        largest = self._K * self._most_of_pull

        def wire(fit: Expression, y: Expression, t: Expression) -> Expression:
            outside = past_walls(y, t, self.coordinates, self.outline.box, self.deviations)
            return cut(fit + 2 * largest * outside, -largest, largest)

        return wire


class ScoreProblem(PredictionProblem):
    """The score, as the noise over minus sigma."""

    reserved = TABLE_SHARE**2 + PRODUCT_SHARE**2

    def finish(self, grid: Grid) -> Finish:
        """Finish the noise, and divide it by minus sigma."""
        noise = super().finish(grid)
        sizes = self.eps * np.sqrt(grid.spent((grid.values**2).sum(axis=-1))).ravel()
        division = OverSigma.of(
            self.process,
            self.eps,
            self.dtype,
            self.law.d,
            self._K,
            lambda t: np.interp(t, grid.axes[-1].nodes, sizes),
        )
        return lambda fit, y, t: division.wired(-noise(fit, y, t), t, self.dtype)

    def from_outputs(self, outputs: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Convert the score to the noise, whose error is the one that eps bounds."""
        return -self.process.scales(t).sigma[:, None] * outputs
