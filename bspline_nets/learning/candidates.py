"""The laws that a fit may return, from the most to the least promising.

A spline follows edges, jumps and the detail of a large table. But its knots lie along the axes, so a thin
correlation or a far cluster would need more coefficients than the rows can pay for. A mixture of normal laws has the
opposite strengths. Where the choice is in doubt, both are fitted and compared on unseen rows.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..diffusion.cut_mixture import Components
from . import knots
from .binning import Histogram, histogram
from .cutting import cut_off, leaks, reweighted
from .mixture_fit import MixtureFit, mixture_fits
from .normals import Normals
from .rows import Rows
from .stretching import as_normals
from .tails import far_tail, near_tail, remote_tails

# From this many rows on, a spline is not challenged if it needs no more knots and the rows fill much of the cube.
_MANY_ROWS = 50_000
_ROWS_FOR_THE_FAR_TAIL = 10_000
# What each of a spline's parameters gains on its own rows over unseen ones, in nats. It is 1 in the limit of AIC.
_OPTIMISM = 1.25
# A preference for the spline is overturned by a lead of this many standard errors.
_CLEAR_LEAD = 2.0
_HOPELESS = 0.2  # nats by which a spline may trail, and still be a second choice
# The data ends sharply if a mixture puts this many rows, and this share of all, past its last value.
_MISSING_ROWS = 4.0
_MISSING_SHARE = 0.002


class Effort(NamedTuple):
    """For the report: the method, its effective number of parameters, and how its solver did."""

    method: str
    parameters: float
    fits: int
    bins: int = 0
    most_newton_steps: int = 0
    converged: bool = True


class Candidate(NamedTuple):
    """A spline with normal tails, or normal laws alone.

    Attributes
    ----------
    coefficients
        Of the spline, or None.
    components
        The normal laws, or None. The spline has the weight that they leave.
    """

    coefficients: np.ndarray | None
    components: Components | None
    effort: Effort


def with_uniform_knots(rows: Rows, N: int) -> Candidate:
    """The spline of at most N coefficients."""
    bins = histogram(rows, adaptive=False)
    if not bins.resolves:
        raise ValueError(
            "the middle half of a column fills too little of its range for uniform knots; "
            "leave out N, remove outliers, or take logarithms"
        )
    return _from_spline(rows, bins, knots.uniform(bins.counts, N))


def candidates(rows: Rows, prefer_spline: bool) -> Iterator[Candidate]:
    """Each is fitted only when it is asked for. ``prefer_spline`` settles a choice that the rows leave open."""
    bins = histogram(rows, adaptive=True)
    mixtures = mixture_fits(rows)
    if not bins.resolves:
        yield from (_from_mixture(rows, mixture) for mixture in mixtures)
        return

    mixture = None
    if rows.d > 1 and (rows.count < _MANY_ROWS or bins.is_sparse):
        # The mixture is the quicker, and tells the spline when to give up.
        mixture = next(mixtures)
        log_density = np.average(mixture.log_densities, weights=mixture.weights)
        log_bin_volume = rows.d * math.log(2 / len(bins.counts))
        spline = knots.select(bins.counts, bins.rounding, to_beat=log_density + log_bin_volume)
    else:
        spline = knots.select(bins.counts, bins.rounding)
        if (bins.stretch and bins.stretch.is_long) or (rows.d > 1 and not spline.complete):
            mixture = next(mixtures)

    lead, standard_error = (math.inf, 0.0) if mixture is None else _spline_lead(rows, bins, spline, mixture)
    allowance = _CLEAR_LEAD * standard_error if prefer_spline else 0
    if mixture is None or lead > -allowance:
        yield _from_spline(rows, bins, spline)
        yield _from_mixture(rows, mixture or next(mixtures))
    else:
        yield _from_mixture(rows, mixture)
        if lead > -_HOPELESS:
            yield _from_spline(rows, bins, spline)
    yield _from_mixture(rows, next(mixtures))


def _spline_lead(
    rows: Rows, bins: Histogram, spline: knots.Selection, mixture: MixtureFit
) -> tuple[float, float]:
    """How much more log-likelihood the spline may expect on a new row than the mixture, and the standard error."""
    gains = bins.log_densities(spline.masses, mixture.tested) - mixture.log_densities
    mean = np.average(gains, weights=mixture.weights)
    variance = np.average((gains - mean) ** 2, weights=mixture.weights)
    cut_away = leaks(mixture.normals, _sharp_ends(rows, mixture.normals)).sum()
    lead = mean - _OPTIMISM * spline.parameters / rows.count - cut_away
    return float(lead), math.sqrt(variance / mixture.weights.sum())


def _from_spline(rows: Rows, bins: Histogram, spline: knots.Selection) -> Candidate:
    effort = Effort(
        "spline", spline.parameters, spline.fits, len(bins.counts), spline.most_steps, spline.converged
    )
    tails = _tails(rows, np.isinf(rows.faces))
    if bins.stretch is not None:
        body = as_normals(spline.masses, bins.stretch, rows.count)
        effort = effort._replace(method="stretched spline")
        return _without_spline(cut_off(body, rows.signed_faces, rows), tails, effort)
    bounded = np.isfinite(rows.faces).all()
    return Candidate(knots.coarsened(spline, rows.count), None if bounded else tails, effort)


def _from_mixture(rows: Rows, mixture: MixtureFit) -> Candidate:
    ends = _sharp_ends(rows, mixture.normals)
    body = cut_off(mixture.normals, ends, rows)
    if leaks(mixture.normals, ends).sum() > _MISSING_SHARE:
        body = reweighted(body, rows)
    tails = _tails(rows, ends != rows.faces)
    return _without_spline(body, tails, Effort("mixture", mixture.parameters, mixture.fits))


def _without_spline(body: Components, tails: Components, effort: Effort) -> Candidate:
    body = body.times((1 - tails.weights.sum()) / body.weights.sum())
    return Candidate(None, Components.joined(body, tails), effort)


def _sharp_ends(rows: Rows, normals: Normals) -> np.ndarray:
    """The stated ends (d, 2), and the cube's faces wherever the laws go on but the rows plainly do not."""
    cube = np.tile([-1.0, 1.0], (rows.d, 1))
    sharp = leaks(normals, cube).sum(axis=0) > max(_MISSING_ROWS / rows.count, _MISSING_SHARE)
    return np.where(sharp, cube, rows.faces)


def _tails(rows: Rows, open_faces: np.ndarray) -> Components:
    """The far tails, and a near one at each of the given faces (d, 2)."""
    far = far_tail(*rows.subset(_ROWS_FOR_THE_FAR_TAIL), rows.count)
    near = [
        cut_off(near_tail(rows, axis, side), rows.signed_faces, rows)
        for axis, side in np.argwhere(open_faces)
    ]
    return Components.joined(cut_off(Normals.joined(far, remote_tails(far, rows)), rows.faces, rows), *near)
