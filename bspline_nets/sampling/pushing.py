"""Follow a sampler's whole law on a line, so that its error can be measured without drawing.

After a step the law is a mixture of normals of one deviation. Its density is smooth on that scale, so the trapezoidal
rule on nodes that are closer than a deviation carries it to the next step without loss. The nodes go only where there
is mass. A chain is the sequence of laws that one start and one score give.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..costs import TooCostly
from ..diffusion.density import Density
from ..scores.adapter import Score
from ..scores.process import normal_deviation
from ..support.compilation import kernel
from .line_laws import ExactLaw, LineMap, quantile_nodes
from .steps import Step

SCOUTING_DRAWS = 2**15  # exact draws, which only show where a density has its mass

_REACH = 7.5  # deviations; the mass beyond is 1e-13
# With k nodes in a deviation, the trapezoidal rule misses 2 exp(-2 pi^2 k^2) of a normal law. That is 1e-19 here, and
# still 5e-9 once a step has pulled the nodes a whole deviation apart.
_NODES_PER_DEVIATION = 1.5
# These two are choices, far below any error that is reported. Less would take more nodes.
_NEGLIGIBLE = 1e-12  # a node with less mass is dropped
_TORN = 1e-7  # the most mass at nodes that a step pulls over a deviation apart
# The same for `convergence`; torn mass may land in the wrong mode, which would hide an order.
_FINELY_TORN = 1e-11
# That has draws to fall back on, so it limits the terms in one step's sums: for the finer aim, and at all.
_MOST_FINE_TERMS = 10**7
_MOST_TERMS = 5 * 10**8
# Nodes that a step tears are crowded by its stretch and a margin. But a coarse grid reads the stretch poorly.
_CROWDING_MARGIN = 1.2
_MOST_CROWDING = 8

# Limits on the memory of one step, and on the time of all.
_MOST_NODES = 2**21
_MOST_NODES_IN_ALL = 10**8
# So many of the widest gaps between draws are taken to lie between modes, and to need no nodes.
_MOST_MODES = 256


class Mixture(NamedTuple):
    """Normal laws on a line, with means (n,) and masses (n,), that share the deviation ``noise``."""

    means: np.ndarray
    masses: np.ndarray
    noise: float

    @classmethod
    def normal(cls, deviation: float) -> Mixture:
        """Make the one normal law from which a sampler starts."""
        return cls(np.zeros(1), np.ones(1), deviation)

    @property
    def held_means(self) -> np.ndarray:
        """The means of the laws that have any mass to speak of."""
        return self.means[self.masses > _NEGLIGIBLE]

    def pdf(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the density at increasing points (n,)."""
        return _summed_normals(self.means, self.masses, self.noise, x)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        """Evaluate the distribution function at increasing points (n,)."""
        return _summed_tails(self.means, self.masses / self.masses.sum(), self.noise, x)

    def landmarks(self) -> np.ndarray:
        """List two points between which most of the mass lies."""
        return np.array([self.held_means.min() - self.noise, self.held_means.max() + self.noise])

    def nodes(self, spacing: float) -> np.ndarray:
        """List the multiples of the spacing that have any of the mass within reach."""
        return _lattice(self.held_means, _REACH * self.noise, spacing)


SmoothLaw = Mixture | ExactLaw


class Chains(NamedTuple):
    """The current laws of three chains. Each has one more source of error than the one before.

    Attributes
    ----------
    from_truth
        It has the exact score, and starts from the exact p_t.
    from_normal
        It has the exact score, and starts from the sampler's normal law.
    sampled
        It has the given score, and starts from that normal law. This is the sampler's own chain.
    """

    from_truth: Mixture
    from_normal: Mixture
    sampled: Mixture


def push(density: Density, given: Score, steps: Sequence[Step]) -> tuple[Chains, float]:
    """Return the laws after the last step, and the KL divergence that the given score causes.

    That is the divergence between the paths of ``from_normal`` and of ``sampled``, in whichever direction is less.
    """
    if not all(step.noise > 0 and not step.remembers for step in steps):
        raise ValueError(
            "the law can be followed only if no step adds noise, or if each does and forgets those before it; "
            "use sample_errors"
        )
    exact = Score.of(density, given.schedule)
    _require_affordable(np.sort(density.sample(SCOUTING_DRAWS, rng=0)[:, 0]), steps)

    start = given.schedule.scales(np.array([steps[0].t]))
    normal = Mixture.normal(normal_deviation(start).item())
    laws: Sequence[SmoothLaw] = [ExactLaw(density, start), normal, normal]
    divergences = np.zeros(2)
    for step in steps:
        laws = chains = Chains._make(stepped(laws, partial(_chain_means, exact, given, step), step.noise))
        divergences += _step_divergences(chains.from_normal, chains.sampled)
    return chains, float(divergences.min())


def _chain_means(exact: Score, given: Score, step: Step, x: np.ndarray) -> np.ndarray:
    """Find where a step takes the nodes before it adds noise, with a row for each of the `Chains`."""
    exact_values = exact.finite(x[:, None], step.t)[:, 0]
    given_values = given.finite(x[:, None], step.t)[:, 0]
    return step.gain * x + step.push * np.array([exact_values, exact_values, given_values])


def stepped(laws: Sequence[SmoothLaw], move: LineMap, noise: float, fineness: int = 0) -> list[Mixture]:
    """Take each law through the step ``x -> move(x) + noise Z``, from nodes that they share.

    ``move`` may give a row for each law. The nodes are crowded until the step pulls no two neighbours more than a
    deviation apart, but for a little mass. With a ``fineness`` that mass is less, where the work allows, and the
    nodes start so many times closer.
    """
    centres, deviations = zip(*map(_outline, laws), strict=True)
    reach = _REACH * max(deviations)
    spacing = min(deviations) / _NODES_PER_DEVIATION / (fineness or 1)
    while True:
        x = _lattice(np.concatenate(centres), reach, spacing)
        masses = np.array([law.pdf(x) for law in laws]) * spacing
        held = masses.max(axis=0) > _NEGLIGIBLE
        masses = masses[:, held]
        means = np.broadcast_to(move(x[held]), masses.shape).copy()
        # Each normal law adds to every node within its reach.
        terms = max(map(len, centres)) * 2 * reach / spacing
        torn = _FINELY_TORN if fineness and terms < _MOST_FINE_TERMS else _TORN
        stretch = _stretch(means, masses, noise, torn)
        if stretch <= 1:
            return [Mixture(*rows, noise) for rows in zip(means, masses, strict=True)]
        crowding = min(_CROWDING_MARGIN * stretch, _MOST_CROWDING)
        if fineness and terms * crowding > _MOST_TERMS:
            raise TooCostly("its steps pull neighbouring points too far apart")
        spacing /= crowding


def _outline(law: SmoothLaw) -> tuple[np.ndarray, float]:
    """Return points that have all of a law's mass within reach, and the deviation on whose scale it is smooth."""
    if isinstance(law, Mixture):
        return law.held_means, law.noise
    return np.append(quantile_nodes(law), law.draws(SCOUTING_DRAWS)), law.scales.sigma.item()


def _step_divergences(one: Mixture, other: Mixture) -> np.ndarray:
    """Compute what the last step adds to the KL divergence between two chains, in both directions.

    From each node both steps are normal with one deviation, so they diverge by half of their squared distance in it.
    """
    distances = (other.means - one.means) / one.noise
    return np.array([one.masses, other.masses]) @ distances**2 / 2


def _stretch(means: np.ndarray, masses: np.ndarray, noise: float, most_torn: float) -> float:
    """Measure the distance between neighbouring nodes after a step, in deviations, that all but a little mass keeps to.

    The result is at least 1.
    """
    gaps = np.abs(np.diff(means)).ravel() / noise
    gap_masses = np.minimum(masses[:, :-1], masses[:, 1:]).ravel()
    wide = np.flatnonzero(gaps > 1)
    widest_first = wide[np.argsort(-gaps[wide])]
    torn = widest_first[np.cumsum(gap_masses[widest_first]) > most_torn]
    return float(gaps[torn[0]]) if len(torn) else 1.0


def _lattice(centres: np.ndarray, reach: float, spacing: float) -> np.ndarray:
    """List the multiples of the spacing within reach of a centre, in increasing order."""
    # Centres whose reaches meet form a run, which gets one unbroken row of nodes.
    centres = np.sort(centres)
    breaks = np.flatnonzero(np.diff(centres) > 2 * (reach + spacing))
    run_starts = centres[np.append(0, breaks + 1)]
    run_ends = centres[np.append(breaks, -1)]

    first_multiples = np.ceil((run_starts - reach) / spacing)
    last_multiples = np.floor((run_ends + reach) / spacing)
    counts = last_multiples - first_multiples + 1
    _require_few_nodes(counts.sum(), spacing)

    counts = counts.astype(np.int64)
    earlier_nodes = np.cumsum(counts) - counts
    multiples = np.repeat(first_multiples - earlier_nodes, counts) + np.arange(counts.sum())
    return multiples * spacing


def _require_affordable(draws: np.ndarray, steps: Sequence[Step]) -> None:
    """Refuse at once a law that the last steps would refuse. The draws must be in increasing order."""
    width = np.sort(np.diff(draws))[:-_MOST_MODES].sum()
    # A step's nodes are compared with the data's width, so their spacing is scaled by all the gains that follow.
    gains = np.array([step.gain for step in steps])
    noises = np.array([step.noise for step in steps])
    growth = np.cumprod(gains[::-1])[::-1]
    spacings = growth * (noises / gains) / _NODES_PER_DEVIATION
    _require_few_nodes(width / spacings.min(), spacings.min())
    if (width / spacings).sum() > _MOST_NODES_IN_ALL:
        raise TooCostly("following this law would take many minutes; use fewer steps, or raise t_min")


def _require_few_nodes(count: float, spacing: float) -> None:
    if count > _MOST_NODES:
        raise TooCostly(
            f"the law spans {count * spacing:.3g} but needs nodes {spacing:.1g} apart, too many to follow; "
            "raise t_min, or use sample_errors"
        )


@kernel(nogil=True)
def _summed_normals(means: np.ndarray, masses: np.ndarray, noise: float, x: np.ndarray) -> np.ndarray:
    """Evaluate a `Mixture` at increasing points. Each normal law adds only to the points within its reach."""
    result = np.zeros(len(x))
    first = 0  # the means are mostly in order, so each window starts near the one before
    for k in range(len(means)):
        lo = means[k] - _REACH * noise
        hi = means[k] + _REACH * noise
        while first > 0 and x[first - 1] >= lo:
            first -= 1
        while first < len(x) and x[first] < lo:
            first += 1
        j = first
        while j < len(x) and x[j] <= hi:
            z = (x[j] - means[k]) / noise
            result[j] += masses[k] * math.exp(-(z**2) / 2)
            j += 1
    return result / (noise * math.sqrt(2 * math.pi))


@kernel(nogil=True)
def _summed_tails(means: np.ndarray, masses: np.ndarray, noise: float, x: np.ndarray) -> np.ndarray:
    """Evaluate a `Mixture`'s distribution function at increasing points. Past its reach, a normal law counts whole."""
    firsts = np.searchsorted(x, means - _REACH * noise)
    ends = np.searchsorted(x, means + _REACH * noise)
    partly = np.zeros(len(x))
    completed = np.zeros(len(x) + 1)
    for k in range(len(means)):
        completed[ends[k]] += masses[k]
        for j in range(firsts[k], ends[k]):
            partly[j] += masses[k] * math.erfc((means[k] - x[j]) / (noise * math.sqrt(2))) / 2
    return partly + np.cumsum(completed[:-1])
