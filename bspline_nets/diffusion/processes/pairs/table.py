"""The quantities of a pair of formulas as polynomial pieces, which are accurate to rounding and fast on arrays.

The pieces shrink towards both ends of the range, so a quantity that vanishes there keeps its relative accuracy. A piece
is worked out when a time first falls in it. If its Taylor polynomials cannot be proved accurate, it is halved. The few
pieces that still fail, such as one with a kink, have each of their times evaluated in ball arithmetic.

The values do not depend on the order in which times are asked for, and threads may share a table.
"""

import math
import threading
from typing import NamedTuple

import numpy as np
from flint import arb
from gmpy2 import mpq

from ....formulas.balls import working_precision
from ....formulas.evaluation import Singular
from ....formulas.taylor_models import TaylorModel
from ....support.compilation import kernel
from .exact import ACCURATE_BITS, UNDERFLOW, Pair, Quantities

# These two are choices. More terms give fewer pieces, and make each value cost more. More halvings leave fewer times to
# ball arithmetic, and take longer to find that a piece is hopeless.
_TERMS = 18
_MOST_HALVINGS = 12

# A piece without polynomials has one of these in place of their row.
_UNTRIED = -1
_POINTWISE = -2


class _Pieces(NamedTuple):
    """Piece i starts at ``knots[i]``, and its polynomials are ``polynomials[rows[i]]``, of shape (terms, quantities).

    Their variable runs over [-1, 1].
    """

    knots: np.ndarray
    rows: np.ndarray
    halvings: np.ndarray
    polynomials: np.ndarray

    def holding(self, t: np.ndarray) -> np.ndarray:
        """Find the piece of each time."""
        return np.searchsorted(self.knots[1:-1], t, side="right")


class Table:
    """The quantities of a pair at any time of its range.

    Attributes
    ----------
    start, finish
        Their limits at t = 0 and at the last time. The second is None if the range has no end.
    """

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self.start = pair.at_start()
        self.finish = pair.at_end() if pair.end < math.inf else None
        knots = pair.knots()
        rows = np.full(len(knots) - 1, _UNTRIED)
        rows[[0, -1]] = _POINTWISE  # These touch the ends.
        no_polynomials = np.empty((0, _TERMS, len(Quantities._fields)))
        self._pieces = _Pieces(knots, rows, np.zeros_like(rows), no_polynomials)
        self._lock = threading.Lock()

    def __call__(self, t: np.ndarray, first: str, count: int) -> np.ndarray:
        """Evaluate ``count`` of the `Quantities`, from the one named on. The result has shape (count, *t.shape)."""
        column = Quantities._fields.index(first)
        times = t.flatten()
        values = np.empty((count, len(times)))
        missed = self._look_up(times, column, values)
        if len(missed):
            self._work_out(times[missed])
            missed = self._look_up(times, column, values)
            distinct, places = np.unique(times[missed], return_inverse=True)
            exact = np.reshape([self._at(time) for time in distinct.tolist()], (-1, len(Quantities._fields)))
            values[:, missed] = exact[places, column : column + count].T
        return values.reshape(count, *t.shape)

    def _look_up(self, times: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
        """Fill in the values of the times that have polynomials, and list the others."""
        knots, rows, _, polynomials = self._pieces
        return _evaluate(knots, rows, polynomials, times, column, values)

    def _at(self, t: float) -> Quantities:
        if t == 0:
            return self.start
        if t < self._pair.end:
            return Quantities(*map(float, self._pair.at(mpq(t))))
        if self.finish is None:
            raise ValueError("formulas for m and sigma have no value at t = inf; use a finite time")
        return self.finish

    def _work_out(self, times: np.ndarray) -> None:
        """Try and halve pieces, until none of these times is in an untried one."""
        with self._lock:
            while True:
                holding = self._pieces.holding(times)
                is_untried = self._pieces.rows[holding] == _UNTRIED
                if not is_untried.any():
                    return
                times = times[is_untried]
                self._pieces = self._after_trying(np.unique(holding[is_untried]))

    def _after_trying(self, chosen: np.ndarray) -> _Pieces:
        """Give each chosen piece its polynomials, or halve it, or give it up. Other threads still read the old ones."""
        knots, rows, halvings, polynomials = self._pieces
        rows = rows.copy()
        halvings = halvings.copy()
        found: list[np.ndarray] = []
        halved = []
        for piece in chosen:
            lo, hi = knots[piece : piece + 2].tolist()
            centre = lo + (hi - lo) / 2
            if not lo < centre < hi or halvings[piece] > _MOST_HALVINGS:
                rows[piece] = _POINTWISE
            elif (coefficients := _polynomials(self._pair, centre, hi - centre)) is not None:
                rows[piece] = len(polynomials) + len(found)
                found.append(coefficients)
            else:
                halvings[piece] += 1
                halved.append(piece)

        places = np.array(halved, np.intp)
        centres = knots[places] + (knots[places + 1] - knots[places]) / 2
        return _Pieces(
            np.insert(knots, places + 1, centres),
            np.insert(rows, places, _UNTRIED),
            np.insert(halvings, places, halvings[places]),
            np.concatenate([polynomials, found]) if found else polynomials,
        )


def _polynomials(pair: Pair, centre: float, radius: float) -> np.ndarray | None:
    """Give the coefficients (terms, quantities) on one piece, or None unless each remainder is below rounding."""
    # A derivative uses up one term, and the remainder another.
    with working_precision(pair.bits_at(mpq(centre)), _TERMS + 2):
        try:
            m, sigma, log_tau = pair.models(arb(centre), arb(radius))
        except Singular:
            return None
        expansions = Quantities(
            m=_terms(m),
            sigma=_terms(sigma),
            fall=_terms(TaylorModel.constant(1) - m),
            log_tau=_terms(log_tau),
            log_tau_rate=_terms_of_rate(log_tau, radius),
            m_rate=_terms_of_rate(m, radius),
            variance_rate=_terms_of_rate(sigma * sigma, radius),
        )
        if not all(map(_is_accurate, expansions)):
            return None
    coefficients = np.array([[float(term) for term in terms[:-1]] for terms in expansions]).T
    return coefficients if np.isfinite(coefficients).all() else None


def _terms(model: TaylorModel) -> list[arb]:
    """List the coefficients, and then an enclosure of the remainder."""
    return [*(model.at_centre[k] for k in range(_TERMS)), model.anywhere[_TERMS]]


def _terms_of_rate(model: TaylorModel, radius: float) -> list[arb]:
    """Do as `_terms` does for the derivative in t."""
    derivative = TaylorModel(model.at_centre.derivative(), model.anywhere.derivative())
    return [term / radius for term in _terms(derivative)]


def _is_accurate(terms: list[arb]) -> bool:
    """Compare the remainder, and the coefficients' own errors, with the largest of the coefficients."""
    *coefficients, remainder = terms
    error = sum((coefficient.rad() for coefficient in coefficients), remainder.abs_upper())
    size = max(coefficient.abs_lower() for coefficient in coefficients)
    return error < size / 2**ACCURATE_BITS + UNDERFLOW


@kernel(nogil=True)
def _evaluate(
    knots: np.ndarray,
    rows: np.ndarray,
    polynomials: np.ndarray,
    times: np.ndarray,
    column: int,
    values: np.ndarray,
) -> np.ndarray:
    """Apply Horner's rule at each time whose piece has polynomials. Return the places of the other times."""
    inner_knots = knots[1:-1]
    is_missed = np.zeros(len(times), np.bool_)
    for i, t in enumerate(times):
        if np.isnan(t):
            values[:, i] = np.nan
            continue
        piece = np.searchsorted(inner_knots, t, side="right")
        if rows[piece] < 0:
            is_missed[i] = True
            continue
        centre = knots[piece] + (knots[piece + 1] - knots[piece]) / 2
        u = (t - centre) / (knots[piece + 1] - centre)
        for quantity in range(len(values)):
            total = 0.0
            for power in range(_TERMS - 1, -1, -1):
                total = total * u + polynomials[rows[piece], power, column + quantity]
            values[quantity, i] = total
    return np.flatnonzero(is_missed)
