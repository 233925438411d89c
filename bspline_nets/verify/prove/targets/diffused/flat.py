"""The diffusion on a box of any width, where the law is close to one polynomial.

With ``y = x / m`` and ``tau = sigma / m``, the density is ``p = q / m``, where q is the mean of f(y + tau z) over a
standard normal z. And ``m sigma p'`` is the mean of ``z f(y + tau z)``. For a polynomial both means are polynomials in
y and tau. If f is within eta of it on all that the kernel reaches, then both are within eta of those.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly

from ..models import BoxModel
from .clock import Span
from .integrals import Integrals, Line, bell, window
from .laws import Law
from .pieces import Piece, Stretch, exactly

# The polynomial must fit this far out. Beyond, the kernel is under 1e-21 of its largest value.
_DEVIATIONS = 10

# These three only decide when the attempt is worth its time.
_DEGREE = 10
_MOST_PIECES = 48
_WORST_FIT = 1e-3  # relative to the polynomial's size

_NODES = np.polynomial.chebyshev.chebpts1(_DEGREE + 1)
_EXACT_NODES = [exactly(node) for node in _NODES]
_INTERPOLATION = np.linalg.inv(np.vander(_NODES, increasing=True))


def flat(law: Law, x: BoxModel, span: Span) -> Integrals | None:
    """Expand the integrals on the box of x and the span. Return None if no polynomial fits the law there."""
    near = window(x, span, _DEVIATIONS)
    if not (near.low >= law.lo and near.high <= law.hi):
        return None
    stretch = Stretch.between(near.low.fmpq(), near.high.fmpq())
    pieces = law.meeting(near.low.fmpq(), near.high.fmpq())
    if not 0 < len(pieces) <= _MOST_PIECES:
        return None
    coefficients = _interpolated(pieces, stretch)
    size = sum((abs(arb(coefficient)) for coefficient in coefficients), arb(0))
    if not size.is_finite():
        return None
    distance = arb(0)
    for on_part in _distances(pieces, stretch, arb_poly(coefficients)):
        if not on_part < _WORST_FIT * size:
            return None
        distance = distance.max(on_part)

    y = x * span.over_m
    noise = span.tau / stretch.half
    zeroth, slope = _smoothed(coefficients, (y - stretch.centre) / stretch.half, noise * noise)

    # Past D deviations, |z| times the kernel is under D bell(D) / tau, and the law has at most mass 1. The lost tails
    # may lie anywhere. The polynomial is at most size (2 |z| / D)^degree there, and |z| times that has a mean of at
    # most size 2^(degree + 1) bell(D), since degree + 1 <= D^2 / 2.
    of_law = (_DEVIATIONS * bell(_DEVIATIONS) + law.lost) * span.over_tau.magnitude()
    of_polynomial = size * 2 ** (_DEGREE + 1) * bell(_DEVIATIONS)
    error = distance + of_law + of_polynomial
    return Integrals(
        log_factor=-span.log_m,
        zeroth=zeroth.widened(error),
        first=(slope * noise).widened(error),
        pull=Line(x.constant(0.0), x.constant(1.0)),
        mean=Line(y, span.tau),
    )


def _interpolated(pieces: list[Piece], stretch: Stretch) -> list[float]:
    """Choose a polynomial in s. Any choice is sound, since `_distances` measures it."""
    points = [stretch.centre + stretch.half * node for node in _EXACT_NODES]
    values = [sum(float(piece.value(y)) for piece in pieces if piece.lo <= y < piece.hi) for y in points]
    return (_INTERPOLATION @ values).tolist()


def _distances(pieces: list[Piece], stretch: Stretch, polynomial: arb_poly) -> Iterator[arb]:
    """Bound the distance between the pieces' sum and a polynomial in s, on each part between two of their ends."""
    ends = {stretch.place(end) for piece in pieces for end in (piece.lo, piece.hi)}
    for start, end in pairwise(sorted({fmpq(-1), fmpq(1), *ends})):
        in_s = Stretch.between(start, end)
        part = Stretch(stretch.centre + stretch.half * in_s.centre, stretch.half * in_s.half)
        difference = -polynomial(arb_poly(fmpq_poly(list(in_s))))
        distance = arb(0)
        for piece in pieces:
            if piece.lo < part.centre < piece.hi:
                taylor, remainder = piece.taylor(part)
                difference += taylor
                distance += remainder
        yield sum(map(abs, difference.coeffs()), distance)


def _smoothed(coefficients: list[float], s: BoxModel, variance: BoxModel) -> tuple[BoxModel, BoxModel]:
    """Give the means of a polynomial and of its derivative, under the normal law with the mean s and this variance."""
    moments = [s.constant(1.0), s]
    for k in range(1, _DEGREE):
        moments.append(moments[k] * s + moments[k - 1] * variance * k)
    value = s.constant(coefficients[0])
    slope = s.constant(0.0)
    for k in range(1, _DEGREE + 1):
        value += moments[k] * coefficients[k]
        slope += moments[k - 1] * (k * arb(coefficients[k]))
    return value, slope
