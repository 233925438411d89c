"""Lemma B.3: tensor-product diffused B-splines on the inputs (x, t). Theorem 3.1 sums these into p_t.

A *diffused B-spline* is a B-spline under the Gaussian kernel. Both are products over the axes, and along one axis a
B-spline is a sum of truncated powers. That gives (39):

    phi_dif,3(x, t) = the product over i of the sum over l' <= l of
                      (-1)^l' binomial(l + 1, l') / l!  phi_dif,1(x_i, phi_sigma(t), phi_m(t)),

where phi_dif,1 is Lemma B.2's network for the knot j_i + l'. Entry i of phi_dif,4 has phi_dif,2 along axis i.

If d > 1, half of eps goes to the product over the axes, and the axes share the other half. An axis spends its share on

    Lemma B.2's arithmetic        1/2
    Lemma B.2's truncation        1/4
    phi_sigma and phi_m           1/4
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gmpy2 import mpq

from ..diffusion.schedule import Schedule
from ..diffusion.times import ScheduleLike
from ..lemmas.construction import Constants, literal
from ..lemmas.diffused.b3_diffused_bspline import DiffusedBSpline
from ..lemmas.encoded import encoding
from ..lemmas.lemma import builds
from ..network import graph
from ..network.core import Network
from ..network.graph import Node
from ..network.naming import Block
from ..network.sharing import shared
from .b1_scales import phi_m, phi_sigma
from .b2_budget import Budget
from .b2_diffused_power import phi_dif
from .b2_formula import bspline_formula
from .constants import round_down
from .f6_product import phi_mult
from .scale_bounds import MARGIN, LowerBounds, lower_bounds

# One axis is at most 1 / m and at most 0.4 / sigma. The paper's process has m + sigma >= 1, so it is at most 1.4.
AXIS_BOUND = mpq(3, 2)

_ARITHMETIC_SHARE = mpq(1, 2)
_TRUNCATION_SHARE = mpq(1, 4)
_SCALES_SHARE = mpq(1, 4)


@builds("paper", DiffusedBSpline)
def diffused_bspline(
    k: int | Sequence[int],
    j: Sequence[int],
    l: int,
    C: float,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike = None,
    constants: Constants = "least",
) -> Network:
    """Build the network from (x, t) to E1 of (31), followed by the d entries of E2 of (32) (Lemma B.3).

    The B-spline is the product of ``N_l(2^k y_i - j_i)``, cut to [-1, 1]^d. E1 is its integral against
    ``N(x; m_t y, sigma_t^2)``, and E2 has the further factor ``(x - m_t y) / sigma_t``. Each output is at most
    1.5^d for all inputs. Size: L = O(log^4 1/eps), W = O(log^6 1/eps), S = O(log^8 1/eps),
    log B = O(log 1/eps log log 1/eps).

    Parameters
    ----------
    k
        The level, from 0 to 60: one for all axes, or of shape (d,).
    j
        The B-spline's first knot along each axis in units of 2^-k, of shape (d,) with d at most 16.
    l
        The degree, from 0 to 64.
    C
        The bound holds for x in [-C, C]^d.
    eps
        The bound on the error of each output, in (0, 1/2).
    t_min, t_max
        The bound holds at these times and all between, with 0 < t_min < t_max.
    schedule
        A `Schedule` that meets Assumption 2.5, "ddpm", or beta as a number or a formula in t. The default is beta = 1.
    constants
        "least" for the least orders that the error bounds allow, or "printed" for the proof's own.

    Returns
    -------
    Network
        With the d + 1 inputs (x, t) and the d + 1 outputs (E1, E2).

    Raises
    ------
    ValueError
        If an argument is outside its range, k and j differ in length, or the schedule is invalid or ends before t_max.
    TypeError
        If the schedule is neither a `Schedule`, a number nor text.
    TooCostly
        If the network would need too many Taylor terms or pieces, or if m at t_max is below exp(-700).

    Examples
    --------
    >>> net = diffused_bspline(k=2, j=(0,), l=2, C=1, eps=1e-3, t_min=1e-3, t_max=1)
    >>> net([[0.3, 0.1]]).round(3)
    array([[ 0.225, -0.019]])
    """
    lemma = DiffusedBSpline(
        k=k, j=j, l=l, C=C, eps=eps, t_min=t_min, t_max=t_max, beta=schedule, construction=literal(constants)
    )
    basis = Basis(
        d=lemma.d,
        l=lemma.l,
        C=mpq(lemma.C),
        eps=mpq(lemma.eps),
        schedule=lemma.schedule,
        t_min=lemma.t_min,
        t_max=lemma.t_max,
        printed=lemma.printed,
        finest=max(lemma.k),
        C_b=mpq(1),
        origin=0.0,
    )
    hi = [2**level for level in lemma.k]  # These are the cube's faces, in units of 2^-k.
    lo = [-face for face in hi]
    phi_dif_3 = basis.phi(lemma.k, lemma.j, lo, hi, axis=None)
    phi_dif_4 = [basis.phi(lemma.k, lemma.j, lo, hi, axis) for axis in range(lemma.d)]
    network = lemma.network(graph.parallel([phi_dif_3, *phi_dif_4]))
    budgets = [basis.budget(level) for level in lemma.k]
    return encoding(network, bspline_formula(budgets, lemma.j, lo, hi, lemma.schedule))


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis:
    """A family of Lemma B.3's networks. They share phi_sigma, phi_m and, on each level, Lemma B.2's series.

    Attributes
    ----------
    d, l, C, eps, schedule, t_min, t_max
        As in `diffused_bspline`.
    printed
        Whether to take the proof's own constants.
    finest
        The highest level k that will be asked for.
    C_b
        Every B-spline is cut to a box inside [-C_b, C_b]^d.
    origin
        The time at which the diffusion starts. It is t* in Lemma B.7, and otherwise 0.
    """

    d: int
    l: int
    C: mpq
    eps: mpq
    schedule: Schedule
    t_min: float
    t_max: float
    printed: bool
    finest: int
    C_b: mpq
    origin: float

    def phi(
        self, k: Sequence[int], j: Sequence[int], lo: Sequence[int], hi: Sequence[int], axis: int | None
    ) -> Node:
        """Build phi_dif,3, or one entry of phi_dif,4 if an axis is given, for the box ``lo <= 2**k y <= hi``."""
        d = self.d
        factors = []
        for i in range(d):
            derivative = 1 if i == axis else 0
            factors.append(_axis_factor(self, k[i], j[i], lo[i], hi[i], derivative))
        sigma, m = d, d + 1  # These are the places of the two inputs after x.
        all_axes = graph.parallel(factors, wiring=[(i, sigma, m) for i in range(d)], n_inputs=d + 2)
        name = "phi_dif_3" if axis is None else "phi_dif_4"
        product = graph.chain(self._scales, all_axes, self._product)
        return Block(name, product, lemma="B.3", k=list(k), j=list(j), l=self.l)

    @shared
    def budget(self, k: int) -> Budget:
        """Make the budget of Lemma B.2 for the truncated powers of level k."""
        l = self.l
        # The magnitudes of the weights in (39) sum to less than this.
        total_weight = mpq(2 ** (l + 1), math.factorial(l))

        # Every power is truncated alike, so it is their sum that is truncated: a B-spline, which is at most 1.
        # The proof bounds the powers one by one.
        largest_integrand = (l + 1) ** l * 2 ** (l + 1) if self.printed else 1
        return Budget(
            k=k,
            l=l,
            C=self.C,
            reach=self.C_b + mpq(l + 1, 2**k),
            arithmetic=_ARITHMETIC_SHARE * self._axis_error / total_weight,
            truncation=_TRUNCATION_SHARE * self._axis_error / largest_integrand,
            least=self.least,
            printed=self.printed,
        )

    @cached_property
    def least(self) -> LowerBounds:
        """The least sigma and m that these networks must accept."""
        return lower_bounds(self.schedule, self.t_min, self.t_max, since=self.origin)

    @cached_property
    def _axis_error(self) -> mpq:
        """The share of one axis. Its error is multiplied by the d - 1 other axes."""
        if self.d == 1:
            return round_down(self.eps)
        return round_down(self.eps / 2 / (self.d * AXIS_BOUND ** (self.d - 1)))

    @cached_property
    def _product(self) -> Node:
        """The product over the axes. If d = 1 it is only a clip, and has no error."""
        return phi_mult(bounds=[AXIS_BOUND] * self.d, eps=self.eps / 2, printed=self.printed)

    @cached_property
    def _scales(self) -> Node:
        """The network from (x, t) to (x, phi_sigma(t), phi_m(t))."""
        origin = mpq(self.origin)
        error = self._scales_error()
        sigma = phi_sigma(
            self.schedule, origin=origin, t_min=self.t_min, t_max=self.t_max, eps=error, printed=self.printed
        )
        m = phi_m(self.schedule, origin=origin, t_max=self.t_max, eps=error, printed=self.printed)
        x = range(self.d)
        t = [self.d]
        return graph.parallel([graph.identity(self.d, 1), sigma, m], wiring=[x, t, t], n_inputs=self.d + 1)

    def _scales_error(self) -> mpq:
        """Give the accuracy of phi_sigma and phi_m, which is the proof's eps_error."""
        # A derivative in sigma multiplies the kernel by (u^3 - 2 u) / sigma at worst, and one in m by
        # y (u^2 - 1) / sigma. Bounded as for AXIS_BOUND, these give 1.51 / sigma and 1.37 |y| / sigma.
        # The 3 and the 2 include a margin.
        sensitivity = (3 + 2 * self.C_b) / self.least.sigma
        within_share = _SCALES_SHARE * self._axis_error / sensitivity
        within_margin = MARGIN / 2 * min(self.least.sigma, self.least.m)
        error = min(within_share, within_margin)
        if self.printed:
            gain_in_40 = max(self.C, 1) ** (4 * self.l) * 2 ** (self.finest * (4 * self.l + 1))
            error = min(error, self.budget(self.finest).epsilon_1 / gain_in_40)
        return round_down(error)


@shared
def _axis_factor(basis: Basis, k: int, j: int, lo: int, hi: int, derivative: int) -> Node:
    """Build one factor of (39) on (x_i, sigma, m): the B-spline's truncated powers, each cut to [lo, hi]."""
    l = basis.l
    budget = basis.budget(k)
    end = min(j + l + 1, hi)
    powers = []
    weights = []
    for l_prime in range(l + 1):
        knot = j + l_prime
        start = max(knot, lo)
        if start < end:
            powers.append(phi_dif(budget, j=knot, lo=start, hi=end, derivative=derivative))
            weights.append(mpq((-1) ** l_prime * math.comb(l + 1, l_prime), math.factorial(l)))
    if not powers:  # The B-spline lies outside the box.
        return graph.linear((0, 0, 0))
    return Block("axis", graph.weighted_sum(powers, weights), lemma="B.3", k=k, j=j)
