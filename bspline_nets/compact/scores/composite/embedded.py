"""A density that is rotated, or lies on a subspace: the law of A z, where A has orthonormal columns.

Along the columns, x is the diffusion of z. Across them it is pure noise, whose score is known and whose x0 is 0. So

    the quantity at x = A (the base's quantity at A^T x) - of_score (x - A A^T x) / sigma^2,

as in Appendix E. The two terms are orthogonal, so their errors add in squares.
"""

import math

import numpy as np
from scipy.linalg import null_space

from ....diffusion.embedded import EmbeddedDensity
from ....lemmas.scores.request import ScoreRequest
from ....network.parts import part
from ...algebra.expression import Expression
from ...algebra.piecewise_linear import clamp
from ..design import Design, Unsuited
from .checking import checked
from .parts import Designer, request_for
from .tables import product
from .times import Moments, bounded, noise_bound, of_time, score_of_noise

# These shares of eps are choices. The base is by far the largest part, and it keeps a margin of its own.
_BASE_SHARE = 0.95
_FACTOR_SHARE = 0.15
_PRODUCT_SHARE = 0.2

_SPARE_DEVIATIONS = 1  # The noise across is cut off this much further out than the bound on the output.
_WEIGHTS_PER_PRODUCT = 150  # This is typical, with the carries of its factor.


def embedded(given: ScoreRequest, design_of: Designer) -> Design:
    """Design the network of a rotation or a subspace. It reports the method of its base's design."""
    if not isinstance(given.density, EmbeddedDensity):
        raise Unsuited(f"a {type(given.density).__name__} is no rotation and lies on no subspace")

    def design_at(slack: float) -> Design:
        if given.quantity != "score" or given.dtype == "float64":
            return _placed(given, design_of, slack)
        # A score spans too many decades to be mixed by a matrix in float32. The noise does not.
        noise = _placed(request_for(given, given.density, given.eps, "noise"), design_of, slack)
        return noise._replace(wire=lambda x, t: score_of_noise(given, t, noise.wire(x, t), slack * given.eps))

    return checked(given, design_at)


def _placed(given: ScoreRequest, design_of: Designer, slack: float) -> Design:
    """Design the base's network, and wire the formula around it."""
    base = given.parts.base
    A = given.parts.A  # An embedding of an embedding has one matrix here.
    assert A is not None
    inner = design_of(request_for(given, base, slack * _BASE_SHARE * given.eps, given.quantity))

    def wire(x: Expression, t: Expression) -> Expression:
        z = (x @ A).hold()
        along = inner.wire(z, t).hold() @ A.T
        if given.d == base.d:
            return bounded(given, t, along, noise_bound(given))
        return bounded(given, t, along + _across(given, A, x, z, t, slack), 2 * noise_bound(given))

    return inner._replace(wire=wire)


@part("across the subspace")
def _across(
    given: ScoreRequest, A: np.ndarray, x: Expression, z: Expression, t: Expression, slack: float
) -> Expression:
    """Build the second term (d,), where ``z = A^T x``."""
    d, rank = A.shape
    always = Moments.throughout(given)
    farthest = (noise_bound(given) + _SPARE_DEVIATIONS) * always.sigma.max()
    gain = of_time(
        given,
        t,
        lambda now: -now.of_score / now.sigma**2,
        lambda now: slack * _FACTOR_SHARE * now.allowed / (now.sigma * math.sqrt(d - rank)),
    )

    def times_gain(offsets: Expression) -> Expression:
        error = slack * _PRODUCT_SHARE * always.allowed.min() / math.sqrt(len(offsets))
        term = product(clamp(offsets, -farthest, farthest), gain, error)
        # Far away, this term would otherwise swamp the base's, and the sum might not point back.
        return bounded(given, t, term, noise_bound(given))

    # Coordinates across the subspace need fewer products than those of x, but two more dense matrices.
    if 2 * d * (d - rank) < (_WEIGHTS_PER_PRODUCT + 2 * d) * rank:
        normals = null_space(A.T)
        return times_gain(x @ normals).hold() @ normals.T
    return times_gain(x - z @ A.T)
