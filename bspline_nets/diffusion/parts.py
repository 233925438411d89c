"""What a density is made of, for the tools that work on its terms and not on its values.

Sampling and measuring need only the `Density` interface. But the folded and the paper's score networks are built term
by term, and the independent quadrature integrates term by term. They ask `parts_of`, and never test a density's class.
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from .cut_mixture import CutMixture
from .density import Density
from .embedded import EmbeddedDensity
from .spline_density import SplineDensity
from .tailed_spline import TailedSpline


class DensityParts(NamedTuple):
    """A density as ``(1 - normal_share) spline + normal_share normals``, placed on a subspace or rotated.

    Attributes
    ----------
    base
        The density along its subspace, or before its rotation, or else the density itself.
    spline, normals
        Each is None if the density has no such part. Both are None if its terms are unknown.
    normal_share
        The share of the mass that the normal laws hold.
    A
        The subspace's orthonormal basis, of shape (d, base.d), or None. A rotation's is square.
    """

    base: Density
    spline: SplineDensity | None = None
    normals: CutMixture | None = None
    normal_share: float = 0.0
    A: np.ndarray | None = None

    @property
    def has_terms(self) -> bool:
        """Whether the spline and the normal laws describe the density."""
        return self.spline is not None or self.normals is not None

    def plain_spline(self) -> SplineDensity:
        """Return the spline, or raise a ValueError if the density is anything more or anything else."""
        if self.spline is None or self.normals is not None:
            raise ValueError(
                f"density is a {type(self.base).__name__}, but this needs a spline; "
                "make it with SplineDensity.from_function, or fit it with N and a bounded support"
            )
        return self.spline


@singledispatch
def parts_of(density: Density) -> DensityParts:
    """Describe a density. One of a class that is not registered below has no known terms."""
    if not isinstance(density, Density):
        raise ValueError(
            f"density is a {type(density).__name__}, but this needs a Density; "
            "make one with SplineDensity.from_function, or pass a fitted model's density"
        )
    return DensityParts(density)


@parts_of.register
def _parts_of_spline(density: SplineDensity) -> DensityParts:
    return DensityParts(density, spline=density)


@parts_of.register
def _parts_of_mixture(density: CutMixture) -> DensityParts:
    return DensityParts(density, normals=density, normal_share=1.0)


@parts_of.register
def _parts_of_tailed_spline(density: TailedSpline) -> DensityParts:
    return DensityParts(density, spline=density.spline, normals=density.tails, normal_share=density.share)


@parts_of.register
def _parts_of_embedded(density: EmbeddedDensity) -> DensityParts:
    inner = parts_of(density.base)
    A = density.A if inner.A is None else density.A @ inner.A  # the base may be embedded itself
    return inner._replace(A=A)
