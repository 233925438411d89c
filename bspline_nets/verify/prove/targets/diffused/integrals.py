"""What each expansion of the diffusion gives, and the part of the law that it looks at."""

from typing import NamedTuple

from flint import arb

from .....formulas.intervals import EVERYTHING, Interval
from ..models import BoxModel
from .clock import Span


class Line(NamedTuple):
    """The function ``offset + gain * r`` of a number r."""

    offset: BoxModel
    gain: BoxModel


class Integrals(NamedTuple):
    """Two integrals of the law against the kernel, on a box of (x, t), and what follows from them.

    The density is ``p = exp(log_factor) * zeroth``. The *pull*, which is sigma times the score, and the mean of the
    data given x are each a `Line` in the ratio ``first / zeroth``.
    """

    log_factor: BoxModel
    zeroth: BoxModel
    first: BoxModel
    pull: Line
    mean: Line


def window(x: BoxModel, span: Span, deviations: int) -> Interval:
    """Enclose the y at which ``|x - m y| <= deviations * sigma`` somewhere on the box."""
    if not span.m_range.low > 0:
        return EVERYTHING
    reach = deviations * span.sigma_range.high
    return (x.range() + Interval.around(-reach, reach)) * span.m_range.power(-1)


def bell(w: arb | int) -> arb:
    """Enclose exp(-w^2 / 2)."""
    return (-arb(w) * w / 2).exp()
