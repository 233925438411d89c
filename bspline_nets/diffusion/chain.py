"""Densities in many dimensions that are tensor trains of B-splines.

This is their public face. `splines.trains` and `splines.diffused.chains` do the work, `chain_parts` reads the input,
and `chain_states` describes a chain to its score network.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..splines import trains
from ..splines.basis import MOST_DEGREE
from ..splines.diffused import chains
from ..splines.diffused.links import Links
from ..splines.diffused.requests import Answer, Request
from ..splines.diffused.terms import Block
from ..splines.placement import Placement, checked_box
from ..support.arguments import integer
from .chain_parts import Factor, Train, checked_cores, markov_train, mixture_train
from .chain_states import HiddenStates, hidden_states
from .density import LITTLE_MASS
from .spline_law import SplineLaw


class ChainDensity(SplineLaw):
    """A density in any number of dimensions that is a product of matrices, ``A_1(x_1) A_2(x_2) ... A_d(x_d)``.

    Each entry of a matrix is a spline of one coordinate. Such a product is called a tensor train, and its matrices'
    sizes are its ranks. The density, its score and its draws are exact at every time, at a cost that is linear in d.

    Parameters
    ----------
    cores
        d arrays. ``cores[a]`` has the shape (r_a, K_a, r_(a+1)), where the first and the last rank are 1. Its middle
        index runs over the B-splines of axis a, as in `SplineDensity`. No entry is negative, and the product is scaled
        to mass 1.
    degree
        The B-splines' degree, from 0 to 7.
    box
        A pair (lo, hi) for all axes, or one for each. By default it is the cube [-1, 1]^d.

    Attributes
    ----------
    d, degree
        The dimension and the degree.
    box
        Its ends, of shape (d, 2).
    ranks
        The d + 1 ranks.

    Raises
    ------
    ValueError
        If a shape, the degree or the box is not as above, two ranks do not match, an entry is negative or not finite,
        or the product is 0 everywhere.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> ranks = [1, *[4] * 99, 1]
    >>> chain = ChainDensity([rng.random((ranks[a], 19, ranks[a + 1])) for a in range(100)])
    >>> chain
    <ChainDensity: d=100, degree=3, ranks up to 4>
    >>> chain.score(chain.sample(10, t=0.1, rng=0), t=0.1).shape
    (10, 100)
    """

    def __init__(self, cores: Sequence[ArrayLike], degree: int = 3, box: ArrayLike | None = None) -> None:
        degree = integer("degree", degree, 0, MOST_DEGREE)
        checked = checked_cores(cores, degree)
        self._set_train(Train(checked, degree, checked_box(box, len(checked))))

    @classmethod
    def product(cls, factors: Sequence[Factor]) -> Self:
        """Make the density of independent coordinates.

        Parameters
        ----------
        factors
            The law of each coordinate: a `SplineDensity` with d = 1, or the coefficients of a cubic one, or a name or
            a formula for `SplineDensity.from_function`. All must have the same degree.

        Returns
        -------
        ChainDensity
            Of rank 1.

        Raises
        ------
        ValueError
            If a factor is not such a spline, or the degrees differ.

        Examples
        --------
        >>> ChainDensity.product(["bimodal", "jump"] * 50).d
        100
        """
        return cls._of(mixture_train([1], [factors]))

    @classmethod
    def mixture(cls, weights: ArrayLike, components: Sequence[Sequence[Factor]]) -> Self:
        """Make a mixture of products.

        Parameters
        ----------
        weights
            Of shape (components,). None is negative, and they are scaled to sum to 1.
        components
            For each, the d factors that `product` takes. The factors of one axis must have the same box.

        Returns
        -------
        ChainDensity
            Its ranks are the number of components, and its cost is only linear in that.

        Raises
        ------
        ValueError
            If the weights are not as above, the components differ in length or in their boxes, and in the same cases
            as `product`.

        Examples
        --------
        >>> ChainDensity.mixture([1, 3], [["1 - x"] * 100, ["1 + x"] * 100])
        <ChainDensity: d=100, degree=3, ranks up to 2>
        """
        return cls._of(mixture_train(weights, components))

    @classmethod
    def markov(cls, start: ArrayLike, transition: ArrayLike, emissions: Sequence[Factor], d: int) -> Self:
        """Make a hidden Markov chain: a state walks from each coordinate to the next, and picks the law of each.

        If no two of those laws overlap, then x_1, x_2, ... is itself a Markov chain.

        Parameters
        ----------
        start
            The probability of each of the S states at the first coordinate, of shape (S,). It is scaled to sum to 1.
        transition
            Entry (i, j) is the probability that state j follows state i. The shape is (S, S), or (d - 1, S, S) for a
            matrix at each step. Each row is scaled to sum to 1.
        emissions
            The law of a coordinate in each state, as `product` takes its factors. All must have the same box.
        d
            The dimension.

        Returns
        -------
        ChainDensity
            Of rank S.

        Raises
        ------
        ValueError
            If a shape is not as above, a probability is negative, a row is all 0, the boxes differ, and in the same
            cases as `product`.

        Examples
        --------
        >>> walk = ChainDensity.markov([1, 1], [[9, 1], [1, 9]], ["x < 0", "x > 0"], d=100)
        >>> x = walk.sample(1000, rng=0)
        >>> round(float(np.mean(x[:, 1:] * x[:, :-1] > 0)), 2)  # how often a coordinate keeps the sign of the last
        0.9
        """
        return cls._of(markov_train(start, transition, emissions, d))

    @property
    def finest_scale(self) -> float:
        """The side of the least cell that matters along any axis."""
        sides = []
        for core, unit in zip(self._cores, self.placement.unit, strict=True):
            scales = core.scales
            finest_first = np.argsort(-scales)
            mass_so_far = np.cumsum(core.masses(self.degree).sum(axis=1)[finest_first])
            sides.append(unit / scales[finest_first[np.argmax(mass_so_far > LITTLE_MASS)]])
        return float(min(sides))

    def marginal(self, axis: int) -> Self:
        """Find the law of one coordinate, whose `cdf` and `ppf` can then test that coordinate of a sampler's draws.

        Parameters
        ----------
        axis
            The coordinate, counted from 0.

        Returns
        -------
        ChainDensity
            With d = 1. At every time it is the marginal of this density at that time.

        Raises
        ------
        ValueError
            If there is no such axis.

        Examples
        --------
        >>> chain = ChainDensity.mixture([1, 3], [["1 - x"] * 100, ["1 + x"] * 100])
        >>> chain.marginal(70).cdf([0.0]).round(3)
        array([0.375])
        """
        axis = integer("axis", axis, -self.d, self.d - 1) % self.d
        core = trains.marginal(self._cores, self.degree, axis)
        return self._of(Train([core], self.degree, self.box[[axis]]))

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw exact, independent points, one coordinate after the other.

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
        >>> ChainDensity([np.ones((1, 4, 1))] * 50).draw(3, np.random.default_rng(0)).shape
        (3, 50)
        """
        return self.placement.to_user(trains.draw_from(self._cores, self.degree, n, rng))

    def __repr__(self) -> str:
        return f"<ChainDensity: d={self.d}, degree={self.degree}, ranks up to {max(self.ranks)}>"

    @classmethod
    def _of(cls, train: Train) -> Self:
        density = cls.__new__(cls)  # __init__ takes only arrays
        density._set_train(train)
        return density

    def _set_train(self, train: Train) -> None:
        self._cores = trains.normalised(train.cores, train.degree)
        self.placement = Placement.of(np.array([core.own_box for core in train.cores]), train.box)
        self.degree = train.degree
        self.d = len(train.cores)
        self.ranks = (*(core.shape[0] for core in train.cores), 1)

    def _new_kernel(self) -> Callable[[Request], Answer]:
        return partial(chains.evaluate, Links.pack(self._cores, self.degree, self.placement))

    def _blocks(self) -> list[Block]:
        (core,) = self._cores
        ruler_ends = np.cumsum([len(ruler.shifts) for ruler in core.rulers])
        by_ruler = np.split(core.coefficients.sum(axis=1), ruler_ends[:-1])
        return [Block.whole([ruler], values) for ruler, values in zip(core.rulers, by_ruler, strict=True)]


def states_of(chain: ChainDensity) -> HiddenStates:
    """Describe a chain as a hidden Markov model."""

    def line_of(core: trains.Core, box: np.ndarray) -> ChainDensity:
        return ChainDensity._of(Train([core], chain.degree, box))

    return hidden_states(chain._cores, chain.degree, chain.box, line_of)
