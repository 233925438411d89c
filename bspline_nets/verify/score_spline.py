"""A spline whose score is close to that of a function, for the `score` command."""

from ..diffusion.predictions import Quantity, checked_quantity
from ..diffusion.spline_density import SplineDensity
from ..diffusion.times import ScheduleLike, time_range
from ..lemmas.shell import with_shell
from ..scores.adapter import Score
from ..scores.errors import measure, times_to_check
from ..scores.true_scores import SplineQuadrature
from ..splines.decomposition import decomposer_of
from ..splines.refining import refine
from ..splines.targets import Function
from ..support.arguments import real

# The spline's share of eps. Its error and the network's are nearly orthogonal, so they add in squares. A compact
# network's is up to 0.88 eps, and one of the paper's is under 0.4 eps.
_SHARE_BESIDE_COMPACT = 0.3
_SHARE_BESIDE_PAPER = 0.5
_POINTS = 1024  # at each time; the error is needed to a digit or two


def spline_for_score(
    f: Function | str,
    eps: float,
    t_min: float,
    t_max: float,
    schedule: ScheduleLike = None,
    d: int | None = None,
    degree: int = 3,
    delta: float | None = None,
    quantity: Quantity = "score",
) -> SplineDensity:
    """Fit a spline to f, with enough terms for its score network to be within eps of f's own score.

    Parameters
    ----------
    f
        As for `SplineDensity.from_function`.
    eps, t_min, t_max, schedule
        As for the network.
    d, degree
        As for `SplineDensity.from_function`.
    delta
        If given, the spline is Lemma B.4's, as the paper's network has it: a shell along the cube's faces, of the width
        N^(-(1 - delta)/d), is fitted on its own.
    quantity
        What the network is to predict. Its error is then the one that is held to eps.

    Returns
    -------
    SplineDensity
        Its score is within 0.3 eps of f's, in the sense of Theorem 3.1, or within eps / 2 if delta is given.

    Raises
    ------
    ValueError
        If f is no density on the cube, or an argument is invalid.
    TooCostly
        If that would take too many terms.

    Examples
    --------
    >>> spline_for_score("exp(-x^2/2e-4)", eps=1e-3, t_min=1e-4, t_max=10).error < 1e-3
    True
    """
    share = _SHARE_BESIDE_COMPACT if delta is None else _SHARE_BESIDE_PAPER
    tolerance = share * real("eps", eps, 0, 1)
    t_min, t_max, schedule = time_range(t_min, t_max, schedule)
    quantity = checked_quantity(quantity)
    decomposer = decomposer_of(f, d, degree)

    def worst_error(spline: SplineDensity) -> float:
        score = Score.of(spline, schedule, t_min, t_max)
        truth = SplineQuadrature(spline, schedule, target=True)
        rows = measure(score, [truth], times_to_check(score), _POINTS, quantity=quantity)
        return max(row.network for row in rows)

    def build(N: int) -> SplineDensity:
        if delta is None:
            return SplineDensity.from_decomposer(decomposer, N)
        return with_shell(decomposer, N, delta, chose_N=True)

    return refine(decomposer, build, worst_error, tolerance, "score error")
