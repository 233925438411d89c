"""Make a mixture of normal laws smaller, by merging the pairs that are most alike.

A merge keeps the pair's mean and covariance. Its cost is the entropy that it adds to the two laws, which bounds the
Kullback-Leibler divergence between the mixtures before and after.
"""

import numpy as np

from .normals import Normals, log_determinants, outer


def merged(normals: Normals, most: int, harmless: float) -> Normals:
    """At most so many laws. A merge that costs under ``harmless`` nats is made in any case."""
    costs = _costs(normals, normals)
    while len(costs) > 1:
        # Each round merges the pairs that are each other's cheapest partner.
        costs = np.minimum(costs, costs.T)  # without exact symmetry there might be none
        np.fill_diagonal(costs, np.inf)
        own = np.arange(len(costs))
        partner = costs.argmin(axis=1)
        cheapest = costs[own, partner]
        # Two laws may be such a pair only because both are far from the rest, so dear merges wait.
        excess = len(costs) - most
        needed = np.sort(cheapest)[min(excess, len(costs) // 2)] if excess > 0 else 0
        first = np.flatnonzero(
            (partner[partner] == own) & (own < partner) & (cheapest <= max(harmless, needed))
        )
        if not len(first):
            break
        rest = np.setdiff1d(own, [first, partner[first]])
        new = _merge(normals.take(first), normals.take(partner[first]))
        normals = Normals.joined(normals.take(rest), new)
        new_costs = _costs(new, normals)
        costs = np.block([[costs[np.ix_(rest, rest)], new_costs[:, : len(rest)].T], [new_costs]])
    return normals


def _merge(first: Normals, second: Normals) -> Normals:
    weights = first.weights + second.weights
    share = (second.weights / weights)[:, None]
    apart = second.means - first.means
    means = first.means + share * apart
    share = share[:, None]
    covariances = (1 - share) * first.covariances + share * (second.covariances + (1 - share) * outer(apart))
    return Normals(weights, means, covariances)


def _costs(first: Normals, second: Normals) -> np.ndarray:
    """Of merging each of the first laws with each of the second.

    This is `_merge` and a determinant, written entry by entry. On so many small matrices that is far faster.
    """
    d = first.means.shape[1]
    weights = first.weights[:, None] + second.weights
    own = first.weights[:, None] / weights
    other = second.weights / weights
    apart = [first.means[:, a, None] - second.means[:, a] for a in range(d)]
    entries = {
        (a, b): own * first.covariances[:, a, b, None]
        + other * (second.covariances[:, a, b] + own * apart[a] * apart[b])
        for a in range(d)
        for b in range(a, d)
    }
    determinants = np.ones_like(weights)
    for pivot in range(d):  # Gaussian elimination
        determinants *= entries[pivot, pivot]
        for a, b in entries:
            if a > pivot:
                entries[a, b] -= entries[pivot, a] * entries[pivot, b] / entries[pivot, pivot]
    with np.errstate(divide="ignore", invalid="ignore"):  # two far, thin laws can round to a singular one
        after = weights * np.where(determinants > 0, np.log(determinants), np.inf)
    before = [laws.weights * log_determinants(laws.covariances) for laws in (first, second)]
    return (after - before[0][:, None] - before[1]) / 2
