"""Fit a mixture of normal laws that follows clusters and correlations at any scale.

One mixture that is fitted to a few hundred rows is erratic, and an average of several is not. So a few members each
leave out a fifth of the rows, and grow by splitting their least normal components. The left-out rows say when to
stop, and how much each size should count in the average.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import mixture_steps as steps
from .merging import merged
from .normals import Normals
from .rows import Rows
from .seeds import generator
from .tails import far_tail

_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)  # components in a member
_ROWS_IN_A_COMPONENT = 6  # on average, at least
_STEPS = 8  # of expectation maximisation, after each round of splits
# The members grow while their last few sizes have gained this many nats on an unseen row.
_PATIENCE = 3
_LEAST_GAIN = 0.005
_ABOUT_AS_WELL = 0.05  # nats by which a finer size may trail the best
_FOLDS = 5

# These three bound the time: all members together see about this many rows.
_MOST_ROWS = 12_000
_ROWS_OF_ALL_MEMBERS = 24_000
_MOST_MEMBERS = 10
# A larger table refines the finished mixture with this many of its rows.
_REFINING_ROWS = 100_000
_REFINING_STEPS = 2

# Members are merged to at most this many components, since a network's size grows with them.
_MOST_COMPONENTS = 48
_ROOM = 1.5  # or to this many times a member's own, if that is more
_MOST_POOLED = 320
_MOST_HALOS = 8
_HARMLESS_MERGE = 0.1  # nats, over all rows
# Merging then goes on while it adds under this share to the fit's own error, which is parameters / (2 rows) nats.
_NEGLIGIBLE = 0.05
_DRAWS = 4096
_LARGEST_LOG_RATIO = 50.0
_LEAST_SHARE = 0.05  # of a size in the average
_STACKING_STEPS = 30

# Each component has a halo: a copy that is this much wider, and holds about one row.
_HALO_WIDTH = 2.0
_MOST_IN_A_HALO = 1 / 4


class MixtureFit(NamedTuple):
    """The average, and how it did on rows that it had not seen.

    Attributes
    ----------
    normals
        With a total weight of 1.
    tested, weights, log_densities
        Points (m, d), their weights (m,), and their log-densities (m,) under the members that left them out.
    parameters
        Of a member, on average.
    fits
        How many mixtures were fitted.
    """

    normals: Normals
    tested: np.ndarray
    weights: np.ndarray
    log_densities: np.ndarray
    parameters: float
    fits: int


def mixture_fits(rows: Rows) -> Iterator[MixtureFit]:
    """The average that unseen rows like best. Then, in case that is coarse, the largest size that does as well."""
    growth = _Growth(rows)
    while growth.can_grow and growth.is_gaining:
        growth.grow()
    yield growth.average(_stacking(np.array(growth.unseen), growth.weights[growth.tested]))
    while growth.can_grow:
        growth.grow()
    largest = np.flatnonzero(growth.scores >= growth.scores.max() - _ABOUT_AS_WELL)[-1]
    yield growth.average(np.eye(len(growth.grown))[largest])


class _Growth:
    """The members at each size so far, and their log-densities at the rows that they left out."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.points, self.weights = rows.subset(_MOST_ROWS)
        self.count = float(self.weights.sum())
        self.rng = generator("mixtures")
        self.left_out = _left_out(len(self.points), self.rng)
        self.tested = self.left_out.any(axis=0)
        # The median is near any peak, where the second moments need their digits.
        self.origin = np.median(self.points, axis=0)
        centred = self.points - self.origin
        self.features = steps.features_of(centred)
        self.start = _stacked(Normals.of_rows(centred, self.weights), len(self.left_out))
        self.far = _stacked(far_tail(centred, self.weights, self.count), len(self.left_out))
        self.grown: list[Normals] = []
        self.unseen: list[np.ndarray] = []

    @property
    def can_grow(self) -> bool:
        done = len(self.grown)
        return done < len(_SIZES) and (done == 0 or _SIZES[done - 1] * _ROWS_IN_A_COMPONENT <= self.count)

    @property
    def scores(self) -> np.ndarray:
        """Each size's mean log-density on unseen rows."""
        return np.array([np.average(logs, weights=self.weights[self.tested]) for logs in self.unseen])

    @property
    def is_gaining(self) -> bool:
        scores = self.scores
        return len(scores) <= _PATIENCE or max(scores[-_PATIENCE:]) > max(scores[:-_PATIENCE]) + _LEAST_GAIN

    def grow(self) -> None:
        weights = self.weights * ~self.left_out
        if self.grown:
            members = steps.split(self.grown[-1], _SIZES[len(self.grown)], self.features, weights, self.rng)
            for _ in range(_STEPS):
                members = steps.improved(members, self.features, weights)
        else:
            members = steps.improved(self.start, self.features, weights)
        self.grown.append(members)
        whole = Normals.joined(*_with_halos(members, self.count), self.far, axis=1)
        self.unseen.append(_unseen(whole, self.features[:, self.tested], self.left_out[:, self.tested]))

    def average(self, shares: np.ndarray) -> MixtureFit:
        """All members as one small mixture, with these shares for the sizes."""
        size = float(shares @ _SIZES[: len(shares)])
        most = max(_MOST_COMPONENTS, round(_ROOM * size))
        harmless = _HARMLESS_MERGE / self.count
        pooled = [
            merged(_pooled(members).times(share), most, harmless)
            for members, share in zip(self.grown, shares, strict=True)
            if share
        ]
        cores = merged(Normals.joined(*pooled), most, harmless)
        parameters = size * (self.rows.d + 1) * (self.rows.d + 2) / 2 - 1
        cores = _simplified(cores, _NEGLIGIBLE * parameters / (2 * self.count), self.rng)
        if len(self.rows.points) > len(self.points):
            cores = _refined(cores, self.rows, self.origin)
        cores, halos = _with_halos(cores._replace(means=cores.means + self.origin), self.rows.count)
        with np.errstate(divide="ignore"):
            unseen = np.logaddexp.reduce(np.log(shares)[:, None] + self.unseen)
        return MixtureFit(
            Normals.joined(cores, merged(halos, _MOST_HALOS, 0)),
            self.points[self.tested],
            self.weights[self.tested],
            unseen,
            parameters,
            len(self.grown) * len(self.left_out),
        )


def _left_out(n: int, rng: np.random.Generator) -> np.ndarray:
    """Whether each member leaves out each row, (members, n)."""
    members = min(_MOST_MEMBERS, max(2, _ROWS_OF_ALL_MEMBERS // n))
    rounds = [rng.permutation(n) % _FOLDS == np.arange(_FOLDS)[:, None] for _ in range(-(-members // _FOLDS))]
    return np.vstack(rounds)[:members]


def _stacked(normals: Normals, members: int) -> Normals:
    return Normals(*(np.stack([part] * members) for part in normals))


def _with_halos(normals: Normals, count: float) -> tuple[Normals, Normals]:
    """The components less a little weight, and wider copies that hold it. New rows stray further than old ones."""
    moved = 1 / (count * normals.weights + 1 / _MOST_IN_A_HALO)
    return normals.times(1 - moved), normals.times(moved).widened(_HALO_WIDTH)


def _unseen(members: Normals, features: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Each row's log-density under the average of the members that left it out."""
    logs = np.full(left_out.shape, -np.inf)
    for member, unseen in enumerate(left_out):
        logs[member, unseen] = steps.log_densities(members.take(np.array([member])), features[:, unseen])[0]
    return np.logaddexp.reduce(logs) - np.log(left_out.sum(axis=0))


def _stacking(log_densities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The shares of the sizes under which the left-out rows are most likely. Small shares are dropped."""
    densities = np.exp(log_densities - log_densities.max(axis=0))
    shares = np.full(len(densities), 1 / len(densities))
    for _ in range(_STACKING_STEPS):
        shares *= np.average(densities / (shares @ densities), axis=1, weights=weights)
    shares[shares < _LEAST_SHARE] = 0
    return shares / shares.sum()


def _pooled(members: Normals) -> Normals:
    """The members' average as one mixture. Of large members only a few are taken, since merging is quadratic."""
    taken = members.take(slice(_MOST_POOLED // members.weights.shape[1]))
    return Normals(*map(np.concatenate, taken)).times(1 / len(taken.weights))


def _simplified(normals: Normals, divergence: float, rng: np.random.Generator) -> Normals:
    """Merge on while the Kullback-Leibler divergence, measured on draws from the mixture, stays this small."""
    chosen = normals.take(rng.choice(len(normals.weights), _DRAWS, p=normals.weights / normals.weights.sum()))
    noise = rng.standard_normal((*chosen.means.shape, 1))
    features = steps.features_of(chosen.means + (np.linalg.cholesky(chosen.covariances) @ noise)[..., 0])
    exact = steps.log_densities(_stacked(normals, 1), features)
    while len(normals.weights) > 1:
        smaller = merged(normals, len(normals.weights) * 2 // 3, 0)
        log_ratios = steps.log_densities(_stacked(smaller, 1), features) - exact
        # The ratio's mean is 1. Subtracting it takes most of the noise out of the estimate.
        if np.mean(np.expm1(np.minimum(log_ratios, _LARGEST_LOG_RATIO)) - log_ratios) > divergence:
            break
        normals = smaller
    return normals


def _refined(normals: Normals, rows: Rows, origin: np.ndarray) -> Normals:
    points, weights = rows.subset(_REFINING_ROWS)
    features = steps.features_of(points - origin)
    member = _stacked(normals, 1)
    for _ in range(_REFINING_STEPS):
        member = steps.improved(member, features, weights[None])
    return member.take((0,))
