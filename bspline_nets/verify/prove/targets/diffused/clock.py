"""Taylor models of m_t and sigma_t, and of the functions of them that the diffusion needs."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np
import sympy
from flint import arb, arb_series, ctx, fmpq
from gmpy2 import mpq

from .....diffusion.schedule import Schedule, to_record
from .....formulas import series
from .....formulas.balls import LEAST_BITS, to_ball, to_mpq, working_precision
from .....formulas.enclosures import SERIES_WITH_KINKS
from .....formulas.evaluation import evaluate
from .....formulas.intervals import Interval
from .....formulas.parsing import parse_formula
from ..models import BoxModel

type ScaleSeries = Callable[[arb_series], tuple[arb_series, arb_series]]
"""It maps ``t = about + scale * v`` to the series in v of m and of sigma."""

# Song et al.'s process is given by its beta, as a formula is. The other named ones have these m and sigma. The cosine's
# angle is (t + s) / (1 + s) pi / 2 with s = 0.008, and its 1 - m^2 is written as a product, which does not cancel.
_NAMED_SCALES = {
    "edm": ("1", "t"),
    "flow": ("1 - t", "t"),
    "cosine": (
        "sin((1 - t) * 125 * pi / 252) / cos(pi / 252)",
        "sqrt(sin(125 * t * pi / 252) * sin((125 * t + 2) * pi / 252)) / cos(pi / 252)",
    ),
}

_KEPT_SPANS = 4096  # This only limits the memory.


class Clock:
    """A schedule in ball arithmetic. ``span(start, end, order)`` gives its `Span` on those times."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.span = lru_cache(_KEPT_SPANS)(partial(Span, _scale_series(schedule)))


class Span:
    """Functions of the time from start to end, as models on any box of (x, t) that has those times.

    Each is computed when it is first asked for. One that may be singular there is unbounded.
    """

    def __init__(self, scales: ScaleSeries, start: float, end: float, order: int) -> None:
        self._scales = scales
        self._normals: dict[fmpq, tuple[BoxModel, BoxModel]] = {}
        self._times = Interval(arb(start), arb(end))
        _, self._t = BoxModel.variables(np.array([0.0, start]), np.array([0.0, end]), order)

    @cached_property
    def m(self) -> BoxModel:
        """The share m of the data that is left."""
        return self._model(lambda m, _: m)

    @cached_property
    def sigma(self) -> BoxModel:
        """The deviation sigma of the noise."""
        return self._model(lambda _, sigma: sigma)

    @cached_property
    def m_range(self) -> Interval:
        """The values of m."""
        return self.m.range()

    @cached_property
    def sigma_range(self) -> Interval:
        """The values of sigma."""
        return self.sigma.range()

    @cached_property
    def over_m(self) -> BoxModel:
        """1 / m."""
        return self._model(lambda m, _: m.inv())

    @cached_property
    def over_sigma(self) -> BoxModel:
        """1 / sigma."""
        return self._model(lambda _, sigma: sigma.inv())

    @cached_property
    def tau(self) -> BoxModel:
        """The noise in the data's units, sigma / m."""
        return self._model(lambda m, sigma: sigma / m)

    @cached_property
    def over_tau(self) -> BoxModel:
        """The signal in the noise's units, m / sigma."""
        return self._model(lambda m, sigma: m / sigma)

    @cached_property
    def log_m(self) -> BoxModel:
        """The logarithm of m."""
        return self._model(lambda m, _: m.log())

    @cached_property
    def log_peak(self) -> BoxModel:
        """The logarithm of the kernel's largest value, 1 / (sigma sqrt(2 pi))."""
        return self._model(lambda _, sigma: -sigma.log() - (2 * arb.pi()).log() / 2)

    @cached_property
    def rates(self) -> tuple[BoxModel, BoxModel]:
        """The derivatives of m and of sigma in t."""

        def rate(which: int, t: arb_series) -> arb_series:
            with working_precision(ctx.prec, ctx.cap + 1):  # A derivative has one term fewer.
                return self._scales(arb_series(t.coeffs()))[which].derivative() / t[1]

        of_m, of_sigma = (self._t.compose(partial(rate, which), self._times) for which in range(2))
        return of_m, of_sigma

    def of_normal(self, variance: fmpq) -> tuple[BoxModel, BoxModel]:
        """Diffuse a normal law of this variance. Give 1 over its variance, and the log of its largest value."""
        if variance not in self._normals:

            def diffused(m: arb_series, sigma: arb_series) -> arb_series:
                return m * m * arb(variance) + sigma * sigma

            self._normals[variance] = (
                self._model(lambda m, sigma: diffused(m, sigma).inv()),
                self._model(lambda m, sigma: -(diffused(m, sigma) * (2 * arb.pi())).log() / 2),
            )
        return self._normals[variance]

    def _model(self, of_scales: Callable[[arb_series, arb_series], arb_series]) -> BoxModel:
        return self._t.compose(lambda t: of_scales(*self._scales(t)), self._times)


def _scale_series(schedule: Schedule) -> ScaleSeries:
    if schedule.follows_beta:
        return partial(_from_beta, schedule.expression)
    match to_record(schedule):
        case {"schedule": name} if name in _NAMED_SCALES:
            formulas = _NAMED_SCALES[name]
        case {"m": m, "sigma": sigma}:
            formulas = (m, sigma)
        case _:
            raise ValueError(
                f"a proof needs formulas for m and sigma, or for beta, but {schedule!r} has none; "
                "use a named schedule, a formula for beta or Schedule.from_scales"
            )
    return partial(_from_formulas, *(parse_formula(formula, ["t"]) for formula in formulas))


def _from_formulas(m: sympy.Expr, sigma: sympy.Expr, t: arb_series) -> tuple[arb_series, arb_series]:
    return evaluate(m, t, SERIES_WITH_KINKS), evaluate(sigma, t, SERIES_WITH_KINKS)


def _from_beta(beta: sympy.Expr, t: arb_series) -> tuple[arb_series, arb_series]:
    """Use that m = exp(-level) and sigma^2 = 1 - m^2, where the level is the integral of beta from 0."""
    rate = evaluate(beta, t, SERIES_WITH_KINKS)
    # The mean value theorem carries the level from the middle of the ball t[0] to all of it.
    level = _level(beta, to_mpq(t[0])) + rate[0] * (t[0] - t[0].mid())
    m = (-(rate * t[1]).integral() - level).exp()
    variance = arb_series([-(-2 * level).expm1(), *(-m * m).coeffs()[1:]])
    return m, variance.sqrt()


@lru_cache(_KEPT_SPANS)
def _level(beta: sympy.Expr, t: mpq) -> arb:
    return to_ball(series.integral(beta, t, LEAST_BITS)) + arb(0, 2.0**-LEAST_BITS)
