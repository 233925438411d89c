"""Lemma B.3: a tensor-product B-spline under the diffusion, from the inputs (x, t).

The B-spline, the cube and the normal density are all products over the axes. So if `shared` gives the two integrals
(e1_a, e2_a) along each axis a, then

    E1 = prod_a e1_a,    and entry i of E2 is the same product with e2_i in place of e1_i.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...diffusion.times import ScheduleLike
from ...lemmas.construction import Construction
from ...lemmas.diffused.b3_diffused_bspline import DiffusedBSpline
from ...lemmas.lemma import builds
from ...network.core import Network
from ...scores.process import deviation_range
from ...splines.basis import cardinal
from ..algebra.arithmetic import multiply
from ..algebra.builder import ANYWHERE, Builder
from ..algebra.expression import Expression, stack
from ..algebra.piecewise_linear import clamp
from ..refusal import in_float64
from ..scores.clock import INVERSE_SCALE_BOUND, Clock
from ..scores.normalising import Normaliser
from ..scores.recurrence import Cut, Diffused, Knots, de_boor, deviations, following
from .shared import CLOCK_SHARE, Integrand, integrals

_SPARE_DEVIATIONS = 1  # Points are normalised this far past where both integrals are negligible, as a margin.


@builds("compact", DiffusedBSpline)
def diffused_bspline(
    k: int | Sequence[int],
    j: Sequence[int],
    l: int,
    C: float,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike = None,
) -> Network:
    """Approximate the integrals E1 of (31) and E2 of (32), each entry to within eps (Lemma B.3).

    E1 is the B-spline, cut to the cube and diffused to the time t. E2 is minus sigma_t times its gradient. These are
    the outputs of `bn.paper.diffused_bspline`.

    Parameters
    ----------
    k
        The level, from 0 to 60, or one for each axis.
    j
        The shift along each axis. Its length is the dimension d, which is at most 16.
    l
        The degree, from 0 to 64.
    C
        The bound on each |x_i|, which is positive.
    eps
        The error bound, in (0, 1/2).
    t_min, t_max
        The first and the last time, with 0 < t_min < t_max.
    schedule
        Any `Schedule`, its name, or beta as a formula in t or a number. The default is beta = 1.

    Returns
    -------
    Network
        With the d + 1 inputs (x, t). Its outputs are E1, and then the d entries of E2.

    Raises
    ------
    ValueError
        If a parameter is outside its range, k does not match j, or the schedule is not valid up to t_max.
    TooFine
        If float64 cannot honour eps. The message names the smallest that it can, if there is one.

    Examples
    --------
    >>> net = diffused_bspline(k=2, j=(0,), l=2, C=1, eps=1e-4, t_min=1e-3, t_max=1)
    >>> net([[0.3, 0.1]]).round(3)
    array([[ 0.225, -0.019]])
    """
    lemma = DiffusedBSpline(
        k=k,
        j=j,
        l=l,
        C=C,
        eps=eps,
        t_min=t_min,
        t_max=t_max,
        beta=schedule,
        construction=Construction.COMPACT,
    )
    return in_float64(lemma, partial(_network, lemma))


def _network(lemma: DiffusedBSpline, eps: float) -> Network:
    """Build the lemma's network for any eps."""
    d = lemma.d
    builder = Builder(*[ANYWHERE] * (d + 1), strict=False)  # `integrals` decides what is refused.
    x, t = builder.inputs[:-1], builder.inputs[-1]
    times = lemma.t_min, lemma.t_max
    r = deviation_range(lemma.schedule, *times)
    # An integral along one axis of the cube is at most 1 / m, and also at most 1 / sigma.
    axis_bound = INVERSE_SCALE_BOUND / r.least

    # The d axes share half of eps, and the d - 1 products the other half. Each error is multiplied by the factors
    # that come after it. A single axis needs no product, and has all of eps.
    axis_error = eps if d == 1 else eps / (2 * d * axis_bound ** (d - 1))
    unit_error = axis_error * r.least  # This is before the division by r.
    clock = Clock.from_time(t, lemma.schedule, *times, CLOCK_SHARE * unit_error)
    reach = 1 + deviations(clock.eps) + _SPARE_DEVIATIONS
    normaliser = Normaliser(t, lemma.schedule, *times, reach, clock.eps)
    normaliser.require_float64()
    y = normaliser.to_unit(x)
    axes = []
    for a in range(d):
        both = _along_axis(y[a], clock, lemma.k[a], lemma.j[a], lemma.l, unit_error)
        axes.append(normaliser.from_unit(both, clock.eps))

    # Entry [a, i] says which of axis a's two integrals is a factor of output i.
    choices = np.eye(d, d + 1, k=1, dtype=int)
    outputs = axes[0][choices[0]]
    for a in range(1, d):
        product_error = eps / (2 * (d - 1) * axis_bound ** (d - 1 - a))
        outputs = multiply(outputs.hold(), axes[a][choices[a]], product_error)
    return builder.network(outputs)


def _along_axis(x: Expression, clock: Clock, k: int, j: int, l: int, eps: float) -> Expression:
    """Build the two integrals of the B-spline N_l(2^k y - j), cut to [-1, 1]."""
    lo = max(j, -(2**k))
    hi = min(j + l + 1, 2**k)
    if lo >= hi:  # The B-spline lies outside the cube.
        return stack([x * 0, x * 0])
    knots = j + np.arange(l + 2)
    starts_inner_cell = (lo <= knots) & (knots < hi)

    def recurrence(at_knots: Knots, tau: Expression, error: float) -> Diffused:
        offset, cdf, pdf = at_knots
        after = following(len(knots))
        cells = Diffused(D=(cdf - cdf[after]) * starts_inner_cell, Q=(pdf - pdf[after]) * starts_inner_cell)
        cuts = [Cut(lo - j, 1, pdf[lo - j]), Cut(hi - j, -1, pdf[hi - j])]
        D, Q = de_boor(cells, offset, tau, cuts, l, error)
        return Diffused(D[0], Q[0])  # Only the B-spline that starts at the first knot is wanted.

    integrand = Integrand(
        level=k,
        f=lambda y: cardinal(y - j, l),
        degree=l,
        top=1,
        breaks=np.arange(lo, hi + 1.0),
        knots=knots.astype(float),
        recurrence=recurrence,
    )
    return clamp(integrals(integrand, x, clock, eps), -INVERSE_SCALE_BOUND, INVERSE_SCALE_BOUND)
