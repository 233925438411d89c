"""Cut normal laws off at the ends of a support.

A cut normal law has a diffusion in closed form only if each cut coordinate is independent of the others. So a
correlated law is first written as a chain of narrower ones, strung along its correlation, in which that holds.
"""

import math

import numpy as np
from scipy import special

from ..diffusion.cut_mixture import Components
from .mixture_steps import feature_sums, features_of
from .normals import Normals, outer
from .rows import Rows

# A law that puts less mass than this past a stated end is left whole.
_NO_LEAK = 1e-12
# Past any other end it may put this share of a row.
_LITTLE_LEAK = 0.01
# A stronger correlation takes a long chain, which only a stated end is worth.
_STRONGEST_OPTIONAL = 0.95
# A chain's laws are this many of their own deviations apart. Their sum then ripples by 2 exp(-2 pi^2 / 1.9^2), or 1%.
_SPACING = 1.9
# A chain reaches until the mass that it leaves out is this share of one row of the data.
_LEFT_OUT = 0.1
_LEAST_REACH, _MOST_REACH = 2.0, 4.0
# A correlation that is worth fewer nats than this, over all rows, is dropped.
_HARMLESS = 0.05
# A chain that is too short blurs its law. Lengths that go as the cube root of the weights keep the total blur least.
_LONGEST_CHAIN = 600
_SHORTEST_CHAIN = 3

# Reweighting keeps this share of the first weights, so that no law is lost where the rows happen to be sparse.
_KEPT = 0.2
_STEPS = 3
# These bound its time.
_MOST_ROWS = 20_000
_MOST_TERMS = 10**7


def leaks(normals: Normals, ends: np.ndarray) -> np.ndarray:
    """The mass (K, d, 2) that each law puts past the lower and the upper end of each axis."""
    inside = (ends - normals.means[..., None]) * [-1, 1] / normals.deviations[..., None]
    return normals.weights[:, None, None] * special.ndtr(-inside)


def cut_off(normals: Normals, ends: np.ndarray, rows: Rows) -> Components:
    """The laws that were fitted to the rows, cut to the intervals ``ends`` (d, 2). Each keeps its weight."""
    stated = np.isfinite(rows.limits)
    laws = (normals.take(slice(k, k + 1)) for k in range(len(normals.weights)))
    return Components.joined(*(_cut_one(law, ends, stated, rows.count) for law in laws))


def reweighted(laws: Components, rows: Rows) -> Components:
    """The weights after a few steps of expectation maximisation. The fit did not know where its laws would be cut."""
    points, weights = rows.subset(min(_MOST_ROWS, _MOST_TERMS // len(laws.weights)))
    origin = np.median(points, axis=0)
    features = features_of(points - origin)
    means = (laws.axes @ laws.centres[..., None])[..., 0] - origin
    covariances = (laws.axes * laws.deviations[:, None] ** 2) @ laws.axes.mT
    shares = first = laws.weights / laws.weights.sum()
    for _ in range(_STEPS):
        # No row lies past a cut, so a cut law is an uncut one that is a little higher.
        uncut = Normals((shares / laws.kept_shares())[None], means[None], covariances[None])
        counts = feature_sums(uncut, features, weights[None])[0, :, 0]
        shares = _KEPT * first + (1 - _KEPT) * counts / counts.sum()
    return laws._replace(weights=shares)


def _cut_one(normal: Normals, ends: np.ndarray, stated: np.ndarray, count: float) -> Components:
    """One law as a chain of cut ones. ``stated`` (d, 2) says which of the ends the user gave."""
    d = len(ends)
    allowed = np.where(stated, _NO_LEAK, _LITTLE_LEAK / count)
    crossed = leaks(normal, ends)[0] > allowed
    is_thin = _unexplained(normal) < 1 - _STRONGEST_OPTIONAL**2
    crossed &= stated | ~is_thin[:, None]
    cut_axes = np.flatnonzero(crossed.any(axis=1))
    whole_axes = np.flatnonzero(~crossed.any(axis=1))
    chain = normal
    for axis in cut_axes.tolist():
        chain = _decoupled(chain, axis, count)

    # The laws of a chain share their covariance, in which only the uncut coordinates are still correlated.
    covariance = chain.covariances[0]
    axes = np.eye(d)
    deviations = chain.deviations[0].copy()
    if len(whole_axes):
        block = np.ix_(whole_axes, whole_axes)
        # Singular values of a root keep the digits of a thin direction, which eigenvalues would lose.
        axes[block], deviations[whole_axes], _ = np.linalg.svd(np.linalg.cholesky(covariance[block]))

    # A law of the chain that lies past an end is mirrored there. To drop it would shift the other coordinates.
    lower, upper = np.where(crossed, ends, [-np.inf, np.inf]).T
    means = np.clip(2 * np.clip(chain.means, lower, upper) - chain.means, lower, upper)
    matters = chain.weights >= min(chain.weights.max(), _LEFT_OUT / count / len(means))
    chain = chain._replace(means=means).take(matters)

    # Most laws of a chain are far from the ends, and need no cut.
    needs_cut = crossed & (leaks(chain, ends) > allowed * chain.weights[:, None, None])
    own_ends = np.where(needs_cut, ends, [-np.inf, np.inf])
    size = len(chain.weights)
    return Components(
        chain.weights * (normal.weights[0] / chain.weights.sum()),
        np.tile(axes, (size, 1, 1)),
        chain.means @ axes,
        np.tile(deviations, (size, 1)),
        own_ends[..., 0],
        own_ends[..., 1],
    )


def _unexplained(chain: Normals) -> np.ndarray:
    """The share (d,) of each coordinate's variance that the others do not explain."""
    return 1 / np.linalg.inv(chain.covariances[0] / outer(chain.deviations[0])).diagonal()


def _decoupled(chain: Normals, axis: int, count: float) -> Normals:
    """Laws of one covariance, each replaced by a chain of laws in which this coordinate is independent of the others.

    The covariance is split as ``rest + v v^T``, where the vector v carries all of this coordinate's correlation.
    The law is then ``N(mean + s v, rest)`` averaged over a standard normal s, and a lattice stands for that average.
    """
    covariance = chain.covariances[0]
    weight = chain.weights.sum()
    deviations = chain.deviations[0]
    unexplained = _unexplained(chain)[axis]
    correlation = math.sqrt(max(0, 1 - unexplained))  # with the best mix of the other coordinates
    others = np.arange(len(covariance)) != axis
    uncoupled = others[:, None] == others
    if -count * weight * math.log(unexplained) / 2 < _HARMLESS or not correlation:
        return chain._replace(covariances=chain.covariances * uncoupled)

    # This share of the coordinate's variance makes the chain shortest.
    own_part = math.sqrt(correlation) * deviations[axis]
    v = np.where(others, covariance[axis] / own_part, own_part)
    rest = (covariance - outer(v)) * uncoupled
    step = _SPACING * math.sqrt(unexplained / (2 * correlation * (1 + correlation)))
    reach = np.clip(-special.ndtri(min(0.5, _LEFT_OUT / (count * weight))), _LEAST_REACH, _MOST_REACH)
    needed = max(2, math.ceil(2 * reach / step))
    length = min(needed, max(_SHORTEST_CHAIN, int(_LONGEST_CHAIN * weight ** (1 / 3) / len(chain.weights))))

    nodes = (np.arange(length) - (length - 1) / 2) * 2 * reach / length
    shares = np.exp(-(nodes**2) / 2)
    shares /= shares.sum()
    nodes /= math.sqrt(shares @ nodes**2)  # so that the covariance is kept exactly
    if length < needed:  # wider laws close the gaps
        rest = rest + np.diag(((nodes[1] - nodes[0]) * v / _SPACING) ** 2)
    means = (chain.means[:, None] + nodes[:, None] * v).reshape(-1, len(v))
    return Normals(np.outer(chain.weights, shares).ravel(), means, np.tile(rest, (len(means), 1, 1)))
