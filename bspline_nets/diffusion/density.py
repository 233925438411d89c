"""What every density offers, and the little that a new one must implement."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..costs import limits
from ..support.arguments import integer, line_values, point_array, probabilities, time_array
from .bulk import Bulk
from .differences import Differences
from .predictions import Denoised, Quantity, Recipe
from .quantiles import LineLaw, TailMasses, quantiles
from .scales import Scales
from .schedule import as_schedule
from .tail_quadrature import TailQuadrature
from .times import ScheduleLike
from .tweedie import denoise_by_score

LITTLE_MASS = 1e-3  # blurring this share of the mass costs less than a sampler's own steps do
# A draw holds five float64 arrays: the data, the noise, each of them scaled, and the sum.
_BYTES_A_COORDINATE = 40


class Density(ABC):
    """A law p_0 on R^d, and the laws p_t of the forward process that starts from it.

    A subclass sets ``d`` and implements `diffuse` and `draw`. It then has every other method, for every schedule,
    and works with each tool that samples or measures. If it has detail far below its spread, it should also override
    `finest_scale`.

    `denoise`, `denoise_slopes`, `laplacian` and `tail_masses` are found numerically from those two, and raise an
    error where they cannot be found accurately. A subclass that has closed forms of them is faster with its own.

    Attributes
    ----------
    d
        The dimension of a point.

    Examples
    --------
    If x_0 is normal with mean 2 and deviation 1/2, then ``m x_0 + sigma z`` is normal too.

    >>> class Normal(Density):
    ...     d = 1
    ...
    ...     def diffuse(self, x, scales):
    ...         offset = x[:, 0] - 2 * scales.m
    ...         variance = (scales.m / 2) ** 2 + scales.sigma**2
    ...         log_p = -(offset**2 / variance + np.log(2 * np.pi * variance)) / 2
    ...         score = -offset / variance
    ...         return log_p, score[:, None]
    ...
    ...     def draw(self, n, rng):
    ...         return rng.normal(2, 1 / 2, size=(n, 1))
    >>> Normal().score([[1.0], [3.0]], t=0)
    array([[ 4.],
           [-4.]])
    >>> Normal().pdf([[0.0]], t=10).round(3)
    array([0.399])
    >>> Normal().sample(5, t=0.1, rng=0).shape
    (5, 1)
    """

    d: int

    @abstractmethod
    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the log-density and the score of ``m x_0 + sigma z``, where z is standard normal.

        It must hold for any m >= 0 and sigma >= 0, unless both vanish. How the two are related is the
        schedule's business.

        Parameters
        ----------
        x
            Float64 points of shape (n, d). The caller has checked them.
        scales
            m and sigma, of shape (1,) for all points or (n,) for each.

        Returns
        -------
        log_p : numpy.ndarray
            Of shape (n,).
        score : numpy.ndarray
            The gradient of ``log_p`` in x, of shape (n, d).

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> log_p, score = GaussianMixture([1], [0]).diffuse(np.array([[4.0]]), Scales.of(m=1, sigma=1))
        >>> score
        array([[-2.]])
        """

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw independent points from p_0.

        Parameters
        ----------
        n
            The number of points, which may be 0.
        rng
            The only source of randomness to use.

        Returns
        -------
        numpy.ndarray
            Of shape (n, d).

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1], [0]).draw(3, np.random.default_rng(0)).shape
        (3, 1)
        """

    @property
    def support_dimension(self) -> int:
        """The dimension of the least subspace that holds p_0."""
        return self.d

    @property
    def finest_scale(self) -> float:
        """A length below which next to none of p_0's mass has detail, or infinity if none is known."""
        return math.inf

    def pdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the density p_t.

        Parameters
        ----------
        x
            Points of shape (n, d).
        t
            One time, or a time for each point, of shape (n,).
        schedule
            A `Schedule`, its name, or its beta as a number or a formula. The default is beta = 1.

        Returns
        -------
        numpy.ndarray
            p_t(x), of shape (n,).

        Raises
        ------
        ValueError
            If x or t has the wrong shape, the schedule is not valid, a time is outside its range, or the law has
            no density at that time.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 1], degree=0).pdf([[0.3], [1.5]])
        array([0.5, 0. ])
        """
        return np.exp(self.logpdf(x, t, schedule))

    def logpdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate log p_t. For t > 0 it stays finite where p_t underflows.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d), one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            log p_t(x), of shape (n,).

        Raises
        ------
        ValueError
            In the same cases as `pdf`.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 1], degree=0).logpdf([[2.0]], t=1e-4).round(1)
        array([-2506.6])
        """
        log_p, _ = self._diffuse_until(x, t, schedule)
        return log_p

    def logpdf_along_support(self, x: np.ndarray) -> np.ndarray:
        """Evaluate log p_0 within the least subspace that holds it. Usually that is the whole space.

        Parameters
        ----------
        x
            Points of shape (n, d). They are projected onto the subspace.

        Returns
        -------
        numpy.ndarray
            Of shape (n,).

        Raises
        ------
        ValueError
            If x has the wrong shape.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 1], degree=0).logpdf_along_support(np.array([[0.5]])).round(3)
        array([-0.693])
        """
        return self.logpdf(x)

    def score(self, x: ArrayLike, t: ArrayLike, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the score, which is the gradient of log p_t in x.

        At t = 0 it is one-sided at a kink, and 0 where p_0 is 0.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d), one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            Of shape (n, d).

        Raises
        ------
        ValueError
            In the same cases as `pdf`.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 1], degree=0).score([[2.0]], t=10).round(3)
        array([[-2.]])
        """
        _, score = self._diffuse_until(x, t, schedule)
        return score

    def predict(
        self, x: ArrayLike, t: ArrayLike, schedule: ScheduleLike = None, quantity: Quantity = "score"
    ) -> np.ndarray:
        """Evaluate what a perfectly trained diffusion model would predict from ``x_t = m x_0 + sigma z``.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d), one time or (n,) of them, and the schedule.
        quantity
            "score", or the mean given x_t of one of these: "noise" for z, "x0" for x_0, "v" for ``m z - sigma x_0``,
            and "velocity" for dx_t/dt.

        Returns
        -------
        numpy.ndarray
            Of shape (n, d).

        Raises
        ------
        ValueError
            In the same cases as `pdf` and `denoise`, or if the quantity is unknown.

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1, 3], [-2, 2]).predict([[0.7]], t=1000, quantity="x0")  # only the mean is left
        array([[1.]])
        """
        points = point_array(x, self.d)
        times = time_array(t, len(points))
        schedule = as_schedule(schedule)
        scales = schedule.scales(times)
        recipe = Recipe.of(quantity, schedule, times, scales)
        if recipe.of_x0.any():
            return recipe.applied_to(checked_denoise(self, points, scales))
        _, score = checked_diffuse(self, points, scales)
        return recipe.of_score[:, None] * score

    def divergence(self, x: ArrayLike, t: ArrayLike, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the divergence of the score, which is the Laplacian of log p_t.

        Parameters
        ----------
        x, t, schedule
            As for `pdf`: points (n, d), one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            Of shape (n,).

        Raises
        ------
        ValueError
            In the same cases as `pdf` and `laplacian`.

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1], [[0, 0, 0]], variances=0.5).divergence([[1.0, 2.0, 3.0]], t=0).round(6)
        array([-6.])
        """
        points = point_array(x, self.d)
        return checked_laplacian(self, points, _scales_of(t, schedule, len(points)))

    def cdf(self, x: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the distribution function of p_t, for d = 1. It keeps its relative accuracy in the lower tail.

        Parameters
        ----------
        x
            Points of shape (n,) or (n, 1), or one number.
        t, schedule
            As for `pdf`: one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            The probability that x_t is at most x, of shape (n,).

        Raises
        ------
        ValueError
            In the same cases as `pdf` and `tail_masses`, or if d is not 1.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 3], degree=0).cdf([0.0, 0.5]).round(6)
        array([0.25 , 0.625])
        """
        require_line(self.d, "cdf")
        points = line_values("x", x)[:, None]
        below, _ = checked_tail_masses(self, points, _scales_of(t, schedule, len(points)))
        return np.clip(below, 0, 1)

    def ppf(self, q: ArrayLike, t: ArrayLike = 0, schedule: ScheduleLike = None) -> np.ndarray:
        """Evaluate the quantiles of p_t, for d = 1. This inverts `cdf`, to rounding in both tails.

        Parameters
        ----------
        q
            Probabilities of shape (n,) or (n, 1), or one number. 0 and 1 give the ends of the support, which are
            infinite for t > 0.
        t, schedule
            As for `pdf`: one time or (n,) of them, and the schedule.

        Returns
        -------
        numpy.ndarray
            Of shape (n,). Where `cdf` equals q across a gap in the support, it is an end of that gap.

        Raises
        ------
        ValueError
            In the same cases as `cdf`, or if a probability is outside [0, 1].

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 3], degree=0).ppf([0, 0.625, 1]).round(6)
        array([-1. ,  0.5,  1. ])
        """
        require_line(self.d, "ppf")
        q = probabilities(q)
        law = LineLaw(self._tail_function(), partial(checked_diffuse, self), self._fixed_draws)
        return quantiles(law, q, _scales_of(t, schedule, len(q)))

    def rotated(self, Q: ArrayLike) -> Density:
        """Turn the density about the origin.

        Parameters
        ----------
        Q
            An orthogonal matrix of shape (d, d).

        Returns
        -------
        RotatedDensity
            The law of Q x, for x from this density.

        Raises
        ------
        ValueError
            If Q has the wrong shape, or is not orthogonal.

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1], [[2, 0]]).rotated([[0, -1], [1, 0]]).score([[0.0, 0.0]], t=0)
        array([[0., 2.]])
        """
        from .rotated import RotatedDensity  # late, since it is a subclass of this class

        return RotatedDensity(self, Q)

    def sample(
        self, n: int, t: ArrayLike = 0, schedule: ScheduleLike = None, *, rng: Any = None
    ) -> np.ndarray:
        """Draw exact, independent points from p_t.

        Parameters
        ----------
        n
            The number of points.
        t, schedule
            As for `pdf`: one time or (n,) of them, and the schedule.
        rng
            A NumPy generator or a seed.

        Returns
        -------
        numpy.ndarray
            Of shape (n, d).

        Raises
        ------
        ValueError
            If n is not a whole number from 0 on, t has the wrong shape, the schedule is not valid, or a time is
            outside its range.
        TooCostly
            If the points would take more than ``limits.memory``.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 1], degree=0).sample(100, t=0.1, rng=0).shape
        (100, 1)
        """
        n = integer("n", n, 0)
        rng = np.random.default_rng(rng)
        limits.check_memory(_BYTES_A_COORDINATE * n * self.d, f"drawing {n} points", "draw them in parts")
        return self.draw_diffused(n, _scales_of(t, schedule, n), rng)

    def draw_diffused(self, n: int, scales: Scales, rng: np.random.Generator) -> np.ndarray:
        """Draw independent points ``m x_0 + sigma z``.

        Parameters
        ----------
        n
            The number of points.
        scales
            m and sigma, of shape (1,) for all points or (n,) for each.
        rng
            A NumPy generator.

        Returns
        -------
        numpy.ndarray
            Of shape (n, d).

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1], [0]).draw_diffused(3, Scales.of(1, 5), np.random.default_rng(0)).shape
        (3, 1)
        """
        data = self.draw(n, rng)
        _require_shape(self, "draw", "points", data, (n, self.d))
        noise = rng.standard_normal((n, self.d))
        return scales.m[:, None] * data + scales.sigma[:, None] * noise

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score, and the mean of x_0 given ``m x_0 + sigma z``. It must be right even at m = 0.

        Parameters
        ----------
        x, scales
            As for `diffuse`.

        Returns
        -------
        Denoised
            ``score`` and ``x0``, each of shape (n, d). Where sigma is 0, x0 is x / m.

        Raises
        ------
        ValueError
            If the class has no closed form, and x0 cannot be found from its score to 1e-7.

        Examples
        --------
        >>> from bspline_nets import SplineDensity
        >>> SplineDensity([1, 3], degree=0).denoise(np.array([[2.0]]), Scales.of(m=0, sigma=1)).x0.round(6)
        array([[0.25]])
        """
        return denoise_by_score(partial(checked_diffuse, self), Bulk.of(self._fixed_draws), x, scales)

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate the results of `denoise` in x, along v. Both Jacobians are symmetric.

        Parameters
        ----------
        x, scales
            As for `diffuse`.
        v
            A float64 direction for each point, of shape (n, d).

        Returns
        -------
        Denoised
            Each Jacobian times v, of shape (n, d). The score's Jacobian is the Hessian of log p.

        Raises
        ------
        ValueError
            If the class has no closed form, and differences cannot find the derivatives to 1e-6.

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1], [0]).denoise_slopes(np.array([[4.0]]), Scales.of(1, 1), np.array([[3.0]]))
        Denoised(score=array([[-1.5]]), x0=array([[1.5]]))
        """
        return _differences(self, x, scales).slopes(partial(checked_denoise, self), v)

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian of the log-density of ``m x_0 + sigma z``.

        Parameters
        ----------
        x, scales
            As for `diffuse`.

        Returns
        -------
        numpy.ndarray
            Of shape (n,).

        Raises
        ------
        ValueError
            If the class has no closed form, and differences cannot find the derivatives to 1e-6.

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1], [0]).laplacian(np.array([[4.0]]), Scales.of(m=1, sigma=1))
        array([-0.5])
        """
        return _differences(self, x, scales).laplacian()

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the probabilities that ``m x_0 + sigma z`` is below and above x, for d = 1.

        Parameters
        ----------
        x, scales
            As for `diffuse`.

        Returns
        -------
        below, above : numpy.ndarray
            Of shape (n,). They sum to 1, and each keeps its relative accuracy when it is small.

        Raises
        ------
        ValueError
            If d is not 1, or if the class has no closed form and quadrature does not find all of its mass.

        Examples
        --------
        >>> from bspline_nets import GaussianMixture
        >>> GaussianMixture([1], [0]).tail_masses(np.array([[10.0]]), Scales.of(m=1, sigma=0))
        (array([1.]), array([7.61985302e-24]))
        """
        require_line(self.d, "tail_masses")
        return TailQuadrature(partial(checked_diffuse, self), self._fixed_draws)(x, scales)

    def _tail_function(self) -> TailMasses:
        """Return `tail_masses` for a search that calls it many times. A quadrature then keeps its panels."""
        if type(self).tail_masses is Density.tail_masses:
            return TailQuadrature(partial(checked_diffuse, self), self._fixed_draws)
        return partial(checked_tail_masses, self)

    def _fixed_draws(self, n: int) -> np.ndarray:
        """Draw the same n points of p_0 at every call, so that a result that starts from them can be repeated."""
        data = self.draw(n, np.random.default_rng(0))
        _require_shape(self, "draw", "points", data, (n, self.d))
        return np.asarray(data, float)

    def _diffuse_until(
        self, x: ArrayLike, t: ArrayLike, schedule: ScheduleLike
    ) -> tuple[np.ndarray, np.ndarray]:
        """Check a user's points and times, and call `diffuse` with the scales of those times."""
        points = point_array(x, self.d)
        return checked_diffuse(self, points, _scales_of(t, schedule, len(points)))


def _scales_of(t: ArrayLike, schedule: ScheduleLike, n: int) -> Scales:
    """Check a user's times for n points, and return their scales."""
    return as_schedule(schedule).scales(time_array(t, n))


def _differences(density: Density, x: np.ndarray, scales: Scales) -> Differences:
    return Differences(partial(checked_diffuse, density), Bulk.of(density._fixed_draws), x, scales)


def score_slope(density: Density, x: np.ndarray, scales: Scales, v: np.ndarray) -> np.ndarray:
    """Differentiate only the score along v. Without closed forms, x0's slope would cost far more, and might fail."""
    if type(density).denoise_slopes is Density.denoise_slopes:
        return _differences(density, x, scales).score_slope(v)
    return checked_slopes(density, x, scales, v).score


def require_line(d: int, method: str) -> None:
    """Refuse a method that makes sense only in one dimension."""
    if d != 1:
        raise ValueError(
            f"{method} needs a law on a line, but this one has d = {d}; use the quantiles of its samples instead"
        )


def checked_diffuse(density: Density, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
    """Call `Density.diffuse`, and check its shapes. A subclass's wrong ones would broadcast into wrong numbers."""
    log_p, score = density.diffuse(x, scales)
    _require_shape(density, "diffuse", "log p", log_p, (len(x),))
    _require_shape(density, "diffuse", "a score", score, x.shape)
    return log_p, score


def checked_denoise(density: Density, x: np.ndarray, scales: Scales) -> Denoised:
    """Call `Density.denoise`, and check its shapes."""
    return _checked_pair(density, "denoise", density.denoise(x, scales), x.shape)


def checked_slopes(density: Density, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
    """Call `Density.denoise_slopes`, and check its shapes."""
    return _checked_pair(density, "denoise_slopes", density.denoise_slopes(x, scales, v), x.shape)


def checked_laplacian(density: Density, x: np.ndarray, scales: Scales) -> np.ndarray:
    """Call `Density.laplacian`, and check its shape."""
    laplacian = density.laplacian(x, scales)
    _require_shape(density, "laplacian", "values", laplacian, (len(x),))
    return laplacian


def checked_tail_masses(density: Density, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
    """Call `Density.tail_masses`, and check its shapes."""
    below, above = density.tail_masses(x, scales)
    for masses in (below, above):
        _require_shape(density, "tail_masses", "masses", masses, (len(x),))
    return below, above


def _checked_pair(density: Density, method: str, pair: Denoised, shape: tuple[int, ...]) -> Denoised:
    score, x0 = pair
    _require_shape(density, method, "a score", score, shape)
    _require_shape(density, method, "x0", x0, shape)
    return Denoised(score, x0)


def _require_shape(
    density: Density, method: str, what: str, values: np.ndarray, shape: tuple[int, ...]
) -> None:
    if np.shape(values) != shape:
        raise ValueError(
            f"{type(density).__name__}.{method} must return {what} of shape {shape}, but it returned "
            f"{np.shape(values)}; give points and scores a column for each dimension, even if d = 1, and others none"
        )
