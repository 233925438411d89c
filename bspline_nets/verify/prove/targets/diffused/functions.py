"""The true functions of Lemma B.3 and of a score network, as targets in the variables (x, t)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from flint import arb, fmpq

from ..... import reference
from .....diffusion.density import Density
from .....diffusion.predictions import Quantity, checked_quantity
from .....diffusion.schedule import as_schedule
from .....diffusion.times import ScheduleLike
from .....formulas.balls import LEAST_BITS, working_precision
from .....formulas.intervals import Interval
from .....support.arguments import integer
from ..models import BoxModel, to_patch
from ..target import Patch
from .clock import Clock, Span
from .flat import flat
from .integrals import Integrals, bell
from .laws import Law
from .mixed import mixed
from .pieces import spline_pieces
from .tilted import tilted

_GOOD_ENOUGH = 1e-9  # With remainders below this, no other expansion is tried.
_POINT_ORDER = 2  # The box of one point is tiny, but the posterior's tilt is rounded by 1e-10.


class _Diffused(ABC):
    """Functions of a diffused law. Each box gets the expansion that leaves the least remainder."""

    count: int

    def __init__(self, schedule: ScheduleLike) -> None:
        self.clock = Clock(as_schedule(schedule))

    def patch(self, lo: np.ndarray, hi: np.ndarray, order: int) -> Patch:
        """Enclose the functions on the box with the corners lo and hi, each (x, t), by polynomials of this order."""
        x, _ = BoxModel.variables(lo, hi, order)
        best = to_patch([x.unbounded()] * self.count)
        if not 0 <= lo[1] <= hi[1] <= self.clock.schedule.t_max:
            return best
        # An overflow or a NaN makes its model unbounded.
        with working_precision(LEAST_BITS), np.errstate(all="ignore"):
            span = self.clock.span(float(lo[1]), float(hi[1]), order)
            if not (span.m.is_bounded and span.sigma_range.low > 0):
                return best
            for models in self._attempts(x, span):
                best = min(best, to_patch(models), key=lambda patch: patch.remainders.max())
                if best.remainders.max() < _GOOD_ENOUGH:
                    break
        return best

    def balls(self, point: np.ndarray) -> list[arb]:
        """Enclose the values at one point (x, t), to about ten digits."""
        coefficients, remainders = self.patch(point, point, _POINT_ORDER)
        unit = arb(0, 1)
        return [
            row[0] + sum((unit * term for term in row[1:]), unit * remainder)
            for row, remainder in zip(coefficients.tolist(), remainders.tolist(), strict=True)
        ]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Estimate the values (n, count) at the points (n, 2). They are NaN where no bound is found."""
        values = [[float(ball) if ball.is_finite() else math.nan for ball in self.balls(p)] for p in points]
        return np.reshape(values, (len(points), self.count))

    @abstractmethod
    def _attempts(self, x: BoxModel, span: Span) -> Iterator[list[BoxModel]]:
        """Model the functions in each way that applies, the cheapest first."""


class DiffusedBSplineTarget(_Diffused):
    """The integrals E1 of (31) and E2 of (32) in Lemma B.3, for d = 1.

    E1 integrates ``N_l(2^k y - j) N(x; m y, sigma^2)`` over y in [-1, 1]. E2 has the further factor
    ``(x - m y) / sigma``.

    Examples
    --------
    >>> [round(float(ball), 6) for ball in DiffusedBSplineTarget(0, 0, 0, None).balls(np.array([0, 1e-14]))]
    [0.5, -0.398942]
    """

    count = 2

    def __init__(self, k: int, j: int, l: int, schedule: ScheduleLike) -> None:
        super().__init__(schedule)
        self._indices = (integer("k", k, 0), integer("j", j), integer("l", l, 0))
        k, j, l = self._indices
        pieces = list(spline_pieces([(j, fmpq(1))], l, range(-(2**k), 2**k), fmpq(0), fmpq(1, 2**k)))
        self._mass = sum(piece.mass() for piece in pieces)
        self._law = Law([piece.times(1 / self._mass) for piece in pieces]) if pieces else None

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Estimate the values (n, 2) at the points (n, 2)."""
        schedule = self.clock.schedule
        if not schedule.follows_beta:
            return super().__call__(points)
        k, j, l = self._indices
        return reference.diffused_bspline(k, [j], l, points[:, :1], points[:, 1], schedule.beta).value

    def _attempts(self, x: BoxModel, span: Span) -> Iterator[list[BoxModel]]:
        zero = x.constant(0.0)
        if self._law is None:  # The B-spline misses [-1, 1].
            yield [zero, zero]
            return

        # Both are small where all of the B-spline is many deviations away. And w bell(w) is largest at w = 1.
        support = Interval.around(arb(-self._law.hi), arb(-self._law.lo))
        gap = (x.range() + span.m_range * support).magnitude().low
        deviations = (gap / span.sigma_range.high).lower().max(0)
        height = self._mass / (span.sigma_range.low * (2 * arb.pi()).sqrt())
        steepest = deviations.max(1)
        yield [zero.widened(height * bell(deviations)), zero.widened(height * steepest * bell(steepest))]

        for integrals in _expansions(self._law, x, span):
            factor = integrals.log_factor.function("exp") * self._mass
            slope = integrals.pull.offset * integrals.zeroth + integrals.pull.gain * integrals.first
            yield [factor * integrals.zeroth, -factor * slope]


class PredictionTarget(_Diffused):
    """What the error of a network that predicts a quantity is measured with.

    The functions are a *weight*, the weight times the quantity, and log p_t. The weight is sigma_t for the score, and
    otherwise 1. A spline gets no bound further than about 13 sigma_t from all of its mass.

    Examples
    --------
    >>> from bspline_nets import GaussianMixture
    >>> PredictionTarget(GaussianMixture([1], [0]), "edm")(np.array([[4.0, 1.0]])).round(4)
    array([[ 1.    , -2.    , -5.2655]])
    """

    count = 3

    def __init__(self, density: Density, schedule: ScheduleLike, quantity: Quantity = "score") -> None:
        super().__init__(schedule)
        self.quantity = checked_quantity(quantity)
        with working_precision(LEAST_BITS):
            self.law = Law.of(density)

    def weight(self, span: Span) -> BoxModel:
        """Give the weight on a span of time."""
        return span.sigma if self.quantity == "score" else span.sigma.constant(1.0)

    def factors(self, span: Span) -> tuple[BoxModel, BoxModel]:
        """Give a and b such that the weighted quantity is the mean of ``a z + b y``, given ``x = m y + sigma z``."""
        zero = span.m.constant(0.0)
        one = span.m.constant(1.0)
        match self.quantity:
            case "score":
                return -one, zero
            case "noise":
                return one, zero
            case "x0":
                return zero, one
            case "v":
                return span.m, -span.sigma
            case "velocity":
                of_m, of_sigma = span.rates
                return of_sigma, of_m

    def _attempts(self, x: BoxModel, span: Span) -> Iterator[list[BoxModel]]:
        of_noise, of_data = self.factors(span)
        for log_factor, zeroth, first, pull, mean in _expansions(self.law, x, span):
            ratio = first / zeroth
            value = -of_noise * (pull.offset + pull.gain * ratio)
            if self.quantity not in ("score", "noise"):
                value += of_data * (mean.offset + mean.gain * ratio)
            yield [self.weight(span), value, log_factor + zeroth.function("log")]


def _expansions(law: Law, x: BoxModel, span: Span) -> Iterator[Integrals]:
    for expand in (mixed if law.whole_normals else flat, tilted):
        if (integrals := expand(law, x, span)) is not None:
            yield integrals
