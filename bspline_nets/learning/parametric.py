"""Three estimators for a parametric family: DDPM score matching, maximum likelihood and implicit score matching."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..arguments import finite_points, real, real_array
from ..diffusion.density import Density
from ..scores import Score
from .score_matching import matching_integral

Method = Literal["ddpm", "mle", "ism"]
Family = Callable[[np.ndarray], Any]
"""From parameters to an object with ``score(x, t)``, for beta = 1, and for "mle" also ``logpdf(x)``."""

_T_MIN = 1e-5
_NODES = 6  # for each decade of t; any positive rule gives a consistent estimator
_STEP = 1e-4  # of the finite differences


class GaussianMixture(Density):
    """Components N(means[i], variances[i] I) with the given weights, which are scaled to sum to 1.

    Examples
    --------
    >>> GaussianMixture([1], [[2.0]]).score([[0.0]], t=0)
    array([[2.]])
    """

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike = 1) -> None:
        weights, means = real_array("weights", weights), real_array("means", means)
        if (
            weights.ndim != 1
            or means.ndim not in (1, 2)
            or len(means) != len(weights)
            or not np.isfinite(means).all()
        ):
            raise ValueError(
                f"give one finite mean for each weight, but the shapes are {means.shape} and {weights.shape}"
            )
        self.variances = np.broadcast_to(real_array("variances", variances), weights.shape)
        if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf and np.all(self.variances > 0)):
            raise ValueError(
                f"weights must not be negative nor variances 0, but they are {weights} and {self.variances}; "
                "give bounds"
            )
        self.weights: np.ndarray = weights / weights.sum()
        self.means: np.ndarray = means.reshape(len(weights), -1)
        self.d = self.means.shape[1]

    def diffuse(self, x: np.ndarray, integral: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        m = np.exp(-integral)
        variances = self.variances[:, None] * m**2 - np.expm1(-2 * integral)  # (components, points)
        pulls = m[:, None] * self.means[:, None] - x
        logs = -((pulls**2).sum(axis=2) / variances + self.d * np.log(2 * np.pi * variances)) / 2
        logs += special.xlogy(1, self.weights)[:, None]
        top = logs.max(axis=0)
        shares = np.exp(logs - top)
        total = shares.sum(axis=0)
        return top + np.log(total), np.einsum("kn,knd->nd", shares / (total * variances), pulls)

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        return self.means[chosen] + np.sqrt(self.variances[chosen, None]) * rng.standard_normal((n, self.d))


def _losses(member: Any, x: np.ndarray, method: Method, t_max: float) -> np.ndarray:
    if method == "mle":
        return -member.logpdf(x)
    if method == "ddpm":
        return matching_integral(
            Score.of(member.score, None, _T_MIN, real("t_max", t_max, _T_MIN)), x, _NODES
        )
    if method != "ism":
        raise ValueError(f'method must be "ddpm", "mle" or "ism", but it is {method!r}')
    steps = 1e-3 * np.eye(x.shape[1])
    laplacian = sum((member.score(x + h, 0) - member.score(x - h, 0)) @ h for h in steps) / (2 * 1e-3**2)
    return (member.score(x, 0) ** 2).sum(axis=1) + 2 * laplacian


def estimate_parameters(
    family: Family,
    data: ArrayLike,
    start: ArrayLike,
    method: Method = "ddpm",
    t_max: float = 5,
    bounds: Sequence[tuple[float | None, float | None]] | None = None,
) -> np.ndarray:
    """The local minimiser of the method's loss nearest to ``start``. "ddpm" integrates SM_t over t up to t_max.

    Examples
    --------
    >>> def family(theta):
    ...     return GaussianMixture([theta[0], 1 - theta[0]], [-3, 3])
    >>> estimate_parameters(family, [-3, 3, 3, 3], [0.5], bounds=[(0.01, 0.99)]).round(2)
    array([0.25])
    """
    from scipy import optimize  # slow to import

    x = finite_points(data)
    result = optimize.minimize(
        lambda theta: _losses(family(theta), x, method, t_max).mean(),
        np.atleast_1d(real_array("start", start)),
        method="L-BFGS-B",
        jac="3-point",
        bounds=bounds,
        options={"ftol": 1e-13, "gtol": 1e-7},
    )
    if not (result.success or np.abs(result.jac).max() < 1e-5):
        raise ValueError(
            f"the minimisation stopped at {result.x} ({result.message}); try another start, or bounds"
        )
    return result.x


def asymptotic_covariance(
    family: Family,
    theta: ArrayLike,
    data: ArrayLike,
    method: Method = "ddpm",
    t_max: float = 5,
    weights: ArrayLike | None = None,
) -> np.ndarray:
    """n times the estimator's covariance at theta: the sandwich, averaged over data or a weighted quadrature rule."""
    x, centre = finite_points(data), np.atleast_1d(real_array("theta", theta))
    steps = np.diag(_STEP * np.maximum(1, np.abs(centre)))
    shares = np.ones(len(x)) if weights is None else real_array("weights", weights)

    def gradients(at: np.ndarray) -> np.ndarray:
        differences = [
            _losses(family(at + h), x, method, t_max) - _losses(family(at - h), x, method, t_max)
            for h in steps
        ]
        return np.transpose(differences) / (2 * np.diag(steps))

    curvature = [
        np.average(gradients(centre + 10 * h) - gradients(centre - 10 * h), 0, shares) / (20 * h.sum())
        for h in steps
    ]
    influence = gradients(centre) @ np.linalg.inv(curvature)
    return (influence.T * shares) @ influence / shares.sum()
