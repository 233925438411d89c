"""Evaluate a spline of many terms at a cost that does not grow with the noise.

With much noise, a window holds most of the terms. But noise can be added in two parts: a *blur* first, and the rest
after it. The blurred spline is smooth, so the trapezoidal rule on a grid about as fine as the blur adds the rest
without loss. That rule is a mixture of normal laws at the grid's nodes, with positive weights, and a window holds about
40 of them along each axis.

A *rung* is such a grid, and the ladder has one for each blur of a geometric sequence. A point takes the rung with the
most blur that is at most half of its noise's variance. The rare point that a rung cannot serve gets the spline's terms.
"""

import math
from functools import cached_property

import numpy as np

from ..basis import Ruler, grid_points
from ..placement import Placement
from .kernel import evaluate, evaluate_some
from .requests import Answer, Request
from .tables import tables_of_points
from .terms import Block, Terms

_RATIO = math.sqrt(2)  # of one blur to the one before, so that the rest of the noise is at least the blur
# The two parts' Gaussians multiply to one whose deviation is at least blur / sqrt(2). With 1.3 nodes in that, the
# trapezoidal rule misses 2 exp(-2 pi^2 1.3^2) = 6e-15 of it.
_SPACING = 1 / math.sqrt(2) / 1.3  # in blurs
# A grid runs so many blurs past the box, and its values leave out the terms that are farther than that from a node. So
# it serves a point wherever a window of this radius would do, which is up to about 8 deviations from the mass.
_MARGIN = 11.5
_MOST_REACH = _MARGIN**2

# The rest are choices, which affect only the speed and the memory.
_MOST_AXES = 2  # in three dimensions, building the rungs takes longer than most uses of them
# In one and in two dimensions. Up to these, all terms cost no more than a rung's window.
_FEWEST_TERMS = 20, 400
# The finest rung has at most so many nodes for each term along an axis. Past a number that is built in a moment, it has
# at most so many for each term in all.
_NODES_ALONG_AN_AXIS = 11
_QUICK_NODES = 2**17
_NODES_A_TERM = 4
_MOST_NODES = 2**21
_FIRST_BLUR = 0.4  # of the finest cell; with less noise, a window holds few terms
_LAST_BLUR = 1 / 2  # of the box's longest side; the margin makes up most of that rung


class Ladder:
    """A spline's terms, and its rungs, which are built when a point first needs one.

    Which of the two serves a point depends on that point and its time alone. So a result can be repeated exactly.
    """

    def __init__(self, terms: Terms, term_count: int) -> None:
        self.terms = terms
        self.blurs = _blurs(terms, term_count)

    def __call__(self, request: Request) -> Answer:
        """Answer a request."""
        if not len(self.blurs):
            return evaluate(self.terms, request)
        with np.errstate(divide="ignore", over="ignore"):
            taus = request.sigma / request.m
        rungs = np.searchsorted(_RATIO * self.blurs, taus, "right") - 1
        return self._on_rungs(request, taus, rungs) if (rungs >= 0).any() else evaluate(self.terms, request)

    def _on_rungs(self, request: Request, taus: np.ndarray, rungs: np.ndarray) -> Answer:
        """Answer a request, given the noise and the rung of each of its times. The rung -1 stands for none."""
        n = len(request.x)
        answer = Answer.empty(request)
        blurs = self.blurs[rungs] * (rungs >= 0)
        blur_in_noise = blurs / np.maximum(taus, self.blurs[0])  # the maximum only keeps 0 / 0 away
        rest = request._replace(sigma=request.sigma * np.sqrt(1 - blur_in_noise**2))
        rungs = np.broadcast_to(rungs, n)
        on_rungs = np.flatnonzero(rungs >= 0)
        settled = evaluate_some(self._rungs, rest, answer, on_rungs, rungs[on_rungs], _MOST_REACH)

        # A rung's x0 is the mean of the blurred y. Tweedie's formula takes the blur away.
        share = (request.m * blurs**2)[:, None]
        with np.errstate(all="ignore"):  # the points that are left hold no numbers yet
            answer.x0[:] += share * answer.score
            if len(request.v):
                answer.x0_slope[:] += share * answer.score_slope

        if np.count_nonzero(settled) < n:
            is_left = np.ones(n, bool)
            is_left[on_rungs] = ~settled
            evaluate_some(self.terms, request, answer, np.flatnonzero(is_left))
        return answer

    @cached_property
    def _rungs(self) -> Terms:
        """Build the first rung from the spline, and each other from the one before. Each is a patch of the result."""
        placement = _widened(self.terms.factors.placement, _MARGIN * self.blurs[-1])
        blocks = []
        source = self.terms
        source_blur = 0.0
        for blur in self.blurs.tolist():
            added_noise = blur * math.sqrt(1 - (source_blur / blur) ** 2)
            blocks.append(_rung(source, added_noise, blur, self.terms.factors.placement))
            source = Terms.pack(blocks[-1:], tables_of_points(), placement, self.terms.peak)
            source_blur = blur
        return Terms.pack(blocks, tables_of_points(), placement, self.terms.peak)


def _blurs(terms: Terms, term_count: int) -> np.ndarray:
    """Choose the blurs, in the user's units. There are none if a ladder would not pay."""
    placement = terms.factors.placement
    d = len(placement.unit)
    if d > _MOST_AXES or term_count <= _FEWEST_TERMS[d - 1]:
        return np.empty(0)
    sides = placement.hi - placement.lo
    finest_cell = np.min(placement.unit / terms.factors.scale.reshape(-1, d).max(axis=0))
    most_nodes = min(
        _NODES_ALONG_AN_AXIS**d * term_count, _QUICK_NODES + _NODES_A_TERM * term_count, _MOST_NODES
    )

    blurs = [_LAST_BLUR * sides.max()]
    while True:
        blur = blurs[-1] / _RATIO
        nodes = np.prod((sides / blur + 2 * _MARGIN) / _SPACING)
        if blur < _FIRST_BLUR * finest_cell or nodes > most_nodes:
            return np.array(blurs[::-1])
        blurs.append(blur)


def _widened(placement: Placement, margin: float) -> Placement:
    """Move each face outwards by twice the margin, so that every node is well inside."""
    return placement._replace(
        lo=placement.lo - 2 * margin,
        hi=placement.hi + 2 * margin,
        own_lo=placement.own_lo - 2 * margin / placement.unit,
        own_hi=placement.own_hi + 2 * margin / placement.unit,
    )


def _rung(source: Terms, added_noise: float, blur: float, placement: Placement) -> Block:
    """Evaluate the blurred spline at a rung's nodes, in the spline's own units."""
    spacing = _SPACING * blur
    rulers = []
    for unit, lo, hi in zip(placement.unit, placement.own_lo, placement.own_hi, strict=True):
        scale = unit / spacing
        first = math.floor(lo * scale - _MARGIN / _SPACING)
        end = math.ceil(hi * scale + _MARGIN / _SPACING) + 1
        rulers.append(Ruler(scale, first, end, np.arange(first, end)))

    # The nodes are measured from the origin. Adding a far one would round them, and the rule needs an even grid.
    nodes = grid_points([ruler.shifts * spacing for ruler in rulers])
    request = Request.with_noise(nodes, added_noise)
    answer = Answer.empty(request)
    evaluate_some(_at_origin(source), request, answer, np.arange(len(nodes)), most_reach=_MOST_REACH)

    return Block.whole(rulers, np.exp(answer.log_p + np.log(placement.unit).sum()))


def _at_origin(terms: Terms) -> Terms:
    """Move a spline, so that its own origin is the user's."""
    old = terms.factors.placement
    new = old._replace(origin=np.zeros_like(old.origin), lo=old.unit * old.own_lo, hi=old.unit * old.own_hi)
    return terms._replace(factors=terms.factors._replace(placement=new))
