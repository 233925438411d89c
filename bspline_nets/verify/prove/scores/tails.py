"""Bound the error where p_t has next to no mass: in its gaps, and in its tails out to infinity.

Let ``|f|_q`` be the q-th root of the mean of ``|f|^q`` under p_t. On a set of mass P, Hoelder's inequality makes the
L2 norm of f at most ``|f|_16 P^(7/16)``. The true function is a conditional mean of ``a z + b y``, so its norms are at
most those of that sum. The network is bounded by its circuit up to a distant *horizon*. Past the horizon it grows at
most in proportion to |x|, and the mass there is so small that the crudest factor will do.

Use all this inside `working_precision`.
"""

import math
from typing import NamedTuple

from flint import arb

from ....costs import TooCostly
from ....network.core import Network
from ..targets.diffused import PredictionTarget
from ..targets.diffused.clock import Span
from ..targets.diffused.pieces import normal_tails
from ..targets.diffused.rounded import above, below

_HOLDER = 16
_FAR_BITS = 200  # All past the horizon adds about 2^-200 to a bound. More bits would move the horizon out.

# The patches reach 16 deviations of the noise. This leaves room for the way the mass moves within a slab.
_MOST_DEVIATIONS = 11


class Horizon(NamedTuple):
    """A distance from 0, and a bound on the L2(p_t) norm of the network's output on the x beyond it.

    The bound also covers the error of a float64 pass there, unless that overflows.
    """

    distance: float
    beyond: arb

    @classmethod
    def of(cls, network: Network, target: PredictionTarget, spans: list[Span], t_max: float) -> Horizon:
        """Find a horizon for the times of all these spans."""
        # A layer multiplies the largest of 1 and its inputs by at most (W + 1) B. The 2 covers any rounding.
        L, W, _, B = network.size
        growth = 2 * (2 * (W + 1) * arb(B).max(1)) ** L * arb(t_max).max(1)

        # Markov's inequality: if X >= 2 |x|_q, then the mean of x^2 over |x| > X is at most X^2 / 2^q.
        q = 2 * (math.ceil(above(growth.log_base(2))) + _FAR_BITS)
        m = max(span.m.magnitude() for span in spans)
        sigma = max(span.sigma.magnitude() for span in spans)
        distance = above(2 * (m * target.law.norm(q) + sigma * arb(q).sqrt()))
        return cls(distance, growth * max(distance, 1) / arb(2) ** (q // 2))


class Bulk(NamedTuple):
    """Disjoint intervals of x, in order, that hold nearly all of p_t on a span of time.

    ``mass`` bounds what is on the rest of the line, and ``outside`` bounds the error's L2(p_t) norm there.
    """

    intervals: list[tuple[float, float]]
    mass: arb
    outside: float

    @classmethod
    def of(
        cls, target: PredictionTarget, span: Span, horizon: Horizon, largest_output: float, allowed: float
    ) -> Bulk:
        """Leave about so much error outside. ``largest_output`` bounds the network up to the horizon."""
        weight = arb(target.weight(span).magnitude())
        of_noise, of_data = (factor.magnitude() for factor in target.factors(span))
        true_norm = of_noise * arb(_HOLDER).sqrt() + of_data * target.law.norm(_HOLDER)
        power = 1 / arb(2) - 1 / arb(_HOLDER)

        # The data's bulk and the noise may each leave out half of this mass.
        half = arb(allowed) / 2
        negligible = (half / (half + weight * largest_output)) ** 2
        negligible = negligible.min((half / (half + true_norm)) ** (1 / power)).min(arb(2) ** -10)
        deviations = (-2 * (negligible / 2).log()).sqrt().upper()
        if not deviations < _MOST_DEVIATIONS:
            raise TooCostly(
                f"the network's output could only be bounded by {largest_output:.3g}, which is too large beside the "
                "error that is to be proved; give a larger goal, or measure with score_error"
            )
        of_law, mass = target.law.bulk(below(negligible / 2))
        mass += normal_tails(deviations) + arb(2) ** -_FAR_BITS  # The last term is for x past the horizon.

        reach = deviations * span.sigma_range.high
        scales = (span.m_range.low, span.m_range.high)
        intervals = []
        for ends in _merged(of_law):
            moved = [m * end for m in scales for end in ends]
            lo = max(min(below(end - reach) for end in moved), -horizon.distance)
            hi = min(max(above(end + reach) for end in moved), horizon.distance)
            intervals.append((lo, hi))
        of_network = weight * (largest_output * mass.sqrt() + horizon.beyond)
        return cls(_merged(intervals), mass, above(of_network + true_norm * mass**power))


def _merged(intervals: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for lo, hi in sorted(intervals):
        if merged and lo <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], hi))
        else:
            merged.append((lo, hi))
    return merged
