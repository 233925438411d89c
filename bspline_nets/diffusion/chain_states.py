"""A chain as a hidden Markov model, which is the form that its score network follows.

A walk passes along one link of each core, and draws that axis's coordinate from the link's own law. Many links have the
same law: a Markov chain has only one for each state, and all its axes repeat them. So the laws are listed apart.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..splines.basis import Box, Patch
from ..splines.placement import Placement
from ..splines.trains import Core
from .density import Density
from .spline_density import SplineDensity

# Two splines are one law if their coefficients agree to this share of the largest, which is far above their rounding.
_SAME_WITHIN = 2.0**-36


class Links(NamedTuple):
    """The links that a walk can take. Each field has an entry for each, in the order of their axes.

    The states are numbered through the whole chain, so the first is 0 and the last is where every walk ends.

    Attributes
    ----------
    axes, sources, targets
        Each link's axis, and the states that it joins.
    probabilities
        That of taking the link, from its source.
    laws
        The number of its law among those of its axis.
    """

    axes: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray
    laws: np.ndarray


class Alike(NamedTuple):
    """Some axes whose links have the same laws.

    Attributes
    ----------
    axes
        Their numbers.
    laws
        Densities with d = 1.
    shares
        The probability of each law, on average over these axes.
    marginal
        The laws' mixture with those shares, which is the average of these axes' marginals.
    """

    axes: np.ndarray
    laws: list[Density]
    shares: np.ndarray
    marginal: Density


class HiddenStates(NamedTuple):
    """A chain's links, and its axes in groups that are alike."""

    links: Links
    groups: list[Alike]

    @property
    def d(self) -> int:
        """The number of axes."""
        return int(self.links.axes[-1]) + 1

    @property
    def groups_with_choices(self) -> list[Alike]:
        """The groups that have several laws. The coordinates of any other are independent of all the rest."""
        return [group for group in self.groups if len(group.laws) > 1]


class _Axis(NamedTuple):
    """A core whose links are its distinct laws, each of mass 1, and the probability of each."""

    number: int
    laws: Core
    shares: np.ndarray


def hidden_states(
    cores: Sequence[Core], degree: int, box: np.ndarray, line_of: Callable[[Core, np.ndarray], Density]
) -> HiddenStates:
    """Describe a normalised train. ``line_of`` makes the density of a core with one link, on a box (1, 2)."""
    links = []
    alike: dict[tuple[bytes, ...], list[_Axis]] = {}
    visits = np.ones(1)  # the probability of each state
    first_state = 0
    for number, core in enumerate(cores):
        masses = core.masses(degree).sum(axis=0)
        taken = visits[core.sources] * masses
        used = taken > 0
        sources = core.sources[used]
        targets = core.targets[used]
        splines = core.coefficients[:, used] / masses[used]

        rounded = np.rint(splines / splines.max(axis=0) / _SAME_WITHIN)
        distinct, examples, laws = np.unique(rounded, axis=1, return_index=True, return_inverse=True)
        rulers = (np.append(ruler[:-1], ruler.shifts) for ruler in core.rulers)
        key = tuple(array.tobytes() for array in (box[number], distinct, *rulers))
        axis = _Axis(number, core._replace(coefficients=splines[:, examples]), np.bincount(laws, taken[used]))
        alike.setdefault(key, []).append(axis)

        next_state = first_state + core.shape[0]
        axes = np.full(len(laws), number)
        links.append(Links(axes, first_state + sources, next_state + targets, masses[used], laws))
        visits = np.bincount(targets, taken[used], core.shape[1])
        first_state = next_state

    def group_of(axes: list[_Axis]) -> Alike:
        first = axes[0]
        shares = np.mean([axis.shares for axis in axes], axis=0)
        only_link = np.zeros(1, np.int64)

        def line(coefficients: np.ndarray) -> Density:
            core = first.laws.linking(only_link, only_link, coefficients[:, None])
            ends = box[[first.number]]
            return _DyadicLine(core, degree, ends) if _is_dyadic(core) else line_of(core, ends)

        laws = [line(coefficients) for coefficients in first.laws.coefficients.T]
        marginal = line(first.laws.coefficients @ shares)
        return Alike(np.array([axis.number for axis in axes]), laws, shares, marginal)

    all_links = Links(*map(np.concatenate, zip(*links, strict=True)))
    return HiddenStates(all_links, [group_of(axes) for axes in alike.values()])


def _is_dyadic(core: Core) -> bool:
    """Tell whether a core's knots are those of a `SplineDensity` on the cube."""
    return core.own_box == (-1, 1) and all(math.log2(ruler.scale).is_integer() for ruler in core.rulers)


class _DyadicLine(SplineDensity):
    """A core with one link, as a `SplineDensity`. More constructions serve that than serve a chain with d = 1."""

    def __init__(self, core: Core, degree: int, box: np.ndarray) -> None:
        ruler_ends = np.cumsum([len(ruler.shifts) for ruler in core.rulers])
        patches = []
        for ruler, values in zip(
            core.rulers, np.split(core.coefficients[:, 0], ruler_ends[:-1]), strict=True
        ):
            cells = Box(round(math.log2(ruler.scale)), (int(ruler.lo),), (int(ruler.hi),))
            if values.any():
                patches.append(Patch(cells, ruler.shifts[:, None], values).positive())
        self._set_terms(patches, degree, Placement.of(np.array([core.own_box]), box), len(core.coefficients))
        self.survey = None
        self.error = None
        self.chose_N = False
