"""The true score of a density, against which another score's error is measured.

A network is built from a density's closed forms, so those should not also be its judge. Wherever the density's terms
are known, p_t and its gradient therefore come from the quadratures in `reference`, which share no code with them.

- `SplineQuadrature` serves a spline, or the function that it was made from.
- `NormalQuadrature` serves the law of a fitted model, which has normal laws beside its spline or in its place. It
  also serves a small `GaussianMixture`.
- `OwnScore` serves any other density, and takes it at its word.

`true_score_of` chooses among them. Any other predicted quantity follows from the score and from x0, the mean of x_0
given x_t. A quadrature finds x0 by Tweedie's formula, ``x0 = (x + sigma^2 score) / m``.
"""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .. import reference
from ..diffusion.cut_mixture import CutMixture
from ..diffusion.density import Density, checked_diffuse
from ..diffusion.mixture import GaussianMixture
from ..diffusion.parts import DensityParts, parts_of
from ..diffusion.predictions import Denoised, Quantity, Recipe
from ..diffusion.scales import Scales
from ..diffusion.schedule import Schedule
from ..diffusion.units import components_of
from ..formulas.vectorise import to_numpy
from ..reference.piecewise import Block, SqueezedBlock
from ..splines.survey import Survey
from .spline_nodes import Nodes, sobol_set_count, spline_nodes

_MOST_LANDMARKS = 4096  # points at which a function's polynomial pieces are checked; more would take longer
_LEAST_DENSITY = 1e-300  # below this, p_t is too near to underflow for its gradient to be divided by it

# The quadrature of a `GaussianMixture` costs 48 exponentials for each component and axis, and forms p_t itself.
_MOST_NORMAL_FACTORS = 32  # components times axes
_MOST_NORMAL_AXES = 4
_NORMAL_DEVIATIONS = 1e-50, 1e50  # their fourth powers are within float64's range
# In deviations; farther out, the last bit of the reference's own m would show as an error.
_FARTHEST_MEAN = 1e4

# Tweedie's formula divides by m, so it is used only while the data moves x_t by at least this share of the noise. It
# then loses five digits. Past that, x0 is a straight line in m, up to the square of this share.
_FAINTEST_DATA = 1e-5
_DRAWS_FOR_SIZE = 256  # The data's size is needed only to within a factor of ten or so.


class Values(NamedTuple):
    """The truth at n points and one time.

    Attributes
    ----------
    p
        Of shape (n,): the density of p_t in the measure of `Nodes.volumes`. For a quadrature it is p_t itself, along
        the subspace if there is one, and for a spline on a box in that spline's own units.
    score
        Of shape (n, d).
    error
        The quadrature's estimate of its largest error in p_t and in sigma times its gradient.
    """

    p: np.ndarray
    score: np.ndarray
    error: float


class TrueScore(ABC):
    """A way to evaluate a density's score, and to integrate against its p_t."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule

    def groups(self, n: int) -> int:
        """Count the independent groups among n nodes. Exact draws are a group each."""
        return n

    def scales(self, t: float) -> tuple[float, float]:
        """Return m_t and sigma_t."""
        scales = self.schedule.scales(t)
        return scales.m.item(), scales.sigma.item()

    @abstractmethod
    def nodes(self, t: float, n: int, seed: int) -> Nodes:
        """Make a rule of about n points for integrals against p_t."""

    @abstractmethod
    def at(self, x: np.ndarray, t: float) -> Values:
        """Evaluate the truth at points (n, d)."""

    @abstractmethod
    def x0(self, x: np.ndarray, t: float, score: np.ndarray) -> np.ndarray:
        """Find the mean of x_0 at points (n, d), whose true score is known."""

    def predict(self, x: np.ndarray, t: float, quantity: Quantity, score: np.ndarray) -> np.ndarray:
        """Find any quantity at points (n, d), whose true score is known."""
        recipe = Recipe.of(quantity, self.schedule, np.array([t]), Scales.of(*self.scales(t)))
        if not recipe.of_x0.any():
            return recipe.of_score * score
        return recipe.applied_to(Denoised(score, self.x0(x, t, score)))


def true_score_of(density: Density, schedule: Schedule, target: bool = False) -> TrueScore:
    """Choose the most independent way to the density's score that its parts allow."""
    if target:
        return SplineQuadrature(density, schedule, target)
    parts = parts_of(density)
    if isinstance(parts.base, GaussianMixture) and _suits_quadrature(parts.base):
        parts = parts._replace(normals=CutMixture(components_of(parts.base)), normal_share=1.0)
    if parts.normals is not None:
        return NormalQuadrature(density, parts, schedule)
    if parts.spline is not None:
        return SplineQuadrature(density, schedule)
    return OwnScore(density, schedule)


def _suits_quadrature(mixture: GaussianMixture) -> bool:
    """Tell whether a mixture's quadrature is both cheap and accurate."""
    deviations = np.sqrt(mixture.variances)
    least, most = _NORMAL_DEVIATIONS
    is_small = mixture.d <= _MOST_NORMAL_AXES and mixture.means.size <= _MOST_NORMAL_FACTORS
    is_in_range = least < deviations.min() and deviations.max() < most
    is_near = np.abs(mixture.means).max() < _FARTHEST_MEAN * deviations.min()
    return bool(is_small and is_in_range and is_near)


def _own_generator(seed: int) -> np.random.Generator:
    """Make a child generator, since a score may have been trained on the draws of this very seed."""
    return np.random.default_rng(seed).spawn(1)[0]


class OwnScore(TrueScore):
    """The score that a density of unknown terms gives itself. Integrals against it are averages over exact draws.

    The draws already follow p_t, so they all weigh the same and `Values.p` is 1. Thus p_t itself is never formed. In
    many dimensions it would underflow or overflow.
    """

    def __init__(self, density: Density, schedule: Schedule) -> None:
        super().__init__(schedule)
        self.density = density

    def nodes(self, t: float, n: int, seed: int) -> Nodes:
        """Draw n points from p_t."""
        x = self.density.sample(n, t, self.schedule, rng=_own_generator(seed))
        return Nodes(x, np.full(n, 1 / n))

    def at(self, x: np.ndarray, t: float) -> Values:
        """Ask the density for its score."""
        return Values(np.ones(len(x)), self.density.score(x, t, self.schedule), error=0.0)

    def x0(self, x: np.ndarray, t: float, score: np.ndarray) -> np.ndarray:
        """Ask the density for x0."""
        return self.density.predict(x, t, self.schedule, "x0")


class Quadrature(TrueScore):
    """What the quadratures share. The columns of ``A`` span the density's subspace, or else all of space.

    In the paper's process, even m and sigma come from the reference's own integral of beta. Any other process is
    defined by its schedule's scales, so those are used as they are.
    """

    def __init__(self, density: Density, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._density = density
        A = parts_of(density).A
        self.A = np.eye(density.d) if A is None else A
        self._beta = to_numpy(schedule.expression, ["t"]) if schedule.follows_beta else None
        self._scales: dict[float, tuple[float, float]] = {}

    @abstractmethod
    def integrals(self, along: np.ndarray, t: float) -> reference.Estimate:
        """Integrate p_t and sigma times its gradient, (n, 1 + k), at points (n, k) in the subspace's coordinates."""

    @abstractmethod
    def integrals_at(self, along: np.ndarray, scales: Scales) -> reference.Estimate:
        """Do the same at any one pair of scales, whether or not the schedule has it."""

    def scales(self, t: float) -> tuple[float, float]:
        """Return m_t and sigma_t, which are integrated only once for each time."""
        if self._beta is None:
            return super().scales(t)
        if t not in self._scales:
            m = reference.mean_scale(self._beta, [t]).value.item()
            sigma = reference.noise_scale(self._beta, [t]).value.item()
            self._scales[t] = m, sigma
        return self._scales[t]

    def at(self, x: np.ndarray, t: float) -> Values:
        """Divide the gradient by p_t along the subspace, and add the normal law's score across it."""
        _, sigma = self.scales(t)
        along = x @ self.A
        integrals, errors = self.integrals(along, t)
        across = x - along @ self.A.T
        score = _score_from(integrals, sigma) @ self.A.T - across / sigma**2
        return Values(np.maximum(integrals[:, 0], 0), score, float(errors.max(initial=0)))

    def x0(self, x: np.ndarray, t: float, score: np.ndarray) -> np.ndarray:
        """Apply Tweedie's formula. Where m is too small for that, interpolate between a larger m and its opposite."""
        m, sigma = self.scales(t)
        along = x @ self.A
        least_m = _FAINTEST_DATA * sigma / self._size
        if m >= least_m:
            return (along + sigma**2 * score @ self.A) / m @ self.A.T

        def at_least_m(points: np.ndarray) -> np.ndarray:
            integrals, _ = self.integrals_at(points, Scales.of(least_m, sigma))
            return (points + sigma**2 * _score_from(integrals, sigma)) / least_m

        # To change the sign of m is to change that of x.
        share = (1 + m / least_m) / 2
        return (share * at_least_m(along) + (1 - share) * at_least_m(-along)) @ self.A.T

    @cached_property
    def _size(self) -> float:
        """About the largest distance of the data from 0."""
        return float(np.linalg.norm(self._density.sample(_DRAWS_FOR_SIZE, rng=0), axis=1).max())


def _score_from(integrals: np.ndarray, sigma: float) -> np.ndarray:
    """Divide the gradient by p_t. Where there is no mass, give 0."""
    p, scaled_gradient = integrals[:, :1], integrals[:, 1:]
    return np.divide(scaled_gradient, sigma * p, out=np.zeros_like(scaled_gradient), where=p > _LEAST_DENSITY)


class SplineQuadrature(Quadrature):
    """The quadrature of a spline, or with ``target`` of the function that it was made from.

    Attributes
    ----------
    spline
        The density along its subspace.
    unresolved
        The estimated L2 distance between the function and the polynomial pieces that stand for it, or else 0.
    """

    def __init__(self, density: Density, schedule: Schedule, target: bool = False) -> None:
        super().__init__(density, schedule)
        self.spline = parts_of(density).plain_spline()
        self.unresolved = 0.0
        self._survey = self.spline.survey if target else None
        if self._survey is not None:
            block, self.unresolved = _function_block(self._survey)
            self._blocks = [block]
        elif target:
            raise ValueError("this density records no function; only from_function gives it one")
        else:
            self._blocks = [
                reference.spline_block(self.spline.degree, *patch.box, patch.shifts, patch.coefficients)
                for patch in self.spline.own_patches
            ]
        # The reference has one noise for all axes. So it works in the units of the longest, and the rest are squeezed.
        unit = self.spline.placement.unit
        if unit.min() < unit.max():
            self._blocks = [SqueezedBlock(block, unit / unit.max()) for block in self._blocks]

    def integrals(self, along: np.ndarray, t: float) -> reference.Estimate:
        """Apply Gauss rules to the polynomial pieces."""
        if self._beta is not None and self.spline.placement.is_cube:
            return reference.diffused_density(self._blocks, along, t, self._beta)
        return self.integrals_at(along, self.schedule.scales(t))

    def integrals_at(self, along: np.ndarray, scales: Scales) -> reference.Estimate:
        """Apply Gauss rules in the spline's own units."""
        placement = self.spline.placement
        m, sigma, fall = (scale.item() for scale in scales)
        length = placement.unit.max()
        y = (along - m * placement.origin) / length
        if m <= 1:
            return reference.diffused_density_at(self._blocks, y, m, sigma / length, fall)
        # The reference takes no m above 1, so it is asked for the law of x_t / m.
        values, errors = reference.diffused_density_at(self._blocks, y / m, 1, sigma / length / m, 0)
        volume = m**self.spline.d
        return reference.Estimate(values / volume, errors / volume)

    def groups(self, n: int) -> int:
        """Count the sets of Sobol points."""
        return sobol_set_count(len(self.A), n)

    def nodes(self, t: float, n: int, seed: int) -> Nodes:
        """Place scrambled Sobol points, as `spline_nodes` describes."""
        m, sigma = self.scales(t)
        return spline_nodes(self.spline, self._survey, self.A, m, sigma, n, seed)


@lru_cache(maxsize=1)  # a refinement measures many splines of one function
def _function_block(survey: Survey) -> tuple[Block, float]:
    """Resolve the normalised function into polynomial pieces, and estimate what they miss.

    The quadrature finds its own cells. All that it takes from the survey is points at which to check them.
    """
    points, volumes = survey.landmarks()
    chosen = np.random.default_rng(0).permutation(len(points))[:_MOST_LANDMARKS]
    # The chosen points also stand for those that are left out.
    landmarks = reference.Landmarks(points[chosen], volumes[chosen] * len(points) / max(len(chosen), 1))
    return reference.function_block(lambda x: survey.target(x) / survey.mass, survey.target.d, landmarks)


class NormalQuadrature(Quadrature):
    """The quadrature of normal laws, and of any spline beside them."""

    def __init__(self, density: Density, parts: DensityParts, schedule: Schedule) -> None:
        super().__init__(density, schedule)
        assert parts.normals is not None
        self._normals = parts.normals
        self._parts = parts
        spline = self._parts.spline
        self._spline = None if spline is None else SplineQuadrature(spline, schedule)

    def integrals(self, along: np.ndarray, t: float) -> reference.Estimate:
        """Add the integrals of the spline and of each normal law, by their weights."""
        of_spline = None if self._spline is None else self._spline.integrals(along, t)
        return self._with_normals(of_spline, along, *self.scales(t))

    def integrals_at(self, along: np.ndarray, scales: Scales) -> reference.Estimate:
        """Add the same integrals at these scales."""
        of_spline = None if self._spline is None else self._spline.integrals_at(along, scales)
        return self._with_normals(of_spline, along, scales.m.item(), scales.sigma.item())

    def _with_normals(
        self, of_spline: reference.Estimate | None, along: np.ndarray, m: float, sigma: float
    ) -> reference.Estimate:
        share = self._parts.normal_share
        total = np.zeros((len(along), 1 + along.shape[1]))
        error = np.zeros(1)
        if of_spline is not None:
            total += (1 - share) * of_spline.value
            error = of_spline.error

        laws = self._normals.components
        ends = np.stack([laws.lower, laws.upper], axis=-1)
        for k, axes in enumerate(laws.axes):
            # A law is a product along its own axes. So the points are turned to those, and the gradient back.
            of_law = reference.diffused_normal(
                laws.centres[k], laws.deviations[k], ends[k], along @ axes, m, sigma
            )
            of_law[:, 1:] = of_law[:, 1:] @ axes.T
            total += share * self._normals.weights[k] * of_law
        return reference.Estimate(total, error)

    def nodes(self, t: float, n: int, seed: int) -> Nodes:
        """Draw n points from p_t by the density's own formulas, which so decide only where the quadrature is asked."""
        scales = Scales.of(*self.scales(t))
        x = self._density.draw_diffused(n, scales, _own_generator(seed))
        log_p, _ = checked_diffuse(self._parts.base, x @ self.A, scales)
        return Nodes(x, 1 / (n * np.exp(log_p)))
