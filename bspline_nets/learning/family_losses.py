"""The losses whose minimisers estimate a parametric family, and the scale on which each parameter matters.

For a member of the family with density p and score s, the three losses at a data point x are::

    "mle"    -log p(x)
    "ism"    |s(x)|^2 + 2 div s(x)
    "ddpm"   the integral over t of (SM_t(x) + d), where SM_t is defined in `score_matching`

By the likelihood identity, the last is the first up to a constant. Every step and every time here is a share of some
length in the data, or is read from the loss. So nothing depends on the units of the data or of the parameters.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np

from ..diffusion.schedule import as_schedule
from ..sampling.score_matching import terms_at_time
from ..scores.adapter import Score
from ..splines.basis import gauss_panels
from ..support.arguments import real
from ..support.messages import point_text
from .shared_lattice import SharedLattice

Method = Literal["ddpm", "mle", "ism"]
Family = Callable[[np.ndarray], Any]
"""From parameters to an object with ``score(x, t)``, for beta = 1, and for "mle" also ``logpdf(x)``."""

# The noise tau runs from this share of the data's finest scale to this multiple of its spread. Both are choices. For
# normal data, each end then leaves out a share of the order of 1e-4 of the loss's dependence on the parameters.
_LEAST_NOISE = 0.005
_MOST_NOISE = 150.0
_LATEST_T_MAX = 700  # a little later, m = e^-t underflows
# The Gauss rule in log tau. It can be coarse, since any rule with positive weights gives a consistent estimator.
_PANEL = 1.25
_NODES = 5
_DIFFERENCE_STEP = 1e-3  # of the data's finest scale; a central difference is then off by about its square
_GAPS_MEASURED = 1000  # points whose nearest neighbours are found, which is enough for a median

# A parameter's scale is read from a probe: a step that changes the losses by a small share of their unit. The figures
# are choices. A smaller share is more nearly linear in the step, and nearer to the losses' rounding.
_PROBE = 1e-3
_PROBE_SLACK = 4  # the factor by which a probe may miss that share
_FIRST_STEP = 1e-4  # as a share of the parameter, or as it stands if the parameter is 0
_MOST_STEP_FACTOR = 100  # from one probe to the next
_MOST_PROBES = 60
_ROUNDING = 2.0**-40  # a smaller share of a parameter is too near to its last digit to be a step


class Loss:
    """``loss(theta)`` is each point's loss, of shape (n,), for the family's member with those parameters.

    Parameters
    ----------
    family
        Maps parameters to a member.
    x
        The data, of shape (n, d).
    method
        Which of the three losses this is.
    t_max
        The last time for "ddpm", or None to choose one.
    start
        Parameters whose member helps to choose it. The times then stay fixed, so that the loss is smooth in theta.
    """

    def __init__(
        self, family: Family, x: np.ndarray, method: Method, t_max: float | None, start: np.ndarray
    ) -> None:
        if method not in get_args(Method):
            raise ValueError(f'method must be "ddpm", "mle" or "ism", but it is {method!r}')
        self._family = family
        self._x = x
        self._method = method
        if method != "mle":
            self._finest, self._spread = _data_lengths(x)
        if method == "ddpm":
            self._times, self._weights = self._time_rule(family(start), t_max)
            self._lattices = [SharedLattice.around(x, as_schedule(None).scales(t)) for t in self._times]

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        """Evaluate the losses, and raise a `ValueError` if the family refuses theta or a loss is not finite."""
        member = self._family(theta)
        if self._method == "mle":
            losses = -member.logpdf(self._x)
        elif self._method == "ism":
            losses = self._implicit(member)
        else:
            losses = self._denoising(member)
        if not np.isfinite(losses).all():
            raise ValueError(
                f"the loss is not finite at theta = {point_text(theta)}; give bounds, or another start"
            )
        return losses

    def unit(self, losses: np.ndarray, near_minimum: bool = False) -> float:
        """Choose a change of the loss that matters: one nat, or the loss itself while it is far from its minimum."""
        if self._method == "ism":  # this loss is not in nats, but in the data's units to the power -2
            return math.sqrt(np.mean(losses**2)) or 1.0
        return 1.0 if near_minimum else max(1.0, abs(losses.mean()))

    def scales(self, theta: np.ndarray, near_minimum: bool = False) -> np.ndarray:
        """Find, for each parameter, the change that moves the points' losses by about a `unit`.

        It is infinite for a parameter on which the loss does not depend.
        """
        losses = self(theta)
        unit = self.unit(losses, near_minimum)
        return np.array([self._scale(theta, losses, unit, j) for j in range(len(theta))])

    def _scale(self, theta: np.ndarray, losses: np.ndarray, unit: float, j: int) -> float:
        """Search for a step of parameter j that makes a probe, and extrapolate from it to a whole unit."""
        direction = np.eye(len(theta))[j]
        step = _FIRST_STEP * abs(theta[j]) or _FIRST_STEP
        shortest = _ROUNDING * abs(theta[j])
        too_long = math.inf
        for _ in range(_MOST_PROBES):
            change = self._change(theta, losses, step * direction) / unit
            is_probe = _PROBE / _PROBE_SLACK <= change <= _PROBE_SLACK * _PROBE
            must_do = step <= shortest and 0 < change < math.inf
            if is_probe or must_do:
                return step / change
            if change > _PROBE:
                too_long = step

            # Guess that the change is proportional to the step. Past a step that was too long, bisect instead.
            factor = _PROBE / max(change, _PROBE / _MOST_STEP_FACTOR)
            guess = step * max(factor, 1 / _MOST_STEP_FACTOR)
            if guess >= too_long:
                guess = math.sqrt(step * too_long)
            step = max(shortest, guess)
        return math.inf

    def _change(self, theta: np.ndarray, losses: np.ndarray, step: np.ndarray) -> float:
        """Measure the root mean square change of the losses, for a step in whichever direction the family allows."""
        for moved in (theta + step, theta - step):
            try:
                return math.sqrt(np.mean((self(moved) - losses) ** 2))
            except ValueError:
                continue
        return math.inf

    def _time_rule(self, member: Any, t_max: float | None) -> tuple[np.ndarray, np.ndarray]:
        """Return times and weights for the integral over t, from Gauss rules in log tau."""
        schedule = as_schedule(None)  # a family's times are those of beta = 1
        least = math.log(_LEAST_NOISE * self._finest)
        if t_max is None:
            # The noise must cover the data, and also a first member that is far wider than the data.
            member_width = self._width(member, schedule.time_of(least))
            most = math.log(_MOST_NOISE * max(self._spread, member_width))
        else:
            most = float(schedule.log_tau(real("t_max", t_max, 0, _LATEST_T_MAX)))
        least = min(least, most - _PANEL)

        edges = np.linspace(least, most, 1 + math.ceil((most - least) / _PANEL))
        log_taus, weights = gauss_panels(edges, _NODES)
        times = np.array([schedule.time_of(log_tau) for log_tau in log_taus])
        return times, weights * schedule.scales(times).sigma ** 2  # with beta = 1, dt is sigma^2 d(log tau)

    def _width(self, member: Any, t: float) -> float:
        """Estimate a member's width as if it were normal, when its log density would have the curvature 1 / width^2."""
        curvature = np.abs(self._divergence(member, t)).mean()
        return curvature**-0.5 if curvature else 0.0

    def _denoising(self, member: Any) -> np.ndarray:
        score = Score.of(member.score)

        def terms_at(t: float, lattice: SharedLattice | None) -> np.ndarray:
            if lattice is None:
                return terms_at_time(score, self._x, t).value
            return lattice.terms(lambda nodes: score(nodes, t))

        terms = list(map(terms_at, self._times, self._lattices, strict=True))
        return self._weights @ (np.array(terms) + self._x.shape[1])

    def _implicit(self, member: Any) -> np.ndarray:
        return (member.score(self._x, 0) ** 2).sum(axis=1) + 2 * self._divergence(member, 0)

    def _divergence(self, member: Any, t: float) -> np.ndarray:
        """Compute the score's divergence at each point, by central differences."""
        n, d = self._x.shape
        divergence = np.zeros(n)
        for axis, step in enumerate(_DIFFERENCE_STEP * self._finest * np.eye(d)):
            above = self._x + step
            below = self._x - step
            rise = member.score(above, t) - member.score(below, t)
            run = above - below  # far from 0, rounding makes this differ from twice the step
            divergence += rise[:, axis] / run[:, axis]
        return divergence


def _data_lengths(x: np.ndarray) -> tuple[float, float]:
    """Estimate the data's finest scale, which is the width of a typical cluster, and its spread as a whole.

    If n points fill a region of width w in d dimensions, then neighbours are about w / n^(1/d) apart.
    """
    from scipy.spatial import KDTree  # slow to import

    distinct = np.unique(x, axis=0)
    n, d = distinct.shape
    if n == 1:
        return 1.0, 1.0
    spread = float(np.sqrt(x.var(axis=0).sum()))
    distances, _ = KDTree(distinct).query(distinct[:: 1 + n // _GAPS_MEASURED], k=2)
    gaps = distances[:, 1]  # each point's nearest is itself
    cluster_width = float(np.median(gaps)) * n ** (1 / d)
    return min(spread, cluster_width), spread
