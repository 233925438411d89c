"""How the score network shares out its error bound eps, and when float64 cannot honour it.

The bound is on the L2(p_t) error of the pull, which is sigma times the score. The sums p and tau grad p have errors of
two kinds. A *relative* error, such as that of a Gaussian's argument, does the same harm everywhere, because all the
terms of p are positive. An *absolute* error, such as a product's, matters only where p is small, and little mass lies
there.

The shares are estimates and not a proof. They rely on the worst cases not coinciding. docs/compact.md lists them
beside the measured errors.
"""

import math
from typing import NamedTuple

from ....lemmas.scores.request import ScoreRequest
from ...algebra.too_fine import TooFine

_COARSEST_EPS = 0.1  # The estimates are for small errors, so a larger eps is treated as this one.

# The clock, v, the Gaussians, the factors of time and the last product each get this share as a relative error. It is
# a choice, and is not derived. A smaller share deepens all their fits and products.
_RELATIVE_SHARE = 1 / 16

# A grid's relative error in p is about 4 times as large in the slope, so it costs about a third of the bound.
_ALIASING_DIVISOR = 12

# An absolute error f in the sums costs about K sqrt(f V), where V is the volume of the rim on which p is near f. So f
# goes with eps^2. V is taken to grow by this factor with each dimension, and one more such factor stands for the rest.
# That is an estimate, which the tests check on random densities.
_VOLUME_PER_DIMENSION = 10
_VOLUME_OF_TAILS = 4  # Normal tails beside a spline widen the rim. This factor is an allowance for that.

# These are the finest errors that a float64 forward pass is trusted to keep to. Both are margins.
_FINEST_BASIS_ERROR = 1e-14  # This is for the value of a basis function.
# This is for a place in the cube, which must be known to a share of the least tau.
_FINEST_PLACE_ERROR = 2e-13
_PRINTING_MARGIN = 1.06  # Printing two digits can lower a number by 5%, and the eps that is named must work.


class Budget(NamedTuple):
    """The accuracies that the steps of the score network work to.

    Attributes
    ----------
    eps
        The bound that was asked for.
    each
        The bound e for each of the d outputs. Their errors add in squares, so it is eps / sqrt(d).
    relative
        The relative error of each factor. The clock carries it, as ``clock.eps``.
    aliasing
        The relative error of replacing an integral by a sum over a band's grid.
    floor
        The absolute error of the sums. It is also added to p before the division.
    K
        Each entry of the pull is cut to [-K, K], where K^2 = 2 log(2 / e^2). The pull is a conditional mean of a
        standard normal, so its tails are no heavier than that normal's, and the cut costs under e / 4.
    """

    eps: float
    each: float
    relative: float
    aliasing: float
    floor: float
    K: float

    @classmethod
    def of(cls, given: ScoreRequest) -> Budget:
        """Share out the request's eps."""
        each = given.eps / math.sqrt(given.d)
        e = min(each, _COARSEST_EPS)
        floor = min(given.eps, _COARSEST_EPS) ** 2 / _VOLUME_PER_DIMENSION ** (given.parts.base.d + 1)
        if given.parts.spline is not None and given.parts.normals is not None:
            floor /= _VOLUME_OF_TAILS
        return cls(
            eps=given.eps,
            each=each,
            relative=_RELATIVE_SHARE * e,
            aliasing=e / _ALIASING_DIVISOR,
            floor=floor,
            K=math.sqrt(2 * math.log(2 / e**2)),
        )

    def require_float64(self, least_tau: float, basis_error: float = math.inf) -> None:
        """Raise `TooFine` unless float64 can place a point within the least noise, and meet this error of a basis."""
        # Each is the factor by which eps is too small. A basis's error goes with eps^2, and a place's with eps.
        basis_shortfall = math.sqrt(_FINEST_BASIS_ERROR / basis_error)
        place_shortfall = _FINEST_PLACE_ERROR / (self.each * least_tau)
        shortfall = max(basis_shortfall, place_shortfall)
        if shortfall > 1:
            smallest = min(self.eps, _COARSEST_EPS) * shortfall * _PRINTING_MARGIN
            remedy = f"the smallest is {smallest:.2g}" if smallest <= _COARSEST_EPS else "it can honour none"
            raise TooFine(
                f"float64 cannot honour eps = {self.eps:g} for this density's peak, t_min and t_max; {remedy}"
            )
