"""Mixtures of normal laws of any shape, which may be cut off at the ends of a support. Fitted models use them.

Along its own orthogonal axes, a component is a product of normal laws N(centre, deviation^2), each cut to an interval.
The noise looks the same in every rotation, so the diffusion acts on each of those axes alone. There it gives the
density of N(m centre, m^2 deviation^2 + sigma^2), times the probability that `cut_normal` computes.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ..support.arguments import real_array
from ..support.threads import for_chunks
from . import cut_kernels
from .cut_kernels import Components
from .density import LITTLE_MASS, Density, require_line
from .mixing import Mixing
from .predictions import Denoised
from .scales import Scales

_TERMS_IN_A_CHUNK = 2**17  # points times components; a rough choice that repays a thread's overhead


class CutMixture(Density):
    """The mixture of the given components.

    Attributes
    ----------
    components
        As they were given.
    weights
        Their weights (K,), scaled to sum to 1.
    log_heights
        The log of the factor (K,) on each uncut normal density: its weight, over the share that the cut keeps.
    """

    def __init__(self, components: Components) -> None:
        self.components = _checked(components)
        self.d = self.components.centres.shape[1]
        self.weights = self.components.weights / self.components.weights.sum()
        self.log_heights = np.log(self.weights / self.components.kept_shares())

    @property
    def finest_scale(self) -> float:
        """The least deviation that matters. An infinite peak has far finer ones, which hold next to no mass."""
        least_deviations = self.components.deviations.min(axis=1)
        narrowest_first = np.argsort(least_deviations)
        mass_so_far = np.cumsum(self.weights[narrowest_first])
        first_that_matters = narrowest_first[np.argmax(mass_so_far > LITTLE_MASS)]
        return float(least_deviations[first_that_matters])

    def __repr__(self) -> str:
        return f"<CutMixture: d={self.d}, {len(self.weights)} components>"

    def diffuse(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute log p (n,) and the score (n, d) on all cores. A point costs K d^2 operations."""
        log_p = np.empty(len(x))
        score = np.empty(x.shape)

        def work(part: slice) -> None:
            cut_kernels.diffuse(
                self.components, self.log_heights, x[part], scales.rows(part), log_p[part], score[part]
            )

        for_chunks(work, len(x), 1 + _TERMS_IN_A_CHUNK // len(self.weights))
        return log_p, score

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Choose a component for each point, and invert the cut distribution function along each of its axes."""
        parts = self.components
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        first_quantile, last_quantile = (special.ndtr(end)[chosen] for end in parts.standard_ends())
        quantiles = first_quantile + (last_quantile - first_quantile) * rng.random((n, self.d))
        coordinates = parts.centres[chosen] + parts.deviations[chosen] * special.ndtri(quantiles)
        coordinates = np.clip(coordinates, parts.lower[chosen], parts.upper[chosen])  # against rounding
        return np.einsum("nab,nb->na", parts.axes[chosen], coordinates)

    def denoise(self, x: np.ndarray, scales: Scales) -> Denoised:
        """Compute the score and x0, each (n, d), in closed form."""
        found = Denoised(np.empty(x.shape), np.empty(x.shape))

        def fill(part: slice, mixing: Mixing, _: Denoised) -> None:
            found.score[part], found.x0[part] = mixing.denoised()

        self._for_mixings(fill, x, scales)
        return found

    def denoise_slopes(self, x: np.ndarray, scales: Scales, v: np.ndarray) -> Denoised:
        """Differentiate the score and x0 along v (n, d). A component's Jacobians are diagonal in its own axes."""
        found = Denoised(np.empty(x.shape), np.empty(x.shape))
        axes = self.components.axes

        def fill(part: slice, mixing: Mixing, diagonals: Denoised) -> None:
            along_axes = v[part] @ axes
            with np.errstate(invalid="ignore"):  # a component without a share may have any values
                slopes = Denoised(*((diagonal * along_axes) @ axes.mT for diagonal in diagonals))
            found.score[part], found.x0[part] = mixing.slopes(slopes, v[part])

        self._for_mixings(fill, x, scales)
        return found

    def laplacian(self, x: np.ndarray, scales: Scales) -> np.ndarray:
        """Compute the Laplacian (n,) of log p, in closed form."""
        found = np.empty(len(x))

        def fill(part: slice, mixing: Mixing, diagonals: Denoised) -> None:
            found[part] = mixing.laplacian(diagonals.score.sum(axis=2))

        self._for_mixings(fill, x, scales)
        return found

    def tail_masses(self, x: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
        """Compute the masses (n,) below and above each point, for d = 1."""
        require_line(self.d, "tail_masses")
        below = np.zeros(len(x))
        above = np.zeros(len(x))

        def work(part: slice) -> None:
            cut_kernels.tail_masses(
                self.components, self.weights, x[part], scales.rows(part), below[part], above[part]
            )

        for_chunks(work, len(x), 1 + _TERMS_IN_A_CHUNK // len(self.weights))
        return below, above

    def _for_mixings(
        self, fill: Callable[[slice, Mixing, Denoised], None], x: np.ndarray, scales: Scales
    ) -> None:
        """Call ``fill`` for each chunk of points, with the components' mixing and their Jacobians' diagonals."""
        count = len(self.weights)
        axes = self.components.axes

        def work(part: slice) -> None:
            points = x[part]
            log_terms = np.empty((count, len(points)))
            values = Denoised(*np.empty((2, count, *points.shape)))
            diagonals = Denoised(*np.empty((2, count, *points.shape)))
            cut_kernels.each_term(
                self.components, self.log_heights, points, scales.rows(part), log_terms, values, diagonals
            )
            with np.errstate(invalid="ignore"):  # x may be NaN or infinite
                turned = Denoised(values.score @ axes.mT, values.x0 @ axes.mT)
                fill(part, Mixing(log_terms, turned, points, scales.rows(part)), diagonals)

        for_chunks(work, len(x), 1 + _TERMS_IN_A_CHUNK // (count * self.d))


def _checked(components: Components) -> Components:
    """Convert the components to float64 and check them, since they may come from a file and the kernel trusts them."""
    parts = Components(*(real_array("a mixture", part) for part in components))
    if parts.centres.ndim != 2 or parts.centres.size == 0:
        raise ValueError("its mixture has no components")

    count, d = parts.centres.shape
    by_axis = (parts.deviations, parts.lower, parts.upper)
    if (
        parts.weights.shape != (count,)
        or parts.axes.shape != (count, d, d)
        or any(part.shape != (count, d) for part in by_axis)
    ):
        raise ValueError("its mixture's arrays differ in shape")

    all_but_ends = (parts.weights, parts.axes, parts.centres, parts.deviations)
    is_finite = all(np.isfinite(part).all() for part in all_but_ends)
    if not (is_finite and parts.weights.min() > 0 and parts.deviations.min() > 0):
        raise ValueError("its mixture has a weight or a deviation that is not finite and positive")
    # The first test keeps the product in the second from overflowing.
    if np.abs(parts.axes).max() > 2 or not np.allclose(parts.axes.mT @ parts.axes, np.eye(d)):
        raise ValueError("its mixture has axes that are not orthogonal")
    if not ((parts.lower < parts.upper).all() and (parts.kept_shares() > 0).all()):
        raise ValueError("its mixture has a component that is cut to nothing")
    return parts
