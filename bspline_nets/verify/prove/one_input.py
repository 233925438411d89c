"""Prove an enclosure of a one-input network's largest error.

The network's linear pieces are known exactly. On each, the error is bounded from its values at the two ends and from
the target's curvature, both in ball arithmetic. The piece with the largest bound is halved, until that bound is close
to an error that some point is known to have.
"""

import heapq
import math
from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

import sympy
from flint import arb
from gmpy2 import mpq

from ...costs import TooCostly
from ...formulas import enclosures
from ...formulas.balls import to_ball, working_precision
from ...network.core import Network
from ...network.tracing import trace
from .enclosure import Enclosure, undefined
from .pieces import MOST_PIECES_IN_ALL, Polyline, follow

GAP = 1.002  # the ratio of upper to lower at which the search stops
_NEGLIGIBLE = 1e-30  # it also stops at this upper bound, since an error of 0 has no ratio
_OUTWARDS = 1 + 2.0**-48  # covers the rounding of the few float64 operations on bounds

_BITS = 256
_NARROWEST = mpq(1, 2**230)  # A piece that is this share of its place is near what those bits resolve.

# The search may halve this many pieces, and so many more for each that the network has.
_MOST_SPLITS = 200_000
_SPLITS_PER_PIECE = 4

# Pieces that share a first bound on the target's curvature, as most of them are never looked at again.
_BLOCK = 16


def exact_enclosure(
    network: Network,
    formulas: Sequence[sympy.Expr],
    lo: float,
    hi: float,
    most_pieces: int = MOST_PIECES_IN_ALL,
) -> Enclosure:
    """Enclose the largest error of all outputs on [lo, hi], or raise `TooCostly` if they have too many pieces."""
    ends = mpq(lo), mpq(hi)
    lines = follow(trace(network.graph), *ends, most_pieces)
    with working_precision(_BITS, terms=3):  # the value and two derivatives
        found = [_Search(formula, *ends).run(line) for formula, line in zip(formulas, lines, strict=True)]
    worst = max(found, key=lambda own: own.lower)
    return worst._replace(upper=max(own.upper for own in found), pieces=sum(own.pieces for own in found))


class _Point(NamedTuple):
    """The network is y at x, and its signed error there lies in [-below, above]."""

    x: mpq
    y: mpq
    above: float
    below: float


class _Curvature(NamedTuple):
    """The target's second derivative lies in [-concave, convex]."""

    convex: float
    concave: float


class _Piece(NamedTuple):
    """An entry of the heap, which pops the least: the largest bound, and among equal ones the least rank."""

    negated_bound: float
    rank: int
    left: _Point
    right: _Point


class _Search:
    """Branch and bound over the pieces. ``_lower`` is the largest error that is certain so far, at x = ``_at``."""

    def __init__(self, target: sympy.Expr, lo: mpq, hi: mpq) -> None:
        self._target = target
        self._lo, self._hi = lo, hi
        self._lower = 0.0
        self._at = float(lo)
        self._ranks = count()

    def run(self, line: Polyline) -> Enclosure:
        points = list(map(self._point, *line.vertices(self._lo, self._hi), strict=True))
        heap = self._first_pieces(points)
        for _ in range(_MOST_SPLITS + _SPLITS_PER_PIECE * len(points)):
            worst = heapq.heappop(heap)
            upper = -worst.negated_bound
            is_stuck = not self._can_halve(worst)  # That happens at a pole, and can at a jump.
            if is_stuck and math.isinf(upper):
                raise undefined([float(worst.left.x)], "near")
            if is_stuck or upper <= max(GAP * self._lower, _NEGLIGIBLE):
                return Enclosure(self._lower, upper, (self._at,), pieces=len(points) - 1)
            for half in self._halves(worst.left, worst.right):
                heapq.heappush(heap, half)
        raise TooCostly(
            f"the enclosure is still [{self._lower:.3g}, {-heap[0].negated_bound:.3g}] after {_MOST_SPLITS:,} "
            "halvings; certify a shorter interval"
        )

    def _first_pieces(self, points: list[_Point]) -> list[_Piece]:
        heap = []
        for first in range(0, len(points) - 1, _BLOCK):
            block = points[first : first + _BLOCK + 1]
            curvature = self._curvature(block[0].x, block[-1].x)
            for left, right in pairwise(block):
                heap.append(_Piece(-self._bound(left, right, curvature), next(self._ranks), left, right))
        heapq.heapify(heap)
        return heap

    def _can_halve(self, piece: _Piece) -> bool:
        scale = max(abs(piece.left.x), min(self._hi - self._lo, 1))
        return piece.right.x - piece.left.x >= _NARROWEST * scale

    def _halves(self, left: _Point, right: _Point) -> list[_Piece]:
        middle = self._point((left.x + right.x) / 2, (left.y + right.y) / 2)
        halves = []
        for a, b in pairwise([left, middle, right]):
            bound = self._bound(a, b, self._curvature(a.x, b.x))
            # Among infinite bounds the newest comes first, so that a pole is soon reached.
            halves.append(_Piece(-bound, -next(self._ranks), a, b))
        return halves

    def _point(self, x: mpq, y: mpq) -> _Point:
        """Enclose the error at one point, and raise the lower bound if it is the largest so far."""
        error = to_ball(y) - self._value(x)
        if not error.is_finite():
            raise undefined([float(x)], "at")
        above, below = float(error.upper()), -float(error.lower())
        certain = -min(above, below) / _OUTWARDS  # the enclosure's distance from 0
        if certain > self._lower:
            self._lower = certain
            self._at = float(x)
        return _Point(x, y, above, below)

    def _bound(self, left: _Point, right: _Point, curvature: _Curvature | None) -> float:
        """Bound the error between two points of one linear piece."""
        if curvature is None:  # then only the two ranges can be compared
            values = enclosures.values(self._target, to_ball(left.x), to_ball(right.x))
            error = _ball(left.y, right.y) - values
            return float(error.abs_upper()) * _OUTWARDS if error.is_finite() else math.inf

        # A function leaves its chord by at most h^2 / 8 times its second derivative. A convex target sags below it.
        h = float(right.x - left.x)
        above = _rounded_up(max(left.above, right.above)) + curvature.convex * h / 8 * h * _OUTWARDS
        below = _rounded_up(max(left.below, right.below)) + curvature.concave * h / 8 * h * _OUTWARDS
        return max(above, below) * _OUTWARDS

    def _value(self, x: mpq) -> arb:
        point = to_ball(x)
        # This is quick, but works only where the target is smooth.
        expansion = enclosures.taylor_series(self._target, point)
        return enclosures.values(self._target, point, point) if expansion is None else expansion[0]

    def _curvature(self, lo: mpq, hi: mpq) -> _Curvature | None:
        """Bound the second derivative on [lo, hi], or return None if it may not exist or has no finite bound."""
        expansion = enclosures.taylor_series(self._target, _ball(lo, hi))
        if expansion is None:
            return None
        second = 2 * expansion[2]
        curvature = _Curvature(convex=max(float(second.upper()), 0), concave=max(-float(second.lower()), 0))
        return None if math.inf in curvature else curvature


def _rounded_up(value: float) -> float:
    return value + abs(value) * (_OUTWARDS - 1)


def _ball(a: mpq, b: mpq) -> arb:
    return to_ball(a).union(to_ball(b))
