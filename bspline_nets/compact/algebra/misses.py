"""Find the points at which a fit misses its function, or show that there are none.

This is step 3 of `approximation`. A search by samples comes first, because it is quick and finds most misses. For a
formula, ball arithmetic then *encloses* the error: it proves a bound on every piece. Where a bound is too large the
interval is halved, until the bound holds or a miss shows.
"""

import math

import numpy as np
import sympy
from flint import arb, arb_series

from ...costs import TooCostly
from ...formulas import enclosures
from ...formulas.balls import working_precision
from .expression import Evidence
from .fitting import Fitter
from .pieces import Pieces, chebyshev_points
from .plans import BETWEEN_SAMPLES_SHARE, FIT_SHARE
from .too_fine import TooFine

# These are shares of the tolerance. With a gap between them, halving always ends in a miss or in a proof.
_MISS = FIT_SHARE + BETWEEN_SAMPLES_SHARE / 2
_PROVED = FIT_SHARE + BETWEEN_SAMPLES_SHARE

# The search's counts are choices, which trade its time against the narrowest feature that it sees.
_EVEN_SAMPLES = 2**16
_SAMPLES_PER_PIECE = 32
_LADDER_OCTAVES = 60  # The ladder descends past float64's 53 bits.
_RUNGS_PER_OCTAVE = 32
_LADDER = 2.0 ** -np.arange(
    0, _LADDER_OCTAVES, 1 / _RUNGS_PER_OCTAVE
)  # Distances, as fractions of the interval.
_MOST_PEAKS = 4096  # The search closes in on this many of the highest peaks of the sampled error.
_TRIALS_PER_SIDE = 4  # So each step of closing in comes four times closer.
# They take the even samples' spacing of 2^-16 to 2^-56, which is past float64's resolution.
_CLOSING_STEPS = 20
# This many of the worst misses get new samples around them, one for each octave of distance.
_MOST_SURROUNDED = 64

# The enclosure's numbers are choices too. They decide how soon a proof is found, and never whether it is valid.
_BITS = 128
_EXTRA_TERMS = 5  # The Taylor polynomials have this many more terms than the fit.
_NARROWEST = 2.0**-100  # This fraction of the interval ends the halving near 0, where floats are densest.
_MOST_HALVINGS = 50_000
_HALVINGS_PER_PIECE = 8  # Each piece adds this many to the limit.
_NEGLIGIBLE_PARTS = 1000  # A remainder under one such part of what is allowed is not worth improving.
_NODES = chebyshev_points(512)  # At these, a polynomial of degree under 16 shows its maximum to within 0.2%.


class MissFinder:
    """Compares the pieces with the fitter's function, whose formula may be None.

    Attributes
    ----------
    evidence
        What it means if `find` returns no point.
    """

    def __init__(self, fitter: Fitter, pieces: Pieces, formula: sympy.Expr | None) -> None:
        self._fitter = fitter
        self._pieces = pieces
        # Each summand is enclosed alone, so that a kink in one does not cost the others their Taylor series.
        self._summands = () if formula is None else sympy.Add.make_args(formula)
        self._lo, self._hi = pieces.knots[[0, -1]]
        self._n_taylor_terms = pieces.degree + 1 + _EXTRA_TERMS
        self.evidence: Evidence = "sampled" if formula is None else "enclosed"

    def find(self) -> np.ndarray:
        """List the points that the next fit must meet: the misses, worst first, and points around the worst."""
        misses = self._by_sampling()
        if not len(misses) and self._summands:
            with working_precision(_BITS, self._n_taylor_terms + 1):  # The last term bounds the remainder.
                misses = self._by_enclosing()
        if not len(misses):
            return misses
        misses = misses[np.argsort(-self._shares(misses))]
        nearby = self._around(misses[:_MOST_SURROUNDED], _LADDER[::_RUNGS_PER_OCTAVE])
        return np.append(misses, nearby)

    def _shares(self, x: np.ndarray, sign: int = 0) -> np.ndarray:
        """Apply `Fitter.shares` to points of any shape."""
        return self._fitter.shares(self._pieces, x.ravel(), sign).reshape(x.shape)

    def _around(self, centres: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """List the points at these fractions of the interval to both sides of each centre."""
        offsets = np.outer([-1, 1], (self._hi - self._lo) * distances).ravel()
        return np.clip(centres[:, None] + offsets, self._lo, self._hi).ravel()

    def _by_sampling(self) -> np.ndarray:
        """Sample the interval, each piece, and the places where features gather at any scale: the ends and 0."""
        knots = self._pieces.knots
        jitter = np.random.default_rng(0).random(
            _EVEN_SAMPLES
        )  # No periodic function can hide between these.
        along_interval = (np.arange(_EVEN_SAMPLES) + jitter) / _EVEN_SAMPLES
        along_pieces = np.arange(_SAMPLES_PER_PIECE * (len(knots) - 1) + 1) / _SAMPLES_PER_PIECE
        samples = [
            np.interp(along_interval, [0, 1], [self._lo, self._hi]),
            np.interp(along_pieces, np.arange(len(knots)), knots),
            self._around(np.array([self._lo, 0, self._hi]), _LADDER),
        ]
        x = np.unique(np.concatenate(samples))
        # The tip of a cusp can be a dip of the error's size, but it is a peak of the error in one direction.
        return np.concatenate([self._misses_at_peaks(x, sign) for sign in (1, -1)])

    def _misses_at_peaks(self, x: np.ndarray, sign: int) -> np.ndarray:
        """Search between the neighbours of each sample whose error is at least theirs."""
        shares = self._shares(x, sign)
        padded = np.pad(shares, 1, constant_values=-np.inf)
        peaks = np.flatnonzero((shares >= padded[:-2]) & (shares >= padded[2:]))
        peaks = peaks[np.argsort(-shares[peaks])][:_MOST_PEAKS]
        left = x[np.maximum(peaks - 1, 0)]
        right = x[np.minimum(peaks + 1, len(x) - 1)]
        return self._misses_within(x[peaks], left, right, sign)

    def _misses_within(
        self, worst: np.ndarray, left: np.ndarray, right: np.ndarray, sign: int = 0
    ) -> np.ndarray:
        """Close in on the largest error in each interval, from the worst point so far. Keep those that miss."""
        rows = np.arange(len(worst))
        for _ in range(_CLOSING_STEPS):
            before = np.linspace(left, worst, _TRIALS_PER_SIDE + 1, axis=1)
            after = np.linspace(worst, right, _TRIALS_PER_SIDE + 1, axis=1)
            trials = np.hstack([before, after[:, 1:]])
            at = self._shares(trials, sign).argmax(axis=1)
            worst = trials[rows, at]
            left = trials[rows, np.maximum(at - 1, 0)]
            right = trials[rows, np.minimum(at + 1, 2 * _TRIALS_PER_SIDE)]
        return worst[self._shares(worst) > _MISS]

    def _by_enclosing(self) -> np.ndarray:
        """Halve the pieces until each interval has a miss at its middle, or a proof that it has none."""
        knots = self._pieces.knots
        left, right = knots[:-1], knots[1:]
        budget = _MOST_HALVINGS + _HALVINGS_PER_PIECE * len(knots)
        misses = np.empty(0)
        while len(left):
            budget -= len(left)
            if budget < 0:
                if len(misses):
                    break
                raise TooCostly(
                    f"the formula varies too fast near x = {left[0]:.9g} for its error to be bounded; "
                    "choose a shorter interval, or give a callable, which is only sampled"
                )
            # An interval around 0 is cut there, since formulas are often singular at 0.
            middle = np.where((left < 0) & (right > 0), 0.0, left + (right - left) / 2)
            missed = self._shares(middle) > _MISS
            if missed.any():
                misses = np.append(misses, self._misses_within(middle[missed], left[missed], right[missed]))

            allowed = _PROVED * np.min([self._fitter.tolerance(x) for x in (left, middle, right)], axis=0)
            unproved = np.zeros(len(left), bool)
            for i in np.flatnonzero(~missed):
                unproved[i] = not self._is_proved(left[i], right[i], allowed[i])

            wide_enough = right - left > _NARROWEST * (self._hi - self._lo)
            divisible = wide_enough & (left < middle) & (middle < right)
            # An enclosure can stay wide however short its interval is, as for x^x at 0. There the samples must do.
            if (unproved & ~divisible).any():
                self.evidence = "sampled"
            halved = unproved & divisible
            left, right = np.append(left[halved], middle[halved]), np.append(middle[halved], right[halved])
        return misses

    def _is_proved(self, left: float, right: float, allowed: float) -> bool:
        """Try to prove that the error on [left, right], which lies in one piece, is at most ``allowed``.

        The error is written as a polynomial in u plus a bounded remainder, for x = centre + radius u and |u| <= 1.
        """
        centre = (arb(left) + right) / 2
        radius = (arb(right) - left) / 2
        error = -self._fit_about(left, centre, radius)
        remainder = 0.0
        for summand in self._summands:
            expansion, rest = self._expanded(summand, arb(left), arb(right), allowed / _NEGLIGIBLE_PARTS)
            error += expansion
            remainder += rest
        coefficients = error.coeffs()[: self._n_taylor_terms] or [arb(0)]
        remainder += sum(float(coefficient.rad()) for coefficient in coefficients)
        if not remainder < math.inf:
            return False

        at_nodes = np.abs(np.polyval([*map(float, reversed(coefficients))], _NODES))
        # If the true error is too large throughout while float64 sees none, no refitting can mend it.
        if at_nodes.min() - remainder > allowed and self._shares(np.array([left, right])).max() <= _MISS:
            raise TooFine(
                f"float64 loses the formula's value near x = {left:.9g}; rewrite it without cancellation"
            )
        # By Ehlich and Zeller, a polynomial of degree n is at most 1 / cos(n pi / 2m) times its largest value at m
        # Chebyshev points. One degree is to spare here, for the rounding of these few operations.
        largest = at_nodes.max() / math.cos(self._n_taylor_terms * math.pi / (2 * len(_NODES)))
        return largest + remainder <= allowed

    def _fit_about(self, left: float, centre: arb, radius: arb) -> arb_series:
        """Write the piece that lies to the right of ``left`` as a polynomial in u."""
        piece = np.searchsorted(self._pieces.knots, left, "right") - 1
        start, end = map(arb, self._pieces.knots[piece : piece + 2])
        local = (2 * arb_series([centre, radius]) - start - end) / (end - start)
        fit = arb_series([])
        for coefficient in reversed(self._pieces.coefficients[piece, :, 0].tolist()):
            fit = fit * local + coefficient
        return fit

    def _expanded(
        self, summand: sympy.Expr, left: arb, right: arb, negligible: float
    ) -> tuple[arb_series, float]:
        """Find a summand's Taylor polynomial in u or, if that is closer, a constant. Bound what it leaves out."""
        radius = (right - left) / 2
        expansion = arb_series([])
        remainder = math.inf
        everywhere = enclosures.taylor_series(summand, left.union(right), radius)
        at_centre = enclosures.taylor_series(summand, left + radius, radius)
        if everywhere is not None and at_centre is not None:
            expansion = at_centre
            remainder = float(everywhere[self._n_taylor_terms].abs_upper())  # This is Lagrange's form.
        if remainder > negligible:
            values = enclosures.values(summand, left, right)
            if values.is_finite() and float(values.rad()) < remainder:
                return arb_series([values.mid()]), float(values.rad())
        return expansion, remainder
