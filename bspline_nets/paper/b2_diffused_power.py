"""Lemma B.2: one truncated power under the Gaussian kernel. Lemma B.3 sums these into a diffused B-spline.

The network phi_dif,1 computes the integral (36) of ``(2^k y - j)^l N(x; m y, sigma^2)`` over ``lo <= 2^k y <= hi``.
The proof substitutes u = (x - m y) / sigma, and cuts the integral off at |u| = A. It then expands the power by the
binomial theorem, and the normal density into S Taylor terms c_s u^(2s). Each term is a power u^(n - 1), with
n = l' + 2 s + 1, and integrates in closed form. The result is (37):

    phi_dif,1 = the sum over l' <= l and s < S of  -(-1)^l binomial(l, l') 2^(k l') (c_s / n) f_7,

    f_1 = clip((x - m 2^-k hi) / sigma; -A, A)^n        f_4 = (j m - 2^k x)^(l - l')
    f_2 = clip((x - m 2^-k lo) / sigma; -A, A)^n        f_5 = sigma^l'
    f_3 = f_1 - f_2                                     f_6 = m^-(l + 1)
                                                        f_7 = f_3 f_4 f_5 f_6

The integrand of phi_dif,2 has the further factor u, which only adds 1 to n. `b2_budget` chooses A, S and the accuracy
of each sub-network. The printed (37) has several slips, which docs/explanations/departures.md lists.
"""

import math
from functools import cache, partial

from gmpy2 import mpq

from ..diffusion.times import ScheduleLike
from ..lemmas.construction import Constants, literal
from ..lemmas.diffused.b2_diffused_power import DiffusedPower
from ..lemmas.encoded import encoding
from ..lemmas.lemma import builds
from ..network import graph
from ..network.core import Network
from ..network.graph import Node, log2
from ..network.layer import Deferred, Number
from ..network.naming import Block
from ..network.sharing import shared
from .b2_budget import Budget
from .b2_formula import power_formula
from .constants import round_up
from .f4_clip import phi_clip
from .f6_product import phi_mult, phi_power
from .f7_reciprocal import phi_inverse_power, phi_rec
from .scale_bounds import LARGEST_SCALE, lower_bounds

# The inputs of `_series` are x - m 2^-k hi, x - m 2^-k lo, j m - 2^k x, sigma and m. Each factor of f_7 reads its own.
_SERIES_INPUTS = 5
_UPPER, _LOWER, _OFFSET, _SIGMA, _M = range(_SERIES_INPUTS)
_FACTOR_WIRING = [(_UPPER, _LOWER, _SIGMA), (_OFFSET,), (_SIGMA,), (_M,)]


@builds("paper", DiffusedPower)
def diffused_power(
    k: int,
    j: int,
    lo: float,
    hi: float,
    l: int,
    C: float,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike = None,
    constants: Constants = "least",
) -> Network:
    """Build integral (36) and its derivative's counterpart, from the inputs (x, sigma_t, m_t) (Lemma B.2).

    The first output is the integral of ``(2^k y - j)^l N(x; m y, sigma^2)`` over ``lo <= 2^k y <= hi``. The
    second has the further factor ``(x - m y) / sigma``. Both are bounded for all inputs.
    Size: L = O(log^4 1/eps), W = O(log^6 1/eps), S = O(log^8 1/eps).

    Parameters
    ----------
    k
        The level, from 0 to 60.
    j
        The knot at which the power vanishes, in units of 2^-k.
    lo, hi
        The limits of the integral in the same units, with ``j <= lo <= hi <= j + l + 1``.
    l
        The degree, from 0 to 64.
    C
        The bound holds for ``|x| <= C``.
    eps
        The bound on the error of each output, in (0, 1/2).
    t_min, t_max
        The bound holds for the sigma_t and m_t of these times and all between, with 0 < t_min < t_max.
    schedule
        A `Schedule` that meets Assumption 2.5, "ddpm", or beta as a number or a formula in t. The default is beta = 1.
    constants
        "least" for the least orders that the error bounds allow, or "printed" for the proof's own.

    Returns
    -------
    Network
        With the 3 inputs (x, sigma, m) and 2 outputs.

    Raises
    ------
    ValueError
        If an argument is outside its range, or the schedule is invalid or ends before t_max.
    TypeError
        If the schedule is neither a `Schedule`, a number nor text.
    TooCostly
        If the network would need too many Taylor terms or pieces, or if m at t_max is below exp(-700).

    Examples
    --------
    >>> net = diffused_power(k=2, j=0, lo=0, hi=3, l=2, C=1, eps=1e-3, t_min=0.01, t_max=1)
    >>> net([[0.3, math.sqrt(1 - math.exp(-0.2)), math.exp(-0.1)]]).round(2)
    array([[ 1.8 , -0.82]])
    """
    lemma = DiffusedPower(
        k=k,
        j=j,
        lo=lo,
        hi=hi,
        l=l,
        C=C,
        eps=eps,
        t_min=t_min,
        t_max=t_max,
        beta=schedule,
        construction=literal(constants),
    )
    # The arithmetic and the truncation each have half of eps.
    half = mpq(lemma.eps) / 2
    largest_power = (lemma.l + 1) ** lemma.l
    budget = Budget(
        k=lemma.k,
        l=lemma.l,
        C=mpq(lemma.C),
        reach=mpq(max(abs(lemma.j), abs(lemma.hi))) / 2**lemma.k,
        arithmetic=half,
        truncation=half / largest_power,
        least=lower_bounds(lemma.schedule, lemma.t_min, lemma.t_max),
        printed=lemma.printed,
    )
    phi_dif_1 = phi_dif(budget, lemma.j, lemma.lo, lemma.hi, derivative=0)
    phi_dif_2 = phi_dif(budget, lemma.j, lemma.lo, lemma.hi, derivative=1)
    network = lemma.network(graph.parallel([phi_dif_1, phi_dif_2]))
    return encoding(network, power_formula(budget, lemma.j, lemma.lo, lemma.hi))


def phi_dif(budget: Budget, j: int, lo: Number, hi: Number, derivative: int) -> Node:
    """Build phi_dif,1 on (x, sigma, m), or phi_dif,2 if ``derivative`` is 1.

    Only the first layer depends on j and the limits, so all B-splines of one level share the rest.
    """
    scale = 2**budget.k
    upper = graph.linear((1, -mpq(hi) / scale))  # x - m 2^-k hi
    lower = graph.linear((1, -mpq(lo) / scale))  # x - m 2^-k lo
    offset = graph.linear((-scale, j))  # j m - 2^k x
    keep = graph.identity(1, 1)
    x, sigma, m = range(3)
    first_layer = graph.parallel(
        [upper, lower, offset, keep, keep], wiring=[(x, m), (x, m), (x, m), (sigma,), (m,)], n_inputs=3
    )
    integral = graph.chain(first_layer, _series(budget, derivative))
    name = "phi_dif_2" if derivative else "phi_dif_1"
    return Block(name, integral, lemma="B.2", k=budget.k, j=j, l=budget.l, terms=len(budget.taylor))


@shared
def _series(budget: Budget, derivative: int) -> Node:
    """Build the sum (37) on the outputs of `phi_dif`'s first layer, and clip it."""
    l = budget.l
    S = len(budget.taylor)
    highest_n = l + 2 * S - 1 + derivative
    limit = _limit(budget)
    f_6 = _f_6(budget)
    f_3 = {n: _f_3(budget, limit, n) for n in range(1 + derivative, highest_n + 1)}
    multiplier = cache(partial(_multiplier_of_f_7, budget))
    log2_taylor = [log2(abs(c_s)) for c_s in budget.taylor]

    terms = []
    coefficients = []
    for l_prime in range(l + 1):
        f_4 = _shared_power("f_4", budget, l - l_prime, bound=budget.largest_offset)
        f_5 = _shared_power("f_5", budget, l_prime, bound=LARGEST_SCALE)
        factor = -((-1) ** l) * math.comb(l, l_prime) * 2 ** (budget.k * l_prime)
        for s, c_s in enumerate(budget.taylor):
            n = l_prime + 2 * s + 1 + derivative
            factors = graph.parallel([f_3[n], f_4, f_5, f_6], _FACTOR_WIRING, _SERIES_INPUTS)
            # As printed, one C serves all terms, so each takes the multiplier of the largest.
            multiply = multiplier(highest_n, 0) if budget.printed else multiplier(n, l_prime)
            f_7 = Block("f_7", graph.chain(factors, multiply), lemma="B.2", l_prime=l_prime, s=s)
            terms.append(f_7)
            coefficients.append(_coefficient(factor, c_s, log2_taylor[s], n))

    total = graph.deferred_sum(terms, coefficients)
    return graph.chain(total, phi_clip(-budget.largest_output, budget.largest_output))


@shared
def _limit(budget: Budget) -> Node:
    """Build a limit of integration in deviations, ``clip((x - m y) / sigma; -A, A)``, on (x - m y, sigma)."""
    sigma_lo = budget.least.sigma
    inverse_sigma = phi_rec(sigma_lo, LARGEST_SCALE, budget.inverse_sigma_error, budget.printed)
    factors = graph.side_by_side([graph.identity(1, 1), inverse_sigma])
    bounds = [budget.distance, round_up(1 / sigma_lo)]
    product = phi_mult(bounds, eps=budget.shared_error(mpq(1)), printed=budget.printed)
    return Block("limit", graph.chain(factors, product, phi_clip(-budget.A, budget.A)), lemma="B.2")


def _f_3(budget: Budget, limit: Node, n: int) -> Node:
    """Build f_1 - f_2 on (x - m 2^-k hi, x - m 2^-k lo, sigma). The two are one network on different inputs."""
    error = budget.term_error(bound=budget.A**n, products=n - 1)
    power = graph.chain(limit, phi_power(n, budget.A, error, budget.printed))
    f_1 = Block("f_1", power, lemma="B.2", n=n)
    f_2 = Block("f_2", power, lemma="B.2", n=n)
    upper, lower, sigma = range(3)
    both = graph.parallel([f_1, f_2], wiring=[(upper, sigma), (lower, sigma)], n_inputs=3)
    return Block("f_3", graph.chain(both, graph.linear((1, -1))), lemma="B.2", n=n)


def _shared_power(name: str, budget: Budget, n: int, bound: mpq) -> Node:
    """Build f_4 or f_5, the n-th power of an input whose magnitude is at most ``bound``."""
    return Block(name, phi_power(n, bound, budget.shared_error(bound**n), budget.printed), lemma="B.2", n=n)


def _f_6(budget: Budget) -> Node:
    """Build m^-(l + 1) by Corollary F.8."""
    error = budget.shared_error(budget.largest_f_6)
    n = budget.l + 1
    power = phi_inverse_power(budget.least.m, LARGEST_SCALE, power=n, eps=error, printed=budget.printed)
    return Block("f_6", power, lemma="B.2", n=n)


def _multiplier_of_f_7(budget: Budget, n: int, l_prime: int) -> Node:
    """Build the product of the four inputs (f_3, f_4, f_5, f_6), sized for one term."""
    largest_f_3 = round_up(2 * budget.A**n)
    largest_f_4 = budget.largest_offset ** (budget.l - l_prime)
    largest_f_5 = LARGEST_SCALE**budget.l
    bounds = [largest_f_3, largest_f_4, largest_f_5, budget.largest_f_6]
    error = budget.term_error(bound=math.prod(bounds), products=len(bounds) - 1)
    return phi_mult(bounds, error, budget.printed)


def _coefficient(factor: int, c_s: mpq, log2_c_s: float, n: int) -> Deferred:
    """Give the weight ``factor c_s / n`` of one term. It is deferred, since the printed ones are too long to store."""
    return Deferred(
        log2=log2_c_s + math.log2(abs(factor)) - math.log2(n),
        bits=-log2_c_s,
        value=partial(_scaled, c_s, factor, n),
    )


def _scaled(value: mpq, numerator: int, denominator: int) -> mpq:
    return value * numerator / denominator
