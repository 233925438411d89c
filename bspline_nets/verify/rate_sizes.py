"""The sizes at which `rates` measures: their defaults, their checks, and what a network of each size is asked for.

Every refusal here comes before anything is built or fitted.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..compact import TooFine
from ..costs import TooCostly, limits
from ..splines.targets import besov_target
from ..support.arguments import integer, real
from ..support.messages import brief
from .score_report import require_buildable

DEGREE = 3  # of the splines, both in the networks and in `fit`

# Two sizes always lie on a line. And over less than a doubling, a slope shows only the staircase of whole cells.
_FEWEST_SIZES = 3
_LEAST_SPAN = 2
# By the dimension, the ends of the default N, and the largest N that is taken. These are choices that bound the time.
_USUAL_TERMS = {1: (16, 256), 2: (32, 512)}
_MOST_TERMS = 2**17
# By the dimension, the least eps at which a separated network is tried. A finer one takes minutes to fit.
_FINEST_SEPARATED = {1: 4e-5, 2: 1e-3}
_USUAL_NETWORKS = 4
_USUAL_DRAWS = (10**3, 10**4, 10**5, 10**6)
_FEWEST_DRAWS = 100  # a fit to fewer is nearly uniform, whatever s is
_BYTES_A_COORDINATE = 100  # an allowance for the draws, and for the copies that a fit makes

# A spline's score is worst where the noise is a quarter to a half of a cell. The times begin before that.
_LEAST_NOISE_IN_CELLS = 1 / 16
# The least eps that float64 honours grows with the root of the density's peak, which is under twice the uniform one's.
_MARGIN_FOR_THE_PEAK = math.sqrt(2)


class NetworkRequest(NamedTuple):
    """The error bound and the range of times of the score network that has N terms."""

    eps: float
    t_min: float
    t_max: float

    @classmethod
    def of(cls, s: float, d: int, N: int) -> NetworkRequest:
        """Follow Theorem 3.1, in which eps is of order N^(-s/d), t_min is a power of 1/N, and t_max is log N.

        The constant of eps is the amplitude of the target's largest wave, which is the same for every seed.
        """
        amplitude = float(besov_target(s, d).waves.amplitudes[0])
        cell = 2 / N ** (1 / d)
        least_sigma = _LEAST_NOISE_IN_CELLS * cell
        # At early times sigma^2 is 2t.
        return cls(eps=amplitude * N ** (-s / d), t_min=least_sigma**2 / 2, t_max=math.log(N))


def series_method(s: float, d: int, most_terms: int) -> str | None:
    """Choose the `method` of a whole series, since a slope across two constructions would be that of neither."""
    return None if NetworkRequest.of(s, d, most_terms).eps >= _FINEST_SEPARATED[d] else "folded"


def checked_smoothness(s: float) -> float:
    """Return s, if cubic splines and float64 can show its rate."""
    s = real("s", s, 0)
    if s > DEGREE:
        raise ValueError(
            f"s = {s:g} is past the splines' degree, {DEGREE}, where their rate stops following s and their error "
            f"is soon too small for a float64 network; give s <= {DEGREE}"
        )
    return s


def checked_dimension(d: int) -> int:
    """Return d, if enough networks can be built in it."""
    d = integer("d", d, 1)
    if d not in _USUAL_TERMS:
        raise TooCostly(
            f"in d = {d} each score network takes minutes to build, so a series would take too long; "
            "give d = 1 or 2, or for the rate in n alone, sweep bspline_nets.fit_errors, which takes d <= 3"
        )
    return d


def numbers_of_terms(given: Iterable[int] | None, s: float, d: int) -> list[int]:
    """Check the values of N, or spread some evenly in log N over as much of the usual range as float64 allows."""
    if given is None:
        least, most = _USUAL_TERMS[d]
        return np.geomspace(least, _most_in_float64(most, s, d), _USUAL_NETWORKS).round().astype(int).tolist()

    coarsest_level = (2 + DEGREE) ** d
    sizes = _series("N", given, coarsest_level, _MOST_TERMS)
    if not _suits_float64(sizes[-1], s, d):
        raise TooFine(
            f"N = {sizes[-1]} needs eps = {NetworkRequest.of(s, d, sizes[-1]).eps:.2g}, which float64 cannot honour; "
            f"keep N at or below {_most_in_float64(sizes[-1], s, d)}, or give a smaller s"
        )
    return sizes


def numbers_of_draws(given: Iterable[int] | None, d: int) -> list[int]:
    """Check the values of n, or give the usual ones."""
    sizes = _series("n", _USUAL_DRAWS if given is None else given, _FEWEST_DRAWS)
    limits.check_memory(
        _BYTES_A_COORDINATE * sizes[-1] * d, f"a fit to {sizes[-1]:,} draws", "give smaller n"
    )
    return sizes


def _series(name: str, given: Iterable[int], least: int, most: float = math.inf) -> list[int]:
    """Return the distinct sizes in rising order, if a slope can be fitted to them."""
    listed = given if np.iterable(given) and not isinstance(given, str) else [given]
    sizes = sorted({integer(name, size, least, most) for size in listed})
    if len(sizes) < _FEWEST_SIZES or sizes[-1] < _LEAST_SPAN * sizes[0]:
        raise ValueError(
            f"a slope needs {_FEWEST_SIZES} or more different values of {name}, the largest at least {_LEAST_SPAN} "
            f"times the least, but they are {brief(sizes)}; give more, or leave {name} out"
        )
    return sizes


def _suits_float64(N: int, s: float, d: int) -> bool:
    eps, t_min, t_max = NetworkRequest.of(s, d, N)
    try:
        require_buildable(
            "compact", d, eps / _MARGIN_FOR_THE_PEAK, t_min, t_max, schedule=None, method="folded"
        )
    except TooFine:
        return False
    return True


def _most_in_float64(N: int, s: float, d: int) -> int:
    """Find the largest power of two, up to N, whose network float64 can honour."""
    most = 2 ** int(math.log2(N))
    while not _suits_float64(most, s, d):
        most //= 2
    return most
