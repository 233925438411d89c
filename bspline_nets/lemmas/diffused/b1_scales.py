"""Lemma B.1: m_t and sigma_t as functions of the time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy

from ... import reference
from ...diffusion.times import ScheduleLike, schedule_until
from ...network.core import Network
from ..claims import Axis, Check, Orders, PointFunction
from ..lemma import Domain, Lemma, claim
from ..parameters import checked_eps, error_bound, last_time, noise_rate
from ..schedules import beta_function, require_papers_process, saved_schedule, with_schedule_read

Quadrature = Callable[[PointFunction, np.ndarray], reference.Estimate]

# The proof's pieces change at whole and half times. The search visits those up to this time.
_LANDMARK_STEP = 0.5
_LAST_LANDMARK = 200
_EVEN_SHARE = 100  # a search from t = 0 is even on the first hundredth of its range, and geometric after it
_MOST_INTEGRATED_DEGREE = 4  # SymPy's integration has no time limit, so it gets only small polynomials


@dataclass
class Scale(Lemma):
    """What the lemma's two networks share. The bound holds from ``t_min`` up to the schedule's last time."""

    orders = Orders(L="E^2", W="E^2", S="E^3", B="E")

    eps: float = error_bound(1e-3)
    beta: ScheduleLike = noise_rate()
    t_max: float = last_time(math.inf)

    def __post_init__(self) -> None:
        self.eps = checked_eps(self.eps, below=0.5)
        self.schedule = schedule_until(self.beta, self.t_max)
        self.t_max = self.schedule.t_max
        if not self.compact:
            require_papers_process(self.schedule)
        if self.t_max == math.inf and not self.schedule.preserves_variance:
            raise ValueError(
                f"the scales of {self.schedule!r} need not settle; give that schedule a finite t_max"
            )
        if self.t_min >= self.t_max:
            raise ValueError(
                f"the bound holds from t = eps = {self.eps}, past the schedule's last time; lower eps"
            )

    @property
    def t_min(self) -> float:
        """The first time at which the bound holds."""
        return 0.0

    @property
    def settling_time(self) -> float:
        """The proof's last time. After it the network is constant, and m_t is below eps / 4."""
        if not self.schedule.preserves_variance:
            return self.t_max
        return self.schedule.time_at(math.log(4 / self.eps))

    def domain(self) -> Domain:
        """Give the times at which anything changes, and as many again."""
        return ((self.t_min, min(self.t_max, 2 * self.settling_time)),)

    def saved_parameters(self) -> dict[str, Any]:
        """Record the schedule, and a last time only if there is one."""
        saved = {"eps": self.eps, "t_min": self.t_min} | saved_schedule(self.schedule)
        if self.t_max < math.inf:
            saved["t_max"] = self.t_max
        return saved

    @classmethod
    def parameters_of(cls, network: Network) -> dict[str, Any] | None:
        """Read `saved_parameters` back."""
        return with_schedule_read(network.about.parameters)

    def _check(self, quadrature: Quadrature, of_integral: Callable[[sympy.Expr], sympy.Expr]) -> Check:
        """Claim a scale, which the quadrature computes, and which is a function of the integral of beta."""
        beta = beta_function(self.schedule)

        def scale(t: np.ndarray) -> reference.Estimate:
            value, error = quadrature(beta, t[:, 0])
            return reference.Estimate(value[:, None], error[:, None])

        end = min(self.t_max, 4 * self.settling_time)  # well into the constant part
        landmarks = np.arange(0, min(end, _LAST_LANDMARK), _LANDMARK_STEP).tolist()
        axis = Axis("t", self.t_min, end, landmarks, linear_below=self.t_min or end / _EVEN_SHARE)
        formula = partial(_closed_form, self.schedule.expression, of_integral)
        return Check([axis], scale, self.eps, formula=formula)


@dataclass
class MeanScale(Scale):
    """The scale m_t = exp(-integral of beta) is approximated to eps at all times."""

    number = "B.1"
    name = "mean_scale"

    @claim("the network is within eps of the data's scale m_t at all times")
    def error(self) -> Check:
        """Claim the quadrature's m_t."""
        return self._check(reference.mean_scale, lambda integral: sympy.exp(-integral))


@dataclass
class NoiseScale(Scale):
    """The scale sigma_t = sqrt(1 - m_t^2) is approximated to eps from t = eps on. It is too steep before that."""

    number = "B.1"
    name = "noise_scale"

    @property
    def t_min(self) -> float:
        """The first time at which the bound holds."""
        return self.eps

    @claim("the network is within eps of the noise's scale sigma_t from t = eps on")
    def error(self) -> Check:
        """Claim the quadrature's sigma_t."""
        return self._check(reference.noise_scale, lambda integral: sympy.sqrt(1 - sympy.exp(-2 * integral)))


def _closed_form(beta: sympy.Expr, of_integral: Callable[[sympy.Expr], sympy.Expr]) -> sympy.Expr | None:
    """Give the scale as a formula in x, if beta is a polynomial in t and in sin, cos and exp of multiples of t."""
    t, x = sympy.symbols("t x")
    waves = [f for f in beta.atoms(sympy.sin, sympy.cos, sympy.exp) if (f.args[0] / t).is_number]
    polynomial = beta.as_poly(t, *waves)
    if polynomial is None or polynomial.free_symbols_in_domain:
        return None
    if polynomial.total_degree() > _MOST_INTEGRATED_DEGREE:
        return None
    return of_integral(sympy.integrate(beta, (t, 0, x)))
