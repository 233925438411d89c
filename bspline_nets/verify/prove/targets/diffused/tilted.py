"""The diffusion on a box that is about as wide as the noise, from the posterior at the box's centre.

Write ``y = y_0 + h v``, and ``w = (x - m y_0) / sigma``. Then the kernel is its largest value times

    exp(-w^2 / 2) * exp(alpha v - beta v^2),    where alpha = w h m / sigma and beta = (h m / sigma)^2 / 2.

Across the box, alpha and beta change a little. That *tilts* the posterior of v by the factor exp(A v - B v^2), where A
and B are the changes. The Taylor series of this factor turns the posterior's moments into a polynomial in A and B.
So the remainders are relative to p, even far in its tails, and nothing is divided by m.
"""

import math
from functools import cache

import numpy as np
from flint import arb, fmpq

from ..models import BoxModel
from .clock import Span
from .integrals import Integrals, Line, bell, window
from .laws import Block, Law
from .posterior import LARGEST_TILT, MOST_BLOCKS, MOST_POWERS, Posterior, on_grid
from .rounded import UNDERFLOW, exp_above

# Further out the kernel is under 1e-55 of its largest value, and the law is bounded wholesale.
_DEVIATIONS = 16
# The half-width h is at most this many times sigma / m. Wider blocks lose digits in the tails.
_WIDEST_BLOCK = 0.7
_WIDEST_BOX = 1.0  # If x changes alpha by more, the series is useless, and is not worth its time.
_HOLDER = 16  # The law's part that is left out has its first moment bounded through this one.
_MOST_ORDER = (MOST_POWERS - 5) // 2  # The remainder of order n needs the moments up to 2 n + 4.

# The first covers 256 roundings in a sum of products, relative to the sum of their sizes. A sum has at most 66 terms.
# The second covers the roundings in a bound, which is made of sums, products and roots of positive numbers.
_ROUNDING = 2.0**-45
_OUTWARDS = 1 + 2.0**-30


def tilted(law: Law, x: BoxModel, span: Span) -> Integrals | None:
    """Expand the integrals on the box of x and the span. Return None if it is too wide, or too far from the law."""
    if not (span.over_tau.is_bounded and span.over_sigma.is_bounded):
        return None
    widest = min(_WIDEST_BLOCK / span.over_tau.magnitude(), float(law.hi - law.lo))
    level = math.frexp(widest)[1] - 1
    first, blocks = _blocks_in_window(law, x, span, level)
    if not blocks:
        return None

    # The posterior at the centre is first taken about the middle of the first block.
    h = fmpq(2) ** level
    signal = span.over_tau * h
    beta = signal * signal * 0.5
    in_noise = x * span.over_sigma
    if abs(in_noise.coefficients[1]) * signal.magnitude() > _WIDEST_BOX:
        return None
    centre_alpha = (
        in_noise.coefficients[0] - signal.coefficients[0] * (2 * first + 1)
    ) * signal.coefficients[0]
    if not (abs(centre_alpha) < LARGEST_TILT and beta.magnitude() < 1):
        return None
    alpha_0 = on_grid(centre_alpha)
    beta_0 = on_grid(beta.coefficients[0])
    order = min(x.terms.order, _MOST_ORDER)
    posterior = Posterior.of(blocks, alpha_0, beta_0, powers=2 * order + 5)

    # Moving the origin of v to the pivot changes alpha, and takes a constant out of the exponent.
    pivot = arb(posterior.pivot)
    y_0 = (2 * first + 1 + pivot) * h
    w = in_noise - span.over_tau * y_0
    log_scale = posterior.scale.log() - pivot * (alpha_0 - beta_0 * pivot)
    zeroth, mean_v = _tilted_moments(
        posterior, w * signal - (alpha_0 - 2 * beta_0 * pivot), beta - beta_0, order
    )

    # What lies outside the blocks has this much weight, where the kernel's largest value counts as 1.
    outside = bell(_DEVIATIONS) + law.lost
    outside_v = outside / outside.root(_HOLDER) * (abs(y_0) + law.norm(_HOLDER)) / h
    least_factor = log_scale.exp() * bell(arb(w.magnitude()))
    return Integrals(
        log_factor=span.log_peak - w * w * 0.5 + log_scale,
        zeroth=zeroth.widened(outside / least_factor),
        first=mean_v.widened(outside_v / least_factor),
        pull=Line(-w, signal),
        mean=Line(x.constant(y_0), x.constant(h)),
    )


def _blocks_in_window(law: Law, x: BoxModel, span: Span, level: int) -> tuple[int, dict[int, Block]]:
    """Give the index of the window's first block, and those with mass, counted from it. Too many count as none."""
    near = window(x, span, _DEVIATIONS)
    lo = max(law.lo, near.low.fmpq()) if near.low.is_finite() else law.lo
    hi = min(law.hi, near.high.fmpq()) if near.high.is_finite() else law.hi
    width = fmpq(2) ** (level + 1)
    first = int((lo / width).floor())
    count = int((hi / width).ceil()) - first
    if count > MOST_BLOCKS:
        return first, {}
    return first, {j: block for j in range(count) if (block := law.block(level, first + j))}


def _tilted_moments(posterior: Posterior, A: BoxModel, B: BoxModel, order: int) -> tuple[BoxModel, BoxModel]:
    """Give the posterior's integrals of exp(A v - B v^2), and of v times that.

    The series has the terms ``A^i (-B)^j v^(i + 2j) / (i! j!)``, and is cut after i + j = order.
    """
    of_A, of_B, factors = _terms(order)
    products = {(0, 0): A.constant(1.0)}
    for i, j in zip(of_A[1:].tolist(), of_B[1:].tolist(), strict=True):
        products[i, j] = products[i - 1, j] * A if i else products[i, j - 1] * B
    coefficients = np.array([product.coefficients for product in products.values()])
    remainders = np.array([product.remainder for product in products.values()])
    sizes = np.array([product.magnitude() for product in products.values()])

    moments = posterior.moments.sum(axis=0)
    errors = posterior.errors.sum(axis=0)
    left_out = _series_remainders(posterior, A.magnitude(), B.magnitude(), order)
    models = []
    for power in range(2):
        weights = factors * moments[of_A + 2 * of_B + power]
        weight_errors = abs(factors) * errors[of_A + 2 * of_B + power] + _ROUNDING * abs(weights) + UNDERFLOW
        remainder = abs(weights) @ remainders + weight_errors @ sizes + left_out[power]
        models.append(BoxModel(A.terms, weights @ coefficients, float(remainder) * _OUTWARDS + UNDERFLOW))
    return models[0], models[1]


def _series_remainders(posterior: Posterior, A: float, B: float, order: int) -> list[float]:
    """Bound what the series leaves out of both integrals, where A and B bound the changes in size.

    With ``r = A |v| + B v^2`` and n = order + 1, it leaves at most ``r^n / n!`` out of the factor, times a growth.
    The growth is the sum over k of ``r^k n! / (n + k)!``. That is at most exp(r), and at most a geometric series.
    """
    n = order + 1
    r = (A + B * posterior.reaches) * posterior.reaches * _OUTWARDS
    growth = np.where(r < n, (n + 1) / (n + 1 - r), exp_above(r))
    sizes = growth @ (abs(posterior.moments) + posterior.errors)
    # The Cauchy-Schwarz inequality, for odd powers of |v|.
    sizes[1::2] = np.sqrt(sizes[:-1:2]) * np.sqrt(sizes[2::2])

    of_A = np.cumprod(np.concatenate([[1], A / np.arange(1, n + 1)]))  # A^i / i!
    of_B = np.cumprod(np.concatenate([[1], B / np.arange(1, n + 1)]))
    terms = (of_A[::-1] + UNDERFLOW) * (of_B + UNDERFLOW) + UNDERFLOW
    return [float(terms @ sizes[n + power : 2 * n + 1 + power]) for power in range(2)]


@cache
def _terms(order: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List the powers i and j with i + j <= order, by rising j, and the factors (-1)^j / (i! j!)."""
    pairs = [(i, j) for j in range(order + 1) for i in range(order + 1 - j)]
    factors = [(-1) ** j / (math.factorial(i) * math.factorial(j)) for i, j in pairs]
    of_A, of_B = np.array(pairs).T
    return of_A, of_B, np.array(factors)
