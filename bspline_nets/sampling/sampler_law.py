"""How far a sampler on a line is from the truth, and why.

Five laws lead from the data to the sampler's result, and each adds one source of error to the one before:

1. p_0;
2. p at t_min, which adds early stopping;
3. the steps with the exact score, from the exact p at their first time, which adds discretisation;
4. the same steps from the sampler's normal law, which adds initialisation;
5. those steps with the given score, which adds the score's error.

`pushing` computes the last three for steps that add noise, and `line_laws` for steps that do not. Here all five are
integrated over common cells, and compared by their masses.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..costs import TooCostly
from ..diffusion.density import Density
from ..diffusion.schedule import Schedule
from ..diffusion.times import ScheduleLike
from ..scores.adapter import Score, ScoreLike
from ..scores.comparison import DensityLike, paired
from ..scores.process import normal_deviation
from .line_laws import NO_NOISE, ExactLaw, LineLaw, LineMap, MappedLaw, line_unit, mapped, quantile_nodes
from .methods import METHODS, check_options
from .partitions import Distance, total_variation
from .pushing import SCOUTING_DRAWS, Mixture, push
from .reach import piloted
from .sampler import RESET_OUTSIDE
from .steps import Plan

_GAUSS_NODES = 0.5 + np.array([-0.5, 0.5]) / math.sqrt(
    3
)  # the two-point rule on [0, 1], whose weights are equal
# Simpson's rule less that one. Where it gives nearly 0, both are right.
_CHECK_NODES = np.array([0, 0.5, 1, *_GAUSS_NODES])
_CHECK_WEIGHTS = np.array([1 / 6, 4 / 6, 1 / 6, -1 / 2, -1 / 2])

# These are choices, which keep the cells' error far below a sampler's. Finer ones take more cells.
_CELLS_PER_DEVIATION = 3  # of the last step's noise
_CELL_ERROR = 1e-10  # the mass by which the two rules may differ in one cell
_LOST_MASS = 1e-4  # the mass that all the cells together may miss
_MOST_HALVINGS = 60  # a little past the 53 bits of a float64

# Steps without noise are run on ever more quantiles, until the total variation changes by less than this share.
_NODE_COUNTS = (2**8, 2**10, 2**12, 2**14, 2**16)
_SETTLED = 0.02
_NEGLIGIBLE_TV = 1e-9
_NEGLIGIBLE_FOLD = 1e-4  # the mass over which a map may fall, and still count as increasing
# Ripples are read in this share of each of so many cells. In a narrower slice, float32's rounding would pass for them.
_SLICE = 1 / 32
_SLICED_CELLS = 2**11


class SamplerErrors(NamedTuple):
    """A sampler's distance from p_0, and its four sources, which sum to at least that.

    Attributes
    ----------
    total
        The sampler's law from p_0.
    early_stopping
        p at t_min from p_0. Every method but the paper's divides by m there, and so does this.
    discretisation
        The steps with the exact score, started from the exact p at their first time, from p at t_min.
    initialisation
        The change when those start from the sampler's normal law instead.
    score
        The change when the given score then replaces the exact one.
    bounds
        What the theory allows. "score_tv" is Girsanov's bound (Proposition D.1), "initialisation_tv" is Lemma D.3's,
        and "early_stopping_w1" is Lemma D.5's. Girsanov's is infinite for steps that add no noise.
    """

    total: Distance
    early_stopping: Distance
    discretisation: Distance
    initialisation: Distance
    score: Distance
    bounds: dict[str, float]


def sampler_errors(
    score: ScoreLike,
    density: DensityLike,
    steps: int | None = None,
    spacing: str | None = None,
    t_min: float | None = None,
    t_max: float | None = None,
    schedule: ScheduleLike = None,
    *,
    method: str = "ancestral",
    reset: bool = False,
) -> SamplerErrors:
    """Measure TV and W1 between `sample`'s law and a one-dimensional density, with no sampling noise.

    No time range is refused here, since its cost is part of what this measures.

    Parameters
    ----------
    score
        The score that drives the sampler: a density, a fitted model, a score network, a torch module or a callable
        ``score(x, t)``.
    density
        The density or the fitted model that it should draw from, with d = 1. W1 is in the data's units.
    steps, spacing, t_min, t_max, schedule, method, reset
        The options of `sample`.

    Returns
    -------
    SamplerErrors
        ``total`` and its sources ``early_stopping``, ``discretisation``, ``initialisation`` and ``score`` each have a
        ``tv`` and a ``w1``. ``bounds`` holds what the paper's lemmas allow for three of those.

    Raises
    ------
    ValueError
        If d is not 1, or if the density is too narrow for float64 at its distance from 0.
        Also for the options and the scores that `sample` refuses.
    TooCostly
        If the density is too wide beside the last step's noise, or if the steps are too many.

    Examples
    --------
    >>> from bspline_nets import GaussianMixture
    >>> far = GaussianMixture([1, 3], means=[-3000, 3000], variances=1e6)
    >>> sampler_errors(far, far).total.tv < 0.003
    True
    """
    check_options(method, steps, spacing)
    given, law = paired(score, density, schedule, t_min, t_max)
    if law.density.d != 1:
        raise ValueError(f"the law can be followed only in d = 1, not {law.density.d}; use sample_errors")
    given, pilot = piloted(given, 1, method, spacing)
    plan = METHODS[method](given, pilot, steps, spacing)
    compared = partial(_compared, law.density, given.schedule, plan, reset, line_unit(law))
    if plan.is_random:
        return compared(*push(law.density, given, plan.steps))
    return _mapped_errors(law.density, given, plan, compared, reset)


def _mapped_errors(
    density: Density, given: Score, plan: Plan, compared: Callable[..., SamplerErrors], reset: bool
) -> SamplerErrors:
    """Measure steps that add no noise, by taking quantiles through them."""
    start = plan.start(given.schedule)
    normal = Mixture.normal(normal_deviation(start).item())
    stopped = ExactLaw(density, plan.stop(given.schedule))
    exact_move = partial(_moved, plan, Score.of(density, given.schedule))
    given_move = partial(_moved, plan, given)
    previous = math.inf
    for count in _NODE_COUNTS:
        chains = mapped(exact_move, [ExactLaw(density, start), normal], stopped, count=count)
        tv = total_variation(np.diff(chains[0].excess))
        if abs(tv - previous) <= _SETTLED * tv + _NEGLIGIBLE_TV:
            break
        previous = tv
    else:
        raise TooCostly(
            f"this law has more detail than {count} quantiles show; raise t_min, or use sample_errors"
        )

    (sampled,) = mapped(given_move, [normal], stopped, count=count)
    errors = compared([*chains, sampled], math.inf)
    if given.exact or reset or sampled.folded > _NEGLIGIBLE_FOLD:
        return errors
    return _with_ripples(errors, given_move, normal, [ExactLaw(density, NO_NOISE), chains[-1]])


def _moved(plan: Plan, score: Score, x: np.ndarray) -> np.ndarray:
    return plan.follow(x[:, None], score.finite)[:, 0]


def _with_ripples(
    errors: SamplerErrors, move: LineMap, start: LineLaw, others: Sequence[LineLaw]
) -> SamplerErrors:
    """Count the ripples that the given score leaves between the nodes, in the TV from the data and from its exact twin.

    A ReLU network's slope is far less accurate than its value, and steps without noise pass that on to the density.
    Too many cells would be needed to show it all. So a narrow slice of each cell stands for the whole.
    """
    edges = quantile_nodes(start, _SLICED_CELLS)
    slices = np.column_stack([edges[:-1], edges[:-1] + _SLICE * np.diff(edges)]).ravel()
    images = move(slices)
    order = np.argsort(images)
    own_masses = np.diff(start.cdf(slices))[::2]

    def tv_from(other: LineLaw) -> float:
        levels = other.cdf(images[order])[np.argsort(order)]
        ratios = np.abs(np.diff(levels)[::2]) / np.maximum(own_masses, _NEGLIGIBLE_TV * _SLICE)
        return float(np.diff(start.cdf(edges)) @ np.maximum(1 - ratios, 0))

    from_data, from_twin = map(tv_from, others)
    total = max(errors.total.tv, from_data)
    other_sources = errors.early_stopping.tv + errors.discretisation.tv + errors.initialisation.tv
    score = max(errors.score.tv, from_twin, total - other_sources)  # the last by the triangle inequality
    return errors._replace(total=errors.total._replace(tv=total), score=errors.score._replace(tv=score))


def _compared(
    density: Density,
    schedule: Schedule,
    plan: Plan,
    reset: bool,
    unit: float,
    chains: Sequence[Mixture | MappedLaw],
    divergence: float,
) -> SamplerErrors:
    """Compare the five laws. ``unit`` is the length in the data's units of one of the density's."""
    data_law = ExactLaw(density, NO_NOISE)
    stopped_law = ExactLaw(density, plan.stop(schedule))
    cells = _cells_for([data_law, stopped_law], chains)
    data = cells.masses(data_law)
    stopped = cells.masses(stopped_law)
    from_truth, from_normal, sampled = (cells.masses(law, reset) for law in chains)

    distance = partial(cells.distance, unit=unit)
    return SamplerErrors(
        total=distance(sampled, data),
        early_stopping=distance(stopped, data),
        discretisation=distance(from_truth, stopped),
        initialisation=distance(from_normal, from_truth),
        score=distance(sampled, from_normal),
        bounds={
            "score_tv": _pinsker(divergence),
            "initialisation_tv": _initialisation_bound(schedule, plan, cells, data),
            "early_stopping_w1": unit * _early_stopping_bound(schedule, plan, cells, data),
        },
    )


class _Cells:
    """The intervals between increasing edges. A law is represented by its mass in each."""

    def __init__(self, edges: np.ndarray) -> None:
        self.edges = edges
        self.widths = np.diff(edges)
        self.middles = edges[:-1] + self.widths / 2

    def masses(self, law: ExactLaw | Mixture | MappedLaw, reset: bool = False) -> np.ndarray:
        """Integrate a law over each cell. ``reset`` moves the mass outside [-2, 2] to 0."""
        if isinstance(law, MappedLaw):
            masses = np.diff(np.maximum.accumulate(law.cdf(self.edges)))
        else:
            nodes = self.edges[:-1, None] + np.outer(self.widths, _GAUSS_NODES)
            masses = law.pdf(nodes.ravel()).reshape(nodes.shape).mean(axis=1) * self.widths
        if not abs(masses.sum() - 1) <= _LOST_MASS:
            raise ValueError(
                f"the cells hold a mass of {masses.sum():.6g} and not 1, as float64 cannot resolve this law; "
                "move the density nearer to 0, or use sample_errors"
            )
        masses = masses / masses.sum()
        if reset:
            outside = (self.edges[1:] <= -RESET_OUTSIDE) | (self.edges[:-1] >= RESET_OUTSIDE)
            masses[outside] = 0
            masses[np.searchsorted(self.edges, 0)] += 1 - masses.sum()
        return masses

    def distance(self, masses: np.ndarray, other_masses: np.ndarray, unit: float) -> Distance:
        """Compare two laws. On a line, W1 is the area between their distribution functions."""
        excess = masses - other_masses
        w1 = np.abs(np.cumsum(excess)[:-1]) @ np.diff(self.middles)
        return Distance(total_variation(excess), unit * float(w1))


def _cells_for(exact_laws: Sequence[ExactLaw], chains: Sequence[Mixture | MappedLaw]) -> _Cells:
    """Make cells that follow every law's mass, wherever it is and at whatever scale."""
    draws = [law.draws(SCOUTING_DRAWS) for law in exact_laws]
    lattices = [
        law.nodes(law.noise / _CELLS_PER_DEVIATION) if isinstance(law, Mixture) else law.landmarks()
        for law in chains
    ]
    reset_edges = [-RESET_OUTSIDE, 0, RESET_OUTSIDE]
    edges = np.unique(np.concatenate([*draws, *lattices, reset_edges]))

    # One wide cell on each side takes the tails that no draw has reached.
    width = edges[-1] - edges[0]
    edges = np.concatenate([[edges[0] - width], edges, [edges[-1] + width]])
    for law in exact_laws:
        edges = _refined(edges, law)
    return _Cells(edges)


def _refined(edges: np.ndarray, law: ExactLaw) -> np.ndarray:
    """Halve the cells in which two rules disagree on the law's mass. Those hold a jump or a tail."""
    left, right = edges[:-1], edges[1:]
    for _ in range(_MOST_HALVINGS):
        widths = right - left
        nodes = left[:, None] + np.outer(widths, _CHECK_NODES)
        p = law.pdf(nodes.ravel()).reshape(nodes.shape)
        disagreement = widths * np.abs(p @ _CHECK_WEIGHTS)

        middle = left + widths / 2
        can_be_halved = (left < middle) & (middle < right)
        halved = (disagreement > _CELL_ERROR) & can_be_halved
        if not halved.any():
            break
        edges = np.append(edges, middle[halved])
        left = np.append(left[halved], middle[halved])
        right = np.append(middle[halved], right[halved])
    return np.unique(edges)


def _pinsker(divergence: float) -> float:
    """Bound the total variation by a KL divergence, with Pinsker's inequality."""
    return math.sqrt(max(divergence, 0) / 2)


def _initialisation_bound(schedule: Schedule, plan: Plan, cells: _Cells, data: np.ndarray) -> float:
    """Bound the TV between p_t and the start by Lemma D.3: it is at most ``m sqrt(KL(p_0 || N(0, 1)) / 2)``.

    The lemma is about the paper's process. Any other becomes that when x_t is divided by `normal_deviation`.
    """
    held = data > 0
    log_p = np.log(data[held] / cells.widths[held])
    log_normal = -(cells.middles[held] ** 2 + math.log(2 * math.pi)) / 2
    divergence = data[held] @ (log_p - log_normal)
    start = plan.start(schedule)
    return (start.m / normal_deviation(start)).item() * _pinsker(divergence)


def _early_stopping_bound(schedule: Schedule, plan: Plan, cells: _Cells, data: np.ndarray) -> float:
    """Bound W1 between p_0 and the law of ``x_t / c`` by Lemma D.5: it is at most ``(|c - m| E|x_0| + sigma) / c``.

    Here t is t_min, and c is the plan's shrinkage.
    """
    end = schedule.scales(plan.t_min)
    mean_size = data @ np.abs(cells.middles)
    pulled_in = np.abs(plan.shrinkage - end.m) * mean_size
    return ((pulled_in + end.sigma) / plan.shrinkage).item()
