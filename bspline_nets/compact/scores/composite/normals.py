"""A mixture of round normal laws, in any dimension.

Component k has the weight w_k, the mean mu_k and the variance v_k. At the time t its variance is
``s_k^2 = m^2 v_k + sigma^2``. A single normal law has

    score = -(x - m mu) / s^2    and    x0 = mu + m v (x - m mu) / s^2,

so every quantity is ``of_x0 mu + gain (x - m mu)``, where ``gain = (of_x0 m v - of_score) / s^2``.

The same formula is exact for a mixture, if mu and v are the components' averages with the weights exp(logit_k), where

    logit_k = log w_k - (d + 2) log s_k - |x - m mu_k|^2 / (2 s_k^2).

These are the components' shares of p_t, divided by s_k^2. So the network is a softmax, and then one normal law.

The logits need no product for each component and axis, because

    |x - m mu_k|^2 = |x|^2 - 2 ((m x) . mu_k - m^2 |mu_k|^2 / 2),

and the bracket, the *affinity*, is linear in m x and m^2. If the variances are equal, then all else in a logit is
common to the components and drops out, and a component costs only its exponential.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ....costs import limits
from ....diffusion.mixture import GaussianMixture
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.arithmetic import dot
from ...algebra.expression import Expression, concatenate
from ...algebra.layering import check_build_memory
from ...algebra.piecewise_linear import clamp
from ..design import Design, Unsuited
from .checking import checked
from .normal_tolerances import Components, Tolerances
from .softmax import averaged
from .tables import of_positive, product
from .times import Moments, OfTime, bounded, noise_bound, of_time, time_grid

# Many overlapping components average their errors out, which the tolerances do not count on.
_MOST_SLACK = 2.5
_SPARE_DEVIATIONS = 2  # Points are cut off this much further out than the noise is, as a margin.

# These are low estimates, by which a hopeless request is refused before the build starts.
_WEIGHTS_PER_AXIS = 100
_WEIGHTS_PER_COMPONENT = 20
_BYTES_PER_SAMPLE = 64  # A table's fit holds about eight float64 arrays of its samples.


def mixture(given: ScoreRequest) -> Design:
    """Design the network of a `GaussianMixture`."""
    if not isinstance(given.density, GaussianMixture):
        raise Unsuited(f'the method "mixture" needs a GaussianMixture, not a {type(given.density).__name__}')
    count = int(np.count_nonzero(given.density.weights))
    check_build_memory(_WEIGHTS_PER_AXIS * given.d + (_WEIGHTS_PER_COMPONENT + min(count, given.d)) * count)
    laws = Components.of(given.density)
    n_variances = len(np.unique(laws.variances))
    needed = _BYTES_PER_SAMPLE * len(time_grid(given)) * n_variances
    limits.check_memory(
        needed, f"tabulating {n_variances:,} distinct variances", "round them to fewer values"
    )

    def design_at(slack: float) -> Design:
        return Design("mixture", _Mixture(given, laws, Tolerances(given, laws, slack)).wire)

    return checked(given, design_at, _MOST_SLACK)


class _Mixture(NamedTuple):
    """The steps of the network. Points and means are measured from the components' centre."""

    given: ScoreRequest
    laws: Components
    tolerances: Tolerances

    @part("normal laws")
    def wire(self, x: Expression, t: Expression) -> Expression:
        """Build the requested quantity (d,)."""
        given, laws, tolerances = self
        fall = of_time(given, t, lambda now: now.fall, tolerances.fall)
        x = clamp(x - laws.centre + fall * laws.centre, *self._range_of(laws.offsets))

        mean, variance = self._averages(x, t, 1 - fall)
        # m mu is computed as mu - fall mu, whose product is small at the early times that need the accuracy.
        shrunk = (mean - product(mean, fall, tolerances.shrunk_mean)).hold()
        farthest = self._deviations() * laws.widest(tolerances.always).max()
        from_mean = clamp(x - shrunk @ laws.basis.T, -farthest, farthest)
        output = product(from_mean, self._gain(t, variance), tolerances.output / math.sqrt(given.d))

        if tolerances.always.of_x0.any():
            of_x0 = of_time(given, t, lambda now: now.of_x0, tolerances.of_x0)
            along = product(mean, of_x0, tolerances.output / math.sqrt(laws.rank))
            output = output + along.hold() @ laws.basis.T + of_x0 * laws.centre
        return bounded(given, t, output, noise_bound(given))

    def _averages(self, x: Expression, t: Expression, m: Expression) -> tuple[Expression, Expression]:
        """Build the average mean (rank,), in the coordinates of the basis, and the average variance."""
        laws = self.laws
        tolerances = self.tolerances
        along = x if laws.rank == len(x) else clamp(x @ laws.basis, *self._range_of(laws.places))
        point = concatenate([along, m[None]])
        logits = self._linear_logits(point, t) if laws.are_alike else self._logits(x, point, t)

        excess = laws.variances - laws.variances.min()
        errors = np.append(np.full(laws.rank, tolerances.mean / math.sqrt(laws.rank)), tolerances.variance)
        narrowness = laws.narrowest(tolerances.always) / laws.widest(tolerances.always)
        averages = averaged(
            logits,
            np.column_stack([laws.places, excess]),
            weight_error=tolerances.weight,
            least_weight=float(narrowness.min() ** 2),
            relative_error=tolerances.average,
            errors=errors,
        )
        mean = averages[:-1].hold()
        variance = averages[-1].within(0, excess.max()).hold() + laws.variances.min()
        return mean, variance

    def _linear_logits(self, point: Expression, t: Expression) -> Expression:
        """Build the logits (k,) for equal variances from (x, m): log w_k, plus the affinity over s^2."""
        laws = self.laws
        tolerances = self.tolerances
        sharpness = self._sharpness()
        factor = of_time(self.given, t, sharpness, lambda now: tolerances.sharpness(now, sharpness(now)))
        error = tolerances.logit(tolerances.always).min()
        return np.log(laws.weights) + self._affinities(point, factor, error)

    def _sharpness(self) -> OfTime:
        """Give m / s^2, but stop its growth once the nearest two components are apart for all purposes.

        A sharper softmax would choose the same component, with larger logits that are rounded more.
        """
        laws = self.laws
        distances, _ = KDTree(laws.places).query(laws.places, k=[2])
        nearest = min(distances.min(), 2 * laws.radius)
        # At this many deviations apart, the mass that two components share is below a weight's squared error.
        tail = math.sqrt(-4 * math.log(self.tolerances.weight) + 2 * np.ptp(np.log(laws.weights)))
        apart = 2 * (tail + _SPARE_DEVIATIONS)
        return lambda now: now.m / np.maximum(laws.narrowest(now), now.m * nearest / apart) ** 2

    def _logits(self, x: Expression, point: Expression, t: Expression) -> Expression:
        """Build the logits (k,) for unequal variances, with one product for each component."""
        given, laws, tolerances = self
        always = tolerances.always
        error = (tolerances.logit(always) * laws.narrowest(always) ** 2).min()
        squares = dot(x, x, error).hold() - 2 * self._affinities(point, point[-1], error)
        variances, own = np.unique(laws.variances, return_inverse=True)

        def precisions(now: Moments) -> np.ndarray:
            return 1 / (now.m[:, None] ** 2 * variances + now.sigma[:, None] ** 2)

        def log_heights(now: Moments) -> np.ndarray:
            # Those of the widest components are subtracted, since a common term does not change a softmax.
            return (given.d + 2) / 2 * np.log(precisions(now) / precisions(now)[:, -1:])

        def logit_errors(now: Moments) -> np.ndarray:
            return np.outer(tolerances.logit(now), np.ones(len(variances)))

        def precision_errors(now: Moments) -> np.ndarray:
            # A component has weight only where its square is about d + 2 times its variance.
            return logit_errors(now) * precisions(now) / (given.d + 2)

        precision = of_time(given, t, precisions, precision_errors)
        log_height = of_time(given, t, log_heights, logit_errors)
        exponents = product(squares.within(0, math.inf), precision[own], tolerances.exponent)
        return (np.log(laws.weights) + log_height[own] - exponents / 2).hold()

    def _affinities(self, point: Expression, factor: Expression, error: float) -> Expression:
        """Build ``factor (x . mu_k - m |mu_k|^2 / 2)`` from (x, m), less a common term if the variances are equal."""
        laws = self.laws
        slopes = np.column_stack([laws.places, -laws.squared_lengths() / 2])
        # Each entry of the point is scaled by its largest slope, so that all the products need the same accuracy.
        sizes = np.abs(slopes).max(axis=0)
        scaled = product(point * sizes, factor, error).hold()
        return scaled @ (slopes / np.where(sizes > 0, sizes, 1)).T

    def _gain(self, t: Expression, variance: Expression) -> Expression:
        """Build ``(of_x0 m v - of_score) / (m^2 v + sigma^2)`` for the average variance v."""
        given, laws, tolerances = self
        if laws.are_alike:
            return of_time(given, t, lambda now: laws.gains(now)[:, 0], tolerances.gain)

        def linear_in_variance(slope: OfTime, intercept: OfTime, error: OfTime) -> Expression:
            least_error = float(error(tolerances.always).min())
            factor = of_time(given, t, slope, lambda now: error(now) / laws.variances.max())
            return product(variance, factor, least_error) + of_time(given, t, intercept, error)

        above = linear_in_variance(
            lambda now: now.of_x0 * now.m, lambda now: -now.of_score, tolerances.numerator
        )
        below = linear_in_variance(lambda now: now.m**2, lambda now: now.sigma**2, tolerances.denominator)
        least = float(laws.narrowest(tolerances.always).min() ** 2)
        most = float(laws.widest(tolerances.always).max() ** 2)
        inverse = of_positive(np.reciprocal, below, least, most, lambda square: tolerances.relative / square)
        return product(above, inverse, float(tolerances.gain(tolerances.always).min()))

    def _range_of(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Bound each coordinate of all but a negligible share of the points, given those of the means."""
        always = self.tolerances.always
        spread = self._deviations() * self.laws.widest(always).max()
        return always.m.max() * means.min(axis=0) - spread, always.m.max() * means.max(axis=0) + spread

    def _deviations(self) -> float:
        """Count the deviations past which a component's mass is negligible, even beside the error that it may have."""
        widest = self.laws.widest(self.tolerances.always)
        largest_entry = (np.abs(self.laws.gains(self.tolerances.always)).max(axis=1) * widest).max()
        in_errors = max(largest_entry / self.tolerances.output, 1) * math.sqrt(self.given.d)
        return math.sqrt(4 * math.log(in_errors)) + _SPARE_DEVIATIONS
