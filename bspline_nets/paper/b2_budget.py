"""The ranges, orders and accuracies that make Lemma B.2's network meet its bound."""

import math
from dataclasses import dataclass
from functools import cached_property

import gmpy2
from gmpy2 import mpq

from ..diffusion.schedule import Schedule
from .constants import check_count, irrational, round_down, round_up
from .f7_reciprocal import inner_error
from .f9_cutoff import cutoff, spread
from .f10_gaussian import order, taylor_coefficients

MARGIN = mpq(1, 16)  # sigma' and m' may be off by this fraction of their least values
MOST_TERMS = 400_000


@dataclass(frozen=True)
class Budget:
    """Shared by all of Lemma B.2's networks with these parameters, whatever their j.

    Attributes
    ----------
    k, l, C
        As in the lemma.
    reach
        A bound on ``2**-k`` times the magnitude of j and of both limits.
    eps
        The error of one network due to its sub-networks.
    truncation
        The error due to the cut-off and the Taylor polynomial, for an integrand of at most 1.
    sigma_lo, m_lo
        Lower bounds of the inputs.
    """

    k: int
    l: int
    C: mpq
    reach: mpq
    eps: mpq
    truncation: mpq
    sigma_lo: mpq
    m_lo: mpq
    printed: bool

    @cached_property
    def length(self) -> mpq:
        """Of the range of y."""
        return mpq(self.l + 1, 2**self.k)

    @cached_property
    def A(self) -> mpq:
        return cutoff(1, self.length, self.truncation / 2)

    @cached_property
    def taylor(self) -> list[mpq]:
        """The coefficients of u^0, u^2, ... in the normal density."""
        remainder = min(self.truncation / 2, mpq(1, 4)) * 5 / 2 / (self.A * spread(2 * self.A, self.length))
        terms = order(self.A, remainder, self.printed)
        check_count((self.l + 1) * terms, MOST_TERMS, "terms in (37)")
        peak = irrational(lambda: 1 / gmpy2.sqrt(2 * gmpy2.const_pi()), self.eps / self.bound)
        return [peak * c for c in taylor_coefficients(terms)]

    @cached_property
    def bound(self) -> mpq:
        """Of either integral, with room for its truncation error."""
        return round_up((self.l + 1) ** self.l * (spread(mpq(1), self.length * 2 / 5) + 1))

    @cached_property
    def distance(self) -> mpq:
        """A bound on |x - m y| at the limits."""
        return round_up(self.C + (1 + MARGIN) * self.reach)

    @cached_property
    def inverse_m(self) -> mpq:
        return round_up(self.m_lo ** -(self.l + 1))

    @cached_property
    def epsilon_1(self) -> mpq:
        """The proof's one accuracy for every sub-network. It ignores the 1/s! in the coefficients."""
        highest = self.l + 2 * len(self.taylor)
        factors = self.A**highest * max(2**self.k * self.distance, 2) ** self.l * self.inverse_m
        terms = (self.l + 1) * len(self.taylor)
        return round_down(
            self.eps / (2 ** ((self.k + 1) * self.l) * terms * factors * 8 * highest * (1 + self.distance))
        )

    @cached_property
    def reciprocal_error(self) -> mpq:
        """As printed, 1/sigma uses the same network of Lemma F.7 as f6."""
        return inner_error(self.m_lo, self.l + 1, self.epsilon_1)

    def shared_error(self, bound: mpq) -> mpq:
        """The accuracy of u, f4, f5 or f6, whose values are at most ``bound``.

        All the Taylor terms see the same value of these, so an error in one does not upset their cancellation.
        """
        return self.epsilon_1 if self.printed else self._shared_unit * bound

    def term_error(self, bound: mpq, products: int) -> mpq:
        """The accuracy of f1, f2 or f7, whose errors add up over the Taylor terms."""
        return self.epsilon_1 if self.printed else self._term_unit * bound * products

    @cached_property
    def _amplitude(self) -> mpq:
        """The sum over l' of the binomial's terms in (37), at their largest."""
        return self.inverse_m * self.A * (2**self.k * (self.distance + (1 + MARGIN) * self.A)) ** self.l

    @cached_property
    def _shared_unit(self) -> mpq:
        # Each of f4, f5 and f6 costs 2 amplitudes. Each limit costs 1, and has two errors of its own.
        return round_down(min(self.eps / (24 * self._amplitude), mpq(1, 64)))

    @cached_property
    def _term_unit(self) -> mpq:
        # A term is at most 2 A^n / n amplitudes, and has fewer than n + 3 products on each path.
        total = sum(
            abs(c) * self.A ** (2 * s + 1) * mpq(2 * s + 4, 2 * s + 1) for s, c in enumerate(self.taylor)
        )
        return round_down(self.eps / (4 * self._amplitude * total))


def lower_bounds(schedule: Schedule, origin: float, t_min: float, t_max: float) -> tuple[mpq, mpq]:
    """The least sigma' and m' that the network must accept, for diffusion from the origin."""
    before, first, last = schedule.integral([origin, t_min, t_max]).tolist()
    check_count(last - before, 700, "factors of e between m = 1 and m at t_max")
    sigma, m = math.sqrt(-math.expm1(2 * (before - first))), math.exp(before - last)
    return round_down(mpq(sigma) * (1 - MARGIN)), round_down(mpq(m) * (1 - MARGIN))
