"""Score networks in any dimension, for densities that are put together from simpler ones.

Each construction follows the way in which its density is made, and builds the requested quantity directly.

    normals    a `GaussianMixture`        a softmax over the components, and then one normal law
    embedded   a rotation or a subspace   the base's network between two matrices, and the noise across the subspace
    products   independent coordinates    a network of one dimension for each axis
    chains     any other `ChainDensity`   the same, plus a correction from the forward-backward recursion (`messages`)

The last three ask the chooser for the networks of their parts (`parts`). All four share eps between their steps by
estimates, so `checking` measures each finished network, and refines it until the bound holds. `tables`, `times` and
`softmax` hold their common pieces.
"""

from .chains import chain
from .embedded import embedded
from .normals import mixture
from .products import independent

__all__ = ["chain", "embedded", "independent", "mixture"]
