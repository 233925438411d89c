"""Densities that are sums of B-splines. On the cube, these are the laws whose scores the paper's networks approximate.

This is their public face. The package `splines` does the work.
"""

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..splines.basis import MOST_DEGREE, Patch, require_mass, total_mass, upper_bound
from ..splines.coefficients import MOST_TERMS, patch_of, require_shape
from ..splines.decomposition import Decomposer, decomposer_of
from ..splines.diffused.kernel import evaluate
from ..splines.diffused.ladder import Ladder
from ..splines.diffused.requests import Request
from ..splines.diffused.terms import Block, Terms
from ..splines.drawing import draw_from
from ..splines.images import brightness_of, square_pixels
from ..splines.placement import Placement, checked_box
from ..splines.refining import refine
from ..splines.survey import Survey
from ..splines.targets import Function, Target
from ..support.arguments import integer, real, real_array
from . import one_time
from .density import LITTLE_MASS
from .scales import Scales
from .spline_law import SplineLaw
from .subspace import SubspaceDensity

USUAL_TOLERANCE = 1e-3  # in total variation


class SplineDensity(SplineLaw):
    """A density on a box that is a sum of B-splines with non-negative coefficients.

    Parameters
    ----------
    coefficients
        An array with up to 6 axes. Along an axis with K entries, the box is cut into ``K - degree`` cells of width h,
        and entry i multiplies ``N_degree((x - lo) / h - i + degree)``. So the knots are uniform, and run past the box.
        The coefficients are scaled to mass 1. Negative ones are accepted if subdividing the spline shows that it is
        not negative.
    degree
        The B-splines' degree, from 0 to 7.
    box
        A pair (lo, hi) for all axes, or one for each. By default it is the cube [-1, 1]^d. The paper's network needs
        the cube, and ``2**(k + 1)`` cells along every axis.

    Attributes
    ----------
    N
        The number of terms.
    budget
        The N that was asked for, or the number of coefficients given: the N of Theorem 3.1.
    box
        Its ends, of shape (d, 2).
    placement
        The map to the box from the spline's own units, in which its knots are dyadic and lie in the cube.
    own_patches
        The terms in those units, grouped by their level and by the box that they are cut to.
    peak
        An upper bound of the density.
    mass
        The integral that was divided out.
    error
        The measured total variation distance from the function that `from_function` approximated, or None.
    chose_N
        Whether the number of terms was chosen to reach an accuracy, and not given.

    Raises
    ------
    ValueError
        If the degree, the shape or the box is not as above, a coefficient is not finite, or the spline is negative
        somewhere or has no mass.
    TooCostly
        If the terms would take more than ``limits.memory``.

    Examples
    --------
    >>> uniform = SplineDensity([1, 1], degree=0)
    >>> uniform.pdf([[0.3], [1.5]]), uniform.score([[2.0]], t=1e-4).round(5)
    (array([0.5, 0. ]), array([[-5001.99954]]))
    >>> SplineDensity([[1, 1, 4]], degree=0, box=[(0, 1), (10, 13)]).pdf([[0.5, 12.5]]).round(3)
    array([0.667])
    """

    def __init__(self, coefficients: ArrayLike, degree: int = 3, box: ArrayLike | None = None) -> None:
        degree = integer("degree", degree, 0, MOST_DEGREE)
        values = real_array("coefficients", coefficients)
        require_shape(values.shape, degree)
        patch, placement = patch_of(values, degree, checked_box(box, values.ndim))
        self._set_terms([patch], degree, placement, budget=values.size)
        self.survey: Survey | None = None
        self.error: float | None = None
        self.chose_N = False

    @classmethod
    def from_image(cls, image: ArrayLike, box: ArrayLike | None = None) -> Self:
        """Make the density in two dimensions that is proportional to a picture's brightness, and constant on a pixel.

        The picture stands upright: x1 runs to the right, and x2 from the last row up to the first.

        Parameters
        ----------
        image
            Of shape (rows, columns), or (rows, columns, channels). The colours are averaged, and multiplied by the
            opacity if there are 2 or 4 channels.
        box
            The ends (lo, hi) of x1 and of x2. By default the pixels are square, the picture's middle is 0, and its
            longer side is [-1, 1].

        Returns
        -------
        SplineDensity
            Of degree 0.

        Raises
        ------
        ValueError
            If the shape or the box is not as above, a value is negative or not finite, or the picture is all black.
        TooCostly
            If the pixels would take more than ``limits.memory``.

        Examples
        --------
        >>> flag = SplineDensity.from_image([[0, 0, 0, 255], [0, 0, 0, 0]])
        >>> flag.box.tolist(), flag.pdf([[0.9, 0.4], [0.9, -0.4]]).round(6)
        ([[-1.0, 1.0], [-0.5, 0.5]], array([4., 0.]))
        """
        brightness = brightness_of(image)
        return cls(brightness, degree=0, box=square_pixels(brightness.shape) if box is None else box)

    @classmethod
    def from_function(
        cls,
        f: Function | str,
        d: int | None = None,
        N: int | None = None,
        degree: int = 3,
        boundary: float | None = None,
        tolerance: float = USUAL_TOLERANCE,
        box: ArrayLike | None = None,
    ) -> Self:
        """Approximate a function by adaptively chosen B-splines (Lemma F.11), and scale the result to mass 1.

        Parameters
        ----------
        f
            A callable from (n, d) to (n,), a formula in x or in x1, x2, ..., or a name in `TARGETS`.
        d
            The dimension, from 1 to 6. A callable needs it, or a box with d rows. A formula's default is its highest
            numbered variable.
        N
            The most terms, up to 2,000,000. By default there are as many as the tolerance needs.
        degree
            The B-splines' degree, from 0 to 7.
        boundary
            Lemma B.4's a_0, between 1e-9 and 1. If given, a shell of at most this width is approximated on its own.
        tolerance
            The total variation distance from f to reach, if N is not given.
        box
            Where f is used: a pair (lo, hi) for all axes, or one for each. By default it is the cube [-1, 1]^d.

        Returns
        -------
        SplineDensity
            Its ``error`` says how close it is.

        Raises
        ------
        ValueError
            If an argument is out of its range, the formula cannot be read, N is below the coarsest level's number of
            terms, or f has no mass or is negative or not finite somewhere.
        TooCostly
            If N is not given, and the tolerance is out of reach.

        Examples
        --------
        >>> density = SplineDensity.from_function("2 + sin(5*x)", d=1, N=64)
        >>> round(density.mass, 4), density.pdf([[0.0]]).round(4), density.error < 1e-5
        (4.0, array([0.5]), True)
        """
        if N is not None:
            N = integer("N", N, 1, MOST_TERMS)
        tolerance = real("tolerance", tolerance, 0, 1)
        decomposer = decomposer_of(f, d, degree, boundary, box)
        if N is not None:
            return cls.from_decomposer(decomposer, N, chose_N=False)
        return refine(
            decomposer,
            build=partial(cls.from_decomposer, decomposer),
            measure=lambda density: density.error or 0.0,
            tolerance=tolerance,
            what="distance from the function",
        )

    @classmethod
    def from_decomposer(cls, decomposer: Decomposer, N: int, chose_N: bool = True) -> Self:
        """Approximate a function that is already surveyed. A search over N calls this for each attempt.

        Parameters
        ----------
        decomposer
            Holds the function, and the fits of earlier attempts.
        N
            The most terms.
        chose_N
            Whether N comes from such a search, and not from the user.

        Returns
        -------
        SplineDensity
            Its ``error`` includes what the survey could not see.

        Raises
        ------
        ValueError
            If N is below the coarsest level's number of terms, or the spline has no mass.

        Examples
        --------
        >>> SplineDensity.from_decomposer(decomposer_of("cusp", d=1, degree=3), N=32).budget
        32
        """
        found = decomposer(N)
        density = cls.__new__(cls)  # __init__ takes only the coefficients of one level
        density._set_terms(found.patches, decomposer.degree, decomposer.placement, budget=N)
        density.survey = decomposer.survey
        density.error = min(1.0, found.error + decomposer.survey.unseen)
        density.chose_N = chose_N
        return density

    @property
    def patches(self) -> tuple[Patch, ...]:
        """The terms of a spline whose own units are the user's, for the tools that work only on the cube."""
        if not self.placement.is_cube:
            raise ValueError(
                "this needs a spline on the cube [-1, 1]^d, with the same 2**(k + 1) cells along every axis; "
                "make one with SplineDensity.from_function, and leave out the box"
            )
        return self.own_patches

    @property
    def in_own_units(self) -> SplineDensity:
        """The law of y, where this is that of ``placement.origin + placement.unit * y``. It lies in the cube."""
        return self._placed(Placement.on_cube(self.d))

    @property
    def target(self) -> Target | None:
        """The function that `from_function` approximated, in the spline's own units, or None."""
        return self.survey.target if self.survey else None

    @property
    def finest_scale(self) -> float:
        """The side of the least cell that matters. A jump has far finer ones, which hold next to no mass."""
        finest_first = sorted(self.own_patches, key=lambda patch: -patch.box.level)
        mass_so_far = np.cumsum([patch.masses(self.degree).sum() for patch in finest_first])
        first_that_matters = finest_first[np.argmax(mass_so_far > LITTLE_MASS)]
        return 2.0**-first_that_matters.box.level * float(self.placement.unit.min())

    def on_box(self, box: ArrayLike) -> SplineDensity:
        """Stretch and move the density, so that it fills another box.

        Parameters
        ----------
        box
            A pair (lo, hi) for all axes, or one for each.

        Returns
        -------
        SplineDensity
            It has the same coefficients, up to their scale.

        Raises
        ------
        ValueError
            If the box is not as above.

        Examples
        --------
        >>> SplineDensity([1, 3], degree=0).on_box((10, 30)).pdf([[25.0]]).round(6)
        array([0.075])
        """
        return self._placed(Placement.of(self.placement.own_box, checked_box(box, self.d)))

    def on_subspace(self, A: ArrayLike) -> SubspaceDensity:
        """Place the density on a subspace of a larger space (Assumption 6.1).

        Parameters
        ----------
        A
            A matrix with d orthonormal columns, and more rows than that.

        Returns
        -------
        SubspaceDensity
            The law of A z, for z from this density.

        Raises
        ------
        ValueError
            If A has the wrong shape, or its columns are not orthonormal to 1e-12.

        Examples
        --------
        >>> SplineDensity([1, 1], degree=0).on_subspace([[0.6], [0.8]]).d
        2
        """
        return SubspaceDensity(self, A)

    def __getstate__(self) -> dict[str, Any]:
        # A user's function may not pickle, and the spline does not need it.
        return super().__getstate__() | {"survey": None}

    def __repr__(self) -> str:
        levels = [patch.box.level for patch in self.own_patches]
        error = "" if self.error is None else f", error {self.error:.2g}"
        shape = f"d={self.d}, N={self.N}, degree={self.degree}, levels {min(levels)} to {max(levels)}"
        if not self.placement.is_cube:
            shape = f"d={self.d}, N={self.N}, degree={self.degree}, on {self.box.tolist()}"
        return f"<SplineDensity: {shape}{error}>"

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the log-density and the score of ``m x_0 + sigma z``, in closed form.

        Parameters
        ----------
        x
            Float64 points of shape (n, d).
        scales
            m and sigma, of shape (1,) for all points or (n,) for each.

        Returns
        -------
        log_p, score : numpy.ndarray
            Of shapes (n,) and (n, d).

        Examples
        --------
        >>> log_p, score = SplineDensity([1, 1], degree=0).diffuse(np.array([[0.2]]), Scales.of(m=0.25, sigma=0))
        >>> np.exp(log_p).round(6)
        array([2.])
        """
        exact = partial(super().diffuse, scales=scales)
        if one_time.is_worth_trying(x, scales, self.box):
            return one_time.interpolated(exact, x, float(scales.sigma[0]), scales.m * self.box[0])
        return exact(x)

    def partial_pdf(self, patches: Sequence[Patch], x: np.ndarray, scales: Scales) -> np.ndarray:
        """Evaluate the part of the diffused density that is due to some of its terms.

        Parameters
        ----------
        patches
            Some of ``patches``, or subdivisions of them, with their terms in lexicographic order.
        x
            Float64 points of shape (n, d).
        scales
            m and sigma, of shape (1,) for all points or (n,) for each.

        Returns
        -------
        numpy.ndarray
            Of shape (n,).

        Examples
        --------
        >>> uniform = SplineDensity([1, 1], degree=0)
        >>> uniform.partial_pdf(uniform.patches, np.array([[1.0]]), Scales.of(m=1, sigma=0.1)).round(6)
        array([0.25])
        """
        terms = Terms.of(patches, self.degree, self.placement)
        return np.exp(evaluate(terms, Request.of(x, scales)).log_p)

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw exact, independent points from the spline.

        Parameters
        ----------
        n
            The number of points.
        rng
            A NumPy generator.

        Returns
        -------
        numpy.ndarray
            Of shape (n, d).

        Examples
        --------
        >>> SplineDensity([1, 1], degree=0).draw(3, np.random.default_rng(0)).shape
        (3, 1)
        """
        return self.placement.to_user(draw_from(self.own_patches, self.degree, n, rng))

    def _placed(self, placement: Placement) -> SplineDensity:
        """Copy the spline to another place."""
        moved = copy.copy(self)
        moved._set_terms(self.own_patches, self.degree, placement, self.budget)
        moved.survey = self.survey  # a copy leaves it behind, as a pickle does
        return moved

    def _set_terms(self, patches: Sequence[Patch], degree: int, placement: Placement, budget: int) -> None:
        """Scale the patches to mass 1 in their own units, and set the attributes that follow from them."""
        own_mass = total_mass(patches, degree)
        require_mass(own_mass)
        own_volume = math.prod(placement.unit.tolist())
        self.own_patches = tuple(
            patch._replace(coefficients=patch.coefficients / own_mass) for patch in patches
        )
        self.placement = placement
        self.degree = degree
        self.budget = budget
        self.mass = own_mass * own_volume
        self.peak = upper_bound(self.own_patches) / own_volume
        self.d = patches[0].shifts.shape[1]
        self.N = sum(len(patch.shifts) for patch in patches)

    def _new_kernel(self) -> Ladder:
        return Ladder(Terms.of(self.own_patches, self.degree, self.placement), self.N)

    def _blocks(self) -> list[Block]:
        return [Block.of(patch) for patch in self.own_patches]
