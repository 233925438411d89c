"""Prove the error of a score network, slab by slab."""

import math
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np

from ....costs import TooCostly
from ....diffusion.density import Density
from ....diffusion.schedule import Schedule
from ....formulas.balls import LEAST_BITS, working_precision
from ....scores.errors import score_error
from ....scores.network import ScoreNetwork
from ....support.arguments import real
from ....support.progress import progress
from ....support.threads import for_chunks
from ..rounding import float64_rounding
from ..targets.diffused import PredictionTarget
from ..targets.diffused.rounded import above
from .slabs import PATCH_ORDER, Slab, slabs_of
from .strips import Found, Prover, Wish

# Without a goal, a bound is not pressed below this share of the network's eps. None is pressed below the second number,
# since the true score is enclosed to about ten digits.
_SHARE_OF_EPS = 0.1
_LEAST_AIM = 1e-8

_GUIDE_POINTS = 512  # at each of the times that are measured first, to find where the error is large
_GUIDE_TIMES = 100

# Work is counted in cells times the circuit's nodes. Such a share of the times is proved first, as a forecast.
_MOST_WORK = 2e10  # This takes one core about an hour.
_FORECAST_SHARE = 1e-3
_MOST_WEIGHTS = 300_000  # Reading more takes many seconds, and the cells would then be past the limit.

_WEIGHT_RATIO = 4  # Slabs whose weights are within this factor share a bound on the rounding. It is a choice.
_BATCH = 4  # So many slabs are proved side by side, with one aim. It is fixed, so that no result depends on the cores.


class ScoreCertificate(NamedTuple):
    """Proved bounds on a score network's largest error over a range of times. `certify_score` makes it.

    The error at a time is that of `score_error`: ``sigma_t * sqrt(integral of p_t (network - score)^2)`` over all real
    x. A network of another quantity has no factor sigma_t.

    Parameters
    ----------
    lower
        At the time ``at`` the error is at least this.
    upper
        At every time from ``t_min`` to ``t_max`` the error is at most this. Both bounds are for the exact value of the
        weights.
    at
        The worst time that was found.
    rounding
        A float64 forward pass changes the error by at most this, at any of those times.
    t_min, t_max, schedule, quantity
        The times, the process and the quantity that the bounds are about.
    cells
        How many boxes in (x, t) the proof bounded.

    Examples
    --------
    >>> found = ScoreCertificate(0.0075, 0.008, 0.2, 1e-12, 0.1, 1.0, Schedule(), "score", 500)
    >>> found.upper + found.rounding <= 1e-2
    True
    """

    lower: float
    upper: float
    at: float
    rounding: float
    t_min: float
    t_max: float
    schedule: Schedule
    quantity: str
    cells: int


def certify_score(
    network: ScoreNetwork,
    density: Density,
    goal: float | None = None,
    t_min: float | None = None,
    t_max: float | None = None,
) -> ScoreCertificate:
    """Prove how far a network in one dimension is from a density's score, in L2(p_t), at every time of its range.

    The proof reads the weights. The network's record only says which schedule, quantity and times are meant, and the
    result repeats those. A terminal shows a progress bar, and Ctrl-C stops the proof.

    Parameters
    ----------
    network
        With d = 1, as `compact.score` or `load` gives it.
    density
        The law p_0: a `SplineDensity`, a `GaussianMixture`, or a fitted model's ``density``.
    goal
        An upper bound that is good enough. A larger one takes less time. Without a goal, or if the error is over 99% of
        it, the upper bound is brought to within 10% of the lower. It is then also brought below the network's eps if
        the error allows, but is not pressed below a tenth of that.
    t_min, t_max
        The times to cover, within the network's range. By default they are all of it.

    Returns
    -------
    ScoreCertificate
        The largest error lies between its ``lower`` and ``upper``. They are true even if they are above the goal.

    Raises
    ------
    ValueError
        If the network is no `ScoreNetwork` in one dimension, or works in a fitted model's units; if the density is of
        another kind; if the schedule is discrete, or is not analytic at some time; or if an argument is out of range.
    TooCostly
        If the proof would take more than about an hour.

    Examples
    --------
    >>> from bspline_nets import SplineDensity, compact
    >>> density = SplineDensity([1, 3], degree=0)
    >>> net = compact.score(density, eps=0.05, t_min=0.5, t_max=1)
    >>> found = certify_score(net, density)
    >>> 0.01 < found.lower <= found.upper <= 0.05, found.rounding < 1e-9
    (True, True)
    """
    _require_provable(network)
    wish = _wish(network, goal)
    t_min, t_max = _times(network, t_min, t_max)
    target = PredictionTarget(density, network.schedule, network.quantity)
    slabs = slabs_of(target, t_min, t_max)
    prover = Prover(network, target, slabs)

    worst_slab, t, measured = _worst_measured(network, density, slabs)
    found = prover.at_one_time(t, wish.aim(measured))._replace(upper=0.0)
    most_cells = int(_MOST_WORK / len(prover.tape.kinds))
    share = min(_FORECAST_SHARE * len(slabs), 1)
    sliver = Slab(t, min(t + share * (worst_slab.end - t), worst_slab.end))
    if prover.on_slab(sliver, wish, found.lower, int(most_cells * share / len(slabs))) is None:
        raise _too_many(most_cells)

    # The earliest slabs have the most patches. They come first, so that a refusal comes soon.
    for batch in progress(list(batched(slabs, _BATCH, strict=False))):
        found = _with_batch(found, prover, batch, wish, most_cells)
    _, t = found.suspect
    found = found.joined(prover.at_one_time(t, found.upper)._replace(upper=0.0))

    return ScoreCertificate(
        lower=found.lower,
        upper=found.upper,
        at=found.at,
        rounding=_rounding(network, prover, slabs, wish.aim(found.lower)),
        t_min=t_min,
        t_max=t_max,
        schedule=network.schedule,
        quantity=network.quantity,
        cells=found.cells,
    )


def require_one_dimension(d: int) -> None:
    """Refuse a proof in more dimensions."""
    if d != 1:
        raise ValueError(
            f"a score can be proved in one dimension, but this one has {d}; measure it with score_error"
        )


def _require_provable(network: ScoreNetwork) -> None:
    if not isinstance(network, ScoreNetwork):
        raise ValueError(
            f"network is a {type(network).__name__}, but this needs a ScoreNetwork, which knows its schedule and its "
            "times; make one with compact.score, or use certify for the largest error of any other network"
        )
    require_one_dimension(network.n_outputs)
    if network.frame is not None:
        raise ValueError(
            "this network works in a fitted model's own units, which a proof does not follow; "
            "prove compact.score(model.density, ...) against model.density"
        )
    if network.size.S > _MOST_WEIGHTS:
        raise TooCostly(
            f"a proof follows a score network of up to {_MOST_WEIGHTS:,} weights, but this one is {network.size}; "
            "build a separated one with compact.score, or measure with score_error"
        )


def _wish(network: ScoreNetwork, goal: float | None) -> Wish:
    if goal is not None:
        goal = real("goal", goal, _LEAST_AIM)
        return Wish(least=goal, most=goal)
    eps = network.about.parameters.get("eps")
    if not (isinstance(eps, float) and _LEAST_AIM < eps < math.inf):
        return Wish(least=_LEAST_AIM, most=math.inf)
    return Wish(least=max(_SHARE_OF_EPS * eps, _LEAST_AIM), most=eps)


def _times(network: ScoreNetwork, t_min: float | None, t_max: float | None) -> tuple[float, float]:
    first = network.t_min if t_min is None else real("t_min", t_min, 0)
    last = network.t_max if t_max is None else real("t_max", t_max, 0)
    if not network.t_min <= first <= last <= network.t_max:
        raise ValueError(
            f"t_min and t_max must be in order, and within the network's range [{network.t_min}, {network.t_max}], "
            f"but they are {first} and {last}"
        )
    return first, last


def _worst_measured(network: ScoreNetwork, density: Density, slabs: list[Slab]) -> tuple[Slab, float, float]:
    """Measure the error at the starts of some slabs. Give the worst slab, its time and its error, as a guide."""
    some = slabs[:: math.ceil(len(slabs) / _GUIDE_TIMES)]
    errors = score_error(network, density, [slab.start for slab in some], points=_GUIDE_POINTS).value
    worst = int(errors.argmax())
    if not math.isfinite(errors[worst]):
        raise ValueError(
            f"the network's error is {errors[worst]} at t = {some[worst].start:g}, so it has no bound"
        )
    return some[worst], some[worst].start, float(errors[worst])


def _with_batch(found: Found, prover: Prover, batch: tuple[Slab, ...], wish: Wish, most_cells: int) -> Found:
    """Prove some more slabs, on several threads."""
    results: list[Found | None] = [None] * len(batch)

    def work(part: slice) -> None:
        results[part] = [
            prover.on_slab(slab, wish, found.lower, most_cells - found.cells) for slab in batch[part]
        ]

    for_chunks(work, len(batch), chunk=1)
    total = found
    for result in results:
        if result is None:
            raise _too_many(most_cells)
        total = total.joined(result)
    return total


def _rounding(network: ScoreNetwork, prover: Prover, slabs: list[Slab], aim: float) -> float:
    """Bound the weighted L2(p_t) norm of the rounding: on the bulk, from there to the horizon, and beyond."""
    target = prover.target
    distance, beyond = prover.horizon
    (anywhere,) = float64_rounding(network, [-distance, slabs[0].start], [distance, slabs[-1].end]).tolist()
    with working_precision(LEAST_BITS):
        weights = {slab: target.weight(target.clock.span(*slab, PATCH_ORDER)).magnitude() for slab in slabs}

    # The rounding may be largest where the weight is least. So slabs share a bound only if their weights are alike.
    largest = 0.0
    for _, alike in groupby(slabs, lambda slab: math.floor(math.log(weights[slab], _WEIGHT_RATIO))):
        bulks = {slab: prover.bulk(slab, aim) for slab in alike}
        corners = [(x, t) for slab, bulk in bulks.items() for t in slab for x in np.ravel(bulk.intervals)]
        (on_bulk,) = float64_rounding(network, np.min(corners, axis=0), np.max(corners, axis=0)).tolist()
        with working_precision(LEAST_BITS):
            for slab, bulk in bulks.items():
                norm = on_bulk + anywhere * bulk.mass.sqrt() + beyond
                largest = max(largest, above(weights[slab] * norm))
    return largest


def _too_many(most_cells: int) -> TooCostly:
    return TooCostly(
        f"the proof would need over {most_cells:.1e} cells; "
        "give a larger goal or a shorter range of times, or measure with score_error"
    )
