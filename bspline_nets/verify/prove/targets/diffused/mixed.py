"""The diffusion of a mixture of normal laws, on a box of any width.

Each law stays normal, with the mean ``m mu`` and the variance ``m^2 v + sigma^2``. The sum is divided by its largest
term at the box's centre, so a box where one law prevails has next to no remainder.
"""

from ..models import BoxModel
from .clock import Span
from .integrals import Integrals, Line
from .laws import Law

_NEGLIGIBLE = -30  # A term whose logarithm stays this far below the largest one's is only bounded.


def mixed(law: Law, x: BoxModel, span: Span) -> Integrals:
    """Expand the integrals on the box of x and the span, for a law that has `Law.whole_normals`."""
    terms = []
    for normal in law.whole_normals:
        precision, log_peak = span.of_normal(normal.variance)
        offset = x - span.m * normal.mean
        score = -offset * precision
        terms.append((log_peak + normal.height.log() + offset * score * 0.5, score * span.sigma))
    terms.sort(key=lambda term: -term[0].coefficients[0])

    (log_largest, its_pull), *others = terms
    zeroth = x.constant(1.0)
    first = x.constant(0.0)
    for log_term, pull in others:
        log_ratio = log_term - log_largest
        highest = log_ratio.range().high
        ratio = x.constant(0.0).widened(highest.exp()) if highest < _NEGLIGIBLE else log_ratio.function("exp")
        zeroth += ratio
        first += ratio * (pull - its_pull)

    # The mean of the data follows from Tweedie's formula, m mean = x + sigma pull.
    mean = Line(x * span.over_m + span.tau * its_pull, span.tau)
    return Integrals(log_largest, zeroth, first, Line(its_pull, x.constant(1.0)), mean)
