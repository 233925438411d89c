"""Measure the paper's two rates on random densities of a known smoothness.

Theorem 3.1 says that a network made from N B-splines is within N^(-s/d) of the score. Theorem 5.1 says that n draws
give the density to within n^(-s/(2s + d)) in total variation. Both hold up to powers of a logarithm. Each seed gives
one density, on which both are measured against the exact law. docs/reference/rates.md explains how to read the result.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .. import compact
from ..diffusion.besov_density import BesovDensity
from ..diffusion.spline_density import SplineDensity
from ..learning.errors import fit_errors
from ..scores.adapter import Score
from ..scores.errors import measure, times_to_check
from ..scores.true_scores import OwnScore
from ..splines.decomposition import decomposer_of
from ..splines.targets import BesovTarget, besov_target
from ..support.arguments import integer
from ..support.progress import progress as progress_bar
from .rate_report import FitRun, NetworkRun, RateReport
from .rate_sizes import (
    DEGREE,
    NetworkRequest,
    checked_dimension,
    checked_smoothness,
    numbers_of_draws,
    numbers_of_terms,
    series_method,
)

_POINTS = 1024  # exact draws at each time, which give an error to a few percent
_SEEDS = 2, 1000  # a standard error needs two, and the most take hours


def rates(
    s: float = 1.5,
    d: int = 1,
    N: Iterable[int] | None = None,
    n: Iterable[int] | None = None,
    seeds: int = 4,
    progress: Callable[[Iterable[Any], int], Iterable[Any]] = progress_bar,
) -> RateReport:
    """Measure how a score network's error falls with its size, and a fit's with its data (Theorems 3.1 and 5.1).

    Parameters
    ----------
    s
        The Besov smoothness of the densities, in (0, 3].
    d
        Their dimension, 1 or 2.
    N
        Three or more numbers of B-splines. A compact score network is built for each, with eps of order N^(-s/d). By
        default there are four, from 16 to 256 if d = 1 and from 32 to 512 if d = 2, or as far as float64 allows.
    n
        Three or more numbers of draws to `fit`. The default is 1e3, 1e4, 1e5 and 1e6.
    seeds
        The number of random densities, at least 2. They are ``besov_target(s, d, seed)`` for seed = 0, 1, and so on.
    progress
        It takes the measurements and their number, and passes the measurements through. The default shows a bar in a
        terminal or a notebook.

    Returns
    -------
    RateReport
        The errors, and the predicted and fitted slopes. It shows as a table in a notebook.

    Raises
    ------
    ValueError
        If s, a size or the number of seeds is out of its range, or the sizes are too few or too close for a slope.
    TooFine
        If an N is so large that float64 cannot honour its eps. The message names one that it can.
    TooCostly
        If d is over 2, or a size is past ``limits.memory``.

    Examples
    --------
    >>> report = rates(s=1, N=[8, 16, 32], n=[1000, 4000, 16_000], seeds=2)  # doctest: +SKIP
    >>> report.slope("score_error", "N").predicted  # doctest: +SKIP
    -1.0
    """
    s = checked_smoothness(s)
    d = checked_dimension(d)
    seeds = integer("seeds", seeds, *_SEEDS)
    draws = numbers_of_draws(n, d)
    terms = numbers_of_terms(N, s, d)

    def measurements() -> Iterator[NetworkRun | FitRun]:
        for seed in range(seeds):
            target = besov_target(s, d, seed)
            yield from _network_runs(target, terms)
            yield from _fit_runs(target, draws)

    runs = list(progress(measurements(), seeds * (len(terms) + len(draws))))
    network_runs = [run for run in runs if isinstance(run, NetworkRun)]
    fit_runs = [run for run in runs if isinstance(run, FitRun)]
    return RateReport(s, d, network_runs, fit_runs)


def _network_runs(target: BesovTarget, terms: Sequence[int]) -> Iterator[NetworkRun]:
    """Build a score network for each N, and measure it and its spline against the exact score, at their worst times."""
    decomposer = decomposer_of(target, target.d, DEGREE)
    truth = BesovDensity(target)
    method = series_method(target.s, target.d, max(terms))
    # The largest comes first, so that one past the memory limit is refused before the others take their time.
    for N in reversed(terms):
        spline = SplineDensity.from_decomposer(decomposer, N, chose_N=False)
        request = NetworkRequest.of(target.s, target.d, N)
        network = compact.score(spline, *request, method=method)
        score = Score.of(network)
        truths = [OwnScore(spline, score.schedule), OwnScore(truth, score.schedule)]
        # The error is mostly the spline's, which has one broad peak in time. So the switches get no times of their own.
        times = times_to_check(Score.of(spline, t_min=request.t_min, t_max=request.t_max))
        by_time = measure(score, truths, times, _POINTS, target.seed)
        yield NetworkRun(
            seed=target.seed,
            N=N,
            eps=request.eps,
            S=network.size.S,
            score_error=max(errors.total or 0 for errors in by_time),
            spline_error=max(errors.spline or 0 for errors in by_time),
        )


def _fit_runs(target: BesovTarget, draws: Sequence[int]) -> Iterator[FitRun]:
    for n in draws:
        errors = fit_errors(target, n, seed=target.seed)
        yield FitRun(target.seed, n, errors["tv"], integrated_error=errors["score_error"] ** 0.5)
