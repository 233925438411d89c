"""Lemma B.1: the networks from t to m_t and to sigma_t, which every diffused B-spline reads.

Write I(s, t) for the integral of beta over [s, t]. Time is clipped to [0, A], past which m_t is negligible, and is
covered by overlapping pieces (see `b1_pieces`). The piece that starts at s computes

    phi_s(t) = m_s exp(-I(s, t)),

with one Taylor polynomial for I and one for exp. Switches join the pieces into phi_m, which spends eps thus:

    the tail, that is, the times past A                        1/4
    I(s, t): 1/10 for its remainder, 1/10 for its monomials    1/5
    exp: half for its remainder, half for its monomials        1/4
    the products with the switches                             1/4

Then phi_sigma = sqrt(1 - m_t^2), with half of eps for m_t^2 and half for the root. That formula belongs to the paper's
process, which these literal networks keep.
"""

import math
from functools import partial

import gmpy2
from gmpy2 import mpq

from ..diffusion.schedule import Schedule
from ..diffusion.times import ScheduleLike
from ..lemmas.construction import Constants, literal
from ..lemmas.diffused.b1_scales import MeanScale, NoiseScale
from ..lemmas.lemma import builds
from ..network import graph
from ..network.core import Network
from ..network.graph import Node, log2
from ..network.naming import Block
from ..network.sharing import shared
from .b1_pieces import blend, time_pieces
from .b1_square_root import phi_sqrt
from .constants import ample_bits, ceil_log2, irrational, round_up
from .f4_clip import phi_clip
from .f6_product import phi_polynomial
from .f10_gaussian import exponential_terms

_TAIL_SHARE = mpq(1, 4)
_INTEGRAL_REMAINDER_SHARE = mpq(1, 10)
_INTEGRAL_MONOMIALS_SHARE = mpq(1, 10)
_EXPONENTIAL_SHARE = mpq(1, 4)
_SWITCHES_SHARE = mpq(1, 4)

_TAIL_MARGIN = 1.001  # A is found in float64, so it is sought a little further out.

# These two are choices. They keep the series of exp from being cut very short where m_s or the piece is tiny.
_LARGEST_EXPONENTIAL_ERROR = mpq(1, 8)
_LEAST_EXPONENTIAL_REACH = mpq(1, 4)


@builds("paper", MeanScale)
def mean_scale(eps: float, schedule: ScheduleLike = None, constants: Constants = "least") -> Network:
    """Build m_t = exp(-integral of beta), to within eps for every t in [0, schedule.t_max] (Lemma B.1).

    Size: L = O(log^2 1/eps), W = O(log^3 1/eps), S = O(log^4 1/eps), as at the end of the proof. B is 2^k for
    Taylor order k, not the printed O(log 1/eps).

    Parameters
    ----------
    eps
        The bound on the error, in (0, 1/2).
    schedule
        A `Schedule` that meets Assumption 2.5, "ddpm", or beta as a number or a formula in t. The default is beta = 1.
    constants
        "least" for the least orders that the error bounds allow, or "printed" for the proof's own.

    Returns
    -------
    Network
        With the input t and one output.

    Raises
    ------
    ValueError
        If eps is outside its range, or the schedule or ``constants`` is invalid.
    TypeError
        If the schedule is neither a `Schedule`, a number nor text.
    TooCostly
        If the schedule needs more than 20,000 pieces of time.

    Examples
    --------
    >>> mean_scale(1e-4)([[1.0]]).round(3)
    array([[0.368]])
    """
    lemma = MeanScale(eps, schedule, construction=literal(constants))
    phi = phi_m(lemma.schedule, origin=mpq(0), t_max=lemma.t_max, eps=mpq(lemma.eps), printed=lemma.printed)
    return lemma.network(phi)


@builds("paper", NoiseScale)
def noise_scale(eps: float, schedule: ScheduleLike = None, constants: Constants = "least") -> Network:
    """Build sigma_t = sqrt(1 - m_t^2), to within eps for every t in [eps, schedule.t_max] (Lemma B.1).

    Its size has the orders of `mean_scale`.

    Parameters
    ----------
    eps
        The bound on the error, in (0, 1/2). It is also the first time at which the bound holds.
    schedule
        A `Schedule` that meets Assumption 2.5, "ddpm", or beta as a number or a formula in t. The default is beta = 1.
    constants
        "least" for the least orders that the error bounds allow, or "printed" for the proof's own.

    Returns
    -------
    Network
        With the input t and one output.

    Raises
    ------
    ValueError
        If eps is outside its range, the schedule ends by t = eps, or the schedule or ``constants`` is invalid.
    TypeError
        If the schedule is neither a `Schedule`, a number nor text.
    TooCostly
        If the schedule needs more than 20,000 pieces of time.

    Examples
    --------
    >>> noise_scale(1e-3)([[1.0]]).round(2)
    array([[0.93]])
    """
    lemma = NoiseScale(eps, schedule, construction=literal(constants))
    phi = phi_sigma(
        lemma.schedule,
        origin=mpq(0),
        t_min=lemma.t_min,
        t_max=lemma.t_max,
        eps=mpq(lemma.eps),
        printed=lemma.printed,
    )
    return lemma.network(phi)


def phi_m(schedule: Schedule, *, origin: mpq, t_max: float, eps: mpq, printed: bool, power: int = 1) -> Node:
    """Build ``m^power = exp(-power I(origin, t))``, to within eps for t in [origin, t_max]."""
    tail_level = -log2(_TAIL_SHARE * eps) * math.log(2) / power
    A = _last_time(schedule, origin, t_max, tail_level, printed)
    knots, orders = time_pieces(schedule, origin, A, _INTEGRAL_REMAINDER_SHARE * eps / power, printed)
    starts = knots[: len(orders)]
    spans = [min(knots[i + 2], A) - s for i, s in enumerate(starts)]
    reaches = [_largest_exponent(schedule, s, span, power) for s, span in zip(starts, spans, strict=True)]

    bits = ample_bits(eps)
    up_to_origin = schedule.exact_integral(origin, bits)
    pieces = []
    for s, span, order, reach in zip(starts, spans, orders, reaches, strict=True):
        t_minus_s = graph.linear((1,), bias=-s)
        series = [power * coefficient for coefficient in _integral_series(schedule, s, span, order, bits)]
        polynomial = phi_polynomial(series, round_up(span), _INTEGRAL_MONOMIALS_SHARE * eps, printed)
        exponent = Block("integral", polynomial, lemma="B.1")

        log_m_s = -power * (schedule.exact_integral(s, bits) - up_to_origin)
        m_s = irrational(partial(gmpy2.exp, log_m_s), eps)
        if printed:  # One network serves all pieces.
            exponential = phi_exp(max(reaches), _EXPONENTIAL_SHARE * eps, printed)
        else:  # Its error is multiplied by m_s, so later pieces can be coarser.
            error = min(_EXPONENTIAL_SHARE * eps / m_s, _LARGEST_EXPONENTIAL_ERROR)
            exponential = phi_exp(reach, error, printed)
        phi_s = graph.chain(t_minus_s, exponent, exponential, graph.linear((m_s,)))
        pieces.append(Block("phi_s", phi_s, lemma="B.1"))
    joined = graph.chain(phi_clip(origin, A), blend(knots, pieces, _SWITCHES_SHARE * eps, printed))
    return Block("phi_m", joined, lemma="B.1", pieces=len(pieces), power=power)


def phi_sigma(
    schedule: Schedule, *, origin: mpq, t_min: float, t_max: float, eps: mpq, printed: bool
) -> Node:
    """Build ``sigma = sqrt(1 - m^2)`` of a diffusion from the origin, to within eps for t in [t_min, t_max]."""
    # With z <= 2 I(origin, t_min), sigma^2 >= 1 - exp(-z) >= z / (1 + z) >= 2^-octaves.
    beta_min, _ = schedule.bounds(origin, mpq(t_min))
    z = 2 * (mpq(t_min) - origin) * beta_min
    octaves = ceil_log2(1 + 1 / z)

    # An error e in sigma^2 costs at most sqrt(e), which is the proof's bound. It also costs at most e / sigma.
    half = eps / 2
    variance_error = half**2
    if not printed:
        sigma_lo = mpq(1, 2 ** math.ceil(octaves / 2))
        variance_error = max(variance_error, half * sigma_lo)

    m_squared = phi_m(schedule, origin=origin, t_max=t_max, eps=variance_error, printed=printed, power=2)
    one_minus = graph.linear((-1,), bias=1)
    return Block(
        "phi_sigma", graph.chain(m_squared, one_minus, phi_sqrt(octaves, half, printed)), lemma="B.1"
    )


def _last_time(schedule: Schedule, origin: mpq, t_max: float, level: float, printed: bool) -> mpq:
    """Find the proof's A: a time by which I(origin, t) has reached the level, or t_max if that comes first."""
    target = float(schedule.integral(float(origin))) + level * _TAIL_MARGIN
    if t_max < math.inf and float(schedule.integral(t_max)) <= target:
        return mpq(t_max)
    A = mpq(schedule.time_at(target))
    if printed:  # The proof knows only beta's least value.
        beta_min, _ = schedule.bounds(origin, A)
        A = origin + mpq(level) / beta_min
    return A if t_max > A else mpq(t_max)


def _largest_exponent(schedule: Schedule, s: mpq, span: mpq, power: int) -> mpq:
    """Bound ``power I(s, t)`` on the piece [s, s + span]."""
    _, beta_max = schedule.bounds(s, s + span)
    return round_up(power * span * beta_max)


def _integral_series(schedule: Schedule, s: mpq, span: mpq, order: int, bits: int) -> list[mpq]:
    """List the coefficients of I(s, t) in powers of t - s, by integrating ``order`` terms of beta's series."""
    # A coefficient's rounding is multiplied by a power of the span.
    bits_lost = order * max(0, ceil_log2(span))
    beta_series = schedule.taylor(s, order, bits + bits_lost)
    return [mpq(0)] + [coefficient / (i + 1) for i, coefficient in enumerate(beta_series)]


@shared
def phi_exp(reach: mpq, eps: mpq, printed: bool) -> Node:
    """Build exp(-z) on [0, reach] as the sum of ``(-z)^i / i!``, to within eps."""
    n_terms = exponential_terms(max(reach, _LEAST_EXPONENTIAL_REACH), eps / 2)
    coefficients = [mpq(1), mpq(-1)]  # A polynomial needs at least one monomial.
    for i in range(2, n_terms):
        coefficients.append(coefficients[-1] / -i)
    return Block("exp", phi_polynomial(coefficients, reach, eps / 2, printed), lemma="B.1")
