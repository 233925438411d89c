"""How the folded network shares out its error bound eps, and when float64 cannot honour it.

The steps work to a bound on the L2(p_t) error of the pull, which is sigma times the score. Their errors are of two
kinds. A *relative* error, such as that of a Gaussian's argument, does the same harm everywhere, because all the terms
of p are positive. An *absolute* error in p matters only where p is small, and little mass lies there.

The shares are estimates and not a proof. They rely on the worst cases not coinciding. docs/explanations/folding.md
lists them beside the measured errors.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ....diffusion.parts import DensityParts
from ....diffusion.spline_density import SplineDensity
from ....lemmas.scores.request import ScoreRequest
from ....splines.basis import positions
from ...algebra.too_fine import TooFine
from .extents import extent_of, heights_of, x0_scale_of
from .quantities import magnification

_COARSEST_EPS = 0.1  # The estimates are for small errors, so a larger eps is treated as this one.

# The clock, v, the Gaussians, the factors of time and the last product each get this share as a relative error. It is
# a choice, and is not derived. A smaller share deepens all their fits and products.
_RELATIVE_SHARE = 1 / 16

# A grid's relative error in p is about 4 times as large in the slope, so it costs about a third of the bound.
_ALIASING_DIVISOR = 12

# An absolute error f in p costs about K sqrt(f V), where V is the volume of the rim on which p is near f. So f goes
# with eps^2. On the cube, V is taken to grow by this factor with each dimension, and one more such factor stands for
# the rest. That is an estimate, which the tests check on random densities.
_VOLUME_PER_DIMENSION = 10
_VOLUME_OF_TAILS = 4  # Normal tails beside a spline widen the rim. This factor is an allowance for that.
_RIM_SHARE = 1 / 3  # Where the rim can be read from the coefficients, it may cost this share of eps.

# These are the finest errors that a float64 forward pass is trusted to keep to. All are margins.
_FINEST_BASIS_ERROR = 1e-14  # This is for the value of a basis function.
# This is for a place in the cube, which must be known to a share of the least tau.
_FINEST_PLACE_ERROR = 2e-13
_FINEST_PULL_ERROR = 1e-8  # This is for the pull, whose weights' logs are sums of terms near 1,000.
_PRINTING_MARGIN = 1.06  # Printing two digits can lower a number by 5%, and the eps that is named must work.


class Budget(NamedTuple):
    """The accuracies that the steps of the folded network work to.

    Attributes
    ----------
    eps
        The bound that was asked for.
    of_pull
        The bound on the pull's error that ensures it. For the score and the noise, it is eps.
    each
        The bound e for each of the pull's d entries. Their errors add in squares, so it is ``of_pull / sqrt(d)``.
    relative
        The relative error of each factor. The clock carries it, as ``clock.eps``.
    aliasing
        The relative error of replacing an integral by a sum over a band's grid.
    floor
        An absolute error in the density that is harmless whatever the spline's coefficients are.
    K
        Each entry of the pull is cut to [-K, K], where K^2 = 2 log(2 / e^2). The pull is a conditional mean of a
        standard normal, so its tails are no heavier than that normal's, and the cut costs under e / 4.
    extent
        The data lies within about this distance of 0 along each axis. It is at least 1.
    x0_scale
        The mean of x_0 is off by at most about this many times the pull's error.
    """

    eps: float
    of_pull: float
    each: float
    relative: float
    aliasing: float
    floor: float
    K: float
    extent: float
    x0_scale: float

    @classmethod
    def of(cls, given: ScoreRequest) -> Budget:
        """Share out the request's eps."""
        x0_scale = x0_scale_of(given.parts, float(given.schedule.scales(np.array([given.t_max])).tau[0]))
        of_pull = given.eps / magnification(given, x0_scale)
        each = of_pull / math.sqrt(given.d)
        e = min(each, _COARSEST_EPS)
        return cls(
            eps=given.eps,
            of_pull=of_pull,
            each=each,
            relative=_RELATIVE_SHARE * e,
            aliasing=e / _ALIASING_DIVISOR,
            floor=min(of_pull, _COARSEST_EPS) ** 2 / _rim_volume(given.parts),
            K=math.sqrt(2 * math.log(2 / e**2)),
            extent=extent_of(given.parts),
            x0_scale=x0_scale,
        )

    def floor_for(self, spline: SplineDensity, width: float) -> float:
        """Find the absolute error that a spline can bear on its own, while tau is under ``width`` cells.

        An error f in p moves the pull by up to K f / p. Between two neighbouring terms, of which the lesser has the
        coefficient c, that costs (K f)^2 / c times a cell's volume in the squared error. If c is tiny or the neighbour
        is missing, p falls through f within tau / K, which costs only ``K f width`` times that volume. Around a
        lone term that rim lies up to K tau away, which lengthens it along each of the other axes.
        """
        if len(spline.own_patches) > 1:
            return self.floor
        (patch,) = spline.own_patches
        directions = np.eye(spline.d, dtype=np.int64)
        heights = heights_of(spline, patch)
        with_missing = np.append(heights, 0)  # `positions` gives -1 for a missing term.
        neighbours = [
            with_missing[positions(patch.shifts + step, patch.shifts)] for step in (*directions, *-directions)
        ]
        lesser = np.minimum(neighbours, heights)
        volume = np.prod(spline.placement.unit / 2**patch.box.level)
        rim = width * (1 + self.K * width) ** (spline.d - 1)
        allowed = (_RIM_SHARE * min(self.of_pull, _COARSEST_EPS)) ** 2

        def excess(log_floor: float) -> float:
            error = self.K * math.exp(log_floor)
            return math.log(volume * np.sum(error**2 / np.maximum(lesser, error / rim)) / allowed)

        least = math.log(self.floor)
        if excess(least) >= 0:
            return self.floor
        return math.exp(optimize.brentq(excess, least, math.log(spline.peak), xtol=0.01))

    def require_float64(self, least_tau: float, basis_error: float = math.inf) -> None:
        """Raise `TooFine` unless float64 can place a point within the least noise, and meet this error of a basis."""
        # Each is the factor by which eps is too small. A basis's error goes with eps^2, and a place's with eps.
        basis_shortfall = math.sqrt(_FINEST_BASIS_ERROR / basis_error)
        place_shortfall = _FINEST_PLACE_ERROR * self.extent / (self.each * least_tau)
        shortfall = max(basis_shortfall, place_shortfall, _FINEST_PULL_ERROR / self.each)
        if shortfall > 1:
            finest_pull = min(self.of_pull, _COARSEST_EPS) * shortfall * _PRINTING_MARGIN
            smallest = finest_pull * self.eps / self.of_pull
            remedy = f"the smallest is {smallest:.2g}"
            if finest_pull > _COARSEST_EPS or smallest >= 1:
                remedy = "it can honour none, so bring the times closer, or centre and scale the data"
            raise TooFine(
                f"float64 cannot honour eps = {self.eps:g} for this density's peak, t_min and t_max; {remedy}"
            )


def _rim_volume(density: DensityParts) -> float:
    """Estimate the V by which an absolute error is multiplied, with all constants."""
    volume = float(_VOLUME_PER_DIMENSION ** (density.base.d + 1))
    if density.spline is None:
        return volume
    volume *= float(np.prod(np.ptp(density.spline.box, axis=1) / 2))
    return volume if density.normals is None else volume * _VOLUME_OF_TAILS
