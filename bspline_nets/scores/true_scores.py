"""The true score of a density, against which another score's error is measured.

A network is built from a density's closed forms, so those should not also be its judge. Wherever the density's terms
are known, p_t and its gradient therefore come from the quadratures in `reference`, which share no code with them.

- `SplineQuadrature` serves a spline, or the function that it was made from.
- `NormalQuadrature` serves the law of a fitted model, which has normal laws beside its spline or in its place. It
  also serves a small `GaussianMixture`.
- `OwnScore` serves any other density, and takes it at its word.

`true_score_of` chooses among them.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .. import reference
from ..diffusion.cut_mixture import CutMixture
from ..diffusion.density import Density, checked_diffuse
from ..diffusion.mixture import GaussianMixture
from ..diffusion.parts import DensityParts, parts_of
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


class Quadrature(TrueScore):
    """What the quadratures share. The columns of ``A`` span the density's subspace, or else all of space.

    In the paper's process, even m and sigma come from the reference's own integral of beta. Any other process is
    defined by its schedule's scales, so those are used as they are.
    """

    def __init__(self, density: Density, schedule: Schedule) -> None:
        super().__init__(schedule)
        A = parts_of(density).A
        self.A = np.eye(density.d) if A is None else A
        self._beta = to_numpy(schedule.expression, ["t"]) if schedule.follows_beta else None
        self._scales: dict[float, tuple[float, float]] = {}

    @abstractmethod
    def integrals(self, along: np.ndarray, t: float) -> reference.Estimate:
        """Integrate p_t and sigma times its gradient, (n, 1 + k), at points (n, k) in the subspace's coordinates."""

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
        p = np.maximum(integrals[:, :1], 0)
        score_along = np.divide(
            integrals[:, 1:], sigma * p, out=np.zeros_like(along), where=p > _LEAST_DENSITY
        )
        across = x - along @ self.A.T
        return Values(p[:, 0], score_along @ self.A.T - across / sigma**2, float(errors.max(initial=0)))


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
        placement = self.spline.placement
        if self._beta is not None and placement.is_cube:
            return reference.diffused_density(self._blocks, along, t, self._beta)
        m, sigma, fall = (scale.item() for scale in self.schedule.scales(t))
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
        self._density = density
        self._normals = parts.normals
        self._parts = parts
        spline = self._parts.spline
        self._spline = None if spline is None else SplineQuadrature(spline, schedule)

    def integrals(self, along: np.ndarray, t: float) -> reference.Estimate:
        """Add the integrals of the spline and of each normal law, by their weights."""
        share = self._parts.normal_share
        total = np.zeros((len(along), 1 + along.shape[1]))
        error = np.zeros(1)
        if self._spline is not None:
            of_spline, error = self._spline.integrals(along, t)
            total += (1 - share) * of_spline

        m, sigma = self.scales(t)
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
