"""Estimate the parameters of a family of densities, and the covariance of that estimate.

Chewi's slides compare three estimators: DDPM score matching, maximum likelihood and implicit score matching. Each
minimises the mean of a loss over the data, which `family_losses` defines.

A parameter's scale is the change of it that moves the loss by an amount that matters. All steps and tolerances here are
in those scales, so neither the data's units nor the parameters' matter.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..support.arguments import finite_points, real_array, shares
from ..support.messages import brief, point_text
from .family_losses import Family, Loss, Method

Bounds = Sequence[tuple[float | None, float | None]]

# These are all choices. Tighter ones take more evaluations of the loss, until its rounding keeps them from being met.
_MOST_DESCENTS = 30
_DESCENT_OPTIONS = {"ftol": 1e-13, "gtol": 1e-7, "maxiter": 30}  # a descent is short, as its scales go stale
_SETTLED = 1e-4  # the most that the last descent may move a parameter, in its scale
_STATIONARY = 1e-3  # the steepest slope that counts as a minimum, in units of the loss per scale
_CURVATURE_STEPS = 3e-3 / 3.0 ** np.arange(8)  # finite differences that are tried in turn, in the scales
_AGREEMENT = 1e-3  # between the covariances from two successive steps, as a share of the deviations' product


class _Box(NamedTuple):
    """The lower and the upper bound of each parameter. An open end is infinite."""

    lo: np.ndarray
    hi: np.ndarray

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.clip(theta, self.lo, self.hi)


def estimate_parameters(
    family: Family,
    data: ArrayLike,
    start: ArrayLike,
    method: Method = "ddpm",
    t_max: float | None = None,
    bounds: Bounds | None = None,
) -> np.ndarray:
    """Find a local minimiser of the method's loss, by descent from ``start``.

    Parameters
    ----------
    family
        Maps parameters (k,) to an object with ``score(x, t)`` for beta = 1, and for "mle" with ``logpdf(x)``.
        It may raise a `ValueError` for parameters that it does not allow.
    data
        The points (n, d), or (n,) on a line.
    start
        The parameters (k,) from which the descent starts. They are first moved inside the bounds.
    method
        "ddpm" integrates SM_t over time, "mle" is maximum likelihood, and "ism" is implicit score matching.
    t_max
        The last time for "ddpm". By default the noise there is 150 times the data's spread.
    bounds
        (lo, hi) for each parameter, with None for an open end.

    Returns
    -------
    numpy.ndarray
        The parameters (k,).

    Raises
    ------
    ValueError
        If the descent ends anywhere but at a minimum, or if the loss does not depend on a parameter there. Also if the
        loss is not finite at the start, or if the data, the start or an option is invalid.

    Examples
    --------
    >>> from bspline_nets import GaussianMixture
    >>> def family(theta):
    ...     return GaussianMixture([theta[0], 1 - theta[0]], [-3, 3])
    >>> estimate_parameters(family, [-3, 3, 3, 3], [0.5], bounds=[(0.01, 0.99)]).round(2)
    array([0.25])
    """
    theta = _parameters("start", start)
    box = _box(bounds, len(theta))
    theta = box.clip(theta)
    loss = Loss(family, finite_points(data), method, t_max, theta)

    # The scales change on the way, so a descent counts only if the next stays put.
    for _ in range(_MOST_DESCENTS):
        scales = loss.scales(theta)
        moved, slope = _descend(loss, theta, scales, box)
        settled = (np.abs(moved - theta) <= _SETTLED * scales).all()
        theta = moved
        if settled:
            break
    if not (settled and slope <= _STATIONARY):
        raise ValueError(
            f"the descent stopped at {point_text(theta)}, which is no minimum; try another start, or bounds"
        )
    _require_dependence(theta, scales)
    return theta


def _descend(loss: Loss, theta: np.ndarray, scales: np.ndarray, box: _Box) -> tuple[np.ndarray, float]:
    """Run L-BFGS-B over z, where the parameters are ``theta + scales z``.

    Return the parameters at which it ends, and the steepest slope there that the bounds allow.
    """
    from scipy import optimize  # slow to import

    scales = np.where(np.isfinite(scales), scales, 0)  # a parameter that does not matter stays where it is
    first_losses = loss(theta)
    unit = loss.unit(first_losses)

    def objective(z: np.ndarray) -> float:
        try:
            return float(np.mean(loss(box.clip(theta + scales * z)) - first_losses)) / unit
        except ValueError:
            return 1.0  # worse than the start, so that the line search turns back

    is_free = scales > 0
    lo = np.divide(box.lo - theta, scales, out=np.zeros_like(theta), where=is_free)
    hi = np.divide(box.hi - theta, scales, out=np.zeros_like(theta), where=is_free)
    # SciPy gives no gradient for a variable whose bounds are equal, so a fixed one gets a little room.
    bounds = optimize.Bounds(lo, np.where(is_free, hi, _SETTLED))
    result = optimize.minimize(
        objective,
        np.zeros(len(theta)),
        method="L-BFGS-B",
        jac="3-point",
        bounds=bounds,
        options=_DESCENT_OPTIONS,
    )
    allowed_gradient_step = np.clip(result.x - result.jac, lo, hi) - result.x
    return box.clip(theta + scales * result.x), float(np.abs(allowed_gradient_step).max())


def asymptotic_covariance(
    family: Family,
    theta: ArrayLike,
    data: ArrayLike,
    method: Method = "ddpm",
    t_max: float | None = None,
    weights: ArrayLike | None = None,
) -> np.ndarray:
    """Compute n times an estimator's covariance, by the sandwich formula ``H^-1 E[g g^T] H^-1``.

    Here g is the gradient of one point's loss in the parameters, and H is the Hessian of the mean loss. Both come from
    finite differences, whose steps shrink until the result settles.

    Parameters
    ----------
    family
        Maps parameters to a member, as in `estimate_parameters`.
    theta
        The parameters (k,), which should minimise the loss on this data.
    data
        The points (n, d), or (n,) on a line.
    method, t_max
        The estimator, as in `estimate_parameters`.
    weights
        Of shape (n,). With these, the data are the nodes of a quadrature rule for the true law.

    Returns
    -------
    numpy.ndarray
        Of shape (k, k). Divide it by the number of points to get the covariance of an estimate from them.

    Raises
    ------
    ValueError
        If the loss does not depend on a parameter, or if the result does not settle. Also if the loss is not finite at
        theta, or if the data, the weights or an option is invalid.

    Examples
    --------
    >>> from bspline_nets import GaussianMixture
    >>> asymptotic_covariance(lambda mean: GaussianMixture([1], mean), [0], [-1, 1]).round(4)
    array([[1.]])
    """
    x = finite_points(data)
    centre = _parameters("theta", theta)
    point_shares = shares(weights, len(x))
    loss = Loss(family, x, method, t_max, centre)
    scales = loss.scales(centre, near_minimum=True)
    _require_dependence(centre, scales)

    covariances = (_sandwich(loss, centre, step * scales, point_shares) for step in _CURVATURE_STEPS)
    for coarse, fine in pairwise(covariances):
        deviations = np.sqrt(np.diag(fine))
        if (np.abs(fine - coarse) <= _AGREEMENT * np.outer(deviations, deviations)).all():
            return fine
    raise ValueError(
        f"the loss's curvature at theta = {point_text(centre)} cannot be measured; the parameters may be redundant, "
        "at the edge of the family, or too large for float64 to resolve their errors"
    )


def _sandwich(loss: Loss, centre: np.ndarray, steps: np.ndarray, point_shares: np.ndarray) -> np.ndarray:
    """Evaluate the sandwich formula with central differences of these steps. It is NaN if they fail."""
    steps = (centre + steps) - centre  # as float64 will take them
    moves = np.diag(steps)

    def gradients(theta: np.ndarray) -> np.ndarray:
        """Return each point's gradient, (n, k), with each parameter measured in its step."""
        return np.transpose([loss(theta + move) - loss(theta - move) for move in moves]) / 2

    try:
        hessian = [point_shares @ (gradients(centre + move) - gradients(centre - move)) / 2 for move in moves]
        influences = gradients(centre) @ np.linalg.inv(hessian) * steps  # each point's H^-1 g
    except ValueError:  # a step has left the family, or the Hessian is singular
        return np.full_like(moves, np.nan)
    return (influences.T * point_shares) @ influences


def _parameters(name: str, values: ArrayLike) -> np.ndarray:
    theta = np.atleast_1d(real_array(name, values))
    if theta.ndim != 1 or not len(theta) or not np.isfinite(theta).all():
        raise ValueError(f"{name} must be a list of finite parameters, but it is {brief(values)}")
    return theta


def _box(bounds: Bounds | None, count: int) -> _Box:
    """Check a user's bounds for ``count`` parameters."""
    given = real_array("bounds", [(None, None)] * count if bounds is None else bounds)  # None becomes NaN
    if given.shape != (count, 2) or (given[:, 0] >= given[:, 1]).any():
        raise ValueError(
            f"give (lo, hi) with lo < hi for each of the {count} parameters, not {brief(bounds)}"
        )
    lo, hi = np.where(np.isnan(given), [-np.inf, np.inf], given).T
    return _Box(lo, hi)


def _require_dependence(theta: np.ndarray, scales: np.ndarray) -> None:
    if not np.isfinite(scales).all():
        raise ValueError(
            f"the loss does not depend on parameter {np.isinf(scales).argmax()} at theta = {point_text(theta)}; "
            "start nearer to the data, or remove that parameter"
        )
