"""The two kinds of function that a law is a sum of: a polynomial on an interval, and a normal density on one.

Neither is ever negative. The ends of the intervals are exact rationals. Call the methods inside `working_precision`.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from math import comb, factorial
from typing import NamedTuple

from flint import arb, arb_poly, arb_series, ctx, fmpq, fmpq_poly

from .....formulas.balls import working_precision

# A normal piece ends so many deviations from its mean, which leaves out under 1e-71 of an uncut law.
_DEVIATIONS = 18
_NORMAL_TERMS = 17  # of a normal density's Taylor series; more would cost time and gain little


class Stretch(NamedTuple):
    """The interval of the points ``y = centre + half * s``, for s in [-1, 1]."""

    centre: fmpq
    half: fmpq

    @classmethod
    def between(cls, lo: fmpq, hi: fmpq) -> Stretch:
        """Describe [lo, hi]."""
        return cls((lo + hi) / 2, (hi - lo) / 2)

    def place(self, y: fmpq) -> fmpq:
        """Give the s of the stretch's point that is nearest to y."""
        return max(fmpq(-1), min((y - self.centre) / self.half, fmpq(1)))


class PolynomialPiece(NamedTuple):
    """The function ``polynomial((y - lo) / (hi - lo))`` on [lo, hi]."""

    lo: fmpq
    hi: fmpq
    polynomial: fmpq_poly

    def mass(self) -> fmpq:
        """Integrate it."""
        return self.polynomial.integral()(1) * (self.hi - self.lo)

    def times(self, factor: fmpq) -> PolynomialPiece:
        """Multiply it by a positive number."""
        return self._replace(polynomial=self.polynomial * factor)

    def value(self, y: fmpq) -> arb:
        """Evaluate it at a point of [lo, hi]."""
        return arb(self.polynomial((y - self.lo) / (self.hi - self.lo)))

    def taylor(self, stretch: Stretch) -> tuple[arb_poly, arb]:
        """Give a polynomial in s, and a bound on its distance from this formula on the stretch."""
        width = self.hi - self.lo
        place = fmpq_poly([(stretch.centre - self.lo) / width, stretch.half / width])
        return arb_poly(self.polynomial(place)), arb(0)

    def moments(self, stretch: Stretch, count: int) -> arb_poly:
        """Integrate it times s^k over the stretch, for k < count. The results are a polynomial's coefficients."""
        polynomial, _ = self.taylor(stretch)
        degree = polynomial.degree()
        start = arb(stretch.place(self.lo))
        end = arb(stretch.place(self.hi))
        of_powers = [(end**k - start**k) / k for k in range(1, count + degree + 1)]

        # Moment k is the sum over i of polynomial[i] of_powers[k + i], which is a coefficient of this product.
        product = arb_poly(of_powers) * arb_poly(polynomial.coeffs()[::-1])
        return arb_poly([product[degree + k] for k in range(count)]) * arb(stretch.half)


class NormalPiece(NamedTuple):
    """The density of N(mean, variance) times ``height``, on [lo, hi].

    It stands for a normal law that may go on past those ends. That part's mass is at most ``lost``.
    """

    lo: fmpq
    hi: fmpq
    mean: fmpq
    variance: fmpq
    weight: fmpq
    cuts: tuple[fmpq | None, fmpq | None]

    @classmethod
    def of(
        cls, weight: fmpq, mean: fmpq, variance: fmpq, lower: fmpq | None = None, upper: fmpq | None = None
    ) -> NormalPiece:
        """Describe a normal law that is cut to [lower, upper], and then scaled to the mass ``weight``."""
        reach = (_DEVIATIONS * arb(variance).sqrt()).upper().fmpq()
        lo = mean - reach if lower is None else max(lower, mean - reach)
        hi = mean + reach if upper is None else min(upper, mean + reach)
        return cls(lo, hi, mean, variance, weight, (lower, upper))

    @property
    def deviation(self) -> arb:
        """The uncut law's standard deviation."""
        return arb(self.variance).sqrt()

    @property
    def height(self) -> arb:
        """The factor on the normal density: the weight, over the share that the cuts keep."""
        lower, upper = self.cuts
        past_lower = arb(1) if lower is None else self._share_above(lower)
        past_upper = arb(0) if upper is None else self._share_above(upper)
        return self.weight / (past_lower - past_upper)

    @property
    def lost(self) -> arb:
        """A bound on the mass outside [lo, hi]."""
        return self.height * normal_tails(arb(_DEVIATIONS))

    def value(self, y: fmpq) -> arb:
        """Evaluate it at a point of [lo, hi]."""
        return self._peak() * arb(-((y - self.mean) ** 2) / (2 * self.variance)).exp()

    def taylor(self, stretch: Stretch) -> tuple[arb_poly, arb]:
        """Give a polynomial in s, and a bound on its distance from this formula on the stretch."""
        offset = arb(stretch.centre - self.mean)
        half = arb(stretch.half)
        last = _NORMAL_TERMS - 1
        with working_precision(ctx.prec, terms=_NORMAL_TERMS):
            series = (arb_series([offset, half]) ** 2 * arb(-1 / (2 * self.variance))).exp()

        # Cramer's inequality: derivative n of exp(-w^2/2) is at most 1.09 sqrt(n!) exp(-w^2/4) in size.
        nearest = arb(max(abs(stretch.centre - self.mean) - stretch.half, fmpq(0)))
        steepest = fmpq(109, 100) * (-(nearest**2) / (4 * self.variance)).exp() / arb(factorial(last)).sqrt()
        peak = self._peak()
        polynomial = arb_poly([series[k] for k in range(last)])
        return polynomial * peak, peak * steepest * (half / self.deviation) ** last

    def moments(self, stretch: Stretch, count: int) -> arb_poly:
        """Integrate it times s^k over the stretch, for k < count. The results are a polynomial's coefficients."""
        start = stretch.place(self.lo)
        end = stretch.place(self.hi)
        first_y = stretch.centre + stretch.half * start
        last_y = stretch.centre + stretch.half * end
        mean = arb((self.mean - stretch.centre) / stretch.half)
        variance = arb(self.variance / stretch.half**2)

        # By parts, moment k + 1 is mean * moment k + variance * (k * moment (k - 1) - [s^k density] at the ends).
        at_start = self.value(first_y) * stretch.half
        at_end = self.value(last_y) * stretch.half
        moments = [arb(0), self.height * (self._share_above(first_y) - self._share_above(last_y))]
        for k in range(count - 1):
            moments.append(mean * moments[-1] + variance * (k * moments[-2] - at_end + at_start))
            at_start *= start
            at_end *= end
        return arb_poly(moments[1:])

    def _peak(self) -> arb:
        return self.height / (2 * arb.pi() * self.variance).sqrt()

    def _share_above(self, y: fmpq) -> arb:
        return normal_tails((y - self.mean) / self.deviation) / 2


type Piece = PolynomialPiece | NormalPiece


def normal_tails(z: arb) -> arb:
    """Enclose twice the chance that a standard normal exceeds z. For z >= 0 that is the mass of both tails."""
    return (z / arb(2).sqrt()).erfc()


def exactly(number: float) -> fmpq:
    """Give the exact value of a finite float."""
    return fmpq(*float(number).as_integer_ratio())


def spline_pieces(
    terms: Iterable[tuple[int, fmpq]], degree: int, cells: range, origin: fmpq, width: fmpq
) -> Iterator[PolynomialPiece]:
    """Write the sum of ``c N_degree((y - origin) / width - j)``, over the terms (j, c), as a piece for each cell."""
    sums: dict[int, fmpq_poly] = {}
    for shift, coefficient in terms:
        for cell, polynomial in enumerate(_cardinal_polynomials(degree), start=shift):
            if cells.start <= cell < cells.stop and coefficient:
                sums[cell] = sums.get(cell, fmpq_poly()) + polynomial * coefficient
    for cell, polynomial in sums.items():
        yield PolynomialPiece(origin + width * cell, origin + width * (cell + 1), polynomial)


@cache
def _cardinal_polynomials(l: int) -> list[fmpq_poly]:
    """Write N_l(cell + u) for each cell from 0 to l, from ``l! N_l(x) = sum (-1)^i C(l + 1, i) max(x - i, 0)^l``."""
    return [
        sum(
            (fmpq_poly([cell - i, 1]) ** l * (-1) ** i * comb(l + 1, i) for i in range(cell + 1)), fmpq_poly()
        )
        / factorial(l)
        for cell in range(l + 1)
    ]
