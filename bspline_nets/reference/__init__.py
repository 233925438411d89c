"""Quadrature of the paper's integrals, each with an estimate of its own error.

The rest of the package is checked against these values, so they share no code or formula with it.
"""

from bspline_nets.reference.estimate import Estimate
from bspline_nets.reference.integrals import diffused_bspline, diffused_power, gaussian_moment
from bspline_nets.reference.scales import mean_scale, noise_scale

__all__ = ["Estimate", "diffused_bspline", "diffused_power", "gaussian_moment", "mean_scale", "noise_scale"]
