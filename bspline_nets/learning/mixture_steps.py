"""Improve and split several normal mixtures at once. The first axis of every array runs over these members.

A component's log-density is linear in the features 1, x_a and x_a x_b of a row, and its best mean and covariance follow
from the averages of those features. So each half of a step is one matrix product.
"""

import math

import numpy as np
from scipy import sparse, special

from .normals import Normals, log_determinants, outer
from .rows import RESOLUTION

_NUMBERS_IN_A_BLOCK = 2**16  # so that the responsibilities stay in the cache
_SHORTEST_BLOCK = 32
_LEAST_LOG = -60.0  # exp is slow where it underflows
_LEAST_COUNT = 0.1  # added to each component's rows, so that none dies
# A covariance is a difference of second moments, which leaves it this much of their size as noise.
_CANCELLATION = 1e-13
# With half the neighbours, their distance falls about twofold. A fall of this much shows a gap.
_FALL_AT_A_GAP = 5.0
_FEWEST_NEIGHBOURS = 4
_DRAWS_IN_A_COMPONENT = 20  # random rows, so that nearly every component gets one to place its plane
_RANDOM_PLANES = 3  # tried for each split, besides one across each axis


def features_of(points: np.ndarray) -> np.ndarray:
    """What a component averages, (features, n): 1, x, the products x_a x_b, and the logs of the local widths."""
    a, b = np.triu_indices(points.shape[1])
    columns = np.ascontiguousarray(points.T)
    widths = [_local_widths(column) for column in columns]
    return np.vstack([np.ones(len(points)), columns, columns[a] * columns[b], np.log(widths)])


def log_densities(members: Normals, features: np.ndarray) -> np.ndarray:
    """Of each member at each row, (members, n)."""
    coefficients = _log_coefficients(members)
    logs = np.empty((len(coefficients), features.shape[1]))
    for block in _blocks(members, features):
        densities, top = _relative_densities(coefficients, features[:, block])
        logs[:, block] = top + np.log(densities.sum(axis=1))
    return logs


def feature_sums(members: Normals, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the rows that each component is responsible for, (members, K, features). ``weights`` is (members, n)."""
    coefficients = _log_coefficients(members)
    sums = np.zeros((*members.weights.shape, len(features)))
    for block in _blocks(members, features):
        responsibilities = _relative_densities(coefficients, features[:, block])[0]
        responsibilities *= (weights[:, block] / responsibilities.sum(axis=1))[:, None]
        sums += responsibilities @ features[:, block].T
    return sums


def improved(members: Normals, features: np.ndarray, weights: np.ndarray) -> Normals:
    """One step of expectation maximisation for each member, whose rows have the weights (members, n)."""
    return _estimate(feature_sums(members, features, weights), members.means.shape[-1])


def split(
    members: Normals, size: int, features: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> Normals:
    """Cut components in two until each member has this many, which is at most twice as many as before.

    A few random planes are tried through the rows of each component. The cuts that gain most are made.
    """
    count, held, d = members.means.shape
    gains, sides = _best_cuts(members, features, weights, rng)

    ranking = np.argsort(-gains, axis=1)
    each_member = np.arange(count)[:, None]
    to_cut = each_member, ranking[:, : size - held]
    to_keep = each_member, ranking[:, size - held :]

    # The two sides of a cut share their component's weight as they share its rows.
    shares = sides[..., 0] / sides[..., 0].sum(axis=0)
    halves = [
        _estimate(sums, d)._replace(weights=share * members.weights).take(to_cut)
        for sums, share in zip(sides, shares, strict=True)
    ]
    return Normals.joined(*halves, members.take(to_keep), axis=1)


def _best_cuts(
    members: Normals, features: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each component's best gain (members, K), and the features' sums on its two sides (2, members, K, features)."""
    count, held, d = members.means.shape
    components = count * held
    coordinates = features[1 : 1 + d]
    owners = _owners(members, features)
    whole = _sums(owners, weights, features, components).reshape(count, held, -1)
    # Each side starts with one row that is typical of the whole, so that an empty side is still a law.
    typical = np.where(whole[..., :1] > 0, whole, features.sum(axis=1))
    typical /= typical[..., :1]

    best_gains = np.full((count, held), -np.inf)
    best_sides = np.empty((2, *whole.shape))
    for directions in _plane_normals(members, rng):
        # How far each row lies along its own component's direction, and whether that is past the plane.
        heights = np.einsum("mna,an->mn", directions.reshape(-1, d)[owners], coordinates)
        is_above = heights > _plane_heights(heights, owners, components, rng)[owners]
        sums = _sums(2 * owners + is_above, weights, features, 2 * components)
        sides = np.moveaxis(sums.reshape(count, held, 2, -1), 2, 0) + typical
        gains = _gains(sides, d)
        best_sides = np.where((gains > best_gains)[..., None], sides, best_sides)
        best_gains = np.maximum(gains, best_gains)
    return best_gains, best_sides


def _local_widths(values: np.ndarray) -> np.ndarray:
    """About the distance from each value within which its n^0.6 nearest lie. It is the scale of the prior there.

    A small cluster has fewer values than that, and the distance then spans the gap to the next cluster. This shows as
    a sudden fall when the number of neighbours is halved, and the distance after the fall is taken.
    """
    order = np.argsort(values)
    ordered = values[order]
    neighbours = round(0.8 * len(values) ** 0.6)
    chosen = wider = _reach(ordered, neighbours)
    while (neighbours := neighbours // 2) >= _FEWEST_NEIGHBOURS:
        narrower = _reach(ordered, neighbours)
        chosen = np.where(wider > _FALL_AT_A_GAP * narrower, narrower, chosen)
        wider = narrower
    widths = np.empty(len(values))
    widths[order] = np.maximum(chosen, RESOLUTION)
    return widths


def _reach(ordered: np.ndarray, neighbours: int) -> np.ndarray:
    """How far each sorted value must reach for so many others: below it, around it or above it, whichever is least."""
    n = len(ordered)
    nearest = np.full(n, np.inf)
    for before in (0, neighbours // 2, neighbours):
        first = np.clip(np.arange(n) - before, 0, n - 1 - neighbours)
        reach = np.maximum(ordered - ordered[first], ordered[first + neighbours] - ordered)
        nearest = np.minimum(nearest, reach)
    return nearest


def _log_coefficients(normals: Normals) -> np.ndarray:
    """Each component's weighted log-density is these coefficients times the first of the features."""
    a, b = np.triu_indices(normals.means.shape[-1])
    precisions = np.linalg.inv(normals.covariances)
    linear = (precisions @ normals.means[..., None])[..., 0]
    log_volumes = log_determinants(2 * math.pi * normals.covariances) / 2
    constant = np.log(normals.weights) - log_volumes - (linear * normals.means).sum(axis=-1) / 2
    quadratic = -precisions[..., a, b] * np.where(a == b, 0.5, 1)
    return np.concatenate([constant[..., None], linear, quadratic], axis=-1)


def _relative_densities(coefficients: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's density over the largest (members, K, n), and the log of that largest (members, n)."""
    logs = coefficients @ features[: coefficients.shape[-1]]
    top = logs.max(axis=1)
    logs -= top[:, None]
    np.maximum(logs, _LEAST_LOG, out=logs)
    return np.exp(logs, out=logs), top


def _blocks(members: Normals, features: np.ndarray) -> list[slice]:
    length = max(_SHORTEST_BLOCK, _NUMBERS_IN_A_BLOCK // members.weights.size)
    return [slice(start, start + length) for start in range(0, features.shape[1], length)]


def _observed(sums: np.ndarray, d: int) -> Normals:
    """The counts, means and covariances of the rows whose features have these sums."""
    a, b = np.triu_indices(d)
    averages = sums / sums[..., :1]
    means = averages[..., 1 : 1 + d]
    moments = np.empty((*means.shape, d))
    moments[..., a, b] = moments[..., b, a] = averages[..., 1 + d : -d]
    noise = (_CANCELLATION * moments + RESOLUTION**2) * np.eye(d)
    return Normals(sums[..., 0], means, moments - outer(means) + noise)


def _estimate(sums: np.ndarray, d: int) -> Normals:
    """`_observed`, with a prior of two rows: one at the mean, and one at the local widths from it."""
    seen = _observed(sums, d)
    counts = seen.weights
    correlations = seen.covariances / outer(seen.deviations)
    typical = np.einsum("mk,mkab->mab", counts / counts.sum(axis=1, keepdims=True), correlations)
    prior = typical[:, None] * outer(np.exp(sums[..., -d:] / sums[..., :1]))
    rows = counts[..., None, None]
    covariances = (rows * seen.covariances + prior) / (rows + 2)
    shares = (counts + _LEAST_COUNT) / (counts + _LEAST_COUNT).sum(axis=1, keepdims=True)
    return Normals(shares, seen.means, covariances)


def _owners(members: Normals, features: np.ndarray) -> np.ndarray:
    """Each row's likeliest component in each member (members, n), numbered through all members."""
    coefficients = _log_coefficients(members).mT
    count, known, held = coefficients.shape
    owners = [
        (features[:known, block].T @ coefficients).argmax(axis=2) for block in _blocks(members, features)
    ]
    return np.hstack(owners) + held * np.arange(count)[:, None]


def _sums(groups: np.ndarray, weights: np.ndarray, features: np.ndarray, count: int) -> np.ndarray:
    """The weighted sums (count, features) over the rows of each group. A row is in one group for each member."""
    members, n = groups.shape
    starts = members * np.arange(n + 1)
    return sparse.csc_array((weights.T.ravel(), groups.T.ravel(), starts), (count, n)) @ features.T


def _plane_normals(members: Normals, rng: np.random.Generator) -> list[np.ndarray]:
    """The axes, and directions that are uniform once a component is made round. Each is (members, K, d)."""
    d = members.means.shape[-1]
    roots = np.linalg.cholesky(members.covariances).mT
    random = rng.standard_normal((_RANDOM_PLANES, *members.means.shape, 1))
    axes = [np.broadcast_to(axis, members.means.shape) for axis in np.eye(d)]
    return [*axes, *np.linalg.solve(roots, random)[..., 0]]


def _plane_heights(
    values: np.ndarray, owners: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """For each component, half way between the values of two of its rows. That often falls in a gap."""
    picks = np.zeros((2, count))
    for pick in picks:
        rows = rng.integers(values.shape[1], size=min(values.shape[1], _DRAWS_IN_A_COMPONENT * count))
        pick[owners[:, rows]] = values[:, rows]
    return picks.mean(axis=0)


def _gains(parts: np.ndarray, d: int) -> np.ndarray:
    """The log-likelihood that a cut gains, over what the same cut would gain on rows from one normal law."""
    halves, whole = (_estimate(sums, d) for sums in (np.concatenate(parts), parts.sum(axis=0)))
    counts = parts[..., 0].sum(axis=0)
    shares = parts[..., 0] / counts
    log_volumes = log_determinants(halves.covariances).reshape(shares.shape)
    shrinkage = log_determinants(whole.covariances) - (shares * log_volumes).sum(axis=0)

    # The variance of the standard normal law below the point that has each share below it.
    place = special.ndtri(shares)
    rate = np.exp(-(place**2) / 2) / math.sqrt(2 * math.pi) / shares
    normal_shrinkage = -(shares * np.log(1 - place * rate - rate**2)).sum(axis=0)
    return counts * (shrinkage - normal_shrinkage) / 2
