"""What Lemmas B.2 and B.3 share: the two integrals of a piecewise polynomial f along one axis.

    E1 = integral of f(2^k y) N(x; m y, sigma^2) dy,    E2 = the same with the further factor (x - m y) / sigma.

A *cell* is 2^-k wide, and tau = sigma / m. The network has two halves, and switches as tau passes one cell.

- While the noise is *narrow*, a recurrence gives the diffused f and its slope, D and Q, at ``u = 2^k x / m``
  (see `scores.recurrence`). Then E1 = D / m and E2 = -Q / m.
- Once the noise is *wide*, the normal density is smooth over f's support. So a Gauss rule for the measure f gives both
  integrals from a few nodes, as a sum of Gaussians.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...diffusion.processes.preserving import unit_scales
from ...network.parts import part
from ...splines.basis import gauss_panels
from ..algebra.approximation import smooth_known
from ..algebra.arithmetic import multiply
from ..algebra.expression import Expression, stack
from ..algebra.fitting import Function
from ..algebra.piecewise_linear import between, clamp, magnitude
from ..algebra.too_fine import TooFine
from ..scores.clock import MARGIN, Clock
from ..scores.recurrence import Diffused, Knots, amplification, deviations, normal_at_knots, reach

_WIDTH = 1.0  # The Gaussians take over when tau is this many cells.

# These are the shares of eps. Only one half is in use at a time, so each may spend all that the first two leave. They
# are choices, and leave room for the factors of order 1 that the estimates omit, such as 1 / m.
CLOCK_SHARE = 1 / 16  # This is for the relative errors of the functions of time.
_TAIL_SHARE = 1 / 16  # This is for not following x far from f's support.
# The narrow half:
_START_SHARE = 1 / 16  # This is for Phi, phi and tau, from which the recurrence starts.
_RECURRENCE_SHARE = 1 / 8
_RESCALING_SHARE = 1 / 8  # This is for the product with 1 / m.
# The wide half:
_RULE_SHARE = 1 / 8  # This is for replacing f by a Gauss rule.
_GAUSSIANS_SHARE = 1 / 2

# These divide the Gaussians' share further.
# This is for the fit of phi(z) and z phi(z). The errors of m and of z get half as much each.
_FIT_SHARE = 1 / 4
_LAST_PRODUCT_SHARE = 1 / 8  # This is for the product with 1 / sigma.
_FIT_TAIL_SHARE = 1 / 8  # The fit ends where phi is this share of its error,
_MOMENT_OVERHANG = 0.5  # and this many deviations later, because z phi(z) falls more slowly.

_FINEST_ERROR = 2e-14  # This is about a hundred of float64's steps at 1. It is a margin.
_PLACE_SHARE = 1 / 4  # x / m is needed to about this share of the clock's accuracy, times the least tau.

# The Gauss rule is found from a much finer one, and checked at evenly spaced x. These numbers are generous choices.
_FINE_NODES = 40  # The fine rule has this many nodes on each piece, and one more for each degree.
_MOST_NODES = 40
_PROBES_PER_CELL = 40
_PROBE_REACH = 8  # The probes reach this many cells past f's support, where phi is 5e-15.


class Integrand(NamedTuple):
    """A piecewise polynomial f of 2^k y, with 0 <= f <= top. All places are in cells.

    Attributes
    ----------
    level
        The level k.
    f, degree, top
        The function on arrays, the degree of its pieces, and a bound on its values.
    breaks
        The ends of its pieces. It is 0 outside them.
    knots
        The places at which the recurrence needs the normal distribution.
    recurrence
        It takes those `Knots`, tau in cells and an error bound, and gives f's D and Q.
    """

    level: int
    f: Function
    degree: int
    top: float
    breaks: np.ndarray
    knots: np.ndarray
    recurrence: Callable[[Knots, Expression, float], Diffused]

    @property
    def cell(self) -> float:
        """The width of a cell."""
        return 2.0**-self.level

    @property
    def edge(self) -> float:
        """The log tau at which the wide half takes over."""
        return math.log(_WIDTH * self.cell)


class _Rule(NamedTuple):
    """Point masses that stand in for the measure f(y) dy."""

    nodes: np.ndarray
    masses: np.ndarray


def integrals(integrand: Integrand, x: Expression, clock: Clock, eps: float) -> Expression:
    """Build (E1, E2) at one value x, each to within eps. Raise `TooFine` if float64 cannot."""
    tail_error = _TAIL_SHARE * eps / integrand.top
    cells = reach(_WIDTH, tail_error)
    start_error = _START_SHARE * eps / (integrand.top * amplification(integrand.degree, cells))
    place_error = clock.eps * min(1, _PLACE_SHARE * math.exp(clock.lo))
    if min(start_error, place_error) < _FINEST_ERROR:
        raise TooFine("float64 cannot honour any eps for this degree and t_min; use bn.paper")

    # Both integrals are negligible past here at all times. The last deviation is a margin.
    farthest = float(np.abs(integrand.breaks).max()) * integrand.cell + deviations(tail_error) + 1
    x = clamp(x, -farthest, farthest)

    edge = integrand.edge
    if clock.lo >= edge:
        return _wide(integrand, x, clock, eps)
    narrow = _narrow(integrand, x, clock, cells, start_error, eps)
    if clock.hi <= edge:
        return narrow
    wide = _wide(integrand, x, clock, eps)
    return between(narrow, wide, clock.ramp(edge - MARGIN, edge + MARGIN))


def _narrow(
    integrand: Integrand, x: Expression, clock: Clock, cells: int, start_error: float, eps: float
) -> Expression:
    """Build (D, -Q) / m by the recurrence, following x this many cells past the knots."""
    first_knot = integrand.knots[0]
    knots = integrand.knots - first_knot
    v = clock.unshrunk(x, integrand.edge)
    u = clamp(v / integrand.cell - first_knot, -cells, knots[-1] + cells)
    offset = u - knots

    tau, inverse_tau = clock.in_cells(integrand.cell, integrand.edge, start_error)
    at_knots = normal_at_knots(offset, magnitude(offset), inverse_tau, start_error, start_error)
    D, Q = integrand.recurrence(at_knots, tau, _RECURRENCE_SHARE * eps)

    both = stack([D, -Q]).hold()
    inverse_m = clock.read(lambda scales: 1 / scales.m, hi=integrand.edge)
    return multiply(both, inverse_m, _RESCALING_SHARE * eps)


def _wide(integrand: Integrand, x: Expression, clock: Clock, eps: float) -> Expression:
    """Build both integrals from a Gauss rule."""
    in_cells = _gauss_rule(integrand, _RULE_SHARE * eps)
    rule = _Rule(integrand.cell * in_cells.nodes, integrand.cell * in_cells.masses)
    return _gaussians(rule, x, clock, integrand.edge, _GAUSSIANS_SHARE * eps)


def _gauss_rule(integrand: Integrand, eps: float) -> _Rule:
    """Find the Gauss rule of the measure f with the fewest nodes that give both integrals at the least wide noise."""
    breaks = integrand.breaks
    y, lengths = gauss_panels(breaks, _FINE_NODES + integrand.degree)
    fine = _Rule(y, np.maximum(integrand.f(y), 0) * lengths)
    total_mass = fine.masses.sum()
    if not total_mass:
        return _Rule(breaks[:1], np.zeros(1))

    n_probes = _PROBES_PER_CELL * round(np.ptp(breaks) + 2 * _PROBE_REACH)
    probes = np.linspace(breaks[0] - _PROBE_REACH, breaks[-1] + _PROBE_REACH, n_probes)
    least_tau = _WIDTH * math.exp(-2 * MARGIN)

    def at_probes(rule: _Rule) -> np.ndarray:
        z = (probes[:, None] - rule.nodes) / least_tau
        return np.stack([np.ones_like(z), z]) * np.exp(-(z**2) / 2) @ rule.masses

    # This is Lanczos's method. The basis holds the measure's orthonormal polynomials, and gains one in each round. In
    # it, the product with y is a matrix whose eigenvalues are the nodes and whose eigenvectors give the masses.
    wanted = at_probes(fine)
    basis = np.sqrt(fine.masses / total_mass)[:, None]
    while True:
        nodes, vectors = np.linalg.eigh(basis.T * y @ basis)
        rule = _Rule(nodes, total_mass * vectors[0] ** 2)
        if np.abs(at_probes(rule) - wanted).max() <= eps:
            return rule
        if len(nodes) > _MOST_NODES:
            raise TooFine("float64 cannot honour any eps for this degree; use bn.paper")
        next_polynomial = (y - y.mean()) * basis[:, -1]
        basis = np.linalg.qr(np.column_stack([basis, next_polynomial])).Q


@part("Gaussians")
def _gaussians(rule: _Rule, x: Expression, clock: Clock, edge: float, eps: float) -> Expression:
    """Sum ``mass (phi(z), z phi(z)) / sigma`` over the nodes, with z = (x - m node) / sigma, for log tau >= edge."""

    def density_and_moment(z: np.ndarray) -> np.ndarray:
        density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        return np.column_stack([density, z * density])

    inverse_sigma = clock.read(lambda scales: 1 / scales.sigma, lo=edge)
    height = max(rule.masses.sum() * inverse_sigma.bound, eps)  # An error in phi is multiplied by up to this.
    fit_error = _FIT_SHARE * eps / height
    z_error = fit_error / 2

    # An error in m moves z by node / sigma times as much.
    m_error = z_error / inverse_sigma.bound / (1 + abs(rule.nodes.mean()))
    interval = max(edge, clock.lo) - 2 * MARGIN, clock.hi + 2 * MARGIN
    m = smooth_known(lambda log_tau: unit_scales(log_tau).m, clock.log_tau, m_error, interval).hold()
    z = multiply(x - m * rule.nodes, inverse_sigma, z_error).hold()

    most_z = deviations(_FIT_TAIL_SHARE * fit_error) + _MOMENT_OVERHANG
    at_nodes = smooth_known(density_and_moment, z, fit_error, (-most_z, most_z))
    sums = (at_nodes * rule.masses[:, None]).sum(0).hold()
    both = multiply(sums, inverse_sigma, _LAST_PRODUCT_SHARE * eps)
    return both.within(-height / 2, height / 2)  # Both phi and |z phi| are below 1/2.
