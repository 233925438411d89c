"""The separated network of the score, and of each other prediction.

Every quantity is ``a pull + b x0``, with factors that depend on the time. The pull grows without bound away from the
data, so it is cut off a little past K, and the sum is fitted to what is left. Only the score has a bound that grows
as the noise shrinks. So for the score the pull alone is fitted, and a last product divides it by sigma.
"""

import math

import numpy as np

from ....diffusion.density import checked_denoise, checked_diffuse
from ....diffusion.predictions import Recipe
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.arithmetic import folded_products, product_deviation
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp, table
from ...separation.grid import Grid
from ...separation.products import fewest_folds
from ..design import Design, Unsuited
from .coordinates import Process
from .fitting import MOST_DIMENSION, Exact, Problem, fitted

_COARSEST_EPS = 0.1  # The documented bound on the output treats a larger eps as this one.

# These are shares of the bound, for the table of 1 / sigma and for the product with it.
_INVERSE_SHARE = 0.2
_PRODUCT_SHARE = 0.2
# The output may pass K / sigma by 2%. Each of the two keeps to this relative error, whatever eps is.
_LARGEST_RELATIVE_ERROR = 0.004
# A product rounds by about the spacing of its largest value. It is split in two if that passes this share of eps.
_ROUNDING_SHARE = 0.1

_WALL_GROWTH = 1.5  # The walls have a knot for each such factor in the time, and as many evenly spaced.


def separated(given: ScoreRequest) -> Design:
    """Design the separated network. Raise `Unsuited` past three dimensions, and otherwise what `fitted` does."""
    if given.d > MOST_DIMENSION:
        raise Unsuited(
            f"a separated network has at most {MOST_DIMENSION} dimensions, but the density has {given.d}"
        )
    if given.density.support_dimension < given.d:
        raise Unsuited("a separated network needs a density that fills its space")
    return Design("separated", fitted(_Score(given) if given.quantity == "score" else _Prediction(given)))


class _Prediction(Problem):
    """A quantity whose error has the same bound at every time."""

    def __init__(self, given: ScoreRequest) -> None:
        self._quantity = "noise" if given.quantity == "score" else given.quantity
        process = Process(given.schedule, given.t_min, given.t_max)
        times = process.sampled_times()
        scales = process.scales(times)
        recipe = Recipe.of(self._quantity, given.schedule, times, scales)
        self._of_pull = recipe.of_score / scales.sigma
        self._has_x0 = bool(recipe.of_x0.any())
        size = max(abs(self._of_pull).max(), 1)
        super().__init__(given.density, process, given.eps, given.dtype, size)
        each = min(self.relative_eps / math.sqrt(given.d), _COARSEST_EPS)
        self.K = math.sqrt(2 * math.log(2 / each**2))

    def exact(self, x: np.ndarray, t: np.ndarray) -> Exact:
        """Evaluate the quantity, with and without the cut of its pull."""
        scales = self.process.scales(t)
        recipe = Recipe.of(self._quantity, self.process.schedule, t, scales)
        log_p, score = checked_diffuse(self.law, x, scales)
        of_x0 = recipe.of_x0[:, None] * checked_denoise(self.law, x, scales).x0 if self._has_x0 else 0
        largest = self.K / scales.sigma[:, None]
        of_score = recipe.of_score[:, None]
        return Exact(log_p, of_score * score + of_x0, of_score * np.clip(score, -largest, largest) + of_x0)

    def finished(self, fitted: Expression, y: Expression, t: Expression, grid: Grid) -> Expression:
        """Cut the sum to its range. A multiple of the pull is first made to point inwards, far from the data.

        With a part of x0 there is no need: any bounded value then stands for a score that points inwards.
        """
        if self._has_x0:
            return super().finished(fitted, y, t, grid)
        largest = self.K * abs(self._of_pull).max()
        return clamp(fitted + largest * self._outside(y, t), -largest, largest)

    @part("walls")
    def _outside(self, y: Expression, t: Expression) -> Expression:
        """Build, for each axis, a value that is 0 between two *walls* around the mass, and grows steeply past them.

        It is positive above the mass, as the noise is. It passes 2 within one width of the least noise.
        """
        _, t_min, t_max = self.process
        count = math.ceil(math.log(t_max / t_min, _WALL_GROWTH**2)) + 1
        knots = np.geomspace(t_min, t_max, count)
        times = np.union1d(self.process.sampled_times(), knots)
        extents = self.coordinates.extent(self.outline.box, self.deviations, times) * [-1, 1]
        # A wall's value at a knot covers both pieces beside it.
        pieces = [
            extents[(start <= times) & (times <= end)].max(axis=0)
            for start, end in zip(knots[:-1], knots[1:])
        ]
        walls = np.maximum([pieces[0], *pieces], [*pieces, pieces[-1]])
        below, above = (table(t, knots, walls[..., side]) for side in (0, 1))
        scales = self.process.scales(times)
        steepness = 2 / (scales.sigma / self.coordinates.stretch(scales)).min()
        return steepness * ((y - above).relu() - (-y - below).relu())


class _Score(_Prediction):
    """The score, as the noise over minus sigma."""

    def finished(self, fitted: Expression, y: Expression, t: Expression, grid: Grid) -> Expression:
        """Divide the noise by minus sigma."""
        return -self._over_sigma(super().finished(fitted, y, t, grid), t, grid)

    def from_outputs(self, outputs: np.ndarray, t: np.ndarray) -> np.ndarray:
        """Convert the score to the noise, whose error is the one that eps bounds."""
        return -self.process.scales(t).sigma[:, None] * outputs

    def reserved(self) -> float:
        """Give the share of the squared bound that the division spends."""
        return _INVERSE_SHARE**2 + _PRODUCT_SHARE**2

    @part("over sigma")
    def _over_sigma(self, values: Expression, t: Expression, grid: Grid) -> Expression:
        """Multiply by 1 / sigma, as one factor, or as several equal ones if one would round too much."""
        sigmas = self.process.scales(self.process.sampled_times()).sigma
        ratio = sigmas.max() / sigmas.min()
        widest = _ROUNDING_SHARE * self.eps / (self.K * np.finfo(self.dtype).eps)
        count = max(1, math.ceil(math.log(ratio) / math.log(max(widest, 2))))

        def factor(t: np.ndarray) -> np.ndarray:
            return self.process.scales(t).sigma ** (-1 / count)

        # The noise is small at early times, so the table can be coarse there.
        in_time = grid.axes[-1].nodes
        sizes = np.sqrt(grid.spent((grid.values**2).sum(axis=-1))).ravel()  # These are in units of eps.

        def tolerance(t: np.ndarray) -> np.ndarray:
            relative = np.minimum(_INVERSE_SHARE / np.interp(t, in_time, sizes), _LARGEST_RELATIVE_ERROR)
            return relative / count * factor(t)

        inverse = self.process.fit(factor, t, tolerance).hold()
        d = len(values)
        allowed = min(_PRODUCT_SHARE * self.eps, _LARGEST_RELATIVE_ERROR) / math.sqrt(d * count)
        for done in range(1, count + 1):
            radii = values.bound * (inverse.hi - inverse.lo) / 2
            harm = product_deviation(radii, 0) * sigmas.max() ** (done / count)
            folds = fewest_folds(np.reshape(harm, 1), allowed).repeat(d)
            bound = values.bound * inverse.hi * (1 + _LARGEST_RELATIVE_ERROR)
            products = folded_products(
                values.hold(), inverse.broadcast_to((d,)), folds, np.arange(d), 0 * values
            )
            values = products.within(-bound, bound, replace=True)
        return values
