"""The law of the data, as an exact sum of pieces with mass 1. Use it inside `working_precision`."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from flint import arb, arb_poly, ctx, fmpq

from .....costs import TooCostly
from .....diffusion.cut_mixture import CutMixture
from .....diffusion.density import Density
from .....diffusion.mixture import GaussianMixture
from .....diffusion.parts import parts_of
from .....diffusion.spline_density import SplineDensity
from .....formulas.balls import working_precision
from .pieces import NormalPiece, Piece, PolynomialPiece, Stretch, exactly, normal_tails, spline_pieces
from .rounded import above, below

MOMENTS = 72
"""A block has this many moments."""

# Each piece costs about a millisecond for each size of block, and a normal one does so in every block that it covers.
_MOST_TERMS = 20_000
_MOST_NORMALS = 200
_FEW_NORMALS = 32  # So many are worth diffusing one by one. It is a choice.

# Moments cancel, by some bits for each order. Their precision is doubled until they are good to this share of the mass.
_FIRST_BITS = 384
_MOST_BITS = 200_000
_MOMENT_ERROR = 2.0**-56


class Block(NamedTuple):
    """The law's part on a stretch: its mass, and the means of s^k under it (MOMENTS,), each right to 2^-52."""

    mass: arb
    moments: np.ndarray


class Law:
    """A probability density on the line.

    Attributes
    ----------
    pieces
        Their sum is the density, apart from the far tails of its normal laws.
    lost
        A bound on the mass of those tails.
    lo, hi
        All pieces lie between these.
    whole_normals
        The pieces, if they are a few normal laws without cuts. Otherwise this is empty.
    """

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.lo = min(piece.lo for piece in pieces)
        self.hi = max(piece.hi for piece in pieces)
        self._normals = [piece for piece in pieces if isinstance(piece, NormalPiece)]
        self._polynomials = [piece for piece in pieces if isinstance(piece, PolynomialPiece)]
        whole = [piece for piece in self._normals if piece.cuts == (None, None)]
        self.whole_normals = whole if len(whole) == len(pieces) <= _FEW_NORMALS else []
        self.lost = sum((piece.lost for piece in self._normals), arb(0))
        self._starts = np.array([below(arb(piece.lo)) for piece in pieces])
        self._ends = np.array([above(arb(piece.hi)) for piece in pieces])
        self._blocks: dict[tuple[int, int], Block | None] = {}
        self._norms: dict[int, arb] = {}

    @classmethod
    def of(cls, density: Density) -> Law:
        """Read a density's terms, and scale them to a mass of exactly 1. Refuse a density whose terms are unknown."""
        parts = parts_of(density)
        if density.d != 1:
            raise ValueError(
                f"a proof needs a density in one dimension, but this has {density.d}; measure with score_error"
            )
        if isinstance(density, GaussianMixture):
            return cls(_mixture_pieces(density))
        if not parts.has_terms or parts.A is not None:
            raise ValueError(
                f"a proof needs a SplineDensity, a GaussianMixture or a fitted model's density, but this is a "
                f"{type(density).__name__}; measure with score_error"
            )
        share = exactly(parts.normal_share)
        pieces: list[Piece] = []
        if parts.spline is not None:
            pieces += _spline_pieces(parts.spline, 1 - share)
        if parts.normals is not None:
            pieces += _cut_pieces(parts.normals, share)
        return cls(pieces)

    def meeting(self, lo: fmpq, hi: fmpq) -> list[Piece]:
        """List the pieces that share more than a point with [lo, hi]."""
        near = np.flatnonzero((self._starts <= above(arb(hi))) & (self._ends >= below(arb(lo))))
        pieces = (self.pieces[i] for i in near.tolist())
        return [piece for piece in pieces if piece.lo < hi and lo < piece.hi]

    def block(self, level: int, index: int) -> Block | None:
        """Integrate over the stretch of half-width 2^level about ``(2 index + 1) 2^level``. None means no mass."""
        if (level, index) not in self._blocks:
            half = fmpq(2) ** level
            self._blocks[level, index] = self._integrated(Stretch((2 * index + 1) * half, half))
        return self._blocks[level, index]

    def norm(self, q: int) -> arb:
        """Bound the q-th root of the mean of ``|y|^q``, for an even q. A standard normal's is under sqrt(q)."""
        if q not in self._norms:
            reaches = [arb(max(-piece.lo, piece.hi)) for piece in self._polynomials]
            reaches += [abs(piece.mean) + piece.deviation * arb(q).sqrt() for piece in self._normals]
            heights = sum((piece.height for piece in self._normals), arb(1))
            self._norms[q] = max(reach.upper() for reach in reaches) * heights.root(q)
        return self._norms[q]

    def bulk(self, negligible: float) -> tuple[list[tuple[float, float]], arb]:
        """List intervals that hold all but about a negligible mass, and bound the mass outside them.

        The intervals may overlap.
        """
        intervals = []
        outside = arb(0)
        for piece in sorted(self._polynomials, key=PolynomialPiece.mass):
            if outside + piece.mass() < negligible / 2:
                outside += piece.mass()
            else:
                intervals.append((below(arb(piece.lo)), above(arb(piece.hi))))

        # The mass past z deviations is under height * exp(-z^2 / 2).
        for normal in self._normals:
            deviations = (2 * (normal.height * 2 * len(self._normals) / negligible).max(1).log()).sqrt()
            reach = deviations * normal.deviation
            lo = max(below(normal.mean - reach), below(arb(normal.lo)))
            hi = min(above(normal.mean + reach), above(arb(normal.hi)))
            outside += normal.height * normal_tails(deviations) + normal.lost
            if lo < hi:
                intervals.append((lo, hi))
        return intervals, outside

    def _integrated(self, stretch: Stretch) -> Block | None:
        pieces = self.meeting(stretch.centre - stretch.half, stretch.centre + stretch.half)
        if not pieces:
            return None
        bits = _FIRST_BITS
        while bits <= _MOST_BITS:
            with working_precision(bits, ctx.cap):
                total = sum((piece.moments(stretch, MOMENTS) for piece in pieces), arb_poly())
                means = [total[k] / total[0] for k in range(MOMENTS)]
            if all(mean.is_finite() and mean.rad() < _MOMENT_ERROR for mean in means):
                return Block(total[0], np.array([float(mean) for mean in means]))
            bits *= 2
        raise TooCostly("the density's scales differ too much for a proof; measure with score_error")


def _spline_pieces(spline: SplineDensity, mass: fmpq) -> list[PolynomialPiece]:
    _require_few(spline.N, _MOST_TERMS, "B-splines")
    lo, hi = map(exactly, spline.placement.box[0])
    own_lo, own_hi = map(exactly, spline.placement.own_box[0])
    unit = (hi - lo) / (own_hi - own_lo)
    pieces: list[PolynomialPiece] = []
    for box, shifts, coefficients in spline.own_patches:
        if not (coefficients >= 0).all():
            raise ValueError("a proof needs a spline whose coefficients are not negative")
        terms = zip(shifts[:, 0].tolist(), map(exactly, coefficients), strict=True)
        cells = range(int(box.lo[0]), int(box.hi[0]))
        pieces += spline_pieces(terms, spline.degree, cells, lo - unit * own_lo, unit / 2 ** int(box.level))
    factor = mass / sum(piece.mass() for piece in pieces)
    return [piece.times(factor) for piece in pieces]


def _mixture_pieces(mixture: GaussianMixture) -> list[NormalPiece]:
    return [
        NormalPiece.of(weight, exactly(mixture.means[k, 0]), exactly(mixture.variances[k]))
        for k, weight in _shares(mixture.weights, fmpq(1))
    ]


def _cut_pieces(mixture: CutMixture, mass: fmpq) -> list[NormalPiece]:
    parts = mixture.components
    pieces = []
    for k, weight in _shares(parts.weights, mass):
        sign = 1 if parts.axes[k, 0, 0] > 0 else -1  # The one axis may point either way.
        ends = sorted([sign * parts.lower[k, 0], sign * parts.upper[k, 0]])
        cuts = [exactly(end) if math.isfinite(end) else None for end in ends]
        mean = sign * exactly(parts.centres[k, 0])
        piece = NormalPiece.of(weight, mean, exactly(parts.deviations[k, 0]) ** 2, *cuts)
        if not piece.lo < piece.hi:
            raise ValueError(
                "a normal law is cut too far from its mean for a proof; measure with score_error"
            )
        pieces.append(piece)
    return pieces


def _shares(weights: np.ndarray, mass: fmpq) -> Iterator[tuple[int, fmpq]]:
    """Share a mass out among the normal laws that have any weight."""
    present = np.flatnonzero(weights > 0).tolist()
    _require_few(len(present), _MOST_NORMALS, "normal laws")
    total = sum(exactly(weights[k]) for k in present)
    return ((k, mass * exactly(weights[k]) / total) for k in present)


def _require_few(count: int, most: int, what: str) -> None:
    if count > most:
        raise TooCostly(
            f"a proof takes a density of up to {most:,} {what}, but this has {count:,}; measure with score_error"
        )
