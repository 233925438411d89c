"""What each kind of node makes of its sources' polynomials, ranges and misses.

Each operation writes the node's polynomial and its dependence into the models, and returns the rest as a `Step`.
"""

from typing import NamedTuple

import numpy as np

from ....support.compilation import inlined, subroutine
from ..monomials import centre_and_radius
from .allowances import UNIT, above, below, grown
from .lines import Band, square_band
from .models import LINEAR, QUADRATIC, Models, Patches
from .polynomials import Basis, add_multiple, add_product, norm, restrict, widened
from .tape import Tape

_TEETH_FOR_BANDS = 4  # A product whose factors span more teeth is not tried with bands. It is tuned.


class Step(NamedTuple):
    """What an operation has found, beside its polynomial. ``inherited`` bounds the sum of s_ij d_j."""

    lo: float
    hi: float
    local: float
    fixed: float
    inherited: float


@inlined
def input_step(basis: Basis, models: Models, i: int, axis: int, lo: np.ndarray, hi: np.ndarray) -> Step:
    """Write a coordinate as its centre plus its radius times its variable, which is exact."""
    p = models.polynomials[i]
    models.degrees[i] = widened(basis, p, -1, 1)
    p[0], p[1 + axis] = centre_and_radius(lo[axis], hi[axis])
    return Step(lo[axis], hi[axis], 0.0, 0.0, 0.0)


@inlined
def known_step(
    basis: Basis,
    models: Models,
    i: int,
    lo: np.ndarray,
    hi: np.ndarray,
    patches: Patches,
    patch: int,
    index: int,
) -> Step:
    """Expand the patch's polynomial about the cell's centre, and cut it off at the order."""
    for a in range(len(lo)):
        centre, radius = centre_and_radius(lo[a], hi[a])
        patch_centre, patch_radius = centre_and_radius(patches.lo[patch, a], patches.hi[patch, a])
        models.shifts[a] = (centre - patch_centre) / patch_radius
        models.ratios[a] = radius / patch_radius
    whole = models.patch
    for k in range(len(whole)):
        whole[k] = patches.coefficients[patch, index, k]
    rounding = restrict(basis, whole, models.shifts, models.ratios)

    local = patches.remainders[patch, index] + rounding
    kept = basis.sizes[basis.order]
    for k in range(kept):
        models.polynomials[i, k] = whole[k]
    for k in range(kept, len(whole)):
        local += abs(whole[k])
    models.degrees[i] = basis.order
    size = grown(norm(basis, whole, basis.order) + local)
    return Step(-size, size, local, rounding, 0.0)


@inlined
def sum_step(tape: Tape, basis: Basis, models: Models, i: int) -> Step:
    """Add up the sources, each with its weight."""
    p = models.polynomials[i]
    p[0] = lo = hi = tape.numbers[i]
    degree = 0
    size = range_size = abs(lo)
    inherited = 0.0
    for e in range(tape.starts[i], tape.starts[i + 1]):
        j = tape.sources[e]
        weight = tape.weights[e]
        degree = widened(basis, p, degree, models.degrees[j])
        add_multiple(basis, p, weight, models.polynomials[j], models.degrees[j])
        inherited += abs(weight) * models.misses[j]
        size += abs(weight) * models.norms[j]
        lo += min(weight * models.lo[j], weight * models.hi[j])
        hi += max(weight * models.lo[j], weight * models.hi[j])
        range_size += abs(weight) * max(-models.lo[j], models.hi[j])
    models.degrees[i] = degree
    models.dependence[i] = LINEAR

    # A term is rounded as a weight, as a product, and in each addition.
    share = (tape.starts[i + 1] - tape.starts[i] + 3) * (UNIT / 2)
    margin = grown(share * range_size)
    rounding = share * (size + inherited)
    return Step(below(lo - margin), above(hi + margin), rounding, rounding, inherited)


@inlined
def band_step(tape: Tape, basis: Basis, models: Models, i: int, band: Band) -> Step:
    """Apply the band's middle line to the polynomial of the node's argument."""
    z = tape.sources[tape.starts[i]]
    p = models.polynomials[i]
    degree = models.degrees[z] if band.slope != 0 else 0
    for k in range(basis.sizes[degree]):
        p[k] = band.slope * models.polynomials[z, k]
    p[0] += band.intercept
    models.degrees[i] = degree
    models.dependence[i] = LINEAR
    models.slopes[tape.starts[i]] = band.slope

    rounding = band.rounding + UNIT * (abs(band.slope) * models.norms[z] + abs(band.intercept))
    lo = below(band.lo - band.rounding)
    hi = above(band.hi + band.rounding)
    return Step(lo, hi, band.gap + rounding, rounding, abs(band.slope) * models.misses[z])


@inlined
def square_step(tape: Tape, basis: Basis, models: Models, i: int) -> Step:
    """Take a band or the true square, whichever misses less."""
    u = tape.sources[tape.starts[i]]
    cell = tape.numbers[i]
    band = square_band(cell, models.lo[u], models.hi[u])
    half_tooth = cell * cell / 8
    models.teeth[i] = min(half_tooth, band.gap)
    if basis.order > 1 and band.gap > half_tooth:
        # The chords lie up to cell^2 / 4 above u^2.
        product = _multiplied(basis, models, i, u, u)
        models.polynomials[i, 0] += half_tooth
        rounding = UNIT * abs(models.polynomials[i, 0])
        local = product.local + half_tooth + _shortfall(cell, max(-models.lo[u], models.hi[u])) + rounding
        if local < band.gap:
            lo = below(band.lo - band.rounding)
            hi = above(band.hi + band.rounding)
            return Step(lo, hi, local, product.fixed + rounding, product.inherited)
    return band_step(tape, basis, models, i, band)


@inlined
def product_step(tape: Tape, basis: Basis, models: Models, i: int) -> Step:
    """Take the true product, give or take its teeth, or else the bands of its two squares."""
    x = tape.sources[tape.starts[i]]
    y = tape.sources[tape.starts[i] + 1]
    cell = tape.numbers[i]
    exact = _multiplied(basis, models, i, x, y)
    if cell == 0:
        return exact

    # Each square's error is an even function, of height cell^2 / 4 and slope at most cell. Their arguments differ by y,
    # and but for a sign by x.
    x_size = max(-models.lo[x], models.hi[x])
    y_size = max(-models.lo[y], models.hi[y])
    teeth = cell * min(cell / 4, x_size, y_size)
    error = grown(teeth + _shortfall(cell, above(x_size + y_size) / 2))
    lo = below(exact.lo - error)
    hi = above(exact.hi + error)
    step = Step(lo, hi, exact.local + error, exact.fixed, exact.inherited)
    models.teeth[i] = teeth
    # Only factors that span about a tooth can gain from following the squares themselves.
    is_narrow = (models.hi[x] - models.lo[x]) + (models.hi[y] - models.lo[y]) < _TEETH_FOR_BANDS * cell
    return _two_bands(tape, basis, models, i, step) if is_narrow else step


@subroutine(_nrt=False, error_model="numpy")
def _two_bands(tape: Tape, basis: Basis, models: Models, i: int, so_far: Step) -> Step:
    """Enclose a product's two squares by bands, if that misses less than what has been found so far."""
    e = tape.starts[i]
    x = tape.sources[e]
    y = tape.sources[e + 1]
    cell = tape.numbers[i]
    plus = square_band(cell, below(models.lo[x] + models.lo[y]) / 2, above(models.hi[x] + models.hi[y]) / 2)
    minus = square_band(cell, below(models.lo[x] - models.hi[y]) / 2, above(models.hi[x] - models.lo[y]) / 2)
    x_slope = (plus.slope - minus.slope) / 2
    y_slope = (plus.slope + minus.slope) / 2
    inherited = abs(x_slope) * models.misses[x] + abs(y_slope) * models.misses[y]
    size = (
        abs(x_slope) * models.norms[x]
        + abs(y_slope) * models.norms[y]
        + abs(plus.intercept)
        + abs(minus.intercept)
    )
    rounding = plus.rounding + minus.rounding + 2 * UNIT * (size + inherited)
    gap = plus.gap + minus.gap
    if not gap + rounding < so_far.local:
        return so_far

    p = models.polynomials[i]
    models.degrees[i] = widened(basis, p, -1, max(models.degrees[x], models.degrees[y]))
    p[0] = plus.intercept - minus.intercept
    add_multiple(basis, p, x_slope, models.polynomials[x], models.degrees[x])
    add_multiple(basis, p, y_slope, models.polynomials[y], models.degrees[y])
    models.dependence[i] = LINEAR
    models.slopes[e] = x_slope
    models.slopes[e + 1] = y_slope
    models.teeth[i] = min(models.teeth[i], gap)
    return Step(so_far.lo, so_far.hi, gap + rounding, rounding, inherited)


@inlined
def _shortfall(cell: float, largest: float) -> float:
    """Bound how far a square's chords fall below u^2 for |u| up to ``largest``, as they do past 1."""
    beyond = max(largest - 1, 0.0)
    return beyond * (beyond + cell)


@subroutine(_nrt=False, error_model="numpy")
def _multiplied(basis: Basis, models: Models, i: int, x: int, y: int) -> Step:
    """Multiply two nodes: (p_x + d_x) (p_y + d_y) = p_x p_y + p_y d_x + p_x d_y + d_x d_y."""
    p = models.polynomials[i]
    x_degree = models.degrees[x]
    y_degree = models.degrees[y]
    degree = widened(basis, p, -1, min(x_degree + y_degree, basis.order))
    dropped = add_product(basis, p, 1.0, models.polynomials[x], x_degree, models.polynomials[y], y_degree)
    models.degrees[i] = degree
    models.dependence[i] = QUADRATIC

    lo = np.inf
    hi = -np.inf
    for a in (models.lo[x], models.hi[x]):
        for b in (models.lo[y], models.hi[y]):
            lo = min(lo, a * b)
            hi = max(hi, a * b)
    # A coefficient sums one product for each divisor of its monomial, and there are at most 2^degree of those.
    summands = min(1 << degree, basis.sizes[min(x_degree, y_degree)])
    rounding = (summands + 1) * (UNIT / 2) * models.norms[x] * models.norms[y]
    local = dropped + models.misses[x] * models.misses[y] + rounding
    inherited = models.norms[y] * models.misses[x] + models.norms[x] * models.misses[y]
    return Step(below(lo), above(hi), local, rounding, inherited)
